//! The documents of the routes from before the v1 API. They say "slave", and have flat resources.

mod document;
mod members;
mod summary;

use std::cmp::Reverse;

use serde::Deserialize;
use serde_json::json;

use self::document::Document;
use super::settings::usually_held;
use super::{View, check_is_no_team, replies};
use crate::allocator::{Error, Mode, Quota, Role};
use crate::mesos::scheduler::status::seconds;
use crate::mesos::{VERSION, ascii_json};

const TASKS_BY_DEFAULT: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum OldRead {
    State,
    StateSummary,
    Slaves,
    Frameworks,
    Tasks,
    Roles,
    Quota,
    Weights,
    Flags,
    Metrics,
}

/// As in Mesos, a parameter that a route does not know is ignored.
#[derive(Deserialize)]
pub struct OldQuery {
    slave_id: Option<String>,
    framework_id: Option<String>,
    task_id: Option<String>,
    /// Negative for all.
    limit: Option<i64>,
    offset: Option<usize>,
    /// Anything but `asc` is newest first.
    order: Option<String>,
}

impl OldRead {
    /// Whether its work grows with the number of agents or tasks.
    pub fn is_long(self) -> bool {
        use OldRead::*;
        matches!(self, State | StateSummary | Slaves | Frameworks | Tasks)
    }
}

impl<'a> View<'a> {
    pub fn old_reply(&'a self, read: OldRead, query: &'a OldQuery) -> Result<Vec<u8>, Error> {
        let document = match read {
            OldRead::State => self.old_state(),
            OldRead::StateSummary => self.summary(),
            OldRead::Slaves => {
                check_is_no_team(self.caller, "agents")?;
                let agents = self.agents().filter(|it| admits(&query.slave_id, it.id().as_str()));
                let slaves = agents.map(|agent| self.slave(agent).and(self.in_full(agent)));
                Document::of(json!({"recovered_slaves": []})).list("slaves", slaves)
            }
            OldRead::Frameworks => {
                self.with_frameworks(Document::of(json!({})), &query.framework_id)
            }
            OldRead::Tasks => self.page_of_tasks(query),
            OldRead::Roles => {
                Document::of(json!({})).list("roles", self.roles().map(|it| self.old_role(it)))
            }
            OldRead::Quota => json!(self.quotas()).into(),
            OldRead::Weights => json!(self.weights()).into(),
            OldRead::Flags => json!({"flags": self.flags()}).into(),
            OldRead::Metrics => {
                check_is_no_team(self.caller, "metrics")?;
                json!(self.metrics()).into()
            }
        };
        Ok(ascii_json(&document))
    }

    fn old_state(&'a self) -> Document<'a> {
        let master = &self.server.info;
        let unreachable = self.agents().filter(|agent| !agent.reachable).count();
        let is_active = |mode| mode == Mode::Active;
        let deactivated =
            self.agents().filter(|it| it.reachable && !is_active(it.spec.mode)).count();
        let head = json!({
            "version": VERSION,
            "id": master.id,
            "hostname": master.hostname,
            "pid": master.pid,
            "leader": master.pid,
            "leader_info": {"id": master.id, "pid": master.pid, "port": master.port, "hostname": master.hostname},
            "capabilities": Vec::from_iter(master.capabilities.iter().map(|it| it.r#type().name())),
            "start_time": seconds(self.server.started_at),
            "elected_time": seconds(self.server.elected_at),
            "activated_slaves": self.agents().filter(|agent| agent.is_open).count(),
            "deactivated_slaves": deactivated,
            "unreachable_slaves": unreachable,
            "flags": self.flags(),
            "recovered_slaves": [],
            "orphan_tasks": [],
        });
        let slaves = self.agents().map(|agent| self.slave(agent));
        let head = Document::of(head).and(json!(replies::build()));
        self.with_frameworks(head.list("slaves", slaves), &None)
    }

    fn page_of_tasks(&'a self, query: &OldQuery) -> Document<'a> {
        let mut tasks = Vec::from_iter(self.tasks().filter(|(task, _)| {
            admits(&query.framework_id, task.framework.as_str())
                && admits(&query.task_id, task.id.as_str())
        }));
        match query.order.as_deref() {
            Some("asc") => tasks.sort_by_key(|(task, _)| task.launched_at),
            _ => tasks.sort_by_key(|(task, _)| Reverse(task.launched_at)),
        }
        let limit = query.limit.map_or(TASKS_BY_DEFAULT, |it| it.try_into().unwrap_or(usize::MAX));
        let page = tasks.into_iter().skip(query.offset.unwrap_or(0)).take(limit);
        Document::of(json!({})).list("tasks", page.map(|task| self.old_task(task)))
    }

    fn old_role(&self, role: &Role) -> Document<'a> {
        let none = Quota::default();
        let (quota, usage) = (role.quota.as_deref().unwrap_or(&none), &role.subtree.usage);
        Document::of(json!({
            "name": role.name,
            "weight": role.weight(),
            "frameworks": Vec::from_iter(self.frameworks_in(role)),
            "quota": {"role": role.name, "guarantee": quota.guarantees, "limit": quota.limits, "consumed": role.consumed()},
            "allocated": usage.allocated,
            "offered": usage.offered(),
            "reserved": *role.reserved,
            "resources": usually_held(role),
        }))
    }
}

fn admits(wanted: &Option<String>, id: &str) -> bool {
    wanted.as_ref().is_none_or(|wanted| wanted == id)
}
