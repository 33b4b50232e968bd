//! Random commands of every kind, invalid ones too, with the state audited after each.
//!
//! `OFFERD_TEST_STEPS=1000000 cargo test --release --bin offerd simulation` runs it for long. A
//! failure names its seed, and `OFFERD_TEST_FIRST_SEED` starts there.

mod audit;
mod changes;
mod claims;
mod drains;
mod generator;
mod jobs;
mod machines;
mod mesos;
mod offers;
mod operations;
mod step;
mod stored;
mod trials;
mod usage;
mod withheld;

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

use self::generator::Generator;
use self::machines::Machines;
use self::step::Step;
use self::stored::Store;
use self::trials::Trials;
use self::usage::Recount;
use super::effort;
use crate::allocator::*;

const MOST_STEPS_FOR_THE_RARE: u64 = 20_000;
const STEPS_PER_SEED: u64 = 1000;

struct Simulation {
    state: ClusterState,
    store: Store,
    machines: Machines,
    streams: mesos::Streams,
    trials: Trials,
    usage: Recount,
    /// Kinds of claims and preemptions that have come up.
    seen: BTreeSet<String>,
    now: Time,
}

impl Simulation {
    fn new() -> Self {
        let (store, machines, streams, trials, usage, seen) = Default::default();
        Self {
            state: ClusterState::new(1),
            store,
            machines,
            streams,
            trials,
            usage,
            seen,
            now: Time(1),
        }
    }

    fn step(&mut self, step: &Step) -> Result<(), Error> {
        let before = self.state.clone();
        let outcome = self.perform(step);
        let journal = self.state.take_journal();
        if outcome.is_err() {
            assert!(
                journal.records.is_empty() && journal.events.is_empty() && journal.log.is_empty()
            );
            assert_eq!(describe(&self.state), describe(&before), "a refusal changed the state");
            return outcome;
        }
        self.store.commit(journal.records);
        self.trials.check(step, (&before, &self.state), self.now);
        self.usage.check(step, (&before, &self.state), &self.store, self.now);
        self.streams.check(step, (&before, &self.state), &journal.events);
        audit::check(&self.state);
        offers::check_open(&self.state);
        self.store.check_commands(&self.state);
        drains::check(step, (&before, &self.state), self.now);
        claims::check((&before, &self.state), self.now, &mut self.seen);
        jobs::check(&self.state, &self.store);
        self.machines.check_none_freed_early(&before, &self.state);
        if !step.may_bring_static_reservations() {
            let newly_over = &offers::over_limits(&self.state) - &offers::over_limits(&before);
            assert!(newly_over.is_empty(), "over a limit: {newly_over:?}");
        }
        if matches!(step, Step::Give(command, _) if command.is_cycle()) {
            offers::check_cycle(&before, &self.state);
        }
        outcome
    }

    /// However much was lost on the way, nothing stays held once the machines are heard.
    fn finish_commands(&mut self) {
        for agent in Vec::from_iter(self.state.agents(None).map(|agent| agent.id().clone())) {
            // It may have to register first.
            for _ in 0..2 {
                let step =
                    self.machines.finish(&self.state, self.state.agent(&agent).unwrap(), self.now);
                self.step(&step).unwrap();
            }
            assert!(machines::launches(&self.state, &agent).is_empty());
        }
        assert!(self.state.owners().all(|framework| !framework.spec.is_deleted));
    }

    fn perform(&mut self, step: &Step) -> Result<(), Error> {
        let (state, server) = (&mut self.state, &Context::of_server());
        match *step {
            Step::Give(ref command, ref context) => {
                let recalled = self.store.recall(command.recall(state).unwrap_or_default(), state);
                drop(apply(
                    state,
                    command.clone(),
                    &Context { recalled, ..context.clone() },
                    self.now,
                )?)
            }
            Step::Wait(period) => {
                self.now = self.now + period;
                apply_typed(state, Advance, server, self.now)?;
                assert!(state.next_deadline().is_none_or(|due| due > self.now));
            }
            Step::Stall(length) => {
                let ages = |state: &ClusterState, now| -> Vec<_> {
                    // A backfill offer ends by the clock, since its task must.
                    let offers = state.offers(None).filter(|offer| !offer.terms.is_backfilled);
                    let expiries = offers.filter_map(|offer| state.expiry_of(offer));
                    expiries.map(|expiry| expiry.since(now)).collect()
                };
                let before = ages(state, self.now);
                self.now = self.now + length;
                apply_typed(state, Stall { length }, server, self.now)?;
                assert_eq!(ages(state, self.now), before, "a stall aged an offer");
            }
            Step::Reload { restart } => {
                let mut restored = self.store.load(state.next_offer_id().epoch + 1, self.now);
                apply_typed(&mut restored, RestartLeases, server, self.now)?;
                assert_eq!(stored::describe(&restored), stored::describe(state));
                audit::check(&restored);
                if restart {
                    *state = restored;
                }
            }
        }
        Ok(())
    }
}

/// Everything that a later command or reader could tell apart, but for the audited sums.
fn describe(state: &ClusterState) -> Vec<String> {
    let mut lines = stored::describe(state);
    lines.extend(state.agents(None).map(|agent| {
        let filters = agent
            .declines
            .iter()
            .flat_map(|declines| agent.filtered_leaves().map(|leaf| declines.filters.of(leaf)));
        let declines = (filters.collect::<Vec<_>>(), agent.decliners());
        format!("{:?}", (agent.id(), &agent.free, agent.reachable, agent.last_seen, declines))
    }));
    lines.extend(state.frameworks(None).map(|framework| {
        format!("{:?}", (framework.id(), framework.reachable, framework.last_seen))
    }));
    lines.extend(state.leaf_table().iter().map(|(key, leaf)| {
        format!("{:?}", (key, leaf.filter_generation, leaf.allocations, leaf.takes_unrequested))
    }));
    lines.extend(state.offers(None).map(|offer| {
        format!("{:?}", (offer.id, offer.leaf, offer.agent, &offer.resources, &offer.request))
    }));
    lines.push(format!("{:?}", (state.totals(), state.wants_cycle(), state.next_deadline())));
    lines
}

#[test]
fn the_state_stays_right_under_random_commands() {
    let expected = "Adoption Launch Reserve Unreserve Create Destroy GrowVolume ShrinkVolume \
                    does_not_fit offer_gone foreign_offer limit_below_usage stale_version forbidden \
                    trial_in_progress not_reversible confirmed reverted \
                    unauthorized succeeded exited cancelled host_restarted";
    simulate(|generator| generator.step(), expected);
}

#[test]
fn the_state_stays_right_with_jobs_among_them() {
    let expected = "job_succeeded job_failed job_cancelled second_attempt job_exists job_ended";
    simulate(|generator| generator.step_with_jobs(), expected);
}

#[test]
fn the_state_stays_right_with_drains_among_them() {
    simulate(|generator| generator.step_with_drains(), "drained second_attempt");
}

#[test]
fn usage_equals_a_recount_through_filings_and_crashes() {
    simulate(|generator| generator.step_with_usage(), "filed_hour filed_day");
}

#[test]
fn the_state_stays_right_with_mesos_frameworks_among_them() {
    let expected = "update_running update_stopping update_succeeded update_told framework_removed";
    simulate(|generator| generator.step_with_mesos(), expected);
}

#[test]
fn the_state_stays_right_with_claims_among_them() {
    let expected = "hold gang backfill guarantee fair_share priority time_limit gang_incomplete";
    simulate(|generator| generator.step_with_claims(), expected);
}

/// `expected` names what must come up. A brief run goes on until it has, since some of it is rare.
fn simulate(generate: fn(&mut Generator) -> Step, expected: &'static str) {
    let first = effort("OFFERD_TEST_FIRST_SEED", 0);
    let seeds = effort("OFFERD_TEST_STEPS", 4000).div_ceil(STEPS_PER_SEED);
    let mut applied = BTreeMap::<_, u64>::new();
    let mut refused = BTreeMap::<_, u64>::new();
    let mut missing: Vec<_> = expected.split(' ').collect();
    for seed in first..first + seeds.max(MOST_STEPS_FOR_THE_RARE / STEPS_PER_SEED) {
        let mut rng = Rng::with_seed(seed);
        let mut simulation = Simulation::new();
        for step in 0..STEPS_PER_SEED {
            let Simulation { state, machines, now, .. } = &mut simulation;
            let report = rng.bool().then(|| machines.act(&mut rng, state, *now)).flatten();
            let next = report.unwrap_or_else(|| generate(&mut Generator { rng: &mut rng, state }));
            match catch_unwind(AssertUnwindSafe(|| simulation.step(&next))) {
                Ok(Ok(())) => next.kinds().for_each(|kind| *applied.entry(kind).or_default() += 1),
                Ok(Err(error)) => *refused.entry(error.code).or_default() += 1,
                Err(_) => {
                    let state = describe(&simulation.state).join("\n");
                    panic!("seed {seed}, step {step}: {next:?}\n{state}");
                }
            }
        }
        simulation.finish_commands();
        simulation
            .trials
            .endings
            .iter()
            .for_each(|how| *applied.entry(how.to_string()).or_default() += 1);
        applied
            .extend(std::mem::take(&mut simulation.streams.seen).into_iter().zip(iter::repeat(1)));
        applied.extend(std::mem::take(&mut simulation.seen).into_iter().zip(iter::repeat(1)));
        for ended in simulation.store.ended_tasks() {
            let run = ended.run.as_ref().unwrap();
            let how = run.reason().map_or(run.phase().to_string(), |reason| reason.to_string());
            *applied.entry(how).or_default() += 1;
        }
        for entry in simulation.store.archived() {
            let how = match entry {
                Archived::EndedJob(ended) => format!("job_{}", ended.job.state()),
                Archived::Attempt(_, task)
                    if task.run.as_ref().unwrap().stop == Some(StopReason::Drained) =>
                {
                    "drained".into()
                }
                Archived::Usage(row) => format!("filed_{}", row.period.name()),
                Archived::Attempt(JobMember { attempt: 2.., .. }, _) => "second_attempt".into(),
                _ => continue,
            };
            *applied.entry(how).or_default() += 1;
        }
        missing.retain(|kind| !applied.contains_key(*kind) && !refused.contains_key(kind));
        if missing.is_empty() && seed + 1 >= first + seeds {
            break;
        }
    }
    println!("applied: {applied:?}\nrefused: {refused:?}");
    // Or the generator has drifted, and the simulation no longer reaches what it is meant to.
    assert!(missing.is_empty(), "{missing:?} never came up");
}
