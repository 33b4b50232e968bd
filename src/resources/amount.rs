//! Fixed-point amounts, exact to a thousandth.

use std::fmt;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Invalid, Name, quoted, refuse};

const SCALE: u64 = 1000;

/// A non-negative amount in thousandths. Inputs are bounded far below 128 bits, so no sum wraps.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(Rust, packed(8))]
pub struct Amount(u128);

impl Amount {
    pub const ZERO: Self = Self(0);

    pub const fn whole(units: u128) -> Self {
        Self(units * SCALE as u128)
    }

    pub const fn thousandths(thousandths: u64) -> Self {
        Self(thousandths as u128)
    }

    /// Rounds half away from zero, as Mesos does.
    pub fn from_number(name: &Name, number: f64) -> Result<Self, Invalid> {
        let most: u64 = if name.is_bytes() { 1 << 40 } else { 1_000_000_000_000 };
        if !(0.0..=most as f64).contains(&number) {
            refuse!("{name} must be from 0 to {most}, not {number:?}");
        }
        let amount = Self((number * SCALE as f64).round() as u128);
        if amount.is_zero() && number != 0.0 {
            refuse!("{name} is exact to a thousandth: use 0, or at least 0.001, not {number:?}");
        }
        Ok(amount)
    }

    /// Reads a number with an optional unit, such as `0.5`, `500m` or `4 GiB`.
    pub fn parse(name: &Name, text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if text.contains(',') {
            refuse!(
                "the comma in {} is ambiguous: write decimals with a point, and no thousands \
                 separator",
                quoted(text)
            );
        }
        let digits = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let Ok(number) = digits.trim_end().parse::<f64>() else {
            refuse!("{name} needs a number such as 4 or 0.5, not {}", quoted(text));
        };
        Self::from_number(name, number * unit_factor(name, &text[digits.len()..])?)
    }

    pub fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub(super) fn as_thousandths(self) -> u128 {
        self.0
    }

    /// Its thousandths, or the most that fit.
    #[inline]
    pub fn saturated_thousandths(self) -> u64 {
        u64::try_from(self.0).unwrap_or(u64::MAX)
    }

    /// The amount in units, if it has no fraction.
    pub fn as_whole(self) -> Option<u128> {
        self.0.is_multiple_of(SCALE as u128).then(|| self.units())
    }

    /// The amount in units, rounded down.
    pub fn units(self) -> u128 {
        self.0 / SCALE as u128
    }

    /// Subtracts, stopping at zero.
    pub fn less(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    /// This amount times `part / whole`, rounded down.
    pub fn scaled(self, part: Self, whole: Self) -> Self {
        Self(self.0.saturating_mul(part.0).checked_div(whole.0).unwrap_or(0))
    }

    /// The nearest float, which prints as the same decimal.
    pub fn to_f64(self) -> f64 {
        self.thousandths_to_f64() / SCALE as f64
    }

    #[inline]
    pub fn thousandths_to_f64(self) -> f64 {
        i64::try_from(self.0).map_or_else(|_| self.huge_to_f64(), |small| small as f64)
    }

    /// The float that Mesos computes shares from. Its last bit can decide a tie.
    pub fn to_mesos_f64(self) -> f64 {
        match i64::try_from(self.0) {
            Ok(small) => (small / SCALE as i64) as f64 + (small % SCALE as i64) as f64 / 1000.0,
            Err(_) => self.to_f64(),
        }
    }

    // Out of line, or the optimiser pays for the slow 128-bit conversion on every call.
    #[cold]
    #[inline(never)]
    fn huge_to_f64(self) -> f64 {
        self.0 as f64
    }
}

fn unit_factor(name: &Name, unit: &str) -> Result<f64, Invalid> {
    if unit.is_empty() {
        return Ok(1.0);
    }
    if *name == Name::CPUS && unit == "m" {
        return Ok(0.001);
    }
    if !name.is_bytes() {
        let cure = match name {
            _ if *name == Name::CPUS => "a plain number, or 500m",
            _ if *name == Name::GPUS => "a whole number, as gpus are whole",
            _ => "a plain number",
        };
        refuse!("{name} has no unit {}: write {cure}", quoted(unit));
    }
    let lower = unit.to_ascii_lowercase();
    let prefix = lower.strip_suffix('b').unwrap_or(&lower);
    match prefix.strip_suffix('i').unwrap_or(prefix) {
        "k" => Ok(1.0 / 1024.0),
        "m" => Ok(1.0),
        "g" => Ok(1024.0),
        "t" => Ok(1024.0 * 1024.0),
        _ => refuse!("{name} has no unit {}: use MB, GB or TB", quoted(unit)),
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = self.units();
        match (self.0 % SCALE as u128) as u16 {
            0 => write!(f, "{units}"),
            rest if rest % 100 == 0 => write!(f, "{units}.{}", rest / 100),
            rest if rest % 10 == 0 => write!(f, "{units}.{:02}", rest / 10),
            rest => write!(f, "{units}.{rest:03}"),
        }
    }
}

impl fmt::Debug for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match u64::try_from(self.0) {
            Ok(small) if small % SCALE == 0 => serializer.serialize_u64(small / SCALE),
            _ => serializer.serialize_f64(self.to_f64()),
        }
    }
}

/// Reads a reply, in which a sum may be larger than any amount that a user may write.
impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = f64::deserialize(deserializer)?;
        let fraction = Self::thousandths((number.fract() * 1000.0).round() as u64);
        Ok(Self::whole(u128::from(number as u64)) + fraction)
    }
}
