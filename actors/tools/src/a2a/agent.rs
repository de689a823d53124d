//! Finds an outside agent through its card, and exchanges JSON-RPC with it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;
use wardroom_space::{Effect, Setting, ToolSettings};

use super::wire::{Card, Method, Report, Version};
use crate::guard::{not_sent, unknown};
use crate::net::{self, Body, End};
use crate::secret::Revealed;
use crate::text::{RESULT_BYTES_MAX, excerpt};
use crate::{Call, Secrets, ToolError};

const CARD_PATH: [&str; 2] = [".well-known", "agent-card.json"];
const CARD_KEPT: Duration = Duration::from_secs(5 * 60);
/// JSON-RPC's code for a server's own fault, which may come after it has acted.
const INTERNAL_ERROR: i64 = -32603;

pub(crate) struct Agent {
    client: Client,
    card_url: Url,
    endpoint: Option<Url>,
    headers: BTreeMap<String, Setting>,
    effect: Effect,
    secrets: Arc<dyn Secrets>,
    card: Mutex<Option<(Card, Instant)>>,
}

/// The way to an agent, for one call.
#[derive(Clone)]
pub(super) struct Line {
    client: Client,
    url: Url,
    pub(super) version: Version,
    tenant: Option<String>,
    headers: HeaderMap,
    sent: Revealed,
    effect: Effect,
}

impl Agent {
    pub(crate) fn new(
        url: &str,
        endpoint: Option<&str>,
        headers: &BTreeMap<String, Setting>,
        settings: &ToolSettings,
        secrets: Arc<dyn Secrets>,
    ) -> Result<Self, String> {
        let parse = |url| Url::parse(url).map_err(|error| format!("an address is not valid: {error}"));
        let (mut card_url, endpoint) = (parse(url)?, endpoint.map(parse).transpose()?);
        if !card_url.path().ends_with(".json") {
            card_url.path_segments_mut().map_err(|()| "`url` has no path")?.pop_if_empty().extend(CARD_PATH);
        }
        let effect = settings.effect.unwrap_or(Effect::Once);
        let client = net::client(settings, effect).build().map_err(|error| error.to_string())?;
        Ok(Self { client, card_url, endpoint, headers: headers.clone(), effect, secrets, card: Mutex::default() })
    }

    pub(super) async fn card(&self, deadline: Instant) -> Result<Card, ToolError> {
        if let Some((card, _)) = self.card.lock().clone().filter(|(_, read)| read.elapsed() < CARD_KEPT) {
            return Ok(card);
        }
        let sent = Revealed::new(&self.headers, &*self.secrets)?;
        // The headers are for the agent, and its card may be kept by someone else.
        let is_its_own = self.endpoint.as_ref().is_none_or(|it| it.origin() == self.card_url.origin());
        let headers = if is_its_own { sent.headers()? } else { HeaderMap::new() };
        let request = self.client.get(self.card_url.clone()).headers(headers);
        // Whatever became of this request, the call itself has not gone.
        let card = exchange(request, Effect::Read, &sent, deadline).await.map_err(|error| match error {
            ToolError::Failed(reason) => ToolError::Failed(format!("the agent's card cannot be read: {reason}")),
            other => not_sent(format!("the agent's card cannot be read: {other}")),
        })?;
        let card = Card::read(&card).map_err(ToolError::Failed)?;
        Ok(self.card.lock().insert((card, Instant::now())).0.clone())
    }

    /// The agent may have moved, or been upgraded.
    pub(super) fn forget_card(&self) {
        *self.card.lock() = None;
    }

    pub(super) async fn line(&self, call: &Call<'_>, deadline: Instant) -> Result<Line, ToolError> {
        let Card { url, version, tenant, .. } = self.card(deadline).await?;
        // Otherwise whoever writes the card would choose where this node sends requests, and its secrets.
        let own = self.card_url.join(&url).ok().filter(|url| url.origin() == self.card_url.origin());
        let url = self.endpoint.clone().or(own).ok_or_else(|| {
            let named = excerpt(&url);
            ToolError::Failed(format!("the agent's card names another server, {named}; set the tool's `endpoint`"))
        })?;
        let sent = Revealed::new(&self.headers, &*self.secrets)?;
        let (client, headers) = (self.client.clone(), net::headers(&sent, call)?);
        Ok(Line { client, url, version, tenant, headers, sent, effect: self.effect })
    }
}

impl Line {
    pub(super) async fn ask(&self, method: Method, mut params: Value, deadline: Instant) -> Result<Report, ToolError> {
        if let Some(tenant) = &self.tenant {
            params["tenant"] = tenant.as_str().into();
        }
        let mut headers = self.headers.clone();
        let effect = if method == Method::Send { self.effect } else { Effect::Read };
        if method != Method::Send {
            headers.remove("idempotency-key");
        }
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": self.version.name_of(method), "params": params });
        let request = self.client.post(self.url.clone()).headers(headers).header("a2a-version", self.version.number());
        let reply = exchange(request.json(&body), effect, &self.sent, deadline).await?;
        if let Some(error) = reply.get("error").filter(|error| !error.is_null()) {
            let said = excerpt(error["message"].as_str().unwrap_or_default());
            let code = error["code"].as_i64().unwrap_or(INTERNAL_ERROR);
            let reason = format!("the agent answered with the error {code}: {said}");
            return Err(if code == INTERNAL_ERROR { unknown(reason) } else { ToolError::Failed(reason) });
        }
        Report::read(&reply["result"]).ok_or_else(|| unknown("the agent answered with neither a task nor a message"))
    }
}

/// The JSON that a request is answered with, free of secrets.
async fn exchange(
    request: RequestBuilder,
    effect: Effect,
    sent: &Revealed,
    deadline: Instant,
) -> Result<Value, ToolError> {
    let response = net::send(request.header("accept", "application/json"), deadline).await?;
    if !response.status().is_success() {
        return Err(net::failure(response, effect, sent, deadline).await);
    }
    let body = Body::read(response, RESULT_BYTES_MAX, deadline).await;
    let mut json = serde_json::from_slice(&body.bytes).map_err(|_| match body.end {
        End::Whole => unknown("the reply is not JSON"),
        End::TooLarge => unknown(format!("the reply is larger than {} MiB", RESULT_BYTES_MAX >> 20)),
        End::CutOff => unknown("the reply was cut off"),
    })?;
    sent.strike_json(&mut json);
    Ok(json)
}
