//! The allocation pass of Mesos in its plainest form: everything is recounted and sorted afresh.
//!
//! It shares no code with the cycle, and covers what the recordings do: weights, flat quota, static
//! reservations and a minimum, with offers that are never answered.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::cluster::parse;
use super::mesos::{Made, Step};
use crate::resources::{Bounds, Entry, Minimum, Quantities, Resources, RoleName};

#[derive(Clone, Default)]
pub struct Model {
    minimum: Minimum,
    weights: BTreeMap<String, f64>,
    /// Guarantees and limits.
    quotas: BTreeMap<String, (Bounds, Bounds)>,
    /// Pairs of a role and a framework.
    subscriptions: BTreeSet<(String, String)>,
    /// Each id, with what is free.
    agents: Vec<(String, Resources)>,
    total: Quantities,
    reserved: BTreeMap<String, Quantities>,
    held_plain: BTreeMap<String, Quantities>,
    /// Holdings and allocation counts, by the path of a node: `a`, `a/.`, or `a/./framework`.
    accounts: BTreeMap<String, (Quantities, u64)>,
}

fn is_plain(entry: &Entry) -> bool {
    entry.is_scalar() && entry.reserved_to().is_none()
}

impl Model {
    pub fn new(minimum: Minimum) -> Self {
        Self { minimum, ..Self::default() }
    }

    pub fn add(&mut self, step: &Step) {
        match step {
            Step::Role { name, weight, guarantees, limits } => {
                self.weights.insert(name.clone(), weight.unwrap_or(1.0));
                self.quotas.insert(name.clone(), (guarantees.clone(), limits.clone()));
            }
            Step::Framework { id, roles } => {
                self.subscriptions.extend(roles.iter().map(|role| (role.clone(), id.clone())));
            }
            Step::Agent { id, resources } => {
                let resources: Resources = parse(resources);
                self.total += &resources.quantities_where(Entry::is_scalar);
                for entry in resources.iter() {
                    if let Some(role) = entry.reserved_to() {
                        let sum = self.reserved.entry(role.to_string()).or_default();
                        sum.add_amount(&entry.name, entry.amount());
                    }
                }
                self.agents.push((id.clone(), resources));
            }
            Step::Cycle { .. } => {}
        }
    }

    /// Runs a cycle, unless its outcome is seen to depend on the order of the agents.
    pub fn cycle_in_any_order<T: PartialEq>(
        &mut self,
        rng: &mut Rng,
        outcome: impl Fn(&[Made]) -> T,
    ) -> Option<Vec<Made>> {
        let before = self.clone();
        let made = self.cycle(rng);
        let in_play = before.agents.iter().filter(|(_, free)| !free.is_empty()).count();
        let tries = if in_play > 1 { 16 } else { 0 };
        let agrees = |_| {
            let mut other = before.clone();
            outcome(&other.cycle(rng)) == outcome(&made) && other.accounts == self.accounts
        };
        (0..tries).all(agrees).then_some(made)
    }

    pub fn cycle(&mut self, rng: &mut Rng) -> Vec<Made> {
        let mut required = Quantities::NONE;
        self.quotas.keys().for_each(|role| required += &self.shortfall(role));
        let mut made: Vec<Made> = Vec::new();
        for is_first_stage in [true, false] {
            rng.shuffle(&mut self.agents);
            for agent in 0..self.agents.len() {
                if self.agents[agent].1.is_empty() {
                    continue;
                }
                for (role, framework) in self.sorted("") {
                    let candidate = self.candidate(&role, agent, is_first_stage, &required);
                    let Some((resources, guaranteed)) = candidate else { continue };
                    required -= &guaranteed;
                    self.charge(&role, &framework, agent, &resources);
                    let agent = self.agents[agent].0.clone();
                    let is_same = |earlier: &&mut Made| {
                        (&earlier.role, &earlier.framework, &earlier.agent)
                            == (&role, &framework, &agent)
                    };
                    match made.iter_mut().find(is_same) {
                        Some(earlier) => earlier.resources = earlier.resources.plus(&resources),
                        None => made.push(Made { framework, role, agent, resources }),
                    }
                }
            }
        }
        made
    }

    /// The offer, and the part of it that goes towards a guarantee.
    fn candidate(
        &self,
        role: &str,
        agent: usize,
        is_first_stage: bool,
        required: &Quantities,
    ) -> Option<(Resources, Quantities)> {
        let name: RoleName = parse(role);
        let usable = self.agents[agent].1.only(|entry| entry.is_usable_by(&name));
        let plain = usable.quantities_where(is_plain);
        let guaranteed = match is_first_stage {
            true => Some(plain.lesser(&self.shortfall(role))).filter(|part| !part.is_empty())?,
            false => Quantities::NONE,
        };
        let mut extra = plain.less(&guaranteed);
        let consumed = self.consumed(role).plus(&guaranteed);
        for (name, limit) in self.quotas[role].1.iter() {
            extra.set(name, extra.get(name).min(limit.less(consumed.get(name))));
        }
        let mut available = Quantities::NONE;
        self.agents.iter().for_each(|(_, free)| available += &free.quantities_where(is_plain));
        let given = guaranteed.plus(&extra.lesser(&available.less(required)));
        let given = given.iter().map(|(name, amount)| Entry::scalar(name, amount)).collect();
        let offer = usable.only(|entry| !is_plain(entry)).plus(&given);
        self.minimum.is_met_by(offer.sum()).then_some((offer, guaranteed))
    }

    fn charge(&mut self, role: &str, framework: &str, agent: usize, resources: &Resources) {
        self.agents[agent].1 = self.agents[agent].1.minus(resources).unwrap();
        *self.held_plain.entry(role.into()).or_default() += &resources.quantities_where(is_plain);
        let leaf = format!("{role}/./{framework}");
        for end in leaf.match_indices('/').map(|(at, _)| at).chain([leaf.len()]) {
            let (held, count) = self.accounts.entry(leaf[..end].into()).or_default();
            *held += &resources.quantities_where(Entry::is_scalar);
            *count += 1;
        }
    }

    /// The subscriptions whose paths start with `prefix`, depth first in DRF order.
    fn sorted(&self, prefix: &str) -> Vec<(String, String)> {
        let child = |(role, framework): &(String, String)| {
            let leaf = format!("{role}/./{framework}");
            Some(format!("{prefix}{}", leaf.strip_prefix(prefix)?.split('/').next()?))
        };
        let children: BTreeSet<_> = self.subscriptions.iter().filter_map(child).collect();
        let mut children: Vec<_> = children.into_iter().collect();
        children.sort_by_cached_key(|path| {
            let (held, count) = self.accounts.get(path).cloned().unwrap_or_default();
            let fractions = (self.total.iter())
                .map(|(name, total)| held.get(name).to_mesos_f64() / total.to_mesos_f64());
            let share = fractions.fold(0.0, f64::max) / self.weights.get(path).unwrap_or(&1.0);
            (share.to_bits(), count)
        });
        let below = |path: &String| match path.split_once("/./") {
            Some((role, framework)) => vec![(role.into(), framework.into())],
            None => self.sorted(&format!("{path}/")),
        };
        children.iter().flat_map(below).collect()
    }

    fn consumed(&self, role: &str) -> Quantities {
        let of = |sums: &BTreeMap<String, Quantities>| sums.get(role).cloned().unwrap_or_default();
        of(&self.reserved).plus(&of(&self.held_plain))
    }

    fn shortfall(&self, role: &str) -> Quantities {
        self.quotas[role].0.quantities().less(&self.consumed(role))
    }
}
