//! Trying the subject on every agent, and keeping the reasons whose removal would help.
//!
//! For each thing that is wanted, those are the smallest sets of obstacles found on any agent. So
//! where removing one reason is enough, none is given that would need another removed as well.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::claims::gang_misfit;
use super::limits::tight_limits;
use super::obstacles::{Kind, Obstacles, Trial, has_cpus_and_mem};
use crate::allocator::{
    Agent, Answered, Candidate, CandidateOffer, ClusterState, LeafKey, Reason, RequestName, Stage,
};
use crate::insight::candidate_sample::CandidateSample;
use crate::resources::Quantities;

#[derive(Default)]
pub struct Survey<'a> {
    /// Agent by agent.
    pub obstacles: Vec<Obstacles<'a>>,
    /// The subject's own useful offers.
    pub open: Offers,
    /// The useful offers that the next cycle could make.
    pub next: Offers,
    pub eligible_agents: usize,
    /// Open and possible offers that no task could use, such as memory alone.
    pub useless: Quantities,
}

#[derive(Default)]
pub struct Offers {
    pub count: usize,
    pub by_leaf: BTreeMap<LeafKey, Quantities>,
}

/// A leaf's unrequested offers, or one of its requests. `None` is anything that anybody wants.
type Want<'a> = Option<(LeafKey, Option<&'a RequestName>)>;

/// The fewest reasons that stand in the way of one want, on the agents that its constraints allow
/// and on the rest. An agent that is too small ranks behind every other.
#[derive(Clone, Copy, Default)]
struct Fewest {
    allowed: Option<(Kind, u32)>,
    ruled_out: Option<(Kind, u32)>,
}

struct Surveyor<'a> {
    state: &'a ClusterState,
    candidates: &'a CandidateSample<'a>,
    agents: &'a [&'a Agent],
    /// `None` if the subject is only an agent.
    own: Option<FxHashSet<LeafKey>>,
    survey: Survey<'a>,
    fewest: FxHashMap<Want<'a>, Fewest>,
    /// How many more offers each request could have, by its generation.
    wanted: FxHashMap<u64, u32>,
    /// The part of `survey.next` that quota bounds.
    plain: FxHashMap<LeafKey, Quantities>,
    /// The leaves whose next offers are preemptible.
    borrowers: FxHashSet<LeafKey>,
}

impl<'a> Survey<'a> {
    pub fn take(
        state: &'a ClusterState,
        own: Option<&[LeafKey]>,
        candidates: &'a CandidateSample<'a>,
        agents: &'a [&'a Agent],
    ) -> Self {
        let mut surveyor = Surveyor {
            state,
            candidates,
            agents,
            own: own.map(|leaves| leaves.iter().copied().collect()),
            // Most agents of a full cluster have one for their tasks, and one for their offers.
            survey: Self { obstacles: Vec::with_capacity(2 * agents.len()), ..Self::default() },
            fewest: FxHashMap::default(),
            wanted: FxHashMap::default(),
            plain: FxHashMap::default(),
            borrowers: FxHashSet::default(),
        };
        for agent in agents {
            let holds_offer = surveyor.note_open_offers(agent);
            let can_offer = surveyor.try_candidates(agent);
            surveyor.survey.eligible_agents += usize::from(holds_offer || can_offer);
        }
        surveyor.finish()
    }
}

impl Offers {
    pub fn sum(&self) -> Quantities {
        self.by_leaf.values().fold(Quantities::NONE, |sum, amounts| sum.plus(amounts))
    }

    fn add(&mut self, leaf: LeafKey, amounts: &Quantities) {
        self.count += 1;
        *self.by_leaf.entry(leaf).or_default() += amounts;
    }
}

impl<'a> Surveyor<'a> {
    /// Returns whether the subject holds a useful offer of the agent.
    fn note_open_offers(&mut self, agent: &Agent) -> bool {
        let Self { state, own: Some(own), survey, .. } = self else { return false };
        let before = survey.open.count;
        for offer in state.offers_on(agent).filter(|offer| own.contains(&offer.leaf)) {
            let is_useful = offer.request.is_some() || has_cpus_and_mem(offer.resources.sum()) || {
                let candidate = Candidate::of(state, &state.config().policy, offer.leaf);
                Trial::new(state, agent, &candidate).holds_useful_offer()
            };
            match is_useful {
                true => survey.open.add(offer.leaf, offer.resources.sum()),
                false => survey.useless += offer.resources.sum(),
            }
        }
        survey.open.count > before
    }

    /// Returns whether the next cycle could make a useful offer of the agent.
    fn try_candidates(&mut self, agent: &'a Agent) -> bool {
        let (mut can_offer, mut useless) = (false, None);
        for candidate in self.candidates.for_agent(agent) {
            let trial = Trial::new(self.state, agent, candidate);
            let possible = trial.candidate_offer();
            let useful = possible.as_ref().filter(|possible| trial.is_useful(possible));
            can_offer =
                can_offer || useful.is_some_and(|possible| self.note_offer(candidate, possible));
            for obstacles in trial.obstacles(useful.is_some()) {
                self.note_obstacles(obstacles);
            }
            if useful.is_none() {
                useless = useless.or(possible);
            }
        }
        if let Some(possible) = useless.filter(|_| !can_offer) {
            self.survey.useless += possible.resources.sum();
        }
        can_offer
    }

    /// Returns false if its request has had all the offers that it wants.
    fn note_offer(&mut self, candidate: &Candidate, possible: &CandidateOffer) -> bool {
        if let Some(Answered { name, generation }) = possible.request.as_deref() {
            let request = self.state.framework_at(candidate.framework).requests.get(name);
            let wanted = self.wanted.entry(*generation).or_insert_with(|| {
                let fitting =
                    request.filter(|it| gang_misfit(self.state, candidate, &it.spec).is_none());
                fitting.map_or(0, |request| request.outstanding())
            });
            let Some(left) = wanted.checked_sub(1) else { return false };
            *wanted = left;
        }
        if possible.terms.preemptible || candidate.is_role_preemptible {
            self.borrowers.insert(candidate.leaf);
        }
        self.survey.next.add(candidate.leaf, possible.resources.sum());
        *self.plain.entry(candidate.leaf).or_default() += &possible.resources.plain();
        true
    }

    fn note_obstacles(&mut self, obstacles: Obstacles<'a>) {
        let fewest = self.fewest.entry(self.want(&obstacles)).or_default();
        fewest.include(&obstacles);
        if fewest.keeps(&obstacles) {
            self.survey.obstacles.push(obstacles);
        }
    }

    fn want(&self, obstacles: &Obstacles<'a>) -> Want<'a> {
        self.own
            .as_ref()
            .map(|_| (obstacles.candidate.leaf, obstacles.request.map(|(name, _)| name)))
    }

    /// A limit that has some room holds a leaf back only if more than that is free for it.
    fn drop_harmless_limits(&self, obstacles: &mut Vec<Obstacles>) {
        let mut verdicts = FxHashMap::default();
        let holds_back = |candidate: &Candidate| {
            let allowed =
                self.agents.iter().filter(|agent| agent.is_open && candidate.allows(agent));
            let free = allowed.fold(Quantities::NONE, |sum, agent| sum.plus(&agent.free.plain()));
            tight_limits(self.state, candidate.role)
                .iter()
                .any(|(name, more)| free.get(name) >= more)
        };
        obstacles.retain(|&Obstacles { kind, candidate, .. }| {
            kind != Kind::NearLimit
                || self.own.is_some()
                    && *verdicts.entry(candidate.leaf).or_insert_with(|| holds_back(candidate))
        });
    }

    fn finish(mut self) -> Survey<'a> {
        let mut obstacles = std::mem::take(&mut self.survey.obstacles);
        self.drop_harmless_limits(&mut obstacles);
        // An agent that has a taker needs no help, whoever else cannot have it.
        let takers = self.own.is_none().then_some(&self.survey.next.by_leaf);
        obstacles.retain(|it| match takers.filter(|takers| !takers.is_empty()) {
            Some(takers) => it.kind == Kind::Cuts && takers.contains_key(&it.candidate.leaf),
            None => self.fewest[&self.want(it)].keeps(it),
        });
        // Each possible offer is within quota, but their sum need not be.
        for (leaf, amounts) in &mut self.survey.next.by_leaf {
            let (role, plain) = (self.state.leaf_at(*leaf).role, &self.plain[leaf]);
            let allowance = self.state.quotas().for_work(self.borrowers.contains(leaf)).allowance(
                role,
                plain,
                Stage::Guarantee,
            );
            *amounts -= &plain.less(&allowance.by_limits_and_headroom);
        }
        Survey { obstacles, ..self.survey }
    }
}

impl Fewest {
    fn include(&mut self, obstacles: &Obstacles) {
        let Some(rank) = rank(obstacles) else { return };
        let is_ruled_out = obstacles.reasons.has(Reason::Constraints);
        let fewest = if is_ruled_out { &mut self.ruled_out } else { &mut self.allowed };
        *fewest = Some(fewest.map_or(rank, |known| known.min(rank)));
    }

    /// Constraints are the subject's own wish, so they never hide what is wrong where they hold.
    fn keeps(&self, obstacles: &Obstacles) -> bool {
        let Some(rank) = rank(obstacles) else { return true };
        let is_ruled_out = obstacles.reasons.has(Reason::Constraints);
        let rivals = [self.allowed, self.ruled_out.filter(|_| is_ruled_out)];
        !obstacles.reasons.is_empty() && rivals.into_iter().flatten().all(|fewest| rank <= fewest)
    }
}

/// `None` for what is worth telling whatever else is found.
fn rank(obstacles: &Obstacles) -> Option<(Kind, u32)> {
    let competes = matches!(obstacles.kind, Kind::Blocks | Kind::TooSmall);
    competes.then_some((obstacles.kind, obstacles.reasons.len()))
}
