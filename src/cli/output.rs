//! What the client commands print: results on standard output, and remarks on standard error.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{ErrorKind, Write};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use unicode_width::UnicodeWidthStr;

/// A reader that has had enough, such as `head`, is no failure.
pub fn print(text: &str) -> anyhow::Result<()> {
    let mut out = std::io::stdout().lock();
    match writeln!(out, "{}", text.trim_end()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the output"),
    }
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print(&serde_json::to_string_pretty(value)?)
}

/// To standard error, in one write, so that processes that share a terminal don't interleave.
pub fn print_aside(text: &str) {
    drop(std::io::stderr().write_all(format!("{text}\n").as_bytes()));
}

pub fn remark(text: impl Display) {
    print_aside(&format!("offerd: {}", escaped(&text.to_string())));
}

/// Users' text must not move the cursor, start a line or reverse the one that it is in.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            true => safe.extend(c.escape_default()),
            false => safe.push(c),
        }
    }
    safe
}

/// `1 agent`, `3 agents`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Aligned columns. Cells are escaped, and an empty one shows as `-`.
#[derive(Default)]
pub struct Table(Vec<Vec<String>>);

impl Table {
    pub fn with_heading(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self::default();
        table.row(names.into_iter().map(|name| name.as_ref().to_uppercase()));
        table
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let shown = |text: &str| if text.is_empty() { "-".into() } else { escaped(text) };
        self.0.push(cells.into_iter().map(|cell| shown(cell.as_ref())).collect());
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut widths = Vec::new();
        for row in &self.0 {
            widths.resize(widths.len().max(row.len()), 0);
            widths.iter_mut().zip(row).for_each(|(most, cell)| *most = cell.width().max(*most));
        }
        for (last, cells) in self.0.iter().filter_map(|row| row.split_last()) {
            for (cell, width) in cells.iter().zip(&widths) {
                write!(f, "{cell}{}", " ".repeat(width - cell.width() + 2))?;
            }
            writeln!(f, "{last}")?;
        }
        Ok(())
    }
}

/// Quantities as a reply has them, for people to read.
#[derive(Clone, Default, Deserialize)]
pub struct Amounts(BTreeMap<String, f64>);

impl Amounts {
    /// The names in any of `all`, the usual ones first.
    pub fn names<'a>(all: impl IntoIterator<Item = &'a Self>) -> Vec<&'a str> {
        const USUAL: [&str; 5] = ["cpus", "mem", "disk", "gpus", "ports"];
        let rank = |name: &str| USUAL.iter().position(|usual| *usual == name).unwrap_or(usize::MAX);
        let mut names: Vec<_> =
            all.into_iter().flat_map(|each| each.0.keys()).map(String::as_str).collect();
        names.sort_by_key(|name| (rank(name), *name));
        names.dedup();
        names
    }

    pub fn get(&self, name: &str) -> f64 {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// `4`, `0.25`, `512 MiB`, `7.5 GiB`.
    pub fn show(&self, name: &str) -> String {
        let mut amount = self.get(name);
        if !matches!(name, "mem" | "disk") || amount == 0.0 {
            return amount.to_string();
        }
        for unit in ["MiB", "GiB", "TiB"] {
            if amount < 1024.0 {
                let steps = if unit == "MiB" { 1000.0 } else { 10.0 };
                return format!("{} {unit}", (amount * steps).round() / steps);
            }
            amount /= 1024.0;
        }
        format!("{amount:.1} PiB")
    }
}

impl Display for Amounts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts =
            Self::names([self]).into_iter().map(|name| format!("{name} {}", self.show(name)));
        f.write_str(&parts.collect::<Vec<_>>().join(", "))
    }
}
