//! The fair order: whose turn it is.
//!
//! It is a tree like that of the roles. Each node keeps the children that take part sorted, so a
//! pick walks down the fronts of the queues, and a change re-sorts one path. It is kept from cycle
//! to cycle, and catches up on what has changed only when it is used.

mod fractions;
mod layout;
mod node;
mod queue;
mod shares;

use std::collections::BTreeSet;

pub use self::fractions::Fractions;
use self::layout::NodeIds;
use self::node::{Holder, Node};
use self::queue::Rank;
pub use self::shares::Shares;
use crate::allocator::table::{Row, SlotSet, grown_to};
use crate::allocator::{
    ClusterState, Fairness, FrameworkKey, Leaf, LeafKey, Policy, Role, RoleKey,
};
use crate::prefetch::prefetch;
use crate::resources::Name;

const ROOT: usize = 0;
/// Laying out a child costs a small part of ranking one.
const PLACES_PER_STEP: u64 = 32;
/// Running sums of floats drift, so the order is built afresh after this much work.
const STEPS_BEFORE_REBUILD: u64 = 1 << 24;

#[derive(Default)]
pub struct Order {
    fairness: Fairness,
    shares: Shares,
    /// 1 for each of the names in `shares` that is being handed out.
    is_at_hand: Fractions,
    /// The only top-level role has no rival, and so needs no share.
    has_one_top_role: bool,
    nodes: Vec<Node>,
    ids: NodeIds,
    /// By slot.
    leaves: Vec<Option<Seat>>,
    stale_leaves: SlotSet,
    stale_roles: SlotSet,
    /// Nodes, by the count of productive cycles at which their newcomers get a turn.
    newcomer_turns: BTreeSet<(u64, usize)>,
    /// Since it was built.
    pub steps: u64,
}

/// The node that stands for a leaf.
#[derive(Clone, Copy)]
struct Seat {
    leaf: (LeafKey, FrameworkKey),
    role: RoleKey,
    node: u32,
}

impl Order {
    /// The leaf in `slot` may hold more or less, or have begun or ceased to take part.
    #[inline]
    pub fn mark_leaf(&mut self, slot: usize) {
        self.stale_leaves.insert(slot);
    }

    pub fn mark_role(&mut self, slot: usize) {
        self.stale_roles.insert(slot);
    }

    /// Must come before any other use, whenever the state has changed other than by [`Self::charge`].
    pub fn catch_up(
        &mut self,
        state: &ClusterState,
        policy: &Policy,
        takes_part: impl Fn(LeafKey) -> bool,
    ) {
        let shares = Shares::new(state, policy);
        let has_one_top_role = state.role_tree().top.len() == 1;
        let is_outdated = (&shares, has_one_top_role) != (&self.shares, self.has_one_top_role);
        if is_outdated || self.nodes.is_empty() || self.steps > STEPS_BEFORE_REBUILD {
            self.start_afresh(policy.fairness, shares);
            self.has_one_top_role = has_one_top_role;
        }
        let leaves = std::mem::take(&mut self.stale_leaves);
        let leaf_in = |slot| state.leaf_table().at(slot).map(|(key, _)| key);
        // First, so that no node of a row that has gone is still ranked when its slot is used again.
        for slot in leaves.iter() {
            if self.seat(slot).is_some_and(|seat| Some(seat.leaf.0) != leaf_in(slot)) {
                self.forget(state, slot);
            }
        }
        // Those that leave go before anything is read again, or they would be ranked only to go.
        let (joining, leaving): (Vec<_>, Vec<_>) =
            leaves.iter().filter_map(leaf_in).partition(|leaf| takes_part(*leaf));
        leaving.into_iter().for_each(|leaf| self.set(state, leaf, false));
        self.read_again(state, &leaves);
        joining.into_iter().for_each(|leaf| self.set(state, leaf, true));
    }

    /// Ranks roles for handing out the names that `is_at_hand` passes.
    pub fn look_at(&mut self, state: &ClusterState, is_at_hand: impl Fn(&Name) -> bool) {
        let is_at_hand = self.shares.mask(is_at_hand);
        if self.fairness == Fairness::Hdrf && is_at_hand != self.is_at_hand {
            self.is_at_hand = is_at_hand;
            self.rank_roles_below(state, ROOT);
        }
    }

    pub fn takes_part(&self, leaf: LeafKey) -> bool {
        self.seat(leaf.slot()).is_some_and(|seat| self.nodes[seat.node as usize].leaf.is_some())
    }

    #[inline]
    pub fn set(&mut self, state: &ClusterState, leaf: LeafKey, takes_part: bool) {
        let seat = match self.seat(leaf.slot()) {
            Some(seat) if !takes_part || !self.is_outgrown(state, seat.node as usize) => seat,
            None if !takes_part => return,
            _ => self.find_seat(state, leaf),
        };
        let node = &mut self.nodes[seat.node as usize];
        if node.leaf.is_some() != takes_part || takes_part && !node.is_read {
            node.leaf = takes_part.then_some(seat.leaf);
            self.requeue_path(state, seat.node as usize, false);
        }
    }

    /// Takes note of an offer to `leaf`, which the state has already.
    #[inline]
    pub fn charge(&mut self, state: &ClusterState, leaf: LeafKey, takes_part: bool) {
        let seat =
            self.seat(leaf.slot()).filter(|seat| !self.is_outgrown(state, seat.node as usize));
        let seat = seat.unwrap_or_else(|| self.find_seat(state, leaf));
        self.nodes[seat.node as usize].leaf = takes_part.then_some(seat.leaf);
        self.requeue_path(state, seat.node as usize, true);
    }

    /// The leaf whose turn it is. Those that are `unable` are stepped over where taking them out
    /// could not change anyone's rank, which is much cheaper. Elsewhere they may still be picked.
    #[inline]
    pub fn pick(&self, unable: impl Fn(LeafKey, FrameworkKey) -> bool) -> Option<LeafKey> {
        let mut parent = self.nodes[ROOT].inner.as_ref()?;
        while let Some(only) = parent.queue.first().filter(|_| parent.queue.len() == 1) {
            match &self.nodes[parent.children[only.place()] as usize].inner {
                Some(inner) => parent = inner,
                None => break,
            }
        }
        let child = |rank: Rank| parent.children[rank.place()] as usize;
        let is_able = |rank| {
            !self.nodes[child(rank)].leaf.is_some_and(|(leaf, framework)| unable(leaf, framework))
        };
        self.picked_under(child(parent.queue.first_that(is_able)?))
    }

    /// For a leaf that has been picked.
    #[inline(always)]
    pub fn prefetch(&self, state: &ClusterState, leaf: LeafKey) {
        let Some(seat) = self.seat(leaf.slot()) else { return };
        let roles = &state.role_tree().table.rows;
        prefetch(&self.nodes[seat.node as usize]);
        state.leaf_table().prefetch(leaf);
        roles.prefetch(seat.role);
        if !state.config().quotas.is_empty() {
            roles.get(seat.role).into_iter().for_each(Role::prefetch_parts);
        }
    }

    /// The first in turn of the leaves under any of `roles`.
    pub fn pick_under(&self, roles: &[RoleKey]) -> Option<LeafKey> {
        let ranks_down_to = |role: &RoleKey| {
            let [_, node] = self.ids.of_role(role.slot());
            let node = node.filter(|node| self.nodes[*node].holder == Holder::Subtree(*role))?;
            let ranks = self.path(node).map(|node| self.rank_of(node));
            let mut ranks = ranks.collect::<Option<Vec<_>>>()?;
            ranks.reverse();
            Some((ranks, node))
        };
        self.picked_under(roles.iter().filter_map(ranks_down_to).min()?.1)
    }

    /// The roles whose newcomer's turn an offer to `leaf` would use up.
    #[inline]
    pub fn newcomer_turns(&self, leaf: LeafKey) -> impl Iterator<Item = RoleKey> {
        let node = self.seat(leaf.slot()).map(|seat| &self.nodes[seat.node as usize]);
        let above =
            node.filter(|node| node.real_share == 0.0).map_or(ROOT, |it| it.parent as usize);
        self.path(above).map(|node| &self.nodes[node]).filter_map(|node| {
            let has_turn = node.inner.as_ref()?.newcomer_turn_at == 0 && node.real_share > 0.0;
            match node.holder {
                Holder::Subtree(role) | Holder::Own(role) if has_turn => Some(role),
                _ => None,
            }
        })
    }

    fn start_afresh(&mut self, fairness: Fairness, shares: Shares) {
        let mut stale_leaves = std::mem::take(&mut self.stale_leaves);
        stale_leaves.extend(self.nodes.iter().filter_map(|node| Some(node.leaf?.0.slot())));
        let (is_at_hand, nodes) = (shares.mask(|_| true), vec![Node::default()]);
        *self = Self { fairness, shares, is_at_hand, nodes, stale_leaves, ..Self::default() };
    }

    /// Ranks again the roles whose holdings have changed, or whose newcomers have got a turn.
    fn read_again(&mut self, state: &ClusterState, leaves: &SlotSet) {
        let roles = std::mem::take(&mut self.stale_roles);
        let mut changed: Vec<_> =
            roles.iter().flat_map(|slot| self.ids.of_role(slot)).flatten().collect();
        let cycles = state.role_tree().productive_cycles;
        while self.newcomer_turns.first().is_some_and(|(due, _)| *due <= cycles) {
            changed.extend(self.newcomer_turns.pop_first().map(|(_, node)| node));
        }
        let of_leaves = leaves.iter().filter_map(|slot| self.ids.of_leaf(slot));
        of_leaves.chain(changed.iter().copied()).for_each(|id| self.nodes[id].is_read = false);
        for id in changed {
            if let Node { holder: Holder::Subtree(role), is_ranked: true, .. } = self.nodes[id]
                && self.is_outgrown(state, id)
            {
                self.lay_out_role(state, role);
            }
            if self.nodes[id].is_ranked && !self.nodes[id].is_read {
                self.requeue_path(state, id, false);
            }
        }
    }

    /// Whether a role that stands for its only leaf has got another, which may hold something.
    #[inline]
    fn is_outgrown(&self, state: &ClusterState, node: usize) -> bool {
        match self.nodes[node] {
            Node { holder: Holder::Subtree(role), inner: None, is_read: false, .. } => {
                state.role_at(role).subtree.leaves > 1
            }
            _ => false,
        }
    }

    #[inline]
    fn seat(&self, slot: usize) -> Option<Seat> {
        *self.leaves.get(slot)?
    }

    fn find_seat(&mut self, state: &ClusterState, leaf: LeafKey) -> Seat {
        let node = self.lay_out_leaf(state, leaf) as u32;
        let &Leaf { framework, role, .. } = state.leaf_at(leaf);
        let seat = Seat { leaf: (leaf, framework), role, node };
        *grown_to(&mut self.leaves, leaf.slot()) = Some(seat);
        seat
    }

    /// Takes out the leaf that was in `slot`, and forgets its seat.
    fn forget(&mut self, state: &ClusterState, slot: usize) {
        let Some(seat) = self.leaves.get_mut(slot).and_then(Option::take) else { return };
        if self.nodes[seat.node as usize].leaf.take_if(|leaf| *leaf == seat.leaf).is_some() {
            self.requeue_path(state, seat.node as usize, false);
        }
    }

    #[inline]
    fn picked_under(&self, id: usize) -> Option<LeafKey> {
        let Node { picked, inner, leaf, .. } = &self.nodes[id];
        let by_walking = || match inner {
            Some(it) => self.picked_under(it.children[it.queue.first()?.place()] as usize),
            None => leaf.map(|(leaf, _)| leaf),
        };
        debug_assert_eq!(*picked, by_walking());
        *picked
    }

    /// `node` and its ancestors, without the root.
    #[inline]
    fn path(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |node| Some(self.nodes[*node].parent as usize))
            .take_while(|node| *node != ROOT)
    }

    fn rank_of(&self, id: usize) -> Option<Rank> {
        let node = Some(&self.nodes[id]).filter(|node| node.is_ranked)?;
        self.nodes[node.parent as usize].inner.as_ref()?.queue.get(node.place as usize)
    }

    /// Only roles' ranks depend on the names at hand.
    fn rank_roles_below(&mut self, state: &ClusterState, parent: usize) {
        let Some(inner) = &self.nodes[parent].inner else { return };
        let has_children = |child: &u32| self.nodes[*child as usize].inner.is_some();
        let children = (inner.inner_children.clone())
            .unwrap_or_else(|| inner.children.iter().copied().filter(has_children).collect());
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

    #[inline]
    fn requeue_path(&mut self, state: &ClusterState, mut node: usize, holds_more: bool) {
        while node != ROOT {
            self.nodes[node].is_read &= !holds_more;
            self.requeue(state, node);
            node = self.nodes[node].parent as usize;
        }
    }

    #[inline(never)]
    fn requeue(&mut self, state: &ClusterState, id: usize) {
        self.steps += 1;
        let inner = self.nodes[id].inner.as_ref();
        let first = inner.and_then(|inner| Some(inner.children[inner.queue.first()?.place()]));
        let first = first.map(|child| self.nodes[child as usize].as_first());
        let parent = self.nodes[id].parent as usize;
        let has_rivals = |parent: u32| !self.has_one_top_role || parent as usize != ROOT;
        let keeps_sums = self.fairness == Fairness::Hdrf
            && parent != ROOT
            && has_rivals(self.nodes[parent].parent);
        let needs_share = has_rivals(parent as u32) || first.is_none();
        let Ok([node, Node { inner: Some(parent), .. }]) =
            self.nodes.get_disjoint_mut([id, parent])
        else {
            return;
        };
        let was_ranked = node.is_ranked;
        node.picked = first.map_or(node.leaf.map(|(leaf, _)| leaf), |first| first.picked);
        node.is_ranked = node.leaf.is_some() || first.is_some();
        if was_ranked && keeps_sums {
            node.contribute(parent, -1.0);
        }
        let place = node.place as usize;
        if !node.is_ranked || !needs_share {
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
            Fairness::Hdrf => node.rescale(first, &self.is_at_hand),
        };
        if keeps_sums {
            node.contribute(parent, 1.0);
        }
        parent.queue.set(place, Some(Rank::new(weighted_share, node.allocations, place)));
    }
}
