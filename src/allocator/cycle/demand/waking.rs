//! Finding the wants that some agents could serve.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::scopes::Group;
use super::{Demand, ScopeId, Status, WantId, Wants};
use crate::allocator::{Agent, AgentKey, ClusterState, LeafKey, RoleKey};
use crate::resources::{Minimum, Quantities};

/// Past this many, the rooms of one scope are merged, which only makes them seem larger.
const MOST_ROOMS: usize = 16;

/// What some agents have free, leaving out any that has no more of anything than another.
type Rooms = SmallVec<[Quantities; 2]>;

impl Demand {
    /// Wakes the requests that one of `agents` has room for.
    pub fn wake_requests(&mut self, state: &ClusterState, agents: &[AgentKey]) {
        if self.asleep_requests > 0 {
            let rooms = self.rooms_on(state, agents);
            let asleep = self.requests_that_fit(&rooms).flat_map(|group| &group.asleep);
            let asleep: Vec<_> = asleep.copied().collect();
            asleep.into_iter().for_each(|id| self.set_status(id, Status::Awake));
        }
        if state.totals().reserved.is_empty() {
            return;
        }
        let mut owners: Vec<_> =
            agents.iter().flat_map(|agent| owners_on(state, state.agent_at(*agent))).collect();
        owners.sort_unstable();
        owners.dedup();
        let holders = owners.into_iter().flat_map(|owner| self.under(state, owner));
        let requests: Vec<_> = holders.flat_map(|wants| &wants.requests).copied().collect();
        requests.into_iter().for_each(|id| self.renew(id));
    }

    /// Whether an awake request might fit anywhere, given that only `agents` have changed.
    pub fn might_place_a_request(&mut self, state: &ClusterState, agents: &[AgentKey]) -> bool {
        self.new_awake_requests > 0
            || self.awake_requests > 0 && {
                let rooms = self.rooms_on(state, agents);
                self.requests_that_fit(&rooms).any(|group| group.awake > 0)
            }
    }

    /// Wakes the wants of unrequested offers whose minimum the agent's unreserved resources meet.
    #[inline]
    pub fn wake_takers(&mut self, agent: &Agent) {
        if self.asleep_takers > 0 {
            let mut asleep = Vec::new();
            self.any_takers_of(agent, |group| {
                asleep.extend(&group.asleep);
                false
            });
            asleep.into_iter().for_each(|id| self.set_status(id, Status::Awake));
        }
    }

    /// Wakes the wants of unrequested offers that could use a reservation of `owner`.
    pub fn wake_takers_under(&mut self, state: &ClusterState, owner: RoleKey) {
        let takers: Vec<_> = self.under(state, owner).filter_map(|it| it.unrequested).collect();
        for id in takers {
            self.set_status(id, Status::Awake);
            self.changed_leaves.push(self.wants[id].leaf);
        }
    }

    /// Whether the agent's unreserved resources are enough for anyone's unrequested offer.
    #[inline(always)]
    pub fn might_be_taken(&self, agent: &Agent, common_minimum: Option<&Minimum>) -> bool {
        match common_minimum {
            Some(minimum) if agent.free.is_simple() => minimum.is_met_by(agent.free.sum()),
            _ => self.any_takers_of(agent, |group| group.awake > 0 || !group.asleep.is_empty()),
        }
    }

    /// The minimum of all the wants of unrequested offers, if they have the same and no constraints.
    pub fn common_minimum(&self) -> Option<Minimum> {
        let mut ids = self.scopes.ids();
        let (Some(only), None) = (ids.next().map(|id| &self.scopes[id]), ids.next()) else {
            return None;
        };
        let (_, minimum, group) = only.unrequested.rows.iter().next()?;
        let is_common =
            only.comparisons == 0 && only.unrequested.rows.len() == 1 && group.awake > 0;
        is_common.then(|| minimum.clone())
    }

    /// If not, nobody need be asked about an unrequested offer of the agent.
    #[inline(always)]
    pub fn might_want(&self, agent: &Agent, common_minimum: Option<&Minimum>) -> bool {
        agent.has_offerable()
            && self.has_takers()
            && (!agent.is_simple() || self.might_be_taken(agent, common_minimum))
            && (agent.has_shared_volumes || !self.is_refused_by_all(agent))
    }

    /// What [`Self::might_want`] reads of it.
    #[inline(always)]
    pub fn prefetch_for_might_want(&self, agent: &Agent) {
        agent.free.prefetch();
        if agent.decline_summary.might_filter(self.takers.len()) {
            agent.prefetch_declines();
        }
    }

    pub fn has_new_takers(&self) -> bool {
        !self.new_takers.is_empty()
    }

    /// The wants of unrequested offers that are new to every agent. From now on they are not.
    pub fn take_new_takers(&mut self) -> Vec<WantId> {
        let leaves = std::mem::take(&mut self.new_takers);
        let mut ids: Vec<_> =
            leaves.into_iter().filter_map(|leaf| self.of_leaf(leaf)?.unrequested).collect();
        ids.retain(|id| std::mem::take(&mut self.wants[*id].is_new));
        ids
    }

    /// Of matching the agent with every want, in comparisons.
    pub fn cost_of(&self, agent: &Agent) -> usize {
        let mut cost = 0;
        self.scopes.for_each_near(&agent.spec, |id| cost += self.scopes[id].cost());
        cost
    }

    /// Whether that is at most `comparisons` for any agent.
    pub fn costs_at_most(&self, comparisons: usize) -> bool {
        let add =
            |sum: usize, id| Some(sum + self.scopes[id].cost()).filter(|sum| *sum <= comparisons);
        self.scopes.ids().try_fold(0, add).is_some()
    }

    /// The leaves in a role's subtree that want something.
    pub fn under(&self, state: &ClusterState, role: RoleKey) -> impl Iterator<Item = &Wants> {
        let leaves = state.role_tree().subtree(role).flat_map(|role| role.leaves.iter());
        leaves.filter_map(|leaf| self.of_leaf(*leaf))
    }

    /// Whether `test` passes for a group whose minimum the agent's unreserved resources meet.
    #[inline]
    fn any_takers_of(&self, agent: &Agent, mut test: impl FnMut(&Group) -> bool) -> bool {
        let free = agent.free.unreserved();
        self.scopes.any_near(&agent.spec, |id| {
            let groups = &self.scopes[id].unrequested;
            groups.might_be_met_by(&free)
                && self.scopes.allows(id, &agent.spec)
                && groups
                    .rows
                    .iter()
                    .any(|(_, minimum, group)| minimum.is_met_by(&free) && test(group))
        })
    }

    /// Whether every taker has a filter against all that the agent has free.
    #[inline(always)]
    fn is_refused_by_all(&self, agent: &Agent) -> bool {
        let Some(filters) = agent.declines.as_ref().map(|it| &it.filters) else { return false };
        let refuses = |leaf: LeafKey| {
            self.of_leaf(leaf).is_some_and(|wants| wants.candidate.refuses(agent, &agent.free))
        };
        agent.decline_summary.might_filter(self.takers.len())
            && self.takers.is_subset(filters.leaves())
            && (filters.all_block_since(&agent.free) >= Some(self.filter_generation)
                || self.takers.iter().all(refuses))
    }

    /// For each scope with requests, what is free on those of `agents` that it allows.
    fn rooms_on(&mut self, state: &ClusterState, agents: &[AgentKey]) -> FxHashMap<ScopeId, Rooms> {
        let mut by_scope = FxHashMap::<_, Rooms>::default();
        for agent in agents.iter().map(|key| state.agent_at(*key)).filter(|it| it.has_offerable()) {
            let room = agent.free.plain();
            self.scopes.for_each_near(&agent.spec, |id| {
                self.steps += 1;
                let is_known = |rooms: &Rooms| rooms.iter().any(|known| known.covers(&room));
                if self.scopes[id].requests.might_be_met_by(&room)
                    && !by_scope.get(&id).is_some_and(is_known)
                    && self.scopes.allows(id, &agent.spec)
                {
                    add_room(by_scope.entry(id).or_default(), &room);
                }
            });
        }
        by_scope
    }

    fn requests_that_fit(&self, rooms: &FxHashMap<ScopeId, Rooms>) -> impl Iterator<Item = &Group> {
        rooms.iter().flat_map(|(id, rooms)| self.scopes[*id].requests.met_by(rooms))
    }
}

fn add_room(rooms: &mut Rooms, room: &Quantities) {
    rooms.retain(|known| !room.covers(known));
    match rooms.get_mut(MOST_ROOMS - 1) {
        Some(last) => *last = last.greater(room),
        None => rooms.push(room.clone()),
    }
}

/// The roles that own a reservation which is on offer on the agent.
#[inline]
pub fn owners_on(state: &ClusterState, agent: &Agent) -> Vec<RoleKey> {
    if agent.is_simple() || !agent.is_open {
        return Vec::new();
    }
    let owners = agent.reservation_owners().into_iter();
    owners.filter_map(|owner| state.role_tree().table.key(owner)).collect()
}
