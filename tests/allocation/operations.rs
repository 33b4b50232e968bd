//! Reservations and volumes, made by frameworks and by operators.

use super::*;

fn cluster(agent: impl Into<Value>) -> Server {
    let server = Server::paused();
    server.agent("a1", agent);
    server.framework("f", &["eng"]);
    server
}

#[test]
fn a_launch_takes_reserved_resources_first_and_disks_with_a_source_only_by_name() {
    let server = cluster(json!([
        scalar("cpus", 4), with(scalar("cpus", 2), json!({"role": "eng"})), scalar("disk", 10), mount(50),
        {"name": "ports", "ranges": {"range": [{"begin": 80, "end": 89}]}},
    ]));
    let offer = server.next_offer("f");
    server.launch(&offer, "t", "disk:50").problem(409);
    server.launch(&offer, "t", json!([with(mount(50), scalar("disk", 20))])).problem(409);
    let tasks = json!([
        {"id": "t1", "resources": "cpus:3;ports:2;ports:[80-80]", "labels": {"job": "web"}},
        {"id": "t2", "resources": [scalar("cpus", 1), mount(50)]},
    ]);
    let tasks = &server.accept(&offer, json!([{"type": "launch", "tasks": tasks}])).ok()["tasks"];
    assert_eq!(text(&tasks[0]["resources"]), "cpus:1;cpus(eng):2;ports:[80-82]");
    assert_eq!(text(&tasks[1]["resources"]), "cpus:1;disk<MOUNT>:50");
    assert_eq!(tasks[0]["labels"], json!({"job": "web"}));
    assert_eq!(server.get("/v1/frameworks/f/tasks/t1").ok(), tasks[0]);
}

#[test]
fn a_reservation_is_refined_and_undone_one_level_at_a_time() {
    let server = cluster("cpus:8");
    let offer = server.next_offer("f");
    server.accept(&offer, json!([operation("reserve", "cpus(ops):1")])).problem(422);
    server.accept(&offer, json!([operation("reserve", "cpus:6")])).ok();
    server.delete("/v1/frameworks/f").ok();

    server.framework("ml", &["eng/ml"]);
    let stack = json!([{"type": "DYNAMIC", "role": "eng"}, {"type": "DYNAMIC", "role": "eng/ml"}]);
    let refined = json!([with(scalar("cpus", 2), json!({"reservations": stack}))]);
    server.accept(&server.next_offer("ml"), json!([operation("reserve", refined.clone())])).ok();
    assert_eq!(server.current_resources("a1"), "cpus:2;cpus(eng):4;cpus(eng,eng/ml):2");
    assert_eq!(server.get("/v1/roles/eng").ok()["reserved"], json!({"cpus": 6}));

    // An ancestor cannot use what is refined to its child.
    server.framework("ml", &["eng"]);
    assert_eq!(text(&server.next_offer("ml")["resources"]), "cpus:2;cpus(eng):4");
    server.operate("a1", json!([operation("unreserve", refined)])).ok();
    assert_eq!(server.current_resources("a1"), "cpus:2;cpus(eng):6");
    server.operate("a1", json!([operation("unreserve", "cpus(eng):6")])).ok();
    assert_eq!(server.current_resources("a1"), "cpus:8");
}

#[test]
fn a_volume_is_created_used_resized_and_destroyed() {
    let server = cluster("cpus:2;disk:1000");
    let data = |size| json!([volume("eng", "data", size)]);
    let task = json!([scalar("cpus", 1), volume("eng", "data", 100)]);
    let steps = json!([
        operation("reserve", "disk:300"),
        operation("create", data(100)),
        launch("db", task)
    ]);
    server.accept(&server.next_offer("f"), steps).ok();
    assert_eq!(text(&server.next_offer("f")["resources"]), "cpus:1;disk:700;disk(eng):200");
    server.operate("a1", json!([operation("destroy", data(100))])).problem(409);
    server.decline(&server.next_offer("f"), "0s");

    server.release("f", "db");
    let grow = json!({"type": "grow_volume", "volume": data(100), "addition": "disk(eng):150"});
    server.accept(&server.next_offer("f"), json!([grow])).ok();
    assert_eq!(server.current_resources("a1"), "cpus:2;disk:700;disk(eng):50;disk(eng)[data]:250");
    let shrink = json!({"type": "shrink_volume", "volume": data(250), "subtract": 200});
    server.accept(&server.next_offer("f"), json!([shrink])).ok();
    assert_eq!(server.current_resources("a1"), "cpus:2;disk:700;disk(eng):250;disk(eng)[data]:50");
    let undo = json!([operation("destroy", data(50)), operation("unreserve", "disk(eng):300")]);
    server.accept(&server.next_offer("f"), undo).ok();
    assert_eq!(server.current_resources("a1"), "cpus:2;disk:1000");
}

#[test]
fn a_refused_operation_undoes_those_before_it_and_leaves_the_offer_open() {
    let server = cluster("cpus:4;mem(eng):64;disk:1000;gpus:2");
    let data = json!([volume("eng", "data", 100)]);
    server
        .operate(
            "a1",
            json!([operation("reserve", "disk(eng):300"), operation("create", data.clone())]),
        )
        .ok();
    let offer = server.next_offer("f");
    let before = server.get("/v1/agents/a1").ok();
    let unreserved = json!([with(volume("eng", "other", 10), json!({"reservations": []}))]);
    for (last, status, field) in [
        (launch("t2", "cpus:3.5"), 409, "tasks[0].resources"),
        (launch("t1", "cpus:1"), 422, "tasks[0].id"),
        (launch("t2", "gpus:0.5"), 422, "tasks[0].resources"),
        (launch("t2", ""), 422, "tasks[0].resources"),
        (operation("reserve", "cpus:9"), 409, "resources"),
        (operation("unreserve", "cpus(eng):2"), 409, "resources"),
        (operation("unreserve", "mem(eng):64"), 409, "resources"),
        (operation("unreserve", data.clone()), 422, "resources"),
        (operation("create", data.clone()), 409, "resources"),
        (operation("create", unreserved), 422, "resources"),
        (operation("destroy", json!([volume("eng", "other", 100)])), 409, "resources"),
        (json!({"type": "grow_volume", "volume": data, "addition": 201}), 409, "addition"),
        (json!({"type": "shrink_volume", "volume": data, "subtract": 100}), 422, "subtract"),
    ] {
        let operations = json!([launch("t1", "cpus:1"), operation("reserve", "cpus:1"), last]);
        let refusal = server.accept(&offer, operations).problem(status);
        assert_eq!(refusal["field"], format!("operations[2].{field}"), "{refusal}");
    }
    assert_eq!(server.get("/v1/agents/a1").ok(), before);
    server.launch(&offer, "t1", "cpus:4").ok();
}

#[test]
fn what_was_just_reserved_is_offered_again_at_once() {
    let server = cluster("cpus:4");
    let offers = [server.next_offer("f")["id"].clone()];
    let accept = json!({"offers": offers, "operations": [operation("reserve", "cpus:1")], "refuse_for": "1h"});
    server.tell("f", "accept", accept).ok();
    assert_eq!(text(&server.next_offer("f")["resources"]), "cpus:3;cpus(eng):1");
}

#[test]
fn a_shared_volume_is_offered_to_each_framework_once() {
    let server = cluster("disk(eng):100");
    server.minimum("[]");
    let shared = json!([shared_volume("eng", "data", 100)]);
    server.operate("a1", json!([operation("create", shared.clone())])).ok();
    server.framework("g", &["eng"]);
    server.cycle();
    assert_eq!(server.next_holders(), ["f", "g"]);
    assert_eq!(server.get("/v1/cluster").ok()["offered"], json!({"disk": 100}));

    server.accept(&server.offers("f")[0], json!([operation("destroy", shared)])).ok();
    assert!(server.offers("g").is_empty());
    assert_eq!(server.current_resources("a1"), "disk(eng):100");
}

#[test]
fn an_operator_rescinds_only_the_offers_in_the_way() {
    let server = cluster("cpus:2;cpus(ops):2;mem:64");
    server.cycle();
    server.framework("g", &["ops"]);
    let kept = server.next_offer("g");
    server.operate("a1", json!([operation("reserve", "cpus(web):3")])).problem(409);
    server.operate("a1", json!([operation("reserve", "cpus:1")])).problem(422);
    server.operate("a1", json!([launch("t", "cpus:1")])).problem(422);
    assert_eq!(server.get("/v1/cluster").ok()["offers"], 2);
    server.operate("a1", json!([operation("reserve", "cpus(web):1")])).ok();
    assert_eq!(server.get("/v1/offers").items(), [kept]);
}
