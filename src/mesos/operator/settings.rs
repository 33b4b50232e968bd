//! Roles, weights, quotas, and the policy as a master's flags.

use std::collections::BTreeMap;

use super::View;
use crate::allocator::{FrameworkId, Period, Role, RoleSettings, Weight};
use crate::mesos::messages::master::{self, QuotaConfig, QuotaInfo, QuotaStatus, WeightInfo};
use crate::mesos::messages::{Id, Resource, Scalar, ValueType};
use crate::resources::{Amount, Bounds, Name, Quantities};

/// The resources that Mesos always reports.
pub static USUAL: [Name; 4] = [Name::CPUS, Name::MEM, Name::DISK, Name::GPUS];

impl<'a> View<'a> {
    pub(super) fn roles(&self) -> impl Iterator<Item = &'a Role> {
        self.state.roles(None).filter(|role| self.caller.sees_role(&role.name))
    }

    pub(super) fn role(&self, role: &Role) -> master::Role {
        master::Role {
            name: Some(role.name.to_string()),
            weight: Some(role.weight()),
            frameworks: self.frameworks_in(role).filter_map(Id::of).collect(),
            resources: usually_held(role).iter().map(scalar_resource).collect(),
        }
    }

    pub(super) fn frameworks_in(&self, role: &Role) -> impl Iterator<Item = &'a FrameworkId> {
        let frameworks = role.leaves.iter().map(|leaf| self.state.leaf_at(*leaf).framework);
        let frameworks = frameworks.map(|key| self.state.framework_at(key));
        frameworks.filter(|it| !it.spec.is_deleted && self.caller.sees(it)).map(|it| it.id())
    }

    /// Not those of roles that have only other settings.
    pub(super) fn weights(&self) -> Vec<WeightInfo> {
        let is_set =
            |it: &RoleSettings| it.weight != Weight::default() || *it == RoleSettings::default();
        let roles = self.state.config().roles.iter();
        roles
            .filter(|(role, settings)| self.caller.sees_role(role) && is_set(settings))
            .map(|(role, it)| WeightInfo {
                role: Some(role.to_string()),
                weight: Some(it.weight.get()),
            })
            .collect()
    }

    pub(super) fn quotas(&self) -> QuotaStatus {
        let mut status = QuotaStatus::default();
        for (role, quota) in
            self.state.config().quotas.iter().filter(|it| self.caller.sees_role(it.0))
        {
            let role = Some(role.to_string());
            let guarantee = quota.guarantees.iter().map(scalar_resource).collect();
            status.infos.push(QuotaInfo { role: role.clone(), principal: None, guarantee });
            let (guarantees, limits) = (scalars(&quota.guarantees), scalars(&quota.limits));
            status.configs.push(QuotaConfig { role, guarantees, limits });
        }
        status
    }

    /// The settings that a master has too, as it would write them.
    pub(super) fn flags(&self) -> BTreeMap<&'static str, String> {
        let policy = &self.state.config().policy;
        let duration = |period: Period| format!("{}secs", period.duration().as_secs_f64());
        let has_minimum = !policy.minimum.alternatives().is_empty();
        let excluded = Vec::from_iter(policy.excluded.iter().map(Name::as_str)).join(",");
        let flags = [
            ("allocation_interval", Some(duration(policy.allocation_interval))),
            ("fair_sharing_excluded_resource_names", (!excluded.is_empty()).then_some(excluded)),
            ("framework_sorter", Some("drf".into())),
            (
                "min_allocatable_resources",
                Some(if has_minimum { policy.minimum.text() } else { String::new() }),
            ),
            ("offer_timeout", policy.offer_timeout.map(duration)),
            ("port", Some(self.server.info.port().to_string())),
            ("role_sorter", Some("drf".into())),
        ];
        flags.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// Offered or in use, in the subtree.
pub fn usually_held(role: &Role) -> Quantities {
    role.subtree.usage.held.only(|name| USUAL.contains(name))
}

pub fn scalars(bounds: &Bounds) -> BTreeMap<String, Scalar> {
    bounds
        .iter()
        .map(|(name, it)| (name.to_string(), Scalar { value: Some(it.to_f64()) }))
        .collect()
}

fn scalar_resource((name, amount): (&Name, Amount)) -> Resource {
    Resource {
        name: Some(name.to_string()),
        r#type: ValueType::SCALAR.field(),
        scalar: Some(Scalar { value: Some(amount.to_f64()) }),
        ..Resource::default()
    }
}
