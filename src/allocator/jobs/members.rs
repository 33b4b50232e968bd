//! Starting a job's members, and what follows each attempt.

use std::sync::Arc;

use super::{gangs, lifecycle, retention};
use crate::allocator::commands::accept_all;
use crate::allocator::*;

/// Accepts every offer that a cycle has just made for jobs.
pub fn start_offered(state: &mut ClusterState, now: Time) {
    let owners = state.jobs().owners().keys().filter_map(|id| state.framework_table().key(id));
    for key in Vec::from_iter(owners) {
        let mut offers = Vec::from_iter(state.offers_to(state.framework_at(key), None).cloned());
        for together in
            offers.chunk_by_mut(|a, b| a.terms.gang.is_some() && a.terms.gang == b.terms.gang)
        {
            // Members on one machine get neighbouring ranks.
            together.sort_by_key(|offer| gangs::host(state, offer));
            // As when the cluster has all the tasks that it may. The members wait on.
            if start(state, key, together, now).is_none() {
                state.close_declined(together, OfferOutcome::Declined, DEFAULT_REFUSAL, now);
            }
        }
    }
}

/// Starts a member on each of `offers`, of the job whose turn it is.
fn start(state: &mut ClusterState, key: FrameworkKey, offers: &[Offer], now: Time) -> Option<()> {
    let jobs = state.jobs();
    let queue =
        jobs.queue(state.framework_at(key).id(), &offers.first()?.request.as_ref()?.name)?;
    let mut job = Job::clone(jobs.first_in(queue)?);
    let indexes = jobs.requeued(job.id()).chain(job.next_index..).take(offers.len());
    let members = Vec::from_iter(indexes.map(|index| {
        let earlier = jobs.member(job.id(), index);
        let attempt = earlier.map_or(0, |member| member.attempts).saturating_add(1);
        (JobMember { job: job.id().clone(), index, attempt }, earlier)
    }));
    let answers =
        members.iter().zip(offers).map(|((member, _), offer)| answer(&job, member, offer));
    accept_all(state, key, &Vec::from_iter(answers), now).iter().all(Result::is_ok).then_some(())?;

    for (JobMember { index, attempt, .. }, earlier) in members {
        let running = |member| Member { state: JobState::Running, attempts: attempt, ..member };
        state.set_member(job.id(), index, earlier.map(running));
        job.next_index += u32::from(earlier.is_none());
        job.counts.queued -= 1;
        job.counts.running += 1;
        job.attempts += 1;
    }
    job.hosts = job.is_gang().then(|| gangs::hosts(state, offers));
    job.started_at.get_or_insert(now);
    state.note_job_start(&job, now);
    state.set_job(job);
    Some(())
}

fn answer(job: &Job, member: &JobMember, offer: &Offer) -> Accept {
    let command = CommandSource::Job(job.spec.command, member.clone());
    let launch = Launch {
        id: member.task(),
        resources: offer.resources.clone(),
        labels: Labels::new(),
        time_limit: job.time_limit,
        run: Some(RunSpec { command, part: Default::default() }),
    };
    let operations = vec![Operation::Launch(vec![launch])];
    Accept { offers: vec![offer.id], operations, refuse_for: Period::ZERO }
}

pub fn end_attempt(state: &mut ClusterState, task: &Arc<Task>, now: Time) {
    let Some((run, attempt)) = task.attempt() else { return };
    let JobMember { job: id, index, attempt: attempts } = attempt;
    let Some(mut job) = state.jobs().get(id).map(|job| Job::clone(job)) else { return };
    let retries_used = state.jobs().member(id, *index).map_or(0, |member| member.retries_used);
    let (next, retries_used) = match job.is_gang() {
        true => end_in_gang(state, &job, run, retries_used),
        false => what_follows(&job, run.reason(), retries_used),
    };
    let may_run_again = matches!(next, JobState::Queued | JobState::Failed);
    let member = may_run_again.then_some(Member { state: next, attempts: *attempts, retries_used });
    state.set_member(id, *index, member);
    job.counts.running -= 1;
    *job.counts.of(next) += 1;
    if next == JobState::Failed {
        job.failure.get_or_insert_with(|| Box::new(run.clone()));
    }
    gangs::regroup(state, &mut job);
    state.archive(ArchiveChange::Put(Archived::Attempt(attempt.clone(), task.clone()), None));
    lifecycle::update(state, job, now);
}

/// As [`what_follows`]. The first member that does not succeed stops the others.
fn end_in_gang(
    state: &mut ClusterState,
    job: &Job,
    run: &Run,
    retries_used: u32,
) -> (JobState, u32) {
    match (gangs::fate(state, job), run.reason()) {
        (Some(fate @ (JobState::Queued, _)), _) => fate,
        (_, None) => (JobState::Succeeded, retries_used),
        (Some(fate), _) => fate,
        (None, Some(own)) => {
            let eviction = gangs::eviction(state, job, run).filter(|_| own != RunReason::TimeLimit);
            state.change_tasks_of(job, &TaskEvent::Stop(eviction.unwrap_or(StopReason::Cancelled)));
            what_follows(job, Some(eviction.map_or(own, |_| RunReason::Preempted)), retries_used)
        }
    }
}

/// The member's next state, and how many retries it has used then.
fn what_follows(job: &Job, reason: Option<RunReason>, retries_used: u32) -> (JobState, u32) {
    use RunReason::{AgentLost, Cancelled, Drained, HostRestarted, Preempted};
    let next = match reason {
        None => JobState::Succeeded,
        Some(Cancelled) => JobState::Cancelled,
        Some(_) if job.cancellation.is_some() => JobState::Cancelled,
        Some(HostRestarted | AgentLost | Drained | Preempted) if job.spec.requeue => {
            JobState::Queued
        }
        Some(_) if retries_used < job.spec.retries => return (JobState::Queued, retries_used + 1),
        Some(_) => JobState::Failed,
    };
    (next, retries_used)
}

/// Queues the failed members again, each with all its retries. `ended` is for a job that has.
pub fn retry(state: &mut ClusterState, mut job: Job, ended: Option<&EndedJob>, now: Time) -> Job {
    let failed = match ended {
        Some(ended) => {
            retention::withdraw(state, &ended.ending());
            ended.failed.clone()
        }
        None => retention::failed_members(state, job.id()),
    };
    for (index, attempts) in failed {
        let member = Member { state: JobState::Queued, attempts, retries_used: 0 };
        state.set_member(job.id(), index, Some(member));
    }
    job.counts.queued += std::mem::take(&mut job.counts.failed);
    gangs::regroup(state, &mut job);
    lifecycle::update(state, Job { ended_at: None, cancellation: None, failure: None, ..job }, now)
}
