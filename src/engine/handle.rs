//! How the rest of the server reads the state, and gives commands to the writer.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};

use tokio::sync::oneshot;

use super::writer::{Answer, Job, Queue, Submission};
use super::{Leadership, Published, Subscription, Watch};
use crate::allocator::{
    AgentId, CloseStream, ClusterState, Command, CommandId, Context, Error, FrameworkId,
    OpenStream, Policy, StreamId, TaskCommand, Time, TypedCommand, Version, reply_to,
};
use crate::{limits, store};

/// A handle on the running loop.
#[derive(Clone)]
pub struct Engine {
    published: Arc<Published>,
    jobs: Sender<Job>,
    /// A command that finds this many in the queue is refused.
    queue_limit: usize,
}

/// Resolves when the writer has stopped: with `Ok` if it was told to.
pub type Stopped = oneshot::Receiver<Result<(), store::Error>>;

/// Keeps a framework from falling silent until it is dropped.
pub struct StreamGuard {
    engine: Engine,
    close: Option<Command>,
}

/// Why a command has no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Refused(#[from] Error),
    #[error(
        "the write queue is at its limit of {}, so nothing was applied: try again",
        limits::QUEUED_WRITES
    )]
    Busy,
    #[error("the server is stopping, so nothing was applied: try again")]
    Stopping,
    #[error("no server is leading just now, so nothing was applied: try again")]
    NotLeading,
    #[error(
        "the write was not confirmed, and may or may not be stored: read the state before you retry"
    )]
    Unconfirmed,
}

impl Engine {
    /// A handle, and the queue that its writer must take from.
    pub(super) fn new(published: Arc<Published>) -> (Self, Queue) {
        let (jobs, queue) = mpsc::channel();
        (Self { published, jobs, queue_limit: limits::QUEUED_WRITES }, queue)
    }

    /// For clients that give up when they are told to try again, as most of Mesos's do. Others
    /// cannot fill the queue against them.
    pub fn with_more_room(self) -> Self {
        Self { queue_limit: 2 * limits::QUEUED_WRITES, ..self }
    }

    /// A leader whose lease has run out is a standby, even before the writer has noticed.
    pub fn leadership(&self) -> Leadership {
        match &**self.published.leadership.load() {
            Leadership::Leader(lease) if !lease.is_held() => Leadership::Standby(None),
            leadership => leadership.clone(),
        }
    }

    pub fn is_leading(&self) -> bool {
        !matches!(self.leadership(), Leadership::Standby(_))
    }

    pub fn snapshot(&self) -> Arc<ClusterState> {
        self.published.snapshot.load_full()
    }

    /// The policy in force, and the version that it is part of.
    pub fn policy(&self) -> (Version, Arc<Policy>) {
        (**self.published.policy.load()).clone()
    }

    pub fn now(&self) -> Time {
        self.published.clock.now()
    }

    /// Returns the command's reply once its effect is stored and published.
    pub async fn submit<C: TypedCommand>(
        &self,
        command: C,
        context: Context,
    ) -> Result<C::Reply, WriteError> {
        let (outcome, _) = self.exchange(command.into(), context, false).await?;
        Ok(reply_to::<C>(outcome))
    }

    /// Also returns the state just after the command, without the later ones of its batch.
    pub async fn submit_and_read<C: TypedCommand>(
        &self,
        command: C,
        context: Context,
    ) -> Result<(C::Reply, Arc<ClusterState>), WriteError> {
        let (outcome, state) = self.exchange(command.into(), context, true).await?;
        Ok((reply_to::<C>(outcome), state.unwrap_or_else(|| self.snapshot())))
    }

    /// Subscribe first and read a snapshot second, so that nothing falls between the two.
    pub fn subscribe(&self, framework: &FrameworkId) -> Subscription {
        self.published.subscribers.subscribe(framework)
    }

    /// Tells of anything that may be news to an agent that runs tasks.
    pub fn subscribe_agent(&self, agent: &AgentId) -> Subscription<AgentId, ()> {
        self.published.agents.subscribe(agent)
    }

    /// Tells of agents that run tasks, and have been deleted or become unreachable.
    pub fn subscribe_failures(&self) -> Subscription<(), AgentId> {
        self.published.failed_agents.subscribe(&())
    }

    /// A snapshot, and exactly the events that follow it. `None` unless this server leads.
    pub fn watch(&self) -> Option<(Arc<ClusterState>, Watch)> {
        self.published.watchers.watch()
    }

    pub fn leading_since(&self) -> Option<Time> {
        self.published.watchers.began()
    }

    /// For news that is not in the state.
    pub fn wake_agent(&self, agent: AgentId) {
        self.published.agents.announce([(agent, ())]);
    }

    /// It has at least all that a snapshot taken earlier has.
    pub fn archive(&self) -> store::Archive {
        store::Archive::clone(&self.published.archive.load())
    }

    /// `None` if it has to be read from the archive.
    pub fn take_recent_command(&self, id: CommandId) -> Option<Arc<TaskCommand>> {
        self.published.recent_commands.take(id)
    }

    pub async fn open_stream(
        &self,
        framework: FrameworkId,
        context: Context,
    ) -> Result<StreamGuard, WriteError> {
        let stream = StreamId(self.published.streams_opened.fetch_add(1, Ordering::Relaxed));
        let open = OpenStream { framework: framework.clone(), stream };
        self.hold(open.into(), CloseStream { framework, stream }.into(), context).await
    }

    /// Gives `open` now, and `close` when the guard is dropped.
    pub async fn hold(
        &self,
        open: Command,
        close: Command,
        context: Context,
    ) -> Result<StreamGuard, WriteError> {
        self.check_takes_writes()?;
        let answer = self.enqueue(open, context, false)?;
        // Made before waiting, so that the stream also closes if the client hangs up meanwhile.
        let guard = StreamGuard { engine: self.clone(), close: Some(close) };
        answer.await.map_err(|_| WriteError::Stopping)??;
        Ok(guard)
    }

    /// Has the writer finish the commands that are queued, and stop.
    pub fn stop(&self) {
        // An error means that it has stopped already.
        drop(self.jobs.send(Job::Stop));
    }

    /// For a command of any kind.
    pub async fn exchange(
        &self,
        command: Command,
        context: Context,
        wants_state: bool,
    ) -> Result<Answer, WriteError> {
        self.check_takes_writes()?;
        // A cycle stores nothing, so it is safe to ask for again.
        let unanswered =
            if command.is_cycle() { WriteError::Stopping } else { WriteError::Unconfirmed };
        Ok(self.enqueue(command, context, wants_state)?.await.map_err(|_| unanswered)??)
    }

    fn check_takes_writes(&self) -> Result<(), WriteError> {
        if !self.is_leading() {
            return Err(WriteError::NotLeading);
        }
        match self.published.metrics.queued_writes.get() < self.queue_limit as i64 {
            true => Ok(()),
            false => Err(WriteError::Busy),
        }
    }

    fn enqueue(
        &self,
        command: Command,
        context: Context,
        wants_state: bool,
    ) -> Result<oneshot::Receiver<Result<Answer, Error>>, WriteError> {
        let (reply, answer) = oneshot::channel();
        let submission = Submission { command, context, sent_at: self.now(), wants_state, reply };
        self.published.metrics.queued_writes.inc();
        self.jobs.send(Job::Apply(Box::new(submission))).map_err(|_| WriteError::Stopping)?;
        Ok(answer)
    }
}

impl StreamGuard {
    /// For a stream that the server itself is ending, which is not the framework's doing.
    pub fn forget(mut self) {
        self.close = None;
    }
}

impl Drop for StreamGuard {
    /// Past the queue's limit if need be, or the framework would count as alive for ever.
    fn drop(&mut self) {
        // A writer that has stopped has no streams.
        drop(
            self.close.take().map(|close| self.engine.enqueue(close, Context::of_server(), false)),
        );
    }
}
