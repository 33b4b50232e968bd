//! What one leaf could be offered of one agent, or why nothing.
//!
//! The cycle and explain both ask here, so they cannot disagree.

use std::borrow::Cow;

use crate::allocator::quota::Portion;
use crate::allocator::{
    Agent, AgentKey, Answered, Chopped, ClusterState, Constraints, Filter, FrameworkKey, Hidden,
    LeafKey, Offer, Policy, Quotas, Reason, Request, RequestName, RequestSpec, RoleKey,
    SharedTerms, Stage, TaskTerms,
};
use crate::resources::{Bounds, Entry, Minimum, Name, Quantities, Resources, RoleName};

/// A leaf, with its settings looked up once.
#[derive(Clone)]
pub struct Candidate {
    pub leaf: LeafKey,
    pub framework: FrameworkKey,
    pub role: RoleKey,
    /// See [`Quotas::highest`].
    pub highest_quota: Option<RoleKey>,
    pub role_name: RoleName,
    pub minimum: Minimum,
    pub constraints: Option<Constraints>,
    pub revocable: bool,
    pub hidden: Hidden,
    /// Those of its unrequested offers.
    pub terms: SharedTerms,
    pub is_role_preemptible: bool,
    pub takes_unrequested: bool,
    pub has_requests: bool,
    pub filter_generation: u64,
}

/// An offer that could be made.
#[derive(Clone)]
pub struct CandidateOffer {
    pub resources: Resources,
    pub chopped: Option<Box<Chopped>>,
    pub request: Option<Box<Answered>>,
    pub terms: SharedTerms,
}

/// Why no offer could be made.
pub struct Miss {
    pub reason: Reason,
    /// What the leaf would have had, after any chopping.
    pub resources: Resources,
    pub chopped: Option<Box<Chopped>>,
}

impl CandidateOffer {
    #[inline]
    pub(super) fn into_offer(self, state: &ClusterState, leaf: LeafKey, agent: AgentKey) -> Offer {
        let Self { resources, chopped, request, terms } = self;
        let (id, created_at, cycle) =
            (state.next_offer_id(), state.now(), state.cycles().current());
        Offer {
            id,
            leaf,
            agent,
            resources,
            chopped,
            unusable: None,
            request,
            terms,
            created_at,
            cycle,
        }
    }

    pub(in crate::allocator) fn open(
        self,
        state: &mut ClusterState,
        leaf: LeafKey,
        agent: AgentKey,
    ) {
        state.open_offer(self.into_offer(state, leaf, agent));
    }
}

impl Miss {
    pub(super) fn because(reason: Reason) -> Self {
        Self { reason, resources: Resources::NONE, chopped: None }
    }

    /// Blames quota if the pool would have done before it was chopped.
    #[inline(never)]
    fn too_small(
        resources: Resources,
        chopped: Option<Box<Chopped>>,
        suffices: impl Fn(&Quantities) -> bool,
    ) -> Self {
        let kept = resources.sum();
        let reason = match chopped.as_deref() {
            Some(cut) if suffices(&kept.plus(&cut.quota_headroom)) => Reason::QuotaHeadroom,
            Some(cut) if suffices(&kept.plus(&cut.quota_headroom).plus(&cut.quota_limit)) => {
                Reason::QuotaLimit
            }
            _ => Reason::BelowMinimum,
        };
        Self { reason, resources, chopped }
    }
}

impl Candidate {
    pub fn can_use(&self, entry: &Entry) -> bool {
        entry.is_usable_by(&self.role_name)
            && (self.revocable || !entry.is_revocable())
            && !self.hidden.hides(entry)
    }

    pub fn allows(&self, agent: &Agent) -> bool {
        self.constraints.as_ref().is_none_or(|constraints| constraints.allow(&agent.spec))
    }

    /// Whether the tasks of its unrequested offers are preemptible.
    #[inline]
    pub fn is_preemptible(&self) -> bool {
        self.terms.preemptible || self.is_role_preemptible
    }

    #[inline]
    pub fn quotas_for<'a>(&self, state: &'a ClusterState, request: &RequestSpec) -> Quotas<'a> {
        state.quotas().for_work(request.terms.preemptible || self.is_role_preemptible)
    }

    /// `None` is an unrequested offer.
    pub fn quotas_for_any<'a>(
        &self,
        state: &'a ClusterState,
        request: Option<&RequestSpec>,
    ) -> Quotas<'a> {
        match request {
            Some(request) => self.quotas_for(state, request),
            None => state.quotas().for_work(self.is_preemptible()),
        }
    }

    /// See [`Quotas::chop`].
    #[inline(always)]
    pub(super) fn chop(&self, quotas: &Quotas, pool: &Resources, stage: Stage) -> Option<Portion> {
        quotas.chop((self.role, self.highest_quota), pool, stage)
    }

    /// What the request could have of `pool` on the agent, before quota.
    pub fn room_on(
        &self,
        state: &ClusterState,
        agent: &Agent,
        request: &RequestSpec,
        pool: &Resources,
    ) -> Quantities {
        let is_possible = agent.is_open
            && self.allows(agent)
            && request.allows(&agent.spec)
            && agent.spec.has_time_for(request, state.now())
            && !self.refuses_shapes(agent, &request.alternatives);
        match is_possible {
            true => pool.sum_of(|entry| entry.is_ordinary() && self.can_use(entry)).into_owned(),
            false => Quantities::NONE,
        }
    }

    /// Whether one of its filters on `agent` blocks an offer of `resources`.
    #[inline(always)]
    pub fn refuses(&self, agent: &Agent, resources: &Resources) -> bool {
        let declines = agent.declines.as_ref();
        declines.is_some_and(|all| all.filters.block(self.leaf, self.filter_generation, resources))
    }

    /// Whether one of its filters on `agent` blocks a request for `shapes`. That goes by size, or a
    /// declined shape would come straight back with other ports in it.
    pub fn refuses_shapes(&self, agent: &Agent, shapes: &Minimum) -> bool {
        self.filters(agent).any(|filter| shapes.is_met_by(filter.resources.sum()))
    }

    /// Its filters on `agent` that are still in force.
    pub fn filters<'a>(&self, agent: &'a Agent) -> impl Iterator<Item = &'a Filter> {
        let own =
            agent.declines.as_ref().map_or(&[][..], |declines| declines.filters.of(self.leaf));
        let generation = self.filter_generation;
        own.iter().filter(move |filter| filter.generation >= generation)
    }

    /// The most specific minimum wins: the framework's for the role, the framework's, the nearest
    /// role's up the tree, then the policy's.
    pub fn of(state: &ClusterState, policy: &Policy, key: LeafKey) -> Self {
        let leaf = state.leaf_at(key);
        let of_roles = || {
            state
                .role_tree()
                .path(leaf.role)
                .find_map(|(_, role)| role.settings.as_ref()?.minimum.as_ref())
        };
        Self {
            leaf: key,
            framework: leaf.framework,
            role: leaf.role,
            highest_quota: state.quotas().highest(leaf.role),
            role_name: state.role_at(leaf.role).name.clone(),
            minimum: leaf
                .settings
                .minimum
                .as_ref()
                .or_else(of_roles)
                .unwrap_or(&policy.minimum)
                .clone(),
            constraints: leaf.settings.constraints.clone(),
            revocable: leaf.revocable,
            hidden: leaf.hidden,
            terms: TaskTerms { preemptible: leaf.preemptible, ..TaskTerms::default() }.into(),
            is_role_preemptible: state.role_tree().is_preemptible(leaf.role),
            takes_unrequested: leaf.takes_unrequested,
            has_requests: leaf.requests > 0,
            filter_generation: leaf.filter_generation,
        }
    }

    /// The offer in whichever stage serves the leaf better. The agent is taken to be open.
    pub fn best_offer(&self, state: &ClusterState, agent: &Agent) -> Result<CandidateOffer, Miss> {
        self.in_better_stage(state, |stage| self.candidate_offer(state, agent, stage))
    }

    pub(super) fn in_better_stage(
        &self,
        state: &ClusterState,
        offer_in: impl Fn(Stage) -> Result<CandidateOffer, Miss>,
    ) -> Result<CandidateOffer, Miss> {
        if state.quotas().has_shortfall(self.role) {
            match offer_in(Stage::Guarantee) {
                Err(Miss { reason: Reason::NoDemand, .. }) => {}
                Err(miss) => return offer_in(Stage::Surplus).map_err(|_| miss),
                possible => return possible,
            }
        }
        offer_in(Stage::Surplus)
    }

    /// What the candidate could use of `agent`, before quota, if `free` were free there.
    #[inline(always)]
    pub fn pool_for<'a>(
        &self,
        state: &ClusterState,
        agent: &Agent,
        free: &'a Resources,
    ) -> Cow<'a, Resources> {
        let pool = match free.is_simple() {
            true => Cow::Borrowed(free),
            false => Cow::Owned(free.only(|entry| self.can_use(entry))),
        };
        match agent.has_shared_volumes {
            true => Cow::Owned(pool.plus(&self.shared_volumes_for(state, agent))),
            false => pool,
        }
    }

    /// Requests come first. In the guarantee stage, `NoDemand` means that nothing here goes
    /// towards a guarantee.
    fn candidate_offer(
        &self,
        state: &ClusterState,
        agent: &Agent,
        stage: Stage,
    ) -> Result<CandidateOffer, Miss> {
        let pool = self.usable_pool(state, agent)?;
        let mut miss = Miss::because(Reason::Suppressed);
        if self.has_requests {
            for request in state.framework_at(self.framework).unmet_requests(self.leaf) {
                match self.requested_offer(state, agent, request, stage) {
                    Err(later) if later.reason > miss.reason => {
                        miss = later;
                    }
                    Err(_) => {}
                    possible => return possible,
                }
            }
        }
        if self.takes_unrequested {
            self.offer_out_of(state, agent, &pool, stage)
        } else {
            Err(miss)
        }
    }

    /// The offer that the leaf would get unasked.
    #[inline(always)]
    pub(super) fn unrequested_offer(
        &self,
        state: &ClusterState,
        agent: &Agent,
        stage: Stage,
    ) -> Result<CandidateOffer, Miss> {
        self.offer_out_of(state, agent, &*self.usable_pool(state, agent)?, stage)
    }

    /// Exactly the first of the request's alternatives that fits.
    pub(super) fn requested_offer(
        &self,
        state: &ClusterState,
        agent: &Agent,
        request: (&RequestName, &Request),
        stage: Stage,
    ) -> Result<CandidateOffer, Miss> {
        self.first_that_fits(
            state,
            agent,
            request,
            (request.1.spec.alternatives.alternatives(), stage),
        )
    }

    /// Exactly that one of its alternatives, in whichever stage allows it.
    pub fn offer_of_shape(
        &self,
        state: &ClusterState,
        agent: &Agent,
        request: (&RequestName, &Request),
        shape: &Bounds,
    ) -> Result<CandidateOffer, Miss> {
        let only = std::slice::from_ref(shape);
        self.in_better_stage(state, |stage| {
            self.first_that_fits(state, agent, request, (only, stage))
        })
    }

    #[inline]
    fn first_that_fits(
        &self,
        state: &ClusterState,
        agent: &Agent,
        (name, request): (&RequestName, &Request),
        (shapes, stage): (&[Bounds], Stage),
    ) -> Result<CandidateOffer, Miss> {
        if !request.spec.allows(&agent.spec) {
            return Err(Miss::because(Reason::Constraints));
        }
        if !agent.spec.has_time_for(&request.spec, state.now()) {
            return Err(Miss::because(Reason::AgentInactive));
        }
        let mut pool = self.usable_pool(state, agent)?;
        if !pool.is_simple() {
            pool = Cow::Owned(pool.only(Entry::is_ordinary));
        }
        let portion = self.chop(&self.quotas_for(state, &request.spec), &pool, stage);
        let portion = portion.ok_or(Miss::because(Reason::NoDemand))?;
        let (allowed, chopped) = (portion.resources, portion.chopped);
        let mut fitting = shapes.iter().filter(|it| it.is_met_by(allowed.sum()));
        let Some(resources) = fitting.find_map(|shape| cut_to(&allowed, shape)) else {
            let suffices = |amounts: &Quantities| shapes.iter().any(|it| it.is_met_by(amounts));
            return Err(Miss::too_small(allowed, chopped, suffices));
        };
        if self.refuses_shapes(agent, &request.spec.alternatives) {
            return Err(Miss { reason: Reason::Filtered, resources: allowed, chopped });
        }
        if !serves(&resources, portion.guaranteed.as_deref()) {
            return Err(Miss { reason: Reason::NoDemand, resources: allowed, chopped });
        }
        let answered = Box::new(Answered { name: name.clone(), generation: request.generation });
        let terms = request.terms.clone();
        Ok(CandidateOffer { resources, chopped: None, request: Some(answered), terms })
    }

    #[inline(always)]
    fn usable_pool<'a>(
        &self,
        state: &ClusterState,
        agent: &'a Agent,
    ) -> Result<Cow<'a, Resources>, Miss> {
        if !self.allows(agent) {
            return Err(Miss::because(Reason::Constraints));
        }
        let pool = self.pool_for(state, agent, &agent.free);
        if pool.is_empty() {
            return Err(Miss::because(self.why_nothing_is_usable(agent)));
        }
        Ok(pool)
    }

    fn why_nothing_is_usable(&self, agent: &Agent) -> Reason {
        let is_reserved = agent.free.iter().any(|entry| !entry.is_usable_by(&self.role_name));
        if is_reserved { Reason::ReservedElsewhere } else { Reason::InUse }
    }

    #[inline(always)]
    fn offer_out_of(
        &self,
        state: &ClusterState,
        agent: &Agent,
        pool: &Resources,
        stage: Stage,
    ) -> Result<CandidateOffer, Miss> {
        let portion = self.chop(&state.quotas().for_work(self.is_preemptible()), pool, stage);
        let portion = portion.ok_or(Miss::because(Reason::NoDemand))?;
        let (resources, chopped) = (portion.resources, portion.chopped);
        if !serves(&resources, portion.guaranteed.as_deref()) {
            return Err(Miss::because(Reason::NoDemand));
        }
        // After chopping, or quota would let through the slivers that the minimum is there to stop.
        if !self.minimum.is_met_by(resources.sum()) {
            return Err(Miss::too_small(resources, chopped, |amounts| {
                self.minimum.is_met_by(amounts)
            }));
        }
        if self.refuses(agent, &resources) {
            return Err(Miss { reason: Reason::Filtered, resources, chopped });
        }
        Ok(CandidateOffer { resources, chopped, request: None, terms: self.terms.clone() })
    }

    /// Shared volumes stay on offer while they are held, but not twice to one leaf.
    fn shared_volumes_for(&self, state: &ClusterState, agent: &Agent) -> Resources {
        if agent.overcommitted && !has_all_its_disk(agent) {
            return Resources::NONE;
        }
        let volumes = agent.total.only(|entry| entry.is_shared() && self.can_use(entry));
        let own_offers = state.offers_on(agent).filter(|offer| offer.leaf == self.leaf);
        own_offers.fold(volumes, |volumes, offer| volumes.without(&offer.resources).0)
    }
}

fn has_all_its_disk(agent: &Agent) -> bool {
    let disks =
        agent.tasks.iter().map(|held| held.task.resources.only(|entry| entry.name == Name::DISK));
    agent.total.contains(&disks.fold(Resources::NONE, |sum, disk| sum.plus(&disk)))
}

/// Whether an offer of `resources` belongs in the stage that `guaranteed` is from.
#[inline(always)]
fn serves(resources: &Resources, guaranteed: Option<&Quantities>) -> bool {
    let Some(guaranteed) = guaranteed else { return true };
    guaranteed.overlaps(&resources.plain())
}

/// Exactly `shape`, which `pool` covers, out of reserved resources first.
fn cut_to(pool: &Resources, shape: &Bounds) -> Option<Resources> {
    if pool.is_simple() {
        return Some(pool.chopped_to(shape.quantities()));
    }
    shape.iter().filter(|(_, amount)| !amount.is_zero()).try_fold(
        Resources::NONE,
        |taken, (name, amount)| {
            Some(taken.plus(&pool.select(&Entry::scalar(name, amount), |_| true)?))
        },
    )
}
