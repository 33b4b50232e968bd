//! `offerd agent`: registers this machine and keeps its lease alive. It runs nothing.

pub mod host;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::client::{self, Backoff, Client, Route};
use super::operate::{refusal, remark_on_warnings};
use super::output::{Amounts, escaped, print_json, remark};
use crate::allocator::{AgentId, Mode, Period};
use crate::resources::{Amount, Bounds, Entry, Name, Reader, Resources};

#[derive(clap::Args)]
pub struct Arguments {
    /// The agent's id [default: the hostname]
    #[arg(long)]
    id: Option<AgentId>,
    /// The name that `offerd run` and schedulers know it by [default: this machine's]
    #[arg(long)]
    hostname: Option<String>,
    /// Replaces what is detected, name by name, and adds other resources: 'cpus:4;licences:2'
    #[arg(long)]
    resources: Vec<String>,
    /// Keep these amounts for the system: 'cpus:1;mem:2GB'
    #[arg(long, value_name = "AMOUNTS")]
    hold_back: Option<Bounds>,
    /// Ports to give out: 31000-32000, or 80,443
    #[arg(long, value_name = "RANGES")]
    ports: Option<String>,
    /// Reserve part of the machine to roles: 'cpus(eng):2;mem(eng):4GB'
    #[arg(long, value_name = "RESOURCES")]
    reserve: Vec<Resources>,
    /// An attribute for constraints to match, such as rack=r1. May be repeated
    #[arg(long = "attribute", value_name = "NAME=VALUE", value_parser = attribute)]
    attributes: Vec<(String, String)>,
    /// The disk is the file system that holds this path
    #[arg(long, default_value = ".", value_name = "PATH")]
    disk_path: PathBuf,
    /// Silent for this long, the agent gets no more work
    #[arg(long, default_value = "30s", value_name = "DURATION")]
    lease: Period,
    /// Register even if reservations or volumes no longer fit, and drop those
    #[arg(long)]
    force: bool,
    /// Print what would be registered, and contact no server
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    client: client::Args,
}

fn attribute(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once(['=', ':']) {
        Some((name, value)) if !name.trim().is_empty() => {
            Ok((name.trim().into(), value.trim().into()))
        }
        _ => Err("write NAME=VALUE, such as rack=r1"),
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    ensure!(arguments.lease >= Period::millis(100), "--lease must be at least 100ms");
    let hostname = arguments.hostname.clone().unwrap_or_else(host::name);
    let id = arguments.id.clone().map_or_else(|| hostname.parse(), Ok).context("--id")?;
    let declaration = json!({
        "id": id,
        "hostname": hostname,
        "resources": arguments.declared()?,
        "attributes": arguments.attributes.iter().cloned().collect::<BTreeMap<_, _>>(),
        "lease": arguments.lease,
    });
    if arguments.dry_run {
        print_json(&declaration)?;
        return Ok(ExitCode::SUCCESS);
    }
    let interval = arguments.lease.duration() / 3;
    let keeper = Keeper {
        client: arguments.client.client()?,
        route: Route::new("/v1/agents").segment(&id).within(interval.max(Duration::from_secs(5))),
        declaration,
        interval,
        force: arguments.force,
        json: arguments.client.json,
        is_registered: false,
        mode: None,
    };

    // A call may be under way at the signal, so it is this thread that waits for one.
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let (wake, (failure, failed)) = (signals.handle(), mpsc::channel());
    std::thread::spawn(move || {
        drop(failure.send(keeper.run()));
        wake.close();
    });
    signals.forever().next();
    if let Ok(error) = failed.try_recv() {
        return Err(error.context(format!("cannot register \"{id}\"")));
    }
    tracing::info!("stopped; the agent keeps its tasks, and is unreachable once its lease lapses");
    Ok(ExitCode::SUCCESS)
}

impl Arguments {
    fn declared(&self) -> anyhow::Result<Resources> {
        let mut reader = Reader::default();
        let (mut total, mut named) = (Resources::NONE, Vec::new());
        for text in &self.resources {
            total = total.plus(&reader.resources(&json!(text)).context("--resources")?);
            named.extend(reader.names(&json!(text))?);
        }
        if let Some(text) = &self.ports {
            let spans = text.trim_matches(['[', ']', ' ']).split(',');
            let spans =
                spans.map(
                    |span| if span.contains('-') { span.into() } else { format!("{span}-{span}") },
                );
            let ports = json!({"ports": format!("[{}]", spans.collect::<Vec<_>>().join(","))});
            total = total.plus(&reader.resources(&ports).context("--ports")?);
        }
        reader.warnings.iter().for_each(|warning| remark(format_args!("warning: {warning}")));

        let detectors: [(Name, &dyn Fn() -> anyhow::Result<Amount>); 4] = [
            (Name::CPUS, &host::cpus),
            (Name::MEM, &host::mem),
            (Name::DISK, &|| host::disk(&self.disk_path)),
            (Name::GPUS, &host::gpus),
        ];
        for (name, detect) in detectors.into_iter().filter(|(name, _)| !named.contains(name)) {
            let amount = detect().with_context(|| {
                format!("cannot detect {name} (give --resources {name}:AMOUNT)")
            })?;
            total = total.plus(&Entry::scalar(&name, amount).into());
        }

        for (name, amount) in self.hold_back.iter().flat_map(Bounds::iter) {
            total = take(&total, &Entry::scalar(name, amount)).context("--hold-back")?.0;
        }
        for entry in self.reserve.iter().flat_map(Resources::iter) {
            ensure!(
                entry.reserved_to().is_some(),
                "--reserve: name a role, as in {}(eng):1",
                entry.name
            );
            let bare = entry.with_terms(|terms| terms.reservations.clear());
            let (rest, part) = take(&total, &bare).context("--reserve")?;
            total = rest
                .plus(&part.iter().map(|piece| entry.with_value(piece.value.clone())).collect());
        }
        Ok(total)
    }
}

/// Splits `wanted` off the unreserved part of `total`. Returns the rest, and that.
fn take(total: &Resources, wanted: &Entry) -> anyhow::Result<(Resources, Resources)> {
    let Some(part) = total.select(wanted, Entry::is_plain) else {
        let there = total.quantities_where(Entry::is_plain).get(&wanted.name);
        bail!(
            "{wanted} is not there to take: this machine has {there} unreserved {} left",
            wanted.name
        );
    };
    Ok((total.without(&part).0, part))
}

struct Keeper {
    client: Client,
    route: Route,
    declaration: Json,
    interval: Duration,
    force: bool,
    json: bool,
    is_registered: bool,
    /// As the server last reported it.
    mode: Option<Mode>,
}

#[derive(Deserialize)]
struct Heard {
    mode: Mode,
}

impl Keeper {
    /// Returns only if the server refuses the first registration.
    fn run(mut self) -> anyhow::Error {
        let mut trouble = None;
        loop {
            let pause = match self.renew() {
                Ok(()) => {
                    trouble.take().inspect(|_| tracing::info!("the server answers again"));
                    self.interval
                }
                Err(error) if self.mode.is_none() && !error.is_passing() => return refusal(error),
                Err(error) => {
                    let backoff = trouble.get_or_insert_with(|| {
                        tracing::warn!("{error}; trying again until it works");
                        Backoff::up_to(self.interval)
                    });
                    backoff.next_pause()
                }
            };
            std::thread::sleep(pause);
        }
    }

    fn renew(&mut self) -> Result<(), client::Error> {
        if !self.is_registered {
            self.register()?;
        }
        let Heard { mode } = match self.client.post(self.route.segment("heartbeat"), &json!({})) {
            Err(error) if error.is_not_found() => {
                tracing::warn!("the server no longer knows this agent");
                self.is_registered = false;
                return self.register();
            }
            reply => reply?,
        };
        if self.mode.replace(mode).unwrap_or_default() != mode {
            tracing::info!("the agent's mode is {}", json!(mode));
        }
        Ok(())
    }

    /// Without a mode, the server keeps the one it has. One that has forgotten a drain is told.
    fn register(&mut self) -> Result<(), client::Error> {
        let mut declaration = self.declaration.clone();
        if let Some(mode) = self.mode.filter(|mode| *mode != Mode::Active) {
            declaration["mode"] = json!(mode);
        }
        let agent: Json = self
            .client
            .put(self.route.clone().query_if("force", self.force.then_some(true)), &declaration)?;
        self.is_registered = true;
        remark_on_warnings(&agent);
        let total = Amounts::deserialize(&agent["total"]).unwrap_or_default();
        tracing::info!("registered {} with {}", agent["id"], escaped(&total.to_string()));
        if self.json {
            drop(print_json(&agent));
        }
        Ok(())
    }
}
