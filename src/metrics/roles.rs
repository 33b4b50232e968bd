//! The metrics that have a series for each role.

use super::amounts::{series, usual_names};
use super::cluster::minimum_label;
use super::exposition::Exposition;
use super::scrapers::Listing;
use crate::allocator::{ClusterState, Usage};
use crate::resources::{Name, RoleName};

pub fn write(out: &mut Exposition, state: &ClusterState, roles: &[Listing]) {
    let usual = usual_names(state);
    holdings(out, state, roles, &usual);
    quotas(out, state, roles);
    minimums(out, state);
    counters(out, roles, &usual);
}

fn holdings(out: &mut Exposition, state: &ClusterState, roles: &[Listing], usual: &[Name]) {
    let write_usage = |out: &mut Exposition, role: &RoleName, usage: &Usage| {
        for (state, amounts) in [("allocated", &usage.allocated), ("offered", &usage.offered())] {
            for (name, amount) in series(usual, amounts) {
                out.sample(
                    &[("role", role.as_str()), ("resource", name), ("state", state)],
                    amount,
                );
            }
        }
    };
    out.family(
        "offerd_role_resources",
        "gauge",
        "Resources held under exactly this role, so that roles add up.",
    );
    let nothing = Usage::default();
    for Listing { name, role, .. } in roles {
        write_usage(out, name, role.map_or(&nothing, |role| &role.own().usage));
    }

    out.family(
        "offerd_subtree_resources",
        "gauge",
        "Resources held under a role that has subroles, theirs included.",
    );
    let live = roles.iter().filter_map(|listing| listing.role);
    for role in live.filter(|role| !role.children.is_empty()) {
        write_usage(out, &role.name, &role.subtree.usage);
    }

    out.family(
        "offerd_role_share",
        "gauge",
        "Dominant share of the role's subtree, divided by its weight.",
    );
    for Listing { name, role, .. } in roles {
        out.sample(&[("role", name.as_str())], role.map_or(0.0, |role| state.share_of(role)));
    }
}

fn quotas(out: &mut Exposition, state: &ClusterState, roles: &[Listing]) {
    out.family(
        "offerd_quota",
        "gauge",
        "Guarantees, limits, and what the subtree consumes of them, open offers included.",
    );
    for role in roles.iter().filter_map(|listing| listing.role) {
        let Some(quota) = &role.quota else { continue };
        let mut sample = |kind, name: &str, amount| {
            out.sample(&[("role", role.name.as_str()), ("resource", name), ("kind", kind)], amount);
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
        series(&named, &state.quotas().consumed_by(role))
            .for_each(|(name, amount)| sample("consumed", name, amount));
    }
}

fn minimums(out: &mut Exposition, state: &ClusterState) {
    out.family(
        "offerd_role_minimum_info",
        "gauge",
        "Always 1. The label has the minimum of a role that sets its own, as text.",
    );
    for (role, settings) in &state.config().roles {
        let Some(minimum) = &settings.minimum else { continue };
        out.sample(&[("role", role.as_str()), ("minimum", &minimum_label(minimum))], 1);
    }
}

fn counters(out: &mut Exposition, roles: &[Listing], usual: &[Name]) {
    let roles = || roles.iter().map(|role| (("role", role.name.as_str()), &role.counters));
    out.family("offerd_offers_total", "counter", "Offers made.");
    roles().for_each(|(role, counters)| out.sample(&[role], counters.offers));

    out.family("offerd_tasks_launched_total", "counter", "Tasks launched from offers.");
    roles().for_each(|(role, counters)| out.sample(&[role], counters.tasks_launched));

    out.family("offerd_offer_outcomes_total", "counter", "Offers that have ended, by how.");
    for (role, counters) in roles() {
        for (outcome, count) in
            ["accepted", "declined", "expired", "rescinded"].into_iter().zip(counters.outcomes)
        {
            out.sample(&[role, ("outcome", outcome)], count);
        }
    }
    out.family(
        "offerd_too_small_offers_total",
        "counter",
        "Declined or expired offers in which none of the role's tasks of the last day would fit.",
    );
    roles().for_each(|(role, counters)| out.sample(&[role], counters.too_small));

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
    let scalars: Vec<_> = usual.iter().filter(|name| **name != Name::PORTS).cloned().collect();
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
