//! Accepting and declining: whose offers, retries, batches, and what a restart keeps.

use super::*;

fn two_offers() -> (Server, Vec<Value>) {
    let server = Server::paused();
    server.agent("a1", "cpus:4");
    server.agent("a2", "cpus:4");
    server.framework("f", &["a"]);
    server.cycle();
    let offers = server.offers("f");
    (server, offers)
}

#[test]
fn only_the_owner_answers_and_only_for_one_agent_at_a_time() {
    let (server, offers) = two_offers();
    let ids = [&offers[0]["id"], &offers[1]["id"]];
    let accept = |ids: &[&Value]| json!({"offers": ids, "operations": [launch("t", "cpus:1")]});
    for ids in [&ids[..], &[ids[0], ids[0]], &[]] {
        assert_eq!(server.tell("f", "accept", accept(ids)).problem(422)["field"], "offers");
    }
    server.framework("g", &["a"]);
    server.tell("g", "accept", accept(&ids[..1])).problem(409);
    server.tell("g", "decline", json!({"offers": ids})).problem(409);
    server.tell("nobody", "decline", json!({"offers": ids})).problem(404);
    assert_eq!(server.offers("f"), offers);

    server.decline(&offers[0], "1h");
    server.tell("f", "decline", json!({"offers": ids})).ok();
    assert!(server.offers("f").is_empty());
}

#[test]
fn repeating_an_accept_answers_with_the_same_tasks_also_after_a_restart() {
    let (mut server, offers) = two_offers();
    let operations = json!([operation("reserve", "cpus:1"), launch("t", "cpus:2")]);
    let first = server.accept(&offers[0], operations.clone()).ok();
    assert_eq!(server.accept(&offers[0], operations.clone()).ok(), first);
    assert_eq!(server.launch(&offers[0], "other", "cpus:1").problem(409)["code"], "offer_gone");
    assert_eq!(server.launch(&offers[1], "t", "cpus:1").problem(409)["code"], "task_exists");

    server.restart();
    assert_eq!(server.accept(&offers[0], operations).ok(), first);
    assert_eq!(server.launch(&offers[1], "t", "cpus:2").problem(409)["code"], "offer_gone");
    let cluster = server.get("/v1/cluster").ok();
    assert_eq!([&cluster["allocated"]["cpus"], &cluster["reserved"]["cpus"]], [2, 1]);
}

#[test]
fn a_batch_answers_each_entry_by_itself() {
    let (server, offers) = two_offers();
    let accept = |offer: &Value, task, size| json!({"offers": [offer["id"]], "operations": [launch(task, size)]});
    let batch = json!({
        "release": ["t1", "unknown"],
        "decline": [{"offers": [offers[1]["id"]]}],
        "accept": [accept(&offers[1], "t0", "cpus:5"), accept(&offers[0], "t1", "cpus:1")],
    });
    let reply = server.tell("f", "batch", batch).ok();
    let statuses = |list: &str| -> Vec<_> {
        reply[list]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["status"].as_u64().unwrap())
            .collect()
    };
    assert_eq!(
        ["accept", "decline", "release"].map(statuses),
        [&[409, 200][..], &[200], &[204, 404]]
    );
    assert_eq!(reply["accept"][0]["problem"]["code"], "does_not_fit");
    assert_eq!(reply["accept"][1]["tasks"][0]["id"], "t1");
    assert_eq!(server.get("/v1/cluster").ok()["available"], json!({"cpus": 8}));
}

#[test]
fn offers_and_tasks_can_be_filtered() {
    let (server, offers) = two_offers();
    server.launch(&offers[0], "t", "cpus:1").ok();
    server.framework("g", &["b"]);
    server.launch(&server.next_offer("g"), "t", "cpus:2").ok();
    server.cycle();
    for (query, count) in [
        ("offers?framework=f", 1),
        ("offers?role=b&agent=a1", 1),
        ("offers?role=b&agent=a2", 0),
        ("offers?agent=unknown", 0),
        ("tasks?agent=a1", 2),
        ("tasks?agent=a1&framework=g", 1),
        ("tasks?role=a", 1),
        ("tasks?state=active", 2),
        ("tasks?state=lost", 0),
    ] {
        assert_eq!(server.get(&format!("/v1/{query}")).items().len(), count, "{query}");
    }
    server.delete("/v1/frameworks/g").ok();
    assert_eq!(server.get("/v1/agents/a1").ok()["available"], json!({"cpus": 3}));
}
