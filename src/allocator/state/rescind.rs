//! Rescinding the offers that quota no longer leaves room for, newest first.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::allocator::{ClusterState, ConfigPart, Offer, OfferOutcome, RoleKey};
use crate::resources::{Entry, Name, Resources, RoleName};

impl ClusterState {
    /// Keeps the offers under `roles`, and under their ancestors, within the limits there.
    pub(in crate::allocator) fn rescind_over_limits<'a>(
        &mut self,
        roles: impl IntoIterator<Item = &'a RoleName>,
    ) {
        let roles = roles.into_iter().filter_map(|role| self.roles.table.key(role));
        let paths = roles.flat_map(|role| self.roles.path(role));
        let limited: BTreeSet<_> =
            paths.filter(|(_, node)| node.quota.is_some()).map(|(key, _)| key).collect();
        limited.into_iter().for_each(|role| self.rescind_over_limits_of(role));
    }

    /// A new dynamic reservation counts against its role's limits at once, and may crowd out open
    /// offers. A static one that an agent brings along rescinds nothing, as in Mesos.
    pub(in crate::allocator) fn rescind_for_reservations(&mut self, new: &Resources) {
        self.rescind_over_limits(new.iter().filter_map(Entry::reserved_to));
    }

    /// Frees what is owed of each resource whose guarantee has risen since `before`, or is no longer lent.
    pub(in crate::allocator) fn rescind_for_guarantees(&mut self, before: &ConfigPart) {
        let mut raised = BTreeSet::new();
        for (role, earlier) in &before.quotas {
            let Some(quota) = self.config.quotas.get(role) else { continue };
            let earlier = Arc::unwrap_or_clone(earlier.clone().unwrap_or_default());
            let was_kept = !earlier.lend || quota.lend;
            let kept = if was_kept { earlier.guarantees } else { Default::default() };
            let rise = quota.guarantees.quantities().less(kept.quantities());
            raised.extend(rise.names().cloned());
        }
        raised.iter().for_each(|name| self.rescind_for_headroom(name));
    }

    fn rescind_over_limits_of(&mut self, role: RoleKey) {
        let Some(quota) = self.roles.table[role].quota.clone() else { return };
        for limit in quota.limits.iter() {
            if !self.quotas().has_offers_over(role, limit) {
                continue;
            }
            for offer in self.offers_under(role).iter().rev() {
                if !self.quotas().has_offers_over(role, limit) {
                    break;
                }
                let offered = (self.leaves[offer.leaf].role, &offer.resources);
                if self.quotas().frees_limit(offered, role, limit) {
                    self.close_offer(offer.id.serial, OfferOutcome::Rescinded);
                }
            }
        }
    }

    fn rescind_for_headroom(&mut self, name: &Name) {
        for (_, offer) in self.offers.clone().from(0).rev() {
            if !self.quotas().lacks_headroom(name) {
                return;
            }
            if self.quotas().frees_headroom((self.leaves[offer.leaf].role, &offer.resources), name)
            {
                self.close_offer(offer.id.serial, OfferOutcome::Rescinded);
            }
        }
    }

    /// Oldest first.
    fn offers_under(&self, role: RoleKey) -> Vec<Offer> {
        let leaves = self.roles.subtree(role).flat_map(|role| role.leaves.iter().copied());
        let offers_of = |leaf| {
            let framework = &self.frameworks[self.leaves[leaf].framework];
            self.offers_to(framework, None).filter(move |offer| offer.leaf == leaf)
        };
        let mut offers: Vec<_> = leaves.flat_map(offers_of).cloned().collect();
        offers.sort_by_key(|offer| offer.id);
        offers
    }
}
