//! Change documents: many edits, applied whole or not at all.

use super::{Adoption, AgentPatch, FrameworkPatch, PolicyPatch, QuotaPatch, RolePatch};
use crate::allocator::{AgentId, Allocator, Error, ErrorKind, FrameworkId, Time, Version};
use crate::limits;
use crate::resources::{Name, RoleName};

/// `None` deletes. Deleting what is not there is no error.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub policy: PolicyPatch,
    pub roles: Vec<(RoleName, Option<RolePatch>)>,
    pub quotas: Vec<(RoleName, Option<QuotaPatch>)>,
    pub agents: Vec<(AgentId, Option<AgentPatch>)>,
    pub frameworks: Vec<(FrameworkId, Option<FrameworkPatch>)>,
    pub tasks: Vec<Adoption>,
}

/// Who makes a change, why, and on what terms.
#[derive(Clone, Debug, Default)]
pub struct Context {
    pub author: Option<String>,
    pub reason: Option<String>,
    pub force: bool,
    /// The change is refused unless the configuration is at one of these versions.
    pub if_version: Option<Vec<Version>>,
}

#[derive(Clone, Debug)]
pub struct Applied {
    pub version: Version,
    pub warnings: Vec<String>,
}

/// One change under way.
pub(super) struct Edit<'a> {
    pub context: &'a Context,
    pub now: Time,
    pub warnings: Vec<String>,
    /// Resource names that the change speaks of, to be compared with what agents have.
    pub names: Vec<Name>,
}

impl Edit<'_> {
    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < limits::WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// A risky change is refused, or if it is forced, warned of.
    pub fn needs_force(
        &mut self,
        code: &'static str,
        risk: String,
        cure: &str,
    ) -> Result<(), Error> {
        if !self.context.force {
            return Err(Error::conflict(
                code,
                format!("{risk}: {cure}, or repeat with ?force=true"),
            ));
        }
        self.warn(format!("This needs force: {risk}."));
        Ok(())
    }
}

impl Allocator {
    pub fn apply(
        &mut self,
        change: Change,
        context: &Context,
        now: Time,
    ) -> Result<Applied, Error> {
        // Before any is made, as each may bring a line of ancestors with it.
        let roles = change.roles.iter().filter(|(_, patch)| patch.is_some()).count();
        let quotas = change.quotas.iter().filter(|(_, patch)| patch.is_some()).count();
        limits::ROLES.check(roles.max(quotas)).map_err(Error::over_limit)?;
        self.edit(context, now, |books, edit| {
            for (id, patch) in change.frameworks {
                books
                    .patch_framework(&id, patch, edit)
                    .map_err(|error| error.within(format!("frameworks.{id}")))?;
            }
            for (id, patch) in change.agents {
                books
                    .patch_agent(&id, patch, edit)
                    .map_err(|error| error.within(format!("agents.{id}")))?;
            }
            for (index, task) in change.tasks.into_iter().enumerate() {
                books
                    .adopt_task(task, edit)
                    .map_err(|error| error.within(format!("tasks[{index}]")))?;
            }
            let wanted = books.patched_config(change.policy, change.roles, change.quotas)?;
            books.reconfigure(wanted, edit)
        })
    }

    /// Applies the first change to an empty store. Its result is version 1.
    pub fn seed(&mut self, change: Change, context: &Context, now: Time) -> Result<Applied, Error> {
        self.atomically(|books| {
            books.config.version = Version(0);
            let applied = books.apply(change, context, now)?;
            if applied.version == Version(0) {
                books.record_revision(Default::default(), Default::default(), context, now);
            }
            Ok(Applied { version: books.config.version, ..applied })
        })
    }

    pub(super) fn edit(
        &mut self,
        context: &Context,
        now: Time,
        steps: impl FnOnce(&mut Self, &mut Edit) -> Result<(), Error>,
    ) -> Result<Applied, Error> {
        let version = self.config.version;
        if context.if_version.as_ref().is_some_and(|expected| !expected.contains(&version)) {
            let detail = format!(
                "the configuration is now at version {version}: read it again, and redo the change"
            );
            return Err(Error::new(ErrorKind::Stale, "stale_version", detail));
        }
        self.atomically(|books| {
            let mut edit = Edit { context, now, warnings: Vec::new(), names: Vec::new() };
            steps(books, &mut edit)?;
            books.check_counts()?;
            for name in std::mem::take(&mut edit.names) {
                edit.warnings.extend(
                    books.warning_about(&name).filter(|warning| !edit.warnings.contains(warning)),
                );
                edit.warnings.truncate(limits::WARNINGS);
            }
            Ok(Applied { version: books.config.version, warnings: edit.warnings })
        })
    }

    /// A name that no agent has is likely a typo. Before there are agents, only odd names are.
    pub fn warning_about(&self, name: &Name) -> Option<String> {
        let excused = self.agents.len() == 0 && name.slot().is_some();
        (!excused && !self.totals.total.has(name))
            .then(|| format!("No agent has a resource named \"{name}\"."))
    }

    pub(super) fn check_counts(&self) -> Result<(), Error> {
        let counts = [
            (limits::AGENTS, self.agents.len()),
            (limits::FRAMEWORKS, self.frameworks.len()),
            (limits::ROLES, self.roles.table.len()),
            (limits::SUBSCRIPTIONS, self.leaves.len()),
            (limits::TASKS, self.task_count),
            (limits::RESOURCE_NAMES, self.totals.total.names().count()),
            (limits::RESOURCE_NAMES, self.roles.dues.promised_below.names().count()),
        ];
        counts
            .into_iter()
            .try_for_each(|(limit, count)| limit.check(count))
            .map_err(Error::over_limit)
    }
}
