//! One node of the fair order, and its share.
//!
//! Under `drf`, that is the dominant share of all that its subtree holds, as in Mesos.
//!
//! Under `hdrf` (Bhattacharya et al., SoCC 2013), the children that take part are each scaled down
//! to the lowest weighted share among them, the others count as they are, and only the names that
//! are being handed out are looked at. So a sibling's gpus cannot cost a team its cpus (MESOS-7385).
//!
//! A leaf that holds nothing would scale its role to zero, and a queue of such newcomers would
//! starve other roles. So a newcomer is ranked by its role's real holdings, but for one turn in ten
//! productive cycles.

use super::fractions::Fractions;
use super::layout::Source;
use super::queue::Queue;
use super::shares::Shares;
use crate::allocator::{ClusterState, Fairness, FrameworkKey, LeafKey, RoleKey};

const CYCLES_BETWEEN_NEWCOMER_TURNS: u64 = 10;
/// Shares are rounded to this grid under `hdrf`, so that sums in another order still tie.
const GRID: f64 = (1_u64 << 44) as f64;

/// Whose holdings a node stands for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Holder {
    #[default]
    Root,
    /// A role with one framework and no subroles needs no node below it, and stands for that leaf.
    Subtree(RoleKey),
    /// The frameworks directly in a role that also has subroles: Mesos's hidden child `role/.`.
    Own(RoleKey),
    Leaf(LeafKey),
}

#[derive(Default)]
pub struct Node {
    pub holder: Holder,
    pub parent: u32,
    /// Among its siblings, in name order.
    pub place: u32,
    /// Whether it is in its parent's queue: it, or a leaf below it, takes part.
    pub is_ranked: bool,
    /// Whether its holdings are known. They are read only when it is ranked.
    pub is_read: bool,
    /// The leaf that it stands for, while that takes part.
    pub leaf: Option<(LeafKey, FrameworkKey)>,
    pub inner: Option<Box<Inner>>,
    /// The leaf that a pick here would reach.
    pub picked: Option<LeafKey>,
    pub weight: f64,
    pub allocations: u64,
    real: Fractions,
    pub real_share: f64,
    share: f64,
    /// The real share of the leaf that a pick here would reach. A newcomer's is zero.
    picked_share: f64,
}

#[derive(Default)]
pub struct Inner {
    pub source: Option<Source>,
    /// Nodes, by place.
    pub children: Vec<u32>,
    /// Those of them that have children, if that is known.
    pub inner_children: Option<Vec<u32>>,
    pub queue: Queue,
    /// The count of productive cycles from which a newcomer below it has a turn. 0 if it has one now.
    pub newcomer_turn_at: u64,
    /// What it holds, as its parent sees it.
    seen: Fractions,
    /// Over the children that are scaled: what each would have at a weighted share of 1.
    scalable: Fractions,
    /// What to add to the real fractions to take the ranked children out, and put back the unscaled.
    correction: Fractions,
}

/// What a node needs to know of its first child.
#[derive(Clone, Copy)]
pub struct First {
    pub picked: Option<LeafKey>,
    weighted_share: f64,
    picked_share: f64,
}

impl Node {
    pub fn new(holder: Holder) -> Self {
        let inner = matches!(holder, Holder::Own(_)).then(Box::default);
        Self { holder, inner, weight: 1.0, ..Self::default() }
    }

    pub fn as_first(&self) -> First {
        let Self { picked, picked_share, .. } = *self;
        First { picked, weighted_share: self.share / self.weight, picked_share }
    }

    /// A row that has gone leaves it as it was: the node is about to lose its rank.
    #[inline(always)]
    pub fn read_holdings(&mut self, state: &ClusterState, shares: &Shares, fairness: Fairness) {
        self.is_read = true;
        let (usage, unusable, allocations) = match self.holder {
            Holder::Root => return,
            Holder::Leaf(key) => {
                let Some(leaf) = state.leaf_table().get(key) else { return };
                (&leaf.usage, &leaf.unusable, leaf.allocations)
            }
            Holder::Subtree(key) | Holder::Own(key) => {
                let Some(role) = state.role_tree().table.rows.get(key) else { return };
                if let Some(inner) = &mut self.inner {
                    let due = role.newcomer_turn + CYCLES_BETWEEN_NEWCOMER_TURNS;
                    let is_due = due <= state.role_tree().productive_cycles;
                    inner.newcomer_turn_at = if is_due { 0 } else { due };
                }
                let is_own = self.holder == Holder::Own(key);
                self.weight = if is_own { 1.0 } else { role.weight() };
                let account = if is_own { role.own() } else { &role.subtree };
                let mut tie_break = account.allocations;
                if let Some(standing) = state.standing(key, is_own) {
                    self.weight *= standing.factor;
                    tie_break = standing.tie_break(tie_break);
                }
                (&account.usage, &account.unusable, tie_break)
            }
        };
        let sum;
        let held = if usage.allocated.is_empty() && usage.claimed.is_empty() && unusable.is_empty()
        {
            &usage.offered
        } else {
            sum =
                if fairness == Fairness::Hdrf { usage.held().less(unusable) } else { usage.held() };
            &sum
        };
        self.real_share = shares.fill(&mut self.real, held);
        self.allocations = allocations;
    }

    /// Works out its vector and share under `hdrf`, and returns its weighted share.
    #[inline(always)]
    pub fn rescale(&mut self, first: Option<First>, is_at_hand: &Fractions) -> f64 {
        self.picked_share = first.map_or(self.real_share, |first| first.picked_share);
        let mut share = self.picked_share;
        if let (Some(inner), Some(first)) = (&mut self.inner, first) {
            let is_guarded = first.picked_share == 0.0 && inner.newcomer_turn_at > 0;
            let Inner { seen, scalable, correction, .. } = &mut **inner;
            match is_guarded {
                true => seen.update([&self.real], |_, [real]| real),
                false => seen.update(
                    [&self.real, correction, scalable],
                    |_, [real, correction, scalable]| {
                        real + (correction + first.weighted_share * scalable)
                    },
                ),
            }
            share = seen.largest_among(is_at_hand, share);
        }
        let on_grid = (share * GRID + 0.5) as i64 as f64 / GRID;
        self.share = if on_grid == 0.0 { 0.0 } else { share };
        on_grid / self.weight
    }

    /// Adds its vector to its parent's sums, or with a sign of -1 takes it out.
    #[inline(always)]
    pub fn contribute(&self, parent: &mut Inner, sign: f64) {
        if sign < 0.0 && parent.queue.len() == 1 {
            // Exactly nothing, whatever rounding has left behind.
            parent.scalable.clear();
            return parent.correction.clear();
        }
        let (scale, unscaled) =
            if self.share > 0.0 { (sign * self.weight / self.share, 0.0) } else { (0.0, sign) };
        let seen = self.inner.as_ref().map_or(&self.real, |inner| &inner.seen);
        parent.scalable.update([seen], |sum, [seen]| sum + scale * seen);
        parent
            .correction
            .update([seen, &self.real], |sum, [seen, real]| sum + (unscaled * seen - sign * real));
    }
}
