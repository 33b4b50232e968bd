//! `offerd demo` tells its story: chopping makes lopsided offers, and a minimum ends them.

use crate::support::*;

fn demo() -> Server {
    Server::launch(tempfile::tempdir().unwrap(), &["demo"])
}

fn wait_for_rise(demo: &Server, name: &str, labels: &[&str]) {
    let read = || demo.metric(name, labels).unwrap_or(0.0);
    let before = read();
    eventually(&format!("{name}{labels:?} to rise"), || (read() > before).then_some(()));
}

fn advice_codes(demo: &Server) -> Vec<Value> {
    demo.get("/v1/advice").items().iter().map(|finding| finding["code"].clone()).collect()
}

#[test]
fn the_minimum_ends_the_memory_only_offers_and_work_goes_on() {
    let demo = demo();
    let memory_only = [r#"lacks="cpus""#, r#"chopped="true""#, r#"role="batch/etl""#];
    for _ in 0..3 {
        wait_for_rise(&demo, "offerd_lopsided_offers_total", &memory_only);
    }
    for reason in [r#"reason="quota_limit""#, r#"reason="quota_headroom""#] {
        wait_for_rise(&demo, "offerd_chopped_offers_total", &[reason]);
    }
    let lopsided = json!("lopsided_offers");
    eventually("advice", || advice_codes(&demo).contains(&lopsided).then_some(()));

    demo.minimum("cpus:0.01;mem:32");
    let at_the_change = demo.metric("offerd_lopsided_offers_total", &[]);
    for _ in 0..3 {
        wait_for_rise(&demo, "offerd_offer_outcomes_total", &[r#"outcome="accepted""#]);
    }
    assert_eq!(demo.metric("offerd_lopsided_offers_total", &[]), at_the_change);
    assert!(!advice_codes(&demo).contains(&lopsided));

    demo.post("/v1/rollback", json!({"to": 1})).ok();
    wait_for_rise(&demo, "offerd_lopsided_offers_total", &memory_only);
}

#[test]
fn it_says_that_it_is_simulated_writes_nothing_and_stops_on_ctrl_c() {
    let mut demo = demo();
    for role in ["prod/web", "prod/db", "research/training", "research/notebooks", "batch/ci"] {
        let tasks = || demo.get(&format!("/v1/tasks?role={role}")).items();
        eventually(&format!("a task of {role}"), || tasks().pop());
    }
    demo.signal("INT");
    assert!(demo.exit_status().success());
    let log = demo.log();
    assert!(log.contains("SIMULATED") && log.contains(&format!("curl -X PUT {}/v1/", demo.url)));
    assert!(!log.contains("WARN") && !log.contains("register again"), "{log}");
    let files = std::fs::read_dir(demo.folder.path()).unwrap();
    assert_eq!(files.map(|file| file.unwrap().file_name()).collect::<Vec<_>>(), ["log"]);
}

#[test]
fn a_deleted_scheduler_comes_back() {
    let demo = demo();
    let a_task = || demo.get("/v1/tasks?framework=builds").items().pop();
    eventually("a task", a_task);
    demo.delete("/v1/frameworks/builds").ok();
    eventually("another task", a_task);
}
