//! Opening and closing offers.

use super::accounts::{Holding, Posting, Sign};
use crate::allocator::{ClusterState, Event, Gang, Offer, OfferOutcome};
use crate::resources::Resources;

impl ClusterState {
    /// `offer` must have the id from [`Self::next_offer_id`]. Its framework learns of it from
    /// [`Self::hand_over_new_offers`].
    #[inline(never)]
    pub(in crate::allocator) fn open_offer(&mut self, offer: Offer) {
        self.next_offer += 1;
        let (serial, place @ (_, leaf)) = (offer.id.serial, (offer.agent, offer.leaf));
        if let Some(request) = &offer.request {
            self.note_requested_offer(self.leaves[leaf].framework, &request.name);
        }
        self.post_offer_as_backing(Sign::Plus, &offer, &offer.resources);
        let (transfer, agent) = self.begin_transfer(Posting::of_offer(Sign::Plus, &offer), place);
        agent.offers.push(serial);
        self.offers.push(serial, offer);
        self.end_transfer(transfer);
    }

    /// Puts `grown`, which is an offer of this cycle with more in it, in that offer's place.
    pub(in crate::allocator) fn grow_offer(&mut self, grown: Offer, addition: &Resources) {
        let place = (grown.agent, grown.leaf);
        self.post_offer_as_backing(Sign::Plus, &grown, addition);
        self.transfer(Posting::new(Sign::Plus, Holding::Offered, addition), place, |state| {
            if let Some(offer) = state.offers.get_mut(grown.id.serial) {
                *offer = grown;
            }
        });
    }

    /// Frees the offer's resources. Unless it is accepted, the rest of its gang is rescinded. An offer
    /// that is gone already is left at that.
    pub(in crate::allocator) fn close_offer(&mut self, serial: u64, outcome: OfferOutcome) {
        let gang = self.offers.get(serial).and_then(|offer| offer.terms.gang);
        self.close_one_offer(serial, outcome);
        let rest = if outcome == OfferOutcome::Expired { outcome } else { OfferOutcome::Rescinded };
        for serial in
            gang.filter(|_| outcome != OfferOutcome::Accepted).into_iter().flat_map(Gang::serials)
        {
            self.close_one_offer(serial, rest);
        }
    }

    fn close_one_offer(&mut self, serial: u64, outcome: OfferOutcome) {
        let Some(offer) = self.offers.get(serial).cloned() else { return };
        let leaf = &self.leaves[offer.leaf];
        let (framework, role) = (leaf.framework, leaf.role);
        self.transfer(Posting::of_offer(Sign::Minus, &offer), (offer.agent, offer.leaf), |state| {
            state.offers.remove(serial);
            let on_agent = &mut state.agents[offer.agent].offers;
            if let Ok(at) = on_agent.binary_search(&serial) {
                on_agent.remove(at);
            }
        });
        if serial < self.first_new_offer {
            let offered = offer.resources.exclusive();
            let receiver = &mut self.frameworks[framework];
            receiver.offers.remove(serial);
            receiver.usage.held -= offered.sum();
            self.totals.usage.held -= offered.sum();
        }
        self.post_offer_as_backing(Sign::Minus, &offer, &offer.resources);
        if offer.terms.is_backfilled {
            self.backfill_offers.remove(serial);
        }
        self.settle_request(framework, &offer, outcome);
        self.note_response(&offer, outcome);
        self.roles.table[role].counters.outcomes[outcome as usize] += 1;
        self.activity.counts().declined +=
            u64::from(matches!(outcome, OfferOutcome::Declined | OfferOutcome::Expired));
        if matches!(outcome, OfferOutcome::Expired | OfferOutcome::Rescinded) {
            let id = self.frameworks[framework].id().clone();
            self.journal.events.push((id, Event::Withdrawn(offer.id, outcome)));
        }
        self.mark_agent(offer.agent);
    }

    /// Takes every open offer back without a filter, as a preview does on its fork.
    pub fn rescind_all_offers(&mut self) {
        self.offers
            .clone()
            .serials()
            .for_each(|serial| self.close_offer(serial, OfferOutcome::Rescinded));
    }
}
