//! Filters, and the rank of decliners.

use std::sync::Arc;

use crate::allocator::{
    AgentKey, Allocator, Decliner, Decliners, Filter, LeafKey, Period, Refusals, Time,
};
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
        let filter = Filter { leaf, stamp: self.next_stamp, until: now + length, resources };
        let void_before = self.leaves[leaf].filter_stamp;
        self.edit_refusals(agent, |refusals| refusals.filters.add(filter, void_before));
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
        let decliner = Decliner { framework: self.leaves[leaf].framework, leaf };
        let refusals = Arc::make_mut(self.agents[agent].refusals.get_or_insert_default());
        refusals.decliners.put_last(decliner, |old| self.frameworks.rows.get(old).is_some());
    }

    pub(super) fn forget_decliners(&mut self, agent: AgentKey) {
        if self.agents[agent].has_decliners() {
            self.edit_refusals(agent, |refusals| refusals.decliners = Decliners::default());
        }
    }

    fn retain_filters(&mut self, agent: AgentKey, keep: impl Fn(&Filter) -> bool) {
        let Some(refusals) = &self.agents[agent].refusals else { return };
        let is_live = |filter: &Filter| {
            self.leaves.get(filter.leaf).is_some_and(|leaf| leaf.filter_stamp <= filter.stamp)
        };
        let kept = refusals.filters.only(|filter| keep(filter) && is_live(filter));
        self.edit_refusals(agent, |refusals| refusals.filters = kept);
        self.agenda.add(agent);
    }

    /// Keeps the agent's filter timer in step.
    fn edit_refusals(&mut self, agent: AgentKey, edit: impl FnOnce(&mut Refusals)) {
        let slot = &mut self.agents[agent].refusals;
        let refusals = Arc::make_mut(slot.get_or_insert_default());
        let armed = refusals.filters.first_end();
        edit(refusals);
        let due = refusals.filters.first_end();
        if due.is_none() && refusals.decliners.is_empty() {
            *slot = None;
        }
        if due != armed {
            if let Some(armed) = armed {
                self.filter_timers.remove(&(armed, agent));
            }
            self.filter_timers.extend(due.map(|due| (due, agent)));
        }
    }
}
