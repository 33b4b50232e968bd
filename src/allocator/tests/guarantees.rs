//! What a cycle remembers of who is owed something.

use super::cluster::{Cluster, parse};
use crate::allocator::*;
use crate::resources::Bounds;

#[test]
fn a_guarantee_that_is_met_and_then_unmet_again_goes_to_a_framework_that_was_passed_over() {
    let mut cluster = Cluster::new(Fairness::Hdrf, "");
    ["one", "two"].into_iter().for_each(|id| cluster.agent(id, "cpus:1"));
    cluster.quota("team", &parse("cpus:1"), &Bounds::default());
    for (id, role) in [("first", "team"), ("second", "team"), ("other", "web")] {
        cluster.framework(id, &[role]);
    }
    let receivers = |cluster: &Cluster, offers: &[Offer]| {
        Vec::from_iter(offers.iter().map(|offer| cluster.framework_of(offer).to_string()))
    };
    let offers = cluster.cycle(Trigger::Tick);
    assert_eq!(receivers(&cluster, &offers), ["first", "other"]);

    cluster.suppress("first");
    let decline = Decline { offers: vec![offers[0].id], refuse_for: Period::ZERO };
    cluster.give(DeclineOffers { framework: parse("first"), decline });
    let offers = cluster.cycle(Trigger::Tick);
    assert_eq!(receivers(&cluster, &offers), ["second"]);
}

/// No limit has ports, so something is always left under every one.
#[test]
fn a_change_costs_no_more_work_among_more_roles_at_their_limits() {
    let steps = |roles: usize| {
        let mut cluster = Cluster::new(Fairness::Hdrf, "cpus:1");
        for n in 0..roles {
            let role = format!("role{n}");
            cluster.agent(&format!("agent{n}"), "cpus:1;ports:[1-9]");
            cluster.quota(&role, &parse("cpus:1"), &parse("cpus:1"));
            cluster.framework(&role, &[&role]);
        }
        assert_eq!(cluster.cycle(Trigger::Tick).len(), roles);
        // The next cycle still looks at the roles that this one has served.
        cluster.agent("spare", "cpus:1;ports:[1-9]");
        cluster.cycle(Trigger::Tick);
        cluster.agent("another", "cpus:1;ports:[1-9]");
        let policy = cluster.state.config().policy.clone();
        cluster.give(Cycle { policy, trigger: Trigger::Change }).steps
    };
    let (few, many) = (steps(10), steps(200));
    assert!(many <= few, "{few} steps, and then {many}");
}
