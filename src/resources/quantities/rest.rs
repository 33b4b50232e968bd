//! What the well-known slots of [`super::Quantities`] do not tell.

use std::collections::BTreeMap;

use triomphe::Arc;

use super::custom_slots::CustomSlots;
use super::slots::{FULL, slot_for};
use crate::resources::{Amount, Name};

/// With the count of an `Arc`, it fills one cache line.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Rest {
    pub custom: CustomSlots,
    /// The amounts whose slots are full, of any name. Never empty.
    pub vast: Option<Arc<BTreeMap<Name, Amount>>>,
}

impl Rest {
    pub fn is_empty(&self) -> bool {
        self.custom.is_empty() && self.vast.is_none()
    }

    pub fn get(&self, name: &Name) -> Amount {
        let vast = self.vast.as_ref().and_then(|vast| vast.get(name).copied());
        vast.unwrap_or_else(|| Amount::thousandths(self.custom.get(name)))
    }

    pub fn set(&mut self, name: &Name, amount: Amount) {
        if name.slot().is_none() {
            self.custom.set(name, slot_for(amount));
        }
        if slot_for(amount) == FULL {
            Arc::make_mut(self.vast.get_or_insert_default()).insert(name.clone(), amount);
        } else if let Some(vast) = &mut self.vast {
            Arc::make_mut(vast).remove(name);
            self.vast.take_if(|vast| vast.is_empty());
        }
    }

    /// The vast amounts come last.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&Name, Amount)> {
        let custom = self.custom.iter().filter(|(_, slot)| *slot < FULL);
        let vast = self.vast.iter().flat_map(|vast| vast.iter());
        (custom.map(|(name, slot)| (name, Amount::thousandths(slot))))
            .chain(vast.map(|(name, amount)| (name, *amount)))
    }
}
