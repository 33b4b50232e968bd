//! The TOML file: settings for the process, and a change document that seeds an empty store.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::api::wire::{self, ChangeIn, Input, Object};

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

/// An error gives the file, the line and the key.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> anyhow::Result<T> {
    let place = |error: &toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("{}, line {}", path.display(), before.matches('\n').count() + 1)
    };
    let document =
        toml::Deserializer::parse(text).map_err(|error| anyhow!("{}: {error}", place(&error)))?;
    serde_path_to_error::deserialize(document).map_err(|error| {
        anyhow!(
            "{}: {}",
            place(error.inner()),
            wire::describe(error.path(), error.inner().message())
        )
    })
}
