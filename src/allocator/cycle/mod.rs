//! The allocation cycle.
//!
//! The fair order and quota say whose turn it is, over the whole cluster. Placement then finds an
//! agent for that leaf's oldest request. A leaf without one is offered the next agent that has changed.
//!
//! - [`candidate`]: what one leaf could have of one agent.
//! - [`demand`]: who wants what, and who is worth trying again.
//! - [`order`]: whose turn it is, and [`fair_shares`]: who has fallen behind all the same.
//! - [`placement`]: where a request goes.
//! - [`withheld`]: why the rest stays free.
//! - [`cache`] keeps those from one cycle to the next, and [`passes`] runs them against each other.

mod cache;
mod candidate;
mod demand;
mod dry_run;
mod fair_queue;
mod fair_shares;
mod order;
mod passes;
mod pins;
mod placement;
mod report;
mod withheld;

use self::cache::Cache;
pub use self::candidate::{Candidate, CandidateOffer, Miss};
use self::dry_run::open_together;
pub use self::dry_run::{Offers, dry_run};
pub use self::fair_queue::{FairQueue, Waiter};
pub use self::order::Shares;
use self::passes::Passes;
pub use self::placement::Places;
use super::{ClusterState, LeafKey, Policy, Report, RequestName, TaskTerms, Time, Trigger};

/// What one cycle may spend on comparing attributes, and on tries that come to nothing, at each of
/// the places where that could grow with agents times wants. What is left waits for the next cycle,
/// so that writes get their turn in between.
const MOST_COMPARISONS: usize = 500_000;
/// So many for each agent do not count.
const FREE_COMPARISONS: usize = 16;
/// What trying a leaf on an agent costs, in comparisons.
const COST_OF_A_TRY: usize = 4;

/// A cycle, from its beginning to its report. The caller times it.
pub struct RunningCycle<'a> {
    pub state: &'a mut ClusterState,
    pub policy: &'a Policy,
    pub cache: Box<Cache>,
    pub trigger: Trigger,
    /// Since the cycle before.
    pub has_changes: bool,
}

impl<'a> RunningCycle<'a> {
    pub fn begin(
        state: &'a mut ClusterState,
        policy: &'a Policy,
        trigger: Trigger,
        now: Time,
    ) -> Self {
        state.begin_cycle(trigger, now);
        let cache = state.take_cache().unwrap_or_else(|| Cache::new(state));
        Self { has_changes: state.wants_cycle(), state, policy, cache, trigger }
    }

    /// Makes every offer that can be made of what is free.
    pub fn run_passes(&mut self) {
        if self.has_changes {
            self.cache.catch_up(self.state, self.policy);
            self.cache.fair_shares.update(
                self.state,
                self.policy,
                &self.cache.demand,
                self.trigger,
            );
            Passes::new(self.state, self.policy, &mut self.cache).run();
        }
    }

    pub fn catch_up(&mut self) {
        self.cache.catch_up(self.state, self.policy);
    }

    /// For a request's offers from a [`dry_run`], outside the passes. `edit` changes their terms.
    pub fn open_offers(
        &mut self,
        (leaf, name): (LeafKey, &RequestName),
        is_gang: bool,
        offers: Offers,
        edit: impl FnOnce(&mut TaskTerms),
    ) {
        let agents: Vec<_> = offers.iter().map(|(agent, _)| *agent).collect();
        open_together(self.state, (leaf, is_gang), offers, edit);
        self.catch_up();
        self.cache.note_offers(self.state, (leaf, name), &agents);
    }

    pub fn finish(self) -> Report {
        let Self { state, policy, mut cache, trigger, .. } = self;
        cache.finish(state, policy, trigger);
        let report = report::conclude(state, cache.take_steps());
        state.end_cycle(cache.has_work_left());
        state.keep_cache(cache);
        report
    }
}

/// Takes in what has changed, so that the next cycle has less to do. It makes no offer.
pub fn prepare(state: &mut ClusterState) {
    let mut cache = state.take_cache().unwrap_or_else(|| Cache::new(state));
    cache.prepare(state, &state.config().policy.clone());
    state.keep_cache(cache);
}
