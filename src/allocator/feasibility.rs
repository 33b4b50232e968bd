//! Telling that a request could not be met even on an idle cluster.

use super::{Agent, ClusterState, Constraints, Places, RUNS_TASKS, RequestSpec};
use crate::resources::{Bounds, Quantities, words};

/// Why not, if a limit rules out each of the request's alternatives, or no agent that there is now
/// could hold one even when empty. A gang must fit whole. `also` are the framework's constraints.
/// It may look at every agent.
pub fn why_never(
    state: &ClusterState,
    request: &RequestSpec,
    also: Option<&Constraints>,
) -> Option<String> {
    let shapes = request.alternatives.alternatives();
    let (mut within_limits, mut over_limits) = (Vec::new(), Vec::new());
    for shape in shapes {
        match over_limit(state, request, shape) {
            Some(why) => over_limits.push(why),
            None => within_limits.push(shape),
        }
    }
    if within_limits.is_empty() {
        return over_limits.into_iter().next();
    }
    let is_allowed =
        |agent: &&Agent| request.allows(&agent.spec) && also.is_none_or(|it| it.allow(&agent.spec));
    let mut largest = None::<Quantities>;
    for agent in state.agents_unordered().filter(is_allowed) {
        let total = agent.total.usable_for_claim(&request.role);
        if within_limits.iter().any(|shape| shape.is_met_by(total.sum())) {
            return too_few_places(state, request, &within_limits, is_allowed);
        }
        largest = Some(largest.unwrap_or_default().greater(total.sum()));
    }
    let Some(largest) = largest else {
        let has_agents = state.agent_count() > 0;
        return has_agents.then(|| "No agent meets its constraints.".into());
    };
    let wanted = within_limits.iter().map(|shape| words::amounts(shape.quantities()));
    let largest = largest.only(|name| within_limits.iter().any(|it| it.get(name).is_some()));
    let cause = match within_limits.iter().any(|shape| shape.is_met_by(&largest)) {
        true => "none has all of that".into(),
        false => format!(
            "the most that one has for role \"{}\" is {}",
            request.role,
            words::amounts(&largest)
        ),
    };
    let which = match (&request.constraints, also) {
        (None, None) => "",
        (None, Some(only)) if only.attributes().eq([RUNS_TASKS]) => " that runs tasks",
        _ => " that meets its constraints",
    };
    Some(format!(
        "No agent{which} could hold {}, even when empty: {cause}.",
        words::list(wanted, "or")
    ))
}

/// For a request of which one member could be placed.
fn too_few_places(
    state: &ClusterState,
    request: &RequestSpec,
    shapes: &[&Bounds],
    is_allowed: impl Fn(&&Agent) -> bool,
) -> Option<String> {
    if !request.terms.gang {
        return None;
    }
    let room_on = |agent: &Agent| match is_allowed(&agent) {
        true => agent.total.usable_for_claim(&request.role).sum().clone(),
        false => Quantities::NONE,
    };
    let places_for = |shape: &&Bounds| Places::count(state, (request, shape.quantities()), room_on);
    let most = shapes.iter().map(places_for).max().filter(|most| *most < request.count)?;
    let which = request.terms.same_attribute.as_ref();
    Some(format!(
        "The agents{} could hold only {most} of its {} members, even when empty.",
        which.map(|name| format!(" with one value of \"{name}\"")).unwrap_or_default(),
        request.count
    ))
}

/// A role's own reservations are its to use whatever its limit, so they are allowed for.
fn over_limit(state: &ClusterState, request: &RequestSpec, shape: &Bounds) -> Option<String> {
    let asked = shape.quantities().repeated(request.members());
    let roles = std::iter::successors(Some(request.role.clone()), |role| role.parent());
    roles.into_iter().find_map(|role| {
        let (quota, reserved) =
            (state.config().quotas.get(&role)?, &state.role(&role).ok()?.reserved);
        let mut limits = quota.limits.iter();
        let (name, limit) =
            limits.find(|(name, limit)| asked.get(name) > reserved.get(name).max(*limit))?;
        let (limit, asked) = (words::amount(name, limit), words::amount(name, asked.get(name)));
        Some(format!("Role \"{role}\" is limited to {limit}, which rules out {asked}."))
    })
}
