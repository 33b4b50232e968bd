//! What would have to change for one candidate to get a useful offer of one agent.
//!
//! The cycle's own check says whether it gets one now. If not, the cycle's checks run again on what
//! the agent would have free without its tasks, offers or reservations.

use smallvec::SmallVec;

use super::limits::{limits_of, tight_limits};
use super::pools::{Pools, pools, smallest};
use super::reasons::Reasons;
use crate::allocator::{
    Agent, Candidate, CandidateOffer, ClusterState, Constraints, QuotaRoom, Quotas, Reason,
    RequestName, RequestSpec,
};
use crate::insight::minimum::is_cpus_or_mem;
use crate::resources::{Amount, Bounds, Entry, Name, Quantities, Resources};

/// Bounds the work for a framework with very many.
const REQUESTS_TRIED: usize = 16;

/// Reasons that must all go for an offer to be made.
#[derive(Clone)]
pub struct Obstacles<'a> {
    pub agent: &'a Agent,
    pub candidate: &'a Candidate,
    /// `None` for an unrequested offer.
    pub request: Option<(&'a RequestName, &'a RequestSpec)>,
    pub kind: Kind,
    pub reasons: Reasons,
    /// What the offer would have to hold.
    pub needed: Quantities,
    /// What is free for the candidate now, before quota.
    pub free: Resources,
    /// Those of the reasons that are tasks, offers, claims or reservations.
    removed: Reasons,
    /// `None` if quota is not among the reasons.
    pub room: Option<Box<QuotaRoom>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// There is no useful offer.
    Blocks,
    /// The agent could not hold the request even when empty.
    TooSmall,
    /// There is an offer, and it would be larger.
    Cuts,
    /// A limit that keeps cutting offers has some room at this instant.
    NearLimit,
}

impl<'a> Obstacles<'a> {
    /// The request and its constraints, if it is those that rule the agent out.
    pub fn ruled_out_by_request(&self) -> Option<(&'a RequestName, &'a Constraints)> {
        let (name, spec) = self.request.filter(|(_, spec)| !spec.allows(&self.agent.spec))?;
        Some((name, spec.constraints.as_ref()?))
    }
}

/// One candidate, tried on one agent.
pub struct Trial<'a> {
    state: &'a ClusterState,
    agent: &'a Agent,
    candidate: &'a Candidate,
    free: Resources,
    /// Everyone's open offers here.
    offered: Resources,
    /// Its own unrequested offers here, which it can accept together with another.
    own_offers: Quantities,
    /// A token amount of each resource without which an unrequested offer is of no use.
    essentials: Quantities,
}

impl<'a> Trial<'a> {
    pub fn new(state: &'a ClusterState, agent: &'a Agent, candidate: &'a Candidate) -> Self {
        let free = candidate.pool_for(state, agent, &agent.free).into_owned();
        let (mut offered, mut own_offers) = (Resources::NONE, Quantities::NONE);
        for offer in state.offers_on(agent) {
            offered = offered.plus(&offer.resources);
            if offer.leaf == candidate.leaf && offer.request.is_none() {
                own_offers += offer.resources.sum();
            }
        }
        let essentials = essentials(agent, candidate, &free.sum().plus(&own_offers));
        Self { state, agent, candidate, free, offered, own_offers, essentials }
    }

    /// What the next cycle could offer, useful or not.
    pub fn candidate_offer(&self) -> Option<CandidateOffer> {
        let may_offer = self.agent.has_offerable();
        may_offer.then(|| self.candidate.best_offer(self.state, self.agent).ok()).flatten()
    }

    pub fn is_useful(&self, possible: &CandidateOffer) -> bool {
        possible.request.is_some()
            || self.is_of_use(&self.own_offers.plus(possible.resources.sum()))
    }

    pub fn holds_useful_offer(&self) -> bool {
        self.is_of_use(&self.own_offers)
    }

    fn is_of_use(&self, offered: &Quantities) -> bool {
        let mut alternatives = self.candidate.minimum.alternatives().iter();
        !offered.is_empty()
            && (has_cpus_and_mem(offered)
                || offered.covers(&self.essentials)
                || alternatives.any(|one| self.is_deliberate(one) && one.is_met_by(offered)))
    }

    /// A role's or framework's own minimum may be meant to let in bare disk or gpus.
    fn is_deliberate(&self, alternative: &Bounds) -> bool {
        !alternative.named().names().any(is_cpus_or_mem)
            && self.candidate.minimum != self.state.config().policy.minimum
    }

    /// Each way in which the candidate could get an offer here, or a larger one. A request that
    /// nothing stops gives an empty set of reasons.
    pub fn obstacles(&self, has_useful_offer: bool) -> Vec<Obstacles<'a>> {
        let mut found = Vec::new();
        if self.candidate.takes_unrequested {
            match has_useful_offer || self.holds_useful_offer() {
                true => self.cuts(&mut found),
                false => self.for_unrequested(&self.pools(), &mut found),
            }
            found.retain(|it| !it.reasons.is_empty());
            self.near_limit(&mut found);
        }
        if self.candidate.has_requests {
            self.for_requests(self.pools(), &mut found);
        }
        found
    }

    fn pools(&self) -> Pools {
        pools(self.state, (self.agent, &self.offered), self.candidate)
    }

    fn for_unrequested(&self, pools: &Pools, found: &mut Vec<Obstacles<'a>>) {
        let minimum = &self.candidate.minimum;
        let mut add = |new: Obstacles<'a>| {
            if found.iter().all(|known| known.reasons != new.reasons) {
                found.push(new);
            }
        };
        let essentials = self.essentials.less(&self.own_offers);
        for alternative in minimum.alternatives() {
            let needed = match self.is_deliberate(alternative) {
                true => alternative.quantities().clone(),
                false => alternative.quantities().greater(&essentials),
            };
            smallest(pools, &needed).for_each(|pool| add(self.judge(None, &needed, pool)));
        }
        for pool in smallest(pools, &essentials) {
            let piece = pool.1.sum();
            let is_below = !minimum.is_met_by(piece);
            let is_tried = !is_below && !minimum.alternatives().is_empty();
            // Letting lopsided offers back in is no help to a role at its limit.
            let is_no_help = || {
                self.agent.is_lopsided_part(piece)
                    && minimum.names().any(is_cpus_or_mem)
                    && !tight_limits(self.state, self.candidate.role).is_empty()
            };
            if !(piece.is_empty() || is_tried || is_below && is_no_help()) {
                let found = self.judge(None, &essentials, pool);
                let reasons = found.reasons.with_if(is_below, Reason::BelowMinimum);
                add(Obstacles { reasons, ..found });
            }
        }
    }

    fn for_requests(&self, mut pools: Pools, found: &mut Vec<Obstacles<'a>>) {
        let Self { state, agent, candidate, .. } = *self;
        pools.iter_mut().for_each(|(_, pool)| *pool = pool.only(Entry::is_ordinary));
        let has_only_own_offers = state.offers_on(agent).all(|offer| offer.leaf == candidate.leaf);
        let requests = state.framework_at(candidate.framework).unmet_requests(candidate.leaf);
        for (name, request) in requests.take(REQUESTS_TRIED) {
            let request = (name, &request.spec);
            for needed in request.1.alternatives.alternatives().iter().map(Bounds::quantities) {
                let judge = |pool| self.judge(Some(request), needed, pool);
                if !pools.iter().any(|(_, pool)| pool.sum().covers(needed)) {
                    found.push(self.too_small(request, needed));
                }
                let is_own_doing = |it: &Obstacles| {
                    has_only_own_offers && it.reasons.has(Reason::OfferedElsewhere)
                };
                found.extend(smallest(&pools, needed).map(judge).filter(|it| !is_own_doing(it)));
            }
        }
    }

    /// Adds what would still stop an offer out of `pool`, once the reasons `removed` had gone.
    fn judge(
        &self,
        request: Option<(&'a RequestName, &'a RequestSpec)>,
        needed: &Quantities,
        (removed, pool): &(Reasons, Resources),
    ) -> Obstacles<'a> {
        let Self { state, agent, candidate, .. } = *self;
        let room = self.quota_room(pool, request.map(|(_, spec)| spec));
        // A limit of all that the cluster has is reached only by having it all.
        let over_limit = room.as_ref().is_some_and(|room| {
            needed.less(&room.by_limits).names().any(|name| {
                let mut limits = limits_of(state, candidate.role, name);
                removed.is_empty() || limits.any(|it| it.amount < state.totals().total.get(name))
            })
        });
        let over_headroom = room.as_ref().is_some_and(|room| !room.by_headroom.covers(needed));
        let is_cut = over_limit || over_headroom;
        let is_filtered = match (request, &room) {
            (Some((_, spec)), _) => candidate.refuses_shapes(agent, &spec.alternatives),
            (None, Some(room)) if !is_cut => candidate.refuses(agent, &room.chopped),
            (None, _) => candidate.refuses(agent, pool),
        };
        let is_too_long = request.is_some_and(|(_, it)| !agent.spec.has_time_for(it, state.now()));
        let reasons = (self.about_the_agent().union(*removed))
            .with_if(request.is_some_and(|(_, it)| !it.allows(&agent.spec)), Reason::Constraints)
            .with_if(is_too_long, Reason::AgentInactive)
            .with_if(over_limit, Reason::QuotaLimit)
            .with_if(over_headroom, Reason::QuotaHeadroom)
            .with_if(is_filtered, Reason::Filtered);
        let free = match request {
            Some(_) => self.free.only(Entry::is_ordinary),
            None => self.free.clone(),
        };
        let room = room.filter(|_| is_cut).map(Box::new);
        let found = self.found(Kind::Blocks, reasons, needed.clone());
        Obstacles { request, free, removed: *removed, room, ..found }
    }

    fn too_small(
        &self,
        request: (&'a RequestName, &'a RequestSpec),
        needed: &Quantities,
    ) -> Obstacles<'a> {
        let shape = || needed.iter().map(|(name, amount)| Entry::scalar(name, amount)).collect();
        let has_quotas = !self.state.config().quotas.is_empty();
        let room = has_quotas
            .then(|| self.quotas(Some(request.1)).room(self.candidate.role, &shape(), needed));
        let room = room.filter(|room| !room.by_limits.covers(needed)).map(Box::new);
        let reasons = self.about_the_agent().with(Reason::BelowMinimum);
        let reasons = reasons.with_if(!request.1.allows(&self.agent.spec), Reason::Constraints);
        let reasons = reasons.with_if(room.is_some(), Reason::QuotaLimit);
        let found = self.found(Kind::TooSmall, reasons, needed.clone());
        Obstacles { request: Some(request), room, ..found }
    }

    /// Blames, resource by resource, whichever kind of quota is the tighter.
    fn cuts(&self, found: &mut Vec<Obstacles<'a>>) {
        let free = self.free.sum();
        let Some(room) = self.quota_room(&self.free, None) else { return };
        let mut by_reasons = SmallVec::<[(Reasons, Quantities); 2]>::new();
        for (name, amount) in free.less(&room.by_limits.lesser(&room.by_headroom)).iter() {
            let (limit, headroom) = (room.by_limits.get(name), room.by_headroom.get(name));
            let reasons = (self.about_the_agent())
                .with_if(limit <= headroom, Reason::QuotaLimit)
                .with_if(headroom <= limit, Reason::QuotaHeadroom);
            let wanted = limit.min(headroom) + amount;
            match by_reasons.iter_mut().find(|(known, _)| *known == reasons) {
                Some((_, needed)) => needed.set(name, wanted),
                None => by_reasons.push((reasons, Quantities::from_iter([(name, wanted)]))),
            }
        }
        found.extend(by_reasons.into_iter().map(|(reasons, needed)| Obstacles {
            room: Some(Box::new(room.clone())),
            ..self.found(Kind::Cuts, reasons, needed)
        }));
    }

    /// A busy role dips below its limit whenever a task ends. The limit is still what holds it back.
    fn near_limit(&self, found: &mut Vec<Obstacles<'a>>) {
        let is_named = found.iter().any(|it| it.reasons.has(Reason::QuotaLimit));
        if is_named || self.state.config().quotas.is_empty() {
            return;
        }
        let too_much = tight_limits(self.state, self.candidate.role).only(|name| {
            limits_of(self.state, self.candidate.role, name).all(|limit| !limit.room.is_zero())
        });
        if !too_much.is_empty() && self.about_the_agent().is_empty() {
            let needed = too_much.greater(&self.free.sum().only(|name| too_much.has(name)));
            let limit = Reasons::default().with(Reason::QuotaLimit);
            let room = self.quota_room(&self.free, None).map(Box::new);
            found.push(Obstacles { room, ..self.found(Kind::NearLimit, limit, needed) });
        }
    }

    fn found(&self, kind: Kind, reasons: Reasons, needed: Quantities) -> Obstacles<'a> {
        let Self { agent, candidate, .. } = *self;
        let (free, removed) = (self.free.clone(), Reasons::default());
        Obstacles {
            agent,
            candidate,
            request: None,
            kind,
            reasons,
            needed,
            free,
            removed,
            room: None,
        }
    }

    fn about_the_agent(&self) -> Reasons {
        (Reasons::default().with_if(!self.agent.is_open, Reason::AgentInactive))
            .with_if(!self.candidate.allows(self.agent), Reason::Constraints)
    }

    fn quotas(&self, request: Option<&RequestSpec>) -> Quotas<'a> {
        self.candidate.quotas_for_any(self.state, request)
    }

    fn quota_room(&self, pool: &Resources, request: Option<&RequestSpec>) -> Option<QuotaRoom> {
        (!self.state.config().quotas.is_empty()).then(|| {
            let counted = self.agent.free.plain().only(|_| self.agent.is_open);
            self.quotas(request).room(self.candidate.role, pool, &pool.plain().less(&counted))
        })
    }
}

impl Obstacles<'_> {
    /// What would be free, once the tasks, offers or reservations among the reasons had gone. It is
    /// worked out again, since keeping one for every agent takes much memory.
    pub fn pool(&self, state: &ClusterState) -> Resources {
        if self.removed.is_empty() {
            return self.free.clone();
        }
        let mut pools = Trial::new(state, self.agent, self.candidate).pools().into_iter();
        let (_, pool) = pools.find(|(removed, _)| *removed == self.removed).unwrap_or_default();
        pool.only(|entry| self.request.is_none() || entry.is_ordinary())
    }

    /// What is needed, and not free.
    pub fn short(&self) -> Quantities {
        self.needed.less(self.free.sum())
    }

    /// What `reason`, which is a kind of quota, would let the candidate have.
    pub fn allowed_by(&self, reason: Reason) -> &Quantities {
        match (&self.room, reason) {
            (Some(room), Reason::QuotaLimit) => &room.by_limits,
            (Some(room), _) => &room.by_headroom,
            (None, _) => &self.needed,
        }
    }

    /// What is needed, and not allowed by `reason`.
    pub fn over(&self, reason: Reason) -> Quantities {
        self.needed.less(self.allowed_by(reason))
    }
}

pub fn has_cpus_and_mem(amounts: &Quantities) -> bool {
    amounts.has(&Name::CPUS) && amounts.has(&Name::MEM)
}

/// Memory alone runs no task, and neither do cpus from which quota has chopped the memory. But a
/// role that has reserved disk and no cpus wants just that.
fn essentials(agent: &Agent, candidate: &Candidate, at_hand: &Quantities) -> Quantities {
    let token = |name| (name, Amount::thousandths(1));
    let reserved =
        || agent.total.iter().filter(|it| it.reserved_to().is_some() && candidate.can_use(it));
    if !agent.total.is_simple()
        && reserved().all(|entry| entry.name != Name::CPUS)
        && let Some(entry) = reserved().find(|it| it.name != Name::MEM && at_hand.has(&it.name))
    {
        return Quantities::from_iter([token(&entry.name)]);
    }
    let first = agent.total.sum().names().next();
    let mem = Some(&Name::MEM).filter(|mem| at_hand.has(mem) && first != Some(mem));
    first.into_iter().chain(mem).map(token).collect()
}
