//! The allocation loop: one writer thread that owns the state, and what it publishes.
//!
//! The writer applies a batch of commands, commits it with one sync, publishes, and only then
//! answers. So a client reads its own writes, and no reader sees what is not stored. Readers take
//! a snapshot, and never wait for the writer.

mod clock;
mod handle;
mod recent_commands;
mod standby;
mod subscribers;
#[cfg(test)]
mod tests;
mod watchers;
mod writer;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arc_swap::ArcSwap;
use tokio::sync::oneshot;

pub use self::clock::{Clock, SystemClock};
pub use self::handle::{Engine, Stopped, StreamGuard, WriteError};
use self::recent_commands::RecentCommands;
pub use self::standby::{Leadership, SharedStore};
use self::subscribers::Subscribers;
pub use self::subscribers::Subscription;
pub use self::watchers::Watch;
use self::watchers::Watchers;
use self::writer::{Queue, Writer};
use crate::allocator::{AgentId, ClusterId, ClusterState, Event, FrameworkId, Policy, Version};
use crate::metrics::Metrics;
use crate::store::{self, Archive, Store, Volatile};

/// What the writer shares with its readers.
struct Published {
    snapshot: ArcSwap<ClusterState>,
    policy: ArcSwap<(Version, Arc<Policy>)>,
    leadership: ArcSwap<Leadership>,
    archive: ArcSwap<Archive>,
    recent_commands: RecentCommands,
    subscribers: Subscribers<FrameworkId, Event>,
    agents: Subscribers<AgentId, ()>,
    failed_agents: Subscribers<(), AgentId>,
    watchers: Watchers,
    metrics: Arc<Metrics>,
    clock: Arc<dyn Clock>,
    streams_opened: AtomicU64,
}

/// The state as a store has it, before the loop starts.
pub struct Loaded {
    pub state: ClusterState,
    /// Whether the store had nothing in it, and wants seeding.
    pub is_new: bool,
    pub clock: Arc<dyn Clock>,
    store: Box<dyn Store>,
}

/// What a server runs on.
pub enum Source {
    Own(Box<Loaded>),
    Shared(SharedStore),
}

impl From<Loaded> for Source {
    fn from(loaded: Loaded) -> Self {
        Self::Own(Box::new(loaded))
    }
}

impl Source {
    pub fn start(self, metrics: Arc<Metrics>) -> Result<(Engine, Stopped), store::Error> {
        match self {
            Self::Own(loaded) => loaded.start(metrics),
            Self::Shared(shared) => shared.start(metrics),
        }
    }
}

impl Loaded {
    /// On the system's clock.
    pub fn from(store: Box<dyn Store>) -> Result<Self, store::Error> {
        Self::with_clock(store, Arc::new(SystemClock::start()))
    }

    fn with_clock(mut store: Box<dyn Store>, clock: Arc<dyn Clock>) -> Result<Self, store::Error> {
        let now = clock.now();
        let mut state = ClusterState::new(store.begin_run(now)?);
        let mut is_new = true;
        store.load(&mut |record| {
            is_new = false;
            let damaged =
                |error| store::Error(format!("the store is damaged ({error}): restore a backup"));
            state.restore(record, now).map_err(damaged)
        })?;
        Ok(Self { state, is_new, clock, store })
    }

    pub fn start(self, metrics: Arc<Metrics>) -> Result<(Engine, Stopped), store::Error> {
        let published = Published::new(Leadership::Sole, metrics, self.clock.clone());
        let writer = self.into_writer(published.clone())?;
        spawn(published, |queue| writer.run(queue))
    }

    /// Stores and publishes whatever was done to the state since loading.
    fn into_writer(mut self, published: Arc<Published>) -> Result<Writer, store::Error> {
        let mut id = ClusterId([0; 16]);
        getrandom::fill(&mut id.0)
            .map_err(|error| store::Error(format!("cannot make a cluster id: {error}")))?;
        self.state.identify(id);
        self.store.commit(&self.state.take_journal().records)?;
        published.archive.store(Arc::new(self.store.archive()));
        Ok(Writer::new(self.state, self.store, published))
    }
}

impl Published {
    /// With an empty cluster, until a writer publishes.
    fn new(leadership: Leadership, metrics: Arc<Metrics>, clock: Arc<dyn Clock>) -> Arc<Self> {
        let state = ClusterState::new(0);
        Arc::new(Self {
            policy: ArcSwap::from_pointee((state.config().version, state.config().policy.clone())),
            snapshot: ArcSwap::from_pointee(state),
            leadership: ArcSwap::from_pointee(leadership),
            archive: ArcSwap::from_pointee(Volatile::default().archive()),
            recent_commands: RecentCommands::default(),
            subscribers: Subscribers::default(),
            agents: Subscribers::default(),
            failed_agents: Subscribers::default(),
            watchers: Watchers::default(),
            metrics,
            clock,
            streams_opened: AtomicU64::new(0),
        })
    }

    /// Returns the snapshot before.
    fn publish(&self, state: &ClusterState) -> Arc<ClusterState> {
        let (config, published) = (state.config(), self.policy.load());
        if published.0 != config.version || !Arc::ptr_eq(&published.1, &config.policy) {
            self.policy.store(Arc::new((config.version, config.policy.clone())));
        }
        self.snapshot.swap(Arc::new(state.clone()))
    }
}

fn spawn(
    published: Arc<Published>,
    work: impl FnOnce(&Queue) -> Result<(), store::Error> + Send + 'static,
) -> Result<(Engine, Stopped), store::Error> {
    let (engine, queue) = Engine::new(published);
    let (report_stop, stopped) = oneshot::channel();
    std::thread::Builder::new()
        .name("writer".into())
        .spawn(move || report_stop.send(work(&queue)))
        .map_err(|error| store::Error(format!("cannot start the writer thread: {error}")))?;
    Ok((engine, stopped))
}
