//! Filters, and the rank of decliners.

use std::sync::Arc;

use crate::allocator::{AgentKey, Allocator, Filter, LeafKey, Period, Refusals, Time};
use crate::resources::Resources;

impl Allocator {
    /// Filters run out only when a timed or requested cycle starts, so even one of no length keeps
    /// a decline from triggering the same offer again.
    pub(in crate::allocator) fn add_filter(
        &mut self,
        (agent, leaf): (AgentKey, LeafKey),
        resources: Resources,
        length: Period,
        now: Time,
    ) {
        if resources.is_empty() {
            return;
        }
        let (stamp, until) = (self.leaves[leaf].filter_stamp, now + length);
        let refusals = Arc::make_mut(self.agents[agent].refusals.get_or_insert_default());
        let redundant = |old: &Filter| {
            old.stamp != stamp || old.until <= until && resources.contains(&old.resources)
        };
        refusals.filters.retain(|old| old.leaf != leaf || !redundant(old));
        let place = refusals.filters.partition_point(|filter| filter.leaf < leaf);
        refusals.filters.insert(place, Filter { leaf, stamp, until, resources });
        if refusals.filter_timer.is_none_or(|armed| until < armed) {
            if let Some(armed) = refusals.filter_timer.replace(until) {
                self.filter_timers.remove(&(armed, agent));
            }
            self.filter_timers.insert((until, agent));
        }
    }

    pub(in crate::allocator) fn clear_filters_of(&mut self, leaf: LeafKey) {
        self.leaves[leaf].filter_stamp = self.stamp();
        self.agenda.add_everything();
    }

    pub(in crate::allocator) fn clear_filters_on(&mut self, agent: AgentKey) {
        self.retain_filters(agent, |_| false);
    }

    pub(in crate::allocator) fn expire_filters(&mut self, now: Time) {
        while let Some(&(_, agent)) = self.filter_timers.get_min().filter(|(due, _)| *due <= now) {
            self.retain_filters(agent, |filter| filter.until > now);
        }
    }

    /// Puts the leaf's framework last among those that have declined this agent.
    pub(in crate::allocator) fn rank_as_decliner(&mut self, agent: AgentKey, leaf: LeafKey) {
        let framework = self.leaves[leaf].framework;
        let refusals = Arc::make_mut(self.agents[agent].refusals.get_or_insert_default());
        let is_another =
            |old: &LeafKey| self.leaves.get(*old).is_some_and(|old| old.framework != framework);
        refusals.decliners.retain(is_another);
        refusals.decliners.push(leaf);
    }

    pub(super) fn forget_decliners(&mut self, agent: AgentKey) {
        if !self.agents[agent].decliners().is_empty() {
            self.edit_refusals(agent, |refusals| refusals.decliners.clear());
        }
    }

    fn retain_filters(&mut self, agent: AgentKey, keep: impl Fn(&Filter) -> bool) {
        let Some(refusals) = &self.agents[agent].refusals else { return };
        let is_live = |filter: &Filter| {
            self.leaves.get(filter.leaf).is_some_and(|leaf| leaf.filter_stamp == filter.stamp)
        };
        let filters: Vec<_> =
            refusals.filters.iter().filter(|f| keep(f) && is_live(f)).cloned().collect();
        let filter_timer = filters.iter().map(|filter| filter.until).min();
        if let Some(armed) = refusals.filter_timer {
            self.filter_timers.remove(&(armed, agent));
        }
        self.filter_timers.extend(filter_timer.map(|due| (due, agent)));
        self.edit_refusals(agent, |refusals| {
            (refusals.filters, refusals.filter_timer) = (filters, filter_timer)
        });
        self.agenda.add(agent);
    }

    fn edit_refusals(&mut self, agent: AgentKey, edit: impl FnOnce(&mut Refusals)) {
        let slot = &mut self.agents[agent].refusals;
        let refusals = Arc::make_mut(slot.get_or_insert_default());
        edit(refusals);
        if refusals.filters.is_empty() && refusals.decliners.is_empty() {
            *slot = None;
        }
    }
}
