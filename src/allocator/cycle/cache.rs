//! What a cycle keeps for the next. All of it can be worked out again from the state.

use std::collections::VecDeque;

use super::Candidate;
use super::demand::{Demand, Retry, Status, WantId};
use super::fair_shares::FairShares;
use super::order::Order;
use super::pins::Pin;
use super::placement::{AttributeIndex, FreeIndex};
use super::withheld::WithheldAccount;
use crate::allocator::table::{SlotSet, grown_to};
use crate::allocator::{
    Agent, AgentKey, ClusterState, LeafKey, Policy, RequestName, RequestSpec, Trigger,
};
use crate::resources::Quantities;

/// So many postponed requests are taken up again in each cycle.
const RESUMED_AT_ONCE: usize = 128;

/// Which leaves a fair order is among. A leaf that could get nothing in a pass would only be in the
/// way, so each kind of pass has an order of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    Everyone,
    /// Those with a request.
    Requesters,
    /// Those that may draw on an unmet guarantee.
    Owed,
}

impl Among {
    #[inline(always)]
    pub fn has(self, state: &ClusterState, demand: &Demand, leaf: LeafKey) -> bool {
        match self {
            Self::Everyone => demand.is_awake(leaf),
            Self::Requesters => demand.first_awake_request(leaf).is_some(),
            Self::Owed => {
                demand.is_awake(leaf) && state.quotas().has_shortfall(state.leaf_at(leaf).role)
            }
        }
    }
}

#[derive(Default)]
pub struct Cache {
    pub demand: Demand,
    /// By [`Among`].
    pub orders: [Order; 3],
    pub fair_shares: FairShares,
    pub free: FreeIndex,
    pub attributes: AttributeIndex,
    withheld: WithheldAccount,
    /// Agents that may have something for wants which have been tried on them before.
    pub to_visit: SlotSet,
    /// By slot.
    agents: Vec<Option<AgentKey>>,
    /// By slot, whether the role itself is owed anything.
    is_owed: Vec<bool>,
    /// The roles for which that may have changed since the order among the owed was used.
    owed_changes: SlotSet,
    /// Requests whose search was too costly for the last cycle.
    pub postponed: VecDeque<(LeafKey, RequestName)>,
    /// No agent has more of any name.
    pub largest: Quantities,
    /// Whose consumption has changed since the wants that wait for quota were looked at.
    changed_roles: SlotSet,
    pub steps: u64,
    steps_reported: u64,
}

impl Cache {
    pub fn new(state: &mut ClusterState) -> Box<Self> {
        let mut cache = Box::<Self>::default();
        (0..state.agent_table().rows.slots()).for_each(|slot| cache.note_agent(state, slot));
        state.mark_everything();
        cache
    }

    /// Since the last call.
    pub fn take_steps(&mut self) -> u64 {
        let of_orders: u64 = self.orders.iter().map(|order| order.steps).sum();
        let all =
            self.steps + self.demand.steps + self.free.steps + self.withheld.steps + of_orders;
        all.saturating_sub(std::mem::replace(&mut self.steps_reported, all))
    }

    pub fn has_work_left(&self) -> bool {
        !self.to_visit.is_empty() || !self.postponed.is_empty()
    }

    /// Takes in all that the state has marked as changed.
    pub fn catch_up(&mut self, state: &mut ClusterState, policy: &Policy) {
        let dirty = state.take_dirty_set();
        dirty.agents.iter().for_each(|slot| self.note_agent(state, slot));
        if dirty.everything {
            self.demand = Demand::of(state, policy);
            (self.orders, self.fair_shares, self.postponed) = Default::default();
            self.withheld.mark_all();
            self.is_owed.clear();
            self.owed_changes.extend(0..state.role_tree().table.rows.slots());
        } else {
            dirty.leaves.iter().for_each(|slot| self.demand.read_leaf(state, policy, slot));
            for (leaf, name) in &dirty.requests {
                self.demand.read_request(state, *leaf, name);
            }
            dirty.unfiltered.iter().for_each(|slot| self.renew_wants_in(state, slot));
            dirty.leaves.iter().for_each(|slot| self.fair_shares.note_leaf(state, slot));
        }
        for order in &mut self.orders {
            dirty.leaves.iter().for_each(|slot| order.mark_leaf(slot));
            order.mark_holders(&dirty.holders, &dirty.roles);
        }
        if !state.config().quotas.is_empty() {
            self.changed_roles.extend(dirty.roles.iter());
            self.owed_changes.extend(dirty.roles.iter());
            self.withheld.mark_roles(&dirty.roles);
        }
        self.mark_changed_leaves();
    }

    /// Tells every order of the leaves that may have begun or ceased to take part.
    fn mark_changed_leaves(&mut self) {
        for leaf in self.demand.changed_leaves.drain(..) {
            self.orders.iter_mut().for_each(|order| order.mark_leaf(leaf.slot()));
        }
    }

    /// For an agent that has got fuller, and so has nothing new for anybody.
    #[inline(always)]
    pub fn note_offer_on(&mut self, key: AgentKey, agent: &Agent) {
        self.free.mark_fuller(key.slot(), agent);
        self.withheld.mark_fuller(key.slot(), agent);
    }

    /// For offers to a request that were made together.
    pub fn note_offers(
        &mut self,
        state: &ClusterState,
        (leaf, name): (LeafKey, &RequestName),
        agents: &[AgentKey],
    ) {
        agents.iter().for_each(|key| self.note_offer_on(*key, state.agent_at(*key)));
        self.demand.read_request(state, leaf, name);
    }

    /// Those that have changed since the last passes.
    pub fn changed_agents(&self) -> impl Iterator<Item = AgentKey> {
        self.to_visit.iter().filter_map(|slot| *self.agents.get(slot)?)
    }

    /// In order of key, if the constraints on the request allow only agents with certain attributes.
    pub fn pinned_agents(
        &mut self,
        state: &ClusterState,
        candidate: &Candidate,
        request: &RequestSpec,
    ) -> Option<Vec<AgentKey>> {
        let mut constraints = request.constraints.iter().chain(&candidate.constraints);
        let pins = constraints.find_map(Pin::of_constraints)?;
        let slots = self.attributes.with_any(state, &pins);
        let mut agents: Vec<_> = slots.filter_map(|slot| *self.agents.get(slot)?).collect();
        agents.sort_unstable();
        agents.dedup();
        Some(agents)
    }

    /// All the agents to visit, in the order of their slots.
    pub fn take_all_agents(&mut self) -> Vec<AgentKey> {
        let mut agents = Vec::with_capacity(self.to_visit.len());
        self.to_visit.drain_sorted(|slot| agents.extend(self.agents.get(slot).copied().flatten()));
        agents
    }

    /// The next agent to visit.
    #[inline]
    pub fn next_agent(&mut self) -> Option<AgentKey> {
        std::iter::from_fn(|| self.to_visit.pop()).find_map(|slot| *self.agents.get(slot)?)
    }

    /// Brings the order up to date.
    pub fn order_among(&mut self, among: Among, state: &mut ClusterState, policy: &Policy) {
        self.catch_up(state, policy);
        if among == Among::Owed {
            self.mark_owed_leaves(state);
        }
        let takes_part = |leaf| among.has(state, &self.demand, leaf);
        self.orders[among as usize].catch_up(state, policy, takes_part);
    }

    /// Does now what the next cycle would have to begin with.
    pub fn prepare(&mut self, state: &mut ClusterState, policy: &Policy) {
        self.catch_up(state, policy);
        if self.demand.has_takers() {
            self.order_among(Among::Everyone, state, policy);
        }
        if self.demand.awake_requests > 0 {
            self.order_among(Among::Requesters, state, policy);
            self.free.catch_up(state);
        }
        if !state.role_tree().guarantee_sums.owed_below.is_empty() {
            self.order_among(Among::Owed, state, policy);
        }
    }

    pub fn resume_postponed(&mut self) {
        for (leaf, name) in self.postponed.drain(..self.postponed.len().min(RESUMED_AT_ONCE)) {
            self.demand.id_of(leaf, &name).into_iter().for_each(|id| self.demand.renew(id));
        }
    }

    pub fn retry_for_quota(&mut self, state: &ClusterState) {
        let roles = std::mem::take(&mut self.changed_roles);
        self.demand.retry_for_quota(state, &roles, &self.largest);
    }

    /// Brings up to date what no pass has needed yet.
    pub fn finish(&mut self, state: &mut ClusterState, policy: &Policy, trigger: Trigger) {
        if state.wants_cycle() {
            self.catch_up(state, policy);
            // Otherwise it may never be looked at before these agents have changed again.
            if self.demand.has_requests() {
                self.free.catch_up(state);
            }
            self.withheld.note_demand(state, &mut self.demand, &mut self.attributes, &self.largest);
        }
        if self.withheld.has_work() {
            self.withheld.assess(state, &self.demand, trigger);
        }
    }

    #[inline]
    fn note_agent(&mut self, state: &ClusterState, slot: usize) {
        self.to_visit.insert(slot);
        self.free.mark(slot);
        self.attributes.update(state, slot);
        let row = state.agent_table().rows.at(slot);
        *grown_to(&mut self.agents, slot) = row.map(|(key, _)| key);
        if let Some((_, agent)) = row
            && !self.largest.covers(agent.total.sum())
        {
            self.largest = self.largest.greater(agent.total.sum());
        }
        self.withheld.mark(slot);
    }

    /// A role that has come to be owed something, or ceased to be, changes who is among the owed.
    fn mark_owed_leaves(&mut self, state: &ClusterState) {
        let (tree, owed) = (state.role_tree(), &mut self.orders[Among::Owed as usize]);
        let slots = std::iter::from_fn(|| self.owed_changes.pop());
        for (key, role) in slots.filter_map(|slot| tree.table.rows.at(slot)) {
            let was_owed =
                std::mem::replace(grown_to(&mut self.is_owed, key.slot()), role.is_owed());
            if was_owed != role.is_owed() {
                let leaves = tree.subtree(key).flat_map(|role| role.leaves.iter());
                leaves.for_each(|leaf| owed.mark_leaf(leaf.slot()));
            }
        }
    }

    fn renew_wants_in(&mut self, state: &ClusterState, slot: usize) {
        let wants = state.leaf_table().at(slot).and_then(|(leaf, _)| self.demand.of_leaf(leaf));
        let ids: Vec<_> = wants.into_iter().flat_map(|wants| wants.all()).collect();
        ids.into_iter().for_each(|id| self.demand.renew(id));
        self.demand.has_particular_changes = true;
    }

    /// Returns whether quota rules out every unrequested offer of plain resources.
    pub fn set_aside_if_at_limit(&mut self, state: &ClusterState, id: WantId) -> bool {
        let leaf = state.leaf_at(self.demand.want(id).leaf);
        if state.config().quotas.is_empty() || leaf.revocable {
            return false;
        }
        let allowed = self.demand.most_allowed(state, id, &self.largest);
        let is_at_limit = !self.demand.shapes_of(id).is_met_by(&allowed);
        if is_at_limit {
            self.demand.wait_for_quota(id, allowed, Retry::IfAllowedMore);
            self.demand.set_status(id, Status::SetAside);
        }
        is_at_limit
    }
}
