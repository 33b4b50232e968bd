//! Giving nodes their places in their parents' queues.

use super::node::{Child, Inner, Node};
use super::queue::Rank;
use super::{Order, ROOT};
use crate::allocator::{ClusterState, Fairness};

impl Order {
    /// Only roles' ranks depend on the names at hand.
    pub(super) fn rank_roles_below(&mut self, state: &ClusterState, parent: usize) {
        let Some(inner) = &self.nodes[parent].inner else { return };
        let has_children = |child: &u32| self.nodes[*child as usize].inner.is_some();
        let children = (inner.inner_children.clone()).unwrap_or_else(|| {
            inner.children.iter().map(|child| child.node).filter(has_children).collect()
        });
        for child in children.iter().map(|child| *child as usize) {
            if self.nodes[child].is_ranked {
                self.rank_roles_below(state, child);
                self.requeue(state, child);
            }
        }
        if let Some(inner) = &mut self.nodes[parent].inner {
            inner.inner_children = Some(children);
        }
    }

    #[inline(never)]
    pub(super) fn requeue_path(&mut self, state: &ClusterState, mut node: usize, holds_more: bool) {
        while node != ROOT {
            self.nodes[node].is_read &= !holds_more;
            let parent = self.nodes[node].parent as usize;
            self.requeue(state, node);
            node = parent;
        }
    }

    /// With `rank` inlined into each arm, a leaf pays nothing for what only a role needs.
    #[inline(always)]
    fn requeue(&mut self, state: &ClusterState, id: usize) {
        match self.nodes[id].inner.as_deref().and_then(Inner::first) {
            Some(&first) => self.rank(state, id, Some(first)),
            None => self.rank(state, id, None),
        }
    }

    #[inline(always)]
    fn rank(&mut self, state: &ClusterState, id: usize, first: Option<Child>) {
        self.steps += 1;
        let parent = self.nodes[id].parent as usize;
        let Ok([node, Node { inner: Some(parent), .. }]) =
            self.nodes.get_disjoint_mut([id, parent])
        else {
            return;
        };
        let (was_ranked, place) = (node.is_ranked, node.place as usize);
        parent.children[place].picked = first.map_or(node.leaf, |first| first.picked);
        node.is_ranked = node.leaf.is_some() || first.is_some();
        if was_ranked && node.contributes {
            node.contribute(parent, -1.0);
        }
        if !node.is_ranked || !node.has_rivals && first.is_some() {
            if was_ranked != node.is_ranked {
                parent.queue.set(place, node.is_ranked.then(|| Rank::new(0.0, 0, place)));
            }
            return;
        }
        if !node.is_read {
            let turn_at = |node: &Node| node.inner.as_ref().map_or(0, |it| it.newcomer_turn_at);
            let earlier = turn_at(node);
            node.read_holdings(state, &self.shares, self.fairness);
            if turn_at(node) > earlier {
                self.newcomer_turns.insert((turn_at(node), id));
            }
        }
        let weighted_share = match self.fairness {
            Fairness::Drf => node.real_share / node.weight,
            Fairness::Hdrf => node.rescale(&mut parent.children[place], first, &self.is_at_hand),
        };
        if node.contributes {
            node.contribute(parent, 1.0);
        }
        parent.queue.set(place, Some(Rank::new(weighted_share, node.allocations, place)));
    }
}
