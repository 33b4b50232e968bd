//! Sets of numbers, such as ports, held as spans: cost follows the spans, never their width.

use std::fmt;
use std::sync::Arc;

use super::{Invalid, refuse};
use crate::prefetch::{prefetch, prefetch_count};

/// The first and last member of a run.
pub type Span = (u64, u64);

/// Sorted spans that neither overlap nor touch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ranges(Arc<Counted>);

#[derive(Debug, PartialEq, Eq, Hash)]
struct Counted {
    members: u128,
    spans: Vec<Span>,
}

impl Ranges {
    pub fn new(mut spans: Vec<Span>) -> Result<Self, Invalid> {
        if let Some((begin, end)) = spans.iter().find(|(begin, end)| begin > end) {
            refuse!("the range {begin}-{end} is backwards: write {end}-{begin}");
        }
        spans.sort_unstable();
        if let Some([(a, b), (c, d)]) =
            spans.array_windows().find(|[left, right]| right.0 <= left.1)
        {
            refuse!("the ranges {a}-{b} and {c}-{d} overlap: list each number once");
        }
        Ok(Self::from_sorted(spans))
    }

    fn from_sorted(mut spans: Vec<Span>) -> Self {
        spans.dedup_by(|next, kept| {
            let joins = next.0 <= kept.1.saturating_add(1);
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
        let members = spans.iter().map(|(begin, end)| u128::from(end - begin) + 1).sum();
        Self(Arc::new(Counted { members, spans }))
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch_count(&*self.0);
        prefetch(&*self.0);
    }

    pub fn spans(&self) -> &[Span] {
        &self.0.spans
    }

    pub fn members(&self) -> u128 {
        self.0.members
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut spans = [self.spans(), other.spans()].concat();
        spans.sort();
        Self::from_sorted(spans)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let overlaps = self.spans().iter().flat_map(|&(begin, end)| {
            other.meeting((begin, end)).map(move |(from, to)| (from.max(begin), to.min(end)))
        });
        Self::from_sorted(overlaps.collect())
    }

    pub fn difference(&self, other: &Self) -> Self {
        let mut kept = Vec::new();
        for &(begin, end) in self.spans() {
            let mut next = Some(begin);
            for (from, to) in other.meeting((begin, end)) {
                kept.extend(next.filter(|&next| next < from).map(|next| (next, from - 1)));
                next = to.checked_add(1);
            }
            kept.extend(next.filter(|&next| next <= end).map(|next| (next, end)));
        }
        Self::from_sorted(kept)
    }

    pub fn contains(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || other.spans().iter().all(|&(begin, end)| {
                self.meeting((begin, end))
                    .next()
                    .is_some_and(|(from, to)| from <= begin && end <= to)
            })
    }

    /// The `count` lowest members.
    pub fn lowest(&self, mut count: u128) -> Self {
        if count >= self.members() {
            return self.clone();
        }
        let mut kept = Vec::new();
        for &(begin, end) in self.spans() {
            let Some(beyond_first) = count.checked_sub(1) else { break };
            let width = u64::try_from(beyond_first).unwrap_or(u64::MAX).min(end - begin);
            kept.push((begin, begin + width));
            count = beyond_first - u128::from(width);
        }
        Self::from_sorted(kept)
    }

    fn meeting(&self, (begin, end): Span) -> impl Iterator<Item = Span> {
        let first = self.spans().partition_point(|span| span.1 < begin);
        self.spans()[first..].iter().copied().take_while(move |span| span.0 <= end)
    }
}

impl fmt::Display for Ranges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[")?;
        super::write_joined(f, self.spans().iter(), ",", |f, (begin, end)| {
            write!(f, "{begin}-{end}")
        })?;
        f.write_str("]")
    }
}
