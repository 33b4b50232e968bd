//! Summing up a cycle.

use std::time::Duration;

use crate::allocator::{Chopped, ClusterState, Reason, Report};
use crate::resources::Quantities;

/// Hands the cycle's offers over to their frameworks, and says what it did.
pub fn conclude(state: &mut ClusterState, steps: u64) -> Report {
    let victims = state.take_victims();
    let mut withheld = state.withheld().clone();
    if !state.totals().kept.is_empty() {
        withheld.insert(Reason::Claimed, state.totals().kept.clone());
    }
    let mut report = Report {
        cycle: state.cycles().current(),
        policy_version: state.config().version,
        duration: Duration::ZERO,
        steps,
        offers: 0,
        offered: Quantities::NONE,
        lopsided_offers: 0,
        chopped: Chopped::default(),
        withheld,
        roles: Vec::new(),
        victims,
    };
    state.hand_over_new_offers(&mut report);
    report
}
