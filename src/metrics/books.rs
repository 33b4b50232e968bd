//! The metrics that are read from a snapshot of the books.

use super::exposition::Exposition;
use crate::allocator::{Allocator, Mode, Reason, Role};
use crate::resources::{Amount, Name, Quantities};

const WITHHOLDING_REASONS: [(Reason, &str); 9] = [
    (Reason::NoDemand, "no_demand"),
    (Reason::Suppressed, "suppressed"),
    (Reason::AgentInactive, "agent_inactive"),
    (Reason::Constraints, "constraints"),
    (Reason::ReservedElsewhere, "reserved_elsewhere"),
    (Reason::QuotaLimit, "quota_limit"),
    (Reason::QuotaHeadroom, "quota_headroom"),
    (Reason::BelowMinimum, "below_minimum"),
    (Reason::Filtered, "filtered"),
];

struct Scrape<'a> {
    books: &'a Allocator,
    roles: Vec<&'a Role>,
    /// The well-known names in use, which get a series even at zero.
    usual: Vec<Name>,
    out: Exposition,
}

pub fn render(books: &Allocator) -> String {
    let others = [Name::DISK, Name::GPUS, Name::PORTS]
        .into_iter()
        .filter(|name| books.totals().total.has(name));
    let usual = [Name::CPUS, Name::MEM].into_iter().chain(others).collect();
    let mut scrape =
        Scrape { books, roles: books.roles(None).collect(), usual, out: Exposition::default() };
    scrape.policy();
    scrape.cluster();
    scrape.offer_sizes();
    scrape.role_gauges();
    scrape.role_counters();
    scrape.out.finish()
}

/// The usual names, zero or not, and then any other that is not zero.
fn series<'a>(
    usual: &'a [Name],
    amounts: &'a Quantities,
) -> impl Iterator<Item = (&'a str, Amount)> {
    let others = amounts.iter().filter(|(name, _)| !usual.contains(name));
    usual
        .iter()
        .map(|name| (name, amounts.get(name)))
        .chain(others)
        .map(|(name, amount)| (name.as_str(), amount))
}

impl Scrape<'_> {
    fn policy(&mut self) {
        let config = self.books.config();
        let out = &mut self.out;
        out.family("offerd_policy_version", "gauge", "Version of the policy, roles and quotas.")
            .sample(&[], config.version);
        out.family(
            "offerd_min_allocatable_resources",
            "gauge",
            "The policy's minimum offer, by alternative.",
        );
        for (index, alternative) in config.policy.minimum.alternatives().iter().enumerate() {
            for (name, amount) in alternative.iter() {
                out.sample(
                    &[("alternative", &index.to_string()), ("resource", name.as_str())],
                    amount,
                );
            }
        }
    }

    fn cluster(&mut self) {
        let (books, out) = (self.books, &mut self.out);
        let totals = books.totals();
        let custom = totals.total.names().filter(|name| name.slot().is_none());
        let names: Vec<_> = self.usual.iter().chain(custom).cloned().collect();
        out.family(
            "offerd_cluster_resources",
            "gauge",
            "Resources of all agents. mem and disk are MiB.",
        );
        for (state, amounts) in [
            ("allocated", &totals.usage.allocated),
            ("offered", &totals.usage.offered),
            ("available", &totals.available),
        ] {
            series(&names, amounts).for_each(|(name, amount)| {
                out.sample(&[("resource", name), ("state", state)], amount)
            });
        }

        out.family(
            "offerd_withheld_resources",
            "gauge",
            "Resources that the last cycle left free, by reason.",
        );
        let latest = books.cycles().newest_first().next();
        for (reason, label) in WITHHOLDING_REASONS {
            let amounts =
                latest.and_then(|report| report.withheld.get(&reason)).cloned().unwrap_or_default();
            series(&names, &amounts).for_each(|(name, amount)| {
                out.sample(&[("resource", name), ("reason", label)], amount)
            });
        }

        let mut agents = [("active", 0), ("inactive", 0), ("draining", 0), ("unreachable", 0)];
        for agent in books.agents_unordered() {
            let state = match agent.spec.mode {
                _ if !agent.reachable => 3,
                Mode::Active => 0,
                Mode::Inactive => 1,
                Mode::Draining => 2,
            };
            agents[state].1 += 1;
        }
        out.family(
            "offerd_agents",
            "gauge",
            "Agents, by mode, or unreachable if their lease has lapsed.",
        );
        agents.into_iter().for_each(|(state, count)| out.sample(&[("state", state)], count));
        out.family("offerd_frameworks", "gauge", "Frameworks.")
            .sample(&[], books.framework_count());
        out.family("offerd_tasks", "gauge", "Tasks, lost ones included.")
            .sample(&[], books.task_count());
        out.family("offerd_open_offers", "gauge", "Offers that wait for an answer.")
            .sample(&[], books.offer_count());
    }

    fn offer_sizes(&mut self) {
        let out = self.out.family(
            "offerd_offer_size",
            "histogram",
            "Size of offers made, by whether quota chopped them.",
        );
        for (name, chopped, histogram) in self.books.offer_sizes().iter() {
            let labels =
                [("resource", name.as_str()), ("chopped", if chopped { "true" } else { "false" })];
            let bounds = histogram.bounds.iter().map(Amount::to_string).chain(["+Inf".into()]);
            let mut count = 0;
            for (bound, in_bucket) in bounds.zip(&histogram.counts) {
                count += in_bucket;
                out.suffixed("_bucket", &[labels[0], labels[1], ("le", &bound)], count);
            }
            out.suffixed("_sum", &labels, histogram.sum);
            out.suffixed("_count", &labels, count);
        }
    }

    fn role_gauges(&mut self) {
        let out = &mut self.out;
        out.family(
            "offerd_role_resources",
            "gauge",
            "Resources held under exactly this role, so that roles add up.",
        );
        for role in &self.roles {
            for (state, amounts) in
                [("allocated", &role.own.usage.allocated), ("offered", &role.own.usage.offered)]
            {
                for (name, amount) in series(&self.usual, amounts) {
                    out.sample(
                        &[("role", role.name.as_str()), ("resource", name), ("state", state)],
                        amount,
                    );
                }
            }
        }
        out.family(
            "offerd_role_share",
            "gauge",
            "Dominant share of the role's subtree, divided by its weight.",
        );
        self.roles.iter().for_each(|role| {
            out.sample(&[("role", role.name.as_str())], self.books.share_of(role))
        });

        out.family(
            "offerd_quota",
            "gauge",
            "Guarantees, limits, and what the subtree consumes of them, open offers included.",
        );
        for role in &self.roles {
            let Some(quota) = &role.quota else { continue };
            let mut sample = |kind, name: &str, amount| {
                out.sample(
                    &[("role", role.name.as_str()), ("resource", name), ("kind", kind)],
                    amount,
                );
            };
            quota
                .guarantees
                .iter()
                .for_each(|(name, amount)| sample("guarantee", name.as_str(), amount));
            quota.limits.iter().for_each(|(name, amount)| sample("limit", name.as_str(), amount));
            let mut named: Vec<_> = quota
                .guarantees
                .iter()
                .chain(quota.limits.iter())
                .map(|(name, _)| name.clone())
                .collect();
            named.sort();
            named.dedup();
            series(&named, &self.books.consumed_by(role))
                .for_each(|(name, amount)| sample("consumed", name, amount));
        }
    }

    fn role_counters(&mut self) {
        let out = &mut self.out;
        let roles = || self.roles.iter().map(|role| (("role", role.name.as_str()), &role.counters));
        out.family("offerd_offers_total", "counter", "Offers made.");
        roles().for_each(|(role, counters)| out.sample(&[role], counters.offers));

        out.family("offerd_offer_outcomes_total", "counter", "Offers that have ended, by how.");
        for (role, counters) in roles() {
            for (outcome, count) in
                ["accepted", "declined", "expired", "rescinded"].into_iter().zip(counters.outcomes)
            {
                out.sample(&[role, ("outcome", outcome)], count);
            }
        }
        out.family("offerd_chopped_offers_total", "counter", "Offers that quota made smaller.");
        for (role, counters) in roles() {
            out.sample(&[role, ("reason", "quota_limit")], counters.chopped_by_limit);
            out.sample(&[role, ("reason", "quota_headroom")], counters.chopped_by_headroom);
        }
        out.family(
            "offerd_chopped_resources_total",
            "counter",
            "Resources that quota cut from offers.",
        );
        let scalars: Vec<_> =
            self.usual.iter().filter(|name| **name != Name::PORTS).cloned().collect();
        for (role, counters) in roles() {
            let chopped = &counters.chopped;
            for (reason, amounts) in
                [("quota_limit", &chopped.quota_limit), ("quota_headroom", &chopped.quota_headroom)]
            {
                series(&scalars, amounts).for_each(|(name, amount)| {
                    out.sample(&[role, ("reason", reason), ("resource", name)], amount)
                });
            }
        }
        out.family(
            "offerd_lopsided_offers_total",
            "counter",
            "Unrequested offers with cpus but no mem, or mem but no cpus.",
        );
        for (role, counters) in roles() {
            for (lacks, [whole, chopped]) in ["cpus", "mem"].into_iter().zip(counters.lopsided) {
                out.sample(&[role, ("lacks", lacks), ("chopped", "false")], whole);
                out.sample(&[role, ("lacks", lacks), ("chopped", "true")], chopped);
            }
        }
    }
}
