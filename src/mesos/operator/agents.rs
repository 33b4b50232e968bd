//! Agents, and what is held on them.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use super::View;
use crate::allocator::{Agent, AgentId, AgentSpec, Mode, Offer, TrackedTask};
use crate::mesos::VERSION;
use crate::mesos::messages::AgentCapabilityType::{self, *};
use crate::mesos::messages::master::{self, DrainConfig, DrainInfo, DrainState};
use crate::mesos::messages::{
    AgentCapability, AgentInfo, DomainInfo, DurationInfo, FaultDomain, Id, Place, Resource,
};
use crate::mesos::resources::{self, Format};
use crate::resources::{Entry, Resources, RoleName};

pub const CAPABILITIES: [AgentCapabilityType; 7] = [
    MULTI_ROLE,
    HIERARCHICAL_ROLE,
    RESERVATION_REFINEMENT,
    RESIZE_VOLUME,
    AGENT_OPERATION_FEEDBACK,
    AGENT_DRAINING,
    TASK_RESOURCE_LIMITS,
];

/// What some tasks or offers hold, added up for each agent and role.
#[derive(Default)]
pub struct Holdings<'a>(BTreeMap<(&'a AgentId, &'a RoleName), Resources>);

impl<'a> Holdings<'a> {
    pub fn of_tasks(tasks: impl IntoIterator<Item = &'a TrackedTask>) -> Self {
        let mut holdings = Self::default();
        for TrackedTask { task, .. } in tasks.into_iter().filter(|held| held.place.is_some()) {
            holdings.add((&task.agent, &task.role), &task.resources);
        }
        holdings
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.values().flat_map(Resources::iter)
    }

    pub fn listed(&self) -> Vec<Resource> {
        let each = self.0.iter();
        each.flat_map(|((_, role), held)| resources::write(held, Format::Both, Some(role)))
            .collect()
    }

    fn add(&mut self, place: (&'a AgentId, &'a RoleName), resources: &Resources) {
        let sum = self.0.entry(place).or_default();
        *sum = sum.plus(resources);
    }
}

impl<'a> View<'a> {
    pub(super) fn agents(&self) -> impl Iterator<Item = &'a Agent> {
        self.state.agents(None).take_while(|_| !self.caller.is_framework())
    }

    pub(super) fn agent(&self, agent: &Agent) -> master::Agent {
        let spec = &agent.spec;
        master::Agent {
            agent_info: Some(AgentInfo {
                hostname: Some(spec.hostname.clone()),
                resources: resources::write(&spec.declared, Format::Both, None),
                attributes: resources::attributes(&spec.attributes),
                id: Id::of(&spec.id),
                port: Some(endpoint(spec).port().into()),
                domain: domain(spec),
            }),
            active: Some(agent.is_open),
            deactivated: Some(spec.mode != Mode::Active),
            version: Some(VERSION.into()),
            pid: Some(pid(spec)),
            registered_time: Some(agent.known_since.into()),
            total_resources: resources::write(&agent.total, Format::Both, None),
            allocated_resources: Holdings::of_tasks(&agent.tasks).listed(),
            offered_resources: self.offered(self.state.offers_on(agent)).listed(),
            capabilities: CAPABILITIES.map(|it| AgentCapability { r#type: it.field() }).into(),
            drain_info: drain_info(agent),
            estimated_drain_start_time: spec.drain.as_ref().map(|drain| drain.at.into()),
            reregistered_time: None,
        }
    }

    pub(super) fn offered<'o>(&self, offers: impl Iterator<Item = &'o Offer>) -> Holdings<'a> {
        let mut holdings = Holdings::default();
        for offer in offers {
            holdings.add(
                (self.state.agent_at(offer.agent).id(), self.role_of(offer)),
                &offer.resources,
            );
        }
        holdings
    }

    pub(super) fn role_of(&self, offer: &Offer) -> &'a RoleName {
        &self.state.role_at(self.state.leaf_at(offer.leaf).role).name
    }
}

/// An agent that runs no tasks listens nowhere, but clients expect an address.
pub fn endpoint(spec: &AgentSpec) -> SocketAddr {
    let own = spec.runner.as_ref().and_then(|runner| runner.endpoint);
    own.unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into())
}

pub fn pid(spec: &AgentSpec) -> String {
    format!("slave(1)@{}", endpoint(spec))
}

pub fn domain(spec: &AgentSpec) -> Option<DomainInfo> {
    let place = |name| Some(Place { name: Some(spec.attributes.get(name)?.clone()) });
    let fault_domain = FaultDomain { region: Some(place("region")?), zone: Some(place("zone")?) };
    Some(DomainInfo { fault_domain: Some(fault_domain) })
}

pub fn drain_info(agent: &Agent) -> Option<DrainInfo> {
    let state = if agent.is_drained() { DrainState::DRAINED } else { DrainState::DRAINING };
    let grace = agent.spec.drain.as_ref().and_then(|drain| drain.longest_grace);
    let max_grace_period =
        grace.map(|it| DurationInfo { nanoseconds: it.duration().as_nanos().try_into().ok() });
    let config = Some(DrainConfig { max_grace_period, mark_gone: Some(false) });
    (agent.spec.mode == Mode::Draining).then_some(DrainInfo { state: state.field(), config })
}
