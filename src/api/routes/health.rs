//! Health and metrics.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::reply::{Reply, off_thread, ok};
use crate::api::App;
use crate::api::problem::Problem;

#[derive(Serialize, ToSchema)]
struct HealthOut {
    #[schema(example = "ok")]
    status: &'static str,
}

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(healthz)).routes(routes!(readyz)).routes(routes!(metrics))
}

/// Is the process alive?
#[utoipa::path(get, path = "/healthz", tag = "Operations", responses((status = 200, body = HealthOut, description = "It is.")))]
async fn healthz() -> Reply {
    ok(HealthOut { status: "ok" })
}

/// Should it be sent requests?
#[utoipa::path(get, path = "/readyz", tag = "Operations", responses((status = 200, body = HealthOut, description = "It should.")))]
async fn readyz(State(app): State<App>) -> Reply {
    if *app.closing.borrow() {
        return Err(Problem::unavailable(
            "stopping",
            "the server is stopping: use another, or wait for its restart",
        ));
    }
    if !app.engine.is_leading() {
        return Err(Problem::unavailable("standby", "this server does not lead: use another"));
    }
    ok(HealthOut { status: "ok" })
}

/// Scrape metrics
#[utoipa::path(get, path = "/metrics", tag = "Operations",
    responses((status = 200, body = String, content_type = "text/plain", description = "Prometheus's text format.")))]
async fn metrics(State(app): State<App>) -> Reply {
    off_thread(move || {
        let books = app.engine.is_leading().then(|| app.engine.snapshot());
        let text = app.metrics.render(books.as_deref()).map_err(Problem::internal)?;
        Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
            .into_response())
    })
    .await
}
