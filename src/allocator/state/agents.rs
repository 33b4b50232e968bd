//! Each agent's own state, and the cluster's totals, which are their sum.

use std::sync::Arc;

use super::Timer;
use super::accounts::{Posting, Sign};
use crate::allocator::{
    Agent, AgentKey, AgentSpec, ClusterState, LeafKey, Mode, OfferOutcome, Record, Scarcity,
    TaskEvent, Time, Totals, Withheld,
};
use crate::resources::{Entry, Name, Quantities, Resources};

const RECENT_TOTALS: usize = 16;

/// What is left to do once a task or offer has been added or removed.
#[must_use]
pub(super) struct Transfer {
    agent: AgentKey,
    has_shared: bool,
    /// Whether what is free has to be counted again.
    needs_recount: bool,
}

impl ClusterState {
    pub(in crate::allocator) fn add_agent(
        &mut self,
        mut spec: Arc<AgentSpec>,
        total: Resources,
        now: Time,
    ) {
        let total = match Arc::get_mut(&mut spec).filter(|spec| spec.declared == total) {
            Some(AgentSpec { declared, .. }) => {
                // Taken out, and `total` dropped, so that the list can be changed without a copy.
                drop(total);
                *declared = self.shared_with_like_agents(std::mem::take(declared));
                declared.clone()
            }
            None => self.shared_with_like_agents(total),
        };
        let agent = Agent::new(spec, now, self.stalls.uptime_at(now));
        let key = self.agents.insert(agent.id().clone(), agent);
        self.edit_agent(key, |agent| agent.total = total);
        self.arm_agent(key);
        self.follow_drain(key, None, now);
        self.record_agent(key);
    }

    /// Rescinds its offers unless `total` still holds all that it had.
    pub(in crate::allocator) fn update_agent(
        &mut self,
        key: AgentKey,
        spec: Arc<AgentSpec>,
        total: Resources,
        now: Time,
    ) {
        let earlier = self.agents[key].spec.clone();
        let is_relabelled = (&spec.attributes, &spec.hostname, spec.runner.is_some())
            != (&earlier.attributes, &earlier.hostname, earlier.runner.is_some());
        if !total.contains(&self.agents[key].total) {
            self.rescind_offers_on(key);
        }
        if is_relabelled {
            self.clear_filters_on(key);
        }
        self.edit_agent(key, |agent| (agent.spec, agent.total) = (spec.clone(), total));
        if spec.drain != earlier.drain {
            self.follow_drain(key, earlier.drain.as_deref(), now);
        }
        // A new lease applies from now on, but is no sign of life: an operator may set it.
        match spec.lease {
            lease if lease == earlier.lease => {}
            Some(_) if !self.agents[key].reachable => {}
            _ => self.renew_agent(key, now),
        }
        self.record_agent(key);
    }

    /// For reservations and volumes, which leave its quantities as they are.
    pub(in crate::allocator) fn convert_resources(&mut self, key: AgentKey, total: Resources) {
        self.edit_agent(key, |agent| agent.total = total);
        self.record_agent(key);
    }

    /// Its tasks become lost.
    pub(in crate::allocator) fn remove_agent(&mut self, key: AgentKey, now: Time) {
        let agent = self.agents[key].clone();
        self.rescind_offers_on(key);
        self.remove_claims_on(key);
        agent.tasks.iter().for_each(|held| {
            self.advance_task(held, agent.task_state(), &TaskEvent::AgentDeleted(now))
        });
        self.clear_filters_on(key);
        self.edit_agent(key, |agent| agent.total = Resources::NONE);
        self.set_withheld(key, Withheld::default());
        self.rearm(Timer::Agent(key), agent.timer, None);
        self.forget_drain(key, agent.spec.drain.as_deref());
        self.note_failure(key);
        self.agents.remove(agent.id());
        self.journal.agents_with_news.push(agent.id().clone());
        self.journal.records.push(Record::Agent(agent.id().clone(), None));
    }

    /// An equal list that another agent has, if that was added lately. A cluster has few kinds of
    /// machines, and a cycle is quicker for reading one list for all of a kind. Failing that, it
    /// may share their custom names.
    fn shared_with_like_agents(&mut self, mut total: Resources) -> Resources {
        if let Some(known) = self.recent_totals.iter().find(|known| **known == total) {
            return known.clone();
        }
        total.share_with(self.recent_totals.iter().map(Resources::sum).chain([&self.totals.total]));
        let recent = Arc::make_mut(&mut self.recent_totals);
        recent.truncate(RECENT_TOTALS - 1);
        recent.push_front(total.clone());
        total
    }

    /// Changes what an agent has, or whether it is open, and makes the totals follow.
    pub(super) fn edit_agent(&mut self, key: AgentKey, edit: impl FnOnce(&mut Agent)) {
        let before = self.agents[key].clone();
        let agent = &mut self.agents[key];
        edit(agent);
        agent.is_open = agent.reachable && agent.spec.mode == Mode::Active;
        agent.has_shared_volumes = agent.total.has_shared();
        agent.scarcity = Scarcity::of(agent.total.sum());
        let after = agent.clone();
        // Plus first, so that a role with a reservation on both sides does not go in between.
        self.post_agent(Sign::Plus, &after);
        self.post_agent(Sign::Minus, &before);
        if after.total != before.total {
            self.recount_free(key);
        }
        if after.is_open != before.is_open {
            let sign = if after.is_open { Sign::Plus } else { Sign::Minus };
            after.tasks.iter().for_each(|held| self.list_if_preemptible(sign, held));
        }
        if !after.is_open {
            self.rescind_offers_on(key);
            self.remove_claims_on(key);
        }
        let (was, is) = (before.task_state(), after.task_state());
        if is != was {
            after
                .tasks
                .iter()
                .for_each(|held| self.advance_task(held, was, &TaskEvent::AgentChanged(is)));
        }
        self.mark_agent(key);
    }

    pub(super) fn note_failure(&mut self, key: AgentKey) {
        let spec = &self.agents[key].spec;
        self.journal.failed_agents.extend(spec.runner.is_some().then(|| spec.id.clone()));
    }

    pub(super) fn record_agent(&mut self, key: AgentKey) {
        self.agents[key].revised = self.new_generation();
        let agent = &self.agents[key];
        self.journal.agents_with_news.push(agent.id().clone());
        let stored = (agent.spec.clone(), agent.total.clone());
        self.journal.records.push(Record::Agent(agent.id().clone(), Some(stored)));
    }

    fn rescind_offers_on(&mut self, key: AgentKey) {
        for serial in self.agents[key].offers.clone().into_iter().rev() {
            self.close_offer(serial, OfferOutcome::Rescinded);
        }
    }

    /// Moves resources between an agent's free pool and a leaf. `relink` adds or removes the
    /// task or offer itself.
    #[inline]
    pub(super) fn transfer(
        &mut self,
        posting: Posting,
        place: (AgentKey, LeafKey),
        relink: impl FnOnce(&mut Self),
    ) {
        let (transfer, _) = self.begin_transfer(posting, place);
        relink(self);
        self.end_transfer(transfer);
    }

    /// The part of a transfer that needs the resources, which the task or offer may then take along.
    #[inline(always)]
    pub(super) fn begin_transfer(
        &mut self,
        posting @ Posting { sign, resources, .. }: Posting,
        (key, leaf): (AgentKey, LeafKey),
    ) -> (Transfer, &mut Agent) {
        let has_shared = resources.has_shared();
        if has_shared {
            self.post_shared(Sign::Minus, key);
        }
        self.post(posting, leaf);
        let agent = &mut self.agents[key];
        let free = match sign {
            _ if has_shared || agent.overcommitted => None,
            Sign::Plus => agent.unheld().minus(resources),
            Sign::Minus => Some(agent.unheld().plus(resources)),
        };
        let needs_recount = free.is_none();
        if let Some(free) = free {
            self.totals.set_free(agent, free);
        }
        (Transfer { agent: key, has_shared, needs_recount }, agent)
    }

    #[inline(always)]
    pub(super) fn end_transfer(&mut self, Transfer { agent, has_shared, needs_recount }: Transfer) {
        if has_shared {
            self.post_shared(Sign::Plus, agent);
        }
        if needs_recount {
            self.recount_free(agent);
        }
    }

    fn recount_free(&mut self, key: AgentKey) {
        let mut free = self.agents[key].total.clone();
        let (mut short, mut lost) = (Quantities::NONE, Vec::new());
        let mut take = |held: &Resources| {
            let (rest, missing) = free.without(held);
            short += missing.sum();
            let reserved = missing.iter().filter(|entry| entry.reserved_to().is_some());
            lost.extend(reserved.cloned());
            free = rest;
        };
        let mut shared = Resources::NONE;
        for (_, _, resources) in self.holdings(key) {
            take(&resources.only(|entry| !entry.is_shared()));
            shared = shared.plus(&resources.only(Entry::is_shared));
        }
        take(&shared);
        self.agents[key].overcommitted = !short.is_empty();
        self.totals.set_free(&mut self.agents[key], free.only(|entry| !short.has(&entry.name)));
        let lost = Resources::from_iter(lost);
        self.charge_reservations(Sign::Plus, &lost);
        let earlier = std::mem::replace(&mut self.agents[key].lost_reservations, lost);
        self.charge_reservations(Sign::Minus, &earlier);
    }

    fn post_agent(&mut self, sign: Sign, agent: &Agent) {
        let (total, totals) = (&agent.total, &mut self.totals);
        sign.apply(&mut totals.total, total.sum());
        sign.apply(&mut totals.scalars, &total.quantities_where(Entry::is_scalar));
        if agent.is_open {
            sign.apply(
                &mut totals.capacity,
                &total.quantities_where(|entry| !entry.is_revocable()),
            );
        }
        totals.post_free(sign, agent);
        self.charge_reservations(sign, total);
        for entry in total.iter() {
            let Some(owner) = entry.reserved_to() else { continue };
            let amount = Quantities::from_iter([(&entry.name, entry.amount())]);
            sign.apply(&mut self.totals.reserved, &amount);
            let role = self.roles.ensure(owner);
            self.roles.edit_path(role, |node| sign.apply(&mut node.reserved, &amount));
            self.roles.prune(role);
        }
    }

    /// Counts the reserved entries of `resources` against the quota of the roles that own them.
    fn charge_reservations(&mut self, sign: Sign, resources: &Resources) {
        for entry in resources.iter().filter(|entry| !entry.is_revocable()) {
            let Some(owner) = entry.reserved_to() else { continue };
            let amount = Quantities::from_iter([(&entry.name, entry.amount())]);
            let role = self.roles.ensure(owner);
            self.roles.edit_path(role, |node| sign.apply(node.consumed_mut(), &amount));
            self.mark_path(role);
            self.roles.update_owed(role);
        }
    }
}

impl Totals {
    /// The agent's claims keep what they need of `unheld`, and the rest is free.
    #[inline(always)]
    pub(super) fn set_free(&mut self, agent: &mut Agent, unheld: Resources) {
        self.post_free(Sign::Minus, agent);
        agent.free = match &mut agent.claims {
            Some(claims) => Arc::make_mut(claims).keep_from(unheld),
            None => unheld,
        };
        self.post_free(Sign::Plus, agent);
    }

    #[inline(always)]
    fn post_free(&mut self, sign: Sign, agent: &Agent) {
        if let Some(claims) = &agent.claims {
            sign.apply(&mut self.kept, claims.kept.sum());
        }
        if agent.free.is_empty() {
            return;
        }
        let free = agent.free.sum();
        if !agent.is_open {
            sign.apply(&mut self.on_closed_agents, free);
        } else if agent.free.is_simple() {
            self.post_headroom(sign, free);
        } else {
            let plain = agent.free.plain();
            self.post_headroom(sign, &plain);
            sign.apply(&mut self.not_plain, &free.less(&plain));
        }
    }

    #[inline(always)]
    fn post_headroom(&mut self, sign: Sign, plain: &Quantities) {
        sign.apply(&mut self.headroom, plain);
        if plain.has(&Name::GPUS) {
            sign.apply(&mut self.headroom_with_gpus, plain);
        }
    }
}
