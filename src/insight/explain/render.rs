//! Putting the tallies into words: what is short, how much, and who is responsible.

mod quota;
mod too_small;

use std::collections::BTreeMap;

use super::obstacles::Obstacles;
use super::survey::Survey;
use super::tally::Tally;
use super::{Cause, Explanation, Question, claims, is_suppressed, remedy};
use crate::allocator::{Agent, Candidate, LeafKey, Mode, Pause, Reason, RequestName};
use crate::insight::words::{amounts, asker, capitalised, count, in_words, list, named};
use crate::insight::{Remedy, fraction_of, heaviest};
use crate::resources::{Name, Quantities, RoleName};

/// How many tasks or offers are looked at to find who holds the most.
const MOST_HOLDINGS: usize = 10_000;

pub struct Renderer<'a> {
    pub question: &'a Question<'a>,
    pub survey: &'a Survey<'a>,
}

impl Renderer<'_> {
    pub fn render(&self, tallies: &[Tally]) -> Explanation {
        let paused = self.question.state.pause().map(|pause| self.paused(pause));
        let (foremost, no_victims) = claims::causes(self.question);
        let mut of_agents = tallies.iter().map(|tally| self.cause(tally));
        let mut reasons: Vec<_> =
            paused.into_iter().chain(foremost).chain(of_agents.next()).collect();
        reasons.extend(no_victims.into_iter().chain(of_agents));
        Explanation { summary: self.summary(&reasons), reasons }
    }

    fn summary(&self, reasons: &[Cause]) -> String {
        let Question { state, subject, candidates, .. } = *self.question;
        let Survey { open, next, useless, .. } = self.survey;
        let outlook = match subject.names_a_taker() {
            true if open.count > 0 => {
                format!("holds {} of {}", count(open.count, "open offer"), amounts(&open.sum()))
            }
            true if next.count > 0 => format!("can be offered up to {}", amounts(&next.sum())),
            false if next.count > 0 => format!("has {} to offer", amounts(&next.sum())),
            is_taker if !useless.is_empty() => {
                let lacking = [Name::CPUS, Name::MEM].into_iter().find(|name| !useless.has(name));
                format!(
                    "{} only lopsided offers now{}",
                    if is_taker { "can get" } else { "can make" },
                    lacking.map(|name| format!(", with no {name}")).unwrap_or_default()
                )
            }
            true => "can be offered nothing now".into(),
            false => "has nothing more to offer now".into(),
        };
        let mut sentences = vec![format!("{} {outlook}.", capitalised(&subject.to_string()))];
        if state.agent_count() == 0 {
            sentences.push("There are no agents: run `offerd agent` on each machine.".into());
        }
        let (paused, rest): (Vec<_>, Vec<_>) = (reasons.iter())
            .filter(|cause| cause.code != Reason::Eligible)
            .partition(|cause| cause.code == Reason::Paused);
        let is_with_main = |cause: &&Cause| rest[0].blocked_with.contains(&cause.code);
        let joint: Vec<_> = rest.iter().copied().filter(is_with_main).collect();
        let shown = rest.iter().take(if joint.is_empty() { 2 } else { 1 });
        sentences.extend(paused.iter().chain(shown).chain(&joint).map(|it| it.message.clone()));
        if !joint.is_empty() {
            sentences.push("Removing only the first of these would not be enough.".into());
        }
        if candidates.is_sampled() {
            sentences.push(
                "Only some of its frameworks and roles were tried on each agent: name an agent, or \
                 one framework and role, to try them all."
                    .into(),
            );
        }
        sentences.join(" ")
    }

    fn paused(&self, pause: Pause) -> Cause {
        let why =
            pause.reason.map(|why| format!(" The reason given is: {}.", why.trim_end_matches('.')));
        Cause {
            code: Reason::Paused,
            agents: self.survey.next.count,
            quantities: self.survey.next.sum(),
            roles: Vec::new(),
            frameworks: Vec::new(),
            blocked_with: Vec::new(),
            message: format!(
                "Allocation is paused, so no cycle starts by itself.{}",
                why.unwrap_or_default()
            ),
            remedy: Remedy::new("Resume it", Some("offerd policy set paused=false".into())),
        }
    }

    fn cause(&self, tally: &Tally) -> Cause {
        let mut cause = Cause {
            code: tally.code,
            agents: tally.agents.len(),
            quantities: tally.quantities.clone(),
            roles: Vec::new(),
            frameworks: Vec::new(),
            blocked_with: tally.blocked_with.iter().collect(),
            message: String::new(),
            remedy: remedy::of(self.question, self.survey, tally),
        };
        self.blame(&mut cause, tally.cases.iter().map(|case| (case.candidate.leaf, 1.0)));
        let message = match tally.code {
            Reason::NoDemand => self.no_demand(&mut cause, tally),
            Reason::Suppressed => self.suppressed(&mut cause),
            Reason::AgentInactive => {
                self.planned_drain(tally).unwrap_or_else(|| agent_inactive(tally))
            }
            Reason::Constraints => self.constraints(tally),
            Reason::InUse | Reason::OfferedElsewhere | Reason::ReservedElsewhere => {
                self.held(&mut cause, tally)
            }
            Reason::Claimed => self.claimed(&mut cause, tally),
            Reason::QuotaLimit => self.quota_limit(&mut cause, tally),
            Reason::QuotaHeadroom => self.quota_headroom(&mut cause, tally),
            Reason::BelowMinimum => self.below_minimum(&mut cause, tally),
            Reason::Filtered => self.filtered(&cause, tally),
            _ => self.eligible(&mut cause),
        };
        Cause { message: capitalised(&message), ..cause }
    }

    /// Names the roles and frameworks of the weightiest leaves.
    fn blame(&self, cause: &mut Cause, leaves: impl Iterator<Item = (LeafKey, f64)>) {
        let state = self.question.state;
        let mut weights = BTreeMap::<_, f64>::new();
        leaves.for_each(|(leaf, weight)| *weights.entry(leaf).or_default() += weight);
        let leaves = weights.iter().map(|(leaf, weight)| (state.leaf_at(*leaf), *weight));
        let roles = heaviest(leaves.clone().map(|(leaf, w)| (&state.role_at(leaf.role).name, w)));
        let ids = heaviest(leaves.map(|(leaf, w)| (state.framework_at(leaf.framework).id(), w)));
        cause.roles = roles.into_iter().cloned().collect();
        cause.frameworks = ids.into_iter().cloned().collect();
    }

    fn blame_own(&self, cause: &mut Cause, which: impl Fn(LeafKey) -> bool) {
        let leaves = self.question.leaves.iter().filter(|leaf| which(**leaf));
        self.blame(cause, leaves.map(|leaf| (*leaf, 1.0)));
    }

    fn size(&self, amounts: &Quantities) -> f64 {
        fraction_of(&self.question.state.totals().total, amounts)
    }

    fn no_demand(&self, cause: &mut Cause, tally: &Tally) -> String {
        let Question { state, subject, .. } = *self.question;
        if let Some(case) = tally.example {
            let on = on_agents(tally);
            if state.framework_at(case.candidate.framework).spec.mesos.is_some() {
                return format!("it lacks the capability for what is free: {on}.");
            }
            return format!("revocable resources go only to frameworks that ask for them: {on}.");
        }
        self.blame_own(cause, |leaf| state.leaf_at(leaf).subscribed);
        if !cause.frameworks.is_empty() {
            let is_mesos = |id| state.framework(id).is_ok_and(|it| it.spec.mesos.is_some());
            let what = match cause.frameworks.iter().all(is_mesos) {
                true => "the subscription has ended",
                false => "the lease has lapsed",
            };
            return format!("{what} for {}.", named("framework", &cause.frameworks));
        }
        cause.roles.extend(subject.role.clone());
        match (&subject.framework, &subject.role) {
            (Some(id), Some(role)) => {
                format!("framework \"{id}\" does not have the role \"{role}\".")
            }
            (Some(id), None) => format!("framework \"{id}\" has no roles."),
            (None, Some(role)) => format!("no framework has the role \"{role}\" or one below it."),
            (None, None) => "no framework wants offers.".into(),
        }
    }

    fn suppressed(&self, cause: &mut Cause) -> String {
        self.blame_own(cause, |leaf| is_suppressed(self.question.state, leaf));
        format!(
            "offers are suppressed for {} in {}, and no request wants another offer.",
            named("framework", &cause.frameworks),
            named("role", &cause.roles)
        )
    }

    fn planned_drain(&self, tally: &Tally) -> Option<String> {
        let case = tally.example.filter(|case| case.agent.is_open)?;
        let (at, limit) = (case.agent.spec.planned_drain()?.at, case.request?.1.time_limit?);
        let others = match tally.agents.len() {
            ..=1 => String::new(),
            all => format!(
                " Of the {all} agents that could hold it, none is in service for that long."
            ),
        };
        Some(format!(
            "{} has a time limit of {limit}, and would not end before agent \"{}\" drains at {at}.{others}",
            self.want(case),
            case.agent.id()
        ))
    }

    /// For one framework only, since another's constraints may differ.
    fn constraints(&self, tally: &Tally) -> String {
        let Some(example @ Obstacles { candidate, .. }) = tally.example else {
            return String::new();
        };
        let request = example.ruled_out_by_request();
        let own = tally.cases.iter().filter(|case| {
            case.candidate.leaf == candidate.leaf && case.ruled_out_by_request() == request
        });
        let mut agents: Vec<_> = own.map(|case| case.agent).collect();
        agents.dedup_by_key(|agent| agent.id());
        let constraints = request.map(|(_, own)| own).or(candidate.constraints.as_ref());
        format!(
            "the constraints of {} ({}) rule out {}, with {} free.",
            self.asker(candidate, request.map(|(name, _)| name)),
            constraints.map(in_words).unwrap_or_default(),
            agents_named(&agents),
            amounts(&agents.iter().fold(Quantities::NONE, |sum, it| sum.plus(it.free.sum())))
        )
    }

    /// Tasks, offers or reservations hold what is short. Those who hold none of that are not named.
    fn held(&self, cause: &mut Cause, tally: &Tally) -> String {
        let state = self.question.state;
        let short = tally.cases.iter().fold(Quantities::NONE, |all, it| all.greater(&it.short()));
        let of_short = |all: &Quantities| all.only(|name| short.is_empty() || short.has(name));
        let weight = |all: &Quantities| Some(self.size(&of_short(all))).filter(|size| *size > 0.0);
        let holders = match tally.code {
            Reason::InUse => {
                let tasks = tally.agents.iter().flat_map(|agent| agent.tasks.iter());
                let tasks =
                    tasks.filter_map(|it| Some((it.place?.1, weight(it.task.resources.sum())?)));
                self.blame(cause, tasks.take(MOST_HOLDINGS));
                format!("tasks of {}", named("role", &cause.roles))
            }
            Reason::OfferedElsewhere => {
                let offers = tally.agents.iter().flat_map(|agent| state.offers_on(agent));
                self.blame(
                    cause,
                    offers
                        .filter_map(|it| Some((it.leaf, weight(it.resources.sum())?)))
                        .take(MOST_HOLDINGS),
                );
                format!("open offers to {}", named("framework", &cause.frameworks))
            }
            _ => {
                let entries = tally.cases.iter().flat_map(|case| {
                    case.agent.total.iter().filter(|it| !it.is_usable_by(&case.candidate.role_name))
                });
                let owners = entries.filter_map(|entry| {
                    let reserved = Quantities::from_iter([(&entry.name, entry.amount())]);
                    Some((entry.reserved_to()?, weight(&reserved)?))
                });
                cause.roles = heaviest(owners).into_iter().cloned().collect();
                cause.frameworks.clear();
                format!("reservations for {}", named("role", &cause.roles))
            }
        };
        let (agents, held) = (agents_named(&tally.agents), of_short(&tally.quantities));
        let mut message = match tally.agents.len() {
            _ if short.is_empty() || held.is_empty() => {
                format!("{holders} hold {}.", on_agents(tally))
            }
            number => format!(
                "{agents} {} short of {}: {holders} hold {} there.",
                if number == 1 { "is" } else { "are" },
                list(held.names(), if number == 1 { "and" } else { "or" }),
                amounts(&held)
            ),
        };
        let over: Vec<_> = tally.agents.iter().copied().filter(|it| it.overcommitted).collect();
        if tally.code == Reason::InUse && !over.is_empty() {
            message += &format!(" On {}, tasks hold more than the agent has.", agents_named(&over));
        }
        if let Some(role) = self.guaranteed_holder(cause, tally, &held) {
            message += &format!(" What role \"{role}\" gives back is kept for its guarantee.");
        }
        message
    }

    fn claimed(&self, cause: &mut Cause, tally: &Tally) -> String {
        let parts = tally.agents.iter().flat_map(|agent| agent.claim_parts()).take(MOST_HOLDINGS);
        let claims = parts.filter_map(|part| self.question.state.claim(part.rank));
        self.blame(cause, claims.map(|placed| (placed.leaf, self.size(&placed.claim.shape))));
        let what = match tally.quantities.is_empty() {
            true => format!("what comes free on {}", agents_named(&tally.agents)),
            false => on_agents(tally),
        };
        format!("claims of {} keep {what}.", named("role", &cause.roles))
    }

    /// A role above the greatest holder, and not above the candidate, that is guaranteed all it has.
    fn guaranteed_holder(
        &self,
        cause: &Cause,
        tally: &Tally,
        held: &Quantities,
    ) -> Option<&RoleName> {
        let candidate =
            tally.example.filter(|_| tally.code != Reason::ReservedElsewhere)?.candidate;
        let tree = self.question.state.role_tree();
        let path = tree.path(tree.table.key(cause.roles.first()?)?).map(|(_, role)| role);
        let mut apart = path.take_while(|role| !candidate.role_name.is_within(&role.name));
        let holder = apart.find(|role| {
            let mut guarantees = role.quota.iter().flat_map(|quota| quota.guarantees.iter());
            guarantees.any(|(name, amount)| held.has(name) && role.consumed().get(name) <= amount)
        });
        holder.map(|role| &role.name)
    }

    fn filtered(&self, cause: &Cause, tally: &Tally) -> String {
        let filters = tally.cases.iter().flat_map(|case| case.candidate.filters(case.agent));
        let first_end = filters.map(|filter| filter.until).min();
        let left = first_end.map_or(0, |end| end.since(self.question.now).as_millis());
        let ends = match left.div_ceil(1000) {
            0 => "at the next timed cycle".into(),
            seconds @ ..120 => format!("in {seconds}s"),
            seconds @ ..7200 => format!("in {} minutes", seconds.div_ceil(60)),
            seconds => format!("in {} hours", seconds.div_ceil(3600)),
        };
        format!(
            "{} declined, left over or let expire an offer of {}, with {} free. The first filter \
             ends {ends}.",
            named("framework", &cause.frameworks),
            agents_named(&tally.agents),
            amounts(&tally.quantities)
        )
    }

    fn eligible(&self, cause: &mut Cause) -> String {
        let Survey { open, next, eligible_agents, .. } = self.survey;
        let mut sentences = Vec::new();
        for (offers, is_open) in [(open, true), (next, false)] {
            self.blame(cause, offers.by_leaf.iter().map(|(leaf, it)| (*leaf, self.size(it))));
            let (who, what) = (named("framework", &cause.frameworks), amounts(&offers.sum()));
            sentences.extend((offers.count > 0).then(|| match is_open {
                true => format!("{} of {what} went to {who}.", count(offers.count, "open offer")),
                false => format!("The next cycle can offer {who} up to {what}."),
            }));
        }
        let both = open.by_leaf.iter().chain(&next.by_leaf);
        self.blame(cause, both.map(|(leaf, amounts)| (*leaf, self.size(amounts))));
        cause.agents = *eligible_agents;
        sentences.join(" ")
    }

    /// `request "train" of framework "job"`.
    fn want(&self, case: &Obstacles) -> String {
        self.asker(case.candidate, case.request.map(|(name, _)| name))
    }

    fn asker(&self, candidate: &Candidate, request: Option<&RequestName>) -> String {
        asker(self.question.state.framework_at(candidate.framework).id(), request)
    }
}

fn agent_inactive(tally: &Tally) -> String {
    let Some(agent) = tally.example.map(|case| case.agent).or(tally.agents.first().copied()) else {
        return String::new();
    };
    let state = match agent.spec.mode {
        _ if !agent.reachable => "unreachable",
        Mode::Draining => "draining",
        Mode::Active | Mode::Inactive => "inactive",
    };
    let (id, free) = (agent.id(), amounts(&tally.quantities));
    match tally.agents.len() {
        1 => format!("agent \"{id}\" is {state}, with {free} free."),
        agents => format!("{agents} agents with {free} free make no offers: \"{id}\" is {state}."),
    }
}

/// `agent "a1"`, `3 agents`.
fn agents_named(agents: &[&Agent]) -> String {
    match agents {
        [only] => format!("agent \"{}\"", only.id()),
        _ => count(agents.len(), "agent"),
    }
}

fn on_agents(tally: &Tally) -> String {
    format!("{} on {}", amounts(&tally.quantities), agents_named(&tally.agents))
}
