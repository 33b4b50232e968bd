//! Writes Prometheus's text format directly.
//!
//! Five thousand roles make over a hundred thousand series. The `prometheus` crate would build and
//! sort a tree of them on every scrape, and this is one pass into a string.

use std::fmt::{Display, Write};

#[derive(Default)]
pub struct Exposition {
    text: String,
    family: &'static str,
}

impl Exposition {
    /// Starts a family. The samples that follow belong to it.
    pub fn family(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.family = name;
        self.text.extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " ", kind, "\n"]);
        self
    }

    pub fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        self.suffixed("", labels, value);
    }

    pub fn suffixed(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        self.text.push_str(self.family);
        self.text.push_str(suffix);
        for (index, (name, text)) in labels.iter().enumerate() {
            self.text.extend([if index == 0 { "{" } else { "," }, name, "=\""]);
            if text.bytes().any(|byte| matches!(byte, b'\\' | b'"' | b'\n')) {
                self.text
                    .push_str(&text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
            } else {
                self.text.push_str(text);
            }
            self.text.push('"');
        }
        self.text.push_str(if labels.is_empty() { " " } else { "} " });
        // Writing to a string cannot fail.
        let _ = writeln!(self.text, "{value}");
    }

    pub fn finish(self) -> String {
        self.text
    }
}
