//! `offerd policy`, `apply`, `history` and `rollback`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Map, Value as Json, json};

use super::{Document, File, List, Session, Terms, refusal};
use crate::cli::output::Table;
use crate::resources::Minimum;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the policy (the default)
    Show,
    /// Change settings, all in one version
    #[command(after_help = SETTINGS)]
    Set {
        /// The value `default` resets a setting
        #[arg(required = true, value_name = "NAME=VALUE")]
        settings: Vec<String>,
        #[command(flatten)]
        terms: Terms,
    },
}

const SETTINGS: &str = "Settings:
  min_allocatable_resources='cpus:0.01;mem:32'
  allocation_interval=1s
  offer_timeout=2m (or never)
  fairness=hdrf (or drf)
  fair_sharing_excluded_resources=gpus,disk
  paused=true (or false)";

#[derive(clap::Args)]
pub struct Apply {
    #[command(flatten)]
    file: File,
    #[command(flatten)]
    terms: Terms,
}

#[derive(clap::Args)]
pub struct History {
    /// Only the newest so many versions
    #[arg(long, short = 'n', value_name = "COUNT")]
    limit: Option<usize>,
}

#[derive(clap::Args)]
pub struct Rollback {
    /// A version from `offerd history`
    #[arg(value_name = "VERSION")]
    to: u64,
    #[command(flatten)]
    terms: Terms,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

#[derive(Deserialize)]
struct Revision {
    version: u64,
    at: String,
    author: Option<String>,
    reason: Option<String>,
    before: Json,
    after: Json,
}

pub fn show_or_set(session: &Session, arguments: Arguments) -> anyhow::Result<()> {
    let policy = match arguments.action {
        None | Some(Action::Show) => session.client.get("/v1/policy")?,
        Some(Action::Set { settings, terms }) => {
            session.client.patch(terms.on("/v1/policy"), &patch_of(&settings)?).map_err(refusal)?
        }
    };
    session.show(policy, |policy: Map<String, Json>| {
        let mut table = Table::default();
        for (name, value) in policy.iter().filter(|(name, _)| *name != "warnings") {
            table.row([name, &setting_text(value)]);
        }
        table.to_string()
    })
}

/// Reads `NAME=VALUE` and `NAME VALUE`.
fn patch_of(settings: &[String]) -> anyhow::Result<Map<String, Json>> {
    let (mut words, mut patch) = (settings.iter(), Map::new());
    while let Some(word) = words.next() {
        let (name, text) = (word.split_once('=').or_else(|| Some((word, words.next()?))))
            .with_context(|| {
                format!("{word} needs a value: write NAME=VALUE, such as paused=true")
            })?;
        let name = name.trim().replace('-', "_");
        ensure!(name != "version", "the version cannot be set: use `offerd rollback`");
        let value = match (name.as_str(), text.trim()) {
            (_, "default") => Json::Null,
            ("fair_sharing_excluded_resources", "none") => json!([]),
            ("fair_sharing_excluded_resources", names) if !names.starts_with('[') => {
                names.split([',', ' ']).filter(|name| !name.is_empty()).collect()
            }
            ("min_allocatable_resources", "none") => json!([]),
            // An unset shell variable must not switch the minimum off.
            (_, "") => anyhow::bail!("{name} needs a value: write NAME=VALUE, such as paused=true"),
            (_, text) => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
        };
        ensure!(patch.insert(name.clone(), value).is_none(), "{name} is given twice");
    }
    Ok(patch)
}

/// A setting's value as one would type it.
pub fn setting_text(value: &Json) -> String {
    match value {
        Json::Null => "default".into(),
        Json::String(text) => text.clone(),
        Json::Array(items) if items.is_empty() => "none".into(),
        Json::Array(items) if items.iter().all(Json::is_string) => {
            items.iter().map(setting_text).collect::<Vec<_>>().join(",")
        }
        Json::Array(_) => Minimum::deserialize(value)
            .map_or_else(|_| value.to_string(), |minimum| minimum.to_string()),
        _ => value.to_string(),
    }
}

pub fn apply(session: &Session, Apply { file, terms }: Apply) -> anyhow::Result<()> {
    let reply = Document::read(&file.file)?.post(&session.client, terms.on("/v1/changes"))?;
    session.show(reply, |Versioned { version }| {
        format!("Applied. The configuration is at version {version}.")
    })
}

pub fn roll_back(session: &Session, Rollback { to, terms }: Rollback) -> anyhow::Result<()> {
    let reply =
        session.client.post(terms.on("/v1/rollback"), &json!({"to": to})).map_err(refusal)?;
    session.show(reply, |Versioned { version }| {
        format!("Restored version {to}. The configuration is at version {version}.")
    })
}

pub fn history(session: &Session, History { limit }: History) -> anyhow::Result<()> {
    let mut items: Vec<Json> = session.client.list("/v1/history")?;
    items.truncate(limit.unwrap_or(usize::MAX));
    session.show(json!({"items": items}), |List::<Revision> { items }| {
        let mut table = Table::with_heading(["version", "at", "author", "reason", "change"]);
        for Revision { version, at, author, reason, before, after } in items {
            let mut changes = differences(&before, &after).into_iter();
            let (author, reason) = (author.unwrap_or_default(), reason.unwrap_or_default());
            table.row([
                version.to_string(),
                at,
                author,
                reason,
                changes.next().unwrap_or_default(),
            ]);
            changes.for_each(|change| table.row([" ", " ", " ", " ", &change]));
        }
        table.to_string()
    })
}

/// `quotas.eng.limits.cpus: 4 -> 8`, for each value that differs.
fn differences(before: &Json, after: &Json) -> Vec<String> {
    let [before, after] = [before, after].map(|side| {
        let mut values = BTreeMap::new();
        flatten("", side, &mut values);
        values
    });
    let text = |value: Option<&String>| value.cloned().unwrap_or_else(|| "unset".into());
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    (paths.into_iter().filter(|path| before.get(*path) != after.get(*path)))
        .map(|path| format!("{path}: {} -> {}", text(before.get(path)), text(after.get(path))))
        .collect()
}

fn flatten(path: &str, value: &Json, values: &mut BTreeMap<String, String>) {
    match value {
        Json::Null => {}
        Json::Object(fields) => {
            let joint = if path.is_empty() { "" } else { "." };
            fields
                .iter()
                .for_each(|(name, value)| flatten(&format!("{path}{joint}{name}"), value, values));
        }
        _ => drop(values.insert(path.into(), setting_text(value))),
    }
}
