use serde_json::Map;

use super::browser::{Browser, ENTER, ESCAPE};
use super::chopping_cluster;
use crate::support::*;

const AGENT: &str = "<img src=x onerror=alert(1)>";
const ROLE: &str = "<marquee>&amp;\"ml";
const PAGES: [(&str, &str); 5] = [
    ("Roles", "Weighted share"),
    ("Agents", "Attributes"),
    ("Explain", "Name a framework"),
    ("History", "Newest first"),
    ("Overview", "An offer must have"),
];

fn minimum(server: &Client) -> Value {
    server.get("/v1/policy/min_allocatable_resources").ok()["text"].take()
}

fn cluster_and_browser() -> (Server, Browser) {
    let server = Server::start();
    chopping_cluster(&server, AGENT, ROLE);
    let browser = Browser::open(&server.url);
    browser.wait_for("#minimum", "0.01 cpus or 32 MiB mem");
    (server, browser)
}

#[test]
#[ignore = "needs Chromium"]
fn see_lopsided_offers_preview_the_cure_apply_it_and_roll_back() {
    let (server, browser) = cluster_and_browser();
    browser.wait_for("#cluster", "25% 2 of 8");
    browser.wait_for("#cycles", "1 of 2 offers were lopsided");
    browser.wait_for("#cuts", "12 by limits");
    browser.wait_for("#advice", "Lopsided offers");

    browser.fill("#minimum input", &format!("cpus:0,5{ENTER}"));
    browser.wait_for("dialog [role=alert]", "position 7");
    browser.press("dialog button", ESCAPE);
    browser.wait_until_gone("dialog");

    browser.fill("#minimum input", &format!("cpus:0.01;mem:32{ENTER}"));
    browser.wait_for("#effects", "Lopsided offers 1 0");
    assert_eq!(minimum(&server), "cpus:0.01|mem:32");
    browser.fill("#reason", &format!("no more & slivers{ENTER}"));
    browser.wait_for("#minimum", "0.01 cpus and 32 MiB mem");
    browser.wait_for("#advice", "Nothing needs your attention");
    assert_eq!(minimum(&server), "cpus:0.01;mem:32");

    let before = server.get("/v1/history").items()[1]["version"].clone();
    let difference = "policy.min_allocatable_resources cpus:0.01|mem:32 cpus:0.01;mem:32";
    browser.click("History");
    browser.wait_for(".revision", &format!("no more & slivers Setting Before After {difference}"));
    browser.click(&format!("Roll back to version {before}"));
    browser.wait_for("dialog", "cpus:0.01;mem:32 cpus:0.01|mem:32");
    browser.click("Roll back");
    browser.wait_for("#history", &format!("rollback to version {before}"));
    assert_eq!(minimum(&server), "cpus:0.01|mem:32");

    browser.click("Overview");
    browser.click("Preview the fix");
    browser.wait_for("#effects", "Lopsided offers 1 0");
    browser.click("Apply");
    browser.wait_for("#advice", "Nothing needs your attention");
    assert_eq!(minimum(&server), "cpus:0.01;mem:32");
    browser.assert_no_errors();
}

#[test]
#[ignore = "needs Chromium"]
fn a_stale_or_risky_change_is_not_applied_unasked() {
    let (server, browser) = cluster_and_browser();
    browser.fill("#minimum input", &format!("cpus:100{ENTER}"));
    browser.wait_for("dialog .warn", "no agent");
    server.minimum("cpus:1");
    browser.click("Apply");
    browser.wait_for("dialog", "has changed since this preview");
    browser.click("Preview again");
    browser.click("Apply");
    browser.wait_for("#confirm", "Apply anyway");
    assert_eq!(minimum(&server), "cpus:1");
    browser.click("Apply anyway");
    browser.wait_for("#minimum", "100 cpus");
}

#[test]
#[ignore = "needs Chromium"]
fn names_with_html_stay_text_and_no_page_outgrows_a_phone() {
    let (_server, browser) = cluster_and_browser();
    let shows = |css: &str, name: &str| {
        browser.wait_for(css, name);
        assert_eq!(browser.count("main img, dialog img, marquee"), 0);
    };
    shows("#advice", ROLE);
    browser.click("Preview the fix");
    shows("dialog", ROLE);
    browser.click("Cancel");
    browser.wait_until_gone("dialog");
    for (page, name) in [("Roles", ROLE), ("Agents", AGENT)] {
        browser.click(page);
        shows("tbody", name);
        browser.click(name);
        shows("#explanation", name);
    }
    browser.click("History");
    shows("#history", &format!("quotas.{ROLE}.limits.cpus not set 2"));

    browser.set_width(360);
    for (page, says) in PAGES {
        browser.click(page);
        shows("main", says);
        let fits = "document.documentElement.scrollWidth <= innerWidth";
        assert_eq!(browser.evaluate(fits, ""), true, "{page}");
    }
    browser.assert_no_errors();
}

#[test]
#[ignore = "needs Chromium"]
fn an_empty_cluster_says_what_to_do_and_a_lost_server_is_waited_for() {
    let mut server = Server::start();
    let browser = Browser::open(&server.url);
    for (page, says) in [("Roles", "No roles yet"), ("Agents", "No agents"), ("Overview", "curl")] {
        browser.click(page);
        browser.wait_for("main", says);
    }
    browser.wait_for("#cycles", "No offers yet");
    server.kill();
    browser.wait_for("#trouble", "does not answer");
    server.restart();
    server.agent("a1", "cpus:4;constructor:2");
    browser.wait_for("#cluster", "constructor 0% 0 of 2");
    browser.wait_until_gone("#trouble");
    browser.assert_no_errors();
}

#[test]
#[ignore = "needs Chromium"]
fn long_lists_are_paged_and_searched_and_a_refresh_keeps_the_focus() {
    let server = Server::paused();
    let agent =
        |n| (format!("node-{n:03}"), json!({"resources": "cpus:1", "attributes": {"n": n}}));
    let role = |n| (format!("team{}/r{n:03}", n % 2), json!({"weight": 2}));
    let (agents, roles): (Map<_, _>, Map<_, _>) = (0..240).map(|n| (agent(n), role(n))).unzip();
    server.post("/v1/changes", json!({"agents": agents, "roles": roles})).ok();

    let browser = Browser::open(&format!("{}/#agents", server.url));
    let has_rows = |rows| eventually("rows", || (browser.count("tbody tr") == rows).then_some(()));
    browser.click("Next");
    browser.wait_for("tbody tr:first-child", "node-050");
    has_rows(50);
    server.patch("/v1/agents/node-050", json!({"mode": "inactive"})).ok();
    browser.wait_for("tbody tr:first-child", "inactive");
    assert_eq!(browser.text(":focus"), "Next");
    for (prefix, first, rows) in [("node-1", "node-100", 50), ("node-20", "node-200", 10)] {
        browser.fill("[name=from]", &format!("{prefix}{ENTER}"));
        browser.wait_for("tbody tr:first-child", first);
        has_rows(rows);
    }
    browser.fill("[name=attribute]", &format!("n:203{ENTER}"));
    browser.wait_for("tbody tr:first-child", "node-203");

    browser.click("Roles");
    has_rows(2);
    browser.press(".twisty", ENTER);
    has_rows(100);
    browser.click("Next");
    has_rows(22);
    browser.fill("[name=role]", "r239");
    browser.wait_for("tbody tr:first-child", "team1/r239");
    browser.assert_no_errors();
}

#[test]
#[ignore = "needs Chromium"]
fn a_token_is_asked_for_kept_in_the_tab_and_sent() {
    let folder = tempfile::tempdir().unwrap();
    let [viewer, operator] = ["viewer", "operator"].map(|scope| {
        let arguments = ["token", scope, "--scope", scope, "--tokens", "tokens.toml"];
        let printed = offerd().args(arguments).current_dir(&folder).output().unwrap().stdout;
        String::from_utf8(printed).unwrap().trim().to_owned()
    });
    let server = Server::launch(folder, &["serve", "--tokens", "tokens.toml"]);
    let browser = Browser::open(&server.url);
    browser.fill("#token", &format!("wrong{ENTER}"));
    browser.wait_for("dialog", "does not accept that token");
    browser.click("Cancel");
    browser.wait_for("#trouble", "Choose Token");
    browser.click("Token");
    browser.fill("#token", &format!("{viewer}{ENTER}"));
    browser.wait_for("#cycles", "No offers yet");

    browser.reload();
    browser.wait_for("#minimum", "0.01 cpus");
    let kept = "[Object.values(sessionStorage), localStorage.length, document.cookie]";
    assert_eq!(browser.evaluate(kept, ""), json!([[viewer], 0, ""]));
    browser.fill("#minimum input", &format!("cpus:1{ENTER}"));
    browser.wait_for("dialog", "The next cycle");
    browser.click("Apply");
    browser.wait_for("dialog [role=alert]", "viewer");
    browser.click("Cancel");
    browser.wait_until_gone("dialog");

    browser.click("Token");
    browser.fill("#token", &format!("{operator}{ENTER}"));
    browser.wait_until_gone("dialog");
    browser.press("#minimum input", ENTER);
    browser.wait_for("dialog", "The next cycle");
    browser.click("Apply");
    browser.wait_until_gone("dialog");
    browser.click("History");
    browser.wait_for("#history", "by operator");
    browser.assert_no_errors();
}
