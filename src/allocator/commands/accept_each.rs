//! Accepting as Mesos does: each step succeeds or fails alone, and the offers are always used up.
//!
//! The steps are tried in order on a draft. Those that pass go to the one [`accept`] together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::answers::volumes_in_use;
use super::operations::{Draft, shortage};
use super::{Accept, Call, Caller, Launch, Launches, Operation, accept, permissions};
use crate::allocator::{
    ClusterState, CommandSource, Error, Framework, FrameworkId, FrameworkKey, LogEntry, Offer,
    OfferId, OfferOutcome, OperationId, OperationResult, Part, Period, TaskEvent, TaskId,
};
use crate::limits;
use crate::resources::{Entry, Resources};

/// The code of the refusal that every step gets if the offers are at fault.
pub const INVALID_OFFERS: &str = "invalid_offers";
pub const EXECUTOR_STOPPING: &str = "executor_stopping";

#[derive(Clone, Debug)]
pub struct AcceptEach {
    pub framework: FrameworkId,
    pub offers: Vec<OfferId>,
    pub steps: Vec<AcceptStep>,
    pub refuse_for: Period,
}

#[derive(Clone, Debug)]
pub struct AcceptStep {
    /// If it has one, its result is remembered.
    pub id: Option<OperationId>,
    /// One that could not be read is still a step, and fails in its turn.
    pub action: Result<Action, Error>,
}

#[derive(Clone, Debug)]
pub enum Action {
    Launch(Launches),
    Convert(Operation),
}

/// For each step, what it has converted.
pub type StepResults = Vec<Result<Resources, Error>>;

/// The steps so far.
struct Attempt<'a> {
    state: &'a ClusterState,
    framework: &'a Framework,
    caller: &'a Caller,
    offer_ids: &'a [OfferId],
    has_endpoint: bool,
    draft: Draft<'a>,
    passed: Vec<Operation>,
    /// What they launch.
    parts: BTreeMap<TaskId, Part>,
}

impl AcceptEach {
    pub(super) fn execute(
        self,
        state: &mut ClusterState,
        call: Call,
    ) -> Result<StepResults, Error> {
        let key = state.framework_key(&self.framework)?;
        let ids: Vec<_> = self.steps.iter().map(|step| step.id.clone()).collect();
        let is_own = |offer: &&Offer| state.leaf_at(offer.leaf).framework == key;
        let open = self.offers.iter().filter_map(|id| state.offer(*id)).filter(is_own);
        let offers: Vec<_> = open.cloned().collect();
        let agent = offers.first().map(|offer| state.agent_at(offer.agent).id().clone());
        let results = match check_offers(&self.offers, &offers) {
            Ok(()) => self.accept_what_passes(state, key, &offers, call)?,
            Err(error) => {
                offers
                    .iter()
                    .for_each(|it| state.close_offer(it.id.serial, OfferOutcome::Declined));
                vec![Err(error); ids.len()]
            }
        };
        for (id, result) in ids.into_iter().zip(&results) {
            let Some(id) = id else { continue };
            let outcome = result.clone().map_err(|error| error.to_string());
            state.note_operation(
                key,
                Arc::new(OperationResult { id, agent: agent.clone(), outcome }),
            );
        }
        Ok(results)
    }

    fn accept_what_passes(
        self,
        state: &mut ClusterState,
        key: FrameworkKey,
        offers: &[Offer],
        call: Call,
    ) -> Result<StepResults, Error> {
        let (agent, leaf) = (state.agent_at(offers[0].agent), state.leaf_at(offers[0].leaf));
        let pool = offers.iter().fold(Resources::NONE, |pool, offer| pool.plus(&offer.resources));
        let role = Some(&state.role_at(leaf.role).name);
        let mut attempt = Attempt {
            state,
            framework: state.framework_at(key),
            caller: &call.context.caller,
            offer_ids: &self.offers,
            has_endpoint: agent.spec.runner.as_ref().is_some_and(|it| it.endpoint.is_some()),
            draft: Draft::new(role, pool, agent.total.clone(), volumes_in_use(agent)),
            passed: Vec::new(),
            parts: BTreeMap::new(),
        };
        let mut skipped = None;
        let try_step = |step: AcceptStep| match step.action? {
            Action::Launch(launches) => attempt.launch(launches).map(|()| Resources::NONE),
            Action::Convert(operation) => attempt.convert(operation).inspect_err(|error| {
                skipped.get_or_insert_with(|| error.to_string());
            }),
        };
        let results: Vec<_> = self.steps.into_iter().map(try_step).collect();
        let Attempt { passed: operations, parts, .. } = attempt;

        if let Some(reason) = skipped {
            let what = format!("skipped an operation of framework \"{}\"", self.framework);
            let author = call.context.caller.name.clone();
            state.log(LogEntry { what, author, reason: Some(reason) });
        }
        // Only a lost task can be in the way, and Mesos would have forgotten it.
        for id in parts.keys() {
            if state.framework_at(key).tasks.contains_key(id) {
                state.change_task(key, id, TaskEvent::Expired)?;
            }
        }
        let passed = Accept { offers: self.offers, operations, refuse_for: self.refuse_for };
        let Err(error) = accept(state, key, &passed, call.now) else { return Ok(results) };
        state.close_declined(offers, OfferOutcome::Declined, self.refuse_for, call.now);
        Ok(results.into_iter().map(|result| result.and(Err(error.clone()))).collect())
    }
}

fn check_offers(named: &[OfferId], open: &[Offer]) -> Result<(), Error> {
    let fault = match open {
        _ if open.len() < named.len() => {
            "an offer was answered, has expired, was rescinded or is another framework's: launch \
             on a new one"
        }
        [] => "name at least one offer",
        _ if BTreeSet::from_iter(named).len() < named.len() => "name each offer once",
        [first, ..] if open.iter().any(|it| (it.agent, it.leaf) != (first.agent, first.leaf)) => {
            "offers must share one agent and one role: accept the others separately"
        }
        _ => return Ok(()),
    };
    Err(Error::conflict(INVALID_OFFERS, fault))
}

impl Attempt<'_> {
    fn convert(&mut self, operation: Operation) -> Result<Resources, Error> {
        let operations = std::slice::from_ref(&operation);
        permissions::check_operations(self.state, self.offer_ids, operations, self.caller)?;
        let mut draft = self.draft.clone();
        draft.converted = Resources::NONE;
        draft.apply(&operation)?;
        self.draft = draft;
        self.passed.push(operation);
        Ok(self.draft.converted.clone())
    }

    fn launch(&mut self, Launches { executor, tasks }: Launches) -> Result<(), Error> {
        if !self.has_endpoint {
            let detail = "this agent is too old to run Mesos's tasks: upgrade offerd on it";
            return Err(Error::conflict("agent_runs_no_tasks", detail));
        }
        let executor = match executor {
            Some(executor) if !self.has_executor(&executor)? => Some(executor),
            _ => None,
        };
        let mut launches: Vec<_> = executor.into_iter().chain(tasks).collect();
        let count = self.parts.len() + launches.len();
        (limits::TASKS.check(self.state.task_count() + count))
            .and(limits::UNACKNOWLEDGED.check(self.framework.mesos.updates.len() + count))
            .map_err(Error::over_limit)?;
        let (mut draft, mut parts) = (self.draft.clone(), BTreeMap::new());
        for launch in &mut launches {
            let part = launch.run.as_ref().map(|run| run.part.clone()).unwrap_or_default();
            if self.is_taken(&launch.id) || parts.insert(launch.id.clone(), part).is_some() {
                let detail = format!(
                    "the id \"{}\" is in use until that task's end is acknowledged: choose another",
                    launch.id
                );
                return Err(Error::conflict("task_exists", detail));
            }
            self.fill_in_user(launch)?;
            launch.resources = exactly(&draft.pool, &launch.resources)?;
            draft.launch(launch)?;
        }
        // Or each later step would copy them.
        draft.launches.clear();
        self.draft = draft;
        self.parts.extend(parts);
        self.passed.push(Operation::Launch(launches));
        Ok(())
    }

    /// Whether it runs already, or an earlier step starts it.
    fn has_executor(&self, executor: &Launch) -> Result<bool, Error> {
        let held = self.framework.tasks.get(&executor.id).filter(|held| held.place.is_some());
        let run = held.and_then(|held| held.task.run.as_deref());
        if run.is_some_and(|run| run.stop.is_some()) {
            let detail = "its executor is shutting down: launch it again once that has exited";
            return Err(Error::conflict(EXECUTOR_STOPPING, detail));
        }
        let Some(part) = self.parts.get(&executor.id).or(run.map(|run| &run.part)) else {
            return Ok(false);
        };
        if executor.run.as_ref().is_none_or(|run| run.part != *part) {
            let detail = "an executor of this id runs here with another ExecutorInfo: give the \
                          same one, or another executor_id";
            return Err(Error::invalid("executor", detail));
        }
        // Its process will run what the tasks say, so the caller must have been able to start it.
        self.fill_in_user(&mut executor.clone()).map(|()| true)
    }

    fn is_taken(&self, id: &TaskId) -> bool {
        self.parts.contains_key(id)
            || self.framework.mesos.updates.contains_key(id)
            || self.framework.tasks.get(id).is_some_and(|held| held.place.is_some())
    }

    fn fill_in_user(&self, launch: &mut Launch) -> Result<(), Error> {
        match launch.run.as_mut().map(|run| &mut run.command) {
            Some(CommandSource::Own(command)) => {
                let user = self.caller.user_for(command.user.clone());
                Arc::make_mut(command).user = user.map_err(|error| error.within("command"))?;
                Ok(())
            }
            Some(CommandSource::Job(..)) => Err(self.caller.may_not("launch a job's member")),
            None => Ok(()),
        }
    }
}

/// `wanted`, in a form that takes just those entries from `pool`, and nothing reserved in their place.
fn exactly(pool: &Resources, wanted: &Resources) -> Result<Resources, Error> {
    if !pool.contains(wanted)
        && let Some(entry) = wanted.iter().find(|entry| !pool.contains(&Entry::clone(entry).into()))
    {
        return Err(shortage(pool, entry).within("resources"));
    }
    let pinned = |entry: &Entry| {
        entry.with_terms(|terms| terms.only_unreserved = terms.reservations.is_empty())
    };
    Ok(if pool.is_simple() { wanted.clone() } else { wanted.iter().map(pinned).collect() })
}
