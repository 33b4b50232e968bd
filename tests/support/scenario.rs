//! The steps that most tests take.

use serde_json::{Value, json};

use super::{Client, Reply};

impl Client {
    #[track_caller]
    pub fn agent(&self, id: &str, resources: impl Into<Value>) -> Value {
        self.put(&format!("/v1/agents/{id}"), json!({"resources": resources.into()})).ok()
    }

    #[track_caller]
    pub fn framework(&self, id: &str, roles: &[&str]) -> Value {
        self.put(&format!("/v1/frameworks/{id}"), json!({"roles": roles})).ok()
    }

    #[track_caller]
    pub fn quota(&self, role: &str, quota: Value) -> Value {
        self.put(&format!("/v1/quotas/{role}?force=true"), quota).ok()
    }

    #[track_caller]
    pub fn minimum(&self, text: &str) -> Value {
        self.send("PUT", "/v1/policy/min_allocatable_resources", text).ok()
    }

    #[track_caller]
    pub fn cycle(&self) -> Value {
        self.send("POST", "/v1/cycles", "").ok()
    }

    #[track_caller]
    pub fn offers(&self, framework: &str) -> Vec<Value> {
        self.get(&format!("/v1/frameworks/{framework}/offers?limit=10000")).items()
    }

    pub fn accept(&self, offer: &Value, operations: Value) -> Reply {
        let body = json!({"offers": [offer["id"]], "operations": operations, "refuse_for": 0});
        self.post(&format!("/v1/frameworks/{}/accept", offer["framework"].as_str().unwrap()), body)
    }

    pub fn launch(&self, offer: &Value, task: &str, resources: impl Into<Value>) -> Reply {
        self.accept(
            offer,
            json!([{"type": "launch", "tasks": [{"id": task, "resources": resources.into()}]}]),
        )
    }

    #[track_caller]
    pub fn decline(&self, offer: &Value, refuse_for: &str) {
        let body = json!({"offers": [offer["id"]], "refuse_for": refuse_for});
        self.post(
            &format!("/v1/frameworks/{}/decline", offer["framework"].as_str().unwrap()),
            body,
        )
        .ok();
    }

    /// The sum of the series of `name` that have all these labels, each written like `role="a"`.
    #[track_caller]
    pub fn metric(&self, name: &str, labels: &[&str]) -> Option<f64> {
        let text = self.get("/metrics").text;
        let series = text
            .lines()
            .filter_map(|line| line.strip_prefix(name).filter(|rest| rest.starts_with(['{', ' '])));
        let chosen = series.filter(|rest| labels.iter().all(|label| rest.contains(label)));
        chosen
            .map(|rest| rest.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap())
            .reduce(|a, b| a + b)
    }
}
