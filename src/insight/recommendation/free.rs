//! How much of what is free now a minimum would hold back, for thousands of roles at once.

use rustc_hash::FxHashMap;

use super::lineage;
use crate::allocator::ClusterState;
use crate::resources::{Minimum, Quantities, RoleName};

/// Roles times sizes. Beyond it, agents with similar amounts free are judged as one.
const MOST_COMPARISONS: usize = 1_000_000;
const FEWEST_SIZES: usize = 200;

pub struct FreePieces<'a> {
    plain: Pieces,
    /// The agents on which a role has some of its reservation free: without that, and with it.
    reserved: FxHashMap<&'a RoleName, [Pieces; 2]>,
}

/// A size, and the sum of the pieces that it stands for.
struct Pieces(Vec<(Quantities, Quantities)>);

impl<'a> FreePieces<'a> {
    pub fn new(state: &'a ClusterState, roles: usize) -> Self {
        let (mut plain, mut reserved) = (Vec::new(), FxHashMap::<_, [Vec<_>; 2]>::default());
        for agent in state.agents_unordered().filter(|it| it.is_open && !it.free.is_empty()) {
            let unreserved = agent.free.plain().into_owned();
            let mut pools = FxHashMap::default();
            for entry in agent.free.iter() {
                let Some(owner) = entry.reserved_to() else { continue };
                let pool = pools.entry(owner).or_insert_with(|| unreserved.clone());
                pool.add_amount(&entry.name, entry.amount());
            }
            for (owner, pool) in pools {
                let [without, with] = reserved.entry(owner).or_default();
                without.push(unreserved.clone());
                with.push(pool);
            }
            plain.push(unreserved);
        }
        let most = (MOST_COMPARISONS / roles.max(1)).max(FEWEST_SIZES);
        let grouped = |pieces| Pieces::new(pieces, most);
        let reserved = reserved.into_iter().map(|(owner, both)| (owner, both.map(grouped)));
        Self { reserved: reserved.collect(), plain: grouped(plain) }
    }

    /// Whatever the role's quota and its frameworks' constraints.
    pub fn below(&self, minimum: &Minimum, role: &RoleName) -> Quantities {
        let owned = lineage(role).filter_map(|owner| self.reserved.get(&owner));
        owned.fold(self.plain.below(minimum), |sum, [without, with]| {
            sum.less(&without.below(minimum)).plus(&with.below(minimum))
        })
    }
}

impl Pieces {
    fn new(mut pieces: Vec<Quantities>, most: usize) -> Self {
        pieces.sort_unstable_by_key(|piece| (piece.slot_bits(), *piece.well_known()));
        let mut runs: Vec<_> = pieces.chunk_by(|a, b| a == b).collect();
        if runs.len() > most {
            runs = pieces.chunks(pieces.len().div_ceil(most)).collect();
        }
        let sum = |run: &[Quantities]| run.iter().fold(Quantities::NONE, |sum, it| sum.plus(it));
        Self(runs.into_iter().map(|run| (run[run.len() / 2].clone(), sum(run))).collect())
    }

    fn below(&self, minimum: &Minimum) -> Quantities {
        let below = self.0.iter().filter(|(size, _)| !minimum.is_met_by(size));
        below.fold(Quantities::NONE, |sum, (_, amounts)| sum.plus(amounts))
    }
}
