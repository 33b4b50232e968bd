//! The messages for pieces below a minimum, and for agents too small for a request.

use std::collections::BTreeMap;

use super::{Renderer, agents_named};
use crate::allocator::ClusterState;
use crate::insight::explain::Cause;
use crate::insight::explain::obstacles::{Kind, Obstacles};
use crate::insight::explain::tally::Tally;
use crate::insight::heaviest;
use crate::insight::minimum::MinimumLevel;
use crate::insight::words::{alternatives, amounts, capitalised, list, some_of};
use crate::resources::Quantities;

impl Renderer<'_> {
    pub(super) fn below_minimum(&self, cause: &mut Cause, tally: &Tally) -> String {
        let mut wants = BTreeMap::<_, Vec<_>>::new();
        for case in &tally.cases {
            let want = match case.request {
                Some((name, _)) => Err((case.candidate.leaf, name)),
                None => Ok(MinimumLevel::of(self.question.state, case.candidate)),
            };
            wants.entry(want).or_default().push(*case);
        }
        if wants.keys().all(Result::is_ok) {
            let levels = || wants.keys().flatten();
            let roles = heaviest(levels().filter_map(MinimumLevel::role).map(|role| (role, 1.0)));
            let ids = heaviest(levels().filter_map(MinimumLevel::framework).map(|id| (id, 1.0)));
            cause.roles = roles.into_iter().cloned().collect();
            cause.frameworks = ids.into_iter().cloned().collect();
        }
        let sentences = wants.into_iter().take(2).map(|(want, mut cases)| {
            // One for each agent, and for a request, the alternative that is nearest to fitting.
            cases.sort_by_cached_key(|it| (it.agent.id(), self.size(&it.short()).to_bits()));
            cases.dedup_by_key(|case| case.agent.id());
            capitalised(&match want {
                Ok(level) => small_pieces(self.question.state, &level, &cases),
                Err(_) => self.small_agents(&cases),
            })
        });
        sentences.collect::<Vec<_>>().join(" ")
    }

    /// `cases` are of one request.
    fn small_agents(&self, cases: &[&Obstacles]) -> String {
        let Some(first @ Obstacles { request: Some((_, request)), .. }) = cases.first() else {
            return String::new();
        };
        let shapes = &request.alternatives;
        // The nearest miss for each set of resources that is short.
        let mut nearest = BTreeMap::new();
        for case in cases.iter().filter(|case| case.kind == Kind::TooSmall) {
            let short = case.needed.less(&case.agent.total.quantities_where(|it| it.is_ordinary()));
            let miss = (self.size(&short).to_bits(), case.agent.id(), short.clone());
            let known = nearest.entry(list(short.names(), "and")).or_insert_with(|| miss.clone());
            if miss.0 < known.0 {
                *known = miss;
            }
        }
        let misses = (nearest.into_values())
            .map(|(_, agent, short)| format!("agent \"{agent}\" is short of {}", amounts(&short)));
        let agents = match cases.len() {
            all if all == self.question.state.agent_count() => "no agent has".into(),
            1 => format!("agent \"{}\" does not have", first.agent.id()),
            some => format!("{some} agents do not have"),
        };
        let (wanted, asker) = (alternatives(shapes), self.want(first));
        let mut message =
            format!("{agents} {wanted} for {asker}, even with no tasks: {}.", some_of(misses));
        if cases.iter().any(|case| case.agent.total.sum().covers(&case.needed)) {
            message += " Volumes, disks with a source and revocable resources do not count.";
        }
        message
    }
}

/// `cases` are under one minimum, and each is on another agent.
fn small_pieces(state: &ClusterState, level: &MinimumLevel, cases: &[&Obstacles]) -> String {
    let Some(minimum) = cases.first().map(|case| &case.candidate.minimum) else {
        return String::new();
    };
    let (mut free, mut short) = (Quantities::NONE, Quantities::NONE);
    for case in cases {
        free += case.free.sum();
        let (pool, each) = (case.pool(state), minimum.alternatives().iter());
        each.for_each(|one| short += &one.quantities().less(pool.sum()));
    }
    let agents: Vec<_> = cases.iter().map(|case| case.agent).collect();
    let could_ever_fit = agents.iter().any(|agent| minimum.is_met_by(agent.total.sum()));
    format!(
        "{}, with {} free, {} short of {} for the minimum of {level} ({}){}.",
        agents_named(&agents),
        amounts(&free),
        if agents.len() == 1 { "is" } else { "are" },
        list(short.names(), "or"),
        alternatives(minimum),
        if could_ever_fit { "" } else { ", even with no tasks there" }
    )
}
