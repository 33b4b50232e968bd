//! Filters, and the rank of decliners.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::allocator::{
    AgentKey, ClusterState, Decliner, Decliners, Declines, Filter, LeafKey, Offer, OfferOutcome,
    Period, Time,
};
use crate::resources::Resources;

impl ClusterState {
    /// Closes offers, filters them, and ranks their frameworks as decliners.
    pub(in crate::allocator) fn close_declined(
        &mut self,
        offers: &[Offer],
        outcome: OfferOutcome,
        refuse_for: Period,
        now: Time,
    ) {
        // Pieces of one agent are filtered as one, or they would come straight back joined up.
        let mut by_place = BTreeMap::<_, Resources>::new();
        for offer in offers {
            self.close_offer(offer.id.serial, outcome);
            self.note_declined(offer, now);
            let declined = by_place.entry((offer.agent, offer.leaf)).or_default();
            *declined = declined.plus(&offer.resources);
        }
        for (place @ (agent, leaf), resources) in by_place {
            self.add_filter(place, resources, refuse_for, now);
            self.rank_as_decliner(agent, leaf);
        }
    }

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
        let filter =
            Filter { leaf, generation: self.next_generation, until: now + length, resources };
        self.leaves[leaf].has_filtered = true;
        let void_before = self.leaves[leaf].filter_generation;
        self.edit_declines(agent, |declines| declines.filters.add(filter, void_before));
    }

    pub(in crate::allocator) fn clear_filters_of(&mut self, leaf: LeafKey) {
        if std::mem::take(&mut self.leaves[leaf].has_filtered) {
            self.leaves[leaf].filter_generation = self.new_generation();
            self.mark_unfiltered(leaf);
        }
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
        let agent = &mut self.agents[agent];
        let declines = Arc::make_mut(agent.declines.get_or_insert_default());
        declines.decliners.put_last(decliner, |old| self.frameworks.rows.get(old).is_some());
        agent.decline_summary = declines.summary();
    }

    pub(super) fn forget_decliners(&mut self, agent: AgentKey) {
        if self.agents[agent].has_decliners() {
            self.edit_declines(agent, |declines| declines.decliners = Decliners::default());
        }
    }

    fn retain_filters(&mut self, agent: AgentKey, keep: impl Fn(&Filter) -> bool) {
        let Some(declines) = &self.agents[agent].declines else { return };
        let is_live = |filter: &Filter| {
            self.leaves
                .get(filter.leaf)
                .is_some_and(|leaf| leaf.filter_generation <= filter.generation)
        };
        let kept = declines.filters.only(|filter| keep(filter) && is_live(filter));
        self.edit_declines(agent, |declines| declines.filters = kept);
        self.mark_agent(agent);
    }

    /// Keeps the agent's filter timer and summary in step.
    fn edit_declines(&mut self, agent: AgentKey, edit: impl FnOnce(&mut Declines)) {
        let row = &mut self.agents[agent];
        let declines = Arc::make_mut(row.declines.get_or_insert_default());
        let armed = declines.filters.first_end();
        edit(declines);
        row.decline_summary = declines.summary();
        let due = declines.filters.first_end();
        if due.is_none() && declines.decliners.is_empty() {
            row.declines = None;
        }
        if due != armed {
            if let Some(armed) = armed {
                self.filter_timers.remove(&(armed, agent));
            }
            self.filter_timers.extend(due.map(|due| (due, agent)));
        }
    }
}
