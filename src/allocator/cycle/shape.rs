//! Which resource names an agent has free. Agents of one shape share one fair order.

use std::cmp::Reverse;

use crate::allocator::Agent;
use crate::resources::{Name, Quantities};

/// Two sets of names, as bits. Shapes sort fullest first, so whatever an offer leaves of an agent
/// has a shape that is still to come.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    size: Reverse<u32>,
    free: u64,
    unreserved: u64,
}

/// Gives each name in the cluster a bit. Past 64 names, the last bit stands for all the rest.
pub struct Shapes {
    custom: Vec<Name>,
}

impl Shapes {
    pub fn new(cluster: &Quantities) -> Self {
        Self { custom: cluster.custom_names().cloned().collect() }
    }

    #[inline]
    pub fn of(&self, agent: &Agent) -> Shape {
        let bits = |amounts: &Quantities| {
            amounts.custom_names().fold(amounts.slot_bits(), |bits, name| bits | self.bit(name))
        };
        let free: u64 = bits(agent.free.sum());
        let unreserved = match agent.free.is_simple() {
            true => free,
            false => bits(&agent.free.unreserved()),
        };
        Shape { size: Reverse(free.count_ones() + unreserved.count_ones()), free, unreserved }
    }

    pub fn has(&self, shape: Shape, name: &Name) -> bool {
        shape.free & self.bit(name) != 0
    }

    #[inline]
    fn bit(&self, name: &Name) -> u64 {
        const FIRST_CUSTOM: usize = 8;
        let custom = || FIRST_CUSTOM + self.custom.partition_point(|other| other < name);
        1 << name.slot().unwrap_or_else(custom).min(63)
    }
}
