//! How much quota lets a role be offered.

use super::Quotas;
use crate::allocator::{Chopped, Role, RoleKey};
use crate::resources::{Entry, Name, Quantities, Resources};

/// The two passes of a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Only offers that go towards an unmet guarantee, which may draw on the headroom kept for it.
    Guarantee,
    /// Any offer that leaves the headroom alone.
    Surplus,
}

/// What is left under every limit, from a role up to the top of the tree.
struct Room {
    /// After setting aside what other roles under those limits are owed.
    for_bursting: Quantities,
    /// A guarantee that is itself under a limit may also take what that limit sets aside, or two
    /// roles that are owed would block each other. One from further up may not.
    /// `None` while that makes no difference.
    for_guarantees: Option<Quantities>,
    /// The guarantees of the role and its ancestors that are not owed to any other role.
    shortfall: Quantities,
    /// The part of that which they lend. It has no call on what is kept for others.
    lent: Quantities,
    /// The part that is kept by a role above one that lends.
    above_a_loan: Quantities,
}

/// How much of some plain resources a role may have.
#[derive(Default)]
pub struct Allowance {
    pub by_limits_and_headroom: Quantities,
    /// What limits alone would allow beyond that.
    pub kept_as_headroom: Quantities,
    /// The part that goes towards a guarantee.
    pub guaranteed: Quantities,
}

impl Allowance {
    pub fn by_limits(&self) -> Quantities {
        self.by_limits_and_headroom.plus(&self.kept_as_headroom)
    }

    /// Keeps free what is above `most`, of each name that `names` has.
    #[inline(always)]
    fn keep_above(&mut self, most: &Quantities, names: &Quantities) {
        if !self.by_limits_and_headroom.is_within(most, names) {
            let by_limits = self.by_limits();
            self.by_limits_and_headroom.lower_to(most, names);
            self.kept_as_headroom = by_limits.less(&self.by_limits_and_headroom);
        }
    }
}

impl Room {
    fn new(wanted: &Quantities) -> Self {
        Self {
            for_guarantees: None,
            for_bursting: wanted.clone(),
            shortfall: Quantities::NONE,
            lent: Quantities::NONE,
            above_a_loan: Quantities::NONE,
        }
    }

    fn for_guarantees(&self) -> &Quantities {
        self.for_guarantees.as_ref().unwrap_or(&self.for_bursting)
    }

    /// For what narrows both kinds of room alike.
    #[inline(always)]
    fn narrow(&mut self, narrow: impl Fn(&mut Quantities)) {
        narrow(&mut self.for_bursting);
        self.for_guarantees.iter_mut().for_each(narrow);
    }

    /// The part of the shortfall that is kept free for it. Guarantees are met from the bottom up, so
    /// it reaches what is kept above a loan only if that loan can be met out of `not_kept`.
    fn kept(&self, not_kept: &Quantities) -> Quantities {
        let unmet = self.lent.less(not_kept);
        self.shortfall.less(&self.lent).less(&self.above_a_loan.only(|name| unmet.has(name)))
    }

    #[inline(never)]
    fn climb_to(&mut self, quotas: &Quotas, key: RoleKey, role: &Role) {
        if let Some(sums) = role.guarantee_sums.as_ref().filter(|sums| !sums.owed.is_empty()) {
            let unmet = sums.unmet();
            self.shortfall += &unmet;
            if role.lends() {
                self.lent += &unmet;
            } else if !self.lent.is_empty() {
                self.above_a_loan += &unmet.only(|name| self.lent.has(name));
            }
        }
        let Some(limits) = role.quota.as_ref().map(|quota| &quota.limits) else { return };
        let left = limits.quantities().less(role.consumed());
        // All that is owed in the subtree is in the shortfall, unless some is owed to a subrole.
        let Some(sums) = role.guarantee_sums.as_ref().filter(|sums| !sums.owed_below.is_empty())
        else {
            return self.narrow(|room| room.lower_to(&left, limits.named()));
        };
        let set_aside = sums.owed.less(&self.shortfall);
        let (spare, own) = match sums.lent.is_empty() {
            true => (left.less(&set_aside), left.lesser(&self.shortfall)),
            false => {
                let lent_by_others = sums.lent.less(&self.lent);
                let not_kept = left.less(&set_aside.less(&lent_by_others));
                let own = left.lesser(&self.kept(&not_kept));
                let spare = not_kept.less(&quotas.unbacked(&lent_by_others, Some(key)));
                (spare, own.greater(&not_kept.lesser(&self.shortfall)))
            }
        };
        let for_guarantees = self.for_guarantees.get_or_insert_with(|| self.for_bursting.clone());
        for_guarantees.lower_to(&spare.greater(&own), limits.named());
        self.for_bursting.lower_to(&spare, limits.named());
    }
}

/// What each kind of quota, taken alone, would let a role have of a pool.
#[derive(Clone)]
pub struct QuotaRoom {
    pub by_limits: Quantities,
    pub by_headroom: Quantities,
    /// What is left of the pool under both.
    pub chopped: Resources,
}

impl Quotas<'_> {
    /// Whether the role or an ancestor has an unmet guarantee that the role may draw on.
    pub fn has_shortfall(&self, role: RoleKey) -> bool {
        self.roles.path(role).any(|(_, node)| node.is_owed())
    }

    /// The nearest role at or above `role` that quota has a say in. Roles with the same one are
    /// allowed the same.
    pub fn nearest(&self, role: RoleKey) -> Option<RoleKey> {
        self.with_quota_above(role).next()
    }

    /// The highest such role. What is consumed outside its subtree matters only through headroom.
    pub fn highest(&self, role: RoleKey) -> Option<RoleKey> {
        self.with_quota_above(role).last()
    }

    fn with_quota_above(&self, role: RoleKey) -> impl Iterator<Item = RoleKey> {
        let path = self.roles.path(role);
        path.filter(|(_, node)| node.quota.is_some() || node.guarantee_sums.is_some())
            .map(|(key, _)| key)
    }

    /// Leaves out the [`super::GpuReserve`], which depends on the agent.
    pub fn allowance(&self, role: RoleKey, plain: &Quantities, stage: Stage) -> Allowance {
        self.allowance_under(Some(role), plain, stage)
    }

    /// The same for every role whose [`Self::nearest`] is `role`.
    pub fn allowance_under(
        &self,
        role: Option<RoleKey>,
        plain: &Quantities,
        stage: Stage,
    ) -> Allowance {
        let mut room = Room::new(plain);
        role.into_iter()
            .flat_map(|role| self.roles.path(role))
            .for_each(|(key, node)| room.climb_to(self, key, node));
        self.allowance_in(&mut room, stage)
    }

    /// The nearest role, at or above `role`, whose limit does not leave room for `need`.
    pub fn binding_limit(&self, role: RoleKey, need: &Quantities) -> Option<RoleKey> {
        let mut room = Room::new(need);
        let mut binding = self.roles.path(role).filter(|(key, node)| {
            room.climb_to(self, *key, node);
            !room.for_guarantees().covers(need)
        });
        binding.next().map(|(key, _)| key)
    }

    /// Chops `pool` to what quota lets the role have, and says what was cut. In the guarantee
    /// stage, `None` means that nothing here goes towards a guarantee. The caller keeps the role's
    /// [`Self::highest`] at hand, which spares most offers a walk up the tree.
    #[inline(always)]
    pub(in crate::allocator) fn chop(
        &self,
        (role, highest): (RoleKey, Option<RoleKey>),
        pool: &Resources,
        stage: Stage,
    ) -> Option<Portion> {
        debug_assert_eq!(highest, self.highest(role));
        if self.config.quotas.is_empty() || self.is_clear_of_quota((role, highest), pool.sum()) {
            return (stage == Stage::Surplus).then(|| Portion::whole(pool));
        }
        self.chop_near_quota(role, pool, stage)
    }

    #[inline(never)]
    fn chop_near_quota(&self, role: RoleKey, pool: &Resources, stage: Stage) -> Option<Portion> {
        let all_plain = pool.is_simple();
        let mut room = Room::new(pool.sum());
        let mut cut = Resources::NONE;
        for (key, node) in self.roles.path(role) {
            if !all_plain && key != role {
                // An ancestor's reservation counts towards the limits below that ancestor.
                let inherited = pool
                    .only(|entry| !entry.is_revocable() && entry.reserved_to() == Some(&node.name));
                let kept = inherited.chopped_to(&room.for_bursting);
                room.narrow(|room| *room -= kept.sum());
                cut = cut.plus(&inherited.without(&kept).0);
            }
            room.climb_to(self, key, node);
        }

        let plain = pool.plain();
        if !all_plain {
            room.narrow(|room| *room = room.lesser(&plain));
        }
        let mut allowance = self.allowance_in(&mut room, stage);
        if stage == Stage::Guarantee && allowance.guaranteed.is_empty() {
            return None;
        }
        if let Some(reserve) = self.gpu_reserve() {
            let most = plain.less(&reserve.kept_of(&plain)).plus(&allowance.guaranteed);
            allowance.keep_above(&most, &plain);
        }
        let Allowance { by_limits_and_headroom: allowed, kept_as_headroom, guaranteed } =
            &allowance;
        let guaranteed = (stage == Stage::Guarantee).then(|| Box::new(guaranteed.clone()));
        if cut.is_empty() && allowed.covers(&plain) {
            return Some(Portion { guaranteed, ..Portion::whole(pool) });
        }
        let kept = match all_plain {
            true => pool.chopped_to(allowed),
            false => pool.only(Entry::is_plain).chopped_to(allowed),
        };
        let lost = plain.less(kept.sum());
        let mut chopped = Box::new(Chopped { quota_limit: lost, quota_headroom: Quantities::NONE });
        if !kept_as_headroom.is_empty() {
            // A whole-only disk can make the loss greater than the excess. The tighter bound is blamed.
            let lost = chopped.quota_limit.clone();
            let over_limits = plain.less(allowed).less(kept_as_headroom);
            chopped.quota_limit.lower_to(&over_limits, kept_as_headroom);
            chopped.quota_headroom = lost.less(&chopped.quota_limit);
        }
        if !cut.is_empty() {
            chopped.quota_limit += cut.sum();
        }
        Some(Portion {
            resources: if all_plain {
                kept
            } else {
                kept.plus(&pool.only(|entry| !entry.is_plain()).without(&cut).0)
            },
            chopped: Some(chopped),
            guaranteed,
        })
    }

    /// For asking what would help. `freed` is the plain part of `pool` that is not free now.
    pub fn room(&self, role: RoleKey, pool: &Resources, freed: &Quantities) -> QuotaRoom {
        let chop = |stage| self.chop((role, self.highest(role)), pool, stage);
        let portion = chop(Stage::Guarantee).or_else(|| chop(Stage::Surplus));
        let (chopped, cut) = portion.map(|it| (it.resources, it.chopped)).unwrap_or_default();
        let required = self.required_headroom();
        let spare = self.totals.headroom.plus(freed).less(&required);
        let path = self.roles.path(role);
        let own = path.fold(Quantities::NONE, |own, (_, role)| own.plus(&role.unmet_guarantee()));
        let plain = pool.plain();
        let mut kept_free = plain.less(&spare.plus(&own)).only(|name| required.has(name));
        let uncounted = if plain.less(freed).has(&Name::GPUS) { freed } else { &*plain };
        if let Some(reserve) =
            self.gpu_reserve_among(&self.totals.headroom_with_gpus.plus(uncounted))
        {
            kept_free = kept_free.greater(&reserve.kept_of(&plain).less(&own));
        }
        QuotaRoom {
            by_limits: cut.map_or(pool.sum().clone(), |cut| pool.sum().less(&cut.quota_limit)),
            by_headroom: pool.sum().less(&kept_free),
            chopped,
        }
    }

    /// A quick way to tell that nothing would be cut: nobody is owed anything, and no limit is near.
    #[inline]
    fn is_clear_of_quota(
        &self,
        (role, highest): (RoleKey, Option<RoleKey>),
        wanted: &Quantities,
    ) -> bool {
        if !self.roles.guarantee_sums.owed_below.is_empty() {
            return false;
        }
        for (key, node) in self.roles.path(role) {
            if node.quota.as_ref().is_some_and(|it| !it.limits.allow_both(node.consumed(), wanted))
            {
                return false;
            } else if highest.is_none_or(|highest| highest == key) {
                break;
            }
        }
        true
    }

    /// Uses up `room`, which must have only what is plain.
    #[inline(always)]
    fn allowance_in(&self, room: &mut Room, stage: Stage) -> Allowance {
        if room.for_guarantees().is_empty() {
            return Allowance::default();
        }
        let guaranteed = match stage {
            Stage::Guarantee => room.shortfall.lesser(room.for_guarantees()),
            Stage::Surplus => Quantities::NONE,
        };
        let by_limits_and_headroom = match room.for_guarantees {
            Some(_) => room.for_bursting.greater(&guaranteed),
            None => std::mem::take(&mut room.for_bursting),
        };
        let mut allowance =
            Allowance { by_limits_and_headroom, kept_as_headroom: Quantities::NONE, guaranteed };
        let (sums, headroom) = (&self.roles.guarantee_sums, &self.totals.headroom);
        if !sums.lent_below.is_empty() {
            let not_kept = headroom.less(&sums.owed_below.less(&sums.lent_below));
            let of_kept = allowance.guaranteed.lesser(&room.kept(&not_kept));
            let of_lent = allowance.guaranteed.less(&of_kept);
            let spare = not_kept.less(&self.unbacked(&sums.lent_below.less(&of_lent), None));
            let most = spare.greater(&not_kept.lesser(&of_lent)).plus(&of_kept);
            allowance.keep_above(&most, &sums.owed_below);
        } else if !sums.owed_below.is_empty() {
            let most = headroom.less(&sums.owed_below).plus(&allowance.guaranteed);
            allowance.keep_above(&most, &sums.owed_below);
        }
        allowance
    }
}

/// What is left of a pool after chopping.
pub struct Portion {
    pub resources: Resources,
    pub chopped: Option<Box<Chopped>>,
    /// The part that goes towards a guarantee. `None` in the surplus stage.
    pub guaranteed: Option<Box<Quantities>>,
}

impl Portion {
    fn whole(pool: &Resources) -> Self {
        Self { resources: pool.clone(), chopped: None, guaranteed: None }
    }
}
