//! Starting tasks, and carrying out what [`Task::after`] says becomes of them.

use std::sync::Arc;

use super::accounts::{Posting, Sign};
use crate::allocator::{
    AgentKey, ClusterState, Error, Event, Fate, FrameworkKey, LeafKey, Record, TASK_RETENTION,
    Task, TaskEvent, TaskId, TaskState, Time, TrackedTask,
};

impl ClusterState {
    pub(in crate::allocator) fn start_task(&mut self, task: Arc<Task>, place: (AgentKey, LeafKey)) {
        let (agent, leaf) = place;
        let framework = self.leaves[leaf].framework;
        let held = TrackedTask { task: task.clone(), place: Some(place) };
        self.transfer(Posting::of_task(Sign::Plus, &task), place, |state| {
            state.agents[agent].tasks.insert(held.clone());
            state.frameworks[framework].tasks.insert(task.id.clone(), held.clone());
        });
        self.list_task(Sign::Plus, &held);
        self.task_count += 1;
        self.track_run(&task, agent, framework);
        self.meter_task(Sign::Plus, &task);
        self.runs.executors.note_change(&task);
        self.forget_decliners(agent);
        self.mark_agent(agent);
        self.journal.records.push(Record::Task(
            task.framework.clone(),
            task.id.clone(),
            Some(task),
        ));
    }

    pub(in crate::allocator) fn change_task(
        &mut self,
        framework: FrameworkKey,
        id: &TaskId,
        event: TaskEvent,
    ) -> Result<(), Error> {
        let held = self.frameworks[framework].task(id)?.clone();
        self.advance_task(&held, self.task_state(&held), &event);
        Ok(())
    }

    /// Every change in a task's life passes through here.
    pub(super) fn advance_task(&mut self, held: &TrackedTask, from: TaskState, event: &TaskEvent) {
        let task = &held.task;
        let owner = held.place.map(|(_, leaf)| self.leaves[leaf].framework);
        let Some(framework) = owner.or_else(|| self.frameworks.key(&task.framework)) else {
            return;
        };
        let with = |run: Option<_>, lost_at| {
            Arc::new(Task { run: run.map(Box::new), lost_at, ..Task::clone(task) })
        };
        let fate = task.after(from, event);
        self.queue_updates(framework, (task, from), event, &fate);
        let news = match fate {
            Fate::Unchanged => None,
            Fate::Becomes(to) => Some(Event::TaskChanged(task.clone(), to)),
            Fate::Preempted(preemption) => {
                let preemption = Some(Box::new(preemption));
                let task = Arc::new(Task { preemption, ..Task::clone(task) });
                self.update_task(framework, held, task.clone());
                Some(Event::TaskChanged(task.clone(), task.state_on(from)))
            }
            Fate::Runs(run) => {
                let is_news = task.run.as_ref().is_some_and(|was| was.phase() != run.phase());
                let task = with(Some(run), None);
                self.update_task(framework, held, task.clone());
                is_news.then(|| Event::TaskChanged(task.clone(), task.state_on(from)))
            }
            Fate::Ends(now, run) => {
                let ended = with(Some(run), None);
                self.remove_task(framework, held);
                self.end_run(&ended, now);
                Some(Event::TaskChanged(ended, TaskState::Ended))
            }
            Fate::Lost(now, run) => {
                let lost = with(run, Some(now));
                self.remove_task(framework, held);
                self.end_run(&lost, now);
                // It stays listed so that its framework finds out. A job has been told already.
                let is_member = lost.run.as_ref().is_some_and(|run| run.member.is_some());
                if !is_member && !self.frameworks[framework].spec.is_deleted {
                    self.list_lost_task(framework, lost.clone(), now);
                }
                Some(Event::TaskChanged(lost, TaskState::Lost))
            }
            Fate::Gone => {
                self.remove_task(framework, held);
                self.forget_ended_task(task);
                (*event == TaskEvent::Deleted).then(|| Event::Released(task.id.clone()))
            }
        };
        self.journal.events.extend(news.map(|news| (task.framework.clone(), news)));
        self.prune_framework(framework);
    }

    fn remove_task(&mut self, framework: FrameworkKey, held: &TrackedTask) {
        let task = &held.task;
        if let Some(place @ (agent, leaf)) = held.place {
            let posting = Posting::of_task(Sign::Minus, task);
            self.transfer(posting, place, |state| {
                state.agents[agent].tasks.remove(held);
            });
            self.list_task(Sign::Minus, held);
            self.untrack_run(task, agent);
            self.meter_task(Sign::Minus, task);
            self.forget_decliners(agent);
            self.prune_leaf(leaf);
            self.mark_agent(agent);
        }
        if let Some(lost_at) = task.lost_at {
            self.lost_tasks.remove(&(lost_at + TASK_RETENTION, framework, task.id.clone()));
            let on_agent = self.lost_on.entry(task.agent.clone()).or_default();
            on_agent.remove(held);
            if on_agent.is_empty() {
                self.lost_on.remove(&task.agent);
            }
        }
        self.frameworks[framework].tasks.remove(&task.id);
        self.task_count -= 1;
        self.journal.records.push(Record::Task(task.framework.clone(), task.id.clone(), None));
    }

    pub(super) fn list_lost_task(
        &mut self,
        framework: FrameworkKey,
        task: Arc<Task>,
        lost_at: Time,
    ) {
        self.lost_tasks.insert((lost_at + TASK_RETENTION, framework, task.id.clone()));
        let held = TrackedTask { task: task.clone(), place: None };
        self.lost_on.entry(task.agent.clone()).or_default().insert(held.clone());
        self.frameworks[framework].tasks.insert(task.id.clone(), held);
        self.task_count += 1;
        self.journal.records.push(Record::Task(
            task.framework.clone(),
            task.id.clone(),
            Some(task),
        ));
    }
}
