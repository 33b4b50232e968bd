//! Priority, which orders the requests of one role across its frameworks.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::{Demand, RequestInLine, Status, WantId};
use crate::allocator::{LeafKey, Priority, RoleKey};

/// The awake requests of every role, first in line first.
pub type ByRole = BTreeSet<(RoleKey, Reverse<Priority>, u64, WantId)>;

impl Demand {
    /// The request to serve in the leaf's turn: its own first, unless its role has a higher one.
    #[inline(always)]
    pub fn request_in_turn_of(&self, leaf: LeafKey) -> Option<WantId> {
        self.highest_beside(leaf, self.first_awake_request(leaf)?)
    }

    fn highest_beside(&self, leaf: LeafKey, own: WantId) -> Option<WantId> {
        let Some(by_role) = &self.by_role else { return Some(own) };
        let role = self.of_leaf(leaf)?.candidate.role;
        let first = by_role.range((role, Reverse(Priority(i32::MAX)), 0, 0)..).next();
        let own_priority = self.wants[own].request.as_ref()?.priority;
        Some(first.filter(|(_, highest, ..)| highest.0 > own_priority).map_or(own, |first| first.3))
    }

    /// Most clusters use no priorities, so the index is only kept once a request has had one.
    pub(super) fn note_priority(&mut self, priority: Priority) {
        if priority == Priority::default() || self.by_role.is_some() {
            return;
        }
        let awake = self.wants.iter().filter(|(.., want)| want.status == Status::Awake);
        let entries = awake.filter_map(|(id, _, want)| {
            Some(entry(self.of_leaf(want.leaf)?.candidate.role, want.request.as_ref()?, id))
        });
        self.by_role = Some(entries.collect());
    }
}

pub fn entry(
    role: RoleKey,
    request: &RequestInLine,
    id: WantId,
) -> (RoleKey, Reverse<Priority>, u64, WantId) {
    (role, Reverse(request.priority), request.age, id)
}
