//! offerd shares a pool of machines fairly among teams and their schedulers.
//!
//! `docs/architecture.md` maps the modules. Each imports only those declared before it here.

mod limits;

mod prefetch;

mod text;

mod strict;

mod resources;

mod allocator;

mod insight;

mod auth;

mod store;

mod metrics;

mod engine;

mod protocol;

mod mesos;

mod files;

mod terminal;

mod local_secret;

mod http;

mod client;

mod server;

mod agent;

mod run;

mod demo;

mod bench;

mod cli;

// The state is many small, short-lived allocations, freed on other threads.
#[global_allocator]
static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
