//! What an MCP server's answer, or the lack of one, means for a call.
//!
//! Anything that is not known to be a refusal, or known never to have arrived, is an unknown outcome.

use std::io;

use reqwest::StatusCode;
use rmcp::ServiceError;
use rmcp::model::{CallToolResponse, ContentBlock, ErrorCode, ResourceContents};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use serde_json::Value;
use wardroom_space::Effect;

use super::remote::{HttpError, refusal};
use crate::ToolError;
use crate::guard::{not_sent, unknown};
use crate::net::{asked_wait, status_error, transport_error};
use crate::secret::Revealed;
use crate::text::{RESULT_BYTES_MAX, excerpt};

/// The protocol's counterparts of a 5xx: an internal error, and the codes that SDKs and proxies give to a lost
/// connection and a timeout behind them.
const SERVER_FAULTS: [i32; 3] = [-32603, -32000, -32001];

pub(super) fn of_response(response: CallToolResponse, given: &Revealed) -> Result<String, ToolError> {
    let result = match response {
        CallToolResponse::Complete(result) => result,
        CallToolResponse::InputRequired(_) => {
            return Err(ToolError::Failed(
                "the server asks for input during the call, which the node cannot give".into(),
            ));
        }
        _ => return Err(unknown("the server went on with the call in the background, and gave no result")),
    };
    let mut parts: Vec<String> = result.content.into_iter().map(text_of).collect();
    if let Some(structured) = result.structured_content.filter(|structured| !repeats(structured, &parts)) {
        parts.push(structured.to_string());
    }
    let text = given.strike(&parts.join("\n"));
    match result.is_error {
        Some(true) if text.trim().is_empty() => Err(ToolError::Failed("the tool failed, and gave no reason".into())),
        Some(true) => Err(ToolError::Failed(excerpt(&text))),
        _ => Ok(text),
    }
}

fn text_of(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => format!("[An image ({}) is left out.]", image.mime_type),
        ContentBlock::Audio(audio) => format!("[A recording ({}) is left out.]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[A link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[A binary resource is left out.]".to_owned(),
        },
        _ => "[Content of an unknown kind is left out.]".to_owned(),
    }
}

/// Servers are advised to repeat structured content as text, and a model should not pay for both. The Python SDK wraps
/// a value that is not an object in `result`, and gives a list as one text for each item.
fn repeats(structured: &Value, texts: &[String]) -> bool {
    let same = |value: &Value, text: &String| {
        value == text || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    let wrapped = structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("result"));
    let item_by_item = |items: &Vec<Value>| {
        !items.is_empty() && items.len() == texts.len() && items.iter().zip(texts).all(|(item, text)| same(item, text))
    };
    texts.iter().any(|text| same(structured, text) || wrapped.is_some_and(|value| same(value, text)))
        || wrapped.and_then(Value::as_array).is_some_and(item_by_item)
}

/// A result that is too large to read is the one error that leaves the call a success.
pub(super) fn of_error(error: &ServiceError, effect: Effect, given: &Revealed) -> Result<String, ToolError> {
    match error {
        ServiceError::McpError(error) => {
            let reason =
                format!("the server answered error {}: {}", error.code.0, excerpt(&given.strike(&error.message)));
            Err(if SERVER_FAULTS.contains(&error.code.0) { unknown(reason) } else { ToolError::Failed(reason) })
        }
        ServiceError::TransportSend(error) => of_transport(error, effect, given),
        ServiceError::TransportClosed => Err(unknown("the connection ended before the server answered")),
        ServiceError::ResponseTooLarge { .. } => Ok(too_large()),
        other => Err(unreadable(other, given)),
    }
}

pub(super) fn of_transport(
    error: &DynamicTransportError,
    effect: Effect,
    given: &Revealed,
) -> Result<String, ToolError> {
    // A message ends with its newline, so one whose write failed was never whole.
    if error.error.is::<io::Error>() {
        return Err(not_sent("the server's process no longer takes input"));
    }
    let Some(error) = error.error.downcast_ref::<HttpError>() else { return Err(unreadable(&error.error, given)) };
    let status = |status, said: &str, wait| status_error(status, &given.strike_cut(said), wait, effect);
    Err(match (error, refusal(error)) {
        (_, Some((code, said))) => status(code, said, None),
        (StreamableHttpError::Client(error), _) => transport_error(error),
        (StreamableHttpError::SessionExpired, _) => {
            not_sent("the server has ended the session; a new one will be opened")
        }
        (StreamableHttpError::HttpStatus(answer), _) => {
            let code = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            status(code, "", answer.retry_after.as_deref().and_then(asked_wait))
        }
        (StreamableHttpError::AuthRequired(_), _) => {
            status(StatusCode::UNAUTHORIZED, "check the tool's `headers`", None)
        }
        (StreamableHttpError::InsufficientScope(_), _) => {
            status(StatusCode::FORBIDDEN, "check the tool's `headers`", None)
        }
        (StreamableHttpError::ResponseBodyTooLarge { .. }, _) => return Ok(too_large()),
        (other, _) => unreadable(other, given),
    })
}

/// Whether the server may have restarted, perhaps as another revision. A needless handshake costs little.
pub(super) fn needs_new_connection(error: &ServiceError) -> bool {
    match error {
        ServiceError::TransportClosed => true,
        ServiceError::McpError(error) => error.code == ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        ServiceError::TransportSend(error) => !matches!(
            error.error.downcast_ref::<HttpError>(),
            Some(StreamableHttpError::HttpStatus(_) | StreamableHttpError::ResponseBodyTooLarge { .. })
        ),
        _ => false,
    }
}

fn unreadable(error: &dyn std::fmt::Display, given: &Revealed) -> ToolError {
    unknown(format!("the server gave no usable answer: {}", excerpt(&given.strike(&error.to_string()))))
}

fn too_large() -> String {
    format!("[The call was answered, but the reply is over {} MiB and was not read.]", RESULT_BYTES_MAX >> 20)
}
