//! The containers that are built for speed, each against the plain one that it stands in for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;

use super::cluster::{Cluster, parse};
use crate::allocator::cycle::Shares;
use crate::allocator::table::{KeySet, Row, Serials, Slab, SlotSet};
use crate::allocator::*;
use crate::resources::{Amount, Name, Quantities, Resources};

#[test]
fn serials_behave_as_a_map_and_leave_their_clones_alone() {
    let mut rng = Rng::with_seed(1);
    let (mut serials, mut model) = (Serials::default(), BTreeMap::new());
    let (mut clones, mut newest) = (Vec::new(), 0);
    for step in 0..6000 {
        let some = rng.u64(..=newest + 1);
        // It fills and drains by turns, so that runs are sealed, thinned out and emptied.
        if rng.f64() < [0.8, 0.1][step / 1000 % 2] {
            newest += rng.u64(1..3);
            serials.push(newest, step);
            model.insert(newest, step);
        } else {
            let serial = model.range(some..).next().map_or(some, |(serial, _)| *serial);
            serials.remove(serial);
            model.remove(&serial);
        }
        if rng.u8(..40) == 0 {
            serials.seal();
        }
        for value in serials.get_mut(some).into_iter().chain(model.get_mut(&some)) {
            *value += 1;
        }
        assert_eq!((serials.len(), serials.first()), (model.len(), model.values().next()));
        assert_eq!(serials.get(some), model.get(&some));
        if step % 50 == 0 {
            clones.push((serials.clone(), model.clone(), some));
        }
    }
    for (serials, model, first) in clones {
        assert!(
            serials.from(first).eq(model.range(first..).map(|(serial, value)| (*serial, value)))
        );
        assert!(serials.serials().rev().eq(model.into_keys().rev()));
    }
}

#[test]
fn a_key_set_tells_apart_keys_of_one_slot() {
    let mut rng = Rng::with_seed(1);
    let mut slab = Slab::default();
    let mut keys: Vec<_> = (0..400).map(|_| slab.insert(())).collect();
    for _ in 0..400 {
        slab.remove(keys[rng.usize(..keys.len())]);
        keys.push(slab.insert(()));
    }
    let (mut set, mut model) = (KeySet::default(), BTreeSet::new());
    for _ in 0..1500 {
        let (before, key) = (set.clone(), keys[rng.usize(..keys.len())]);
        assert_eq!(set.contains(key), model.contains(&key));
        let is_added = model.insert(key);
        if is_added {
            set.insert(key);
        } else {
            set.remove(key);
            model.remove(&key);
        }
        assert_eq!((before.is_subset(&set), set.is_subset(&before)), (is_added, !is_added));
        // A second time changes nothing.
        if is_added {
            set.insert(key)
        } else {
            set.remove(key)
        }
        assert_eq!(set.len(), model.len());
    }
    assert_eq!(set.iter().collect::<BTreeSet<_>>(), model);
    model.into_iter().for_each(|key| set.remove(key));
    assert!(set.is_empty());
}

#[test]
fn the_summary_of_filters_agrees_with_their_list() {
    let mut cluster = Cluster::new(Fairness::Hdrf, "");
    cluster.framework("f", &["a", "b", "c"]);
    let leaves: Vec<_> = cluster.state.leaf_table().iter().map(|(key, _)| key).collect();
    let sizes =
        ["cpus:1", "cpus:2;mem:1", "cpus:1;mem:2", "cpus:2;mem:2;ports:[1-2]", "ports:[2-3]"];
    let sizes = sizes.map(parse::<Resources>);
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let (mut filters, mut model) = (Filters::default(), Vec::new());
        let (mut revived, mut generation, mut now) = ([0; 3], 0, Time(0));
        for _ in 0..12 {
            let who = rng.usize(..leaves.len());
            match rng.u8(..6) {
                0 => (revived[who], generation) = (generation + 1, generation + 1),
                1 => {
                    now = now + Period::millis(2);
                    filters = filters.only(|filter| filter.until > now);
                    model.retain(|filter: &Filter| filter.until > now);
                }
                _ => {
                    let until = now + Period::millis(rng.u64(1..6));
                    let resources = sizes[rng.usize(..sizes.len())].clone();
                    let filter = Filter { leaf: leaves[who], generation, until, resources };
                    model.push(filter.clone());
                    filters.add(filter, revived[who]);
                }
            }
            for (&leaf, revived) in leaves.iter().zip(revived) {
                let live = || model.iter().filter(|it| it.leaf == leaf && it.generation >= revived);
                for size in &sizes {
                    let is_blocked = live().any(|filter| filter.resources.contains(size));
                    assert_eq!(filters.block(leaf, revived, size), is_blocked, "seed {seed}");
                }
                assert!(filters.of(leaf).iter().all(|it| filters.first_end() <= Some(it.until)));
            }
        }
    }
}

#[test]
fn an_offer_is_counted_in_the_first_bucket_that_holds_it() {
    let mut cluster = Cluster::new(Fairness::Hdrf, "");
    cluster.framework("f", &["a"]);
    let mut sizes = vec![(Name::new("fpgas").unwrap(), Amount::whole(5))];
    let histograms = cluster.state.offer_sizes().iter();
    for (name, _, histogram) in histograms.filter(|(name, cut, _)| !cut && **name != Name::PORTS) {
        let tiny = Amount::thousandths(1);
        for &bound in &histogram.bounds[1..] {
            let near = [bound.less(tiny), bound, bound + tiny, bound + bound + bound];
            sizes.extend(near.map(|amount| (name.clone(), amount)));
        }
    }
    for (n, (name, amount)) in sizes.iter().enumerate() {
        cluster.agent(&format!("a{n}"), &format!("{name}:{amount}"));
    }
    assert_eq!(cluster.cycle(Trigger::Tick).len(), sizes.len());

    for (name, _, histogram) in cluster.state.offer_sizes().iter().filter(|(_, cut, _)| !cut) {
        let mut counts = vec![0; histogram.bounds.len() + 1];
        for (offered, amount) in &sizes {
            if offered == name {
                counts[histogram.bounds.iter().filter(|bound| *bound < amount).count()] += 1;
            } else if [Name::CPUS, Name::MEM].contains(name) {
                counts[0] += 1;
            }
        }
        assert_eq!(histogram.counts, counts, "{name}");
    }
}

impl crate::allocator::table::Row for () {}

#[test]
fn a_slot_set_stays_small_however_often_a_slot_is_skipped() {
    let mut set = SlotSet::default();
    set.extend([70, 3]);
    for _ in 0..10_000 {
        set.insert(5);
        set.skip(5);
    }
    assert!(set.len() < 300, "{}", set.len());
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| set.pop())), [70, 3]);
}

#[test]
fn every_name_has_a_fraction_of_its_own_however_many_there_are() {
    for (fairness, count) in [Fairness::Drf, Fairness::Hdrf]
        .into_iter()
        .flat_map(|it| [1, 4, 9].map(|count| (it, count)))
    {
        let custom = (0..count).map(|n| format!("kind{n}"));
        let names: Vec<_> = ["cpus".into(), "gpus".into()].into_iter().chain(custom).collect();
        let each = |amount: fn(usize) -> usize| {
            let entries =
                names.iter().enumerate().map(|(at, name)| format!("{name}:{}", amount(at)));
            Vec::from_iter(entries).join(";")
        };
        let mut cluster = Cluster::new(fairness, "");
        cluster.agent("a", &each(|_| 16));
        let shares = Shares::new(&cluster.state, &cluster.state.config().policy);

        // The cluster has none of the first name, so that one does not count.
        let held: Quantities =
            parse::<Resources>(&format!("absent:99;{}", each(|at| at + 1))).sum().clone();
        let mut fractions = Default::default();
        let dominant = shares.fill(&mut fractions, &held);
        let mut sixteenths: Vec<_> =
            fractions.to_vec().iter().map(|it| (it * 16.0) as usize).filter(|it| *it > 0).collect();
        sixteenths.sort();
        assert_eq!(sixteenths, Vec::from_iter(1..=names.len()));
        assert_eq!(dominant, names.len() as f64 / 16.0);
    }
}

#[test]
fn a_clone_of_a_slab_keeps_its_rows() {
    #[derive(Clone, PartialEq)]
    struct Number(u32);
    impl Row for Number {}

    let mut rng = Rng::with_seed(1);
    let (mut slab, mut model, mut clones) = (Slab::default(), BTreeMap::new(), Vec::new());
    for step in 0..2000 {
        let some = model.keys().nth(rng.usize(..=model.len())).copied();
        match (rng.u8(..6), some) {
            (0, Some(key)) => {
                slab.remove(key);
                model.remove(&key);
            }
            (1 | 2, Some(key)) => {
                slab[key] = Number(step);
                model.insert(key, Number(step));
            }
            _ => drop(model.insert(slab.insert(Number(step)), Number(step))),
        }
        if rng.u8(..20) == 0 {
            clones.push((slab.clone(), model.clone()));
        }
    }
    assert!(slab.len() > 512, "it should span several pages");
    for (slab, model) in clones {
        assert!(slab.iter().eq(model.iter().map(|(key, row)| (*key, row))));
    }
}

#[test]
fn the_cycle_log_has_the_latest_report_and_the_last_hundred_with_offers() {
    let mut cluster = Cluster::new(Fairness::Hdrf, "");
    let policy = cluster.state.config().policy.clone();
    let idle = cluster.give(Cycle { policy, trigger: Trigger::Tick });
    let mut log = CycleLog::default();
    let mut push = |cycle, offers| {
        log.push(Arc::new(Report { cycle, offers, ..Report::clone(&idle) }));
        Vec::from_iter(log.newest_first().map(|report| report.cycle))
    };
    assert_eq!([push(1, 0), push(2, 0), push(3, 1)], [[1], [2], [3]]);
    assert_eq!([push(4, 0), push(5, 0), push(6, 1)], [[4, 3], [5, 3], [6, 3]]);
    (7..200).for_each(|cycle| drop(push(cycle, 1)));
    assert_eq!(push(200, 1), Vec::from_iter((101..=200).rev()));
    assert_eq!(push(201, 0), Vec::from_iter((101..=201).rev()));
}
