//! The fair order: whose turn it is.
//!
//! It is a tree like that of the roles. Each node keeps the children that take part sorted, so a
//! pick walks down the fronts of the queues, and a change re-sorts one path. It is kept from cycle
//! to cycle, and catches up on what has changed only when it is used.

mod fractions;
mod layout;
mod node;
mod queue;
mod ranking;
mod shares;

use std::collections::BTreeSet;

pub use self::fractions::Fractions;
use self::layout::NodeIds;
use self::node::{Child, Contender, Holder, Inner, Node};
use self::queue::Rank;
pub use self::shares::Shares;
use crate::allocator::table::{SlotSet, grown_to};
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
    has_one_top_role: bool,
    nodes: Vec<Node>,
    ids: NodeIds,
    /// By slot, each leaf and the node that stands for it.
    seats: Vec<Option<(LeafKey, u32)>>,
    stale_leaves: SlotSet,
    stale_roles: SlotSet,
    /// Nodes, by the count of productive cycles at which their newcomers get a turn.
    newcomer_turns: BTreeSet<(u64, usize)>,
    /// Since it was built.
    pub steps: u64,
}

impl Order {
    /// The leaf in `slot` may have begun or ceased to take part.
    #[inline]
    pub fn mark_leaf(&mut self, slot: usize) {
        self.stale_leaves.insert(slot);
    }

    /// These hold more or less, which is news only to an order that has been in use.
    pub fn mark_holders(&mut self, leaves: &SlotSet, roles: &SlotSet) {
        if !self.nodes.is_empty() {
            self.stale_leaves.extend(leaves.iter());
            self.stale_roles.extend(roles.iter());
        }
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
            let seated = self.seats.get(slot).copied().flatten().map(|(leaf, _)| leaf);
            if seated != leaf_in(slot) {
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
        self.seat(leaf.slot()).is_some_and(|node| self.nodes[node].leaf.is_some())
    }

    #[inline]
    pub fn set(&mut self, state: &ClusterState, leaf: LeafKey, takes_part: bool) {
        let node = match self.seat(leaf.slot()) {
            _ if takes_part => self.node_for(state, leaf),
            Some(node) => node,
            None => return,
        };
        if self.note_part(state, node, leaf, takes_part) || takes_part && !self.nodes[node].is_read
        {
            self.requeue_path(state, node, false);
        }
    }

    /// Takes note of an offer to `leaf`, which the state has already.
    #[inline(always)]
    pub fn charge(&mut self, state: &ClusterState, leaf: LeafKey, takes_part: bool) {
        let node = self.node_for(state, leaf);
        self.note_part(state, node, leaf, takes_part);
        self.requeue_path(state, node, true);
    }

    /// The leaf whose turn it is.
    #[inline(always)]
    pub fn pick(&self) -> Option<LeafKey> {
        self.picked_under(self.nodes[ROOT].inner.as_ref()?.first()?)
    }

    /// The same, but those that are `unable` are skipped where taking them out could not change
    /// anyone's rank, which is much cheaper. Elsewhere they may still be picked.
    #[inline(always)]
    pub fn pick_but(&mut self, unable: impl Fn(LeafKey, FrameworkKey) -> bool) -> Option<LeafKey> {
        let (rivals, _) = self.first_rivals()?;
        let Inner { queue, children, .. } = self.nodes[rivals].inner.as_deref_mut()?;
        let is_able = |child: &Child| {
            !child.picked.is_some_and(|it| it.node == child.node && unable(it.leaf, it.framework))
        };
        let first = children[queue.first_that(|rank| is_able(&children[rank.place()]))?.place()];
        self.picked_under(&first)
    }

    /// Prefetches what it takes to charge the leaf whose turn is likely to come after this one, and
    /// returns that leaf.
    #[inline(always)]
    pub fn prefetch_next(&self, state: &ClusterState) -> Option<LeafKey> {
        let (_, rivals) = self.first_rivals()?;
        let Contender { leaf, role, node, .. } =
            rivals.child(rivals.queue.likely_second()?).picked?;
        prefetch(&self.nodes[node as usize]);
        self.seats.get(leaf.slot()).into_iter().for_each(prefetch);
        state.leaf_table().prefetch_start(leaf, Leaf::HOT_BYTES);
        state.role_tree().table.rows.prefetch_start(role, Role::HOT_BYTES);
        Some(leaf)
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
        let node = &self.nodes[roles.iter().filter_map(ranks_down_to).min()?.1];
        let parent = self.nodes[node.parent as usize].inner.as_ref()?;
        self.picked_under(&parent.children[node.place as usize])
    }

    /// Whether it holds nothing.
    #[inline(always)]
    pub fn is_newcomer(&self, leaf: LeafKey) -> bool {
        self.seat(leaf.slot()).is_some_and(|node| self.nodes[node].real_share == 0.0)
    }

    /// The roles whose turn an offer to the newcomer would use up.
    pub fn newcomer_turns(&self, newcomer: LeafKey) -> impl Iterator<Item = RoleKey> {
        let above =
            self.seat(newcomer.slot()).map_or(ROOT, |node| self.nodes[node].parent as usize);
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
        stale_leaves.extend(self.nodes.iter().filter_map(|node| Some(node.leaf?.leaf.slot())));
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
    fn seat(&self, slot: usize) -> Option<usize> {
        self.seats.get(slot)?.map(|(_, node)| node as usize)
    }

    /// Lays it out if it has to be.
    #[inline(always)]
    fn node_for(&mut self, state: &ClusterState, leaf: LeafKey) -> usize {
        if let Some(node) = self.seat(leaf.slot()).filter(|node| !self.is_outgrown(state, *node)) {
            return node;
        }
        let node = self.lay_out_leaf(state, leaf);
        *grown_to(&mut self.seats, leaf.slot()) = Some((leaf, node as u32));
        node
    }

    /// Returns whether it is news that the leaf takes part, or does not.
    #[inline(always)]
    fn note_part(
        &mut self,
        state: &ClusterState,
        id: usize,
        leaf: LeafKey,
        takes_part: bool,
    ) -> bool {
        let node = &mut self.nodes[id];
        let is_news = node.leaf.is_some() != takes_part;
        if is_news {
            node.leaf = takes_part.then(|| Contender::of(state, leaf, id));
        }
        is_news
    }

    /// Takes out the leaf that was in `slot`, and forgets its seat.
    fn forget(&mut self, state: &ClusterState, slot: usize) {
        let Some((leaf, node)) = self.seats.get_mut(slot).and_then(Option::take) else { return };
        if self.nodes[node as usize].leaf.take_if(|it| it.leaf == leaf).is_some() {
            self.requeue_path(state, node as usize, false);
        }
    }

    /// The highest node that has a choice among its children, or else the lowest that has any.
    #[inline(always)]
    fn first_rivals(&self) -> Option<(usize, &Inner)> {
        let (mut id, mut parent) = (ROOT, self.nodes[ROOT].inner.as_ref()?);
        while parent.queue.len() == 1
            && let only = parent.first()?.node as usize
            && let Some(inner) = &self.nodes[only].inner
        {
            (id, parent) = (only, inner);
        }
        Some((id, parent))
    }

    #[inline(always)]
    fn picked_under(&self, child: &Child) -> Option<LeafKey> {
        let node = || &self.nodes[child.node as usize];
        let first = || node().inner.as_ref()?.first();
        debug_assert_eq!(child.picked, first().map_or(node().leaf, |first| first.picked));
        Some(child.picked?.leaf)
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
}
