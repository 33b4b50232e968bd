//! Amounts in a list, for any name and any size.

use std::cmp::Ordering;

use super::{Amount, Name};

pub type Operation = fn(Amount, Amount) -> Amount;

/// Sorted by name, without zeros.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Listed(Vec<(Name, Amount)>);

impl Listed {
    #[inline]
    pub fn entries(&self) -> &[(Name, Amount)] {
        &self.0
    }

    /// A scan, as the list is short, and names of different lengths are told apart at once.
    pub fn get(&self, name: &Name) -> Amount {
        self.0.iter().find(|(held, _)| held == name).map_or(Amount::ZERO, |(_, amount)| *amount)
    }

    pub fn set(&mut self, name: &Name, amount: Amount) {
        match (self.0.binary_search_by(|(held, _)| held.cmp(name)), amount.is_zero()) {
            (Ok(at), false) => self.0[at].1 = amount,
            (Ok(at), true) => drop(self.0.remove(at)),
            (Err(at), false) => self.0.insert(at, (name.clone(), amount)),
            (Err(_), true) => {}
        }
    }

    /// Applies `operation` name by name, in one pass over both lists.
    pub fn combine(&mut self, mut theirs: &[(Name, Amount)], operation: Operation) {
        let mut at = 0;
        loop {
            let order = match (self.0.get(at), theirs.first()) {
                (None, None) => break,
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (Some((mine, _)), Some((name, _))) => mine.cmp(name),
            };
            let mut operand = Amount::ZERO;
            if let Some((name, amount)) = order.is_ge().then(|| theirs.split_off_first()).flatten()
            {
                operand = *amount;
                if order.is_gt() {
                    self.0.insert(at, (name.clone(), Amount::ZERO));
                }
            }
            self.0[at].1 = operation(self.0[at].1, operand);
            at += 1;
        }
        self.0.retain(|(_, amount)| !amount.is_zero());
    }
}
