//! Turning a candidate offer into an open one.

use super::{Made, Passes, Took};
use crate::allocator::cycle::CandidateOffer;
use crate::allocator::{Agent, AgentKey, Chopped, ClusterState, Fairness, LeafKey, Offer};
use crate::resources::{Quantities, Resources};

impl Passes<'_> {
    /// Makes the offer to the leaf whose turn it is.
    #[inline(always)]
    pub(super) fn offer_in_turn(
        &mut self,
        leaf: LeafKey,
        agent: AgentKey,
        possible: CandidateOffer,
    ) -> Took {
        if self.order().is_newcomer(leaf) {
            self.use_newcomer_turns(leaf);
        }
        let took = self.offer(leaf, agent, possible);
        if let Some(next) = self.next_in_turn {
            self.prefetch_parts_of(next);
        }
        took
    }

    /// By now its rows have arrived, and say where its quota and its custom amounts are.
    #[inline(always)]
    fn prefetch_parts_of(&self, next: LeafKey) {
        if !self.state.config().quotas.is_empty() {
            self.cache.demand.prefetch_for_quota(self.state, next);
        }
        if !self.state.totals().total.is_well_known() {
            let leaf = self.state.leaf_at(next);
            leaf.usage.held.prefetch_custom();
            self.state.role_at(leaf.role).subtree.usage.held.prefetch_custom();
        }
    }

    #[inline(never)]
    fn use_newcomer_turns(&mut self, leaf: LeafKey) {
        for role in self.cache.orders[self.among as usize].newcomer_turns(leaf) {
            self.state.note_newcomer_turn(role);
        }
    }

    /// Unrequested offers of one agent to one leaf merge within a cycle. The caller charges the leaf
    /// in the order, if that is still to be used.
    #[inline(always)]
    pub(super) fn offer(
        &mut self,
        leaf: LeafKey,
        agent: AgentKey,
        possible: CandidateOffer,
    ) -> Took {
        let made =
            if possible.resources.is_simple() { Made::OnlyPlainOffers } else { Made::OtherOffers };
        self.made = self.made.max(Some(made));
        let state = &mut *self.state;
        let on = state.agent_at(agent);
        let may_merge = on.offers.last() >= Some(&self.first_serial) && possible.request.is_none();
        if may_merge && let Some(grown) = merged(state, (leaf, on), self.first_serial, &possible) {
            state.grow_offer(grown, &possible.resources);
            return self.note_offer_on(agent);
        }
        let running = &state.leaf_at(leaf).usage.allocated;
        let may_be_unusable = self.policy.fairness == Fairness::Hdrf
            && possible.request.is_none()
            && !running.is_empty();
        let request = possible.request.as_ref().map(|request| request.name.clone());
        let unusable =
            may_be_unusable.then(|| unusable(&possible.resources, running, on)).flatten();
        state.open_offer(Offer { unusable, ..possible.into_offer(state, leaf, agent) });
        if let Some(name) = request {
            self.cache.demand.read_request(state, leaf, &name);
        }
        self.note_offer_on(agent)
    }

    #[inline(always)]
    fn note_offer_on(&mut self, key: AgentKey) -> Took {
        let agent = self.state.agent_at(key);
        self.cache.note_offer_on(key, agent);
        if agent.has_offerable() { Took::Part } else { Took::All }
    }

    /// Ranks the leaf by what it now holds.
    #[inline(always)]
    pub(super) fn charge(&mut self, leaf: LeafKey) {
        let takes_part = self.among.has(self.state, &self.cache.demand, leaf);
        self.cache.orders[self.among as usize].charge(self.state, leaf, takes_part);
    }
}

/// What would be left of an offer if the leaf filled it with more of what it runs now.
///
/// On a full cluster most offers are scraps, with plenty of whatever nobody needs. Were a needy leaf
/// charged for all that, one scrap would make it look rich, and the next useful offer would go to another.
#[inline(never)]
fn unusable(offer: &Resources, running: &Quantities, agent: &Agent) -> Option<Box<Quantities>> {
    if offer.has_shared() {
        return None;
    }
    let offered = offer.sum();
    // On an agent that never has some name, the leaf would run another kind of task.
    let left = offered.left_by_multiple_of(running, |lacking| agent.total.sum().has(lacking))?;
    (!left.is_empty()).then(|| Box::new(left))
}

/// The leaf's unrequested offer of the agent from `first_serial` on, with `later` added.
#[inline(never)]
fn merged(
    state: &ClusterState,
    (leaf, agent): (LeafKey, &Agent),
    first_serial: u64,
    later: &CandidateOffer,
) -> Option<Offer> {
    let mut of_this_cycle =
        state.offers_on(agent).rev().take_while(|offer| offer.id.serial >= first_serial);
    let mut grown =
        Offer::clone(of_this_cycle.find(|offer| offer.leaf == leaf && offer.request.is_none())?);
    grown.resources = grown.resources.plus(&later.resources);
    grown.chopped = merged_cuts(grown.chopped, later);
    Some(grown)
}

/// What is still cut from an offer after `later` is merged into it.
fn merged_cuts(earlier: Option<Box<Chopped>>, later: &CandidateOffer) -> Option<Box<Chopped>> {
    let (earlier, regained) = (earlier.unwrap_or_default(), later.resources.sum());
    let later = later.chopped.clone().unwrap_or_default();
    let quota_limit = earlier.quota_limit.less(regained).greater(&later.quota_limit);
    let quota_headroom = earlier.quota_headroom.less(regained).greater(&later.quota_headroom);
    Some(Box::new(Chopped { quota_limit, quota_headroom })).filter(|cuts| !cuts.is_empty())
}
