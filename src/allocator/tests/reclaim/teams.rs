//! Frameworks that ask for what they want, run it, and stop when they are told to.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use crate::allocator::tests::cluster::{Cluster, accept_whole, parse, replacing};
use crate::allocator::*;
use crate::resources::{Bounds, Name, RoleName};

pub const ALL_GROUNDS: [Ground; 3] = Ground::OF_CLAIMS;
pub const NO_GROUNDS: [Ground; 0] = [];
const ALL_IT_CAN_GET: u32 = 1000;

/// One framework, with one request.
#[derive(Clone)]
pub struct Team {
    pub role: RoleName,
    pub request: NewRequest,
    /// In seconds. `None` never ends by itself.
    pub runs_for: Option<Range<u64>>,
    /// How long a victim takes to stop.
    pub stops_within: Range<u64>,
    /// Whether it asks again for a task that has ended by itself. A victim always does.
    pub repeats: bool,
}

pub struct Teams {
    pub cluster: Cluster,
    pub second: u64,
    pub victims: Vec<Victim>,
    /// The seconds at which each team has started tasks.
    pub starts: BTreeMap<FrameworkId, Vec<u64>>,
    teams: BTreeMap<FrameworkId, Team>,
    /// The second at which a task ends, and whether it is a victim.
    ends: BTreeMap<(FrameworkId, TaskId), (u64, bool)>,
    rng: Rng,
}

/// It wants all the preemptible tasks of one cpu that it can get.
pub fn team(role: &str) -> Team {
    let request =
        NewRequest { preemptible: Some(true), ..NewRequest::of(parse("cpus:1"), ALL_IT_CAN_GET) };
    Team { role: parse(role), request, runs_for: None, stops_within: 0..1, repeats: true }
}

impl Team {
    pub fn wanting(mut self, count: u32, shape: &str) -> Self {
        (self.request.count, self.request.alternatives) = (count, parse(shape));
        self
    }

    pub fn running_for(self, seconds: Range<u64>) -> Self {
        Self { runs_for: Some(seconds), ..self }
    }

    pub fn once(self) -> Self {
        Self { repeats: false, ..self }
    }

    pub fn not_preemptible(self) -> Self {
        self.with(|request| request.preemptible = Some(false))
    }

    pub fn in_a_gang(self) -> Self {
        self.with(|request| request.gang = true)
    }

    pub fn with(mut self, edit: impl FnOnce(&mut NewRequest)) -> Self {
        edit(&mut self.request);
        self
    }
}

impl Teams {
    /// `claim_after` and `min_run_time` are 0.
    pub fn new(grounds: impl IntoIterator<Item = Ground>) -> Self {
        Self::on(4, "cpus:8", grounds)
    }

    pub fn on(agents: usize, resources: &str, grounds: impl IntoIterator<Item = Ground>) -> Self {
        let mut cluster = Cluster::new(Fairness::default(), "");
        (0..agents).for_each(|n| cluster.agent(&n.to_string(), resources));
        let (victims, starts, teams, ends) = Default::default();
        let mut teams =
            Self { cluster, second: 0, victims, starts, teams, ends, rng: Rng::with_seed(1) };
        teams.set(ReclaimPatch {
            claim_after: Patch::Set(Some(Period::ZERO)),
            min_run_time: Patch::Set(Period::ZERO),
            grounds: Patch::Set(grounds.into_iter().collect()),
            ..Default::default()
        });
        teams
    }

    pub fn set(&mut self, reclaim: ReclaimPatch) {
        self.cluster.give(WritePolicy(PolicyPatch { reclaim, ..Default::default() }));
    }

    pub fn claim_after(&mut self, seconds: Option<u64>) {
        let claim_after = Patch::Set(seconds.map(Period::seconds));
        self.set(ReclaimPatch { claim_after, ..Default::default() });
    }

    pub fn lend(&mut self, role: &str, guarantee: &str) {
        let guarantees = replacing(&parse(guarantee));
        let patch = QuotaPatch { guarantees, lend: Patch::Set(true), ..Default::default() };
        self.cluster.give(WriteQuota { role: parse(role), patch });
    }

    pub fn limit(&mut self, role: &str, limit: &str) {
        self.cluster.quota(role, &Bounds::default(), &parse(limit));
    }

    pub fn join(&mut self, id: &str, team: Team) {
        self.cluster.framework(id, &[team.role.as_str()]);
        self.cluster.suppress(id);
        self.teams.insert(parse(id), team);
    }

    /// With a cycle each second, and more while they have something to do.
    pub fn run(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.release_what_has_ended();
            self.ask();
            self.cycle();
            self.second += 1;
            self.cluster.now = Time(self.second * 1000);
            self.cluster.give(Advance);
        }
    }

    /// The cpus that the tasks of each role's subtree hold.
    pub fn cpus<const N: usize>(&self, roles: [&str; N]) -> [u128; N] {
        roles.map(|role| {
            let role = self.cluster.state.role(&parse(role));
            role.map_or(0, |role| role.subtree.usage.allocated.get(&Name::CPUS).units())
        })
    }

    pub fn first_start(&self, id: &str) -> Option<u64> {
        self.starts.get(&parse(id))?.first().copied()
    }

    fn release_what_has_ended(&mut self) {
        for held in self.cluster.state.stopping_tasks() {
            let Task { framework, id, .. } = &*held.task;
            let end = self.ends.entry((framework.clone(), id.clone())).or_insert((u64::MAX, false));
            if !end.1 {
                let delay = self.rng.u64(self.teams[framework].stops_within.clone());
                *end = (end.0.min(self.second + delay), true);
            }
        }
        let ended = self.ends.extract_if(.., |_, (end, _)| *end <= self.second);
        for ((framework, task), (_, is_victim)) in ended {
            let team = self.teams.get_mut(&framework).unwrap();
            team.request.count -= u32::from(!team.repeats && !is_victim);
            self.cluster.give(DeleteTask { framework, task });
        }
    }

    fn ask(&mut self) {
        for (id, Team { request, .. }) in &self.teams {
            let framework = self.cluster.state.framework(id).unwrap();
            let count = request.count.saturating_sub(framework.tasks.len() as u32);
            let asked = framework.requests.values().next().map_or(0, |it| it.spec.count);
            if count > asked && (!request.gang || framework.tasks.is_empty()) {
                let request = NewRequest { count, ..request.clone() };
                self.cluster.give(PutRequest {
                    framework: id.clone(),
                    name: parse("work"),
                    request,
                });
            }
        }
    }

    fn cycle(&mut self) {
        let policy = self.cluster.state.config().policy.clone();
        let report = self.cluster.give(Cycle { policy, trigger: Trigger::Tick });
        self.victims.extend(report.victims.iter().cloned());
        self.check_limits();
        for (framework, team) in &self.teams {
            let state = &self.cluster.state;
            let offers = state.offers_to(state.framework(framework).unwrap(), None);
            let accepts: Vec<_> = offers.map(accept_whole).collect();
            if accepts.is_empty() {
                continue;
            }
            let (declines, releases, requests) = Default::default();
            let batch =
                Batch { framework: framework.clone(), accepts, declines, releases, requests };
            let mut length = None;
            for (task, _) in self.cluster.give(batch).accepts.into_iter().flat_map(Result::unwrap) {
                if length.is_none() || !team.request.gang {
                    length = team.runs_for.clone().map(|seconds| self.rng.u64(seconds));
                }
                let end = length.map(|length| (self.second + length, false));
                self.ends.extend(end.map(|end| ((framework.clone(), task.id.clone()), end)));
                self.starts.entry(framework.clone()).or_default().push(self.second);
            }
        }
        self.cluster.state.take_journal();
    }

    fn check_limits(&self) {
        for role in self.cluster.state.roles(None) {
            let held = role.subtree.usage.allocated.plus(&role.subtree.usage.offered());
            let is_within = role.quota.as_ref().is_none_or(|quota| quota.limits.allow(&held));
            assert!(is_within, "{} is over its limit, with {held}", role.name);
        }
    }
}
