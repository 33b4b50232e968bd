//! `examples/scheduler.py`, through a crash of its own and one of the server.

use std::fs;
use std::process::{Child, Command};

use super::*;

/// Killed when dropped.
struct Scheduler(Child);

impl Scheduler {
    fn start(server: &Server) -> Self {
        let mut python = Command::new("python3");
        python.args([concat!(env!("CARGO_MANIFEST_DIR"), "/examples/scheduler.py"), "jobs"]);
        python.env("OFFERD_URL", &server.url).env("no_proxy", "*").env_remove("OFFERD_TOKEN");
        Self(python.current_dir(&server.folder).spawn().unwrap())
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        drop(self.0.kill());
        drop(self.0.wait());
    }
}

#[test]
#[ignore = "needs Python"]
fn the_example_scheduler_finishes_its_jobs_through_crashes() {
    let mut server = Server::start();
    server.put("/v1/agents/a1", json!({"resources": "cpus:2;mem:1024", "hostname": "node"})).ok();
    let folder = server.folder.path().to_owned();
    // Jobs 2 and 3 fill the agent for as long as the file "hold" is there.
    let job = |number| {
        let wait = if number == 1 { "" } else { "; while [ -e hold ]; do sleep 0.05; done" };
        format!("echo {number} $AGENT >> started{wait}\n")
    };
    fs::write(folder.join("jobs"), (1..=5).map(job).collect::<String>()).unwrap();
    fs::write(folder.join("hold"), "").unwrap();
    let sorted_lines = |name: &str| {
        let text = fs::read_to_string(folder.join(name)).unwrap_or_default();
        let mut lines: Vec<_> = text.lines().map(String::from).collect();
        lines.sort();
        lines
    };
    let await_starts = |count| {
        eventually("jobs to start", || (sorted_lines("started").len() == count).then_some(()))
    };

    let crashing = Scheduler::start(&server);
    await_starts(3);
    drop(crashing);
    let held = server.get("/v1/tasks").items();
    let mut scheduler = Scheduler::start(&server);
    await_starts(5);
    assert_eq!((held.len(), server.get("/v1/tasks").items()), (2, held));

    server.restart();
    fs::remove_file(folder.join("hold")).unwrap();
    assert!(eventually("the scheduler to finish", || scheduler.0.try_wait().unwrap()).success());
    assert_eq!(sorted_lines("started"), [1, 2, 2, 3, 3, 4, 5].map(|job| format!("{job} node")));
    assert_eq!(sorted_lines("jobs.done"), ["1", "2", "3", "4", "5"]);
    assert_eq!(server.get("/v1/cluster").ok()["available"], json!({"cpus": 2, "mem": 1024}));
}
