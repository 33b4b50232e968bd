//! Finding the leader, against mock servers on loopback.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use super::*;

const WRITE: &[&str] = &["rollback", "1", "--json", "--token", "secret"];
/// Hangs up without a reply.
const SILENCE: &str = "";

struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// Gives the replies in turn, and the last from then on.
    fn answering(replies: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (requests, replies) =
            (mock.requests.clone(), Vec::from_iter(replies.iter().map(|reply| reply.to_string())));
        std::thread::spawn(move || {
            for (turn, stream) in listener.incoming().enumerate() {
                let (mut stream, mut head) = (BufReader::new(stream.unwrap()), String::new());
                while stream.read_line(&mut head).unwrap() > 2 {}
                let head = head.to_lowercase();
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
                stream.read_exact(&mut vec![0; length.map_or(0, |n| n.parse().unwrap())]).unwrap();
                requests.lock().unwrap().push(head);
                stream
                    .get_mut()
                    .write_all(replies[turn.min(replies.len() - 1)].as_bytes())
                    .unwrap();
            }
        });
        mock
    }

    fn leader() -> Self {
        Self::answering(&[&success()])
    }

    fn pointing_to(leader: &Self) -> Self {
        Self::answering(&[&reply(
            &format!("307 Redirect\r\nlocation: {}/elsewhere", leader.url),
            json!({}),
        )])
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn reply(status: &str, body: Value) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn success() -> String {
    reply("200 OK", json!({"version": 7, "items": [], "next": null}))
}

fn problem(status: u16) -> String {
    reply(
        &format!("{status} No"),
        json!({"status": status, "code": "no", "detail": "not\u{1b} now"}),
    )
}

fn urls(mocks: &[&Mock]) -> String {
    mocks.iter().map(|mock| mock.url.as_str()).collect::<Vec<_>>().join(", ")
}

/// A port that is held for as long as the socket is, and refuses connections.
fn refusing() -> (String, impl Sized) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (format!("http://{}", socket.local_addr().unwrap()), (listener, socket))
}

#[test]
fn a_write_passes_a_dead_server_and_follows_a_standby_to_the_leader() {
    let ((dead, _held), leader, bystander) = (refusing(), Mock::leader(), Mock::leader());
    let standby = Mock::pointing_to(&leader);
    let all = format!("{dead},{}", urls(&[&standby, &bystander, &leader]));
    assert_eq!(call(&all, WRITE).json()["version"], 7);
    let [request] = &leader.requests()[..] else { panic!("{:?}", leader.requests()) };
    assert!(
        request.starts_with("post /v1/rollback ") && request.contains("bearer secret"),
        "{request}"
    );
    assert!(bystander.requests().is_empty());
}

#[test]
fn the_leader_is_remembered_between_calls() {
    let leader = Mock::leader();
    let standby = Mock::pointing_to(&leader);
    feed(offerd().args(["roles", "--url", &standby.url, "--url", &leader.url]), b"").ok();
    assert_eq!((standby.requests().len(), leader.requests().len()), (1, 2));
}

#[test]
fn a_redirect_to_a_server_that_was_not_named_is_not_followed() {
    let stranger = Mock::leader();
    let standby = Mock::pointing_to(&stranger);
    call(&standby.url, WRITE).fails(1, &format!("{:?} leads: add that to --url", stranger.url));
    assert!(stranger.requests().is_empty());
}

#[test]
fn a_write_waits_out_an_election() {
    let server = Mock::answering(&[&problem(503), &problem(503), &success()]);
    assert_eq!(call(&server.url, WRITE).json()["version"], 7);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_write_that_may_have_been_applied_is_not_sent_again() {
    for (answer, saying) in
        [(SILENCE, "may or may not"), (&problem(500), "not\\u{1b} now (500 no)")]
    {
        let (first, second) = (Mock::answering(&[answer]), Mock::leader());
        call(&urls(&[&first, &second]), WRITE).fails(1, saying);
        assert_eq!((first.requests().len(), second.requests().len()), (1, 0));
    }
}

#[test]
fn a_read_that_gets_no_reply_goes_to_the_next_server() {
    let (first, second) = (Mock::answering(&[SILENCE]), Mock::leader());
    assert_eq!(call(&urls(&[&first, &second]), &["policy", "--json"]).json()["version"], 7);
}

#[test]
fn loopback_is_never_reached_through_a_proxy() {
    let (proxy, server) = (Mock::leader(), Mock::leader());
    let mut write = command(&server.url, WRITE);
    write
        .env("ALL_PROXY", &proxy.url)
        .env("http_proxy", &proxy.url)
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    feed(&mut write, b"").ok();
    assert_eq!((proxy.requests().len(), server.requests().len()), (0, 1));
}

#[test]
fn a_missing_or_foreign_server_gets_a_plain_message() {
    let (dead, _held) = refusing();
    call(&dead, &["status"])
        .fails(1, &format!("offerd: cannot reach offerd at {dead}: connection refused"));
    call(&Mock::answering(&[&reply("404 Not Found", json!("?"))]).url, &["status"])
        .fails(1, "check --url");
    call("http://127.0.0.1:port", &["status"]).fails(1, "is not like http://127.0.0.1:5050");
}

#[test]
fn help_does_not_show_the_token() {
    let help = feed(offerd().args(["status", "--help"]).env("OFFERD_TOKEN", "hush"), b"").ok();
    assert!(help.contains("OFFERD_TOKEN") && !help.contains("hush"), "{help}");
}
