//! Making and removing claims. A claim is a third kind of holding, beside offers and tasks.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::accounts::{Holding, Posting, Sign};
use crate::allocator::*;
use crate::resources::{Entry, Quantities, Resources};

#[derive(Clone, Default)]
pub(super) struct Claims {
    in_order: OrdMap<ClaimRank, PlacedClaim>,
    by_request: OrdMap<(FrameworkKey, RequestName), OrdSet<ClaimRank>>,
}

impl ClusterState {
    /// In the order in which they are served.
    pub fn claims(&self) -> impl DoubleEndedIterator<Item = &PlacedClaim> {
        self.claims.in_order.values()
    }

    pub fn claim_count(&self) -> usize {
        self.claims.in_order.len()
    }

    pub fn claim(&self, rank: ClaimRank) -> Option<&PlacedClaim> {
        self.claims.in_order.get(&rank)
    }

    /// In the order in which they are served.
    pub fn claims_of<'a>(
        &'a self,
        framework: FrameworkKey,
        request: &RequestName,
    ) -> impl DoubleEndedIterator<Item = &'a PlacedClaim> + use<'a> {
        let ranks = self.claims.by_request.get(&(framework, request.clone()));
        ranks.into_iter().flatten().filter_map(|rank| self.claim(*rank))
    }

    /// The earliest of its claims'.
    pub fn estimated_start(&self, (name, request): (&RequestName, &Request)) -> Option<Time> {
        let claims = self.claims_of(self.leaves[request.leaf].framework, name);
        claims.filter_map(|placed| placed.estimated_start).min()
    }

    pub(in crate::allocator) fn new_claim_id(&mut self) -> ClaimId {
        ClaimId { epoch: self.epoch, serial: self.new_generation() }
    }

    /// Nothing comes of a claim whose request or agent has gone.
    pub(in crate::allocator) fn add_claim(&mut self, claim: Arc<Claim>) {
        let Some(placed) = self.place(claim.clone()) else { return };
        let (rank, framework) = (claim.rank(), self.leaves[placed.leaf].framework);
        for &(agent, members) in placed.places.iter() {
            let (role, need) = (placed.role.clone(), claim.shape.repeated(members));
            let part = ClaimPart { rank, role, need, kept_plain: Quantities::NONE };
            self.edit_claims_on(agent, |parts| {
                parts.insert(parts.partition_point(|other| other.rank < rank), part);
            });
        }
        self.post_claim(Sign::Plus, &placed);
        self.claims.by_request.entry((framework, claim.request.clone())).or_default().insert(rank);
        self.claims.in_order.insert(rank, placed);
        self.record_claim(&claim, Some(claim.clone()));
    }

    pub(in crate::allocator) fn remove_claim(&mut self, rank: ClaimRank) {
        let Some(placed) = self.claims.in_order.remove(&rank) else { return };
        for &(agent, _) in placed.places.iter() {
            self.edit_claims_on(agent, |parts| parts.retain(|part| part.rank != rank));
        }
        self.post_claim(Sign::Minus, &placed);
        let request = (self.leaves[placed.leaf].framework, placed.claim.request.clone());
        let others = self.claims.by_request.entry(request.clone()).or_default();
        others.remove(&rank);
        if others.is_empty() {
            self.claims.by_request.remove(&request);
        }
        self.record_claim(&placed.claim, None);
    }

    /// Removes the request's claims, from the last in rank, until they stand for at most `members`.
    pub(in crate::allocator) fn trim_claims(
        &mut self,
        (framework, name): (FrameworkKey, &RequestName),
        members: u32,
    ) {
        while self.frameworks[framework].requests.get(name).is_some_and(|it| it.claimed > members)
            && let Some(last) = self.last_claim_of(framework, name)
        {
            self.remove_claim(last);
        }
    }

    fn last_claim_of(&self, framework: FrameworkKey, name: &RequestName) -> Option<ClaimRank> {
        self.claims_of(framework, name).next_back().map(|placed| placed.claim.rank())
    }

    pub(super) fn remove_claims_on(&mut self, agent: AgentKey) {
        while let Some(last) = self.agents[agent].claim_parts().last() {
            self.remove_claim(last.rank);
        }
    }

    pub(in crate::allocator) fn set_estimated_start(&mut self, rank: ClaimRank, at: Option<Time>) {
        if self.claim(rank).is_some_and(|placed| placed.estimated_start != at)
            && let Some(placed) = self.claims.in_order.get_mut(&rank)
        {
            placed.estimated_start = at;
        }
    }

    /// On a fork: frees what the agent keeps for the claims that `which` passes.
    pub(in crate::allocator) fn stop_keeping(
        &mut self,
        agent: AgentKey,
        which: impl Fn(ClaimRank) -> bool,
    ) {
        self.edit_claims_on(agent, |parts| parts.retain(|part| !which(part.rank)));
    }

    /// On a fork: takes what some claims count for off the consumption of `role` and its ancestors,
    /// and adds what they keep to the headroom.
    pub(in crate::allocator) fn overlook_claims(
        &mut self,
        role: RoleKey,
        claimed_under: impl Fn(RoleKey) -> Quantities,
        kept: &Quantities,
    ) {
        for key in Vec::from_iter(self.roles.path(role).map(|(key, _)| key)) {
            *self.roles.table[key].consumed_mut() -= &claimed_under(key);
        }
        self.totals.headroom += kept;
    }

    fn place(&self, claim: Arc<Claim>) -> Option<PlacedClaim> {
        let request = self.frameworks.named(&claim.framework)?.requests.get(&claim.request)?;
        let mut members = BTreeMap::<AgentKey, u32>::new();
        for id in &claim.agents {
            *members.entry(self.agents.key(id)?).or_default() += 1;
        }
        Some(PlacedClaim {
            leaf: request.leaf,
            role: request.spec.role.clone(),
            places: members.into_iter().collect(),
            time_limit: request.spec.time_limit,
            estimated_start: None,
            claim,
        })
    }

    /// It counts in full, whatever has come free so far.
    fn post_claim(&mut self, sign: Sign, PlacedClaim { claim, leaf, .. }: &PlacedClaim) {
        let amounts = claim.quantities();
        let entries = amounts.iter().map(|(name, amount)| Entry::scalar(name, amount));
        self.post(Posting::new(sign, Holding::Claimed, &Resources::from_iter(entries)), *leaf);
        let framework = &mut self.frameworks[self.leaves[*leaf].framework];
        if let Some(request) = framework.request_mut(&claim.request) {
            match sign {
                Sign::Plus => request.claimed += claim.members(),
                Sign::Minus => request.claimed -= claim.members(),
            }
        }
        self.mark_request(*leaf, &claim.request);
    }

    fn edit_claims_on(&mut self, key: AgentKey, edit: impl FnOnce(&mut Vec<ClaimPart>)) {
        let unheld = self.agents[key].unheld().into_owned();
        edit(&mut Arc::make_mut(self.agents[key].claims.get_or_insert_default()).parts);
        self.totals.set_free(&mut self.agents[key], unheld);
        self.agents[key].claims.take_if(|claims| claims.parts.is_empty());
        self.mark_agent(key);
    }

    fn record_claim(&mut self, claim: &Claim, stored: Option<Arc<Claim>>) {
        let request = (claim.framework.clone(), claim.request.clone());
        self.journal.records.push(Record::Claim(request, claim.id, stored));
    }
}
