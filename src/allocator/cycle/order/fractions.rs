//! A number for each resource name that shares are taken over.

use crate::allocator::table::grown_to;

/// So many are kept in an array, so that working on them takes no loop. Few clusters have more names.
pub const INLINE: usize = 6;

/// [`super::Shares`] says which name has which place.
#[derive(Clone, Default, PartialEq)]
pub struct Fractions {
    pub inline: [f64; INLINE],
    /// Those past the end are zero.
    pub overflow: Vec<f64>,
}

impl Fractions {
    pub fn to_vec(&self) -> Vec<f64> {
        [&self.inline[..], &self.overflow].concat()
    }

    #[inline]
    pub fn set(&mut self, place: usize, fraction: f64) {
        match place.checked_sub(INLINE) {
            None => self.inline[place] = fraction,
            Some(place) => *grown_to(&mut self.overflow, place) = fraction,
        }
    }

    pub fn clear(&mut self) {
        self.inline = Default::default();
        self.overflow.clear();
    }

    /// Works each out anew, from itself and those of the same name in `others`.
    #[inline(always)]
    pub fn update<const N: usize>(
        &mut self,
        others: [&Self; N],
        new: impl Fn(f64, [f64; N]) -> f64,
    ) {
        let theirs = others.map(|other| other.inline);
        self.inline = std::array::from_fn(|at| new(self.inline[at], theirs.map(|it| it[at])));
        if others.iter().fold(self.overflow.len(), |any, it| any | it.overflow.len()) > 0 {
            self.update_overflow(others, new);
        }
    }

    /// Of the names that have a 1 in `mask`, and of `least`.
    #[inline(always)]
    pub fn largest_among(&self, mask: &Self, least: f64) -> f64 {
        let masked = self.overflow.iter().zip(&mask.overflow).map(|(own, mask)| own * mask);
        let [a, b, c, d, e, f] =
            std::array::from_fn::<_, INLINE, _>(|at| self.inline[at] * mask.inline[at]);
        // In pairs, which the processor compares side by side.
        let inline = larger(larger(larger(a, c), e), larger(larger(b, d), f));
        masked.fold(larger(inline, least), larger)
    }

    #[inline(never)]
    fn update_overflow<const N: usize>(
        &mut self,
        others: [&Self; N],
        new: impl Fn(f64, [f64; N]) -> f64,
    ) {
        let names = others.iter().fold(self.overflow.len(), |most, it| most.max(it.overflow.len()));
        self.overflow.resize(names, 0.0);
        for (at, own) in self.overflow.iter_mut().enumerate() {
            *own = new(*own, others.map(|it| it.overflow.get(at).copied().unwrap_or_default()));
        }
    }
}

/// `f64::max` without its care for NaN, which no share is.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}
