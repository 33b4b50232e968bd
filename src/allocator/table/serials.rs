//! A copy-on-write map for serial numbers. They only ever rise, so adding one is a push.

use imbl::OrdMap;
use triomphe::Arc;

const RUN_LENGTH: usize = u32::BITS as usize;
/// A run is copied without its removed entries once no more than one in so many is left.
const SPARSEST: usize = 4;

#[derive(Clone)]
pub struct Serials<T> {
    /// By the highest number that each has had. None is empty.
    sealed: OrdMap<u64, Run<T>>,
    newest: Entries<T>,
    len: usize,
}

/// In order of serial number.
#[derive(Clone)]
struct Entries<T> {
    serials: Vec<u64>,
    values: Vec<T>,
}

/// Removing an entry only marks it, so that the others stay shared with every clone.
#[derive(Clone)]
struct Run<T> {
    entries: Arc<Entries<T>>,
    /// A bit for each entry.
    removed: u32,
}

impl<T: Clone> Serials<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn get(&self, serial: u64) -> Option<&T> {
        if self.newest.serials.first().is_some_and(|first| *first <= serial) {
            return self.newest.position(serial).map(|at| &self.newest.values[at]);
        }
        let (_, run) = self.sealed.get_next(&serial)?;
        run.position(serial).map(|at| &run.entries.values[at])
    }

    pub fn get_mut(&mut self, serial: u64) -> Option<&mut T> {
        let Some((_, run)) = self.sealed.get_next_mut(&serial) else {
            return self.newest.position(serial).map(|at| &mut self.newest.values[at]);
        };
        run.position(serial).map(|at| &mut Arc::make_mut(&mut run.entries).values[at])
    }

    /// `serial` must be above every number added before.
    #[inline(always)]
    pub fn push(&mut self, serial: u64, value: T) {
        self.newest.serials.push(serial);
        self.newest.values.push(value);
        self.len += 1;
        if self.newest.serials.len() == RUN_LENGTH {
            self.seal();
            self.reserve(RUN_LENGTH);
        }
    }

    /// Makes room for so many pushes.
    pub fn reserve(&mut self, more: usize) {
        let more = more.min(RUN_LENGTH - self.newest.serials.len());
        self.newest.serials.reserve(more);
        self.newest.values.reserve(more);
    }

    /// From now on a clone shares the newest entries too, rather than copy them.
    #[inline(never)]
    pub fn seal(&mut self) {
        let mut entries = std::mem::take(&mut self.newest);
        entries.values.shrink_to_fit();
        if let Some(&highest) = entries.serials.last() {
            self.sealed.insert(highest, Run::new(entries));
        }
    }

    pub fn remove(&mut self, serial: u64) {
        if let Some((&highest, run)) = self.sealed.get_next_mut(&serial) {
            let Some(at) = run.position(serial) else { return };
            run.removed |= 1 << at;
            let all = run.entries.serials.len();
            let left = all - run.removed.count_ones() as usize;
            if left == 0 {
                self.sealed.remove(&highest);
            } else if left * SPARSEST <= all {
                let (serials, values) =
                    run.iter().map(|(serial, value)| (serial, value.clone())).unzip();
                *run = Run::new(Entries { serials, values });
            }
        } else {
            let Some(at) = self.newest.position(serial) else { return };
            self.newest.serials.remove(at);
            self.newest.values.remove(at);
        }
        self.len -= 1;
    }

    pub fn first(&self) -> Option<&T> {
        let sealed = self.sealed.get_min().and_then(|(_, run)| run.iter().next());
        sealed.map(|(_, value)| value).or(self.newest.values.first())
    }

    /// In order, beginning at `first`.
    pub fn from(&self, first: u64) -> impl DoubleEndedIterator<Item = (u64, &T)> {
        let sealed = self.sealed.range(first..).flat_map(|(_, run)| run.iter());
        sealed.chain(self.newest.iter()).filter(move |(serial, _)| *serial >= first)
    }

    pub fn serials(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.from(0).map(|(serial, _)| serial)
    }
}

impl<T> Run<T> {
    fn new(entries: Entries<T>) -> Self {
        Self { entries: Arc::new(entries), removed: 0 }
    }

    fn position(&self, serial: u64) -> Option<usize> {
        self.entries.position(serial).filter(|at| self.has(*at))
    }

    fn has(&self, at: usize) -> bool {
        self.removed >> at & 1 == 0
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = (u64, &T)> {
        self.entries.iter().enumerate().filter(|(at, _)| self.has(*at)).map(|(_, entry)| entry)
    }
}

impl<T> Entries<T> {
    fn position(&self, serial: u64) -> Option<usize> {
        self.serials.binary_search(&serial).ok()
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = (u64, &T)> + ExactSizeIterator {
        self.serials.iter().copied().zip(&self.values)
    }
}

// By hand because deriving would ask the same of `T`.

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self { serials: Vec::new(), values: Vec::new() }
    }
}

impl<T> Default for Serials<T> {
    fn default() -> Self {
        Self { sealed: OrdMap::new(), newest: Entries::default(), len: 0 }
    }
}
