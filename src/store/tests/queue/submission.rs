//! Defaults, and refusals.

use super::*;

#[test]
fn each_default_comes_from_the_nearest_role_that_has_it() {
    let mut queue = Queue::with_cpus(8);
    let job =
        queue.submit("plain", NewJob { resources: Some(parse("gpus:1|cpus:4")), ..new_job() });
    assert_eq!(job.spec.shape.resources, parse("cpus:1;mem:512;gpus:1|cpus:4;mem:512"));
    assert_eq!(job.time_limit, None);

    let amount = |units| Patch::Set(crate::resources::Amount::whole(units));
    let max_time_limit = Patch::Set(parse("2h"));
    let above =
        JobSettingsPatch { cpus: amount(2), mem: amount(64), max_time_limit, ..Default::default() };
    let below = JobSettingsPatch { mem: amount(128), ..Default::default() };
    for (role, jobs) in [("ml", above), ("ml/vision", below)] {
        queue
            .give(WriteRole { role: parse(role), patch: RolePatch { jobs, ..Default::default() } });
    }
    let deep = NewJob { role: Some(parse("ml/vision/x")), ..new_job() };
    let job = queue.submit("deep", deep.clone());
    assert_eq!(job.spec.shape.resources, parse("cpus:2;mem:128"));
    assert_eq!(job.time_limit, Some(parse("2h")));
    let too_long =
        queue.try_submit("ann", "long", NewJob { time_limit: Some(parse("3h")), ..deep });
    assert_eq!(too_long.err().unwrap().field.as_deref(), Some("time_limit"));
}

#[test]
fn a_submission_can_be_repeated_also_after_its_end_but_its_id_cannot_be_taken() {
    let mut queue = Queue::with_cpus(1);
    let other =
        NewJob { command: TaskCommand::new(Program::Shell { shell: "false".into() }), ..new_job() };
    let check = |queue: &mut Queue| {
        assert!(!queue.try_submit("ann", "a", new_job()).unwrap().is_new);
        for (owner, job) in
            [("bob", new_job()), ("ann", other.clone()), ("ann", NewJob { count: 2, ..new_job() })]
        {
            assert_eq!(queue.try_submit(owner, "a", job).err().unwrap().code, "job_exists");
        }
    };
    queue.submit("a", new_job());
    check(&mut queue);
    queue.cycle();
    queue.exit("a:0:1", 0);
    check(&mut queue);
    assert!(queue.cycle().is_empty());
}

#[test]
fn an_owners_framework_cannot_be_changed_from_outside() {
    let mut queue = Queue::with_cpus(1);
    queue.submit("a", new_job());
    let (framework, operator) = (parse::<FrameworkId>("offerd-jobs:ann"), Context::of_server());
    let change = Change { frameworks: vec![(framework.clone(), None)], ..Change::default() };
    let refusals = [
        queue.try_as(&operator, ApplyChange(change)).err(),
        queue.try_as(&operator, DeleteFramework { framework: framework.clone() }).err(),
        queue.try_as(&operator, Revive { framework, roles: Vec::new() }).err(),
    ];
    assert_eq!(refusals.map(|refusal| refusal.unwrap().code), ["built_in_framework"; 3]);
}
