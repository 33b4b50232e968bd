//! Guarantees, limits and headroom, at any depth of the role tree.

use super::*;

fn cpus(quotas: &[(&str, Option<u32>, Option<u32>)]) -> Value {
    let quotas = quotas.iter().map(|(role, guarantee, limit)| {
        (role.to_string(), json!({"guarantees": {"cpus": guarantee}, "limits": {"cpus": limit}}))
    });
    json!({"quotas": Value::Object(quotas.collect())})
}

/// One agent, and quotas of cpus: each a role, its guarantee and its limit.
fn cluster(agent: &str, quotas: &[(&str, Option<u32>, Option<u32>)]) -> Server {
    let server = Server::paused();
    server.agent("a1", agent);
    server.post("/v1/changes", cpus(quotas)).ok();
    server
}

/// What a new framework in `role` is offered. It leaves the offer open.
fn offered_on_joining(server: &Server, role: &str) -> String {
    let id = role.replace('/', "-");
    server.framework(&id, &[role]);
    server.cycle();
    server.offered(&id).join(" and ")
}

#[test]
fn a_limit_binds_the_whole_subtree() {
    let server = cluster("cpus:10", &[("eng", None, Some(6)), ("eng/a", None, Some(4))]);
    assert_eq!(offered_on_joining(&server, "eng/a/deep"), "cpus:4");
    assert_eq!(offered_on_joining(&server, "eng/b"), "cpus:2");
    assert_eq!(offered_on_joining(&server, "eng"), "");
    assert_eq!(server.get("/v1/quotas/eng").ok()["consumed"], json!({"cpus": 6}));
    assert_eq!(server.offers("eng-b")[0]["chopped"]["quota_limit"], json!({"cpus": 4}));
    assert_eq!(server.cycle()["withheld"], json!({"quota_limit": {"cpus": 4}}));
}

#[test]
fn the_guarantees_of_children_must_fit_their_ancestors() {
    let server = cluster(
        "cpus:10",
        &[("eng", Some(4), None), ("eng/a", Some(3), None), ("ops", None, Some(2))],
    );
    for change in [
        cpus(&[("eng/b", Some(2), None)]),
        cpus(&[("eng", Some(2), None)]),
        cpus(&[("ops/a/deep", Some(3), None)]),
    ] {
        let refusal = server.post("/v1/changes?force=true", change).problem(409);
        assert_eq!(refusal["code"], "guarantees_exceed_parent");
    }
    server.post("/v1/changes", cpus(&[("eng", Some(5), None), ("eng/b", Some(2), None)])).ok();
}

#[test]
fn a_subrole_draws_on_its_ancestor_but_leaves_what_its_siblings_are_owed() {
    let server = cluster("cpus:10", &[("eng", Some(8), None), ("eng/a", Some(3), None)]);
    assert_eq!(offered_on_joining(&server, "ops"), "cpus:2");
    assert_eq!(server.offers("ops")[0]["chopped"]["quota_headroom"], json!({"cpus": 8}));
    assert_eq!(offered_on_joining(&server, "eng/b"), "cpus:5");
    assert_eq!(server.cycle()["withheld"], json!({"quota_headroom": {"cpus": 3}}));
    assert_eq!(offered_on_joining(&server, "eng/a"), "cpus:3");
}

#[test]
fn under_a_limit_what_others_are_owed_is_set_aside_first() {
    let server = cluster("cpus:20", &[("eng", None, Some(6)), ("eng/a", Some(4), None)]);
    assert_eq!(offered_on_joining(&server, "eng/b"), "cpus:2");
    assert_eq!(offered_on_joining(&server, "eng/a"), "cpus:4");
}

#[test]
fn the_reservation_of_an_ancestor_is_chopped_to_the_limit_of_a_subrole() {
    let server = cluster("cpus:4;cpus(eng):6", &[("eng/a", None, Some(2))]);
    assert_eq!(offered_on_joining(&server, "eng/a"), "cpus(eng):2");
    assert_eq!(server.get("/v1/quotas/eng/a").ok()["consumed"], json!({"cpus": 2}));
    assert_eq!(offered_on_joining(&server, "ops"), "cpus:4");
    assert_eq!(offered_on_joining(&server, "eng"), "cpus(eng):4");
}

#[test]
fn only_active_agents_back_a_guarantee() {
    let server = cluster("cpus:8", &[("eng", Some(6), None)]);
    server.put("/v1/agents/a2", json!({"resources": "cpus:8", "mode": "inactive"})).ok();
    assert_eq!(offered_on_joining(&server, "ops"), "cpus:2");
    let refusal = server.put("/v1/quotas/eng", json!({"guarantees": "cpus:9"})).problem(409);
    assert_eq!(refusal["code"], "guarantees_exceed_capacity");
    server.patch("/v1/agents/a2", json!({"mode": "active"})).ok();
    assert_eq!(server.cycle()["offered"], json!({"cpus": 8}));
}

#[test]
fn guarantees_above_capacity_are_served_in_fair_order() {
    let server = Server::paused();
    for role in ["a", "b"] {
        server.quota(role, json!({"guarantees": "cpus:100"}));
        server.framework(role, &[role]);
    }
    server.framework("unguaranteed", &["c"]);
    (0..4).for_each(|index| drop(server.agent(&format!("a{index}"), "cpus:8")));
    assert_eq!(server.next_holders(), ["a", "b", "a", "b"]);
    server.put("/v1/quotas/a", json!({"guarantees": "cpus:99"})).ok();
}

#[test]
fn chopping_takes_whole_disks_first_and_the_largest_that_fits() {
    let server = Server::paused();
    let disks =
        json!([scalar("cpus", 1), scalar("disk", 100), mount(20), mount(40), mount(50), mount(90)]);
    server.agent("a1", disks);
    server.quota("a", json!({"limits": {"disk": 75}}));
    assert_eq!(offered_on_joining(&server, "a"), "cpus:1;disk:5;disk<MOUNT>:20;disk<MOUNT>:50");
}

#[test]
fn a_quota_change_rescinds_only_the_offers_that_it_must() {
    let server = Server::paused();
    (0..4).for_each(|index| drop(server.agent(&format!("a{index}"), "cpus:4")));
    server.framework("f", &["a"]);
    server.cycle();
    let offers = server.offers("f");
    server.put("/v1/roles/a", json!({"weight": 5})).ok();
    server.minimum("cpus:4");
    server.put("/v1/quotas/a", json!({"limits": "cpus:16"})).ok();
    assert_eq!(server.offers("f"), offers);
    server.put("/v1/quotas/a", json!({"limits": "cpus:13"})).ok();
    assert_eq!(server.offers("f"), offers[..3]);
    server.put("/v1/quotas/b", json!({"guarantees": "cpus:4"})).ok();
    assert_eq!(server.offers("f"), offers[..3]);
    server.put("/v1/quotas/b", json!({"guarantees": "cpus:5"})).ok();
    assert_eq!(server.offers("f"), offers[..2]);
}

#[test]
fn an_inherited_reservation_and_a_guarantee_together_leave_room_for_a_subrole() {
    let server = Server::paused();
    server.minimum("[]");
    server.agent("a1", "disk:200;disk(a):50");
    server.quota("a/x", json!({"guarantees": "disk:140", "limits": "disk:140"}));
    server.quota("a/x/z", json!({"guarantees": "disk:80"}));
    server.framework("f", &["a/x"]);
    assert_eq!(server.next_offer("f")["quantities"], json!({"disk": 60}));
    server.framework("g", &["a/x/z"]);
    assert_eq!(server.next_offer("g")["quantities"], json!({"disk": 80}));
}

#[test]
fn a_draw_on_an_ancestors_guarantee_leaves_room_for_a_subrole() {
    let server = Server::paused();
    server.agent("a1", "cpus:10");
    server.quota("a", json!({"guarantees": "cpus:7"}));
    server.quota("a/x", json!({"limits": "cpus:4"}));
    server.quota("a/x/z", json!({"guarantees": "cpus:3"}));
    server.framework("f", &["a/x"]);
    assert_eq!(server.next_offer("f")["quantities"], json!({"cpus": 1}));
    server.framework("g", &["a/x/z"]);
    assert_eq!(server.next_offer("g")["quantities"], json!({"cpus": 3}));
}

#[test]
fn a_lowered_limit_rescinds_the_offer_of_a_shared_volume_that_a_task_holds_too() {
    let server = Server::paused();
    server.minimum("[]");
    server.agent("a1", "disk(eng):100");
    let shared = json!([shared_volume("eng", "data", 100)]);
    server.operate("a1", json!([operation("create", shared.clone())])).ok();
    server.framework("f", &["eng/ml"]);
    server.launch(&server.next_offer("f"), "t", shared).ok();
    server.next_offer("f");

    server.put("/v1/quotas/eng%2Fml?force=true", json!({"limits": "disk:0"})).ok();
    server.cycle();
    assert!(server.offers("f").is_empty());
}

#[test]
fn a_limit_below_what_tasks_hold_needs_force_and_ends_no_task() {
    let server = cluster("cpus:8", &[]);
    server.framework("f", &["a"]);
    server.launch(&server.next_offer("f"), "t", "cpus:4").ok();
    let offer = server.next_offer("f");
    let refusal = server.put("/v1/quotas/a", json!({"limits": "cpus:2"})).problem(409);
    assert_eq!(refusal["code"], "limit_below_usage");
    assert_eq!(server.offers("f"), [offer]);
    assert_eq!(server.quota("a", json!({"limits": "cpus:2"}))["consumed"], json!({"cpus": 4}));
    assert_eq!(server.cycle()["offers"], 0);
    server.release("f", "t");
    assert_eq!(server.next_offer("f")["quantities"], json!({"cpus": 2}));
}

#[test]
fn the_worked_example_of_the_manual() {
    let server = Server::paused();
    server.agent("a1", "cpus:10;mem:10240");
    server.quota("web", json!({"guarantees": "cpus:2;mem:2048", "limits": "cpus:4;mem:4096"}));
    server.quota("db", json!({"guarantees": "cpus:3;mem:1024"}));
    server.quota("batch", json!({"limits": "cpus:2"}));
    server.framework("web", &["web"]);
    server.framework("batch", &["batch"]);
    server.cycle();
    assert_eq!(server.offered("web"), ["cpus:4;mem:4096"]);
    assert_eq!(server.offered("batch"), ["cpus:2;mem:5120"]);

    server.launch(&server.offers("batch")[0], "t", "cpus:2;mem:1024").ok();
    let lopsided = server.next_offer("batch");
    assert_eq!(lopsided["quantities"], json!({"mem": 4096}));
    server.minimum("cpus:0.01;mem:32");
    server.decline(&lopsided, "0s");
    assert_eq!(server.cycle()["offers"], 0);
}
