//! Jobs, from submission into the archive, with the test in the agents' place and in the clock's.

mod attempts;
mod gangs;
mod order;
mod retention;
mod submission;

use std::sync::Arc;

use crate::allocator::tests::cluster::{new_job, parse, replacing};
use crate::allocator::*;
use crate::store::{Store, Volatile};

const INSTANCE: &str = "instance";

struct Queue {
    state: ClusterState,
    store: Volatile,
    now: Time,
}

/// The holder of a token for the role `ml`.
fn person(name: &str) -> Context {
    let rights = Rights::Framework { ids: Vec::new(), roles: vec![parse("ml")] };
    let commands = CommandRights::Users(Vec::new());
    Context {
        caller: Arc::new(Caller { name: Some(name.into()), rights, commands }),
        ..Context::default()
    }
}

impl Queue {
    /// With one agent, `m`, that has so many cpus.
    fn with_cpus(cpus: u32) -> Self {
        let mut queue =
            Self { state: ClusterState::new(1), store: Volatile::default(), now: Time(1) };
        queue.agent("m", &format!("cpus:{cpus};mem:1000000"), true);
        queue
    }

    fn agent(&mut self, id: &str, resources: &str, runs_tasks: bool) {
        let runner = Runner {
            instance: parse(INSTANCE),
            confinement: Confinement::Watched,
            fault: None,
            endpoint: None,
        };
        let patch = AgentPatch {
            resources: Patch::Set(parse(resources)),
            runner: if runs_tasks { Patch::Set(runner) } else { Patch::Keep },
            ..AgentPatch::default()
        };
        self.give(WriteAgent { agent: parse(id), patch });
    }

    fn try_as<C: TypedCommand>(
        &mut self,
        context: &Context,
        command: C,
    ) -> Result<C::Reply, Error> {
        let (command, archive): (Command, _) = (command.into(), self.store.archive());
        let recalled =
            archive.recall(&command.recall(&self.state).unwrap_or_default(), &self.state).unwrap();
        let outcome =
            apply(&mut self.state, command, &Context { recalled, ..context.clone() }, self.now);
        self.store.commit(&self.state.take_journal().records).unwrap();
        outcome.map(reply_to::<C>)
    }

    #[track_caller]
    fn give<C: TypedCommand>(&mut self, command: C) -> C::Reply {
        self.try_as(&Context { force: true, ..Context::of_server() }, command).unwrap()
    }

    fn try_submit(&mut self, owner: &str, id: &str, job: NewJob) -> Result<Submitted, Error> {
        self.try_as(&person(owner), SubmitJob { id: Some(parse(id)), job, must_fit: false })
    }

    #[track_caller]
    fn submit(&mut self, id: &str, job: NewJob) -> Job {
        self.try_submit("ann", id, job).unwrap().job
    }

    /// Runs a cycle, and returns the ids of the tasks that there are then.
    fn cycle(&mut self) -> Vec<String> {
        self.give(RunCycle);
        assert_eq!(self.state.offer_count(), 0);
        self.state.tasks(None, None, |_| true).map(|held| held.task.id.to_string()).collect()
    }

    #[track_caller]
    fn end(&mut self, id: &str, cause: Cause, exit_code: Option<i32>) {
        let mut tasks = self.state.tasks(None, None, |_| true).map(|held| held.task.clone());
        let task = tasks.find(|task| task.id.as_str() == id).unwrap();
        drop(tasks);
        let end = Some(End { exit_code, ..End::new(cause, self.now) });
        let report = RunReport::new(task.attempt().unwrap().0.launch, Some(self.now), end);
        let (agent, instance) = (task.agent.clone(), parse(INSTANCE));
        self.give(ReportRuns {
            messages: Vec::new(),
            agent,
            instance,
            reports: vec![report],
            removed_volumes: Vec::new(),
        });
    }

    #[track_caller]
    fn exit(&mut self, id: &str, code: i32) {
        self.end(id, Cause::Exited, Some(code));
    }

    fn job(&self, id: &str) -> Option<Job> {
        let ended = || self.store.archive().ended_job(&parse(id)).unwrap().map(|it| it.job.clone());
        self.state.jobs().get(&parse(id)).map(|job| Job::clone(job)).or_else(ended)
    }

    #[track_caller]
    fn state_of(&self, id: &str) -> JobState {
        self.job(id).unwrap().state()
    }
}
