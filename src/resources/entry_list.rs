//! What [`super::Resources`] point to: the entries, and what every step of a cycle would otherwise
//! work out from them again.

use std::sync::OnceLock;

use super::scalars_and_ports::ScalarsAndPorts;
use super::{Amount, Entry, Name, Quantities, Ranges, Value};

/// Never empty.
#[derive(Clone)]
pub struct EntryList {
    pub sum: Quantities,
    pub name_bits: u8,
    pub is_simple: bool,
    /// If so, `sum` and `ports` say everything, and the entries need not be made until they are read.
    is_scalars_and_ports: bool,
    ports: Option<Ranges>,
    entries: OnceLock<Box<[Entry]>>,
}

impl EntryList {
    /// They must be sorted and merged, and none may be empty.
    pub fn of_entries(entries: Vec<Entry>) -> Option<Self> {
        let sum: Quantities = entries.iter().map(|entry| (&entry.name, entry.amount())).collect();
        let is_scalars_and_ports = entries.iter().all(ScalarsAndPorts::can_hold);
        let ports = entries.iter().find_map(|entry| match &entry.value {
            Value::Ranges(ports) if is_scalars_and_ports => Some(ports.clone()),
            _ => None,
        });
        (!entries.is_empty()).then(|| Self {
            name_bits: sum.name_bits(),
            sum,
            is_simple: entries.iter().all(Entry::has_default_terms),
            is_scalars_and_ports,
            ports,
            entries: OnceLock::from(entries.into_boxed_slice()),
        })
    }

    /// What `sum` says of ports does not count.
    #[inline]
    pub fn of_scalars_and_ports(mut sum: Quantities, ports: Option<Ranges>) -> Option<Self> {
        let ports = ports.filter(|ports| ports.members() > 0);
        sum.set(&Name::PORTS, Amount::whole(ports.as_ref().map_or(0, Ranges::members)));
        (!sum.is_empty()).then(|| Self {
            name_bits: sum.name_bits(),
            sum,
            is_simple: true,
            is_scalars_and_ports: true,
            ports,
            entries: OnceLock::new(),
        })
    }

    #[inline]
    pub fn entries(&self) -> &[Entry] {
        self.entries
            .get_or_init(|| self.as_scalars_and_ports().map(|it| it.entries()).unwrap_or_default())
    }

    #[inline]
    pub fn as_scalars_and_ports(&self) -> Option<ScalarsAndPorts<'_>> {
        self.is_scalars_and_ports
            .then_some(ScalarsAndPorts { sum: &self.sum, ports: self.ports.as_ref() })
    }
}
