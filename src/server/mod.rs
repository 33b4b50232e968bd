//! Running the engine behind a socket, and shutting both down in order.

pub mod backup_file;
pub mod config_file;
mod location;
mod opening;
mod reload;
mod secret;
pub mod shared_store;
pub mod socket;
pub mod tokens_file;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, anyhow};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinHandle;

pub use self::location::Location;
pub use self::opening::{Seed, open};
use self::socket::Listener;
use crate::engine::{Engine, Leadership, Source, Stopped};
use crate::http::App;
use crate::metrics::Metrics;

/// How long requests that are under way get to finish.
const GRACE: Duration = Duration::from_secs(5);
/// A thread that has built large replies keeps their memory until it ends.
const IDLE_THREAD_LIFE: Duration = Duration::from_secs(1);
const GIVE_MEMORY_BACK_EVERY: Duration = Duration::from_secs(5);

pub struct Server {
    engine: Engine,
    stopped: Stopped,
    closing: watch::Sender<bool>,
    http: JoinHandle<()>,
}

pub fn runtime() -> anyhow::Result<tokio::runtime::Runtime> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.enable_all().thread_keep_alive(IDLE_THREAD_LIFE);
    runtime.build().context("cannot start the async runtime")
}

/// By itself, mimalloc gives free memory back to the system only as more is freed. So a server that
/// is quiet after a burst would stay at its peak.
async fn give_memory_back() -> Infallible {
    loop {
        tokio::time::sleep(GIVE_MEMORY_BACK_EVERY).await;
        drop(tokio::task::spawn_blocking(|| mimalloc::collect(false)).await);
    }
}

/// SIGHUP asks a server to read its files again, so it must not end one that has none, or that is
/// still starting.
pub fn outlive_hangups() -> anyhow::Result<()> {
    flag::register(SIGHUP, Arc::new(AtomicBool::new(false)))?;
    Ok(())
}

/// Resolves at SIGTERM or SIGINT. A second one ends the process at once, which the store survives.
pub fn stop_signal() -> anyhow::Result<impl Future<Output = ()>> {
    let is_stopping = Arc::new(AtomicBool::new(false));
    for number in [SIGTERM, SIGINT] {
        flag::register_conditional_default(number, is_stopping.clone())?;
        flag::register(number, is_stopping.clone())?;
    }
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping: send the signal again to stop at once");
    })
}

impl Server {
    /// Must be called inside the runtime.
    pub fn start(source: impl Into<Source>, listener: Listener) -> anyhow::Result<Self> {
        let metrics = Arc::new(Metrics::new()?);
        let (engine, stopped) = source.into().start(metrics.clone())?;
        let (closing, is_closing) = watch::channel(false);
        let app = App::new(engine.clone(), metrics, is_closing.clone());
        let router = app.into_router(&listener.access());
        let http = listener.serve(router, is_closing)?;
        Ok(Self { engine, stopped, closing, http })
    }

    /// Serves until `stop` resolves, or the writer fails.
    pub async fn run_until(mut self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let failure = tokio::select! {
            () = stop => None,
            never = give_memory_back() => match never {},
            outcome = &mut self.stopped => Some(outcome),
        };
        self.closing.send_replace(true);
        let stop_writer = || {
            let engine = self.engine.clone();
            tokio::task::spawn_blocking(move || engine.stop())
        };
        // A standby is waiting for the lease, so no slow client may hold it up.
        if !matches!(self.engine.leadership(), Leadership::Sole) {
            stop_writer().await?;
        }
        if tokio::time::timeout(GRACE, self.http).await.is_err() {
            tracing::warn!("closing the connections that are still busy");
        }
        let outcome = match failure {
            Some(outcome) => outcome,
            None => {
                stop_writer().await?;
                self.stopped.await
            }
        };
        outcome
            .map_err(|_| anyhow!("the writer panicked; every acknowledged write is stored"))??;
        tracing::info!("stopped");
        Ok(())
    }
}
