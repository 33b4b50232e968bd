//! Amounts in which naming a resource matters even at zero.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Amount, Name, Quantities};

/// Limits or guarantees. Unlike in [`Quantities`], an absent name is not the same as zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bounds(Vec<(Name, Amount)>);

impl Bounds {
    pub fn get(&self, name: &Name) -> Option<Amount> {
        self.find(name).ok().map(|at| self.0[at].1)
    }

    pub fn set(&mut self, name: &Name, amount: Option<Amount>) {
        match (self.find(name), amount) {
            (Ok(at), Some(amount)) => self.0[at].1 = amount,
            (Ok(at), None) => drop(self.0.remove(at)),
            (Err(at), Some(amount)) => self.0.insert(at, (name.clone(), amount)),
            (Err(_), None) => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Name, Amount)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    pub fn quantities(&self) -> Quantities {
        self.iter().collect()
    }

    /// Whether `quantities` has at least each of these amounts.
    #[inline]
    pub fn is_met_by(&self, quantities: &Quantities) -> bool {
        self.iter().all(|(name, amount)| quantities.get(name) >= amount)
    }

    fn find(&self, name: &Name) -> Result<usize, usize> {
        self.0.binary_search_by(|(held, _)| held.cmp(name))
    }
}

/// Repeated names add up.
impl<'a> FromIterator<(&'a Name, Amount)> for Bounds {
    fn from_iter<I: IntoIterator<Item = (&'a Name, Amount)>>(amounts: I) -> Self {
        let mut bounds = Self::default();
        for (name, amount) in amounts {
            bounds.set(name, Some(bounds.get(name).unwrap_or_default() + amount));
        }
        bounds
    }
}

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        super::text::write_joined(f, self.iter(), ";", |f, (name, amount)| {
            write!(f, "{name}:{amount}")
        })
    }
}

impl Serialize for Bounds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
