//! Keeping the nodes of the fair order in the shape of the role tree.
//!
//! A node's children are laid out when a leaf below it first takes part, and again whenever the
//! state's list of them has been replaced.

use std::sync::Arc;

use super::node::{Holder, Node};
use super::queue::Queue;
use super::{Order, ROOT};
use crate::allocator::table::grown_to;
use crate::allocator::{ClusterState, Fairness, LeafKey, Role, RoleKey};

/// The list that a node's children were laid out from.
pub enum Source {
    Roles(Arc<Vec<RoleKey>>),
    Leaves(Arc<Vec<LeafKey>>),
}

/// Nodes by the slot of their holder. The root is nobody's, so it stands for none.
#[derive(Default)]
pub struct NodeIds {
    subtrees: Vec<u32>,
    own: Vec<u32>,
    leaves: Vec<u32>,
}

impl NodeIds {
    pub fn of_role(&self, slot: usize) -> [Option<usize>; 2] {
        [found(&self.own, slot), found(&self.subtrees, slot)]
    }

    pub fn of_leaf(&self, slot: usize) -> Option<usize> {
        found(&self.leaves, slot)
    }
}

fn found(ids: &[u32], slot: usize) -> Option<usize> {
    ids.get(slot).map(|id| *id as usize).filter(|id| *id != ROOT)
}

impl Source {
    /// `None` for a role that stands for its only leaf.
    fn of(role: &Role) -> Option<Self> {
        match (role.leaves.len(), role.children.len()) {
            (1, 0) => None,
            (_, 0) => Some(Self::Leaves(role.leaves.clone())),
            _ => Some(Self::Roles(role.children.clone())),
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Roles(a), Self::Roles(b)) => Arc::ptr_eq(a, b),
            (Self::Leaves(a), Self::Leaves(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl Order {
    /// The node that stands for `leaf`.
    pub(super) fn lay_out_leaf(&mut self, state: &ClusterState, leaf: LeafKey) -> usize {
        let key = state.leaf_at(leaf).role;
        let (node, role) = (self.lay_out_role(state, key), state.role_at(key));
        if self.nodes[node].inner.is_none() {
            return node;
        }
        if !role.children.is_empty() {
            let own = self.node_of(Holder::Own(key));
            self.lay_out(state, own, Source::Leaves(role.leaves.clone()));
        }
        self.node_of(Holder::Leaf(leaf))
    }

    /// Brings the nodes from the root down to the role's children up to date.
    pub(super) fn lay_out_role(&mut self, state: &ClusterState, key: RoleKey) -> usize {
        let role = state.role_at(key);
        match role.parent {
            Some(parent) => drop(self.lay_out_role(state, parent)),
            None => self.lay_out(state, ROOT, Source::Roles(state.role_tree().top.clone())),
        }
        let (node, source) = (self.node_of(Holder::Subtree(key)), Source::of(role));
        let earlier = self.nodes[node].inner.as_ref().and_then(|inner| inner.source.as_ref());
        let mut moved = Vec::new();
        if earlier.map(std::mem::discriminant) != source.as_ref().map(std::mem::discriminant) {
            // The role's own leaves now belong under another node.
            moved.extend(role.leaves.iter().filter(|leaf| self.takes_part(**leaf)));
            role.leaves.iter().for_each(|leaf| self.forget(state, leaf.slot()));
            if let [Some(own), _] = self.ids.of_role(key.slot()) {
                self.nodes[own] = Node::new(Holder::Own(key));
            }
            self.set_kind(node, source.is_some());
        }
        if let Some(source) = source {
            self.lay_out(state, node, source);
        }
        moved.into_iter().for_each(|leaf| self.set(state, leaf, true));
        node
    }

    fn set_kind(&mut self, id: usize, has_children: bool) {
        let node = &mut self.nodes[id];
        (node.inner, node.is_read) = (has_children.then(Box::default), false);
        let parent = node.parent as usize;
        self.forget_inner_children(parent);
    }

    /// Gives `parent` the children in `source`. Those that it had keep their ranks.
    fn lay_out(&mut self, state: &ClusterState, parent: usize, source: Source) {
        let inner = self.nodes[parent].inner.get_or_insert_default();
        if inner.source.as_ref().is_some_and(|earlier| earlier.is(&source)) {
            return;
        }
        let earlier = std::mem::take(&mut inner.queue);
        let earlier_children = std::mem::take(&mut inner.children);
        let holders = holders_of(state, self.nodes[parent].holder, &source);
        self.steps += holders.len() as u64 / super::PLACES_PER_STEP;
        let has_rivals = parent != ROOT || !self.has_one_top_role;
        let contributes = self.fairness == Fairness::Hdrf && self.nodes[parent].has_rivals;
        let (mut children, mut ranks) = (Vec::new(), Vec::new());
        for (place, holder) in holders.into_iter().enumerate() {
            let id = self.node_of(holder);
            let node = &mut self.nodes[id];
            let rank = node.is_ranked.then(|| earlier.get(node.place as usize)).flatten();
            let mut child = rank.map(|rank| earlier_children[rank.place()]).unwrap_or_default();
            (child.node, node.parent, node.place) = (id as u32, parent as u32, place as u32);
            (node.has_rivals, node.contributes) = (has_rivals, contributes);
            children.push(child);
            ranks.push(rank.map(|rank| rank.moved_to(place)));
        }
        let inner = self.nodes[parent].inner.get_or_insert_default();
        (inner.source, inner.children, inner.queue) = (Some(source), children, Queue::new(&ranks));
        self.forget_inner_children(parent);
    }

    fn forget_inner_children(&mut self, parent: usize) {
        if let Some(inner) = &mut self.nodes[parent].inner {
            inner.inner_children = None;
        }
    }

    /// A new node, if the holder's slot had none or was another's.
    fn node_of(&mut self, holder: Holder) -> usize {
        let id = match holder {
            Holder::Root => return ROOT,
            Holder::Subtree(role) => grown_to(&mut self.ids.subtrees, role.slot()),
            Holder::Own(role) => grown_to(&mut self.ids.own, role.slot()),
            Holder::Leaf(leaf) => grown_to(&mut self.ids.leaves, leaf.slot()),
        };
        if *id as usize == ROOT {
            *id = self.nodes.len() as u32;
            self.nodes.push(Node::new(holder));
        } else if self.nodes[*id as usize].holder != holder {
            self.nodes[*id as usize] = Node::new(holder);
        }
        *id as usize
    }
}

/// In the order that breaks ties.
fn holders_of(state: &ClusterState, parent: Holder, source: &Source) -> Vec<Holder> {
    let roles = match source {
        Source::Leaves(leaves) => return leaves.iter().copied().map(Holder::Leaf).collect(),
        Source::Roles(roles) => roles,
    };
    let mut holders: Vec<_> = roles.iter().copied().map(Holder::Subtree).collect();
    if let Holder::Subtree(role) = parent {
        let sorts_before_own = |child: &RoleKey| state.role_at(*child).name.last_component() < ".";
        holders.insert(roles.partition_point(sorts_before_own), Holder::Own(role));
    }
    holders
}
