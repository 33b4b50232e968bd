//! A blocking client for the API. Given several servers, it finds the one that leads.

use std::fmt::{self, Display};
use std::io::Read;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::{HeaderValue, Method, Request, Response, Uri, header};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use ureq::{Body, Timeout};

/// How long to keep asking servers that are up, but have no leader or no room.
const ELECTION_PATIENCE: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
/// A larger body is sent only once the server asks for it, so that an early refusal is heard.
const LARGE_BODY: usize = 64 * 1024;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(clap::Args)]
#[command(next_help_heading = "Client options")]
#[group(id = "client")]
pub struct Args {
    /// The server. With standbys, name them all: repeat this, or separate them with commas
    #[arg(
        long,
        env = "OFFERD_URL",
        default_value = "http://127.0.0.1:5050",
        value_delimiter = ','
    )]
    pub url: Vec<String>,
    /// The bearer token. Prefer the variable: other users can see a command line
    #[arg(long, env = "OFFERD_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// A PEM file of the certificates to trust, in place of the public ones
    #[arg(long, env = "OFFERD_CA_CERT", value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Args {
    pub fn client(&self) -> anyhow::Result<Client> {
        Client::new(&self.url, self.token.as_deref(), self.ca_cert.as_deref())
    }
}

/// A path and its query. Users' text goes in through `segment` and `query`, which encode it.
#[derive(Clone)]
pub struct Route(String);

impl Route {
    pub fn new(path: &'static str) -> Self {
        Self(path.into())
    }

    /// Segments come before any query.
    pub fn segment(&self, text: impl Display) -> Self {
        Self(format!("{}/{}", self.0, utf8_percent_encode(&text.to_string(), ESCAPED)))
    }

    pub fn query(&self, name: &'static str, value: impl Display) -> Self {
        let joint = if self.0.contains('?') { '&' } else { '?' };
        let value = value.to_string();
        Self(format!("{}{joint}{name}={}", self.0, utf8_percent_encode(&value, ESCAPED)))
    }
}

impl From<&'static str> for Route {
    fn from(path: &'static str) -> Self {
        Self::new(path)
    }
}

impl From<&Route> for Route {
    fn from(route: &Route) -> Self {
        route.clone()
    }
}

#[derive(Debug, Deserialize)]
pub struct Problem {
    pub status: u16,
    pub code: String,
    pub detail: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server said no.
    #[error("{} ({} {})", .0.detail, .0.status, .0.code)]
    Problem(Problem),
    /// No server took the request, so nothing was changed.
    #[error("{0}")]
    Unreachable(String),
    /// The request went out, and no reply that could be read came back.
    #[error("{0}")]
    Unconfirmed(String),
}

/// Clones share their connections, and what they know of the leader.
#[derive(Clone)]
pub struct Client {
    servers: Arc<[Server]>,
    leader: Arc<AtomicUsize>,
    authorization: Option<HeaderValue>,
}

enum Attempt {
    Final(Result<Response<Body>, Error>),
    /// Safe to send elsewhere.
    Absent(Error),
    /// Safe to send again, and worth it.
    NotNow(Error),
    Redirected(usize),
}

impl Client {
    pub fn new(
        urls: &[String],
        token: Option<&str>,
        ca_cert: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let roots = ca_cert.map_or(Ok(RootCerts::WebPki), read_roots)?;
        #[expect(deprecated, reason = "ring builds with a C compiler alone")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider);
        let tls = tls.root_certs(roots).build();
        let urls = urls.iter().map(|url| url.trim()).filter(|url| !url.is_empty());
        let servers: Arc<[_]> = urls.map(|url| Server::new(url, &tls)).collect::<Result<_, _>>()?;
        ensure!(!servers.is_empty(), "--url is empty: give one such as http://127.0.0.1:5050");
        let mut authorization = (token.map(str::trim).filter(|token| !token.is_empty()))
            .map(|token| HeaderValue::try_from(format!("Bearer {token}")))
            .transpose()
            .context("the token has a control character in it")?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));
        Ok(Self { servers, leader: Arc::default(), authorization })
    }

    pub fn get<T: DeserializeOwned>(&self, route: impl Into<Route>) -> Result<T, Error> {
        read_json(self.send(&Method::GET, &route.into(), None)?)
    }

    /// The items of all pages.
    pub fn list<T: DeserializeOwned>(&self, route: impl Into<Route>) -> Result<Vec<T>, Error> {
        #[derive(Deserialize)]
        struct Page<T> {
            items: Vec<T>,
            next: Option<String>,
        }
        let route = route.into().query("limit", 1000);
        let Page { mut items, mut next } = self.get(&route)?;
        while let Some(cursor) = next {
            let page: Page<T> = self.get(route.query("after", cursor))?;
            items.extend(page.items);
            next = page.next;
        }
        Ok(items)
    }

    /// The body of a GET as it arrives, whatever its size.
    pub fn stream(&self, route: impl Into<Route>) -> Result<impl Read + Send + 'static, Error> {
        Ok(self.send(&Method::GET, &route.into(), None)?.into_body().into_reader())
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        route: impl Into<Route>,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.write(&Method::POST, &route.into(), body)
    }

    pub fn put<T: DeserializeOwned>(
        &self,
        route: impl Into<Route>,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.write(&Method::PUT, &route.into(), body)
    }

    pub fn patch<T: DeserializeOwned>(
        &self,
        route: impl Into<Route>,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        self.write(&Method::PATCH, &route.into(), body)
    }

    pub fn delete(&self, route: impl Into<Route>) -> Result<(), Error> {
        self.send(&Method::DELETE, &route.into(), None).map(drop)
    }

    fn write<T: DeserializeOwned>(
        &self,
        method: &Method,
        route: &Route,
        body: &impl Serialize,
    ) -> Result<T, Error> {
        let body = serde_json::to_vec(body)
            .map_err(|error| Error::Unreachable(format!("cannot write the request: {error}")))?;
        read_json(self.send(method, route, Some(&body))?)
    }

    /// Asks each server in turn, starting with the last leader.
    fn send(
        &self,
        method: &Method,
        route: &Route,
        body: Option<&[u8]>,
    ) -> Result<Response<Body>, Error> {
        let (count, deadline) = (self.servers.len(), Instant::now() + ELECTION_PATIENCE);
        loop {
            let first = self.leader.load(Ordering::Relaxed);
            let mut untried: Vec<_> = (0..count).rev().map(|n| (first + n) % count).collect();
            let (mut absent, mut not_now, mut redirected) = (Vec::new(), None, false);
            while let Some(index) = untried.pop() {
                match self.attempt(&self.servers[index], method, route, body) {
                    Attempt::Final(Err(error @ Error::Unconfirmed(_))) => {
                        self.leader.store((index + 1) % count, Ordering::Relaxed);
                        return Err(error);
                    }
                    Attempt::Final(outcome) => {
                        self.leader.store(index, Ordering::Relaxed);
                        return outcome;
                    }
                    Attempt::Absent(error) => absent.push(error.to_string()),
                    Attempt::NotNow(error) => not_now = Some(error),
                    Attempt::Redirected(leader) => {
                        redirected = true;
                        untried.sort_by_key(|&index| index == leader);
                    }
                }
            }
            if (not_now.is_none() && !redirected) || Instant::now() >= deadline {
                if redirected {
                    absent.insert(0, "no server leads".into());
                }
                return Err(not_now.unwrap_or_else(|| Error::Unreachable(absent.join("; "))));
            }
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    fn attempt(
        &self,
        server: &Server,
        method: &Method,
        route: &Route,
        body: Option<&[u8]>,
    ) -> Attempt {
        let response = match server.run(method, route, self.authorization.as_ref(), body) {
            Ok(response) => response,
            Err(error) if is_before_sending(&error) || method == Method::GET => {
                let cause = describe(error);
                return Attempt::Absent(Error::Unreachable(format!(
                    "cannot reach offerd at {server}: {cause}"
                )));
            }
            Err(error) => {
                return Attempt::Final(Err(Error::Unconfirmed(format!(
                    "no reply from {server} ({}): the change may or may not have been made",
                    describe(error)
                ))));
            }
        };
        match response.status().as_u16() {
            200..300 => Attempt::Final(Ok(response)),
            307 => self.redirect(server, &response),
            503 => Attempt::NotNow(read_problem(server, response)),
            _ => Attempt::Final(Err(read_problem(server, response))),
        }
    }

    /// A redirect only chooses among the servers that the user named, so no other gets the token.
    fn redirect(&self, from: &Server, response: &Response<Body>) -> Attempt {
        let location = response.headers().get(header::LOCATION).and_then(|to| to.to_str().ok());
        let to = location.and_then(|to| origin(&to.parse().ok()?)).unwrap_or_default();
        match self.servers.iter().position(|server| server.origin == to) {
            Some(leader) => Attempt::Redirected(leader),
            None => Attempt::Absent(Error::Unreachable(format!(
                "{from} is a standby, and says that {to:?} leads: add that to --url"
            ))),
        }
    }
}

struct Server {
    url: String,
    origin: String,
    agent: ureq::Agent,
}

impl Server {
    fn new(text: &str, tls: &TlsConfig) -> anyhow::Result<Self> {
        ensure!(!text.contains('@'), "--url takes no user or password: use --token");
        let scheme = if text.contains("://") { "" } else { "http://" };
        let url = format!("{scheme}{}", text.trim_end_matches('/'));
        let uri = url.parse::<Uri>().ok().filter(|_| !url.contains(['?', '#']));
        let origin = (uri.as_ref().and_then(origin))
            .with_context(|| format!("--url: {text:?} is not like http://127.0.0.1:5050"))?;
        let is_local = uri.as_ref().and_then(Uri::host).is_some_and(is_loopback);
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
            .tls_config(tls.clone())
            .user_agent(concat!("offerd/", env!("CARGO_PKG_VERSION")))
            .max_idle_connections(256)
            .max_idle_connections_per_host(256)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(SILENCE_TIMEOUT))
            .timeout_per_write(Some(SILENCE_TIMEOUT));
        Ok(Self { url, origin, agent: config.build().into() })
    }

    fn run(
        &self,
        method: &Method,
        route: &Route,
        authorization: Option<&HeaderValue>,
        body: Option<&[u8]>,
    ) -> Result<Response<Body>, ureq::Error> {
        let mut request = Request::builder().method(method).uri(format!("{}{}", self.url, route.0));
        if let Some(value) = authorization {
            request = request.header(header::AUTHORIZATION, value);
        }
        let Some(body) = body else { return self.agent.run(request.body(())?) };
        if body.len() > LARGE_BODY {
            request = request.header(header::EXPECT, "100-continue");
        }
        self.agent.run(request.header(header::CONTENT_TYPE, "application/json").body(body)?)
    }
}

impl Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.url)
    }
}

fn origin(uri: &Uri) -> Option<String> {
    let (scheme, host) = (uri.scheme_str()?, uri.host()?);
    let usual_port = match scheme {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };
    // `Uri` reads a port that is no number as none at all.
    let port = if uri.authority()?.as_str() == host { usual_port } else { uri.port_u16()? };
    Some(format!("{scheme}://{}:{port}", host.to_lowercase()))
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|ip| ip.to_canonical().is_loopback() || ip.is_unspecified())
}

fn read_roots(path: &Path) -> anyhow::Result<RootCerts> {
    let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let certificates: Vec<_> = ureq::tls::parse_pem(&pem)
        .map_while(Result::ok)
        .filter_map(|item| match item {
            PemItem::Certificate(certificate) => Some(certificate),
            _ => None,
        })
        .collect();
    ensure!(!certificates.is_empty(), "--ca-cert: {} holds no PEM certificate", path.display());
    Ok(certificates.into())
}

fn is_before_sending(error: &ureq::Error) -> bool {
    use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
    match error {
        ureq::Error::Io(error) => {
            let tls = error.get_ref().and_then(|cause| cause.downcast_ref());
            matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable)
                || matches!(tls, Some(rustls::Error::InvalidCertificate(_)))
                // The standard library has no kind for this.
                || error.to_string().starts_with("failed to lookup address")
        }
        ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect)
        | ureq::Error::Http(_)
        | ureq::Error::HostNotFound
        | ureq::Error::ConnectionFailed
        | ureq::Error::ConnectProxyFailed(_) => true,
        _ => false,
    }
}

fn describe(error: ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) if error.kind() == std::io::ErrorKind::ConnectionRefused => {
            "connection refused (is `offerd serve` running there?)".into()
        }
        ureq::Error::Io(error) if error.to_string().contains("UnknownIssuer") => {
            "its certificate is not trusted (name its issuer with --ca-cert)".into()
        }
        ureq::Error::Io(error) => error.to_string(),
        other => other.to_string(),
    }
}

fn read_json<T: DeserializeOwned>(response: Response<Body>) -> Result<T, Error> {
    let unreadable = |cause: &dyn Display| {
        Error::Unconfirmed(format!("cannot read the reply ({cause}): does --url name offerd?"))
    };
    let body = response.into_body().into_with_config().limit(u64::MAX).read_to_vec();
    serde_json::from_slice(&body.map_err(|error| unreadable(&error))?)
        .map_err(|error| unreadable(&error))
}

fn read_problem(server: &Server, response: Response<Body>) -> Error {
    let status = response.status();
    Error::Problem(read_json(response).unwrap_or_else(|_| Problem {
        status: status.as_u16(),
        code: "unexpected_reply".into(),
        detail: format!("{server} answered {status}, and not as offerd does: check --url"),
    }))
}
