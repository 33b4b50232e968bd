//! What quota has to say about claims.

use super::Quotas;
use crate::allocator::{Role, RoleKey};
use crate::resources::Quantities;

impl Quotas<'_> {
    /// If `roles` are owed all of `need` that their guarantees name: that part, unless it is empty.
    pub fn owed_part<'r>(
        roles: impl Iterator<Item = &'r Role>,
        need: &Quantities,
    ) -> Option<Quantities> {
        let (mut named, mut owed) = (Quantities::NONE, Quantities::NONE);
        for role in roles.filter(|role| role.guarantee_sums.is_some()) {
            named += role.guarantee();
            owed += &role.unmet_guarantee();
        }
        let part = need.only(|name| named.has(name));
        (!part.is_empty() && owed.covers(&part)).then_some(part)
    }

    pub fn is_within_guarantee(&self, role: RoleKey, need: &Quantities) -> bool {
        Self::owed_part(self.roles.path(role).map(|(_, role)| role), need).is_some()
    }

    /// The guarantees of the role and its ancestors that are not lent, and not above one that is.
    pub fn kept_guarantees(&self, role: RoleKey) -> Quantities {
        let (mut kept, mut lent) = (Quantities::NONE, Quantities::NONE);
        for (_, role) in self.roles.path(role) {
            match role.lends() {
                true => lent += role.guarantee(),
                false => kept += &role.guarantee().only(|name| !lent.has(name)),
            }
        }
        kept
    }

    /// Whether the role could have `need` once all tasks had ended. What is guaranteed to others is
    /// never to be had, unless this work may borrow it.
    pub fn could_ever_allow(&self, role: RoleKey, need: &Quantities) -> bool {
        let kept = |promised: &Quantities, lendable: &Quantities| match self.may_borrow {
            true => promised.less(lendable),
            false => promised.clone(),
        };
        // What is kept for the roles on its path, and not for their other subroles.
        let mut own = Quantities::NONE;
        for (_, node) in self.roles.path(role) {
            let mut taken = need.clone();
            if let Some(sums) = &node.guarantee_sums {
                let in_subtree = kept(&sums.promised, &sums.lendable);
                own += &in_subtree.less(&kept(&sums.promised_below, &sums.lendable_below));
                taken += &in_subtree.less(&own);
            }
            let taken = taken.only(|name| need.has(name));
            if node.quota.as_ref().is_some_and(|quota| !quota.limits.allow(&taken)) {
                return false;
            }
        }
        let sums = &self.roles.guarantee_sums;
        let others = kept(&sums.promised_below, &sums.lendable_below).less(&own);
        self.totals.capacity.less(&others).greater(&own).covers(need)
    }

    /// Whether `amounts` could be taken out of the headroom, and leave all that is required of them.
    pub fn can_spare(&self, amounts: &Quantities) -> bool {
        let required = self.required_headroom();
        self.totals.headroom.less(&required).covers(&amounts.only(|name| required.has(name)))
    }

    /// Whether, with its claims, the role or an ancestor is over a limit on a name in `need`.
    pub fn is_over_limit(&self, role: RoleKey, need: &Quantities) -> bool {
        self.roles.path(role).any(|(_, node)| {
            let consumed = || node.consumed().only(|name| need.has(name));
            node.quota.as_ref().is_some_and(|quota| !quota.limits.allow(&consumed()))
        })
    }
}
