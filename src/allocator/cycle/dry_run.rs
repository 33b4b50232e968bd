//! Offers that are made all together or not at all: worked out on a fork, and then made in earnest.

use super::{Candidate, CandidateOffer, Miss};
use crate::allocator::{
    AgentKey, ClusterState, Gang, GangId, LeafKey, Reason, RequestName, SharedTerms, TaskTerms,
};
use crate::resources::Bounds;

pub type Offers = Vec<(AgentKey, CandidateOffer)>;

/// Makes the request one offer of `shape` on each of `agents`, under all the usual checks.
pub fn dry_run(
    fork: &mut ClusterState,
    (candidate, name): (&Candidate, &RequestName),
    shape: &Bounds,
    agents: &[AgentKey],
) -> Result<Offers, Miss> {
    let offer_on = |&agent: &AgentKey| {
        let request = fork.framework_at(candidate.framework).requests.get(name);
        let request = (name, &**request.ok_or(Miss::because(Reason::NoDemand))?);
        let possible = candidate.offer_of_shape(fork, fork.agent_at(agent), request, shape)?;
        possible.clone().open(fork, candidate.leaf, agent);
        Ok((agent, possible))
    };
    agents.iter().map(offer_on).collect()
}

/// Opens `offers` on the terms that `edit` makes of theirs, and if `is_gang`, as one gang.
pub fn open_together(
    state: &mut ClusterState,
    (leaf, is_gang): (LeafKey, bool),
    offers: Offers,
    edit: impl FnOnce(&mut TaskTerms),
) {
    let Some((_, first)) = offers.first() else { return };
    let (mut terms, next) = (TaskTerms::clone(&first.terms), state.next_offer_id());
    let id = GangId { epoch: next.epoch, serial: next.serial };
    terms.gang = is_gang.then_some(Gang { id, size: offers.len() as u32 });
    edit(&mut terms);
    let terms = SharedTerms::from(terms);
    for (agent, possible) in offers {
        CandidateOffer { terms: terms.clone(), ..possible }.open(state, leaf, agent);
    }
}
