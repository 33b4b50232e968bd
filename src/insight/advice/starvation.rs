//! `starved_role`: a role wants offers, has far less than its due, and gets none.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Finding, FindingCode, is_cpus_or_mem};
use crate::allocator::{Allocator, Reason, Role, RoleKey, Time};
use crate::insight::audience::Audience;
use crate::insight::explain::{Subject, explain_on};
use crate::insight::{MOST_NAMED, dominant_share, heaviest};
use crate::resources::Quantities;

/// Timed or requested cycles without a usable offer.
const PATIENCE: u64 = 5;
/// The cause is looked for on a sample of the agents, since there may be many roles to look at.
const AGENTS_SAMPLED: usize = 2000;

/// It carries no change: only the end of other roles' tasks, or another finding's cure, can help.
pub fn find(books: &Allocator, audience: &Audience, now: Time) -> Vec<Finding> {
    let mut waits = BTreeMap::<RoleKey, u64>::new();
    for bidder in audience.bidders() {
        let leaf = books.leaf_at(bidder.leaf);
        let is_served = is_usable(books, &leaf.usage.offered);
        let waited = if is_served { 0 } else { books.cycles().ticks - leaf.conduct.waiting_since };
        waits.entry(bidder.role).and_modify(|least| *least = waited.min(*least)).or_insert(waited);
    }
    let rivals = Rivals::of(books, waits.keys().copied());
    let starving = waits.iter().filter_map(|(key, waited)| {
        let role = books.role_at(*key);
        let lack =
            rivals.fair_share(*key) / 2.0 - dominant_share(books, &role.subtree.usage.allocated);
        let is_short = lack > 0.0 || !role.unmet_guarantee().is_empty();
        (*waited >= PATIENCE && is_short && !is_at_a_limit(books, *key))
            .then_some(((&role.name, *key), lack))
    });

    let step = books.agent_count().div_ceil(AGENTS_SAMPLED).max(1);
    let sample: Vec<_> = books.agents_unordered().step_by(step).collect();
    let finding = |(name, key): (&_, RoleKey)| {
        let subject = Subject { role: Some(Clone::clone(name)), ..Subject::default() };
        let reasons = explain_on(books, &subject, &sample, now).ok()?.reasons;
        let (open_to_it, obstacles): (Vec<_>, Vec<_>) = (reasons.into_iter())
            .filter(|cause| cause.code != Reason::Paused)
            .partition(|cause| matches!(cause.code, Reason::Eligible | Reason::Filtered));
        let is_by_choice = open_to_it.iter().any(|cause| is_usable(books, &cause.quantities))
            || obstacles.iter().any(|cause| cause.code == Reason::QuotaLimit);
        let cause = obstacles.first().filter(|_| !is_by_choice)?;
        let role = books.role_at(key);
        let due = match role.unmet_guarantee() {
            owed if owed.is_empty() => {
                format!("a fair share of {:.1}%", 100.0 * rivals.fair_share(key))
            }
            owed => format!("a guarantee with {owed} unmet"),
        };
        let scope = if step > 1 { format!("Among one agent in {step}: ") } else { String::new() };
        Some(Finding {
            code: FindingCode::StarvedRole,
            observed: format!(
                "Role \"{name}\" has waited {} cycles for a usable offer. It holds {:.1}% of the cluster, \
                 against {due}.",
                waits.get(&key)?,
                100.0 * dominant_share(books, &role.subtree.usage.allocated)
            ),
            meaning: format!(
                "The fair order can only hand out what is free. {scope}{}",
                cause.message
            ),
            remedy: format!("{} A guarantee keeps room for the role the next time.", cause.remedy),
            roles: vec![role.name.clone()],
            frameworks: (role.leaves.iter().take(MOST_NAMED))
                .map(|leaf| books.framework_at(books.leaf_at(*leaf).framework).id().clone())
                .collect(),
            change: None,
        })
    };
    heaviest(starving).into_iter().filter_map(finding).collect()
}

/// Being offered bare mem while others have all the cpus is still starving.
fn is_usable(books: &Allocator, offered: &Quantities) -> bool {
    let wanted = books.totals().total.only(is_cpus_or_mem);
    !offered.is_empty() && wanted.names().all(|name| offered.has(name))
}

/// Such a role has what the operator meant it to have.
fn is_at_a_limit(books: &Allocator, key: RoleKey) -> bool {
    books.role_tree().path(key).any(|(_, role)| {
        let mut limits = role.quota.iter().flat_map(|quota| quota.limits.iter());
        limits.any(|(name, limit)| !limit.is_zero() && role.consumed.get(name) >= limit)
    })
}

/// The roles that want or hold anything.
struct Rivals<'a> {
    books: &'a Allocator,
    /// The sum of their weights, by parent.
    weights: FxHashMap<Option<RoleKey>, f64>,
}

impl<'a> Rivals<'a> {
    fn of(books: &'a Allocator, hungry: impl Iterator<Item = RoleKey>) -> Self {
        let tree = books.role_tree();
        let wanting: FxHashSet<_> =
            hungry.flat_map(|role| tree.path(role)).map(|(key, _)| key).collect();
        let mut weights = FxHashMap::default();
        for (key, role) in tree.table.rows.iter() {
            if wanting.contains(&key) || !role.subtree.usage.is_empty() {
                *weights.entry(role.parent).or_default() += role.weight();
            }
        }
        Self { books, weights }
    }

    fn fair_share(&self, key: RoleKey) -> f64 {
        let among_siblings =
            |role: &Role| self.weights.get(&role.parent).map_or(1.0, |sum| role.weight() / sum);
        self.books.role_tree().path(key).map(|(_, role)| among_siblings(role)).product()
    }
}
