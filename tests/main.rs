//! Black-box tests of the built binary.

mod support;

mod conventions;
mod insight;
mod openapi;
