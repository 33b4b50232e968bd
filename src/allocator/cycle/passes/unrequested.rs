//! Visiting agents, and offering each to the leaves whose turn it is.

use super::batches::{Batch, BatchKey, Batches};
use super::{Passes, Took, retry_after};
use crate::allocator::cycle::cache::Among;
use crate::allocator::cycle::demand::{Status, WantId, owners_on};
use crate::allocator::cycle::{COST_OF_A_TRY, MOST_COMPARISONS, Miss};
use crate::allocator::table::Row;
use crate::allocator::{Agent, AgentKey, Fairness, LeafKey, Reason, RoleKey, Stage};
use crate::prefetch::AHEAD;
use crate::resources::{Minimum, Quantities};

/// Under `drf`, how many leaves to try on an offer's leftovers before putting them with the agents
/// of their new batch. Finishing one agent before the next is what Mesos does.
const TRIES_ON_LEFTOVERS: usize = 64;

/// The visits to the agents of one batch.
struct Visits<'a> {
    key: BatchKey,
    batch: Batch,
    stage: Stage,
    /// That of every taker, if they had the same when the pass began.
    minimum: Option<&'a Minimum>,
    /// Leaves that are out of the order until the next agent.
    passed_over: Vec<LeafKey>,
    /// Leaves that are out of it until the next batch.
    spent: Vec<LeafKey>,
}

/// What a visit leaves of an agent.
enum Left {
    Nothing,
    Unwanted,
    ForAnotherBatch,
}

impl Passes<'_> {
    /// Requests are served as their leaves come up. Returns the agents that may still have something
    /// for somebody.
    pub(super) fn visit_all(
        &mut self,
        agents: &[AgentKey],
        among: Among,
        stage: Stage,
    ) -> Vec<AgentKey> {
        let (mut batches, mut remaining) = (Batches::default(), Vec::new());
        let minimum = self.cache.demand.common_minimum();
        let minimum = minimum.as_ref();
        for (at, agent) in agents.iter().enumerate() {
            let parts = |later: &Agent| self.cache.demand.prefetch_for_might_want(later);
            self.state.agent_table().rows.prefetch_ahead(agents, at, parts);
            self.prefetch_custom_ahead(agents, at);
            self.enqueue(&mut batches, *agent, minimum);
        }
        let (mut has_begun, mut has_left_some) = (false, false);
        while let Some((key, batch)) = batches.pop(&mut self.random) {
            if !std::mem::replace(&mut has_begun, true) {
                self.use_order(among);
            }
            self.names_on_agents = batch.most.clone();
            self.look_at_names();
            let agents: Vec<_> = batch.agents().collect();
            let mut visits =
                Visits { key, batch, stage, minimum, passed_over: Vec::new(), spent: Vec::new() };
            for (at, &agent) in agents.iter().enumerate() {
                self.state.agent_table().rows.prefetch_ahead(&agents, at, Agent::prefetch_parts);
                self.prefetch_custom_ahead(&agents, at);
                // Roles tend to reach their limits together, so the next may be chopped too.
                if has_left_some && let Some(next) = agents.get(at + 1) {
                    self.state.agent_at(*next).free.prefetch_ports();
                }
                let left = self.visit(agent, &mut visits);
                has_left_some |= !matches!(left, Left::Nothing);
                match left {
                    Left::Nothing => {}
                    Left::Unwanted => remaining.push(agent),
                    Left::ForAnotherBatch => self.enqueue(&mut batches, agent, minimum),
                }
                while let Some(leaf) = visits.passed_over.pop() {
                    self.refresh(leaf);
                }
            }
            visits.spent.into_iter().for_each(|leaf| self.refresh(leaf));
        }
        self.names_on_agents = Quantities::NONE;
        remaining.sort_unstable();
        remaining
    }

    /// Nearer than [`AHEAD`], since only an agent's free resources say where its custom amounts are.
    #[inline(always)]
    fn prefetch_custom_ahead(&self, agents: &[AgentKey], at: usize) {
        if !self.state.totals().total.is_well_known()
            && let Some(later) = agents.get(at + AHEAD / 2)
        {
            self.state.agent_at(*later).free.sum().prefetch_custom();
        }
    }

    #[inline(always)]
    fn enqueue(&self, batches: &mut Batches, key: AgentKey, common_minimum: Option<&Minimum>) {
        let agent = self.state.agent_at(key);
        if self.cache.demand.might_want(agent, common_minimum) {
            batches.add(key, agent);
        }
    }

    /// Offers what it can of one agent.
    #[inline]
    fn visit(&mut self, key: AgentKey, visits: &mut Visits) -> Left {
        if self.spent > 2 * MOST_COMPARISONS {
            self.cache.to_visit.insert(key.slot());
            return Left::Nothing;
        }
        let (agent, demand) = (self.state.agent_at(key), &mut self.cache.demand);
        // A request may have taken it since its batch was formed.
        if agent.offers.last() >= Some(&self.first_serial)
            && !demand.might_want(agent, visits.minimum)
        {
            return Left::Nothing;
        }
        let (owners, is_declined) = (owners_on(self.state, agent), agent.has_decliners());
        demand.wake_takers(agent);
        // Whatever keeps a leaf from plain resources says nothing of its reservations.
        owners.iter().for_each(|owner| demand.wake_takers_under(self.state, *owner));
        let mut is_for_anyone = owners.is_empty() || demand.might_be_taken(agent, None);
        self.refresh_changed_leaves();

        let mut tries_left = usize::MAX;
        while let Some(leaf) = self.pick_for(is_declined.then_some(key), is_for_anyone, &owners) {
            self.prefetch_next_in_turn();
            if let Some(request) = self.cache.demand.request_in_turn_of(leaf) {
                let shapes = self.cache.demand.shapes_of(request).clone();
                if !self.serve_request(request, Some(visits.stage)) {
                    self.look_past(&shapes);
                    continue;
                }
            } else if tries_left == 0 {
                return Left::ForAnotherBatch;
            } else {
                tries_left -= 1;
                match self.try_unrequested(leaf, key, visits) {
                    Took::All => return Left::Nothing,
                    Took::Part => {}
                    Took::Nothing => {
                        self.spent += COST_OF_A_TRY;
                        continue;
                    }
                }
            }
            let agent = self.state.agent_at(key);
            if !agent.has_offerable() {
                return Left::Nothing;
            }
            is_for_anyone = self.cache.demand.might_be_taken(agent, visits.minimum);
            if !is_for_anyone && agent.is_simple() {
                break;
            } else if BatchKey::of(agent) != visits.key {
                let is_drf = self.policy.fairness == Fairness::Drf;
                tries_left = tries_left.min(if is_drf { TRIES_ON_LEFTOVERS } else { 0 });
            }
        }
        Left::Unwanted
    }

    #[inline(always)]
    fn pick_for(
        &mut self,
        declined: Option<AgentKey>,
        is_for_anyone: bool,
        owners: &[RoleKey],
    ) -> Option<LeafKey> {
        let demand = &self.cache.demand;
        if !is_for_anyone && demand.awake_requests == 0 {
            return self.order().pick_under(owners);
        }
        self.pick_one_behind().or_else(|| {
            let order = &mut self.cache.orders[self.among as usize];
            match declined.and_then(|key| self.state.agent_at(key).declines.as_ref()) {
                None => order.pick(),
                Some(declines) => order.pick_but(|leaf, framework| {
                    declines.decliners.contains(framework)
                        && demand.first_awake_request(leaf).is_none()
                }),
            }
        })
    }

    /// Unless the leaf takes all, it steps aside.
    #[inline]
    fn try_unrequested(&mut self, leaf: LeafKey, key: AgentKey, visits: &mut Visits) -> Took {
        let (agent, wants) = (self.state.agent_at(key), self.cache.demand.of_leaf(leaf));
        let wanted = wants.and_then(|wants| Some((&wants.candidate, wants.unrequested?)));
        let Some((candidate, id)) = wanted.filter(|(it, _)| !agent.was_declined_by(it.framework))
        else {
            self.take_out(leaf, &mut visits.passed_over);
            return Took::Nothing;
        };
        match candidate.unrequested_offer(self.state, agent, visits.stage) {
            Ok(possible) => {
                let was_cut = possible.chopped.is_some();
                if self.offer_in_turn(leaf, key, possible) == Took::Part {
                    // Charged as it is taken out, so that it is not ranked in between.
                    self.cache.orders[self.among as usize].charge(self.state, leaf, false);
                    self.step_aside(id, key, was_cut, None, visits);
                    return Took::Part;
                }
                self.charge(leaf);
                // A guarantee is often the limit too. Finding that out later would cost a turn.
                if visits.stage == Stage::Guarantee && !self.order().takes_part(leaf) {
                    self.cache.set_aside_if_at_limit(self.state, id);
                    self.refresh_changed_leaves();
                }
                Took::All
            }
            Err(miss) => {
                self.step_aside(id, key, miss.chopped.is_some(), Some(&miss), visits);
                Took::Nothing
            }
        }
    }

    /// Takes a leaf that can have no more of an agent out of the order, for as long as the cause allows.
    #[inline(never)]
    fn step_aside(
        &mut self,
        id: WantId,
        key: AgentKey,
        was_cut: bool,
        miss: Option<&Miss>,
        visits: &mut Visits,
    ) {
        let leaf = self.cache.demand.want(id).leaf;
        let allowed = was_cut.then(|| self.note_cut(id, retry_after(self.state, leaf, key, miss)));
        let (demand, agent) = (&mut self.cache.demand, self.state.agent_at(key));
        let (minimum, revocable) = (demand.shapes_of(id), self.state.leaf_at(leaf).revocable);
        let is_ruled_out = miss.is_some_and(|miss| {
            miss.reason == Reason::Constraints || !minimum.is_met_by(&agent.free.unreserved())
        });
        if allowed.is_some_and(|allowed| !revocable && !minimum.is_met_by(&allowed)) {
            demand.set_status(id, Status::SetAside);
        } else if is_ruled_out {
            demand.set_status(id, Status::Asleep);
        } else if (was_cut || visits.stage == Stage::Guarantee) && self.is_spent(id, visits) {
            self.take_out(leaf, &mut visits.spent);
        } else {
            self.take_out(leaf, &mut visits.passed_over);
        }
        self.refresh_changed_leaves();
    }

    /// Whether quota keeps the want from everything unreserved in the batch. Otherwise every role at
    /// its limit would be first in the fair order, and be tried on every agent.
    fn is_spent(&self, id: WantId, Visits { batch, stage, .. }: &Visits) -> bool {
        let leaf = self.state.leaf_at(self.cache.demand.want(id).leaf);
        let allowance = self.cache.demand.quotas_for(self.state, id).allowance(
            leaf.role,
            &batch.most_plain,
            *stage,
        );
        let mut allowed = allowance.by_limits_and_headroom;
        if leaf.revocable {
            allowed += &batch.most_revocable;
        }
        *stage == Stage::Guarantee && allowance.guaranteed.is_empty()
            || !self.cache.demand.shapes_of(id).is_met_by(&allowed)
    }

    #[inline]
    pub(super) fn take_out(&mut self, leaf: LeafKey, until: &mut Vec<LeafKey>) {
        self.cache.orders[self.among as usize].set(self.state, leaf, false);
        until.push(leaf);
    }
}
