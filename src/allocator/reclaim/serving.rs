//! Making the offers of the claims that can start, in their one order.
//!
//! A claim waits only for tasks and for the claims before it, on agents and under quota alike. So
//! claims cannot wait for each other in a circle.

use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::holds::Risk;
use super::overtaking;
use super::round::RequestKey;
use crate::allocator::cycle::{Offers, Places, RunningCycle, dry_run};
use crate::allocator::*;
use crate::resources::{Bounds, Quantities};

/// How many agents beyond its own a claim looks at, for a place that fits sooner.
const LOOKS_ELSEWHERE: usize = 48;

/// What the claims that come after the present one count for.
#[derive(Default)]
struct Later {
    claimed_under: FxHashMap<RoleKey, Quantities>,
    /// By claims with victims, out of the headroom.
    kept: Quantities,
}

#[derive(Default)]
struct Serving {
    later: Later,
    /// What one claim of a request has found holds for the others too.
    fits_nowhere_else: FxHashSet<RequestKey>,
    is_refused: FxHashSet<RequestKey>,
}

pub fn serve_claims(cycle: &mut RunningCycle) {
    cycle.has_changes |= rescind_offers_in_the_way(cycle.state, cycle.policy);
    if !cycle.has_changes {
        return;
    }
    yield_to_guarantees(cycle.state);
    cycle.catch_up();
    let with_kept = |placed: &PlacedClaim| (placed.clone(), kept_by_victims(cycle.state, placed));
    let claims: Vec<_> = cycle.state.claims().map(with_kept).collect();
    let mut serving = Serving::default();
    for (placed, kept) in &claims {
        serving.later.count(cycle.state, placed, kept, |sum, part| *sum += part);
    }
    cycle.cache.steps += claims.len() as u64;
    for (placed, kept) in &claims {
        serving.later.count(cycle.state, placed, kept, |sum, part| *sum -= part);
        if let Some((spec, offers)) = serving.offers_for(cycle, placed) {
            start(cycle, placed, &spec, offers);
        }
    }
}

/// What could be preempted as a task is not safe as an offer that nobody has asked for or answered.
/// Returns whether there were any.
fn rescind_offers_in_the_way(state: &mut ClusterState, policy: &Policy) -> bool {
    let may_preempt = |placed: &&PlacedClaim| match placed.claim.basis {
        Basis::Guarantee => policy.reclaim.grounds.contains(&Ground::Guarantee),
        Basis::Share => policy.reclaim.grounds.contains(&Ground::FairShare),
        Basis::Preemption(..) | Basis::Overtaken => false,
    };
    let mut in_the_way = Vec::new();
    for placed in
        state.claims().take_while(|_| !policy.reclaim.grounds.is_empty()).filter(may_preempt)
    {
        for &(agent, members) in placed.places.iter() {
            let agent = state.agent_at(agent);
            if agent.offers.is_empty() {
                continue;
            }
            let unheld = agent.unheld().usable_for_claim(&placed.role);
            let lack = placed.claim.shape.repeated(members).less(unheld.sum());
            let blocks = |offer: &&Offer| {
                let role = state.leaf_at(offer.leaf).role;
                offer.request.is_none()
                    && role != state.leaf_at(placed.leaf).role
                    && (offer.terms.preemptible || state.role_tree().is_preemptible(role))
                    && offer.resources.usable_for_claim(&placed.role).sum().overlaps(&lack)
            };
            in_the_way.extend(state.offers_on(agent).filter(blocks).map(|offer| offer.id.serial));
        }
    }
    in_the_way.iter().for_each(|serial| state.close_offer(*serial, OfferOutcome::Rescinded));
    !in_the_way.is_empty()
}

/// A hold never stands in the way of a guarantee: it goes if it keeps what the headroom lacks.
fn yield_to_guarantees(state: &mut ClusterState) {
    if state.role_tree().guarantee_sums.owed_below.is_empty() {
        return;
    }
    let holds = state.claims().rev().filter(|placed| placed.claim.ground().is_none());
    for placed in Vec::from_iter(holds.cloned()) {
        let framework = state.framework_at(state.leaf_at(placed.leaf).framework);
        let Some(request) = framework.requests.get(&placed.claim.request) else { continue };
        let risk = Risk::of(state, request, &placed.claim.basis);
        if risk.is_in_the_way(&kept_plain(state, &placed)) {
            state.remove_claim(placed.claim.rank());
        }
    }
}

fn kept_plain(state: &ClusterState, placed: &PlacedClaim) -> Quantities {
    let parts = placed.places.iter().filter_map(|(agent, _)| {
        let parts = state.agent_at(*agent).claim_parts();
        parts.get(parts.binary_search_by_key(&placed.claim.rank(), |part| part.rank).ok()?)
    });
    parts.fold(Quantities::NONE, |sum, part| sum.plus(&part.kept_plain))
}

/// What it keeps within a guarantee that is not lent was never anyone else's.
fn kept_by_victims(state: &ClusterState, placed: &PlacedClaim) -> Quantities {
    let own = match placed.claim.ground() {
        Some(_) if state.config().quotas.is_empty() => return Quantities::NONE,
        Some(Ground::Guarantee) => state.quotas().kept_guarantees(state.leaf_at(placed.leaf).role),
        Some(_) => Quantities::NONE,
        None => return Quantities::NONE,
    };
    kept_plain(state, placed).only(|name| !own.has(name))
}

impl Later {
    fn count(
        &mut self,
        state: &ClusterState,
        placed: &PlacedClaim,
        kept: &Quantities,
        apply: fn(&mut Quantities, &Quantities),
    ) {
        if state.config().quotas.is_empty() {
            return;
        }
        apply(&mut self.kept, kept);
        let path = state.role_tree().path(state.leaf_at(placed.leaf).role);
        for (role, _) in path.filter(|(_, role)| role.quota.is_some()) {
            apply(self.claimed_under.entry(role).or_default(), &placed.claim.quantities());
        }
    }
}

impl Serving {
    fn offers_for(
        &mut self,
        cycle: &mut RunningCycle,
        placed: &PlacedClaim,
    ) -> Option<(RequestSpec, Offers)> {
        let (state, name) = (&*cycle.state, &placed.claim.request);
        let framework = state.framework_at(state.leaf_at(placed.leaf).framework);
        let key = (placed.leaf, name.clone());
        if !framework.reachable || self.is_refused.contains(&key) {
            return None;
        }
        let spec = framework.requests.get(name)?.spec.clone();
        let candidate = Candidate::of(state, cycle.policy, placed.leaf);
        let (looks_elsewhere, mut has_place) = (!self.fits_nowhere_else.contains(&key), false);
        for shape in spec.alternatives.alternatives() {
            let asker = (&candidate, &spec, looks_elsewhere);
            let Some(agents) = places_for(cycle, placed, asker, shape) else { continue };
            has_place = true;
            if let Some(offers) = self.try_on(cycle.state, placed, &candidate, (shape, &agents)) {
                return Some((spec, offers));
            }
        }
        match has_place {
            true => self.is_refused.insert(key),
            false => self.fits_nowhere_else.insert(key),
        };
        None
    }

    /// As if this claim and those after it had not been made.
    fn try_on(
        &self,
        state: &mut ClusterState,
        placed: &PlacedClaim,
        candidate: &Candidate,
        (shape, agents): (&Bounds, &[AgentKey]),
    ) -> Option<Offers> {
        let (mut fork, rank) = (state.fork(), placed.claim.rank());
        for (agent, _) in placed.places.iter() {
            fork.stop_keeping(*agent, |other| other >= rank);
        }
        fork.remove_claim(rank);
        let under = |role| self.later.claimed_under.get(&role).cloned().unwrap_or_default();
        fork.overlook_claims(candidate.role, under, &self.later.kept);
        dry_run(&mut fork, (candidate, &placed.claim.request), shape, agents).ok()
    }
}

/// Its own places that are ready come first, and then any that is free.
fn places_for(
    cycle: &mut RunningCycle,
    placed: &PlacedClaim,
    (candidate, spec, looks_elsewhere): (&Candidate, &RequestSpec, bool),
    shape: &Bounds,
) -> Option<Vec<AgentKey>> {
    let (state, need) = (&*cycle.state, shape.quantities());
    let placement = spec.placement.unwrap_or(cycle.policy.placement);
    let mut places = Places::new(spec, need, placement);
    for &(key, _) in placed.places.iter() {
        let agent = state.agent_at(key);
        let room = candidate.room_on(state, agent, spec, &agent.unheld());
        let _ = places.add(key, agent, &room.less(&agent.claimed_before(placed.claim.rank())));
    }
    if places.most() >= spec.members() || !looks_elsewhere {
        return places.chosen();
    }
    let mut seen: FxHashSet<_> = placed.places.iter().map(|(agent, _)| *agent).collect();
    let mut looks = 0..LOOKS_ELSEWHERE + 2 * spec.members() as usize;
    let mut look_at = |key| {
        let agent = state.agent_at(key);
        match seen.insert(key) {
            true => places.add(key, agent, &candidate.room_on(state, agent, spec, &agent.free)),
            false => ControlFlow::Continue(()),
        }
    };
    cycle.cache.free.walk_for(state, candidate.role, (need, placement), |key| match looks.next() {
        Some(_) => look_at(key),
        None => ControlFlow::Break(()),
    });
    // Constraints may have ruled out all the best. Any news is on an agent that has changed.
    if looks.is_empty() {
        let _ = cycle.cache.changed_agents().take(LOOKS_ELSEWHERE).try_for_each(look_at);
    }
    places.chosen()
}

fn start(cycle: &mut RunningCycle, placed: &PlacedClaim, spec: &RequestSpec, offers: Offers) {
    let claim = &placed.claim;
    let is_elsewhere =
        offers.iter().all(|(agent, _)| placed.places.iter().all(|(own, _)| own != agent));
    let leaves_a_place =
        is_elsewhere && claim.ground().is_none() && !kept_plain(cycle.state, placed).is_empty();
    cycle.state.remove_claim(claim.rank());
    if claim.basis == Basis::Overtaken {
        let role = cycle.state.leaf_at(placed.leaf).role;
        cycle.state.planning_mut().note_made_up(role, spec.sequence);
    }
    cycle.open_offers((placed.leaf, &claim.request), spec.terms.gang, offers, |terms| {
        if let Basis::Preemption(_, protection) = &claim.basis {
            terms.protection = Some(protection.clone());
        }
    });
    if leaves_a_place {
        overtaking::pass_on(cycle.state, cycle.policy, placed);
    }
}
