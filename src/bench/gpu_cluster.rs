//! A cluster of GPU machines, the work that comes to it, and two plain schedulers to compare with.

use fastrand::Rng;

/// Gpus, cpus, and mem in GB.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub [u32; 3]);

/// Which of the agents with room a plain scheduler takes.
#[derive(Clone, Copy)]
pub enum Fit {
    First,
    /// The one with the least left.
    Best,
}

impl Size {
    pub fn of_work(rng: &mut Rng) -> Self {
        let (gpus, cpus) = match rng.u8(..100) {
            0..15 => (0, rng.u32(4..=32)),
            15..95 => (1, rng.u32(2..=12)),
            95..97 => (2, 2 * rng.u32(4..=11)),
            97 => (4, 4 * rng.u32(4..=11)),
            _ => (8, 8 * rng.u32(4..=11)),
        };
        Self([gpus, cpus, cpus * rng.u32(2..=4)])
    }

    pub fn gpus(self) -> u32 {
        self.0[0]
    }

    pub fn text(self) -> String {
        let [gpus, cpus, mem] = self.0;
        let gpus = if gpus > 0 { format!(";gpus:{gpus}") } else { String::new() };
        format!("cpus:{cpus};mem:{mem}GB{gpus}")
    }

    pub fn give_back(&mut self, part: Self) {
        (0..3).for_each(|name| self.0[name] += part.0[name]);
    }
}

pub fn agents(rng: &mut Rng, count: usize) -> Vec<Size> {
    let kinds = [(4, [0, 32, 256]), (7, [2, 64, 256]), (1, [4, 32, 128]), (8, [8, 96, 384])];
    let twenty = kinds.into_iter().flat_map(|(number, size)| vec![Size(size); number]);
    let mut agents: Vec<_> = twenty.cycle().take(count).collect();
    rng.shuffle(&mut agents);
    agents
}

impl Fit {
    /// Takes `size` from one of the agents `among`, which are in order.
    pub fn place(self, free: &mut [Size], among: &[usize], size: Size) -> Option<usize> {
        let has_room = |agent: &usize| (0..3).all(|name| size.0[name] <= free[*agent].0[name]);
        let mut fitting = among.iter().copied().filter(has_room);
        let agent = match self {
            Self::First => fitting.next()?,
            Self::Best => fitting.min_by_key(|agent| free[*agent])?,
        };
        (0..3).for_each(|name| free[agent].0[name] -= size.0[name]);
        Some(agent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocator::tests::cluster::Cluster;
    use crate::allocator::{Fairness, Trigger};
    use crate::resources::Name;

    #[test]
    fn requests_fill_it_as_well_as_best_fit_does() {
        for seed in 0..5 {
            let rng = &mut Rng::with_seed(seed);
            let (mut free, mut cluster) = (agents(rng, 200), Cluster::new(Fairness::Hdrf, ""));
            free.iter()
                .enumerate()
                .for_each(|(n, size)| cluster.agent(&n.to_string(), &size.text()));
            let (all, every_agent) =
                (free.iter().map(|it| it.gpus()).sum::<u32>(), Vec::from_iter(0..200));
            let (mut asked, mut by_best_fit) = (0, 0);
            for n in 0.. {
                let (size, framework) = (Size::of_work(rng), (n / 500).to_string());
                cluster.framework(&framework, &["ml"]);
                cluster.suppress(&framework);
                cluster.request(&framework, &n.to_string(), &size.text(), 1);
                cluster.cycle(Trigger::Change);
                by_best_fit +=
                    Fit::Best.place(&mut free, &every_agent, size).map_or(0, |_| size.gpus());
                asked += size.gpus();
                if asked >= all * 130 / 100 {
                    break;
                }
            }
            let percent = |gpus: f64| 100.0 * gpus / f64::from(all);
            let allocated =
                percent(cluster.state.totals().usage.offered().get(&Name::GPUS).to_f64());
            let reference = percent(by_best_fit.into());
            assert!(
                allocated >= 97.0_f64.max(reference - 1.0),
                "seed {seed}: {allocated}, {reference}"
            );
        }
    }
}
