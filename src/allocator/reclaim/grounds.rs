//! The grounds of preemption: which tasks a request may take.
//!
//! A **side** is the roles from where the claimant's and the victim's paths part, down to one of them.

use rustc_hash::FxHashMap;

use super::Deserved;
use crate::allocator::{ClusterState, Ground, Priority, Quotas, Role, RoleKey, Task};
use crate::resources::Quantities;

/// One ground, for one request.
#[derive(Clone, Copy)]
pub struct Rule<'a> {
    pub state: &'a ClusterState,
    pub deserved: &'a Deserved,
    pub ground: Ground,
    pub role: RoleKey,
    pub priority: Priority,
    /// All that the request would get.
    pub asked: &'a Quantities,
}

/// What a plan has taken so far: from each role's frameworks, and from each subtree.
#[derive(Default)]
pub struct Taken {
    own: FxHashMap<RoleKey, Quantities>,
    subtrees: FxHashMap<RoleKey, Quantities>,
}

/// What one victim holds, with the rest of its gang.
pub type Holding<'a> = (RoleKey, &'a Quantities);

impl Taken {
    pub fn add(&mut self, state: &ClusterState, (role, amounts): Holding) {
        *self.own.entry(role).or_default() += amounts;
        for (key, _) in state.role_tree().path(role) {
            *self.subtrees.entry(key).or_default() += amounts;
        }
    }

    fn of(sums: &FxHashMap<RoleKey, Quantities>, role: RoleKey) -> Quantities {
        sums.get(&role).cloned().unwrap_or_default()
    }
}

impl<'a> Rule<'a> {
    /// If not, it can take nothing from anyone.
    pub fn might_apply(&self) -> bool {
        match self.ground {
            Ground::Guarantee => {
                self.state.role_tree().path(self.role).any(|(_, role)| role.is_owed())
            }
            Ground::FairShare => {
                let held = &self.state.role_at(self.role).own().usage.held;
                self.deserved
                    .by_own(self.role)
                    .covers(&held.plus(self.asked).only(|it| self.asked.has(it)))
            }
            Ground::Priority => {
                let lowest = self.state.preemptible_tasks(self.role).next();
                lowest.is_some_and(|held| held.task.terms.priority < self.priority)
            }
            Ground::TimeLimit => false,
        }
    }

    /// The names for which the claimant's side lets it take from `victim`, if any.
    pub fn names_against(&self, victim: RoleKey) -> Option<Quantities> {
        let mut side = self.side(self.role, victim);
        let applies = match self.ground {
            Ground::Priority => victim == self.role,
            _ if victim == self.role => false,
            Ground::Guarantee => return Quotas::owed_part(side.map(|(_, role)| role), self.asked),
            Ground::FairShare => side.all(|(key, role)| {
                let after = role.subtree.usage.held.plus(self.asked);
                self.deserved.by_subtree(key).covers(&after.only(|name| self.asked.has(name)))
            }),
            Ground::TimeLimit => false,
        };
        applies.then(|| self.asked.clone())
    }

    /// If not, it can take none of the role's tasks for `lack`.
    pub fn might_take_from(&self, victim: RoleKey, lack: &Quantities) -> bool {
        self.names_against(victim).is_some_and(|names| {
            let lack = lack.only(|name| names.has(name));
            self.ground != Ground::Guarantee
                || self.is_over_guarantees(victim, &lack, &Taken::default())
        })
    }

    /// Whether nothing about the task itself keeps it from this request.
    pub fn outranks(&self, task: &Task, role: RoleKey) -> bool {
        match self.ground {
            Ground::Priority => task.terms.priority < self.priority,
            ground => self.protection_of(task, role).is_none_or(|strongest| ground > strongest),
        }
    }

    /// The ground that protects it, unless that has lapsed.
    pub fn protection_of(&self, task: &Task, role: RoleKey) -> Option<Ground> {
        let protection = task.terms.protection.as_ref()?;
        let holds = protection.version == self.state.config().version
            && self.deserved.by_own(role).covers(&protection.deserved);
        holds.then_some(protection.ground)
    }

    /// Whether the victim's side can give it up. `lack` has the names that the claim lacks, of those
    /// from [`Self::names_against`].
    pub fn can_give_up(&self, victim: Holding, lack: &Quantities, taken: &Taken) -> bool {
        match self.ground {
            Ground::Guarantee => self.is_over_guarantees(victim.0, lack, taken),
            Ground::FairShare => self.keeps_what_it_deserves(victim, lack, taken),
            Ground::Priority | Ground::TimeLimit => true,
        }
    }

    /// Whether each role on the victim's side would, in one of the names in `lack`.
    pub fn keeps_what_it_deserves(
        &self,
        (victim, amounts): Holding,
        lack: &Quantities,
        taken: &Taken,
    ) -> bool {
        let keeps = |held: &Quantities, taken: Quantities, deserved: &Quantities| {
            let spare = held.less(&taken).less(deserved);
            lack.names().any(|name| amounts.has(name) && spare.get(name) >= amounts.get(name))
        };
        let own = &self.state.role_at(victim).own().usage.allocated;
        victim == self.role
            || keeps(own, Taken::of(&taken.own, victim), self.deserved.by_own(victim))
                && self.side(victim, self.role).all(|(key, role)| {
                    // What it deserves includes what is kept free for its subroles.
                    let held = role.subtree.usage.allocated.plus(&role.kept_for_subroles());
                    keeps(&held, Taken::of(&taken.subtrees, key), self.deserved.by_subtree(key))
                })
    }

    /// Before this victim, which may take them below. Offers may yet be declined, and do not count.
    fn is_over_guarantees(&self, victim: RoleKey, lack: &Quantities, taken: &Taken) -> bool {
        let own = &self.state.role_at(victim).own().usage.allocated;
        own.less(&Taken::of(&taken.own, victim)).overlaps(lack)
            && self.side(victim, self.role).all(|(key, role)| {
                let over = role.over_guarantee().less(&role.subtree.usage.offered());
                over.less(&Taken::of(&taken.subtrees, key)).overlaps(lack)
            })
    }

    /// `role` and those of its ancestors that `other` is not under.
    fn side(
        &self,
        role: RoleKey,
        other: RoleKey,
    ) -> impl Iterator<Item = (RoleKey, &'a Role)> + use<'a> {
        let tree = self.state.role_tree();
        tree.path(role).take_while(move |(key, _)| tree.path(other).all(|(above, _)| above != *key))
    }
}
