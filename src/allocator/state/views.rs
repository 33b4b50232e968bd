//! Reading the state. Lists come in key order, from just after a cursor.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use crate::allocator::table::{Slab, Table};
use crate::allocator::*;
use crate::resources::{Quantities, RoleName};

fn after<T>(cursor: Option<T>) -> Bound<T> {
    cursor.map_or(Bound::Unbounded, Bound::Excluded)
}

impl ClusterState {
    pub fn id(&self) -> Option<ClusterId> {
        self.id
    }

    /// `None` unless the policy is paused.
    pub fn pause(&self) -> Option<Pause> {
        // A restore pauses a paused cluster again, by a revision that changes nothing.
        let pauses = |revision: &&Arc<Revision>| match (&revision.before, &revision.after) {
            (ConfigPart { policy: Some(before), .. }, ConfigPart { policy: Some(after), .. }) => {
                after.paused && (!before.paused || before == after)
            }
            _ => false,
        };
        let describe = |revision: &Arc<Revision>| Pause {
            since: Some(revision.at),
            author: revision.author.clone(),
            reason: revision.reason.clone(),
        };
        let pause = || self.history().find(pauses).map(describe).unwrap_or_default();
        self.config.policy.paused.then(pause)
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Newest first.
    pub fn history(&self) -> impl Iterator<Item = &Arc<Revision>> {
        self.history.iter().rev()
    }

    pub fn quotas(&self) -> Quotas<'_> {
        Quotas { config: &self.config, roles: &self.roles, totals: &self.totals, may_borrow: false }
    }

    pub fn quota_of(&self, role: &RoleName) -> Result<&Arc<Quota>, Error> {
        self.config.quotas.get(role).ok_or_else(|| Error::not_found("quota for the role", role))
    }

    /// What the cycles have left free, by reason.
    pub(in crate::allocator) fn withheld(&self) -> &BTreeMap<Reason, Quantities> {
        &self.withheld
    }

    pub fn agent_table(&self) -> &Table<AgentId, Agent> {
        &self.agents
    }

    pub(in crate::allocator) fn framework_table(&self) -> &Table<FrameworkId, Framework> {
        &self.frameworks
    }

    pub(in crate::allocator) fn leaf_table(&self) -> &Slab<Leaf> {
        &self.leaves
    }

    pub(in crate::allocator) fn next_offer_id(&self) -> OfferId {
        OfferId { epoch: self.epoch, serial: self.next_offer }
    }

    pub fn totals(&self) -> &Totals {
        &self.totals
    }

    pub fn activity(&self) -> &ActivityLog {
        &self.activity
    }

    pub fn cycles(&self) -> &CycleLog {
        &self.cycles
    }

    pub fn offer_sizes(&self) -> &OfferSizes {
        &self.offer_sizes
    }

    pub fn agent_count(&self) -> usize {
        self.agents.len()
    }

    pub fn agent(&self, id: &AgentId) -> Result<&Agent, Error> {
        self.agent_key(id).map(|key| &self.agents[key])
    }

    pub fn agent_key(&self, id: &AgentId) -> Result<AgentKey, Error> {
        self.agents.key(id).ok_or_else(|| Error::not_found("agent", id))
    }

    /// Whether a sign of life now would renew enough of its lease to be worth a write.
    pub fn is_due_for_heartbeat(&self, agent: &Agent, now: Time) -> bool {
        let tenth = |lease: Period| Period::millis(lease.as_millis() / 10);
        let due = agent.spec.lease.map(|lease| agent.last_seen + tenth(lease));
        !agent.reachable || due.is_some_and(|due| due <= self.stalls.uptime_at(now))
    }

    #[inline(always)]
    pub fn agent_at(&self, key: AgentKey) -> &Agent {
        &self.agents[key]
    }

    pub fn agents(&self, cursor: Option<AgentId>) -> impl Iterator<Item = &Agent> {
        self.agents.from(after(cursor))
    }

    /// Quicker than `agents`, where order does not matter.
    pub fn agents_unordered(&self) -> impl Iterator<Item = &Agent> {
        self.agents.rows.iter().map(|(_, agent)| agent)
    }

    /// What is in tasks and in offers on one agent. A shared volume counts once.
    pub fn usage_of(&self, agent: &Agent) -> Usage {
        let in_tasks = agent.tasks.iter().map(|held| &held.task.resources);
        let held =
            quantities_of(in_tasks.chain(self.offers_on(agent).map(|offer| &offer.resources)));
        Usage { held, allocated: agent.allocated(), ..Usage::default() }
    }

    pub fn framework_count(&self) -> usize {
        self.frameworks.len() - self.deleted_frameworks
    }

    pub fn framework(&self, id: &FrameworkId) -> Result<&Framework, Error> {
        self.framework_key(id).map(|key| &self.frameworks[key])
    }

    pub fn framework_key(&self, id: &FrameworkId) -> Result<FrameworkKey, Error> {
        let key = self.frameworks.key(id).filter(|key| !self.frameworks[*key].spec.is_deleted);
        key.ok_or_else(|| Error::not_found("framework", id))
    }

    /// As [`Self::framework`], but also one that was deleted and whose tasks are still stopping.
    pub fn owner(&self, id: &FrameworkId) -> Result<&Framework, Error> {
        self.owner_key(id).map(|key| &self.frameworks[key])
    }

    pub(in crate::allocator) fn owner_key(&self, id: &FrameworkId) -> Result<FrameworkKey, Error> {
        self.frameworks.key(id).ok_or_else(|| Error::not_found("framework", id))
    }

    /// Those of [`Self::owner`], in order.
    pub fn owners(&self) -> impl Iterator<Item = &Framework> {
        self.owners_from(None)
    }

    pub fn owners_from(&self, first: Option<FrameworkId>) -> impl Iterator<Item = &Framework> {
        self.frameworks.from(first.map_or(Bound::Unbounded, Bound::Included))
    }

    pub fn framework_at(&self, key: FrameworkKey) -> &Framework {
        &self.frameworks[key]
    }

    pub fn frameworks(&self, cursor: Option<FrameworkId>) -> impl Iterator<Item = &Framework> {
        self.frameworks.from(after(cursor)).filter(|framework| !framework.spec.is_deleted)
    }

    #[inline(always)]
    pub fn leaf_at(&self, key: LeafKey) -> &Leaf {
        &self.leaves[key]
    }

    /// Whether the leaf wants any offer now.
    pub fn is_hungry(&self, key: LeafKey) -> bool {
        let leaf = &self.leaves[key];
        leaf.takes_unrequested
            || leaf.requests > 0
                && self.frameworks[leaf.framework].unmet_requests(key).next().is_some()
    }

    /// The leaf's request of this name, if it wants another offer now.
    pub fn unmet_request(&self, leaf: LeafKey, name: &RequestName) -> Option<&Request> {
        let framework = &self.frameworks[self.leaves.get(leaf)?.framework];
        framework
            .requests
            .get(name)
            .map(Arc::as_ref)
            .filter(|it| it.leaf == leaf && framework.is_unmet(it))
    }

    pub fn role_tree(&self) -> &RoleTree {
        &self.roles
    }

    pub fn role(&self, name: &RoleName) -> Result<&Role, Error> {
        self.roles.table.named(name).ok_or_else(|| Error::not_found("role", name))
    }

    #[inline(always)]
    pub fn role_at(&self, key: RoleKey) -> &Role {
        &self.roles.table[key]
    }

    pub fn roles(&self, cursor: Option<RoleName>) -> impl Iterator<Item = &Role> {
        self.roles.table.from(after(cursor))
    }

    /// The subtree's dominant share of the cluster, divided by the role's weight.
    pub fn share_of(&self, role: &Role) -> f64 {
        let held = &role.subtree.usage.held;
        let counted = self
            .totals
            .scalars
            .iter()
            .filter(|(name, _)| !self.config.policy.excluded.contains(name));
        let fractions = counted.map(|(name, total)| held.get(name).to_f64() / total.to_f64());
        fractions.fold(0.0, f64::max) / role.weight()
    }

    pub fn offer_count(&self) -> usize {
        self.offers.len()
    }

    pub fn offer(&self, id: OfferId) -> Option<&Offer> {
        self.offers.get(id.serial).filter(|offer| offer.id == id)
    }

    pub fn offers(&self, cursor: Option<OfferId>) -> impl Iterator<Item = &Offer> {
        self.offers.from(self.first_serial_after(cursor)).map(|(_, offer)| offer)
    }

    pub fn offers_to<'a>(
        &'a self,
        framework: &'a Framework,
        cursor: Option<OfferId>,
    ) -> impl Iterator<Item = &'a Offer> {
        framework
            .offers
            .from(self.first_serial_after(cursor))
            .filter_map(|(serial, ())| self.offers.get(serial))
    }

    pub fn offers_on<'a>(&'a self, agent: &'a Agent) -> impl DoubleEndedIterator<Item = &'a Offer> {
        agent.offers.iter().filter_map(|serial| self.offers.get(*serial))
    }

    pub fn expiry_of(&self, offer: &Offer) -> Option<Time> {
        self.timeout_of(offer).into_iter().chain(self.backfill_offers.expiry_of(offer)).min()
    }

    /// Follows the policy in force, so that lowering the timeout also ends offers already hoarded.
    pub(super) fn timeout_of(&self, offer: &Offer) -> Option<Time> {
        let timeout = self.config.policy.offer_timeout?;
        Some(self.stalls.time_of(self.stalls.uptime_at(offer.created_at) + timeout))
    }

    pub fn task_count(&self) -> usize {
        self.task_count
    }

    pub fn task_state(&self, held: &TrackedTask) -> TaskState {
        let of_others = held.place.map(|(agent, _)| self.agents[agent].task_state());
        held.task.state_on(of_others.unwrap_or(TaskState::Lost))
    }

    pub fn is_preemptible_request(&self, request: &Request) -> bool {
        request.spec.terms.preemptible || self.roles.is_preemptible(self.leaves[request.leaf].role)
    }

    /// By its own terms, or its role's settings.
    pub fn is_preemptible(&self, task: &Task) -> bool {
        let role = || self.roles.table.key(&task.role);
        task.terms.preemptible || role().is_some_and(|role| self.roles.is_preemptible(role))
    }

    /// By framework and then id, with those that were lost on an earlier agent of this id.
    pub fn tasks_on(&self, id: &AgentId) -> Vec<&TrackedTask> {
        let sets = [self.agents.named(id).map(|agent| &agent.tasks), self.lost_on.get(id)];
        let mut tasks: Vec<_> = sets.into_iter().flatten().flatten().collect();
        tasks.sort();
        tasks
    }

    /// If so, some tasks are on no agent and under no leaf.
    pub fn has_lost_tasks(&self) -> bool {
        !self.lost_tasks.is_empty()
    }

    /// The tasks of the frameworks that `of` passes, or `only` of one, by framework and then id.
    pub fn tasks(
        &self,
        only: Option<FrameworkId>,
        cursor: Option<(FrameworkId, TaskId)>,
        of: impl Fn(&Framework) -> bool,
    ) -> impl Iterator<Item = &TrackedTask> {
        let first = cursor.as_ref().map(|(framework, _)| framework).max(only.as_ref()).cloned();
        let frameworks = self
            .owners_from(first)
            .take_while(move |it| only.as_ref().is_none_or(|id| it.id() == id));
        frameworks.filter(move |framework| of(framework)).flat_map(move |framework| {
            framework.tasks_after(
                cursor
                    .as_ref()
                    .filter(|(id, _)| id == framework.id())
                    .map(|(_, task)| task.clone()),
            )
        })
    }

    fn first_serial_after(&self, cursor: Option<OfferId>) -> u64 {
        cursor.filter(|id| id.epoch == self.epoch).map_or(0, |id| id.serial.saturating_add(1))
    }
}

impl Framework {
    pub fn task(&self, id: &TaskId) -> Result<&TrackedTask, Error> {
        self.tasks.get(id).ok_or_else(|| Error::not_found("task", id))
    }

    pub fn request(&self, name: &RequestName) -> Result<&Request, Error> {
        self.requests.get(name).map(Arc::as_ref).ok_or_else(|| Error::not_found("request", name))
    }

    pub fn tasks_after(
        &self,
        cursor: Option<TaskId>,
    ) -> impl Iterator<Item = &TrackedTask> + use<'_> {
        self.tasks.range((after(cursor), Bound::Unbounded)).map(|(_, held)| held)
    }
}
