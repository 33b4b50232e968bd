use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tempfile::TempDir;

use super::{path, read};
use crate::support::*;

/// A real Prometheus under the shipped configuration. It is killed when dropped.
pub struct Prometheus {
    client: Client,
    process: Child,
    _folder: TempDir,
}

impl Prometheus {
    pub fn scraping(server: &Server) -> Self {
        let folder = TempDir::new().unwrap();
        let config = read("config/prometheus/prometheus.yml")
            .replace("127.0.0.1:5050", server.url.trim_start_matches("http://"))
            .replace("scrape_interval: 5s", "scrape_interval: 1s");
        fs::write(folder.path().join("prometheus.yml"), config).unwrap();
        fs::copy(path("config/prometheus/alerts.yml"), folder.path().join("alerts.yml")).unwrap();

        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let log = folder.path().join("log");
        let process = Command::new("prometheus")
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"])
            .arg(format!("--web.listen-address={address}"))
            .current_dir(&folder)
            .stderr(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let client = Client::new(&format!("http://{address}"));
        let mut prometheus = Self { client, process, _folder: folder };
        eventually("Prometheus to be ready", || {
            let has_exited = prometheus.process.try_wait().unwrap().is_some();
            assert!(!has_exited, "{}", fs::read_to_string(&log).unwrap());
            prometheus.client.try_send("GET", "/-/ready", b"").ok().filter(|it| it.status == 200)
        });
        prometheus
    }

    /// The first result of an instant query that is a finite number.
    #[track_caller]
    pub fn value(&self, query: &str) -> Option<f64> {
        let query = utf8_percent_encode(query, NON_ALPHANUMERIC);
        let reply = self.client.get(&format!("/api/v1/query?query={query}")).ok();
        let series = reply["data"]["result"].as_array().unwrap().iter();
        let mut values =
            series.map(|series| series["value"][1].as_str().unwrap().parse::<f64>().unwrap());
        values.find(|value| value.is_finite())
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        drop(self.process.kill());
        self.process.wait().unwrap();
    }
}
