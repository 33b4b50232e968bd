//! The index of free capacity: which agents have room for a shape, best first.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::ops::ControlFlow;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::sorted::{Listing, SortedListings};
use crate::allocator::cycle::demand::owners_on;
use crate::allocator::table::{SlotSet, grown_to};
use crate::allocator::{Agent, AgentKey, ClusterState, Placement, RoleKey, Scarcity};
use crate::resources::{Entry, Quantities};

/// The owner of a reservation, for whom an agent is listed with that added. `None` is anyone.
pub type Pool = Option<RoleKey>;

#[derive(Default)]
pub struct FreeIndex {
    pools: BTreeMap<Scarcity, FxHashMap<Pool, SortedListings>>,
    /// By slot.
    listed: Vec<Listed>,
    /// The open agents on which more is on offer than their listing for anyone says.
    pub not_simple: BTreeSet<usize>,
    stale: SlotSet,
    pub steps: u64,
}

#[derive(Default, PartialEq)]
struct Listed {
    scarcity: Scarcity,
    is_not_simple: bool,
    listings: SmallVec<[(Pool, Listing); 1]>,
}

impl FreeIndex {
    #[inline]
    pub fn mark(&mut self, slot: usize) {
        self.stale.insert(slot);
    }

    /// In a cycle that fills the cluster, most agents are used up before they have been listed.
    #[inline(always)]
    pub fn mark_fuller(&mut self, slot: usize, agent: &Agent) {
        let is_listed =
            self.listed.get(slot).is_some_and(|it| it.is_not_simple || !it.listings.is_empty());
        if is_listed || agent.has_leftovers() {
            self.stale.insert(slot)
        } else {
            self.stale.skip(slot)
        }
    }

    pub fn catch_up(&mut self, state: &ClusterState) {
        let mut stale = std::mem::take(&mut self.stale);
        stale.drain_sorted(|slot| {
            let agent = state.agent_table().rows.at(slot).filter(|(_, it)| it.has_offerable());
            if agent.is_some() || slot < self.listed.len() {
                let now = agent.map(|(key, agent)| Listed::of(state, key, agent));
                self.relist(slot, now.unwrap_or_default());
            }
        });
        self.stale = stale;
    }

    /// Shows `visit` each agent that has `need` free in one of `pools`, best first.
    pub fn walk<T>(
        &mut self,
        pools: &[Pool],
        wanted: (&Quantities, Placement),
        mut visit: impl FnMut(AgentKey) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        for by_pool in self.pools.values_mut() {
            for pool in pools {
                if let Some(listings) = by_pool.get_mut(pool) {
                    listings.walk(wanted, &mut self.steps, &mut visit)?;
                }
            }
        }
        ControlFlow::Continue(())
    }

    /// As [`Self::walk`], over the pools that `role` could use, and showing no agent twice.
    pub fn walk_for(
        &mut self,
        state: &ClusterState,
        role: RoleKey,
        wanted: (&Quantities, Placement),
        mut visit: impl FnMut(AgentKey) -> ControlFlow<()>,
    ) {
        self.catch_up(state);
        let (mut pools, mut seen) = (self.reserved_pools(state, role), FxHashSet::default());
        pools.push(None);
        let _ = self.walk(&pools, wanted, |agent| match pools.len() == 1 || seen.insert(agent) {
            true => visit(agent),
            false => ControlFlow::Continue(()),
        });
    }

    /// The slots of all the agents that [`Self::walk`] would show.
    pub fn all_with(&mut self, pools: &[Pool], wanted: (&Quantities, Placement)) -> Vec<usize> {
        let mut slots = Vec::new();
        let ControlFlow::Continue(()) = self.walk::<Infallible>(pools, wanted, |agent| {
            slots.push(agent.slot());
            ControlFlow::Continue(())
        });
        slots
    }

    /// The `count` emptiest agents that have `need` free, all of the least scarce kind.
    /// `None` if there are fewer.
    pub fn emptiest(&mut self, need: &Quantities, count: usize) -> Option<Vec<AgentKey>> {
        let listings = self.pools.values_mut().find_map(|by_pool| by_pool.get_mut(&None))?;
        let mut agents = Vec::new();
        let mut take = |agent| {
            agents.push(agent);
            if agents.len() < count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let walk = listings.walk((need, Placement::Spread), &mut self.steps, &mut take);
        walk.is_break().then_some(agents)
    }

    /// Those of the role and its ancestors that have a free reservation, nearest first.
    pub fn reserved_pools(&self, state: &ClusterState, role: RoleKey) -> SmallVec<[Pool; 2]> {
        let owners = state.role_tree().path(role).filter(|(_, role)| !role.reserved.is_empty());
        let has_any = |pool: &Pool| self.pools.values().any(|by_pool| by_pool.contains_key(pool));
        owners.map(|(role, _)| Some(role)).filter(has_any).collect()
    }

    /// The agent's listing in the first of `pools` in which it has `need` free, and that pool's place.
    pub fn listing(
        &self,
        slot: usize,
        pools: &[Pool],
        need: &Quantities,
    ) -> Option<(Scarcity, usize, &Listing)> {
        let listed = self.listed.get(slot)?;
        pools.iter().enumerate().find_map(|(place, pool)| {
            let (_, listing) = listed.listings.iter().find(|(listed_in, _)| listed_in == pool)?;
            listing.free.covers(need).then_some((listed.scarcity, place, listing))
        })
    }

    fn relist(&mut self, slot: usize, now: Listed) {
        let listed = grown_to(&mut self.listed, slot);
        if *listed == now {
            return;
        }
        self.steps += 1;
        for (pool, listing) in &listed.listings {
            let by_pool = self.pools.entry(listed.scarcity).or_default();
            let listings = by_pool.entry(*pool).or_default();
            listings.remove(listing);
            if listings.is_empty() {
                by_pool.remove(pool);
            }
        }
        for (pool, listing) in &now.listings {
            let by_pool = self.pools.entry(now.scarcity).or_default();
            by_pool.entry(*pool).or_default().insert(listing.clone());
        }
        match (listed.is_not_simple, now.is_not_simple) {
            (false, true) => drop(self.not_simple.insert(slot)),
            (true, false) => drop(self.not_simple.remove(&slot)),
            _ => {}
        }
        *listed = now;
    }
}

impl Listed {
    fn of(state: &ClusterState, key: AgentKey, agent: &Agent) -> Self {
        let is_idle = agent.tasks.is_empty() && agent.offers.is_empty();
        let listing_for = |pool: Pool| {
            let owner = pool.map(|role| &state.role_at(role).name);
            let is_usable = |entry: &Entry| {
                entry.is_ordinary()
                    && owner.map_or(entry.reserved_to().is_none(), |it| entry.is_usable_by(it))
            };
            let free = agent.free.sum_of(is_usable).into_owned();
            (pool, Listing::new(key, is_idle, free))
        };
        let mut listings = SmallVec::new();
        for pool in owners_on(state, agent).into_iter().map(Some).chain([None]) {
            let listed = listing_for(pool);
            if !listed.1.free.is_empty() {
                listings.push(listed);
            }
        }
        Self { scarcity: agent.scarcity, is_not_simple: !agent.is_simple(), listings }
    }
}
