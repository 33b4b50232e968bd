//! Why a framework, role or agent gets or gives nothing.
//!
//! `survey` sorts each agent's resources under reason codes, and `telling` puts them into words.

mod survey;
mod telling;

use std::fmt;

use self::survey::Survey;
use self::telling::Teller;
use super::audience::{Audience, all_leaves};
use crate::allocator::{Agent, AgentId, Allocator, Error, FrameworkId, LeafKey, Reason, Time};
use crate::resources::{Quantities, RoleName};

/// What is asked about. Each part that is given narrows it; a role takes in its subroles.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    pub framework: Option<FrameworkId>,
    pub role: Option<RoleName>,
    pub agent: Option<AgentId>,
}

#[derive(Debug)]
pub struct Explanation {
    pub summary: String,
    /// Weightiest first: by the number of agents on which each is the deciding one.
    pub reasons: Vec<Cause>,
}

/// One reason code, summed over the agents that it applies to.
#[derive(Debug)]
pub struct Cause {
    pub code: Reason,
    pub agents: usize,
    pub quantities: Quantities,
    pub roles: Vec<RoleName>,
    pub frameworks: Vec<FrameworkId>,
    pub message: String,
    pub remedy: String,
}

pub fn explain(books: &Allocator, subject: &Subject, now: Time) -> Result<Explanation, Error> {
    let agents = match &subject.agent {
        Some(id) => vec![books.agent(id)?],
        None => books.agents_unordered().collect(),
    };
    explain_on(books, subject, &agents, now)
}

/// Explains as if `agents` were all that there is to offer.
pub(super) fn explain_on(
    books: &Allocator,
    subject: &Subject,
    agents: &[&Agent],
    now: Time,
) -> Result<Explanation, Error> {
    let leaves = subject.leaves(books)?;
    let audience = Audience::new(
        books,
        &books.config().policy,
        leaves.iter().copied(),
        agents.iter().copied(),
    );
    let survey = Survey::take(books, subject, &leaves, &audience, agents);
    Ok(Teller { books, subject, leaves: &leaves, audience: &audience, survey, now }.tell())
}

impl Subject {
    fn names_a_taker(&self) -> bool {
        self.framework.is_some() || self.role.is_some()
    }

    fn leaves(&self, books: &Allocator) -> Result<Vec<LeafKey>, Error> {
        let framework = self.framework.as_ref().map(|id| books.framework(id)).transpose()?;
        let role = self.role.as_ref().map(|name| books.role(name)).transpose()?;
        let tree = books.role_tree();
        Ok(match (framework, role.and_then(|role| tree.table.key(&role.name))) {
            (Some(framework), _) => (framework.leaves.iter())
                .filter(|(name, _)| role.is_none_or(|role| name.is_within(&role.name)))
                .map(|(_, leaf)| *leaf)
                .collect(),
            (None, Some(top)) => {
                tree.subtree(top).flat_map(|role| role.leaves.iter().copied()).collect()
            }
            (None, None) => all_leaves(books).collect(),
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.framework.as_ref().map(|id| ("", format!("framework \"{id}\""))),
            self.role.as_ref().map(|name| (" in ", format!("role \"{name}\""))),
            self.agent.as_ref().map(|id| (" on ", format!("agent \"{id}\""))),
        ];
        parts.into_iter().flatten().enumerate().try_for_each(|(index, (link, part))| {
            write!(f, "{}{part}", if index == 0 { "" } else { link })
        })
    }
}
