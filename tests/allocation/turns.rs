//! When cycles run, and whose turn it is after a decline.

use super::*;

fn awaited_offer(server: &Server, framework: &str) -> Value {
    server.get(&format!("/v1/frameworks/{framework}/offers?wait=50s")).items().remove(0)
}

fn without_timed_cycles() -> Server {
    let server = Server::start();
    server.patch("/v1/policy", json!({"allocation_interval": "1h"})).ok();
    server
}

#[test]
fn changes_start_a_cycle() {
    let server = without_timed_cycles();
    server.framework("f", &["a"]);
    server.agent("a1", "cpus:4");
    server.launch(&awaited_offer(&server, "f"), "t", "cpus:4").ok();
    server.release("f", "t");
    server.decline(&awaited_offer(&server, "f"), "1h");
    server.tell("f", "revive", json!({})).ok();
    server.decline(&awaited_offer(&server, "f"), "1h");

    server.quota("b", json!({"limits": "cpus:1"}));
    server.framework("g", &["b"]);
    server.launch(&awaited_offer(&server, "g"), "t", "cpus:1").ok();
    server.delete("/v1/quotas/b").ok();
    let offer = awaited_offer(&server, "g");
    server.tell("g", "suppress", json!({})).ok();
    server.decline(&offer, "1h");
    server.put("/v1/frameworks/g/requests/r", json!({"role": "b", "alternatives": "cpus:2"})).ok();
    assert_eq!(awaited_offer(&server, "g")["request"], "r");
}

#[test]
fn what_is_declined_for_no_time_waits_for_a_timed_or_requested_cycle() {
    let server = without_timed_cycles();
    server.framework("f", &["a"]);
    server.agent("a1", "cpus:4");
    server.decline(&awaited_offer(&server, "f"), "0s");
    // The offer of this agent shows that a triggered cycle has passed over the first.
    server.agent("a2", "cpus:2");
    let offer = awaited_offer(&server, "f");
    assert_eq!(server.offered("f"), ["cpus:2"]);
    server.cycle();
    assert_eq!(server.offered("f"), ["cpus:2", "cpus:4"]);

    server.launch(&offer, "t", "cpus:2").ok();
    server.decline(&server.offers("f")[0], "0s");
    server.patch("/v1/policy", json!({"allocation_interval": "50ms"})).ok();
    assert_eq!(awaited_offer(&server, "f")["agent"], "a1");
}

#[test]
fn a_decliner_cannot_shed_its_rank_by_changing_roles() {
    let server = Server::paused();
    server.framework("fickle", &["a"]);
    server.agent("a1", "cpus:4");
    server.cycle();
    server.decline(&server.offers("fickle")[0], "1h");
    server.framework("fickle", &["b"]);
    server.framework("hungry", &["c"]);
    server.cycle();
    assert_eq!(server.offered("hungry"), ["cpus:4"]);

    server.decline(&server.offers("hungry")[0], "1h");
    server.cycle();
    assert_eq!(server.offered("fickle"), ["cpus:4"]);
}

#[test]
fn idle_frameworks_cost_a_hungry_one_an_offer_each() {
    for fairness in ["hdrf", "drf"] {
        let server = Server::paused();
        server.patch("/v1/policy", json!({"fairness": fairness})).ok();
        server.agent("a1", "cpus:8");
        server.framework("hungry", &["z"]);
        server.launch(&server.next_offer("hungry"), "t1", "cpus:4").ok();
        server.framework("idle1", &["a"]);
        server.framework("idle2", &["b", "c/d"]);
        let turn_of = |framework: &str| {
            assert_eq!(server.next_holders(), [framework], "{fairness}");
            server.offers(framework).remove(0)
        };
        server.decline(&turn_of("idle1"), "0s");
        server.tell("idle1", "revive", json!({})).ok();
        server.accept(&turn_of("idle2"), json!([])).ok();
        server.decline(&turn_of("hungry"), "0s");

        // All have declined, so it goes round, longest ago first.
        server.decline(&turn_of("idle1"), "0s");
        server.decline(&turn_of("idle2"), "0s");
        server.launch(&turn_of("hungry"), "t2", "cpus:1").ok();
        // A task has started, so shares count again.
        assert_ne!(server.next_holders(), ["hungry"]);
    }
}

#[test]
fn a_decliner_with_a_guarantee_waits_behind_the_others_for_the_surplus() {
    let server = Server::paused();
    server.agent("a1", "cpus:8");
    server.quota("a", json!({"guarantees": "cpus:2"}));
    server.framework("idle", &["a"]);
    server.framework("hungry", &["b"]);
    server.decline(&server.next_offer("idle"), "0s");
    assert_eq!(server.next_holders(), ["hungry", "idle"]);
    assert_eq!([server.offered("hungry"), server.offered("idle")], [["cpus:6"], ["cpus:2"]]);
}

#[test]
fn a_filter_blocks_only_what_it_contains() {
    let server = Server::paused();
    server.agent("a1", "cpus:4");
    server.framework("f", &["a"]);
    let offer = server.next_offer("f");
    let accept =
        json!({"offers": [offer["id"]], "operations": [launch("t", "cpus:1")], "refuse_for": "1h"});
    server.tell("f", "accept", accept).ok();
    assert_eq!(server.cycle()["withheld"], json!({"filtered": {"cpus": 3}}));
    server.release("f", "t");
    server.decline(&server.next_offer("f"), "30ms");
    eventually("the filter to run out", || server.next_holders().pop());
    assert_eq!(server.offered("f"), ["cpus:4"]);
}

#[test]
fn weights_and_excluded_resources_shape_the_order() {
    let server = Server::paused();
    server.patch("/v1/policy", json!({"fair_sharing_excluded_resources": ["gpus"]})).ok();
    server.put("/v1/roles/a", json!({"weight": 3})).ok();
    server.framework("a", &["a"]);
    server.agent("scarce", "cpus:1;gpus:1");
    server.cycle();
    server.framework("b", &["b"]);
    (0..7).for_each(|index| drop(server.agent(&format!("a{index}"), "cpus:1")));
    server.cycle();
    assert_eq!([server.offers("a").len(), server.offers("b").len()], [6, 2]);
    assert_eq!(server.get("/v1/roles/a").ok()["share"], 0.25);
}
