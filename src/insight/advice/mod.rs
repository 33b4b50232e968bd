//! What is wrong with the cluster now, and what would put it right.
//!
//! Every finding is worked out afresh from the snapshot and the configuration in force, so it goes
//! as soon as its cause does. `docs/tuning.md` gives the thresholds to operators.

mod conduct;
mod cure;
mod guarantees;
mod high_minimum;
mod lopsided;
mod reservations;
mod starvation;

use serde::Serialize;

pub use self::cure::Cure;
use super::MOST_NAMED;
use super::audience::Audience;
use crate::allocator::{Allocator, FrameworkId, Time};
use crate::resources::{Amount, Bounds, Minimum, Name, RoleName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingCode {
    LopsidedOffers,
    MinimumTooHigh,
    StrandedReservation,
    IdleGuarantee,
    GuaranteesExceedCapacity,
    OfferHoarding,
    IdleDecliner,
    StarvedRole,
}

#[derive(Debug)]
pub struct Finding {
    pub code: FindingCode,
    pub observed: String,
    pub meaning: String,
    pub remedy: String,
    pub roles: Vec<RoleName>,
    pub frameworks: Vec<FrameworkId>,
    pub change: Option<Cure>,
}

/// In the order of [`FindingCode`], and at most ten of each.
pub fn advise(books: &Allocator, now: Time) -> Vec<Finding> {
    let audience = Audience::everyone(books, &books.config().policy);
    let by_code = [
        lopsided::find(books, &audience).into_iter().collect(),
        high_minimum::find(books, &audience),
        reservations::find(books, &audience),
        guarantees::idle(books, &audience),
        guarantees::above_capacity(books).into_iter().collect(),
        conduct::hoarders(books, &audience, now),
        conduct::idle_decliners(books),
        starvation::find(books, &audience, now),
    ];
    by_code.into_iter().flat_map(|findings| findings.into_iter().take(MOST_NAMED)).collect()
}

/// The least of a resource that is worth an offer, as in Mesos.
fn least_useful(name: &Name) -> Amount {
    match name {
        name if *name == Name::CPUS => Amount::thousandths(10),
        name if name.is_bytes() => Amount::whole(32),
        _ => Amount::whole(1),
    }
}

fn is_cpus_or_mem(name: &Name) -> bool {
    *name == Name::CPUS || *name == Name::MEM
}

/// Leaves out each alternative that another makes redundant. `None` if there are still too many.
fn minimum_of(alternatives: impl IntoIterator<Item = Bounds>) -> Option<Minimum> {
    let mut kept: Vec<Bounds> = Vec::new();
    for alternative in alternatives {
        if !kept.iter().any(|easier| easier.is_met_by(alternative.quantities())) {
            kept.retain(|harder| !alternative.is_met_by(harder.quantities()));
            kept.push(alternative);
        }
    }
    Minimum::new(kept).ok()
}
