//! What frameworks have turned down on one agent.
//!
//! The lists can be hundreds long on every agent. Each has a summary beside it, from which a cycle
//! answers most of its questions without reading the list.

use super::{Framework, FrameworkKey, Leaf, LeafKey, Time};
use crate::allocator::table::KeySet;
use crate::resources::Resources;

#[derive(Clone, Default)]
pub struct Declines {
    pub filters: Filters,
    pub decliners: Decliners,
}

/// What an agent's own row says of its [`Declines`], which spares a cycle most looks at those.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DeclineSummary {
    /// How many have a filter, or else the most that fits.
    filtered_leaves: u16,
    pub has_decliners: bool,
}

/// Blocks any offer to `leaf` that `resources` contains.
#[derive(Clone, Debug)]
pub struct Filter {
    pub leaf: LeafKey,
    /// The latest generation when it was set. It is void once its leaf has a later one, so a revive
    /// need not visit agents.
    pub generation: u64,
    pub until: Time,
    pub resources: Resources,
}

#[derive(Clone, Default)]
pub struct Filters {
    /// Sorted by leaf.
    list: Vec<Filter>,
    leaves: KeySet<Leaf>,
    /// Every filter contains this, has a generation no earlier, and lasts at least this long.
    least: Option<(Resources, u64, Time)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Decliner {
    pub framework: FrameworkKey,
    /// What it last declined as.
    pub leaf: LeafKey,
}

#[derive(Clone, Default)]
pub struct Decliners {
    /// Longest ago first, one for each framework.
    list: Vec<Decliner>,
    frameworks: KeySet<Framework>,
}

impl Declines {
    pub fn summary(&self) -> DeclineSummary {
        DeclineSummary {
            filtered_leaves: self.filters.leaves.len().try_into().unwrap_or(u16::MAX),
            has_decliners: !self.decliners.is_empty(),
        }
    }
}

impl DeclineSummary {
    /// Whether so many leaves might each have a filter.
    #[inline]
    pub fn might_filter(self, leaves: usize) -> bool {
        usize::from(self.filtered_leaves) >= leaves.min(u16::MAX.into())
    }
}

impl Filters {
    pub fn leaves(&self) -> &KeySet<Leaf> {
        &self.leaves
    }

    /// The leaf's filters, void ones too.
    #[inline]
    pub fn of(&self, leaf: LeafKey) -> &[Filter] {
        if !self.leaves.contains(leaf) {
            return &[];
        }
        let from_first = &self.list[self.list.partition_point(|filter| filter.leaf < leaf)..];
        &from_first[..from_first.iter().take_while(|filter| filter.leaf == leaf).count()]
    }

    /// Whether the leaf has a filter that contains `resources`, and is no older than `generation`.
    pub fn block(&self, leaf: LeafKey, generation: u64, resources: &Resources) -> bool {
        let blocks = |filter: &Filter| {
            filter.generation >= generation && filter.resources.contains(resources)
        };
        self.leaves.contains(leaf)
            && (self.all_block_since(resources).is_some_and(|since| since >= generation)
                || self.of(leaf).iter().any(blocks))
    }

    /// If every filter is known to contain `resources`, a generation that none is earlier than.
    pub fn all_block_since(&self, resources: &Resources) -> Option<u64> {
        let (common, generation, _) = self.least.as_ref()?;
        common.contains(resources).then_some(*generation)
    }

    /// No filter runs out before this.
    pub fn first_end(&self) -> Option<Time> {
        self.least.as_ref().map(|(.., until)| *until)
    }

    /// Also drops those of the leaf's filters that are redundant now, or older than `void_before`.
    pub fn add(&mut self, new: Filter, void_before: u64) {
        let is_redundant = |old: &Filter| {
            old.generation < void_before
                || old.until <= new.until && new.resources.contains(&old.resources)
        };
        if self.leaves.contains(new.leaf) {
            self.list.retain(|old| old.leaf != new.leaf || !is_redundant(old));
        }
        self.note(&new);
        self.list.insert(self.list.partition_point(|filter| filter.leaf < new.leaf), new);
    }

    pub fn only(&self, keep: impl Fn(&Filter) -> bool) -> Self {
        let mut kept = Self::default();
        for filter in self.list.iter().filter(|filter| keep(filter)) {
            kept.note(filter);
            kept.list.push(filter.clone());
        }
        kept
    }

    fn note(&mut self, filter: &Filter) {
        self.leaves.insert(filter.leaf);
        let Filter { resources, generation, until, .. } = filter;
        let least = self.least.get_or_insert_with(|| (resources.clone(), *generation, *until));
        if !resources.contains(&least.0) {
            least.0 = least.0.without(&least.0.without(resources).0).0;
        }
        (least.1, least.2) = (least.1.min(*generation), least.2.min(*until));
    }
}

impl Decliners {
    pub fn longest_ago_first(&self) -> &[Decliner] {
        &self.list
    }

    pub fn is_empty(&self) -> bool {
        self.frameworks.is_empty()
    }

    #[inline]
    pub fn contains(&self, framework: FrameworkKey) -> bool {
        self.frameworks.contains(framework)
    }

    /// Also drops the frameworks that `exists` does not pass.
    pub fn put_last(&mut self, last: Decliner, exists: impl Fn(FrameworkKey) -> bool) {
        let has_to_go =
            |old: &mut Decliner| old.framework == last.framework || !exists(old.framework);
        for gone in self.list.extract_if(.., has_to_go) {
            self.frameworks.remove(gone.framework);
        }
        self.frameworks.insert(last.framework);
        self.list.push(last);
    }
}
