//! What all of Mesos's routes have in common: encodings, streams, errors and the master's address.

use std::convert::Infallible;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};

use crate::allocator::ClusterState;
use crate::http::{Inner, intake};
use crate::limits;
use crate::mesos::messages::{Address, MasterCapability, MasterCapabilityType, MasterInfo};
use crate::mesos::{Encoding, Message, VERSION};
use crate::protocol::Problem;

/// A larger body is read off the threads that serve requests.
const QUICK_BYTES: usize = 64 << 10;

/// On a reply: never close this connection for being idle.
#[derive(Clone, Copy)]
pub struct KeepOpen;

/// On a request: the server's end of its connection.
#[derive(Clone, Copy)]
pub struct LocalAddress(pub SocketAddr);

/// A message, and how to answer it.
pub struct Called<M> {
    /// Boxed, since it is large, and a handler's future would hold it several times over.
    pub message: Box<M>,
    pub reply_in: Encoding,
    pub is_large: bool,
}

impl<S: Sync, M: Message + 'static> FromRequest<S> for Called<M> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        const BOTH: &str = "application/json or application/x-protobuf";
        let headers = request.headers();
        let text = |name| headers.get(name).map(|it| it.to_str().unwrap_or("?"));
        let encoding = text(header::CONTENT_TYPE).and_then(Encoding::of_body);
        let reply_in = Encoding::of_reply(text(header::ACCEPT));
        let bytes = intake::receive(request, limits::BODY_BYTES).await?;
        let encoding = encoding.ok_or_else(|| {
            let detail = format!("Content-Type must be {BOTH}");
            Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "unreadable", detail)
        })?;
        let reply_in = reply_in.ok_or_else(|| {
            Problem::new(
                StatusCode::NOT_ACCEPTABLE,
                "unreadable",
                format!("Accept must allow {BOTH}"),
            )
        })?;
        let is_large = bytes.len() > QUICK_BYTES;
        let message = aside_if(is_large, move || encoding.decode(&bytes).map(Box::new)).await?;
        Ok(Self { message: message.map_err(invalid)?, reply_in, is_large })
    }
}

/// Does long work off the threads that serve requests.
pub async fn aside_if<T: Send + 'static>(
    is_long: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    match is_long {
        true => tokio::task::spawn_blocking(work).await.map_err(Problem::internal),
        false => Ok(work()),
    }
}

pub fn invalid(detail: impl Display) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "invalid", detail)
}

/// Each of `records` is sent as one chunk.
pub fn stream(
    encoding: Encoding,
    records: impl Stream<Item = impl Into<Bytes>> + Send + 'static,
) -> Response {
    let body = Body::from_stream(records.map(|record| Ok::<_, Infallible>(record.into())));
    // Or nginx holds the events back until its buffer is full.
    ([("content-type", encoding.media_type()), ("x-accel-buffering", "no")], body).into_response()
}

/// This server, at the address by which the client has reached it.
pub fn master_info(state: &ClusterState, headers: &HeaderMap, local: LocalAddress) -> MasterInfo {
    let (ip, port) = (local.0.ip().to_canonical(), local.0.port());
    let host = headers.get(header::HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    let hostname = Some(host.map_or(ip.to_string(), |host| host.host().into()));
    let ipv4 = if let IpAddr::V4(ip) = ip { ip } else { Ipv4Addr::UNSPECIFIED };
    let capabilities = [MasterCapabilityType::AGENT_DRAINING, MasterCapabilityType::QUOTA_V2];
    MasterInfo {
        id: Some(state.id().map(|id| id.to_string()).unwrap_or_default()),
        ip: Some(u32::from_le_bytes(ipv4.octets())),
        port: Some(port.into()),
        pid: Some(format!("master@{}", SocketAddr::new(ip, port))),
        hostname: hostname.clone(),
        version: Some(VERSION.into()),
        address: Some(Address { hostname, ip: Some(ip.to_string()), port: Some(port.into()) }),
        domain: None,
        capabilities: capabilities.map(|it| MasterCapability { r#type: it.field() }).into(),
    }
}

/// On Mesos's routes, turns a problem document into the reply that its clients expect.
pub(in crate::http) async fn speak_as_mesos(request: Request, next: impl Inner) -> Response {
    let is_mesos = super::is_route(request.uri().path());
    let mut response = next.run(request).await;
    let Some(problem) = is_mesos.then(|| response.extensions_mut().remove::<Problem>()).flatten()
    else {
        return response;
    };
    let (mut head, _) = response.into_parts();
    if head.status == StatusCode::UNPROCESSABLE_ENTITY {
        head.status = StatusCode::BAD_REQUEST;
    }
    let headers = &mut head.headers;
    headers.remove(header::CONTENT_LENGTH);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    if let Some(challenge) = headers.get_mut(header::WWW_AUTHENTICATE) {
        *challenge = HeaderValue::from_static("Basic realm=\"offerd\"");
    }
    // Clients put their own scheme in front.
    let location = headers.get(header::LOCATION).and_then(|url| url.to_str().ok());
    let location = location.and_then(|url| HeaderValue::from_str(&url[url.find("//")?..]).ok());
    if let Some(location) = location {
        headers.insert(header::LOCATION, location);
    }
    Response::from_parts(head, Body::from(problem.detail))
}
