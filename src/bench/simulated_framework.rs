//! A Mesos framework that fills every offer with short tasks, and checks their updates.
//!
//! It shares its processors with the server, so it reads only the fields that it needs.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, bail};
use serde::Deserialize;
use serde_json::json;

use super::connection::{Connection, header};
use super::simulated_agent::{Fleet, SLOT_MEM};
use crate::mesos::recordio;

const PATH: &str = "/api/v1/scheduler";
const ROLES: usize = 100;
const RUNNING: &str = "TASK_RUNNING";
const FINISHED: &str = "TASK_FINISHED";

/// What all the frameworks share.
#[derive(Default)]
pub struct Tally {
    pub is_over: AtomicBool,
    pub subscribed: AtomicUsize,
    pub launched: AtomicUsize,
    /// Those whose end has been acknowledged.
    pub finished: AtomicUsize,
    pub repeats: AtomicUsize,
}

/// Like most clients, it makes one call at a time, and reads no event meanwhile.
pub struct Framework {
    tally: Arc<Tally>,
    id: String,
    calls: Connection,
    /// For each task, the state that it must be told next.
    awaited: HashMap<u128, &'static str>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: &'a str,
    subscribed: Option<Subscribed<'a>>,
    offers: Option<Offers<'a>>,
    update: Option<Update<'a>>,
}

#[derive(Deserialize)]
struct Subscribed<'a> {
    #[serde(borrow)]
    framework_id: Value<&'a str>,
}

#[derive(Deserialize)]
struct Offers<'a> {
    #[serde(borrow)]
    offers: Vec<Offer<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Offer<'a> {
    id: Value<&'a str>,
    agent_id: Value<&'a str>,
    resources: Vec<Resource<'a>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    name: &'a str,
    scalar: Value<f64>,
}

#[derive(Deserialize)]
struct Update<'a> {
    #[serde(borrow)]
    status: Status<'a>,
}

#[derive(Deserialize)]
struct Status<'a> {
    task_id: Value<&'a str>,
    agent_id: Value<&'a str>,
    state: &'a str,
    uuid: &'a str,
}

#[derive(Deserialize)]
struct Value<T> {
    value: T,
}

impl Framework {
    /// Returns only on an error.
    pub async fn run(fleet: Arc<Fleet>, tally: Arc<Tally>, number: usize) -> anyhow::Result<()> {
        let mut stream = Connection::open(fleet.server, &fleet.secret).await?;
        let info =
            json!({"user": "bench", "name": "bench", "role": format!("role{}", number % ROLES)});
        let subscribe = json!({"type": "SUBSCRIBE", "subscribe": {"framework_info": info}});
        let head = stream.begin("POST", PATH, subscribe.to_string().as_bytes()).await?;
        let mut calls = Connection::open(fleet.server, &fleet.secret).await?;
        calls.add_header("mesos-stream-id", header(&head, "mesos-stream-id")?);
        let mut framework = Self { tally, id: String::new(), calls, awaited: HashMap::new() };
        loop {
            let record = recordio::read(&mut &stream.chunk().await?[..])?;
            let record = String::from_utf8(record.context("a stream has ended")?)?;
            framework.handle(&record).await.with_context(|| format!("after the event {record}"))?;
        }
    }

    async fn handle(&mut self, record: &str) -> anyhow::Result<()> {
        let is_over = self.tally.is_over.load(Relaxed);
        match serde_json::from_str(record)? {
            Event { subscribed: Some(subscribed), .. } => {
                self.id = subscribed.framework_id.value.into();
                // Or this connection would be closed for being idle, until the first offer.
                self.call(r#""type":"REVIVE""#).await?;
                self.tally.subscribed.fetch_add(1, Relaxed);
            }
            Event { r#type: "OFFERS" | "RESCIND", .. } if is_over => {}
            Event { offers: Some(Offers { offers }), .. } => {
                for offer in offers {
                    self.fill(offer).await?;
                }
            }
            Event { update: Some(update), .. } => self.acknowledge(update.status).await?,
            Event { r#type: "HEARTBEAT", .. } => {}
            _ => bail!("a framework did not expect it"),
        }
        Ok(())
    }

    /// With a task for each cpu, under ids in no order.
    async fn fill(&mut self, offer: Offer<'_>) -> anyhow::Result<()> {
        if self.tally.is_over.load(Relaxed) {
            return Ok(());
        }
        let cpus = offer.resources.iter().find(|resource| resource.name == "cpus");
        let cpus = cpus.context("an offer has no cpus")?.scalar.value as usize;
        let ids: Vec<_> = (0..cpus).map(|_| fastrand::u128(..)).collect();
        self.tally.launched.fetch_add(ids.len(), Relaxed);
        self.awaited.extend(ids.iter().map(|id| (*id, RUNNING)));
        let (offer, agent) = (offer.id.value, offer.agent_id.value);
        let task = |id: &u128| {
            format!(
                r#"{{"name":"task","task_id":{{"value":"{id:032x}"}},"agent_id":{{"value":"{agent}"}},
                "resources":[{{"name":"cpus","type":"SCALAR","scalar":{{"value":1}}}},
                {{"name":"mem","type":"SCALAR","scalar":{{"value":{SLOT_MEM}}}}}],
                "command":{{"value":"sleep 4"}}}}"#
            )
        };
        let tasks = ids.iter().map(task).collect::<Vec<_>>().join(",");
        let accept = format!(
            r#""type":"ACCEPT","accept":{{"offer_ids":[{{"value":"{offer}"}}],
            "operations":[{{"type":"LAUNCH","launch":{{"task_infos":[{tasks}]}}}}]}}"#
        );
        self.call(&accept).await
    }

    async fn acknowledge(&mut self, status: Status<'_>) -> anyhow::Result<()> {
        let Status {
            task_id: Value { value: task },
            agent_id: Value { value: agent },
            state,
            uuid,
        } = status;
        let id = u128::from_str_radix(task, 16)?;
        match (self.awaited.get(&id), state) {
            (Some(awaited), _) if *awaited == state => {}
            (Some(_), RUNNING) | (None, FINISHED) => {
                self.tally.repeats.fetch_add(1, Relaxed);
                return Ok(());
            }
            _ => bail!("an update is out of order"),
        }
        let acknowledge = format!(
            r#""type":"ACKNOWLEDGE","acknowledge":{{"agent_id":{{"value":"{agent}"}},
            "task_id":{{"value":"{task}"}},"uuid":"{uuid}"}}"#
        );
        self.call(&acknowledge).await?;
        if state == RUNNING {
            self.awaited.insert(id, FINISHED);
        } else {
            self.awaited.remove(&id);
            self.tally.finished.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// `members` are those of a JSON object.
    async fn call(&mut self, members: &str) -> anyhow::Result<()> {
        let call = format!(r#"{{"framework_id":{{"value":"{}"}},{members}}}"#, self.id);
        self.calls.send("POST", PATH, call.as_bytes()).await.map(drop)
    }
}
