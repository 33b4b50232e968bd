//! Offers. They live in memory only.

use serde::{Deserialize, Serialize};

use super::{AgentKey, LeafKey, OfferId, Period, RequestName, SharedTerms, Time};
use crate::allocator::table::Empty;
use crate::resources::{Name, Quantities, Resources};

/// How long a decline filters, unless it says otherwise.
pub const DEFAULT_REFUSAL: Period = Period::seconds(5);

#[derive(Clone)]
pub struct Offer {
    pub id: OfferId,
    pub leaf: LeafKey,
    pub agent: AgentKey,
    pub resources: Resources,
    pub chopped: Option<Box<Chopped>>,
    /// The part that its leaf is unlikely to use, which `hdrf` leaves out of its share.
    pub unusable: Option<Box<Quantities>>,
    pub request: Option<Box<Answered>>,
    pub terms: SharedTerms,
    pub created_at: Time,
    pub cycle: u64,
}

/// The request that an offer answers.
#[derive(Clone, Debug)]
pub struct Answered {
    pub name: RequestName,
    pub generation: u64,
}

/// What quota cut from offers, by reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chopped {
    pub quota_limit: Quantities,
    pub quota_headroom: Quantities,
}

/// How an offer ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OfferOutcome {
    Accepted,
    Declined,
    Expired,
    Rescinded,
}

/// What a lopsided offer lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    Cpus,
    Mem,
}

impl Offer {
    /// An unrequested offer with cpus but no mem, or mem but no cpus, is lopsided.
    #[inline]
    pub fn lack(&self) -> Option<Lack> {
        let sum = self.resources.sum();
        match (sum.has(&Name::CPUS), sum.has(&Name::MEM)) {
            _ if self.request.is_some() => None,
            (true, false) => Some(Lack::Mem),
            (false, true) => Some(Lack::Cpus),
            _ => None,
        }
    }
}

impl Empty for Chopped {
    const EMPTY: &Self = &Self { quota_limit: Quantities::NONE, quota_headroom: Quantities::NONE };
}

impl Chopped {
    pub fn is_empty(&self) -> bool {
        self.quota_limit.is_empty() && self.quota_headroom.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        self.quota_limit += &other.quota_limit;
        self.quota_headroom += &other.quota_headroom;
    }
}
