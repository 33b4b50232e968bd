//! The long poll and the event stream.

use std::io::{BufRead, BufReader, Lines};
use std::thread;

use ureq::BodyReader;

use super::*;

struct Events(Lines<BufReader<BodyReader<'static>>>);

impl Events {
    fn open(client: &Client, framework: &str) -> Self {
        let url = format!("{}/v1/frameworks/{framework}/events", client.url);
        let response = client.agent.get(url).call().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(BufReader::new(response.into_body().into_reader()).lines())
    }

    fn field(&mut self, prefix: &str) -> Option<String> {
        self.0.find_map(|line| line.unwrap().strip_prefix(prefix).map(String::from))
    }

    /// The data of the next event, which must have this name.
    #[track_caller]
    fn expect(&mut self, name: &str) -> Value {
        assert_eq!(self.field("event: ").as_deref(), Some(name));
        serde_json::from_str(&self.field("data: ").unwrap()).unwrap()
    }
}

#[test]
fn a_poll_holds_until_there_is_an_offer_or_a_newer_one() {
    let server = Server::paused();
    server.framework("f", &["a"]);
    let poll = |query: &str| server.get(&format!("/v1/frameworks/f/offers?{query}"));
    assert!(poll("wait=20ms").items().is_empty());
    assert_eq!(poll("wait=1h").problem(422)["field"], "wait");
    server.get("/v1/frameworks/nobody/offers?wait=50s").problem(404);

    let mut query = "wait=50s".to_owned();
    for agent in ["a1", "a2"] {
        let offers = thread::scope(|scope| {
            let waiting = scope.spawn(|| poll(&query).items());
            server.agent(agent, "cpus:1");
            server.cycle();
            waiting.join().unwrap()
        });
        assert_eq!((offers.len(), &offers[0]["agent"]), (1, &json!(agent)));
        query = format!("wait=50s&after={}", offers[0]["id"].as_str().unwrap());
    }
    assert_eq!(poll("wait=50s").items(), server.offers("f"));
}

#[test]
fn a_stream_has_the_open_offers_and_then_what_happens() {
    let server = Server::paused();
    server.agent("a1", "cpus:4");
    server.framework("f", &["a"]);
    let open = server.next_offer("f");
    let mut events = Events::open(&server, "f");
    assert_eq!(events.expect("offer"), open);

    server.launch(&open, "t", "cpus:1").ok();
    let rest = server.next_offer("f");
    assert_eq!(events.expect("offer"), rest);
    server.patch("/v1/agents/a1", json!({"mode": "draining"})).ok();
    assert_eq!(events.expect("rescind"), json!({"id": rest["id"], "reason": "rescinded"}));
    assert_eq!(events.expect("task")["state"], "draining");
    server.delete("/v1/agents/a1?force=true").ok();
    assert_eq!(events.expect("task"), server.get("/v1/frameworks/f/tasks/t").ok());

    server.agent("a2", "cpus:1");
    server.cycle();
    let id = events.expect("offer")["id"].clone();
    server.patch("/v1/policy", json!({"offer_timeout": "10ms"})).ok();
    assert_eq!(events.expect("rescind"), json!({"id": id, "reason": "expired"}));
    server.delete("/v1/frameworks/f").ok();
    assert_eq!(events.field("event: "), None);
}

#[test]
fn a_stream_misses_none_of_many_offers() {
    let server = Server::paused();
    server.agent("a1", "cpus:200");
    server.put("/v1/frameworks/f", json!({"roles": ["a"], "suppressed_roles": ["a"]})).ok();
    let mut events = Events::open(&server, "f");
    server.put("/v1/frameworks/f/requests/r", json!({"alternatives": "cpus:1", "count": 200})).ok();
    assert_eq!(server.cycle()["offers"], 200);
    server.offers("f").iter().for_each(|offer| assert_eq!(events.expect("offer"), *offer));
}

#[test]
fn open_streams_and_waiting_polls_are_signs_of_life_and_plain_reads_are_not() {
    let server = Server::paused();
    let register = |id: &str, release_after| {
        let framework = json!({"roles": ["a"], "release_after": release_after});
        server.put(&format!("/v1/frameworks/{id}"), framework).ok();
    };
    let exists = |id: &str| server.get(&format!("/v1/frameworks/{id}/offers")).status == 200;
    register("streaming", "2s");
    let events = Events::open(&server, "streaming");
    register("polling", "2s");
    thread::scope(|scope| {
        let waiting = scope.spawn(|| server.get("/v1/frameworks/polling/offers?wait=50s"));
        register("reading", "2500ms");
        eventually("the reader to go", || (!exists("reading")).then_some(()));
        assert!(exists("streaming") && exists("polling"));
        server.delete("/v1/frameworks/polling").ok();
        waiting.join().unwrap().problem(404);
    });
    drop(events);
    eventually("a closed stream to stop counting", || (!exists("streaming")).then_some(()));
}
