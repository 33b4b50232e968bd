//! Machines.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use imbl::OrdSet;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    AgentClaims, AgentId, ClaimPart, ClaimRank, DeclineSummary, Decliner, Declines, Drain,
    DrainStage, FrameworkKey, LeafKey, Period, Runner, TaskState, Time, TrackedTask, Uptime,
    VolumeFolder, Withheld,
};
use crate::allocator::table::Row;
use crate::prefetch::{prefetch, prefetch_count};
use crate::resources::{Entry, Name, Quantities, Resources, RoleName};

/// An attribute that just the agents that run tasks have.
pub const RUNS_TASKS: &str = "runs_tasks";
/// One that just the agents with gpus have. It keeps Mesos frameworks that use none away from them.
pub const HAS_GPUS: &str = "offerd.has_gpus";

/// What an operator or the machine itself declares.
#[derive(Clone, Debug, PartialEq)]
pub struct AgentSpec {
    pub id: AgentId,
    pub hostname: String,
    pub attributes: BTreeMap<String, String>,
    /// The attributes that its last registration named. The rest are an operator's, and outlast it.
    pub own_attributes: BTreeSet<String>,
    pub declared: Resources,
    pub lease: Option<Period>,
    pub mode: Mode,
    /// It is draining at its own request, so it may also end the drain.
    pub drains_itself: bool,
    /// Planned, or under way. Older releases stored none.
    pub drain: Option<Box<Drain>>,
    /// Tells two machines with one hostname apart.
    pub machine_id: Option<String>,
    /// Changes when the machine restarts.
    pub boot_id: Option<String>,
    /// `None` unless it runs tasks.
    pub runner: Option<Runner>,
    pub volume_folders: Vec<VolumeFolder>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Active,
    Inactive,
    Draining,
}

/// What a cycle reads and changes of an agent. It copies that from the snapshot for each one that it
/// offers, so all else is behind one pointer, and is read and written as if it were here.
pub struct Agent {
    details: triomphe::Arc<AgentDetails>,
    /// What no task or offer holds and no claim keeps, less every resource that the agent is short of.
    pub free: Resources,
    pub claims: Option<Arc<AgentClaims>>,
    /// Serial numbers, oldest first.
    pub offers: SmallVec<[u64; 2]>,
    /// Its tasks hold more than it has.
    pub overcommitted: bool,
    /// These three follow from the details, so that a cycle need not look at those.
    pub has_shared_volumes: bool,
    pub scarcity: Scarcity,
    pub is_open: bool,
    pub declines: Option<Arc<Declines>>,
    pub decline_summary: DeclineSummary,
    /// Why `free` was left free by the last cycle that looked.
    pub withheld: Option<Arc<Withheld>>,
}

/// In this order, so that what a cycle may read is beside the count of references.
#[derive(Clone)]
#[repr(C)]
pub struct AgentDetails {
    pub spec: Arc<AgentSpec>,
    /// The declared resources, with dynamic reservations and volumes.
    pub total: Resources,
    /// By framework, then id.
    pub tasks: OrdSet<TrackedTask>,
    pub reachable: bool,
    /// What its tasks hold of reservations that it no longer has. That still counts against quota.
    pub lost_reservations: Resources,
    /// When it first registered, or was loaded from the store.
    pub known_since: Time,
    pub last_seen: Uptime,
    pub timer: Option<Uptime>,
    /// The generation in which `spec` last changed.
    pub revised: u64,
}

/// What an agent has that few do: gpus above all, then resources with names of the operator's own.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scarcity(u8);

impl Scarcity {
    pub fn of(total: &Quantities) -> Self {
        Self(u8::from(total.has(&Name::GPUS)) << 1 | u8::from(!total.is_well_known()))
    }
}

impl Deref for Agent {
    type Target = AgentDetails;

    #[inline]
    fn deref(&self) -> &AgentDetails {
        &self.details
    }
}

impl DerefMut for Agent {
    fn deref_mut(&mut self) -> &mut AgentDetails {
        triomphe::Arc::make_mut(&mut self.details)
    }
}

impl Row for Agent {
    #[inline(always)]
    fn prefetch_parts(&self) {
        prefetch_count(&*self.details);
        self.free.prefetch();
        self.prefetch_declines();
    }
}

/// By hand, since a `SmallVec` clones item by item.
impl Clone for Agent {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self {
            details: self.details.clone(),
            free: self.free.clone(),
            claims: self.claims.clone(),
            offers: match self.offers.is_empty() {
                true => SmallVec::new(),
                false => SmallVec::from_slice(&self.offers),
            },
            declines: self.declines.clone(),
            withheld: self.withheld.clone(),
            ..*self
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl AgentSpec {
    /// An active agent that has nothing yet.
    pub fn new(id: AgentId) -> Self {
        Self {
            hostname: id.to_string(),
            id,
            attributes: BTreeMap::new(),
            own_attributes: BTreeSet::new(),
            declared: Resources::NONE,
            lease: None,
            mode: Mode::Active,
            drains_itself: false,
            drain: None,
            machine_id: None,
            boot_id: None,
            runner: None,
            volume_folders: Vec::new(),
        }
    }

    pub fn fault(&self) -> Option<&str> {
        self.runner.as_ref()?.fault.as_deref()
    }

    /// `hostname` and `runs_tasks` count as attributes.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        let declared = self.attributes.get(name).map(String::as_str);
        match name {
            RUNS_TASKS if self.runner.is_some() => Some("true"),
            HAS_GPUS if self.declared.sum().has(&Name::GPUS) => Some("true"),
            RUNS_TASKS | HAS_GPUS => None,
            "hostname" => declared.or(Some(&self.hostname)),
            _ => declared,
        }
    }

    /// Every name and value that [`Self::attribute`] gives.
    pub fn all_attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        let declared = self.attributes.keys().map(String::as_str);
        let names = declared.chain(["hostname", RUNS_TASKS, HAS_GPUS]);
        names.filter_map(|name| Some((name, self.attribute(name)?)))
    }
}

impl Agent {
    /// One that has nothing yet.
    pub(in crate::allocator) fn new(spec: Arc<AgentSpec>, now: Time, last_seen: Uptime) -> Self {
        Self {
            is_open: spec.mode == Mode::Active,
            details: triomphe::Arc::new(AgentDetails {
                spec,
                total: Resources::NONE,
                tasks: OrdSet::new(),
                reachable: true,
                lost_reservations: Resources::NONE,
                known_since: now,
                last_seen,
                timer: None,
                revised: 0,
            }),
            free: Resources::NONE,
            claims: None,
            offers: SmallVec::new(),
            overcommitted: false,
            has_shared_volumes: false,
            scarcity: Scarcity::default(),
            declines: None,
            decline_summary: DeclineSummary::default(),
            withheld: None,
        }
    }

    #[inline(always)]
    pub fn prefetch_declines(&self) {
        self.declines.as_deref().into_iter().for_each(prefetch);
    }

    pub fn id(&self) -> &AgentId {
        &self.spec.id
    }

    pub fn task_state(&self) -> TaskState {
        match self.spec.mode {
            _ if !self.reachable => TaskState::Unreachable,
            Mode::Draining => TaskState::Draining,
            Mode::Active | Mode::Inactive => TaskState::Active,
        }
    }

    /// What is free, and what is kept for claims.
    #[inline]
    pub fn unheld(&self) -> Cow<'_, Resources> {
        match &self.claims {
            Some(claims) => Cow::Owned(self.free.plus(&claims.kept)),
            None => Cow::Borrowed(&self.free),
        }
    }

    pub fn kept(&self) -> &Resources {
        static NONE: Resources = Resources::NONE;
        self.claims.as_ref().map_or(&NONE, |claims| &claims.kept)
    }

    /// What would be free if no task or offer held `pool`.
    pub fn left_by_claims(&self, pool: &Resources) -> Resources {
        match &self.claims {
            Some(claims) => AgentClaims::clone(claims).keep_from(pool.clone()),
            None => pool.clone(),
        }
    }

    /// In the order in which they are served.
    pub fn claim_parts(&self) -> &[ClaimPart] {
        self.claims.as_ref().map_or(&[], |claims| &claims.parts)
    }

    /// What the claims before `rank` need here.
    pub fn claimed_before(&self, rank: ClaimRank) -> Quantities {
        let before = self.claim_parts().iter().take_while(|part| part.rank < rank);
        before.fold(Quantities::NONE, |sum, part| sum.plus(&part.need))
    }

    pub fn is_drained(&self) -> bool {
        self.spec.mode == Mode::Draining && self.tasks.is_empty()
    }

    /// The deadline of its drain has passed, and it still has tasks.
    pub fn is_overdue(&self) -> bool {
        let is_past = |drain: &Drain| drain.stage == DrainStage::PastDeadline;
        self.spec.drain.as_deref().is_some_and(is_past) && !self.tasks.is_empty()
    }

    /// What its tasks hold. A shared volume counts once.
    pub fn allocated(&self) -> Quantities {
        quantities_of(self.tasks.iter().map(|held| &held.task.resources))
    }

    /// Whether anything is free, or shared and so always on offer.
    #[inline]
    pub fn has_leftovers(&self) -> bool {
        !self.free.is_empty() || self.has_shared_volumes
    }

    /// Whether anyone could have all that is on offer here, in any part.
    #[inline]
    pub fn is_simple(&self) -> bool {
        self.free.is_simple() && !self.has_shared_volumes
    }

    /// The roles that own a reservation which is on offer here, without repeats.
    pub fn reservation_owners(&self) -> Vec<&RoleName> {
        let shared = self.total.iter().filter(|entry| self.has_shared_volumes && entry.is_shared());
        let mut owners: Vec<_> =
            self.free.iter().chain(shared).filter_map(Entry::reserved_to).collect();
        owners.sort_unstable();
        owners.dedup();
        owners
    }

    /// Whether a cycle could find anything to offer here.
    #[inline]
    pub fn has_offerable(&self) -> bool {
        self.is_open && self.has_leftovers()
    }

    /// Whether `part` has only one of cpus and mem, though the agent has both.
    pub fn is_lopsided_part(&self, part: &Quantities) -> bool {
        let has = |name: Name| self.total.iter().any(|entry| entry.name == name);
        part.has(&Name::CPUS) != part.has(&Name::MEM) && has(Name::CPUS) && has(Name::MEM)
    }

    /// The leaves that have filters here, which may be void.
    pub fn filtered_leaves(&self) -> impl Iterator<Item = LeafKey> {
        self.declines.iter().flat_map(|declines| declines.filters.leaves().iter())
    }

    #[inline]
    pub fn has_decliners(&self) -> bool {
        self.decline_summary.has_decliners
    }

    #[inline]
    pub fn was_declined_by(&self, framework: FrameworkKey) -> bool {
        self.declines.as_ref().is_some_and(|declines| declines.decliners.contains(framework))
    }

    /// Longest ago first.
    pub fn decliners(&self) -> &[Decliner] {
        self.declines.as_ref().map_or(&[], |declines| declines.decliners.longest_ago_first())
    }
}

/// The sum of several holdings on one agent, in which a shared volume counts once.
pub fn quantities_of<'a>(holdings: impl Iterator<Item = &'a Resources>) -> Quantities {
    let mut sum = Quantities::NONE;
    let mut shared = Resources::NONE;
    for resources in holdings {
        sum += &resources.quantities_where(|entry| !entry.is_shared());
        shared = shared.plus(&resources.only(Entry::is_shared));
    }
    sum.plus(shared.sum())
}
