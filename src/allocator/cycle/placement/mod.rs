//! Placement: on which agent a request's next offer goes.
//!
//! Agents without scarce resources come first, and among them those with a reservation that the role
//! can use. Then `pack` takes the fullest that has room, and `spread` the emptiest.
//!
//! The index gives agents in that order, and the first nearly always does. Where constraints rule
//! out many, or only a few agents could do at all, a shortlist is drawn up and kept for the cycle.

mod attributes;
mod free;
mod places;
mod sorted;

use std::collections::VecDeque;
use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use self::attributes::AttributeIndex;
pub use self::free::FreeIndex;
use self::free::Pool;
pub use self::places::Places;
use super::demand::{ScopeId, Scopes};
use super::{COST_OF_A_TRY, MOST_COMPARISONS};
use crate::allocator::{AgentKey, ClusterState, Placement};
use crate::resources::Quantities;

/// So many agents are quicker to try one by one than to look up.
const FEW: usize = 48;

/// Where one shape may go.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Query {
    pub need: Quantities,
    pub placement: Placement,
    pub scope: ScopeId,
    /// In order of preference.
    pub pools: SmallVec<[Pool; 2]>,
    /// Whether only the changed agents can have room for it.
    pub is_among_changed: bool,
}

/// This cycle has spent all that it may on long searches.
pub struct TooCostly;

/// The searches of one round of a cycle, during which agents only get fuller.
#[derive(Default)]
pub struct Searches {
    /// Best first.
    shortlists: FxHashMap<Query, VecDeque<AgentKey>>,
    /// Comparisons, and agents tried in vain.
    spent: usize,
}

/// What a search looks at.
pub struct Field<'a> {
    pub state: &'a ClusterState,
    pub scopes: &'a Scopes,
    pub free: &'a mut FreeIndex,
    pub attributes: &'a mut AttributeIndex,
    pub changed: &'a [AgentKey],
}

impl Searches {
    pub fn forget_shortlists(&mut self) {
        self.shortlists.clear();
    }

    /// What `try_agent` makes of the best agent that it makes anything of. The index must have
    /// caught up.
    pub fn find<T>(
        &mut self,
        field: &mut Field,
        query: Query,
        mut try_agent: impl FnMut(AgentKey) -> Option<T>,
    ) -> Result<Option<T>, TooCostly> {
        if query.pools.is_empty() {
            return Ok(None);
        }
        if let Some(few) = field.only_agents(&query, FEW + 1).filter(|slots| slots.len() <= FEW) {
            return Ok(self.draw_up(field, &query, &few).into_iter().find_map(try_agent));
        }
        let known = (!self.shortlists.is_empty()).then(|| self.shortlists.remove(&query)).flatten();
        let mut shortlist = match known {
            Some(shortlist) => shortlist,
            None => {
                if let Some(outcome) = field.try_the_best(&query, &mut try_agent) {
                    return Ok(outcome);
                } else if self.spent > MOST_COMPARISONS {
                    return Err(TooCostly);
                }
                let all = field.only_agents(&query, usize::MAX);
                let wanted = (&query.need, query.placement);
                let all = all.unwrap_or_else(|| field.free.all_with(&query.pools, wanted));
                self.draw_up(field, &query, &all)
            }
        };
        let found = self.take_from(&mut shortlist, field, &query, try_agent);
        self.shortlists.insert(query, shortlist);
        found
    }

    /// Those of the agents in `slots` that have room and that the constraints allow, best first.
    fn draw_up(&mut self, field: &mut Field, query: &Query, slots: &[usize]) -> VecDeque<AgentKey> {
        self.spent += slots.len() * field.scopes[query.scope].comparisons.max(1);
        field.free.steps += slots.len() as u64;
        let listings =
            slots.iter().filter_map(|slot| field.free.listing(*slot, &query.pools, &query.need));
        let mut listings: Vec<_> =
            listings.filter(|(.., it)| field.allows(query, it.agent)).collect();
        listings.sort_by(|(a_scarcity, a_pool, a), (b_scarcity, b_pool, b)| {
            let fullest_first = a.fuller_first(b);
            (a_scarcity, a_pool).cmp(&(b_scarcity, b_pool)).then(match query.placement {
                Placement::Pack => fullest_first,
                Placement::Spread => fullest_first.reverse(),
            })
        });
        listings.dedup_by_key(|(.., listing)| listing.agent);
        listings.into_iter().map(|(.., listing)| listing.agent).collect()
    }

    /// To pack, it stays with an agent until that is full. To spread, it goes round.
    fn take_from<T>(
        &mut self,
        shortlist: &mut VecDeque<AgentKey>,
        field: &Field,
        query: &Query,
        mut try_agent: impl FnMut(AgentKey) -> Option<T>,
    ) -> Result<Option<T>, TooCostly> {
        let (mut at, may_go_far) = (0, self.spent <= 2 * MOST_COMPARISONS);
        while let Some(&agent) = shortlist.get(at) {
            let Some((scarcity, ..)) = field.free.listing(agent.slot(), &query.pools, &query.need)
            else {
                shortlist.remove(at);
                continue;
            };
            if let Some(found) = try_agent(agent) {
                if query.placement == Placement::Spread {
                    shortlist.remove(at);
                    let is_as_good = |it: &AgentKey| field.state.agent_at(*it).scarcity <= scarcity;
                    shortlist.insert(shortlist.partition_point(is_as_good), agent);
                }
                return Ok(Some(found));
            }
            (at, self.spent) = (at + 1, self.spent + COST_OF_A_TRY);
            if at > FEW && !may_go_far {
                return Err(TooCostly);
            }
        }
        Ok(None)
    }
}

impl Field<'_> {
    /// Up to `most` of the slots outside which the query can find nothing, if those are known.
    fn only_agents(&mut self, query: &Query, most: usize) -> Option<Vec<usize>> {
        let changed = query.is_among_changed.then_some(self.changed);
        let pinned = self.scopes[query.scope].pins.as_ref().map(|pins| {
            let most = changed.map_or(most, |changed| most.min(changed.len() + 1));
            self.attributes.with_any(self.state, pins).take(most).collect::<Vec<_>>()
        });
        match changed {
            Some(changed) if pinned.as_ref().is_none_or(|it| it.len() > changed.len()) => {
                Some(changed.iter().take(most).map(|agent| agent.slot()).collect())
            }
            _ => pinned,
        }
    }

    /// `None` if the best few agents with room have all failed, and there are more.
    fn try_the_best<T>(
        &mut self,
        query: &Query,
        try_agent: &mut impl FnMut(AgentKey) -> Option<T>,
    ) -> Option<Option<T>> {
        let mut tries = 0..FEW;
        let walk =
            self.free.walk(&query.pools, (&query.need, query.placement), |agent| {
                match tries.next().map(|_| try_agent(agent)) {
                    Some(None) => ControlFlow::Continue(()),
                    outcome => ControlFlow::Break(outcome),
                }
            });
        walk.break_value().unwrap_or(Some(None))
    }

    fn allows(&self, query: &Query, agent: AgentKey) -> bool {
        self.scopes.allows(query.scope, &self.state.agent_at(agent).spec)
    }
}
