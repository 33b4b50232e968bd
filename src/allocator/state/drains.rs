//! Drains that begin, and reach their deadlines, by the clock.

use std::sync::Arc;

use crate::allocator::{
    AgentKey, AgentSpec, ClusterState, Drain, DrainStage, LogEntry, Mode, Offer, OfferOutcome,
    StopReason, TaskEvent, Time,
};

impl ClusterState {
    pub(in crate::allocator) fn advance_drains(&mut self, now: Time) {
        while let Some(&(_, key)) = self.drain_steps.get_min().filter(|(due, _)| *due <= now) {
            self.drain_steps.remove_min();
            let mut spec = AgentSpec::clone(&self.agents[key].spec);
            let Some(drain) = &mut spec.drain else { continue };
            let what = match drain.stage {
                DrainStage::Planned => {
                    drain.stage = DrainStage::Begun;
                    (spec.mode, spec.drains_itself) = (Mode::Draining, false);
                    format!("began to drain agent \"{}\"", spec.id)
                }
                DrainStage::Begun | DrainStage::PastDeadline => {
                    drain.stage = DrainStage::PastDeadline;
                    self.stop_runs_on(key)
                }
            };
            self.log(LogEntry { what, author: drain.author.clone(), reason: drain.reason.clone() });
            self.update_agent(key, Arc::new(spec), self.agents[key].total.clone(), now);
        }
    }

    /// Call it once the agent's drain is no longer `earlier`.
    pub(super) fn follow_drain(&mut self, key: AgentKey, earlier: Option<&Drain>, now: Time) {
        self.forget_drain(key, earlier);
        let agent = &self.agents[key];
        let next_step = agent.spec.drain.as_deref().and_then(Drain::next_step);
        self.drain_steps.extend(next_step.map(|due| (due, key)));
        let is_too_long = |offer: &&Offer| {
            self.request_of(offer).is_some_and(|request| !agent.spec.has_time_for(request, now))
        };
        let too_long = self.offers_on(agent).filter(is_too_long).map(|offer| offer.id.serial);
        for serial in too_long.collect::<Vec<_>>() {
            self.close_offer(serial, OfferOutcome::Rescinded);
        }
    }

    pub(super) fn forget_drain(&mut self, key: AgentKey, drain: Option<&Drain>) {
        if let Some(due) = drain.and_then(Drain::next_step) {
            self.drain_steps.remove(&(due, key));
        }
    }

    /// A task without a command is only reported: its process may be running. Returns the log's line.
    fn stop_runs_on(&mut self, key: AgentKey) -> String {
        let agent = self.agents[key].clone();
        let runs: Vec<_> = agent.tasks.iter().filter(|held| held.task.run.is_some()).collect();
        let stop = match agent.spec.drain.as_ref().and_then(|drain| drain.longest_grace) {
            Some(most) => TaskEvent::StopWithin(StopReason::Drained, most),
            None => TaskEvent::Stop(StopReason::Drained),
        };
        for held in &runs {
            self.advance_task(held, agent.task_state(), &stop);
        }
        format!(
            "the drain of agent \"{}\" reached its deadline: stopped {} task(s), and left {} that \
             it does not run",
            agent.id(),
            runs.len(),
            agent.tasks.len() - runs.len()
        )
    }
}
