//! `offerd restore`.

use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail};

use super::server;
use super::shared_store;
use crate::allocator::{Allocator, Time};
use crate::engine::Clock;
use crate::store::postgres::{Candidate, Outcome};
use crate::store::{Sqlite, backup};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file from `offerd backup`
    file: PathBuf,
    /// The folder for the SQLite store [default: ./offerd-data]
    #[arg(long, env = "OFFERD_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A PostgreSQL URL, instead of a folder
    #[arg(
        long,
        env = "OFFERD_STORE",
        value_name = "URL",
        hide_env_values = true,
        conflicts_with = "data_dir"
    )]
    store: Option<String>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let refusal = || format!("cannot restore {}", arguments.file.display());
    let file = File::open(&arguments.file).with_context(refusal)?;
    let cluster = backup::read(BufReader::new(file)).with_context(refusal)?;
    let now = Clock::start().now();
    let place = match &arguments.store {
        Some(url) => into_postgres(&cluster, url, now)?,
        None => {
            let dir = arguments.data_dir.unwrap_or_else(|| super::serve::DATA_DIR.into());
            backup::restore(&cluster, &mut Sqlite::open(&dir)?, now)?;
            dir.display().to_string()
        }
    };
    println!("Restored into {place}: {}.", contents(&cluster));
    Ok(ExitCode::SUCCESS)
}

pub fn contents(cluster: &Allocator) -> String {
    format!(
        "configuration version {}, agents {}, frameworks {}, tasks {}",
        cluster.config().version,
        cluster.agent_count(),
        cluster.framework_count(),
        cluster.task_count()
    )
}

/// Holds the lease meanwhile, so that no server starts on half a cluster.
fn into_postgres(cluster: &Allocator, url: &str, now: Time) -> anyhow::Result<String> {
    let target = shared_store::target(url)?;
    let place = target.to_string();
    let mut candidate = Candidate::new(target, String::new());
    let runtime = server::runtime()?;
    let outcome = match runtime.block_on(candidate.stand(now))? {
        Outcome::Won(mut store) => backup::restore(cluster, &mut store, now),
        Outcome::Lost(_) => {
            bail!("a server is using the store {place}: stop them all, and try again")
        }
        Outcome::Away(error) => Err(error),
    };
    runtime.block_on(candidate.resign());
    outcome?;
    Ok(place)
}
