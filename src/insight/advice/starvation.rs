//! `starved_role`: a role wants offers, has far less than its due, and gets none.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finding, FindingCode, SuggestedChange};
use crate::allocator::{Agent, ClusterState, Ground, Reason, Role, RoleKey, Time, Usage};
use crate::insight::candidate_sample::CandidateSample;
use crate::insight::explain::{Cause, Subject, explain_on};
use crate::insight::words::amounts;
use crate::insight::{MOST_NAMED, dominant_share, heaviest};
use crate::resources::{Name, RoleName};

/// Timed or requested cycles without a usable offer.
const PATIENCE: u64 = 5;
/// The cause is looked for on a sample of the agents, since there may be many roles to look at.
const AGENTS_SAMPLED: usize = 2000;
const TASKS_SAMPLED: usize = 10_000;

pub fn find(state: &ClusterState, candidates: &CandidateSample, now: Time) -> Vec<Finding> {
    let mut waits = BTreeMap::<RoleKey, u64>::new();
    for candidate in candidates.candidates() {
        let leaf = state.leaf_at(candidate.leaf);
        let is_served = leaf.usage.offered().has(&Name::CPUS);
        let waited =
            if is_served { 0 } else { state.cycles().ticks - leaf.responses.waiting_since };
        waits
            .entry(candidate.role)
            .and_modify(|least| *least = waited.min(*least))
            .or_insert(waited);
    }
    let rivals = Rivals::of(state, waits.keys().copied());
    let starving = waits.iter().filter_map(|(key, waited)| {
        let role = state.role_at(*key);
        let lack =
            rivals.fair_share(*key) / 2.0 - dominant_share(state, &role.subtree.usage.allocated);
        let is_short = lack > 0.0 || !role.unmet_guarantee().is_empty();
        (*waited >= PATIENCE && is_short && !is_at_a_limit(state, *key))
            .then_some(((&role.name, *key), lack))
    });

    let sample = sample_of_agents(state);
    let finding = |(name, key): (&_, RoleKey)| {
        let subject = Subject { role: Some(Clone::clone(name)), ..Subject::default() };
        let reasons = explain_on(state, &subject, &sample, now).ok()?.reasons;
        let cause = held_by_others(&reasons, name)?;
        let role = state.role_at(key);
        let due = match role.unmet_guarantee() {
            owed if owed.is_empty() => {
                format!("a fair share of {:.1}%", 100.0 * rivals.fair_share(key))
            }
            owed => format!("a guarantee with {} unmet", amounts(&owed)),
        };
        let scope = match sample.len() {
            all if all == state.agent_count() => String::new(),
            some => format!("In a sample of {some} agents: "),
        };
        let preemption =
            (cause.code == Reason::InUse).then(|| preemption_for(state, key, cause)).flatten();
        Some(Finding {
            code: FindingCode::StarvedRole,
            observed: format!(
                "Role \"{name}\" has waited {} cycles for a usable offer. Its tasks hold a share of {:.1}%, \
                 against {due}.",
                waits.get(&key)?,
                100.0 * dominant_share(state, &role.subtree.usage.allocated)
            ),
            meaning: format!(
                "The fair order can only hand out what is free. {scope}{}",
                cause.message
            ),
            remedy: format!(
                "{} {}",
                match cause.code {
                    Reason::InUse => "Wait for tasks to end, release some, or add agents.",
                    Reason::Claimed => "Wait for the claims ahead of it to start, or add agents.",
                    Reason::OfferedElsewhere => "Have those frameworks answer their offers.",
                    Reason::ReservedElsewhere => "Unreserve what is not needed, or add agents.",
                    _ => "Lower a guarantee that is not being used, or add agents.",
                },
                match preemption {
                    Some(_) =>
                        "Or let its requests preempt; a preview names the tasks that would stop",
                    None => "A guarantee keeps room for the role the next time",
                }
            ),
            roles: vec![role.name.clone()],
            frameworks: (role.leaves.iter().take(MOST_NAMED))
                .map(|leaf| state.framework_at(state.leaf_at(*leaf).framework).id().clone())
                .collect(),
            change: preemption,
        })
    };
    heaviest(starving).into_iter().filter_map(finding).collect()
}

/// Turns on the ground that would serve the role. If none of the holders' tasks is preemptible, it
/// makes them so. `None` if there is nothing to turn on.
fn preemption_for(state: &ClusterState, key: RoleKey, cause: &Cause) -> Option<SuggestedChange> {
    let (tree, policy, role) =
        (state.role_tree(), &state.config().policy.reclaim, state.role_at(key));
    let is_owed = tree.path(key).any(|(_, role)| role.is_owed());
    let ground = if is_owed { Ground::Guarantee } else { Ground::FairShare };
    let mut change = SuggestedChange::to("let a starved role preempt");
    change.add_ground(policy, ground);
    let holders =
        cause.roles.iter().filter(|it| !it.is_within(&role.name) && !role.name.is_within(it));
    let has_preemptible_tasks = |holder: &RoleName| {
        let leaves = state.role(holder).into_iter().flat_map(|holder| holder.leaves.iter());
        let tasks = leaves
            .flat_map(|leaf| state.framework_at(state.leaf_at(*leaf).framework).tasks.values());
        tasks
            .take(TASKS_SAMPLED)
            .any(|held| held.task.role == *holder && state.is_preemptible(&held.task))
    };
    let has_victims = holders.clone().any(has_preemptible_tasks);
    holders.filter(|_| !has_victims).for_each(|holder| change.make_preemptible(holder));
    (!has_victims || !policy.grounds.contains(&ground)).then_some(change)
}

/// Those with something free are sampled apart, since there may be few, and one is enough.
fn sample_of_agents(state: &ClusterState) -> Vec<&Agent> {
    let (free, full): (Vec<_>, Vec<_>) = state
        .agents_unordered()
        .partition(|agent| agent.is_open && agent.free.sum().has(&Name::CPUS));
    let thinned = [free, full].map(|agents| {
        let step = agents.len().div_ceil(AGENTS_SAMPLED).max(1);
        agents.into_iter().step_by(step)
    });
    thinned.into_iter().flatten().collect()
}

/// The reason by which other roles keep `role` waiting, if they do. A role that could have an
/// offer, or is stopped by its own limit, filters or settings, is not starved.
fn held_by_others<'a>(reasons: &'a [Cause], role: &RoleName) -> Option<&'a Cause> {
    use Reason::*;
    let is_others = |code: &Reason| {
        matches!(code, InUse | Claimed | OfferedElsewhere | ReservedElsewhere | QuotaHeadroom)
    };
    if reasons.iter().any(|cause| matches!(cause.code, Eligible | Filtered | QuotaLimit)) {
        return None;
    }
    reasons.iter().find(|cause| {
        is_others(&cause.code)
            && cause.blocked_with.iter().all(is_others)
            && cause.roles.iter().any(|holder| !holder.is_within(role))
    })
}

/// Such a role has what the operator meant it to have.
fn is_at_a_limit(state: &ClusterState, key: RoleKey) -> bool {
    state.role_tree().path(key).any(|(_, role)| {
        let mut limits = role.quota.iter().flat_map(|quota| quota.limits.iter());
        limits.any(|(name, limit)| !limit.is_zero() && role.consumed().get(name) >= limit)
    })
}

/// The roles that want offers, or have a share.
struct Rivals<'a> {
    state: &'a ClusterState,
    /// The sum of their weights, by parent.
    weights: FxHashMap<Option<RoleKey>, f64>,
}

impl<'a> Rivals<'a> {
    fn of(state: &'a ClusterState, hungry: impl Iterator<Item = RoleKey>) -> Self {
        let tree = state.role_tree();
        let hungry: FxHashSet<_> = hungry.collect();
        let wanting: FxHashSet<_> =
            hungry.iter().flat_map(|role| tree.path(*role)).map(|(key, _)| key).collect();
        let has_share = |usage: &Usage| dominant_share(state, &usage.held) > 0.0;
        let mut weights = FxHashMap::default();
        for (key, role) in tree.table.rows.iter() {
            if wanting.contains(&key) || has_share(&role.subtree.usage) {
                *weights.entry(role.parent).or_default() += state.effective_weight(key);
            }
            // As in the fair order, a role's own frameworks are one more child beside its subroles.
            if hungry.contains(&key) || has_share(&role.own().usage) {
                *weights.entry(Some(key)).or_default() += state.effective_own_weight(key);
            }
        }
        Self { state, weights }
    }

    fn fair_share(&self, key: RoleKey) -> f64 {
        let among_siblings = |(key, role): (RoleKey, &Role)| {
            self.weights.get(&role.parent).map_or(1.0, |sum| self.state.effective_weight(key) / sum)
        };
        self.state.role_tree().path(key).map(among_siblings).product()
    }
}
