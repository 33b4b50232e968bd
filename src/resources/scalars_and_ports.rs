//! The usual resources: scalars and ranges of ports, all with the default terms.
//!
//! Their sum and their ports say everything about them, so their arithmetic needs no entries.

use super::{Amount, Entry, Name, Quantities, Ranges, Resources, Terms, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScalarsAndPorts<'a> {
    /// Counts the ports too.
    pub sum: &'a Quantities,
    pub ports: Option<&'a Ranges>,
}

impl ScalarsAndPorts<'_> {
    pub fn can_hold(entry: &Entry) -> bool {
        entry.has_default_terms()
            && match entry.value {
                Value::Scalar(_) => entry.name != Name::PORTS,
                Value::Ranges(_) => entry.name == Name::PORTS,
                Value::Set(_) => false,
            }
    }

    pub fn entries(self) -> Box<[Entry]> {
        let entry = |(name, amount): (&Name, Amount)| match self.ports {
            Some(ports) if *name == Name::PORTS => {
                Entry::new(Name::PORTS, Value::Ranges(ports.clone()), Terms::default())
            }
            _ => Entry::scalar(name, amount),
        };
        let mut entries: Box<[_]> = self.sum.iter().map(entry).collect();
        // A sum has its vast amounts last.
        entries.sort_by(Entry::order);
        entries
    }

    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self.sum.covers(other.sum)
            && self.ports.zip(other.ports).is_none_or(|(own, theirs)| own.contains(theirs))
    }

    #[inline]
    pub fn plus(self, other: Self) -> Resources {
        let ports = match (self.ports, other.ports) {
            (Some(own), Some(theirs)) => Some(own.union(theirs)),
            (own, theirs) => own.or(theirs).cloned(),
        };
        Resources::of_scalars_and_ports(self.sum.plus(other.sum), ports)
    }

    /// Takes off as much of `other` as is there.
    #[inline]
    pub fn less(self, other: Self) -> Resources {
        let ports = match (self.ports, other.ports) {
            (Some(own), Some(theirs)) => (own != theirs).then(|| own.difference(theirs)),
            (own, _) => own.cloned(),
        };
        Resources::of_scalars_and_ports(self.sum.less(other.sum), ports)
    }

    #[inline]
    pub fn chopped_to(self, target: &Quantities) -> Resources {
        let most = target.get(&Name::PORTS);
        let ports = self.ports.filter(|_| !most.is_zero()).map(|ports| ports.lowest(most.units()));
        Resources::of_scalars_and_ports(self.sum.lesser(target), ports)
    }
}
