//! Requests: offers cut to the shape and count asked for.

use super::*;

fn suppressed(server: &Server, id: &str) {
    let framework = json!({"roles": [id], "suppressed_roles": [id]});
    server.put(&format!("/v1/frameworks/{id}"), framework).ok();
}

fn request(server: &Server, id: &str, alternatives: &str, count: u32) -> Reply {
    let request = json!({"role": id, "alternatives": alternatives, "count": count});
    server.put(&format!("/v1/frameworks/{id}/requests/r"), request)
}

fn counts(server: &Server, id: &str) -> Vec<Value> {
    let requests = server.get(&format!("/v1/frameworks/{id}/requests")).items();
    requests.iter().map(|request| request["count"].clone()).collect()
}

#[test]
fn an_offer_holds_exactly_the_first_alternative_that_fits() {
    let server = Server::paused();
    server.agent("a1", "cpus:7;mem:4096;ports:[1-9]");
    server.minimum("cpus:7");
    suppressed(&server, "f");
    assert_eq!(request(&server, "f", "gpus:1|cpus:3;ports:2|cpus:0.5", 3).status, 201);
    let report = server.cycle();
    assert_eq!(server.offered("f"), ["cpus:3;ports:[1-2]", "cpus:3;ports:[3-4]", "cpus:0.5"]);
    assert_eq!(server.offers("f")[0]["request"], "r");
    assert_eq!(report["lopsided_offers"], 0);
    assert_eq!(report["withheld"], json!({"suppressed": {"cpus": 0.5, "mem": 4096, "ports": 5}}));
}

#[test]
fn accepting_uses_up_a_count_and_any_other_end_gives_it_back() {
    let server = Server::paused();
    server.agent("a1", "cpus:8");
    suppressed(&server, "f");
    request(&server, "f", "cpus:1", 2).ok();
    server.cycle();
    server.launch(&server.offers("f")[0], "t1", "cpus:1").ok();
    assert_eq!(counts(&server, "f"), [1]);

    server.decline(&server.next_offer("f"), "1h");
    assert_eq!(server.cycle()["offers"], 0);
    assert_eq!(request(&server, "f", "cpus:1", 1).status, 200);
    server.next_offer("f");
    for mode in ["inactive", "active"] {
        server.patch("/v1/agents/a1", json!({"mode": mode})).ok();
    }
    server.next_offer("f");
    server.patch("/v1/policy", json!({"offer_timeout": "10ms"})).ok();
    eventually("the offer to expire", || server.offers("f").is_empty().then_some(()));
    server.patch("/v1/policy", json!({"offer_timeout": "never"})).ok();
    assert_eq!(counts(&server, "f"), [1]);

    server.tell("f", "revive", json!({})).ok();
    server.tell("f", "suppress", json!({})).ok();
    server.launch(&server.next_offer("f"), "t2", "cpus:1").ok();
    assert!(counts(&server, "f").is_empty());
    assert_eq!(server.cycle()["offers"], 0);
}

#[test]
fn requests_are_served_in_fair_turn_and_under_quota() {
    let server = Server::paused();
    server.agent("a1", "cpus:12");
    server.quota("a", json!({"limits": "cpus:2.5"}));
    server.quota("absent", json!({"guarantees": "cpus:2"}));
    for id in ["a", "b", "c"] {
        suppressed(&server, id);
        request(&server, id, "cpus:1", 100).ok();
    }
    assert_eq!(server.next_holders().concat(), "abcabcbcbc");
}

#[test]
fn a_requested_offer_merges_with_no_other_but_can_be_accepted_with_one() {
    let server = Server::paused();
    server.agent("a1", "cpus:8");
    server.framework("f", &["f"]);
    request(&server, "f", "cpus:2", 1).ok();
    server.cycle();
    assert_eq!(server.offered("f"), ["cpus:2", "cpus:6"]);
    let ids: Vec<_> = server.offers("f").iter().map(|offer| offer["id"].clone()).collect();
    server.tell("f", "accept", json!({"offers": ids, "operations": [launch("t", "cpus:7")]})).ok();
    assert!(counts(&server, "f").is_empty());
}

#[test]
fn a_request_can_be_lowered_withdrawn_or_refused() {
    let server = Server::paused();
    server.agent("a1", "cpus:8");
    suppressed(&server, "f");
    request(&server, "f", "cpus:1", 3).ok();
    server.cycle();
    request(&server, "f", "cpus:1", 2).ok();
    assert_eq!(server.next_holders(), ["f", "f"]);
    server.delete("/v1/frameworks/f/requests/r").ok();
    server.delete("/v1/frameworks/f/requests/r").problem(404);
    server.launch(&server.offers("f")[0], "t", "cpus:1").ok();

    for (alternatives, count, field) in
        [("cpus:1", 0, "count"), ("", 1, "alternatives"), ("gpus:0.5", 1, "alternatives")]
    {
        assert_eq!(request(&server, "f", alternatives, count).problem(422)["field"], field);
    }
    let foreign = json!({"role": "other", "alternatives": "cpus:1"});
    assert_eq!(server.put("/v1/frameworks/f/requests/r", foreign).problem(422)["field"], "role");
}
