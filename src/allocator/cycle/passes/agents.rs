//! Which agents a round visits: those that have changed, and those that might suit a new taker.
//!
//! A taker that quota has just made room for seldom needs more than a few. So it is first tried on a
//! sample of those that would come first anyway, and on larger ones for as long as it has room left.

use rustc_hash::FxHashSet;

use super::Passes;
use super::batches::BatchKey;
use crate::allocator::cycle::demand::WantId;
use crate::allocator::cycle::{FREE_COMPARISONS, MOST_COMPARISONS};
use crate::allocator::{AgentKey, Placement};
use crate::resources::{Amount, Name, Quantities};

/// With more distinct minimums than this to look up, it is cheaper to visit every agent.
const MOST_LOOKUPS: usize = 8;
/// Small enough in tests for the simulations' clusters to have one.
pub const FIRST_SAMPLE: usize = if cfg!(test) { 2 } else { 32 };
const SAMPLE_GROWTH: usize = 8;

impl Passes<'_> {
    /// In the order of their slots. Takers that get only a sample stay new.
    pub(super) fn agents_for_round(&mut self) -> Vec<AgentKey> {
        let takers = self.take_new_takers();
        let Some(sample) = self.sample_for(&takers) else {
            self.find_all_for(&takers);
            return self.take_agents();
        };
        takers.into_iter().for_each(|id| self.cache.demand.renew(id));
        self.sample_size *= SAMPLE_GROWTH;
        self.cache.to_visit.extend(sample.iter().map(|key| key.slot()));
        // Later batches wait until the sample's own has been used up, or is no longer needed.
        let turn = |key: &AgentKey| Some(BatchKey::of(self.state.agent_at(*key)).turn());
        let first = sample.iter().filter_map(turn).min();
        let (now, later): (Vec<_>, Vec<_>) =
            self.cache.take_all_agents().into_iter().partition(|key| turn(key) <= first);
        self.cache.to_visit.extend(later.iter().map(|key| key.slot()));
        now
    }

    /// Those that agents have yet to be found for.
    fn take_new_takers(&mut self) -> Vec<WantId> {
        let (state, cache) = (&*self.state, &mut *self.cache);
        let mut takers = cache.demand.take_new_takers();
        if takers.is_empty() || cache.to_visit.has_all_below(state.agent_table().rows.slots()) {
            return Vec::new();
        }
        cache.free.catch_up(state);
        cache.to_visit.extend(cache.free.not_simple.iter().copied());
        takers.retain(|id| !cache.set_aside_if_at_limit(state, *id));
        takers
    }

    /// Agents that have every common name free. There is none beside requests, which would be placed
    /// before the takers had had their turns on the other agents.
    fn sample_for(&mut self, takers: &[WantId]) -> Option<Vec<AgentKey>> {
        let (quotas, demand) = (self.state.quotas(), &self.cache.demand);
        if takers.is_empty() || demand.has_requests() || !self.can_afford_all_agents() {
            return None;
        }
        let could_headroom_cut = quotas.could_headroom_cut(&self.cache.largest);
        let may_need_few = |id: &WantId| {
            let want = demand.want(*id);
            let role = self.state.leaf_at(want.leaf).role;
            demand.scopes[want.scope].pins.is_none()
                && (could_headroom_cut || quotas.nearest(role).is_some())
        };
        if !takers.iter().all(may_need_few) {
            return None;
        }
        let free = self.state.totals().headroom.names();
        let common = free.filter(|name| name.slot().is_some() && **name != Name::GPUS);
        let some_of_each = common.map(|name| (name, Amount::thousandths(1))).collect();
        self.cache.free.emptiest(&some_of_each, self.sample_size)
    }

    /// Adds to the agents to visit all that could make an offer to one of `takers`.
    fn find_all_for(&mut self, takers: &[WantId]) {
        let (state, cache) = (&*self.state, &mut *self.cache);
        let (mut pins, mut minimums) = (FxHashSet::default(), FxHashSet::default());
        for &id in takers {
            match &cache.demand.scopes[cache.demand.want(id).scope].pins {
                Some(own) => pins.extend(own.iter().copied()),
                None => drop(minimums.insert(cache.demand.shapes_of(id))),
            }
        }
        if !pins.is_empty() {
            cache.to_visit.extend(cache.attributes.with_any(state, &Vec::from_iter(pins)));
        }
        let alternatives = minimums.iter().flat_map(|minimum| minimum.alternatives());
        let mut needs: Vec<_> = alternatives.map(|one| one.quantities().clone()).collect();
        if needs.len() > MOST_LOOKUPS || minimums.iter().any(|it| it.alternatives().is_empty()) {
            needs = vec![Quantities::NONE];
        }
        for need in needs {
            cache.to_visit.extend(cache.free.all_with(&[None], (&need, Placement::Pack)));
        }
    }

    fn can_afford_all_agents(&self) -> bool {
        self.spent <= MOST_COMPARISONS && self.cache.demand.costs_at_most(FREE_COMPARISONS)
    }

    /// As many of the agents to visit as this cycle can afford, in the order of their slots.
    fn take_agents(&mut self) -> Vec<AgentKey> {
        if self.can_afford_all_agents() {
            return self.cache.take_all_agents();
        }
        let mut agents = Vec::new();
        while self.spent <= MOST_COMPARISONS
            && let Some(key) = self.cache.next_agent()
        {
            if self.state.agent_at(key).has_offerable() {
                let cost = self.cache.demand.cost_of(self.state.agent_at(key));
                self.spent += cost.saturating_sub(FREE_COMPARISONS);
            }
            agents.push(key);
        }
        agents.sort_unstable();
        agents
    }
}
