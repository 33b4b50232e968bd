//! Accepting and declining offers, and an operator's operations.

use std::collections::BTreeSet;
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::change::{check_counts, check_new_reservations};
use super::operations::Draft;
use super::{Caller, Launch, Operation};
use crate::allocator::{
    Agent, AgentId, AgentKey, ClusterState, CommandSource, Error, FrameworkKey, Offer, OfferId,
    OfferOutcome, Period, Receipt, SharedTerms, Task, TaskState, TaskTerms, Time,
};
use crate::limits;
use crate::resources::{Entry, Resources, words};

#[derive(Clone, Debug)]
pub struct Accept {
    pub offers: Vec<OfferId>,
    pub operations: Vec<Operation>,
    /// How long not to be offered what is left over.
    pub refuse_for: Period,
}

#[derive(Clone, Debug)]
pub struct Decline {
    pub offers: Vec<OfferId>,
    /// How long not to be offered the same again.
    pub refuse_for: Period,
}

/// The tasks of an accept, as the state has them, so that the writer spends no time on a reply.
pub type Launched = Vec<(Arc<Task>, TaskState)>;

impl Accept {
    /// Each task, with the indexes of its operation and of itself in that.
    pub fn launches(&self) -> impl Iterator<Item = (usize, usize, &Launch)> {
        self.operations.iter().enumerate().flat_map(|(at, operation)| {
            let tasks = if let Operation::Launch(tasks) = operation { &tasks[..] } else { &[] };
            tasks.iter().enumerate().map(move |(index, task)| (at, index, task))
        })
    }

    pub fn is_decline(&self) -> bool {
        let is_empty = |it: &Operation| matches!(it, Operation::Launch(tasks) if tasks.is_empty());
        self.operations.iter().all(is_empty)
    }

    /// Gives each command that names no user the caller's own, if it has one.
    pub(super) fn fill_in_users(&mut self, caller: &Caller) {
        let Ok(Some(user)) = caller.user_for(None) else { return };
        for operation in &mut self.operations {
            let Operation::Launch(tasks) = operation else { continue };
            for run in tasks.iter_mut().filter_map(|task| task.run.as_mut()) {
                if let CommandSource::Own(command) = &mut run.command {
                    Arc::make_mut(command).user.get_or_insert_with(|| user.clone());
                }
            }
        }
    }

    pub fn receipt(&self) -> Receipt {
        let mut digest = Sha256::new();
        for offer in self.offers.iter().collect::<BTreeSet<_>>() {
            digest.update(offer.epoch.to_le_bytes());
            digest.update(offer.serial.to_le_bytes());
        }
        for (_, _, task) in self.launches() {
            digest.update([0]);
            digest.update(task.id.as_str());
        }
        Receipt(digest.finalize().iter().take(8).fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
    }
}

/// One accept, whatever becomes of the rest of its gang.
pub(super) fn accept_alone(
    state: &mut ClusterState,
    key: FrameworkKey,
    accept: &Accept,
    now: Time,
) -> Result<Launched, Error> {
    match accept.operations.iter().any(|operation| matches!(operation, Operation::Reserve(_))) {
        true => keeping_loans_backed(state, |state| carry_out(state, key, accept, now)),
        false => carry_out(state, key, accept, now),
    }
}

/// A reservation cannot be taken back, so none may be made of what a loan rests on.
fn keeping_loans_backed<T>(
    state: &mut ClusterState,
    steps: impl FnOnce(&mut ClusterState) -> Result<T, Error>,
) -> Result<T, Error> {
    if state.role_tree().guarantee_sums.lent_below.is_empty() {
        return steps(state);
    }
    let before = state.quotas().unbacked_loans();
    state.atomically(|state| {
        let done = steps(state)?;
        let unbacked = state.quotas().unbacked_loans().less(&before);
        if unbacked.is_empty() {
            return Ok(done);
        }
        let detail = format!(
            "this would reserve {} that a role has only lent, and could then not get back: reserve \
             less, or launch preemptible tasks on it",
            words::amounts(&unbacked)
        );
        Err(Error::conflict("loan_unbacked", detail).within("operations"))
    })
}

fn carry_out(
    state: &mut ClusterState,
    key: FrameworkKey,
    accept: &Accept,
    now: Time,
) -> Result<Launched, Error> {
    let offers = open_offers_of(state, key, &accept.offers)?;
    let receipt = accept.receipt();
    if let Some(gone) = accept.offers.iter().position(|offer| state.offer(*offer).is_none()) {
        let tasks = accept
            .launches()
            .filter_map(|(_, _, task)| state.framework_at(key).tasks.get(&task.id));
        let repeated: Vec<_> = tasks
            .filter(|held| held.task.receipt == Some(receipt))
            .map(|held| (held.task.clone(), state.task_state(held)))
            .collect();
        if repeated.is_empty() {
            let detail = format!(
                "offers[{gone}] is gone, as it was answered, expired or rescinded: wait for a new offer"
            );
            return Err(Error::conflict("offer_gone", detail).within("offers"));
        }
        return Ok(repeated);
    }
    let place @ (agent, leaf) = match offers.first() {
        None => return Err(Error::invalid("offers", "name at least one offer")),
        Some(_) if offers.len() < accept.offers.len() => {
            return Err(Error::invalid("offers", "name each offer once"));
        }
        Some(first) => (first.agent, first.leaf),
    };
    if offers.iter().any(|offer| (offer.agent, offer.leaf) != place) {
        return Err(Error::invalid(
            "offers",
            "offers must share one agent and one role: accept the others separately",
        ));
    }
    if accept.is_decline() {
        state.close_declined(&offers, OfferOutcome::Declined, accept.refuse_for, now);
        return Ok(Vec::new());
    }

    check_task_ids(state, key, accept)?;
    let terms = terms_of(&offers, accept)?;
    let role = state.role_at(state.leaf_at(leaf).role).name.clone();
    let pool = offers.iter().fold(Resources::NONE, |pool, offer| pool.plus(&offer.resources));
    let on = state.agent_at(agent);
    check_runs_tasks(on, accept)?;
    let instance = on.spec.runner.as_ref().map(|runner| runner.instance.clone());
    let draft = Draft::new(Some(&role), pool, on.total.clone(), volumes_in_use(on))
        .run(&accept.operations)?;

    if let Some(first) = draft.launches.first() {
        state.note_start(&offers[0], first.resources.sum());
    }
    for offer in &offers {
        // Each job has waited for a time of its own, which is noted when it starts.
        let request = state.request_of(offer).filter(|_| !state.framework_at(key).id().runs_jobs());
        let wait = request.map(|request| now.since(request.waiting_since));
        wait.into_iter().for_each(|wait| state.note_wait(wait));
        state.close_offer(offer.id.serial, OfferOutcome::Accepted);
    }
    apply_conversions(state, agent, &draft);
    if accept.refuse_for > Period::ZERO {
        // What it has just reserved or created, it will want to see next.
        state.add_filter(place, draft.pool.without(&draft.converted).0, accept.refuse_for, now);
    }
    let newest_cycle = offers.iter().map(|offer| offer.cycle).max().unwrap_or_default();
    if !draft.launches.is_empty() {
        state.note_launch_from(newest_cycle, state.leaf_at(leaf).role, draft.launches.len());
    }
    let (framework, agent) =
        (state.framework_at(key).id().clone(), state.agent_at(agent).id().clone());
    let is_unrequested = offers.iter().any(|offer| offer.request.is_none());
    let start = |Launch { id, resources, labels, time_limit, run }| {
        let with_limit = |limit| TaskTerms { time_limit: Some(limit), ..TaskTerms::clone(&terms) };
        let terms = time_limit.map_or_else(|| terms.clone(), |limit| with_limit(limit).into());
        let run = run.zip(instance.clone()).map(|(run, instance)| {
            state.add_volume_folders(place.0, &resources);
            Box::new(state.new_run(run, terms.time_limit, instance))
        });
        let (framework, role, agent) = (framework.clone(), role.clone(), agent.clone());
        let receipt = Some(receipt);
        let task = Arc::new(Task {
            id,
            framework,
            role,
            agent,
            resources,
            labels,
            launched_at: now,
            terms,
            preemption: None,
            receipt,
            lost_at: None,
            run,
        });
        if is_unrequested {
            state.note_task(&task, now);
        }
        state.start_task(task.clone(), place);
        (task, state.agent_at(place.0).task_state())
    };
    let launched = draft.launches.into_iter().map(start).collect();
    Ok(launched)
}

/// Offers that are gone are ignored, so a decline is safe to repeat.
pub fn decline(
    state: &mut ClusterState,
    key: FrameworkKey,
    decline: &Decline,
    now: Time,
) -> Result<(), Error> {
    let offers = open_offers_of(state, key, &decline.offers)?;
    state.close_declined(&offers, OfferOutcome::Declined, decline.refuse_for, now);
    Ok(())
}

/// An operator's operations, for which as few offers as will do are rescinded.
pub fn operate(
    state: &mut ClusterState,
    id: &AgentId,
    operations: &[Operation],
) -> Result<(), Error> {
    check_new_reservations(state, operations)?;
    let key = state.agent_key(id)?;
    let steps = |state: &mut ClusterState| {
        let agent = state.agent_at(key);
        let in_use = volumes_in_use(agent);
        // Shared volumes that tasks hold are in the pool only to be refused by name.
        let free =
            agent.unheld().plus(&agent.total.only(|entry| in_use.iter().any(|held| held == entry)));
        let run =
            |pool| Draft::new(None, pool, agent.total.clone(), in_use.clone()).run(operations);
        let (draft, in_the_way) = with_fewest_offers(state, agent, &free, run)?;
        in_the_way
            .into_iter()
            .for_each(|serial| state.close_offer(serial, OfferOutcome::Rescinded));
        apply_conversions(state, key, &draft);
        state.rescind_for_reservations(&draft.converted);
        check_counts(state)
    };
    keeping_loans_backed(state, |state| state.atomically(steps))
}

/// Runs `attempt` on `free`, adding only the offers that it cannot do without. Returns its
/// result and those offers.
pub(super) fn with_fewest_offers<T>(
    state: &ClusterState,
    agent: &Agent,
    free: &Resources,
    attempt: impl Fn(Resources) -> Result<T, Error>,
) -> Result<(T, Vec<u64>), Error> {
    if let Ok(done) = attempt(free.clone()) {
        return Ok((done, Vec::new()));
    }
    let shared = |offer: &Offer| offer.resources.only(Entry::is_shared);
    let mut pool =
        state.offers_on(agent).fold(free.clone(), |pool, offer| pool.plus(&offer.resources));
    let mut done = attempt(pool.clone())?;
    let mut needed = Vec::new();
    for offer in state.offers_on(agent) {
        let smaller = pool.without(&offer.resources).0.plus(&shared(offer));
        match attempt(smaller.clone()) {
            Ok(without) => (done, pool) = (without, smaller),
            Err(_) => needed.push(offer.id.serial),
        }
    }
    Ok((done, needed))
}

fn apply_conversions(state: &mut ClusterState, agent: AgentKey, draft: &Draft) {
    if draft.converted.is_empty() {
        return;
    }
    let holds_destroyed = |offer: &&Offer| {
        offer.resources.iter().any(|entry| draft.destroyed.entries().contains(entry))
    };
    let stale: Vec<_> = state
        .offers_on(state.agent_at(agent))
        .filter(holds_destroyed)
        .map(|offer| offer.id.serial)
        .collect();
    stale.into_iter().for_each(|serial| state.close_offer(serial, OfferOutcome::Rescinded));
    state.convert_resources(agent, draft.total.clone());
    state.destroy_volume_folders(agent, &draft.destroyed);
}

/// Those of `ids` that are open, once each, oldest first.
fn open_offers_of(
    state: &ClusterState,
    framework: FrameworkKey,
    ids: &[OfferId],
) -> Result<Vec<Offer>, Error> {
    let mut offers: Vec<_> = ids.iter().filter_map(|id| state.offer(*id)).cloned().collect();
    if let Some(foreign) =
        offers.iter().find(|offer| state.leaf_at(offer.leaf).framework != framework)
    {
        let detail =
            format!("offer {} was made to another framework: answer only your own", foreign.id);
        return Err(Error::conflict("foreign_offer", detail).within("offers"));
    }
    offers.sort_by_key(|offer| offer.id);
    offers.dedup_by_key(|offer| offer.id);
    Ok(offers)
}

/// The terms that tasks get from `offers`. None may ask for more time than those allow.
fn terms_of(offers: &[Offer], accept: &Accept) -> Result<SharedTerms, Error> {
    let each = offers.iter().map(|offer| offer.terms.clone());
    let terms = each.reduce(|all, next| all.stricter(&next).into()).unwrap_or_default();
    let Some(limit) = terms.time_limit else { return Ok(terms) };
    match accept.launches().find(|(.., task)| task.time_limit > Some(limit)) {
        None => Ok(terms),
        Some((operation, index, _)) => Err(Error::invalid(
            format!("operations[{operation}].tasks[{index}].time_limit"),
            format!("the offer is for at most {limit}: lower it, or request a longer time_limit"),
        )),
    }
}

fn check_runs_tasks(agent: &Agent, accept: &Accept) -> Result<(), Error> {
    let mut with_commands = accept.launches().filter(|(.., task)| task.run.is_some());
    let Some((operation, index, _)) = with_commands.next().filter(|_| agent.spec.runner.is_none())
    else {
        return Ok(());
    };
    let detail = format!(
        "agent \"{}\" does not run tasks: start it with --run-tasks, or have offers only from \
         agents that do, with the constraint that \"runs_tasks\" exists",
        agent.id()
    );
    let field = format!("operations[{operation}].tasks[{index}].command");
    Err(Error::conflict("agent_runs_no_tasks", detail).within(field))
}

fn check_task_ids(
    state: &ClusterState,
    framework: FrameworkKey,
    accept: &Accept,
) -> Result<(), Error> {
    let mut seen = BTreeSet::new();
    for (operation, index, task) in accept.launches() {
        let field = || format!("operations[{operation}].tasks[{index}].id");
        if !seen.insert(&task.id) {
            return Err(Error::invalid(
                field(),
                format!("the id \"{}\" is given twice: give each task its own", task.id),
            ));
        }
        if state.framework_at(framework).uses_task_id(&task.id) {
            let detail = format!(
                "there is a task \"{}\" already: choose another id, or release it first",
                task.id
            );
            return Err(Error::conflict("task_exists", detail).within(field()));
        }
    }
    limits::TASKS.check(state.task_count() + seen.len()).map_err(Error::over_limit)
}

pub(super) fn volumes_in_use(agent: &Agent) -> Resources {
    let tasks = agent.has_shared_volumes.then(|| agent.tasks.iter()).into_iter().flatten();
    tasks.fold(Resources::NONE, |volumes, held| {
        volumes.plus(&held.task.resources.only(Entry::is_shared))
    })
}
