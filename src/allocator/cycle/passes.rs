//! Handing out the agents on the agenda.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::ceiling::{Ceilings, Envelope};
use super::order::Order;
use super::shape::{Shape, Shapes};
use super::{Bid, Demand};
use crate::allocator::{
    Agent, AgentKey, Allocator, Chopped, Fairness, Offer, OfferId, Policy, Quota, Stage, Time,
};
use crate::resources::Entry;

/// Under `drf`, how many bidders to try on an offer's leftovers before setting them aside with the
/// agents of their new shape. Finishing one agent before the next is what Mesos does.
const TRIES_ON_LEFTOVERS: usize = 64;

pub struct Passes<'a> {
    books: &'a mut Allocator,
    demand: &'a Demand,
    order: Order<'a>,
    shapes: Shapes,
    fairness: Fairness,
    number: u64,
    now: Time,
    /// This cycle's offers, in order of serial number.
    made: Vec<Arc<Offer>>,
    /// Whether an offer may have made room for another, so that the passes must run again.
    is_unsettled: bool,
    ceilings: Ceilings,
    /// By framework slot: the last visit to an agent that the framework has declined.
    declined_in: Vec<u32>,
    visits: u32,
    /// The bidders that are blocked for the agent at hand only.
    passed_over: Vec<usize>,
}

/// Agents of one shape.
#[derive(Default)]
struct Batch {
    agents: Vec<AgentKey>,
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
            declined_in: vec![0; books.frameworks.rows.slots()],
            books,
            demand,
            fairness: policy.fairness,
            number,
            now,
            made: Vec::new(),
            is_unsettled: false,
            ceilings: Ceilings::default(),
            visits: 0,
            passed_over: Vec::new(),
        }
    }

    pub fn run(mut self, agents: &[AgentKey]) -> Vec<Arc<Offer>> {
        let mut agents: Vec<_> = agents
            .iter()
            .copied()
            .filter(|key| self.is_worth_a_visit(&self.books.agents[*key]))
            .collect();
        // Declined agents first, or a decliner could use up its role's limit on fresh agents for
        // ever, while the one that it passed on waits for a hungry sibling.
        // They come in a shuffled order, or in step with the fair order each would meet all its
        // decliners first.
        let mut random = fastrand::Rng::with_seed(self.books.next_offer);
        agents.sort_by_cached_key(|key| match self.books.agents[*key].decliners() {
            [] => u32::MAX,
            _ => random.u32(..u32::MAX),
        });
        while !agents.is_empty() {
            let offered_before = self.books.totals.usage.offered.clone();
            self.ceilings.forget(self.demand.bidders.len());
            if !self.books.roles.dues.owed_below.is_empty() {
                self.in_fair_order(&agents, Stage::Guarantee);
            }
            self.in_fair_order(&agents, Stage::Surplus);
            agents.retain(|key| self.books.agents[*key].has_offerable());
            agents.iter().for_each(|key| self.serve_decliners(*key));
            let has_made_offers = self.books.totals.usage.offered != offered_before;
            if !(std::mem::take(&mut self.is_unsettled)
                || has_made_offers && self.chops_unevenly(&agents))
            {
                break;
            }
        }
        self.made
    }

    /// A smaller allowance can fit other whole disks or other ports, and so get past a filter.
    fn chops_unevenly(&self, agents: &[AgentKey]) -> bool {
        let books = &*self.books;
        let counts_members = |quota: &Arc<Quota>| {
            quota
                .limits
                .iter()
                .chain(quota.guarantees.iter())
                .any(|(name, _)| books.totals.total.get(name) > books.totals.scalars.get(name))
        };
        let has_disks =
            |agent: &Agent| agent.has_shared_volumes || agent.free.iter().any(Entry::is_whole_only);
        !books.config.quotas.is_empty()
            && (agents.iter().any(|key| has_disks(&books.agents[*key]))
                || books.config.quotas.values().any(counts_members))
    }

    fn is_worth_a_visit(&self, agent: &Agent) -> bool {
        if !agent.has_offerable() || self.demand.bidders.is_empty() {
            return false;
        }
        if agent.has_shared_volumes || agent.filters().len() < self.demand.bidders.len() {
            return true;
        }
        let mut previous = None;
        let shut_out = agent.filters().iter().filter(|filter| {
            let bidder =
                self.demand.bidder_of(filter.leaf).map(|bidder| &self.demand.bidders[bidder]);
            bidder.is_some_and(|bidder| bidder.filter_stamp == filter.stamp)
                && filter.resources.contains(&agent.free)
                && previous.replace(filter.leaf) != Some(filter.leaf)
        });
        shut_out.count() < self.demand.bidders.len()
    }

    fn in_fair_order(&mut self, agents: &[AgentKey], stage: Stage) {
        let mut batches = BTreeMap::new();
        agents.iter().for_each(|key| self.enqueue(&mut batches, *key));
        while let Some((shape, batch)) = batches.pop_first() {
            let (books, bidders) = (&*self.books, &self.demand.bidders);
            let takes_part = |index: usize| {
                !self.ceilings.is_spent(books, (index, &bidders[index]), stage, &batch.most)
                    && (stage == Stage::Surplus || books.has_shortfall(bidders[index].role))
            };
            self.order.reset(books, |name| self.shapes.has(shape, name), takes_part);
            for &key in &batch.agents {
                let finished = self.visit(key, stage, shape, &batch);
                while let Some(bidder) = self.passed_over.pop() {
                    self.order.set_blocked(self.books, bidder, false);
                }
                if !finished {
                    self.enqueue(&mut batches, key);
                }
            }
        }
    }

    fn enqueue(&self, batches: &mut BTreeMap<Shape, Batch>, key: AgentKey) {
        let agent = &self.books.agents[key];
        if !agent.has_shared_volumes && !self.demand.might_take(agent.free.sum()) {
            return;
        }
        let batch = batches.entry(self.shapes.of(agent)).or_default();
        batch.agents.push(key);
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
        self.visits += 1;
        for &leaf in agent.decliners() {
            let bidder = demand.bidder_of(leaf).map(|index| demand.bidders[index].framework);
            if let Some(framework) = bidder.or_else(|| Some(self.books.leaves.get(leaf)?.framework))
            {
                self.declined_in[framework.slot()] = self.visits;
            }
        }

        let mut is_for_anyone = self.has_enough_unreserved(agent);
        let mut tries_left = usize::MAX;
        while let Some(index) = if is_for_anyone {
            self.order.pick(|index| self.has_declined(index))
        } else {
            self.order.pick_under(&holders)
        } {
            if tries_left == 0 {
                return false;
            }
            tries_left -= 1;
            let bidder = &demand.bidders[index];
            if self.has_declined(index) {
                self.pass_over(index);
                continue;
            }
            let Ok(bid) = self.books.bid(bidder, &self.books.agents[key], stage) else {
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
            is_for_anyone = self.has_enough_unreserved(agent);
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

    fn has_enough_unreserved(&self, agent: &Agent) -> bool {
        match agent.free.is_simple() {
            true => self.demand.might_take(agent.free.sum()),
            false => self
                .demand
                .might_take(&agent.free.quantities_where(|entry| entry.reserved_to().is_none())),
        }
    }

    /// Whether the bidder's framework has declined the agent at hand.
    #[inline]
    fn has_declined(&self, index: usize) -> bool {
        self.declined_in[self.demand.bidders[index].framework.slot()] == self.visits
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
        if !agent.has_shared_volumes && !self.demand.might_take(agent.free.sum()) {
            return;
        }
        for &last in &refusals.decliners {
            let Some(leaf) = self.books.leaves.get(last) else { continue };
            // A framework's roles take turns, so that the one it declined as comes last.
            let leaves = self.books.frameworks[leaf.framework].leaves.clone();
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

        let first_serial = books.next_offer - self.made.len() as u64;
        let on_agent = bid.request.is_none().then(|| books.agents[agent].offers.iter().rev());
        let earlier = (on_agent.into_iter().flatten())
            .map_while(|serial| serial.checked_sub(first_serial).map(|at| at as usize))
            .find(|at| self.made[*at].leaf == bidder.leaf && self.made[*at].request.is_none());
        if let Some(at) = earlier {
            let grown = Arc::make_mut(&mut self.made[at]);
            grown.resources = grown.resources.plus(&bid.resources);
            grown.chopped = merged_cuts(grown.chopped.take(), &bid);
            return books.grow_offer(&self.made[at], &bid.resources);
        }
        let offer = Arc::new(Offer {
            id: OfferId { epoch: books.epoch, serial: books.next_offer },
            leaf: bidder.leaf,
            agent,
            resources: bid.resources,
            chopped: bid.chopped,
            request: bid.request,
            created_at: self.now,
            cycle: self.number,
        });
        books.next_offer += 1;
        books.open_offer(&offer);
        self.made.push(offer);
    }
}

/// What is still cut from an offer after `later` is merged into it.
fn merged_cuts(earlier: Option<Box<Chopped>>, later: &Bid) -> Option<Box<Chopped>> {
    let (earlier, regained) = (earlier.unwrap_or_default(), later.resources.quantities());
    let later = later.chopped.clone().unwrap_or_default();
    let quota_limit = earlier.quota_limit.less(&regained).greater(&later.quota_limit);
    let quota_headroom = earlier.quota_headroom.less(&regained).greater(&later.quota_headroom);
    Some(Box::new(Chopped { quota_limit, quota_headroom })).filter(|cuts| !cuts.is_empty())
}
