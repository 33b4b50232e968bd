//! Agents, and the cluster that they make up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::schemas::patch_map;
use super::{
    DrainOut, Input, Open, OperandIn, ResourcesIn, Text, TimeoutIn, Warnings, WriteMethod,
    paged_query,
};
use crate::allocator::{
    Agent, AgentId, AgentPatch, ClusterId, ClusterState, Confinement, Mode, Patch, Period, Runner,
    Time,
};
use crate::resources::{Quantities, Resources};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"resources": "cpus:8;mem:16GB;ports:[31000-32000]", "attributes": {"rack": "r1"}})))]
pub struct AgentIn {
    /// Needed to create an agent. Its dynamic reservations and volumes are kept.
    #[serde(default)]
    #[schema(value_type = Option<ResourcesIn>)]
    resources: Patch<ResourcesIn>,
    /// The id, by default.
    #[serde(default)]
    #[schema(value_type = Option<Text>)]
    hostname: Patch<Text>,
    /// A PUT replaces those of the last PUT. Those that a PATCH added stay until set to `null`.
    #[serde(default)]
    #[schema(schema_with = patch_map::<Text>)]
    attributes: Patch<BTreeMap<String, Option<Text>>>,
    /// Without a heartbeat for this long, the agent is unreachable: no offers, tasks kept.
    #[serde(default)]
    #[schema(value_type = Option<TimeoutIn>)]
    lease: Patch<TimeoutIn>,
    /// A PUT without it keeps it.
    #[serde(default)]
    #[schema(value_type = Option<Mode>)]
    mode: Patch<Mode>,
    /// While the agent's lease holds, a write with another machine's id gets 409. A PUT without it keeps it.
    #[serde(default)]
    #[schema(value_type = Option<Text>)]
    machine_id: Patch<Text>,
    /// When it changes, the frameworks with the earlier `boot_id` are deleted. A PUT without it keeps it.
    #[serde(default)]
    #[schema(value_type = Option<Text>)]
    boot_id: Patch<Text>,
    /// Sent by an agent that runs tasks. A PUT without it keeps it.
    #[serde(default)]
    #[schema(value_type = Option<Runner>)]
    runner: Patch<Runner>,
    /// Dynamic reservations and volumes that the machine has already. Those missing here are made.
    pub adopt: Option<OperandIn>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HeartbeatIn {
    /// If another machine has registered under this id since, the reply is 409.
    pub machine_id: Option<Text>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AgentOut {
    pub id: AgentId,
    pub hostname: String,
    pub attributes: BTreeMap<String, String>,
    /// As declared.
    pub resources: Resources,
    /// With dynamic reservations and volumes.
    pub current_resources: Resources,
    pub lease: Option<Period>,
    #[schema(value_type = Mode)]
    pub mode: Open<Mode>,
    pub machine_id: Option<String>,
    pub boot_id: Option<String>,
    pub reachable: bool,
    /// Its tasks hold more than it has, so nothing of the short resource is offered.
    pub overcommitted: bool,
    /// Draining, with no task left.
    pub drained: bool,
    /// `null` unless it is draining, or a drain is planned.
    pub drain: Option<DrainOut>,
    /// It starts the tasks that have a command.
    pub runs_tasks: bool,
    #[schema(value_type = Option<Confinement>)]
    pub confinement: Option<Open<Confinement>>,
    pub total: Quantities,
    pub allocated: Quantities,
    pub offered: Quantities,
    pub available: Quantities,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ClusterOut {
    /// Kept by backups. A request with another in its `Offerd-Cluster` header gets 409.
    #[schema(value_type = String)]
    pub id: Option<ClusterId>,
    /// Why no cycle starts by itself, or `null` if they do.
    pub paused: Option<PauseOut>,
    pub agents: usize,
    pub frameworks: usize,
    pub tasks: usize,
    pub offers: usize,
    pub total: Quantities,
    pub allocated: Quantities,
    pub offered: Quantities,
    pub available: Quantities,
    /// The part of `available` on active, reachable agents.
    pub offerable: Quantities,
    pub reserved: Quantities,
}

/// The change that paused the policy. Its fields are `null` once it has left the history.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct PauseOut {
    pub since: Option<Time>,
    pub author: Option<String>,
    pub reason: Option<String>,
}

paged_query!(AgentQuery {
    mode: Option<Mode>,
    reachable: Option<bool>,
    /// `rack:r1` for that value, or `rack` for any.
    attribute: Option<String>,
    /// Whether it has a drain, planned or begun.
    drain: Option<bool>,
});

impl Input for AgentIn {
    const READ_ONLY: &[&str] = &[
        "id",
        "current_resources",
        "reachable",
        "overcommitted",
        "drained",
        "drain",
        "runs_tasks",
        "confinement",
        "total",
        "allocated",
        "offered",
        "available",
    ];
}

impl Input for HeartbeatIn {}

impl AgentIn {
    pub fn into_patch(self, method: WriteMethod, warnings: &mut Warnings) -> AgentPatch {
        AgentPatch {
            is_registration: method == WriteMethod::Put,
            resources: method.field(self.resources, |resources| warnings.take(resources.0)),
            hostname: match method.field(self.hostname, |text| text.0.trim().to_owned()) {
                Patch::Set(name) if name.is_empty() => Patch::Reset,
                hostname => hostname,
            },
            attributes: WriteMethod::Patch.map(self.attributes, |text| text.0),
            lease: method.field(self.lease, |lease| lease.0),
            // Or a machine that registers again would undo an operator's drain.
            mode: self.mode,
            machine_id: self.machine_id.map(|text| text.0),
            boot_id: self.boot_id.map(|text| text.0),
            runner: self.runner,
            adopt: self.adopt.map(|resources| warnings.take(resources.0)).unwrap_or_default(),
        }
    }
}

impl AgentOut {
    pub fn of(state: &ClusterState, agent: &Agent) -> Self {
        let (spec, usage) = (&agent.spec, state.usage_of(agent));
        Self {
            id: spec.id.clone(),
            hostname: spec.hostname.clone(),
            attributes: spec.attributes.clone(),
            resources: spec.declared.clone(),
            current_resources: agent.total.clone(),
            lease: spec.lease,
            mode: Open::Known(spec.mode),
            machine_id: spec.machine_id.clone(),
            boot_id: spec.boot_id.clone(),
            reachable: agent.reachable,
            overcommitted: agent.overcommitted,
            drained: agent.is_drained(),
            drain: DrainOut::of(agent),
            runs_tasks: spec.runner.is_some(),
            confinement: spec.runner.as_ref().map(|runner| Open::Known(runner.confinement)),
            total: agent.total.sum().clone(),
            offered: usage.offered(),
            allocated: usage.allocated,
            available: agent.unheld().sum().clone(),
        }
    }
}

impl ClusterOut {
    pub fn of(state: &ClusterState) -> Self {
        let totals = state.totals().clone();
        Self {
            id: state.id(),
            paused: state.pause().map(|pause| PauseOut {
                since: pause.since,
                author: pause.author,
                reason: pause.reason,
            }),
            available: totals.available(),
            offerable: totals.available().less(&totals.on_closed_agents),
            agents: state.agent_count(),
            frameworks: state.framework_count(),
            tasks: state.task_count(),
            offers: state.offer_count(),
            total: totals.total,
            offered: totals.usage.offered(),
            allocated: totals.usage.allocated,
            reserved: totals.reserved,
        }
    }
}

impl AgentQuery {
    pub fn admits(&self, agent: &Agent) -> bool {
        self.mode.is_none_or(|mode| mode == agent.spec.mode)
            && self.reachable.is_none_or(|reachable| reachable == agent.reachable)
            && self.attribute.as_deref().is_none_or(|filter| has_attribute(agent, filter))
            && self.drain.is_none_or(|wanted| wanted == DrainOut::of(agent).is_some())
    }
}

/// `filter` is `rack:r1` for that value, or `rack` for any.
pub(super) fn has_attribute(agent: &Agent, filter: &str) -> bool {
    match filter.split_once([':', '=']) {
        Some((name, value)) => agent.spec.attribute(name) == Some(value),
        None => agent.spec.attribute(filter).is_some(),
    }
}
