//! Known faults of the Mesos allocator, each of which must be impossible here.

use super::*;

#[test]
fn mesos_2373_the_ports_of_two_agents_stay_apart() {
    let server = Server::paused();
    for agent in ["a1", "a2"] {
        server.agent(agent, "cpus:2;mem:512;ports:[31000-32000]");
    }
    server.framework("f", &["eng"]);
    server.cycle();
    for offer in server.offers("f") {
        server.accept(&offer, json!([operation("reserve", offer["resources"].clone())])).ok();
    }
    let cluster = server.get("/v1/cluster").ok();
    assert_eq!(cluster["total"], json!({"cpus": 4, "mem": 1024, "ports": 2002}));
    assert_eq!(cluster["reserved"], cluster["total"]);
    server.cycle();
    assert_eq!(server.offered("f"), ["cpus(eng):2;mem(eng):512;ports(eng):[31000-32000]"; 2]);
}

#[test]
fn mesos_6444_a_shared_volume_counts_once() {
    let server = Server::paused();
    let total = server.agent("a1", "cpus:8;mem:1024;disk:1000")["total"].clone();
    let disk_in_use = || {
        let (cluster, role) = (server.get("/v1/cluster").ok(), server.get("/v1/roles/eng").ok());
        let agent = server.get("/v1/agents/a1").ok();
        assert_eq!([&cluster["total"], &agent["total"]], [&total; 2]);
        assert_eq!([&role["allocated"], &agent["allocated"]], [&cluster["allocated"]; 2]);
        cluster["allocated"]["disk"].clone()
    };
    let shared = shared_volume("eng", "data", 100);
    let making = [operation("reserve", "disk(eng):100"), operation("create", json!([shared]))];
    server.operate("a1", json!(making)).ok();
    let task = json!([scalar("cpus", 1), shared]);
    server.framework("f", &["eng"]);
    let two = json!([launch("t1", task.clone()), launch("t2", task.clone())]);
    server.accept(&server.next_offer("f"), two).ok();
    server.tell("f", "suppress", json!({})).ok();
    server.framework("g", &["eng"]);
    server.launch(&server.next_offer("g"), "t3", task).ok();
    assert_eq!(disk_in_use(), 100);

    for kind in ["reserve", "unreserve"] {
        server.accept(&server.next_offer("g"), json!([operation(kind, "cpus(eng):2")])).ok();
        assert_eq!(disk_in_use(), 100);
    }
    let destroy = || server.operate("a1", json!([operation("destroy", json!([shared]))]));
    for (framework, task) in [("f", "t1"), ("g", "t3"), ("f", "t2")] {
        assert_eq!(destroy().problem(409)["code"], "volume_in_use");
        assert_eq!(disk_in_use(), 100);
        server.release(framework, task);
    }
    destroy().ok();
    assert_eq!(disk_in_use(), Value::Null);
    assert_eq!(server.current_resources("a1"), "cpus:8;mem:1024;disk:900;disk(eng):100");
}

#[test]
fn mesos_7385_a_share_of_one_resource_does_not_starve_a_child_of_another() {
    for (fairness, [role_c, role_d], winner) in
        [("hdrf", ["b/c", "b/d"], "d"), ("hdrf", ["b", "b"], "d"), ("drf", ["b/c", "b/d"], "a")]
    {
        let server = Server::paused();
        server.patch("/v1/policy", json!({"fairness": fairness})).ok();
        server.framework("a", &["a"]);
        server.agent("a1", "cpus:1");
        server.launch(&server.next_offer("a"), "t", "cpus:1").ok();
        server.framework("c", &[role_c]);
        server.agent("a2", "mem:32");
        server.launch(&server.next_offer("c"), "t", "mem:32").ok();
        server.framework("d", &[role_d]);
        server.agent("a3", "cpus:1");
        assert_eq!(server.next_holders(), [winner], "{fairness}, {role_d}");
    }
}

#[test]
fn mesos_9692_chopping_keeps_both_disks_of_one_name() {
    for (size, disks) in
        [(100, "disk:50;disk<MOUNT>:50"), (60, "disk:10;disk<MOUNT>:50"), (30, "disk:30")]
    {
        let (own, rest) = (json!({"disk": size}), json!({"disk": 100 - size}));
        for quotas in [
            json!({"a": {"limits": own}}),
            json!({"a": {"guarantees": own, "limits": own}}),
            json!({"a": {"guarantees": own}, "b": {"guarantees": rest}}),
            json!({"b": {"guarantees": rest}}),
        ] {
            let server = Server::paused();
            server.agent("a1", json!([scalar("cpus", 1), scalar("disk", 50), mount(50)]));
            server.framework("f", &["a"]);
            server.post("/v1/changes", json!({"quotas": quotas})).ok();
            let offer = server.next_offer("f");
            assert_eq!(text(&offer["resources"]), format!("cpus:1;{disks}"), "{quotas}");
        }
    }
}

/// A role at its cpu limit, on an agent that has memory and disk to spare.
fn at_its_cpu_limit() -> Server {
    let server = Server::paused();
    server.agent("a1", "cpus:4;mem:4096;disk:1000");
    server.quota("batch", json!({"limits": {"cpus": 2}}));
    server.framework("f", &["batch"]);
    server.launch(&server.next_offer("f"), "t", "cpus:2;mem:1024").ok();
    server
}

#[test]
fn mesos_8935_a_live_minimum_ends_lopsided_offers() {
    let server = at_its_cpu_limit();
    let report = server.cycle();
    assert_eq!(report["lopsided_offers"], 1);
    assert_eq!(report["chopped"]["quota_limit"], json!({"cpus": 2}));
    assert_eq!(server.offered("f"), ["mem:3072;disk:1000"]);

    let version = server.minimum("cpus:0.01;mem:32")["version"].clone();
    server.decline(&server.offers("f")[0], "0s");
    let report = server.cycle();
    assert_eq!((&report["offers"], &report["policy_version"]), (&json!(0), &version));
    let withheld =
        json!({"quota_limit": {"cpus": 2}, "below_minimum": {"mem": 3072, "disk": 1000}});
    assert_eq!(report["withheld"], withheld);
    assert_eq!(server.metric("offerd_lopsided_offers_total", &["lacks=\"cpus\""]), Some(1.0));
}

#[test]
fn mesos_8626_a_disk_only_reservation_can_be_offered() {
    let server = at_its_cpu_limit();
    server.minimum("cpus:0.01;mem:32");
    server.agent("a2", "disk(store):500");
    server.framework("f", &["batch", "store"]);
    server.quota("store", json!({"limits": {"cpus": 0, "mem": 0, "disk": 500}}));
    assert_eq!(server.cycle()["offers"], 0);

    // For everyone, the alternative lets lopsided offers back in.
    server.minimum("cpus:0.01;mem:32|disk:32");
    assert_eq!(server.cycle()["lopsided_offers"], 1);
    assert_eq!(server.offered("f"), ["mem:3072;disk:1000", "disk(store):500"]);

    server.minimum("cpus:0.01;mem:32");
    server.put("/v1/roles/store", json!({"min_allocatable_resources": "disk:32"})).ok();
    server.offers("f").iter().for_each(|offer| server.decline(offer, "0s"));
    assert_eq!(server.cycle()["lopsided_offers"], 0);
    assert_eq!(server.offered("f"), ["disk(store):500"]);
}
