//! Posting holdings to the accounts of leaves, frameworks, roles and the cluster.

use std::collections::BTreeMap;

use imbl::{OrdMap, OrdSet};

use crate::allocator::table::Sparse;
use crate::allocator::{
    AgentKey, ClusterState, FrameworkKey, LeafKey, Offer, Role, RoleKey, Task, Usage,
};
use crate::resources::{Entry, Quantities, Resources};

/// The greater one wins where a shared volume is held both ways.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holding {
    Claimed,
    Offered,
    Allocated,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Plus,
    Minus,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Holder {
    Cluster,
    Framework(FrameworkKey),
    Leaf(LeafKey),
    Role(RoleKey),
    Subtree(RoleKey),
}

impl Sign {
    #[inline(always)]
    pub fn apply(self, total: &mut Quantities, change: &Quantities) {
        match self {
            Self::Plus => *total += change,
            Self::Minus => *total -= change,
        }
    }

    pub fn apply_to_set<T: Ord + Clone>(self, set: &mut OrdSet<T>, member: T) {
        match self {
            Self::Plus => set.insert(member),
            Self::Minus => set.remove(&member),
        };
    }

    /// For a map that has no empty set.
    pub fn apply_under<K: Ord + Copy, T: Ord + Clone>(
        self,
        sets: &mut OrdMap<K, OrdSet<T>>,
        key: K,
        member: T,
    ) {
        let set = sets.entry(key).or_default();
        self.apply_to_set(set, member);
        if set.is_empty() {
            sets.remove(&key);
        }
    }
}

/// One change to an account.
#[derive(Clone, Copy)]
pub struct Posting<'a> {
    pub sign: Sign,
    holding: Holding,
    pub resources: &'a Resources,
    /// See [`Offer::unusable`].
    unusable: Option<&'a Quantities>,
}

impl<'a> Posting<'a> {
    #[inline]
    pub fn new(sign: Sign, holding: Holding, resources: &'a Resources) -> Self {
        Self { sign, holding, resources, unusable: None }
    }

    #[inline]
    pub fn of_task(sign: Sign, task: &'a Task) -> Self {
        Self::new(sign, Holding::Allocated, &task.resources)
    }

    #[inline]
    pub fn of_offer(sign: Sign, offer: &'a Offer) -> Self {
        let unusable = offer.unusable.as_deref();
        Self { sign, holding: Holding::Offered, resources: &offer.resources, unusable }
    }

    #[inline(always)]
    fn to_unusable(self, sum: &mut Sparse<Quantities>) {
        if let Some(amounts) = self.unusable {
            self.sign.apply(sum, amounts);
        }
    }

    #[inline(always)]
    fn to_usage(self, usage: &mut Usage) {
        self.sign.apply(&mut usage.held, self.resources.sum());
        let part = match self.holding {
            Holding::Offered => return,
            Holding::Claimed => &mut *usage.claimed,
            Holding::Allocated => &mut usage.allocated,
        };
        self.sign.apply(part, self.resources.sum());
    }

    #[inline(always)]
    fn to_subtree(self, role: &mut Role) {
        if role.keeps_consumed_apart() || !self.resources.is_simple() {
            self.to_consumed(role);
        }
        self.to_usage(&mut role.subtree.usage);
        self.to_unusable(&mut role.subtree.unusable);
    }

    #[inline(never)]
    fn to_consumed(self, role: &mut Role) {
        let counted = self.resources.sum_of(|entry| role.is_charged_for(entry));
        self.sign.apply(role.consumed_mut(), &counted);
    }
}

impl ClusterState {
    /// Posts all but the shared volumes, and counts a new offer for the tie-break.
    /// Offers reach the accounts of frameworks and the cluster at the end of their cycle.
    #[inline(always)]
    pub(super) fn post(&mut self, posting: Posting, leaf: LeafKey) {
        let posting @ Posting { sign, holding, .. } =
            Posting { resources: &posting.resources.exclusive(), ..posting };
        let allocations = u64::from(sign == Sign::Plus && holding == Holding::Offered);
        let dirty = &mut self.between_cycles.dirty;
        dirty.holders.insert(leaf.slot());
        let leaf = &mut self.leaves[leaf];
        leaf.allocations += allocations;
        posting.to_usage(&mut leaf.usage);
        posting.to_unusable(&mut leaf.unusable);
        if holding == Holding::Allocated {
            posting.to_usage(&mut self.frameworks[leaf.framework].usage);
            posting.to_usage(&mut self.totals.usage);
        }
        let role = leaf.role;
        let (mut next, mut has_guarantees) = (Some(role), false);
        while let Some(key) = next {
            dirty.roles.insert(key.slot());
            let node = &mut self.roles.table[key];
            if key == role
                && let Some(own) = node.own_mut()
            {
                posting.to_usage(&mut own.usage);
                posting.to_unusable(&mut own.unusable);
                own.allocations += allocations;
            }
            node.subtree.allocations += allocations;
            posting.to_subtree(node);
            has_guarantees |= node.guarantee_sums.is_some();
            next = node.parent;
        }
        if has_guarantees {
            self.roles.update_owed(role);
        }
    }

    pub(super) fn mark_path(&mut self, role: RoleKey) {
        self.between_cycles.dirty.roles.extend(self.roles.path(role).map(|(key, _)| key.slot()));
    }

    /// Posts every shared volume that is held on `agent`, once to each account that holds it.
    ///
    /// Call it with `Minus` before the holders change, and with `Plus` after. Copies are never
    /// counted, so they cannot be taken off a total that holds one (MESOS-6444).
    pub(super) fn post_shared(&mut self, sign: Sign, agent: AgentKey) {
        let mut volumes: Vec<(Entry, BTreeMap<Holder, Holding>)> = Vec::new();
        for (holding, key, resources) in self.holdings(agent) {
            for volume in resources.iter().filter(|entry| entry.is_shared()) {
                let at =
                    volumes.iter().position(|(known, _)| known == volume).unwrap_or_else(|| {
                        volumes.push((volume.clone(), BTreeMap::new()));
                        volumes.len() - 1
                    });
                let leaf = &self.leaves[key];
                let direct = [
                    Holder::Cluster,
                    Holder::Framework(leaf.framework),
                    Holder::Leaf(key),
                    Holder::Role(leaf.role),
                ];
                let subtrees = self.roles.path(leaf.role).map(|(role, _)| Holder::Subtree(role));
                for holder in direct.into_iter().chain(subtrees) {
                    let strongest = volumes[at].1.entry(holder).or_insert(holding);
                    *strongest = holding.max(*strongest);
                }
            }
        }
        for (volume, holders) in volumes {
            let resources = &Resources::from(volume);
            for (holder, holding) in holders {
                let posting = Posting::new(sign, holding, resources);
                match holder {
                    Holder::Cluster => posting.to_usage(&mut self.totals.usage),
                    Holder::Framework(key) => posting.to_usage(&mut self.frameworks[key].usage),
                    Holder::Leaf(key) => {
                        posting.to_usage(&mut self.leaves[key].usage);
                        self.between_cycles.dirty.holders.insert(key.slot());
                        self.mark_path(self.leaves[key].role);
                    }
                    Holder::Role(key) => {
                        if let Some(own) = self.roles.table[key].own_mut() {
                            posting.to_usage(&mut own.usage);
                        }
                    }
                    Holder::Subtree(key) => {
                        posting.to_subtree(&mut self.roles.table[key]);
                        self.roles.update_owed(key);
                    }
                }
            }
        }
    }

    /// Every task and offer on `agent`.
    pub(super) fn holdings(
        &self,
        agent: AgentKey,
    ) -> impl Iterator<Item = (Holding, LeafKey, &Resources)> {
        let agent = &self.agents[agent];
        let tasks = (agent.tasks.iter())
            .filter_map(|held| Some((Holding::Allocated, held.place?.1, &held.task.resources)));
        tasks.chain(
            self.offers_on(agent).map(|offer| (Holding::Offered, offer.leaf, &offer.resources)),
        )
    }
}
