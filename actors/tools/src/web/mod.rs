//! The stock tool that reads web pages from an allow-list of hosts.
//!
//! Here the model chooses the address, so every hop of a redirect is checked like the first. The request says nothing
//! of the room or the user, and no proxy is used, since a proxy would resolve names where they cannot be checked.

pub(crate) mod allow;
mod page;

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::header::{ACCEPT, LOCATION};
use reqwest::{Client, Response};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use url::Url;
use wardroom_models::ToolSpec;
use wardroom_space::{Effect, ToolSettings};

use self::allow::{AllowList, Allowed, NotPublic, PublicOnly};
use crate::guard::{Action, Guarded, describe, timed_out, unknown};
use crate::net::{self, Body, End};
use crate::secret::Revealed;
use crate::text::excerpt;
use crate::{Call, Tool, ToolError};

/// A parsed page takes many times its size in memory.
const PAGE_BYTES_MAX: usize = 2 << 20;
const REDIRECTS_MAX: usize = 10;

pub(crate) struct Web {
    allow: AllowList,
    anywhere: Client,
    public_only: Client,
}

pub(crate) fn tool(name: &str, settings: &ToolSettings, allow: &[String]) -> Result<Arc<dyn Tool>, String> {
    let web = Web::new(settings, allow)?;
    let spec = ToolSpec {
        name: name.to_owned(),
        description: describe(settings, &format!("Reads a web page as text. Allowed hosts: {}.", web.allow.written)),
        parameters: json!({
            "type": "object",
            "properties": {"url": {"type": "string", "description": "The page's full address."}},
            "required": ["url"],
            "additionalProperties": false,
        }),
    };
    Guarded::tool(spec, settings, Effect::Read, web)
}

impl Web {
    pub(crate) fn new(settings: &ToolSettings, allow: &[String]) -> Result<Self, String> {
        let client = || net::client(settings, Effect::Read).no_proxy();
        Ok(Self {
            allow: AllowList::new(allow)?,
            anywhere: client().build().map_err(|error| error.to_string())?,
            public_only: client().dns_resolver(PublicOnly).build().map_err(|error| error.to_string())?,
        })
    }

    fn address(&self, arguments: &Value) -> Result<(Url, Allowed), String> {
        let url = Url::parse(arguments["url"].as_str().unwrap_or_default())
            .map_err(|cause| format!("`url` must be a full address that starts with http:// or https:// ({cause})"))?;
        self.allow.admit(&url).map(|allowed| (url, allowed))
    }

    pub(crate) async fn get(&self, url: &Url, allowed: Allowed, deadline: Instant) -> Result<Response, ToolError> {
        let client = match allowed {
            Allowed::ByName => &self.anywhere,
            Allowed::ByWildcard => &self.public_only,
        };
        let request = client.get(url.clone()).header(ACCEPT, "text/html, text/*;q=0.9, */*;q=0.5");
        timeout_at(deadline, request.send()).await.map_err(|_| timed_out())?.map_err(|error| {
            let refusal = net::causes(&error).find(|cause| cause.is::<NotPublic>());
            refusal.map_or_else(|| net::transport_error(&error), |refusal| ToolError::Failed(refusal.to_string()))
        })
    }
}

#[async_trait]
impl Action for Web {
    fn check(&self, arguments: &Value) -> Result<(), String> {
        self.address(arguments).map(drop)
    }

    async fn run(&self, call: Call<'_>, deadline: Instant) -> Result<String, ToolError> {
        let (mut url, mut allowed) = self.address(call.arguments).map_err(ToolError::Failed)?;
        for hop in 0..=REDIRECTS_MAX {
            let response = self.get(&url, allowed, deadline).await?;
            if !response.status().is_redirection() {
                let text = read(response, deadline).await?;
                // The page's relative links make sense only beside the address that it came from.
                return Ok(if hop == 0 { text } else { format!("[Redirected to {url}]\n{text}") });
            }
            let refused = |cause: &str| ToolError::Failed(format!("the page redirects, but {}", excerpt(cause)));
            let next = net::header(&response, LOCATION).and_then(|location| url.join(location).ok());
            url = next.ok_or_else(|| refused("not to a valid address"))?;
            allowed = self.allow.admit(&url).map_err(|cause| refused(&cause))?;
        }
        Err(ToolError::Failed(format!("the page redirects more than {REDIRECTS_MAX} times")))
    }
}

async fn read(response: Response, deadline: Instant) -> Result<String, ToolError> {
    let no_secrets = Revealed::default();
    if !response.status().is_success() {
        return Err(net::failure(response, Effect::Read, &no_secrets, deadline).await);
    }
    let body = Body::read(response, PAGE_BYTES_MAX, deadline).await;
    let note = match body.end {
        End::Whole => String::new(),
        End::TooLarge => format!("[Only the first {} MiB of the page were read.]\n", PAGE_BYTES_MAX >> 20),
        End::CutOff => return Err(unknown("the page was cut off, or did not arrive within the tool's `timeout`")),
    };
    let convert = move || match body.text(&no_secrets) {
        Some(html) if body.content_type.contains("html") => page::readable(&html),
        Some(text) => Ok(text),
        None => Err("what is at that address is not text".to_owned()),
    };
    match timeout_at(deadline, tokio::task::spawn_blocking(convert)).await.map_err(|_| timed_out())? {
        Ok(text) => Ok(note + text.map_err(ToolError::Failed)?.trim_end()),
        Err(_) => Err(ToolError::Failed("the page cannot be read".into())),
    }
}
