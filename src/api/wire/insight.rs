//! Explanations, previews and advice.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{ChangeIn, ReportOut, Warnings};
use crate::allocator::{AgentId, Error, FrameworkId, Reason, Version};
use crate::insight::{Cause, Cure, Explanation, Finding, FindingCode, Preview, Shift, Subject};
use crate::resources::{Quantities, RoleName};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ExplainQuery {
    framework: Option<FrameworkId>,
    /// This role and those below it.
    role: Option<RoleName>,
    agent: Option<AgentId>,
}

#[derive(Serialize, ToSchema)]
pub struct ExplanationOut {
    summary: String,
    /// Weightiest first: by the number of agents on which each is the deciding one.
    reasons: Vec<ReasonOut>,
}

#[derive(Serialize, ToSchema)]
pub struct ReasonOut {
    code: Reason,
    /// How many agents it applies to. An agent may count under several reasons.
    agents: usize,
    /// Summed over those agents. No amount is under two reasons.
    quantities: Quantities,
    /// Those most responsible, at most ten.
    roles: Vec<RoleName>,
    frameworks: Vec<FrameworkId>,
    message: String,
    remedy: String,
}

#[derive(Serialize, ToSchema)]
pub struct PreviewOut {
    /// The version that it was tried on. Send it as `If-Match` to apply just what was previewed.
    version: Version,
    before: ReportOut,
    after: ReportOut,
    /// The roles whose offers would differ.
    #[schema(value_type = BTreeMap<String, ShiftOut>)]
    roles: BTreeMap<RoleName, ShiftOut>,
    warnings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ShiftOut {
    /// How much more the role would be offered.
    gains: Quantities,
    /// How much less.
    loses: Quantities,
}

#[derive(Serialize, ToSchema)]
pub struct AdviceOut {
    /// The version that the changes are meant for.
    version: Version,
    items: Vec<FindingOut>,
}

#[derive(Serialize, ToSchema)]
pub struct FindingOut {
    code: FindingCode,
    observed: String,
    meaning: String,
    remedy: String,
    /// Those that it is about, at most ten.
    roles: Vec<RoleName>,
    frameworks: Vec<FrameworkId>,
    /// Where configuration can help: a body for `/v1/preview` and `/v1/changes` that cures it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<ChangeIn>)]
    change: Option<Cure>,
}

impl ExplainQuery {
    pub fn into_subject(self) -> Result<Subject, Error> {
        match self {
            Self { framework: None, role: None, agent: None } => Err(Error::invalid(
                "framework",
                "say what to explain, with ?framework=, ?role= or ?agent=",
            )),
            Self { framework, role, agent } => Ok(Subject { framework, role, agent }),
        }
    }
}

impl ExplanationOut {
    pub fn of(Explanation { summary, reasons }: Explanation) -> Self {
        let reason = |Cause { code, agents, quantities, roles, frameworks, message, remedy }| {
            ReasonOut { code, agents, quantities, roles, frameworks, message, remedy }
        };
        Self { summary, reasons: reasons.into_iter().map(reason).collect() }
    }
}

impl PreviewOut {
    pub fn of(preview: Preview, mut warnings: Warnings) -> Self {
        warnings.extend(preview.warnings);
        let shift = |(role, Shift { gains, loses })| (role, ShiftOut { gains, loses });
        Self {
            version: preview.version,
            before: ReportOut::of(&preview.before),
            after: ReportOut::of(&preview.after),
            roles: preview.shifts.into_iter().map(shift).collect(),
            warnings: warnings.0,
        }
    }
}

impl AdviceOut {
    pub fn of(version: Version, findings: Vec<Finding>) -> Self {
        let item = |Finding { code, observed, meaning, remedy, roles, frameworks, change }| {
            FindingOut { code, observed, meaning, remedy, roles, frameworks, change }
        };
        Self { version, items: findings.into_iter().map(item).collect() }
    }
}
