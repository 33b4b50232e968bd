//! What a candidate could use of one agent, if the tasks, offers, claims or reservations there went.

use smallvec::{SmallVec, smallvec};

use super::reasons::Reasons;
use crate::allocator::{Agent, Candidate, ClusterState, Reason};
use crate::resources::{Entry, Quantities, Resources};

/// Each with the reasons that would have to go. Fewest reasons first.
pub type Pools = SmallVec<[(Reasons, Resources); 4]>;

pub fn pools(
    state: &ClusterState,
    (agent, offered): (&Agent, &Resources),
    candidate: &Candidate,
) -> Pools {
    let mut pools = for_anyone(agent, offered);
    if agent.total.is_simple() {
        return pools;
    }

    let is_others = |entry: &Entry| !entry.is_usable_by(&candidate.role_name) && !entry.is_volume();
    if agent.total.iter().any(is_others) {
        let unreserved = |entry: &Entry| match is_others(entry) {
            true => entry.with_terms(|terms| terms.reservations.clear()),
            false => entry.clone(),
        };
        for (removed, pool) in pools.clone() {
            let pool = pool.iter().map(unreserved).collect();
            pools.push((removed.with(Reason::ReservedElsewhere), pool));
        }
    }
    let usable = |(removed, pool): &(Reasons, _)| {
        (*removed, candidate.pool_for(state, agent, pool).into_owned())
    };
    let mut usable: Pools = pools.iter().map(usable).collect();
    let willing = Candidate { revocable: true, hidden: Default::default(), ..candidate.clone() };
    if agent.total.iter().any(|entry| willing.can_use(entry) && !candidate.can_use(entry)) {
        usable.extend(pools.iter().map(|(removed, pool)| {
            (removed.with(Reason::NoDemand), willing.pool_for(state, agent, pool).into_owned())
        }));
    }
    usable.sort_by_key(|(removed, _)| removed.len());
    usable
}

fn for_anyone(agent: &Agent, offered: &Resources) -> Pools {
    let (none, unheld) = (Reasons::default(), agent.unheld());
    let mut pools: Pools = smallvec![(none, Resources::clone(&unheld))];
    if !offered.is_empty() {
        pools.push((none.with(Reason::OfferedElsewhere), unheld.plus(offered)));
    }
    if !agent.tasks.is_empty() {
        pools.push((none.with(Reason::InUse), agent.total.without(offered).0));
    }
    if pools.len() == 3 {
        pools.push((none.with(Reason::OfferedElsewhere).with(Reason::InUse), agent.total.clone()));
    }
    if agent.claims.is_some() {
        for at in 0..pools.len() {
            let (removed, whole) = pools[at].clone();
            pools[at].1 = agent.left_by_claims(&whole);
            pools.push((removed.with(Reason::Claimed), whole));
        }
        pools.sort_by_key(|(removed, _)| removed.len());
    }
    pools
}

/// The pools that have enough, but for those that remove more reasons than another such pool.
pub fn smallest<'p>(
    pools: &'p Pools,
    needed: &Quantities,
) -> impl Iterator<Item = &'p (Reasons, Resources)> {
    let enough = move || pools.iter().filter(move |(_, pool)| pool.sum().covers(needed));
    enough().filter(move |(removed, _)| {
        !enough().any(|(fewer, _)| fewer != removed && fewer.union(*removed) == *removed)
    })
}
