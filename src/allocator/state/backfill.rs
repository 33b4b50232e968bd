//! The offers that use what is kept for a claim. Each expires once its task would end too late.

use imbl::{OrdMap, OrdSet};

use crate::allocator::{ClusterState, Offer, Time};

#[derive(Clone, Default)]
pub(super) struct BackfillOffers {
    /// By serial number.
    expiries: OrdMap<u64, Time>,
    soonest_first: OrdSet<(Time, u64)>,
}

impl BackfillOffers {
    pub fn expiry_of(&self, offer: &Offer) -> Option<Time> {
        self.expiries.get(&offer.id.serial).copied()
    }

    pub fn next_expiry(&self) -> Option<Time> {
        self.soonest_first.get_min().map(|(at, _)| *at)
    }

    pub fn expired(&self, now: Time) -> impl Iterator<Item = u64> {
        self.soonest_first.iter().take_while(move |(at, _)| *at <= now).map(|(_, serial)| *serial)
    }

    pub fn remove(&mut self, serial: u64) {
        if let Some(at) = self.expiries.remove(&serial) {
            self.soonest_first.remove(&(at, serial));
        }
    }
}

impl ClusterState {
    pub(in crate::allocator) fn backfill_offers(&self) -> impl Iterator<Item = &Offer> {
        self.backfill_offers.expiries.keys().filter_map(|serial| self.offers.get(*serial))
    }

    pub(in crate::allocator) fn set_backfill_expiry(&mut self, serial: u64, at: Time) {
        self.backfill_offers.remove(serial);
        self.backfill_offers.expiries.insert(serial, at);
        self.backfill_offers.soonest_first.insert((at, serial));
    }
}
