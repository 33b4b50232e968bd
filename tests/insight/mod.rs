//! Explain, preview and advice, over HTTP.

mod advice;
mod agreement;
mod explain;
mod preview;

use crate::support::*;

/// Lets cycles start by themselves again.
fn resume(server: &Server) {
    server.patch("/v1/policy", json!({"paused": false})).ok();
}

/// Gives a framework a running task, and makes the framework, suppressed, if it is new.
fn occupy(server: &Server, framework: &str, role: &str, agent: &str, resources: &str) {
    let task = json!({"id": format!("on-{agent}"), "framework": framework, "role": role, "agent": agent, "resources": resources});
    let mut change = json!({"tasks": [task]});
    if server.get(&format!("/v1/frameworks/{framework}")).status == 404 {
        change["frameworks"] = json!({framework: {"roles": [role], "suppressed_roles": [role]}});
    }
    server.post("/v1/changes", change).ok();
}

/// Runs a cycle, has `framework` decline all that it holds, and returns that.
fn decline_a_round(server: &Server, framework: &str) -> Vec<Value> {
    server.cycle();
    let offers = server.offers(framework);
    offers.iter().for_each(|offer| server.decline(offer, "0s"));
    offers
}

#[track_caller]
fn assert_says(text: &Value, parts: &[&str]) {
    let text = text.as_str().unwrap();
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in {text:?}"));
}
