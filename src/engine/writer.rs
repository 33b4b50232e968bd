//! The one thread that changes the state.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use tokio::sync::oneshot;

use super::Published;
use crate::allocator::{
    self, Advance, ClusterState, Command, Context, Cycle, Error, ErrorKind, FileUsage, ForgetJobs,
    LogCycle, LogEntry, Outcome, Period, PrepareCycle, Recalled, RestartLeases, Stall, Time,
    Trigger, has_jobs_to_forget,
};
use crate::store::postgres::Lease;
use crate::store::{self, Store};

/// The least time from the end of one cycle to a triggered one, so that triggers coalesce.
const TRIGGER_GAP: Duration = Duration::from_millis(10);
/// A request gains nothing by waiting for more to come free. Its cycle waits only this long, or as
/// long as the last one took, so that cycles take at most half of the writer's time.
const REQUEST_GAP: Duration = Duration::from_millis(1);
/// A batch closes after this long, which bounds how long its first write waits for its last.
const LONGEST_BATCH: Period = Period::millis(10);
/// While anything can run out, its own lease included, the writer reads the clock this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);
/// If it goes longer than this between two readings, the rest of that time was a stall.
const LONGEST_WITHOUT_STALL: Period = Period::millis(250);

/// How often expired entries are deleted from the archive, and usage is filed there.
const SWEEP_EVERY: Period = Period::seconds(60);

pub type Queue = Receiver<Job>;

pub enum Job {
    Apply(Box<Submission>),
    Stop,
}

pub struct Submission {
    pub command: Command,
    pub context: Context,
    pub sent_at: Time,
    pub wants_state: bool,
    pub reply: ReplyTo,
}

/// An outcome, and if it was wanted, the state just after it.
pub type Answer = (Outcome, Option<Arc<ClusterState>>);

type ReplyTo = oneshot::Sender<Result<Answer, Error>>;

pub struct Writer {
    state: ClusterState,
    store: Box<dyn Store>,
    published: Arc<Published>,
    /// `None` if the store is this server's own.
    lease: Option<Lease>,
    own_context: Context,
    /// What is held back until the next commit.
    answers: Vec<(ReplyTo, Result<Answer, Error>)>,
    has_unpublished: bool,
    /// The time as the state knows it. It never goes back.
    now: Time,
    last_reading: Time,
    last_tick: Time,
    next_sweep: Time,
    last_cycle_ended: Duration,
    next_preparation: Duration,
}

impl Writer {
    /// Publishes `state`, which must be stored already.
    pub fn new(state: ClusterState, store: Box<dyn Store>, published: Arc<Published>) -> Self {
        let now = published.clock.now();
        let mut writer = Self {
            state,
            store,
            lease: None,
            own_context: Context::of_server(),
            answers: Vec::new(),
            has_unpublished: false,
            now,
            last_reading: now,
            last_tick: now,
            next_sweep: now + SWEEP_EVERY,
            next_preparation: Duration::ZERO,
            last_cycle_ended: published.clock.since_epoch(),
            published,
        };
        writer.apply_own(RestartLeases);
        writer.published.publish(&writer.state);
        writer.published.watchers.begin(writer.published.snapshot.load_full(), now);
        writer
    }

    pub fn under(self, lease: Lease) -> Self {
        Self { lease: Some(lease), ..self }
    }

    /// Returns an error if a commit fails. Memory may then differ from the store, so the state goes.
    pub fn run(mut self, queue: &Queue) -> Result<(), store::Error> {
        loop {
            self.check_lease()?;
            let first = match queue.recv_timeout(self.idle_time()) {
                Ok(job) => Some(job),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => Some(Job::Stop),
            };
            if self.step(first, queue)?.is_break() {
                return Ok(());
            }
        }
    }

    /// Applies and commits one batch, which begins with `first`, and then runs any cycle that is due.
    pub(super) fn step(
        &mut self,
        first: Option<Job>,
        queue: &Queue,
    ) -> Result<ControlFlow<()>, store::Error> {
        if self.state.next_deadline().is_none() {
            // With nothing to run out, it may have slept for long.
            self.last_reading = self.published.clock.now();
        }
        let began = self.read_clock();
        if first.is_none() {
            self.advance_to(began);
        }
        let mut next = first;
        while let Some(job) = next.take() {
            let Job::Apply(submission) = job else {
                return self.commit().map(ControlFlow::Break);
            };
            self.published.metrics.queued_writes.dec();
            self.read_clock();
            // By when it was sent, so that a heartbeat is not late for having been queued.
            self.advance_to(submission.sent_at);
            let Submission { command, context, wants_state, reply, .. } = *submission;
            if command.is_cycle() {
                // Or the writes before it would wait for the cycle.
                self.commit()?;
                let outcome = self.cycle(command, &context);
                self.answers.push((reply, outcome.map(|outcome| (outcome, None))));
                return self.commit_cycle().map(ControlFlow::Continue);
            }
            let recalled = self.recall(&command)?;
            let outcome = recalled.and_then(|recalled| {
                self.apply(command, &Context { recalled, ..context }, self.now)
            });
            let state = (wants_state && outcome.is_ok()).then(|| Arc::new(self.state.fork()));
            self.answers.push((reply, outcome.map(|outcome| (outcome, state))));
            if self.read_clock().since(began) < LONGEST_BATCH {
                next = queue.try_recv().ok();
            }
        }
        self.commit()?;
        self.cycle_if_due()?;
        self.sweep_if_due().map(ControlFlow::Continue)
    }

    /// A few entries at a time, so that commands get their turns in between.
    fn sweep_if_due(&mut self) -> Result<(), store::Error> {
        let now = self.last_reading;
        if self.next_sweep <= now
            && self.store.delete_expired(now)? < store::EXPIRED_AT_ONCE
            && !self.forget_jobs(now)?
            && !self.file_usage(now)?
        {
            self.next_sweep = now + SWEEP_EVERY;
        }
        Ok(())
    }

    /// Returns whether any was due, so that there may be more.
    fn file_usage(&mut self, now: Time) -> Result<bool, store::Error> {
        if !self.state.has_usage_to_file(now) {
            return Ok(false);
        }
        let outcome = self.apply(FileUsage.into(), &Context::of_server(), now);
        self.commit().map(|()| outcome.is_ok())
    }

    /// Returns whether any were due, so that there may be more.
    fn forget_jobs(&mut self, now: Time) -> Result<bool, store::Error> {
        if !has_jobs_to_forget(&self.state, now) {
            return Ok(false);
        }
        let outcome = self.recall(&ForgetJobs.into())?.and_then(|recalled| {
            self.apply(ForgetJobs.into(), &Context { recalled, ..Context::of_server() }, now)
        });
        if let Err(error) = &outcome {
            tracing::error!(%error, "cannot forget old jobs");
        }
        self.commit().map(|()| outcome.is_ok())
    }

    /// Reads what a command needs from the store. A failure to read refuses only that command.
    fn recall(&mut self, command: &Command) -> Result<Result<Recalled, Error>, store::Error> {
        let Some(recall) = command.recall(&self.state) else { return Ok(Ok(Recalled::default())) };
        if self.state.has_unstored(&recall) {
            self.commit()?;
        }
        let recalled = self.store.archive().recall(&recall, &self.state);
        Ok(recalled.map_err(|error| Error::new(ErrorKind::Unavailable, "store_unreadable", error)))
    }

    fn apply(&mut self, command: Command, context: &Context, now: Time) -> Result<Outcome, Error> {
        self.has_unpublished = true;
        allocator::apply(&mut self.state, command, context, now)
    }

    fn apply_own(&mut self, command: impl Into<Command>) {
        if let Err(error) = self.apply(command.into(), &self.own_context.clone(), self.now) {
            tracing::error!(%error, "the server refused a command of its own");
        }
    }

    /// Offers and heartbeats make no commit that the store could refuse.
    fn check_lease(&self) -> Result<(), store::Error> {
        self.lease.as_ref().map_or(Ok(()), Lease::check)
    }

    /// A frozen process, a slow commit and a long cycle all keep clients from being heard, and
    /// all show as a gap between two readings.
    fn read_clock(&mut self) -> Time {
        let now = self.published.clock.now();
        let length = now.since(self.last_reading + LONGEST_WITHOUT_STALL);
        self.last_reading = now;
        if length > Period::ZERO {
            self.now = now.min(self.now + length);
            self.apply_own(Stall { length });
        }
        now
    }

    fn advance_to(&mut self, time: Time) {
        self.now = self.now.max(time);
        if self.state.next_deadline().is_some_and(|deadline| deadline <= self.now) {
            self.apply_own(Advance);
        }
    }

    /// How long until something has to be done without a command.
    fn idle_time(&self) -> Duration {
        let now = self.published.clock.now();
        let until = |time: Time| time.since(now).duration();
        let policy = &self.state.config().policy;
        let tick = until(self.last_tick + policy.allocation_interval);
        let trigger = self.state.wants_cycle().then(|| self.time_to_trigger());
        let cycle = (!policy.paused).then(|| trigger.map_or(tick, |trigger| trigger.min(tick)));
        let deadline = self.state.next_deadline().map(until);
        let reading = (deadline.is_some() || self.lease.is_some()).then_some(LONGEST_SLEEP);
        [cycle, deadline, reading].into_iter().flatten().fold(until(self.next_sweep), Duration::min)
    }

    fn time_to_trigger(&self) -> Duration {
        let last = self.state.cycles().newest_first().next().map(|report| report.duration);
        let gap = match self.state.has_changed_requests() {
            true => last.unwrap_or_default().clamp(REQUEST_GAP, TRIGGER_GAP),
            false => TRIGGER_GAP,
        };
        (self.last_cycle_ended + gap).saturating_sub(self.published.clock.since_epoch())
    }

    fn cycle_if_due(&mut self) -> Result<(), store::Error> {
        // Loaded once, so that the whole cycle runs under one version.
        let (policy, now) = (self.published.policy.load().1.clone(), self.read_clock());
        let trigger = if policy.paused {
            self.prepare_cycle();
            return Ok(());
        } else if self.last_tick + policy.allocation_interval <= now {
            self.last_tick = now;
            Trigger::Tick
        } else if self.state.wants_cycle() && self.time_to_trigger().is_zero() {
            Trigger::Change
        } else {
            self.prepare_cycle();
            return Ok(());
        };
        drop(self.cycle(Cycle { policy, trigger }.into(), &self.own_context.clone()));
        self.commit_cycle()
    }

    /// Uses the wait for a cycle, but at most a tenth of the writer's time.
    fn prepare_cycle(&mut self) {
        let began = self.published.clock.since_epoch();
        if self.state.wants_cycle() && began >= self.next_preparation {
            let had_unpublished = self.has_unpublished;
            self.apply_own(PrepareCycle);
            self.has_unpublished = had_unpublished;
            let took = self.published.clock.since_epoch().saturating_sub(began);
            self.next_preparation = began + took * 10;
        }
    }

    /// Applies a command that runs a cycle, and times it.
    fn cycle(&mut self, command: Command, context: &Context) -> Result<Outcome, Error> {
        let (now, began) = (self.read_clock(), self.published.clock.since_epoch());
        let mut outcome = self.apply(command, context, now)?;
        if let Some(report) = outcome.report_mut() {
            let duration = self.published.clock.since_epoch().saturating_sub(began);
            Arc::make_mut(report).duration = duration;
            self.published.metrics.cycle_duration.observe(duration.as_secs_f64());
            self.apply_own(LogCycle(report.clone()));
        }
        Ok(outcome)
    }

    fn commit_cycle(&mut self) -> Result<(), store::Error> {
        self.commit()?;
        self.last_cycle_ended = self.published.clock.since_epoch();
        Ok(())
    }

    /// Stores, publishes and answers, in that order.
    fn commit(&mut self) -> Result<(), store::Error> {
        if !std::mem::take(&mut self.has_unpublished) {
            return Ok(());
        }
        self.check_lease()?;
        let journal = self.state.take_journal();
        if !journal.records.is_empty() {
            let _timer = self.published.metrics.commit_duration.start_timer();
            self.store.commit(&journal.records)?;
            self.published.recent_commands.add_from(&journal.records);
        }
        for LogEntry { what, author, reason } in &journal.log {
            tracing::info!(author, reason, "{what}");
        }
        let superseded = self.published.publish(&self.state);
        self.published.watchers.announce(self.published.snapshot.load_full(), &journal);
        self.published.subscribers.announce(journal.events);
        self.published.agents.announce(journal.agents_with_news.into_iter().map(|id| (id, ())));
        self.published.failed_agents.announce(journal.failed_agents.into_iter().map(|id| ((), id)));
        self.answers.drain(..).for_each(|(reply, answer)| drop(reply.send(answer)));
        // Last, because it takes time to free.
        drop(superseded);
        Ok(())
    }
}
