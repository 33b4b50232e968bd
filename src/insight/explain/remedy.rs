//! What would remove a reason. Where configuration can, a command makes the least change that
//! helps the tally's example.

use std::cmp::Reverse;

use super::limits::limits_of;
use super::obstacles::{Obstacles, has_cpus_and_mem};
use super::survey::Survey;
use super::tally::Tally;
use super::{Question, is_suppressed};
use crate::allocator::{Agent, ClusterState, Mode, Reason, RoleKey};
use crate::insight::minimum::{MinimumLevel, least_useful, minimum_of};
use crate::insight::words::{alternatives, amount, amounts, list};
use crate::insight::{Remedy, SHORT_TIMEOUT, SuggestedChange};
use crate::resources::{Amount, Bounds, Name, RoleName};

pub fn of(question: &Question, survey: &Survey, tally: &Tally) -> Remedy {
    let state = question.state;
    let mut change = SuggestedChange::default();
    let is_mesos =
        |case: &Obstacles| state.framework_at(case.candidate.framework).spec.mesos.is_some();
    let text = match (tally.code, tally.example) {
        (Reason::NoDemand, None) => return no_demand(question),
        (Reason::Suppressed, _) => return suppressed(question),
        (Reason::AgentInactive, case) => {
            return agent_inactive(case.map(|case| case.agent).or(tally.agents.first().copied()));
        }
        (Reason::InUse, _) => {
            return words("Wait for tasks to end, release some, or add agents");
        }
        (Reason::Claimed, _) => {
            return words(
                "Wait for those claims to start. A request may use what they keep if its time_limit \
                 ends before then",
            );
        }
        (Reason::OfferedElsewhere, _) => return offered_elsewhere(state),
        (Reason::ReservedElsewhere, _) => {
            return words(
                "Run the work under that role, or unreserve. A static reservation goes when the \
                 agent is declared without it",
            );
        }
        (Reason::Filtered, Some(case)) => return filtered(state, case),
        (Reason::BelowMinimum, Some(case)) => return below_minimum(state, case),
        (Reason::QuotaLimit, Some(case)) => raise_limits(state, case, &mut change),
        (Reason::QuotaHeadroom, Some(case)) => lower_guarantees(state, case, &mut change),
        (Reason::NoDemand, Some(case)) if is_mesos(case) => {
            return words(
                "If the scheduler can use them, give it the capability REVOCABLE_RESOURCES, \
                 SHARED_RESOURCES or RESERVATION_REFINEMENT",
            );
        }
        (Reason::Constraints, Some(case)) if is_mesos(case) && !is_usable_by_mesos(state, case) => {
            return words(
                "A Mesos framework is offered only agents that run with --run-tasks, and those with \
                 gpus only if it has the capability GPU_RESOURCES",
            );
        }
        (Reason::NoDemand, Some(case)) => {
            change.take_revocable(state.framework_at(case.candidate.framework));
            "If the framework can bear to lose them, have it ask for them".into()
        }
        (Reason::Constraints, Some(case)) if case.ruled_out_by_request().is_some() => {
            return words(
                "Give agents the attributes that it asks for, or ask again without the constraints",
            );
        }
        (Reason::Constraints, Some(case)) => {
            let framework = state.framework_at(case.candidate.framework);
            if framework.id().runs_jobs() {
                return words("To have jobs run there, start those agents with --run-tasks");
            }
            change.drop_constraints(framework, &case.candidate.role_name);
            "Give agents the attributes that it asks for, or drop the constraints".into()
        }
        _ if survey.open.count > 0 => {
            return words("None is needed: the scheduler has only to accept");
        }
        _ => return words("None is needed: offers are made in fair order"),
    };
    Remedy::new(text, change.command())
}

fn is_usable_by_mesos(state: &ClusterState, case: &Obstacles) -> bool {
    state.framework_at(case.candidate.framework).capabilities().narrow(None).allow(&case.agent.spec)
}

fn words(text: impl Into<String>) -> Remedy {
    Remedy::new(text, None)
}

fn no_demand(&Question { state, subject, leaves, .. }: &Question) -> Remedy {
    let framework = subject.framework.as_ref().and_then(|id| state.framework(id).ok());
    match (framework, &subject.role) {
        _ if leaves.iter().any(|leaf| state.leaf_at(*leaf).subscribed) => {
            words("Restart the scheduler. Offers resume at its next call")
        }
        (Some(framework), Some(role)) => {
            let mut change = SuggestedChange::default();
            change.add_role(framework, role);
            Remedy::new("Give it the role", change.command())
        }
        (Some(_), None) => words("Have the scheduler register with a role"),
        (None, Some(_)) => words("Start a scheduler in that role"),
        (None, None) => words("Start a scheduler"),
    }
}

fn suppressed(&Question { state, leaves, .. }: &Question) -> Remedy {
    let command = leaves.iter().find(|leaf| is_suppressed(state, **leaf)).and_then(|leaf| {
        let (leaf, mut change) = (state.leaf_at(*leaf), SuggestedChange::default());
        change.unsuppress(state.framework_at(leaf.framework), &state.role_at(leaf.role).name);
        change.command()
    });
    Remedy::new("When it has work, the scheduler should put a request, or revive offers", command)
}

fn agent_inactive(agent: Option<&Agent>) -> Remedy {
    let mut change = SuggestedChange::default();
    match agent {
        Some(agent) if agent.reachable && agent.spec.mode != Mode::Active => {
            change.activate(agent.id());
            Remedy::new("Put the agent back in service", change.command())
        }
        Some(agent) if agent.is_open => Remedy::new(
            "Ask for less time, wait until the agent is back, or call off its drain",
            shlex::try_quote(agent.id().as_str()).ok().map(|id| {
                format!("offerd undrain {}{id}", if id.starts_with('-') { "-- " } else { "" })
            }),
        ),
        _ => words("Check the machine, and restart its agent. It returns at its next heartbeat"),
    }
}

fn offered_elsewhere(state: &ClusterState) -> Remedy {
    let shorten = Some(format!("offerd policy set offer_timeout={SHORT_TIMEOUT}"));
    match state.config().policy.offer_timeout {
        None => Remedy::new("Offers never expire. Take unanswered ones back", shorten),
        Some(timeout) => {
            let wait = format!("Wait for the answers: offers expire after {timeout}");
            match timeout > SHORT_TIMEOUT {
                true => Remedy::new(
                    format!("{wait}. If a framework sits on them, shorten that"),
                    shorten,
                ),
                false => words(wait),
            }
        }
    }
}

/// Ending a suppression clears filters, and an operator can do that with change documents.
fn filtered(state: &ClusterState, case: &Obstacles) -> Remedy {
    if !case.candidate.takes_unrequested {
        return words(
            "Wait, or have the scheduler put its request again, which clears its filters",
        );
    }
    let (framework, role) =
        (state.framework_at(case.candidate.framework), &case.candidate.role_name);
    let (mut off, mut on) = (SuggestedChange::default(), SuggestedChange::default());
    off.suppress(framework, std::slice::from_ref(role));
    on.unsuppress(framework, role);
    let command = off.command().zip(on.command()).map(|(off, on)| format!("{off} && {on}"));
    Remedy::new("Wait, or clear the filters: suppress its offers and revive them", command)
}

fn below_minimum(state: &ClusterState, case: &Obstacles) -> Remedy {
    if case.request.is_some() {
        return words(format!("Ask for less, or add an agent that has {}", amounts(&case.needed)));
    }
    let Obstacles { agent, candidate, .. } = case;
    // The minimum is checked after chopping.
    let pool = case.pool(state);
    let freed = pool.plain().less(&case.free.plain());
    let room = candidate.quotas_for_any(state, None).room(candidate.role, &pool, &freed);
    let allowed = room.by_limits.lesser(&room.by_headroom);
    let piece = if allowed.covers(&case.needed) { &allowed } else { pool.sum() };
    let lowered = |alternative: &Bounds| -> Bounds {
        let essentials = case.needed.names().map(|name| (name, least_useful(name))).collect();
        let wanted = alternative.quantities().greater(&essentials).lesser(piece);
        wanted.iter().collect()
    };
    let kept = candidate.minimum.alternatives();
    let nearest = kept.iter().min_by_key(|one| one.quantities().less(piece).names().count());
    let Some(lower) = minimum_of(kept.iter().cloned().chain(nearest.map(lowered))) else {
        return words("Lower that minimum, or add a larger agent");
    };
    // What suits one framework must not let lopsided offers in for everybody.
    let is_balanced = lower
        .alternatives()
        .iter()
        .all(|one| kept.contains(one) || has_cpus_and_mem(one.quantities()));
    let level = match is_balanced {
        true => MinimumLevel::of(state, candidate),
        false => {
            let framework = state.framework_at(candidate.framework).id().clone();
            MinimumLevel::FrameworkRole(framework, candidate.role_name.clone())
        }
    };
    let otherwise = match candidate.minimum.is_met_by(agent.total.sum()) {
        true => "Wait for more to come free",
        false => "Add a larger agent",
    };
    let text = format!("{otherwise}, or lower the minimum of {level} to {}", alternatives(&lower));
    let mut change = SuggestedChange::default();
    change.set_minimum(&level, lower);
    Remedy::new(text, change.command())
}

/// What quota should let the case have of `name`: its request, or else what is free.
fn wanted(case: &Obstacles, name: &Name) -> Amount {
    let needed = case.needed.get(name);
    if case.request.is_some() { needed } else { needed.max(case.free.sum().get(name)) }
}

fn raise_limits(state: &ClusterState, case: &Obstacles, change: &mut SuggestedChange) -> String {
    let mut raised = Vec::new();
    for name in case.over(Reason::QuotaLimit).names() {
        let limits = limits_of(state, case.candidate.role, name);
        for limit in limits.filter(|limit| limit.room < case.needed.get(name)) {
            let enough = rounded_up(name, limit.consumed + limit.set_aside + wanted(case, name));
            change.set_limit(&limit.role.name, name, enough);
            raised.push(format!("of role \"{}\" to {}", limit.role.name, amount(name, enough)));
        }
    }
    let raised = list(raised, "and");
    let could_ever_fit = case.over(Reason::QuotaLimit).names().all(|name| {
        limits_of(state, case.candidate.role, name).all(|it| it.amount >= case.needed.get(name))
    });
    match could_ever_fit {
        true => format!("Wait for tasks under the limit to end, or raise the limit {raised}"),
        false => format!("Raise the limit {raised}"),
    }
}

fn rounded_up(name: &Name, amount: Amount) -> Amount {
    let units = amount.units() + u128::from(amount.as_whole().is_none());
    Amount::whole(if name.is_bytes() && units > 1024 {
        units.next_multiple_of(1024)
    } else {
        units
    })
}

fn lower_guarantees(
    state: &ClusterState,
    case: &Obstacles,
    change: &mut SuggestedChange,
) -> String {
    let (tree, own) = (state.role_tree(), &case.candidate.role_name);
    for name in case.over(Reason::QuotaHeadroom).names() {
        let path = tree.path(case.candidate.role).map(|(_, role)| role.unmet_guarantee().get(name));
        let own_due = path.fold(Amount::ZERO, |sum, due| sum + due);
        let spare = state.totals().headroom.get(name) + own_due;
        let enough = rounded_up(name, wanted(case, name));
        let excess = (tree.guarantee_sums.owed_below.get(name) + enough).less(spare);
        // With enough in the cluster, it is kept here only because the gpus beside it are owed.
        let (name, excess) = match excess.is_zero() {
            true => (&Name::GPUS, tree.owed_with_gpus.get(&Name::GPUS)),
            false => (name, excess),
        };
        Lowering { state, own, name, change }.owe_less(&tree.top, excess);
    }
    "Add agents, or lower a guarantee that is not being used".into()
}

/// Lowers guarantees of one resource, but for what the role `own` may draw on.
struct Lowering<'a> {
    state: &'a ClusterState,
    own: &'a RoleName,
    name: &'a Name,
    change: &'a mut SuggestedChange,
}

impl Lowering<'_> {
    /// Makes `siblings` owed up to `amount` less, the largest debt first. Returns how much less.
    fn owe_less(&mut self, siblings: &[RoleKey], amount: Amount) -> Amount {
        let (state, name) = (self.state, self.name);
        let roles = siblings.iter().map(|key| state.role_at(*key));
        let mut roles: Vec<_> =
            roles.filter_map(|it| Some((it, it.guarantee_sums.as_ref()?))).collect();
        roles.sort_by_key(|(_, sums)| Reverse(sums.owed.get(name)));
        let mut left = amount;
        for (role, sums) in roles {
            let (owed, mut cut) = (sums.owed.get(name), left.min(sums.owed.get(name)));
            if cut.is_zero() {
                break;
            }
            match self.own.is_within(&role.name) {
                true => cut = self.owe_less(&role.children, cut),
                false => {
                    self.owe_less(&role.children, sums.owed_below.get(name).less(owed.less(cut)));
                }
            }
            let lowered = role.consumed().get(name) + owed.less(cut);
            let guarantee = role.quota.as_ref().and_then(|quota| quota.guarantees.get(name));
            if guarantee.is_some_and(|guarantee| guarantee > lowered) {
                self.change.set_guarantee(&role.name, name, lowered);
            }
            left = left.less(cut);
        }
        amount.less(left)
    }
}
