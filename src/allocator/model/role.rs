//! A node of the role tree, and the accounts that it keeps.

use std::sync::Arc;

use super::{Chopped, LeafKey, Offer, Quota, RoleKey, RoleSettings};
use crate::allocator::table::{Row, Sparse};
use crate::prefetch::prefetch;
use crate::resources::{Quantities, RoleName};

#[derive(Clone)]
pub struct Role {
    pub name: RoleName,
    pub parent: Option<RoleKey>,
    /// In name order.
    pub children: Arc<Vec<RoleKey>>,
    /// In order of framework id.
    pub leaves: Arc<Vec<LeafKey>>,
    pub settings: Option<Arc<RoleSettings>>,
    pub quota: Option<Arc<Quota>>,

    /// `None` until it has a subrole, as `subtree` says the same. See [`Self::own`].
    pub(super) own: Option<triomphe::Arc<Account>>,
    /// Held under this role or one below it.
    pub subtree: Account,
    /// Reservations in the subtree, idle or not.
    pub reserved: Sparse<Quantities>,
    /// What counts against quota: `reserved`, and whatever else the subtree holds that is not
    /// revocable, be it plain or an ancestor's reservation. Claims count too.
    pub consumed: Quantities,
    /// `None` until there is a guarantee in the subtree.
    pub guarantee_sums: Option<triomphe::Arc<GuaranteeSums>>,

    pub counters: RoleCounters,
    /// The count of productive cycles when a newcomer here last jumped the queue.
    pub newcomer_turn: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub allocated: Quantities,
    pub offered: Quantities,
    /// Only for leaves and roles.
    pub claimed: Sparse<Quantities>,
}

#[derive(Clone, Debug, Default)]
pub struct Account {
    pub usage: Usage,
    /// The sum of its open offers' `unusable`.
    pub unusable: Sparse<Quantities>,
    /// Offers made since it last had no leaves: the tie-break between equal shares.
    pub allocations: u64,
    pub leaves: u32,
}

/// A subtree's guarantees.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GuaranteeSums {
    /// The larger of its guarantee and `promised_below`.
    pub promised: Quantities,
    pub promised_below: Sparse<Quantities>,
    /// The part of `promised` that is promised to roles which lend it.
    pub lendable: Sparse<Quantities>,
    pub lendable_below: Sparse<Quantities>,
    /// The larger of its unmet guarantee and `owed_below`.
    pub owed: Quantities,
    pub owed_below: Sparse<Quantities>,
    /// The part of `owed` that is owed to roles which lend it.
    pub lent: Sparse<Quantities>,
    pub lent_below: Sparse<Quantities>,
    /// What is owed to the role itself and not lent, if that has gpus in it.
    pub owed_with_gpus: Sparse<Quantities>,
}

/// Counts since the role came into use, or the process started. They outlast a short absence.
#[derive(Clone, Debug, Default)]
pub struct RoleCounters {
    pub offers: u64,
    /// By `OfferOutcome`.
    pub outcomes: [u64; 4],
    /// By `Lack`, then by whether the offer was chopped.
    pub lopsided: [[u64; 2]; 2],
    /// Declined or expired offers in which none of the role's recent tasks would fit.
    pub too_small: u64,
    pub chopped_by_limit: u64,
    pub chopped_by_headroom: u64,
    pub chopped: Sparse<Chopped>,
    pub tasks_launched: u64,
    /// Its tasks that were told to stop, by `Ground`.
    pub preemptions: [u64; 4],
}

impl Row for Role {
    #[inline(always)]
    fn prefetch_parts(&self) {
        prefetch(&*self.children);
        prefetch(&*self.leaves);
        self.quota.as_deref().into_iter().for_each(prefetch);
        self.guarantee_sums.as_deref().into_iter().for_each(prefetch);
    }
}

impl Role {
    /// What is held under exactly this role.
    #[inline]
    pub fn own(&self) -> &Account {
        self.own.as_deref().unwrap_or(&self.subtree)
    }

    /// `None` where a change to `subtree` is all that it takes.
    #[inline(always)]
    pub(in crate::allocator) fn own_mut(&mut self) -> Option<&mut Account> {
        self.own.as_mut().map(triomphe::Arc::make_mut)
    }

    pub fn weight(&self) -> f64 {
        self.settings.as_ref().map_or(1.0, |settings| settings.weight.get())
    }
}

impl Usage {
    /// In use, offered or claimed.
    pub fn held(&self) -> Quantities {
        self.allocated.plus(&self.offered).plus(&self.claimed)
    }

    pub fn is_empty(&self) -> bool {
        self.allocated.is_empty() && self.offered.is_empty() && self.claimed.is_empty()
    }
}

impl RoleCounters {
    /// Offers made and ended, and tasks preempted: it rises whenever any of the counters does.
    pub fn events(&self) -> u64 {
        self.offers + self.outcomes.iter().chain(&self.preemptions).sum::<u64>()
    }

    /// Counts an offer as lopsided or chopped, if it is.
    pub(in crate::allocator) fn count_flaws(&mut self, offer: &Offer) {
        if let Some(lack) = offer.lack() {
            self.lopsided[lack as usize][usize::from(offer.chopped.is_some())] += 1;
        }
        if let Some(chopped) = &offer.chopped {
            self.chopped_by_limit += u64::from(!chopped.quota_limit.is_empty());
            self.chopped_by_headroom += u64::from(!chopped.quota_headroom.is_empty());
            self.chopped.add(chopped);
        }
    }
}
