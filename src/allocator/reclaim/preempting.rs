//! Claims with victims: whose turn it is to preempt, and carrying out the plan that is found.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Deserved;
use super::estimates::{is_overdue, victims_left};
use super::grounds::Rule;
use super::holds::add_claim;
use super::outlook::{Plan, Search};
use super::round::{RequestKey, Round};
use crate::allocator::cycle::{FairQueue, RunningCycle, Shares, Waiter};
use crate::allocator::*;
use crate::limits;
use crate::resources::{Bounds, Quantities};

/// For a gang with `same_attribute`, the plans under so many values are compared.
const GROUPS_COMPARED: usize = 4;
/// What taking a hold or a task off the outlook costs, in steps.
const COST_OF_A_CHANGE: u64 = 10;

struct Planner<'a> {
    /// The state once stopping tasks have gone and the claims with victims have started. It has no
    /// holds, so a request that has one plans as if it had not.
    outlook: ClusterState,
    deserved: &'a Deserved,
    shares: Shares,
    donors: Vec<RoleKey>,
    /// Agents that have more room on the outlook than they have now.
    emptied: Vec<AgentKey>,
    /// For each alternative of a request: agents that may have room for it without a victim, and how
    /// many of `emptied` have been added to those.
    loose: FxHashMap<(RequestKey, Quantities), (Vec<AgentKey>, usize)>,
}

pub fn plan(cycle: &mut RunningCycle, round: &mut Round, deserved: &Deserved) {
    if cycle.state.roles_with_preemptible_tasks().next().is_none() {
        return;
    }
    let mut planner = Planner::new(cycle, round, deserved);
    let mut failed = FxHashSet::default();
    round.renew_allowance();
    for only_guarantees in [true, false] {
        let counts = |planner: &Planner, waiter: &Waiter| {
            planner.ways(waiter).any(|(_, ground)| !only_guarantees || ground == Ground::Guarantee)
        };
        let waiters =
            round.due.iter().filter(|it| !failed.contains(&it.key()) && counts(&planner, it));
        let mut queue = FairQueue::new(&planner.outlook, cycle.policy, waiters.cloned().collect());
        round.steps += round.due.len() as u64;
        while let Some(waiter) = queue.first()
            && cycle.state.claim_count() < limits::CLAIMS
            && !round.must_stop()
        {
            if !counts(&planner, &waiter) {
                queue.remove(&planner.outlook, &waiter);
            } else if planner.plan_one(cycle, round, &waiter).is_some() {
                queue.charge(&planner.outlook, &waiter);
            } else {
                round.note_failure(&waiter);
                failed.insert(waiter.key());
                queue.remove(&planner.outlook, &waiter);
            }
        }
    }
    if !failed.is_empty() {
        note_next_to_mature(cycle.state, round);
    }
}

/// A claim that may give way to a better plan: a hold, or one that waits for an overdue victim.
fn is_replaceable(state: &ClusterState, placed: &PlacedClaim) -> bool {
    placed.claim.ground().is_none()
        || victims_left(state, placed).any(|it| is_overdue(it, state.now()))
}

/// Which task that is too young now is the first to be old enough takes a long search. So it looks
/// again a few times in each `min_run_time`.
fn note_next_to_mature(state: &ClusterState, round: &mut Round) {
    const LOOKED_AT: usize = 64;
    let wait = state.config().policy.reclaim.min_run_time;
    let tasks = state.roles_with_preemptible_tasks().flat_map(|role| state.preemptible_tasks(role));
    let mut maturing =
        tasks.map(|held| state.matures_at(&held.task)).filter(|_| wait > Period::ZERO);
    let first = maturing.by_ref().take(LOOKED_AT).filter(|at| *at > round.now).min();
    let soon =
        maturing.next().map(|_| round.now + Period::millis((wait.as_millis() / 8).max(1000)));
    first.into_iter().chain(soon).for_each(|at| round.note_due(at));
}

impl<'a> Planner<'a> {
    fn new(cycle: &mut RunningCycle, round: &mut Round, deserved: &'a Deserved) -> Self {
        let (mut outlook, mut emptied) = (cycle.state.fork(), Vec::new());
        let state = &*cycle.state;
        for placed in state.claims().filter(|placed| is_replaceable(state, placed)) {
            outlook.remove_claim(placed.claim.rank());
            emptied.extend(placed.places.iter().map(|(agent, _)| *agent));
        }
        for held in state.stopping_tasks() {
            match held.place.filter(|(agent, _)| state.agent_at(*agent).reachable) {
                Some((agent, _)) if !is_overdue(&held.task, round.now) => {
                    outlook.assume_gone(held);
                    emptied.push(agent);
                }
                // Or its role would lose one task after another for what it has been told to give up.
                _ => outlook.assume_uncounted(held),
            }
        }
        round.steps += COST_OF_A_CHANGE * emptied.len() as u64;
        emptied.sort_unstable();
        emptied.dedup();
        let shares = Shares::new(state, cycle.policy);
        let with_surplus = |role: RoleKey| {
            let held = &outlook.role_at(role).own().usage.allocated;
            (shares.dominant(&held.less(deserved.by_own(role))), role)
        };
        let mut donors: Vec<_> = outlook.roles_with_preemptible_tasks().map(with_surplus).collect();
        donors.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        let donors = donors.into_iter().map(|(_, role)| role).collect();
        Self { outlook, deserved, shares, donors, emptied, loose: FxHashMap::default() }
    }

    /// Each alternative, with each ground that might let it preempt, in the order to try them.
    fn ways<'w>(&'w self, waiter: &'w Waiter) -> impl Iterator<Item = (&'w Bounds, Ground)> {
        let (state, deserved) = (&self.outlook, self.deserved);
        let (role, priority) = (waiter.role, waiter.priority);
        let spec = state.unmet_request(waiter.leaf, &waiter.name).map(|request| &request.spec);
        spec.into_iter().flat_map(move |spec| {
            spec.alternatives.alternatives().iter().flat_map(move |shape| {
                let asked = shape.quantities().repeated(spec.members());
                let applies = move |&ground: &Ground| {
                    state.config().policy.reclaim.grounds.contains(&ground)
                        && Rule { state, deserved, ground, role, priority, asked: &asked }
                            .might_apply()
                };
                Ground::OF_CLAIMS.into_iter().filter(applies).map(move |ground| (shape, ground))
            })
        })
    }

    /// Plans for one count, or a whole gang. A plan that waits only for tasks which are ending anyway
    /// makes no claim, and just takes its place on the outlook.
    fn plan_one(
        &mut self,
        cycle: &mut RunningCycle,
        round: &mut Round,
        waiter: &Waiter,
    ) -> Option<()> {
        let ways: Vec<_> =
            self.ways(waiter).map(|(shape, ground)| (shape.clone(), ground)).collect();
        let (plan, shape, ground) = ways.iter().find_map(|(shape, ground)| {
            Some((self.search(cycle, round, waiter, (shape, *ground))?, shape, *ground))
        })?;
        let tasks = plan.victims.iter().flat_map(|(_, tasks)| tasks);
        self.emptied.extend(tasks.filter_map(|held| Some(held.place?.0)));
        let awaited = awaited_by(cycle.state, &plan);
        if !awaited.is_empty()
            || ground == Ground::Guarantee && displaces_a_hold(cycle.state, &plan)
        {
            self.carry_out(cycle.state, waiter, (&plan, awaited), (shape.quantities(), ground));
        }
        self.outlook = plan.outlook;
        Some(())
    }

    fn search(
        &mut self,
        cycle: &mut RunningCycle,
        round: &mut Round,
        waiter: &Waiter,
        (shape, ground): (&Bounds, Ground),
    ) -> Option<Plan> {
        let (present, need) = (&*cycle.state, shape.quantities());
        let candidate = &Candidate::of(present, cycle.policy, waiter.leaf);
        let request = self.outlook.unmet_request(waiter.leaf, &waiter.name)?;
        let (spec, pinned) =
            (&request.spec, cycle.cache.pinned_agents(present, candidate, &request.spec));
        let (loose, added) = self.loose.entry((waiter.key(), need.clone())).or_insert_with(|| {
            // Only quota can have kept it from these.
            let (mut free, most) =
                (Vec::new(), request.outstanding() as usize + self.emptied.len());
            let placement = spec.placement.unwrap_or(cycle.policy.placement);
            cycle.cache.free.walk_for(present, waiter.role, (need, placement), |key| {
                round.steps += 1;
                let agent = self.outlook.agent_at(key);
                let room = candidate.room_on(&self.outlook, agent, spec, &agent.free);
                free.extend(room.covers(need).then_some(key));
                if free.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            free.reverse();
            (free, 0)
        });
        loose.extend(&self.emptied[std::mem::replace(added, self.emptied.len())..]);
        round.steps += self.donors.len() as u64 / 8;
        let groups =
            spec.terms.same_attribute.is_some().then(|| groups_for(present, candidate, spec, need));
        let (deserved, shares, donors) = (self.deserved, &self.shares, &self.donors[..]);
        let mut search = Search {
            present,
            deserved,
            shares,
            donors,
            candidate,
            waiter,
            request,
            shape,
            ground,
            round,
        };
        let Some(groups) = groups else {
            return match spec.terms.gang {
                true => search.plan(&self.outlook, &mut loose.clone(), pinned.as_deref()),
                false => search.plan(&self.outlook, loose, pinned.as_deref()),
            };
        };
        search.round.steps += present.agent_count() as u64;
        let mut plans = Vec::new();
        for group in groups {
            if plans.len() == GROUPS_COMPARED || search.round.must_stop() {
                break;
            }
            plans.extend(search.plan(&self.outlook, &mut group.clone(), Some(&group)));
        }
        plans.into_iter().min_by(|a, b| a.harm().compare(&b.harm()))
    }

    fn carry_out(
        &self,
        state: &mut ClusterState,
        waiter: &Waiter,
        (plan, awaited): (&Plan, Vec<TrackedTask>),
        (shape, ground): (&Quantities, Ground),
    ) {
        let (role, priority, deserved) = (waiter.role, waiter.priority, self.deserved);
        let rule = Rule { state, deserved, ground, role, priority, asked: shape };
        let inherited =
            plan.victims.iter().filter_map(|(it, _)| rule.protection_of(&it.held.task, it.role));
        let protection = Protection {
            ground: inherited.fold(ground, Ground::max),
            version: state.config().version,
            deserved: deserved.by_own(role).clone(),
        };
        let claim = Claim {
            id: state.new_claim_id(),
            framework: state.framework_at(state.leaf_at(waiter.leaf).framework).id().clone(),
            request: waiter.name.clone(),
            shape: shape.clone(),
            agents: plan.agents.iter().map(|agent| state.agent_at(*agent).id().clone()).collect(),
            basis: Basis::Preemption(ground, protection),
            victims: awaited
                .iter()
                .map(|it| (it.task.framework.clone(), it.task.id.clone()))
                .collect(),
            made_at: state.now(),
            timeouts: 0,
        };
        let role = state.role_at(role).name.clone();
        let claimant =
            Claimant { framework: claim.framework.clone(), request: claim.request.clone(), role };
        if make_way_for(state, waiter, &claim) {
            for held in awaited {
                state.preempt(&held.task, (ground, Some(claimant.clone())), state.now());
            }
            add_claim(state, claim);
        }
    }
}

/// Its victims. With none, those of other plans on its agents: it counts on what they leave over,
/// and if somebody else took that, more tasks would have to be preempted.
fn awaited_by(state: &ClusterState, plan: &Plan) -> Vec<TrackedTask> {
    if !plan.victims.is_empty() {
        return plan.victims.iter().flat_map(|(_, tasks)| tasks).cloned().collect();
    }
    let agents = BTreeSet::from_iter(&plan.agents);
    let tasks = agents.into_iter().flat_map(|agent| &state.agent_at(*agent).tasks);
    let stopping =
        tasks.filter(|it| it.task.preemption.is_some() && !is_overdue(&it.task, state.now()));
    stopping.cloned().collect()
}

fn displaces_a_hold(state: &ClusterState, plan: &Plan) -> bool {
    let mut parts = plan.agents.iter().flat_map(|agent| state.agent_at(*agent).claim_parts());
    parts.any(|part| part.rank.0 == Precedence::Other)
}

/// Removes the request's last replaceable claims until it has a count left for `claim`, if it can.
fn make_way_for(state: &mut ClusterState, waiter: &Waiter, claim: &Claim) -> bool {
    let key = state.leaf_at(waiter.leaf).framework;
    let is_covered = |request: &Request| request.claimed + claim.members() > request.outstanding();
    while state.framework_at(key).requests.get(&waiter.name).is_some_and(|it| is_covered(it)) {
        let last = state.claims_of(key, &waiter.name).rfind(|it| is_replaceable(state, it));
        let Some(rank) = last.map(|placed| placed.claim.rank()) else { return false };
        state.remove_claim(rank);
    }
    true
}

/// The agents under each value of `same_attribute` that could hold the whole gang, in order of key.
/// The values with the most room now come first.
fn groups_for(
    state: &ClusterState,
    candidate: &Candidate,
    spec: &RequestSpec,
    need: &Quantities,
) -> Vec<Vec<AgentKey>> {
    let mut groups = IndexMap::<_, (Vec<AgentKey>, u64, u64)>::new();
    for (key, agent) in state.agent_table().rows.iter() {
        let places =
            |pool| u64::from(candidate.room_on(state, agent, spec, pool).times_covering(need));
        if let Some(value) = spec.group_of(&agent.spec) {
            let (agents, when_empty, now) = groups.entry(value).or_default();
            agents.push(key);
            *when_empty += places(&agent.total);
            *now += places(&agent.free);
        }
    }
    let mut groups: Vec<_> =
        groups.into_values().filter(|it| it.1 >= spec.members().into()).collect();
    groups.sort_by_key(|(.., now)| std::cmp::Reverse(*now));
    groups.into_iter().map(|(agents, ..)| agents).collect()
}
