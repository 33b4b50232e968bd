//! Running the engine behind a socket, and shutting both down in order.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use axum::serve::ListenerExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::api::App;
use crate::engine::{Engine, Source, Stopped};
use crate::metrics::Metrics;

/// How long requests that are under way get to finish.
const GRACE: Duration = Duration::from_secs(5);

pub struct Server {
    pub address: SocketAddr,
    engine: Engine,
    stopped: Stopped,
    closing: watch::Sender<bool>,
    http: JoinHandle<std::io::Result<()>>,
}

pub fn runtime() -> anyhow::Result<tokio::runtime::Runtime> {
    tokio::runtime::Runtime::new().context("cannot start the async runtime")
}

pub fn bind(address: &str) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Resolves at SIGTERM or SIGINT.
pub fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

impl Server {
    /// Must be called inside the runtime.
    pub fn start(source: impl Into<Source>, listener: TcpListener) -> anyhow::Result<Self> {
        let metrics = Arc::new(Metrics::new()?);
        let (engine, stopped) = source.into().start(metrics.clone())?;
        let (closing, mut is_closing) = watch::channel(false);
        let router = App::new(engine.clone(), metrics, is_closing.clone()).into_router();
        let address = listener.local_addr()?;
        let listener = tokio::net::TcpListener::from_std(listener)?
            .tap_io(|socket| drop(socket.set_nodelay(true)));
        let closed = async move { drop(is_closing.wait_for(|closing| *closing).await) };
        let http = tokio::spawn(
            axum::serve(listener, router).with_graceful_shutdown(closed).into_future(),
        );
        tracing::info!("listening on http://{address}");
        Ok(Self { address, engine, stopped, closing, http })
    }

    /// Serves until `stop` resolves, or the writer fails.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let failure = tokio::select! {
            () = stop => None,
            outcome = &mut self.stopped => Some(outcome),
        };
        self.closing.send_replace(true);
        if tokio::time::timeout(GRACE, self.http).await.is_err() {
            tracing::warn!("closing the connections that are still busy");
        }
        let outcome = match failure {
            Some(outcome) => outcome,
            None => {
                tokio::task::spawn_blocking(move || self.engine.stop()).await?;
                self.stopped.await
            }
        };
        outcome
            .map_err(|_| anyhow!("the writer panicked; every acknowledged write is stored"))??;
        tracing::info!("stopped");
        Ok(())
    }
}
