//! `offerd import`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::client;
use super::input::TextFile;
use super::operate::{Terms, refusal, remark_on_warnings};
use super::output::{count, print, print_json, remark};
use crate::mesos::{Change, Snapshot};

#[derive(clap::Args)]
pub struct Arguments {
    /// What the Mesos master answered to GET_STATE or /state, /roles, /quota and /weights, or the
    /// start of its event stream. - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the change document, and contact no server
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    client: client::Args,
}

#[derive(Serialize)]
struct Document<'a> {
    reason: &'static str,
    #[serde(flatten)]
    change: &'a Change,
}

pub fn run(mut arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut snapshot = Snapshot::default();
    for path in &arguments.files {
        let TextFile { name, text } = TextFile::read(path)?;
        snapshot.read(&text).context(name)?;
    }
    let (change, notes) = snapshot.into_change();
    notes.skipped.iter().for_each(|note| remark(format_args!("skipped {note}")));
    notes.adjusted.iter().for_each(|note| remark(format_args!("adjusted {note}")));
    let counts = [
        ("agent", change.agents.len()),
        ("framework", change.frameworks.len()),
        ("task", change.tasks.len()),
        ("quota", change.settings.quotas.len()),
        ("weight", change.settings.roles.len()),
    ];
    let minimum = &change.settings.policy.min_allocatable_resources;
    ensure!(
        counts.iter().any(|(_, number)| *number > 0) || minimum.is_some(),
        "there is nothing to import: only the leading Mesos master lists the cluster"
    );
    let document = Document { reason: "import from Mesos", change: &change };
    if arguments.dry_run {
        print_json(&document)?;
        return Ok(ExitCode::SUCCESS);
    }

    let client = arguments.client.client()?;
    // A Mesos cluster may be over its quotas. That is a fact to load, where nothing can be harmed.
    arguments.terms.force |=
        client.get::<Json>("/v1/cluster")?["agents"] == 0 && !change.agents.is_empty();
    let reply: Json =
        client.post(arguments.terms.on("/v1/changes"), &document).map_err(|error| {
            match error.is_passing() {
                true => refusal(error),
                false => refusal(error).context("nothing was imported"),
            }
        })?;
    remark_on_warnings(&reply);
    if arguments.client.json {
        let mut summary = json!({"version": reply["version"], "skipped": notes.skipped, "adjusted": notes.adjusted});
        counts.iter().for_each(|(noun, number)| summary[format!("{noun}s")] = json!(number));
        print_json(&summary)?;
    } else {
        let counts = counts.map(|(noun, number)| count(number, noun)).join(", ");
        let minimum = minimum.as_ref().map_or("", |_| ", and the master's minimum");
        print(&format!(
            "Imported {counts}{minimum}. The configuration is at version {}.",
            reply["version"]
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
