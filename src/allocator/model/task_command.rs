//! What an agent starts for a task. It can be large, so the state has only its id.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{ExecutorId, JobMember, Opaque, Period, UserName};
use crate::resources::{Invalid, quoted, refuse};

pub const DEFAULT_GRACE: Period = Period::seconds(30);

/// Its JSON is the object form of the API's `command`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskCommand {
    #[serde(flatten)]
    pub program: Program,
    #[serde(default, skip_serializing_if = "Environment::is_empty")]
    pub env: Environment,
    /// `None` is the task's own folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// `None` is the agent's default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<UserName>,
    /// From SIGTERM to SIGKILL.
    pub grace: Period,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub umask: Option<Umask>,
    /// A file, relative to `cwd`, to which both streams are appended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<WarningSignal>,
    /// A launch as Mesos's messages have it, for the agent alone. It may hold secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Opaque>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Program {
    Argv {
        argv: Vec<String>,
    },
    /// For `/bin/sh -c`.
    Shell {
        shell: String,
    },
    /// The text of a file, which is run by its `#!` line, or else by `/bin/sh`.
    Script {
        script: String,
        #[serde(default)]
        args: Vec<String>,
    },
    /// No process of its own: what runs is up to this executor.
    Executor {
        executor: ExecutorId,
    },
}

/// Its values may be secrets, so `Debug` leaves them out.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Environment(pub BTreeMap<String, String>);

/// Written in octal, as `022`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Umask(pub u16);

/// Sent `before` the time limit. Written as `USR1@5m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct WarningSignal {
    pub name: SignalName,
    pub before: Period,
}

/// By name, since numbers differ between systems.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignalName {
    Hup,
    Int,
    Quit,
    Usr1,
    Usr2,
    Term,
}

const SIGNAL_NAMES: [(SignalName, &str); 6] = [
    (SignalName::Hup, "HUP"),
    (SignalName::Int, "INT"),
    (SignalName::Quit, "QUIT"),
    (SignalName::Usr1, "USR1"),
    (SignalName::Usr2, "USR2"),
    (SignalName::Term, "TERM"),
];

impl TaskCommand {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let (text, list) = match &self.program {
            Program::Argv { argv } => (None, &argv[..]),
            Program::Shell { shell } => (Some(shell), &[][..]),
            Program::Script { script, args } => (Some(script), &args[..]),
            Program::Executor { .. } => (None, &[][..]),
        };
        let env = self.env.0.iter().flat_map(|(name, value)| [name, value]);
        let texts = env.chain(text).chain(list).chain(&self.cwd).chain(&self.output);
        let origin = self.origin.as_ref().map_or(0, |origin| origin.0.len());
        size_of::<Self>() + origin + texts.map(|it| size_of::<String>() + it.len()).sum::<usize>()
    }

    pub fn new(program: Program) -> Self {
        Self {
            program,
            env: Environment::default(),
            cwd: None,
            user: None,
            grace: DEFAULT_GRACE,
            umask: None,
            output: None,
            signal: None,
            origin: None,
        }
    }

    /// `output`, in which a member of a job has its job for `%j`, and its index for `%a`.
    pub fn output_of(&self, member: Option<&JobMember>) -> Option<String> {
        let (name, Some(member)) = (self.output.as_ref()?, member) else {
            return self.output.clone();
        };
        let index = member.index.to_string();
        let filled = |part: &str| {
            let around_job = part.split("%j").map(|piece| piece.replace("%a", &index));
            Vec::from_iter(around_job).join(member.job.as_str())
        };
        Some(Vec::from_iter(name.split("%%").map(filled)).join("%"))
    }
}

impl Environment {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl FromStr for Umask {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match u16::from_str_radix(text.trim(), 8) {
            Ok(bits @ ..=0o777) => Ok(Self(bits)),
            _ => refuse!("{} is not a umask: write it in octal, as \"022\"", quoted(text)),
        }
    }
}

impl fmt::Display for Umask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:03o}", self.0)
    }
}

impl FromStr for WarningSignal {
    type Err = Invalid;

    /// Without a time, it is sent a minute before the limit, as in Slurm.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (name, before) = text.split_once('@').unwrap_or((text, "1m"));
        let name = name.trim().to_uppercase();
        let bare = name.strip_prefix("SIG").unwrap_or(&name);
        let Some(&(name, _)) = SIGNAL_NAMES.iter().find(|(_, known)| *known == bare) else {
            let names = SIGNAL_NAMES.map(|(_, name)| name).join(", ");
            refuse!("{} names none of the signals {names}: write it like USR1@5m", quoted(text));
        };
        Ok(Self { name, before: before.parse()? })
    }
}

impl fmt::Display for WarningSignal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = SIGNAL_NAMES.iter().find(|(name, _)| *name == self.name);
        write!(f, "{}@{}", known.map_or("", |(_, name)| name), self.before)
    }
}

macro_rules! written_as_text {
    ($($type:ty),*) => {$(
        impl TryFrom<String> for $type {
            type Error = Invalid;

            fn try_from(text: String) -> Result<Self, Invalid> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    )*};
}

written_as_text!(Umask, WarningSignal);
