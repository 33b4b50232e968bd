//! Jobs whose members run together, and jobs that are preempted.

use super::*;

fn gang(count: u32) -> NewJob {
    NewJob { count, terms: RequestTerms { gang: true, ..RequestTerms::default() }, ..new_job() }
}

impl Queue {
    fn stopping(&self) -> Vec<String> {
        let tasks = self.state.tasks(None, None, |_| true).map(|held| &held.task);
        let stopping = tasks.filter(|task| task.attempt().unwrap().0.phase() == Phase::Stopping);
        stopping.map(|task| task.id.to_string()).collect()
    }

    fn claim_at_once(&mut self, others: ReclaimPatch) {
        let reclaim = ReclaimPatch { claim_after: Patch::Set(Some(Period::ZERO)), ..others };
        self.give(WritePolicy(PolicyPatch { reclaim, ..Default::default() }));
    }
}

#[test]
fn gangs_start_whole_and_in_turn_and_members_learn_of_their_peers() {
    let mut queue = Queue::with_cpus(2);
    queue.submit("a", gang(3));
    queue.submit("b", gang(3));
    assert!(queue.cycle().is_empty());
    queue.agent("k", "cpus:1;mem:1000", true);
    assert_eq!(queue.cycle(), ["a:0:1", "a:1:1", "a:2:1"]);

    // Also one that starts after another has ended.
    queue.exit("a:0:1", 0);
    let told = queue.state.variables_of(&parse("a:2:1"));
    let names = ["RANK", "GANG_SIZE", "GANG_HOSTS", "GANG_LEADER"];
    assert_eq!(names.map(|name| &told[&format!("OFFERD_{name}")]), ["2", "3", "k,m,m", "k"]);
    assert_eq!((queue.cycle().len(), queue.stopping().len()), (2, 0));
    ["a:1:1", "a:2:1"].into_iter().for_each(|task| queue.exit(task, 0));
    assert_eq!(queue.state_of("a"), JobState::Succeeded);
    assert_eq!(queue.cycle(), ["b:0:1", "b:1:1", "b:2:1"]);
}

#[test]
fn one_failure_stops_a_gang_which_runs_again_whole_on_one_retry() {
    let mut queue = Queue::with_cpus(6);
    queue.submit("a", NewJob { retries: 1, ..gang(3) });
    queue.cycle();
    queue.exit("a:0:1", 0);
    queue.exit("a:1:1", 7);
    assert_eq!((queue.cycle(), queue.stopping()), (vec!["a:2:1".into()], vec!["a:2:1".into()]));
    queue.exit("a:2:1", 1);
    assert_eq!(queue.cycle(), ["a:0:2", "a:1:2", "a:2:2"]);

    queue.exit("a:2:2", 9);
    queue.exit("a:1:2", 1);
    queue.end("a:0:2", Cause::Stopped, None);
    let job = queue.job("a").unwrap();
    assert_eq!((job.state(), job.counts.cancelled), (JobState::Failed, 2));
    assert_eq!(job.failure.unwrap().end.unwrap().exit_code, Some(9));
    queue.give(RetryMembers(parse("a")));
    assert_eq!(queue.cycle(), ["a:0:3", "a:1:3", "a:2:3"]);
}

#[test]
fn a_member_that_fails_for_want_of_a_drained_peer_uses_no_retry() {
    let mut queue = Queue::with_cpus(1);
    queue.agent("k", "cpus:1;mem:1000", true);
    queue.submit("a", gang(2));
    queue.cycle();
    let (at, deadline) = (queue.now, Some(queue.now));
    queue.give(DrainAgents { agents: vec![parse("k")], at, deadline, longest_grace: None });
    queue.give(Advance);
    assert_eq!(queue.stopping(), ["a:0:1"]);
    queue.exit("a:1:1", 1);
    queue.end("a:0:1", Cause::Stopped, None);
    assert_eq!(queue.job("a").unwrap().counts, MemberCounts { queued: 2, ..Default::default() });
}

#[test]
fn a_preempted_gang_waits_again_whole_and_uses_no_retry() {
    let mut queue = Queue::with_cpus(2);
    queue.claim_at_once(ReclaimPatch {
        grounds: Patch::Set([Ground::Priority].into()),
        min_run_time: Patch::Set(Period::ZERO),
        ..Default::default()
    });
    let mut low = gang(2);
    low.terms.preemptible = true;
    queue.submit("low", low);
    queue.cycle();
    let terms = RequestTerms { priority: Priority(1), ..RequestTerms::default() };
    queue.submit("high", NewJob { terms, ..new_job() });
    queue.cycle();
    assert_eq!(queue.stopping(), ["low:0:1", "low:1:1"]);
    queue.exit("low:0:1", 1);
    queue.end("low:1:1", Cause::Stopped, None);
    assert_eq!(queue.cycle(), ["high:0:1"]);
    queue.exit("high:0:1", 0);
    assert_eq!(queue.cycle(), ["low:0:2", "low:1:2"]);
}

#[test]
fn a_backfilled_job_that_overruns_has_reached_its_time_limit() {
    let mut queue = Queue::with_cpus(2);
    queue.claim_at_once(ReclaimPatch::default());
    let limited = |seconds| NewJob { time_limit: Some(Period::seconds(seconds)), ..new_job() };
    queue.submit("first", limited(100));
    queue.cycle();
    let large = queue.submit("large", NewJob { resources: Some(parse("cpus:2")), ..new_job() });
    queue.submit("long", limited(200));
    assert_eq!(queue.cycle(), ["first:0:1", "long:0:1"]);
    queue.cycle();
    assert_eq!(queue.state.estimated_start_of(&large), Some(queue.now + Period::seconds(200)));

    queue.exit("first:0:1", 0);
    queue.submit("short", limited(50));
    assert_eq!(queue.cycle(), ["long:0:1", "short:0:1"]);
    queue.now = queue.now + Period::seconds(51);
    queue.give(Advance);
    queue.cycle();
    assert!(queue.stopping().is_empty(), "its agent keeps the limit");
    queue.end("short:0:1", Cause::TimeLimit, None);
    assert_eq!(queue.job("short").unwrap().failure.unwrap().reason(), Some(RunReason::TimeLimit));
}
