//! Lists of custom names, which many amounts share.

use std::hash::{Hash, Hasher};
use std::ops::Deref;

use smallvec::SmallVec;
use triomphe::Arc;

use crate::resources::Name;

/// Sorted, without repeats.
///
/// Most amounts in a cluster have the same custom names. A sum takes its list from what is added to
/// it, so two lists are usually one and the same, and their amounts pair up without a look at a name.
#[derive(Clone, Default, Eq)]
pub struct NameList(Arc<SmallVec<[Name; 2]>>);

impl NameList {
    /// Lists that are equal need not be shared.
    #[inline]
    pub fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The caller keeps it sorted.
    pub(super) fn edit(&mut self) -> &mut SmallVec<[Name; 2]> {
        Arc::make_mut(&mut self.0)
    }

    #[cold]
    fn has_same_names(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl PartialEq for NameList {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.is_shared_with(other) || self.has_same_names(other)
    }
}

impl Hash for NameList {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Deref for NameList {
    type Target = [Name];

    #[inline]
    fn deref(&self) -> &[Name] {
        &self.0
    }
}
