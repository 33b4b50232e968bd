//! The limits that bind a role: its own, and its ancestors'.

use crate::allocator::{ClusterState, Role, RoleKey};
use crate::resources::{Amount, Name, Quantities};

/// A limit that has cut this many offers is one that the role keeps running into.
const OFFERS_CUT: u64 = 5;

/// One role's limit on one resource.
pub struct Limit<'a> {
    pub role: &'a Role,
    pub amount: Amount,
    pub consumed: Amount,
    /// What other roles under the limit are owed.
    pub set_aside: Amount,
    pub room: Amount,
}

/// Nearest first.
pub fn limits_of<'a>(
    state: &'a ClusterState,
    role: RoleKey,
    name: &Name,
) -> impl Iterator<Item = Limit<'a>> {
    let mut own_due = Amount::ZERO;
    state.role_tree().path(role).filter_map(move |(_, role)| {
        own_due += role.unmet_guarantee().get(name);
        let amount = role.quota.as_ref()?.limits.get(name)?;
        let owed = role.guarantee_sums.as_ref().map(|sums| sums.owed.get(name)).unwrap_or_default();
        let (consumed, set_aside) = (role.consumed().get(name), owed.less(own_due));
        Some(Limit { role, amount, consumed, set_aside, room: amount.less(consumed + set_aside) })
    })
}

/// One unit more than the room that is left, of cpus or mem, where a limit is used up. Also where
/// it is two thirds used, and keeps cutting the role's offers.
pub fn tight_limits(state: &ClusterState, role: RoleKey) -> Quantities {
    let counters = &state.role_at(role).counters;
    let tight = [&Name::CPUS, &Name::MEM].into_iter().filter_map(|name| {
        let Limit { amount, room, .. } = limits_of(state, role, name).min_by_key(|it| it.room)?;
        let is_near = counters.chopped_by_limit >= OFFERS_CUT
            && counters.chopped.quota_limit.has(name)
            && room + room + room <= amount;
        (room.is_zero() || is_near).then_some((name, room + Amount::whole(1)))
    });
    tight.collect()
}
