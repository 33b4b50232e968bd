//! The roles whose limits could cut an offer. The others need not be asked what quota allows them.

use rustc_hash::FxHashSet;

use crate::allocator::table::SlotSet;
use crate::allocator::{Role, RoleKey, RoleTree};
use crate::resources::Quantities;

/// After a cycle that has changed more roles, the sets are left for a quieter one to build again.
const MOST_CHANGED_ROLES: usize = 256;

#[derive(Default)]
pub struct NearLimits {
    /// Those whose own limit leaves less than `largest`.
    own: FxHashSet<RoleKey>,
    /// The same, and every role below one.
    with_subroles: FxHashSet<RoleKey>,
    /// As of the last update. `None` while the sets are not known.
    largest: Option<Quantities>,
    /// Whose consumption has changed since.
    pub stale: SlotSet,
}

impl NearLimits {
    pub fn roles(&self) -> Option<&FxHashSet<RoleKey>> {
        self.largest.as_ref().map(|_| &self.with_subroles)
    }

    /// No agent has more than `largest`. Returns whether any limit may cut otherwise than before.
    pub fn update(&mut self, tree: &RoleTree, largest: &Quantities) -> bool {
        if self.stale.len() > MOST_CHANGED_ROLES {
            *self = Self::default();
            return true;
        }
        let mut has_changed = self.largest.as_ref() != Some(largest);
        if has_changed {
            *self = Self { largest: Some(largest.clone()), ..Self::default() };
            self.stale.extend(0..tree.table.rows.slots());
        }
        while let Some(slot) = self.stale.pop() {
            let Some((key, role)) = tree.table.rows.at(slot) else { continue };
            let is_near = is_near_its_limit(role, largest);
            let is_news = if is_near { self.own.insert(key) } else { self.own.remove(&key) };
            if is_news {
                self.update_from(tree, key);
            }
            has_changed |= is_near || is_news;
        }
        has_changed
    }

    fn update_from(&mut self, tree: &RoleTree, top: RoleKey) {
        for key in tree.subtree_keys(top) {
            match tree.path(key).any(|(above, _)| self.own.contains(&above)) {
                true => self.with_subroles.insert(key),
                false => self.with_subroles.remove(&key),
            };
        }
    }
}

/// A limit also sets aside what is owed under it.
fn is_near_its_limit(role: &Role, largest: &Quantities) -> bool {
    let owed = role.guarantee_sums.as_ref().map_or(&Quantities::NONE, |sums| &sums.owed);
    let limits = role.quota.as_ref().map(|quota| &quota.limits);
    limits.is_some_and(|limits| !limits.allow_both(&role.consumed().plus(owed), largest))
}
