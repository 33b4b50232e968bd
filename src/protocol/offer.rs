//! Offers, and the answers to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::values::DiskIn;
use super::{
    CommandIn, DurationIn, Input, LabelsIn, Object, OfferIdIn, OperandIn, Problem, RequestIn,
    SelectionIn, TaskOut, TermsOut, TimeoutIn, Warnings,
};
use crate::allocator::{
    Accept, AgentId, Chopped, ClusterState, CommandSource, DEFAULT_REFUSAL, Decline, Error,
    FrameworkId, Launch, Offer, OfferId, Operation, Period, RequestName, RunSpec, TaskId, Time,
};
use crate::limits;
use crate::resources::{Name, Quantities, Resources, RoleName};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct OfferOut {
    pub id: OfferId,
    pub framework: FrameworkId,
    pub role: RoleName,
    pub agent: AgentId,
    pub hostname: String,
    pub attributes: BTreeMap<String, String>,
    pub resources: Resources,
    pub quantities: Quantities,
    /// What quota cut from it.
    pub chopped: Chopped,
    /// The request that it answers, if any.
    pub request: Option<RequestName>,
    #[serde(flatten)]
    pub terms: TermsOut,
    pub created_at: Time,
    /// By the `offer_timeout` now in force. `null` is never.
    pub expires_at: Option<Time>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({
    "offers": ["1a2e5c1f4d0-0000000002a"],
    "operations": [{"type": "launch", "tasks": [{"id": "web-1", "resources": "cpus:1;mem:512;ports:1"}]}],
})))]
pub struct AcceptIn {
    /// They must share one agent and one role.
    offers: Vec<OfferIdIn>,
    /// Applied in order, all or none. With none, this is a decline.
    #[schema(value_type = Option<Vec<OperationIn>>)]
    operations: Option<Vec<Object<OperationIn>>>,
    /// How long not to be offered what is left over: 5 seconds by default.
    refuse_for: Option<DurationIn>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclineIn {
    offers: Vec<OfferIdIn>,
    /// How long not to be offered these resources again: 5 seconds by default.
    refuse_for: Option<DurationIn>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"operations": [{"type": "reserve", "resources": "cpus(eng):2;mem(eng):4GB"}]})))]
pub struct OperationsIn {
    #[schema(value_type = Vec<OperationIn>)]
    pub operations: Vec<Object<OperationIn>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OperationIn {
    #[serde(rename = "type")]
    kind: OperationKind,
    /// For `launch`.
    #[schema(value_type = Option<Vec<LaunchIn>>)]
    tasks: Option<Vec<Object<LaunchIn>>>,
    /// For `reserve` and `create`, as they will be. For `unreserve` and `destroy`, as they are.
    #[schema(value_type = Option<OperandIn>)]
    resources: Option<SelectionIn>,
    /// For `grow_volume` and `shrink_volume`.
    #[schema(value_type = Option<OperandIn>)]
    volume: Option<SelectionIn>,
    /// For `grow_volume`: disk to add, as resources or as a number of MiB.
    #[schema(value_type = Option<serde_json::Value>)]
    addition: Option<DiskIn>,
    /// For `shrink_volume`: disk to take off, likewise.
    #[schema(value_type = Option<serde_json::Value>)]
    subtract: Option<DiskIn>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OperationKind {
    Launch,
    Reserve,
    Unreserve,
    Create,
    Destroy,
    GrowVolume,
    ShrinkVolume,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LaunchIn {
    id: TaskId,
    /// An entry that names no reservation takes reserved resources first, and `ports:2` takes any
    /// two. Volumes and disks with a source are taken only when named. `cpus(*):1` takes only
    /// unreserved resources. `gpus` and `ports` are whole.
    #[schema(value_type = OperandIn)]
    resources: SelectionIn,
    labels: Option<LabelsIn>,
    /// Has the agent run it, if it shows `runs_tasks`. Without it, the framework starts the work.
    command: Option<CommandIn>,
    /// How long it may run: that of its offers by default, and at most that.
    time_limit: Option<TimeoutIn>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AcceptOut {
    pub tasks: Vec<TaskOut>,
}

/// Carried out in this order, in one commit. Each entry succeeds or fails by itself.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BatchIn {
    #[schema(value_type = Option<Vec<AcceptIn>>)]
    pub accept: Option<Vec<Object<AcceptIn>>>,
    #[schema(value_type = Option<Vec<DeclineIn>>)]
    pub decline: Option<Vec<Object<DeclineIn>>>,
    pub release: Option<Vec<TaskId>>,
    /// From a name to a request, or to `null` to delete it. Those that come first are the older.
    #[serde(default)]
    #[schema(schema_with = super::schemas::patch_map::<RequestIn>)]
    pub requests: Option<IndexMap<RequestName, Option<Object<RequestIn>>>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BatchOut {
    pub accept: Vec<EntryOut>,
    pub decline: Vec<EntryOut>,
    pub release: Vec<EntryOut>,
    #[schema(value_type = BTreeMap<String, EntryOut>)]
    pub requests: BTreeMap<RequestName, EntryOut>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct EntryOut {
    /// What the call would have answered by itself.
    #[schema(example = 200)]
    pub status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    /// For an accept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tasks: Option<Vec<TaskOut>>,
}

impl Input for AcceptIn {}
impl Input for DeclineIn {}
impl Input for OperationsIn {}
impl Input for OperationIn {}
impl Input for LaunchIn {}
impl Input for BatchIn {}

impl OfferOut {
    pub fn of(state: &ClusterState, offer: &Offer) -> Self {
        let (leaf, agent) = (state.leaf_at(offer.leaf), &state.agent_at(offer.agent).spec);
        Self {
            id: offer.id,
            framework: state.framework_at(leaf.framework).id().clone(),
            role: state.role_at(leaf.role).name.clone(),
            agent: agent.id.clone(),
            hostname: agent.hostname.clone(),
            attributes: agent.attributes.clone(),
            resources: offer.resources.clone(),
            quantities: offer.resources.sum().clone(),
            chopped: offer.chopped.as_deref().cloned().unwrap_or_default(),
            request: offer.request.as_ref().map(|request| request.name.clone()),
            terms: TermsOut {
                preemptible: offer.terms.preemptible || state.role_tree().is_preemptible(leaf.role),
                ..TermsOut::of(&offer.terms)
            },
            created_at: offer.created_at,
            expires_at: state.expiry_of(offer),
        }
    }
}

fn answer(
    offers: Vec<OfferIdIn>,
    refuse_for: Option<DurationIn>,
) -> Result<(Vec<OfferId>, Period), Error> {
    limits::BATCH_ENTRIES
        .check(offers.len())
        .map_err(|detail| Error::over_limit(detail).within("offers"))?;
    Ok((
        offers.into_iter().map(|id| id.0).collect(),
        refuse_for.map_or(DEFAULT_REFUSAL, |duration| duration.0),
    ))
}

impl AcceptIn {
    pub fn into_accept(self, warnings: &mut Warnings) -> Result<Accept, Error> {
        let (offers, refuse_for) = answer(self.offers, self.refuse_for)?;
        Ok(Accept {
            offers,
            operations: operations(self.operations.unwrap_or_default(), warnings)?,
            refuse_for,
        })
    }
}

impl DeclineIn {
    pub fn into_decline(self) -> Result<Decline, Error> {
        let (offers, refuse_for) = answer(self.offers, self.refuse_for)?;
        Ok(Decline { offers, refuse_for })
    }
}

pub fn operations(
    list: Vec<Object<OperationIn>>,
    warnings: &mut Warnings,
) -> Result<Vec<Operation>, Error> {
    limits::OPERATIONS
        .check(list.len())
        .map_err(|detail| Error::over_limit(detail).within("operations"))?;
    let convert = |(index, Object(operation)): (usize, Object<OperationIn>)| {
        operation
            .into_operation(warnings)
            .map_err(|error| error.within(format!("operations[{index}]")))
    };
    list.into_iter().enumerate().map(convert).collect()
}

impl OperationIn {
    fn into_operation(mut self, warnings: &mut Warnings) -> Result<Operation, Error> {
        let mut operand = |field, given: &mut Option<SelectionIn>| {
            needed(field, given).map(|read| warnings.take(read.0))
        };
        let operation = match self.kind {
            OperationKind::Reserve => {
                Operation::Reserve(operand("resources", &mut self.resources)?)
            }
            OperationKind::Unreserve => {
                Operation::Unreserve(operand("resources", &mut self.resources)?)
            }
            OperationKind::Create => Operation::Create(operand("resources", &mut self.resources)?),
            OperationKind::Destroy => {
                Operation::Destroy(operand("resources", &mut self.resources)?)
            }
            OperationKind::GrowVolume => Operation::GrowVolume {
                volume: operand("volume", &mut self.volume)?,
                addition: needed("addition", &mut self.addition)?.0,
            },
            OperationKind::ShrinkVolume => Operation::ShrinkVolume {
                volume: operand("volume", &mut self.volume)?,
                subtract: needed("subtract", &mut self.subtract)?.0.sum().get(&Name::DISK),
            },
            OperationKind::Launch => {
                let tasks = needed("tasks", &mut self.tasks)?.into_iter();
                Operation::Launch(tasks.map(|Object(task)| task.into_launch(warnings)).collect())
            }
        };
        let unused = [
            ("tasks", self.tasks.is_some()),
            ("resources", self.resources.is_some()),
            ("volume", self.volume.is_some()),
            ("addition", self.addition.is_some()),
            ("subtract", self.subtract.is_some()),
        ];
        match unused.into_iter().find(|(_, is_given)| *is_given) {
            Some((field, _)) => {
                Err(Error::invalid(field, "this type of operation has no use for it: leave it out"))
            }
            None => Ok(operation),
        }
    }
}

impl LaunchIn {
    fn into_launch(self, warnings: &mut Warnings) -> Launch {
        let run = |CommandIn(command)| RunSpec {
            command: CommandSource::Own(Arc::new(command)),
            part: Default::default(),
        };
        Launch {
            id: self.id,
            resources: warnings.take(self.resources.0),
            labels: self.labels.map(|labels| labels.0).unwrap_or_default(),
            time_limit: self.time_limit.and_then(|limit| limit.0),
            run: self.command.map(run),
        }
    }
}

fn needed<T>(field: &str, given: &mut Option<T>) -> Result<T, Error> {
    given.take().ok_or_else(|| Error::invalid(field, "this type of operation needs it"))
}
