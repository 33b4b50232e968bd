//! What a subscriber has yet to be sent. News is small, and becomes an event only when there is room
//! for it, from the snapshot of that moment.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use prost::Message as _;
use tokio::time::Instant;

use crate::allocator::{
    AgentId, ClusterState, Event, Framework, FrameworkId, OfferId, Part, SubscriptionId, Task,
    TaskId, TaskState, Time, Update, UpdateId,
};
use crate::limits;
use crate::mesos::messages::{Id, Reason, TaskStatus, scheduler};
use crate::mesos::scheduler::{events, status};
use crate::mesos::{Encoding, recordio};

const FIRST_RETRY: Duration = Duration::from_secs(10);
const LONGEST_RETRY: Duration = Duration::from_secs(600);
const OFFERS_AT_ONCE: usize = 256;
/// Of records that are written before other streams get their turn.
const BURST_BYTES: usize = 64 << 10;

pub enum News {
    Event(Box<scheduler::Event>),
    /// There may be some that have not been sent.
    Offers,
    Rescind(OfferId),
    /// If it is still in flight. With how long to wait for its acknowledgement.
    Update(TaskId, UpdateId, Duration),
    Changed(Arc<Task>, TaskState),
    /// A task's status once more, if it is still known.
    Latest(TaskId, Reason),
    /// A task and perhaps its agent, as the framework has named them.
    Asked(Box<str>, Option<Box<str>>),
    AgentFailed(AgentId),
}

pub struct Backlog {
    framework: FrameworkId,
    subscription: SubscriptionId,
    encoding: Encoding,
    heartbeat: Vec<u8>,
    stage: Stage,
    news: VecDeque<News>,
    bytes: usize,
    last_offer: Option<OfferId>,
    retries: BinaryHeap<Reverse<(Instant, TaskId, UpdateId, Duration)>>,
}

#[derive(PartialEq)]
enum Stage {
    /// Changes are still those of an earlier subscription.
    Opening,
    Open,
    /// The stream ends with its backlog.
    Closing,
}

impl News {
    pub fn event(event: scheduler::Event) -> Self {
        Self::Event(Box::new(event))
    }

    pub fn asked(task: Option<Id>, agent: Option<Id>) -> Self {
        Self::Asked(Id::text(&task).into(), agent.map(|agent| agent.value().into()))
    }

    fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Event(event) => size_of::<scheduler::Event>() + event.encoded_len(),
                Self::Asked(task, agent) => task.len() + agent.as_deref().map_or(0, str::len),
                _ => 0,
            }
    }
}

impl Backlog {
    pub fn new(framework: FrameworkId, subscription: SubscriptionId, encoding: Encoding) -> Self {
        Self {
            framework,
            subscription,
            encoding,
            heartbeat: recordio::record(encoding, &events::heartbeat()),
            stage: Stage::Opening,
            news: VecDeque::new(),
            bytes: 0,
            last_offer: None,
            retries: BinaryHeap::new(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.stage != Stage::Closing
    }

    pub fn is_empty(&self) -> bool {
        self.news.is_empty()
    }

    /// `None` if the subscriber is too far behind for more.
    pub fn check_room(&self) -> Option<()> {
        if self.bytes > limits::SUBSCRIBER_BACKLOG_BYTES {
            tracing::warn!(framework = ?self.framework.as_str(), "cut off a slow subscriber");
            return None;
        }
        Some(())
    }

    pub fn push(&mut self, news: News) {
        self.bytes += news.bytes();
        self.news.push_back(news);
    }

    pub fn take(&mut self, change: &Event) {
        if self.stage == Stage::Opening
            && matches!(change, Event::Subscribed(id) if *id == self.subscription)
        {
            self.stage = Stage::Open;
        } else if self.stage == Stage::Open {
            self.take_own(change);
        }
    }

    fn take_own(&mut self, change: &Event) {
        let news = match change {
            Event::Offered => News::Offers,
            Event::Withdrawn(offer, _) => News::Rescind(*offer),
            Event::Update(update) => News::Update(update.task.clone(), update.id, FIRST_RETRY),
            Event::TaskChanged(task, state @ (TaskState::Unreachable | TaskState::Lost)) => {
                News::Changed(task.clone(), *state)
            }
            Event::TaskChanged(task, _) => {
                match task.run.as_deref().map(|it| (&it.part, &it.end)) {
                    Some((Part::Executor { id, is_custom: true, .. }, Some(end))) => {
                        News::event(events::failure(&task.agent, Some((id, end))))
                    }
                    _ => return,
                }
            }
            Event::Returned(task) => News::Latest(task.clone(), Reason::REASON_AGENT_REREGISTERED),
            Event::Released(task) => News::Asked(task.as_str().into(), None),
            Event::Message { agent, executor, data } => {
                News::event(events::message(agent, executor, data))
            }
            Event::Subscribed(_) => {
                self.stage = Stage::Closing;
                News::event(events::error("Framework failed over"))
            }
            Event::Removed => return self.stage = Stage::Closing,
            Event::JobChanged(_) => return,
        };
        self.push(news);
    }

    pub fn next_retry(&self) -> Option<Instant> {
        // Rounded up, so that a busy subscriber wakes for many at once.
        self.retries.peek().map(|Reverse((due, ..))| *due + Duration::from_millis(250))
    }

    pub fn retry_until(&mut self, now: Instant) {
        while self.retries.peek().is_some_and(|Reverse((due, ..))| *due <= now) {
            let Some(Reverse((_, task, id, wait))) = self.retries.pop() else { break };
            self.push(News::Update(task, id, wait));
        }
    }

    /// The next records. A heartbeat follows the last, since a reader of lines sees a record only
    /// when the next one begins.
    pub fn burst(&mut self, state: &ClusterState, now: Time) -> Vec<Vec<u8>> {
        let framework = state.framework(&self.framework).ok();
        let framework = framework.filter(|it| it.mesos.subscription == Some(self.subscription));
        framework.into_iter().for_each(|framework| self.forget_acknowledged(framework));
        let (mut records, mut bytes, mut wants_heartbeat) = (Vec::new(), 0, false);
        while bytes < BURST_BYTES
            && let Some(news) = self.news.pop_front()
        {
            self.bytes -= news.bytes();
            let event = match (news, framework) {
                (News::Event(event), _) => Some(*event),
                (news, Some(framework)) => self.event(news, (state, framework), now),
                (_, None) => None,
            };
            let Some(event) = event else { continue };
            wants_heartbeat = event.r#type() != scheduler::EventType::HEARTBEAT && self.is_open();
            bytes += records.push_mut(recordio::record(self.encoding, &event)).len();
        }
        records.extend(wants_heartbeat.then(|| self.heartbeat.clone()));
        records
    }

    /// Or a busy subscriber's timer would keep firing, for updates that need no retry.
    fn forget_acknowledged(&mut self, framework: &Framework) {
        while let Some(Reverse((_, task, id, _))) = self.retries.peek()
            && in_flight(framework, task, *id).is_none()
        {
            self.retries.pop();
        }
    }

    fn event(
        &mut self,
        news: News,
        (state, framework): (&ClusterState, &Framework),
        now: Time,
    ) -> Option<scheduler::Event> {
        let status = match news {
            News::Event(event) => return Some(*event),
            News::Offers => return self.offers(state, framework),
            News::Rescind(offer) => {
                return (Some(offer) <= self.last_offer).then(|| events::rescind(offer));
            }
            News::AgentFailed(agent) => return Some(events::failure(&agent, None)),
            News::Update(task, id, wait) => self.update((state, framework), task, id, wait)?,
            News::Changed(task, fate) => status::of_agent_fate(&task, fate, now)?,
            News::Latest(task, reason) => {
                status::repeated(status::latest(state, framework, &task, now)?, reason, now)
            }
            News::Asked(task, agent) => {
                status::reconciled(state, framework, (&task, agent.as_deref()), now)
            }
        };
        Some(events::update(status, framework.capabilities()))
    }

    fn offers(&mut self, state: &ClusterState, framework: &Framework) -> Option<scheduler::Event> {
        let offers: Vec<_> =
            state.offers_to(framework, self.last_offer).take(OFFERS_AT_ONCE).collect();
        self.last_offer = Some(offers.last()?.id);
        if offers.len() == OFFERS_AT_ONCE {
            self.push(News::Offers);
        }
        Some(events::offers(offers.iter().map(|offer| events::offer(state, offer)).collect()))
    }

    fn update(
        &mut self,
        (state, framework): (&ClusterState, &Framework),
        task: TaskId,
        id: UpdateId,
        wait: Duration,
    ) -> Option<TaskStatus> {
        let update = in_flight(framework, &task, id)?;
        // It would contradict the status UNREACHABLE.
        let is_held_back = framework
            .tasks
            .get(&task)
            .is_some_and(|it| state.task_state(it) == TaskState::Unreachable);
        let wait = if is_held_back { FIRST_RETRY } else { wait };
        self.retries.push(Reverse((Instant::now() + wait, task, id, LONGEST_RETRY.min(wait * 2))));
        (!is_held_back).then(|| status::of_update(state, update, framework.capabilities()))
    }
}

fn in_flight<'a>(framework: &'a Framework, task: &TaskId, id: UpdateId) -> Option<&'a Arc<Update>> {
    framework.mesos.updates.get(task)?.in_flight().filter(|update| update.id == id)
}
