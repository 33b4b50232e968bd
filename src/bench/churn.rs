//! The GPU cluster in simulated time, with more work arriving than it can run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context as _;
use fastrand::Rng;

use super::cluster::{Cluster, Simulated};
use super::figures::Figure;
use super::gpu_cluster::{self, Fit, Size};
use super::workloads::Variation;
use crate::allocator::*;
use crate::resources::Name;

const AGENTS: usize = 1500;
/// All in seconds. There is one cycle in each tick.
const TICK: u64 = 10;
const MEAN_RUN_TIME: u64 = 1800;
const LENGTH: u64 = 6 * 3600;
/// Gpus are counted from when the cluster has filled.
const WARM_UP: u64 = 2 * 3600;
/// Work arrives that would keep so many times the gpus busy.
const LOAD: f64 = 1.3;
const TEAMS: usize = 8;
/// Each team spreads its requests, to stay within the limit for one framework.
const FRAMEWORKS: usize = 8 * TEAMS;

#[derive(Clone, Copy)]
struct Work {
    size: Size,
    arrives: u64,
    runs_for: u64,
}

/// Work is known by its index.
trait Scheduler {
    fn submit(&mut self, id: usize, size: Size) -> anyhow::Result<()>;
    fn release(&mut self, id: usize) -> anyhow::Result<()>;
    /// Returns what it has started.
    fn schedule(&mut self, second: u64) -> anyhow::Result<Vec<usize>>;
}

/// It tries all that waits, oldest first, and holds nothing.
struct Plain {
    fit: Fit,
    free: Vec<Size>,
    /// What waits can fit only on these.
    changed: BTreeSet<usize>,
    new: Vec<(usize, Size)>,
    waiting: Vec<(usize, Size)>,
    running: BTreeMap<usize, (usize, Size)>,
}

/// Each piece of work is one request, and then one task, named by its index.
struct Offerd(Simulated);

pub fn measure(variation: Variation) -> anyhow::Result<Vec<Figure>> {
    let rng = &mut Rng::with_seed(1);
    let agents = gpu_cluster::agents(rng, variation.scaled(AGENTS).max(20));
    let gpus = agents.iter().map(|size| size.gpus()).sum();
    let work = arrivals(rng, gpus);
    let mut without_holds = cluster_of(&agents)?;
    without_holds.change.policy.reclaim.claim_after = Patch::Set(None);
    let schedulers: [(_, Box<dyn Scheduler>); 4] = [
        ("offerd", Box::new(Offerd(Simulated::of(cluster_of(&agents)?)?))),
        ("offerd without holds", Box::new(Offerd(Simulated::of(without_holds)?))),
        ("first fit", Box::new(Plain::new(Fit::First, &agents))),
        ("best fit", Box::new(Plain::new(Fit::Best, &agents))),
    ];
    let mut figures = Vec::new();
    for (name, mut scheduler) in schedulers {
        let starts = run(&mut *scheduler, &work, LENGTH)?;
        figures.extend(figures_of(name, &work, &starts, gpus));
    }
    let seconds = time_to_get_a_loan_back(&agents, &work, gpus)?;
    figures.push(Figure::new("a lender has half the gpus back after", seconds as f64, "s"));
    Ok(figures)
}

fn arrivals(rng: &mut Rng, gpus: u32) -> Vec<Work> {
    let (mut work, mut asked) = (Vec::new(), 0.0);
    for arrives in (0..LENGTH).step_by(TICK as usize) {
        // With a full cluster's worth at the start.
        while asked < f64::from(gpus) * (1.0 + LOAD * arrives as f64 / MEAN_RUN_TIME as f64) {
            let runs_for = (-(1.0 - rng.f64()).ln() * MEAN_RUN_TIME as f64) as u64;
            let size = Size::of_work(rng);
            work.push(Work { size, arrives, runs_for: runs_for.next_multiple_of(TICK).max(TICK) });
            asked += f64::from(size.gpus());
        }
    }
    work
}

/// Returns when each piece of work started.
fn run(
    scheduler: &mut dyn Scheduler,
    work: &[Work],
    length: u64,
) -> anyhow::Result<Vec<Option<u64>>> {
    let (mut starts, mut ends) = (vec![None; work.len()], BTreeMap::<u64, Vec<usize>>::new());
    let mut arrivals = work.iter().enumerate().peekable();
    for second in (0..length).step_by(TICK as usize) {
        ends.remove(&second).into_iter().flatten().try_for_each(|id| scheduler.release(id))?;
        while let Some((id, new)) = arrivals.next_if(|(_, it)| it.arrives <= second) {
            scheduler.submit(id, new.size)?;
        }
        for id in scheduler.schedule(second)? {
            starts[id] = Some(second);
            ends.entry(second + work[id].runs_for).or_default().push(id);
        }
    }
    Ok(starts)
}

fn figures_of(name: &str, work: &[Work], starts: &[Option<u64>], gpus: u32) -> [Figure; 3] {
    let gpu_seconds = work.iter().zip(starts).filter_map(|(work, start)| {
        let [from, to] = [(*start)?, (*start)? + work.runs_for].map(|at| at.clamp(WARM_UP, LENGTH));
        Some((to - from) * u64::from(work.size.gpus()))
    });
    let allocated = gpu_seconds.sum::<u64>() as f64 / ((LENGTH - WARM_UP) * u64::from(gpus)) as f64;
    // Later ones may still be waiting their turn.
    let large =
        work.iter().zip(starts).filter(|(it, _)| it.size.gpus() == 8 && it.arrives < LENGTH / 2);
    let never = large.clone().filter(|(_, start)| start.is_none()).count();
    let longest = large.map(|(work, start)| start.unwrap_or(LENGTH) - work.arrives).max();
    [
        Figure::new(format!("{name}: gpus allocated"), 100.0 * allocated, "%"),
        Figure::new(format!("{name}: jobs of 8 gpus that never start"), never as f64, ""),
        Figure::new(
            format!("{name}: their longest wait"),
            (longest.unwrap_or(0) / 60) as f64,
            "min",
        ),
    ]
}

/// Every team is preemptible, and its victims take all their grace. No other task ends meanwhile.
fn time_to_get_a_loan_back(agents: &[Size], work: &[Work], gpus: u32) -> anyhow::Result<u64> {
    let (mut cluster, guarantee) = (cluster_of(agents)?, gpus / 2);
    cluster.change.policy.reclaim.grounds = Patch::Set([Ground::Guarantee].into());
    cluster.make_preemptible("team")?;
    cluster.add_lender("lender", &format!("gpus:{guarantee}"))?;
    let framework = cluster.add_suppressed("lender")?;
    let mut offerd = Offerd(Simulated::of(cluster)?);
    run(&mut offerd, work, WARM_UP)?;

    let large = guarantee / 16;
    for (size, count) in [(Size([8, 64, 192]), large), (Size([1, 8, 24]), guarantee - 8 * large)] {
        let (name, request) =
            (format!("gpus{}", size.gpus()), NewRequest::of(size.text().parse()?, count));
        offerd.0.give(PutRequest { framework: framework.clone(), name: name.parse()?, request })?;
    }
    let asked_at = offerd.0.now.0 / 1000;
    for second in asked_at..asked_at + 3600 {
        let is_due =
            |it: &&Task| it.preemption.as_ref().is_some_and(|it| it.stop_by.0 <= second * 1000);
        let due = offerd.0.state.stopping_tasks().map(|held| &*held.task).filter(is_due);
        for (framework, task) in Vec::from_iter(due.map(|it| (it.framework.clone(), it.id.clone())))
        {
            offerd.0.give(DeleteTask { framework, task })?;
        }
        offerd.schedule(second)?;
        if offerd.0.state.framework(&framework)?.usage.allocated.get(&Name::GPUS).units()
            >= guarantee.into()
        {
            return Ok(second - asked_at);
        }
    }
    anyhow::bail!("the lender has not got its guarantee back after an hour")
}

fn cluster_of(agents: &[Size]) -> anyhow::Result<Cluster> {
    let mut cluster = Cluster::default();
    cluster.add_agents(agents.iter().map(|size| size.text()))?;
    for n in 0..FRAMEWORKS {
        cluster.add_suppressed(&format!("team/{}", n % TEAMS))?;
    }
    Ok(cluster)
}

fn framework_of(id: usize) -> anyhow::Result<FrameworkId> {
    Ok(format!("framework{}", id % FRAMEWORKS).parse()?)
}

impl Scheduler for Offerd {
    fn submit(&mut self, id: usize, size: Size) -> anyhow::Result<()> {
        let (name, request) = (id.to_string().parse()?, NewRequest::of(size.text().parse()?, 1));
        self.0.give(PutRequest { framework: framework_of(id)?, name, request }).map(drop)
    }

    fn release(&mut self, id: usize) -> anyhow::Result<()> {
        let (framework, task) = (framework_of(id)?, id.to_string().parse()?);
        self.0.give(DeleteTask { framework, task }).map(drop)
    }

    fn schedule(&mut self, second: u64) -> anyhow::Result<Vec<usize>> {
        self.0.now = Time(second * 1000);
        self.0.give(Advance)?;
        self.0.give(RunCycle)?;
        let mut started = Vec::new();
        for offer in Vec::from_iter(self.0.state.offers(None).cloned()) {
            let name = &offer.request.as_ref().context("an offer was not asked for")?.name;
            let index = name.as_str().parse::<usize>().ok();
            let id = index.map_or(offer.id.to_string(), |index| index.to_string()).parse()?;
            let (resources, labels) = (offer.resources.clone(), Labels::new());
            let task = Launch { id, resources, labels, time_limit: None, run: None };
            let operations = vec![Operation::Launch(vec![task])];
            let accept = Accept { offers: vec![offer.id], operations, refuse_for: Period::ZERO };
            let state = &self.0.state;
            let framework = state.framework_at(state.leaf_at(offer.leaf).framework).id().clone();
            self.0.give(AcceptOffers { framework, accept })?;
            started.extend(index);
        }
        Ok(started)
    }
}

impl Plain {
    fn new(fit: Fit, agents: &[Size]) -> Self {
        let (changed, new, waiting, running) = Default::default();
        Self { fit, free: agents.to_vec(), changed, new, waiting, running }
    }
}

impl Scheduler for Plain {
    fn submit(&mut self, id: usize, size: Size) -> anyhow::Result<()> {
        self.new.push((id, size));
        Ok(())
    }

    fn release(&mut self, id: usize) -> anyhow::Result<()> {
        let (agent, size) = self.running.remove(&id).context("it is not running")?;
        self.free[agent].give_back(size);
        self.changed.insert(agent);
        Ok(())
    }

    fn schedule(&mut self, _: u64) -> anyhow::Result<Vec<usize>> {
        let changed = Vec::from_iter(std::mem::take(&mut self.changed));
        let (all, mut started) = (Vec::from_iter(0..self.free.len()), Vec::new());
        for (queue, among) in [(&mut self.waiting, changed), (&mut self.new, all)] {
            queue.retain(|&(id, size)| {
                let agent = self.fit.place(&mut self.free, &among, size);
                self.running.extend(agent.map(|agent| (id, (agent, size))));
                started.extend(agent.map(|_| id));
                agent.is_none()
            });
        }
        self.waiting.append(&mut self.new);
        Ok(started)
    }
}
