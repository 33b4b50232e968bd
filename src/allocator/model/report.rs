//! What a cycle did.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use imbl::Vector;

use super::{Chopped, Reason, Version, Victim};
use crate::resources::{Quantities, RoleName};

const REPORTS_KEPT: usize = 100;

/// What started a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// The allocation interval, or a client's request. Filters that have run out are dropped.
    Tick,
    /// A change in resources, demand or configuration.
    Change,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub cycle: u64,
    pub policy_version: Version,
    /// Filled in by whoever has a clock.
    pub duration: Duration,
    /// A count of its work: the agents, wants and nodes of the fair order that it looked at.
    pub steps: u64,
    pub offers: usize,
    pub offered: Quantities,
    pub lopsided_offers: usize,
    pub chopped: Chopped,
    /// Over the whole cluster, not only the agents that this cycle looked at.
    pub withheld: BTreeMap<Reason, Quantities>,
    /// The number of offers to each role that got any, and their sum. In no set order.
    pub roles: Vec<(RoleName, usize, Quantities)>,
    /// The tasks that have been told to stop since the cycle before.
    pub victims: Vec<Victim>,
}

impl Report {
    fn is_idle(&self) -> bool {
        self.offers == 0 && self.victims.is_empty()
    }
}

#[derive(Clone, Default)]
pub struct CycleLog {
    begun: u64,
    /// Timed and requested cycles: a measure of waiting that a burst of changes cannot hurry.
    pub ticks: u64,
    /// The newest cycle whose offers have launched a task.
    pub(in crate::allocator) last_productive: u64,
    /// The latest report, unless it is among `reports`.
    idle: Option<Arc<Report>>,
    /// Newest first: the last hundred that made offers or preempted.
    reports: Vector<Arc<Report>>,
}

impl CycleLog {
    pub fn newest_first(&self) -> impl Iterator<Item = &Arc<Report>> {
        self.idle.iter().chain(&self.reports)
    }

    /// The number of the cycle that has begun last.
    pub fn current(&self) -> u64 {
        self.begun
    }

    pub(in crate::allocator) fn begin(&mut self) {
        self.begun += 1;
    }

    pub(in crate::allocator) fn push(&mut self, report: Arc<Report>) {
        if report.is_idle() {
            self.idle = Some(report);
            return;
        }
        self.idle = None;
        self.reports.push_front(report);
        if self.reports.len() > REPORTS_KEPT {
            self.reports.pop_back();
        }
    }
}
