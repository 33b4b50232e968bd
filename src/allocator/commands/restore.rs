//! Rebuilding the books from stored records.

use std::sync::Arc;

use crate::allocator::{Allocator, Error, Record, Task, Time};

impl Allocator {
    /// Takes in one stored record. Agents and frameworks must come before their requests and
    /// tasks, and revisions oldest first. Nothing is checked against today's limits or quotas.
    pub fn restore(&mut self, record: Record, now: Time) -> Result<(), Error> {
        match record {
            Record::Policy(version, policy) => {
                (self.config.version, self.config.policy) = (version, policy)
            }
            Record::Role(name, settings) => self.set_role(&name, settings),
            Record::Quota(name, quota) => self.set_quota(&name, quota),
            Record::Revision(_, revision) => self.history.extend(revision),
            Record::Agent(_, Some((spec, total))) => self.add_agent(spec, total, now),
            Record::Framework(_, Some(spec)) => self.add_framework(spec, now),
            Record::Request(framework, name, Some(spec)) => {
                let key = self.framework_key(&framework)?;
                self.set_request(key, &name, spec);
            }
            Record::Task(_, _, Some(task)) => self.restore_task(task)?,
            Record::Agent(_, None)
            | Record::Framework(_, None)
            | Record::Request(.., None)
            | Record::Task(.., None) => {}
        }
        self.journal.records.clear();
        self.agenda.add_everything();
        Ok(())
    }

    fn restore_task(&mut self, mut task: Arc<Task>) -> Result<(), Error> {
        let framework = self.framework_key(&task.framework)?;
        if let Some(lost_at) = task.lost_at {
            self.list_lost_task(framework, task, lost_at);
            return Ok(());
        }
        let agent = self.agent_key(&task.agent)?;
        let leaf = self.ensure_leaf(framework, &task.role);
        // One copy of each name, rather than one for each task.
        let named = Arc::make_mut(&mut task);
        named.framework = self.frameworks[framework].id().clone();
        named.agent = self.agents[agent].id().clone();
        named.role = self.roles.table[self.leaves[leaf].role].name.clone();
        self.start_task(task, (agent, leaf));
        Ok(())
    }
}
