//! Clients that are slow, stalled or too many.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::*;

fn connect(client: &Client, sent: &str) -> TcpStream {
    let mut socket = TcpStream::connect(client.url.strip_prefix("http://").unwrap()).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(sent.as_bytes()).unwrap();
    socket
}

fn head(call: &str, length: usize) -> String {
    format!("{call} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n")
}

/// Everything up to where the server closes.
fn rest(mut socket: TcpStream) -> String {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn stalled_headers_bodies_and_idle_connections_are_cut_off() {
    let server = Server::with(&["--client-timeout", "1s"]);
    let silent = connect(&server, "");
    let half_a_head = connect(&server, "GET /v1/cluster HTTP/1.1\r\nhost: loc");
    let half_a_body = connect(&server, &(head("PUT /v1/roles/a", 100) + "{\"weight\": 2}"));
    let idle = connect(&server, &head("GET /healthz", 0));
    assert_eq!((rest(silent), rest(half_a_head)), ("".into(), "".into()));
    assert!(rest(half_a_body).starts_with("HTTP/1.1 408"));
    assert!(rest(idle).starts_with("HTTP/1.1 200"));
    server.get("/v1/roles/a").problem(404);
}

#[test]
fn a_trickle_does_not_keep_a_body_alive() {
    let server = Server::with(&["--client-timeout", "1s"]);
    let socket = connect(&server, &head("PUT /v1/roles/a", 1 << 20));
    let mut sender = socket.try_clone().unwrap();
    std::thread::spawn(move || {
        while sender.write_all(b" ").is_ok() {
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    assert!(rest(socket).starts_with("HTTP/1.1 408"));
}

#[test]
fn a_refusal_that_leaves_the_body_unread_says_not_to_reuse_the_connection() {
    let server = Server::start();
    assert_eq!(server.put("/v1/roles/a?forse=1", json!({})).header("connection"), "close");
    assert!(!server.put("/v1/roles/a", json!({"wieght": 1})).headers.contains_key("connection"));
}

#[test]
fn a_waiting_poll_is_not_a_stall() {
    let server = Server::with(&["--client-timeout", "1s"]);
    server.framework("f", &["a"]);
    assert!(server.get("/v1/frameworks/f/offers?wait=2500ms").items().is_empty());
}

#[test]
fn a_client_that_never_reads_is_cut_off() {
    let server = Server::with(&["--client-timeout", "1s"]);
    let request = head("GET /docs/swagger-ui-bundle.js", 0);
    let mut socket = connect(&server, &request.repeat(50));
    let error = eventually("a reset", || socket.write_all(request.as_bytes()).err());
    assert!(matches!(error.kind(), ErrorKind::ConnectionReset | ErrorKind::BrokenPipe), "{error}");
}

#[test]
fn a_client_that_sends_all_of_an_oversized_body_still_reads_the_413() {
    let server = Server::start();
    for (call, mebibytes) in [
        ("PUT /v1/policy/min_allocatable_resources", 1),
        ("PUT /v1/roles/a", 16),
        ("POST /v1/changes", 64),
    ] {
        let (method, path) = call.split_once(' ').unwrap();
        let problem = server.send(method, path, &" ".repeat((mebibytes << 20) + 1)).problem(413);
        assert!(problem["detail"].to_string().contains(&format!("({mebibytes} MiB)")), "{problem}");
    }
    let chunked = "PUT /v1/roles/a HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n";
    let chunks = format!("100000\r\n{}\r\n", " ".repeat(1 << 20)).repeat(32);
    assert!(rest(connect(&server, &format!("{chunked}{chunks}0\r\n\r\n"))).contains("16 MiB"));
    assert_eq!(server.with("x-filler", &"x".repeat(64 << 10)).get("/healthz").status, 431);
}

#[test]
fn large_bodies_share_a_bound_that_small_ones_are_spared() {
    let server = Server::with(&["--client-timeout", "2m"]);
    let unfinished = head("POST /v1/changes", 64 << 20) + &" ".repeat((64 << 20) - 1);
    let hogs: Vec<_> = (0..4).map(|_| connect(&server, &unfinished)).collect();
    let large = format!("{{}}{}", " ".repeat(32 << 20));
    let refusal = server.send("POST", "/v1/changes", &large).problem(503);
    assert!(refusal["detail"].to_string().contains("256 MiB"), "{refusal}");
    server.agent("a1", "cpus:1");
    drop(hogs);
    eventually("room", || (server.send("POST", "/v1/changes", &large).status == 200).then_some(()));
}

#[test]
fn past_the_descriptor_limit_health_checks_answer_and_the_rest_is_503() {
    let mut server = Server::start();
    server.kill();
    let script =
        r#"ulimit -Sn 64 && ulimit -Hn 160 && exec "$0" serve --client-timeout 2m --listen "$1""#;
    let address = server.url.strip_prefix("http://").unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_offerd"), address]).env_clear();
    server.process = shell.current_dir(&server.folder).stderr(Stdio::null()).spawn().unwrap();
    eventually("the server", || TcpStream::connect(server.url.strip_prefix("http://")?).ok());

    let stalled: Vec<_> = (0..300).map(|_| connect(&server, "GET /")).collect();
    server.get("/healthz").ok();
    let refusal = server.get("/v1/cluster").problem(503);
    assert!(refusal["detail"].to_string().contains("the limit is 32 connections"), "{refusal}");
    drop(stalled);
    eventually("room", || (server.get("/v1/cluster").status == 200).then_some(()));
    server.agent("a1", "cpus:1");
}
