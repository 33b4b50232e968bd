//! Requests made up from the served OpenAPI document get no 5xx, and no reply outside it.

use std::process::Command;

use crate::support::*;

/// The event stream never ends, so it is left out, and no poll waits.
const CONFIG: &str = r#"
[[operations]]
include-path = "/v1/frameworks/{id}/events"
enabled = false

[[operations]]
include-path = "/v1/frameworks/{id}/offers"
parameters = { "query.wait" = "1ms" }
"#;

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
    response_headers_conformance,response_schema_conformance";

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_fault() {
    let server = Server::paused();
    server.agent("x", "cpus:8;mem:8GB;disk(eng):100;ports:[1-9];zones:{a,b}");
    server.framework("x", &["eng/ml"]);
    server.quota("eng/ml", json!({"guarantees": "cpus:1", "limits": "cpus:4"}));
    server.cycle();
    server.launch(&server.offers("x")[0], "x", "cpus:1;ports:1").ok();
    server.put("/v1/frameworks/x/requests/x", json!({"alternatives": "cpus:1"})).ok();
    server.cycle();

    let examples = std::env::var("SCHEMATHESIS_EXAMPLES").unwrap_or_else(|_| "10".into());
    let known = "[parameters]\nid = 'x'\ntask = 'x'\nname = 'x'\nframework = 'x'\n";
    // First on things that exist, so that replies are more than 404s, and then on anything.
    for (parameters, only) in [(known, "--exclude-method=DELETE"), ("", "--mode=all")] {
        let config = server.folder.path().join("schemathesis.toml");
        std::fs::write(config, format!("{parameters}{CONFIG}")).unwrap();
        let output = Command::new("schemathesis")
            .args(["run", &format!("{}/openapi.json", server.url), only, "--checks", CHECKS])
            .args(["--phases=examples,fuzzing", "--max-examples", &examples, "--seed=1"])
            .args(["--request-timeout=30", "--suppress-health-check=all", "--no-color"])
            .env("NO_PROXY", "127.0.0.1")
            .current_dir(&server.folder)
            .output()
            .expect("install it with: pip install schemathesis");
        let report = String::from_utf8_lossy(&output.stdout);
        println!("{report}");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}
