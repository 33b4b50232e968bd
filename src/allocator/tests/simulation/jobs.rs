//! Random commands about jobs, and a recount of what the state says of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::generator::Generator;
use super::step::Step;
use super::stored::Store;
use crate::allocator::tests::cluster::new_job;
use crate::allocator::*;

const SHAPES: [&str; 4] =
    ["cpus:0.5;mem:16", "cpus:1;mem:64|cpus:0.1;mem:1", "mem:8;gpus:1", "mem:0"];

impl Generator<'_> {
    /// With agents enough that jobs get to run.
    pub fn step_with_jobs(&mut self) -> Step {
        let command = match self.rng.u8(..40) {
            0..12 => return self.job_step(),
            12..18 => RunCycle.into(),
            18 | 19 => {
                let resources = Patch::Set(self.one_of(&["cpus:4;mem:512;gpus:1"]));
                let patch = AgentPatch { resources, ..AgentPatch::default() };
                WriteAgent { agent: self.name("m", 5), patch }.into()
            }
            20 if self.one_in(5) => return Step::Wait(Period::seconds(4 * 24 * 3600)),
            _ => return self.step(),
        };
        Step::Give(command, Context::of_server())
    }

    fn job_step(&mut self) -> Step {
        let live = self.any(self.state.jobs().all()).map(|job| job.id().clone());
        let id = live.filter(|_| self.one_in(2)).unwrap_or_else(|| self.name("j", 12));
        let command = match self.rng.u8(..20) {
            0..9 => {
                let id = self.unless_deleted(4, |it| it.name("j", 12));
                SubmitJob { id, job: self.job(), must_fit: self.one_in(2) }.into()
            }
            9..11 => CancelJob(id).into(),
            11..16 => RetryMembers(id).into(),
            16..19 => {
                let time_limit = self.patch(4, |it| Some(Period::seconds(it.rng.u64(1..100))));
                ChangeJob { id, held: self.patch(3, |_| true), time_limit }.into()
            }
            _ => return Step::Give(ForgetJobs.into(), Context::of_server()),
        };
        let mut context = self.context();
        Arc::make_mut(&mut context.caller).name = Some(self.name("person", 2));
        Step::Give(command, context)
    }

    fn job(&mut self) -> NewJob {
        NewJob {
            role: Some(self.role()),
            resources: Some(self.one_of(&SHAPES)),
            count: self.rng.u32(..5),
            parallel: self.one_in(3).then(|| self.rng.u32(1..3)),
            retries: self.rng.u32(..2),
            requeue: !self.one_in(4),
            after: if self.one_in(3) { self.several(2, |it| it.name("j", 12)) } else { Vec::new() },
            held: self.one_in(8),
            terms: RequestTerms {
                preemptible: self.one_in(2),
                priority: Priority(self.rng.i32(0..2)),
                gang: self.one_in(4),
                same_attribute: self.one_in(20).then(|| "rack".into()),
            },
            ..new_job()
        }
    }
}

pub fn check(state: &ClusterState, store: &Store) {
    let mut attempts = BTreeMap::<&JobId, Vec<_>>::new();
    let (mut ended, mut endings) = (Vec::new(), Vec::new());
    for entry in store.archived() {
        match entry {
            Archived::Attempt(member, task) => attempts.entry(&member.job).or_default().push(task),
            Archived::EndedJob(job) => ended.push(job),
            Archived::Ending(ending) => endings.push(ending.clone()),
            Archived::Command(..) | Archived::EndedTask(_) | Archived::Usage(_) => {}
        }
    }
    for job in state.jobs().all().map(Arc::as_ref).chain(ended.iter().map(|ended| &ended.job)) {
        check_job(state, job, attempts.remove(job.id()).unwrap_or_default());
    }
    assert!(attempts.is_empty(), "attempts outlive their job");

    let ledger = state.jobs().ledger;
    assert!(
        endings.len() == ended.len() && ended.iter().all(|job| endings.contains(&job.ending()))
    );
    let all_attempts = endings.iter().map(|ending| ending.attempts).sum();
    assert_eq!((ledger.ended, ledger.attempts), (ended.len() as u64, all_attempts));
    assert!(
        endings.iter().all(|ending| ledger.oldest_end.is_some_and(|oldest| oldest <= ending.at))
    );
    check_requests(state);
}

fn check_job(state: &ClusterState, job: &Job, ended: Vec<&Arc<Task>>) {
    let MemberCounts { queued, running, succeeded, failed, cancelled } = job.counts;
    assert_eq!(queued + running + succeeded + failed + cancelled, job.spec.count);
    assert_eq!(state.jobs().get(job.id()).is_none(), job.state().has_ended());
    assert!(running <= job.spec.parallel.unwrap_or(u32::MAX));
    assert!(job.waits_for.iter().all(|other| state.jobs().get(other).is_some()));
    assert!(job.waits_for.is_empty() || job.attempts == 0);
    assert_eq!(state.tasks_of(job, None).count(), running as usize);

    let mut runs = BTreeMap::<u32, Vec<_>>::new();
    for (run, member) in
        ended.into_iter().chain(state.tasks_of(job, None)).filter_map(|it| it.attempt())
    {
        let earlier = runs.entry(member.index).or_default();
        assert_eq!(member.attempt as usize, earlier.len() + 1, "an attempt is missing or repeated");
        assert!(
            job.is_gang() || earlier.iter().all(|it| [Phase::Failed, Phase::Stopped].contains(it))
        );
        earlier.push(run.phase());
    }
    assert!(runs.keys().copied().eq(0..job.next_index));
    assert_eq!(runs.values().map(Vec::len).sum::<usize>() as u64, job.attempts);
    let successes = runs.values().filter(|phases| phases.last() == Some(&Phase::Succeeded)).count();
    if !job.is_gang() {
        return assert_eq!(successes, succeeded as usize);
    }
    assert!(successes >= succeeded as usize && job.hosts.is_some() == (running > 0));
    let mut starts = runs.values().map(Vec::len);
    assert!(
        starts.all(|it| it as u64 * u64::from(job.spec.count) == job.attempts),
        "a part started"
    );
    let is_stopping = |task: &Arc<Task>| task.run.as_ref().is_some_and(|run| run.stop.is_some());
    assert!(running + succeeded == job.spec.count || state.tasks_of(job, None).all(is_stopping));
}

/// The owners' frameworks ask for just what could start, and keep no offer open.
fn check_requests(state: &ClusterState) {
    let mut wanted = BTreeMap::<_, (u32, u64)>::new();
    for job in state.jobs().all().filter(|job| job.ready() > 0) {
        let key = (job.spec.owner.framework(), &job.spec.shape.request);
        let (count, oldest) = wanted.entry(key).or_insert((0, u64::MAX));
        (*count, *oldest) = (
            job.spec.shape.gang_size.unwrap_or(*count + job.ready()),
            job.spec.serial.min(*oldest),
        );
    }
    let frameworks: Vec<_> = state.frameworks(None).filter(|it| it.id().runs_jobs()).collect();
    let asked = frameworks.iter().flat_map(|framework| {
        let requests = framework.requests.iter();
        requests.map(|(name, request)| {
            ((framework.id(), name), (request.spec.count, request.spec.sequence))
        })
    });
    assert_eq!(asked.collect::<BTreeMap<_, _>>(), wanted);
    for framework in frameworks {
        assert!(state.jobs().all().any(|job| job.spec.owner.framework() == framework.id()));
        assert_eq!(state.offers_to(framework, None).count(), 0);
    }
}
