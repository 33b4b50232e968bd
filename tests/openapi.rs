//! The OpenAPI document and its browser.

use crate::support::*;

#[test]
fn the_committed_document_is_the_served_one() {
    let served = Server::start().get("/openapi.json").ok();
    let text = serde_json::to_string_pretty(&served).unwrap() + "\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/offerd.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == text,
        "run: UPDATE_OPENAPI=1 cargo test openapi"
    );
}

#[test]
fn every_reference_resolves_and_every_operation_has_a_summary() {
    let reply = Server::start().get("/openapi.json");
    for reference in
        reply.text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split_once('"').unwrap().0)
    {
        assert!(reply.json.pointer(reference).is_some(), "{reference} is missing");
    }
    for (path, item) in reply.json["paths"].as_object().unwrap() {
        assert!(!path.contains('*'), "{path}");
        for (method, operation) in item.as_object().unwrap() {
            assert!(operation["summary"].is_string(), "{method} {path}");
        }
    }
}

#[test]
fn the_browser_needs_no_outside_network() {
    let server = Server::start();
    assert!(server.get("/docs/").text.contains("swagger-ui"));
    assert!(server.get("/docs/swagger-initializer.js").text.contains(r#""validatorUrl": "none""#));
    assert_eq!(server.get("/docs/swagger-ui-bundle.js").status, 200);
}
