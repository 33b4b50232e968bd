//! What the server does because time has passed.

use std::sync::Arc;

use super::{Call, change, command_group};
use crate::allocator::cycle::RunningCycle;
use crate::allocator::{
    ClusterState, Error, Period, Policy, Report, Trigger, cycle, jobs, reclaim,
};

command_group!(Clock, ClockCommand, ClockReply {
    Advance -> (),
    Stall -> (),
    RestartLeases -> (),
    PrepareCycle -> (),
    Cycle -> Arc<Report>,
    LogCycle -> (),
    ForgetJobs -> (),
    FileUsage -> (),
});

/// Ends the trial, offers, leases and lost tasks whose time is up.
#[derive(Clone, Debug)]
pub struct Advance;

/// The server could hear nobody for `length`, until now. That time counts against no lease or offer.
#[derive(Clone, Debug)]
pub struct Stall {
    pub length: Period,
}

/// Starts every lease afresh, so that time spent down or loading is not taken for silence.
#[derive(Clone, Debug)]
pub struct RestartLeases;

/// Takes in what has changed, so that the next cycle has less to do. No reader could tell.
#[derive(Clone, Debug)]
pub struct PrepareCycle;

/// Makes every offer and every claim that can be made, all under one policy.
#[derive(Clone, Debug)]
pub struct Cycle {
    pub policy: Arc<Policy>,
    pub trigger: Trigger,
}

/// Keeps a cycle's report, once whoever has a clock has filled in its duration.
#[derive(Clone, Debug)]
pub struct LogCycle(pub Arc<Report>);

/// Deletes some of the ended jobs that are too old or too many.
#[derive(Clone, Debug)]
pub struct ForgetJobs;

/// Moves some of the usage of hours that are over to the archive.
#[derive(Clone, Debug)]
pub struct FileUsage;

impl Advance {
    fn execute(self, state: &mut ClusterState, call: Call) -> Result<(), Error> {
        change::revert_trial_if_due(state, call.now);
        state.advance(call.now);
        Ok(())
    }
}

impl Stall {
    fn execute(self, state: &mut ClusterState, call: Call) -> Result<(), Error> {
        state.note_stall(self.length, call.now);
        Ok(())
    }
}

impl RestartLeases {
    fn execute(self, state: &mut ClusterState, call: Call) -> Result<(), Error> {
        state.restart_leases(call.now);
        state.open_missing_meters();
        Ok(())
    }
}

impl PrepareCycle {
    fn execute(self, state: &mut ClusterState, _: Call) -> Result<(), Error> {
        cycle::prepare(state);
        Ok(())
    }
}

impl Cycle {
    /// A step with nothing to do is not called: on cold caches, that counts in an idle cycle.
    pub(super) fn execute(
        self,
        state: &mut ClusterState,
        call: Call,
    ) -> Result<Arc<Report>, Error> {
        let mut cycle = RunningCycle::begin(state, &self.policy, self.trigger, call.now);
        if cycle.state.claim_count() > 0 {
            reclaim::serve_claims(&mut cycle);
        }
        cycle.run_passes();
        reclaim::plan_claims(&mut cycle);
        let report = cycle.finish();
        if report.offers > 0 {
            jobs::start_offered(state, call.now);
        }
        Ok(Arc::new(report))
    }
}

impl LogCycle {
    fn execute(self, state: &mut ClusterState, _: Call) -> Result<(), Error> {
        state.log_cycle(self.0);
        Ok(())
    }
}

impl ForgetJobs {
    fn execute(self, state: &mut ClusterState, call: Call) -> Result<(), Error> {
        jobs::forget(state, &call.context.recalled.endings, call.now);
        Ok(())
    }
}

impl FileUsage {
    fn execute(self, state: &mut ClusterState, _: Call) -> Result<(), Error> {
        state.file_usage();
        Ok(())
    }
}
