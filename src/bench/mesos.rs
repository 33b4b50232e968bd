//! Counts the tasks that 1,000 Mesos frameworks take through their whole life on 10,000 simulated
//! agents, with every update stored and acknowledged.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::task::JoinSet;

use super::figures::{Figure, cpu_seconds_of, memory_of};
use super::server::{Server, scratch_folder};
use super::simulated_agent::Fleet;
use super::simulated_framework::{Framework, Tally};
use super::whole::Options;
use super::workloads::Variation;
use crate::server;

const AGENTS: usize = 10_000;
const FRAMEWORKS: usize = 1000;
/// The slots then ask for twice the goal. With more, updates would wait until they are sent again.
const TASK_MILLIS: usize = 4000;

pub fn measure(options: &Options, variation: Variation) -> anyhow::Result<Vec<Figure>> {
    let (agents, frameworks) = (variation.scaled(AGENTS), variation.scaled(FRAMEWORKS));
    let sockets = agents + 2 * frameworks;
    ensure!(server::socket::most_connections() > sockets, "raise `ulimit -n` above {sockets}");
    let folder = scratch_folder()?;
    let server = Server::start(folder.path(), options.store.as_deref())?;
    let millis = variation.scaled(TASK_MILLIS) as u64;
    let fleet = Fleet::of(&server, options.tasks_per_offer, millis..millis + 1)?;
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let tally = Arc::<Tally>::default();
    let (_entered, mut running) = (runtime.enter(), JoinSet::new());

    eprintln!("mesos: connecting {frameworks} frameworks and {agents} agents");
    for number in 0..frameworks {
        running.spawn(Framework::run(fleet.clone(), tally.clone(), number));
    }
    wait_until(&mut running, || tally.subscribed.load(Relaxed) == frameworks)?;
    fleet.connect(agents, &mut running)?;
    let slots = agents * usize::from(options.tasks_per_offer);
    wait_until(&mut running, || tally.finished.load(Relaxed) >= slots)?;

    eprintln!("mesos: launching for {} s", options.seconds);
    let sample =
        || (Instant::now(), tally.finished.load(Relaxed), cpu_seconds_of(server.process.id()));
    let (began, before, cpu_before) = sample();
    std::thread::sleep(Duration::from_secs(options.seconds.into()));
    let (ended, after, cpu_after) = sample();
    tally.is_over.store(true, Relaxed);
    wait_until(&mut running, || tally.finished.load(Relaxed) == tally.launched.load(Relaxed))?;

    running.try_join_next().transpose()?.transpose()?;

    let count = (after - before) as f64;
    let mut figures = vec![
        Figure::new("launches", count / (ended - began).as_secs_f64(), "/s"),
        Figure::new("tasks in all", tally.finished.load(Relaxed) as f64, ""),
        Figure::new("updates sent again", tally.repeats.load(Relaxed) as f64, ""),
    ];
    let cpu =
        cpu_after.zip(cpu_before).map(|(after, before)| (after - before) * 1e6 / count.max(1.0));
    figures.extend(cpu.map(|cpu| Figure::new("the server's cpu time for a task", cpu, "µs")));
    let peak = memory_of(server.process.id(), "VmHWM");
    figures.extend(peak.map(|peak| Figure::new("peak memory", peak, "MiB")));
    Ok(figures)
}

fn wait_until(
    running: &mut JoinSet<anyhow::Result<()>>,
    is_so: impl Fn() -> bool,
) -> anyhow::Result<()> {
    let deadline = Instant::now() + Duration::from_secs(600);
    while !is_so() {
        running.try_join_next().transpose()?.transpose()?;
        ensure!(Instant::now() < deadline, "the frameworks have come to a stop");
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
