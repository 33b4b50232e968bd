//! A node of the role tree, and the accounts that it keeps.

use std::mem::offset_of;
use std::sync::Arc;

use super::{Chopped, LeafKey, Offer, Quota, RoleKey, RoleSettings};
use crate::allocator::table::{Row, Sparse};
use crate::prefetch::{prefetch, prefetch_count};
use crate::resources::{Quantities, RoleName};

/// What every offer touches comes first, here and in [`Account`] and [`Usage`], so that it takes few
/// cache lines.
#[derive(Clone)]
#[repr(C)]
pub struct Role {
    pub name: RoleName,
    pub parent: Option<RoleKey>,
    pub settings: Option<Arc<RoleSettings>>,
    pub quota: Option<Arc<Quota>>,
    /// `None` until there is a guarantee in the subtree.
    pub guarantee_sums: Option<triomphe::Arc<GuaranteeSums>>,
    /// `None` until it first differs from what `subtree` holds. See [`Self::consumed`].
    pub(super) consumed: Option<triomphe::Arc<Quantities>>,
    /// `None` until it has a subrole, as `subtree` says the same. See [`Self::own`].
    pub(super) own: Option<triomphe::Arc<Account>>,
    /// The count of productive cycles when a newcomer here last jumped the queue.
    pub newcomer_turn: u64,
    /// Held under this role or one below it.
    pub subtree: Account,

    /// Reservations in the subtree, idle or not.
    pub reserved: Sparse<Quantities>,
    /// In name order.
    pub children: Arc<Vec<RoleKey>>,
    /// In order of framework id.
    pub leaves: Arc<Vec<LeafKey>>,
    pub counters: RoleCounters,
}

#[derive(Clone, Debug, Default)]
#[repr(C)]
pub struct Account {
    /// Offers made since it last had no leaves: the tie-break between equal shares.
    pub allocations: u64,
    /// The sum of its open offers' `unusable`.
    pub unusable: Sparse<Quantities>,
    pub usage: Usage,
    pub leaves: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Usage {
    /// Allocated, offered or claimed.
    pub held: Quantities,
    pub allocated: Quantities,
    /// Only for leaves and roles.
    pub claimed: Sparse<Quantities>,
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
        prefetch_count(&*self.leaves);
        self.quota.as_deref().into_iter().for_each(prefetch_count);
        self.guarantee_sums.as_deref().into_iter().for_each(prefetch_count);
    }
}

impl Role {
    /// How much of it every offer touches.
    pub const HOT_BYTES: usize = offset_of!(Self, subtree.usage.allocated);

    #[inline(always)]
    pub fn prefetch_quota(&self) {
        self.quota.as_deref().into_iter().for_each(prefetch);
        self.guarantee_sums.as_deref().into_iter().for_each(prefetch);
    }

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

    /// What counts against quota: `reserved`, and whatever else the subtree holds that is not
    /// revocable, be it plain or an ancestor's reservation. Claims count too.
    #[inline]
    pub fn consumed(&self) -> &Quantities {
        self.consumed.as_deref().unwrap_or(&self.subtree.usage.held)
    }

    /// From now on it is kept apart from what the subtree holds.
    pub(in crate::allocator) fn consumed_mut(&mut self) -> &mut Quantities {
        let held = || triomphe::Arc::new(self.subtree.usage.held.clone());
        triomphe::Arc::make_mut(self.consumed.get_or_insert_with(held))
    }

    #[inline]
    pub(in crate::allocator) fn keeps_consumed_apart(&self) -> bool {
        self.consumed.is_some()
    }

    pub fn weight(&self) -> f64 {
        self.settings.as_ref().map_or(1.0, |settings| settings.weight.get())
    }
}

impl Usage {
    pub fn offered(&self) -> Quantities {
        self.held.less(&self.allocated).less(&self.claimed)
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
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
