//! `offerd bench`. `docs/performance.md` has the method and the figures.

mod busy;
mod busy_server;
mod churn;
mod claims;
mod cluster;
mod connection;
mod cycles;
pub mod evidence;
mod figures;
pub mod fleet;
mod gpu_cluster;
mod load;
pub mod mesos;
mod server;
mod simulated_agent;
mod simulated_framework;
pub mod tasks;
pub mod whole;
mod workloads;

use std::process::{Command, Stdio};

use anyhow::ensure;
use serde::{Deserialize, Serialize};

pub use self::figures::Figure;
use self::figures::percentile;
pub use self::workloads::{Variation, WORKLOADS, Workload};

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub workload: String,
    pub figures: Vec<Figure>,
}

pub fn one_run(workload: Workload, variation: Variation) -> anyhow::Result<Vec<Figure>> {
    crate::server::runtime()?.block_on(cycles::measure(workload, variation))
}

/// Cycles, and then a whole server.
pub fn busy_cluster(variation: Variation) -> anyhow::Result<Vec<Figure>> {
    let mut figures = crate::server::runtime()?.block_on(busy::measure(variation))?;
    figures.extend(busy_server::measure(variation)?);
    Ok(figures)
}

/// The GPU cluster under churn, and then what planning costs.
pub fn reclaim(variation: Variation) -> anyhow::Result<Vec<Figure>> {
    Ok([churn::measure(variation)?, claims::measure(variation)?].concat())
}

/// In fresh processes, so that no run has a warm heap and each has its own peak memory.
pub fn median_of_runs(
    workload: Workload,
    variation: Variation,
    count: u8,
) -> anyhow::Result<Vec<Figure>> {
    let mut runs = Vec::new();
    for run in 1..=count {
        eprintln!("{}: run {run} of {count}", workload.name());
        let mut command = Command::new(std::env::current_exe()?);
        command.args([
            "bench",
            workload.name(),
            "--in-process",
            "--json",
            "--size",
            &variation.size.to_string(),
        ]);
        command.args(variation.custom.then_some("--custom"));
        let output =
            command.args(variation.mixed.then_some("--mixed")).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "the {} workload failed", workload.name());
        runs.extend(
            serde_json::from_slice::<Vec<Outcome>>(&output.stdout)?
                .into_iter()
                .map(|outcome| outcome.figures),
        );
    }
    let median = |(index, figure): (usize, &Figure)| {
        let mut values: Vec<_> =
            runs.iter().filter_map(|run| run.get(index)).map(|figure| figure.value).collect();
        Figure { value: percentile(&mut values, 0.5), ..figure.clone() }
    };
    Ok(runs.iter().take(1).flatten().enumerate().map(median).collect())
}
