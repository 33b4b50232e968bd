//! An allocator with a clock, driven by text.

use std::fmt::Debug;
use std::str::FromStr;

use crate::allocator::*;
use crate::resources::Bounds;

pub fn parse<T: FromStr<Err: Debug>>(text: &str) -> T {
    // How an empty list of amounts prints, and how it is written.
    let text = if text.is_empty() { "[]" } else { text };
    text.parse().unwrap_or_else(|error| panic!("{text}: {error:?}"))
}

pub fn replacing(bounds: &Bounds) -> BoundsPatch {
    let entries = bounds.iter().map(|(name, amount)| (name.clone(), Some(amount))).collect();
    MapPatch { clear_first: true, entries }
}

/// One member, with the defaults.
pub fn new_job() -> NewJob {
    NewJob {
        role: None,
        resources: None,
        constraints: None,
        command: TaskCommand::new(Program::Shell { shell: "true".into() }),
        name: None,
        count: 1,
        parallel: None,
        time_limit: None,
        retries: 0,
        requeue: true,
        after: Vec::new(),
        held: false,
        terms: RequestTerms::default(),
    }
}

/// One task on all of `offer`, with the offer's id.
pub fn accept_whole(offer: &Offer) -> Accept {
    let (id, resources) = (parse(&offer.id.to_string()), offer.resources.clone());
    let task = Launch { id, resources, labels: Labels::new(), time_limit: None, run: None };
    let operations = vec![Operation::Launch(vec![task])];
    Accept { offers: vec![offer.id], operations, refuse_for: Period::ZERO }
}

pub struct Cluster {
    pub state: ClusterState,
    pub now: Time,
}

impl Cluster {
    pub fn new(fairness: Fairness, minimum: &str) -> Self {
        let mut cluster = Self { state: ClusterState::new(1), now: Time(0) };
        let policy = PolicyPatch {
            fairness: Patch::Set(fairness),
            minimum: Patch::Set(parse(minimum)),
            ..Default::default()
        };
        cluster.apply(Change { policy, ..Default::default() });
        cluster
    }

    pub fn agent(&mut self, id: &str, resources: &str) {
        let patch = AgentPatch { resources: Patch::Set(parse(resources)), ..Default::default() };
        self.apply(Change { agents: vec![(parse(id), Some(patch))], ..Default::default() });
    }

    pub fn agent_in(&mut self, id: &str, resources: &str, rack: &str) {
        let mut patch =
            AgentPatch { resources: Patch::Set(parse(resources)), ..Default::default() };
        patch.attributes.entries.push(("rack".into(), Some(rack.into())));
        self.apply(Change { agents: vec![(parse(id), Some(patch))], ..Default::default() });
    }

    pub fn suppress(&mut self, id: &str) {
        self.give(Suppress { framework: parse(id), roles: Vec::new() });
    }

    pub fn request(&mut self, id: &str, name: &str, alternatives: &str, count: u32) {
        let request = NewRequest::of(parse(alternatives), count);
        self.give(PutRequest { framework: parse(id), name: parse(name), request });
    }

    pub fn framework(&mut self, id: &str, roles: &[impl AsRef<str>]) {
        let roles = roles.iter().map(|role| parse(role.as_ref())).collect();
        let patch = FrameworkPatch { roles: Patch::Set(roles), ..Default::default() };
        self.apply(Change { frameworks: vec![(parse(id), Some(patch))], ..Default::default() });
    }

    pub fn framework_minimum(&mut self, id: &str, minimum: &str) {
        let mut patch = FrameworkPatch::default();
        patch.settings.minimum = Patch::Set(parse(minimum));
        self.apply(Change { frameworks: vec![(parse(id), Some(patch))], ..Default::default() });
    }

    pub fn weight(&mut self, role: &str, weight: f64) {
        let weight = Patch::Set(weight.try_into().unwrap());
        let patch = RolePatch { weight, ..Default::default() };
        self.apply(Change { roles: vec![(parse(role), Some(patch))], ..Default::default() });
    }

    pub fn quota(&mut self, role: &str, guarantees: &Bounds, limits: &Bounds) {
        let patch = QuotaPatch {
            guarantees: replacing(guarantees),
            limits: replacing(limits),
            lend: Patch::Keep,
        };
        self.apply(Change { quotas: vec![(parse(role), Some(patch))], ..Default::default() });
    }

    /// Returns the new offers.
    pub fn cycle(&mut self, trigger: Trigger) -> Vec<Offer> {
        let policy = self.state.config().policy.clone();
        let cycle = self.give(Cycle { policy, trigger }).cycle;
        self.state.take_journal();
        self.state.offers(None).filter(|offer| offer.cycle == cycle).cloned().collect()
    }

    pub fn framework_of(&self, offer: &Offer) -> FrameworkId {
        self.state.framework_at(self.state.leaf_at(offer.leaf).framework).id().clone()
    }

    /// Starts one task on all of `offer`.
    pub fn launch(&mut self, offer: &Offer) -> (FrameworkId, TaskId) {
        let framework = self.framework_of(offer);
        self.give(AcceptOffers { framework: framework.clone(), accept: accept_whole(offer) });
        (framework, parse(&offer.id.to_string()))
    }

    pub fn give<C: TypedCommand>(&mut self, command: C) -> C::Reply {
        let context = Context { force: true, ..Context::of_server() };
        apply_typed(&mut self.state, command, &context, self.now).unwrap()
    }

    fn apply(&mut self, change: Change) {
        self.give(ApplyChange(change));
    }
}
