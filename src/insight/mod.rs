//! Asking a snapshot why, what if, and what to do about it.
//!
//! Pure, like the allocator, and built on its own checks: [`explain`] and [`advise`] ask
//! `Allocator::best_bid`, and [`preview`] runs the real cycle on a fork.

mod advice;
mod audience;
mod explain;
mod preview;
#[cfg(test)]
mod tests;
mod words;

pub use self::advice::{Cure, Finding, FindingCode, advise};
pub use self::explain::{Cause, Explanation, Subject, explain};
pub use self::preview::{Preview, Shift, preview};
use crate::allocator::Allocator;
use crate::resources::Quantities;

/// How many roles or frameworks one reason or finding names.
const MOST_NAMED: usize = 10;

/// The largest fraction of the cluster that `amounts` makes up in any scalar resource.
fn dominant_share(books: &Allocator, amounts: &Quantities) -> f64 {
    let scalars = books.totals().scalars.iter();
    scalars.map(|(name, total)| amounts.get(name).to_f64() / total.to_f64()).fold(0.0, f64::max)
}

/// The keys with the greatest weights, heaviest first, and in key order where they tie.
fn heaviest<K: Ord>(weights: impl IntoIterator<Item = (K, f64)>) -> Vec<K> {
    let mut sums = std::collections::BTreeMap::<K, f64>::new();
    weights.into_iter().for_each(|(key, weight)| *sums.entry(key).or_default() += weight);
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    sums.into_iter().take(MOST_NAMED).map(|(key, _)| key).collect()
}
