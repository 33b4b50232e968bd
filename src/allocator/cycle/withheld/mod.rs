//! Keeping account of why what is free was left free.
//!
//! A cycle assesses the agents that have changed, and the others only if something that their reasons
//! rest on has. That can be all of them, so a triggered cycle takes on a few, and a timed or requested
//! one the rest. The amounts are always those of now.

mod assess;
mod near_limits;

use self::assess::{Grounds, Interest};
use self::near_limits::NearLimits;
use super::demand::{Demand, ScopeId};
use super::placement::AttributeIndex;
use super::{FREE_COMPARISONS, MOST_COMPARISONS};
use crate::allocator::table::{Row, SlotSet, grown_to};
use crate::allocator::{Agent, ClusterState, Reason, RoleKey, Stage, Trigger, Withheld};
use crate::resources::{Bounds, Quantities};

/// How many unchanged agents a triggered cycle assesses again.
const REASSESSED_IN_PASSING: usize = 256;

#[derive(Default)]
pub struct WithheldAccount {
    grounds: Grounds,
    near_limits: NearLimits,
    could_headroom_cut: bool,
    changed: SlotSet,
    outdated: SlotSet,
    /// These two are put into `outdated` only when that is empty, which spares a busy cluster the work.
    are_all_outdated: bool,
    are_particular_outdated: bool,
    /// Agents that had something free when they were assessed, and are not waiting in `outdated`.
    with_leftovers: SlotSet,
    /// The same, of those with filters or reservations, whose reasons rest on single leaves.
    particular: SlotSet,
    /// Whether matching an agent with every want costs too little to count.
    is_cheap: bool,
    pub steps: u64,
}

impl WithheldAccount {
    #[inline]
    pub fn mark(&mut self, slot: usize) {
        self.changed.insert(slot);
    }

    #[inline(always)]
    pub fn mark_fuller(&mut self, slot: usize, agent: &Agent) {
        match agent.withheld.is_none() && agent.free.is_empty() {
            true => self.changed.skip(slot),
            false => self.changed.insert(slot),
        }
    }

    /// These consume more or less.
    pub fn mark_roles(&mut self, slots: &SlotSet) {
        self.near_limits.stale.extend(slots.iter());
    }

    /// For new demand, with other numbers for its scopes.
    pub fn mark_all(&mut self) {
        self.grounds.interests.clear();
        self.near_limits = NearLimits::default();
        self.are_all_outdated = true;
    }

    /// Finds the agents whose reasons the changes in demand and quota have outdated.
    pub fn note_demand(
        &mut self,
        state: &ClusterState,
        demand: &mut Demand,
        attributes: &mut AttributeIndex,
        largest: &Quantities,
    ) {
        let has_quotas = !state.config().quotas.is_empty();
        let could_have_cut = self.could_headroom_cut;
        self.could_headroom_cut = state.quotas().could_headroom_cut(largest);
        let have_cuts_changed = has_quotas && self.near_limits.update(state.role_tree(), largest)
            || self.could_headroom_cut
            || could_have_cut;
        let scopes = &demand.scopes;
        let ids: Vec<_> =
            if have_cuts_changed { scopes.ids().collect() } else { scopes.changed().collect() };
        let mut is_cut = has_quotas && !state.totals().reserved.is_empty();
        for id in ids {
            let interest = self.interest_of(state, demand, id, largest);
            is_cut |= interest.as_ref().is_some_and(|it| !it.by_limits_and_headroom.is_empty());
            if std::mem::replace(grown_to(&mut self.grounds.interests, id), interest)
                == self.grounds.interests[id]
            {
                continue;
            }
            match &scopes[id].pins {
                _ if self.are_all_outdated => {}
                Some(pins) => self.outdated.extend(attributes.with_any(state, pins)),
                None => self.are_all_outdated = true,
            }
        }
        demand.scopes.sweep();
        self.is_cheap = demand.costs_at_most(FREE_COMPARISONS);
        let gpu_reserve = state.quotas().gpu_reserve().map(|reserve| reserve.within(largest));
        let cluster_wide = (nobody(state, demand), gpu_reserve);
        self.are_all_outdated |= cluster_wide != self.grounds.cluster_wide;
        self.grounds.cluster_wide = cluster_wide;
        self.are_particular_outdated |=
            std::mem::take(&mut demand.has_particular_changes) || is_cut;
    }

    /// Whether [`Self::assess`] might do anything, so that an idle cycle need not call it.
    pub fn has_work(&self) -> bool {
        !self.changed.is_empty()
            || !self.outdated.is_empty()
            || self.are_all_outdated
            || self.are_particular_outdated
    }

    pub fn assess(&mut self, state: &mut ClusterState, demand: &Demand, trigger: Trigger) {
        let most = if trigger == Trigger::Tick { usize::MAX } else { REASSESSED_IN_PASSING };
        let (mut spent, mut reassessed) = (0, 0..most);
        if self.outdated.is_empty() {
            self.find_outdated();
        }
        let mut changed = Vec::new();
        self.changed.drain_sorted(|slot| {
            self.outdated.skip(slot);
            changed.extend(state.agent_table().rows.at(slot).map(|(key, _)| key));
        });
        for (at, key) in changed.iter().enumerate() {
            state.agent_table().rows.prefetch_ahead(&changed, at, Agent::prefetch_parts);
            self.assess_one(state, demand, key.slot(), &mut spent);
        }
        while spent <= MOST_COMPARISONS
            && let Some(slot) = reassessed.next().and_then(|_| self.next_outdated())
        {
            self.assess_one(state, demand, slot, &mut spent);
        }
    }

    fn next_outdated(&mut self) -> Option<usize> {
        self.outdated.pop().or_else(|| {
            self.find_outdated();
            self.outdated.pop()
        })
    }

    fn find_outdated(&mut self) {
        let are_particular_outdated = std::mem::take(&mut self.are_particular_outdated);
        if std::mem::take(&mut self.are_all_outdated) {
            std::mem::swap(&mut self.outdated, &mut self.with_leftovers);
        } else if are_particular_outdated {
            std::mem::swap(&mut self.outdated, &mut self.particular);
        }
    }

    #[inline]
    fn assess_one(
        &mut self,
        state: &mut ClusterState,
        demand: &Demand,
        slot: usize,
        spent: &mut usize,
    ) {
        let row = state.agent_table().rows.at(slot);
        let is_particular = row.is_some_and(|(_, agent)| {
            !agent.free.is_empty() && (!agent.free.is_simple() || agent.declines.is_some())
        });
        if is_particular {
            self.particular.insert(slot);
        }
        let Some((key, agent)) = row.filter(|(_, it)| !it.free.is_empty() || it.withheld.is_some())
        else {
            return;
        };
        self.steps += 1;
        self.with_leftovers.insert(slot);
        let mut withheld = Withheld::default();
        if *spent <= MOST_COMPARISONS {
            if !self.is_cheap {
                *spent += demand.cost_of(agent).saturating_sub(FREE_COMPARISONS);
            }
            self.grounds.assess(state, demand, agent, &mut withheld);
        } else {
            // Its turn to be visited has not come either.
            withheld.add(Reason::Eligible, agent.free.sum());
            self.outdated.insert(slot);
        }
        state.set_withheld(key, withheld);
    }

    /// `None` once the scope has no wants.
    fn interest_of(
        &mut self,
        state: &ClusterState,
        demand: &Demand,
        id: ScopeId,
        largest: &Quantities,
    ) -> Option<Interest> {
        let scope = Some(&demand.scopes[id]).filter(|scope| !scope.is_empty())?;
        let (mut by_limits, mut by_both) = (largest.clone(), largest.clone());
        let allowance_of = |role| state.quotas().allowance_under(role, largest, Stage::Guarantee);
        let near = self.near_limits.roles().filter(|_| !self.could_headroom_cut);
        let is_clear =
            |role: &Option<RoleKey>| allowance_of(*role).by_limits_and_headroom == *largest;
        debug_assert!(near.is_none_or(|near| {
            scope
                .quotas
                .keys()
                .all(|role| role.is_some_and(|it| near.contains(&it)) || is_clear(role))
        }));
        let roles: &mut dyn Iterator<Item = Option<RoleKey>> = match near {
            Some(near) if near.len() < scope.quotas.len() => {
                &mut near.iter().map(|role| Some(*role)).filter(|it| scope.quotas.contains_key(it))
            }
            _ => &mut scope.quotas.keys().copied(),
        };
        for role in roles {
            self.steps += 1;
            let allowance = allowance_of(role);
            by_limits = by_limits.lesser(&allowance.by_limits());
            by_both = by_both.lesser(&allowance.by_limits_and_headroom);
            if !by_limits.overlaps(&demand.names_with_quota) {
                break;
            }
        }
        let cut_by = |allowed: Quantities| -> Bounds {
            largest.less(&allowed).names().map(|name| (name, allowed.get(name))).collect()
        };
        Some(Interest {
            revocable: scope.revocable > 0,
            by_limits: cut_by(by_limits),
            by_limits_and_headroom: cut_by(by_both),
        })
    }
}

/// The reason for an agent that no want allows.
fn nobody(state: &ClusterState, demand: &Demand) -> Option<Reason> {
    let is_suppressed = || {
        let mut leaves = state.leaf_table().iter();
        leaves.any(|(_, leaf)| leaf.subscribed && state.framework_at(leaf.framework).reachable)
    };
    Some(match demand.scopes.is_empty() {
        false => Reason::Constraints,
        true if is_suppressed() => Reason::Suppressed,
        true => Reason::NoDemand,
    })
}
