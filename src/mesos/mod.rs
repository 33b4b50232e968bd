//! Reading a Mesos cluster from the documents that its master serves. Nothing here does I/O, so no
//! address in a document is ever contacted.
//!
//! `documents` tells the documents apart, `cluster` and `settings` read their parts, and
//! `rehearsal` tries those on an empty allocator to find what is sound.

mod cluster;
mod documents;
mod rehearsal;
mod settings;
mod values;

use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Serialize;

pub use self::documents::Snapshot;
use crate::allocator::{AgentId, FrameworkId};

/// A change document that loads a snapshot.
#[derive(Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub settings: settings::Settings,
    pub agents: BTreeMap<AgentId, cluster::Agent>,
    pub frameworks: BTreeMap<FrameworkId, cluster::Framework>,
    pub tasks: Vec<cluster::Task>,
}

/// What could not be taken as it was.
#[derive(Default, Serialize)]
pub struct Notes {
    pub skipped: Vec<String>,
    pub adjusted: Vec<String>,
}

impl Notes {
    fn skip(&mut self, what: impl Display, why: impl Display) {
        self.skipped.push(format!("{what}: {why}"));
    }

    fn adjust(&mut self, what: impl Display, how: impl Display) {
        self.adjusted.push(format!("{what}: {how}"));
    }

    /// The value, or a note that `what` is skipped.
    fn keep<T>(&mut self, what: impl Display, read: Result<T, impl Display>) -> Option<T> {
        read.map_err(|why| self.skip(what, why)).ok()
    }
}
