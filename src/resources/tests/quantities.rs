//! Quantities against plain lists of amounts, for any names and any sizes.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::resources::{Amount, Bounds, Name, Quantities};

/// More custom ones than are kept in an array.
const NAMES: [&str; 8] =
    ["mem", "ports", "a", "b", "c", "d", "example.com/long-1", "example.com/long-2"];

/// An amount for each of the names.
type Model = [Amount; NAMES.len()];

fn names() -> [Name; NAMES.len()] {
    NAMES.map(|name| Name::new(name).unwrap())
}

fn of(model: Model) -> Quantities {
    names().iter().zip(model).collect()
}

fn each(left: Model, right: Model, operation: fn(Amount, Amount) -> Amount) -> Model {
    std::array::from_fn(|at| operation(left[at], right[at]))
}

/// Of the names that have a bit in `present`.
fn random_model(rng: &mut fastrand::Rng, present: u8) -> Model {
    let edges = [1 << 62, (1 << 63) - 1, 1 << 63, u64::MAX].map(Amount::thousandths);
    let may_be_vast = rng.u8(..8) == 0;
    std::array::from_fn(|at| match rng.usize(..20) {
        _ if present >> at & 1 == 0 => Amount::ZERO,
        edge @ 0..4 if may_be_vast => edges[edge],
        4 if may_be_vast => Amount::whole(1 << 70),
        _ => Amount::thousandths(rng.u64(1..4)),
    })
}

#[track_caller]
fn check(quantities: &Quantities, model: Model) {
    assert_eq!(names().map(|name| quantities.get(&name)), model);
    assert_eq!(quantities.iter().count(), model.iter().filter(|it| !it.is_zero()).count());
    assert_eq!(quantities.iter().collect::<Quantities>(), *quantities);
    assert_eq!(quantities.is_empty(), model == Model::default());
    assert_eq!(*quantities, of(model));
    assert_eq!(FxBuildHasher.hash_one(quantities), FxBuildHasher.hash_one(of(model)));
}

fn check_pair((left, a): (&Quantities, Model), (right, b): (&Quantities, Model)) {
    let pairs = || a.into_iter().zip(b);
    check(&left.plus(right), each(a, b, |a, b| a + b));
    check(&left.less(right), each(a, b, Amount::less));
    check(&left.lesser(right), each(a, b, Amount::min));
    check(&left.greater(right), each(a, b, Amount::max));
    assert_eq!(*left == *right, a == b);
    assert_eq!(left.covers(right), pairs().all(|(a, b)| a >= b));
    assert_eq!(left.overlaps(right), pairs().any(|(a, b)| !a.min(b).is_zero()));
    assert_eq!(left.is_within(right, right), pairs().all(|(a, b)| b.is_zero() || a <= b));

    let mut lowered = left.clone();
    lowered.lower_to(right, right);
    check(&lowered, each(a, b, |a, b| if b.is_zero() { a } else { a.min(b) }));

    let limits: Bounds = left.greater(right).iter().skip(1).collect();
    assert_eq!(limits.allow_both(left, right), limits.allow(&left.plus(right)));
}

/// A running sum is changed in place, while an earlier copy may or may not share its memory.
#[test]
fn quantities_are_exact_for_any_names_at_any_size() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let usual = rng.u8(..);
        let (mut sum, mut model) = (Quantities::NONE, Model::default());
        for _ in 0..12 {
            let present = if rng.u8(..4) == 0 { rng.u8(..) } else { usual };
            let amounts = if rng.u8(..12) == 0 { model } else { random_model(&mut rng, present) };
            let mut operand = of(amounts);
            if rng.bool() {
                operand.share_with([&sum].into_iter());
            }
            check_pair((&sum, model), (&operand, amounts));

            let copy = (rng.u8(..4) == 0).then(|| (sum.clone(), model));
            match rng.usize(..5 * NAMES.len()) {
                at if at < NAMES.len() => {
                    sum.set(&names()[at], amounts[at]);
                    model[at] = amounts[at];
                }
                choice if choice % 3 == 0 => {
                    sum -= &operand;
                    model = each(model, amounts, Amount::less);
                }
                _ => {
                    sum += &operand;
                    model = each(model, amounts, |a, b| a + b);
                }
            }
            check(&sum, model);
            check(&operand, amounts);
            copy.into_iter().for_each(|(copy, model)| check(&copy, model));
        }
    }
}

#[test]
fn a_multiple_is_rounded_and_keeps_no_zeros() {
    let model = [8, 0, 1, 8, 2, 1, 40, 0].map(Amount::thousandths);
    check(&of(model).times(0.25), [2, 0, 0, 2, 1, 0, 10, 0].map(Amount::thousandths));
    check(&of(model).times(0.0), Model::default());

    let vast = [1 << 63, 0, 4, 1 << 63, 0, 0, 0, 0].map(Amount::thousandths);
    check(&of(vast).times(0.25), [1 << 61, 0, 1, 1 << 61, 0, 0, 0, 0].map(Amount::thousandths));
}
