//! A tool that is one HTTP request.
//!
//! The status alone decides the outcome. Once a server has said 2xx the effect has happened, so a body that cannot be
//! read gives a note and never an error, which would invite a second call.

mod address;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use reqwest::{Client, Method};
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;
use wardroom_models::ToolSpec;
use wardroom_space::{Effect, Setting, ToolSettings};

pub(crate) use self::address::Address;
use crate::guard::{Action, Guarded};
use crate::net::{self, Body, End};
use crate::secret::Revealed;
use crate::text::RESULT_BYTES_MAX;
use crate::{Call, Secrets, Tool, ToolError};

struct Request {
    client: Client,
    method: Method,
    address: Address,
    /// The address, if no argument can change it.
    fixed: Option<Url>,
    headers: BTreeMap<String, Setting>,
    effect: Effect,
    secrets: Arc<dyn Secrets>,
}

pub(crate) fn tool(
    name: &str,
    settings: &ToolSettings,
    method: &str,
    address: Address,
    headers: &BTreeMap<String, Setting>,
    secrets: Arc<dyn Secrets>,
) -> Result<Arc<dyn Tool>, String> {
    let effect = settings.effect.unwrap_or(Effect::Once);
    let method = method.parse().map_err(|_| format!("`{method}` is not an HTTP method"))?;
    let client = net::client(settings, effect).build().map_err(|error| error.to_string())?;
    let spec = ToolSpec {
        name: name.to_owned(),
        description: settings.description.clone().unwrap_or_default(),
        parameters: settings.parameters.clone().unwrap_or_else(|| json!({"type": "object"})),
    };
    let mut request = Request { client, method, address, fixed: None, headers: headers.clone(), effect, secrets };
    request.fixed = request.url(&json!({})).ok().filter(|_| request.has_body() && request.address.is_plain());
    Guarded::tool(spec, settings, effect, request)
}

impl Request {
    fn has_body(&self) -> bool {
        [Method::POST, Method::PUT, Method::PATCH].contains(&self.method)
    }

    fn url(&self, arguments: &Value) -> Result<Url, String> {
        self.fixed.clone().map_or_else(|| self.address.fill(arguments, !self.has_body()), Ok)
    }
}

#[async_trait]
impl Action for Request {
    fn check(&self, arguments: &Value) -> Result<(), String> {
        self.url(arguments).map(drop)
    }

    async fn run(&self, call: Call<'_>, deadline: Instant) -> Result<String, ToolError> {
        let url = self.url(call.arguments).map_err(ToolError::Failed)?;
        let sent = Revealed::new(&self.headers, &*self.secrets)?;
        let headers = net::headers(&sent, &call)?;
        let mut request = self.client.request(self.method.clone(), url).headers(headers);
        if self.has_body() {
            request = request.json(call.arguments);
        }
        let response = net::send(request, deadline).await?;
        if !response.status().is_success() {
            return Err(net::failure(response, self.effect, &sent, deadline).await);
        }
        let body = Body::read(response, RESULT_BYTES_MAX, deadline).await;
        let (text, note) = match (body.text(&sent), body.end) {
            (Some(text), End::Whole) => return Ok(text),
            (Some(text), End::TooLarge) => (text, format!("only its first {} MiB were read", RESULT_BYTES_MAX >> 20)),
            (Some(text), End::CutOff) => (text, "it was cut off".to_owned()),
            (None, _) => (String::new(), "it is not text".to_owned()),
        };
        // The note comes first, because a long result is shortened from its end.
        Ok(format!("[The call succeeded. As for the reply, {note}.]\n{text}").trim_end().to_owned())
    }
}
