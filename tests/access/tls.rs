use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::*;

const SERVE: [&str; 5] = ["serve", "--tls-cert", "cert.pem", "--tls-key", "key.pem"];

/// Writes a new certificate and key, and returns an agent that trusts that certificate alone.
fn issue(folder: &Path) -> ureq::Agent {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(folder.join("cert.pem"), issued.cert.pem()).unwrap();
    fs::write(folder.join("key.pem"), issued.signing_key.serialize_pem()).unwrap();
    let root = Certificate::from_der(issued.cert.der()).to_owned();
    #[expect(deprecated, reason = "ring builds with a C compiler alone")]
    let provider = rustls::crypto::ring::default_provider().into();
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
    let tls = tls.root_certs(RootCerts::new_with_certs(&[root])).build();
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    config.tls_config(tls).max_idle_connections(0).timeout_global(Some(PATIENCE)).build().into()
}

#[test]
fn https_is_served_and_its_certificate_can_be_renewed() {
    let folder = TempDir::new().unwrap();
    let first = issue(folder.path());
    let server = Server::launch(folder, &SERVE);
    let mut client = server.with("origin", &server.url);
    client.agent = first;
    client.agent("a1", "cpus:1");
    client.send("PUT", "/v1/roles/a", &" ".repeat(17 << 20)).problem(413);

    let plain = Client::new(&server.url.replace("https:", "http:")).get("/healthz");
    assert_eq!((plain.status, &*plain.text), (400, "This port speaks TLS: use https://\n"));

    fs::write(server.folder.path().join("key.pem"), "broken").unwrap();
    eventually("the log", || server.log().contains("keeping the old certificate").then_some(()));
    client.get("/v1/agents/a1").ok();
    client.agent = issue(server.folder.path());
    eventually("the new certificate", || client.try_send("GET", "/v1/agents/a1", b"").ok()).ok();
}

#[test]
fn a_stalled_handshake_is_cut_off() {
    let folder = TempDir::new().unwrap();
    issue(folder.path());
    let server = Server::launch(folder, &[&SERVE[..], &["--client-timeout", "200ms"]].concat());
    for sent in [&[][..], &[0x16, 3, 1]] {
        let mut socket = TcpStream::connect(server.url.strip_prefix("https://").unwrap()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(sent).unwrap();
        assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn unusable_files_are_named_at_start() {
    let folder = TempDir::new().unwrap();
    issue(folder.path());
    fs::rename(folder.path().join("key.pem"), folder.path().join("other.pem")).unwrap();
    issue(folder.path());
    for (arguments, says) in [
        ("--tls-cert cert.pem", "both --tls-cert and --tls-key"),
        ("--tls-cert key.pem --tls-key key.pem", "certificate from key.pem"),
        ("--tls-cert cert.pem --tls-key cert.pem", "key without a passphrase from cert.pem"),
        ("--tls-cert cert.pem --tls-key other.pem", "other.pem is not a usable key for cert.pem"),
    ] {
        let said = refusal(folder.path(), &format!("serve --listen 127.0.0.1:0 {arguments}"));
        assert!(said.contains(says), "{said}");
    }
}
