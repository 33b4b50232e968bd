//! `offerd bench`. `docs/performance.md` has the method and the figures.

mod cycles;
mod figures;
mod load;
mod whole;
mod workloads;

use std::io::Write;
use std::process::{Command, ExitCode, Stdio};

use anyhow::ensure;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use self::figures::{Figure, percentile};
use self::workloads::{Variation, Workload};

#[derive(clap::Args)]
pub struct Arguments {
    /// The workloads to time cycles on [default: all]
    workloads: Vec<Workload>,
    /// How many runs to take the median of, each in a fresh process
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    #[command(flatten)]
    variation: Variation,
    #[command(flatten)]
    whole: whole::Options,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
    /// Make one run in this process
    #[arg(long, hide = true)]
    in_process: bool,
}

#[derive(Serialize, Deserialize)]
struct Outcome {
    workload: String,
    figures: Vec<Figure>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    if cfg!(debug_assertions) && !arguments.in_process {
        eprintln!("This is a debug build, and many times slower than one made with --release.");
    }
    if arguments.whole.server {
        let figures = whole::measure(&arguments.whole, arguments.variation)?;
        print(&[Outcome { workload: "server".into(), figures }], arguments.json)?;
        return Ok(ExitCode::SUCCESS);
    }
    let workloads = if arguments.workloads.is_empty() {
        Workload::value_variants()
    } else {
        &arguments.workloads
    };
    let mut outcomes = Vec::new();
    for &workload in workloads {
        let figures = match arguments.in_process {
            true => super::server::runtime()?
                .block_on(cycles::measure(workload, arguments.variation))?,
            false => median_of_runs(workload, &arguments)?,
        };
        outcomes.push(Outcome { workload: workload.name().into(), figures });
    }
    print(&outcomes, arguments.json)?;
    Ok(ExitCode::SUCCESS)
}

/// In fresh processes, so that no run has a warm heap and each has its own peak memory.
fn median_of_runs(workload: Workload, arguments: &Arguments) -> anyhow::Result<Vec<Figure>> {
    let mut runs = Vec::new();
    for run in 1..=arguments.runs {
        eprintln!("{}: run {run} of {}", workload.name(), arguments.runs);
        let mut command = Command::new(std::env::current_exe()?);
        command.args([
            "bench",
            workload.name(),
            "--in-process",
            "--json",
            "--size",
            &arguments.variation.size.to_string(),
        ]);
        let output = command
            .args(arguments.variation.mixed.then_some("--mixed"))
            .stderr(Stdio::inherit())
            .output()?;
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

fn print(outcomes: &[Outcome], as_json: bool) -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    if as_json {
        return Ok(writeln!(out, "{}", serde_json::to_string_pretty(outcomes)?)?);
    }
    let rows = || {
        outcomes
            .iter()
            .flat_map(|outcome| outcome.figures.iter().map(|figure| (&outcome.workload, figure)))
    };
    let width = rows().map(|(_, figure)| figure.measure.len()).max().unwrap_or_default();
    for (workload, Figure { measure, value, unit }) in rows() {
        let decimals = if *value >= 100.0 || value.fract() == 0.0 {
            0
        } else if *value >= 1.0 {
            1
        } else {
            3
        };
        writeln!(
            out,
            "{}",
            format!("{workload:9} {measure:width$} {value:>9.decimals$} {unit}").trim_end()
        )?;
    }
    Ok(())
}
