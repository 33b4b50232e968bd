//! The end of a cycle: its offers are added up for each leaf, counted, and given to their frameworks.
//!
//! No pass reads any of that, so it is done once for all of a leaf's offers rather than for each.

use super::accounts::Sign;
use crate::allocator::table::SlotSet;
use crate::allocator::{ClusterState, Event, FrameworkKey, Report, RoleKey};
use crate::prefetch::{AHEAD, prefetch};
use crate::resources::Quantities;

/// One leaf's new offers.
struct Tally {
    framework: FrameworkKey,
    role: RoleKey,
    offers: usize,
    /// Without shared volumes.
    offered: Quantities,
}

#[derive(Default)]
struct Tallies {
    by_leaf: Vec<Tally>,
    /// Each offer's serial number and framework.
    offers: Vec<(u64, FrameworkKey)>,
    /// The shared volumes in them. A report counts every copy, and an account only one.
    shared: Vec<(RoleKey, Quantities)>,
}

/// Where in a list each row of a table is, by its slot.
struct Places(Vec<u32>);

impl ClusterState {
    /// Also sums them up in `report`.
    pub(in crate::allocator) fn hand_over_new_offers(&mut self, report: &mut Report) {
        if self.first_new_offer == self.next_offer {
            return;
        }
        let tallies = self.tally_new_offers(report);
        self.first_new_offer = self.next_offer;
        self.report_on(&tallies, report);
        let mut served = SlotSet::default();
        for (at, tally) in tallies.by_leaf.iter().enumerate() {
            if let Some(later) = tallies.by_leaf.get(at + AHEAD) {
                self.roles.table.rows.prefetch(later.role);
                self.frameworks.rows.prefetch(later.framework);
            }
            self.roles.table[tally.role].counters.offers += tally.offers as u64;
            self.post_offered(Sign::Plus, tally.framework, &tally.offered);
            self.frameworks[tally.framework].offers.reserve(tally.offers);
            served.insert(tally.framework.slot());
        }
        self.announce_offers_to(&served);
        for (serial, framework) in tallies.offers {
            self.frameworks[framework].offers.push(serial, ());
        }
        let activity = self.activity.counts();
        activity.offers += report.offers as u64;
        activity.lopsided_offers += report.lopsided_offers as u64;
    }

    fn announce_offers_to(&mut self, slots: &SlotSet) {
        let frameworks = slots.iter().filter_map(|slot| self.frameworks.rows.at(slot));
        // Apart from the cloning, which would wait for each framework's memory in turn.
        let ids: Vec<_> = frameworks.map(|(_, framework)| framework.id()).collect();
        self.journal.events.extend(ids.into_iter().map(|id| (id.clone(), Event::Offered)));
    }

    /// Also counts their sizes, and those that are lopsided or chopped.
    fn tally_new_offers(&mut self, report: &mut Report) -> Tallies {
        let (mut tallies, mut places) = (Tallies::default(), Places::new(self.leaves.slots()));
        let most = (self.next_offer - self.first_new_offer) as usize;
        tallies.offers.reserve(most);
        tallies.by_leaf.reserve(most.min(self.leaves.len()));
        let sizes = triomphe::Arc::make_mut(&mut self.offer_sizes);
        let mut offers = Vec::with_capacity(most);
        self.offers.from(self.first_new_offer).for_each(|(_, offer)| offers.push(&**offer));
        for (at, offer) in offers.iter().enumerate() {
            offers.get(at + 2 * AHEAD).copied().into_iter().for_each(prefetch);
            if let Some(later) = offers.get(at + AHEAD) {
                later.resources.prefetch();
                if let Some(chopped) = &later.chopped {
                    prefetch(&**chopped);
                }
                if !places.has(later.leaf.slot()) {
                    self.leaves.prefetch(later.leaf);
                }
            }
            let tally = places.entry(&mut tallies.by_leaf, offer.leaf.slot(), || {
                let leaf = &self.leaves[offer.leaf];
                let (framework, role) = (leaf.framework, leaf.role);
                Tally { framework, role, offers: 0, offered: Quantities::NONE }
            });
            tally.offers += 1;
            tally.offered += offer.resources.exclusive().sum();
            tallies.offers.push((offer.id.serial, tally.framework));
            if offer.resources.has_shared() {
                let shared = offer.resources.quantities_where(|entry| entry.is_shared());
                tallies.shared.push((tally.role, shared));
            }
            sizes.observe(offer.resources.sum(), offer.chopped.is_some());
            if offer.chopped.is_some() || offer.lack().is_some() {
                self.roles.table[tally.role].counters.count_flaws(offer);
                report.lopsided_offers += usize::from(offer.lack().is_some());
                offer.chopped.iter().for_each(|chopped| report.chopped.add(chopped));
                self.activity.counts().chopped_offers += u64::from(offer.chopped.is_some());
            }
        }
        sizes.retain(&self.totals.total);
        tallies
    }

    fn report_on(&self, tallies: &Tallies, report: &mut Report) {
        let mut places = Places::new(self.roles.table.rows.slots());
        report.roles.reserve(tallies.by_leaf.len().min(self.roles.table.len()));
        let exclusive = tallies.by_leaf.iter().map(|it| (it.role, it.offers, &it.offered));
        let shared = tallies.shared.iter().map(|(role, amounts)| (*role, 0, amounts));
        for (role, offers, amounts) in exclusive.chain(shared) {
            let (_, count, sum) = places.entry(&mut report.roles, role.slot(), || {
                (self.roles.table[role].name.clone(), 0, Quantities::NONE)
            });
            *count += offers;
            *sum += amounts;
            report.offers += offers;
            report.offered += amounts;
        }
    }
}

impl Places {
    const NONE: u32 = u32::MAX;

    fn new(slots: usize) -> Self {
        Self(vec![Self::NONE; slots])
    }

    #[inline]
    fn has(&self, slot: usize) -> bool {
        self.0[slot] != Self::NONE
    }

    /// Adds it to the list if it is not there.
    #[inline]
    fn entry<'a, T>(
        &mut self,
        list: &'a mut Vec<T>,
        slot: usize,
        new: impl FnOnce() -> T,
    ) -> &'a mut T {
        let place = &mut self.0[slot];
        if *place == Self::NONE {
            *place = list.len() as u32;
            list.push(new());
        }
        &mut list[*place as usize]
    }
}
