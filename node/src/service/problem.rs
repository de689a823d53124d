//! Errors as clients see them: a status, a stable code, and a sentence that says how to mend it.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wardroom_models::ModelError;
use wardroom_raft::ReplicaError;
use wardroom_state::{Refusal, StoreError};
use wardroom_tree::{IndexError, TurnError};

use super::CODES;

const RETRY_SOON: Option<Duration> = Some(Duration::from_secs(1));
/// A detail may quote the request, which can be of any size.
const DETAIL_CHARS_MAX: usize = 4000;

/// It is serialized only to pass between nodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Problem {
    #[serde(serialize_with = "status_number", deserialize_with = "status_of")]
    pub(crate) status: StatusCode,
    pub(crate) code: Cow<'static, str>,
    pub(crate) detail: String,
    pub(crate) retry_after: Option<Duration>,
    /// The part of the request that is at fault, where one is known.
    pub(crate) field: Option<Box<str>>,
}

fn status_number<S: Serializer>(status: &StatusCode, serializer: S) -> Result<S::Ok, S::Error> {
    status.as_u16().serialize(serializer)
}

fn status_of<'de, D: Deserializer<'de>>(deserializer: D) -> Result<StatusCode, D::Error> {
    StatusCode::from_u16(u16::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl Problem {
    pub(crate) fn new(status: StatusCode, code: &'static str, detail: impl Display) -> Self {
        debug_assert!(CODES.iter().any(|it| (it.0, it.1) == (status.as_u16(), code)), "`{code}` is not listed");
        let mut detail = detail.to_string();
        if let Some((end, _)) = detail.char_indices().nth(DETAIL_CHARS_MAX) {
            detail.replace_range(end.., "…");
        }
        Self { status, code: code.into(), detail, retry_after: None, field: None }
    }

    pub(crate) fn invalid(detail: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid_request", detail)
    }

    pub(crate) fn forbidden(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    /// The same answer serves what does not exist and what the key may not see, so that neither can be told apart.
    pub(crate) fn not_found(what: &str, name: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("there is no {what} `{name}` within this key's reach"))
    }

    pub(crate) fn conflict(code: &'static str, detail: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, code, detail)
    }

    pub(crate) fn unavailable(code: &'static str, detail: impl Display) -> Self {
        Self { retry_after: RETRY_SOON, ..Self::new(StatusCode::SERVICE_UNAVAILABLE, code, detail) }
    }

    pub(crate) fn overloaded(detail: impl Display) -> Self {
        /// When this was last logged, in units of 10 s. Logging each would only add to the load.
        static LOGGED: AtomicU64 = AtomicU64::new(0);
        let now = wardroom_raft::now().0 / 10_000;
        if LOGGED.swap(now, Ordering::Relaxed) != now {
            tracing::warn!("turning requests away: {detail}");
        }
        Self::unavailable("overloaded", detail).with_hint("try again shortly")
    }

    /// The cause goes to the log, and not to the client.
    pub(crate) fn internal(cause: impl Display) -> Self {
        tracing::error!(%cause, "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the node failed on this request; its log says why")
    }

    /// For what a protocol allows, and would change the answer, and cannot be done here.
    pub(crate) fn unsupported(field: &str, why: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, "unsupported_parameter", why).in_field(field)
    }

    pub(crate) fn in_field(self, field: &str) -> Self {
        Self { field: Some(field[..field.floor_char_boundary(DETAIL_CHARS_MAX)].into()), ..self }
    }

    pub(crate) fn with_hint(self, hint: impl Display) -> Self {
        Self { detail: format!("{}; {hint}", self.detail), ..self }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Self::internal(error)
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Missing(_) => Self::new(StatusCode::NOT_FOUND, "not_found", refusal),
            Refusal::Taken(_) | Refusal::TurnUnderWay => Self::conflict("conflict", refusal).with_hint("try again"),
            Refusal::HandedOver => Self::conflict("handed_over", refusal).with_hint("look at it, and try again"),
            Refusal::Outdated { .. } => Self::conflict("outdated", refusal).with_hint("export it, and edit that"),
            Refusal::UnfinishedWork { .. } => Self::conflict("unfinished_work", refusal),
            Refusal::RoomRemoved => Self::conflict("room_removed", refusal).with_hint("start a new conversation"),
            Refusal::Moved => Self::unavailable("room_moved", refusal).with_hint("try again"),
            Refusal::Fenced => Self::conflict("cancelled", refusal),
            Refusal::KeyReused => Self::new(StatusCode::UNPROCESSABLE_ENTITY, "idempotency_key_reused", refusal)
                .with_hint("give each request a key of its own"),
            Refusal::Stronger(_) => Self::forbidden(refusal),
            Refusal::Invalid(_) | Refusal::WrongAction(_) | Refusal::TooMany { .. } => Self::invalid(refusal),
            Refusal::Cycle(_) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, "dependency_cycle", refusal),
            Refusal::Decided => Self::conflict("already_decided", refusal).with_hint("the task's journal says how"),
            Refusal::WrongState(_) => Self::conflict("wrong_state", refusal),
            Refusal::Clash { code, detail } => Self::conflict(code, detail),
            Refusal::KeyRevoked => Self::new(StatusCode::UNAUTHORIZED, "unauthorized", refusal),
            Refusal::RateLimited { until, .. } => Self {
                retry_after: Some(Duration::from_millis(until.0.saturating_sub(wardroom_raft::now().0))),
                ..Self::new(StatusCode::TOO_MANY_REQUESTS, "model_rate_limited", refusal).with_hint("try again later")
            },
            Refusal::OverBudget(shortfall) => {
                let spent = Self::new(StatusCode::TOO_MANY_REQUESTS, "over_budget", &shortfall);
                match shortfall.meter.ends.filter(|_| shortfall.needed <= shortfall.meter.limit) {
                    None => spent.with_hint("raise it, or lower the model's `max_tokens`"),
                    Some(ends) => {
                        let retry_after = Some(Duration::from_millis(ends.0.saturating_sub(wardroom_raft::now().0)));
                        Self {
                            retry_after,
                            ..spent.with_hint(format!("it starts afresh at {}", super::timestamp(ends)))
                        }
                    }
                }
            }
        }
    }
}

impl From<ReplicaError> for Problem {
    fn from(error: ReplicaError) -> Self {
        match error {
            ReplicaError::Refused(refusal) => refusal.into(),
            ReplicaError::Store(error) => error.into(),
            ReplicaError::Overloaded => Self::overloaded(error),
            ReplicaError::Unavailable(cause) => Self::unavailable("no_quorum", cause),
        }
    }
}

impl From<IndexError> for Problem {
    fn from(error: IndexError) -> Self {
        match error {
            IndexError::Replica(error) => error.into(),
            IndexError::Index(_) => {
                tracing::error!("{error}");
                Self::unavailable("index_failed", "this node's search index failed; its log says why")
            }
        }
    }
}

impl From<TurnError> for Problem {
    fn from(error: TurnError) -> Self {
        match &error {
            TurnError::Overloaded(_) => Self::overloaded(error),
            TurnError::ConversationBusy => {
                Self { retry_after: RETRY_SOON, ..Self::new(StatusCode::TOO_MANY_REQUESTS, "conversation_busy", error) }
            }
            TurnError::NoAgent(name) => Self::not_found("agent", name),
            TurnError::TooLong { .. } => Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", error),
            TurnError::Model { error: cause, .. } => {
                tracing::warn!("{error}");
                let retry_after = match cause {
                    ModelError::Transient { retry_after, .. } => *retry_after,
                    ModelError::CutOff(_) | ModelError::TooLong(_) | ModelError::Permanent(_) => None,
                };
                Self { retry_after, ..Self::new(StatusCode::BAD_GATEWAY, "model_failed", error) }
            }
            TurnError::Unsupported(field) => Self::unsupported(field, &error),
            TurnError::GaveUp(_) => Self::new(StatusCode::BAD_GATEWAY, "agent_gave_up", error),
            TurnError::Replica(error) => error.clone().into(),
        }
    }
}
