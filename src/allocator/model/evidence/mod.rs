//! What each role has launched and turned down in the last day: the evidence for its minimum.
//!
//! It lives in memory only, and apart from the roles, so that a cycle never copies it and it
//! outlasts a role whose framework leaves overnight.

mod sample;
mod smallest;

use std::sync::Arc;

use imbl::OrdMap;

pub use self::sample::Sample;
pub use self::smallest::{SmallestShapes, loss_of_merging};
use super::Time;
use crate::limits;
use crate::resources::{Quantities, RoleName};

/// Evidence ages in spans of eight hours. The present one and three before it hold a whole day.
const SPAN_MILLIS: u64 = 8 * 3_600_000;
const SPANS_KEPT: usize = 4;
const TASK_SIZES: usize = 24;
/// A sample of this many stays within 3 KiB.
pub const DECLINED_SIZES: usize = 45;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Span(u64);

#[derive(Clone, Default)]
pub struct Evidence {
    roles: OrdMap<RoleName, Arc<RoleEvidence>>,
    /// When the roles with nothing recent were last dropped.
    swept: Span,
}

/// Each part is shared with the snapshots, so a write copies only the one that it changes.
#[derive(Clone, Default)]
pub struct RoleEvidence {
    /// Every task covers one of these, whether or not it is in the sample.
    pub smallest: SmallestShapes,
    pub tasks: Sample<TASK_SIZES>,
    /// Offers that were declined or expired.
    pub declined: Sample<DECLINED_SIZES>,
    span: Span,
}

impl Span {
    fn at(now: Time) -> Self {
        Self(now.0 / SPAN_MILLIS)
    }

    fn is_kept_in(self, present: Self) -> bool {
        present.0.saturating_sub(self.0) < SPANS_KEPT as u64
    }
}

impl Evidence {
    pub fn roles(&self) -> impl Iterator<Item = &RoleName> {
        self.roles.keys()
    }

    pub fn of(&self, role: &RoleName, now: Time) -> RoleEvidence {
        let mut evidence = self.roles.get(role).map(|it| (**it).clone()).unwrap_or_default();
        evidence.age(Span::at(now));
        evidence
    }

    pub fn note_task(&mut self, role: &RoleName, shape: &Quantities, now: Time) {
        let Some(evidence) = self.edit(role, now) else { return };
        evidence.smallest.add_in(evidence.span, shape);
        evidence.tasks.add(shape);
    }

    /// Returns whether the role has launched tasks, and none of them would fit.
    pub fn note_declined(&mut self, role: &RoleName, offer: &Quantities, now: Time) -> bool {
        self.edit(role, now).is_some_and(|evidence| {
            evidence.declined.add(offer);
            evidence.smallest.rule_out(offer)
        })
    }

    fn edit(&mut self, role: &RoleName, now: Time) -> Option<&mut RoleEvidence> {
        let span = Span::at(now);
        if span > self.swept {
            self.sweep(span);
        }
        if self.roles.len() < limits::ROLES.most && !self.roles.contains_key(role) {
            self.roles.insert(role.clone(), Arc::default());
        }
        let evidence = Arc::make_mut(self.roles.get_mut(role)?);
        evidence.age(span);
        Some(evidence)
    }

    fn sweep(&mut self, span: Span) {
        self.swept = span;
        let stale = self.roles.iter().filter(|(_, evidence)| !evidence.span.is_kept_in(span));
        for role in stale.map(|(role, _)| role.clone()).collect::<Vec<_>>() {
            self.roles.remove(&role);
        }
    }
}

impl RoleEvidence {
    fn age(&mut self, present: Span) {
        if present <= self.span {
            return;
        }
        let spans = (present.0 - self.span.0).min(SPANS_KEPT as u64) as usize;
        self.smallest.expire(present);
        self.tasks.age(spans);
        self.declined.age(spans);
        self.span = present;
    }
}

/// How much of a bounded list one size takes up. Custom names are kept outside it, and count extra.
fn room_for(size: &Quantities) -> usize {
    match size.custom_names().map_or(0, |names| names.len()) {
        0 => 1,
        names => 2 + names / 2,
    }
}

/// However many custom names they have, this many sizes are kept.
const FEWEST_SIZES: usize = 8;

fn is_overfull<'a>(sizes: impl ExactSizeIterator<Item = &'a Quantities>, room: usize) -> bool {
    sizes.len() > FEWEST_SIZES && sizes.map(room_for).sum::<usize>() > room
}
