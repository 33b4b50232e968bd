//! The TOML file: settings for the process, and a change document that seeds an empty store.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::api::wire::{self, ChangeIn, DurationIn, Input, Object};

#[derive(Default)]
pub struct ConfigFile {
    pub server: ServerTable,
    pub seed: ChangeIn,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServerTable {
    pub listen: Option<String>,
    pub data_dir: Option<PathBuf>,
    pub tokens: Option<PathBuf>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub allow_anonymous: Option<bool>,
    pub allowed_hosts: Option<Vec<String>>,
    pub client_timeout: Option<DurationIn>,
    pub store: Option<String>,
    pub advertise: Option<String>,
}

#[derive(Deserialize)]
struct OnlyServer {
    #[serde(default)]
    server: ServerTable,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct AllButServer(ChangeIn);

impl Input for AllButServer {
    const READ_ONLY: &[&str] = &["server"];
}

impl ConfigFile {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let OnlyServer { server } = parse_toml(path, &text)?;
        let Object(AllButServer(seed)) = parse_toml(path, &text)?;
        Ok(Self { server, seed })
    }
}

/// An error gives the file, the line and the key. It never shows the line, which may hold a secret.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> anyhow::Result<T> {
    let line = |error: &toml::de::Error| line_at(text, error.span().unwrap_or_default().start);
    let place = |error: &toml::de::Error| format!("{}, line {}", path.display(), line(error));
    let document = toml::Deserializer::parse(text).map_err(|error| {
        let pair = text.lines().nth(line(&error) - 1).and_then(|line| line.split_once(['=', ':']));
        let key = pair.map(|(key, _)| format!("{}: ", key.trim())).unwrap_or_default();
        anyhow!("{}: {key}{}", place(&error), error.message())
    })?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        anyhow!(
            "{}: {}",
            place(error.inner()),
            wire::describe(error.path(), error.inner().message())
        )
    })
}

/// The number of the line that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// The file, and the line of as much as it has of `field`, a path such as `quotas.eng.limits`.
pub fn place_of(path: &Path, field: &str) -> String {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let document =
        DeValue::Table(DeTable::parse(&text).map(Spanned::into_inner).unwrap_or_default());
    let (mut value, mut rest, mut place) = (&document, field, path.display().to_string());
    while let Some((child, after)) = step_into(value, rest) {
        place = format!("{}, line {}", path.display(), line_at(&text, child.span().start));
        (value, rest) = (child.get_ref(), after.trim_start_matches('.'));
    }
    place
}

fn step_into<'a, 'f>(
    value: &'a DeValue<'a>,
    field: &'f str,
) -> Option<(&'a Spanned<DeValue<'a>>, &'f str)> {
    if let Some((index, after)) = field.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        return Some((value.as_array()?.get(index.parse::<usize>().ok()?)?, after));
    }
    // A key may itself hold dots, so the longest that fits is the one.
    let children = value.as_table()?.iter();
    children
        .filter_map(|(key, child)| Some((child, field.strip_prefix(&**key.get_ref())?)))
        .filter(|(_, after)| after.is_empty() || after.starts_with(['.', '[']))
        .min_by_key(|(_, after)| after.len())
}
