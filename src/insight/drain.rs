//! What a drain would do to tasks and guarantees, if the cluster stayed as it is until then.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::words::{amounts, count, list, named};
use crate::allocator::{
    Agent, AgentId, ApplyChange, Change, ClusterState, Context, DrainAgents, Error, Mode, Task,
    Time, UndrainAgents, apply_typed,
};
use crate::resources::{Quantities, RoleName};

pub struct DrainEffect {
    /// Those that need the most attention first.
    pub tasks: Vec<(TaskOutlook, Arc<Task>)>,
    /// Each role that could not be sure of its guarantee, and the most that it could lack.
    pub guarantees: Vec<(RoleName, Quantities)>,
    pub summary: String,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskOutlook {
    Stopped,
    Reported,
    Awaited,
    EndsInTime,
}

pub fn preview_drain(
    state: &ClusterState,
    drain: &DrainAgents,
    now: Time,
) -> Result<DrainEffect, Error> {
    let (mut fork, anyone) = (state.clone(), &Context::default());
    apply_typed(&mut fork, drain.clone(), anyone, now)?;
    let agents = drain.agents.iter().filter_map(|id| state.agent(id).ok());
    let tasks = agents.clone().flat_map(|agent| &agent.tasks);
    let mut tasks: Vec<_> = tasks.map(|it| (outlook(&it.task, drain), it.task.clone())).collect();
    tasks.sort_by_key(|(outlook, _)| *outlook);
    let (short, guarantees) = unmet_guarantees(state, drain, now)?;
    let summary = summary(drain, &tasks, (&short, &guarantees), now);
    let is_draining = |agent: &&Agent| agent.spec.mode == Mode::Draining && drain.at > now;
    let draining: Vec<_> = agents.filter(is_draining).map(Agent::id).collect();
    let warning = format!("The drain that has begun on {} goes on.", named("agent", &draining));
    let warnings = Vec::from_iter((!draining.is_empty()).then_some(warning));
    Ok(DrainEffect { tasks, guarantees, summary, warnings })
}

/// The agents that it would change, and warnings about those that would stay out of service.
pub fn preview_undrain(
    state: &ClusterState,
    undrain: &UndrainAgents,
    now: Time,
) -> Result<(Vec<AgentId>, Vec<String>), Error> {
    let mut fork = state.clone();
    let changed = apply_typed(&mut fork, undrain.clone(), &Context::default(), now)?;
    let warning = |agent: &Agent| {
        let why = match (agent.spec.mode, agent.spec.fault()) {
            (Mode::Draining, Some(fault)) => format!("drains until its fault ends: {fault}"),
            (Mode::Inactive, _) => "stays inactive, until its mode is set to active.".into(),
            _ if !agent.reachable => "is unreachable, and returns at its next heartbeat.".into(),
            _ => return None,
        };
        Some(format!("Agent \"{}\" {why}", agent.id()))
    };
    let agents = undrain.0.iter().filter_map(|id| fork.agent(id).ok());
    Ok((changed, agents.filter_map(warning).collect()))
}

fn outlook(task: &Task, drain: &DrainAgents) -> TaskOutlook {
    let run = task.run.as_deref();
    let end =
        run.and_then(|run| Some(run.started_at.unwrap_or(task.launched_at) + run.time_limit?));
    match drain.deadline {
        _ if end.is_some_and(|end| end <= drain.deadline.unwrap_or(drain.at)) => {
            TaskOutlook::EndsInTime
        }
        None => TaskOutlook::Awaited,
        Some(_) if run.is_some() => TaskOutlook::Stopped,
        Some(_) => TaskOutlook::Reported,
    }
}

/// By how much what is free would fall short of what guarantees are owed, in the resources where
/// the drain makes that worse, and who is owed them. Other drains that have begun by then count.
fn unmet_guarantees(
    state: &ClusterState,
    drain: &DrainAgents,
    now: Time,
) -> Result<(Quantities, Vec<(RoleName, Quantities)>), Error> {
    if state.role_tree().guarantee_sums.promised_below.is_empty() {
        return Ok(Default::default());
    }
    let (mut fork, forced) = (state.clone(), &Context { force: true, ..Context::default() });
    fork.rescind_all_offers();
    let mut unbacked_without = |agents: &mut dyn Iterator<Item = &AgentId>| {
        let agents = agents.map(|id| (id.clone(), None)).collect();
        apply_typed(&mut fork, ApplyChange(Change { agents, ..Change::default() }), forced, now)?;
        Ok::<_, Error>(fork.role_tree().guarantee_sums.owed_below.less(&fork.totals().headroom))
    };
    let chosen: BTreeSet<_> = drain.agents.iter().collect();
    let drains_by_then = |agent: &&Agent| {
        let is_planned = agent.spec.planned_drain().is_some_and(|other| other.at <= drain.at);
        (is_planned || agent.spec.mode == Mode::Draining) && !chosen.contains(agent.id())
    };
    let before =
        unbacked_without(&mut state.agents_unordered().filter(drains_by_then).map(Agent::id))?;
    let after = unbacked_without(&mut chosen.iter().copied())?;
    let short = after.only(|name| after.get(name) > before.get(name));
    let owed = fork.config().quotas.iter().filter_map(|(name, quota)| {
        let lacks =
            quota.guarantees.quantities().less(fork.role(name).ok()?.consumed()).lesser(&short);
        (!lacks.is_empty()).then(|| (name.clone(), lacks))
    });
    let owed = owed.collect();
    Ok((short, owed))
}

fn summary(
    drain: &DrainAgents,
    tasks: &[(TaskOutlook, Arc<Task>)],
    (short, guarantees): (&Quantities, &[(RoleName, Quantities)]),
    now: Time,
) -> String {
    let which = match drain.agents.as_slice() {
        [only] => format!("agent \"{only}\""),
        all => count(all.len(), "agent"),
    };
    let from = if drain.at > now { format!("at {}", drain.at) } else { "now".into() };
    let until = drain.deadline.map_or("no deadline".into(), |time| format!("the deadline {time}"));
    let groups = tasks.chunk_by(|(a, _), (b, _)| a == b).map(|group| {
        let tasks = count(group.len(), "task");
        match group[0].0 {
            TaskOutlook::Stopped => format!("stops {tasks} at the deadline"),
            TaskOutlook::Reported => format!("only reports {tasks} without a command"),
            TaskOutlook::Awaited => format!("waits for {tasks} to end"),
            TaskOutlook::EndsInTime => format!("lets {tasks} end in time"),
        }
    });
    let on_tasks = if tasks.is_empty() { "affects no task".into() } else { list(groups, "and") };
    let roles: Vec<_> = guarantees.iter().map(|(role, _)| role).collect();
    let on_guarantees = match roles.is_empty() {
        true => "It puts no guarantee at risk.".into(),
        false => format!(
            "What is free elsewhere falls {} short of the guarantees of {}.",
            amounts(short),
            named("role", &roles)
        ),
    };
    format!("The drain of {which} begins {from}, with {until}. It {on_tasks}. {on_guarantees}")
}
