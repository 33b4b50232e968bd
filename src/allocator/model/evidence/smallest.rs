//! The smallest of many shapes, in bounded room. Whatever was added covers one of them.

use std::sync::Arc;

use super::{Span, is_overfull};
use crate::resources::{Amount, Quantities};

const ROOM: usize = 32;
/// Asking for none of a resource is a greater loss than asking for little of it.
const LOSS_OF_A_NAME: f32 = 4.0;

/// Each with when it was last seen. A larger shape stays while it is newer than the smaller ones,
/// to take their place when they expire. Sorted, so that similar shapes are neighbours.
#[derive(Clone, Default)]
pub struct SmallestShapes(Arc<Vec<(Quantities, Span)>>);

impl SmallestShapes {
    pub fn iter(&self) -> impl Iterator<Item = &Quantities> {
        self.0.iter().map(|(shape, _)| shape)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there are some, and none of them fits in `offer`.
    pub fn rule_out(&self, offer: &Quantities) -> bool {
        !self.is_empty() && !self.fit_in(offer)
    }

    /// Whether one of them fits in `offer`.
    pub fn fit_in(&self, offer: &Quantities) -> bool {
        self.iter().any(|shape| offer.covers(shape))
    }

    pub(super) fn add_in(&mut self, span: Span, shape: &Quantities) {
        if self.0.iter().any(|(known, seen)| *seen >= span && shape.covers(known)) {
            return;
        }
        let shapes = Arc::make_mut(&mut self.0);
        shapes.retain(|(known, seen)| *seen > span || !known.covers(shape));
        let place = shapes.partition_point(|(known, _)| order(known) < order(shape));
        shapes.reserve_exact(1);
        shapes.insert(place, (shape.clone(), span));
        if is_overfull(shapes.iter().map(|(shape, _)| shape), ROOM) {
            self.merge_nearest();
        }
    }

    pub(super) fn expire(&mut self, present: Span) {
        Arc::make_mut(&mut self.0).retain(|(_, seen)| seen.is_kept_in(present));
    }

    fn merge_nearest(&mut self) {
        let shapes = Arc::make_mut(&mut self.0);
        let losses = shapes.windows(2).map(|pair| loss_of_merging(&pair[0].0, &pair[1].0));
        let Some((at, _)) = losses.enumerate().min_by(|(_, a), (_, b)| a.total_cmp(b)) else {
            return;
        };
        let (one, other) = (shapes.remove(at), shapes.remove(at));
        self.add_in(one.1.max(other.1), &one.0.lesser(&other.0));
    }
}

/// For shapes of no particular age.
impl<'a> Extend<&'a Quantities> for SmallestShapes {
    fn extend<I: IntoIterator<Item = &'a Quantities>>(&mut self, shapes: I) {
        shapes.into_iter().for_each(|shape| self.add_in(Span::default(), shape));
    }
}

/// How much lower than two shapes the lesser amounts of both are. Infinite if nothing is left.
pub fn loss_of_merging(one: &Quantities, other: &Quantities) -> f32 {
    if !one.overlaps(other) {
        return f32::INFINITY;
    }
    let (low, high) = (one.lesser(other), one.greater(other));
    let loss = |(name, most): (_, Amount)| match low.get(name) {
        least if least.is_zero() => LOSS_OF_A_NAME,
        least => (1.0 - least.to_f64() / most.to_f64()) as f32,
    };
    high.iter().map(loss).sum()
}

fn order(shape: &Quantities) -> impl Ord {
    (
        shape.slot_bits(),
        shape.custom_names().and_then(|names| names.first().cloned()),
        *shape.well_known(),
    )
}
