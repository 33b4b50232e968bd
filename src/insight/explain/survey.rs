//! Sorting each agent's resources under reason codes. An amount goes under one code, and each
//! agent has one deciding code: the one that an operator would have to do something about.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Subject;
use crate::allocator::{Agent, Allocator, Bidder, Chopped, LeafKey, Miss, Reason, Time};
use crate::insight::audience::{Attempt, Audience};
use crate::insight::dominant_share;
use crate::resources::{Entry, Quantities, Resources, RoleName};

/// How many tasks are looked at to find who holds the most.
const MOST_TASKS: usize = 10_000;

#[derive(Default)]
pub struct Survey<'a> {
    pub tallies: BTreeMap<Reason, Tally>,
    /// The subject's own open offers, which count as eligible.
    pub open_offers: usize,
    pub on_offer: Quantities,
    /// The roles that reservations keep resources for.
    pub owners: FxHashMap<&'a RoleName, f64>,
    /// The largest piece that was below the minimum, and its share of the cluster.
    pub largest_scrap: Option<(f64, Quantities)>,
    /// Whether some agent would be large enough if it were empty.
    pub could_ever_fit: bool,
    pub first_filter_ends: Option<Time>,
    pub first_closed: Option<&'a Agent>,
    pub unreachable: usize,
    pub overcommitted: usize,
}

#[derive(Default)]
pub struct Tally {
    pub agents: usize,
    /// The agents on which this is the deciding reason.
    pub decided: usize,
    pub quantities: Quantities,
    /// Who holds these resources, or was stopped from having them.
    pub leaves: FxHashMap<LeafKey, f64>,
    last_visit: usize,
}

struct Surveyor<'a, 'b> {
    books: &'a Allocator,
    audience: &'b Audience<'a>,
    own: FxHashSet<LeafKey>,
    /// The reason when the subject wants nothing.
    unwanted: Reason,
    survey: Survey<'a>,
    visit: usize,
    tasks_left: usize,
}

/// What is held on one agent.
#[derive(Default)]
struct Holdings {
    in_tasks: Quantities,
    offered_to_others: Quantities,
    has_own_offer: bool,
}

impl<'a> Survey<'a> {
    pub fn take(
        books: &'a Allocator,
        subject: &Subject,
        leaves: &[LeafKey],
        audience: &Audience<'a>,
        agents: &[&'a Agent],
    ) -> Self {
        let is_suppressed = |leaf: &LeafKey| is_suppressed(books, *leaf);
        let unwanted =
            if leaves.iter().any(is_suppressed) { Reason::Suppressed } else { Reason::NoDemand };
        let own = leaves.iter().copied().filter(|_| subject.names_a_taker()).collect();
        let mut surveyor = Surveyor {
            books,
            audience,
            own,
            unwanted,
            survey: Self::default(),
            visit: 0,
            tasks_left: MOST_TASKS,
        };
        for agent in agents {
            surveyor.visit += 1;
            let deciding = surveyor.sort_out(agent);
            surveyor.tally(deciding).decided += 1;
        }
        let mut survey = surveyor.survey;
        if audience.bidders().is_empty() {
            survey.tallies.entry(unwanted).or_default();
        }
        survey
    }
}

pub fn is_suppressed(books: &Allocator, key: LeafKey) -> bool {
    let leaf = books.leaf_at(key);
    leaf.subscribed && books.framework_at(leaf.framework).reachable && !books.is_hungry(key)
}

impl<'a> Surveyor<'a, '_> {
    /// Tallies all that `agent` has, and returns the deciding reason.
    fn sort_out(&mut self, agent: &'a Agent) -> Reason {
        if !agent.is_open {
            self.survey.first_closed.get_or_insert(agent);
            self.survey.unreachable += usize::from(!agent.reachable);
            self.add(Reason::AgentInactive, agent.free.sum(), None);
            return Reason::AgentInactive;
        }
        let attempt = self.audience.furthest(agent);
        let is_excluded = attempt.as_ref().is_some_and(|it| it.reason() == Reason::Constraints);
        // What others hold is beside the point where the subject would not take it anyway.
        let others_matter = self.own.is_empty() || attempt.is_some() && !is_excluded;
        let holdings = self.holdings(agent, others_matter);
        let deciding = match attempt {
            Some(attempt) => self.sort_out_free(agent, attempt, &holdings),
            None if self.own.is_empty() && agent.free.is_empty() => holdings.reason(),
            None => {
                self.add(self.unwanted, agent.free.sum(), None);
                self.unwanted
            }
        };
        if holdings.has_own_offer { Reason::Eligible } else { deciding }
    }

    fn holdings(&mut self, agent: &Agent, others_matter: bool) -> Holdings {
        let books = self.books;
        let mut holdings = Holdings::default();
        let mut offered = Quantities::NONE;
        for offer in books.offers_on(agent) {
            let amounts = offer.resources.sum();
            offered += amounts;
            if self.own.contains(&offer.leaf) {
                holdings.has_own_offer = true;
                self.survey.open_offers += 1;
                self.survey.on_offer += amounts;
                self.add(Reason::Eligible, amounts, Some(offer.leaf));
            } else if others_matter {
                holdings.offered_to_others += amounts;
                self.add(Reason::OfferedElsewhere, amounts, Some(offer.leaf));
            }
        }
        if !others_matter || agent.tasks.is_empty() {
            return holdings;
        }
        // By subtraction where that is exact, to spare a walk over every task in the cluster.
        holdings.in_tasks = match agent.overcommitted || agent.has_shared_volumes {
            true => agent.allocated(),
            false => agent.total.sum().less(agent.free.sum()).less(&offered),
        };
        self.survey.overcommitted += usize::from(agent.overcommitted);
        self.add(Reason::InUse, &holdings.in_tasks, None);
        if self.tasks_left > 0 {
            self.tasks_left = self.tasks_left.saturating_sub(agent.tasks.len());
            for held in agent.tasks.iter().take(MOST_TASKS) {
                let share = dominant_share(books, held.task.resources.sum());
                let holders = &mut self.tally(Reason::InUse).leaves;
                held.place.iter().for_each(|(_, leaf)| *holders.entry(*leaf).or_default() += share);
            }
        }
        holdings
    }

    fn sort_out_free(&mut self, agent: &'a Agent, attempt: Attempt, held: &Holdings) -> Reason {
        let (bidder, leaf) = (attempt.bidder, Some(attempt.bidder.leaf));
        if attempt.reason() == Reason::Constraints {
            self.add(Reason::Constraints, agent.free.sum(), leaf);
            self.tally(Reason::Constraints).leaves.entry(bidder.leaf).or_default();
            return Reason::Constraints;
        }
        let unusable = self.sort_out_unusable(agent, bidder);
        let miss = match attempt.outcome {
            Ok(bid) => {
                self.add_cuts(bid.chopped.as_deref(), leaf);
                self.add(Reason::Eligible, bid.resources.sum(), leaf);
                return Reason::Eligible;
            }
            Err(miss) => miss,
        };
        self.add_cuts(miss.chopped.as_deref(), leaf);
        let candidate = miss.candidate.sum();
        match miss.reason {
            Reason::Filtered => {
                let ends = bidder.filters(agent).map(|filter| filter.until);
                self.survey.first_filter_ends = ends.chain(self.survey.first_filter_ends).min();
                self.add(Reason::Filtered, candidate, leaf);
                Reason::Filtered
            }
            // What quota leaves is too small only because of quota, so it is not added to the cut.
            Reason::QuotaLimit | Reason::QuotaHeadroom => miss.reason,
            Reason::BelowMinimum => {
                self.note_scrap(agent, bidder, candidate);
                self.cause_of_scrap(bidder, &miss, held, unusable)
            }
            _ if !held.offered_to_others.is_empty() => Reason::OfferedElsewhere,
            _ => unusable.map_or(Reason::InUse, |(reason, _)| reason),
        }
    }

    /// Tallies what is free but not for this bidder, and returns the main reason and the amounts.
    fn sort_out_unusable(
        &mut self,
        agent: &'a Agent,
        bidder: &Bidder,
    ) -> Option<(Reason, Quantities)> {
        let mut found: Option<(Reason, Quantities)> = None;
        for entry in agent.free.iter().filter(|entry| !bidder.can_use(entry)) {
            let amounts = Quantities::from_iter([(&entry.name, entry.amount())]);
            let owner = entry.reserved_to().filter(|_| !entry.is_usable_by(&bidder.role_name));
            let reason = owner.map_or(Reason::NoDemand, |_| Reason::ReservedElsewhere);
            if let Some(owner) = owner {
                *self.survey.owners.entry(owner).or_default() +=
                    dominant_share(self.books, &amounts);
            }
            self.add(reason, &amounts, None);
            let (main, sum) = found.get_or_insert((reason, Quantities::NONE));
            *main = reason.max(*main);
            *sum += &amounts;
        }
        found
    }

    fn note_scrap(&mut self, agent: &Agent, bidder: &Bidder, scrap: &Quantities) {
        self.add(Reason::BelowMinimum, scrap, Some(bidder.leaf));
        self.tally(Reason::BelowMinimum).leaves.entry(bidder.leaf).or_default();
        let share = dominant_share(self.books, scrap);
        if self.survey.largest_scrap.as_ref().is_none_or(|(largest, _)| share > *largest) {
            self.survey.largest_scrap = Some((share, scrap.clone()));
        }
        self.survey.could_ever_fit =
            self.survey.could_ever_fit || self.would_do(bidder, agent.total.sum());
    }

    /// A piece is too small because of the minimum, or because others have the rest of the agent.
    fn cause_of_scrap(
        &self,
        bidder: &Bidder,
        miss: &Miss,
        held: &Holdings,
        unusable: Option<(Reason, Quantities)>,
    ) -> Reason {
        let cut = miss.chopped.as_deref().map(|cut| cut.quota_limit.plus(&cut.quota_headroom));
        let free = miss.candidate.sum().plus(&cut.unwrap_or_default());
        let would_do_with = |more: &Quantities| self.would_do(bidder, &free.plus(more));
        if would_do_with(&held.offered_to_others) {
            return Reason::OfferedElsewhere;
        }
        if bidder.takes_unasked && is_worth_having(bidder, &miss.candidate) {
            return Reason::BelowMinimum;
        }
        match unusable {
            Some((reason, amounts)) if would_do_with(&amounts) => reason,
            _ if would_do_with(&held.in_tasks.plus(&held.offered_to_others)) => Reason::InUse,
            _ => Reason::BelowMinimum,
        }
    }

    fn would_do(&self, bidder: &Bidder, amounts: &Quantities) -> bool {
        bidder.takes_unasked && bidder.minimum.is_met_by(amounts)
            || self.books.requested_shapes(bidder).any(|shape| shape.is_met_by(amounts))
    }

    fn add_cuts(&mut self, cuts: Option<&Chopped>, leaf: Option<LeafKey>) {
        if let Some(Chopped { quota_limit, quota_headroom }) = cuts {
            self.add(Reason::QuotaLimit, quota_limit, leaf);
            self.add(Reason::QuotaHeadroom, quota_headroom, leaf);
        }
    }

    fn add(&mut self, reason: Reason, amounts: &Quantities, leaf: Option<LeafKey>) {
        if amounts.is_empty() {
            return;
        }
        let books = self.books;
        let tally = self.tally(reason);
        tally.quantities += amounts;
        if let Some(leaf) = leaf {
            *tally.leaves.entry(leaf).or_default() += dominant_share(books, amounts);
        }
    }

    /// Counts the agent at hand towards `reason`, once.
    fn tally(&mut self, reason: Reason) -> &mut Tally {
        let tally = self.survey.tallies.entry(reason).or_default();
        tally.agents +=
            usize::from(std::mem::replace(&mut tally.last_visit, self.visit) != self.visit);
        tally
    }
}

impl Holdings {
    fn reason(&self) -> Reason {
        if self.offered_to_others.is_empty() { Reason::InUse } else { Reason::OfferedElsewhere }
    }
}

/// Spare disk and ports on an agent whose cpus and mem are all in use are no loss.
fn is_worth_having(bidder: &Bidder, scrap: &Resources) -> bool {
    let is_asked_for = |entry: &Entry| bidder.minimum.names().any(|name| *name == entry.name);
    scrap.iter().any(|entry| entry.reserved_to().is_some() || is_asked_for(entry))
}
