//! A framework under quota is first tried on a sample of the agents. It must not lose by that.

use std::collections::BTreeSet;

use super::cluster::{Cluster, parse};
use crate::allocator::*;
use crate::resources::{Bounds, Name};

const AGENTS: usize = 300;

/// Its first cycle has looked at every agent, and nobody has wanted any.
fn cluster_with_limit(limit: &str) -> Cluster {
    let mut cluster = Cluster::new(Fairness::Hdrf, "cpus:1");
    (0..AGENTS).for_each(|n| cluster.agent(&format!("agent{n}"), "cpus:1;mem:1"));
    cluster.quota("team", &Bounds::default(), &parse(limit));
    assert!(cluster.cycle(Trigger::Tick).is_empty());
    cluster
}

#[test]
fn it_gets_all_that_its_limit_allows_in_one_cycle() {
    for (limit, offers) in [("cpus:1", 1), ("cpus:100", 100), ("cpus:1000", AGENTS)] {
        let mut cluster = cluster_with_limit(limit);
        cluster.framework("new", &["team"]);
        assert_eq!(cluster.cycle(Trigger::Change).len(), offers, "{limit}");
    }
}

#[test]
fn it_sees_every_agent_before_one_that_it_has_declined() {
    let mut cluster = cluster_with_limit("cpus:1");
    cluster.framework("choosy", &["team"]);
    let mut seen = BTreeSet::new();
    for _ in 0..AGENTS {
        let offers = cluster.cycle(Trigger::Tick);
        assert!(seen.insert(offers[0].agent), "a repeat after {} agents", seen.len());
        let decline = Decline { offers: vec![offers[0].id], refuse_for: Period::ZERO };
        cluster.give(DeclineOffers { framework: parse("choosy"), decline });
    }
}

#[test]
fn an_agent_with_gpus_comes_last_even_if_it_has_just_changed() {
    let mut cluster = cluster_with_limit("cpus:100");
    cluster.agent("scarce", "cpus:1;mem:1;gpus:1");
    cluster.framework("new", &["team"]);
    let offers = cluster.cycle(Trigger::Change);
    assert_eq!(offers.len(), 100);
    assert!(offers.iter().all(|offer| !offer.resources.sum().has(&Name::GPUS)));
}

#[test]
fn it_takes_turns_with_a_new_request() {
    let mut cluster = cluster_with_limit("cpus:1000");
    cluster.framework("taker", &["team"]);
    cluster.framework("asker", &["other"]);
    cluster.suppress("asker");
    cluster.request("asker", "many", "cpus:1;mem:1", AGENTS as u32);
    let offers = cluster.cycle(Trigger::Change);
    let unrequested = offers.iter().filter(|offer| offer.request.is_none()).count();
    assert_eq!((offers.len(), unrequested), (AGENTS, AGENTS / 2));
}
