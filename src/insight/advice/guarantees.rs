//! `idle_guarantee` and `guarantees_exceed_capacity`.

use rustc_hash::FxHashSet;

use super::responses::is_idle_decliner;
use super::{Finding, FindingCode, SuggestedChange};
use crate::allocator::{ClusterState, Ground, Role, RoleKey, Stage};
use crate::insight::candidate_sample::CandidateSample;
use crate::insight::words::{amounts, named};
use crate::insight::{dominant_share, heaviest};
use crate::resources::{Amount, Name, Quantities};

/// One finding for each topmost role that has no use for its guarantee while others go short.
pub fn idle(state: &ClusterState, candidates: &CandidateSample) -> Vec<Finding> {
    let tree = state.role_tree();
    if tree.guarantee_sums.owed_below.is_empty() {
        return Vec::new();
    }
    let eager = candidates.candidates().iter().filter(|candidate| {
        let leaf = state.leaf_at(candidate.leaf);
        !is_idle_decliner(leaf) || leaf.requests > 0
    });
    let eager: FxHashSet<_> = eager.map(|candidate| candidate.role).collect();
    let busy: FxHashSet<_> =
        eager.iter().flat_map(|role| tree.path(*role)).map(|(key, _)| key).collect();
    let open = state.agents_unordered().filter(|agent| agent.is_open);
    let largest = open.fold(Quantities::NONE, |most, agent| most.greater(&agent.free.plain()));
    let cuts: Vec<_> =
        eager.iter().map(|role| (*role, kept_from(state, *role, &largest))).collect();
    let kept = cuts.iter().fold(Quantities::NONE, |most, (_, cut)| most.greater(cut));
    let waiting = cuts.iter().filter(|(_, cut)| !cut.is_empty());
    let above_waiting = waiting.clone().flat_map(|(role, _)| tree.path(*role));
    let above_waiting: FxHashSet<_> = above_waiting.map(|(key, _)| key).collect();
    let waiting = heaviest(waiting.map(|(role, _)| (&state.role_at(*role).name, 1.0)));

    let siblings = busy.iter().flat_map(|role| state.role_at(*role).children.iter());
    let idle = tree.top.iter().chain(siblings).filter(|role| !busy.contains(role));
    let unused = |role: &Role| {
        let owed = role
            .guarantee_sums
            .as_ref()
            .map(|sums| sums.owed.less(&sums.lent).only(|name| kept.has(name)));
        owed.filter(|owed| !owed.is_empty())
    };
    let idle = idle.filter_map(|key| {
        let role = state.role_at(*key);
        Some(((&role.name, *key), dominant_share(state, &unused(role)?)))
    });
    let finding = |(_, key): (_, RoleKey)| {
        let unused = unused(state.role_at(key)).unwrap_or_default();
        let mut change = SuggestedChange::to("lend an idle guarantee");
        // Or an ancestor would go on keeping it from those who wait outside its subtree.
        let ancestors = tree.path(key).skip(1).take_while(|(key, _)| !above_waiting.contains(key));
        let keepers = tree.subtree(key).chain(ancestors.map(|(_, role)| role));
        let keepers = keepers.filter(|role| role.guarantee().overlaps(&unused) && !role.lends());
        keepers.for_each(|role| change.lend(&role.name));
        change.add_ground(&state.config().policy.reclaim, Ground::Guarantee);
        let owed = tree.subtree(key).map(|role| (&role.name, role.unmet_guarantee()));
        let owed = owed.filter(|(_, owed)| owed.overlaps(&unused));
        let roles = heaviest(owed.map(|(role, owed)| (role, dominant_share(state, &owed))));
        Finding {
            code: FindingCode::IdleGuarantee,
            observed: format!(
                "A guarantee of {} for {} is neither used nor asked for, and offers to {} are \
                 cut to keep it free.",
                amounts(&unused),
                named("role", &roles),
                named("role", &waiting)
            ),
            meaning: "A guarantee that is not lent is kept free whether or not its role has work."
                .into(),
            remedy:
                "Unless the role must be able to start at once, lend it. Only preemptible work \
                     can borrow, and is preempted when the role puts a request"
                    .into(),
            roles: roles.into_iter().cloned().collect(),
            frameworks: Vec::new(),
            change: Some(change),
        }
    };
    heaviest(idle).into_iter().map(finding).collect()
}

/// What headroom would cut from an offer to `role` of the `largest` amounts free on any one agent.
fn kept_from(state: &ClusterState, role: RoleKey, largest: &Quantities) -> Quantities {
    let allowance = state.quotas().allowance(role, largest, Stage::Guarantee);
    allowance.kept_as_headroom
}

pub fn above_capacity(state: &ClusterState) -> Option<Finding> {
    let (promised, capacity) =
        (&state.role_tree().guarantee_sums.promised_below, &state.totals().capacity);
    let short = promised.less(capacity);
    if short.is_empty() || state.agent_count() == 0 {
        return None;
    }
    let mut change = SuggestedChange::to("scale guarantees down to capacity");
    let mut shares = Vec::new();
    for (role, quota) in &state.config().quotas {
        for (name, amount) in
            quota.guarantees.quantities().iter().filter(|(name, _)| short.has(name))
        {
            let scaled = amount.scaled(capacity.get(name), promised.get(name));
            let is_counted = [Name::GPUS, Name::PORTS].contains(name);
            change.set_guarantee(
                role,
                name,
                if is_counted { Amount::whole(scaled.units()) } else { scaled },
            );
            shares.push((role, amount.to_f64() / promised.get(name).to_f64()));
        }
    }
    let of_short = |amounts: &Quantities| amounts.only(|name| short.has(name));
    Some(Finding {
        code: FindingCode::GuaranteesExceedCapacity,
        observed: format!(
            "Guarantees add up to {}, but the active agents have {}: {} too little.",
            amounts(&of_short(promised)),
            amounts(&of_short(capacity)),
            amounts(&short)
        ),
        meaning: "Agents were lost or taken out of service, or a guarantee was forced. Guarantees \
                  are served in fair order as far as they go, and roles without one get none of \
                  these resources."
            .into(),
        remedy: "Bring agents back or add some. If the loss is for good, scale all the guarantees \
                 down in proportion"
            .into(),
        roles: heaviest(shares).into_iter().cloned().collect(),
        frameworks: Vec::new(),
        change: Some(change),
    })
}
