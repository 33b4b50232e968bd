//! Why one agent's resources were left free. Each amount goes under one reason: a quota cut first,
//! then whatever stopped the framework that got furthest.

use crate::allocator::cycle::Candidate;
use crate::allocator::cycle::demand::{Demand, Wants};
use crate::allocator::{Agent, ClusterState, GpuReserve, Reason, Stage, Withheld};
use crate::resources::{Bounds, Quantities, RoleName};

/// What the reasons of an agent without filters or reservations rest on.
#[derive(Default)]
pub struct Grounds {
    /// By scope.
    pub interests: Vec<Option<Interest>>,
    /// The reason for an agent that no want allows, and what is kept beside gpus.
    pub cluster_wide: (Option<Reason>, Option<GpuReserve>),
}

/// The wants that have the same constraints, and the least that quota allows any of them. Only the
/// names that it could cut on some agent are bounded.
#[derive(PartialEq)]
pub struct Interest {
    pub revocable: bool,
    pub by_limits: Bounds,
    pub by_limits_and_headroom: Bounds,
}

impl Grounds {
    pub fn assess(
        &self,
        state: &ClusterState,
        demand: &Demand,
        agent: &Agent,
        withheld: &mut Withheld,
    ) {
        if !agent.is_open {
            return withheld.add(Reason::AgentInactive, agent.free.sum());
        }
        let plain = agent.free.plain();
        let revocable = agent.free.unreserved().less(&plain);
        let (mut by_limits, mut uncut) = (Quantities::clone(&plain), Quantities::clone(&plain));
        let (mut is_wanted, mut takes_revocable) = (false, false);
        // Without quota or revocable resources, a second scope has nothing to add.
        let is_one_enough = state.config().quotas.is_empty() && revocable.is_empty();
        demand.scopes.any_near(&agent.spec, |id| {
            let interest = self.interests.get(id).and_then(Option::as_ref);
            let Some(interest) = interest.filter(|_| demand.scopes.allows(id, &agent.spec)) else {
                return false;
            };
            is_wanted = true;
            if !is_one_enough {
                interest.by_limits.lower(&mut by_limits);
                interest.by_limits_and_headroom.lower(&mut uncut);
                takes_revocable |= interest.revocable;
            }
            is_one_enough
        });
        if !is_wanted {
            return withheld.add(self.cluster_wide.0.unwrap_or(Reason::NoDemand), agent.free.sum());
        }
        if let Some(reserve) = &self.cluster_wide.1 {
            uncut = uncut.lesser(&plain.less(&reserve.kept_of(&plain)));
        }
        withheld.add(Reason::QuotaLimit, &plain.less(&by_limits));
        withheld.add(Reason::QuotaHeadroom, &by_limits.less(&uncut));
        if !uncut.is_empty() {
            withheld.add(last_obstacle(state, demand, agent, |_| true), &uncut);
        }
        if !revocable.is_empty() {
            let obstacle = || last_obstacle(state, demand, agent, |candidate| candidate.revocable);
            withheld.add(if takes_revocable { obstacle() } else { Reason::NoDemand }, &revocable);
        }
        if !agent.free.is_simple() {
            for owner in agent.reservation_owners() {
                assess_reservation(state, demand, agent, owner, withheld);
            }
        }
    }
}

fn assess_reservation(
    state: &ClusterState,
    demand: &Demand,
    agent: &Agent,
    owner: &RoleName,
    withheld: &mut Withheld,
) {
    let reserved = agent.free.only(|entry| entry.reserved_to() == Some(owner));
    let allows_agent = |wants: &&Wants| {
        wants.all().any(|id| demand.scopes.allows(demand.want(id).scope, &agent.spec))
    };
    let role = state.role_tree().table.key(owner);
    let Some(wants) = role.and_then(|role| demand.under(state, role).find(allows_agent)) else {
        return withheld.add(Reason::ReservedElsewhere, reserved.sum());
    };
    let portion = wants.candidate.chop(&state.quotas(), &reserved, Stage::Surplus);
    let cut: Quantities = portion.and_then(|it| it.chopped).unwrap_or_default().quota_limit;
    let obstacle = last_obstacle(state, demand, agent, |it| it.role_name.is_within(owner));
    withheld.add(obstacle, &reserved.sum().less(&cut));
    withheld.add(Reason::QuotaLimit, &cut);
}

/// For resources that some leaf could use, and quota did not cut: a filter, or else their size.
fn last_obstacle(
    state: &ClusterState,
    demand: &Demand,
    agent: &Agent,
    could_use: impl Fn(&Candidate) -> bool,
) -> Reason {
    let with_filters = agent.filtered_leaves().filter_map(|leaf| demand.of_leaf(leaf));
    let mut candidates = with_filters.map(|wants| &wants.candidate).filter(|it| could_use(it));
    let is_filtered = |candidate: &Candidate| {
        candidate.best_offer(state, agent).is_err_and(|miss| miss.reason == Reason::Filtered)
    };
    if candidates.any(is_filtered) { Reason::Filtered } else { Reason::BelowMinimum }
}
