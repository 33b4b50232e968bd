//! The children of one node of the fair order, lowest rank first.

use std::collections::VecDeque;
use std::hint::select_unpredictable;

/// The weighted share, then the count of offers, then the place, which is in name order.
/// They are packed into two words because comparing ranks is most of what the order does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    share: u64,
    tie_break: u64,
}

/// A tournament over a fixed number of places: each cell holds the lower rank of the two below it,
/// so changing a rank replays one line of matches, and allocates nothing.
#[derive(Default)]
pub struct Queue {
    /// The winner is at 1, and the places are the second half.
    cells: Vec<Rank>,
    /// The lowest ranks, in order, once a search has skipped them. They lose every match, so the
    /// next search gets past them with a scan.
    skipped: VecDeque<Rank>,
    len: usize,
}

impl Rank {
    const PLACE_BITS: u32 = 24;
    const ABSENT: Self = Self { share: i64::MAX as u64, tie_break: u64::MAX };
    /// In `share`, where it would be the sign. It puts a rank above [`Self::ABSENT`].
    const SKIPPED: u64 = 1 << 63;

    pub fn new(weighted_share: f64, allocations: u64, place: usize) -> Self {
        let tie_break =
            allocations.min(u64::MAX >> Self::PLACE_BITS) << Self::PLACE_BITS | place as u64;
        // The bits of a float that is not negative sort as the float does.
        Self { share: weighted_share.to_bits(), tie_break }
    }

    pub fn place(self) -> usize {
        self.tie_break as usize & ((1 << Self::PLACE_BITS) - 1)
    }

    pub fn moved_to(self, place: usize) -> Self {
        Self { tie_break: self.tie_break - self.place() as u64 + place as u64, ..self }
    }

    /// This and [`Self::select`] take no branch, which the processor would guess wrong half the time.
    #[inline(always)]
    fn is_below(self, other: Self) -> bool {
        self.share < other.share + u64::from(self.tie_break < other.tie_break)
    }

    #[inline(always)]
    fn lower(self, other: Self) -> Self {
        Self::select(other.is_below(self), other, self)
    }

    #[inline(always)]
    fn select(is_first: bool, first: Self, second: Self) -> Self {
        Self {
            share: select_unpredictable(is_first, first.share, second.share),
            tie_break: select_unpredictable(is_first, first.tie_break, second.tie_break),
        }
    }

    fn if_present(self) -> Option<Self> {
        (self.share < Self::ABSENT.share).then_some(self)
    }

    fn marked_as_skipped(self) -> Self {
        Self { share: self.share | Self::SKIPPED, ..self }
    }

    fn unmarked(self) -> Self {
        Self { share: self.share & !Self::SKIPPED, ..self }
    }
}

impl Queue {
    /// A queue with a place for each of `ranks`.
    pub fn new(ranks: &[Option<Rank>]) -> Self {
        let mut cells = vec![Rank::ABSENT; ranks.len()];
        cells.extend(ranks.iter().map(|rank| rank.unwrap_or(Rank::ABSENT)));
        for cell in (1..ranks.len()).rev() {
            cells[cell] = cells[2 * cell].lower(cells[2 * cell + 1]);
        }
        Self { cells, len: ranks.iter().flatten().count(), skipped: VecDeque::new() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<Rank> {
        self.cells[self.cells.len() / 2 + place].unmarked().if_present()
    }

    #[inline(always)]
    pub fn set(&mut self, place: usize, rank: Option<Rank>) {
        let old = self.get(place);
        self.len = self.len + usize::from(rank.is_some()) - usize::from(old.is_some());
        let rank = rank.unwrap_or(Rank::ABSENT);
        if !self.skipped.is_empty() {
            self.update_skipped(old.unwrap_or(Rank::ABSENT), rank);
        }
        self.replay(place, rank);
    }

    #[inline]
    pub fn first(&self) -> Option<Rank> {
        self.skipped.front().copied().or_else(|| self.winner())
    }

    /// One with the lowest share after the first. Among equals it takes the nearest, which is a
    /// good guess, and cheaper than breaking the tie.
    #[inline(always)]
    pub fn likely_second(&self) -> Option<Rank> {
        if !self.skipped.is_empty() {
            return self.skipped.get(1).copied().or_else(|| self.winner());
        }
        let winner = self.winner()?;
        let (mut cell, mut lowest) = (self.cells.len() / 2 + winner.place(), Rank::ABSENT);
        while cell > 1 && lowest.share != winner.share {
            let beaten = self.cells[cell ^ 1];
            lowest = Rank::select(beaten.share < lowest.share, beaten, lowest);
            cell /= 2;
        }
        lowest.if_present()
    }

    /// The lowest rank that `passes`. Only those below it cost anything.
    #[inline(always)]
    pub fn first_that(&mut self, passes: impl Fn(Rank) -> bool) -> Option<Rank> {
        if let Some(rank) = self.skipped.iter().find(|rank| passes(**rank)) {
            return Some(*rank);
        }
        loop {
            let winner = self.winner()?;
            if passes(winner) {
                return Some(winner);
            }
            self.skipped.push_back(winner);
            self.replay(winner.place(), winner.marked_as_skipped());
        }
    }

    #[inline(always)]
    fn winner(&self) -> Option<Rank> {
        self.cells.get(1)?.if_present()
    }

    /// Puts `rank` in its place, and plays the matches above that again.
    #[inline(always)]
    fn replay(&mut self, place: usize, rank: Rank) {
        let (mut cell, mut winner) = (self.cells.len() / 2 + place, rank);
        let cells = &mut self.cells[..=cell | 1];
        while cell > 1 {
            cells[cell] = winner;
            winner = winner.lower(cells[cell ^ 1]);
            cell /= 2;
        }
        cells[1] = winner;
    }

    /// Drops `old` from them, and returns those above `new` to the tournament.
    #[inline(never)]
    fn update_skipped(&mut self, old: Rank, new: Rank) {
        if let Ok(at) = self.skipped.binary_search(&old) {
            self.skipped.remove(at);
        }
        while let Some(above) = self.skipped.pop_back_if(|last| new.is_below(*last)) {
            self.replay(above.place(), above);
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
                let others = || ranks().filter(|rank| Some(*rank) != queue.first());
                let share = |rank: Rank| rank.share;
                assert_eq!(queue.likely_second().map(share), others().min().map(share));
                assert_eq!(queue.first_that(passes), ranks().filter(|rank| passes(*rank)).min());
                assert!((0..places).all(|place| queue.get(place) == model[place]));
            }
        }
    }
}
