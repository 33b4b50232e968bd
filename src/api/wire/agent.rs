//! Agents, and the cluster that they make up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::schemas::patch_map;
use super::{Input, Manner, OperandIn, ResourcesIn, Text, TimeoutIn, Warnings, paged_query};
use crate::allocator::{Agent, AgentId, AgentPatch, Allocator, Mode, Patch, Period};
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
    /// Dynamic reservations and volumes that the machine has already. Those missing here are made.
    pub adopt: Option<OperandIn>,
}

#[derive(Serialize, ToSchema)]
pub struct AgentOut {
    pub id: AgentId,
    hostname: String,
    attributes: BTreeMap<String, String>,
    /// As declared.
    resources: Resources,
    /// With dynamic reservations and volumes.
    current_resources: Resources,
    lease: Option<Period>,
    mode: Mode,
    reachable: bool,
    /// Its tasks hold more than it has, so nothing of the short resource is offered.
    overcommitted: bool,
    /// Draining, with no task left.
    drained: bool,
    total: Quantities,
    allocated: Quantities,
    offered: Quantities,
    available: Quantities,
}

#[derive(Serialize, ToSchema)]
pub struct ClusterOut {
    agents: usize,
    frameworks: usize,
    tasks: usize,
    offers: usize,
    total: Quantities,
    allocated: Quantities,
    offered: Quantities,
    available: Quantities,
    reserved: Quantities,
}

paged_query!(AgentQuery {
    mode: Option<Mode>,
    reachable: Option<bool>,
    /// `rack:r1` for that value, or `rack` for any.
    attribute: Option<String>,
});

impl Input for AgentIn {
    const READ_ONLY: &[&str] = &[
        "id",
        "current_resources",
        "reachable",
        "overcommitted",
        "drained",
        "total",
        "allocated",
        "offered",
        "available",
    ];
}

impl AgentIn {
    pub fn into_patch(self, manner: Manner, warnings: &mut Warnings) -> AgentPatch {
        AgentPatch {
            resources: manner.field(self.resources, |resources| warnings.take(resources.0)),
            hostname: match manner.field(self.hostname, |text| text.0.trim().to_owned()) {
                Patch::Set(name) if name.is_empty() => Patch::Reset,
                hostname => hostname,
            },
            attributes: manner.map(self.attributes, |text| text.0),
            lease: manner.field(self.lease, |lease| lease.0),
            // Or a machine that registers again would undo an operator's drain.
            mode: self.mode,
            adopt: self.adopt.map(|resources| warnings.take(resources.0)).unwrap_or_default(),
        }
    }
}

impl AgentOut {
    pub fn of(books: &Allocator, agent: &Agent) -> Self {
        let (spec, usage) = (&agent.spec, books.usage_of(agent));
        Self {
            id: spec.id.clone(),
            hostname: spec.hostname.clone(),
            attributes: spec.attributes.clone(),
            resources: spec.declared.clone(),
            current_resources: agent.total.clone(),
            lease: spec.lease,
            mode: spec.mode,
            reachable: agent.reachable,
            overcommitted: agent.overcommitted,
            drained: agent.is_drained(),
            total: agent.total.sum().clone(),
            allocated: usage.allocated,
            offered: usage.offered,
            available: agent.free.sum().clone(),
        }
    }
}

impl ClusterOut {
    pub fn of(books: &Allocator) -> Self {
        let totals = books.totals().clone();
        Self {
            agents: books.agent_count(),
            frameworks: books.framework_count(),
            tasks: books.task_count(),
            offers: books.offer_count(),
            total: totals.total,
            allocated: totals.usage.allocated,
            offered: totals.usage.offered,
            available: totals.available,
            reserved: totals.reserved,
        }
    }
}

impl AgentQuery {
    pub fn admits(&self, agent: &Agent) -> bool {
        let has_attribute = |filter: &str| match filter.split_once([':', '=']) {
            Some((name, value)) => agent.spec.attribute(name) == Some(value),
            None => agent.spec.attribute(filter).is_some(),
        };
        self.mode.is_none_or(|mode| mode == agent.spec.mode)
            && self.reachable.is_none_or(|reachable| reachable == agent.reachable)
            && self.attribute.as_deref().is_none_or(has_attribute)
    }
}
