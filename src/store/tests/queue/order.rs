//! Whose job goes next.

use super::*;

fn needing(resources: &str) -> NewJob {
    NewJob { resources: Some(parse(resources)), ..new_job() }
}

#[test]
fn the_owner_who_holds_least_goes_next() {
    let mut queue = Queue::with_cpus(4);
    queue.submit("a", NewJob { count: 100, ..new_job() });
    assert_eq!(queue.cycle().len(), 4);
    queue.try_submit("bob", "b", NewJob { count: 100, ..new_job() }).unwrap();
    (0..4).for_each(|index| queue.exit(&format!("a:{index}:1"), 0));
    assert_eq!(queue.cycle(), ["a:4:1", "a:5:1", "b:0:1", "b:1:1"]);
}

#[test]
fn one_owners_jobs_go_in_order_of_submission_whatever_their_shapes() {
    let mut queue = Queue::with_cpus(3);
    for (id, mem) in [("z", 10), ("y", 20), ("x", 10), ("w", 20), ("v", 10)] {
        queue.submit(id, needing(&format!("mem:{mem}")));
    }
    assert_eq!(queue.cycle(), ["x:0:1", "y:0:1", "z:0:1"]);
    queue.exit("z:0:1", 0);
    assert_eq!(queue.cycle(), ["w:0:1", "x:0:1", "y:0:1"]);
}

#[test]
fn a_job_that_does_not_fit_is_passed() {
    let mut queue = Queue::with_cpus(2);
    queue.submit("large", needing("cpus:3"));
    queue.submit("small", new_job());
    assert_eq!(queue.cycle(), ["small:0:1"]);
}

#[test]
fn jobs_keep_to_quota_and_to_agents_that_run_tasks() {
    let mut queue = Queue::with_cpus(3);
    queue.agent("plain", "cpus:64;mem:1000000", false);
    queue.submit("a", NewJob { count: 10, ..new_job() });
    let limit = |cpus: &str| {
        let limits = replacing(&parse(cpus));
        WriteQuota { role: parse("ml"), patch: QuotaPatch { limits, ..QuotaPatch::default() } }
    };
    queue.give(limit("cpus:2"));
    assert_eq!(queue.cycle().len(), 2);
    queue.give(limit("cpus:8"));
    assert_eq!(queue.cycle().len(), 3);
}

#[test]
fn a_long_queue_of_one_shape_is_one_request_and_an_array_one_record() {
    let mut queue = Queue::with_cpus(1);
    let array = SubmitJob { id: None, job: NewJob { count: 100_000, ..new_job() }, must_fit: true };
    apply_typed(&mut queue.state, array, &person("ann"), queue.now).unwrap();
    let records = queue.state.take_journal().records;
    assert!(records.len() < 8, "{records:?}");
    (0..1500).for_each(|number| drop(queue.submit(&format!("j{number}"), new_job())));
    let framework = queue.state.framework(&parse("offerd-jobs:ann")).unwrap();
    let counts: Vec<_> = framework.requests.values().map(|request| request.spec.count).collect();
    assert_eq!(counts, [101_500]);
}

#[test]
fn parallel_and_a_hold_keep_members_back_and_let_later_jobs_by() {
    let mut queue = Queue::with_cpus(8);
    queue.submit("a", NewJob { count: 5, parallel: Some(2), ..new_job() });
    queue.submit("b", new_job());
    assert_eq!(queue.cycle(), ["a:0:1", "a:1:1", "b:0:1"]);
    let hold = |held| ChangeJob { id: parse("a"), held: Patch::Set(held), time_limit: Patch::Keep };
    queue.give(hold(true));
    queue.exit("a:0:1", 0);
    assert_eq!(queue.cycle(), ["a:1:1", "b:0:1"]);
    queue.give(hold(false));
    assert_eq!(queue.cycle(), ["a:1:1", "a:2:1", "b:0:1"]);
}

#[test]
fn a_job_waits_for_all_that_it_comes_after() {
    let mut queue = Queue::with_cpus(8);
    let after =
        |ids: &[&str]| NewJob { after: ids.iter().map(|id| parse(id)).collect(), ..new_job() };
    queue.submit("a", new_job());
    queue.submit("b", new_job());
    queue.cycle();
    queue.exit("a:0:1", 0);
    queue.submit("c", after(&["a", "b"]));
    assert_eq!(queue.cycle(), ["b:0:1"]);
    queue.exit("b:0:1", 0);
    assert_eq!(queue.cycle(), ["c:0:1"]);

    let chain = |number: u32| if number == 0 { "c".into() } else { format!("d{number}") };
    (1..=5000).for_each(|at| drop(queue.submit(&chain(at), after(&[&chain(at - 1)]))));
    queue.exit("c:0:1", 1);
    let why = |id| queue.job(id).unwrap().cancellation.unwrap();
    assert_eq!(why("d1"), "It was to run after job c, which failed.");
    assert_eq!(why("d5000"), "It was to run after job d4999, which was cancelled.");
    assert_eq!(queue.submit("late", after(&["c"])).state(), JobState::Cancelled);
    assert_eq!((queue.state.jobs().len(), queue.state.framework_count()), (0, 0));
}
