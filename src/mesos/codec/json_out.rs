//! Writing JSON as Mesos does.

use std::io;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::ser::{SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};

use super::schema::{Field, Object, Shape, Slot, View};

/// One line of ASCII: some clients count characters where RecordIO counts bytes.
pub fn ascii_json(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1024);
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, Ascii);
    value.serialize(&mut serializer).expect("keys are strings, and memory takes any write");
    bytes
}

struct Ascii;

impl serde_json::ser::Formatter for Ascii {
    fn write_string_fragment<W>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()>
    where
        W: ?Sized + io::Write,
    {
        if fragment.is_ascii() {
            return writer.write_all(fragment.as_bytes());
        }
        fragment.encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => writer.write_all(&[byte]),
            _ => write!(writer, "\\u{unit:04x}"),
        })
    }
}

impl Serialize for View<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Bool(value) => serializer.serialize_bool(value),
            Self::Whole(number) => match u64::try_from(number) {
                Ok(number) => serializer.serialize_u64(number),
                Err(_) => serializer.serialize_i64(number as i64),
            },
            Self::Float(number) if number.is_finite() => serializer.serialize_f64(number),
            Self::Float(f64::INFINITY) => serializer.serialize_str("Infinity"),
            Self::Float(f64::NEG_INFINITY) => serializer.serialize_str("-Infinity"),
            Self::Float(_) => serializer.serialize_str("NaN"),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => {
                serializer.collect_str(&Base64Display::new(bytes, &BASE64_STANDARD))
            }
            Self::Object(object) => write_object(object, serializer),
        }
    }
}

/// Empty lists are left out. An unset field is written if it has a default of its own.
fn write_object<S: Serializer>(object: &dyn Object, serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(None)?;
    for field in object.fields() {
        match object.slot(field.tag).filter(|slot| !slot.is_empty()) {
            None if field.default.is_empty() => {}
            None => map.serialize_entry(field.name, &default_of(field))?,
            Some(slot) if field.shape == Shape::One => {
                try_each(field, slot, |_, value| map.serialize_entry(field.name, &value))?;
            }
            Some(slot) => map.serialize_entry(field.name, &Several(field, slot))?,
        }
    }
    map.end()
}

fn default_of(field: &Field) -> View<'static> {
    let text = field.default;
    (text.parse().map(View::Bool).ok())
        .or_else(|| text.parse().map(View::Whole).ok())
        .or_else(|| text.parse().map(View::Float).ok())
        .unwrap_or(View::Text(text))
}

struct Several<'a>(&'a Field, &'a dyn Slot);

impl Serialize for Several<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(field, slot) = *self;
        if field.shape == Shape::Map {
            let mut map = serializer.serialize_map(None)?;
            try_each(field, slot, |key, value| map.serialize_entry(key, &value))?;
            return map.end();
        }
        let mut list = serializer.serialize_seq(None)?;
        try_each(field, slot, |_, value| list.serialize_element(&value))?;
        list.end()
    }
}

fn try_each<E>(
    field: &Field,
    slot: &dyn Slot,
    mut write: impl FnMut(&str, View<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let mut outcome = Ok(());
    slot.each(&mut |key, value| {
        outcome = field.named(value).map_or(Ok(()), |value| write(key, value));
        outcome.is_ok()
    });
    outcome
}
