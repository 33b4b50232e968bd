//! Which open offers quota no longer leaves room for. Only those that it helps to rescind count.

use super::Quotas;
use crate::allocator::RoleKey;
use crate::resources::{Amount, Name, Resources};

/// The role of an offer, and what it holds.
type Offered<'a> = (RoleKey, &'a Resources);

impl Quotas<'_> {
    /// Whether `role` has offers of `name`, and what it consumes and owes below it passes `limit`.
    pub fn has_offers_over(&self, role: RoleKey, (name, limit): (&Name, Amount)) -> bool {
        let role = &self.roles.table[role];
        // A shared volume that a task holds too is counted as allocated, not as offered.
        let may_be_shared = *name == Name::DISK && self.totals.reserved.has(name);
        (may_be_shared || role.subtree.usage.offered().has(name))
            && role.consumed_without_claims().plus(&role.kept_for_subroles()).get(name) > limit
    }

    /// Whether rescinding `offer` would bring `key` nearer to its limit.
    pub fn frees_limit(
        &self,
        offer: Offered,
        key: RoleKey,
        (name, limit): (&Name, Amount),
    ) -> bool {
        let role = &self.roles.table[key];
        let freed = offer.1.quantities_where(|entry| role.is_charged_for(entry)).get(name);
        let is_past_limit = role.consumed_without_claims().get(name) > limit && !freed.is_zero();
        is_past_limit || freed > self.owed_again(offer, name, Some(key))
    }

    /// Whether less is free than has to be.
    pub fn lacks_headroom(&self, name: &Name) -> bool {
        self.missing_headroom().has(name)
    }

    pub fn frees_headroom(&self, offer: Offered, name: &Name) -> bool {
        offer.1.plain().get(name) > self.owed_again(offer, name, None)
    }

    /// How much more would be owed under `top`, or in the cluster, if the offer went. An offer that
    /// only meets its own role's guarantee is no use to rescind.
    fn owed_again(&self, (owner, resources): Offered, name: &Name, top: Option<RoleKey>) -> Amount {
        let path = self.roles.path(owner).take_while(|(key, _)| Some(*key) != top);
        path.fold(Amount::ZERO, |rise_below, (_, role)| {
            let Some(sums) = &role.guarantee_sums else { return rise_below };
            let freed = resources.quantities_where(|entry| role.is_charged_for(entry)).get(name);
            let guarantee = role
                .quota
                .as_ref()
                .and_then(|quota| quota.guarantees.get(name))
                .unwrap_or_default();
            let unmet = guarantee.less(role.consumed().get(name).less(freed));
            unmet.max(sums.owed_below.get(name) + rise_below).less(sums.owed.get(name))
        })
    }
}
