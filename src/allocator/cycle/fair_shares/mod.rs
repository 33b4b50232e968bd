//! Helping a leaf that stays behind its fair share.
//!
//! The fair order is right if what comes free can be pooled. But it comes free in pieces, and a leaf
//! with small tasks takes those that one with large tasks cannot use, and so keeps more than its share
//! for good. So under `hdrf`, every few cycles each leaf's share is worked out as if the cluster were
//! one agent. A leaf that has not reached it for a while goes first, the furthest behind before the others.
//! Under a `usage_half_life`, one whose role has used more than its part is behind by design.
//!
//! That needs to know what everyone wants. It is left out where that is unknown or constrained, and
//! among so many leaves that it would take long.

mod filling;

use self::filling::{Claimant, fill};
use super::demand::Demand;
use super::order::Shares;
use crate::allocator::{ClusterState, Fairness, Leaf, LeafKey, Policy, Trigger};
use crate::resources::Quantities;

const MOST_LEAVES: usize = 64;
/// These count cycles whose offers launched a task.
const CYCLES_BETWEEN_FILLINGS: u64 = 10;
const CYCLES_BEHIND: u64 = 3;
const CYCLES_CONTENT: u64 = 400;

#[derive(Default)]
pub struct FairShares {
    shares: Shares,
    /// Every leaf that held or wanted anything at the last filling.
    standings: Vec<Standing>,
    /// The leaves that go first, with their fair shares.
    behind: Vec<(LeafKey, f64)>,
    filled_at: u64,
}

struct Standing {
    leaf: LeafKey,
    fair_share: f64,
    reached_at: u64,
    /// The share of its tasks when last looked at, and whether that has risen since the last filling.
    share: f64,
    has_grown: bool,
}

impl FairShares {
    /// The shares are out of date once somebody new wants something.
    pub fn note_leaf(&mut self, state: &ClusterState, slot: usize) {
        if let Some((key, _)) = state.leaf_table().at(slot)
            && !self.standings.is_empty()
            && self.standing(key).is_none()
        {
            self.standings.clear();
        }
    }

    pub fn update(
        &mut self,
        state: &ClusterState,
        policy: &Policy,
        demand: &Demand,
        trigger: Trigger,
    ) {
        let now = state.role_tree().productive_cycles;
        if trigger == Trigger::Tick && now >= self.filled_at + CYCLES_BETWEEN_FILLINGS {
            self.shares = Shares::new(state, policy);
            let is_in_use = policy.fairness == Fairness::Hdrf;
            self.standings =
                is_in_use.then(|| self.fill(state, demand)).flatten().unwrap_or_default();
            self.filled_at = now;
        }
        self.behind.clear();
        for standing in &mut self.standings {
            let Some(leaf) = state.leaf_table().get(standing.leaf) else { continue };
            let share = self.shares.dominant(&leaf.usage.allocated);
            standing.has_grown |= share > std::mem::replace(&mut standing.share, share);
            if share >= standing.fair_share {
                standing.reached_at = now;
            } else if now >= standing.reached_at + CYCLES_BEHIND
                && !state.has_used_more_than_its_part(leaf.role)
            {
                self.behind.push((standing.leaf, standing.fair_share));
            }
        }
    }

    pub fn is_anyone_behind(&self) -> bool {
        !self.behind.is_empty()
    }

    pub fn furthest_behind(
        &self,
        state: &ClusterState,
        is_in_play: impl Fn(LeafKey) -> bool,
    ) -> Option<LeafKey> {
        let parts =
            self.behind.iter().filter(|(leaf, _)| is_in_play(*leaf)).map(|&(key, fair_share)| {
                let leaf = state.leaf_at(key);
                (key, self.shares.dominant(&leaf.usage.held.less(&leaf.unusable)) / fair_share)
            });
        let (leaf, part) = parts.min_by(|(_, a), (_, b)| a.total_cmp(b))?;
        (part < 1.0).then_some(leaf)
    }

    fn standing(&self, leaf: LeafKey) -> Option<&Standing> {
        self.standings.iter().find(|standing| standing.leaf == leaf)
    }

    fn fill(&self, state: &ClusterState, demand: &Demand) -> Option<Vec<Standing>> {
        let counts = |(key, leaf): &(LeafKey, &Leaf)| {
            demand.of_leaf(*key).is_some() || !leaf.usage.is_empty()
        };
        let leaves: Vec<_> =
            state.leaf_table().iter().filter(counts).take(MOST_LEAVES + 1).collect();
        if leaves.len() > MOST_LEAVES
            || demand.scopes.ids().any(|id| demand.scopes[id].comparisons > 0)
        {
            return None;
        }
        let claimants = leaves.iter().map(|(key, _)| self.claimant(state, *key));
        let fair_shares = fill(state, &self.shares, claimants.collect::<Option<_>>()?);
        let now = state.role_tree().productive_cycles;
        let standing = |((key, leaf), fair_share): ((LeafKey, &Leaf), f64)| Standing {
            leaf: key,
            fair_share,
            reached_at: self.standing(key).map_or(now, |earlier| earlier.reached_at),
            share: self.shares.dominant(&leaf.usage.allocated),
            has_grown: false,
        };
        Some(leaves.into_iter().zip(fair_shares).map(standing).collect())
    }

    /// `None` if there is no telling what it wants.
    fn claimant(&self, state: &ClusterState, key: LeafKey) -> Option<Claimant> {
        let leaf = state.leaf_at(key);
        let (running, now) = (&leaf.usage.allocated, state.role_tree().productive_cycles);
        let mut wanted = running.clone();
        for request in
            state.framework_at(leaf.framework).requests.values().filter(|it| it.leaf == key)
        {
            let first = request.spec.alternatives.alternatives().first()?;
            wanted += &first.quantities().times(request.spec.count.into());
        }
        let content = leaf.content.as_deref().filter(|content| {
            now < content.at + CYCLES_CONTENT && content.with.covers(running) && !running.is_empty()
        });
        let is_bounded = !leaf.takes_unrequested || content.is_some();
        if let Some(content) = content.filter(|_| leaf.takes_unrequested) {
            wanted = wanted.greater(&content.with);
        }
        // What it has by right, or is not going to give up, is not for others to share.
        let mut path = state.role_tree().path(leaf.role);
        let keeps_it = self
            .standing(key)
            .is_some_and(|standing| !standing.has_grown && standing.share > standing.fair_share)
            || path.any(|(_, role)| role.guarantee_sums.is_some() || !role.reserved.is_empty());
        let kept = if keeps_it { running.clone() } else { Quantities::NONE };
        (is_bounded || !wanted.is_empty()).then_some(Claimant {
            role: leaf.role,
            kept,
            wanted,
            is_bounded,
        })
    }
}
