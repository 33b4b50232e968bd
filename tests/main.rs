//! Black-box tests of the built binary.

mod support;

mod allocation;
mod cli;
mod console;
mod conventions;
mod demo;
mod durability;
mod insight;
mod monitoring;
mod openapi;
