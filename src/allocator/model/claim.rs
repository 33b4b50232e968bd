//! Claims. A request that has waited claims a place, and what comes free of it is kept for it.

use std::sync::Arc;

use super::{
    AgentId, AgentKey, ClaimId, Claimant, FrameworkId, Ground, LeafKey, Period, Protection,
    RequestName, Task, TaskId, Time,
};
use crate::resources::{Quantities, Resources, RoleName};

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub id: ClaimId,
    pub framework: FrameworkId,
    pub request: RequestName,
    /// The alternative that it claims.
    pub shape: Quantities,
    /// One, or one for each member of a gang.
    pub agents: Vec<AgentId>,
    pub basis: Basis,
    pub victims: Vec<(FrameworkId, TaskId)>,
    pub made_at: Time,
    /// How many claims before it, for the same count, have timed out.
    pub timeouts: u32,
}

/// What entitles a request to its claim. All but the first are holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// With the protection that its tasks will have.
    Preemption(Ground, Protection),
    Guarantee,
    /// Its role has less than it deserves.
    Share,
    /// Other work of its role has started before it.
    Overtaken,
}

/// Claims are served in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClaimRank(pub Precedence, pub ClaimId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    WithVictims,
    WithinGuarantee,
    Other,
}

/// A claim, and where the state counts it.
#[derive(Clone)]
pub struct PlacedClaim {
    pub claim: Arc<Claim>,
    pub leaf: LeafKey,
    pub role: RoleName,
    /// Each of its agents once, with the number of members there.
    pub places: Arc<[(AgentKey, u32)]>,
    /// Its request's.
    pub time_limit: Option<Period>,
    /// `None` if it waits for a task that has no time limit, or for quota.
    pub estimated_start: Option<Time>,
}

/// The claims on one agent. Together they may want more than it has.
#[derive(Clone, Default)]
pub struct AgentClaims {
    /// In order of rank.
    pub parts: Vec<ClaimPart>,
    /// What has come free for them.
    pub kept: Resources,
}

#[derive(Clone)]
pub struct ClaimPart {
    pub rank: ClaimRank,
    pub role: RoleName,
    pub need: Quantities,
    /// What has come free for it, less any reservations.
    pub kept_plain: Quantities,
}

/// A task that has been told to stop.
#[derive(Clone, Debug, PartialEq)]
pub struct Victim {
    pub framework: FrameworkId,
    pub id: TaskId,
    pub role: RoleName,
    pub agent: AgentId,
    pub ground: Ground,
}

impl Victim {
    pub fn of(task: &Task, ground: Ground) -> Self {
        let (framework, id) = (task.framework.clone(), task.id.clone());
        Self { framework, id, role: task.role.clone(), agent: task.agent.clone(), ground }
    }
}

impl Claim {
    pub fn rank(&self) -> ClaimRank {
        ClaimRank(self.basis.precedence(), self.id)
    }

    /// `None` for a hold.
    pub fn ground(&self) -> Option<Ground> {
        if let Basis::Preemption(ground, _) = self.basis { Some(ground) } else { None }
    }

    /// How many of its request's `count` it stands for.
    pub fn members(&self) -> u32 {
        self.agents.len() as u32
    }

    pub fn quantities(&self) -> Quantities {
        self.shape.repeated(self.members())
    }
}

impl PlacedClaim {
    pub fn claimant(&self) -> Claimant {
        let Claim { framework, request, .. } = &*self.claim;
        Claimant { framework: framework.clone(), request: request.clone(), role: self.role.clone() }
    }
}

impl Basis {
    pub fn precedence(&self) -> Precedence {
        match self {
            Self::Preemption(..) => Precedence::WithVictims,
            Self::Guarantee => Precedence::WithinGuarantee,
            Self::Share | Self::Overtaken => Precedence::Other,
        }
    }
}

impl ClaimRank {
    pub fn is_hold(self) -> bool {
        self.0 != Precedence::WithVictims
    }
}

impl AgentClaims {
    /// Gives each claim in turn what it needs of `unheld`, reserved resources first. Returns the rest.
    pub(in crate::allocator) fn keep_from(&mut self, mut unheld: Resources) -> Resources {
        self.kept = Resources::NONE;
        for part in &mut self.parts {
            if unheld.is_empty() {
                part.kept_plain = Quantities::NONE;
                continue;
            }
            let usable = unheld.usable_for_claim(&part.role);
            let reserved = usable.only(|entry| !entry.is_plain()).chopped_to(&part.need);
            let plain = usable.only(|entry| entry.is_plain());
            let kept = reserved.plus(&plain.chopped_to(&part.need.less(reserved.sum())));
            part.kept_plain = kept.plain().into_owned();
            unheld = unheld.without(&kept).0;
            self.kept = self.kept.plus(&kept);
        }
        unheld
    }
}

impl Resources {
    /// The part that could meet a request in `role`.
    pub fn usable_for_claim(&self, role: &RoleName) -> Self {
        match self.is_simple() {
            true => self.clone(),
            false => self.only(|entry| entry.is_ordinary() && entry.is_usable_by(role)),
        }
    }
}
