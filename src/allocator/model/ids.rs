//! Ids that clients choose, ids that offerd issues, and keys that never leave the process.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};
// Short ids are held in place, so that comparing or copying one follows no pointer.
use smol_str::SmolStr;

use super::{Agent, Framework, Leaf, Role};
use crate::allocator::table::Key;
use crate::limits;
use crate::resources::{Invalid, quoted, refuse};

pub type AgentKey = Key<Agent>;
pub type FrameworkKey = Key<Framework>;
pub type LeafKey = Key<Leaf>;
pub type RoleKey = Key<Role>;

fn check_id(text: &str) -> Result<(), Invalid> {
    limits::NAME_BYTES.check(text.len())?;
    let forbidden = |c: char| c.is_control() || c == '/' || c == '\\';
    if matches!(text, "" | "." | "..") || text.contains(forbidden) {
        refuse!(
            "{} is not an id: use 1 to 255 bytes without slashes or control characters, and not \
             \".\" or \"..\"",
            quoted(text)
        );
    }
    Ok(())
}

macro_rules! client_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(SmolStr);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                check_id(text).map(|()| Self(text.into()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = Invalid;

            fn try_from(text: String) -> Result<Self, Invalid> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}

client_id!(AgentId);
client_id!(FrameworkId);
client_id!(
    /// Unique within its framework.
    TaskId
);
client_id!(
    /// Unique within its framework.
    RequestName
);

client_id!(
    /// Unique within its framework and agent.
    ExecutorId
);
client_id!(
    /// What a Mesos framework calls one of its operations.
    OperationId
);
client_id!(
    /// A user of the agents' machines.
    UserName
);
client_id!(
    /// One work folder of an agent, during one boot of its machine.
    InstanceId
);

macro_rules! also_issued {
    ($($name:ident),*) => {$(
        impl $name {
            /// For an id that the server makes up, of parts that it knows to be valid.
            pub(super) fn issued(text: &str) -> Self {
                Self(text.into())
            }
        }
    )*};
}

also_issued!(FrameworkId, TaskId, RequestName);

/// Later ids are greater, as values and as text, across restarts too.
macro_rules! issued_id {
    ($(#[$doc:meta])* $name:ident, $refusal:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name {
            pub epoch: u64,
            pub serial: u64,
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                let hex = |digits| u64::from_str_radix(digits, 16).ok();
                match text.split_once('-').map(|(epoch, serial)| (hex(epoch), hex(serial))) {
                    Some((Some(epoch), Some(serial))) => Ok(Self { epoch, serial }),
                    _ => refuse!("{} {}", quoted(text), $refusal),
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = Invalid;

            fn try_from(text: String) -> Result<Self, Invalid> {
                text.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:011x}-{:011x}", self.epoch, self.serial)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}

issued_id!(OfferId, "is not an offer id: copy the \"id\" of an offer");
issued_id!(
    /// Tells a task that has a command from an earlier or later one of the same id.
    LaunchId,
    "is not the id of a launch: copy it from an order"
);
issued_id!(ClaimId, "is not the id of a claim");
issued_id!(GangId, "is not the id of a gang");
issued_id!(CommandId, "is not the id of a command");
issued_id!(FilingId, "is not the id of a filing of usage");
issued_id!(
    /// Tells a persistent volume from an earlier or later one of the same id.
    VolumeKey,
    "is not the key of a volume"
);
