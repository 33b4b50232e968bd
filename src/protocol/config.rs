//! Policy, roles, quotas and their history.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value as Json, json};
use utoipa::ToSchema;

use super::{
    DurationIn, Input, JobDefaultsIn, JobSettingsOut, MinimumIn, NameIn, Object, QuantitiesIn,
    TimeoutIn, TrialOut, WaitIn, Warnings, WriteMethod, job_settings_patch, timeout_text,
};
use crate::allocator::{
    ClusterState, Config, ConfigPart, Deserved, Fairness, Ground, Patch, Period, Placement, Policy,
    PolicyPatch, Quota, QuotaPatch, ReclaimPatch, Revision, Role, RolePatch, RoleSettings, Time,
    Version, Weight,
};
use crate::limits;
use crate::resources::{Bounds, Minimum, Name, Quantities, RoleName};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"min_allocatable_resources": "cpus:0.01;mem:32", "offer_timeout": "30s"})))]
pub struct PolicyIn {
    #[serde(default)]
    #[schema(value_type = Option<MinimumIn>)]
    min_allocatable_resources: Patch<MinimumIn>,
    #[serde(default, deserialize_with = "interval")]
    #[schema(value_type = Option<DurationIn>)]
    allocation_interval: Patch<Period>,
    #[serde(default)]
    #[schema(value_type = Option<TimeoutIn>)]
    offer_timeout: Patch<TimeoutIn>,
    #[serde(default)]
    #[schema(value_type = Option<Fairness>)]
    fairness: Patch<Fairness>,
    #[serde(default)]
    #[schema(value_type = Option<Placement>)]
    placement: Patch<Placement>,
    #[serde(default, deserialize_with = "names")]
    #[schema(value_type = Option<Vec<NameIn>>)]
    fair_sharing_excluded_resources: Patch<Vec<NameIn>>,
    #[serde(default)]
    #[schema(value_type = Option<TimeoutIn>)]
    usage_half_life: Patch<TimeoutIn>,
    #[serde(default)]
    #[schema(value_type = Option<bool>)]
    paused: Patch<bool>,
    #[serde(default)]
    #[schema(value_type = Option<WaitIn>)]
    claim_after: Patch<WaitIn>,
    #[serde(default, deserialize_with = "interval")]
    #[schema(value_type = Option<DurationIn>)]
    claim_timeout: Patch<Period>,
    /// Any of `guarantee`, `fair_share` and `priority`.
    #[serde(default, deserialize_with = "grounds")]
    #[schema(value_type = Option<Vec<Ground>>)]
    preemption: Patch<BTreeSet<Ground>>,
    #[serde(default)]
    #[schema(value_type = Option<DurationIn>)]
    preemption_grace: Patch<DurationIn>,
    #[serde(default)]
    #[schema(value_type = Option<DurationIn>)]
    min_run_time: Patch<DurationIn>,
}

#[derive(Serialize, ToSchema)]
pub struct PolicyOut {
    version: Version,
    /// The smallest offer worth making, where no role or framework sets its own.
    min_allocatable_resources: Minimum,
    /// The time between timed cycles. Changes start a cycle sooner.
    allocation_interval: Period,
    /// How long an offer may go unanswered, or `never`.
    #[schema(example = "2m")]
    offer_timeout: String,
    fairness: Fairness,
    placement: Placement,
    /// Names that count towards no share.
    fair_sharing_excluded_resources: BTreeSet<Name>,
    /// Past usage lowers a role's `effective_weight`, and fades by half in this time. With `never`, it does not count.
    #[schema(example = "7d")]
    usage_half_life: String,
    /// While paused, no cycle starts by itself.
    paused: bool,
    /// How long a request waits before it may claim a place, or `never`.
    #[schema(example = "5m")]
    claim_after: String,
    /// After this long, a claim with no start in sight is made afresh.
    claim_timeout: Period,
    /// The grounds on which a claim may preempt tasks.
    preemption: Vec<Ground>,
    /// How long a preempted task has to stop.
    preemption_grace: Period,
    /// No task is preempted before it has run for this long.
    min_run_time: Period,
    #[schema(required)]
    trial: Option<TrialOut>,
}

#[derive(Serialize, ToSchema)]
pub struct MinimumOut {
    version: Version,
    #[schema(example = "cpus:0.01;mem:32|disk:32")]
    text: String,
    alternatives: Minimum,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"weight": 2})))]
pub struct RoleIn {
    #[serde(default)]
    #[schema(value_type = Option<Weight>)]
    weight: Patch<Weight>,
    /// For this role and those below it. `null` inherits.
    #[serde(default)]
    #[schema(value_type = Option<MinimumIn>)]
    min_allocatable_resources: Patch<MinimumIn>,
    #[serde(default)]
    #[schema(value_type = Option<JobDefaultsIn>)]
    job_defaults: Patch<Object<JobDefaultsIn>>,
    /// The longest `time_limit` of a job, in this role and those below it. `null` inherits.
    #[serde(default)]
    #[schema(value_type = Option<TimeoutIn>)]
    max_time_limit: Patch<TimeoutIn>,
    /// Makes every task preemptible, in this role and those below it.
    #[serde(default)]
    #[schema(value_type = Option<bool>)]
    preemptible: Patch<bool>,
}

/// Quantities are over the role's subtree.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct RoleOut {
    pub name: RoleName,
    pub weight: Weight,
    /// The weight that counts: less than `weight` for a role that has used more than its part lately.
    pub effective_weight: f64,
    /// `null` inherits.
    pub min_allocatable_resources: Option<Minimum>,
    #[serde(flatten)]
    pub jobs: JobSettingsOut,
    pub preemptible: bool,
    /// The dominant share of the cluster, divided by the weight.
    pub share: f64,
    /// Its part of the cluster, given weights, quota and what every role holds and requests.
    pub deserved: Quantities,
    pub allocated: Quantities,
    pub offered: Quantities,
    pub reserved: Quantities,
    /// What counts against quota: tasks, open offers and reservations.
    pub consumed: Quantities,
    /// How many roles are directly under it.
    pub subroles: usize,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"guarantees": {"cpus": 4}, "limits": {"cpus": 8, "mem": "16GB"}})))]
pub struct QuotaIn {
    /// Kept free for the role's subtree until it is used.
    #[serde(default)]
    #[schema(value_type = Option<QuantitiesIn>)]
    guarantees: Patch<QuantitiesIn>,
    /// The most that the subtree may consume. An absent name has no limit; 0 is a limit.
    #[serde(default)]
    #[schema(value_type = Option<QuantitiesIn>)]
    limits: Patch<QuantitiesIn>,
    /// Lets preemptible work use the guarantee while the role does not.
    #[serde(default)]
    #[schema(value_type = Option<bool>)]
    lend: Patch<bool>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct QuotaOut {
    pub role: RoleName,
    pub guarantees: Bounds,
    pub limits: Bounds,
    pub lend: bool,
    /// The subtree's tasks, open offers and reservations.
    pub consumed: Quantities,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RevisionOut {
    pub version: Version,
    pub at: Time,
    /// The name of the token that was used, if any.
    pub author: Option<String>,
    pub reason: Option<String>,
    /// The parts that changed, as they were, in the shape of a change document.
    #[schema(value_type = Object, example = json!({"policy": {"paused": false}}))]
    pub before: Map<String, Json>,
    #[schema(value_type = Object, example = json!({"policy": {"paused": true}}))]
    pub after: Map<String, Json>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RollbackIn {
    pub to: Version,
}

impl Input for PolicyIn {
    const READ_ONLY: &[&str] = &["version", "trial"];
}

impl Input for RoleIn {
    const READ_ONLY: &[&str] = &[
        "name",
        "deserved",
        "effective_weight",
        "share",
        "allocated",
        "offered",
        "reserved",
        "consumed",
        "subroles",
    ];
}

impl Input for QuotaIn {
    const READ_ONLY: &[&str] = &["role", "consumed"];
}

impl Input for RollbackIn {}

fn interval<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Patch<Period>, D::Error> {
    match Patch::<DurationIn>::deserialize(deserializer)?.map(|duration| duration.0) {
        Patch::Set(Period::ZERO) => {
            Err(D::Error::custom("this cannot be 0: give a duration such as \"1s\""))
        }
        interval => Ok(interval),
    }
}

fn grounds<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Patch<BTreeSet<Ground>>, D::Error> {
    match Patch::<BTreeSet<Ground>>::deserialize(deserializer)? {
        Patch::Set(grounds) if grounds.contains(&Ground::TimeLimit) => Err(D::Error::custom(
            "time_limit is always on: name only guarantee, fair_share or priority",
        )),
        grounds => Ok(grounds),
    }
}

fn names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Patch<Vec<NameIn>>, D::Error> {
    let names = Patch::<Vec<NameIn>>::deserialize(deserializer)?;
    if let Patch::Set(names) = &names {
        limits::RESOURCE_NAMES.check(names.len()).map_err(D::Error::custom)?;
    }
    Ok(names)
}

impl PolicyIn {
    pub fn into_patch(self, method: WriteMethod, warnings: &mut Warnings) -> PolicyPatch {
        PolicyPatch {
            minimum: method
                .field(self.min_allocatable_resources, |minimum| warnings.take(minimum.0)),
            allocation_interval: method.field(self.allocation_interval, |interval| interval),
            offer_timeout: method.field(self.offer_timeout, |timeout| timeout.0),
            fairness: method.field(self.fairness, |fairness| fairness),
            placement: method.field(self.placement, |placement| placement),
            excluded: method.field(self.fair_sharing_excluded_resources, |names| {
                names.into_iter().map(|name| warnings.take(name.0)).collect()
            }),
            usage_half_life: method.field(self.usage_half_life, |half_life| half_life.0),
            paused: method.field(self.paused, |paused| paused),
            reclaim: ReclaimPatch {
                claim_after: method.field(self.claim_after, |wait| wait.0),
                claim_timeout: method.field(self.claim_timeout, |timeout| timeout),
                grounds: method.field(self.preemption, |grounds| grounds),
                grace: method.field(self.preemption_grace, |grace| grace.0),
                min_run_time: method.field(self.min_run_time, |time| time.0),
            },
        }
    }
}

impl RoleIn {
    pub fn into_patch(self, method: WriteMethod, warnings: &mut Warnings) -> RolePatch {
        RolePatch {
            weight: method.field(self.weight, |weight| weight),
            minimum: method
                .field(self.min_allocatable_resources, |minimum| warnings.take(minimum.0)),
            jobs: job_settings_patch(method, self.job_defaults, self.max_time_limit),
            preemptible: method.field(self.preemptible, |preemptible| preemptible),
        }
    }
}

impl QuotaIn {
    pub fn into_patch(self, method: WriteMethod, warnings: &mut Warnings) -> QuotaPatch {
        let mut bounds = |patch: Patch<QuantitiesIn>| {
            method.nested(patch.map(|amounts| warnings.take(amounts.0)))
        };
        QuotaPatch {
            guarantees: bounds(self.guarantees),
            limits: bounds(self.limits),
            lend: method.field(self.lend, |lend| lend),
        }
    }
}

impl PolicyOut {
    pub fn of(config: &Config) -> Self {
        Self { version: config.version, trial: TrialOut::of(config), ..Self::bare(&config.policy) }
    }

    fn bare(policy: &Policy) -> Self {
        Self {
            version: Version(0),
            trial: None,
            min_allocatable_resources: policy.minimum.clone(),
            allocation_interval: policy.allocation_interval,
            offer_timeout: timeout_text(policy.offer_timeout),
            fairness: policy.fairness,
            placement: policy.placement,
            fair_sharing_excluded_resources: policy.excluded.clone(),
            usage_half_life: timeout_text(policy.usage_half_life),
            paused: policy.paused,
            claim_after: timeout_text(policy.reclaim.claim_after),
            claim_timeout: policy.reclaim.claim_timeout,
            preemption: policy.reclaim.grounds.iter().rev().copied().collect(),
            preemption_grace: policy.reclaim.grace,
            min_run_time: policy.reclaim.min_run_time,
        }
    }
}

impl MinimumOut {
    pub fn of(version: Version, policy: &Policy) -> Self {
        Self { version, text: policy.minimum.to_string(), alternatives: policy.minimum.clone() }
    }
}

impl RoleOut {
    pub fn of(state: &ClusterState, role: &Role, deserved: &Deserved) -> Self {
        let key = state.role_tree().table.key(&role.name);
        let settings = role.settings.as_deref().cloned().unwrap_or_default();
        Self {
            name: role.name.clone(),
            weight: settings.weight,
            effective_weight: key.map_or(role.weight(), |key| state.effective_weight(key)),
            min_allocatable_resources: settings.minimum,
            jobs: JobSettingsOut::of(settings.jobs),
            preemptible: settings.preemptible,
            share: state.share_of(role),
            deserved: key.map(|key| deserved.by_subtree(key).clone()).unwrap_or_default(),
            allocated: role.subtree.usage.allocated.clone(),
            offered: role.subtree.usage.offered(),
            reserved: Quantities::clone(&role.reserved),
            consumed: state.quotas().consumed_by(role),
            subroles: role.children.len(),
        }
    }
}

impl QuotaOut {
    pub fn of(state: &ClusterState, role: &RoleName, quota: &Quota) -> Self {
        let consumed =
            state.role(role).map(|role| state.quotas().consumed_by(role)).unwrap_or_default();
        Self {
            role: role.clone(),
            guarantees: quota.guarantees.clone(),
            limits: quota.limits.clone(),
            lend: quota.lend,
            consumed,
        }
    }
}

impl RevisionOut {
    pub fn of(revision: &Revision) -> Self {
        let Revision { version, at, author, reason, before, after } = revision;
        let (before, after) = (changed_parts(before, after), changed_parts(after, before));
        Self {
            version: *version,
            at: *at,
            author: author.clone(),
            reason: reason.clone(),
            before,
            after,
        }
    }
}

/// `part` as a change document, with only the policy's fields that differ in `other_part`.
fn changed_parts(part: &ConfigPart, other_part: &ConfigPart) -> Map<String, Json> {
    let fields =
        |part: &ConfigPart| json!(part.policy.as_ref().map(|policy| PolicyOut::bare(policy)));
    let (mut policy, other) = (fields(part), fields(other_part));
    policy
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|name, value| other[name] != *value));
    let roles = part.roles.iter().map(|(name, settings)| {
        let other = other_part.roles.get(name).and_then(Option::as_ref);
        (name, settings.as_ref().map(|role| role_document(role, other)))
    });
    let quotas = part.quotas.iter().map(|(name, quota)| {
        let other = other_part.quotas.get(name).and_then(Option::as_deref);
        (name, quota.as_ref().map(|quota| quota_document(quota, other)))
    });
    let parts = [
        ("policy", policy),
        ("roles", json!(roles.collect::<BTreeMap<_, _>>())),
        ("quotas", json!(quotas.collect::<BTreeMap<_, _>>())),
    ];
    let is_filled = |part: &Json| part.as_object().is_some_and(|fields| !fields.is_empty());
    parts
        .into_iter()
        .filter(|(_, part)| is_filled(part))
        .map(|(name, part)| (name.into(), part))
        .collect()
}

/// Settings that few roles use are left out, unless it or `other` has them.
fn role_document(role: &RoleSettings, other: Option<&RoleSettings>) -> Json {
    let either = || std::iter::once(role).chain(other);
    let with_job_settings = either().any(|role| role.jobs != Default::default());
    let mut fields =
        if with_job_settings { json!(JobSettingsOut::of(role.jobs)) } else { json!({}) };
    fields["weight"] = json!(role.weight);
    fields["min_allocatable_resources"] = json!(role.minimum);
    if either().any(|role| role.preemptible) {
        fields["preemptible"] = json!(role.preemptible);
    }
    fields
}

fn quota_document(quota: &Quota, other: Option<&Quota>) -> Json {
    let mut fields = json!({"guarantees": quota.guarantees, "limits": quota.limits});
    if quota.lend || other.is_some_and(|other| other.lend) {
        fields["lend"] = json!(quota.lend);
    }
    fields
}
