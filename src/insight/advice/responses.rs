//! `offer_hoarding` and `idle_decliner`: frameworks that take offers and do nothing with them.

use super::{Finding, FindingCode, SuggestedChange};
use crate::allocator::{Agent, Candidate, ClusterState, Framework, Leaf, Period, Time};
use crate::insight::candidate_sample::CandidateSample;
use crate::insight::words::{amounts, count, named};
use crate::insight::{MOST_NAMED, SHORT_TIMEOUT, dominant_share, heaviest};
use crate::resources::RoleName;

/// How long a framework may sit on an offer while another has none, and otherwise.
const PATIENCE_OF_RIVALS: Period = Period::seconds(5);
const PATIENCE_ALONE: Period = Period::seconds(30);
/// Counted by cycle, since picking one offer out of hundreds and declining the rest is no fault.
const DECLINED_CYCLES: u32 = 3;
/// Each may cost a pass over the agents.
const DECLINERS_CHECKED: usize = 4 * MOST_NAMED;

pub fn is_idle_decliner(leaf: &Leaf) -> bool {
    leaf.takes_unrequested && leaf.responses.declined_cycles >= DECLINED_CYCLES
}

pub fn hoarders(state: &ClusterState, candidates: &CandidateSample, now: Time) -> Vec<Finding> {
    let mut frameworks =
        candidates.candidates().iter().map(|candidate| state.framework_at(candidate.framework));
    let has_rival = frameworks.any(|framework| framework.offers.is_empty());
    let patience = if has_rival { PATIENCE_OF_RIVALS } else { PATIENCE_ALONE };
    let timeout = state.config().policy.offer_timeout;
    let is_timeout_long = timeout.is_none_or(|timeout| timeout > SHORT_TIMEOUT);

    let oldest_age = |framework: &Framework| {
        let oldest = state.offers_to(framework, None).next();
        oldest.map(|offer| now.since(offer.created_at))
    };
    let is_hoarder = |framework: &&Framework| {
        // Once it is suppressed and the timeout is short, its last offers are on their way back.
        let may_go_on = is_timeout_long
            || !roles_where(state, framework, |leaf| leaf.takes_unrequested).is_empty();
        expired(state, framework) > 0
            || oldest_age(framework).is_some_and(|age| age >= patience) && may_go_on
    };
    let hoarders = state.frameworks(None).filter(is_hoarder);
    let by_holdings = hoarders.map(|it| (it.id(), dominant_share(state, &it.usage.offered())));
    let finding = |framework: &Framework| {
        let roles = roles_where(state, framework, |leaf| leaf.takes_unrequested);
        let mut change = SuggestedChange::to("stop a framework from hoarding offers");
        let mut steps = Vec::new();
        if !roles.is_empty() {
            change.suppress(framework, &roles);
            steps.push("suppress it, which its own revive undoes".to_owned());
        }
        if is_timeout_long {
            change.set_offer_timeout(SHORT_TIMEOUT);
            steps.push(format!(
                "take every framework's unanswered offers back after {SHORT_TIMEOUT}"
            ));
        }
        Finding {
            code: FindingCode::OfferHoarding,
            observed: hoard_of(state, framework, now),
            meaning: "Nobody else can have what is in an open offer. The scheduler is stuck, or \
                      keeps offers in case work turns up."
                .into(),
            remedy: format!(
                "Make the scheduler answer every offer at once. Until then, {}",
                steps.join(", and ")
            ),
            roles: roles.into_iter().take(MOST_NAMED).collect(),
            frameworks: vec![framework.id().clone()],
            change: Some(change),
        }
    };
    heaviest(by_holdings)
        .into_iter()
        .filter_map(|id| state.framework(id).ok())
        .map(finding)
        .collect()
}

fn hoard_of(state: &ClusterState, framework: &Framework, now: Time) -> String {
    let holds = state.offers_to(framework, None).next().map(|oldest| {
        let offers = count(framework.offers.len(), "open offer");
        let seconds = now.since(oldest.created_at).as_millis() / 1000;
        format!(
            "holds {offers} of {}, the oldest for {seconds}s",
            amounts(&framework.usage.offered())
        )
    });
    let lapsed = Some(expired(state, framework)).filter(|offers| *offers > 0);
    let lapsed =
        lapsed.map(|offers| format!("has let {} expire unanswered", count(offers, "offer")));
    let deeds: Vec<_> = holds.into_iter().chain(lapsed).collect();
    format!("Framework \"{}\" {}.", framework.id(), deeds.join(", and "))
}

fn expired(state: &ClusterState, framework: &Framework) -> usize {
    let leaves = framework.leaves.values().map(|leaf| state.leaf_at(*leaf));
    leaves.filter(|leaf| leaf.takes_unrequested).map(|leaf| leaf.responses.expired as usize).sum()
}

pub fn idle_decliners(state: &ClusterState, candidates: &CandidateSample) -> Vec<Finding> {
    let finding = |framework: &Framework| {
        let mut roles = roles_where(state, framework, is_idle_decliner);
        roles.retain(|role| {
            let candidate = candidates.candidate(framework.leaves[role]);
            candidate.is_some_and(|candidate| still_takes_turns(state, candidate))
        });
        let leaves = roles.iter().filter_map(|role| framework.leaves.get(role));
        let cycles = leaves.map(|leaf| state.leaf_at(*leaf).responses.declined_cycles).max()?;
        let mut change = SuggestedChange::to("suppress a framework that declines everything");
        change.suppress(framework, &roles);
        Some(Finding {
            code: FindingCode::IdleDecliner,
            observed: format!(
                "Framework \"{}\" has declined usable offers from {cycles} cycles in {}, and \
                 accepted none since.",
                framework.id(),
                named("role", &roles)
            ),
            meaning:
                "It seems to have no work, yet it keeps taking turns, and each of them delays \
                      a framework that has."
                    .into(),
            remedy: "Have the scheduler suppress offers when idle, or put requests for what it \
                     needs. Until then, suppress it, so that it gets nothing unasked until it revives"
                .into(),
            roles: roles.into_iter().take(MOST_NAMED).collect(),
            frameworks: vec![framework.id().clone()],
            change: Some(change),
        })
    };
    let has_declined = |framework: &&Framework| {
        framework.leaves.values().any(|leaf| is_idle_decliner(state.leaf_at(*leaf)))
    };
    let suspects = state.frameworks(None).filter(has_declined).take(DECLINERS_CHECKED);
    suspects.filter_map(finding).take(MOST_NAMED).collect()
}

/// Whether anything that no task holds gets past its present minimum and constraints.
fn still_takes_turns(state: &ClusterState, candidate: &Candidate) -> bool {
    let has_enough = |agent: &Agent| {
        let offers = state.offers_on(agent);
        let unused = offers.fold(agent.free.clone(), |unused, offer| unused.plus(&offer.resources));
        candidate.minimum.is_met_by(candidate.pool_for(state, agent, &unused).sum())
    };
    state
        .agents_unordered()
        .any(|agent| agent.is_open && has_enough(agent) && candidate.allows(agent))
}

fn roles_where(
    state: &ClusterState,
    framework: &Framework,
    is: impl Fn(&Leaf) -> bool,
) -> Vec<RoleName> {
    let leaves = framework.leaves.iter().filter(|(_, leaf)| is(state.leaf_at(**leaf)));
    leaves.map(|(role, _)| role.clone()).collect()
}
