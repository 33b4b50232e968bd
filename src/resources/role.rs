//! Role names.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Invalid, quoted, refuse};
use crate::limits;

/// `*`, or a path in the role tree such as `eng/ml`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct RoleName(SmolStr);

impl RoleName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is `*`, to which nothing can be reserved.
    pub fn is_default(&self) -> bool {
        &*self.0 == "*"
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once('/').map(|(parent, _)| Self(parent.into()))
    }

    pub fn last_component(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, last)| last)
    }

    /// Whether this role is `ancestor` or descends from it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        self.0
            .strip_prefix(&*ancestor.0)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl FromStr for RoleName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        limits::NAME_BYTES.check(text.len())?;
        limits::ROLE_DEPTH.check(text.split('/').count())?;
        for part in text.split('/').filter(|_| text != "*") {
            let fault = match part {
                "" => "be empty",
                "." | ".." | "*" => "be \".\", \"..\" or \"*\"",
                _ if part.starts_with('-') => "begin with \"-\"",
                _ if part.chars().any(|c| c == ' ' || c.is_control()) => {
                    "hold spaces or control characters"
                }
                _ => continue,
            };
            refuse!("{} is not a role name like eng/ml: no part of it may {fault}", quoted(text));
        }
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for RoleName {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl fmt::Display for RoleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for RoleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
