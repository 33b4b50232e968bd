//! `offerd explain`, `advice` and `preview`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value as Json;

use super::{Document, List, Session};
use crate::cli::client::Route;
use crate::cli::output::{Amounts, Table, escaped};

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Subject {
    /// A framework's id
    #[arg(long, value_name = "ID")]
    framework: Option<String>,
    /// A role, with those below it
    #[arg(long)]
    role: Option<String>,
    /// An agent's id
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
}

#[derive(Deserialize)]
struct Explanation {
    summary: String,
    reasons: Vec<Reason>,
}

#[derive(Deserialize)]
struct Reason {
    code: String,
    agents: usize,
    quantities: Amounts,
    message: String,
    remedy: String,
}

#[derive(Deserialize)]
struct Finding {
    code: String,
    observed: String,
    meaning: String,
    remedy: String,
    change: Option<Json>,
}

#[derive(Deserialize)]
struct Preview {
    version: u64,
    before: Report,
    after: Report,
    roles: BTreeMap<String, Shift>,
}

#[derive(Deserialize)]
struct Report {
    offers: usize,
    lopsided_offers: usize,
    offered: Amounts,
    chopped: BTreeMap<String, Amounts>,
    withheld: BTreeMap<String, Amounts>,
}

#[derive(Deserialize)]
struct Shift {
    gains: Amounts,
    loses: Amounts,
}

pub fn explain(session: &Session, subject: Subject) -> anyhow::Result<()> {
    let route = (Route::new("/v1/explain").query_if("framework", subject.framework))
        .query_if("role", subject.role)
        .query_if("agent", subject.agent);
    session.show(session.client.get(route)?, |Explanation { summary, reasons }| {
        let mut parts = vec![escaped(&summary)];
        if !reasons.is_empty() {
            let mut table = Table::with_heading(["reason", "agents", "amounts"]);
            for Reason { code, agents, quantities, .. } in &reasons {
                table.row([code, &agents.to_string(), &quantities.to_string()]);
            }
            parts.push(table.to_string().trim_end().into());
        }
        parts.extend(reasons.iter().map(|reason| {
            section(&reason.code, &[("Why", &reason.message), ("Remedy", &reason.remedy)])
        }));
        parts.join("\n\n")
    })
}

pub fn advice(session: &Session) -> anyhow::Result<()> {
    session.show(session.client.get("/v1/advice")?, |List::<Finding> { items }| {
        if items.is_empty() {
            return "No advice: nothing looks wrong.".into();
        }
        let sections = items.iter().map(|Finding { code, observed, meaning, remedy, change }| {
            let change = change.as_ref().map(Json::to_string).unwrap_or_default();
            section(
                code,
                &[
                    ("Observed", observed),
                    ("Meaning", meaning),
                    ("Remedy", remedy),
                    ("Change", &change),
                ],
            )
        });
        sections.collect::<Vec<_>>().join("\n\n")
    })
}

fn section(title: &str, fields: &[(&str, &str)]) -> String {
    let mut table = Table::default();
    for (label, text) in fields.iter().filter(|(_, text)| !text.is_empty()) {
        table.row([&format!("  {label}:"), *text]);
    }
    format!("{}\n{}", escaped(title), table.to_string().trim_end())
}

pub fn preview(session: &Session, document: &Document) -> anyhow::Result<()> {
    let reply = document.post(&session.client, Route::new("/v1/preview"))?;
    session.show(reply, |Preview { version, before, after, roles }| {
        let mut cycle = Table::with_heading(["one cycle", "before", "after"]);
        let mut compare = |label: &str, read: &dyn Fn(&Report) -> String| {
            cycle.row([label, &read(&before), &read(&after)]);
        };
        compare("offers", &|report| report.offers.to_string());
        compare("lopsided offers", &|report| report.lopsided_offers.to_string());
        compare("offered", &|report| report.offered.to_string());
        for (kind, sides) in [
            ("chopped", [&before.chopped, &after.chopped]),
            ("withheld", [&before.withheld, &after.withheld]),
        ] {
            for reason in sides.into_iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
                let [before, after] =
                    sides.map(|side| side.get(reason).map(Amounts::to_string).unwrap_or_default());
                if !(before.is_empty() && after.is_empty()) {
                    cycle.row([format!("{kind}: {reason}"), before, after]);
                }
            }
        }
        let mut shifts = Table::with_heading(["role", "gains", "loses"]);
        for (role, Shift { gains, loses }) in &roles {
            shifts.row([role, &gains.to_string(), &loses.to_string()]);
        }
        let shifts = match roles.is_empty() {
            true => "Every role would be offered the same.\n".into(),
            false => shifts.to_string(),
        };
        format!("{cycle}\n{shifts}\nThis was tried on version {version}, and nothing was changed.")
    })
}
