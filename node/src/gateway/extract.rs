//! Reads requests. Whatever is wrong with one becomes a [`Problem`] that names the part at fault.

use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::header::{AUTHORIZATION, ORIGIN};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wardroom_state::Once;

use super::admission::{JSON_BODIES, OPEN_BODIES, Pool, Seat, Share};
use super::pace::patience_for_body;
use crate::service::{Caller, Location, Paging, Problem, Service};

pub(super) const JSON_BYTES_MAX: usize = 1 << 20;
/// How much more of an oversized body is read and thrown away, so that its sender gets to see the refusal.
const DRAIN_BYTES_MAX: usize = 32 << 20;
/// A parsed value takes up to a hundred times its size in a body.
const VALUES_MAX: usize = 1_000_000;
/// For a route that needs no key.
const OPEN_BYTES_MAX: usize = 4 << 10;
pub(super) const WAIT_MAX: Duration = Duration::from_secs(10 * 60);
const IDEMPOTENCY_KEY_BYTES_MAX: usize = 512;

pub(super) fn malformed(detail: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "malformed_request", detail)
}

impl FromRequestParts<Arc<Service>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Problem> {
        let_in(service.authenticate(bearer(&parts.headers)).await?, parts)
    }
}

/// The same, or a key that is tied to an entity.
pub(super) struct AnyCaller(pub(super) Caller);

impl FromRequestParts<Arc<Service>> for AnyCaller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Problem> {
        let_in(service.authenticate_any(bearer(&parts.headers)).await?, parts).map(Self)
    }
}

/// Refuses a visitor's key on a page of another origin than it was made for, and a guest when guests fill their part.
fn let_in(caller: Caller, parts: &Parts) -> Result<Caller, Problem> {
    let seat = parts.extensions.get::<Arc<Seat>>().filter(|_| !caller.is_staff());
    seat.map_or(Ok(()), |seat| seat.take_as_guest())?;
    match caller.origin.as_ref().zip(parts.headers.get(ORIGIN)) {
        Some((own, sent)) if sent != own => Err(Problem::forbidden("this session belongs to another origin")),
        _ => Ok(caller),
    }
}

/// The key that a request bears.
pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

/// The variable part of a route's path, or its parts.
pub(super) struct Segment<T = String>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Segment<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        Path::from_request_parts(parts, state).await.map(|Path(text)| Self(text)).map_err(malformed)
    }
}

/// A query string. A handler takes the parameters that it knows and then calls `finish`, so that a misspelt one, such
/// as `dryrun`, is refused and not ignored.
pub(super) struct Params {
    pairs: Vec<(String, String)>,
    known: Vec<&'static str>,
}

impl<S: Send + Sync> FromRequestParts<S> for Params {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        Query::try_from_uri(&parts.uri).map(|Query(pairs)| Self { pairs, known: Vec::new() }).map_err(malformed)
    }
}

impl Params {
    /// A parameter as it was sent, even if empty.
    pub(super) fn raw(&mut self, name: &'static str) -> Option<String> {
        self.known.push(name);
        self.pairs.iter().position(|(key, _)| key == name).map(|at| self.pairs.remove(at).1)
    }

    pub(super) fn text(&mut self, name: &'static str) -> Option<String> {
        self.raw(name).filter(|value| !value.is_empty())
    }

    pub(super) fn number<T: FromStr>(&mut self, name: &'static str) -> Result<Option<T>, Problem> {
        let wrong =
            |text: &str| Problem::invalid(format!("`{name}` is `{text}`, which is not a number that it can take"));
        self.text(name).map(|text| text.trim().parse().map_err(|_| wrong(&text))).transpose()
    }

    pub(super) fn flag(&mut self, name: &'static str) -> Result<bool, Problem> {
        match self.raw(name).as_deref() {
            Some("" | "true" | "1") => Ok(true),
            None | Some("false" | "0") => Ok(false),
            Some(_) => Err(Problem::invalid(format!("`{name}` must be true or false"))),
        }
    }

    pub(super) fn paging(&mut self) -> Result<Paging, Problem> {
        Ok(Paging { limit: self.number("limit")?, cursor: self.text("cursor") })
    }

    /// How long the caller will wait: `30s`, `2m`, or a number of seconds.
    pub(super) fn wait(&mut self) -> Result<Duration, Problem> {
        let Some(text) = self.text("wait") else { return Ok(Duration::ZERO) };
        let seconds = text.parse().ok().or_else(|| Some(text.parse::<jiff::SignedDuration>().ok()?.as_secs_f64()));
        let wait = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Ok(wait.ok_or_else(|| Problem::invalid("`wait` must be a duration such as 30s"))?.min(WAIT_MAX))
    }

    /// Takes `user` as the last parameter, and narrows the caller to it.
    pub(super) fn acting(mut self, caller: Caller) -> Result<Caller, Problem> {
        let user = self.raw("user");
        self.finish()?;
        caller.acting_for(user)
    }

    pub(super) fn finish(self) -> Result<(), Problem> {
        let Some((name, _)) = self.pairs.first() else { return Ok(()) };
        Err(Problem::invalid(match self.known.contains(&name.as_str()) {
            true => format!("the parameter `{name}` is given twice"),
            false if self.known.is_empty() => format!("unknown parameter `{name}`; this route takes none"),
            false => format!("unknown parameter `{name}`; this route takes: {}", self.known.join(", ")),
        }))
    }
}

/// The query string of a route that takes none.
pub(super) struct NoParams;

impl<S: Send + Sync> FromRequestParts<S> for NoParams {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        Params::from_request_parts(parts, state).await?.finish().map(|()| Self)
    }
}

/// Reads a body of at most `limit` bytes. They count against `pool` for as long as the share is kept.
pub(super) async fn read_body(
    body: axum::body::Body,
    limit: usize,
    pool: &'static Pool,
) -> Result<(Bytes, Share), Problem> {
    let (mut chunks, mut bytes, mut received) = (body.into_data_stream(), BytesMut::new(), 0);
    let (mut share, began) = (Some(Share::default()), Instant::now());
    let stalled = |_| {
        Problem::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", "the body stopped arriving, or came too slowly")
    };
    while received <= limit + DRAIN_BYTES_MAX
        && let Some(chunk) =
            tokio::time::timeout(patience_for_body(began.elapsed(), received), chunks.next()).await.map_err(stalled)?
    {
        let chunk = chunk.map_err(|error| malformed(format!("the body was cut off: {error}")))?;
        received += chunk.len();
        share = share.filter(|_| received <= limit).and_then(|share| share.grow(pool, chunk.len()));
        match share {
            Some(_) => bytes.extend_from_slice(&chunk),
            None => bytes = BytesMut::new(),
        }
    }
    if received > limit {
        let size = if limit < 1 << 20 { format!("{} KiB", limit >> 10) } else { format!("{} MiB", limit >> 20) };
        let detail = format!("the body is larger than the {size} that this route takes");
        return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail));
    }
    Ok((bytes.freeze(), share.ok_or_else(|| Problem::overloaded("this node holds too many requests' bodies"))?))
}

/// Reads a body and throws it away, so that its sender gets to see the refusal.
pub(super) async fn drain(body: axum::body::Body) {
    drop(read_body(body, 0, &JSON_BODIES).await);
}

pub(super) fn idempotency_key(headers: &HeaderMap) -> Result<Option<&[u8]>, Problem> {
    match headers.get("idempotency-key").map(|key| key.as_bytes()) {
        Some(key) if !(1..=IDEMPOTENCY_KEY_BYTES_MAX).contains(&key.len()) => {
            Err(malformed(format!("Idempotency-Key must be 1 to {IDEMPOTENCY_KEY_BYTES_MAX} bytes")))
        }
        key => Ok(key),
    }
}

/// A JSON body, or none for an empty object, with the request's idempotency key.
pub(super) struct Body<T> {
    pub(super) value: T,
    /// The route, the idempotency key, and the body with its keys sorted.
    repeat: Option<(String, Vec<u8>, String)>,
    _share: Share,
}

impl<T> Body<T> {
    pub(super) fn once(&self, caller: &Caller) -> Option<Once> {
        self.repeat.as_ref().map(|(route, key, body)| Once::new(caller.key, route, key, body.as_bytes()))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Self::read(request, JSON_BYTES_MAX, &JSON_BODIES).await
    }
}

impl<T: DeserializeOwned> Body<T> {
    pub(super) async fn read(request: Request, limit: usize, pool: &'static Pool) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let (bytes, _share) = read_body(body, limit, pool).await?;
        let bytes = if bytes.is_empty() { b"{}" } else { bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes) };
        if bytes.len() > VALUES_MAX && count_values(bytes) > VALUES_MAX {
            let detail = format!("the body has over {VALUES_MAX} values");
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail));
        }
        let json: Value =
            serde_json::from_slice(bytes).map_err(|error| malformed(format!("the body is not JSON: {error}")))?;
        if !json.is_object() {
            return Err(Problem::invalid("the body must be a JSON object"));
        }
        let repeat = idempotency_key(&parts.headers)?.map(|key| {
            let mut sorted = json.clone();
            sorted.sort_all_objects();
            (parts.uri.path().to_owned(), key.to_vec(), sorted.to_string())
        });
        Ok(Self { value: typed(json)?, repeat, _share })
    }
}

/// About how many values some JSON has, without building any.
fn count_values(json: &[u8]) -> usize {
    let (mut in_text, mut is_escaped) = (false, false);
    let starts_value = |byte: &&u8| {
        in_text ^= **byte == b'"' && !is_escaped;
        is_escaped = in_text && **byte == b'\\' && !is_escaped;
        !in_text && matches!(byte, b'[' | b'{' | b',')
    };
    json.iter().filter(starts_value).count()
}

/// The JSON body of a route that needs no key. Those cannot take the room that others' bodies need.
pub(super) struct OpenBody<T>(pub(super) T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for OpenBody<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        Body::read(request, OPEN_BYTES_MAX, &OPEN_BODIES).await.map(|body| Self(body.value))
    }
}

/// Reads JSON as a type, or says where it does not fit.
pub(super) fn typed<T: DeserializeOwned>(json: Value) -> Result<T, Problem> {
    serde_path_to_error::deserialize(json).map_err(|error| match error.path().iter().len() {
        0 => Problem::invalid(error),
        _ => Problem::invalid(&error).in_field(&error.path().to_string()),
    })
}

/// The place in a `Wardroom-Location` header, for clients that cannot add to a body.
pub(super) fn located(headers: &HeaderMap) -> Result<Option<Location>, Problem> {
    let read = |text: &str| {
        let (lon, lat) = text.split_once(',')?;
        Some(Location { lon: lon.trim().parse().ok()?, lat: lat.trim().parse().ok()? })
    };
    let wrong = || Problem::invalid("`Wardroom-Location` must be LON,LAT in degrees, as in -74.01,40.71");
    let value = headers.get("wardroom-location").filter(|value| !value.is_empty());
    value.map(|value| value.to_str().ok().and_then(read).ok_or_else(wrong)).transpose()
}

#[test]
fn only_marks_outside_text_count_as_values() {
    assert_eq!(count_values(br#"{"a": ["[,\",{", "\\", 1]}"#), 4);
}
