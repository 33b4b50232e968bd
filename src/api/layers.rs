//! What happens around every request: an id, metrics, a log line, and the check on `Origin`.

use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::request_id::{MakeRequestUuid, PropagateRequestIdLayer, SetRequestIdLayer};
use tower_http::set_header::SetResponseHeaderLayer;

use super::App;
use super::problem::Problem;

/// Listed from the inside out.
pub fn wrap(router: Router<App>, app: &App) -> Router<App> {
    router
        .layer(middleware::from_fn_with_state(app.clone(), super::standby::send_to_leader))
        .layer(middleware::from_fn(refuse_foreign_writes))
        .layer(CatchPanicLayer::custom(|_| Problem::internal("a handler panicked").into_response()))
        .layer(middleware::from_fn_with_state(app.clone(), observe))
        .layer(SetResponseHeaderLayer::overriding(
            header::X_CONTENT_TYPE_OPTIONS,
            HeaderValue::from_static("nosniff"),
        ))
        .layer(PropagateRequestIdLayer::x_request_id())
        .layer(SetRequestIdLayer::x_request_id(MakeRequestUuid))
}

async fn observe(State(app): State<App>, request: Request, next: Next) -> Response {
    const USUAL: [Method; 6] =
        [Method::GET, Method::HEAD, Method::PUT, Method::PATCH, Method::POST, Method::DELETE];
    let (began, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map_or("other".into(), |path| path.as_str().replace("{*", "{"));
    let id = request.headers().get("x-request-id").cloned();
    let response = next.run(request).await;
    let (status, took) = (response.status(), began.elapsed());
    app.metrics.observe_request(
        if USUAL.contains(&method) { method.as_str() } else { "other" },
        &route,
        status.as_str(),
        took,
    );
    if status.is_server_error() && status != StatusCode::SERVICE_UNAVAILABLE {
        tracing::error!(?id, %method, path = ?uri.path(), status = status.as_u16(), ?took, "request failed");
    } else {
        tracing::debug!(?id, %method, path = ?uri.path(), status = status.as_u16(), ?took, "request");
    }
    response
}

/// Bodies are JSON whatever their type, so a form on any web page could post one. Browsers say
/// which page a request comes from, and only the console's own may write.
async fn refuse_foreign_writes(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let text_of = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_own = |origin: &str| {
        let authority = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        authority
            .zip(text_of(header::HOST))
            .is_some_and(|(authority, host)| authority.eq_ignore_ascii_case(host))
    };
    if request.method().is_safe() || text_of(header::ORIGIN).is_none_or(is_own) {
        return next.run(request).await;
    }
    let detail = "a web page from another origin may not write: use offerd's own console, or a client that sends no Origin";
    Problem::new(StatusCode::FORBIDDEN, "foreign_origin", detail).into_response()
}
