//! The children of one node of the fair order, lowest rank first.

use std::hint::select_unpredictable;

/// The weighted share, then the count of offers, then the place, which is in name order.
/// They are packed into one number because comparing ranks is most of what the order does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank(u128);

/// A tournament over a fixed number of places: each cell holds the lower rank of the two below it,
/// so changing a rank replays one line of matches, and allocates nothing.
#[derive(Default)]
pub struct Queue {
    /// The winner is at 1, and the places are the second half.
    cells: Vec<Rank>,
    len: usize,
}

impl Rank {
    const PLACE_BITS: u32 = 24;
    const ABSENT: Self = Self(u128::MAX);

    pub fn new(weighted_share: f64, allocations: u64, place: usize) -> Self {
        let tie_break =
            allocations.min(u64::MAX >> Self::PLACE_BITS) << Self::PLACE_BITS | place as u64;
        // The bits of a float that is not negative sort as the float does.
        Self(u128::from(weighted_share.to_bits()) << 64 | u128::from(tie_break))
    }

    pub fn place(self) -> usize {
        self.0 as usize & ((1 << Self::PLACE_BITS) - 1)
    }

    pub fn moved_to(self, place: usize) -> Self {
        Self(self.0 - self.place() as u128 + place as u128)
    }

    /// Without a branch, which the processor would guess wrong half the time.
    #[inline(always)]
    fn lower(self, other: Self) -> Self {
        Self(select_unpredictable(other.0 < self.0, other.0, self.0))
    }

    fn if_present(self) -> Option<Self> {
        (self != Self::ABSENT).then_some(self)
    }
}

impl Queue {
    /// A queue with a place for each of `ranks`.
    pub fn new(ranks: &[Option<Rank>]) -> Self {
        let mut cells = vec![Rank::ABSENT; ranks.len()];
        cells.extend(ranks.iter().map(|rank| rank.unwrap_or(Rank::ABSENT)));
        for cell in (1..ranks.len()).rev() {
            cells[cell] = cells[2 * cell].min(cells[2 * cell + 1]);
        }
        Self { cells, len: ranks.iter().flatten().count() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<Rank> {
        self.cells[self.cells.len() / 2 + place].if_present()
    }

    #[inline(always)]
    pub fn set(&mut self, place: usize, rank: Option<Rank>) {
        let Some(mut winner) = rank else { return self.remove(place) };
        self.len += usize::from(self.get(place).is_none());
        let mut cell = self.cells.len() / 2 + place;
        let (matches, _) = self.cells.as_chunks_mut::<2>();
        while cell > 1 {
            let pair = &mut matches[cell / 2];
            pair[cell % 2] = winner;
            winner = winner.lower(pair[1 - cell % 2]);
            cell /= 2;
        }
        self.cells[1] = winner;
    }

    /// Replays only the matches that it had won.
    fn remove(&mut self, place: usize) {
        let Some(gone) = self.get(place) else { return };
        self.len -= 1;
        let (mut cell, mut winner) = (self.cells.len() / 2 + place, Rank::ABSENT);
        let (matches, _) = self.cells.as_chunks_mut::<2>();
        while cell > 0 && matches[cell / 2][cell % 2] == gone {
            let pair = &mut matches[cell / 2];
            pair[cell % 2] = winner;
            winner = winner.lower(pair[1 - cell % 2]);
            cell /= 2;
        }
    }

    #[inline]
    pub fn first(&self) -> Option<Rank> {
        self.cells.get(1)?.if_present()
    }

    /// The lowest rank that `passes`. Only those below it cost anything.
    #[inline]
    pub fn first_that(&self, passes: impl Fn(Rank) -> bool) -> Option<Rank> {
        match self.first()? {
            first if passes(first) => Some(first),
            _ => self.runner_up(1, Rank::ABSENT, &passes).if_present(),
        }
    }

    /// The lowest rank under `top` that passes, given that its winner does not. Or `best`, if that
    /// is lower.
    fn runner_up(&self, top: usize, mut best: Rank, passes: &impl Fn(Rank) -> bool) -> Rank {
        let own = self.cells.len() / 2 + self.cells[top].place();
        let beaten_in = |round: u32| (own >> round) ^ 1;
        // A bit for each round whose loser has yet to be tried.
        let mut untried: u32 = (1 << (own.ilog2() - top.ilog2())) - 1;
        loop {
            let (mut lowest, mut lowest_round, mut rounds) = (best, 0, untried);
            while rounds != 0 {
                let round = rounds.trailing_zeros();
                let rank = self.cells[beaten_in(round)];
                lowest_round = select_unpredictable(rank.0 < lowest.0, round, lowest_round);
                lowest = lowest.lower(rank);
                rounds &= rounds - 1;
            }
            if lowest == best || passes(lowest) {
                return lowest;
            }
            best = self.runner_up(beaten_in(lowest_round), best, passes);
            untried &= !(1 << lowest_round);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_lowest_rank_that_passes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for places in 1..70 {
            let mut model = vec![None; places];
            let mut queue = Queue::new(&model);
            for _ in 0..100 {
                if rng.u8(..10) == 0 {
                    queue = Queue::new(&model);
                }
                let place = rng.usize(..places);
                let rank = Rank::new(rng.u8(..4).into(), rng.u64(..3), place);
                model[place] = (rng.u8(..4) > 0).then_some(rank);
                queue.set(place, model[place]);

                let passing = rng.u128(..) & rng.u128(..) & rng.u128(..);
                let passes = |rank: Rank| passing >> rank.place() & 1 == 1;
                let ranks = || model.iter().flatten().copied();
                assert_eq!((queue.len(), queue.first()), (ranks().count(), ranks().min()));
                assert_eq!(queue.first_that(passes), ranks().filter(|rank| passes(*rank)).min());
            }
        }
    }
}
