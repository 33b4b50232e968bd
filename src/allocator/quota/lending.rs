//! Lending: what a role with `lend` is owed need not be free.
//!
//! It is **backed** instead by preemptible work that the ground `guarantee` could take. Such work may
//! use a lent guarantee, since it backs the loan as it goes. Other work may not leave one unbacked.

use std::borrow::Cow;

use super::Quotas;
use crate::allocator::{Loans, Role, RoleKey, RoleTree};
use crate::resources::Quantities;

impl Role {
    pub fn lends(&self) -> bool {
        self.quota.as_ref().is_some_and(|quota| quota.lend)
    }

    /// What its subroles are owed, and do not lend.
    pub fn kept_for_subroles(&self) -> Quantities {
        let sums = self.guarantee_sums.as_ref();
        sums.map(|sums| sums.owed_below.less(&sums.lent_below)).unwrap_or_default()
    }

    /// By how much what it holds, and what its subroles are owed, pass its guarantee.
    pub fn over_guarantee(&self) -> Quantities {
        let mut taken = self.consumed_without_claims();
        self.guarantee_sums.iter().for_each(|sums| taken += &sums.owed_below);
        taken.less(self.guarantee())
    }
}

impl RoleTree {
    /// For a change in what `role` and its ancestors consume.
    pub(super) fn update_loans(&mut self, role: RoleKey) {
        let mut next = Some(role);
        while let Some(key) = next {
            self.update_lent_by(key);
            next = self.table[key].parent;
        }
        self.edit_backing(role, |_| {});
    }

    pub(super) fn update_lendable_by(&mut self, key: RoleKey) {
        let role = &self.table[key];
        let Some(sums) = &role.guarantee_sums else { return };
        let own = sums.promised.less(&sums.promised_below).only(|_| role.lends());
        let (lendable, before) = (own.plus(&sums.lendable_below), sums.lendable.clone());
        if lendable != *before {
            let above = &mut *self.sums_of(role.parent).lendable_below;
            *above = above.plus(&lendable).less(&before);
            *self.sums_of(Some(key)).lendable = lendable;
        }
    }

    pub(super) fn update_lent_by(&mut self, key: RoleKey) {
        let role = &self.table[key];
        let Some(sums) = &role.guarantee_sums else { return };
        let own = if role.lends() { role.unmet_guarantee() } else { Quantities::NONE };
        let (lent, before, parent) = (own.plus(&sums.lent_below), sums.lent.clone(), role.parent);
        if lent != *before {
            let above = &mut *self.sums_of(parent).lent_below;
            *above += &lent;
            *above -= &before;
            *self.sums_of(Some(key)).lent = lent;
        }
    }

    /// Edits the preemptible holdings of exactly `role`, and makes the sums above it follow.
    pub(in crate::allocator) fn edit_backing(
        &mut self,
        role: RoleKey,
        edit: impl FnOnce(&mut Quantities),
    ) {
        let Loans { by_role, in_cluster, .. } = &mut self.loans;
        edit(&mut by_role.entry(role).or_default().within);
        let mut next = Some(role);
        while let Some(key) = next {
            let (node, backing) = (&self.table[key], by_role.entry(key).or_default());
            let mut for_others = backing.within.clone();
            for_others.lower_to(&node.over_guarantee(), node.guarantee());
            let before = std::mem::replace(&mut backing.for_others, for_others.clone());
            if backing.within.is_empty() {
                by_role.remove(&key);
            }
            next = node.parent;
            let above = match next {
                Some(parent) => &mut by_role.entry(parent).or_default().within,
                None => &mut *in_cluster,
            };
            *above += &for_others;
            *above -= &before;
        }
    }
}

impl<'a> Quotas<'a> {
    /// The rules for work that is preemptible, or is not.
    #[inline]
    pub fn for_work(self, is_preemptible: bool) -> Self {
        Self { may_borrow: is_preemptible, ..self }
    }

    /// What has to stay free in the cluster.
    #[inline]
    pub fn required_headroom(&self) -> Cow<'a, Quantities> {
        let sums = &self.roles.guarantee_sums;
        match sums.lent_below.is_empty() {
            true => Cow::Borrowed(&sums.owed_below),
            false => {
                let kept = sums.owed_below.less(&sums.lent_below);
                Cow::Owned(kept.plus(&self.unbacked(&sums.lent_below, None)))
            }
        }
    }

    /// If not, keeping it takes nothing from any offer that has at most `largest`.
    pub fn could_headroom_cut(&self, largest: &Quantities) -> bool {
        let spare = self.totals.headroom.less(&self.for_work(false).required_headroom());
        !largest.is_within(&spare, &self.roles.guarantee_sums.owed_below)
    }

    pub fn missing_headroom(&self) -> Quantities {
        self.required_headroom().less(&self.totals.headroom)
    }

    /// How much of what is lent is neither free nor backed.
    pub fn unbacked_loans(&self) -> Quantities {
        let missing = self.for_work(false).missing_headroom();
        missing.lesser(&self.roles.guarantee_sums.lent_below)
    }

    /// The part of `lent` that this work must leave free under `role`. `None` is the cluster.
    pub(super) fn unbacked(&self, lent: &Quantities, role: Option<RoleKey>) -> Quantities {
        match self.may_borrow {
            true => Quantities::NONE,
            false => lent.less(self.roles.loans.backing_within(role)),
        }
    }
}
