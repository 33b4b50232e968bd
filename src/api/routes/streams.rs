//! How offers reach a framework: a long poll, or a stream of server-sent events.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::frameworks::FrameworkPath;
use super::reply::{Reply, ok};
use crate::allocator::{Error, Event, FrameworkId, OfferId, Period};
use crate::api::App;
use crate::api::auth::Caller;
use crate::api::extract::{Path, Query};
use crate::api::problem::Problem;
use crate::api::wire::{DurationIn, OfferOut, Page, TaskOut, paged_query};
use crate::engine::Subscription;
use crate::limits;

/// How many offers a stream takes from a snapshot at once, which bounds what a stalled one holds.
const OFFERS_AT_ONCE: usize = 64;
/// How soon a waiting framework's new lease is noticed.
const LONGEST_BETWEEN_SIGNS: Duration = Duration::from_secs(1);

paged_query!(PollQuery {
    /// How long to wait for an offer, or with `after` for a newer one: at most 5 minutes.
    #[param(value_type = Option<String>, example = "10s")]
    wait: Option<DurationIn>,
});

/// A framework that waits for news. While it does, it counts as alive.
struct Listener {
    app: App,
    /// False for a viewer, who only looks on.
    shows_life: bool,
    framework: FrameworkId,
    subscription: Subscription,
    next_sign: Instant,
    _slot: OwnedSemaphorePermit,
}

struct EventStream {
    listener: Listener,
    last_offer: Option<OfferId>,
    may_have_offers: bool,
    events: VecDeque<Event>,
    ready: VecDeque<Result<sse::Event, axum::Error>>,
}

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(poll_offers)).routes(routes!(stream_events))
}

/// Read or wait for a framework's offers
///
/// With `wait`, the reply is held until there is an offer, or the time is up.
#[utoipa::path(get, path = "/v1/frameworks/{id}/offers", tag = "Frameworks", params(("id" = FrameworkId, Path), PollQuery),
    responses((status = 200, body = Page<OfferOut>, description = "Its open offers, oldest first.")))]
async fn poll_offers(
    State(app): State<App>,
    Path((id,)): FrameworkPath,
    Query(query): Query<PollQuery>,
    caller: Caller,
) -> Reply {
    let (size, cursor) = query.paging()?;
    let read = || {
        let books = app.engine.snapshot();
        let offers = books.offers_to(books.framework(&id)?, cursor);
        Ok::<_, Error>(size.of(offers, |offer| OfferOut::of(&books, offer), |offer| offer.id))
    };
    let Some(wait) = query.wait.map(|wait| wait.0.duration()) else { return ok(read()?) };
    if wait > limits::LONGEST_WAIT {
        let detail = format!(
            "the limit is a wait of {} seconds: poll again after that",
            limits::LONGEST_WAIT.as_secs()
        );
        return Err(Error::over_limit(detail).within("wait").into());
    }
    let deadline = Instant::now() + wait;
    let mut listener = Listener::open(&app, &id, &caller).await?;
    let mut page = read()?;
    while page.items.is_empty() {
        let news = tokio::select! {
            biased;
            refusal = caller.revoked() => return Err(refusal),
            news = tokio::time::timeout_at(deadline, listener.next()) => news,
        };
        page = read()?;
        if !matches!(news, Ok(Some(_))) {
            listener.show_life().await;
            break;
        }
    }
    ok(page)
}

/// Stream a framework's events
///
/// `offer` has an offer, the open ones first. `rescind` has the `id` of one that is gone, and a
/// `reason`: `expired` or `rescinded`. `task` has a task whose state has changed. There is no
/// replay: after connecting, list the tasks. A stream that falls behind is closed.
#[utoipa::path(get, path = "/v1/frameworks/{id}/events", tag = "Frameworks", params(("id" = FrameworkId, Path)),
    responses((status = 200, body = String, content_type = "text/event-stream", description = "Server-sent events.")))]
async fn stream_events(
    State(app): State<App>,
    Path((id,)): FrameworkPath,
    caller: Caller,
) -> Reply {
    let stream = EventStream {
        listener: Listener::open(&app, &id, &caller).await?,
        last_offer: None,
        may_have_offers: true,
        events: VecDeque::new(),
        // Something at once, so that proxies pass the headers on.
        ready: VecDeque::from([Ok(sse::Event::default().comment("connected"))]),
    };
    let events = futures_util::stream::unfold(stream, |mut stream| async {
        Some((stream.next().await?, stream))
    });
    let events = events.take_until(async move { caller.revoked().await });
    Ok(Sse::new(events)
        .keep_alive(KeepAlive::new().interval(Duration::from_secs(5)))
        .into_response())
}

impl Listener {
    async fn open(app: &App, framework: &FrameworkId, caller: &Caller) -> Result<Self, Problem> {
        let slot = app.stream_slots.clone().try_acquire_owned().map_err(|_| {
            let most = limits::OPEN_STREAMS.most;
            Problem::unavailable(
                "limit_exceeded",
                format!("the limit is {most} open streams and waiting polls: close one"),
            )
        })?;
        let subscription = app.engine.subscribe(framework);
        app.engine.snapshot().framework(framework)?;
        let mut listener = Self {
            app: app.clone(),
            shows_life: !caller.only_watches(),
            framework: framework.clone(),
            subscription,
            next_sign: Instant::now(),
            _slot: slot,
        };
        listener.show_life().await;
        Ok(listener)
    }

    /// The next events, or `None` if the server is closing or some were missed.
    async fn next(&mut self) -> Option<Arc<[Event]>> {
        let mut closing = self.app.closing.clone();
        loop {
            if self.next_sign <= Instant::now() {
                self.show_life().await;
            }
            tokio::select! {
                events = self.subscription.next() => return events,
                _ = closing.wait_for(|closing| *closing) => return None,
                () = tokio::time::sleep_until(self.next_sign) => {}
            }
        }
    }

    /// Costs the writer nothing unless the framework has a lease or a `release_after`.
    async fn show_life(&mut self) {
        let spec = self
            .app
            .engine
            .snapshot()
            .framework(&self.framework)
            .map(|framework| framework.spec.clone());
        let patience =
            spec.ok().and_then(|spec| spec.lease.into_iter().chain(spec.release_after).min());
        let pause = patience.map_or(LONGEST_BETWEEN_SIGNS, |patience| {
            patience.max(Period::millis(30)).duration() / 3
        });
        self.next_sign = Instant::now() + pause;
        if self.shows_life && patience.is_some() {
            let id = self.framework.clone();
            // If the queue is full or the framework has gone, the next sign or read finds out.
            drop(
                self.app.engine.write(move |books, now| books.framework_heartbeat(&id, now)).await,
            );
        }
    }
}

impl EventStream {
    async fn next(&mut self) -> Option<Result<sse::Event, axum::Error>> {
        let named = |name| sse::Event::default().event(name);
        loop {
            if let Some(ready) = self.ready.pop_front() {
                return Some(ready);
            }
            match self.events.pop_front() {
                Some(Event::Offered) => self.may_have_offers = true,
                Some(Event::Withdrawn(id, reason)) => {
                    return Some(named("rescind").json_data(json!({"id": id, "reason": reason})));
                }
                Some(Event::TaskChanged(task, state)) => {
                    return Some(named("task").json_data(TaskOut::of(&task, state)));
                }
                Some(Event::Removed) => return None,
                None if self.may_have_offers => {
                    let books = self.listener.app.engine.snapshot();
                    let framework = books.framework(&self.listener.framework).ok();
                    let offers = framework
                        .into_iter()
                        .flat_map(|framework| books.offers_to(framework, self.last_offer));
                    for offer in offers.take(OFFERS_AT_ONCE).collect::<Vec<_>>() {
                        self.last_offer = Some(offer.id);
                        self.ready.push_back(named("offer").json_data(OfferOut::of(&books, offer)));
                    }
                    self.may_have_offers = self.ready.len() == OFFERS_AT_ONCE;
                }
                None => self.events.extend(self.listener.next().await?.iter().cloned()),
            }
        }
    }
}
