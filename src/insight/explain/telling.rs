//! Putting a survey into words: how much, who is responsible, and what would help.

use std::collections::BTreeMap;

use super::survey::{Survey, Tally, is_suppressed};
use super::{Cause, Explanation, Subject};
use crate::allocator::{Allocator, Bidder, FrameworkId, LeafKey, Mode, Reason, Role, Time};
use crate::insight::audience::{Audience, Origin};
use crate::insight::words::{capitalised, count, in_words, named, some_of};
use crate::insight::{dominant_share, heaviest};
use crate::resources::{Quantities, RoleName};

pub struct Teller<'a> {
    pub books: &'a Allocator,
    pub subject: &'a Subject,
    pub leaves: &'a [LeafKey],
    pub audience: &'a Audience<'a>,
    pub survey: Survey<'a>,
    pub now: Time,
}

impl Teller<'_> {
    pub fn tell(mut self) -> Explanation {
        let is_suppressed = |leaf: &LeafKey| is_suppressed(self.books, *leaf);
        if self.subject.names_a_taker() && self.leaves.iter().any(is_suppressed) {
            self.survey.tallies.entry(Reason::Suppressed).or_default();
        }
        let mut tallies: Vec<_> = self.survey.tallies.iter().collect();
        let share = |tally: &Tally| dominant_share(self.books, &tally.quantities);
        tallies.sort_by(|(_, a), (_, b)| {
            b.decided.cmp(&a.decided).then(share(b).total_cmp(&share(a)))
        });

        let paused = self.books.config().policy.paused.then(|| self.paused());
        let tallied = tallies.into_iter().map(|(code, tally)| self.cause(*code, tally));
        let reasons: Vec<_> = paused.into_iter().chain(tallied).collect();
        Explanation { summary: self.summary(&reasons), reasons }
    }

    fn summary(&self, reasons: &[Cause]) -> String {
        let subject = capitalised(&self.subject.to_string());
        let Survey { open_offers, on_offer, tallies, .. } = &self.survey;
        let state = match tallies.get(&Reason::Eligible) {
            _ if *open_offers > 0 => {
                format!("{subject} holds {} of {on_offer}.", count(*open_offers, "open offer"))
            }
            Some(eligible) if self.subject.names_a_taker() => {
                format!("{subject} can be offered {}.", eligible.quantities)
            }
            Some(eligible) => format!("{subject} has {} to offer.", eligible.quantities),
            None if self.subject.names_a_taker() => {
                format!("{subject} can be offered nothing now.")
            }
            None => format!("{subject} has nothing more to offer now."),
        };
        let mut sentences = vec![state];
        if self.books.agent_count() == 0 {
            sentences.push("There are no agents: add one with PUT /v1/agents/{id}.".into());
        }
        // The weightiest obstacle, and any that keeps it from resources that are free.
        let obstacles = reasons.iter().filter(|cause| cause.code != Reason::Eligible).enumerate();
        let is_decisive =
            |cause: &Cause| tallies.get(&cause.code).is_some_and(|tally| tally.decided > 0);
        let main = obstacles.filter(|(rank, cause)| *rank == 0 || is_decisive(cause));
        sentences.extend(main.take(2).map(|(_, cause)| cause.message.clone()));
        if self.audience.is_sampled() {
            sentences.push(
                "Only some of its frameworks and roles were tried on each agent: name an agent, or \
                 one framework and role, to try them all."
                    .into(),
            );
        }
        sentences.join(" ")
    }

    fn paused(&self) -> Cause {
        let eligible = self.survey.tallies.get(&Reason::Eligible);
        let waiting = eligible.map(|tally| tally.quantities.less(&self.survey.on_offer));
        let quantities = waiting.unwrap_or_default();
        Cause {
            code: Reason::Paused,
            agents: eligible.filter(|_| !quantities.is_empty()).map_or(0, |tally| tally.agents),
            quantities,
            roles: Vec::new(),
            frameworks: Vec::new(),
            message: "Allocation is paused, so no cycle starts by itself.".into(),
            remedy: "Resume with PATCH /v1/policy {\"paused\": false}, or run one cycle with POST \
                     /v1/cycles."
                .into(),
        }
    }

    fn cause(&self, code: Reason, tally: &Tally) -> Cause {
        let (roles, frameworks) =
            self.parties(tally.leaves.iter().map(|(leaf, share)| (*leaf, *share)));
        let mut cause = Cause {
            code,
            agents: tally.agents,
            quantities: tally.quantities.clone(),
            roles,
            frameworks,
            message: String::new(),
            remedy: String::new(),
        };
        let amounts = format!("{} on {}", tally.quantities, count(tally.agents, "agent"));
        let stopped: Vec<_> = (heaviest(tally.leaves.iter().map(|(leaf, share)| (*leaf, *share))))
            .into_iter()
            .filter_map(|leaf| self.audience.bidder(leaf))
            .collect();
        (cause.message, cause.remedy) = match code {
            Reason::NoDemand => self.no_demand(&mut cause, &amounts),
            Reason::Suppressed => self.suppressed(&mut cause),
            Reason::AgentInactive => self.agent_inactive(tally),
            Reason::Constraints => constraints(&cause, &stopped),
            Reason::InUse => self.in_use(&cause, &amounts),
            Reason::OfferedElsewhere => self.offered_elsewhere(&cause, &amounts),
            Reason::ReservedElsewhere => self.reserved_elsewhere(&mut cause, &amounts),
            Reason::QuotaLimit => self.quota_limit(&mut cause, &amounts, &stopped),
            Reason::QuotaHeadroom => self.quota_headroom(&mut cause, &amounts),
            Reason::BelowMinimum => self.below_minimum(&mut cause, &amounts, &stopped),
            Reason::Filtered => self.filtered(&cause, &amounts),
            Reason::Paused | Reason::Eligible => self.eligible(&cause),
        };
        cause
    }

    fn parties(
        &self,
        leaves: impl Iterator<Item = (LeafKey, f64)> + Clone,
    ) -> (Vec<RoleName>, Vec<FrameworkId>) {
        let books = self.books;
        let leaves = leaves.map(|(leaf, weight)| (books.leaf_at(leaf), weight));
        let roles = heaviest(leaves.clone().map(|(leaf, w)| (&books.role_at(leaf.role).name, w)));
        let ids = heaviest(leaves.map(|(leaf, w)| (books.framework_at(leaf.framework).id(), w)));
        (roles.into_iter().cloned().collect(), ids.into_iter().cloned().collect())
    }

    fn blame_leaves(&self, cause: &mut Cause, which: impl Fn(LeafKey) -> bool) {
        let leaves = self.leaves.iter().filter(|leaf| which(**leaf)).map(|leaf| (*leaf, 1.0));
        (cause.roles, cause.frameworks) = self.parties(leaves);
    }

    fn no_demand(&self, cause: &mut Cause, amounts: &str) -> (String, String) {
        if !self.audience.bidders().is_empty() {
            return (
                format!("Revocable resources go only to frameworks that ask for them: {amounts}."),
                "Set \"revocable\": true on a framework that can bear to lose them.".into(),
            );
        }
        self.blame_leaves(cause, |leaf| self.books.leaf_at(leaf).subscribed);
        if !cause.frameworks.is_empty() {
            return (
                format!("The lease has lapsed for {}.", named("framework", &cause.frameworks)),
                "Restart the scheduler. Offers resume at its next sign of life, such as POST \
                 /v1/frameworks/{id}/heartbeat."
                    .into(),
            );
        }
        cause.roles.extend(self.subject.role.clone());
        let message = match (&self.subject.framework, &self.subject.role) {
            (Some(id), Some(role)) => {
                format!("Framework \"{id}\" does not have the role \"{role}\".")
            }
            (Some(id), None) => format!("Framework \"{id}\" has no roles."),
            (None, Some(role)) => format!("No framework has the role \"{role}\" or one below it."),
            (None, None) => "No framework wants offers.".into(),
        };
        (message, "Give a framework the role with PUT /v1/frameworks/{id} {\"roles\": […]}.".into())
    }

    fn suppressed(&self, cause: &mut Cause) -> (String, String) {
        self.blame_leaves(cause, |leaf| is_suppressed(self.books, leaf));
        (
            format!(
                "Offers are suppressed for {} in {}, and no request wants another offer.",
                named("framework", &cause.frameworks),
                named("role", &cause.roles)
            ),
            "When there is work, POST /v1/frameworks/{id}/revive, or put a request for just what \
             it needs."
                .into(),
        )
    }

    fn agent_inactive(&self, tally: &Tally) -> (String, String) {
        let example = self.survey.first_closed.map(|agent| {
            let state = match agent.spec.mode {
                _ if !agent.reachable => "unreachable",
                Mode::Draining => "draining",
                Mode::Active | Mode::Inactive => "inactive",
            };
            format!("\"{}\" is {state}", agent.id())
        });
        let (example, free) = (example.unwrap_or_default(), &tally.quantities);
        let message = match tally.agents {
            1 => format!("Agent {example}, with {free} free."),
            agents => {
                format!("{agents} agents with {free} free make no offers; for one, {example}.")
            }
        };
        let heartbeat = "An unreachable agent returns with POST /v1/agents/{id}/heartbeat.";
        let activate =
            "Put an agent back in service with PATCH /v1/agents/{id} {\"mode\": \"active\"}.";
        let remedy = match self.survey.unreachable {
            0 => activate.into(),
            all if all == tally.agents => heartbeat.into(),
            _ => format!("{activate} {heartbeat}"),
        };
        (message, remedy)
    }

    fn in_use(&self, cause: &Cause, amounts: &str) -> (String, String) {
        let mut message = format!("Tasks of {} hold {amounts}.", named("role", &cause.roles));
        if self.survey.overcommitted > 0 {
            let agents = count(self.survey.overcommitted, "agent");
            message += &format!(" On {agents}, that is more than the agent now has.");
        }
        let remedy =
            "Wait for tasks to end, release some, or add agents. Tasks are never preempted.";
        (message, remedy.into())
    }

    fn offered_elsewhere(&self, cause: &Cause, amounts: &str) -> (String, String) {
        let remedy = match self.books.config().policy.offer_timeout {
            Some(timeout) => format!(
                "Wait for the answers: offers expire after {timeout}. If a framework sits on them, \
                 lower the policy's offer_timeout."
            ),
            None => "Offers never expire: set the policy's offer_timeout to take them back.".into(),
        };
        (
            format!("Open offers to {} hold {amounts}.", named("framework", &cause.frameworks)),
            remedy,
        )
    }

    fn reserved_elsewhere(&self, cause: &mut Cause, amounts: &str) -> (String, String) {
        let owners = self.survey.owners.iter().map(|(owner, share)| (*owner, *share));
        cause.roles = heaviest(owners).into_iter().cloned().collect();
        (
            format!("Reservations for {} hold {amounts}.", named("role", &cause.roles)),
            "Run the work under that role, or unreserve with POST /v1/agents/{id}/operations. A \
             static reservation goes when the agent is declared without it."
                .into(),
        )
    }

    fn quota_limit(
        &self,
        cause: &mut Cause,
        amounts: &str,
        stopped: &[&Bidder],
    ) -> (String, String) {
        let tightest = |bidder: &Bidder, name| {
            let path = self.books.role_tree().path(bidder.role).map(|(_, role)| role);
            let rooms = path.filter_map(|role| {
                let left = role.quota.as_ref()?.limits.get(name)?.less(role.consumed.get(name));
                let owed = role.dues.as_ref().map(|dues| dues.owed_below.get(name));
                Some((left.less(owed.unwrap_or_default()), role))
            });
            rooms.min_by_key(|(room, _)| *room).map(|(_, role)| &role.name)
        };
        let cut = cause.quantities.clone();
        let binding =
            stopped.iter().flat_map(|bidder| cut.names().filter_map(|name| tightest(bidder, name)));
        cause.roles = heaviest(binding.map(|role| (role, 1.0))).into_iter().cloned().collect();
        cause.frameworks.clear();
        let limits = self.roles_named(&cause.roles).filter_map(|role| {
            let limits = &role.quota.as_ref()?.limits;
            let consumed = role.consumed.only(|name| limits.get(name).is_some());
            Some(format!("role \"{}\" has consumed {consumed} of its limit {limits}", role.name))
        });
        (
            format!("Quota holds back {amounts}: {}.", some_of(limits)),
            "Raise the limit with PUT /v1/quotas/{role}, or release tasks and reservations under \
             that role. Open offers count as consumed."
                .into(),
        )
    }

    fn quota_headroom(&self, cause: &mut Cause, amounts: &str) -> (String, String) {
        let cut = cause.quantities.clone();
        let owed = |role: &Role| role.unmet_guarantee().only(|name| cut.has(name));
        let guaranteed =
            self.books.config().quotas.keys().filter_map(|name| self.books.role(name).ok());
        let creditors =
            guaranteed.map(|role| (&role.name, owed(role))).filter(|(_, owed)| !owed.is_empty());
        let creditors =
            heaviest(creditors.map(|(name, owed)| (name, dominant_share(self.books, &owed))));
        cause.roles = creditors.into_iter().cloned().collect();
        cause.frameworks.clear();
        let debts = (self.roles_named(&cause.roles))
            .map(|role| format!("role \"{}\" is owed {}", role.name, owed(role)));
        (
            format!("Unmet guarantees keep {amounts} free: {}.", some_of(debts)),
            "Lower a guarantee that is not being used, give this role one of its own, or add agents."
                .into(),
        )
    }

    fn below_minimum(
        &self,
        cause: &mut Cause,
        amounts: &str,
        stopped: &[&Bidder],
    ) -> (String, String) {
        let (unasked, requesters): (Vec<&Bidder>, Vec<&Bidder>) =
            stopped.iter().partition(|bidder| bidder.takes_unasked);
        let minimums =
            unasked.iter().map(|bidder| (Origin::of(self.books, bidder), &bidder.minimum));
        let minimums: BTreeMap<_, _> = minimums.collect();
        let requests = stopped.iter().flat_map(|bidder| {
            let requests = self.books.framework_at(bidder.framework).unmet_requests(bidder.leaf);
            requests.map(|(name, request)| {
                format!("the request \"{name}\" for {}", request.spec.alternatives)
            })
        });
        let needs = minimums
            .iter()
            .map(|(origin, minimum)| format!("the minimum {minimum} set by {origin}"));
        let mut message =
            format!("What is free, {amounts}, falls short of {}.", some_of(needs.chain(requests)));
        if let Some((_, largest)) = self.survey.largest_scrap.as_ref().filter(|_| cause.agents > 1)
        {
            message += &format!(" The largest piece is {largest}.");
        }
        if !self.survey.could_ever_fit {
            message += " That would be so even with no tasks there.";
        }
        if requesters.is_empty() {
            cause.roles = minimums.keys().filter_map(Origin::role).cloned().collect();
            cause.frameworks = minimums.keys().filter_map(Origin::framework).cloned().collect();
        }
        let lower = match unasked.is_empty() {
            true => "Ask for less",
            false => {
                "Lower that min_allocatable_resources (POST /v1/preview shows the effect first)"
            }
        };
        let otherwise =
            if self.survey.could_ever_fit { "wait for tasks to end" } else { "add a larger agent" };
        (message, format!("{lower}, or {otherwise}."))
    }

    fn filtered(&self, cause: &Cause, amounts: &str) -> (String, String) {
        let left = self.survey.first_filter_ends.map_or(0, |end| end.since(self.now).as_millis());
        let ends = match left.div_ceil(1000) {
            0 => "at the next timed cycle".into(),
            seconds => format!("in {seconds}s"),
        };
        (
            format!(
                "{} declined, left over or let expire {amounts}. The first filter ends {ends}.",
                capitalised(&named("framework", &cause.frameworks))
            ),
            "Wait, or clear the filters with POST /v1/frameworks/{id}/revive.".into(),
        )
    }

    fn eligible(&self, cause: &Cause) -> (String, String) {
        let Survey { open_offers, on_offer, .. } = &self.survey;
        let (holders, free) =
            (named("framework", &cause.frameworks), cause.quantities.less(on_offer));
        let next = |free: &Quantities| format!("Nothing stands between {holders} and {free}.");
        if *open_offers == 0 {
            return (
                next(&free),
                "None is needed: the next cycle offers it, in fair order.".into(),
            );
        }
        let mut message =
            format!("{} of {on_offer} went to {holders}.", count(*open_offers, "open offer"));
        if !free.is_empty() {
            message = format!("{message} {}", next(&free));
        }
        (message, "Accept or decline them: GET /v1/frameworks/{id}/offers lists them.".into())
    }

    fn roles_named<'s>(&'s self, names: &'s [RoleName]) -> impl Iterator<Item = &'s Role> {
        names.iter().filter_map(|name| self.books.role(name).ok())
    }
}

fn constraints(cause: &Cause, stopped: &[&Bidder]) -> (String, String) {
    let wanted = stopped.iter().find_map(|bidder| bidder.constraints.as_ref());
    (
        format!(
            "The constraints of {} ({}) rule out {} with {} free.",
            named("framework", &cause.frameworks),
            wanted.map(in_words).unwrap_or_default(),
            count(cause.agents, "agent"),
            cause.quantities
        ),
        "Loosen the framework's constraints, or give agents the attributes that it asks for."
            .into(),
    )
}
