//! Reading bodies, paths, queries and headers, with problems that name what is at fault.

use std::str::FromStr;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::request::Parts;
use axum::http::{Method, header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::intake;
use super::problem::Problem;
use super::wire::{self, Input, Text};
use crate::allocator::{Context, Error, Version};
use crate::limits::Limit;
use crate::resources::Invalid;

/// A JSON object, whatever `Content-Type` says. An empty POST counts as `{}`.
pub struct Body<T>(pub T);

/// The path's parameters, in order.
pub struct Path<T>(pub T);

/// A query, in which unknown parameters are refused.
pub struct Query<T>(pub T);

/// Who writes and on what terms: `?force`, `?reason` and `If-Match`.
pub struct Writing(pub Context);

/// The name of the caller's token, which [`super::auth`] puts in the request's extensions.
#[derive(Clone)]
pub struct Author(pub String);

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct WriteQuery {
    /// Make the change even if it is one of those that get 409 for being risky.
    force: Option<bool>,
    /// Why, for the history.
    #[param(value_type = Option<String>)]
    reason: Option<Text>,
}

impl<S: Sync, T: Input + Send + 'static> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let bytes = read_body(request, T::SIZE).await?;
        if bytes.len() <= T::QUICK_BYTES {
            return parse(&bytes).map(Self);
        }
        tokio::task::spawn_blocking(move || parse(&bytes).map(Self))
            .await
            .map_err(Problem::internal)?
    }
}

/// The body without any byte-order mark. It is never blank.
pub async fn read_body(request: Request, size: Limit) -> Result<Bytes, Problem> {
    let method = request.method().clone();
    let body = Bytes::from(intake::receive(request, size).await?);
    let body = body
        .strip_prefix("\u{feff}".as_bytes())
        .map_or_else(|| body.clone(), |rest| body.slice_ref(rest));
    match body.trim_ascii().is_empty() {
        false => Ok(body),
        true if method == Method::POST => Ok(Bytes::from_static(b"{}")),
        true => Err(Problem::unreadable(format!("{method} needs a body: send one with curl's -d"))),
    }
}

fn parse<T: Input>(bytes: &[u8]) -> Result<T, Problem> {
    // Tracking the path to every field is slow, so only a body that fails is read that way.
    if let Ok(wire::Object(value)) = wire::as_one_body(|| serde_json::from_slice(bytes)) {
        return Ok(value);
    }
    let not_json = |error| {
        Problem::unreadable(format!(
            "the body is not JSON ({error}): send an object such as {{\"weight\": 2}}"
        ))
    };
    serde_json::from_slice::<serde::de::IgnoredAny>(bytes).map_err(not_json)?;
    let mut json = serde_json::Deserializer::from_slice(bytes);
    match wire::as_one_body(|| serde_path_to_error::deserialize(&mut json)) {
        Ok(wire::Object(value)) => Ok(value),
        Err(error) => {
            let (message, place) =
                (error.inner().to_string(), format!(" at line {} ", error.inner().line()));
            let message = message.rsplit_once(&place).map_or(&*message, |(message, _)| message);
            Err(wire::describe(error.path(), message).into())
        }
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let query = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        query
            .map(Self)
            .map_err(|error| wire::describe(error.path(), &error.inner().to_string()).into())
    }
}

impl<S: Sync> FromRequestParts<S> for Writing {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Query(WriteQuery { force, reason }) = Query::from_request_parts(parts, state).await?;
        let headers = parts.headers.get_all(header::IF_MATCH).into_iter();
        let tags: Vec<_> = headers
            .flat_map(|value| value.to_str().unwrap_or_default().split(','))
            .map(str::trim)
            .collect();
        // A tag that is no version matches none, as any other stale tag would.
        let versions = tags.iter().filter_map(|tag| {
            tag.trim_start_matches("W/").trim_matches('"').parse().ok().map(Version)
        });
        Ok(Self(Context {
            author: parts.extensions.get::<Author>().map(|author| author.0.clone()),
            reason: reason.map(|reason| reason.0),
            force: force.unwrap_or(false),
            if_version: (!tags.is_empty() && !tags.contains(&"*")).then(|| versions.collect()),
        }))
    }
}

async fn path_parameter<T: FromStr<Err = Invalid>>(
    parts: &mut Parts,
    index: usize,
) -> Result<T, Problem> {
    let not_text = |_| Problem::unreadable("the path is not UTF-8: percent-encode names as UTF-8");
    let parameters = RawPathParams::from_request_parts(parts, &()).await.map_err(not_text)?;
    let (name, text) = parameters
        .iter()
        .nth(index)
        .ok_or_else(|| Problem::internal("a route lacks a parameter"))?;
    text.parse().map_err(|error| Error::invalid(name, error).into())
}

impl<S: Sync, A: FromStr<Err = Invalid>> FromRequestParts<S> for Path<(A,)> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self((path_parameter(parts, 0).await?,)))
    }
}

impl<S: Sync, A: FromStr<Err = Invalid> + Send, B: FromStr<Err = Invalid>> FromRequestParts<S>
    for Path<(A, B)>
{
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self((path_parameter(parts, 0).await?, path_parameter(parts, 1).await?)))
    }
}
