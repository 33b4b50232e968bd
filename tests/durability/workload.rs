//! Clients that keep a cluster busy while faults strike, and check every answer against what they
//! were told before.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use crate::support::{Client, Reply, Value, eventually, json};

const FRAMEWORKS: [(&str, &str); 4] =
    [("a1", "capped"), ("a2", "capped/sub"), ("b1", "free"), ("b2", "free")];
/// Each task takes one cpu and one port. The frameworks want more than the limit and the agents allow.
const LIMIT: usize = 5;
const AGENTS: usize = 3;
const AGENT_CPUS: usize = 4;
const WANTED: usize = 5;

#[derive(Default)]
struct History {
    /// Tasks that were acknowledged, and whose release has not been asked for.
    held: Mutex<HashMap<String, Value>>,
    offers: Mutex<HashMap<String, Value>>,
    writes: AtomicU64,
    /// Rounds of checks that each client has finished.
    rounds: [AtomicU64; FRAMEWORKS.len() + 1],
    is_over: AtomicBool,
}

pub struct Workload<'a> {
    history: &'a History,
}

/// Runs `faults` while the clients work on the servers at `urls`.
pub fn run(urls: &[String], faults: impl FnOnce(&Workload)) {
    let history = History::default();
    let caller = || Caller::new(urls, &history);
    set_up(&mut caller());
    thread::scope(|scope| {
        for (rounds, (framework, _)) in history.rounds.iter().zip(FRAMEWORKS) {
            let mut scheduler = Scheduler { framework, tasks: BTreeSet::new(), launches: 0 };
            scope.spawn(move || caller().repeat(rounds, |caller| scheduler.round(caller)));
        }
        let (rounds, mut version) = (&history.rounds[FRAMEWORKS.len()], 0);
        scope.spawn(move || caller().repeat(rounds, |caller| reconfigure(caller, &mut version)));
        let _end = EndOnDrop(&history);
        let workload = Workload { history: &history };
        workload.await_checks();
        faults(&workload);
        workload.await_checks();
    });
    let offers = history.offers.lock().unwrap().len();
    assert!(offers > 0);
    println!("{} acknowledged writes, {offers} offers", history.writes.load(Relaxed));
}

impl Workload<'_> {
    /// Waits until every client has made a whole round of checks, and then for a random moment.
    pub fn await_checks(&self) {
        for rounds in &self.history.rounds {
            let goal = rounds.load(Relaxed) + 2;
            eventually("the clients to get on", || {
                assert!(!self.history.is_over.load(Relaxed), "a client has found a fault");
                (rounds.load(Relaxed) >= goal).then_some(())
            });
        }
        thread::sleep(Duration::from_micros(fastrand::u64(..50_000)));
    }
}

/// When one thread ends, even by a panic, they all do.
struct EndOnDrop<'a>(&'a History);

impl Drop for EndOnDrop<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

struct Caller<'a> {
    servers: Vec<Client>,
    current: usize,
    history: &'a History,
}

struct Answer {
    reply: Reply,
    /// An earlier try may have been carried out.
    is_repeat: bool,
}

impl<'a> Caller<'a> {
    fn new(urls: &[String], history: &'a History) -> Self {
        let impatient = |url: &String| {
            let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
            let mut client = Client::new(url);
            client.agent =
                config.proxy(None).timeout_global(Some(Duration::from_secs(2))).build().into();
            client
        };
        Self { servers: urls.iter().map(impatient).collect(), current: 0, history }
    }

    fn repeat(mut self, rounds: &AtomicU64, mut round: impl FnMut(&mut Self) -> Option<()>) {
        let _end = EndOnDrop(self.history);
        while round(&mut self).is_some() {
            rounds.fetch_add(1, Relaxed);
        }
    }

    /// Tries the servers until one answers for the cluster. `None` once the test is over.
    fn call(
        &mut self,
        method: &str,
        path: &str,
        version: Option<u64>,
        body: &Value,
    ) -> Option<Answer> {
        let mut is_repeat = false;
        // Now and then ask any server, so that a deposed leader is asked too.
        if fastrand::u8(..30) == 0 {
            self.current = fastrand::usize(..self.servers.len());
        }
        while !self.history.is_over.load(Relaxed) {
            let server = &self.servers[self.current];
            let server =
                version.map_or(server.clone(), |v| server.with("if-match", &format!("\"{v}\"")));
            match server.try_send(method, path, body.to_string().as_bytes()) {
                Ok(reply) if matches!(reply.status, 307 | 503) => {}
                Ok(reply) if reply.json["code"] != "unconfirmed" => {
                    self.history
                        .writes
                        .fetch_add((method != "GET" && reply.status < 300).into(), Relaxed);
                    return Some(Answer { reply, is_repeat });
                }
                _ => is_repeat = true,
            }
            self.current = (self.current + 1) % self.servers.len();
            thread::sleep(Duration::from_millis(10));
        }
        None
    }

    fn get(&mut self, path: &str) -> Option<Reply> {
        Some(self.call("GET", path, None, &Value::Null)?.reply)
    }
}

fn set_up(caller: &mut Caller) {
    let mut change = json!({
        "policy": {"allocation_interval": "20ms", "min_allocatable_resources": "cpus:1;ports:1"},
        "quotas": {"capped": {"limits": {"cpus": LIMIT}}},
    });
    for agent in 0..AGENTS {
        change["agents"][format!("n{agent}")] =
            json!({"resources": {"cpus": AGENT_CPUS, "ports": "[1-8]"}});
    }
    for (framework, role) in FRAMEWORKS {
        change["frameworks"][framework] = json!({"roles": [role]});
    }
    eventually("a leader", || {
        caller.servers.iter().find(|server| {
            server.try_send("GET", "/readyz", &[]).is_ok_and(|reply| reply.status == 200)
        })
    });
    caller.call("POST", "/v1/changes", None, &change).unwrap().reply.ok();
}

/// Each change document writes the version that it makes into three kinds of record.
fn reconfigure(caller: &mut Caller, known: &mut u64) -> Option<()> {
    let version_now =
        |caller: &mut Caller| Some(caller.get("/v1/policy")?.ok()["version"].as_u64().unwrap());
    let version = version_now(caller)?;
    assert!(version >= *known, "version {known} was acknowledged, and now it is {version}");
    let marks = [
        caller.get("/v1/roles/mark")?.json["weight"].as_f64(),
        caller.get("/v1/quotas/mark")?.json["limits"]["cpus"].as_f64(),
        caller.get("/v1/agents/mark")?.json["total"]["marks"].as_f64(),
    ];
    if *known > 0 && version_now(caller)? == version {
        assert_eq!(marks, [Some(version as f64); 3], "a change document is half applied");
    }
    let consumed = caller.get("/v1/quotas/capped")?.ok()["consumed"]["cpus"].as_f64();
    assert!(consumed.unwrap_or_default() <= LIMIT as f64, "the limit is broken: {consumed:?}");

    let next = version + 1;
    let change = json!({
        "roles": {"mark": {"weight": next}},
        "quotas": {"mark": {"limits": {"cpus": next}}},
        "agents": {"mark": {"resources": {"marks": next}}},
    });
    let Answer { reply, is_repeat } = caller.call("POST", "/v1/changes", Some(version), &change)?;
    if !(is_repeat && reply.status == 412) {
        assert_eq!(reply.ok()["version"], next);
    }
    *known = next;
    Some(())
}

struct Scheduler {
    framework: &'static str,
    /// Exactly what the cluster must list: every call is repeated until its outcome is known.
    tasks: BTreeSet<String>,
    launches: u64,
}

impl Scheduler {
    fn round(&mut self, caller: &mut Caller) -> Option<()> {
        let base = format!("/v1/frameworks/{}", self.framework);
        let listed = caller.get(&format!("{base}/tasks"))?.items();
        let listed: BTreeSet<_> = listed.iter().map(|task| text(&task["id"])).collect();
        assert_eq!(listed, self.tasks, "the tasks are not the acknowledged ones");

        let offers = caller.get(&format!("{base}/offers?wait=50ms"))?.items();
        for offer in &offers {
            let earlier =
                caller.history.offers.lock().unwrap().insert(text(&offer["id"]), offer.clone());
            assert_eq!(earlier.as_ref().unwrap_or(offer), offer, "an offer id was used twice");
            self.launch(caller, &base, offer)?;
        }
        while self.tasks.len() >= WANTED || (!self.tasks.is_empty() && fastrand::u8(..3) == 0) {
            let task = self.tasks.pop_first()?;
            caller.history.held.lock().unwrap().remove(&task);
            let Answer { reply, is_repeat } =
                caller.call("DELETE", &format!("{base}/tasks/{task}"), None, &Value::Null)?;
            assert!(reply.status == 204 || (is_repeat && reply.status == 404), "{task}: {reply:?}");
        }
        Some(())
    }

    fn launch(&mut self, caller: &mut Caller, base: &str, offer: &Value) -> Option<()> {
        self.launches += 1;
        let id = format!("{}-{:08}", self.framework, self.launches);
        let launch =
            json!({"type": "launch", "tasks": [{"id": id, "resources": "cpus:1;ports:1"}]});
        let accept = json!({"offers": [offer["id"]], "operations": [launch], "refuse_for": 0});
        let reply = caller.call("POST", &format!("{base}/accept"), None, &accept)?.reply;
        if reply.status != 409 {
            caller.history.grant(&id, reply.ok()["tasks"][0].take());
            self.tasks.insert(id);
        }
        Some(())
    }
}

impl History {
    fn grant(&self, id: &str, task: Value) {
        let mut held = self.held.lock().unwrap();
        let neighbours: Vec<_> =
            held.values().filter(|other| other["agent"] == task["agent"]).collect();
        assert!(neighbours.len() < AGENT_CPUS, "a cpu was granted twice: {task} {neighbours:?}");
        let twin = neighbours.iter().find(|other| other["resources"] == task["resources"]);
        assert_eq!(twin, None, "a port was granted twice: {task}");
        held.insert(id.into(), task);
        let capped = held.values().filter(|task| text(&task["role"]).starts_with("capped")).count();
        assert!(capped <= LIMIT, "the limit is broken: {held:?}");
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}
