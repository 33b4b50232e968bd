//! offerd shares a pool of machines fairly among teams and their schedulers.

mod allocator;
mod insight;
mod limits;
mod resources;
mod store;

fn main() {}
