//! How work reaches an agent that runs tasks, and how it reports back.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use axum::extract::State;
use tokio::time::{Instant, timeout_at};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::reply::{Reply, ok};
use super::streams::checked_wait;
use crate::allocator::{
    AgentHeartbeat, AgentId, ClusterState, CommandId, Error, InstanceId, JobMember, ReportRuns,
    TaskCommand,
};
use crate::http::App;
use crate::http::access::Authenticated;
use crate::http::extract::{Body, Path};
use crate::limits;
use crate::protocol::{Nothing, Order, Problem, ReportsIn, VolumeOut, Work, WorkIn};

/// Each order may bring a command of 2 MiB.
const ORDERS_AT_ONCE: usize = 128;

type Commands = BTreeMap<CommandId, Arc<TaskCommand>>;

/// What an agent has been told. One from another run of the server says nothing.
#[derive(Clone, Copy)]
struct Cursor {
    epoch: u64,
    generation: u64,
    read: u64,
}

/// Work as a snapshot has it, without its commands.
struct Draft {
    work: Work,
    /// For each order.
    members: Vec<Option<JobMember>>,
    is_news: bool,
}

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(await_work)).routes(routes!(report))
}

/// Wait for work
///
/// The reply is held until something has changed since `after`, or the time is up. Asking renews the
/// agent's lease, so wait for at most a third of that.
#[utoipa::path(post, path = "/v1/agents/{id}/work", tag = "Agents that run tasks", params(("id" = AgentId, Path)), request_body = WorkIn,
    responses((status = 200, body = Work, description = "What has changed, which may be nothing.")))]
async fn await_work(
    State(app): State<App>,
    Path((id,)): Path<(AgentId,)>,
    client: Authenticated,
    Body(WorkIn { instance, after, wait }): Body<WorkIn>,
) -> Reply {
    client.caller.check_is_known("run tasks")?;
    let deadline = Instant::now() + wait.map(checked_wait).transpose()?.unwrap_or_default();
    let after = after.as_deref().and_then(Cursor::parse);
    let mut news = app.engine.subscribe_agent(&id);
    if is_due_for_heartbeat(&app, &id, &instance)? {
        let heartbeat = AgentHeartbeat { agent: id.clone(), machine_id: None };
        app.engine.submit(heartbeat, client.context()).await?;
    }
    let mut draft = Draft::new(&app, &id, &instance, after)?;
    while !draft.is_news && app.engine.is_leading() {
        tokio::select! {
            biased;
            refusal = client.revoked() => return Err(refusal),
            () = app.closed() => break,
            woken = timeout_at(deadline, news.next()) => if woken.is_err() { break },
        }
        // Anew, since a subscription that has been hung up would never wait again.
        news = app.engine.subscribe_agent(&id);
        draft = Draft::new(&app, &id, &instance, after)?;
    }
    let starts = draft.work.orders.iter().filter_map(|order| order.start.as_ref());
    let commands = commands_of(&app, starts.map(|start| start.command).collect()).await?;
    ok(draft.with(commands))
}

async fn commands_of(app: &App, mut ids: BTreeSet<CommandId>) -> Result<Commands, Problem> {
    let recent = ids.iter().filter_map(|id| Some((*id, app.engine.take_recent_command(*id)?)));
    let mut commands: Commands = recent.collect();
    ids.retain(|id| !commands.contains_key(id));
    if ids.is_empty() {
        return Ok(commands);
    }
    let _slot = app.command_read_slots.acquire().await;
    let read = app.read_archive(|archive, _| {
        for id in ids {
            commands.extend(archive.command(id)?.map(|command| (id, command)));
        }
        Ok(commands)
    });
    read.await
}

/// Report on tasks
///
/// What is late, repeated or unknown is ignored.
#[utoipa::path(post, path = "/v1/agents/{id}/reports", tag = "Agents that run tasks", params(("id" = AgentId, Path)), request_body = ReportsIn,
    responses((status = 200, body = Nothing, description = "Stored.")))]
async fn report(
    State(app): State<App>,
    Path((agent,)): Path<(AgentId,)>,
    client: Authenticated,
    Body(ReportsIn { instance, mut reports, removed_volumes, messages }): Body<ReportsIn>,
) -> Reply {
    limits::REPORTS
        .check(reports.len() + removed_volumes.len() + messages.len())
        .map_err(|detail| Error::over_limit(detail).within("reports"))?;
    // Cut rather than refused, or the task would never end.
    for message in reports.iter_mut().filter_map(|report| report.end.as_mut()?.message.as_mut()) {
        message.truncate(message.floor_char_boundary(limits::TEXT_BYTES.most));
    }
    let report = ReportRuns { agent, instance, reports, removed_volumes, messages };
    app.engine.submit(report, client.context()).await?;
    ok(Nothing {})
}

/// A busy agent asks many times a second, and need not wait for the writer each time.
fn is_due_for_heartbeat(app: &App, id: &AgentId, instance: &InstanceId) -> Result<bool, Error> {
    let state = app.engine.snapshot();
    let agent = state.agent(id)?;
    agent.check_instance(instance)?;
    Ok(state.is_due_for_heartbeat(agent, app.engine.now()))
}

impl Draft {
    fn new(
        app: &App,
        id: &AgentId,
        instance: &InstanceId,
        after: Option<Cursor>,
    ) -> Result<Self, Error> {
        let state: &ClusterState = &app.engine.snapshot();
        let (key, (epoch, latest)) = (state.agent_key(id)?, state.moment());
        let agent = state.agent_at(key);
        agent.check_instance(instance)?;
        let after = after.filter(|cursor| cursor.epoch == epoch);
        let (generation, read) = after.map_or((0, 0), |cursor| (cursor.generation, cursor.read));

        let changed: Vec<_> = state.orders_after(key, generation).take(ORDERS_AT_ONCE).collect();
        // Reads and messages wait until the agent has every order, and so knows their launches.
        let (next, (reads, read), messages) = match changed.get(ORDERS_AT_ONCE - 1) {
            Some((last, ..)) => (*last, (Vec::new(), read), Vec::new()),
            None => (latest, app.relay.reads_after(id, read), app.mailboxes.take(id)),
        };
        let is_revised = after.is_none() || agent.revised > generation;
        let destroyed = agent.spec.volume_folders.iter().filter(|it| is_revised && it.is_destroyed);
        let launches = || state.orders_after(key, 0).map(|(.., run)| run.launch).collect();
        Ok(Self {
            is_news: is_revised || !changed.is_empty() || !reads.is_empty() || !messages.is_empty(),
            members: changed.iter().map(|(.., run)| run.member.clone()).collect(),
            work: Work {
                cursor: Cursor { epoch, generation: next, read }.to_string(),
                launches: after.is_none().then(launches),
                mode: agent.spec.mode,
                hostname: agent.spec.hostname.clone(),
                orders: changed
                    .iter()
                    .map(|(_, task, run)| Order::of(state, &agent.spec, task, run))
                    .collect(),
                commands: BTreeMap::new(),
                destroyed_volumes: destroyed.map(VolumeOut::of).collect(),
                reads,
                messages,
            },
        })
    }

    fn with(mut self, commands: Commands) -> Work {
        for (order, member) in self.work.orders.iter_mut().zip(&self.members) {
            let Some(start) = &mut order.start else { continue };
            let command = commands.get(&start.command);
            start.output = command.and_then(|command| command.output_of(member.as_ref()));
        }
        Work { commands, ..self.work }
    }
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.split('-').map(|digits| u64::from_str_radix(digits, 16).ok());
        Some(Self { epoch: numbers.next()??, generation: numbers.next()??, read: numbers.next()?? })
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}-{:x}-{:x}", self.epoch, self.generation, self.read)
    }
}
