//! `POST /api/v1/scheduler`.

use std::collections::{BTreeSet, HashMap};

use axum::Extension;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::backlog::News;
use super::conventions::{Called, KeepOpen, LocalAddress, aside_if, invalid, master_info};
use super::subscribe::{subscribe, write_of};
use crate::allocator::{
    Acknowledge, Capabilities, Decline, DeclineOffers, DeleteFramework, DeleteTask, Error,
    FrameworkId, KillTask, Killed, OfferId, OperationResult, Revive, SubscriptionId, Suppress,
    TaskId, TypedCommand, UpdateId,
};
use crate::engine::WriteError;
use crate::http::App;
use crate::http::access::Authenticated;
use crate::limits;
use crate::mesos::messages::scheduler::{self as calls, Call, CallType};
use crate::mesos::messages::{Id, Reason, TaskState, TaskStatus};
use crate::mesos::scheduler::{self, Accepting, events, status};
use crate::protocol::Problem;

pub const STREAM_ID: &str = "mesos-stream-id";

/// A framework that has called on its subscription. It holds no snapshot: thousands of calls may be
/// waiting for the writer, and each would keep another version of the state alive.
struct Subscriber {
    app: App,
    client: Authenticated,
    id: FrameworkId,
    subscription: SubscriptionId,
    capabilities: Capabilities,
}

pub async fn call(
    State(mut app): State<App>,
    client: Authenticated,
    Extension(local): Extension<LocalAddress>,
    headers: HeaderMap,
    Called { message: call, reply_in, is_large }: Called<Call>,
) -> Result<Response, Problem> {
    app.engine = app.engine.with_more_room();
    match call.r#type() {
        CallType::UNKNOWN => Err(invalid("a call needs a known \"type\", such as SUBSCRIBE")),
        CallType::SUBSCRIBE => {
            let master = master_info(&app.engine.snapshot(), &headers, local);
            Box::pin(subscribe(app, client, (*call, reply_in), master)).await
        }
        kind => {
            let subscriber = Subscriber::of(app, client, &call, headers)?;
            let done = subscriber.carry_out(call, is_large).await;
            let is_update = kind == CallType::UPDATE_FRAMEWORK;
            let status = if is_update { StatusCode::OK } else { StatusCode::ACCEPTED };
            Ok((Extension(KeepOpen), done.map(|()| status)).into_response())
        }
    }
}

impl Subscriber {
    fn of(
        app: App,
        client: Authenticated,
        call: &Call,
        headers: HeaderMap,
    ) -> Result<Self, Problem> {
        let (id, state) = (
            Id::parse(&call.framework_id, "framework_id").map_err(invalid)?,
            app.engine.snapshot(),
        );
        client.caller.check_owns(&state, &id)?;
        let unknown = |_| invalid(format!("there is no framework \"{id}\": SUBSCRIBE first"));
        let framework = state.framework(&id).map_err(unknown)?;
        let Some(subscription) = framework.mesos.subscription else {
            let detail = format!("framework \"{id}\" is not subscribed: SUBSCRIBE again");
            return Err(Error::forbidden(detail).into());
        };
        if headers.get(STREAM_ID).is_none_or(|given| *given != subscription.to_string()) {
            return Err(invalid("send the Mesos-Stream-Id header of the latest SUBSCRIBE's reply"));
        }
        Ok(Self { app, client, id, subscription, capabilities: framework.capabilities() })
    }

    async fn carry_out(self, call: Box<Call>, is_large: bool) -> Result<(), Problem> {
        use CallType::*;
        let (kind, framework) = (call.r#type(), self.id.clone());
        let lacking =
            || invalid(format!("{} needs \"{}\"", kind.name(), kind.name().to_lowercase()));
        let roles = |named: Option<calls::Roles>| {
            scheduler::roles(&named.unwrap_or_default().roles, "roles").map_err(invalid)
        };
        match kind {
            ACCEPT => {
                // To its end, though the client hang up, or it would not hear of refusals.
                let accepting =
                    tokio::spawn(self.accept(call.accept.ok_or_else(lacking)?, is_large));
                accepting.await.map_err(Problem::internal)?
            }
            DECLINE => self.decline(call.decline.ok_or_else(lacking)?).await,
            ACKNOWLEDGE => self.acknowledge(call.acknowledge.ok_or_else(lacking)?).await,
            KILL => Box::pin(self.kill(call.kill.ok_or_else(lacking)?)).await,
            SHUTDOWN => self.shut_down(call.shutdown.ok_or_else(lacking)?).await,
            MESSAGE => self.message(call.message.ok_or_else(lacking)?),
            RECONCILE => self.reconcile(call.reconcile.unwrap_or_default()),
            RECONCILE_OPERATIONS => {
                self.reconcile_operations(call.reconcile_operations.unwrap_or_default())
            }
            REVIVE => self.give(Revive { framework, roles: roles(call.revive)? }).await.map(drop),
            SUPPRESS => {
                self.give(Suppress { framework, roles: roles(call.suppress)? }).await.map(drop)
            }
            TEARDOWN => self.give(DeleteFramework { framework }).await.map(drop),
            UPDATE_FRAMEWORK => {
                Box::pin(self.update(call.update_framework.ok_or_else(lacking)?)).await
            }
            UNKNOWN
            | SUBSCRIBE
            | REQUEST
            | ACKNOWLEDGE_OPERATION_STATUS
            | ACCEPT_INVERSE_OFFERS
            | DECLINE_INVERSE_OFFERS => Ok(()),
        }
    }

    /// As in Mesos, a call that is refused has still been accepted.
    async fn give<C: TypedCommand>(&self, command: C) -> Result<Option<C::Reply>, Problem> {
        match self.app.engine.submit(command, self.client.context()).await {
            Err(WriteError::Refused(refusal)) => {
                tracing::warn!(framework = ?self.id.as_str(), refusal = ?refusal.to_string(), "dropped a call");
                Ok(None)
            }
            reply => Ok(Some(reply?)),
        }
    }

    fn tell(&self, news: impl IntoIterator<Item = News>) {
        self.app.inboxes.post(self.subscription, news.into_iter().collect());
    }

    async fn accept(self, accept: calls::Accept, is_large: bool) -> Result<(), Problem> {
        let (state, id, caller) =
            (self.app.engine.snapshot(), self.id.clone(), self.client.caller.clone());
        let begin = move || {
            Accepting::begin(accept, (&state, state.framework(&id)?), &caller).map_err(invalid)
        };
        let (accepting, command) = aside_if(is_large, begin).await??;
        let results = self.app.engine.submit(command, self.client.context()).await?;
        let told = accepting.finish(results, self.app.engine.now());
        self.app.master.count_refusals(&told);
        self.tell(told.into_iter().map(News::event));
        Ok(())
    }

    async fn decline(self, decline: calls::Decline) -> Result<(), Problem> {
        let offers = self.own_among(scheduler::offer_ids(&decline.offer_ids))?;
        let decline =
            Decline { offers, refuse_for: scheduler::refusal_period(decline.filters.as_ref()) };
        self.give(DeclineOffers { framework: self.id.clone(), decline }).await.map(drop)
    }

    /// One of another framework's would have them all refused.
    fn own_among(&self, mut offers: Vec<OfferId>) -> Result<Vec<OfferId>, Error> {
        let state = self.app.engine.snapshot();
        let key = state.framework_key(&self.id)?;
        offers.retain(|id| {
            state.offer(*id).is_some_and(|it| state.leaf_at(it.leaf).framework == key)
        });
        Ok(offers)
    }

    async fn acknowledge(self, call: calls::Acknowledge) -> Result<(), Problem> {
        let (Ok(task), Ok(update)) = (Id::text(&call.task_id).parse(), call.uuid().try_into())
        else {
            return Ok(());
        };
        self.give(Acknowledge { framework: self.id.clone(), task, update: UpdateId(update) })
            .await
            .map(drop)
    }

    async fn kill(self, call: calls::Kill) -> Result<(), Problem> {
        let grace = call.kill_policy.and_then(|it| it.grace_period).map(|grace| grace.period());
        let killed = match Id::text(&call.task_id).parse::<TaskId>() {
            Ok(task) => self.give(KillTask { framework: self.id.clone(), task, grace }).await?,
            Err(_) => None,
        };
        let (task_id, agent_id) = (call.task_id, call.agent_id);
        match killed {
            Some(Killed::Stopping) => {}
            Some(Killed::Released) => {
                let why = "offerd did not start this task, so it has only released its resources";
                let (reason, now) = (Reason::REASON_TASK_UNKNOWN, self.app.engine.now());
                let status = status::of_master(TaskState::TASK_LOST, reason, why, now);
                let status = TaskStatus { task_id, agent_id, ..status };
                self.tell([News::event(events::update(status, self.capabilities))]);
            }
            Some(Killed::NotRunning) | None => self.tell([News::asked(task_id, agent_id)]),
        }
        Ok(())
    }

    async fn shut_down(self, call: calls::Shutdown) -> Result<(), Problem> {
        let agent = Id::parse(&call.agent_id, "agent_id").map_err(invalid)?;
        let executor = Id::parse(&call.executor_id, "executor_id").map_err(invalid)?;
        let task = (self.app.engine.snapshot().executor(&self.id, &agent, &executor))
            .map(|(task, _)| task.id.clone());
        let Some(task) = task else { return Ok(()) };
        self.give(DeleteTask { framework: self.id.clone(), task }).await.map(drop)
    }

    fn message(self, call: calls::ExecutorMessage) -> Result<(), Problem> {
        let agent = Id::parse(&call.agent_id, "agent_id").map_err(invalid)?;
        let executor = Id::parse(&call.executor_id, "executor_id").map_err(invalid)?;
        self.app.message_executor(
            &self.id,
            &agent,
            &executor,
            call.data.unwrap_or_default().into(),
        );
        Ok(())
    }

    fn reconcile(self, call: calls::Reconcile) -> Result<(), Problem> {
        if !call.tasks.is_empty() {
            self.tell(call.tasks.into_iter().map(|task| News::asked(task.task_id, task.agent_id)));
            return Ok(());
        }
        let state = self.app.engine.snapshot();
        let framework = state.framework(&self.id)?;
        let tasks = &framework.tasks;
        let ended = framework.mesos.updates.keys().filter(|id| !tasks.contains_key(*id));
        let live = tasks.values().filter(|held| held.place.is_some()).map(|held| &held.task.id);
        self.tell(
            live.chain(ended).map(|id| News::Latest(id.clone(), Reason::REASON_RECONCILIATION)),
        );
        Ok(())
    }

    fn reconcile_operations(self, call: calls::ReconcileOperations) -> Result<(), Problem> {
        let state = self.app.engine.snapshot();
        let framework = state.framework(&self.id)?;
        let known: HashMap<_, _> =
            framework.mesos.operations.values().map(|it| (it.id.as_str(), &**it)).collect();
        let tell = |id, result: Option<&OperationResult>| {
            let (agent, outcome) =
                (result.and_then(|it| it.agent.as_ref()), result.map(|it| &it.outcome));
            News::event(events::operation(id, agent, outcome, self.capabilities))
        };
        if call.operations.is_empty() {
            self.tell(known.iter().map(|(id, result)| tell(Id::of(id), Some(result))));
        }
        // Each once, since an answer may be far larger than its question.
        let asked: BTreeSet<_> =
            call.operations.iter().map(|it| Id::text(&it.operation_id)).collect();
        limits::OPERATIONS.check(asked.len()).map_err(invalid)?;
        self.tell(asked.into_iter().map(|id| tell(Id::of(id), known.get(id).copied())));
        Ok(())
    }

    async fn update(self, message: calls::Subscribe) -> Result<(), Problem> {
        let spec = self.app.engine.snapshot().framework(&self.id)?.spec.clone();
        let was = scheduler::subscription_of(&spec).and_then(|it| it.framework_info);
        let is = message.framework_info.clone().unwrap_or_default();
        scheduler::check_same_identity(&is, &was.unwrap_or_default()).map_err(invalid)?;
        let write = write_of(&self.app, &self.id, message).await?.map_err(invalid)?;
        self.app.engine.submit(write, self.client.context()).await?;
        Ok(())
    }
}
