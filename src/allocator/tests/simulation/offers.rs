//! No offer breaks a rule, and a cycle leaves nothing that could be offered.

use std::collections::BTreeSet;

use crate::allocator::*;
use crate::resources::{Entry, Minimum, Name, Quantities, RoleName};

/// What holds for as long as an offer is open.
pub fn check_open(state: &ClusterState) {
    for offer in state.offers(None) {
        let (id, leaf) = (offer.id, state.leaf_at(offer.leaf));
        assert!(state.agent_at(offer.agent).is_open && !offer.resources.is_empty(), "{id}");
        assert!(leaf.subscribed && state.framework_at(leaf.framework).reachable, "{id}");
    }
}

/// Each open offer that counts against a limit that is exceeded, with the limit's role and name.
pub fn over_limits(state: &ClusterState) -> BTreeSet<(OfferId, &RoleName, &Name)> {
    let mut over = BTreeSet::new();
    for offer in state.offers(None) {
        for (_, role) in state.role_tree().path(state.leaf_at(offer.leaf).role) {
            let charged = offer.resources.quantities_where(|entry| role.is_charged_for(entry));
            for (name, limit) in role.quota.iter().flat_map(|quota| quota.limits.iter()) {
                if charged.has(name) && role.consumed_without_claims().get(name) > limit {
                    over.insert((offer.id, &role.name, name));
                }
            }
        }
    }
    over
}

pub fn check_cycle(before: &ClusterState, after: &ClusterState) {
    let new = after.offers(None).filter(|offer| before.offer(offer.id).is_none());
    new.for_each(|offer| check_new(after, offer));
    // A claim counts before it has its resources, so it moves what is owed without an offer.
    let has_claims = before.claim_count() + after.claim_count() > 0;
    let missing = |state: &ClusterState| state.quotas().for_work(true).missing_headroom();
    assert!(has_claims || missing(before).covers(&missing(after)), "the cycle gave away headroom");
    for role in after.roles(None).filter(|_| !has_claims) {
        let earlier = crowding(before.role(&role.name).unwrap());
        assert!(earlier.covers(&crowding(role)), "{} has no room for what it owes", role.name);
    }

    let policy = &after.config().policy;
    for agent in after.agents(None).filter(|agent| agent.is_open && !after.wants_cycle()) {
        for (leaf, _) in after.leaf_table().iter().filter(|(leaf, _)| after.is_hungry(*leaf)) {
            let possible = Candidate::of(after, policy, leaf).best_offer(after, agent).ok();
            let requests = &after.framework_at(after.leaf_at(leaf).framework).requests;
            let is_of_gang = |it: &CandidateOffer| {
                it.request.as_ref().is_some_and(|it| requests[&it.name].spec.terms.gang)
            };
            let possible = possible.filter(|it| !is_of_gang(it)).map(|it| it.resources);
            assert_eq!(possible, None, "{leaf:?} could still have this of {}", agent.id());
        }
    }
    let sum = after.withheld().values().fold(after.totals().kept.clone(), |sum, it| sum.plus(it));
    assert_eq!(sum, after.totals().available(), "what is free and what is withheld differ");
    assert!(!after.withheld().values().any(Quantities::is_empty), "a reason withholds nothing");
}

/// By how much the role's limits fall short of what it consumes and what is owed below it.
fn crowding(role: &Role) -> Quantities {
    let needed = role.consumed().plus(&role.kept_for_subroles());
    let limits = role.quota.iter().flat_map(|quota| quota.limits.iter());
    limits.map(|(name, limit)| (name, needed.get(name).less(limit))).collect()
}

fn check_new(state: &ClusterState, offer: &Offer) {
    let (id, leaf) = (offer.id, state.leaf_at(offer.leaf));
    let (framework, role) = (state.framework_at(leaf.framework), &state.role_at(leaf.role).name);
    let spec = &framework.spec;
    let settings = || spec.role_settings.get(role).into_iter().chain([&spec.settings]);
    let constraints = settings().find_map(|settings| settings.constraints.as_ref());
    assert!(constraints.is_none_or(|all| all.allow(&state.agent_at(offer.agent).spec)), "{id}");
    assert!(spec.revocable || !offer.resources.iter().any(Entry::is_revocable), "{id}");

    let amounts = offer.resources.sum();
    if let Some(Answered { name, .. }) = offer.request.as_deref() {
        assert!(framework.requests[name].spec.allows(&state.agent_at(offer.agent).spec), "{id}");
        let shapes = framework.requests[name].spec.alternatives.alternatives();
        assert!(shapes.iter().any(|shape| shape.quantities() == amounts), "{id} has another shape");
        return;
    }
    let of_role = |role: RoleName| state.config().roles.get(&role)?.minimum.as_ref();
    let minimum: &Minimum = (settings().find_map(|settings| settings.minimum.as_ref()))
        .or_else(|| std::iter::successors(Some(role.clone()), RoleName::parent).find_map(of_role))
        .unwrap_or(&state.config().policy.minimum);
    assert!(minimum.is_met_by(amounts), "{id} is below {minimum}");
    assert!(!spec.suppressed.contains(role), "{id} is unrequested");
    let on_agent = state.offers_on(state.agent_at(offer.agent));
    for other in on_agent.filter(|other| other.leaf == offer.leaf && other.id != id) {
        let is_repeated = |entry: &Entry| other.resources.entries().contains(entry);
        assert!(!offer.resources.iter().any(|entry| entry.is_shared() && is_repeated(entry)));
    }
}
