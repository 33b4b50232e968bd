//! The cluster's totals.

use super::Usage;
use crate::resources::Quantities;

/// Sums over all agents.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub total: Quantities,
    /// The scalar part of `total`: what shares are fractions of.
    pub scalars: Quantities,
    pub reserved: Quantities,
    /// What can back a guarantee: not revocable, on active and reachable agents.
    pub capacity: Quantities,
    pub usage: Usage,
    /// Kept for claims. This and the next three make up [`Self::available`].
    pub kept: Quantities,
    /// Free on agents that are not both active and reachable.
    pub on_closed_agents: Quantities,
    /// Free on the other agents, and reserved or revocable.
    pub not_plain: Quantities,
    /// Free on those, and plain.
    pub headroom: Quantities,
    /// The part of `headroom` on agents that add gpus to it.
    pub headroom_with_gpus: Quantities,
}

impl Totals {
    /// What no task or offer holds.
    pub fn available(&self) -> Quantities {
        self.headroom.plus(&self.not_plain).plus(&self.on_closed_agents).plus(&self.kept)
    }
}
