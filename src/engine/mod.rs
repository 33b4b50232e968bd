//! The allocation loop: one writer thread that owns the books, and the cells that it publishes.
//!
//! The writer applies a batch of writes, commits it with one sync, publishes, and only then
//! answers. So a client reads its own writes, and no reader sees what is not stored. Readers take
//! a snapshot, and never wait for the writer.

mod clock;
mod notices;
mod writer;

use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender, TrySendError};

use arc_swap::ArcSwap;
use tokio::sync::oneshot;

pub use self::clock::Clock;
use self::notices::Notices;
pub use self::notices::Subscription;
use self::writer::{Job, Writer};
use crate::allocator::{Allocator, FrameworkId, Policy, Report, Time, Version};
use crate::limits;
use crate::metrics::Metrics;
use crate::store::{self, Store};

/// A handle on the running loop.
#[derive(Clone)]
pub struct Engine {
    cells: Arc<Cells>,
    jobs: SyncSender<(Time, Job)>,
}

/// What the writer publishes.
struct Cells {
    snapshot: ArcSwap<Allocator>,
    policy: ArcSwap<(Version, Arc<Policy>)>,
    notices: Notices,
    metrics: Arc<Metrics>,
    clock: Clock,
}

/// Resolves when the writer has stopped: with `Ok` if it was told to.
pub type Stopped = oneshot::Receiver<Result<(), store::Error>>;

/// Why a write got no answer from the allocator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unanswered {
    #[error(
        "the write queue is at its limit of {}, so nothing was applied: try again",
        limits::QUEUED_WRITES
    )]
    Busy,
    #[error("the server is stopping, so nothing was applied: try again")]
    Stopping,
    #[error(
        "the write was not confirmed, and may or may not be stored: read the state before you retry"
    )]
    Unconfirmed,
}

/// The books as a store has them, before the loop starts.
pub struct Loaded {
    pub books: Allocator,
    /// Whether the store had nothing in it, and wants seeding.
    pub is_new: bool,
    pub clock: Clock,
    store: Box<dyn Store>,
}

impl Loaded {
    pub fn from(mut store: Box<dyn Store>) -> Result<Self, store::Error> {
        let clock = Clock::start();
        let now = clock.now();
        let mut books = Allocator::new(store.begin_run(now)?);
        let mut is_new = true;
        store.load(&mut |record| {
            is_new = false;
            let damaged =
                |error| store::Error(format!("the store is damaged ({error}): restore a backup"));
            books.restore(record, now).map_err(damaged)
        })?;
        Ok(Self { books, is_new, clock, store })
    }

    /// Stores whatever was done to the books since loading, and starts the loop.
    pub fn start(self, metrics: Arc<Metrics>) -> Result<(Engine, Stopped), store::Error> {
        let Self { mut books, clock, mut store, .. } = self;
        store.commit(&books.take_journal().records)?;
        books.restart_leases(clock.now());
        let cells = Arc::new(Cells {
            snapshot: ArcSwap::from_pointee(books.clone()),
            policy: ArcSwap::from_pointee((books.config().version, books.config().policy.clone())),
            notices: Notices::default(),
            metrics,
            clock,
        });
        let (jobs, queue) = mpsc::sync_channel(limits::QUEUED_WRITES);
        let (report_stop, stopped) = oneshot::channel();
        let writer = Writer::new(books, store, cells.clone());
        std::thread::Builder::new()
            .name("writer".into())
            .spawn(move || report_stop.send(writer.run(&queue)))
            .map_err(|error| store::Error(format!("cannot start the writer thread: {error}")))?;
        Ok((Engine { cells, jobs }, stopped))
    }
}

impl Engine {
    pub fn snapshot(&self) -> Arc<Allocator> {
        self.cells.snapshot.load_full()
    }

    /// The policy in force, and the version that it is part of.
    pub fn policy(&self) -> (Version, Arc<Policy>) {
        (**self.cells.policy.load()).clone()
    }

    pub fn now(&self) -> Time {
        self.cells.clock.now()
    }

    /// Runs `command` on the books, and returns its result once that is stored and published.
    pub async fn write<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Allocator, Time) -> T + Send + 'static,
    ) -> Result<T, Unanswered> {
        let (reply, answer) = oneshot::channel();
        self.submit(Job::Write(Box::new(move |books, now| {
            let outcome = command(books, now);
            Box::new(move || drop(reply.send(outcome)))
        })))?;
        answer.await.map_err(|_| Unanswered::Unconfirmed)
    }

    /// Runs a cycle now, even while paused.
    pub async fn cycle(&self) -> Result<Arc<Report>, Unanswered> {
        let (reply, answer) = oneshot::channel();
        self.submit(Job::Cycle(reply))?;
        answer.await.map_err(|_| Unanswered::Stopping)
    }

    /// Subscribe first and read a snapshot second, so that nothing falls between the two.
    pub fn subscribe(&self, framework: &FrameworkId) -> Subscription {
        self.cells.notices.subscribe(framework)
    }

    /// Has the writer finish the writes that are queued, and stop. Blocks while the queue is full.
    pub fn stop(&self) {
        // An error means that it has stopped already.
        drop(self.jobs.send((self.now(), Job::Stop)));
    }

    fn submit(&self, job: Job) -> Result<(), Unanswered> {
        let queued = &self.cells.metrics.queued_writes;
        queued.inc();
        self.jobs.try_send((self.now(), job)).map_err(|error| {
            queued.dec();
            match error {
                TrySendError::Full(_) => Unanswered::Busy,
                TrySendError::Disconnected(_) => Unanswered::Stopping,
            }
        })
    }
}
