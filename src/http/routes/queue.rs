//! Who waits, and who holds what, across frameworks.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::str::FromStr;

use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::reply::{Reply, off_thread, ok};
use crate::allocator::{
    Agent, AgentId, ClaimId, ClusterState, Framework, FrameworkId, LeafKey, PlacedClaim,
    RequestName, Usage,
};
use crate::http::App;
use crate::http::access::Authenticated;
use crate::http::extract::Query;
use crate::insight::WhyWaiting;
use crate::protocol::{
    ClaimOut, HolderOut, Page, QueuedRequestOut, RequestOut, WaitingOut, paged_query,
};
use crate::resources::{Invalid, RoleName};

paged_query!(RequestQuery {
    framework: Option<FrameworkId>,
    role: Option<RoleName>,
    /// Whether `role` takes in the roles below it.
    subroles: Option<bool>,
});

paged_query!(HolderQuery {
    framework: Option<FrameworkId>,
    role: Option<RoleName>,
    /// Whether `role` takes in the roles below it.
    subroles: Option<bool>,
    /// Only what is held on this agent.
    agent: Option<AgentId>,
});

/// A cursor: `framework/name`. A framework's id cannot hold a slash.
pub struct InFramework<T>(pub FrameworkId, pub T);

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(list_queue))
        .routes(routes!(list_claims))
        .routes(routes!(list_holders))
}

/// List all the requests that wait
///
/// A reply explains only so many, and the more agents there are the fewer. The rest have the code
/// `queued`: ask for smaller pages.
#[utoipa::path(get, path = "/v1/requests", tag = "Cluster", params(RequestQuery),
    responses((status = 200, body = Page<QueuedRequestOut>, description = "Requests, by framework and then name.")))]
async fn list_queue(
    State(app): State<App>,
    client: Authenticated,
    Query(query): Query<RequestQuery>,
) -> Reply {
    let (size, cursor) = query.paging::<InFramework<RequestName>>()?;
    let (state, now, caller) = (app.engine.snapshot(), app.engine.now(), client.caller);
    off_thread(move || {
        let requests =
            frameworks(&state, &query.framework, &cursor).flat_map(|(framework, after)| {
                framework
                    .requests
                    .range((after, Bound::Unbounded))
                    .map(move |named| (framework, named))
            });
        let requests = requests.filter(|(framework, (_, request))| {
            let role = &request.spec.role;
            has_role(role, &query.role, query.subroles) && caller.sees_in(framework, role)
        });
        let mut why = WhyWaiting::new(&state, now);
        let views = requests.map(|(framework, (name, request))| {
            let (id, jobs) = (framework.id(), state.jobs());
            let job = jobs.queue(id, name).and_then(|queue| jobs.first_in(queue));
            QueuedRequestOut {
                framework: id.clone(),
                request: RequestOut::of(&state, (name, request)),
                job: job.map(|job| job.id().clone()),
                waiting: WaitingOut::of(why.of_request(id, name)),
            }
        });
        ok(size.of(views, |view| view, |it| format!("{}/{}", it.framework, it.request.name)))
    })
    .await
}

/// List the claims
#[utoipa::path(get, path = "/v1/claims", tag = "Cluster", params(RequestQuery),
    responses((status = 200, body = Page<ClaimOut>, description = "Claims, oldest first.")))]
async fn list_claims(
    State(app): State<App>,
    client: Authenticated,
    Query(query): Query<RequestQuery>,
) -> Reply {
    let (size, cursor) = query.paging::<ClaimId>()?;
    let (state, caller) = (app.engine.snapshot(), client.caller);
    off_thread(move || {
        let is_wanted = |placed: &&PlacedClaim| {
            let framework = state.framework_at(state.leaf_at(placed.leaf).framework);
            Some(placed.claim.id) > cursor
                && query.framework.as_ref().is_none_or(|id| id == framework.id())
                && has_role(&placed.role, &query.role, query.subroles)
                && caller.sees_in(framework, &placed.role)
        };
        let mut claims: Vec<_> = state.claims().filter(is_wanted).collect();
        claims.sort_by_key(|placed| placed.claim.id);
        let view = |placed: &PlacedClaim| (placed.claim.id, ClaimOut::of(&state, placed, &caller));
        let Page { items, next } = size.of(claims.into_iter(), view, |(id, _)| *id);
        ok(Page { items: items.into_iter().map(|(_, claim)| claim).collect(), next })
    })
    .await
}

/// List who holds what
///
/// On an agent, a shared volume counts for each task that holds it.
#[utoipa::path(get, path = "/v1/holders", tag = "Cluster", params(HolderQuery),
    responses((status = 200, body = Page<HolderOut>, description = "Those with tasks or offers, by framework and then role.")))]
async fn list_holders(
    State(app): State<App>,
    client: Authenticated,
    Query(query): Query<HolderQuery>,
) -> Reply {
    let (size, cursor) = query.paging::<InFramework<RoleName>>()?;
    let (state, caller) = (app.engine.snapshot(), client.caller);
    off_thread(move || {
        let on_agent = query.agent.as_ref().map(|id| {
            state.agent(id).map(|agent| usage_by_leaf(&state, agent)).unwrap_or_default()
        });
        let leaves =
            frameworks(&state, &query.framework, &cursor).flat_map(|(framework, after)| {
                let later =
                    move |role: &RoleName| !matches!(&after, Bound::Excluded(last) if role <= last);
                framework
                    .leaves
                    .iter()
                    .filter(move |(role, _)| later(role))
                    .map(move |it| (framework, it))
            });
        let holders = leaves.filter_map(|(framework, (role, leaf))| {
            let usage = match &on_agent {
                Some(by_leaf) => by_leaf.get(leaf)?,
                None => &state.leaf_at(*leaf).usage,
            };
            let holds_any = usage.held != *usage.claimed;
            let is_wanted = has_role(role, &query.role, query.subroles) && holds_any;
            (is_wanted && caller.sees_in(framework, role)).then(|| HolderOut {
                framework: framework.id().clone(),
                role: role.clone(),
                allocated: usage.allocated.clone(),
                offered: usage.offered(),
            })
        });
        ok(size.of(holders, |holder| holder, |it| format!("{}/{}", it.framework, it.role)))
    })
    .await
}

pub fn has_role(role: &RoleName, wanted: &Option<RoleName>, subroles: Option<bool>) -> bool {
    wanted.as_ref().is_none_or(|top| role == top || subroles == Some(true) && role.is_within(top))
}

/// The frameworks from the cursor on, or `only` one, each with where to start within it.
fn frameworks<'a, T: Clone>(
    state: &'a ClusterState,
    only: &'a Option<FrameworkId>,
    cursor: &'a Option<InFramework<T>>,
) -> impl Iterator<Item = (&'a Framework, Bound<T>)> {
    let first = cursor.as_ref().map(|cursor| &cursor.0).max(only.as_ref());
    let wanted = |it: &&Framework| only.as_ref().is_none_or(|id| it.id() == id);
    state.owners_from(first.cloned()).take_while(wanted).map(|framework| {
        let within = cursor.as_ref().filter(|cursor| cursor.0 == *framework.id());
        (framework, within.map_or(Bound::Unbounded, |cursor| Bound::Excluded(cursor.1.clone())))
    })
}

fn usage_by_leaf(state: &ClusterState, agent: &Agent) -> BTreeMap<LeafKey, Usage> {
    let mut by_leaf = BTreeMap::<_, Usage>::new();
    for (leaf, task) in agent.tasks.iter().filter_map(|held| Some((held.place?.1, &held.task))) {
        let usage = by_leaf.entry(leaf).or_default();
        usage.held += task.resources.sum();
        usage.allocated += task.resources.sum();
    }
    for offer in state.offers_on(agent) {
        by_leaf.entry(offer.leaf).or_default().held += offer.resources.sum();
    }
    by_leaf
}

impl<T: FromStr<Err = Invalid>> FromStr for InFramework<T> {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let unusable = || Invalid("this is no cursor: use the \"next\" of the page before".into());
        let (framework, name) = text.split_once('/').ok_or_else(unusable)?;
        Ok(Self(framework.parse()?, name.parse()?))
    }
}
