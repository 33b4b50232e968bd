//! What happens around every request: an id, metrics, a log line, and the checks on its caller.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;

use super::access::{self, Admission, OwnUser};
use super::intake::Intake;
use super::mesos::speak_as_mesos;
use super::origin::refuse_foreign_write;
use super::standby::send_to_leader;
use super::{App, Inner};
use crate::protocol::Problem;

static CLUSTER: HeaderName = HeaderName::from_static("offerd-cluster");
static REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// The terms on which clients are served.
#[derive(Clone)]
pub struct Access {
    pub admission: Admission,
    pub own_user: OwnUser,
    pub client_timeout: Duration,
}

struct Gate {
    app: App,
    access: Access,
    intake: Arc<Intake>,
}

pub fn wrap(router: Router<App>, app: &App, access: &Access) -> Router<App> {
    let gate = Gate {
        app: app.clone(),
        access: access.clone(),
        intake: Intake::new(access.client_timeout),
    };
    router.layer(middleware::from_fn_with_state(Arc::new(gate), around))
}

/// The steps, from the inside out. They are one layer, because for each request every layer copies
/// all those inside it, which cost more than serving a small call.
async fn around(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let (gate, app) = (&*gate, &gate.app);
    let routed = |request| next.run(request);
    let counted = |request| app.unsent.count_reply(request, routed);
    let admitted = |request| admit(gate, request, counted);
    // Before admission, which reads state that only the leader has.
    let led = |request| send_to_leader(app, request, admitted);
    let caught = |request| catch_panic(led(request));
    let translated = |request| speak_as_mesos(request, caught);
    let mut response = observe(app, request, translated).await;
    let nosniff = HeaderValue::from_static("nosniff");
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, nosniff);
    response
}

async fn catch_panic(reply: impl Future<Output = Response>) -> Response {
    let reply = AssertUnwindSafe(reply).catch_unwind().await;
    reply.unwrap_or_else(|_| Problem::internal("a handler panicked").into_response())
}

async fn observe(app: &App, request: Request, next: impl Inner) -> Response {
    const USUAL: [Method; 6] =
        [Method::GET, Method::HEAD, Method::PUT, Method::PATCH, Method::POST, Method::DELETE];
    let (began, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let id = request.headers().get(&REQUEST_ID).cloned().unwrap_or_else(new_request_id);
    let mut response = next.run(request).await;
    let (status, took) = (response.status(), began.elapsed());
    app.metrics.observe_request(
        if USUAL.contains(&method) { method.as_str() } else { "other" },
        &route.map_or("other".into(), |path| path.as_str().replace("{*", "{")),
        status.as_str(),
        took,
    );
    let is_refusal =
        [StatusCode::SERVICE_UNAVAILABLE, StatusCode::NOT_IMPLEMENTED].contains(&status);
    if status.is_server_error() && !is_refusal {
        tracing::error!(?id, %method, path = ?uri.path(), status = status.as_u16(), ?took, "request failed");
    } else {
        tracing::debug!(?id, %method, path = ?uri.path(), status = status.as_u16(), ?took, "request");
    }
    response.headers_mut().insert(&REQUEST_ID, id);
    response
}

/// It only has to be found in a log, so it need not be hard to guess.
fn new_request_id() -> HeaderValue {
    fastrand::u64(..).into()
}

async fn admit(gate: &Gate, request: Request, next: impl Inner) -> Response {
    let (mut head, body) = request.into_parts();
    let (has_body, share) = (!body.is_end_stream(), gate.intake.share());
    let id = gate.app.engine.snapshot().id().filter(|_| head.uri.path().starts_with("/v1/"));
    let id = id.and_then(|id| HeaderValue::try_from(id.to_string()).ok());
    let admitted = async {
        check_cluster(&head, id.as_ref())?;
        refuse_foreign_write(&head)?;
        access::admit(&gate.access, &gate.app, &mut head).await?;
        head.extensions.insert(share.clone());
        Ok::<_, Problem>(next.run(Request::from_parts(head, body)).await)
    };
    let mut response = admitted.await.into_response();
    response.headers_mut().extend(id.map(|id| (CLUSTER.clone(), id)));
    // An unread body may end the connection. Unless told so, the client would use it again.
    if has_body && !share.is_received() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

/// A client that names the cluster it has been talking to is served by no other.
fn check_cluster(request: &Parts, id: Option<&HeaderValue>) -> Result<(), Problem> {
    let Some((expected, id)) = request.headers.get(&CLUSTER).zip(id).filter(|(a, b)| a != b) else {
        return Ok(());
    };
    let detail = format!(
        "this server has the cluster {id:?}, not {expected:?}: start it on the store of that \
         cluster, or restart this client to use this one"
    );
    Err(Problem::new(StatusCode::CONFLICT, "wrong_cluster", detail))
}

pub fn too_many_connections(most: usize) -> Response {
    let detail = format!("the limit is {most} connections: close one, or try again");
    Problem::unavailable("limit_exceeded", detail).into_response()
}
