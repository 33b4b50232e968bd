//! A framework's requests for offers of a shape.

use std::ops::Bound;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::frameworks::FrameworkPath;
use super::reply::{Reply, deleted, ok, tagged, written};
use crate::allocator::{
    ClusterState, DeleteRequest, Error, FrameworkId, PutRequest, RequestName, Target, why_never,
};
use crate::http::App;
use crate::http::extract::{Body, Path, Query};
use crate::http::writing::Conditional;
use crate::limits;
use crate::protocol::{Page, PageQuery, RequestIn, RequestOut, Warnings};

type RequestPath = Path<(FrameworkId, RequestName)>;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_requests)).routes(routes!(
        get_request,
        put_request,
        delete_request
    ))
}

/// List a framework's requests
#[utoipa::path(get, path = "/v1/frameworks/{id}/requests", tag = "Frameworks", params(("id" = FrameworkId, Path), PageQuery),
    responses((status = 200, body = Page<RequestOut>, description = "Requests, by name.")))]
async fn list_requests(
    State(app): State<App>,
    Path((id,)): FrameworkPath,
    Query(query): Query<PageQuery>,
) -> Reply {
    let (state, (size, cursor)) = (app.engine.snapshot(), query.paging::<RequestName>()?);
    let requests = state
        .framework(&id)?
        .requests
        .range((cursor.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
    ok(size.of(
        requests,
        |(name, request)| RequestOut::of(&state, (name, request)),
        |request| request.name.clone(),
    ))
}

/// Read a request
#[utoipa::path(get, path = "/v1/frameworks/{id}/requests/{name}", tag = "Frameworks", params(("id" = FrameworkId, Path), ("name" = RequestName, Path)),
    responses((status = 200, body = RequestOut, description = "The request.")))]
async fn get_request(State(app): State<App>, Path((id, name)): RequestPath) -> Reply {
    let state = app.engine.snapshot();
    let request = view(&state, &id, &name)?;
    tagged(Target::Request(id, name).tag(&state), Json(request))
}

/// Ask for offers of a shape
///
/// They come in the framework's fair turn, under quota, even while the role is suppressed, and no
/// minimum applies to them. Accepting one uses up one count. This clears the role's filters.
#[utoipa::path(put, path = "/v1/frameworks/{id}/requests/{name}", tag = "Frameworks",
    params(("id" = FrameworkId, Path), ("name" = RequestName, Path)), request_body = RequestIn,
    responses((status = 200, body = RequestOut, description = "Replaced."), (status = 201, body = RequestOut, description = "Created.")))]
async fn put_request(
    State(app): State<App>,
    Path((id, name)): RequestPath,
    Conditional(context): Conditional,
    Body(input): Body<RequestIn>,
) -> Reply {
    let mut warnings = Warnings::default();
    let request = input.into_request(&mut warnings);
    let put = PutRequest { framework: id.clone(), name: name.clone(), request };
    let (applied, state) = app.engine.submit_and_read(put, context).await?;
    let request = view(&state, &id, &name)?;
    let tag = Target::Request(id.clone(), name.clone()).tag(&state);
    warnings.extend(never_met(state, id, vec![name]).await);
    written(applied, warnings, tag, request)
}

/// A warning for each of the first few of the named requests that could never be met. That may take a
/// look at every agent, so it is not the writer's job.
pub async fn never_met(
    state: Arc<ClusterState>,
    id: FrameworkId,
    names: Vec<RequestName>,
) -> Vec<String> {
    let warn = move |name: RequestName| {
        let request = state.framework(&id).ok()?.request(&name).ok()?;
        let constraints = state.leaf_at(request.leaf).settings.constraints.as_ref();
        let why = why_never(&state, &request.spec, constraints)?;
        Some(format!("Request \"{name}\" cannot be met as things are. {why}"))
    };
    let warnings = move || names.into_iter().take(limits::WARNINGS).filter_map(warn).collect();
    tokio::task::spawn_blocking(warnings).await.unwrap_or_default()
}

/// Withdraw a request
///
/// Offers that were already made for it stay open.
#[utoipa::path(delete, path = "/v1/frameworks/{id}/requests/{name}", tag = "Frameworks", params(("id" = FrameworkId, Path), ("name" = RequestName, Path)),
    responses((status = 204, description = "Withdrawn.")))]
async fn delete_request(
    State(app): State<App>,
    Path((framework, name)): RequestPath,
    Conditional(context): Conditional,
) -> Reply {
    app.engine.submit(DeleteRequest { framework, name }, context).await?;
    deleted()
}

fn view(state: &ClusterState, id: &FrameworkId, name: &RequestName) -> Result<RequestOut, Error> {
    Ok(RequestOut::of(state, (name, state.framework(id)?.request(name)?)))
}
