//! Amounts in a list, for any name and any size.

use super::{Amount, Name};

/// Sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Listed(Vec<(Name, Amount)>);

impl Listed {
    #[inline]
    pub fn entries(&self) -> &[(Name, Amount)] {
        &self.0
    }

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

    fn find(&self, name: &Name) -> Result<usize, usize> {
        self.0.binary_search_by(|(held, _)| held.cmp(name))
    }
}
