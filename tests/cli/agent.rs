//! `offerd agent`.

use std::os::unix::fs::PermissionsExt;

use super::*;

/// Registers with these flags, and returns the agent as the server has it.
fn registered(server: &Server, command: &mut Command) -> Value {
    let agent = Background::start(command.args(["--id", "a1"]));
    agent.wait_to_say("registered");
    server.get("/v1/agents/a1").ok()
}

#[test]
fn it_finds_the_machines_cpus_memory_disk_and_gpus() {
    let server = Server::paused();
    let listing =
        "GPU 0: A (UUID: GPU-0)\n  MIG 1g.5gb Device 0: (UUID: MIG-0)\nGPU 1: A (UUID: GPU-1)";
    let tool = server.folder.path().join("nvidia-smi");
    // Written by another process, since a file that this one has open cannot be run.
    let mut write = Command::new("sh");
    feed(
        write.args(["-c", "cat > \"$0\""]).arg(&tool),
        format!("#!/bin/sh\necho '{listing}'\n").as_bytes(),
    )
    .ok();
    fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
    let agent =
        registered(&server, command(&server.url, &["agent"]).env("PATH", server.folder.path()));
    let amount = |name: &str| agent["total"][name].as_f64().unwrap();
    let cpus = std::thread::available_parallelism().unwrap().get() as f64;
    assert!((amount("cpus") - cpus).abs() < 1.0, "{agent}");
    assert!(amount("mem") >= 64.0 && amount("disk") >= 1.0, "{agent}");
    assert_eq!(amount("gpus"), 2.0);
    assert_eq!(agent["hostname"], feed(Command::new("uname").arg("-n"), b"").ok().trim());
}

#[test]
fn flags_override_hold_back_reserve_and_add() {
    let server = Server::paused();
    let mut flags =
        command(&server.url, &["agent", "--resources", "cpus:8;mem:16GB;disk:0;gpus:0;licences:2"]);
    flags.args(["--hold-back", "cpus:0.5,mem:2GB", "--ports", "80,100-109"]);
    flags.args(["--reserve", "cpus(eng):2;ports(eng):[80-80]", "--attribute", "rack=r=1"]);
    let agent = registered(&server, &mut flags);
    assert_eq!(agent["total"], json!({"cpus": 7.5, "mem": 14336, "ports": 11, "licences": 2}));
    assert_eq!(agent["attributes"], json!({"rack": "r=1"}));
    assert_eq!(server.get("/v1/roles/eng").ok()["reserved"], json!({"cpus": 2, "ports": 1}));

    let refused = |more: &[&str]| {
        call(&server.url, &[&["agent", "--resources", "cpus:2;mem:1;gpus:0"], more].concat())
    };
    refused(&["--hold-back", "cpus:3"]).fails(1, "--hold-back: cpus:3 is not there to take");
    refused(&["--reserve", "cpus:1"]).fails(1, "name a role");
    refused(&["--resources", "ports:5"]).fails(1, "ports must be ranges");
}

#[test]
fn it_rides_out_restarts_and_never_undoes_a_drain() {
    let mut server = Server::paused();
    server.kill();
    let start = |url: &str| {
        Background::start(&mut command(
            url,
            &["agent", "--id", "a1", "--lease", "600ms", "--resources", "mem:64;gpus:0"],
        ))
    };
    let wait_for = |server: &Server, reachable: bool, mode: &str| {
        eventually("the agent's state", || {
            let agent = server.get("/v1/agents/a1").json;
            (agent["reachable"] == reachable && agent["mode"] == mode).then_some(())
        });
    };
    let mut agent = start(&server.url);
    agent.wait_to_say("trying again");
    server.restart();
    wait_for(&server, true, "active");

    server.patch("/v1/agents/a1", json!({"mode": "draining"})).ok();
    agent.wait_to_say("draining");
    server.restart();
    server.delete("/v1/agents/a1").ok();
    wait_for(&server, true, "draining");

    agent.signal("TERM");
    assert_eq!(agent.exit_code(), Some(0));
    wait_for(&server, false, "draining");
    let _again = start(&server.url);
    wait_for(&server, true, "draining");
}
