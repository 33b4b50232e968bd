//! Who holds what. The fields are private, so only this module can move resources, mark agents as
//! dirty, or add to the journal. Its steps cannot fail: commands check first.
//!
//! Cluster totals change only as "an agent's figures after, minus before", and the accounts of
//! roles only through [`accounts`], so there is one place for each to go wrong.

mod accounts;
mod agents;
mod backfill;
mod claims;
mod config;
mod cycles;
mod deadlines;
mod declines;
mod dirty_set;
mod drains;
mod evidence;
mod executors;
mod filing;
mod frameworks;
mod jobs;
mod leases;
mod leaves;
mod metering;
mod new_offers;
mod offers;
mod planning;
mod preemption;
mod requests;
mod rescind;
mod response_stats;
mod restore;
mod runs;
mod subscriptions;
mod tasks;
mod updates;
mod views;
mod volumes;
mod weights;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet, Vector};

use self::backfill::BackfillOffers;
use self::claims::Claims;
use self::dirty_set::BetweenCycles;
use self::leases::Timer;
use self::metering::Metering;
use self::planning::Planning;
use self::preemption::Preemptions;
use self::runs::Runs;
use super::model::*;
use super::table::{Serials, Slab, Table};
use super::{ArchiveChange, Error, Journal, LogEntry, Record};
use crate::resources::{Quantities, Resources};

/// A clone costs almost nothing, and is a full fork.
#[derive(Clone)]
pub struct ClusterState {
    /// `None` until the first start on a store.
    id: Option<ClusterId>,
    config: Config,
    /// Oldest first.
    history: Vector<Arc<Revision>>,

    agents: Table<AgentId, Agent>,
    /// What the agents that were added last have, newest first and without repeats.
    recent_totals: Arc<VecDeque<Resources>>,
    frameworks: Table<FrameworkId, Framework>,
    roles: RoleTree,
    leaves: Slab<Leaf>,
    /// Oldest first.
    offers: Serials<Offer>,
    task_count: usize,
    /// By when each is forgotten.
    lost_tasks: OrdSet<(Time, FrameworkKey, TaskId)>,
    /// The same, by the agent that they were on.
    lost_on: OrdMap<AgentId, OrdSet<TrackedTask>>,
    runs: Runs,
    claims: Claims,
    planning: Planning,
    preemptions: Preemptions,
    backfill_offers: BackfillOffers,
    /// How many of `frameworks` are kept only for their tasks.
    deleted_frameworks: usize,
    /// The latest of those that spoke Mesos's API, oldest first.
    removed_frameworks: OrdMap<u64, RemovedFramework>,
    jobs: JobTable,
    totals: Totals,
    metering: Metering,

    stalls: Stalls,
    timers: OrdSet<(Uptime, Timer)>,
    /// When the first filter of an agent runs out.
    filter_timers: OrdSet<(Time, AgentKey)>,
    /// When each drain begins, or else reaches its deadline.
    drain_steps: OrdSet<(Time, AgentKey)>,
    /// When the latest cycle began.
    now: Time,
    /// That of the command under way.
    command_time: Time,
    wants_cycle: bool,
    has_changed_requests: bool,
    between_cycles: BetweenCycles,
    /// The sum of every agent's `withheld`. None is empty.
    withheld: BTreeMap<Reason, Quantities>,
    cycles: CycleLog,
    offer_sizes: triomphe::Arc<OfferSizes>,
    activity: ActivityLog,
    evidence: Evidence,
    waits: Waits,

    /// Differs in every run on a store, so that the ids that it issues never repeat.
    epoch: u64,
    next_offer: u64,
    /// This offer and later ones have yet to be handed over to their frameworks.
    first_new_offer: u64,
    /// The latest generation. It dates filters, revives and orders, and tells a request from its namesakes.
    next_generation: u64,
    /// The highest `sequence` that a request has had.
    last_sequence: u64,
    journal: Journal,
}

impl ClusterState {
    /// An empty cluster under the default policy.
    pub fn new(epoch: u64) -> Self {
        Self {
            id: None,
            config: Config::default(),
            history: Vector::new(),
            agents: Table::default(),
            recent_totals: Arc::default(),
            frameworks: Table::default(),
            roles: RoleTree::default(),
            leaves: Slab::default(),
            offers: Serials::default(),
            task_count: 0,
            lost_tasks: OrdSet::new(),
            lost_on: OrdMap::new(),
            runs: Runs::default(),
            claims: Claims::default(),
            planning: Planning::default(),
            preemptions: Preemptions::default(),
            backfill_offers: BackfillOffers::default(),
            deleted_frameworks: 0,
            removed_frameworks: OrdMap::new(),
            jobs: JobTable::default(),
            totals: Totals::default(),
            metering: Metering::default(),
            stalls: Stalls::default(),
            timers: OrdSet::new(),
            filter_timers: OrdSet::new(),
            drain_steps: OrdSet::new(),
            now: Time::default(),
            command_time: Time::default(),
            wants_cycle: false,
            has_changed_requests: false,
            between_cycles: BetweenCycles::default(),
            withheld: BTreeMap::new(),
            cycles: CycleLog::default(),
            offer_sizes: Default::default(),
            activity: ActivityLog::default(),
            evidence: Evidence::default(),
            waits: Waits::default(),
            epoch,
            next_offer: 1,
            first_new_offer: 1,
            next_generation: 0,
            last_sequence: 0,
            journal: Journal::default(),
        }
    }

    /// What has to be stored and announced since the last call.
    pub fn take_journal(&mut self) -> Journal {
        std::mem::take(&mut self.journal)
    }

    /// A copy that leaves behind what is waiting to be stored.
    pub fn fork(&mut self) -> Self {
        let journal = self.take_journal();
        let fork = self.clone();
        self.journal = journal;
        fork
    }

    pub(in crate::allocator) fn log(&mut self, entry: LogEntry) {
        self.journal.log.push(entry);
    }

    pub(in crate::allocator) fn archive(&mut self, change: ArchiveChange) {
        self.journal.records.push(Record::Archive(change));
    }

    /// Runs `steps` on a fork, and keeps the fork only if they all succeed.
    pub(in crate::allocator) fn atomically<T>(
        &mut self,
        steps: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut journal = self.take_journal();
        let mut fork = self.clone();
        // Marks that a failure leaves behind only make the next cycle look.
        fork.between_cycles = std::mem::take(&mut self.between_cycles);
        let outcome = steps(&mut fork);
        if outcome.is_ok() {
            journal.append(fork.take_journal());
            *self = fork;
        } else {
            self.between_cycles = fork.between_cycles;
        }
        self.journal = journal;
        outcome
    }

    fn new_generation(&mut self) -> u64 {
        self.next_generation += 1;
        self.next_generation
    }
}
