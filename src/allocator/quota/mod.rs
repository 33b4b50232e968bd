//! Guarantees, limits and headroom. Every rule of quota is here, and nothing here moves resources.
//!
//! - [`accounting`]: what a role consumes, and what it is owed.
//! - [`chopping`]: how much a role may be offered.
//! - [`gpu_reserve`]: what is kept free beside the gpus that are owed.
//! - [`lending`]: what need not be kept free.
//! - [`claims`]: what a claim may count on.
//! - [`checks`]: whether changed quotas make sense.
//! - [`excess`]: which open offers quota no longer leaves room for.

mod accounting;
mod checks;
mod chopping;
mod claims;
mod excess;
mod gpu_reserve;
mod lending;

pub use self::checks::{Risk, check_within_limits};
pub use self::chopping::{Portion, QuotaRoom, Stage};
pub use self::gpu_reserve::GpuReserve;
use super::model::{Config, RoleTree, Totals};

/// The parts of the state that quota reads.
#[derive(Clone, Copy)]
pub struct Quotas<'a> {
    pub(super) config: &'a Config,
    pub(super) roles: &'a RoleTree,
    pub(super) totals: &'a Totals,
    /// The work in question is preemptible, and so may use lent guarantees.
    pub(super) may_borrow: bool,
}
