//! The metrics of the policy and of the cluster as a whole.

use super::amounts::{series, usual_names};
use super::exposition::Exposition;
use crate::allocator::{ClusterState, Mode, Reason, RunReason, Time};
use crate::resources::{Amount, Minimum, Name};

/// A minimum may be far longer than a label should be.
const LONGEST_LABEL: usize = 256;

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

pub fn write(out: &mut Exposition, state: &ClusterState, now: Time) {
    // A resource that is promised keeps its series, at zero, after its last agent has gone.
    let mut names = usual_names(state);
    let known = state.totals().total.plus(&state.role_tree().guarantee_sums.promised_below);
    let others: Vec<_> = known.names().filter(|name| !names.contains(name)).cloned().collect();
    names.extend(others);

    policy(out, state, now);
    resources(out, state, &names);
    guarantees(out, state, &names);
    counts(out, state);
    ended_tasks(out, state);
    offer_sizes(out, state);
}

pub(super) fn minimum_label(minimum: &Minimum) -> String {
    let mut text = minimum.text();
    if text.len() > LONGEST_LABEL {
        text.replace_range(text.floor_char_boundary(LONGEST_LABEL).., "…");
    }
    text
}

fn policy(out: &mut Exposition, state: &ClusterState, now: Time) {
    let config = state.config();
    out.family("offerd_policy_version", "gauge", "Version of the policy, roles and quotas.")
        .sample(&[], config.version);
    let left = config.trial.map(|trial| trial.revert_at.since(now).duration());
    out.family(
        "offerd_trial_seconds_left",
        "gauge",
        "Until a trial is rolled back. 0 without one.",
    )
    .sample(&[], left.unwrap_or_default().as_secs_f64());
    out.family(
        "offerd_policy_info",
        "gauge",
        "Always 1. The label has the policy's minimum as text.",
    )
    .sample(&[("minimum", &minimum_label(&config.policy.minimum))], 1);
    out.family(
        "offerd_min_allocatable_resources",
        "gauge",
        "The policy's minimum offer, by alternative.",
    );
    for (index, alternative) in config.policy.minimum.alternatives().iter().enumerate() {
        for (name, amount) in alternative.iter() {
            out.sample(&[("alternative", &index.to_string()), ("resource", name.as_str())], amount);
        }
    }
}

fn resources(out: &mut Exposition, state: &ClusterState, names: &[Name]) {
    let totals = state.totals();
    out.family(
        "offerd_cluster_resources",
        "gauge",
        "Resources of all agents. mem and disk are MiB.",
    );
    for (state, amounts) in [
        ("allocated", &totals.usage.allocated),
        ("offered", &totals.usage.offered()),
        ("available", &totals.available()),
    ] {
        series(names, amounts)
            .for_each(|(name, amount)| out.sample(&[("resource", name), ("state", state)], amount));
    }

    out.family(
        "offerd_withheld_resources",
        "gauge",
        "Resources that the last cycle left free, by reason.",
    );
    let latest = state.cycles().newest_first().next();
    for (reason, label) in WITHHOLDING_REASONS {
        let amounts =
            latest.and_then(|report| report.withheld.get(&reason)).cloned().unwrap_or_default();
        series(names, &amounts).for_each(|(name, amount)| {
            out.sample(&[("resource", name), ("reason", label)], amount)
        });
    }
}

/// What guarantees ask of the cluster, and what it has to meet them with.
fn guarantees(out: &mut Exposition, state: &ClusterState, names: &[Name]) {
    for (family, help, amounts) in [
        (
            "offerd_cluster_guarantees",
            "The sum of all guarantees. Those within a role's own count once.",
            &*state.role_tree().guarantee_sums.promised_below,
        ),
        (
            "offerd_cluster_capacity",
            "What can back a guarantee: not revocable, on active and reachable agents.",
            &state.totals().capacity,
        ),
        (
            "offerd_cluster_headroom",
            "The part of the capacity that is free and not reserved.",
            &state.totals().headroom,
        ),
    ] {
        out.family(family, "gauge", help);
        series(names, amounts).for_each(|(name, amount)| out.sample(&[("resource", name)], amount));
    }
}

fn counts(out: &mut Exposition, state: &ClusterState) {
    let mut agents = [("active", 0), ("inactive", 0), ("draining", 0), ("unreachable", 0)];
    for agent in state.agents_unordered() {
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
    out.family(
        "offerd_overdue_agents",
        "gauge",
        "Agents that have tasks after their drain's deadline.",
    )
    .sample(&[], state.agents_unordered().filter(|agent| agent.is_overdue()).count());
    out.family("offerd_frameworks", "gauge", "Frameworks.").sample(&[], state.framework_count());
    out.family("offerd_tasks", "gauge", "Tasks, lost ones included.")
        .sample(&[], state.task_count());
    out.family("offerd_open_offers", "gauge", "Offers that wait for an answer.")
        .sample(&[], state.offer_count());
}

fn ended_tasks(out: &mut Exposition, state: &ClusterState) {
    use RunReason::*;
    out.family("offerd_tasks_ended_total", "counter", "Tasks whose commands have ended, by how.")
        .sample(&[("phase", "succeeded"), ("reason", "")], state.runs_ended(None));
    let failed = [Exited, Signalled, CannotStart, OutOfMemory, TimeLimit, HostRestarted, AgentLost];
    for (phase, reasons) in [("failed", &failed[..]), ("stopped", &[Cancelled, Preempted, Drained])]
    {
        for reason in reasons {
            let labels = [("phase", phase), ("reason", &reason.to_string())];
            out.sample(&labels, state.runs_ended(Some(*reason)));
        }
    }
}

fn offer_sizes(out: &mut Exposition, state: &ClusterState) {
    out.family(
        "offerd_offer_size",
        "histogram",
        "Size of offers made, by whether quota chopped them.",
    );
    for (name, chopped, histogram) in state.offer_sizes().iter() {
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
