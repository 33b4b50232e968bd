//! Gathering places for all the members of a gang. One offer is a gang of one.

use std::ops::ControlFlow;

use indexmap::IndexMap;

use crate::allocator::{Agent, AgentKey, ClusterState, Placement, RequestSpec};
use crate::resources::Quantities;

/// It is shown agents, best first, until it has enough.
pub struct Places<'a> {
    request: &'a RequestSpec,
    need: &'a Quantities,
    members: u32,
    placement: Placement,
    /// By the value of `same_attribute`.
    groups: IndexMap<Option<&'a str>, Group>,
}

#[derive(Default)]
struct Group {
    /// Each with the number of members that it has room for.
    agents: Vec<(AgentKey, u32)>,
    places: u32,
}

impl<'a> Places<'a> {
    pub fn new(request: &'a RequestSpec, need: &'a Quantities, placement: Placement) -> Self {
        Self { request, need, members: request.members(), placement, groups: IndexMap::new() }
    }

    /// [`Self::most`] in the whole cluster, given the room on each agent.
    pub fn count(
        state: &'a ClusterState,
        (request, need): (&'a RequestSpec, &'a Quantities),
        room_on: impl Fn(&Agent) -> Quantities,
    ) -> u32 {
        let mut places = Self::new(request, need, Placement::Pack);
        let mut agents = state.agent_table().rows.iter();
        let _ = agents.try_for_each(|(key, agent)| places.add(key, agent, &room_on(agent)));
        places.most()
    }

    /// Breaks when more agents would change nothing. No agent may be shown twice.
    pub fn add(&mut self, key: AgentKey, agent: &'a Agent, room: &Quantities) -> ControlFlow<()> {
        let fitting = room.times_covering(self.need).min(self.members);
        let Some(value) = self.request.group_of(&agent.spec).filter(|_| fitting > 0) else {
            return ControlFlow::Continue(());
        };
        let group = self.groups.entry(value).or_default();
        group.agents.push((key, fitting));
        group.places += fitting;
        let enough = match self.placement {
            Placement::Pack => group.places,
            Placement::Spread => group.agents.len() as u32,
        };
        if enough >= self.members { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// In the group that has the most.
    pub fn most(&self) -> u32 {
        self.groups.values().map(|group| group.places).max().unwrap_or(0)
    }

    /// An agent for each member.
    pub fn chosen(&self) -> Option<Vec<AgentKey>> {
        let group = self.groups.values().find(|group| group.places >= self.members)?;
        let mut seats = Vec::new();
        for &(agent, fitting) in &group.agents {
            seats.extend((0..fitting).map(|seat| (seat, agent)));
            if self.placement == Placement::Pack && seats.len() >= self.members as usize {
                break;
            }
        }
        if self.placement == Placement::Spread {
            seats.sort_by_key(|(seat, _)| *seat);
        }
        Some(seats.into_iter().take(self.members as usize).map(|(_, agent)| agent).collect())
    }
}
