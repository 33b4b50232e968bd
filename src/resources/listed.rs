//! Amounts in a list, for any name and any size.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::{Amount, Name};

/// Sorted by name, without zeros.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Listed(SmallVec<[(Name, Amount); 2]>);

impl Listed {
    #[inline]
    pub fn entries(&self) -> &[(Name, Amount)] {
        &self.0
    }

    /// A scan, as the list is short.
    #[inline]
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

    /// Applies `operation` name by name. Returns whether anything is left.
    #[inline(always)]
    pub fn combine(
        &mut self,
        theirs: &[(Name, Amount)],
        operation: impl Fn(Amount, Amount) -> Amount,
    ) -> bool {
        // Usually both lists have the same names, and none runs out.
        let mine = self.0.as_mut_slice();
        if mine.len() != theirs.len() {
            return self.merge_from(0, theirs, operation);
        }
        for (at, ((own, amount), (name, operand))) in mine.iter_mut().zip(theirs).enumerate() {
            let result = operation(*amount, *operand);
            if own != name || result.is_zero() {
                return self.merge_from(at, &theirs[at..], operation);
            }
            *amount = result;
        }
        true
    }

    /// In one pass over both lists.
    #[inline(never)]
    fn merge_from(
        &mut self,
        mut at: usize,
        mut theirs: &[(Name, Amount)],
        operation: impl Fn(Amount, Amount) -> Amount,
    ) -> bool {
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
        !self.0.is_empty()
    }
}
