//! Sums that are empty in most rows. A row is copied whole, so they should take little of it.

use std::fmt;
use std::ops::{Deref, DerefMut};

use triomphe::Arc;

use crate::resources::Quantities;

/// Reads and writes as a `T`, but takes only a pointer until it is first written.
#[derive(Clone, Default)]
pub struct Sparse<T>(Option<Arc<T>>);

pub trait Empty: Clone + 'static {
    const EMPTY: &Self;
}

impl Empty for Quantities {
    const EMPTY: &Self = &Self::NONE;
}

impl Sparse<Quantities> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.as_ref().is_none_or(|amounts| amounts.is_empty())
    }
}

impl<T: Empty> Deref for Sparse<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::EMPTY)
    }
}

impl<T: Empty> DerefMut for Sparse<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        Arc::make_mut(self.0.get_or_insert_with(|| Arc::new(T::EMPTY.clone())))
    }
}

impl<T: Empty + PartialEq> PartialEq for Sparse<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: Empty + Eq> Eq for Sparse<T> {}

impl<T: Empty + fmt::Debug> fmt::Debug for Sparse<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
