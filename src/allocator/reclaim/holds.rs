//! Holds: claims that take nothing from anyone, and wait for tasks to end.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Deserved;
use super::estimates::{Timeline, estimate};
use super::overtaking;
use super::round::Round;
use crate::allocator::cycle::{FairQueue, RunningCycle, Waiter};
use crate::allocator::*;
use crate::limits;
use crate::resources::Quantities;

/// A hold takes the best place among so many agents that could do, and those with a stopping task.
const AGENTS_COMPARED: usize = 128;

/// What a hold may not keep while the headroom lacks it.
pub struct Risk<'a> {
    quotas: Quotas<'a>,
    /// Names that its own guarantee covers.
    exempt: Quantities,
}

/// A place for one member. The least is the best.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Seat {
    has_timed_out: bool,
    /// The end of time if it is not known.
    start: Time,
    /// Summed over names, as fractions of the shape.
    lack: f64,
    scarcity: Scarcity,
    agent: AgentKey,
}

struct Planner<'a> {
    deserved: &'a Deserved,
    /// By role: how many holds it has, and what those for having been overtaken come to.
    held: FxHashMap<RoleKey, (usize, Quantities)>,
    with_stopping_tasks: Vec<AgentKey>,
}

/// One alternative of a request that may hold.
struct Ask<'a> {
    candidate: &'a Candidate,
    request: &'a Request,
    need: &'a Quantities,
    rank: ClaimRank,
    risk: Risk<'a>,
    timed_out_on: &'a [AgentKey],
}

pub fn plan(cycle: &mut RunningCycle, round: &mut Round, deserved: &Deserved) {
    let mut planner = Planner::new(cycle.state, deserved);
    round.renew_allowance();
    for only_guarantees in [true, false] {
        let counts = |basis: &Basis| !only_guarantees || *basis == Basis::Guarantee;
        let may_hold = |waiter: &&Waiter| {
            !round.is_outranked(waiter.role, waiter.priority)
                && planner.entitled(cycle.state, waiter).any(|(_, basis)| counts(&basis))
        };
        let waiters: Vec<_> = round.due.iter().filter(may_hold).cloned().collect();
        round.steps += round.due.len() as u64;
        let mut queue = FairQueue::new(cycle.state, cycle.policy, waiters);
        while let Some(waiter) = queue.first()
            && cycle.state.claim_count() < limits::HOLDS
            && !round.must_stop()
        {
            let mut shapes = Vec::from_iter(planner.entitled(cycle.state, &waiter));
            shapes.retain(|(_, basis)| counts(basis));
            let is_entitled = !shapes.is_empty();
            if shapes.into_iter().any(|shape| planner.hold(cycle, round, &waiter, shape).is_some())
            {
                queue.charge(cycle.state, &waiter);
                continue;
            } else if is_entitled {
                round.note_failure(&waiter);
            }
            queue.remove(cycle.state, &waiter);
        }
    }
}

impl<'a> Risk<'a> {
    pub fn of(state: &'a ClusterState, request: &Request, basis: &Basis) -> Self {
        let (role, is_owed) = (state.leaf_at(request.leaf).role, *basis == Basis::Guarantee);
        let quotas = state.quotas();
        Self {
            quotas: quotas.for_work(is_owed || state.is_preemptible_request(request)),
            exempt: if is_owed { quotas.kept_guarantees(role) } else { Quantities::NONE },
        }
    }

    pub fn is_in_the_way(&self, kept: &Quantities) -> bool {
        self.quotas.missing_headroom().overlaps(&kept.only(|name| !self.exempt.has(name)))
    }

    fn may_keep(&self, amounts: &Quantities) -> bool {
        amounts.is_empty() || self.quotas.can_spare(&amounts.only(|name| !self.exempt.has(name)))
    }
}

impl<'a> Planner<'a> {
    fn new(state: &ClusterState, deserved: &'a Deserved) -> Self {
        let agents = state.stopping_tasks().filter_map(|held| Some(held.place?.0));
        let mut with_stopping_tasks: Vec<_> = agents.take(16 * AGENTS_COMPARED).collect();
        with_stopping_tasks.sort_unstable();
        with_stopping_tasks.dedup();
        with_stopping_tasks.truncate(AGENTS_COMPARED);
        let mut planner = Self { deserved, held: FxHashMap::default(), with_stopping_tasks };
        for placed in state.claims().filter(|placed| placed.claim.ground().is_none()) {
            planner.count(state.leaf_at(placed.leaf).role, &placed.claim);
        }
        planner
    }

    fn count(&mut self, role: RoleKey, claim: &Claim) {
        let (holds, for_overtaken) = self.held.entry(role).or_default();
        *holds += 1;
        if claim.basis == Basis::Overtaken {
            *for_overtaken += &claim.quantities();
        }
    }

    /// The alternatives for which the request may hold, and why.
    fn entitled<'s>(
        &'s self,
        state: &'s ClusterState,
        waiter: &'s Waiter,
    ) -> impl Iterator<Item = (Quantities, Basis)> + 's {
        let (role, request) = (waiter.role, state.unmet_request(waiter.leaf, &waiter.name));
        static NONE: (usize, Quantities) = (0, Quantities::NONE);
        let (holds, for_overtaken) = self.held.get(&role).unwrap_or(&NONE);
        let request = request.filter(|_| *holds < limits::HOLDS_OF_A_ROLE);
        request.into_iter().flat_map(move |request| {
            let quotas = state.quotas().for_work(state.is_preemptible_request(request));
            request.spec.shapes().filter_map(move |shape| {
                let all = shape.repeated(request.spec.members());
                let basis = if quotas.is_within_guarantee(role, &all) {
                    Basis::Guarantee
                } else if self.has_less_than_it_deserves(state, role, shape) {
                    Basis::Share
                } else if !state.planning().has_made_up(role)
                    && state.planning().has_overtaken(role, &request.spec, &all)
                    && overtaking::has_room_for(state, role, for_overtaken, &all)
                {
                    Basis::Overtaken
                } else {
                    return None;
                };
                quotas.could_ever_allow(role, &all).then(|| (shape.clone(), basis))
            })
        })
    }

    /// Not if it has had more than that of late.
    fn has_less_than_it_deserves(
        &self,
        state: &ClusterState,
        role: RoleKey,
        shape: &Quantities,
    ) -> bool {
        let missing = self.deserved.by_own(role).less(&state.role_at(role).own().usage.held);
        let had_more = |mean: Quantities| mean.less(self.deserved.by_subtree(role)).overlaps(shape);
        shape.names().all(|name| missing.has(name))
            && !state.decayed_mean(role).is_some_and(had_more)
    }

    fn hold(
        &mut self,
        cycle: &mut RunningCycle,
        round: &mut Round,
        waiter: &Waiter,
        (shape, basis): (Quantities, Basis),
    ) -> Option<()> {
        let id = cycle.state.new_claim_id();
        let (state, candidate) =
            (&*cycle.state, &Candidate::of(cycle.state, cycle.policy, waiter.leaf));
        let request = state.unmet_request(waiter.leaf, &waiter.name)?;
        let (timed_out_on, timeouts) =
            round.timed_out.get(&waiter.key()).cloned().unwrap_or_default();
        let ask = Ask {
            candidate,
            request,
            need: &shape,
            rank: ClaimRank(basis.precedence(), id),
            risk: Risk::of(state, request, &basis),
            timed_out_on: &timed_out_on,
        };
        let pinned = cycle.cache.pinned_agents(state, candidate, &request.spec);
        // From a different agent each time, so that holds do not gather on the first.
        let slots = state.agent_table().rows.slots();
        let first = fastrand::Rng::with_seed(id.serial).usize(..slots.max(1));
        let every = (first..slots).chain(0..first).filter(|_| pinned.is_none());
        let every = every.filter_map(|slot| Some(state.agent_table().rows.at(slot)?.0));
        let first_choice = self.with_stopping_tasks.iter().copied();
        let others: Box<dyn Iterator<Item = AgentKey>> = match &pinned {
            Some(pinned) => Box::new(pinned.iter().copied()),
            None => Box::new(every),
        };
        let agents = ask.best_places(state, round, first_choice, others)?;
        let claim = Claim {
            id,
            framework: state.framework_at(candidate.framework).id().clone(),
            request: waiter.name.clone(),
            agents: agents.iter().map(|agent| state.agent_at(*agent).id().clone()).collect(),
            shape,
            basis,
            victims: Vec::new(),
            made_at: round.now,
            timeouts,
        };
        self.count(waiter.role, &claim);
        add_claim(cycle.state, claim);
        Some(())
    }
}

/// Adds it with its estimate.
pub fn add_claim(state: &mut ClusterState, claim: Claim) {
    let rank = claim.rank();
    state.add_claim(Arc::new(claim));
    let start = state.claim(rank).and_then(|placed| estimate(state, placed));
    state.set_estimated_start(rank, start);
}

impl Ask<'_> {
    /// An agent for each member: the earliest start, and then the least lack.
    fn best_places(
        &self,
        state: &ClusterState,
        round: &mut Round,
        first_choice: impl ExactSizeIterator<Item = AgentKey>,
        others: impl Iterator<Item = AgentKey>,
    ) -> Option<Vec<AgentKey>> {
        let members = self.request.spec.members() as usize;
        let mut wanted = first_choice.len() + AGENTS_COMPARED.max(2 * members);
        let (mut groups, mut seen) = (IndexMap::<_, Vec<Seat>>::new(), FxHashSet::default());
        let mut is_complete = false;
        for key in first_choice.chain(others) {
            round.steps += 1;
            let agent = state.agent_at(key);
            let Some(value) = self.request.spec.group_of(&agent.spec) else { continue };
            let room = self.candidate.room_on(state, agent, &self.request.spec, &agent.total);
            if !room.covers(self.need) || !seen.insert(key) {
                continue;
            }
            let group = groups.entry(value).or_default();
            round.steps += (agent.tasks.len() + agent.claim_parts().len()) as u64;
            group.extend(self.seats_on(state, (key, agent), &room));
            is_complete |= group.len() >= members;
            wanted = wanted.saturating_sub(1);
            if wanted == 0 && is_complete {
                break;
            }
        }
        let in_order = |a: &Seat, b: &Seat| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal);
        let complete = groups.into_values().filter(|seats| seats.len() >= members);
        let best_of_each = complete.map(|mut seats| {
            seats.sort_by(in_order);
            seats.truncate(members);
            seats
        });
        let best = best_of_each.min_by(|a, b| in_order(&a[members - 1], &b[members - 1]))?;
        let taken = best.iter().map(|seat| seat.agent).collect::<Vec<_>>();
        self.risk.may_keep(&self.kept_at_once(state, &taken)).then_some(taken)
    }

    /// Best first.
    fn seats_on(
        &self,
        state: &ClusterState,
        (key, agent): (AgentKey, &Agent),
        room: &Quantities,
    ) -> Vec<Seat> {
        let (role, ahead) = (&self.candidate.role_name, agent.claimed_before(self.rank));
        let unheld = agent.unheld().usable_for_claim(role);
        let mut timeline = Timeline::of(state, agent, role, self.rank);
        let most = match agent.claim_parts().len() < limits::CLAIMS_ON_AN_AGENT {
            true => room.times_covering(self.need).min(self.request.spec.members()),
            false => 0,
        };
        let seats = (1..=most).map_while(|members| {
            let all = self.need.repeated(members);
            let missing = all.plus(&ahead).less(unheld.sum());
            let parts =
                self.need.iter().map(|(name, one)| missing.get(name).to_f64() / one.to_f64());
            self.risk.may_keep(&unheld.plain().less(&ahead).lesser(&all)).then(|| Seat {
                has_timed_out: self.timed_out_on.contains(&key),
                start: timeline.take(self.need).unwrap_or(Time(u64::MAX)),
                lack: parts.sum(),
                scarcity: agent.scarcity,
                agent: key,
            })
        });
        seats.collect()
    }

    /// The plain resources that a hold on `agents` would keep from the start.
    fn kept_at_once(&self, state: &ClusterState, agents: &[AgentKey]) -> Quantities {
        let mut agents = agents.to_vec();
        agents.sort_unstable();
        agents.chunk_by(|a, b| a == b).fold(Quantities::NONE, |sum, same| {
            let agent = state.agent_at(same[0]);
            let free = agent.unheld().plain().less(&agent.claimed_before(self.rank));
            sum.plus(&free.lesser(&self.need.repeated(same.len() as u32)))
        })
    }
}
