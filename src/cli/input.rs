//! Files that users name on the command line.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};

pub struct TextFile {
    /// For messages.
    pub name: String,
    pub text: String,
}

impl TextFile {
    /// `-` is standard input. The text is UTF-8, or UTF-16 with a byte-order mark.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let (name, bytes) = if path == "-" {
            let mut bytes = Vec::new();
            ("standard input".into(), std::io::stdin().read_to_end(&mut bytes).map(|_| bytes))
        } else {
            (path.display().to_string(), std::fs::read(path))
        };
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed || text.contains('\0') {
            let line =
                text.split(['\u{fffd}', '\0']).next().unwrap_or_default().split('\n').count();
            bail!("{name}, line {line}: this is not UTF-8 text: unpack it, or save it as UTF-8");
        }
        ensure!(!text.trim().is_empty(), "{name} is empty");
        Ok(Self { name, text: text.into_owned() })
    }
}
