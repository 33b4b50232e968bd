//! The resource model. Pure: no clock, lock or I/O.
//!
//! [`Resources`] always belong to one agent, and keep their ports, reservations and disks apart.
//! Only [`Quantities`] add up across agents.

mod amount;
mod bounds;
mod chop;
mod collection;
mod entry;
mod entry_list;
mod json;
mod minimum;
mod name;
mod new_names;
mod quantities;
mod ranges;
mod read;
mod role;
mod scalars_and_ports;
mod select;
#[cfg(test)]
pub mod tests;
mod text;
pub mod words;

use std::fmt;

pub use amount::Amount;
pub use bounds::Bounds;
pub use collection::Resources;
pub use entry::{
    DiskSource, Entry, Label, Reservation, ReservationKind, SourceKind, Terms, Value, Volume,
    VolumeMode, VolumeMount,
};
pub use minimum::Minimum;
pub use name::{Name, SLOTS, WELL_KNOWN};
pub use new_names::check_new_name;
pub use quantities::{NameList, Quantities};
pub use ranges::Ranges;
pub use read::Reader;
pub use role::RoleName;

/// Why some input is not a valid value, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl From<String> for Invalid {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<crate::limits::Exceeded> for Invalid {
    fn from(exceeded: crate::limits::Exceeded) -> Self {
        Self(exceeded.to_string())
    }
}

/// Returns early with an [`Invalid`].
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::resources::Invalid(format!($($message)*)))
    };
}
pub(crate) use refuse;

/// Quotes a client's text in a message: escaped, and cut short if it is long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

fn write_joined<T>(
    f: &mut fmt::Formatter<'_>,
    items: impl Iterator<Item = T>,
    separator: &str,
    write: impl Fn(&mut fmt::Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.enumerate() {
        f.write_str(if index == 0 { "" } else { separator })?;
        write(f, item)?;
    }
    Ok(())
}
