//! A busy cluster: what the cycle after one change costs.

use std::sync::Arc;

use anyhow::ensure;

use super::cluster::Cluster;
use super::cycles::timed_cycle;
use super::figures::{Figure, percentile};
use super::workloads::Variation;
use crate::allocator::*;
use crate::engine::Loaded;
use crate::metrics::Metrics;
use crate::store::Volatile;

pub const AGENT: &str = "cpus:16;mem:64GB;disk:100000;ports:[31000-32000]";
pub const AGENTS_IN_A_RACK: usize = 40;
const AGENTS_FOR_A_ROLE: usize = 10;
const CHANGES: usize = 21;
/// The limit of a role whose tasks each take [`half`] an agent.
const LIMIT_AT_HALF: &str = "cpus:80;mem:320GB;disk:0;ports:0";

/// A cluster, and a change that is made to it several times.
pub struct Scenario {
    pub name: &'static str,
    /// The numbers of agents that it is measured with.
    sizes: &'static [usize],
    prepare: fn(&mut Cluster, usize) -> anyhow::Result<()>,
    /// Given the number of the change. With none, it is the first cycle that counts.
    change: Option<fn(usize) -> anyhow::Result<Command>>,
    /// How many offers the cycle must make, given the number of agents.
    offers: fn(usize) -> usize,
}

pub struct Cost {
    pub milliseconds: f64,
    pub steps: f64,
}

const SMALL_AND_LARGE: &[usize] = &[5000, 50_000];

pub const SCENARIOS: [Scenario; 14] = [
    Scenario {
        name: "a request behind fragmented ones",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| {
            fill(cluster, agents, fragmented, false)?;
            wait(cluster, agents.min(5000) / 5, |n| request(&own_size(n), None))
        },
        change: Some(small_request),
        offers: |_| 1,
    },
    Scenario {
        name: "a request behind ones for a rack that is gone",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| {
            fill(cluster, agents, half, false)?;
            let gone = constraints("rack", Comparison::Equals, "gone")?;
            wait(cluster, agents.min(5000) / 5, |n| request(&own_size(n), Some(gone.clone())))
        },
        change: Some(small_request),
        offers: |_| 1,
    },
    Scenario {
        name: "a release, with a request at its limit",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| {
            fill(cluster, agents, half, false)?;
            cluster.add_quota("waiting0", "{}", "cpus:0")?;
            wait(cluster, 1, |_| request("cpus:1", None))
        },
        change: Some(release),
        offers: |_| 0,
    },
    Scenario {
        name: "a release among waiting requests",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| {
            fill(cluster, agents, full, false)?;
            wait(cluster, agents / 5, |_| request("cpus:16;mem:1GB", None))
        },
        change: Some(release),
        offers: |_| 1,
    },
    Scenario {
        name: "a request",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| fill(cluster, agents, half, false),
        change: Some(small_request),
        offers: |_| 1,
    },
    Scenario {
        name: "a new framework among hungry ones",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| fill(cluster, agents, full, true),
        change: Some(|n| {
            let roles = Patch::Set(vec![format!("new{n}").parse()?]);
            let (framework, patch) =
                (format!("new{n}").parse()?, FrameworkPatch { roles, ..Default::default() });
            Ok(WriteFramework { framework, patch, is_registration: true }.into())
        }),
        offers: |_| 0,
    },
    Scenario {
        name: "a suppress among hungry frameworks",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| fill(cluster, agents, full, true),
        change: Some(suppress),
        offers: |_| 0,
    },
    Scenario {
        name: "a release among hungry frameworks",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| fill(cluster, agents, full, true),
        change: Some(release),
        offers: |_| 1,
    },
    Scenario {
        name: "a release among roles below their limits",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| {
            fill(cluster, agents, full, true)?;
            limit_each_role(cluster, agents, "cpus:1000")
        },
        change: Some(release),
        offers: |_| 1,
    },
    Scenario {
        name: "a release among roles at their limits",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| {
            fill(cluster, agents, half, true)?;
            limit_each_role(cluster, agents, LIMIT_AT_HALF)
        },
        change: Some(release),
        offers: |_| 1,
    },
    Scenario {
        name: "a release among roles at their limits, and an idle guarantee",
        sizes: SMALL_AND_LARGE,
        prepare: |cluster, agents| {
            fill(cluster, agents, half, true)?;
            limit_each_role(cluster, agents, LIMIT_AT_HALF)?;
            cluster.add_quota("idle", "cpus:100;mem:400GB", "{}")
        },
        change: Some(release),
        offers: |_| 1,
    },
    Scenario {
        name: "a suppress among pinned frameworks",
        sizes: &[20_000],
        prepare: |cluster, agents| {
            fill(cluster, agents, half, true)?;
            for (n, (_, framework)) in cluster.change.frameworks.iter_mut().enumerate() {
                let host = constraints("hostname", Comparison::Equals, &format!("agent{n}"))?;
                framework.get_or_insert_default().settings.constraints = Patch::Set(host);
            }
            Ok(())
        },
        change: Some(suppress),
        offers: |_| 0,
    },
    Scenario {
        name: "half as many requests, which all fit",
        sizes: &[10_000],
        prepare: |cluster, agents| {
            fill(cluster, agents, half, false)?;
            wait(cluster, agents / 2, |n| request(&own_size(n), None))
        },
        change: None,
        offers: |agents| agents / 2,
    },
    Scenario {
        name: "filling agents with 3 of 24 custom names",
        sizes: &[10_000],
        prepare: |cluster, agents| {
            let mut random = fastrand::Rng::with_seed(1);
            let custom = |names: Vec<usize>| {
                names.iter().map(|n| format!(";custom{n}:4")).collect::<String>()
            };
            let each =
                (0..agents).map(|_| format!("{AGENT}{}", custom(random.choose_multiple(0..24, 3))));
            cluster.add_agents(each)?;
            (0..agents / AGENTS_FOR_A_ROLE)
                .try_for_each(|n| cluster.add_framework(&format!("role{n}")))
        },
        change: None,
        offers: |agents| agents,
    },
];

pub async fn measure(variation: Variation) -> anyhow::Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for scenario in &SCENARIOS {
        for agents in scenario.sizes.iter().map(|agents| variation.scaled(*agents)) {
            let agents = agents.max(CHANGES * AGENTS_FOR_A_ROLE * 2);
            let cost = scenario.run(agents).await?;
            let measure = format!("{}; {agents} agents", scenario.name);
            figures.push(Figure::new(&measure, cost.milliseconds, "ms"));
            figures.push(Figure::new(measure, cost.steps, "steps"));
        }
    }
    Ok(figures)
}

impl Scenario {
    /// The median over the changes.
    pub async fn run(&self, agents: usize) -> anyhow::Result<Cost> {
        let (engine, _stopped) =
            Loaded::from(Box::new(Volatile::default()))?.start(Arc::new(Metrics::new()?))?;
        let mut cluster = Cluster::paused();
        (self.prepare)(&mut cluster, agents)?;
        let requests = std::mem::take(&mut cluster.requests);
        cluster.load(&engine).await?;
        if !requests.is_empty() {
            timed_cycle(&engine).await?;
            Cluster { requests, ..Cluster::default() }.load(&engine).await?;
        }
        let mut cycles = vec![timed_cycle(&engine).await?];
        if let Some(change) = self.change {
            cycles.clear();
            for n in 0..CHANGES {
                engine.exchange(change(n)?, Context::default(), false).await?;
                cycles.push(timed_cycle(&engine).await?);
            }
        }
        for (report, _) in &cycles {
            ensure!(
                report.offers == (self.offers)(agents),
                "{} made {} offers",
                self.name,
                report.offers
            );
        }
        let (mut steps, mut times): (Vec<_>, Vec<_>) =
            cycles.iter().map(|(report, took)| (report.steps as f64, *took)).unzip();
        Ok(Cost { milliseconds: percentile(&mut times, 0.5), steps: percentile(&mut steps, 0.5) })
    }
}

/// Half the agents have only cpus free, and half only mem.
pub fn fragmented(agent: usize) -> &'static str {
    if agent.is_multiple_of(2) { "cpus:1;mem:64GB" } else { "cpus:16;mem:1GB" }
}

fn half(_: usize) -> &'static str {
    "cpus:8;mem:32GB"
}

fn full(_: usize) -> &'static str {
    "cpus:16;mem:64GB"
}

/// It needs both cpus and mem.
pub fn own_size(n: usize) -> String {
    format!("cpus:{};mem:{}", 1 + n % 4, 1024 + n)
}

/// Agents in racks, each with one task, and a role with one framework for every ten.
fn fill(
    cluster: &mut Cluster,
    agents: usize,
    task: fn(usize) -> &'static str,
    is_hungry: bool,
) -> anyhow::Result<()> {
    cluster.add_agents(std::iter::repeat_n(AGENT.into(), agents))?;
    for (n, (_, agent)) in cluster.change.agents.iter_mut().enumerate() {
        let rack = ("rack".into(), Some(format!("r{}", n / AGENTS_IN_A_RACK)));
        agent.get_or_insert_default().attributes.entries.push(rack);
    }
    for role in (0..agents / AGENTS_FOR_A_ROLE).map(|n| format!("role{n}")) {
        if is_hungry {
            cluster.add_framework(&role)?
        } else {
            cluster.add_suppressed(&role).map(drop)?
        }
    }
    cluster.add_task_to_each_agent(task)
}

fn limit_each_role(cluster: &mut Cluster, agents: usize, limits: &str) -> anyhow::Result<()> {
    (0..agents / AGENTS_FOR_A_ROLE)
        .try_for_each(|n| cluster.add_quota(&format!("role{n}"), "{}", limits))
}

/// Each request has a framework of its own, in one of a hundred roles.
fn wait(
    cluster: &mut Cluster,
    count: usize,
    request: impl Fn(usize) -> anyhow::Result<NewRequest>,
) -> anyhow::Result<()> {
    for n in 0..count {
        let framework = cluster.add_suppressed(&format!("waiting{}", n % 100))?;
        cluster.requests.push(PutRequest { framework, name: "r".parse()?, request: request(n)? });
    }
    Ok(())
}

fn request(shape: &str, constraints: Option<Constraints>) -> anyhow::Result<NewRequest> {
    Ok(NewRequest { constraints, ..NewRequest::of(shape.parse()?, 1) })
}

fn constraints(attribute: &str, op: Comparison, value: &str) -> anyhow::Result<Constraints> {
    Ok(Constraints::new(vec![vec![Constraint::new(attribute.into(), op, Some(value.into()))?]])?)
}

fn small_request(n: usize) -> anyhow::Result<Command> {
    let (framework, name) = (format!("framework{n}").parse()?, "small".parse()?);
    Ok(PutRequest { framework, name, request: request("cpus:0.5", None)? }.into())
}

fn release(n: usize) -> anyhow::Result<Command> {
    let (framework, task) = (format!("framework{n}").parse()?, format!("agent{n}").parse()?);
    Ok(DeleteTask { framework, task }.into())
}

fn suppress(n: usize) -> anyhow::Result<Command> {
    Ok(Suppress { framework: format!("framework{n}").parse()?, roles: Vec::new() }.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With five times the agents, roles and requests.
    #[tokio::test]
    async fn a_change_costs_no_more_work_on_a_larger_cluster_and_a_fill_no_more_for_each_offer() {
        for scenario in &SCENARIOS {
            let small = scenario.run(500).await.unwrap().steps;
            let large = scenario.run(2500).await.unwrap().steps;
            let most = if scenario.change.is_some() { 1.5 * small + 20.0 } else { 5.5 * small };
            assert!(large <= most, "{}: {small} steps, and then {large}", scenario.name);
        }
    }
}
