//! Schedulers, their requests, and their standing in each of their roles.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::{
    AgentKey, AgentSpec, Capabilities, Constraints, FrameworkId, FrameworkKey, Hidden, LeafKey,
    MesosSpec, MesosState, Period, Placement, RequestName, RequestTerms, RoleKey, SharedTerms,
    Task, TaskId, Time, Turns, Uptime, Usage,
};
use crate::allocator::Error;
use crate::allocator::table::{Row, Serials, Sparse};
use crate::limits;
use crate::prefetch::prefetch_count;
use crate::resources::{Minimum, Quantities, RoleName};

#[derive(Clone, Debug, PartialEq)]
pub struct FrameworkSpec {
    pub id: FrameworkId,
    pub name: Option<String>,
    /// In the order given, without repeats.
    pub roles: Vec<RoleName>,
    pub suppressed: BTreeSet<RoleName>,
    pub revocable: bool,
    /// For its unrequested offers, and its requests that do not say.
    pub preemptible: bool,
    pub lease: Option<Period>,
    pub release_after: Option<Period>,
    /// Its processes cannot outlive this boot of a machine.
    pub boot_id: Option<String>,
    pub settings: OfferSettings,
    pub role_settings: BTreeMap<RoleName, OfferSettings>,
    /// It is kept, out of sight, only to account for its tasks until their agents have stopped them.
    pub is_deleted: bool,
    /// `None` unless it has subscribed through Mesos's API.
    pub mesos: Option<Arc<MesosSpec>>,
}

/// What a framework wants of its offers, in all its roles or in one. `None` inherits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OfferSettings {
    pub minimum: Option<Minimum>,
    pub constraints: Option<Constraints>,
}

/// What a cycle changes of a framework. As with an [`super::Agent`], all else is behind one pointer.
#[derive(Clone)]
pub struct Framework {
    details: triomphe::Arc<FrameworkDetails>,
    /// Each behind a pointer, since a map takes and copies room for sixteen even if it has one.
    pub requests: OrdMap<RequestName, Arc<Request>>,
    /// Those of a running cycle are added at its end, here and in `usage`.
    pub offers: Serials<()>,
    /// How many of those answer requests.
    pub requested_offers: u32,
    pub usage: Usage,
}

#[derive(Clone)]
pub struct FrameworkDetails {
    pub spec: Arc<FrameworkSpec>,
    /// Its roles, and those it has left while it still holds something under them.
    pub leaves: Arc<BTreeMap<RoleName, LeafKey>>,
    pub tasks: OrdMap<TaskId, TrackedTask>,
    pub reachable: bool,
    /// When it first registered, or was loaded from the store.
    pub known_since: Time,
    pub last_seen: Uptime,
    pub timer: Option<Uptime>,
    /// Its event streams and waiting polls. While it has one, it is not silent.
    pub streams: OrdSet<StreamId>,
    pub mesos: MesosState,
}

/// Unique within the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StreamId(pub u64);

/// A task, and where the state counts it. A lost task is counted nowhere.
#[derive(Clone, Debug)]
pub struct TrackedTask {
    pub task: Arc<Task>,
    pub place: Option<(AgentKey, LeafKey)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestSpec {
    pub role: RoleName,
    pub alternatives: Minimum,
    /// How many more offers it wants to accept, those now open included.
    pub count: u32,
    /// These hold as well as the framework's. Never empty.
    pub constraints: Option<Constraints>,
    /// `None` follows the policy.
    pub placement: Option<Placement>,
    /// Its age. A framework's requests in one role are served lowest first, and then by name.
    pub sequence: u64,
    /// Putting the same shape again keeps it. A decline or an expiry restarts it.
    pub waiting_since: Time,
    /// After tasks were preempted for an offer that it did not take, it claims nothing until then.
    pub barred_until: Option<Time>,
    /// How long its tasks run at most, by its own word.
    pub time_limit: Option<Period>,
    pub terms: RequestTerms,
}

impl RequestSpec {
    /// Whether an offer for one would do for the other.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        (&self.role, &self.alternatives, &self.constraints, self.time_limit)
            == (&other.role, &other.alternatives, &other.constraints, other.time_limit)
            && self.terms == other.terms
            && (!self.terms.gang || self.count == other.count)
    }

    /// Its alternatives, in order.
    pub fn shapes(&self) -> impl Iterator<Item = &Quantities> {
        self.alternatives.alternatives().iter().map(|shape| shape.quantities())
    }

    /// How many offers it needs at once.
    pub fn members(&self) -> u32 {
        if self.terms.gang { self.count } else { 1 }
    }

    /// What the agents of a gang must have in common. `None` if this one lacks the attribute.
    pub fn group_of<'a>(&self, agent: &'a AgentSpec) -> Option<Option<&'a str>> {
        self.terms
            .same_attribute
            .as_ref()
            .map_or(Some(None), |name| agent.attribute(name).map(Some))
    }

    pub fn allows(&self, agent: &AgentSpec) -> bool {
        self.constraints.as_ref().is_none_or(|constraints| constraints.allow(agent))
    }
}

#[derive(Clone)]
pub struct Request {
    pub spec: RequestSpec,
    pub leaf: LeafKey,
    /// Offers that were made under another generation were for an earlier request of this name.
    pub generation: u64,
    pub offered: u32,
    /// How many of its count its claims stand for.
    pub claimed: u32,
    /// Those of its offers.
    pub terms: SharedTerms,
    /// For jobs, of which each has its own age: those that have yet to be offered anything.
    pub turns: Turns,
}

/// One framework in one role: a leaf of the fair order. What every offer touches comes first.
#[derive(Clone)]
#[repr(C)]
pub struct Leaf {
    pub subscribed: bool,
    /// Subscribed, reachable and not suppressed.
    pub takes_unrequested: bool,
    /// How many requests it has.
    pub requests: u32,
    pub framework: FrameworkKey,
    pub role: RoleKey,
    /// Offers ever made to it: the tie-break between equal shares.
    pub allocations: u64,
    /// The sum of its open offers' `unusable`.
    pub unusable: Sparse<Quantities>,
    pub usage: Usage,

    /// The framework's settings for this role, with the general ones filled in.
    pub settings: OfferSettings,
    pub revocable: bool,
    pub preemptible: bool,
    pub hidden: Hidden,
    /// Whether it has set a filter since `filter_generation`.
    pub has_filtered: bool,
    /// Its filters from before this generation are void.
    pub filter_generation: u64,
    pub responses: ResponseStats,
    pub content: Option<Arc<Content>>,
}

/// A leaf has declined an offer that its average task would fit in, so it seems to want no more.
pub struct Content {
    /// What its tasks held.
    pub with: Quantities,
    /// The count of productive cycles.
    pub at: u64,
}

/// How a leaf has answered since it last began to want offers: the evidence for advice.
#[derive(Clone, Copy, Debug, Default)]
pub struct ResponseStats {
    /// Offers that have expired since it last answered one.
    pub expired: u32,
    /// Cycles from which it has declined a usable offer since it last accepted one.
    pub declined_cycles: u32,
    pub last_declined_cycle: u64,
    /// The count of ticks when it began to want offers, or last had a usable one.
    pub waiting_since: u64,
}

impl Deref for Framework {
    type Target = FrameworkDetails;

    #[inline]
    fn deref(&self) -> &FrameworkDetails {
        &self.details
    }
}

impl DerefMut for Framework {
    fn deref_mut(&mut self) -> &mut FrameworkDetails {
        triomphe::Arc::make_mut(&mut self.details)
    }
}

impl Row for Framework {
    #[inline(always)]
    fn prefetch_parts(&self) {
        prefetch_count(&*self.details);
    }
}

impl Row for Leaf {}

impl Leaf {
    /// How much of it every offer touches.
    pub const HOT_BYTES: usize = offset_of!(Self, usage.claimed);
}

impl Framework {
    /// One that has no leaves yet.
    pub(in crate::allocator) fn new(
        spec: Arc<FrameworkSpec>,
        now: Time,
        last_seen: Uptime,
    ) -> Self {
        let details = FrameworkDetails {
            reachable: spec.mesos.is_none(),
            spec,
            leaves: Arc::default(),
            tasks: OrdMap::new(),
            known_since: now,
            last_seen,
            timer: None,
            streams: OrdSet::new(),
            mesos: MesosState::default(),
        };
        let (requests, offers, usage) = Default::default();
        Self { details: triomphe::Arc::new(details), requests, offers, requested_offers: 0, usage }
    }

    /// A Mesos task's id stays in use until its end is acknowledged.
    pub fn uses_task_id(&self, id: &TaskId) -> bool {
        self.tasks.contains_key(id) || self.mesos.updates.contains_key(id)
    }

    pub fn id(&self) -> &FrameworkId {
        &self.spec.id
    }

    /// None, unless it is a Mesos framework.
    pub fn capabilities(&self) -> Capabilities {
        self.spec.mesos.as_ref().map(|mesos| mesos.capabilities).unwrap_or_default()
    }

    /// Whether one of its requests wants another offer now, beside those that it has claimed.
    pub fn is_unmet(&self, request: &Request) -> bool {
        self.reachable
            && self.requested_offers < limits::OPEN_REQUESTED_OFFERS
            && request.claimed < request.outstanding()
    }

    pub(in crate::allocator) fn request_mut(&mut self, name: &RequestName) -> Option<&mut Request> {
        self.requests.get_mut(name).map(Arc::make_mut)
    }

    /// In name order.
    pub fn unmet_requests(&self, leaf: LeafKey) -> impl Iterator<Item = (&RequestName, &Request)> {
        self.requests
            .iter()
            .map(|(name, request)| (name, &**request))
            .filter(move |(_, request)| request.leaf == leaf && self.is_unmet(request))
    }
}

impl Request {
    /// How many of its count have no open offer.
    pub fn outstanding(&self) -> u32 {
        self.spec.count.saturating_sub(self.offered)
    }

    /// The lowest is served first.
    pub fn age(&self) -> u64 {
        self.turns.get_min().map_or(self.spec.sequence, |(serial, _)| *serial)
    }

    pub(in crate::allocator) fn note_offer(&mut self) {
        self.offered += 1;
        match self.turns.get_min().copied() {
            Some((serial, left @ 2..)) => drop(self.turns.insert(serial, left - 1)),
            Some((serial, _)) => drop(self.turns.remove(&serial)),
            None => {}
        }
    }
}

impl TrackedTask {
    fn key(&self) -> (&FrameworkId, &TaskId) {
        (&self.task.framework, &self.task.id)
    }
}

impl PartialEq for TrackedTask {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for TrackedTask {}

impl PartialOrd for TrackedTask {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for TrackedTask {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.key().cmp(&other.key())
    }
}

impl Framework {
    pub(in crate::allocator) fn describe_removal(&self) -> String {
        format!(
            "deleted framework \"{}\", and released its {} task(s)",
            self.id(),
            self.tasks.len()
        )
    }
}

impl FrameworkSpec {
    /// A framework that has no roles yet.
    pub fn new(id: FrameworkId) -> Self {
        Self {
            id,
            name: None,
            roles: Vec::new(),
            suppressed: BTreeSet::new(),
            revocable: false,
            preemptible: false,
            lease: None,
            release_after: None,
            boot_id: None,
            settings: OfferSettings::default(),
            role_settings: BTreeMap::new(),
            is_deleted: false,
            mesos: None,
        }
    }

    /// Silent for this long, it is deleted.
    pub fn longest_silence(&self) -> Option<Period> {
        self.mesos.as_ref().map(|mesos| mesos.failover_timeout).or(self.release_after)
    }

    /// A framework with one role need not name it.
    pub fn role_or_only(&self, named: Option<RoleName>) -> Result<RoleName, Error> {
        match (named, self.roles.as_slice()) {
            (Some(role), _) => Ok(role),
            (None, [only]) => Ok(only.clone()),
            (None, _) => {
                Err(Error::invalid("role", "say which of the framework's roles this is for"))
            }
        }
    }

    pub(in crate::allocator) fn check_has<'a>(
        &self,
        mut roles: impl Iterator<Item = &'a RoleName>,
        field: &str,
    ) -> Result<(), Error> {
        let own: BTreeSet<_> = self.roles.iter().collect();
        roles.find(|role| !own.contains(role)).map_or(Ok(()), |role| {
            Err(Error::invalid(field, format!("framework \"{}\" does not have the role \"{role}\": add it to its \"roles\" first", self.id)))
        })
    }
}
