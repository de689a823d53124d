//! Streamable HTTP, set up so that rmcp never sends a call twice, and never leaves one waiting after it was refused.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::BoxStream;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, StatusCode};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, JsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use sse_stream::Sse;

use crate::text::RESULT_BYTES_MAX;

/// The scheduler limits runs. This is higher, so that no call spends its timeout in a queue and ends as unknown.
const REQUESTS_MAX: usize = 1024;
/// How the SDKs word a session that they do not know. Any other mention of a session proves nothing about the call.
const LOST_SESSION: [&str; 3] = ["session id", "session-id", "session not found"];

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

pub(super) fn transport(client: &Client, url: &str, headers: &HeaderMap) -> impl Transport<RoleClient> + use<> {
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        .reinit_on_expired_session(false)
        .max_concurrent_requests(REQUESTS_MAX);
    StreamableHttpClientTransport::with_client(Remote(client.clone()), config)
}

/// The status and body of a 3xx or 4xx, which rmcp gives only as text.
pub(super) fn refusal(error: &HttpError) -> Option<(StatusCode, &str)> {
    let StreamableHttpError::UnexpectedServerResponse(text) = error else { return None };
    let (status, body) = text.strip_prefix("HTTP ")?.split_once(": ")?;
    Some((status.get(..3)?.parse().ok()?, body))
}

#[derive(Clone)]
struct Remote(Client);

impl StreamableHttpClient for Remote {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let id = if let JsonRpcMessage::Request(request) = &message { Some(request.id.to_string()) } else { None };
        // The specification has a forgotten session answered with 404, but servers on earlier SDKs answer 400.
        let in_session = session.is_some();
        let is_about_session =
            |said: &str| in_session && LOST_SESSION.iter().any(|words| said.to_lowercase().contains(words));
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_json_response_size, limits.max_sse_event_size) = (RESULT_BYTES_MAX, RESULT_BYTES_MAX);
        match self.0.post_message_with_response_limits(uri, message, session, auth, headers, limits).await {
            // rmcp drops an error that does not carry the request's id, though it came as the reply to this request.
            Ok(StreamableHttpPostResponse::Json(JsonRpcMessage::Error(stray), _))
                if id.is_some() && stray.id.as_ref().map(ToString::to_string) != id =>
            {
                let error = stray.error;
                Err(if error.code != ErrorCode::INTERNAL_ERROR && is_about_session(&error.message) {
                    StreamableHttpError::SessionExpired
                } else {
                    StreamableHttpError::UnexpectedServerResponse(error.message)
                })
            }
            Err(error) => match refusal(&error) {
                Some((StatusCode::BAD_REQUEST, said)) if is_about_session(said) => {
                    Err(StreamableHttpError::SessionExpired)
                }
                _ => Err(error),
            },
            answered => answered,
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.0.delete_session(uri, session, auth, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, HttpError> {
        self.0.get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, RESULT_BYTES_MAX).await
    }
}
