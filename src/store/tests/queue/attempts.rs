//! What follows an attempt.

use super::*;

#[test]
fn a_member_uses_its_retries_and_then_fails() {
    let mut queue = Queue::with_cpus(2);
    queue.submit("a", NewJob { count: 2, retries: 1, ..new_job() });
    queue.cycle();
    queue.exit("a:0:1", 3);
    queue.end("a:1:1", Cause::TimeLimit, None);
    assert_eq!(queue.cycle(), ["a:0:2", "a:1:2"]);
    queue.exit("a:0:2", 0);
    queue.exit("a:1:2", 4);
    let job = queue.job("a").unwrap();
    assert_eq!(job.counts, MemberCounts { succeeded: 1, failed: 1, ..MemberCounts::default() });
    assert_eq!(job.failure.unwrap().end.unwrap().exit_code, Some(4));

    queue.give(RetryMembers(parse("a")));
    assert_eq!(queue.cycle(), ["a:1:3"]);
    queue.exit("a:1:3", 4);
    assert_eq!(queue.cycle(), ["a:1:4"]);
    queue.exit("a:1:4", 0);
    assert_eq!(queue.state_of("a"), JobState::Succeeded);
    assert_eq!(queue.store.archive().attempts((&parse("a"), None), None).count(), 6);
    let again = queue.try_as(&person("ann"), RetryMembers(parse("a")));
    assert_eq!(again.unwrap_err().code, "nothing_to_retry");
}

#[test]
fn a_machines_failure_uses_no_retry_unless_the_job_says_so() {
    let mut queue = Queue::with_cpus(2);
    queue.submit("a", new_job());
    queue.submit("once", NewJob { requeue: false, ..new_job() });
    queue.cycle();
    queue.end("a:0:1", Cause::HostRestarted, None);
    queue.end("once:0:1", Cause::HostRestarted, None);
    assert_eq!(queue.cycle(), ["a:0:2"]);
    assert_eq!(queue.state_of("once"), JobState::Failed);
    queue.end("a:0:2", Cause::Stopped, None);
    assert_eq!(queue.cycle(), ["a:0:3"]);
    queue.give(DeleteAgent { agent: parse("m") });
    assert_eq!((queue.state_of("a"), queue.state.task_count()), (JobState::Queued, 0));
}

#[test]
fn a_cancelled_job_holds_its_resources_until_its_processes_are_gone() {
    let mut queue = Queue::with_cpus(2);
    queue.submit("a", NewJob { count: 5, retries: 3, ..new_job() });
    queue.cycle();
    queue.give(CancelJob(parse("a")));
    assert_eq!((queue.cycle().len(), queue.state_of("a")), (2, JobState::Running));
    let mut runs =
        queue.state.tasks(None, None, |_| true).map(|held| held.task.attempt().unwrap().0);
    assert!(runs.all(|run| run.phase() == Phase::Stopping));
    drop(runs);
    queue.end("a:0:1", Cause::Stopped, None);
    queue.exit("a:1:1", 1);
    let job = queue.job("a").unwrap();
    assert_eq!((job.state(), job.counts.cancelled), (JobState::Cancelled, 5));
    assert_eq!(queue.give(CancelJob(parse("a"))), job);
}

#[test]
fn a_time_limit_reaches_running_members_and_only_an_operator_raises_it() {
    let mut queue = Queue::with_cpus(1);
    queue.submit("a", NewJob { time_limit: Some(parse("1h")), ..new_job() });
    queue.cycle();
    let limit = |limit: Option<&str>| ChangeJob {
        id: parse("a"),
        held: Patch::Keep,
        time_limit: Patch::Set(limit.map(parse)),
    };
    for (owner, wanted) in [("ann", Some("2h")), ("ann", None), ("bob", Some("1m"))] {
        assert_eq!(queue.try_as(&person(owner), limit(wanted)).unwrap_err().code, "forbidden");
    }
    queue.try_as(&person("ann"), limit(Some("1m"))).unwrap();
    let job = queue.give(limit(Some("2h")));
    let task = queue.state.tasks_of(&job, None).next().unwrap();
    assert_eq!(task.attempt().unwrap().0.time_limit, Some(parse("2h")));
}
