//! Agents that drain, shrink, fall silent or go, and frameworks that fall silent.

use super::*;

/// A task holds `cpus:3;mem:1024`, and the rest of the agent is on offer.
fn busy_agent() -> Server {
    let server = Server::paused();
    server.agent("a1", "cpus:4;mem:4096");
    server.framework("f", &["eng"]);
    server.launch(&server.next_offer("f"), "t", "cpus:3;mem:1024").ok();
    server.next_offer("f");
    server
}

fn task_state(server: &Server) -> Value {
    server.get("/v1/frameworks/f/tasks/t").ok()["state"].clone()
}

fn await_silence(server: &Server, path: &str) {
    server.patch(path, json!({"lease": "100ms"})).ok();
    eventually("the lease to lapse", || {
        (server.get(path).ok()["reachable"] == false).then_some(())
    });
}

#[test]
fn draining_marks_tasks_and_never_releases_them() {
    let server = busy_agent();
    assert_eq!(server.patch("/v1/agents/a1", json!({"mode": "draining"})).ok()["drained"], false);
    assert_eq!(task_state(&server), "draining");
    assert_eq!(server.cycle()["withheld"], json!({"agent_inactive": {"cpus": 1, "mem": 3072}}));
    assert_eq!(server.agent("a1", "cpus:4;mem:4096")["mode"], "draining");
    assert_eq!(server.get("/v1/agents?mode=draining").items().len(), 1);

    assert_eq!(
        server.patch("/v1/agents/a1", json!({"mode": "inactive"})).ok()["offered"],
        json!({})
    );
    assert_eq!(task_state(&server), "active");
    server.release("f", "t");
    assert_eq!(server.patch("/v1/agents/a1", json!({"mode": "draining"})).ok()["drained"], true);
    server.patch("/v1/agents/a1", json!({"mode": "active"})).ok();
    assert_eq!(server.next_offer("f")["quantities"], json!({"cpus": 4, "mem": 4096}));
}

#[test]
fn an_agent_may_shrink_below_its_tasks() {
    let server = busy_agent();
    let agent = server.agent("a1", "cpus:2;mem:4096");
    assert_eq!([&agent["overcommitted"], &agent["offered"]], [&json!(true), &json!({})]);
    assert_eq!(task_state(&server), "active");
    let offer = server.next_offer("f");
    assert_eq!(offer["quantities"], json!({"mem": 3072}));
    server.decline(&offer, "0s");
    server.release("f", "t");
    assert_eq!(server.get("/v1/agents/a1").ok()["overcommitted"], false);
    assert_eq!(server.next_offer("f")["quantities"], json!({"cpus": 2, "mem": 4096}));
}

#[test]
fn registering_again_keeps_reservations_and_volumes_before_them() {
    let server = Server::paused();
    server.agent("a1", "cpus:4;disk:1000");
    let create = operation("create", json!([volume("eng", "data", 300)]));
    server.operate("a1", json!([operation("reserve", "cpus(eng):1;disk(eng):500"), create])).ok();
    let agent = server.agent("a1", "cpus:8;disk:600");
    assert_eq!(text(&agent["resources"]), "cpus:8;disk:600");
    let kept = "cpus:7;cpus(eng):1;disk:100;disk(eng):200;disk(eng)[data]:300";
    assert_eq!(server.current_resources("a1"), kept);

    let smaller = json!({"resources": "cpus:8;disk:350"});
    assert_eq!(
        server.put("/v1/agents/a1", smaller.clone()).problem(409)["code"],
        "reservations_do_not_fit"
    );
    assert_eq!(server.current_resources("a1"), kept);
    server.put("/v1/agents/a1?force=true", smaller).ok();
    assert_eq!(
        server.current_resources("a1"),
        "cpus:7;cpus(eng):1;disk(eng):50;disk(eng)[data]:300"
    );
}

#[test]
fn deleting_an_agent_with_tasks_needs_force_and_they_become_lost() {
    let server = busy_agent();
    assert_eq!(server.delete("/v1/agents/a1").problem(409)["code"], "agent_has_tasks");
    server.delete("/v1/agents/a1?force=true").ok();
    assert_eq!(server.get("/v1/frameworks/f").ok()["allocated"], json!({}));
    // A machine of the same name starts empty.
    assert_eq!(server.agent("a1", "cpus:4")["available"], json!({"cpus": 4}));
    assert_eq!(server.get("/v1/tasks?agent=a1&state=lost").items().len(), 1);
    server.release("f", "t");
    assert_eq!(server.next_offer("f")["quantities"], json!({"cpus": 4}));
}

#[test]
fn a_silent_agent_gets_no_offers_and_keeps_its_tasks() {
    let server = busy_agent();
    await_silence(&server, "/v1/agents/a1");
    assert_eq!(task_state(&server), "unreachable");
    assert!(server.next_holders().is_empty());
    assert_eq!(server.get("/v1/agents?reachable=false").items()[0]["allocated"]["cpus"], 3);
    assert_eq!(server.post("/v1/agents/a1/heartbeat", json!({})).ok()["reachable"], true);
    server.patch("/v1/agents/a1", json!({"lease": null})).ok();
    assert_eq!(task_state(&server), "active");
    server.next_offer("f");
}

#[test]
fn a_silent_framework_gets_no_offers_and_keeps_its_tasks_until_its_own_deadline() {
    let server = busy_agent();
    await_silence(&server, "/v1/frameworks/f");
    assert!(server.offers("f").is_empty() && server.next_holders().is_empty());
    assert_eq!(task_state(&server), "active");
    assert_eq!(server.tell("f", "heartbeat", json!({})).ok()["reachable"], true);

    server.patch("/v1/frameworks/f", json!({"release_after": "100ms"})).ok();
    eventually("it to be deleted", || (server.get("/v1/frameworks/f").status == 404).then_some(()));
    assert_eq!(server.get("/v1/cluster").ok()["available"], json!({"cpus": 4, "mem": 4096}));
}

#[test]
fn after_a_restart_quota_holds_at_once_and_leases_start_afresh() {
    let mut server = busy_agent();
    server.quota("eng", json!({"limits": "cpus:3.5"}));
    server.put("/v1/agents/silent", json!({"resources": "gpus:1", "lease": "3s"})).ok();
    let is_reachable = |server: &Server| server.get("/v1/agents/silent").ok()["reachable"] == true;
    eventually("the lease to lapse", || (!is_reachable(&server)).then_some(()));
    server.restart();
    assert!(is_reachable(&server));
    assert_eq!(server.next_offer("f")["quantities"], json!({"cpus": 0.5, "mem": 3072}));
}

#[test]
fn running_tasks_are_adopted_whole_or_not_at_all() {
    let server = busy_agent();
    server.quota("eng", json!({"limits": "cpus:4"}));
    let task = |id, agent, resources| json!({"id": id, "framework": "f", "agent": agent, "resources": resources});
    let adopt = |tasks| {
        server
            .post("/v1/changes", json!({"agents": {"a2": {"resources": "cpus:8"}}, "tasks": tasks}))
    };
    let refusal =
        adopt(json!([task("old", "a2", "cpus:6"), task("big", "a1", "cpus:2")])).problem(409);
    assert_eq!(refusal["field"], "tasks[1].resources");
    server.get("/v1/agents/a2").problem(404);
    assert_eq!(adopt(json!([task("old", "a3", "cpus:1")])).problem(422)["field"], "tasks[0].agent");
    assert_eq!(server.offers("f").len(), 1);

    // Quota cannot refuse what is running. Adopting it again changes nothing.
    for _ in 0..2 {
        adopt(json!([task("old", "a2", "cpus:6"), task("small", "a1", "mem:64")])).ok();
        let consumed = &server.get("/v1/quotas/eng").ok()["consumed"];
        assert_eq!(*consumed, json!({"cpus": 9, "mem": 1088}));
    }
    assert_eq!(adopt(json!([task("old", "a2", "cpus:1")])).problem(409)["code"], "task_exists");
}
