//! Change documents in files. The server judges them; this finds the line that it objects to.

use std::fmt;
use std::path::Path;

use anyhow::anyhow;
use serde::Deserializer;
use serde::de::{DeserializeSeed, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::refusal;
use crate::cli::client::{self, Client, Route};
use crate::cli::config_file::line_at;
use crate::cli::input::TextFile;
use crate::cli::output::remark;
use crate::resources::quoted;

pub struct Document {
    file: TextFile,
    is_json: bool,
    body: Box<RawValue>,
}

impl Document {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let file = TextFile::read(path)?;
        let is_json = file.text.trim_start().starts_with('{')
            || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        let body = if is_json { read_json(&file) } else { read_toml(&file) }?;
        Ok(Self { file, is_json, body })
    }

    pub fn post(&self, client: &Client, route: Route) -> anyhow::Result<Json> {
        client.post(route, &self.body).map_err(|error| match &error {
            client::Error::Problem(client::Problem { field: Some(field), .. }) => {
                let line = self.line_of(field).map(|line| format!(", line {line}"));
                refusal(error).context(format!("{}{}", self.file.name, line.unwrap_or_default()))
            }
            _ => refusal(error),
        })
    }

    /// The line of `field`, or if that is missing, of the nearest key around it.
    fn line_of(&self, field: &str) -> Option<usize> {
        let text = &self.file.text;
        let ends = field.rmatch_indices(['.', '[']).map(|(at, _)| at);
        [field.len()].into_iter().chain(ends).find_map(|end| {
            let stop = StopAt(&field[..end]);
            if self.is_json {
                return Some(
                    stop.deserialize(&mut serde_json::Deserializer::from_str(text)).err()?.line(),
                );
            }
            Some(toml_line(text, &stop.deserialize(toml::Deserializer::parse(text).ok()?).err()?))
        })
    }
}

fn read_json(file: &TextFile) -> anyhow::Result<Box<RawValue>> {
    serde_json::from_str(&file.text).map_err(|error| unreadable(file, "JSON", error.line(), &error))
}

fn read_toml(file @ TextFile { name, text }: &TextFile) -> anyhow::Result<Box<RawValue>> {
    let mut table: toml::Table = text
        .parse()
        .map_err(|error| unreadable(file, "TOML", toml_line(text, &error), error.message()))?;
    if table.remove("server").is_some() {
        remark(format_args!("{name}: [server] is left out, as only `offerd serve` reads it"));
    }
    Ok(serde_json::value::to_raw_value(&to_json(table.into()))?)
}

fn unreadable(file: &TextFile, format: &str, line: usize, why: impl fmt::Display) -> anyhow::Error {
    let source = quoted(file.text.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim());
    anyhow!("{}, line {line}: this is not {format}: {why}, in {source}", file.name)
}

fn toml_line(text: &str, error: &toml::de::Error) -> usize {
    line_at(text, error.span().map_or(0, |span| span.start))
}

/// Dates, `inf` and `nan` become text. Left to serde, the last two would be `null`, which deletes.
fn to_json(value: toml::Value) -> Json {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => number.to_string().into(),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(to_json).collect(),
        toml::Value::Table(table) => {
            table.into_iter().map(|(key, value)| (key, to_json(value))).collect()
        }
    }
}

/// Fails at the key with this path, such as `tasks[2].agent`, so that the parser says where it is.
#[derive(Clone, Copy)]
struct StopAt<'a>(&'a str);

/// Reads a key, and fails if it is this one.
struct Key<'a>(&'a str);

impl StopAt<'_> {
    fn below(self, step: &str) -> Option<Self> {
        let rest = self.0.strip_prefix(step)?;
        rest.strip_prefix('.').or(rest.starts_with('[').then_some(rest)).map(Self)
    }
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        let key: String = serde::Deserialize::deserialize(deserializer)?;
        if key == self.0 { Err(D::Error::custom("here")) } else { Ok(key) }
    }
}

impl<'de> DeserializeSeed<'de> for StopAt<'_> {
    type Value = IgnoredAny;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<IgnoredAny, D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// Any other value ends the path early, and so fails at the nearest place too.
impl<'de> Visitor<'de> for StopAt<'_> {
    type Value = IgnoredAny;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<IgnoredAny, A::Error> {
        while let Some(key) = map.next_key_seed(Key(self.0))? {
            match self.below(&key) {
                Some(rest) => map.next_value_seed(rest)?,
                None => map.next_value()?,
            };
        }
        Ok(IgnoredAny)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<IgnoredAny, A::Error> {
        for index in 0.. {
            let item = match self.below(&format!("[{index}]")) {
                Some(rest) => items.next_element_seed(rest)?,
                None => items.next_element()?,
            };
            if item.is_none() {
                break;
            }
        }
        Ok(IgnoredAny)
    }
}
