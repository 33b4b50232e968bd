//! Cutting resources down to a size.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{Entry, Quantities, Resources};

impl Resources {
    /// As much as fits in `target`: whole-only disks first, largest first, then divisible entries.
    pub fn chopped_to(&self, target: &Quantities) -> Self {
        if self.is_simple() && target.covers(self.sum()) {
            return self.clone();
        }
        match self.as_scalars_and_ports() {
            Some(usual) => usual.chopped_to(target),
            None => self.entries_chopped_to(target),
        }
    }

    #[inline(never)]
    fn entries_chopped_to(&self, target: &Quantities) -> Self {
        let mut whole: SmallVec<[&Entry; 8]> = self.iter().filter(|e| e.is_whole_only()).collect();
        whole.sort_by_key(|entry| Reverse(entry.amount()));
        let divisible = self.iter().filter(|entry| !entry.is_whole_only());

        let mut room = target.clone();
        let take = |entry: &Entry| {
            let left = room.get(&entry.name);
            if entry.is_whole_only() && entry.amount() > left {
                return None;
            }
            let piece = entry.with_value(entry.value.at_most(left));
            // Taking off what was really taken keeps a second disk of the same name (MESOS-9692).
            room.set(&entry.name, left.less(piece.amount()));
            Some(piece)
        };
        whole.into_iter().chain(divisible).filter_map(take).collect()
    }
}
