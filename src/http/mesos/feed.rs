//! The stream of one subscription. A task of its own takes in all news at once, and writes it as the
//! reader has room, so that a slow reader holds nobody up.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::Stream;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::Instant;

use super::backlog::{Backlog, News};
use crate::allocator::{AgentId, FrameworkId, SubscriptionId};
use crate::engine::{StreamGuard, Subscription};
use crate::http::App;
use crate::http::access::Authenticated;
use crate::mesos::Encoding;
use crate::mesos::messages::scheduler;
use crate::mesos::scheduler::events::{self, HEARTBEAT_INTERVAL};
use crate::protocol::Problem;

/// How a call reaches its subscription's stream.
#[derive(Clone, Default)]
pub struct Inboxes(Arc<Mutex<Senders>>);

type Senders = HashMap<SubscriptionId, mpsc::UnboundedSender<Vec<News>>>;

pub struct Feed {
    app: App,
    id: SubscriptionId,
    changes: Subscription,
    failures: Subscription<(), AgentId>,
    inbox: mpsc::UnboundedReceiver<Vec<News>>,
    backlog: Backlog,
    _slot: OwnedSemaphorePermit,
}

impl Inboxes {
    /// It is dropped if the subscription has ended.
    pub fn post(&self, to: SubscriptionId, news: Vec<News>) {
        if !news.is_empty() {
            drop(self.senders().get(&to).map(|inbox| inbox.send(news)));
        }
    }

    fn senders(&self) -> MutexGuard<'_, Senders> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Feed {
    /// Make it before the subscription, so that it misses nothing.
    pub fn new(
        app: &App,
        framework: &FrameworkId,
        id: SubscriptionId,
        encoding: Encoding,
    ) -> Result<Self, Problem> {
        let (slot, (sender, inbox)) = (app.stream_slot()?, mpsc::unbounded_channel());
        app.inboxes.senders().insert(id, sender);
        Ok(Self {
            app: app.clone(),
            id,
            changes: app.engine.subscribe(framework),
            failures: app.engine.subscribe_failures(),
            inbox,
            backlog: Backlog::new(framework.clone(), id, encoding),
            _slot: slot,
        })
    }

    pub fn begin_with(&mut self, event: scheduler::Event) {
        self.backlog.push(News::event(event));
    }

    /// Bursts of records. The subscription ends when they are dropped.
    pub fn spawn(
        mut self,
        client: Authenticated,
        guard: StreamGuard,
    ) -> impl Stream<Item = Vec<Vec<u8>>> {
        let (sender, mut bursts) = mpsc::channel(1);
        tokio::spawn(async move {
            self.run(&sender, client).await;
            // Or a server that restarts would remove every framework that has no failover timeout.
            if *self.app.closing.borrow() {
                guard.forget();
            }
        });
        futures_util::stream::poll_fn(move |context| bursts.poll_recv(context))
    }

    async fn run(
        &mut self,
        reader: &mpsc::Sender<Vec<Vec<u8>>>,
        client: Authenticated,
    ) -> Option<()> {
        let app = self.app.clone();
        let mut is_over = pin!(async {
            tokio::select! {
                () = app.closed() => {}
                _ = client.revoked() => {}
                () = reader.closed() => {}
            }
        });
        let mut next_heartbeat = Instant::now() + HEARTBEAT_INTERVAL;
        let mut timer = pin!(tokio::time::sleep_until(next_heartbeat));
        while self.backlog.is_open() || !self.backlog.is_empty() {
            let is_open = self.backlog.is_open();
            tokio::select! {
                biased;
                () = &mut is_over => return None,
                changes = self.changes.next(), if is_open => {
                    self.backlog.check_room()?;
                    changes?.iter().for_each(|change| self.backlog.take(change));
                }
                agents = self.failures.next(), if is_open => {
                    self.backlog.check_room()?;
                    agents?.iter().for_each(|agent| self.backlog.push(News::AgentFailed(agent.clone())));
                }
                news = self.inbox.recv(), if is_open => {
                    self.backlog.check_room()?;
                    news?.into_iter().for_each(|news| self.backlog.push(news));
                }
                room = reader.reserve(), if !self.backlog.is_empty() => {
                    let room = room.ok()?;
                    let burst = self.backlog.burst(&app.engine.snapshot(), app.engine.now());
                    if !burst.is_empty() {
                        room.send(burst);
                    }
                }
                () = &mut timer, if is_open => {
                    let now = Instant::now();
                    self.backlog.retry_until(now);
                    if next_heartbeat <= now {
                        next_heartbeat = now + HEARTBEAT_INTERVAL;
                        self.backlog.push(News::event(events::heartbeat()));
                    }
                    // A new retry is never due before the next heartbeat.
                    let retry = self.backlog.next_retry();
                    timer.as_mut().reset(retry.map_or(next_heartbeat, |due| due.min(next_heartbeat)));
                }
            }
        }
        Some(())
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.app.inboxes.senders().remove(&self.id);
    }
}
