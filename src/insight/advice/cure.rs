//! The change document that a finding carries: the few patches that advice ever makes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::allocator::{Framework, FrameworkId, Period};
use crate::insight::audience::Origin;
use crate::resources::{Amount, Minimum, Name, RoleName};

/// Serialises as a body for `POST /v1/changes`.
#[derive(Debug, Default, Serialize)]
pub struct Cure {
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    policy: Option<Settings>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    roles: BTreeMap<RoleName, Settings>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    quotas: BTreeMap<RoleName, Guarantees>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    frameworks: BTreeMap<FrameworkId, Settings>,
}

/// A patch to the policy, a role or a framework.
#[derive(Debug, Default, Serialize)]
struct Settings {
    #[serde(skip_serializing_if = "Option::is_none")]
    min_allocatable_resources: Option<Minimum>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offer_timeout: Option<Period>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suppressed_roles: Option<BTreeSet<RoleName>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    role_settings: BTreeMap<RoleName, Settings>,
}

#[derive(Debug, Default, Serialize)]
struct Guarantees {
    /// `None` removes one.
    guarantees: BTreeMap<Name, Option<Amount>>,
}

impl Cure {
    /// `purpose` becomes the reason in the history.
    pub(super) fn to(purpose: &str) -> Self {
        Self { reason: format!("Advice: {purpose}"), ..Self::default() }
    }

    pub(super) fn set_minimum(&mut self, level: &Origin, minimum: Minimum) {
        let settings = match level {
            Origin::Policy => self.policy.get_or_insert_default(),
            Origin::Role(role) => self.roles.entry(role.clone()).or_default(),
            Origin::Framework(id) => self.frameworks.entry(id.clone()).or_default(),
            Origin::FrameworkRole(id, role) => {
                let framework = self.frameworks.entry(id.clone()).or_default();
                framework.role_settings.entry(role.clone()).or_default()
            }
        };
        settings.min_allocatable_resources = Some(minimum);
    }

    pub(super) fn set_offer_timeout(&mut self, timeout: Period) {
        self.policy.get_or_insert_default().offer_timeout = Some(timeout);
    }

    pub(super) fn set_guarantee(&mut self, role: &RoleName, name: &Name, amount: Amount) {
        let guarantees = &mut self.quotas.entry(role.clone()).or_default().guarantees;
        guarantees.insert(name.clone(), Some(amount).filter(|amount| !amount.is_zero()));
    }

    /// Keeps the roles that are suppressed already, since a patch replaces the list whole.
    pub(super) fn suppress(&mut self, framework: &Framework, roles: &[RoleName]) {
        let all = framework.spec.suppressed.iter().chain(roles).cloned().collect();
        self.frameworks.entry(framework.id().clone()).or_default().suppressed_roles = Some(all);
    }
}
