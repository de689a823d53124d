//! Lists the keys of tools and webhooks.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Keys, duration};
use crate::file::{DEFAULT_METHOD, DEFAULT_RETRIES, default_timeout_ms};
use crate::{Approval, Setting, ToolSettings, ToolSource, Webhook};

pub(super) fn tool_keys(name: &str, tool: &ToolSettings) -> Keys {
    let (kind, source) = source_keys(&tool.source);
    Keys::default()
        .with("description", tool.description.as_deref())
        .with(kind, source)
        .with("parameters", tool.parameters.clone())
        .unless("capability", &*tool.capability, name)
        .with("effect", json!(tool.effect))
        .with("approval", tool.approval.as_ref().map(approval_value))
        .unless("timeout", duration(tool.timeout_ms), duration(default_timeout_ms(&tool.source)))
        .unless("retries", tool.retries, DEFAULT_RETRIES)
}

pub(super) fn webhook_keys(webhook: &Webhook) -> Keys {
    Keys::default()
        .with("url", &*webhook.url)
        .with("secret", json!({"secret": webhook.secret}))
        .with("events", webhook.events.clone())
}

fn source_keys(source: &ToolSource) -> (&'static str, Keys) {
    let keys = Keys::default();
    match source {
        ToolSource::Http { method, url, query, headers } => {
            let keys = keys.with("url", &**url).unless("method", &**method, DEFAULT_METHOD);
            ("http", keys.with("query", json!(query)).with("headers", settings(headers)))
        }
        ToolSource::McpCommand { command, env } => {
            ("mcp", keys.with("command", command.clone()).with("env", settings(env)))
        }
        ToolSource::McpUrl { url, headers } => ("mcp", keys.with("url", &**url).with("headers", settings(headers))),
        ToolSource::A2a { url, endpoint, headers } => {
            ("a2a", keys.with("url", &**url).with("endpoint", endpoint.as_deref()).with("headers", settings(headers)))
        }
        ToolSource::Web { allow } => ("web", keys.with("allow", allow.clone())),
        ToolSource::Files { folder, write } => ("files", keys.with("folder", &**folder).with("write", *write)),
    }
}

fn settings(settings: &BTreeMap<String, Setting>) -> Keys {
    let value = |setting: &Setting| match setting {
        Setting::Text(text) => Value::from(&**text),
        Setting::Secret { name, prefix } => {
            Keys::default().with("secret", &**name).unless("prefix", &**prefix, "").into()
        }
    };
    Keys(settings.iter().map(|(name, setting)| (name.clone(), value(setting))).collect())
}

pub(super) fn approval_value(approval: &Approval) -> Value {
    if *approval == Approval::default() {
        return true.into();
    }
    Keys::default().with("by", approval.by.clone()).with("expires", approval.expires_ms.map(duration)).into()
}
