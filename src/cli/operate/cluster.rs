//! `offerd status`, `agents` and `roles`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::policy::setting_text;
use super::{List, Session};
use crate::cli::client::Route;
use crate::cli::output::{Amounts, Table, count, escaped};

#[derive(clap::Args)]
pub struct AgentFilter {
    /// Only those in this mode
    #[arg(long, value_parser = ["active", "inactive", "draining"])]
    mode: Option<String>,
    /// Only those whose lease holds, or has lapsed
    #[arg(long)]
    reachable: Option<bool>,
    /// Only those with this attribute, such as rack=r1
    #[arg(long, value_name = "NAME[=VALUE]")]
    attribute: Option<String>,
}

#[derive(Deserialize)]
struct Status {
    agents: usize,
    frameworks: usize,
    tasks: usize,
    offers: usize,
    total: Amounts,
    allocated: Amounts,
    offered: Amounts,
    available: Amounts,
    reserved: Amounts,
    policy: Json,
}

#[derive(Deserialize)]
struct Agent {
    id: String,
    hostname: String,
    attributes: BTreeMap<String, String>,
    mode: String,
    reachable: bool,
    overcommitted: bool,
    drained: bool,
    total: Amounts,
    allocated: Amounts,
}

#[derive(Deserialize)]
struct Role {
    name: String,
    weight: f64,
    share: f64,
    allocated: Amounts,
    offered: Amounts,
    reserved: Amounts,
    min_allocatable_resources: Json,
    quota: Option<Quota>,
}

#[derive(Default, Deserialize)]
struct Quota {
    guarantees: Amounts,
    limits: Amounts,
}

pub fn status(session: &Session) -> anyhow::Result<()> {
    let mut reply: serde_json::Map<_, _> = session.client.get("/v1/cluster")?;
    reply.insert("policy".into(), session.client.get("/v1/policy")?);
    session.show(reply.into(), |status: Status| {
        let Status { total, allocated, offered, available, reserved, policy, .. } = &status;
        let counts = [
            count(status.agents, "agent"),
            count(status.frameworks, "framework"),
            count(status.tasks, "task"),
            count(status.offers, "open offer"),
        ];
        let heading = format!(
            "{}\nConfiguration version {}, minimum offer {}{}",
            counts.join(", "),
            policy["version"],
            escaped(&setting_text(&policy["min_allocatable_resources"])),
            if policy["paused"] == true { "\nAllocation is paused." } else { "" },
        );
        if status.agents == 0 {
            return format!("{heading}\n\nTo add this machine, run `offerd agent`.");
        }
        let mut table = Table::with_heading([
            "resource",
            "total",
            "allocated",
            "offered",
            "available",
            "reserved",
            "use",
        ]);
        for name in Amounts::names([total]) {
            let amounts =
                [total, allocated, offered, available, reserved].map(|each| each.show(name));
            let used = format!("{:.0}%", 100.0 * allocated.get(name) / total.get(name));
            table.row([name.into()].into_iter().chain(amounts).chain([used]));
        }
        format!("{heading}\n\n{table}")
    })
}

pub fn agents(session: &Session, filter: AgentFilter) -> anyhow::Result<()> {
    let route = (Route::new("/v1/agents").query_if("mode", filter.mode))
        .query_if("reachable", filter.reachable)
        .query_if("attribute", filter.attribute);
    let items: Vec<Json> = session.client.list(route)?;
    session.show(json!({"items": items}), |List::<Agent> { items }| {
        if items.is_empty() {
            return "No agents.".into();
        }
        let names = Amounts::names(items.iter().map(|agent| &agent.total));
        let mut table = Table::with_heading(
            [&["id", "hostname", "state"], &names[..], &["attributes"]].concat(),
        );
        for agent in &items {
            let usage = names.iter().map(|name| {
                match agent.total.get(name) + agent.allocated.get(name) > 0.0 {
                    true => format!("{} / {}", agent.allocated.show(name), agent.total.show(name)),
                    false => String::new(),
                }
            });
            let attributes = agent.attributes.iter().map(|(name, value)| format!("{name}={value}"));
            let attributes = attributes.collect::<Vec<_>>().join(" ");
            let identity = [agent.id.clone(), agent.hostname.clone(), agent.state()];
            table.row(identity.into_iter().chain(usage).chain([attributes]));
        }
        table.to_string()
    })
}

impl Agent {
    fn state(&self) -> String {
        let states = [
            Some(if self.drained { "drained" } else { &self.mode }),
            (!self.reachable).then_some("unreachable"),
            self.overcommitted.then_some("overcommitted"),
        ];
        states.into_iter().flatten().collect::<Vec<_>>().join(",")
    }
}

pub fn roles(session: &Session) -> anyhow::Result<()> {
    let mut items: Vec<serde_json::Map<_, _>> = session.client.list("/v1/roles")?;
    let quotas = session.client.list::<Json>("/v1/quotas")?.into_iter();
    let mut quotas: BTreeMap<_, _> =
        quotas.map(|quota| (quota["role"].to_string(), quota)).collect();
    for role in &mut items {
        let quota = role.get("name").and_then(|name| quotas.remove(&name.to_string()));
        role.insert("quota".into(), quota.into());
    }
    session.show(json!({"items": items}), |List::<Role> { items }| {
        if items.is_empty() {
            return "No roles.".into();
        }
        let mut table = Table::with_heading([
            "role",
            "weight",
            "share",
            "allocated",
            "offered",
            "reserved",
            "guarantee",
            "limit",
            "minimum",
        ]);
        for role in items {
            let Quota { guarantees, limits } = role.quota.unwrap_or_default();
            let amounts = [role.allocated, role.offered, role.reserved, guarantees, limits];
            let minimum = Some(&role.min_allocatable_resources).filter(|own| !own.is_null());
            table.row(
                [role.name, role.weight.to_string(), format!("{:.1}%", 100.0 * role.share)]
                    .into_iter()
                    .chain(amounts.iter().map(Amounts::to_string))
                    .chain([minimum.map(setting_text).unwrap_or_default()]),
            );
        }
        table.to_string()
    })
}
