//! The clusters that cycles are timed on, and what their offers must add up to.

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use crate::allocator::{ClusterState, Report};
use crate::resources::{Amount, Name, Quantities};

const DECLINES_TASK: &str = "cpus:16;mem:2014;disk:1024;ports:[31000,31002,31004,31006,31008,\
    31010,31012,31014,31016,31018,31020,31022,31024,31026,31028,31030-32000]";
pub const DECLINERS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Workload {
    Flat,
    Quota,
    Tree,
    Declines,
    Scale,
}

/// Each, with what it is.
pub const WORKLOADS: [(Workload, &str); 5] = [
    (Workload::Flat, "10,000 agents and 1,000 roles"),
    (Workload::Quota, "3,000 small agents and 3,000 roles with guarantees and limits"),
    (Workload::Tree, "10,000 agents and 1,000 limited roles, three levels deep"),
    (Workload::Declines, "5,000 agents, and 200 frameworks that decline every offer for a year"),
    (Workload::Scale, "50,000 agents and 5,000 roles"),
];

/// How a workload is varied.
#[derive(Clone, Copy)]
pub struct Variation {
    /// Multiplies the numbers of agents, roles and tasks.
    pub size: f64,
    /// Agents have random sizes, with the same mean.
    pub mixed: bool,
    /// Agents have two more resources, with names that are not well known.
    pub custom: bool,
}

impl Variation {
    pub fn scaled(self, count: usize) -> usize {
        (count as f64 * self.size).round() as usize
    }

    /// The resources of `count` agents of the usual size.
    pub fn big_agents(self, count: usize) -> impl Iterator<Item = String> {
        let sizes = self.agents(count, [24, 4096, 4096], 3);
        sizes.map(|scalars| format!("{scalars};ports:[31000-32000]"))
    }

    /// Mixed agents differ from `mean` by up to one `part` of it. They come in pairs that differ
    /// in opposite ways, so that the cluster's total stays the same.
    fn agents(self, count: usize, mean: [i64; 3], part: i64) -> impl Iterator<Item = String> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut offsets = [0; 3];
        (0..self.scaled(count)).map(move |index| {
            offsets = match index % 2 {
                0 if self.mixed => mean.map(|mean| random.i64(-mean / part..=mean / part)),
                _ => offsets.map(|offset| -offset),
            };
            let [cpus, mem, disk] = [0, 1, 2].map(|name| mean[name] + offsets[name]);
            let custom = match self.custom {
                true => format!(";fpgas:2;network:{}", 10_000 * mem / mean[1]),
                false => String::new(),
            };
            format!("cpus:{cpus};mem:{mem};disk:{disk}{custom}")
        })
    }
}

impl Workload {
    pub fn name(self) -> &'static str {
        match self {
            Self::Flat => "flat",
            Self::Quota => "quota",
            Self::Tree => "tree",
            Self::Declines => "declines",
            Self::Scale => "scale",
        }
    }

    pub fn cluster(self, variation: Variation) -> anyhow::Result<Cluster> {
        let mut cluster = Cluster::paused();
        match self {
            Self::Flat | Self::Scale => {
                let (agents, roles) =
                    if self == Self::Flat { (10_000, 1000) } else { (50_000, 5000) };
                cluster.add_agents(variation.big_agents(agents))?;
                (0..variation.scaled(roles))
                    .try_for_each(|n| cluster.add_framework(&format!("role{n}")))?;
            }
            Self::Quota => {
                cluster.add_agents(variation.agents(3000, [2, 2048, 2048], 2))?;
                let small =
                    std::iter::repeat_n("cpus:1;mem:1024;disk:1024", variation.scaled(2500));
                let large = std::iter::repeat_n("cpus:4;mem:4096;disk:4096", variation.scaled(500));
                for (n, quota) in small.chain(large).enumerate() {
                    cluster.add_team(&format!("role{n}"), quota, quota)?;
                }
            }
            Self::Tree => {
                cluster.add_agents(variation.big_agents(10_000))?;
                for n in 0..variation.scaled(1000) {
                    let role = format!("a{}/b{}/c{}", n / 100, n / 10 % 10, n % 10);
                    cluster.add_team(&role, "{}", "cpus:228;mem:38912;disk:38912")?;
                }
            }
            Self::Declines => {
                cluster.add_agents(variation.big_agents(5000))?;
                (0..DECLINERS).try_for_each(|_| cluster.add_framework("*"))?;
                cluster.add_task_to_each_agent(|_| DECLINES_TASK)?;
            }
        }
        Ok(cluster)
    }

    /// Fails unless the first cycle's offers are right, so that a fast wrong answer does not pass.
    pub fn check(self, state: &ClusterState, report: &Report) -> anyhow::Result<()> {
        let recount =
            state.offers(None).fold(Quantities::NONE, |sum, offer| sum.plus(offer.resources.sum()));
        ensure!(
            state.offer_count() == report.offers && recount == report.offered,
            "the report does not match the offers"
        );
        if matches!(self, Self::Quota | Self::Tree) {
            for (role, quota) in &state.config().quotas {
                let offered = &state.role(role)?.subtree.usage.offered();
                // On mixed agents the last of the mem or disk can be in pieces below the minimum.
                let is_at_limit = quota
                    .limits
                    .quantities()
                    .covers(&offered.only(|name| quota.limits.get(name).is_some()))
                    && Some(offered.get(&Name::CPUS)) == quota.limits.get(&Name::CPUS);
                ensure!(
                    is_at_limit,
                    "{role} was offered {offered}, and not its limit of {}",
                    quota.limits
                );
            }
            return Ok(());
        }
        let is_whole =
            state.agents_unordered().all(|agent| agent.offers.len() == 1 && agent.free.is_empty());
        ensure!(is_whole, "{} offers do not cover {} agents", report.offers, state.agent_count());
        if self != Self::Declines {
            // Fair, to within one of the largest agents.
            let shares = || state.roles(None).map(|role| state.share_of(role));
            let spread = shares().fold(0.0, f64::max) - shares().fold(1.0, f64::min);
            let one_agent =
                Amount::whole(33).to_f64() / state.totals().total.get(&Name::CPUS).to_f64();
            ensure!(spread <= one_agent, "the roles' shares differ by {spread}");
        }
        Ok(())
    }
}
