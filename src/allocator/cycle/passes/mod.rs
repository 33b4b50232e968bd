//! Making the offers of one cycle, in three passes:
//!
//! 1. to roles with an unmet guarantee, in fair order;
//! 2. to every role, in fair order, leaving headroom for the guarantees that are still unmet;
//! 3. to frameworks that have declined the agent before, longest ago first.
//!
//! An offer can change what quota allows others, so the passes repeat while that renews any want.

mod agents;
mod batches;
mod decliners;
mod gangs;
mod offering;
mod requests;
mod unrequested;

use super::Miss;
use super::cache::{Among, Cache};
use super::demand::{Retry, Status, WantId};
use super::order::Order;
use super::placement::Searches;
use crate::allocator::{AgentKey, ClusterState, LeafKey, Policy, Reason, Stage};
use crate::resources::{Name, Quantities};

/// So few need no prefetching.
const LEAVES_IN_THE_CACHE: usize = 256;

pub struct Passes<'a> {
    state: &'a mut ClusterState,
    policy: &'a Policy,
    cache: &'a mut Cache,
    /// The order in use.
    among: Among,
    /// What the agents that are being visited have free, as far as names go.
    names_on_agents: Quantities,
    /// The agents of this round: those that have changed, or might suit a new want.
    agents: Vec<AgentKey>,
    /// How many agents the next sample for new takers has.
    sample_size: usize,
    searches: Searches,
    /// Requests that got nothing in the first pass.
    for_second_pass: Vec<WantId>,
    /// Requests whose best agent is one that their framework has declined.
    for_third_pass: Vec<WantId>,
    /// On matching agents with constraints, and on tries of unrequested offers that came to nothing.
    spent: usize,
    /// The serial number of this cycle's first offer.
    first_serial: u64,
    /// In this round.
    made: Option<Made>,
    /// A guess, for prefetching.
    next_in_turn: Option<LeafKey>,
    random: fastrand::Rng,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Made {
    OnlyPlainOffers,
    OtherOffers,
}

/// What one leaf is offered of an agent.
#[derive(PartialEq)]
enum Took {
    Nothing,
    Part,
    All,
}

impl<'a> Passes<'a> {
    pub fn new(state: &'a mut ClusterState, policy: &'a Policy, cache: &'a mut Cache) -> Self {
        let first_serial = state.next_offer_id().serial;
        Self {
            state,
            policy,
            cache,
            among: Among::Everyone,
            names_on_agents: Quantities::NONE,
            agents: Vec::new(),
            sample_size: agents::FIRST_SAMPLE,
            searches: Searches::default(),
            for_second_pass: Vec::new(),
            for_third_pass: Vec::new(),
            spent: 0,
            first_serial,
            made: None,
            next_in_turn: None,
            random: fastrand::Rng::with_seed(first_serial),
        }
    }

    pub fn run(mut self) {
        self.cache.resume_postponed();
        loop {
            self.cache.retry_for_quota(self.state);
            self.agents = self.agents_for_round();
            self.cache.steps += self.agents.len() as u64;
            self.cache.demand.wake_requests(self.state, &self.agents);
            if self.agents.is_empty() && self.cache.demand.new_awake_requests == 0 {
                break;
            }
            self.round();
            let may_renew = match self.made.take() {
                None => false,
                Some(Made::OnlyPlainOffers) => self.cache.demand.may_be_renewed_by_plain_offers(),
                // An ancestor's reservation that meets a guarantee frees the headroom kept for it.
                Some(Made::OtherOffers) => !self.state.config().quotas.is_empty(),
            };
            if !may_renew && !self.cache.demand.has_new_takers() {
                break;
            }
            self.cache.catch_up(self.state, self.policy);
        }
    }

    fn round(&mut self) {
        self.searches.forget_shortlists();
        let mut agents = self.agents.clone();
        if !self.state.role_tree().guarantee_sums.owed_below.is_empty() {
            agents = self.visit_all(&agents, Among::Owed, Stage::Guarantee);
            self.place_requests(Among::Owed, Some(Stage::Guarantee));
            self.wake(|passes| &mut passes.for_second_pass);
        }
        agents = self.visit_all(&agents, Among::Everyone, Stage::Surplus);
        self.place_requests(Among::Requesters, Some(Stage::Surplus));
        if self.wake(|passes| &mut passes.for_third_pass) {
            self.place_requests(Among::Requesters, None);
        }
        match self.cache.demand.has_new_takers() {
            // Agents that they have not declined go first.
            true => self.cache.to_visit.extend(agents.iter().map(|key| key.slot())),
            false => self.offer_to_decliners(&agents),
        }
    }

    /// Returns whether the list had any.
    fn wake(&mut self, list: fn(&mut Self) -> &mut Vec<WantId>) -> bool {
        let ids = std::mem::take(list(self));
        ids.iter().for_each(|id| self.cache.demand.set_status(*id, Status::Awake));
        !ids.is_empty()
    }

    fn use_order(&mut self, among: Among) {
        self.among = among;
        self.cache.order_among(among, self.state, self.policy);
    }

    fn order(&self) -> &Order {
        &self.cache.orders[self.among as usize]
    }

    /// Ranks roles by the names on the agents being visited, and those that a request might get.
    fn look_at_names(&mut self) {
        let Cache { orders, demand, .. } = &mut *self.cache;
        let (on_agents, free) = (&self.names_on_agents, &self.state.totals().available());
        let is_at_hand =
            |name: &Name| on_agents.has(name) || demand.requested_names.has(name) && free.has(name);
        orders[self.among as usize].look_at(self.state, is_at_hand);
    }

    /// Puts the leaf in the order, or takes it out, as its wants have it.
    #[inline]
    fn refresh(&mut self, leaf: LeafKey) {
        let takes_part = self.among.has(self.state, &self.cache.demand, leaf);
        let order = &mut self.cache.orders[self.among as usize];
        order.set(self.state, leaf, takes_part);
        if self.among == Among::Owed {
            // By the next use its role may be owed again, and then seem never to have changed.
            order.mark_leaf(leaf.slot());
        }
    }

    #[inline(always)]
    fn refresh_changed_leaves(&mut self) {
        while let Some(leaf) = self.cache.demand.changed_leaves.pop() {
            self.refresh(leaf);
            self.cache.orders.iter_mut().for_each(|order| order.mark_leaf(leaf.slot()));
        }
    }

    /// A leaf that has fallen behind its fair share goes before the one whose turn it is.
    #[inline(always)]
    fn pick_one_behind(&self) -> Option<LeafKey> {
        if !self.cache.fair_shares.is_anyone_behind() || self.among == Among::Owed {
            return None;
        }
        let is_in_play = |leaf| self.order().takes_part(leaf);
        self.cache.fair_shares.furthest_behind(self.state, is_in_play)
    }

    /// While one leaf has its turn, the rows of the next can be on their way.
    #[inline(always)]
    fn prefetch_next_in_turn(&mut self) {
        if self.state.leaf_table().slots() > LEAVES_IN_THE_CACHE {
            self.next_in_turn = self.order().prefetch_next(self.state);
            self.next_in_turn.into_iter().for_each(|next| self.cache.demand.prefetch(next));
        }
    }

    /// Sees to it that a want is tried again when quota would cut less of the agent. Returns the most
    /// that quota allows it of any.
    fn note_cut(&mut self, id: WantId, retry: Retry) -> Quantities {
        let allowed = self.cache.demand.most_allowed(self.state, id, &self.cache.largest);
        self.cache.demand.wait_for_quota(id, allowed.clone(), retry);
        allowed
    }
}

/// When to try `leaf` on `agent` again, given that quota has cut what it could have there.
fn retry_after(state: &ClusterState, leaf: LeafKey, agent: AgentKey, miss: Option<&Miss>) -> Retry {
    let (role, agent) = (state.leaf_at(leaf).role, state.agent_at(agent));
    let is_kept_for_gpus =
        agent.free.sum().has(&Name::GPUS) && state.quotas().gpu_reserve().is_some();
    let has_inherited = || {
        let mut ancestors = state.role_tree().path(role).skip(1);
        ancestors.any(|(_, ancestor)| agent.reservation_owners().contains(&&ancestor.name))
    };
    if !agent.is_simple() && has_inherited()
        || is_kept_for_gpus && state.quotas().has_shortfall(role)
    {
        Retry::Always
    } else if !agent.is_simple()
        || is_kept_for_gpus
        || miss.is_some_and(|it| it.reason == Reason::Filtered)
    {
        Retry::IfAllowedOtherwise
    } else {
        Retry::IfAllowedMore
    }
}
