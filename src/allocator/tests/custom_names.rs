//! Custom names count as the well-known ones do, whichever of them an agent or a holding has.

use super::cluster::{Cluster, parse};
use crate::allocator::cycle::Shares;
use crate::allocator::{Fairness, Trigger};
use crate::resources::{Name, Quantities, Resources};

fn amounts(text: &str) -> Quantities {
    parse::<Resources>(text).sum().clone()
}

#[test]
fn any_name_can_be_the_dominant_one() {
    for fairness in [Fairness::Drf, Fairness::Hdrf] {
        for count in 1..8 {
            let of_each = |amount: &dyn Fn(usize) -> u32| {
                let custom = (0..count).map(|name| format!(";n{name}:{}", amount(name)));
                format!("cpus:8{}", String::from_iter(custom))
            };
            let mut cluster = Cluster::new(fairness, "");
            cluster.agent("a", &of_each(&|_| 64));
            cluster.agent("b", "cpus:56");
            let shares = Shares::new(&cluster.state, &cluster.state.config().policy);
            for dominant in 0..count {
                let of_all = amounts(&of_each(&|name| if name == dominant { 32 } else { 1 }));
                assert_eq!(shares.dominant(&of_all), 0.5);
                assert_eq!(shares.dominant(&amounts(&format!("cpus:8;n{dominant}:16"))), 0.25);
                assert_eq!(shares.dominant(&amounts(&format!("cpus:8;n{dominant}:1"))), 0.125);
            }
            assert_eq!(shares.dominant(&amounts("cpus:8;gone:1000")), 0.125);
        }
    }
}

#[test]
fn a_set_has_no_share_and_a_vast_amount_has_its_own() {
    let mut cluster = Cluster::new(Fairness::Hdrf, "");
    cluster.agent("a", "cpus:8;bytes:1000000000000;tags:{x,y}");
    let shares = Shares::new(&cluster.state, &cluster.state.config().policy);
    assert_eq!(shares.dominant(&amounts("cpus:1;bytes:1;tags:{x,y}")), 0.125);
    let vast = amounts("bytes:1000000000000;tags:{x}").repeated(16_384);
    assert_eq!(shares.dominant(&vast), 16_384.0);
}

#[test]
fn the_sizes_of_offers_are_kept_as_names_come_and_go() {
    let mut cluster = Cluster::new(Fairness::Hdrf, "");
    cluster.framework("f", &["team"]);
    let mut offer = |agent: &str, resources: &str| {
        cluster.agent(agent, resources);
        assert_eq!(cluster.cycle(Trigger::Tick).len(), 1);
        let whole = cluster.state.offer_sizes().iter().filter(|(_, chopped, _)| !chopped);
        let counted = whole.map(|(name, _, it)| (name, it.counts.iter().sum::<u64>(), it.sum));
        let counted = counted.filter(|(name, count, _)| *count > 0 || name.slot().is_none());
        counted.map(|(name, count, sum)| format!("{name} {count} {sum}")).collect::<Vec<_>>()
    };
    assert_eq!(offer("a", "cpus:1;net:10"), ["cpus 1 1", "mem 1 0", "net 1 10"]);
    assert_eq!(offer("b", "cpus:1;fpgas:2"), ["cpus 2 2", "mem 2 0", "fpgas 1 2", "net 1 10"]);
    assert_eq!(offer("c", "mem:5;fpgas:1;net:1"), ["cpus 3 2", "mem 3 5", "fpgas 2 3", "net 2 11"]);
    offer("b", "cpus:2");
    assert_eq!(offer("c", "mem:6"), ["cpus 5 4", "mem 5 11", "net 2 11"]);
}

/// Otherwise every offer would compare names.
#[test]
fn agents_and_accounts_share_one_list_of_names() {
    let mut cluster = Cluster::new(Fairness::Hdrf, "");
    cluster.framework("f", &["team"]);
    for size in 1..40 {
        cluster.agent(&format!("a{size}"), &format!("cpus:{size};fpgas:2;net:{}", size / 2 + 1));
    }
    let offers = cluster.cycle(Trigger::Tick);
    assert_eq!(offers.len(), 39);
    let state = &cluster.state;
    let names = state.totals().total.custom_names().unwrap();
    assert_eq!(**names, ["fpgas", "net"].map(|name| Name::new(name).unwrap()));
    for offer in &offers {
        for amounts in [offer.resources.sum(), &state.leaf_at(offer.leaf).usage.held] {
            assert!(amounts.custom_names().unwrap().is_shared_with(names));
        }
    }
}
