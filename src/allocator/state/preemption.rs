//! Telling tasks to stop, and keeping track of those that could be told, or have been.

use std::cmp::Reverse;

use imbl::{OrdMap, OrdSet, Vector};

use super::accounts::{Posting, Sign};
use crate::allocator::*;
use crate::resources::Resources;

/// Least harm first: the lowest priority, and then the youngest.
type Preemptible = OrdSet<(Priority, Reverse<Time>, TrackedTask)>;

#[derive(Clone, Default)]
pub(super) struct Preemptions {
    /// Whether the policy names a ground. If not, `by_role` is left empty.
    is_on: bool,
    pub is_outdated: bool,
    /// The preemptible tasks on open agents that are not stopping.
    by_role: OrdMap<RoleKey, Preemptible>,
    stopping: OrdSet<TrackedTask>,
    gangs: OrdMap<GangId, OrdSet<TrackedTask>>,
    /// Backfilled tasks, by when they must have ended.
    time_limits: OrdSet<(Time, TrackedTask)>,
    /// Since the last cycle's report.
    unreported: Vector<Victim>,
}

impl ClusterState {
    /// The roles that have a task which could be preempted, while the policy names a ground.
    pub(in crate::allocator) fn roles_with_preemptible_tasks(
        &self,
    ) -> impl Iterator<Item = RoleKey> {
        self.preemptions.by_role.keys().copied()
    }

    /// Those tasks of exactly this role: the lowest priority first, and then the youngest.
    pub(in crate::allocator) fn preemptible_tasks(
        &self,
        role: RoleKey,
    ) -> impl Iterator<Item = &TrackedTask> {
        self.preemptions.by_role.get(&role).into_iter().flatten().map(|(.., held)| held)
    }

    /// Those that are preempting, or whose command is being stopped.
    pub fn stopping_tasks(&self) -> impl Iterator<Item = &TrackedTask> {
        self.preemptions.stopping.iter()
    }

    pub fn tasks_of_gang(&self, gang: GangId) -> impl Iterator<Item = &TrackedTask> {
        self.preemptions.gangs.get(&gang).into_iter().flatten()
    }

    /// Tells the task to stop within the policy's grace, unless it has been told.
    pub(in crate::allocator) fn preempt(
        &mut self,
        task: &Task,
        (ground, claimant): (Ground, Option<Claimant>),
        now: Time,
    ) {
        let owner = self.frameworks.named(&task.framework);
        let held = owner.and_then(|owner| owner.tasks.get(&task.id));
        let Some(held) = held.filter(|held| held.task.preemption.is_none()).cloned() else {
            return;
        };
        let grace = self.config.policy.reclaim.grace;
        let preemption = Preemption { ground, stop_by: now + grace, claimant };
        self.advance_task(&held, self.task_state(&held), &TaskEvent::Preempt(preemption));
        // An agent ends a run at its own time limit, and then it has failed, and is not run again.
        let is_ending = ground == Ground::TimeLimit && task.time_limit() == task.terms.time_limit;
        if let Some((_, leaf)) = held.place.filter(|_| task.run.is_some() && !is_ending) {
            let stop = TaskEvent::StopWithin(StopReason::Preempted, grace);
            self.change_task(self.leaves[leaf].framework, &task.id, stop).ok();
        }
        if let Some((_, leaf)) = held.place {
            self.roles.table[self.leaves[leaf].role].counters.preemptions[ground as usize] += 1;
        }
        self.preemptions.unreported.push_back(Victim::of(task, ground));
    }

    pub(in crate::allocator) fn take_victims(&mut self) -> Vec<Victim> {
        // Nearly always, and then no cycle pays for the iterator.
        if self.preemptions.unreported.is_empty() {
            return Vec::new();
        }
        std::mem::take(&mut self.preemptions.unreported).into_iter().collect()
    }

    pub(super) fn next_overrun(&self) -> Option<Time> {
        self.preemptions.time_limits.get_min().map(|(end, _)| *end + Period::millis(1))
    }

    /// Preempts the backfilled tasks that have overrun, whatever the policy.
    pub(super) fn preempt_overruns(&mut self, now: Time) {
        while self.next_overrun().is_some_and(|due| due <= now)
            && let Some((_, held)) = self.preemptions.time_limits.remove_min()
        {
            let first = held.place.and_then(|(agent, _)| self.agents[agent].claim_parts().first());
            let claimant = first.and_then(|part| self.claim(part.rank)).map(PlacedClaim::claimant);
            self.preempt(&held.task, (Ground::TimeLimit, claimant), now);
        }
    }

    /// Adds a task that holds resources to the lists that it belongs in, or takes it out of them.
    pub(super) fn list_task(&mut self, sign: Sign, held: &TrackedTask) {
        let (task, lists) = (&held.task, &mut self.preemptions);
        if let Some(gang) = task.terms.gang {
            sign.apply_under(&mut lists.gangs, gang.id, held.clone());
        }
        if task.is_stopping() {
            return sign.apply_to_set(&mut lists.stopping, held.clone());
        }
        if let Some(limit) = task.terms.time_limit.filter(|_| task.terms.is_backfilled) {
            sign.apply_to_set(&mut lists.time_limits, (task.launched_at + limit, held.clone()));
        }
        if held.place.is_some_and(|(agent, _)| self.agents[agent].is_open) {
            self.list_if_preemptible(sign, held);
        }
    }

    /// For a task on an open agent.
    pub(super) fn list_if_preemptible(&mut self, sign: Sign, held: &TrackedTask) {
        let is_needed = self.preemptions.is_on || self.roles.loans.are_possible();
        let (task, Some((_, leaf))) = (&held.task, held.place.filter(|_| is_needed)) else {
            return;
        };
        let role = self.leaves[leaf].role;
        if !task.can_be_preempted(|| self.roles.is_preemptible(role)) {
            return;
        }
        if self.preemptions.is_on {
            let entry = (task.terms.priority, Reverse(task.launched_at), held.clone());
            sign.apply_under(&mut self.preemptions.by_role, role, entry);
            if sign == Sign::Plus && self.planning.is_watching {
                self.planning.note_due(self.matures_at(task));
            }
        }
        self.post_backing(sign, role, &task.resources);
    }

    /// A preemptible offer backs loans as its tasks will.
    #[inline]
    pub(super) fn post_offer_as_backing(&mut self, sign: Sign, offer: &Offer, part: &Resources) {
        if self.roles.loans.are_possible() {
            let role = self.leaves[offer.leaf].role;
            if offer.terms.preemptible || self.roles.is_preemptible(role) {
                self.post_backing(sign, role, part);
            }
        }
    }

    /// Lists the preemptible tasks afresh, if the configuration has changed which they are or whether
    /// anything needs to know.
    pub(super) fn follow_configuration(&mut self) {
        let is_on = !self.config.policy.reclaim.grounds.is_empty();
        let is_outdated = std::mem::take(&mut self.preemptions.is_outdated);
        if std::mem::replace(&mut self.preemptions.is_on, is_on) == is_on && !is_outdated {
            return;
        }
        self.preemptions.by_role.clear();
        self.roles.loans.forget_backing();
        if !self.preemptions.is_on && !self.roles.loans.are_possible() {
            return;
        }
        let agents = self.agents.rows.clone();
        for (_, agent) in agents.iter().filter(|(_, agent)| agent.is_open) {
            agent.tasks.iter().for_each(|held| self.list_if_preemptible(Sign::Plus, held));
        }
        for (_, offer) in self.offers.clone().from(0) {
            self.post_offer_as_backing(Sign::Plus, offer, &offer.resources);
        }
    }

    /// On a fork: takes the task off its agent and out of the accounts, as if it had stopped.
    pub(in crate::allocator) fn assume_gone(&mut self, held: &TrackedTask) {
        self.assume(Sign::Minus, held);
    }

    /// Undoes [`Self::assume_gone`].
    pub(in crate::allocator) fn assume_spared(&mut self, held: &TrackedTask) {
        self.assume(Sign::Plus, held);
    }

    /// On a fork: the task no longer counts for its role, but still holds its place.
    pub(in crate::allocator) fn assume_uncounted(&mut self, held: &TrackedTask) {
        if let Some((_, leaf)) = held.place {
            self.post(Posting::of_task(Sign::Minus, &held.task), leaf);
        }
    }

    fn assume(&mut self, sign: Sign, held: &TrackedTask) {
        let Some(place @ (agent, _)) = held.place else { return };
        self.transfer(Posting::of_task(sign, &held.task), place, |state| {
            sign.apply_to_set(&mut state.agents[agent].tasks, held.clone());
        });
        self.list_task(sign, held);
    }

    fn post_backing(&mut self, sign: Sign, role: RoleKey, resources: &Resources) {
        if self.roles.loans.are_possible() {
            self.roles.edit_backing(role, |backing| sign.apply(backing, &resources.plain()));
        }
    }
}
