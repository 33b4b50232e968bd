//! Wants that quota has stood in the way of, and trying them again when it may no longer.

use smallvec::SmallVec;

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

pub struct Wait {
    allowed: Quantities,
    retry: Retry,
    /// Which of the lists in `by_role` it is in, and where.
    list: usize,
    place: usize,
}

#[derive(Default)]
pub struct QuotaWaits {
    /// By the highest role with a quota above them. See [`list_of`].
    by_role: Vec<SmallVec<[WantId; 2]>>,
    /// The lists that are not empty, and some that are.
    in_use: SlotSet,
    /// Whether one may be due for something that a plain offer does.
    may_follow_offers: bool,
    /// These three are as of when they were last looked at.
    could_headroom_cut: bool,
    gpu_reserve: Option<GpuReserve>,
    largest: Quantities,
}

/// The first list is for wants under no quota, which only headroom stands in the way of.
fn list_of(role_slot: Option<usize>) -> usize {
    role_slot.map_or(0, |slot| slot + 1)
}

impl QuotaWaits {
    fn all(&mut self) -> Vec<WantId> {
        let mut lists = Vec::new();
        self.in_use
            .drain_sorted(|list| lists.extend((!self.by_role[list].is_empty()).then_some(list)));
        self.in_use.extend(lists.iter().copied());
        lists.into_iter().flat_map(|list| &self.by_role[list]).copied().collect()
    }

    fn under(&self, roles: &SlotSet) -> Vec<WantId> {
        let lists = roles.iter().filter_map(|slot| self.by_role.get(list_of(Some(slot))));
        lists.flatten().copied().collect()
    }
}

impl Demand {
    /// Notes that the want might have had more, had quota allowed more than `allowed`.
    pub fn wait_for_quota(&mut self, id: WantId, allowed: Quantities, retry: Retry) {
        let Some(wants) = self.of_leaf(self.wants[id].leaf) else { return };
        let list = list_of(wants.candidate.highest_quota.map(RoleKey::slot));
        let QuotaWaits { by_role, in_use, may_follow_offers, .. } = &mut self.quota_waits;
        *may_follow_offers |= retry > Retry::IfAllowedMore;
        let Some(wait) = &mut self.wants[id].wait else {
            let place = grown_to(by_role, list).len();
            self.wants[id].wait = Some(Box::new(Wait { allowed, retry, list, place }));
            by_role[list].push(id);
            return in_use.insert(list);
        };
        wait.retry = wait.retry.max(retry);
        if wait.allowed != allowed {
            wait.allowed = wait.allowed.lesser(&allowed);
            if wait.retry != Retry::IfAllowedMore {
                wait.retry = Retry::Always;
            }
        }
    }

    pub(super) fn stop_waiting_for_quota(&mut self, id: WantId) {
        let Some(wait) = self.wants[id].wait.take() else { return };
        let list = &mut self.quota_waits.by_role[wait.list];
        list.swap_remove(wait.place);
        if let Some(moved) = list.get(wait.place).and_then(|id| self.wants[*id].wait.as_mut()) {
            moved.place = wait.place;
        }
    }

    /// Plain offers only ever lower what quota allows, which is news to few wants.
    pub fn may_be_renewed_by_plain_offers(&self) -> bool {
        self.quota_waits.may_follow_offers
    }

    /// Renews the wants that quota may now treat otherwise. `roles` have changed what they consume.
    pub fn retry_for_quota(&mut self, state: &ClusterState, roles: &SlotSet, largest: &Quantities) {
        let QuotaWaits { could_headroom_cut, gpu_reserve, largest: earlier, .. } =
            &mut self.quota_waits;
        let now = state.quotas().gpu_reserve().map(|reserve| reserve.within(largest));
        let has_reserve_changed = std::mem::replace(gpu_reserve, now) != *gpu_reserve;
        let could_cut = gpu_reserve.is_some() || state.quotas().could_headroom_cut(largest);
        let are_all_affected = std::mem::replace(could_headroom_cut, could_cut)
            | could_cut
            | (std::mem::replace(earlier, largest.clone()) != *largest);
        let mut due =
            if are_all_affected { self.quota_waits.all() } else { self.quota_waits.under(roles) };
        self.steps += due.len() as u64;
        due.retain(|id| {
            self.wants[*id].wait.as_ref().is_some_and(|wait| {
                has_reserve_changed && wait.retry > Retry::IfAllowedMore
                    || self.is_due(state, *id, wait, largest)
            })
        });
        for id in due {
            self.stop_waiting_for_quota(id);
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
