//! Moments and lengths of time, to the millisecond. Nothing here reads a clock.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::limits;
use crate::resources::{Invalid, quoted, refuse};

/// Milliseconds since the Unix epoch. Prints as RFC 3339.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

/// A length of time, at most a year. Prints as `500ms`, `5s` or `2m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(u64);

/// Milliseconds in each unit, and its spellings. The first spelling is the one printed.
const UNITS: [(f64, &[&str]); 8] = [
    (1e-6, &["ns"]),
    (1e-3, &["us", "µs"]),
    (1.0, &["ms", "msec", "msecs", "millisecond", "milliseconds"]),
    (1e3, &["s", "", "sec", "secs", "second", "seconds"]),
    (6e4, &["m", "min", "mins", "minute", "minutes"]),
    (3.6e6, &["h", "hr", "hrs", "hour", "hours"]),
    (8.64e7, &["d", "day", "days"]),
    (6.048e8, &["w", "week", "weeks"]),
];

impl Time {
    pub fn since(self, earlier: Self) -> Period {
        Period(self.0.saturating_sub(earlier.0))
    }
}

impl Period {
    pub const ZERO: Self = Self(0);
    pub const LONGEST: Self = Self(limits::LONGEST_DURATION.as_millis() as u64);

    pub const fn millis(millis: u64) -> Self {
        Self(millis)
    }

    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds * 1000)
    }

    /// Anything longer than a year is a year, and anything above zero is at least a millisecond.
    pub fn from_seconds(seconds: f64) -> Result<Self, Invalid> {
        if seconds.is_nan() || seconds < 0.0 {
            refuse!("a duration cannot be negative: write it like 500ms, 5s or 2m");
        }
        let millis = ((seconds * 1000.0).round() as u64).max(u64::from(seconds > 0.0));
        Ok(Self(millis).min(Self::LONGEST))
    }

    pub fn as_millis(self) -> u64 {
        self.0
    }

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }
}

impl Add<Period> for Time {
    type Output = Self;

    fn add(self, period: Period) -> Self {
        Self(self.0.saturating_add(period.0))
    }
}

impl FromStr for Period {
    type Err = Invalid;

    /// Reads `5s`, `5 secs`, `1.5h`, `1m30s`, or a bare number of seconds.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let compact = text.split_whitespace().collect::<String>().to_lowercase();
        let is_number = |c: char| c.is_ascii_digit() || c == '.';
        let mut rest = compact.as_str();
        let mut millis = 0.0;
        loop {
            let (number, tail) = rest.split_at(rest.find(|c| !is_number(c)).unwrap_or(rest.len()));
            let (unit, tail) = tail.split_at(tail.find(is_number).unwrap_or(tail.len()));
            let factor = UNITS.iter().find(|(_, spellings)| spellings.contains(&unit));
            let (Ok(number), Some((factor, _))) = (number.parse::<f64>(), factor) else {
                refuse!("{} is not a duration: write it like 500ms, 5s or 2m", quoted(text));
            };
            millis += number * factor;
            rest = tail;
            if rest.is_empty() {
                return Self::from_seconds(millis / 1000.0);
            }
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let printed = UNITS[2..7].iter().map(|(size, spellings)| (*size as u64, spellings[0]));
        let (size, unit) =
            printed.rev().find(|(size, _)| self.0.is_multiple_of(*size)).unwrap_or((1, "ms"));
        write!(f, "{}{unit}", self.0 / size)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moment = jiff::Timestamp::from_millisecond(self.0.try_into().unwrap_or(i64::MAX));
        write!(f, "{:.3}", moment.unwrap_or(jiff::Timestamp::MAX))
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
