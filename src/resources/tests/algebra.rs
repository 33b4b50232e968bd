//! Properties of the resource algebra, on generated resources.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use crate::resources::ranges::Ranges;
use crate::resources::{Amount, Bounds, Entry, Minimum, Name, Quantities, Resources};

fn read(input: Json) -> Resources {
    serde_json::from_value(input).unwrap()
}

fn amount() -> impl Strategy<Value = Amount> {
    prop_oneof![(0..12_u128).prop_map(Amount::whole), (0..12_000_u64).prop_map(Amount::thousandths)]
}

fn members() -> impl Strategy<Value = BTreeSet<u64>> {
    prop::collection::btree_set(prop_oneof![0..20_u64, u64::MAX - 3..=u64::MAX], 0..12)
}

fn ranges(members: &BTreeSet<u64>) -> Ranges {
    Ranges::new(members.iter().map(|member| (*member, *member)).collect()).unwrap()
}

/// One entry that Mesos's text can express.
fn simple_entry() -> impl Strategy<Value = Resources> {
    let name = prop::sample::select(&["cpus", "mem", "disk", "fpgas"][..]);
    let value = prop_oneof![
        3 => (name, amount()).prop_map(|(name, amount)| (name, amount.to_string())),
        1 => members().prop_map(|ports| ("ports", ranges(&ports).to_string())),
        1 => members().prop_map(|items| ("tags", format!("{items:?}"))),
    ];
    let role = prop::sample::select(&["*", "*", "eng", "eng/ml"][..]);
    (value, role).prop_map(|((name, value), role)| read(json!(format!("{name}({role}):{value}"))))
}

fn detailed_entry() -> impl Strategy<Value = Resources> {
    let stack = json!([
        {"type": "STATIC", "role": "eng"},
        {"type": "DYNAMIC", "role": "eng/ml", "principal": "p",
         "labels": {"labels": [{"key": "k", "value": "v"}, {"key": "bare"}]}},
    ]);
    let volume =
        json!({"persistence": {"id": "v"}, "volume": {"container_path": "d", "mode": "RW"}});
    let details = vec![
        json!({"revocable": {}}),
        json!({"reservations": stack}),
        json!({"disk": {"source": {"type": "MOUNT", "mount": {"root": "/m"}}}}),
        json!({"disk": {"source": {"type": "PATH", "path": {"root": "/p"}}}}),
        json!({"disk": {"source": {"type": "BLOCK", "id": "b"}}, "provider_id": {"value": "p"}}),
        json!({"disk": {"source": {"type": "RAW", "profile": "fast"}}}),
        json!({"disk": volume, "role": "eng"}),
    ];
    (prop::sample::select(details), amount()).prop_map(|(mut entry, size)| {
        entry["name"] = json!("disk");
        entry["scalar"] = json!({"value": size});
        read(json!([entry]))
    })
}

fn sum_of(entry: impl Strategy<Value = Resources>) -> impl Strategy<Value = Resources> {
    let sum = |parts: Vec<Resources>| parts.iter().flat_map(Resources::iter).cloned().collect();
    prop::collection::vec(entry, 0..8).prop_map(sum)
}

fn resources() -> impl Strategy<Value = Resources> {
    sum_of(prop_oneof![2 => simple_entry(), 1 => detailed_entry()])
}

/// Text in which `(role)` is still to be filled in.
fn scalars_and_ports() -> impl Strategy<Value = String> {
    let name = prop::sample::select(&["cpus", "mem", "disk", "fpgas"][..]);
    let every_port = Ranges::new(vec![(0, u64::MAX)]).unwrap();
    let ports = prop_oneof![8 => members().prop_map(|it| ranges(&it)), 1 => Just(every_port)];
    (prop::collection::btree_map(name, amount(), 1..5), ports).prop_map(|(scalars, ports)| {
        let scalars = scalars.iter().map(|(name, amount)| format!("{name}(role):{amount};"));
        format!("{}ports(role):{ports}", String::from_iter(scalars))
    })
}

fn bounds() -> impl Strategy<Value = Bounds> {
    let names = ["cpus", "mem", "disk", "fpgas", "ports", "tags"].map(|n| Name::new(n).unwrap());
    prop::collection::vec((prop::sample::select(names.to_vec()), amount()), 1..10)
        .prop_map(|amounts| amounts.iter().map(|(name, amount)| (name, *amount)).collect())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn adding_then_subtracting_restores(a in resources(), b in resources()) {
        // A port cannot be there twice, so add only those that are new.
        let b = b.without(&a.only(|entry| !entry.is_scalar())).0;
        let sum = a.plus(&b);
        prop_assert_eq!(&sum, &b.plus(&a));
        prop_assert_eq!(sum.sum(), &a.sum().plus(b.sum()));
        prop_assert!(sum.contains(&a) && sum.contains(&b));
        prop_assert_eq!(sum.minus(&b), Some(a));
    }

    #[test]
    fn subtracting_accounts_for_what_is_missing(a in resources(), b in resources()) {
        let (rest, missing) = a.without(&b);
        prop_assert_eq!(a.contains(&b), missing.is_empty());
        prop_assert_eq!(a.minus(&b).is_some(), missing.is_empty());
        prop_assert_eq!(rest.plus(&b.minus(&missing).unwrap()), a);
    }

    #[test]
    fn chopping_stays_within_its_target_and_loses_nothing(all in resources(), most in bounds()) {
        let target = most.quantities();
        let kept = all.chopped_to(target);
        prop_assert!(target.covers(kept.sum()));
        let rest = all.minus(&kept).unwrap();
        prop_assert_eq!(rest.plus(&kept), all);

        let room = target.less(kept.sum());
        for entry in rest.iter() {
            let least = match entry {
                _ if entry.is_whole_only() => entry.amount(),
                _ if entry.is_scalar() => Amount::thousandths(1),
                _ => Amount::whole(1),
            };
            prop_assert!(room.get(&entry.name) < least, "{entry} would have fitted");
        }
    }

    /// Reserved resources are always worked on entry by entry.
    #[test]
    fn scalars_and_ports_come_out_as_they_would_by_entry(
        a in scalars_and_ports(),
        b in scalars_and_ports(),
        most in bounds(),
    ) {
        let results = |role: &str| {
            let [a, b] = [&a, &b].map(|text| read(json!(text.replace("role", role))));
            let (kept, (rest, missing)) = (a.chopped_to(most.quantities()), a.without(&b));
            let facts = (a.contains(&b), a.contains(&kept), a == kept, rest == a);
            let parts = [a.minus(&b), a.minus(&kept), Some(a.plus(&b)), Some(rest), Some(missing)];
            (facts, parts.into_iter().chain([Some(kept)]))
        };
        let ((facts, parts), (expected_facts, reserved)) = (results("*"), results("eng"));
        prop_assert_eq!(facts, expected_facts);
        for (part, reserved) in parts.zip(reserved) {
            let unreserved = |entry: &Entry| entry.with_terms(|terms| terms.reservations.clear());
            let expected: Option<Resources> = reserved.map(|it| it.iter().map(unreserved).collect());
            prop_assert_eq!(&part, &expected);
            let entries = |it: Option<Resources>| it.map(|it| it.entries().to_vec());
            prop_assert_eq!(entries(part), entries(expected));
        }
    }

    #[test]
    fn selecting_takes_exactly_what_is_asked(pool in resources(), wanted in bounds()) {
        for (name, amount) in wanted.iter() {
            let wanted = Entry::scalar(name, Amount::whole(amount.units()));
            let found = pool.select(&wanted, |_| true);
            let is_there = pool.quantities_where(Entry::is_ordinary).get(name) >= wanted.amount();
            prop_assert_eq!(found.is_some(), is_there);
            if let Some(found) = found {
                prop_assert!(pool.contains(&found));
                prop_assert_eq!(found.sum(), &Quantities::from_iter([(name, wanted.amount())]));
            }
        }
    }

    #[test]
    fn json_reads_back(resources in resources()) {
        let text = serde_json::to_string(&resources).unwrap();
        let again: Resources = serde_json::from_str(&text).unwrap();
        prop_assert_eq!(serde_json::to_string(&again).unwrap(), text);
        prop_assert_eq!(again, resources);
    }

    #[test]
    fn text_reads_back(resources in sum_of(simple_entry())) {
        prop_assume!(!resources.is_empty());
        prop_assert_eq!(resources.to_string().parse(), Ok(resources));
    }

    #[test]
    fn a_minimum_reads_back(alternatives in prop::collection::vec(bounds(), 1..4)) {
        let minimum = Minimum::new(alternatives).unwrap();
        prop_assert_eq!(&minimum.to_string().parse::<Minimum>().unwrap(), &minimum);
        prop_assert_eq!(serde_json::from_value::<Minimum>(json!(minimum)).unwrap(), minimum);
    }

    #[test]
    fn the_largest_amounts_read_back_exactly(short_by in 0..1_000_000_u64) {
        let amount = Amount::whole(1 << 40).less(Amount::thousandths(short_by));
        let resources = Resources::from(Entry::scalar(&Name::MEM, amount));
        prop_assert_eq!(&resources.to_string().parse::<Resources>().unwrap(), &resources);
        let text = serde_json::to_string(&resources).unwrap();
        prop_assert_eq!(serde_json::from_str::<Resources>(&text).unwrap(), resources);
    }

    #[test]
    fn ranges_behave_as_sets(a in members(), b in members(), count in 0..14_usize) {
        let (left, right) = (ranges(&a), ranges(&b));
        prop_assert_eq!(left.union(&right), ranges(&(&a | &b)));
        prop_assert_eq!(left.intersection(&right), ranges(&(&a & &b)));
        prop_assert_eq!(left.difference(&right), ranges(&(&a - &b)));
        prop_assert_eq!(left.contains(&right), a.is_superset(&b));
        prop_assert_eq!(left.members(), a.len() as u128);
        prop_assert_eq!(left.lowest(count as u128), ranges(&a.into_iter().take(count).collect()));
    }

    #[test]
    fn quantities_subtract_down_to_zero(a in bounds(), b in bounds()) {
        let (a, b) = (a.quantities().clone(), b.quantities().clone());
        prop_assert_eq!(&a.plus(&b).less(&b), &a);
        prop_assert_eq!(a.less(&b).plus(&b), a.greater(&b));
        prop_assert_eq!(a.less(&a.less(&b)), a.lesser(&b));
        prop_assert_eq!(a.covers(&b), b.less(&a).is_empty());
    }

    #[test]
    fn any_text_is_read_or_refused(text in r#"(cpus|ports|mem|1e9|[0-9 .,;:=|(){}\[\]"'\n–é“”-]){0,16}"#) {
        if let Ok(resources) = text.parse::<Resources>() {
            prop_assert_eq!(read(json!(resources)), resources);
        }
        if let Ok(minimum) = text.parse::<Minimum>() {
            prop_assert_eq!(minimum.to_string().parse(), Ok(minimum));
        }
    }
}
