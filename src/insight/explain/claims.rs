//! The reasons that are about a request as a whole: its claim, its gang, and what it cannot preempt.

use super::{Cause, Question};
use crate::allocator::{
    Agent, Candidate, ClusterState, PlacedClaim, Places, Reason, Request, RequestName, RequestSpec,
    Spared, Stage, is_overdue, spared_from, victims_left,
};
use crate::insight::Remedy;
use crate::insight::words::{amounts, asker, capitalised, count, list};
use crate::resources::Quantities;

/// Each costs a pass over the agents.
const GANGS_TRIED: usize = 8;
/// Whose tasks are looked at for `no_victims`.
const AGENTS_SAMPLED: usize = 2000;

/// Why a gang cannot start now.
pub enum Misfit {
    /// There are only so many.
    Places(u32),
    /// It allows only this much.
    Quota(Quantities),
}

type Named<'a> = (&'a RequestName, &'a Request);

/// `claim_pending` and `gang_does_not_fit`, which go before all else, and `no_victims`.
pub fn causes(question: &Question) -> (Vec<Cause>, Option<Cause>) {
    let Question { state, subject, leaves, .. } = *question;
    if !subject.names_a_taker() {
        return (Vec::new(), None);
    }
    let mut requests = Vec::new();
    for &leaf in leaves.iter().filter(|leaf| state.leaf_at(**leaf).requests > 0) {
        let framework = state.framework_at(state.leaf_at(leaf).framework);
        let waits =
            |(_, it): &Named| it.leaf == leaf && it.outstanding() > 0 && framework.reachable;
        requests.extend(framework.requests.iter().map(|(name, it)| (name, &**it)).filter(waits));
    }
    requests.sort_by_key(|(_, request)| request.age());
    let claim = requests.iter().find_map(|request| claim_pending(question, *request));
    let gangs = requests.iter().filter(|(_, it)| it.spec.terms.gang && it.claimed == 0);
    let gang = gangs.take(GANGS_TRIED).find_map(|request| gang_does_not_fit(state, *request));
    let could_preempt = |request: &&Named| {
        state.claims_from(&request.1.spec).is_some_and(|due| due <= question.now)
            && claims_of(state, **request).all(|placed| placed.claim.ground().is_none())
    };
    let is_on = !state.config().policy.reclaim.grounds.is_empty();
    let first = requests.iter().find(could_preempt).filter(|_| is_on);
    (claim.into_iter().chain(gang).collect(), first.and_then(|it| no_victims(question, *it)))
}

/// `None` if it fits, or is no gang.
pub fn gang_misfit(
    state: &ClusterState,
    candidate: &Candidate,
    spec: &RequestSpec,
) -> Option<Misfit> {
    let misfit = |need: &Quantities| {
        let places = Places::count(state, (spec, need), |agent| {
            candidate.room_on(state, agent, spec, &agent.free)
        });
        if places < spec.count {
            return Some(Misfit::Places(places));
        }
        let (all, quotas) = (need.repeated(spec.count), candidate.quotas_for(state, spec));
        let allowed =
            quotas.allowance(candidate.role, &all, Stage::Guarantee).by_limits_and_headroom;
        let mut path = state.role_tree().path(candidate.role);
        let has_reservations = path.any(|(_, role)| !role.reserved.is_empty());
        (!allowed.covers(&all) && !has_reservations).then_some(Misfit::Quota(allowed))
    };
    let each = spec.shapes().filter(|_| spec.terms.gang).map(misfit);
    each.collect::<Option<Vec<_>>>()?.into_iter().next()
}

fn claims_of<'a>(
    state: &'a ClusterState,
    (name, request): Named,
) -> impl Iterator<Item = &'a PlacedClaim> + use<'a> {
    state.claims_of(state.leaf_at(request.leaf).framework, name)
}

/// About the claim that starts first.
fn claim_pending(&Question { state, now, .. }: &Question, request: Named) -> Option<Cause> {
    let first = claims_of(state, request)
        .min_by_key(|it| (it.estimated_start.is_none(), it.estimated_start))?;
    let place = match &first.places[..] {
        [(only, _)] => format!("agent \"{}\"", state.agent_at(*only).id()),
        many => count(many.len(), "agent"),
    };
    let (rank, role) = (first.claim.rank(), state.leaf_at(first.leaf).role);
    let mut agents = first.places.iter().map(|(agent, _)| state.agent_at(*agent));
    let victims: Vec<_> = victims_left(state, first).collect();
    let awaited = if !victims.is_empty() {
        format!("{} to stop", count(victims.len(), "preempted task"))
    } else if state.quotas().is_over_limit(role, &first.claim.shape) {
        "tasks to end under its role's limit".into()
    } else if agents.any(|agent| !agent.claimed_before(rank).is_empty()) {
        "tasks there to end, and for the claims ahead of it".into()
    } else {
        "tasks there to end".into()
    };
    let (when, remedy) = match first.estimated_start {
        Some(start) => (format!("It should start by {}.", start.max(now)), "None is needed"),
        None if victims.iter().any(|task| is_overdue(task, now)) => (
            "Some are overdue, so it may look elsewhere.".into(),
            "Have their framework release them. Advice names it",
        ),
        None => (
            "There is no telling when, since not all that is in its way has a time limit.".into(),
            "Wait, or add agents. With a time_limit on tasks, a start can be estimated",
        ),
    };
    let what = amounts(&first.claim.quantities());
    let message = format!("has a claim for {what} on {place}, and waits for {awaited}. {when}");
    let all = claims_of(state, request)
        .fold(Quantities::NONE, |sum, it| sum.plus(&it.claim.quantities()));
    let mut agents: Vec<_> = claims_of(state, request).flat_map(|it| &it.claim.agents).collect();
    agents.sort_unstable();
    agents.dedup();
    let cause = about(state, request, Reason::ClaimPending, (&message, remedy));
    Some(Cause { agents: agents.len(), quantities: all, ..cause })
}

fn gang_does_not_fit(state: &ClusterState, request: Named) -> Option<Cause> {
    let (spec, policy) = (&request.1.spec, &state.config().policy);
    let (shape, candidate) = (spec.shapes().next()?, Candidate::of(state, policy, request.1.leaf));
    let lack = match (gang_misfit(state, &candidate, spec)?, &spec.terms.same_attribute) {
        (Misfit::Places(places), None) => format!("there is room for {places}"),
        (Misfit::Places(places), Some(name)) => {
            format!("agents with one value of \"{name}\" have room for {places}")
        }
        (Misfit::Quota(allowed), _) => format!("quota allows {}", allowed.times_covering(shape)),
    };
    let message = format!("is a gang of {}, each with {}, and {lack}.", spec.count, amounts(shape));
    let remedy = match state.claims_from(spec) {
        Some(due) if due > state.now() => format!("Wait: from {due} it may claim its places"),
        Some(_) => "Wait for tasks to end, ask for fewer members, or add agents".into(),
        None => {
            "Ask for fewer members, add agents, or set claim_after to keep places for it".into()
        }
    };
    let cause = about(state, request, Reason::GangDoesNotFit, (&message, &remedy));
    Some(Cause { quantities: shape.repeated(spec.count), ..cause })
}

fn no_victims(&Question { state, agents, .. }: &Question, request: Named) -> Option<Cause> {
    let spec = &request.1.spec;
    let candidate = Candidate::of(state, &state.config().policy, request.1.leaf);
    let could_hold_it = |agent: &&Agent| {
        let room = candidate.room_on(state, agent, spec, &agent.total);
        spec.shapes().any(|shape| room.covers(shape))
    };
    let possible: Vec<_> = agents.iter().copied().filter(could_hold_it).collect();
    let can_be_offered = |agent: &&Agent| {
        let mut shapes = spec.alternatives.alternatives().iter();
        shapes.any(|shape| candidate.offer_of_shape(state, agent, request, shape).is_ok())
    };
    if !spec.terms.gang && possible.iter().any(can_be_offered) {
        return None;
    }
    let sample = possible.iter().copied().step_by(possible.len().div_ceil(AGENTS_SAMPLED).max(1));
    let sampled = sample.len();
    let Spared { not_preemptible, too_young, within_share } = spared_from(state, request.1, sample);
    let parts = [
        (&not_preemptible, "is not preemptible"),
        (&too_young, "has not run for min_run_time"),
        (&within_share, "is protected by its role's share or guarantee, or by its priority"),
    ];
    let parts = parts.into_iter().filter(|(held, _)| !held.is_empty());
    let quantities = parts.clone().fold(Quantities::NONE, |sum, (held, _)| sum.plus(held));
    let parts =
        list(parts.map(|(held, why)| format!("work that holds {} {why}", amounts(held))), "and");
    let scope = match sampled == possible.len() {
        true => "on the agents that could hold it".into(),
        false => format!("on a sample of {sampled} agents that could hold it"),
    };
    let remedy = match (not_preemptible.is_empty(), too_young.is_empty()) {
        (_, false) => "Wait for those tasks to reach min_run_time",
        (false, _) => "Wait for tasks to end, or make their roles preemptible",
        _ => "Wait for tasks to end, or give its role more weight or a guarantee",
    };
    let message = format!("cannot preempt its way in: {scope}, {parts}.");
    let cause = about(state, request, Reason::NoVictims, (&message, remedy));
    (!quantities.is_empty()).then_some(Cause { agents: sampled, quantities, ..cause })
}

/// `message` goes on from the request's name.
fn about(
    state: &ClusterState,
    (name, request): Named,
    code: Reason,
    (message, remedy): (&str, &str),
) -> Cause {
    let framework = state.framework_at(state.leaf_at(request.leaf).framework).id();
    Cause {
        code,
        agents: 0,
        quantities: Quantities::NONE,
        roles: vec![request.spec.role.clone()],
        frameworks: vec![framework.clone()],
        blocked_with: Vec::new(),
        message: capitalised(&format!("{} {message}", asker(framework, Some(name)))),
        remedy: Remedy::new(remedy, None),
    }
}
