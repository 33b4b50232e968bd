//! One round of planning: who waits, and how much work has been done.

use imbl::OrdSet;
use rustc_hash::FxHashMap;

use crate::allocator::cycle::{RunningCycle, Waiter};
use crate::allocator::{AgentKey, LeafKey, Period, Priority, RequestName, RoleKey, Time};

/// A step is a look at an agent, a task or a request. Each kind of planning may take so many in a
/// round, and leaves the rest for the next.
const MOST_STEPS: u64 = 400_000;
/// When the requests that were passed over for that reason are tried again, if nothing changes.
const RETRY_AFTER: Period = Period::seconds(60);

pub type RequestKey = (LeafKey, RequestName);

#[derive(Default)]
pub struct Round {
    pub now: Time,
    /// The requests that have waited long enough to claim.
    pub due: Vec<Waiter>,
    /// Those that could be backfilled, however long they have waited.
    pub with_time_limit: Vec<Waiter>,
    /// In each role, among the requests that have neither an offer nor a claim.
    highest_priority: FxHashMap<RoleKey, Priority>,
    /// Where the claims were that have timed out, and how often each had before.
    pub timed_out: FxHashMap<RequestKey, (Vec<AgentKey>, u32)>,
    pub steps: u64,
    steps_allowed: u64,
    is_cut_short: bool,
    searched_in_vain: OrdSet<RequestKey>,
    due_at: Option<Time>,
}

impl Round {
    pub fn begin(cycle: &RunningCycle) -> Self {
        let state = &*cycle.state;
        let mut round = Self { now: state.now(), ..Self::default() };
        let frameworks = state.framework_table();
        round.steps += frameworks.len() as u64;
        for (_, framework) in
            frameworks.rows.iter().filter(|(_, it)| !it.requests.is_empty() && it.reachable)
        {
            round.steps += framework.requests.len() as u64;
            for (name, request) in framework.requests.iter().filter(|(_, it)| it.outstanding() > 0)
            {
                let (waiter, spec) = (Waiter::of(state, (name, request)), &request.spec);
                let quotas = state.quotas().for_work(true);
                let is_possible = || {
                    spec.shapes().any(|shape| {
                        cycle.cache.largest.covers(shape)
                            && quotas.could_ever_allow(waiter.role, &shape.repeated(spec.members()))
                    })
                };
                if !is_possible() {
                    continue;
                } else if framework.is_unmet(request) {
                    let highest = round.highest_priority.entry(waiter.role);
                    let highest = highest.or_insert(waiter.priority);
                    *highest = waiter.priority.max(*highest);
                }
                if state.planning().searched_in_vain.contains(&waiter.key()) {
                    continue;
                } else if spec.time_limit.is_some() && !spec.terms.gang {
                    round.with_time_limit.push(waiter.clone());
                }
                match state.claims_from(spec) {
                    Some(due) if due <= round.now => round.due.push(waiter),
                    Some(due) => round.note_due(due),
                    None => {}
                }
            }
        }
        round
    }

    /// Whether a request of a higher priority in its role has nothing yet.
    pub fn is_outranked(&self, role: RoleKey, priority: Priority) -> bool {
        self.highest_priority.get(&role).is_some_and(|highest| *highest > priority)
    }

    /// Time alone will change something then.
    pub fn note_due(&mut self, at: Time) {
        self.due_at = Some(self.due_at.map_or(at, |earlier| earlier.min(at)));
    }

    pub fn note_failure(&mut self, waiter: &Waiter) {
        self.searched_in_vain.insert(waiter.key());
    }

    /// For the next kind of planning.
    pub fn renew_allowance(&mut self) {
        self.steps_allowed = self.steps + MOST_STEPS;
    }

    pub fn has_used_half(&self) -> bool {
        self.steps + MOST_STEPS / 2 > self.steps_allowed
    }

    /// Call it only while there is work left.
    pub fn must_stop(&mut self) -> bool {
        self.is_cut_short |= self.steps > self.steps_allowed;
        self.steps > self.steps_allowed
    }

    pub fn end(mut self, cycle: &mut RunningCycle, rests_until: Time) {
        cycle.cache.steps += self.steps;
        let has_claims = cycle.state.claim_count() > 0;
        let planning = cycle.state.planning_mut();
        let passed_over = std::mem::take(&mut planning.searched_in_vain);
        planning.is_watching = has_claims || !self.due.is_empty() || !passed_over.is_empty();
        if self.is_cut_short {
            self.note_due(rests_until);
            planning.searched_in_vain = passed_over.union(self.searched_in_vain);
        } else if !passed_over.is_empty() {
            self.note_due(self.now + RETRY_AFTER);
        }
        (planning.is_outdated, planning.due_at) = (self.is_cut_short, self.due_at);
        planning.rests_until = rests_until;
    }
}
