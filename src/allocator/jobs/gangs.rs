//! A gang's members start together, and if one does not succeed, they end together.
//!
//! The first such end decides for all, and stops the others. Once they have gone, either every member
//! waits again, those that had succeeded too, or the job is over.

use std::sync::Arc;

use crate::allocator::*;

/// The hostnames of the offers' agents, with commas between them.
pub fn hosts(state: &ClusterState, offers: &[Offer]) -> Arc<str> {
    Vec::from_iter(offers.iter().map(|offer| host(state, offer))).join(",").into()
}

pub fn host<'a>(state: &'a ClusterState, offer: &Offer) -> &'a str {
    &state.agent_at(offer.agent).spec.hostname
}

/// What an earlier end has decided for a member that ends now, and the retries that it has used then.
pub fn fate(state: &ClusterState, job: &Job) -> Option<(JobState, u32)> {
    let MemberCounts { failed, cancelled, .. } = job.counts;
    match first_requeued(state, job) {
        Some(first) => Some((JobState::Queued, first.retries_used)),
        None => (failed + cancelled > 0).then_some((JobState::Cancelled, 0)),
    }
}

/// Why the server is stopping a member, if that is no fault of the job's. The others may then fail for
/// want of it before it has ended.
pub fn eviction(state: &ClusterState, job: &Job, ended: &Run) -> Option<StopReason> {
    let running = state.tasks_of(job, None).filter_map(|task| task.run.as_ref()?.stop);
    running.chain(ended.stop).find(|reason| *reason != StopReason::Cancelled)
}

/// Once none runs, and one is to run again, all wait.
pub fn regroup(state: &mut ClusterState, job: &mut Job) {
    if !job.is_gang() || job.counts.running > 0 {
        return;
    }
    job.hosts = None;
    if let Some(member) = first_requeued(state, job) {
        (0..job.spec.count).for_each(|index| state.set_member(job.id(), index, Some(member)));
        job.counts = MemberCounts { queued: job.spec.count, ..MemberCounts::default() };
    }
}

fn first_requeued(state: &ClusterState, job: &Job) -> Option<Member> {
    state.jobs().member(job.id(), state.jobs().requeued(job.id()).next()?)
}
