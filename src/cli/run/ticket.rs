//! One command's place in the queue: a framework of its own, with one request.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::allocator::{FrameworkId, Period};
use crate::cli::client::{Backoff, Client, Error, Route};
use crate::cli::operate::remark_on_warnings;
use crate::cli::output::remark;
use crate::resources::{Minimum, Resources, RoleName};

/// A server that is away this long at the start is taken not to be there at all.
const FIRST_CONTACT: Duration = Duration::from_secs(5);
const FIRST_POLL: Duration = Duration::from_secs(1);
const LONGEST_POLL: Duration = Duration::from_secs(30);
const SLOWEST_REPLY: Duration = Duration::from_secs(15);

pub struct Wish {
    pub role: RoleName,
    pub resources: Minimum,
    /// `None` for any agent.
    pub hostname: Option<String>,
    pub id_prefix: FrameworkId,
    pub name: String,
    pub release_after: Period,
    pub quiet: bool,
}

/// An offer that has been accepted.
#[derive(Deserialize, Serialize)]
pub struct Grant {
    #[serde(skip_serializing)]
    id: String,
    pub framework: String,
    pub role: String,
    pub agent: String,
    pub hostname: String,
    pub resources: Resources,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
}

#[derive(Deserialize)]
struct Explanation {
    summary: String,
    reasons: Vec<Reason>,
}

#[derive(Deserialize)]
struct Reason {
    code: String,
    message: String,
}

pub struct Ticket {
    client: Client,
    id: String,
    route: Route,
    wish: Wish,
    has_joined: AtomicBool,
    is_leaving: AtomicBool,
}

impl Ticket {
    pub fn new(client: Client, wish: Wish) -> Self {
        // Ties in the fair order break by id, so within a role it is first come, first served.
        let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6f");
        let id = format!("{}-{now}-{:08x}", wish.id_prefix, fastrand::u32(..));
        let route = Route::new("/v1/frameworks").segment(&id).within(SLOWEST_REPLY);
        Self { client, id, route, wish, has_joined: false.into(), is_leaving: false.into() }
    }

    pub fn wait_for_turn(&self) -> Result<Grant, Error> {
        self.persist(Some(Instant::now() + FIRST_CONTACT), || self.join())?;
        let (mut wait, mut told) = (FIRST_POLL, None);
        loop {
            match self.take_offer(wait) {
                Ok(Some(grant)) => {
                    if told.is_some() {
                        self.tell(format_args!("starting on {}", grant.agent));
                    }
                    return Ok(grant);
                }
                Ok(None) => self.explain(&mut told),
                Err(error) if error.is_not_found() && !self.is_leaving.load(Ordering::SeqCst) => {
                    self.persist(None, || self.join())?;
                }
                Err(Error::Problem(problem)) if problem.code == "offer_gone" => {}
                Err(error) => return Err(error),
            }
            wait = (wait * 2).min(LONGEST_POLL);
        }
    }

    /// Returns once the server has let the resources go.
    pub fn keep_alive(&self) {
        loop {
            std::thread::sleep(self.beat());
            let heartbeat =
                || self.client.post::<IgnoredAny>(self.route.segment("heartbeat"), &json!({}));
            if let Err(error) = self.persist(None, heartbeat) {
                if !self.is_leaving.load(Ordering::SeqCst) {
                    remark(format_args!(
                        "warning: the command runs on, but its resources may go to others: {error}"
                    ));
                }
                return;
            }
        }
    }

    /// Releases the resources, or gives up the place in the queue.
    pub fn leave(&self) -> Result<(), Error> {
        self.is_leaving.store(true, Ordering::SeqCst);
        if !self.has_joined.load(Ordering::SeqCst) {
            return Ok(());
        }
        match self.persist(None, || self.client.delete(&self.route)) {
            Err(error) if error.is_not_found() => Ok(()),
            outcome => outcome,
        }
    }

    fn beat(&self) -> Duration {
        self.wish.release_after.duration() / 4
    }

    fn join(&self) -> Result<(), Error> {
        let Wish { role, resources, hostname, name, release_after, .. } = &self.wish;
        let here = hostname
            .as_ref()
            .map(|name| json!([[{"attribute": "hostname", "op": "equals", "value": name}]]));
        let framework = json!({
            "name": name,
            "roles": [role],
            "suppressed_roles": [role],
            "release_after": release_after,
            "constraints": here,
        });
        self.client.put::<IgnoredAny>(&self.route, &framework)?;
        self.has_joined.store(true, Ordering::SeqCst);
        let request = self.route.segment("requests").segment("command");
        let reply: Json =
            self.client.put(request, &json!({"role": role, "alternatives": resources}))?;
        remark_on_warnings(&reply);
        Ok(())
    }

    fn take_offer(&self, wait: Duration) -> Result<Option<Grant>, Error> {
        let poll = self
            .route
            .segment("offers")
            .query("wait", format_args!("{}s", wait.as_secs()))
            .within(wait + SLOWEST_REPLY);
        let Page::<Grant> { items } = self.persist(None, || self.client.get(&poll))?;
        let Some(offer) = items.into_iter().next() else { return Ok(None) };
        let task = json!({"id": "command", "resources": offer.resources, "labels": {"command": self.wish.name}});
        let accept = json!({"offers": [offer.id], "operations": [{"type": "launch", "tasks": [task]}], "refuse_for": 0});
        // The same accept again tells whether an unanswered one went through.
        self.persist(None, || {
            self.client.post::<IgnoredAny>(self.route.segment("accept"), &accept)
        })?;
        Ok(Some(offer))
    }

    /// Says why it waits, if the reason codes differ from those that it has `told`.
    fn explain(&self, told: &mut Option<Vec<String>>) {
        if self.wish.quiet {
            return;
        }
        let reasons = self.reasons().unwrap_or_default();
        let (codes, messages): (Vec<_>, Vec<_>) =
            reasons.into_iter().map(|reason| (reason.code, reason.message)).unzip();
        if told.replace(codes) != *told {
            self.tell(format_args!(
                "waiting for {} as {}. {}",
                self.wish.resources,
                self.id,
                messages.join(" ")
            ));
        }
    }

    fn reasons(&self) -> Result<Vec<Reason>, Error> {
        let mut route = Route::new("/v1/explain").query("framework", &self.id);
        if let Some(hostname) = &self.wish.hostname {
            let agents =
                Route::new("/v1/agents").query("attribute", format_args!("hostname:{hostname}"));
            // A framework's token may not list agents.
            let agents = self.client.get::<Page<Json>>(agents.within(SLOWEST_REPLY));
            match agents.as_ref().map(|page| &page.items[..]) {
                Ok([]) => {
                    let message = format!(
                        "No agent has the hostname {hostname:?}: run `offerd agent` there, or use --host or --anywhere."
                    );
                    return Ok(vec![Reason { code: "no_agent".into(), message }]);
                }
                // Or the other agents would drown out the one that matters.
                Ok([only]) => route = route.query_if("agent", only["id"].as_str()),
                _ => {}
            }
        }
        let Explanation { summary, reasons } = self.client.get(route.within(SLOWEST_REPLY))?;
        // These are its own doing: they keep unrequested offers and other hosts away.
        let is_news =
            |reason: &Reason| !matches!(reason.code.as_str(), "suppressed" | "constraints");
        let reasons: Vec<_> = reasons.into_iter().filter(is_news).take(2).collect();
        Ok(if reasons.is_empty() {
            vec![Reason { code: String::new(), message: summary }]
        } else {
            reasons
        })
    }

    /// Repeats `call` while the server is away, until `deadline`.
    fn persist<T>(
        &self,
        deadline: Option<Instant>,
        call: impl Fn() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut backoff = None;
        loop {
            match call() {
                Err(error)
                    if error.is_passing() && deadline.is_none_or(|end| Instant::now() < end) =>
                {
                    let backoff = backoff.get_or_insert_with(|| {
                        self.tell(format_args!("{error}; trying again"));
                        Backoff::up_to(self.beat().min(Duration::from_secs(2)))
                    });
                    std::thread::sleep(backoff.next_pause());
                }
                outcome => return outcome,
            }
        }
    }

    fn tell(&self, text: std::fmt::Arguments) {
        if !self.wish.quiet {
            remark(text);
        }
    }
}
