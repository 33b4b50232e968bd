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

use std::hint::cold_path;

use super::fractions::Fractions;
use super::layout::Source;
use super::queue::{Queue, Rank};
use super::shares::Shares;
use crate::allocator::{ClusterState, Fairness, FrameworkKey, Leaf, LeafKey, RoleKey};

const CYCLES_BETWEEN_NEWCOMER_TURNS: u64 = 10;
/// Adding this to a share and taking it off again leaves 44 binary places. Under `hdrf` shares are
/// rounded so, or sums in another order would not tie.
const ROUNDING: f64 = 256.0;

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

/// A leaf that takes part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Contender {
    pub leaf: LeafKey,
    pub framework: FrameworkKey,
    pub role: RoleKey,
    /// The one that stands for it.
    pub node: u32,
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
    /// Whether it needs a share. The only top-level role has no rival.
    pub has_rivals: bool,
    /// Whether its parent's share is worked out from its own.
    pub contributes: bool,
    /// The leaf that it stands for, while that takes part.
    pub leaf: Option<Contender>,
    pub inner: Option<Box<Inner>>,
    pub weight: f64,
    pub allocations: u64,
    real: Fractions,
    pub real_share: f64,
    /// Its vector times this is what it would have at a weighted share of 1. Zero if its share is.
    scale: f64,
}

#[derive(Default)]
pub struct Inner {
    pub source: Option<Source>,
    /// By place.
    pub children: Vec<Child>,
    /// The nodes of those that have children, if that is known.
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

/// What a node needs to know of a ranked child, without waiting for that one's memory.
#[derive(Clone, Copy, Default)]
pub struct Child {
    pub node: u32,
    /// The leaf that a pick there would reach.
    pub picked: Option<Contender>,
    /// That leaf's real share. A newcomer's is zero.
    picked_share: f64,
    /// Before rounding.
    weighted_share: f64,
}

impl Contender {
    pub fn of(state: &ClusterState, leaf: LeafKey, node: usize) -> Self {
        let &Leaf { framework, role, .. } = state.leaf_at(leaf);
        Self { leaf, framework, role, node: node as u32 }
    }
}

impl Inner {
    #[inline(always)]
    pub fn child(&self, rank: Rank) -> &Child {
        &self.children[rank.place()]
    }

    #[inline(always)]
    pub fn first(&self) -> Option<&Child> {
        Some(self.child(self.queue.first()?))
    }
}

impl Node {
    pub fn new(holder: Holder) -> Self {
        let inner = matches!(holder, Holder::Own(_)).then(Box::default);
        Self { holder, inner, weight: 1.0, ..Self::default() }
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
        let usable;
        let held = if fairness == Fairness::Hdrf && !unusable.is_empty() {
            usable = usage.held.less(unusable);
            &usable
        } else {
            &usage.held
        };
        self.real_share = shares.fill(&mut self.real, held);
        self.allocations = allocations;
    }

    /// Works out its vector and share under `hdrf`, and returns its weighted share.
    #[inline(always)]
    pub fn rescale(
        &mut self,
        own: &mut Child,
        first: Option<Child>,
        is_at_hand: &Fractions,
    ) -> f64 {
        own.picked_share = first.map_or(self.real_share, |first| first.picked_share);
        let mut share = own.picked_share;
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
        let rounded = share + ROUNDING - ROUNDING;
        (own.weighted_share, self.scale) =
            if rounded == 0.0 { (0.0, 0.0) } else { (self.weighted(share), self.weight / share) };
        self.weighted(rounded)
    }

    /// Most weights are 1. A division is slow, and every rank above this one would wait for it.
    #[inline(always)]
    fn weighted(&self, share: f64) -> f64 {
        if self.weight == 1.0 {
            return share;
        }
        cold_path();
        share / self.weight
    }

    /// Adds its vector to its parent's sums, or with a sign of -1 takes it out.
    #[inline(always)]
    pub fn contribute(&self, parent: &mut Inner, sign: f64) {
        if sign < 0.0 && parent.queue.len() == 1 {
            // Exactly nothing, whatever rounding has left behind.
            parent.scalable.clear();
            return parent.correction.clear();
        }
        let seen = self.inner.as_ref().map_or(&self.real, |inner| &inner.seen);
        let Inner { scalable, correction, .. } = parent;
        if self.scale == 0.0 {
            correction.update([seen, &self.real], |sum, [seen, real]| sum + sign * (seen - real));
        } else {
            scalable.update([seen], |sum, [seen]| sum + sign * self.scale * seen);
            correction.update([&self.real], |sum, [real]| sum - sign * real);
        }
    }
}
