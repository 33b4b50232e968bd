//! Claims, gangs, lending and preemption keep to their rules, whatever else happens.

use std::collections::{BTreeMap, BTreeSet};

use super::generator::Generator;
use super::step::Step;
use crate::allocator::tests::cluster::{accept_whole, parse, replacing};
use crate::allocator::*;
use crate::resources::Quantities;

impl Generator<'_> {
    /// It keeps the cluster full, with requests waiting.
    pub fn step_with_claims(&mut self) -> Step {
        let (state, framework) = (self.state, self.name::<FrameworkId>("f", 5));
        let command: Option<Command> = match self.rng.u8(..100) {
            _ if state.config().trial.is_some() && self.one_in(4) => Some(ConfirmTrial.into()),
            0 => Some(WritePolicy(self.reclaim_policy()).into()),
            _ if state.config().policy.reclaim == ReclaimPolicy::default() => {
                Some(WritePolicy(self.reclaim_policy()).into())
            }
            1..3 => Some(self.lending().into()),
            3 => {
                let patch =
                    RolePatch { preemptible: self.patch(2, |_| true), ..Default::default() };
                Some(WriteRole { role: self.role(), patch }.into())
            }
            4..7 => {
                let resources = Patch::Set(parse("cpus:4;mem:512"));
                let patch = AgentPatch { resources, mode: Patch::Reset, ..Default::default() };
                Some(WriteAgent { agent: self.name("m", 5), patch }.into())
            }
            7..10 => {
                let roles = Patch::Set(vec![self.role()]);
                let patch =
                    FrameworkPatch { suppressed: roles.clone(), roles, ..Default::default() };
                Some(WriteFramework { framework, patch, is_registration: true }.into())
            }
            10..25 => {
                let request = self.request_with_terms(&framework);
                Some(PutRequest { framework, name: self.name("r", 2), request }.into())
            }
            25..50 => self.accept_requested(),
            50..56 => self.any(state.stopping_tasks()).map(|TrackedTask { task, .. }| {
                DeleteTask { framework: task.framework.clone(), task: task.id.clone() }.into()
            }),
            56..64 => return Step::Wait(Period::millis(self.rng.u64(..2000))),
            64..78 => Some(RunCycle.into()),
            _ => None,
        };
        match command {
            Some(command) => Step::Give(command, Context { force: true, ..Context::default() }),
            None => self.step_with_jobs(),
        }
    }

    fn reclaim_policy(&mut self) -> PolicyPatch {
        let grounds = Ground::OF_CLAIMS.into_iter().filter(|_| !self.one_in(4)).collect();
        let reclaim = ReclaimPatch {
            claim_after: Patch::Set(Some(Period::seconds(self.rng.u64(..2)))),
            claim_timeout: Patch::Set(Period::seconds(self.rng.u64(5..60))),
            grounds: Patch::Set(grounds),
            grace: Patch::Set(Period::seconds(self.rng.u64(1..5))),
            min_run_time: Patch::Set(Period::seconds(self.rng.u64(..3))),
        };
        PolicyPatch { reclaim, ..PolicyPatch::default() }
    }

    fn lending(&mut self) -> WriteQuota {
        let guarantees = replacing(&parse(&format!("cpus:{}", self.rng.u8(1..8))));
        let patch =
            QuotaPatch { guarantees, lend: Patch::Set(!self.one_in(4)), ..Default::default() };
        WriteQuota { role: self.role(), patch }
    }

    fn request_with_terms(&mut self, framework: &FrameworkId) -> NewRequest {
        let shape = self.one_of(&["cpus:1", "cpus:1", "cpus:2;mem:128", "cpus:4", "cpus:3|cpus:2"]);
        let gang = self.one_in(4);
        NewRequest {
            role: Some(self.role_of(framework)),
            time_limit: (!self.one_in(4)).then(|| Period::seconds(self.rng.u64(1..7).pow(2))),
            preemptible: Some(!self.one_in(4)),
            priority: Priority(self.rng.i32(0..3)),
            gang,
            same_attribute: (gang && self.one_in(4)).then(|| "hostname".into()),
            ..NewRequest::of(shape, self.rng.u32(1..if gang { 4 } else { 8 }))
        }
    }

    /// All the offers of a framework's requests, but sometimes for one.
    fn accept_requested(&mut self) -> Option<Command> {
        let state = self.state;
        let first = self.any(state.offers(None).filter(|offer| offer.request.is_some()))?;
        let framework = state.framework_at(state.leaf_at(first.leaf).framework);
        let offers = state.offers_to(framework, None).filter(|offer| offer.request.is_some());
        let accepts = offers.skip(usize::from(self.one_in(8))).map(accept_whole).collect();
        let (framework, (declines, releases, requests)) =
            (framework.id().clone(), Default::default());
        match self.one_in(10) {
            true => Some(AcceptOffers { framework, accept: accept_whole(first) }.into()),
            false => Some(Batch { framework, accepts, declines, releases, requests }.into()),
        }
    }
}

/// What is counted and listed of claims and loans equals a recount.
pub fn audit(state: &ClusterState) {
    for agent in state.agents(None) {
        let parts = agent.claim_parts().iter().map(|part| (part.rank, part.need.clone()));
        let claims = state.claims().filter_map(|PlacedClaim { claim, .. }| {
            let members = claim.agents.iter().filter(|id| *id == agent.id()).count() as u32;
            (members > 0).then(|| (claim.rank(), claim.shape.repeated(members)))
        });
        assert!(parts.eq(claims), "{}", agent.id());
    }
    let requests =
        state.owners().flat_map(|owner| owner.requests.iter().map(move |it| (owner, it)));
    for (owner, (name, request)) in requests {
        let claims = state.claims().map(|placed| &placed.claim);
        let own = claims.filter(|it| (&it.framework, &it.request) == (owner.id(), name));
        assert_eq!(request.claimed, own.map(|claim| claim.members()).sum::<u32>(), "{name}");
        assert!(request.claimed <= request.outstanding(), "{name} claims more than it wants");
    }
    let stopping = state.agents(None).flat_map(|it| &it.tasks).filter(|it| it.task.is_stopping());
    assert_eq!(BTreeSet::from_iter(stopping), state.stopping_tasks().collect());
    let tree = state.role_tree();
    if tree.loans.are_possible() {
        assert_eq!(*tree.loans.backing_within(None), backing_from(state, &tree.top));
    }
}

/// The preemptible work by which `roles` are over their guarantees.
fn backing_from(state: &ClusterState, roles: &[RoleKey]) -> Quantities {
    roles.iter().fold(Quantities::NONE, |sum, &key| {
        let (role, is_preemptible) = (state.role_at(key), state.role_tree().is_preemptible(key));
        let mut within = backing_from(state, &role.children);
        let tasks = state.agents(None).filter(|agent| agent.is_open).flat_map(|agent| &agent.tasks);
        let tasks = tasks.map(|held| &held.task).filter(|task| task.role == role.name);
        let tasks = tasks.filter(|task| task.can_be_preempted(|| is_preemptible));
        tasks.for_each(|task| within += &task.resources.plain());
        let offers = state.offers(None).filter(|offer| state.leaf_at(offer.leaf).role == key);
        let offers = offers.filter(|offer| offer.terms.preemptible || is_preemptible);
        offers.for_each(|offer| within += &offer.resources.plain());
        within.lower_to(&role.over_guarantee(), role.guarantee());
        sum.plus(&within)
    })
}

pub fn check(
    (before, after): (&ClusterState, &ClusterState),
    now: Time,
    seen: &mut BTreeSet<String>,
) {
    let mut gangs = BTreeMap::<GangId, (u32, u32)>::new();
    for gang in after.offers(None).filter_map(|offer| offer.terms.gang) {
        gangs.entry(gang.id).or_insert((gang.size, 0)).1 += 1;
    }
    assert!(gangs.values().all(|(size, open)| size == open), "a gang has part of its offers");
    for TrackedTask { task, place } in after.agents(None).flat_map(|agent| &agent.tasks) {
        let owner = before.owner(&task.framework).ok();
        let earlier = owner.and_then(|owner| owner.tasks.get(&task.id)).map(|held| &held.task);
        let earlier =
            earlier.filter(|it| it.launched_at == task.launched_at && it.terms == task.terms);
        if let (None, Some(gang)) = (earlier, task.terms.gang) {
            let members = after.tasks_of_gang(gang.id).count();
            assert!(members >= gang.size as usize, "gang {} started in part", gang.id);
            seen.insert("gang".into());
        }
        match (earlier.and_then(|it| it.preemption.as_ref()), &task.preemption) {
            (None, Some(preemption)) if place.is_some() => {
                check_victim((before, after), task, preemption.ground, now);
                seen.insert(preemption.ground.to_string());
            }
            (was, is) => assert_eq!(was, is.as_ref(), "the preemption of {} changed", task.id),
        }
        seen.extend(task.terms.is_backfilled.then(|| "backfill".into()));
    }
    seen.extend(after.claims().any(|it| it.claim.ground().is_none()).then(|| "hold".into()));
}

fn check_victim(
    (before, after): (&ClusterState, &ClusterState),
    task: &Task,
    ground: Ground,
    now: Time,
) {
    let (id, policy) = (&task.id, &before.config().policy.reclaim);
    if ground == Ground::TimeLimit {
        let limit = task.terms.time_limit.filter(|_| task.terms.is_backfilled);
        return assert!(limit.is_some_and(|it| task.launched_at + it < now), "{id} had time left");
    }
    assert!(policy.grounds.contains(&ground), "{id} was taken on a ground that is off");
    assert!(before.is_preemptible(task), "{id} is not preemptible");
    assert!(task.launched_at + policy.min_run_time <= now, "{id} is too young");
    assert!(after.agent(&task.agent).unwrap().reachable, "{id} is unreachable");
    let mut peers = task.terms.gang.into_iter().flat_map(|gang| after.tasks_of_gang(gang.id));
    assert!(peers.all(|peer| peer.task.is_stopping()), "the gang of {id} was taken in part");
}
