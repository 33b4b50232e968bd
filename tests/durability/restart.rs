//! One server on SQLite.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::{fails_saying, furnish, scale, stored_state, workload};
use crate::support::{Client, Server, json, offerd};

#[test]
fn everything_stored_reads_the_same_after_a_kill() {
    let mut server = Server::start();
    furnish(&server);
    let before = stored_state(&server);
    server.restart();
    assert_eq!(stored_state(&server), before);
    assert_eq!(server.metric("offerd_leader", &[]), Some(1.0));
}

#[test]
fn kills_at_random_moments_lose_nothing() {
    let mut server = Server::start();
    workload::run(std::slice::from_ref(&server.url.clone()), |workload| {
        for kill in 1..=scale("OFFERD_TEST_KILLS", 5) {
            println!("kill {kill}");
            server.kill();
            if fastrand::bool() {
                kill_while_it_recovers(&server);
            }
            server.restart();
            workload.await_checks();
        }
    });
}

fn kill_while_it_recovers(server: &Server) {
    let mut command = offerd();
    command.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(&server.folder);
    let mut process = command.stderr(Stdio::null()).spawn().unwrap();
    std::thread::sleep(Duration::from_millis(fastrand::u64(..50)));
    process.kill().unwrap();
    process.wait().unwrap();
}

#[test]
fn restart_on_a_partial_view() {
    let mut server = Server::paused();
    server.agent("one", "cpus:4;mem:4096");
    server.agent("two", "cpus:4;mem:4096");
    server.quota("eng", json!({"limits": {"cpus": 6}}));
    server.framework("web", &["eng"]);
    server.cycle();
    let offers = server.offers("web");
    server.launch(&offers[0], "first", offers[0]["quantities"].clone()).ok();

    server.restart();
    server.launch(&offers[1], "stale", "cpus:1").problem(409);
    server.cycle();
    let [rest] = &server.offers("web")[..] else { panic!("one agent is free") };
    assert!(rest["id"].as_str() > offers[1]["id"].as_str());
    server.launch(rest, "second", json!({"cpus": rest["quantities"]["cpus"]})).ok();

    server.restart();
    assert_eq!(server.cycle()["offered"].get("cpus"), None);
    assert_eq!(server.get("/v1/quotas/eng").ok()["consumed"]["cpus"], 6);
}

#[test]
fn two_ways_to_configure() {
    let folder = TempDir::new().unwrap();
    let file = "[policy]\npaused = true\nmin_allocatable_resources = 'cpus:1'\n\
                [quotas.eng]\nlimits = 'cpus:3'\n";
    fs::write(folder.path().join("offerd.toml"), file).unwrap();
    let mut server = Server::launch(folder, &["serve", "--config", "offerd.toml"]);
    server.minimum("cpus:0.5");
    server.agent("one", "cpus:8");
    server.framework("web", &["eng"]);
    server.cycle();
    server.launch(&server.offers("web")[0], "task", "cpus:2").ok();
    server.delete("/v1/quotas/eng").ok();

    server.restart();
    assert_eq!(server.get("/v1/policy/min_allocatable_resources").ok()["text"], "cpus:0.5");
    server.get("/v1/quotas/eng").problem(404);
    let log = server.log();
    assert!(
        log.contains("cpus:0.5 in the store, not cpus:1") && log.contains("quotas.eng"),
        "{log}"
    );
    assert_eq!(server.quota("eng", json!({"limits": "cpus:3"}))["consumed"]["cpus"], 2);
    assert_eq!(server.cycle()["offered"]["cpus"], 1);
}

#[test]
fn an_accept_repeated_after_a_restart_returns_the_same_tasks() {
    let mut server = Server::paused();
    server.agent("one", "cpus:4;mem:4096;ports:[80-90]");
    server.framework("web", &["eng"]);
    server.cycle();
    let offer = server.offers("web").remove(0);
    let first = server.launch(&offer, "task", "cpus:1;ports:2").ok();

    server.restart();
    assert_eq!(server.launch(&offer, "task", "cpus:1;ports:2").ok(), first);
    server.launch(&offer, "other", "cpus:1").problem(409);
    assert_eq!(server.get("/v1/cluster").ok()["allocated"], json!({"cpus": 1, "ports": 2}));
}

#[test]
fn a_second_server_on_one_directory_is_refused() {
    let server = Server::start();
    let mut second = offerd();
    second.args(["serve", "--listen", "127.0.0.1:0"]).current_dir(&server.folder);
    fails_saying(&mut second, "another offerd has locked it");
    server.agent("one", "cpus:1");
}

/// A limit on the size of files fails writes as a full disk does, and needs no privilege.
#[test]
fn a_full_disk_yields_no_false_acknowledgement() {
    let folder = TempDir::new().unwrap();
    let script = "trap '' XFSZ; ulimit -f 1024; exec \"$0\" serve --listen 127.0.0.1:0";
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).arg(offerd().get_program()).env_clear().current_dir(&folder);
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map(Result::unwrap);
    let url = log.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())).unwrap();

    let client = Client::new(&url);
    let agent = json!({"resources": "cpus:1", "attributes": {"padding": "x".repeat(4000)}});
    let put = |number: usize| client.put(&format!("/v1/agents/n{number}"), agent.clone());
    let refusal = (0..1000).map(put).enumerate().find(|(_, reply)| reply.status != 201);
    if refusal.is_none() {
        process.kill().unwrap();
    }
    assert!(!process.wait().unwrap().success());
    let (acknowledged, reply) = refusal.expect("the disk fills");
    assert_eq!(reply.problem(500)["code"], "unconfirmed");
    assert!(log.any(|line| line.contains("cannot write to the store")));

    let server = Server::launch(folder, &["serve"]);
    assert!(acknowledged > 0);
    assert_eq!(server.get("/v1/cluster").ok()["agents"], acknowledged);
}
