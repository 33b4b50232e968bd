//! Some requests, in the fair order. It is for the steps of a cycle that are not passes.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::order::Order;
use crate::allocator::{ClusterState, LeafKey, Policy, Priority, Request, RequestName, RoleKey};

#[derive(Clone)]
pub struct Waiter {
    pub leaf: LeafKey,
    pub role: RoleKey,
    pub name: RequestName,
    pub priority: Priority,
    pub age: u64,
}

impl Waiter {
    pub fn of(state: &ClusterState, (name, request): (&RequestName, &Request)) -> Self {
        let (leaf, priority) = (request.leaf, request.spec.terms.priority);
        Self {
            leaf,
            role: state.leaf_at(leaf).role,
            name: name.clone(),
            priority,
            age: request.age(),
        }
    }

    pub fn key(&self) -> (LeafKey, RequestName) {
        (self.leaf, self.name.clone())
    }
}

#[derive(Default)]
pub struct FairQueue {
    order: Order,
    /// Those of the highest priority that is left in each role, oldest first.
    by_leaf: FxHashMap<LeafKey, VecDeque<Waiter>>,
    by_role: FxHashMap<RoleKey, RoleQueue>,
}

#[derive(Default)]
struct RoleQueue {
    in_order: usize,
    /// Of lower priority.
    later: VecDeque<Waiter>,
}

impl FairQueue {
    pub fn new(state: &ClusterState, policy: &Policy, mut waiters: Vec<Waiter>) -> Self {
        let mut queue = Self::default();
        queue.order.catch_up(state, policy, |_| false);
        waiters.sort_by_key(|waiter| (Reverse(waiter.priority), waiter.age));
        let mut roles = Vec::new();
        for waiter in waiters {
            let later = &mut queue.by_role.entry(waiter.role).or_default().later;
            roles.extend(later.is_empty().then_some(waiter.role));
            later.push_back(waiter);
        }
        roles.into_iter().for_each(|role| queue.admit_next_priority(state, role));
        queue
    }

    /// The request whose turn it is.
    pub fn first(&self) -> Option<Waiter> {
        self.by_leaf.get(&self.order.pick()?)?.front().cloned()
    }

    /// For a request that has been given something, and stays in the queue.
    pub fn charge(&mut self, state: &ClusterState, first: &Waiter) {
        self.order.charge(state, first.leaf, true);
    }

    pub fn remove(&mut self, state: &ClusterState, first: &Waiter) {
        let of_leaf = self.by_leaf.entry(first.leaf).or_default();
        of_leaf.pop_front();
        self.order.set(state, first.leaf, !of_leaf.is_empty());
        let of_role = self.by_role.entry(first.role).or_default();
        of_role.in_order -= 1;
        if of_role.in_order == 0 {
            self.admit_next_priority(state, first.role);
        }
    }

    fn admit_next_priority(&mut self, state: &ClusterState, role: RoleKey) {
        let of_role = self.by_role.entry(role).or_default();
        let highest = of_role.later.front().map(|waiter| waiter.priority);
        while let Some(waiter) = of_role.later.pop_front_if(|it| Some(it.priority) == highest) {
            of_role.in_order += 1;
            self.order.set(state, waiter.leaf, true);
            self.by_leaf.entry(waiter.leaf).or_default().push_back(waiter);
        }
    }
}
