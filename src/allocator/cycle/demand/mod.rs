//! Who wants what.
//!
//! A want is one unmet request, or a leaf's wish for unrequested offers. No cycle ends while a want
//! could have an offer. So the next one has only to try new wants on every agent, and the others on
//! the agents that have changed, or when quota allows them more.

mod priorities;
mod quota_waits;
mod scopes;
mod waking;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

pub use self::quota_waits::Retry;
use self::quota_waits::{QuotaWaits, Wait};
pub use self::scopes::{ScopeId, Scopes};
pub use self::waking::owners_on;
use super::Candidate;
use crate::allocator::table::{Interned, KeySet, grown_to};
use crate::allocator::{ClusterState, Leaf, LeafKey, Policy, Priority, RequestName, RoleKey};
use crate::prefetch::prefetch;
use crate::resources::{Minimum, Quantities};

pub type WantId = usize;

pub struct Want {
    pub leaf: LeafKey,
    /// `None` for unrequested offers.
    pub request: Option<RequestInLine>,
    pub scope: ScopeId,
    group: usize,
    pub status: Status,
    is_preemptible: bool,
    /// It may fit an agent that has not changed.
    pub is_new: bool,
    /// If quota has stood in its way.
    wait: Option<Box<Wait>>,
}

#[derive(Clone)]
pub struct RequestInLine {
    pub name: RequestName,
    generation: u64,
    priority: Priority,
    age: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// Its leaf takes part in the fair order.
    Awake,
    /// Until an agent has room for it.
    Asleep,
    /// Until quota allows it more, or a later pass takes it up. Room does not wake it.
    SetAside,
}

/// The wants of one leaf.
pub struct Wants {
    pub candidate: Candidate,
    pub unrequested: Option<WantId>,
    pub requests: FxHashSet<WantId>,
    /// Highest priority first, and then oldest first.
    awake_requests: BTreeMap<(Reverse<Priority>, u64, RequestName), WantId>,
    nearest_quota: Option<RoleKey>,
}

#[derive(Default)]
pub struct Demand {
    /// By slot, for the leaves that want something.
    leaves: Vec<Option<Wants>>,
    wants: Interned<(LeafKey, Option<RequestName>), Want>,
    pub scopes: Scopes,
    quota_waits: QuotaWaits,
    by_role: Option<priorities::ByRole>,
    /// The leaves that take unrequested offers.
    takers: KeySet<Leaf>,
    /// By slot.
    awake_takers: Vec<Option<LeafKey>>,
    /// No taker's filters are void after this generation.
    filter_generation: u64,
    /// Takers that are new to every agent.
    new_takers: Vec<LeafKey>,
    /// These count requests.
    pub awake_requests: usize,
    pub new_awake_requests: usize,
    asleep_requests: usize,
    asleep_takers: usize,
    /// Has each name that an awake request asks for. Its amounts mean nothing.
    pub requested_names: Quantities,
    /// The same, of the names that some quota has.
    pub names_with_quota: Quantities,
    /// Leaves that may have begun or ceased to take part, for the fair order to take note of.
    pub changed_leaves: Vec<LeafKey>,
    /// Whether a want has come or gone that filters or reservations bear on.
    pub has_particular_changes: bool,
    pub steps: u64,
}

impl Demand {
    pub fn of(state: &ClusterState, policy: &Policy) -> Self {
        let mut demand = Self::default();
        for quota in state.config().quotas.values() {
            demand.names_with_quota += quota.guarantees.named();
            demand.names_with_quota += quota.limits.named();
        }
        state.leaf_table().iter().for_each(|(key, _)| demand.read_leaf(state, policy, key.slot()));
        for (_, framework) in state.framework_table().rows.iter() {
            for (name, request) in &framework.requests {
                demand.read_request(state, request.leaf, name);
            }
        }
        demand
    }

    #[inline]
    pub fn of_leaf(&self, leaf: LeafKey) -> Option<&Wants> {
        self.leaves.get(leaf.slot())?.as_ref().filter(|wants| wants.candidate.leaf == leaf)
    }

    #[inline]
    pub fn want(&self, id: WantId) -> &Want {
        &self.wants[id]
    }

    #[inline(always)]
    pub fn prefetch(&self, leaf: LeafKey) {
        self.leaves.get(leaf.slot()).into_iter().for_each(prefetch);
    }

    /// The quota of the leaf's role, and what it takes to set its want of unrequested offers aside.
    #[inline(always)]
    pub fn prefetch_for_quota(&self, state: &ClusterState, leaf: LeafKey) {
        let Some(Wants { candidate, unrequested, .. }) = self.of_leaf(leaf) else { return };
        state.role_at(candidate.role).prefetch_quota();
        unrequested.iter().for_each(|id| self.wants.prefetch(*id));
    }

    pub fn has_takers(&self) -> bool {
        !self.takers.is_empty()
    }

    pub fn has_requests(&self) -> bool {
        self.awake_requests + self.asleep_requests > 0
    }

    pub fn id_of(&self, leaf: LeafKey, request: &RequestName) -> Option<WantId> {
        self.wants.id(&(leaf, Some(request.clone())))
    }

    /// A request's alternatives, or the minimum.
    pub fn shapes_of(&self, id: WantId) -> &Minimum {
        let want = &self.wants[id];
        self.scopes[want.scope].groups(want.request.is_some()).rows.key(want.group)
    }

    #[inline(always)]
    pub fn first_awake_request(&self, leaf: LeafKey) -> Option<WantId> {
        if self.awake_requests == 0 {
            return None;
        }
        self.of_leaf(leaf)?.awake_requests().next()
    }

    #[inline(always)]
    pub fn is_awake(&self, leaf: LeafKey) -> bool {
        self.awake_takers.get(leaf.slot()) == Some(&Some(leaf))
            || self.first_awake_request(leaf).is_some()
    }

    /// Takes in whatever has changed about the leaf in `slot`, but for its requests.
    pub fn read_leaf(&mut self, state: &ClusterState, policy: &Policy, slot: usize) {
        self.steps += 1;
        let leaf = state.leaf_table().at(slot);
        let leaf = leaf.filter(|(_, leaf)| leaf.takes_unrequested || leaf.requests > 0);
        let candidate = leaf.map(|(key, _)| Candidate::of(state, policy, key));
        let requests = self.drop_outdated(state, slot, candidate.as_ref());
        let Some(candidate) = candidate else { return };
        let (leaf, takes_unrequested) = (candidate.leaf, candidate.takes_unrequested);
        self.filter_generation = self.filter_generation.max(candidate.filter_generation);
        match grown_to(&mut self.leaves, slot) {
            Some(wants) => wants.candidate = candidate,
            vacant => *vacant = Some(Wants::new(state, candidate)),
        }
        if takes_unrequested && self.of_leaf(leaf).is_some_and(|it| it.unrequested.is_none()) {
            self.add(state, leaf, None);
        }
        requests.iter().for_each(|name| self.read_request(state, leaf, name));
    }

    /// Takes in whatever has changed about one request. If only its count or age has, it stays as
    /// it was, awake or asleep.
    pub fn read_request(&mut self, state: &ClusterState, leaf: LeafKey, name: &RequestName) {
        self.steps += 1;
        let request = self.of_leaf(leaf).and_then(|_| state.unmet_request(leaf, name));
        let now = request.map(|request| RequestInLine {
            name: name.clone(),
            generation: request.generation,
            priority: request.spec.terms.priority,
            age: request.age(),
        });
        if let Some(id) = self.id_of(leaf, name) {
            let Want { request: earlier, status, .. } = &self.wants[id];
            match earlier.as_ref().zip(now.as_ref()) {
                Some((earlier, now)) if earlier.generation != now.generation => {
                    self.remove(state, id)
                }
                Some((earlier, now)) if earlier.age == now.age => return,
                Some(_) => {
                    let status = *status;
                    self.set_status(id, Status::SetAside);
                    self.wants[id].request = now;
                    return self.set_status(id, status);
                }
                None => self.remove(state, id),
            }
        }
        if now.is_some() {
            self.add(state, leaf, now);
        }
    }

    /// Wakes it, to be tried on every agent.
    pub fn renew(&mut self, id: WantId) {
        self.set_status(id, Status::SetAside);
        let want = &mut self.wants[id];
        if !std::mem::replace(&mut want.is_new, true) && want.request.is_none() {
            self.new_takers.push(want.leaf);
        }
        self.set_status(id, Status::Awake);
    }

    /// For a request that has been tried wherever it might fit.
    pub fn settle(&mut self, id: WantId, status: Status) {
        self.set_status(id, status);
        self.wants[id].is_new = false;
    }

    pub fn set_status(&mut self, id: WantId, status: Status) {
        if self.wants[id].status != status {
            self.steps += 1;
            self.count(id, false);
            self.wants[id].status = status;
            self.count(id, true);
            self.changed_leaves.push(self.wants[id].leaf);
        }
    }

    /// Adds the want to the lists and counts of its status, or takes it out of them.
    fn count(&mut self, id: WantId, is_in: bool) {
        let step = |count: &mut usize| *count = if is_in { *count + 1 } else { *count - 1 };
        let want = &self.wants[id];
        let groups = &mut self.scopes[want.scope].groups_mut(want.request.is_some()).rows;
        let group = &mut groups[want.group];
        match (want.status, &want.request) {
            (Status::SetAside, _) => {}
            (Status::Asleep, request) => {
                if is_in {
                    group.asleep.insert(id)
                } else {
                    group.asleep.remove(&id)
                };
                step(if request.is_some() {
                    &mut self.asleep_requests
                } else {
                    &mut self.asleep_takers
                });
            }
            (Status::Awake, None) => {
                step(&mut group.awake);
                *grown_to(&mut self.awake_takers, want.leaf.slot()) = is_in.then_some(want.leaf);
            }
            (Status::Awake, Some(request)) => {
                step(&mut group.awake);
                step(&mut self.awake_requests);
                if want.is_new {
                    step(&mut self.new_awake_requests);
                }
                for shape in groups.key(want.group).alternatives() {
                    match is_in {
                        true => self.requested_names += shape.named(),
                        false => self.requested_names -= shape.named(),
                    }
                }
                let Some(wants) = &mut self.leaves[want.leaf.slot()] else { return };
                if let Some(by_role) = &mut self.by_role {
                    let entry = priorities::entry(wants.candidate.role, request, id);
                    let _ = if is_in { by_role.insert(entry) } else { by_role.remove(&entry) };
                }
                let place = (Reverse(request.priority), request.age, request.name.clone());
                match is_in {
                    true => wants.awake_requests.insert(place, id),
                    false => wants.awake_requests.remove(&place),
                };
            }
        }
    }

    /// Removes the wants in `slot` that do not hold for `now`. Returns the requests among them.
    fn drop_outdated(
        &mut self,
        state: &ClusterState,
        slot: usize,
        now: Option<&Candidate>,
    ) -> Vec<RequestName> {
        let Some(Some(wants)) = self.leaves.get(slot) else { return Vec::new() };
        let (earlier, leaf) = (&wants.candidate, wants.candidate.leaf);
        let same = now.filter(|now| {
            (now.leaf, &now.constraints, now.revocable, now.hidden)
                == (leaf, &earlier.constraints, earlier.revocable, earlier.hidden)
                && now.terms == earlier.terms
        });
        let takes_the_same =
            same.is_some_and(|now| now.takes_unrequested && now.minimum == earlier.minimum);
        let mut outdated = Vec::from_iter(wants.unrequested.filter(|_| !takes_the_same));
        if same.is_none() {
            outdated.extend(&wants.requests);
        }
        let requests = outdated.iter().filter_map(|id| self.wants[*id].request.as_ref());
        let names = requests.map(|request| request.name.clone()).collect();
        outdated.into_iter().for_each(|id| self.remove(state, id));
        if same.is_none() {
            self.leaves[slot] = None;
        }
        names
    }

    fn add(&mut self, state: &ClusterState, leaf: LeafKey, request: Option<RequestInLine>) {
        request.iter().for_each(|request| self.note_priority(request.priority));
        let Some(wants) = &mut self.leaves[leaf.slot()] else { return };
        let candidate = &wants.candidate;
        let name = request.as_ref().map(|request| request.name.clone());
        let spec =
            name.as_ref().and_then(|name| state.unmet_request(leaf, name)).map(|it| &it.spec);
        let own = spec.and_then(|spec| spec.constraints.clone());
        let scope = self.scopes.join(&[own, candidate.constraints.clone()]);
        let joined = &mut self.scopes[scope];
        let shapes = spec.map_or(&candidate.minimum, |spec| &spec.alternatives);
        let group = joined.groups_mut(request.is_some()).join(shapes);
        *joined.quotas.entry(wants.nearest_quota).or_default() += 1;
        joined.revocable += usize::from(candidate.revocable);
        self.has_particular_changes |= is_particular(state, leaf);

        let is_request = request.is_some();
        let is_preemptible = candidate.is_role_preemptible
            || spec.map_or(candidate.terms.preemptible, |spec| spec.terms.preemptible);
        let status = Status::SetAside;
        let want =
            Want { leaf, request, scope, group, status, is_preemptible, is_new: false, wait: None };
        let id = self.wants.intern(&(leaf, name), || want);
        if is_request {
            wants.requests.insert(id);
        } else {
            wants.unrequested = Some(id);
            self.takers.insert(leaf);
        }
        self.renew(id);
    }

    fn remove(&mut self, state: &ClusterState, id: WantId) {
        self.set_status(id, Status::SetAside);
        self.stop_waiting_for_quota(id);
        let (_, want) = self.wants.remove(id);
        let Some(wants) = &mut self.leaves[want.leaf.slot()] else { return };
        if want.request.is_some() {
            wants.requests.remove(&id);
        } else {
            wants.unrequested = None;
            self.takers.remove(want.leaf);
        }
        self.has_particular_changes |= is_particular(state, want.leaf);

        self.scopes.leave(want.scope);
        let left = &mut self.scopes[want.scope];
        left.groups_mut(want.request.is_some()).leave(want.group);
        left.revocable -= usize::from(wants.candidate.revocable);
        match left.quotas.get_mut(&wants.nearest_quota) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(left.quotas.remove(&wants.nearest_quota)),
        }
    }
}

impl Wants {
    fn new(state: &ClusterState, candidate: Candidate) -> Self {
        Self {
            nearest_quota: state.quotas().nearest(candidate.role),
            candidate,
            unrequested: None,
            requests: FxHashSet::default(),
            awake_requests: BTreeMap::new(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = WantId> {
        self.unrequested.iter().chain(&self.requests).copied()
    }

    /// First in line first.
    pub fn awake_requests(&self) -> impl Iterator<Item = WantId> {
        self.awake_requests.values().copied()
    }
}

/// Whether the leaf may have filters, or reservations to use.
fn is_particular(state: &ClusterState, leaf: LeafKey) -> bool {
    state.leaf_table().get(leaf).is_none_or(|leaf| {
        let top = state.role_tree().path(leaf.role).last();
        leaf.has_filtered || top.is_some_and(|(_, top)| !top.reserved.is_empty())
    })
}
