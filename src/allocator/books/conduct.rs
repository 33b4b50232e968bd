//! Noting how each leaf answers its offers. Only advice reads this; no allocation depends on it.

use crate::allocator::{Allocator, Conduct, LeafKey, Offer, Outcome};

impl Allocator {
    #[inline]
    pub(super) fn note_conduct(&mut self, offer: &Offer, outcome: Outcome) {
        let mut conduct = self.leaves[offer.leaf].conduct;
        let is_new_refusal = outcome == Outcome::Declined
            && offer.cycle > conduct.last_declined_cycle
            && self.was_usable(offer);
        match outcome {
            Outcome::Accepted => (conduct.expired, conduct.declined_cycles) = (0, 0),
            Outcome::Declined => conduct.expired = 0,
            Outcome::Expired => conduct.expired = conduct.expired.saturating_add(1),
            Outcome::Rescinded => {}
        }
        if is_new_refusal {
            conduct.last_declined_cycle = offer.cycle;
            conduct.declined_cycles = conduct.declined_cycles.saturating_add(1);
        }
        if is_new_refusal || outcome != Outcome::Declined {
            conduct.waiting_since = self.cycles.ticks;
        }
        self.leaves[offer.leaf].conduct = conduct;
    }

    pub(in crate::allocator) fn forget_conduct(&mut self, leaf: LeafKey) {
        let waiting_since = self.cycles.ticks;
        self.leaves[leaf].conduct = Conduct { waiting_since, ..Conduct::default() };
    }

    /// A busy framework is right to decline scraps: an offer that lacks the agent's cpus or mem,
    /// or that is smaller than a task it runs.
    fn was_usable(&self, offer: &Offer) -> bool {
        let offered = offer.resources.sum();
        let tasks = &self.frameworks[self.leaves[offer.leaf].framework].tasks;
        offer.request.is_none()
            && !self.agents[offer.agent].is_lopsided_part(offered)
            && tasks.get_min().is_none_or(|(_, held)| offered.covers(held.task.resources.sum()))
    }
}
