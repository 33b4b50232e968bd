//! Wants that quota has stood in the way of, and trying them again when it may no longer.

use std::collections::BTreeSet;

use super::{Demand, WantId};
use crate::allocator::table::{SlotSet, grown_to};
use crate::allocator::{ClusterState, GpuReserve, Quotas, RoleKey, Stage};
use crate::resources::Quantities;

/// When to try a want again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Retry {
    /// When quota allows more than it did, and enough.
    IfAllowedMore,
    /// Also when it allows less, which can fit other disks or ports, and so get past a filter.
    /// And when what is kept beside gpus changes.
    IfAllowedOtherwise,
    /// Whenever anything is held or released that could matter.
    Always,
}

struct Wait {
    allowed: Quantities,
    retry: Retry,
}

#[derive(Default)]
pub struct QuotaWaits {
    /// By want.
    waits: Vec<Option<Wait>>,
    /// By the highest role with a quota above them.
    by_role: BTreeSet<(Option<RoleKey>, WantId)>,
    /// Whether one may be due for something that a plain offer does.
    may_follow_offers: bool,
    /// These three are as of when they were last looked at.
    was_headroom_kept: bool,
    gpu_reserve: Option<GpuReserve>,
    largest: Quantities,
}

impl QuotaWaits {
    pub fn remove(&mut self, highest_quota: Option<RoleKey>, id: WantId) {
        if self.waits.get_mut(id).and_then(Option::take).is_some() {
            self.by_role.remove(&(highest_quota, id));
        }
    }
}

impl Demand {
    /// Notes that the want might have had more, had quota allowed more than `allowed`.
    pub fn wait_for_quota(&mut self, id: WantId, allowed: Quantities, retry: Retry) {
        let Some(wants) = self.of_leaf(self.wants[id].leaf) else { return };
        let place = (wants.highest_quota, id);
        let QuotaWaits { waits, by_role, may_follow_offers, .. } = &mut self.quota_waits;
        *may_follow_offers |= retry > Retry::IfAllowedMore;
        let wait = grown_to(waits, id).get_or_insert_with(|| {
            by_role.insert(place);
            Wait { allowed: allowed.clone(), retry }
        });
        wait.retry = wait.retry.max(retry);
        if wait.allowed != allowed {
            wait.allowed = wait.allowed.lesser(&allowed);
            if wait.retry != Retry::IfAllowedMore {
                wait.retry = Retry::Always;
            }
        }
    }

    /// Plain offers only ever lower what quota allows, which is news to few wants.
    pub fn may_be_renewed_by_plain_offers(&self) -> bool {
        self.quota_waits.may_follow_offers
    }

    /// Renews the wants that quota may now treat otherwise. `roles` have changed what they consume.
    pub fn retry_for_quota(&mut self, state: &ClusterState, roles: &SlotSet, largest: &Quantities) {
        let QuotaWaits { by_role, was_headroom_kept, gpu_reserve, largest: earlier, .. } =
            &mut self.quota_waits;
        let now = state.quotas().gpu_reserve().map(|reserve| reserve.within(largest));
        let has_reserve_changed = std::mem::replace(gpu_reserve, now) != *gpu_reserve;
        let is_headroom_kept = !state.role_tree().guarantee_sums.owed_below.is_empty();
        let role_in = |slot| Some(state.role_tree().table.rows.at(slot)?.0);
        let are_all_affected = std::mem::replace(was_headroom_kept, is_headroom_kept)
            | is_headroom_kept
            | (std::mem::replace(earlier, largest.clone()) != *largest);
        let under = |role| by_role.range((Some(role), 0)..=(Some(role), WantId::MAX));
        let mut due: Vec<_> = match are_all_affected {
            true => by_role.iter().copied().collect(),
            false => roles.iter().filter_map(role_in).flat_map(under).copied().collect(),
        };
        self.steps += due.len() as u64;
        due.retain(|(_, id)| {
            self.quota_waits.waits[*id].as_ref().is_some_and(|wait| {
                has_reserve_changed && wait.retry > Retry::IfAllowedMore
                    || self.is_due(state, *id, wait, largest)
            })
        });
        for (highest_quota, id) in due {
            self.quota_waits.remove(highest_quota, id);
            self.renew(id);
        }
    }

    fn is_due(&self, state: &ClusterState, id: WantId, wait: &Wait, largest: &Quantities) -> bool {
        let allowed = || self.most_allowed(state, id, largest);
        match wait.retry {
            Retry::IfAllowedMore => {
                let allowed = allowed();
                !wait.allowed.covers(&allowed) && self.shapes_of(id).is_met_by(&allowed)
            }
            Retry::IfAllowedOtherwise => allowed() != wait.allowed,
            Retry::Always => true,
        }
    }

    pub fn quotas_for<'a>(&self, state: &'a ClusterState, id: WantId) -> Quotas<'a> {
        state.quotas().for_work(self.wants[id].is_preemptible)
    }

    /// The most that quota lets the want have of the plain resources of any one agent.
    pub fn most_allowed(
        &self,
        state: &ClusterState,
        id: WantId,
        largest: &Quantities,
    ) -> Quantities {
        let role = state.leaf_at(self.wants[id].leaf).role;
        self.quotas_for(state, id).allowance(role, largest, Stage::Guarantee).by_limits_and_headroom
    }
}
