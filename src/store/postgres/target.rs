//! Where the database is, and how to reach it safely.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::store::Error;

/// A commit must reach the disk whatever the server's default is. Every search is by key, and a
/// plan made while a table was small must not scan it once it is large.
const SESSION: &str = "
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off';
    SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off;
    SET jit = off;
";

/// Prints without the password.
pub struct Target {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Target {
    /// Reads a URL as libpq does. No error repeats the URL, which may hold a password.
    pub fn new(url: &str, default_password: Option<String>) -> Result<Self, Error> {
        Self::parse(url.trim(), default_password).map_err(|why| {
            Error(format!(
                "--store needs a URL such as postgres://user:password@host/database, with special \
                 characters percent-encoded: {why}"
            ))
        })
    }

    fn parse(url: &str, default_password: Option<String>) -> Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(
                "this one does not begin with postgres://; for SQLite, use --data-dir".into()
            );
        }
        let (address, query) = url.split_once('?').unwrap_or((url, ""));
        // Part of the password would be taken for the host, and printed.
        if address.matches('@').count() > 1 || (query.contains('@') && !address.contains('@')) {
            return Err("write @ as %40 and ? as %3F".into());
        }
        // The driver knows neither libpq's stricter modes nor `sslrootcert`.
        let (mut mode, mut roots, mut others) = ("prefer", None, Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", path)) => {
                    roots = Some(percent_decode_str(path).decode_utf8_lossy());
                }
                _ => others.push(parameter),
            }
        }
        let mut config: Config =
            format!("{address}?{}", others.join("&")).parse().map_err(|error| describe(&error))?;
        if config.get_hosts().is_empty() {
            return Err("this one names no host".into());
        }
        let (ssl_mode, verify) = match mode {
            "disable" => (SslMode::Disable, false),
            "prefer" if roots.is_none() => (SslMode::Prefer, false),
            "prefer" | "require" => (SslMode::Require, roots.is_some()),
            "verify-ca" | "verify-full" => (SslMode::Require, true),
            _ => return Err("sslmode must be disable, prefer, require or verify-full".into()),
        };
        config.ssl_mode(ssl_mode);
        if let (None, Some(password)) = (config.get_password(), default_password) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("offerd");
        }
        // So that a dead host leaves time to try the next one.
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(2));
        }
        let roots = verify.then(|| trusted(roots.as_deref())).transpose()?;
        let tls = tls_config(roots).map_err(|error| error.to_string())?;
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    pub(super) async fn connect(&self) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        client.batch_execute(SESSION).await?;
        Ok(client)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ports = self.config.get_ports();
        let place = |(index, host): (usize, &Host)| {
            let port = ports.get(index).or(ports.first()).unwrap_or(&5432);
            match host {
                Host::Tcp(name) => format!("{name}:{port}"),
                Host::Unix(dir) => format!("{}:{port}", dir.display()),
            }
        };
        let hosts: Vec<_> = self.config.get_hosts().iter().enumerate().map(place).collect();
        let database = self.config.get_dbname().or(self.config.get_user()).unwrap_or_default();
        write!(f, "postgres://{}/{database}", hosts.join(","))
    }
}

/// The driver's own words leave out the cause.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn trusted(file: Option<&str>) -> Result<RootCertStore, String> {
    let Some(file) = file.filter(|file| *file != "system") else {
        return Ok(webpki_roots::TLS_SERVER_ROOTS.iter().cloned().collect());
    };
    let certificates = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|error| format!("cannot read sslrootcert {file}: {error}"))?;
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates) {
        (0, _) => Err(format!("sslrootcert {file} holds no PEM certificate")),
        _ => Ok(roots),
    }
}

fn tls_config(roots: Option<RootCertStore>) -> Result<ClientConfig, rustls::Error> {
    #[expect(deprecated, reason = "ring builds with a C compiler alone")]
    let provider = Arc::new(crypto::ring::default_provider());
    let any_server = Arc::new(AnyServer(provider.signature_verification_algorithms));
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match roots {
        Some(roots) => builder.with_root_certificates(roots),
        None => builder.dangerous().with_custom_certificate_verifier(any_server),
    };
    Ok(builder.with_no_client_auth())
}

/// What `prefer` and `require` mean in libpq: encrypt, but take the server's word for who it is.
#[derive(Debug)]
struct AnyServer(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
