//! An agent that speaks as a real one does, on one connection, and only pretends to run its tasks.

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{from_slice, json, to_vec};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::connection::Connection;
use super::server::Server;
use crate::allocator::{Cause, End, InstanceId, LaunchId, Period, RunReport, Time};
use crate::local_secret;
use crate::protocol::{ReportsIn, WorkIn};

pub const SLOT_MEM: u32 = 4096;
const LEASE: Duration = Duration::from_secs(30);

/// What all the agents share.
pub struct Fleet {
    pub server: SocketAddr,
    pub secret: String,
    /// Each is a cpu and [`SLOT_MEM`].
    slots: u8,
    task_millis: Range<u64>,
    pub registered: AtomicUsize,
    pub started: AtomicUsize,
}

/// As much of it as is needed here, since the load shares its processors with the server.
#[derive(Deserialize)]
struct Work {
    cursor: String,
    orders: Vec<Order>,
}

#[derive(Deserialize)]
struct Order {
    launch: LaunchId,
    start: Option<IgnoredAny>,
}

impl Fleet {
    pub fn of(server: &Server, slots: u8, task_millis: Range<u64>) -> anyhow::Result<Arc<Self>> {
        let server = server.url.trim_start_matches("http://").parse()?;
        let secret = local_secret::find(server).context("the server has posted no secret")?;
        let (registered, started) = Default::default();
        Ok(Arc::new(Self { server, secret, slots, task_millis, registered, started }))
    }

    /// Returns once all the agents are there, and as many tasks have started.
    pub fn connect(
        self: &Arc<Self>,
        agents: usize,
        running: &mut JoinSet<anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        // Well within the server's backlog of connections.
        const AT_ONCE: usize = 1000;
        let (deadline, mut next) = (Instant::now() + Duration::from_secs(300), 0);
        while self.started.load(Relaxed) < agents || next < agents {
            while next < agents.min(self.registered.load(Relaxed) + AT_ONCE) {
                running.spawn(run(self.clone(), next));
                next += 1;
            }
            running.try_join_next().transpose()?.transpose()?;
            ensure!(Instant::now() < deadline, "the agents did not all get a task");
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }
}

/// Returns only on an error.
async fn run(fleet: Arc<Fleet>, number: usize) -> anyhow::Result<()> {
    let mut server = Connection::open(fleet.server, &fleet.secret).await?;
    let path = format!("/v1/agents/a{number}");
    let (work_path, reports_path) = (format!("{path}/work"), format!("{path}/reports"));
    let instance: InstanceId = "simulated".parse()?;
    let runner =
        json!({"instance": instance, "confinement": "watched", "endpoint": "127.0.0.1:5051"});
    let resources = json!({"cpus": fleet.slots, "mem": u32::from(fleet.slots) * SLOT_MEM});
    let agent = json!({"resources": resources, "lease": LEASE.as_secs(), "runner": runner});
    server.send("PUT", &path, &to_vec(&agent)?).await?;
    fleet.registered.fetch_add(1, Relaxed);

    let (mut after, mut running) = (None, Vec::<(Instant, LaunchId)>::new());
    loop {
        let first_end = running.iter().map(|(end, _)| *end).min();
        let until = first_end.into_iter().fold(Instant::now() + LEASE / 3, Instant::min);
        let mut orders = Vec::new();
        if running.len() == usize::from(fleet.slots) && first_end == Some(until) {
            // No order can come. A real agent's poll would stay open, and cost the server nothing.
            tokio::time::sleep_until(until).await;
        } else {
            let wait = until.saturating_duration_since(Instant::now()).as_millis() as u64 + 1;
            let wait = Some(Period::millis(wait));
            let asking = to_vec(&WorkIn { instance: instance.clone(), after, wait })?;
            let work: Work = from_slice(&server.send("POST", &work_path, &asking).await?)?;
            (after, orders) = (Some(work.cursor), work.orders);
        }

        let report = |launch, end| RunReport::new(launch, Some(Time::default()), end);
        let success = End { exit_code: Some(0), ..End::new(Cause::Exited, Time::default()) };
        let ended = running.extract_if(.., |(end, _)| *end <= Instant::now());
        let mut reports: Vec<_> =
            ended.map(|(_, launch)| report(launch, Some(success.clone()))).collect();
        let now = Instant::now();
        for order in orders.iter().filter(|order| order.start.is_some()) {
            let length = Duration::from_millis(fastrand::u64(fleet.task_millis.clone()));
            running.push((now + length, order.launch));
            reports.push(report(order.launch, None));
            fleet.started.fetch_add(1, Relaxed);
        }
        if !reports.is_empty() {
            let reports = ReportsIn {
                instance: instance.clone(),
                reports,
                removed_volumes: Vec::new(),
                messages: Vec::new(),
            };
            server.send("POST", &reports_path, &to_vec(&reports)?).await?;
        }
    }
}
