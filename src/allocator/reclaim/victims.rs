//! Choosing victims, with the least harm.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;

use super::Deserved;
use super::grounds::{Rule, Taken};
use crate::allocator::cycle::Shares;
use crate::allocator::*;
use crate::resources::{Quantities, RoleName};

/// A task that could be preempted. It stands for all the tasks that would go with it.
#[derive(Clone)]
pub struct Target {
    pub held: TrackedTask,
    pub role: RoleKey,
    /// On all agents.
    pub amounts: Quantities,
    pub harm: Harm,
}

/// The least is the best, field by field.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Harm {
    pub takes_below_deserved: bool,
    /// How far its priority is above the lowest that could be preempted in its role.
    priority: u32,
    /// Dominant share times run time.
    work_lost: f64,
}

/// What a request cannot preempt, by the reason.
#[derive(Debug, Default)]
pub struct Spared {
    pub not_preemptible: Quantities,
    pub too_young: Quantities,
    /// Or within a guarantee, or of no lower priority.
    pub within_share: Quantities,
}

/// Chooses for one request, on one ground.
#[derive(Clone, Copy)]
pub struct Chooser<'a> {
    pub rule: Rule<'a>,
    pub shares: &'a Shares,
}

impl Harm {
    pub fn of(targets: &[Target]) -> Self {
        targets.iter().fold(Self::default(), |sum, Target { harm, .. }| Self {
            takes_below_deserved: sum.takes_below_deserved || harm.takes_below_deserved,
            priority: sum.priority.max(harm.priority),
            work_lost: sum.work_lost + harm.work_lost,
        })
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        self.partial_cmp(other).unwrap_or(Ordering::Equal)
    }
}

impl Target {
    pub fn tasks(&self, state: &ClusterState) -> Vec<TrackedTask> {
        members(state, &self.held).cloned().collect()
    }
}

impl Chooser<'_> {
    /// `None` unless the task is preemptible, old enough, and outranked.
    pub fn target(&self, held: &TrackedTask) -> Option<Target> {
        let (state, task) = (self.rule.state, &held.task);
        let role = state.leaf_at(held.place?.1).role;
        // A gang's tasks have the same terms. Those of a pod may have come from different offers.
        let may_go_too = |other: &TrackedTask| {
            state.is_preemptible(&other.task) && self.may_go(&other.task, role)
        };
        if !(self.could_go_alone(held) && state.pod_of(task).into_iter().flatten().all(may_go_too))
        {
            return None;
        }
        let each = members(state, held).map(|member| member.task.resources.sum());
        let amounts = each.fold(Quantities::NONE, |sum, part| sum.plus(part));
        let lowest = state.preemptible_tasks(role).next().unwrap_or(held).task.terms.priority;
        let run_time = state.now().since(task.launched_at).as_millis() + 1;
        let harm = Harm {
            takes_below_deserved: false,
            priority: task.terms.priority.0.abs_diff(lowest.0),
            work_lost: self.shares.dominant(&amounts) * run_time as f64,
        };
        Some(Target { held: held.clone(), role, amounts, harm })
    }

    fn could_go_alone(&self, held: &TrackedTask) -> bool {
        let state = self.rule.state;
        held.place.map(|(_, leaf)| state.leaf_at(leaf).role).is_some_and(|role| {
            held.task.can_be_preempted(|| state.role_tree().is_preemptible(role))
                && self.may_go(&held.task, role)
        })
    }

    fn may_go(&self, task: &Task, role: RoleKey) -> bool {
        self.rule.state.matures_at(task) <= self.rule.state.now() && self.rule.outranks(task, role)
    }

    /// The target with its harm made exact, if it may be taken for `lack`.
    pub fn admit(&self, target: &Target, lack: &Quantities, taken: &Taken) -> Option<Target> {
        let names = self.rule.names_against(target.role)?;
        let (holding, lack) = ((target.role, &target.amounts), lack.only(|name| names.has(name)));
        self.rule.can_give_up(holding, &lack, taken).then(|| {
            let takes_below_deserved = !self.rule.keeps_what_it_deserves(holding, &lack, taken);
            Target { harm: Harm { takes_below_deserved, ..target.harm }, ..target.clone() }
        })
    }

    /// Victims that free `lack` on the agent, for `claimant`. None of them could be spared.
    pub fn on_agent(
        &self,
        agent: &Agent,
        claimant: &RoleName,
        lack: &Quantities,
    ) -> Option<Vec<Target>> {
        let mut targets: Vec<(Target, Quantities)> = Vec::new();
        let mut seen = FxHashSet::default();
        let usable = |it: &TrackedTask| it.task.resources.usable_for_claim(claimant);
        for held in &agent.tasks {
            let is_new = !seen.contains(&(&held.task.framework, &held.task.id));
            let may_help = usable(held).sum().overlaps(lack) || held.task.is_under_an_executor();
            if !(is_new && may_help && self.could_go_alone(held)) {
                continue;
            }
            // The verdict on one member of a gang or a pod is that on all.
            let mut frees = Quantities::NONE;
            for member in members(self.rule.state, held).filter(|it| it.task.agent == *agent.id()) {
                frees += usable(member).sum();
                seen.extend((member != held).then_some((&member.task.framework, &member.task.id)));
            }
            targets.extend(self.target(held).map(|target| (target, frees)));
        }
        targets.sort_by(|(a, _), (b, _)| a.harm.compare(&b.harm));
        let (mut chosen, mut freed, mut taken) = (Vec::new(), Quantities::NONE, Taken::default());
        for may_take_below in [false, true] {
            targets.retain(|(target, frees)| {
                let admitted =
                    frees.overlaps(&lack.less(&freed)).then(|| self.admit(target, lack, &taken));
                let admitted = admitted.flatten();
                let Some(target) =
                    admitted.filter(|it| may_take_below || !it.harm.takes_below_deserved)
                else {
                    return true;
                };
                taken.add(self.rule.state, (target.role, &target.amounts));
                freed += frees;
                chosen.push((target, frees.clone()));
                false
            });
        }
        if !freed.covers(lack) {
            return None;
        }
        let most_harm_first = chosen.into_iter().rev();
        let needed = most_harm_first.filter(|(_, frees)| {
            let can_be_spared = freed.less(frees).covers(lack);
            if can_be_spared {
                freed -= frees;
            }
            !can_be_spared
        });
        Some(needed.map(|(target, _)| target).collect())
    }
}

/// The task, with the rest of its gang or pod that is not stopping.
fn members<'a>(
    state: &'a ClusterState,
    held: &'a TrackedTask,
) -> impl Iterator<Item = &'a TrackedTask> {
    let (gang, pod) = (held.task.terms.gang, state.pod_of(&held.task));
    let alone = (gang.is_none() && pod.is_none()).then_some(held);
    let of_gang =
        gang.filter(|_| pod.is_none()).into_iter().flat_map(|it| state.tasks_of_gang(it.id));
    let together = of_gang.chain(pod.into_iter().flatten());
    together.filter(|member| !member.task.is_stopping()).chain(alone)
}

/// Why the tasks on `agents` are no victims for the request, as far as each can be told alone.
pub fn spared_from<'a>(
    state: &ClusterState,
    request: &Request,
    agents: impl Iterator<Item = &'a Agent>,
) -> Spared {
    let (deserved, role) = (&Deserved::of(state), state.leaf_at(request.leaf).role);
    let first = request.spec.shapes().next().cloned().unwrap_or_default();
    let (asked, priority) = (&first.repeated(request.spec.members()), request.spec.terms.priority);
    let shares = &Shares::new(state, &state.config().policy);
    let grounds = state.config().policy.reclaim.grounds.iter();
    let rules = grounds.map(|&ground| Rule { state, deserved, ground, role, priority, asked });
    let choosers: Vec<_> =
        rules.filter(Rule::might_apply).map(|rule| Chooser { rule, shares }).collect();
    let (mut spared, taken, mut gangs) =
        (Spared::default(), Taken::default(), FxHashSet::default());
    for held in agents.flat_map(|agent| &agent.tasks).filter(|held| !held.task.is_stopping()) {
        let could_be_taken = |chooser: &Chooser| {
            chooser.target(held).and_then(|it| chooser.admit(&it, asked, &taken))
        };
        let gang = held.task.terms.gang.map(|gang| gang.id);
        let sum = if !state.is_preemptible(&held.task) || held.task.is_executor() {
            &mut spared.not_preemptible
        } else if state.matures_at(&held.task) > state.now() {
            &mut spared.too_young
        } else if gang.is_some_and(|gang| gangs.contains(&(gang, true))) {
            continue;
        } else if gang.is_some_and(|gang| gangs.contains(&(gang, false)))
            || choosers.iter().find_map(could_be_taken).is_none()
        {
            gangs.extend(gang.map(|gang| (gang, false)));
            &mut spared.within_share
        } else {
            gangs.extend(gang.map(|gang| (gang, true)));
            continue;
        };
        *sum += &held.task.resources.sum().only(|name| asked.has(name));
    }
    spared
}
