//! Scenarios with the offers that the Mesos allocator made for them.

use std::collections::BTreeSet;

use super::*;

fn listed(offers: &[Value], resources: impl Fn(&Value) -> String) -> Vec<String> {
    let line = |offer: &Value| {
        let resources = resources(&offer["resources"]);
        let entries: BTreeSet<_> = resources.split(';').collect();
        format!("{} as {} on {}: {entries:?}", offer["framework"], offer["role"], offer["agent"])
    };
    let mut lines: Vec<_> = offers.iter().map(line).collect();
    lines.sort();
    lines
}

/// Returns a change document that empties the cluster again.
fn replay(server: &Server, scenario: &Value) -> Value {
    let minimum = &scenario["min_allocatable"];
    server
        .patch("/v1/policy", json!({"fairness": "drf", "min_allocatable_resources": minimum}))
        .ok();
    let (mut undo, mut page) = (json!({}), "/v1/offers".to_owned());
    for step in scenario["steps"].as_array().unwrap() {
        let name = step["name"].as_str().or(step["id"].as_str()).unwrap_or_default();
        let mut put = |list: &str, body| {
            server.put(&format!("/v1/{list}/{name}?force=true"), body).ok();
            undo[list][name] = Value::Null;
        };
        match step["op"].as_str().unwrap() {
            "role" => {
                put("roles", json!({"weight": step["weight"]}));
                if step.get("guarantees").or(step.get("limits")).is_some() {
                    put(
                        "quotas",
                        json!({"guarantees": step["guarantees"], "limits": step["limits"]}),
                    );
                }
            }
            "framework" => put("frameworks", json!({"roles": step["roles"]})),
            "agent" => put("agents", json!({"resources": step["resources"]})),
            _ => {
                server.cycle();
                let (new, expected) =
                    (server.get(&page).items(), step["offers"].as_array().unwrap());
                let expected = listed(expected, |resources| resources.as_str().unwrap().into());
                assert_eq!(listed(&new, text), expected, "{}", scenario["name"]);
                if let Some(last) = new.last() {
                    page = format!("/v1/offers?after={}", last["id"].as_str().unwrap());
                }
            }
        }
    }
    undo
}

#[test]
fn under_drf_all_100_recordings_give_the_offers_of_mesos() {
    let recordings = include_str!("../data/mesos-recordings.jsonl");
    assert_eq!(recordings.lines().count(), 100);
    let server = Server::paused();
    for line in recordings.lines() {
        let undo = replay(&server, &serde_json::from_str(line).unwrap());
        server.post("/v1/changes", undo).ok();
    }
}
