//! Adding, changing and removing frameworks.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Timer;
use crate::allocator::{
    ClusterState, Event, Framework, FrameworkKey, FrameworkSpec, Offer, OfferOutcome, Record,
    TaskEvent, Time,
};

impl ClusterState {
    pub(in crate::allocator) fn add_framework(&mut self, spec: Arc<FrameworkSpec>, now: Time) {
        let framework = Framework::new(spec.clone(), now, self.stalls.uptime_at(now));
        self.deleted_frameworks += usize::from(spec.is_deleted);
        let key = self.frameworks.insert(spec.id.clone(), framework);
        self.refresh_leaves(key);
        self.arm_framework(key);
        self.journal.records.push(Record::Framework(spec.id.clone(), Some(spec)));
    }

    pub(in crate::allocator) fn update_framework(
        &mut self,
        key: FrameworkKey,
        spec: FrameworkSpec,
    ) {
        let earlier = self.frameworks[key].clone();
        if spec == *earlier.spec {
            return;
        }
        let kept: BTreeSet<_> = spec.roles.iter().collect();
        let gone = earlier.leaves.iter().filter(|(role, _)| !kept.contains(role));
        let left: BTreeSet<_> =
            gone.map(|(_, leaf)| *leaf).filter(|leaf| self.leaves[*leaf].subscribed).collect();
        if !left.is_empty() {
            self.rescind_offers_to(key, |offer| left.contains(&offer.leaf));
        }
        for (role, &leaf) in earlier.leaves.iter() {
            let is_left = left.contains(&leaf);
            if is_left {
                let requests = earlier.requests.iter().filter(|(_, request)| request.leaf == leaf);
                requests.for_each(|(name, _)| self.remove_request(key, name));
            }
            if is_left || earlier.spec.suppressed.contains(role) && !spec.suppressed.contains(role)
            {
                self.clear_filters_of(leaf);
            }
        }
        self.deleted_frameworks -= usize::from(earlier.spec.is_deleted);
        let spec = Arc::new(spec);
        self.frameworks[key].spec = spec.clone();
        self.refresh_leaves(key);
        self.journal.records.push(Record::Framework(spec.id.clone(), Some(spec)));
    }

    /// Its tasks are released, or if they have a command, stopped.
    pub(in crate::allocator) fn remove_framework(&mut self, key: FrameworkKey) {
        let framework = self.frameworks[key].clone();
        self.rescind_offers_to(key, |_| true);
        for held in framework.tasks.values() {
            self.advance_task(held, self.task_state(held), &TaskEvent::Released);
        }
        framework.requests.keys().for_each(|name| self.remove_request(key, name));
        self.remove_mesos_state(key);
        self.rearm(Timer::Framework(key), framework.timer, None);

        let id = framework.id();
        let spec = Arc::new(FrameworkSpec { is_deleted: true, ..FrameworkSpec::new(id.clone()) });
        let left = &mut self.frameworks[key];
        (left.spec, left.timer, left.reachable) = (spec.clone(), None, true);
        left.streams.clear();
        self.deleted_frameworks += 1;
        self.refresh_leaves(key);
        self.journal.records.push(Record::Framework(id.clone(), Some(spec)));
        self.journal.events.push((id.clone(), Event::Removed));
        self.prune_framework(key);
    }

    /// Removes a deleted framework whose last task has ended.
    pub(super) fn prune_framework(&mut self, key: FrameworkKey) {
        let framework = &self.frameworks[key];
        if framework.spec.is_deleted && framework.tasks.is_empty() {
            let id = framework.id().clone();
            self.frameworks.remove(&id);
            self.deleted_frameworks -= 1;
            self.journal.records.push(Record::Framework(id, None));
        }
    }

    pub(super) fn rescind_offers_to(&mut self, key: FrameworkKey, which: impl Fn(&Offer) -> bool) {
        let offers = self.offers_to(&self.frameworks[key], None).filter(|offer| which(offer));
        for serial in offers.map(|offer| offer.id.serial).collect::<Vec<_>>() {
            self.close_offer(serial, OfferOutcome::Rescinded);
        }
    }
}
