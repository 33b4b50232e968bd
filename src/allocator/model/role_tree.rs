//! The role tree. A role exists while it is configured, subscribed, reserved to, or an ancestor.

use std::sync::Arc;

use super::Loans;
use super::departed::DepartedRoles;
use crate::allocator::table::{Sparse, Table};
use crate::allocator::{Account, Chopped, GuaranteeSums, Role, RoleKey};
use crate::resources::{Quantities, RoleName};

#[derive(Clone, Default)]
pub struct RoleTree {
    pub table: Table<RoleName, Role>,
    /// The top-level roles, in name order.
    pub top: Arc<Vec<RoleKey>>,
    /// The sums over the top-level roles. `owed_below` is the headroom that the cluster must keep.
    pub guarantee_sums: GuaranteeSums,
    /// The sum of every role's `owed_with_gpus`.
    pub owed_with_gpus: Quantities,
    pub loans: Loans,
    /// Cycles whose offers launched a task.
    pub productive_cycles: u64,
    /// Shared by the roles that have never had one, which makes them quicker to copy.
    no_children: Arc<Vec<RoleKey>>,
    pub departed: DepartedRoles,
}

impl RoleTree {
    /// `role`, then its ancestors.
    #[inline(always)]
    pub fn path(&self, role: RoleKey) -> impl Iterator<Item = (RoleKey, &Role)> {
        let mut next = Some(role);
        std::iter::from_fn(move || {
            let key = next?;
            let node = &self.table[key];
            next = node.parent;
            Some((key, node))
        })
    }

    /// Whether the settings of the role or an ancestor make all its tasks preemptible.
    pub fn is_preemptible(&self, role: RoleKey) -> bool {
        self.path(role).any(|(_, node)| node.settings.as_ref().is_some_and(|it| it.preemptible))
    }

    /// `role` and everything below it.
    pub fn subtree(&self, role: RoleKey) -> impl Iterator<Item = &Role> {
        self.subtree_keys(role).map(|key| &self.table[key])
    }

    pub fn subtree_keys(&self, role: RoleKey) -> impl Iterator<Item = RoleKey> {
        let mut pending = vec![role];
        std::iter::from_fn(move || {
            let key = pending.pop()?;
            pending.extend(self.table[key].children.iter().rev());
            Some(key)
        })
    }

    /// What quota has cut from offers since the process started, to roles that have gone too.
    pub fn chopped(&self) -> Chopped {
        let mut sum = self.departed.chopped();
        self.table.rows.iter().for_each(|(_, role)| sum.add(&role.counters.chopped));
        sum
    }

    /// Edits `role`, then each of its ancestors.
    #[inline]
    pub(in crate::allocator) fn edit_path(
        &mut self,
        role: RoleKey,
        mut edit: impl FnMut(&mut Role),
    ) {
        let mut next = Some(role);
        while let Some(key) = next {
            let node = &mut self.table[key];
            edit(node);
            next = node.parent;
        }
    }

    pub(in crate::allocator) fn ensure(&mut self, name: &RoleName) -> RoleKey {
        if let Some(key) = self.table.key(name) {
            return key;
        }
        let parent = name.parent().map(|parent| self.ensure(&parent));
        if let Some(Role { own, subtree, .. }) = parent.map(|parent| &mut self.table[parent]) {
            own.get_or_insert_with(|| triomphe::Arc::new(subtree.clone()));
        }
        let place = self.place_among_siblings(parent, name);
        let role = Role {
            name: name.clone(),
            parent,
            children: self.no_children.clone(),
            leaves: Arc::default(),
            settings: None,
            quota: None,
            own: None,
            subtree: Account::default(),
            reserved: Sparse::default(),
            consumed: None,
            guarantee_sums: None,
            counters: self.departed.take(name).map(Arc::unwrap_or_clone).unwrap_or_default(),
            newcomer_turn: self.productive_cycles,
        };
        let key = self.table.insert(name.clone(), role);
        self.children_mut(parent).insert(place, key);
        key
    }

    /// Removes `role` if nothing uses it, and then its ancestors likewise.
    pub(in crate::allocator) fn prune(&mut self, role: RoleKey) {
        let Some(node) = self.table.rows.get(role) else { return };
        let configured = node.settings.is_some() || node.quota.is_some();
        if configured
            || !node.leaves.is_empty()
            || !node.children.is_empty()
            || !node.reserved.is_empty()
        {
            return;
        }
        let (name, parent) = (node.name.clone(), node.parent);
        self.departed.keep(name.clone(), node.counters.clone());
        let place = self.place_among_siblings(parent, &name);
        self.children_mut(parent).remove(place);
        self.table.remove(&name);
        if let Some(parent) = parent {
            self.prune(parent);
        }
    }

    fn place_among_siblings(&self, parent: Option<RoleKey>, name: &RoleName) -> usize {
        let siblings = parent.map_or(&self.top, |parent| &self.table[parent].children);
        siblings.partition_point(|sibling| self.table[*sibling].name < *name)
    }

    fn children_mut(&mut self, parent: Option<RoleKey>) -> &mut Vec<RoleKey> {
        Arc::make_mut(match parent {
            Some(parent) => &mut self.table[parent].children,
            None => &mut self.top,
        })
    }
}
