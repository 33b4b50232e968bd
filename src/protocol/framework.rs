//! Frameworks and their requests.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::schemas::patch_map;
use super::{Input, MinimumIn, Object, Text, TimeoutIn, Warnings, WriteMethod};
use crate::allocator::{
    ClusterState, Comparison, Constraint, Constraints, Framework, FrameworkId, FrameworkPatch,
    NewRequest, OfferSettings, OfferSettingsPatch, Patch, Period, Placement, Priority, Request,
    RequestName, Time,
};
use crate::limits;
use crate::resources::{Invalid, Minimum, Quantities, RoleName};

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"roles": ["eng/ml"], "lease": "30s"})))]
pub struct FrameworkIn {
    /// Needed to create a framework. Leaving a role rescinds its offers and keeps its tasks.
    #[serde(default)]
    #[schema(value_type = Option<Vec<RoleName>>)]
    roles: Patch<RoleList>,
    #[serde(default)]
    #[schema(value_type = Option<Text>)]
    name: Patch<Text>,
    /// Roles in which it wants nothing that it has not requested.
    #[serde(default)]
    #[schema(value_type = Option<Vec<RoleName>>)]
    suppressed_roles: Patch<RoleList>,
    /// Whether it takes revocable resources.
    #[serde(default)]
    #[schema(value_type = Option<bool>)]
    revocable: Patch<bool>,
    /// For the tasks of its unrequested offers, and of its requests that do not say.
    #[serde(default)]
    #[schema(value_type = Option<bool>)]
    preemptible: Patch<bool>,
    /// Silent for this long, it gets no offers. Never, by default.
    #[serde(default)]
    #[schema(value_type = Option<TimeoutIn>)]
    lease: Patch<TimeoutIn>,
    /// Silent for this long, it is deleted and its tasks are released. Never, by default.
    #[serde(default)]
    #[schema(value_type = Option<TimeoutIn>)]
    release_after: Patch<TimeoutIn>,
    /// The boot of the machine that all its processes run on. Once that machine's agent registers
    /// with another `boot_id`, the framework is deleted.
    #[serde(default)]
    #[schema(value_type = Option<Text>)]
    boot_id: Patch<Text>,
    /// `null` inherits from the role, or the policy. A PUT without it keeps it.
    #[serde(default)]
    #[schema(value_type = Option<MinimumIn>)]
    min_allocatable_resources: Patch<MinimumIn>,
    /// Alternatives, each a list of constraints that an agent must all meet. A PUT without it keeps it.
    #[serde(default)]
    #[schema(value_type = Option<Vec<Vec<ConstraintIn>>>)]
    constraints: Patch<ConstraintsIn>,
    /// A minimum and constraints for one role, which replace the framework's own. A PUT keeps those that it leaves out.
    #[serde(default)]
    #[schema(schema_with = patch_map::<RoleSettingsIn>)]
    role_settings: Patch<BTreeMap<RoleName, Option<Object<RoleSettingsIn>>>>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RoleSettingsIn {
    #[serde(default)]
    #[schema(value_type = Option<MinimumIn>)]
    min_allocatable_resources: Patch<MinimumIn>,
    #[serde(default)]
    #[schema(value_type = Option<Vec<Vec<ConstraintIn>>>)]
    constraints: Patch<ConstraintsIn>,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "Vec<RoleName>")]
pub struct RoleList(pub Vec<RoleName>);

#[derive(Deserialize)]
#[serde(try_from = "Vec<Vec<Object<ConstraintIn>>>")]
pub struct ConstraintsIn(pub Constraints);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"attribute": "rack", "op": "equals", "value": "r1"})))]
pub struct ConstraintIn {
    /// `hostname` counts as one.
    attribute: String,
    op: Comparison,
    value: Option<Text>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct FrameworkOut {
    pub id: FrameworkId,
    pub name: Option<String>,
    pub roles: Vec<RoleName>,
    pub suppressed_roles: BTreeSet<RoleName>,
    pub revocable: bool,
    pub preemptible: bool,
    pub lease: Option<Period>,
    pub release_after: Option<Period>,
    pub boot_id: Option<String>,
    #[serde(flatten)]
    pub settings: RoleSettingsOut,
    #[schema(value_type = BTreeMap<String, RoleSettingsOut>)]
    pub role_settings: BTreeMap<RoleName, RoleSettingsOut>,
    pub reachable: bool,
    pub allocated: Quantities,
    pub offered: Quantities,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RoleSettingsOut {
    pub min_allocatable_resources: Option<Minimum>,
    pub constraints: Option<Constraints>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RolesIn {
    /// All the framework's roles, by default.
    #[schema(value_type = Option<Vec<RoleName>>)]
    pub roles: Option<RoleList>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"role": "eng/ml", "alternatives": "cpus:4;mem:8GB", "count": 3})))]
pub struct RequestIn {
    /// May be left out if the framework has one role.
    role: Option<RoleName>,
    /// An offer holds exactly the first of these that fits anywhere.
    alternatives: MinimumIn,
    #[schema(minimum = 1, maximum = 1_000_000, default = 1)]
    count: Option<u32>,
    /// Alternatives, each a list of constraints that an agent must all meet. They hold as well as the framework's.
    #[schema(value_type = Option<Vec<Vec<ConstraintIn>>>)]
    constraints: Option<ConstraintsIn>,
    /// The policy's, by default.
    placement: Option<Placement>,
    /// How long its tasks run at most. An agent with a planned drain serves it only if they end in time.
    /// With one, it may also use what is kept for a claim that starts later than that.
    time_limit: Option<TimeoutIn>,
    /// Whether its tasks may be preempted. The framework's, by default.
    preemptible: Option<bool>,
    priority: Option<Priority>,
    /// All `count` offers are made together or none, and one `batch` must accept them all.
    gang: Option<bool>,
    /// For a gang: its agents share one value of this attribute.
    same_attribute: Option<Text>,
}

#[derive(Serialize, ToSchema)]
pub struct RequestOut {
    pub name: RequestName,
    role: RoleName,
    alternatives: Minimum,
    /// How many more offers it wants to accept. The request goes at zero.
    count: u32,
    /// How many of those are open now.
    offered: u32,
    constraints: Option<Constraints>,
    /// `null` follows the policy.
    placement: Option<Placement>,
    time_limit: Option<Period>,
    preemptible: bool,
    priority: Priority,
    gang: bool,
    same_attribute: Option<String>,
    /// Putting it again with another `count` or `placement` keeps it. A decline or an expiry restarts it.
    waiting_since: Time,
    /// When its first claim should start. `null` without a claim, or if there is no telling.
    estimated_start: Option<Time>,
}

/// A body with nothing in it.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl Input for FrameworkIn {
    const READ_ONLY: &[&str] = &["id", "reachable", "allocated", "offered"];
    /// Even a short one may have regular expressions to compile.
    const QUICK_BYTES: usize = 0;
}

impl Input for RequestIn {
    const READ_ONLY: &[&str] = &["name", "offered", "waiting_since", "estimated_start"];
    const QUICK_BYTES: usize = FrameworkIn::QUICK_BYTES;
}

impl Input for RoleSettingsIn {}
impl Input for ConstraintIn {}
impl Input for RolesIn {}
impl Input for Nothing {}

impl TryFrom<Vec<RoleName>> for RoleList {
    type Error = limits::Exceeded;

    fn try_from(roles: Vec<RoleName>) -> Result<Self, Self::Error> {
        limits::FRAMEWORK_ROLES.check(roles.len()).map(|()| Self(roles))
    }
}

impl TryFrom<Vec<Vec<Object<ConstraintIn>>>> for ConstraintsIn {
    type Error = Invalid;

    fn try_from(alternatives: Vec<Vec<Object<ConstraintIn>>>) -> Result<Self, Invalid> {
        // Before compiling any regular expression.
        limits::ALTERNATIVES.check(alternatives.len())?;
        alternatives.iter().try_for_each(|all| limits::CONSTRAINTS.check(all.len()))?;
        let one = |Object(one): Object<ConstraintIn>| {
            Constraint::new(one.attribute, one.op, one.value.map(|text| text.0))
        };
        let alternatives = alternatives.into_iter().map(|all| all.into_iter().map(one).collect());
        Constraints::new(alternatives.collect::<Result<_, _>>()?).map(Self)
    }
}

impl FrameworkIn {
    pub fn into_patch(self, method: WriteMethod, warnings: &mut Warnings) -> FrameworkPatch {
        let own = RoleSettingsIn {
            min_allocatable_resources: self.min_allocatable_resources,
            constraints: self.constraints,
        };
        FrameworkPatch {
            roles: method.field(self.roles, |roles| roles.0),
            name: method.field(self.name, |text| text.0),
            suppressed: method.field(self.suppressed_roles, |roles| roles.0),
            revocable: method.field(self.revocable, |revocable| revocable),
            preemptible: method.field(self.preemptible, |preemptible| preemptible),
            lease: method.field(self.lease, |lease| lease.0),
            release_after: method.field(self.release_after, |silence| silence.0),
            boot_id: method.field(self.boot_id, |text| text.0),
            // Or a scheduler that registers again would undo what an operator has set.
            settings: own.into_patch(warnings),
            role_settings: WriteMethod::Patch
                .map(self.role_settings, |Object(settings)| settings.into_patch(warnings)),
            mesos: None,
        }
    }
}

impl RoleSettingsIn {
    fn into_patch(self, warnings: &mut Warnings) -> OfferSettingsPatch {
        OfferSettingsPatch {
            minimum: self.min_allocatable_resources.map(|minimum| warnings.take(minimum.0)),
            constraints: self.constraints.map(|constraints| constraints.0),
        }
    }
}

impl FrameworkOut {
    pub fn of(framework: &Framework) -> Self {
        let spec = &framework.spec;
        let view = |settings: &OfferSettings| RoleSettingsOut {
            min_allocatable_resources: settings.minimum.clone(),
            constraints: settings.constraints.clone(),
        };
        Self {
            id: spec.id.clone(),
            name: spec.name.clone(),
            roles: spec.roles.clone(),
            suppressed_roles: spec.suppressed.clone(),
            revocable: spec.revocable,
            preemptible: spec.preemptible,
            lease: spec.lease,
            release_after: spec.release_after,
            boot_id: spec.boot_id.clone(),
            settings: view(&spec.settings),
            role_settings: spec
                .role_settings
                .iter()
                .map(|(role, settings)| (role.clone(), view(settings)))
                .collect(),
            reachable: framework.reachable,
            allocated: framework.usage.allocated.clone(),
            offered: framework.usage.offered(),
        }
    }
}

impl RequestIn {
    pub fn into_request(self, warnings: &mut Warnings) -> NewRequest {
        NewRequest {
            role: self.role,
            alternatives: warnings.take(self.alternatives.0),
            count: self.count.unwrap_or(1),
            constraints: self.constraints.map(|constraints| constraints.0),
            placement: self.placement,
            time_limit: self.time_limit.and_then(|limit| limit.0),
            preemptible: self.preemptible,
            priority: self.priority.unwrap_or_default(),
            gang: self.gang.unwrap_or_default(),
            same_attribute: self.same_attribute.map(|name| name.0),
        }
    }
}

impl RequestOut {
    pub fn of(state: &ClusterState, (name, request): (&RequestName, &Request)) -> Self {
        let spec = request.spec.clone();
        Self {
            name: name.clone(),
            role: spec.role,
            alternatives: spec.alternatives,
            count: spec.count,
            offered: request.offered,
            constraints: spec.constraints,
            placement: spec.placement,
            time_limit: spec.time_limit,
            preemptible: spec.terms.preemptible,
            priority: spec.terms.priority,
            gang: spec.terms.gang,
            same_attribute: spec.terms.same_attribute,
            waiting_since: spec.waiting_since,
            estimated_start: state.estimated_start((name, request)),
        }
    }
}
