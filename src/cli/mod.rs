//! The command line.

mod backup;
mod client;
mod config_file;
mod demo;
mod reload;
mod restore;
mod serve;
mod server;
mod shared_store;
mod socket;
mod token;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

/// Shares a pool of machines fairly among teams and their schedulers.
#[derive(Parser)]
#[command(name = "offerd", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(serve::Arguments),
    /// Make a token, print it once, and add its hash to the tokens file
    Token(token::Arguments),
    /// Run the server with a simulated cluster, to try it out
    Demo(demo::Arguments),
    /// Save a consistent copy of a running cluster
    Backup(backup::Arguments),
    /// Load a backup into an empty store
    Restore(restore::Arguments),
}

pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let filter = EnvFilter::try_from_env("OFFERD_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    log.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).init();
    let outcome = match arguments.command {
        Command::Serve(arguments) => serve::run(arguments),
        Command::Token(arguments) => token::run(arguments),
        Command::Demo(arguments) => demo::run(arguments),
        Command::Backup(arguments) => backup::run(arguments),
        Command::Restore(arguments) => restore::run(arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("offerd: {error:#}");
        ExitCode::FAILURE
    })
}
