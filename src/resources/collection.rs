//! Lists of resources on one agent, and their algebra.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use triomphe::Arc;

use super::entry_list::EntryList;
use super::scalars_and_ports::ScalarsAndPorts;
use super::{Amount, Entry, Invalid, Quantities, Ranges, Value};
use crate::limits;
use crate::prefetch::{prefetch, prefetch_count};

/// Resources of one agent: sorted, merged, and without empty entries.
///
/// Immutable and shared, so an offer of everything that is free copies nothing. A shared volume
/// appears once however often it is added; who holds it is the allocator's business.
#[derive(Clone, Default)]
pub struct Resources(Option<Arc<EntryList>>);

type Draft = Vec<Entry>;

static NOTHING: Quantities = Quantities::NONE;

impl Resources {
    pub const NONE: Self = Self(None);

    #[inline]
    pub fn entries(&self) -> &[Entry] {
        self.0.as_ref().map_or(&[], |list| list.entries())
    }

    #[inline]
    pub fn iter(&self) -> std::slice::Iter<'_, Entry> {
        self.entries().iter()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub fn sum(&self) -> &Quantities {
        self.0.as_ref().map_or(&NOTHING, |list| &list.sum)
    }

    #[inline(always)]
    pub fn prefetch(&self) {
        if let Some(list) = self.0.as_deref() {
            prefetch_count(list);
            prefetch(list);
        }
    }

    /// Chopping shares them with the part that it keeps.
    #[inline(always)]
    pub fn prefetch_ports(&self) {
        self.as_scalars_and_ports().and_then(|it| it.ports).into_iter().for_each(Ranges::prefetch);
    }

    /// Shares what it can of its custom names with `others`. That changes nothing but speed.
    pub fn share_with<'a>(&mut self, others: impl Iterator<Item = &'a Quantities> + Clone) {
        if let Some(list) = self.0.as_mut().filter(|list| !list.sum.is_well_known()) {
            Arc::make_mut(list).sum.share_with(others);
        }
    }

    /// Of its sum.
    #[inline]
    pub fn name_bits(&self) -> u8 {
        self.0.as_ref().map_or(0, |list| list.name_bits)
    }

    /// Whether every entry has the default terms: plain, divisible and usable by anyone.
    #[inline]
    pub fn is_simple(&self) -> bool {
        self.0.as_ref().is_none_or(|list| list.is_simple)
    }

    #[inline]
    pub fn has_shared(&self) -> bool {
        !self.is_simple() && self.iter().any(Entry::is_shared)
    }

    /// All but the shared volumes.
    #[inline(always)]
    pub fn exclusive(&self) -> Cow<'_, Self> {
        match self.has_shared() {
            true => Cow::Owned(self.only(|entry| !entry.is_shared())),
            false => Cow::Borrowed(self),
        }
    }

    #[inline]
    pub fn quantities_where(&self, keep: impl Fn(&Entry) -> bool) -> Quantities {
        self.iter().filter(|entry| keep(entry)).map(|entry| (&entry.name, entry.amount())).collect()
    }

    /// The sum of the plain entries.
    #[inline]
    pub fn plain(&self) -> Cow<'_, Quantities> {
        self.sum_of(Entry::is_plain)
    }

    /// The sum of the entries that are reserved to no role.
    #[inline]
    pub fn unreserved(&self) -> Cow<'_, Quantities> {
        self.sum_of(|entry| entry.reserved_to().is_none())
    }

    /// [`Self::quantities_where`], for a test that every entry with the default terms passes.
    #[inline(always)]
    pub fn sum_of(&self, keep: impl Fn(&Entry) -> bool) -> Cow<'_, Quantities> {
        match self.is_simple() {
            true => Cow::Borrowed(self.sum()),
            false => Cow::Owned(self.quantities_where(keep)),
        }
    }

    #[inline]
    pub fn only(&self, keep: impl Fn(&Entry) -> bool) -> Self {
        if self.iter().all(&keep) {
            return self.clone();
        }
        Self::from_sorted(self.iter().filter(|entry| keep(entry)).cloned().collect())
    }

    pub fn plus(&self, other: &Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return Self(self.0.clone().or_else(|| other.0.clone()));
        }
        if let Some((own, theirs)) = self.both_as_scalars_and_ports(other) {
            return own.plus(theirs);
        }
        let mut draft = self.entries().to_vec();
        other.iter().for_each(|entry| insert(&mut draft, entry.clone()));
        Self::from_sorted(draft)
    }

    /// Subtracts `other`, or returns `None` if some of it is not there.
    #[inline(always)]
    pub fn minus(&self, other: &Self) -> Option<Self> {
        if self.is_same(other) { Some(Self::NONE) } else { self.minus_part(other) }
    }

    fn minus_part(&self, other: &Self) -> Option<Self> {
        if let Some((own, theirs)) = self.both_as_scalars_and_ports(other) {
            return own.contains(theirs).then(|| own.less(theirs));
        }
        let (rest, missing) = self.without(other);
        missing.is_empty().then_some(rest)
    }

    /// Subtracts as much of `other` as is there. Returns the rest, and what was missing.
    pub fn without(&self, other: &Self) -> (Self, Self) {
        if self.is_same(other) {
            return (Self::NONE, Self::NONE);
        }
        if other.is_empty() {
            return (self.clone(), Self::NONE);
        }
        if let Some((own, theirs)) = self.both_as_scalars_and_ports(other) {
            return (own.less(theirs), theirs.less(own));
        }
        // Both lists are sorted, and each held entry can serve one that is taken.
        let (mut rest, mut missing) = (Draft::with_capacity(self.entries().len()), Draft::new());
        let mut held = self.entries();
        for taken in other.iter() {
            let same = loop {
                let Some((first, others)) = held.split_first() else { break None };
                match first.order(taken) {
                    Ordering::Less => rest.push(first.clone()),
                    Ordering::Equal => break held.split_off_first(),
                    Ordering::Greater => break None,
                }
                held = others;
            };
            let Some(same) = same else {
                missing.push(taken.clone());
                continue;
            };
            if same.value == taken.value {
                continue;
            }
            if !same.value.contains(&taken.value) {
                missing.push(taken.with_value(taken.value.less(&same.value)));
            }
            let left = same.value.less(&taken.value);
            if !left.amount().is_zero() {
                rest.push(same.with_value(left));
            }
        }
        rest.extend_from_slice(held);
        (Self::from_sorted(rest), Self::from_sorted(missing))
    }

    #[inline]
    pub fn contains(&self, other: &Self) -> bool {
        self.is_same(other)
            || match self.both_as_scalars_and_ports(other) {
                Some((own, theirs)) => own.contains(theirs),
                None => self.sum().covers(other.sum()) && self.contains_each(other),
            }
    }

    /// Sums and splits can outgrow the limits on input. What is kept must stay readable.
    pub fn check_size(&self) -> Result<(), Invalid> {
        limits::ENTRIES.check(self.entries().len())?;
        self.iter().try_for_each(|entry| match &entry.value {
            Value::Scalar(amount) => Amount::from_number(&entry.name, amount.to_f64()).map(drop),
            Value::Ranges(ranges) => Ok(limits::RANGES.check(ranges.spans().len())?),
            Value::Set(items) => Ok(limits::SET_ITEMS.check(items.len())?),
        })
    }

    fn contains_each(&self, other: &Self) -> bool {
        // Both lists are sorted, and each held entry can serve one wanted entry.
        let mut held = self.iter();
        other.iter().all(|wanted| {
            held.find(|entry| entry.order(wanted).is_ge()).is_some_and(|entry| {
                entry.order(wanted).is_eq() && entry.value.contains(&wanted.value)
            })
        })
    }

    #[inline]
    fn is_same(&self, other: &Self) -> bool {
        matches!((&self.0, &other.0), (Some(a), Some(b)) if Arc::ptr_eq(a, b))
    }

    /// `draft` must be merged too, and have no empty entry.
    #[inline]
    pub(super) fn from_sorted(draft: Draft) -> Self {
        Self(EntryList::of_entries(draft).map(Arc::new))
    }

    #[inline]
    pub(super) fn of_scalars_and_ports(sum: Quantities, ports: Option<Ranges>) -> Self {
        Self(EntryList::of_scalars_and_ports(sum, ports).map(Arc::new))
    }

    #[inline]
    pub(super) fn as_scalars_and_ports(&self) -> Option<ScalarsAndPorts<'_>> {
        self.0.as_ref()?.as_scalars_and_ports()
    }

    #[inline]
    fn both_as_scalars_and_ports<'a>(
        &'a self,
        other: &'a Self,
    ) -> Option<(ScalarsAndPorts<'a>, ScalarsAndPorts<'a>)> {
        self.as_scalars_and_ports().zip(other.as_scalars_and_ports())
    }
}

fn insert(draft: &mut Draft, entry: Entry) {
    if entry.amount().is_zero() {
        return;
    }
    match draft.binary_search_by(|held| held.order(&entry)) {
        Ok(_) if entry.is_shared() => {}
        Ok(at) if !entry.is_whole_only() => draft[at].value = draft[at].value.plus(&entry.value),
        Ok(at) | Err(at) => draft.insert(at, entry),
    }
}

impl PartialEq for Resources {
    fn eq(&self, other: &Self) -> bool {
        match (self.as_scalars_and_ports(), other.as_scalars_and_ports()) {
            (None, None) => self.is_same(other) || self.entries() == other.entries(),
            (own, theirs) => own == theirs,
        }
    }
}

impl Eq for Resources {}

impl FromIterator<Entry> for Resources {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut draft = Draft::new();
        entries.into_iter().for_each(|entry| insert(&mut draft, entry));
        Self::from_sorted(draft)
    }
}

impl From<Entry> for Resources {
    fn from(entry: Entry) -> Self {
        Self::from_iter([entry])
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::write_joined(f, self.iter(), ";", |f, entry| entry.fmt(f))
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
