//! The queue, summed by role.

use rustc_hash::{FxHashMap, FxHashSet};

use super::dominant_share;
use crate::allocator::{ClusterState, RequestSpec, RoleKey, Stage, Time};
use crate::resources::RoleName;

/// The requests in exactly one role.
pub struct RoleQueue {
    pub requests: usize,
    pub oldest: Time,
    /// Its limits allow its oldest request, and it is owed a guarantee or has less than its weight gives it.
    pub is_under_share: bool,
}

/// It looks at every request, so it is for readers of a snapshot.
pub fn queues_by_role(state: &ClusterState) -> FxHashMap<&RoleName, RoleQueue> {
    let mut by_role = FxHashMap::<RoleKey, (usize, &RequestSpec, bool)>::default();
    for framework in state.frameworks(None) {
        for request in framework.requests.values() {
            let this = (&request.spec, framework.is_unmet(request) || request.claimed > 0);
            let role = state.leaf_at(request.leaf).role;
            let (requests, oldest, is_unmet) = by_role.entry(role).or_insert((0, this.0, this.1));
            *requests += 1;
            if request.spec.waiting_since < oldest.waiting_since {
                (*oldest, *is_unmet) = this;
            }
        }
    }
    let weights = ActiveWeights::of(state, by_role.keys().copied());
    let queues = by_role.into_iter().map(|(role, (requests, oldest, is_unmet))| {
        let is_under_share = is_unmet && is_under_share(state, role, oldest, &weights);
        let queue = RoleQueue { requests, oldest: oldest.waiting_since, is_under_share };
        (&state.role_at(role).name, queue)
    });
    queues.collect()
}

fn is_under_share(
    state: &ClusterState,
    role: RoleKey,
    oldest: &RequestSpec,
    weights: &ActiveWeights,
) -> bool {
    let usage = &state.role_at(role).subtree.usage;
    let held = dominant_share(state, &usage.held.less(&usage.claimed));
    oldest.alternatives.alternatives().iter().any(|shape| {
        let allowance = state.quotas().allowance(role, shape.quantities(), Stage::Guarantee);
        allowance.by_limits().covers(shape.quantities())
            && (!allowance.guaranteed.is_empty() || held < weights.share_of(state, role))
    })
}

/// By parent: the sum of the weights of its children that hold or request something.
struct ActiveWeights(FxHashMap<Option<RoleKey>, f64>);

impl ActiveWeights {
    fn of(state: &ClusterState, requesting: impl Iterator<Item = RoleKey>) -> Self {
        let tree = state.role_tree();
        let holding = tree.table.rows.iter().filter(|(_, role)| !role.subtree.usage.is_empty());
        let paths = requesting.flat_map(|role| tree.path(role)).chain(holding);
        let (mut seen, mut sums) = (FxHashSet::default(), FxHashMap::default());
        for (key, role) in paths.filter(|(key, _)| seen.insert(*key)) {
            *sums.entry(role.parent).or_default() += state.effective_weight(key);
        }
        Self(sums)
    }

    /// The fraction of the cluster that the role would have if all those wanted all of it.
    fn share_of(&self, state: &ClusterState, role: RoleKey) -> f64 {
        let path = state.role_tree().path(role);
        path.filter_map(|(key, role)| Some(state.effective_weight(key) / self.0.get(&role.parent)?))
            .product()
    }
}
