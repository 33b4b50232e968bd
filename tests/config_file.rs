//! The TOML file, and the example of it.

use std::fs;

use tempfile::TempDir;

use crate::support::*;

const EXAMPLE: &str = include_str!("../config/offerd.toml");

fn folder_with(config: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("offerd.toml"), config).unwrap();
    folder
}

fn serve(config: &str) -> Server {
    Server::launch(folder_with(config), &["serve", "--config", "offerd.toml"])
}

fn refusal(config: &str) -> String {
    let folder = folder_with(config);
    let arguments = ["serve", "--listen", "127.0.0.1:0", "--config", "offerd.toml"];
    let output = offerd().args(arguments).current_dir(&folder).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn the_example_runs_as_it_is_and_as_windows_saves_it() {
    for text in [EXAMPLE.to_owned(), format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"))] {
        let server = serve(&text);
        let minimum = server.get("/v1/policy/min_allocatable_resources").ok();
        assert_eq!(minimum["text"], "cpus:0.01;mem:32");
        assert_eq!(server.get("/v1/quotas/example").ok()["limits"]["mem"], 262_144);
        assert_eq!(server.get("/v1/cluster").ok()["agents"], 0);
        assert!(!server.log().contains("WARN"), "{}", server.log());
    }
}

#[test]
fn the_example_shows_every_setting_and_its_commented_lines_are_valid() {
    let lines = EXAMPLE.lines().filter(|line| !line.starts_with("# "));
    let whole: String = lines.map(|line| format!("{}\n", line.trim_start_matches('#'))).collect();
    let said = refusal("[server]\nx = 1");
    let keys: Vec<_> = said.split('`').skip(3).step_by(2).collect();
    assert!(keys.len() >= 10, "{said}");
    for key in keys {
        assert!(whole.contains(&format!("\n{key} = ")), "{key} is missing");
    }
    // The whole file is read before the first of the files that it names, which are not there.
    assert!(refusal(&whole).contains("cert.pem"));
    let server = serve(&whole[whole.find("[policy]").unwrap()..]);
    assert_eq!(server.get("/v1/agents/node-1").ok()["attributes"]["rack"], "r1");
}

#[test]
fn an_error_gives_the_file_the_line_and_the_key() {
    for (text, says) in [
        ("[server]\ntls-cert = 'x'", "line 2: server.tls-cert: unknown field"),
        ("[server]\n\nclient_timeout = 'soon'", "line 3: server.client_timeout"),
        ("[server]\nstore = postgres://u:secret@db", "line 2: store"),
        ("[policy]\nmin_allocatable_resources = 'cpus:0,5'", "line 2: policy.min_allocatable"),
        ("[roles.a]\nweight = 1\n[quotas.a]\nlimits = {cpus = inf}", "line 4: quotas.a.limits"),
        (
            "\n[quotas.'a.b']\nlimits = 'cpus:1'\nguarantees = 'cpus:2'",
            "line 4: quotas.a.b.guarantees",
        ),
        ("\n[agents.a1]\nhostname = 'h'", "line 2: agents.a1.resources"),
    ] {
        let said = refusal(text);
        assert!(said.contains(&format!("offerd.toml, {says}")), "{said}");
        assert!(!said.contains("secret"), "{said}");
    }
}
