//! Resource names.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::{Amount, Invalid, quoted, refuse};
use crate::limits;

/// How many names are well known.
pub const WELL_KNOWN: usize = 5;
const SPELLINGS: [&str; WELL_KNOWN] = ["cpus", "mem", "disk", "gpus", "ports"];
const HEAD_BYTES: usize = 16;

/// The name of a resource. The five well-known names are array slots, and come first. The others
/// compare as their text does. Only a long one costs an allocation.
#[derive(Clone, Hash, PartialEq, Eq)]
pub struct Name {
    /// The slot, or else the first bytes of the text. The rest is zeros, which no name has.
    head: [u8; HEAD_BYTES],
    /// The text, unless it fits in `head`.
    long: Option<Arc<String>>,
}

impl Ord for Name {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let head = |name: &Self| u128::from_be_bytes(name.head);
        head(self).cmp(&head(other)).then_with(|| self.long.cmp(&other.long))
    }
}

impl PartialOrd for Name {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The well-known names, by [`Name::slot`].
pub static SLOTS: [Name; WELL_KNOWN] = [Name::CPUS, Name::MEM, Name::DISK, Name::GPUS, Name::PORTS];

impl Name {
    pub const CPUS: Self = Self { head: 0_u128.to_le_bytes(), long: None };
    pub const MEM: Self = Self { head: 1_u128.to_le_bytes(), long: None };
    pub const DISK: Self = Self { head: 2_u128.to_le_bytes(), long: None };
    pub const GPUS: Self = Self { head: 3_u128.to_le_bytes(), long: None };
    pub const PORTS: Self = Self { head: 4_u128.to_le_bytes(), long: None };

    /// Well-known names are read in any letter case.
    pub fn new(text: &str) -> Result<Self, Invalid> {
        if let Some(slot) = SPELLINGS.iter().position(|known| known.eq_ignore_ascii_case(text)) {
            return Ok(SLOTS[slot].clone());
        }
        limits::RESOURCE_NAME_BYTES.check(text.len())?;
        let allowed = |c: char| c.is_alphanumeric() || "_-./".contains(c);
        if text.is_empty() || !text.chars().all(allowed) {
            refuse!("{} is not a resource name: use letters, digits and _ - . /", quoted(text));
        }
        let head = std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or_default());
        Ok(Self { head, long: (text.len() > HEAD_BYTES).then(|| Arc::new(text.into())) })
    }

    /// The well-known name that people mean by `text`, if it is a usual misspelling.
    pub(super) fn meant_by(text: &str) -> Option<Self> {
        [("cpu", Self::CPUS), ("memory", Self::MEM), ("gpu", Self::GPUS), ("port", Self::PORTS)]
            .into_iter()
            .find_map(|(alias, name)| alias.eq_ignore_ascii_case(text).then_some(name))
    }

    pub fn as_str(&self) -> &str {
        match (self.slot(), &self.long) {
            (Some(slot), _) => SPELLINGS[slot],
            (None, Some(text)) => text,
            (None, None) => str::from_utf8(&self.head).unwrap_or_default().trim_end_matches('\0'),
        }
    }

    /// Whether amounts are MiB.
    pub fn is_bytes(&self) -> bool {
        *self == Self::MEM || *self == Self::DISK
    }

    /// Refuses a fraction of what a task can hold only whole.
    pub fn check_whole(&self, amount: Amount) -> Result<(), Invalid> {
        if (*self == Self::GPUS || *self == Self::PORTS) && amount.as_whole().is_none() {
            refuse!("{self} are whole, and cannot be shared: ask for a whole number, not {amount}");
        }
        Ok(())
    }

    /// The name's place in an array of the well-known names.
    #[inline]
    pub fn slot(&self) -> Option<usize> {
        Some(usize::from(self.head[0])).filter(|slot| *slot < WELL_KNOWN)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[test]
fn custom_names_compare_as_their_text_does() {
    let stem = "example.com/gpu-é";
    let heads = stem.char_indices().skip(1).map(|(end, _)| &stem[..end]).chain([stem]);
    let texts: Vec<_> =
        heads.flat_map(|head| ["", "a", "b"].map(|tail| format!("{head}{tail}"))).collect();
    for (a, b) in texts.iter().flat_map(|a| texts.iter().map(move |b| (a, b))) {
        let [one, other] = [a, b].map(|text| Name::new(text).unwrap());
        assert_eq!((one.cmp(&other), one == other), (a.cmp(b), a == b), "{a} and {b}");
        assert_eq!(one.as_str(), a);
    }
}
