//! The end of a cycle: its offers are added up for each leaf, counted, and given to their frameworks.
//!
//! No pass reads any of that, so it is done once for all of a leaf's offers rather than for each.

use smallvec::SmallVec;

use crate::allocator::table::SlotSet;
use crate::allocator::{ClusterState, Event, FrameworkKey, Leaf, Offer, Report, RoleKey};
use crate::prefetch::{AHEAD, prefetch};
use crate::resources::{Entry, Quantities};

/// One leaf's new offers.
struct Tally<'a> {
    framework: FrameworkKey,
    role: RoleKey,
    offers: usize,
    /// Without shared volumes.
    offered: Quantities,
    /// Those that are chopped or lopsided, or have a shared volume.
    unusual: SmallVec<[&'a Offer; 2]>,
}

/// Where in a list each row of a table is, by its slot.
struct Places(Vec<u32>);

impl ClusterState {
    /// Also sums them up in `report`.
    pub(in crate::allocator) fn hand_over_new_offers(&mut self, report: &mut Report) {
        if self.first_new_offer == self.next_offer {
            return;
        }
        self.offers.seal();
        let (all, first) = (self.offers.clone(), self.first_new_offer);
        self.first_new_offer = self.next_offer;
        let mut offers = Vec::with_capacity((self.next_offer - first) as usize);
        all.from(first).for_each(|(_, offer)| offers.push(offer));
        let (tallies, receivers) = self.tally(&offers);

        let (mut served, mut rows) =
            (SlotSet::default(), Places::new(self.roles.table.rows.slots()));
        report.roles.reserve(tallies.len().min(self.roles.table.len()));
        for (at, tally) in tallies.iter().enumerate() {
            if let Some(later) = tallies.get(at + AHEAD) {
                self.roles.table.rows.prefetch(later.role);
                self.frameworks.rows.prefetch(later.framework);
                let cuts = later.unusual.iter().filter_map(|offer| offer.chopped.as_deref());
                cuts.take(AHEAD).for_each(prefetch);
            }
            self.count_for_role(tally, report, &mut rows);
            let framework = &mut self.frameworks[tally.framework];
            framework.offers.reserve(tally.offers);
            framework.usage.held += &tally.offered;
            self.totals.usage.held += &tally.offered;
            served.insert(tally.framework.slot());
        }
        self.announce_offers_to(&served);
        for (serial, framework) in receivers {
            self.frameworks[framework].offers.push(serial, ());
        }
        let activity = self.activity.counts();
        activity.offers += report.offers as u64;
        activity.lopsided_offers += report.lopsided_offers as u64;
    }

    /// Also counts their sizes, and lists each one's serial number and framework.
    fn tally<'a>(&mut self, offers: &[&'a Offer]) -> (Vec<Tally<'a>>, Vec<(u64, FrameworkKey)>) {
        let mut tallies = Vec::with_capacity(offers.len().min(self.leaves.len()));
        let (mut places, mut receivers) =
            (Places::new(self.leaves.slots()), Vec::with_capacity(offers.len()));
        let sizes = triomphe::Arc::make_mut(&mut self.offer_sizes);
        sizes.follow(&self.totals.total);
        for (at, &offer) in offers.iter().enumerate() {
            offers.get(at + 2 * AHEAD).copied().into_iter().for_each(prefetch);
            if let Some(later) = offers.get(at + AHEAD) {
                later.resources.prefetch();
                match places.get(&tallies, later.leaf.slot()) {
                    Some(Tally { offered, .. }) => offered.prefetch_custom(),
                    None => self.leaves.prefetch_start(later.leaf, Leaf::HOT_BYTES),
                }
            }
            if let Some(sooner) = offers.get(at + AHEAD / 2) {
                sooner.resources.sum().prefetch_custom();
            }
            let tally = places.entry(&mut tallies, offer.leaf.slot(), || {
                let &Leaf { framework, role, .. } = &self.leaves[offer.leaf];
                Tally {
                    framework,
                    role,
                    offers: 0,
                    offered: Quantities::NONE,
                    unusual: SmallVec::new(),
                }
            });
            let (sum, has_shared) = (offer.resources.sum(), offer.resources.has_shared());
            if has_shared || offer.chopped.is_some() || offer.lack().is_some() {
                tally.unusual.push(offer);
            }
            match has_shared {
                true => tally.offered += offer.resources.exclusive().sum(),
                false => tally.offered += sum,
            }
            tally.offers += 1;
            sizes.observe(sum, offer.chopped.is_some());
            receivers.push((offer.id.serial, tally.framework));
        }
        (tallies, receivers)
    }

    /// In its counters, and in the report, where `rows` says that it is.
    fn count_for_role(&mut self, tally: &Tally, report: &mut Report, rows: &mut Places) {
        let role = &mut self.roles.table[tally.role];
        let (_, count, sum) = rows.entry(&mut report.roles, tally.role.slot(), || {
            (role.name.clone(), 0, Quantities::NONE)
        });
        role.counters.offers += tally.offers as u64;
        *count += tally.offers;
        *sum += &tally.offered;
        report.offers += tally.offers;
        report.offered += &tally.offered;
        for offer in &tally.unusual {
            role.counters.count_flaws(offer);
            report.lopsided_offers += usize::from(offer.lack().is_some());
            if let Some(chopped) = &offer.chopped {
                report.chopped.add(chopped);
                self.activity.counts().chopped_offers += 1;
            }
            if offer.resources.has_shared() {
                // A report counts every copy, and an account only one.
                let shared = offer.resources.quantities_where(Entry::is_shared);
                *sum += &shared;
                report.offered += &shared;
            }
        }
    }

    fn announce_offers_to(&mut self, slots: &SlotSet) {
        let frameworks = slots.iter().filter_map(|slot| self.frameworks.rows.at(slot));
        // Apart from the cloning, which would wait for each framework's memory in turn.
        let ids: Vec<_> = frameworks.map(|(_, framework)| framework.id()).collect();
        self.journal.events.extend(ids.into_iter().map(|id| (id.clone(), Event::Offered)));
    }
}

impl Places {
    const NONE: u32 = u32::MAX;

    fn new(slots: usize) -> Self {
        Self(vec![Self::NONE; slots])
    }

    #[inline]
    fn get<'a, T>(&self, list: &'a [T], slot: usize) -> Option<&'a T> {
        list.get(self.0[slot] as usize)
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
