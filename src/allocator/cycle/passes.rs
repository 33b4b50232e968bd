//! Handing out the agents on the agenda.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ceiling::{Ceilings, Envelope};
use super::order::Order;
use super::shape::{Shape, Shapes};
use super::{Bid, Demand};
use crate::allocator::{
    Agent, AgentKey, Allocator, Chopped, Decliner, Fairness, Offer, OfferId, Policy, Quota, Stage,
    Time,
};
use crate::resources::Entry;

/// Under `drf`, how many bidders to try on an offer's leftovers before setting them aside with the
/// agents of their new shape. Finishing one agent before the next is what Mesos does.
const TRIES_ON_LEFTOVERS: usize = 64;

/// Declined agents are shuffled, or in step with the fair order each would meet all its decliners
/// first. Neighbours stay within reach of each other, as they are neighbours in memory too.
const SHUFFLED_TOGETHER: usize = 256;

pub struct Passes<'a> {
    books: &'a mut Allocator,
    demand: &'a Demand,
    order: Order<'a>,
    shapes: Shapes,
    fairness: Fairness,
    number: u64,
    now: Time,
    /// The serial number of this cycle's first offer.
    first_serial: u64,
    /// Whether an offer may have made room for another, so that the passes must run again.
    is_unsettled: bool,
    ceilings: Ceilings,
    random: fastrand::Rng,
    /// The bidders that are blocked for the agent at hand only.
    passed_over: Vec<usize>,
}

/// Agents of one shape.
#[derive(Default)]
struct Batch {
    /// These go first, or a decliner could use up its role's limit on fresh agents for ever, while
    /// the one that it passed on waits for a hungry sibling.
    declined: Vec<AgentKey>,
    fresh: Vec<AgentKey>,
    most: Envelope,
}

impl<'a> Passes<'a> {
    pub fn new(
        books: &'a mut Allocator,
        policy: &Policy,
        demand: &'a Demand,
        number: u64,
        now: Time,
    ) -> Self {
        Self {
            order: Order::new(books, policy, demand),
            shapes: Shapes::new(&books.totals.total),
            first_serial: books.next_offer,
            random: fastrand::Rng::with_seed(books.next_offer),
            books,
            demand,
            fairness: policy.fairness,
            number,
            now,
            is_unsettled: false,
            ceilings: Ceilings::default(),
            passed_over: Vec::new(),
        }
    }

    pub fn run(mut self, agents: &[AgentKey]) {
        let mut agents = agents.to_vec();
        loop {
            let offered_before = self.books.totals.usage.offered.clone();
            self.ceilings.forget(self.demand.bidders.len());
            if !self.books.roles.dues.owed_below.is_empty() {
                agents = self.in_fair_order(&agents, Stage::Guarantee);
            }
            agents = self.in_fair_order(&agents, Stage::Surplus);
            let is_declined = |key: &AgentKey| self.books.agents[*key].has_decliners();
            let mut declined: Vec<_> = agents.iter().copied().filter(is_declined).collect();
            self.random.shuffle(&mut declined);
            declined.into_iter().for_each(|key| self.serve_decliners(key));
            let has_made_offers = self.books.totals.usage.offered != offered_before;
            if !(std::mem::take(&mut self.is_unsettled)
                || has_made_offers && self.chops_unevenly(&agents))
            {
                break;
            }
        }
    }

    /// A smaller allowance can fit other whole disks or other ports, and so get past a filter.
    fn chops_unevenly(&self, agents: &[AgentKey]) -> bool {
        let books = &*self.books;
        let members = books.totals.total.less(&books.totals.scalars);
        let counts_members = |quota: &Arc<Quota>| {
            members.overlaps(quota.limits.named()) || members.overlaps(quota.guarantees.named())
        };
        let has_disks = |agent: &Agent| {
            agent.has_shared_volumes
                || !agent.free.is_simple() && agent.free.iter().any(Entry::is_whole_only)
        };
        let any_agent =
            |has: &dyn Fn(&Agent) -> bool| agents.iter().any(|key| has(&books.agents[*key]));
        !books.config.quotas.is_empty()
            && (any_agent(&has_disks)
                || any_agent(&|agent| agent.refusals.is_some())
                    && books.config.quotas.values().any(counts_members))
    }

    /// Returns the agents that may still have something for somebody.
    fn in_fair_order(&mut self, agents: &[AgentKey], stage: Stage) -> Vec<AgentKey> {
        let mut batches = BTreeMap::new();
        agents.iter().for_each(|key| self.enqueue(&mut batches, *key));
        let mut remaining = Vec::new();
        while let Some((shape, mut batch)) = batches.pop_first() {
            let (books, bidders) = (&*self.books, &self.demand.bidders);
            let takes_part = |index: usize| {
                !self.ceilings.is_spent(books, (index, &bidders[index]), stage, &batch.most)
                    && (stage == Stage::Surplus || books.has_shortfall(bidders[index].role))
            };
            self.order.reset(books, |name| self.shapes.has(shape, name), takes_part);
            batch.declined.chunks_mut(SHUFFLED_TOGETHER).for_each(|run| self.random.shuffle(run));
            for &key in batch.declined.iter().chain(&batch.fresh) {
                let finished = self.visit(key, stage, shape, &batch);
                while let Some(bidder) = self.passed_over.pop() {
                    self.order.set_blocked(self.books, bidder, false);
                }
                if !finished {
                    self.enqueue(&mut batches, key);
                } else if self.books.agents[key].has_offerable() {
                    remaining.push(key);
                }
            }
        }
        remaining.sort_unstable();
        remaining
    }

    fn enqueue(&self, batches: &mut BTreeMap<Shape, Batch>, key: AgentKey) {
        let agent = &self.books.agents[key];
        if !self.demand.might_want(agent) {
            return;
        }
        let batch = batches.entry(self.shapes.of(agent)).or_default();
        match agent.has_decliners() {
            true => batch.declined.push(key),
            false => batch.fresh.push(key),
        }
        batch.most.include(&agent.free);
    }

    /// Offers what it can of one agent. Returns false if leftovers of another shape remain.
    fn visit(&mut self, key: AgentKey, stage: Stage, shape: Shape, batch: &Batch) -> bool {
        let demand = self.demand;
        let agent = &self.books.agents[key];
        let mut holders = demand.reservation_holders(self.books, agent);
        if holders.is_empty() && self.order.is_empty() {
            return true;
        }
        // Being spent says nothing of reservations, so their holders get another look.
        for bidder in holders.iter().flat_map(|role| demand.nodes[*role].bidders.clone()) {
            self.order.set_blocked(self.books, bidder, false);
        }

        let mut is_for_anyone = demand.might_take(&agent.free.unreserved());
        let mut tries_left = usize::MAX;
        while let Some(index) = if is_for_anyone {
            let agent = &self.books.agents[key];
            self.order.pick(|index| agent.was_declined_by(demand.bidders[index].framework))
        } else {
            self.order.pick_under(&holders)
        } {
            if tries_left == 0 {
                return false;
            }
            tries_left -= 1;
            let bidder = &demand.bidders[index];
            let agent = &self.books.agents[key];
            if agent.was_declined_by(bidder.framework) {
                self.pass_over(index);
                continue;
            }
            let Ok(bid) = self.books.bid(bidder, agent, stage) else {
                self.set_aside(index, stage, batch);
                continue;
            };
            let (was_unasked, was_chopped) = (bid.request.is_none(), bid.chopped.is_some());
            for role in self.order.newcomer_turns(index) {
                self.books.roles.table[role].newcomer_turn = self.books.roles.productive_cycles;
            }
            self.offer(index, key, bid);
            let is_used_up = !self.books.agents[key].has_offerable();
            // Blocked first, so that it is not ranked only to be taken out again.
            if was_chopped {
                self.set_aside(index, stage, batch);
            } else if was_unasked && !is_used_up {
                self.pass_over(index);
            }
            self.order.charge(self.books, index);
            if is_used_up {
                break;
            }

            let agent = &self.books.agents[key];
            holders = demand.reservation_holders(self.books, agent);
            is_for_anyone = demand.might_take(&agent.free.unreserved());
            if self.shapes.of(agent) != shape {
                tries_left = tries_left.min(if self.fairness == Fairness::Drf {
                    TRIES_ON_LEFTOVERS
                } else {
                    0
                });
            }
        }
        true
    }

    fn pass_over(&mut self, bidder: usize) {
        self.order.set_blocked(self.books, bidder, true);
        self.passed_over.push(bidder);
    }

    /// Blocks a bidder for the agent at hand, or for the whole batch if it can have none of it.
    fn set_aside(&mut self, index: usize, stage: Stage, batch: &Batch) {
        let bidder = (index, &self.demand.bidders[index]);
        self.ceilings.measure(self.books, bidder, stage);
        match self.ceilings.is_spent(self.books, bidder, stage, &batch.most) {
            true => self.order.set_blocked(self.books, index, true),
            false => self.pass_over(index),
        }
    }

    fn serve_decliners(&mut self, key: AgentKey) {
        let agent = &self.books.agents[key];
        let Some(refusals) = agent.refusals.clone() else { return };
        if !self.demand.might_want(agent) {
            return;
        }
        for &Decliner { framework, leaf: last } in refusals.decliners.longest_ago_first() {
            let Some(framework) = self.books.frameworks.rows.get(framework) else { continue };
            // A framework's roles take turns, so that the one it declined as comes last.
            let leaves = framework.leaves.clone();
            let turn = leaves.values().skip_while(|leaf| **leaf != last).skip(1);
            let turn = turn.chain(leaves.values().take_while(|leaf| **leaf != last)).chain([&last]);
            for index in turn.filter_map(|leaf| self.demand.bidder_of(*leaf)) {
                while let Ok(bid) =
                    self.books.best_bid(&self.demand.bidders[index], &self.books.agents[key])
                {
                    self.offer(index, key, bid);
                }
            }
            if !self.books.agents[key].has_offerable() {
                return;
            }
        }
    }

    /// Unrequested offers of one agent to one leaf merge within a cycle.
    #[inline]
    fn offer(&mut self, index: usize, agent: AgentKey, bid: Bid) {
        let bidder = &self.demand.bidders[index];
        let books = &mut *self.books;
        // An ancestor's reservation that meets a guarantee frees the headroom kept for it.
        self.is_unsettled |= !bid.resources.is_simple() && !books.roles.dues.owed_below.is_empty();

        let on_agent = bid.request.is_none().then(|| books.agents[agent].offers.iter().rev());
        let earlier = (on_agent.into_iter().flatten())
            .take_while(|serial| **serial >= self.first_serial)
            .filter_map(|serial| books.offers.get(*serial))
            .find(|offer| offer.leaf == bidder.leaf && offer.request.is_none());
        if let Some(earlier) = earlier {
            let mut grown = Offer::clone(earlier);
            grown.resources = grown.resources.plus(&bid.resources);
            grown.chopped = merged_cuts(grown.chopped, &bid);
            return books.grow_offer(grown, &bid.resources);
        }
        let offer = Offer {
            id: OfferId { epoch: books.epoch, serial: books.next_offer },
            leaf: bidder.leaf,
            agent,
            resources: bid.resources,
            chopped: bid.chopped,
            request: bid.request,
            created_at: self.now,
            cycle: self.number,
        };
        books.next_offer += 1;
        books.open_offer(offer);
    }
}

/// What is still cut from an offer after `later` is merged into it.
fn merged_cuts(earlier: Option<Box<Chopped>>, later: &Bid) -> Option<Box<Chopped>> {
    let (earlier, regained) = (earlier.unwrap_or_default(), later.resources.sum());
    let later = later.chopped.clone().unwrap_or_default();
    let quota_limit = earlier.quota_limit.less(regained).greater(&later.quota_limit);
    let quota_headroom = earlier.quota_headroom.less(regained).greater(&later.quota_headroom);
    Some(Box::new(Chopped { quota_limit, quota_headroom })).filter(|cuts| !cuts.is_empty())
}
