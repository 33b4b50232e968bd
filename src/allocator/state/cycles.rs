//! What a cycle reads and leaves behind, beside its offers.

use std::sync::Arc;

use crate::allocator::{AgentKey, ClusterState, Report, RoleKey, Time, Trigger, Withheld};
use crate::resources::Quantities;

impl ClusterState {
    /// The time at which the cycle's checks are made.
    pub fn now(&self) -> Time {
        self.now
    }

    /// A fork on which those checks come out as they would in a cycle at `now`.
    pub fn as_of(&self, now: Time) -> Self {
        Self { now, ..self.clone() }
    }

    pub(in crate::allocator) fn begin_cycle(&mut self, trigger: Trigger, now: Time) {
        self.now = now;
        self.weigh_usage();
        if trigger == Trigger::Tick {
            self.cycles.ticks += 1;
            self.expire_filters(now);
        }
        self.cycles.begin();
    }

    pub(in crate::allocator) fn set_withheld(&mut self, key: AgentKey, withheld: Withheld) {
        let before = self.agents[key].withheld.as_ref().map_or(&[][..], |before| &before.0);
        if before == &withheld.0[..] {
            return;
        }
        for (reason, amounts) in before {
            *self.withheld.entry(*reason).or_default() -= amounts;
        }
        for (reason, amounts) in &withheld.0 {
            *self.withheld.entry(*reason).or_default() += amounts;
        }
        for (reason, _) in before {
            if self.withheld.get(reason).is_some_and(Quantities::is_empty) {
                self.withheld.remove(reason);
            }
        }
        self.agents[key].withheld = (!withheld.0.is_empty()).then(|| Arc::new(withheld));
    }

    pub(in crate::allocator) fn note_newcomer_turn(&mut self, role: RoleKey) {
        self.roles.table[role].newcomer_turn = self.roles.productive_cycles;
    }

    /// Dates what the next command does.
    pub(in crate::allocator) fn note_time(&mut self, now: Time) {
        self.command_time = now;
        self.activity.note_time(now, self.config.version);
        self.metering.now = self.metering.now.max(now);
    }

    /// Counts `tasks`, and `cycle` as one whose offers have launched any.
    pub(in crate::allocator) fn note_launch_from(
        &mut self,
        cycle: u64,
        role: RoleKey,
        tasks: usize,
    ) {
        self.roles.table[role].counters.tasks_launched += tasks as u64;
        self.activity.counts().tasks_launched += tasks as u64;
        if cycle > self.cycles.last_productive {
            self.cycles.last_productive = cycle;
            self.roles.productive_cycles += 1;
        }
    }

    pub(in crate::allocator) fn log_cycle(&mut self, report: Arc<Report>) {
        self.cycles.push(report);
    }
}
