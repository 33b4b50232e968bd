//! Which agents a framework wants offers from.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::AgentSpec;
use crate::limits;
use crate::resources::{Invalid, refuse};

/// Alternatives, each of which is a list of constraints that must all hold. With none, any agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Constraints(Arc<[Vec<Constraint>]>);

#[derive(Clone, Debug, Serialize)]
pub struct Constraint {
    attribute: String,
    op: Comparison,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip)]
    pattern: Option<Regex>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Comparison {
    Equals,
    NotEquals,
    Matches,
    NotMatches,
    Exists,
    NotExists,
}

impl Constraints {
    pub fn new(alternatives: Vec<Vec<Constraint>>) -> Result<Self, Invalid> {
        limits::ALTERNATIVES.check(alternatives.len())?;
        for alternative in &alternatives {
            limits::CONSTRAINTS.check(alternative.len())?;
            if alternative.is_empty() {
                refuse!(
                    "an alternative needs a constraint; to allow any agent, use the empty list []"
                );
            }
        }
        Ok(Self(alternatives.into()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn alternatives(&self) -> &[Vec<Constraint>] {
        &self.0
    }

    pub fn allow(&self, agent: &AgentSpec) -> bool {
        self.is_empty() || self.0.iter().any(|all| all.iter().all(|one| one.holds(agent)))
    }
}

impl Constraint {
    pub fn new(attribute: String, op: Comparison, value: Option<String>) -> Result<Self, Invalid> {
        limits::NAME_BYTES.check(attribute.len())?;
        limits::TEXT_BYTES.check(value.as_ref().map_or(0, String::len))?;
        let pattern = match (op, &value) {
            _ if attribute.is_empty() => {
                refuse!("a constraint needs an attribute, such as \"rack\"")
            }
            (Comparison::Exists | Comparison::NotExists, None) => None,
            (Comparison::Exists | Comparison::NotExists, Some(_)) => {
                refuse!("exists and not_exists take no value: leave it out, or use equals")
            }
            (_, None) => refuse!("this op needs a \"value\" to compare with"),
            (Comparison::Matches | Comparison::NotMatches, Some(text)) => Some(whole_match(text)?),
            (Comparison::Equals | Comparison::NotEquals, Some(_)) => None,
        };
        Ok(Self { attribute, op, value, pattern })
    }

    pub fn parts(&self) -> (&str, Comparison, Option<&str>) {
        (&self.attribute, self.op, self.value.as_deref())
    }

    fn holds(&self, agent: &AgentSpec) -> bool {
        let found = agent.attribute(&self.attribute);
        let matches =
            || found.zip(self.pattern.as_ref()).is_some_and(|(text, re)| re.is_match(text));
        match self.op {
            Comparison::Equals => found == self.value.as_deref(),
            Comparison::NotEquals => found != self.value.as_deref(),
            Comparison::Matches => matches(),
            Comparison::NotMatches => !matches(),
            Comparison::Exists => found.is_some(),
            Comparison::NotExists => found.is_none(),
        }
    }
}

fn whole_match(pattern: &str) -> Result<Regex, Invalid> {
    limits::REGEX_BYTES.check(pattern.len())?;
    let build = |text: &str| {
        let size = limits::COMPILED_REGEX_BYTES;
        RegexBuilder::new(text).size_limit(size).dfa_size_limit(size).build()
    };
    // Alone first, so that a stray ")" cannot break out of the anchors.
    let anchored = build(pattern).and_then(|_| build(&format!("^(?:{pattern})$")));
    anchored
        .map_err(|error| Invalid(format!("correct or simplify this regular expression: {error}")))
}

impl PartialEq for Constraint {
    fn eq(&self, other: &Self) -> bool {
        self.parts() == other.parts()
    }
}

impl Eq for Constraint {}

impl std::hash::Hash for Constraint {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.parts().hash(state);
    }
}
