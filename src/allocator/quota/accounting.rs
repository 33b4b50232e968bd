//! What a role consumes, and what it is owed.

use std::sync::Arc;

use super::Quotas;
use crate::allocator::{GuaranteeSums, Quota, Role, RoleKey, RoleTree};
use crate::resources::{Entry, Name, Quantities};

impl Role {
    /// Whether holding `entry` in this subtree adds to `consumed`. The subtree's own reservations
    /// are in there already, held or not.
    pub fn is_charged_for(&self, entry: &Entry) -> bool {
        !entry.is_revocable()
            && entry.reserved_to().is_none_or(|owner| !owner.is_within(&self.name))
    }

    pub fn guarantee(&self) -> &Quantities {
        self.quota.as_ref().map_or(&Quantities::NONE, |quota| quota.guarantees.quantities())
    }

    pub fn consumed_without_claims(&self) -> Quantities {
        self.consumed().less(&self.subtree.usage.claimed)
    }

    /// Whether it has an [`Self::unmet_guarantee`].
    #[inline]
    pub fn is_owed(&self) -> bool {
        self.guarantee_sums.as_ref().is_some_and(|sums| sums.owed != *sums.owed_below)
    }

    /// What is owed to this role itself, and not to a subrole.
    pub fn unmet_guarantee(&self) -> Quantities {
        self.guarantee_sums.as_ref().map(|sums| sums.unmet()).unwrap_or_default()
    }
}

impl GuaranteeSums {
    /// What is owed to the subtree's own role, and not to a subrole.
    #[inline(always)]
    pub(super) fn unmet(&self) -> Quantities {
        self.owed.less(&self.owed_below)
    }
}

impl RoleTree {
    /// Brings the sums of `role` and its ancestors up to date with their quota and consumption.
    pub(in crate::allocator) fn update_guarantee_sums(&mut self, role: RoleKey) {
        let mut next = Some(role);
        while let Some(key) = next {
            let node = &mut self.table[key];
            next = node.parent;
            let below = node.guarantee_sums.as_ref().map(|sums| &*sums.promised_below);
            let promised = node.guarantee().greater(below.unwrap_or(&Quantities::NONE));
            if promised.is_empty() && node.guarantee_sums.is_none() {
                continue;
            }
            let before = std::mem::replace(&mut self.sums_of(Some(key)).promised, promised.clone());
            let above = &mut *self.sums_of(next).promised_below;
            *above = above.plus(&promised).less(&before);
            self.update_lendable_by(key);
            self.update_owed_to(key);
            self.update_lent_by(key);
            if promised.is_empty() {
                self.table[key].guarantee_sums = None;
            }
        }
    }

    /// The same, where only their consumption has changed.
    pub(in crate::allocator) fn update_owed(&mut self, role: RoleKey) {
        let mut next = Some(role);
        while let Some(key) = next {
            next = self.update_owed_to(key);
        }
        if self.loans.are_possible() {
            self.update_loans(role);
        }
    }

    /// Returns the role's parent, whose turn it is next.
    fn update_owed_to(&mut self, key: RoleKey) -> Option<RoleKey> {
        let node = &mut self.table[key];
        let (unmet, lends) = (node.guarantee().less(node.consumed()), node.lends());
        let (parent, Some(sums)) = (node.parent, &mut node.guarantee_sums) else {
            return node.parent;
        };
        let owed = unmet.greater(&sums.owed_below);
        if owed.has(&Name::GPUS) || !sums.owed_with_gpus.is_empty() {
            let own =
                Some(owed.less(&sums.owed_below)).filter(|own| own.has(&Name::GPUS) && !lends);
            self.owed_with_gpus -= &sums.owed_with_gpus;
            *triomphe::Arc::make_mut(sums).owed_with_gpus = own.unwrap_or_default();
            self.owed_with_gpus += &sums.owed_with_gpus;
        }
        if owed != sums.owed {
            let before = std::mem::replace(&mut triomphe::Arc::make_mut(sums).owed, owed.clone());
            let above = &mut *self.sums_of(parent).owed_below;
            *above += &owed;
            *above -= &before;
        }
        parent
    }

    /// `None` stands for the whole tree.
    pub(super) fn sums_of(&mut self, role: Option<RoleKey>) -> &mut GuaranteeSums {
        match role.map(|role| self.table[role].guarantee_sums.get_or_insert_default()) {
            Some(sums) => triomphe::Arc::make_mut(sums),
            None => &mut self.guarantee_sums,
        }
    }
}

impl Quotas<'_> {
    /// What counts against the role's quota, but for claims: scalars, and any other name that the
    /// quota has.
    pub fn consumed_by(&self, role: &Role) -> Quantities {
        role.consumed_without_claims().only(|name| {
            let has = |quota: &Arc<Quota>| {
                quota.limits.get(name).or(quota.guarantees.get(name)).is_some()
            };
            let is_counted = self.totals.total.has(name) && !self.totals.scalars.has(name);
            !is_counted || role.quota.as_ref().is_some_and(has)
        })
    }
}
