//! The order in which agents are visited for unrequested offers.
//!
//! Agents that have the same names free go together, since roles are ranked by those names.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::allocator::table::CHUNK_ROWS;
use crate::allocator::{Agent, AgentKey, Scarcity};
use crate::resources::{Entry, Quantities, Resources};

/// Declined agents are shuffled, or in step with the fair order each would meet all its decliners
/// first. So many neighbours stay together, as they are neighbours in memory too.
const KEPT_TOGETHER: usize = CHUNK_ROWS;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BatchKey {
    scarcity: Scarcity,
    /// See [`Quantities::name_bits`].
    free: u8,
    unreserved: u8,
}

#[derive(Default)]
pub struct Batch {
    /// These go first, or a decliner could use up its role's limit on fresh agents for ever, while
    /// the one that it passed on waits for a hungry sibling.
    declined: Vec<AgentKey>,
    fresh: Vec<AgentKey>,
    /// The most that any one of them has free, name by name: in all, plain, and revocable.
    pub most: Quantities,
    pub most_plain: Quantities,
    pub most_revocable: Quantities,
}

#[derive(Default)]
pub struct Batches {
    /// The one that was added to last. Neighbours tend to be alike.
    latest: Option<(BatchKey, Box<Batch>)>,
    others: FxHashMap<BatchKey, Box<Batch>>,
}

impl BatchKey {
    #[inline(always)]
    pub fn of(agent: &Agent) -> Self {
        let free = agent.free.name_bits();
        let unreserved =
            if agent.free.is_simple() { free } else { agent.free.unreserved().name_bits() };
        Self { scarcity: agent.scarcity, free, unreserved }
    }

    /// Agents without scarce resources come first, and then those with the most names free. So
    /// whatever an offer leaves of an agent belongs to a batch that is still to come.
    pub fn turn(self) -> impl Ord {
        let names = self.free.count_ones() + self.unreserved.count_ones();
        (self.scarcity, Reverse(names), self.free, self.unreserved)
    }
}

impl Batches {
    #[inline(always)]
    pub fn add(&mut self, key: AgentKey, agent: &Agent) {
        let (batch_key, Self { latest, others }) = (BatchKey::of(agent), self);
        let (_, batch) = match latest {
            Some(latest) if latest.0 == batch_key => latest,
            _ => {
                others.extend(latest.take());
                latest.insert((batch_key, others.remove(&batch_key).unwrap_or_default()))
            }
        };
        match agent.has_decliners() {
            true => batch.declined.push(key),
            false => batch.fresh.push(key),
        }
        let free = &agent.free;
        if !free.is_simple() || !batch.most_plain.covers(free.sum()) {
            batch.widen_to(free);
        }
    }

    pub fn pop(&mut self, random: &mut fastrand::Rng) -> Option<(BatchKey, Batch)> {
        self.others.extend(self.latest.take());
        let first = self.others.keys().copied().min_by_key(|key| key.turn())?;
        let (key, mut batch) = self.others.remove_entry(&first)?;
        random.shuffle(batch.declined.as_chunks_mut::<KEPT_TOGETHER>().0);
        Some((key, *batch))
    }
}

impl Batch {
    #[inline(never)]
    fn widen_to(&mut self, free: &Resources) {
        self.most = self.most.greater(free.sum());
        self.most_plain = self.most_plain.greater(&free.plain());
        self.most_revocable =
            self.most_revocable.greater(&free.quantities_where(Entry::is_revocable));
    }

    pub fn agents(&self) -> impl Iterator<Item = AgentKey> {
        self.declined.iter().chain(&self.fresh).copied()
    }
}
