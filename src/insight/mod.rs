//! Asking a snapshot why, what if, and what to do about it.
//!
//! Pure, like the allocator, and built on its own checks: [`explain`] and [`advise`] ask
//! `ClusterState::best_offer`, and [`preview`] runs the real cycle on a fork.

mod advice;
mod candidate_sample;
mod drain;
mod effect;
mod explain;
mod minimum;
mod preview;
mod queue;
mod recommendation;
mod suggested_change;
#[cfg(test)]
mod tests;
mod waiting;
mod words;

pub use self::advice::{Finding, FindingCode, advise};
pub use self::drain::{DrainEffect, TaskOutlook, preview_drain, preview_undrain};
pub use self::effect::{Effect, effect};
pub use self::explain::{Cause, Explanation, Subject, explain};
pub use self::preview::{Edited, Preview, Shift, preview};
pub use self::queue::{RoleQueue, queues_by_role};
pub use self::recommendation::{
    Comparison, Point, Recommendation, Recommendations, compare, recommend,
};
pub use self::suggested_change::{Remedy, SuggestedChange};
pub use self::waiting::{Waiting, WaitingCode, WhyWaiting};
use crate::allocator::{ClusterState, Period};
use crate::resources::Quantities;

/// How many roles or frameworks one reason or finding names.
const MOST_NAMED: usize = 10;
/// An offer timeout that is ample for a working scheduler.
const SHORT_TIMEOUT: Period = Period::seconds(10);

/// The share that the fair order would see in `amounts`: scalars only, less the excluded ones.
fn dominant_share(state: &ClusterState, amounts: &Quantities) -> f64 {
    let (scalars, excluded) = (&state.totals().scalars, &state.config().policy.excluded);
    fraction_of(scalars, &amounts.only(|name| !excluded.contains(name)))
}

/// The largest fraction of `whole` that `part` makes up in any resource.
fn fraction_of(whole: &Quantities, part: &Quantities) -> f64 {
    let shared = part.iter().filter(|(name, _)| whole.has(name));
    shared.map(|(name, some)| some.to_f64() / whole.get(name).to_f64()).fold(0.0, f64::max)
}

/// The keys with the greatest weights, heaviest first, and in key order where they tie.
fn heaviest<K: Ord>(weights: impl IntoIterator<Item = (K, f64)>) -> Vec<K> {
    let mut sums = std::collections::BTreeMap::<K, f64>::new();
    weights.into_iter().for_each(|(key, weight)| *sums.entry(key).or_default() += weight);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    sums.into_iter().take(MOST_NAMED).map(|(key, _)| key).collect()
}
