//! `offerd serve`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context as _;

use super::config_file::{self, ConfigFile};
use super::server::{self, Server};
use super::shared_store;
use super::socket::{Listener, Settings};
use crate::allocator::{Change, Context, Error, Patch, Record};
use crate::api::wire::Warnings;
use crate::engine::{Contender, Loaded, Source};
use crate::resources::Reader;
use crate::store::postgres::Candidate;
use crate::store::{self, Sqlite};

pub const DATA_DIR: &str = "offerd-data";

/// Flags beat variables, which beat the file.
#[derive(clap::Args)]
pub struct Arguments {
    /// The address to listen on [default: 127.0.0.1:5050]
    #[arg(long, env = "OFFERD_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// The folder for the SQLite store [default: ./offerd-data]
    #[arg(long, env = "OFFERD_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// A PostgreSQL URL, instead of a folder. Of the servers that share it, one leads
    #[arg(long, env = "OFFERD_STORE", value_name = "URL", hide_env_values = true)]
    store: Option<String>,
    /// With --store, the URL at which clients reach this server [default: the listening address]
    #[arg(long, env = "OFFERD_ADVERTISE", value_name = "URL")]
    advertise: Option<String>,
    /// A TOML file: [server] has these settings, and the other tables seed an empty store
    #[arg(long, env = "OFFERD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The smallest offer worth making, such as 'cpus:0.01;mem:32'. Seeds an empty store only
    #[arg(long, env = "OFFERD_MIN_ALLOCATABLE_RESOURCES", value_name = "MINIMUM")]
    min_allocatable_resources: Option<String>,
    #[command(flatten)]
    access: Settings,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut file =
        arguments.config.as_deref().map(ConfigFile::read).transpose()?.unwrap_or_default();
    let access = arguments.access.or(&file.server);
    let listen = arguments.listen.or(file.server.listen).unwrap_or_else(|| "127.0.0.1:5050".into());
    let data_dir = arguments.data_dir.or(file.server.data_dir);
    let store = arguments.store.or(file.server.store);
    let advertise = arguments.advertise.or(file.server.advertise);

    let mut warnings = Warnings::default();
    let reason = file.seed.reason.take().map(|reason| reason.0);
    let mut seed = file.seed.into_change(&mut warnings);
    if let Some(text) = &arguments.min_allocatable_resources {
        let mut reader = Reader::default();
        seed.policy.minimum =
            Patch::Set(reader.minimum_from_text(text).context("--min-allocatable-resources")?);
        warnings.extend(reader.warnings);
    }
    warnings.0.iter().for_each(|warning| tracing::warn!("{warning}"));

    // Before the store is touched, so that a taken port does not leave a seeded store behind.
    let listener = Listener::bind(&listen, access)?;
    let prepare = move |loaded: &mut Loaded| {
        seed_or_compare(loaded, seed.clone(), reason.clone()).map_err(|error| {
            let field = error.field.as_deref().unwrap_or_default();
            let place = arguments.config.as_deref().map(|path| config_file::place_of(path, field));
            store::Error(format!("{}: {error}", place.as_deref().unwrap_or("the command line")))
        })
    };
    let source = match store {
        Some(url) => {
            if let Some(data_dir) = data_dir {
                tracing::warn!(?data_dir, "the data directory is not used with a PostgreSQL store");
            }
            let target = shared_store::target(&url)?;
            let address = shared_store::advertised(
                advertise.as_deref(),
                listener.scheme(),
                listener.address,
            )?;
            tracing::info!(store = %target, advertise = address, "sharing a store");
            let candidate = Candidate::new(target, address);
            Source::Shared(Contender { candidate, prepare: Box::new(prepare) })
        }
        None => {
            let data_dir = data_dir.unwrap_or_else(|| DATA_DIR.into());
            let mut loaded = Loaded::from(Box::new(Sqlite::open(&data_dir)?))?;
            prepare(&mut loaded)?;
            let (agents, tasks) = (loaded.books.agent_count(), loaded.books.task_count());
            tracing::info!(?data_dir, agents, tasks, "store opened");
            loaded.into()
        }
    };
    server::runtime()?.block_on(async {
        Server::start(source, listener)?.run_until(server::stop_signal()?).await
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Seeds an empty store. Any other store wins over the seed, and the log says where they differ.
fn seed_or_compare(loaded: &mut Loaded, seed: Change, reason: Option<String>) -> Result<(), Error> {
    let now = loaded.clock.now();
    if loaded.is_new {
        let context = Context {
            reason: reason.or_else(|| Some("initial configuration".into())),
            ..Context::default()
        };
        let applied = loaded.books.seed(seed, &context, now)?;
        applied.warnings.iter().for_each(|warning| tracing::warn!(warning));
        return Ok(());
    }
    let mut fork = loaded.books.clone();
    if let Err(error) = fork.apply(seed, &Context { force: true, ..Context::default() }, now) {
        tracing::warn!(
            conflict = error.to_string(),
            "the file or flags differ from the store, which wins"
        );
        return Ok(());
    }
    let stored = &loaded.books.config().policy;
    let differences = fork.take_journal().records.into_iter().flat_map(|record| match record {
        Record::Policy(_, seeded) => {
            let minimum = format!(
                "policy.min_allocatable_resources ({} in the store, not {})",
                stored.minimum, seeded.minimum
            );
            let fields = [
                (seeded.minimum != stored.minimum, minimum.as_str()),
                (
                    seeded.allocation_interval != stored.allocation_interval,
                    "policy.allocation_interval",
                ),
                (seeded.offer_timeout != stored.offer_timeout, "policy.offer_timeout"),
                (seeded.fairness != stored.fairness, "policy.fairness"),
                (seeded.excluded != stored.excluded, "policy.fair_sharing_excluded_resources"),
                (seeded.paused != stored.paused, "policy.paused"),
            ];
            fields
                .into_iter()
                .filter(|(differs, _)| *differs)
                .map(|(_, name)| name.to_owned())
                .collect()
        }
        Record::Role(role, _) => vec![format!("roles.{role}")],
        Record::Quota(role, _) => vec![format!("quotas.{role}")],
        Record::Agent(id, _) => vec![format!("agents.{id}")],
        Record::Framework(id, _) => vec![format!("frameworks.{id}")],
        Record::Task(framework, id, _) => vec![format!("tasks ({id} of {framework})")],
        Record::Revision(..) | Record::Request(..) => Vec::new(),
    });
    for key in differences.take(100) {
        tracing::warn!(
            key,
            "the file or flag differs from the store, which wins: change it through the API"
        );
    }
    Ok(())
}
