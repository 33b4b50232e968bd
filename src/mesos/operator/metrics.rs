//! Metrics, under the names that a master gives them.

use std::collections::BTreeMap;

use super::View;
use super::settings::USUAL;
use super::tasks::Stage;
use crate::allocator::RunReason::{self, *};
use crate::allocator::{Agent, Phase};

type Metrics = Vec<(String, f64)>;

impl View<'_> {
    pub(super) fn metrics(&self) -> BTreeMap<String, f64> {
        let (state, server) = (self.state, self.server);
        let cycle = state.cycles().newest_first().next();
        let plain = [
            ("master/elected", 1.0),
            ("master/uptime_secs", server.now.since(server.started_at).duration().as_secs_f64()),
            ("master/outstanding_offers", state.offer_count() as f64),
            ("allocator/mesos/allocation_runs", cycle.map_or(0.0, |it| it.cycle as f64)),
            (
                "allocator/mesos/allocation_run_ms",
                cycle.map_or(0.0, |it| it.duration.as_secs_f64() * 1e3),
            ),
            ("allocator/mesos/event_queue_dispatches", server.queued_writes as f64),
        ];
        let counts = self.member_counts().into_iter().chain(self.task_counts());
        (plain.into_iter().map(|(name, value)| (name.into(), value)))
            .chain(counts.map(|(name, count)| (format!("master/{name}"), count as f64)))
            .chain(self.resource_metrics())
            .chain(self.role_metrics())
            .collect()
    }

    fn member_counts(&self) -> [(&'static str, u64); 9] {
        let agents = |is: fn(&Agent) -> bool| {
            self.state.agents_unordered().filter(|it| is(it)).count() as u64
        };
        let unreachable = agents(|agent| !agent.reachable);
        let connected = self.frameworks().filter(|framework| framework.reachable).count() as u64;
        let disconnected = self.state.framework_count() as u64 - connected;
        [
            ("slaves_active", agents(|agent| agent.is_open)),
            ("slaves_inactive", agents(|agent| !agent.is_open)),
            ("slaves_connected", self.state.agent_count() as u64 - unreachable),
            ("slaves_disconnected", unreachable),
            ("slaves_unreachable", unreachable),
            ("frameworks_active", connected),
            ("frameworks_inactive", disconnected),
            ("frameworks_connected", connected),
            ("frameworks_disconnected", disconnected),
        ]
    }

    /// The ends are counted since the server started.
    fn task_counts(&self) -> [(&'static str, u64); 10] {
        let (mut staging, mut running, mut killing, mut unreachable) = (0, 0, 0, 0);
        for (task, state) in self.tasks() {
            match (Stage::of(state), task.run.as_ref().map(|run| run.phase())) {
                (Stage::Live, Some(Phase::Starting)) => staging += 1,
                (Stage::Live, Some(Phase::Stopping)) => killing += 1,
                (Stage::Live, _) => running += 1,
                (Stage::Unreachable, _) => unreachable += 1,
                (Stage::Completed, _) => {}
            }
        }
        let ended = |why: &[RunReason]| why.iter().map(|it| self.state.runs_ended(Some(*it))).sum();
        [
            ("tasks_staging", staging),
            ("tasks_starting", 0),
            ("tasks_running", running),
            ("tasks_killing", killing),
            ("tasks_unreachable", unreachable),
            ("tasks_finished", self.state.runs_ended(None)),
            ("tasks_failed", ended(&[Exited, Signalled, CannotStart, OutOfMemory, TimeLimit])),
            ("tasks_killed", ended(&[Cancelled, Drained])),
            ("tasks_lost", ended(&[AgentLost, HostRestarted, Preempted])),
            ("tasks_error", self.server.refused_tasks),
        ]
    }

    fn resource_metrics(&self) -> Metrics {
        let (totals, mut metrics) = (self.state.totals(), Metrics::new());
        for name in &USUAL {
            let (total, used) =
                (totals.total.get(name).to_f64(), totals.usage.allocated.get(name).to_f64());
            let held = totals.usage.held.get(name).to_f64();
            metrics.extend([
                (format!("master/{name}_total"), total),
                (format!("master/{name}_used"), used),
                (format!("master/{name}_percent"), if total > 0.0 { used / total } else { 0.0 }),
                (format!("allocator/mesos/resources/{name}/total"), total),
                (format!("allocator/mesos/resources/{name}/offered_or_allocated"), held),
            ]);
        }
        metrics
    }

    fn role_metrics(&self) -> Metrics {
        let mut metrics = Metrics::new();
        for role in self.roles() {
            let share = self.state.share_of(role);
            metrics.push((format!("allocator/mesos/roles/{}/shares/dominant", role.name), share));
            let Some(quota) = &role.quota else { continue };
            let held = &role.subtree.usage.held;
            for (kind, bounds) in [("guarantee", &quota.guarantees), ("limit", &quota.limits)] {
                for (name, amount) in bounds.iter() {
                    let stem =
                        format!("allocator/mesos/quota/roles/{}/resources/{name}", role.name);
                    metrics.push((format!("{stem}/{kind}"), amount.to_f64()));
                    metrics.push((format!("{stem}/offered_or_allocated"), held.get(name).to_f64()));
                }
            }
        }
        metrics
    }
}
