//! `offerd backup`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};

use super::{client, restore};
use crate::store::backup;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write it, or - for standard output. An older backup there is replaced
    file: PathBuf,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let mut bytes = Vec::new();
    let mut download = arguments.client.client()?.stream("/v1/backup")?;
    download.read_to_end(&mut bytes).context("the download broke off, and nothing was written")?;
    let cluster = backup::read(&bytes[..]).context("what the server sent was not written")?;
    if arguments.file == Path::new("-") {
        io::stdout().write_all(&bytes).context("cannot write to standard output")?;
        return Ok(ExitCode::SUCCESS);
    }
    let file = arguments.file.display().to_string();
    replace(&arguments.file, &bytes).with_context(|| format!("cannot write {file}"))?;
    let summary = match arguments.client.json {
        false => format!("Wrote {file}: {}.", restore::contents(&cluster)),
        true => serde_json::json!({
            "file": file,
            "version": cluster.config().version,
            "agents": cluster.agent_count(),
            "frameworks": cluster.framework_count(),
            "tasks": cluster.task_count(),
        })
        .to_string(),
    };
    writeln!(io::stdout(), "{summary}")?;
    Ok(ExitCode::SUCCESS)
}

/// Whatever happens, `path` holds either the old backup or the new one.
fn replace(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    // Through a link, not over it.
    let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
    if let Ok(old) = path.metadata() {
        ensure!(
            old.is_file() && (old.len() == 0 || backup::version_of(File::open(&path)?).is_ok()),
            "something other than a backup is there: choose another name"
        );
    }
    let draft = path.with_added_extension(format!("{}.partial", std::process::id()));
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let outcome = file
        .write_all(bytes)
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&draft, &path));
    if outcome.is_err() {
        drop(fs::remove_file(&draft));
    }
    outcome?;
    Ok(File::open(path.parent().unwrap_or(&path))?.sync_all()?)
}
