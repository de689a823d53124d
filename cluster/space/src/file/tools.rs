//! Reads `tools` and `webhooks`, and holds their defaults.

use std::collections::BTreeMap;

use super::addresses::{
    read_allowed_host, read_argument, read_env, read_headers, read_query, read_url, read_url_template,
};
use super::fields::{Field, ITEMS_MAX, Keys};
use super::problems::{quote, suggest};
use super::settings::read_named;
use super::values::{read_expiry_ms, read_object_schema, read_secret_name, read_timeout_ms};
use crate::{
    Approval, BUILT_IN_TOOLS, Effect, TemplatePart, ToolSettings, ToolSource, Webhook, event_types, template_parts,
};

pub(crate) const DEFAULT_METHOD: &str = "POST";
pub(crate) const DEFAULT_RETRIES: u32 = 4;
pub(super) const RETRIES_MAX: u32 = 30;
/// The longest tool name that model servers accept.
const NAME_MAX_BYTES: usize = 64;

const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];
const EFFECTS: [(&str, Effect); 3] =
    [("read", Effect::Read), ("idempotent", Effect::Idempotent), ("once", Effect::Once)];

type ReadSource = fn(&mut Keys) -> Option<ToolSource>;
const SOURCES: [(&str, ReadSource); 5] =
    [("http", read_http), ("mcp", read_mcp), ("a2a", read_a2a), ("web", read_web), ("files", read_files)];

/// An agent takes longer over a task than a server over a request.
pub(crate) fn default_timeout_ms(source: &ToolSource) -> u64 {
    if matches!(source, ToolSource::A2a { .. }) { 300_000 } else { 30_000 }
}

pub(super) fn read_tools(field: &Field) -> Option<BTreeMap<String, ToolSettings>> {
    read_named(field, read_tool)
}

pub(super) fn read_webhooks(field: &Field) -> Option<BTreeMap<String, Webhook>> {
    read_named(field, read_webhook)
}

fn read_tool(field: &Field) -> Option<ToolSettings> {
    if let Some(fault) = fault_in_name(field.key) {
        field.refuse::<()>(fault);
    }
    let mut keys = field.keys()?;
    let source = read_source(field, &mut keys);
    let parameters = keys.read("parameters", |parameters| match &source {
        Some(ToolSource::Http { .. }) | None => read_object_schema(parameters),
        Some(_) => parameters.refuse("applies only to an `http` tool; the others describe their own arguments"),
    });
    let description = keys.read("description", Field::text);
    let capability = keys.read("capability", Field::word).unwrap_or_else(|| field.key.into());
    let effect = keys.read("effect", |it| it.choice(&EFFECTS));
    let approval = keys.read("approval", read_approval);
    let timeout_ms = keys.read("timeout", read_timeout_ms);
    let retries = keys.read("retries", |it| it.whole_number_in(0..=RETRIES_MAX)).unwrap_or(DEFAULT_RETRIES);
    keys.finish();
    let source = source?;
    let timeout_ms = timeout_ms.unwrap_or(default_timeout_ms(&source));
    let tool = ToolSettings { source, description, parameters, capability, effect, approval, timeout_ms, retries };
    check_template_names(field, &tool);
    Some(tool)
}

fn fault_in_name(name: &str) -> Option<String> {
    if BUILT_IN_TOOLS.contains(&name) {
        Some("is the name of a built-in tool; choose another".into())
    } else if name.contains("__") || name.ends_with('_') {
        Some("must not hold `__` or end in `_`, because an entry's several tools are named ENTRY__NAME".into())
    } else if name.len() > NAME_MAX_BYTES || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b)) {
        Some(format!("must be at most {NAME_MAX_BYTES} ASCII letters, digits, `_` and `-`, as model servers require"))
    } else {
        None
    }
}

fn read_source(tool: &Field, keys: &mut Keys) -> Option<ToolSource> {
    let stated: Vec<_> = SOURCES.iter().filter_map(|&(key, read)| Some((keys.take(key)?, read))).collect();
    let [(field, read)] = &stated[..] else {
        return tool.refuse("needs exactly one of `http`, `mcp`, `a2a`, `web` and `files`, to say what runs it");
    };
    let mut keys = field.keys()?;
    let source = read(&mut keys);
    keys.finish();
    source
}

fn read_http(keys: &mut Keys) -> Option<ToolSource> {
    let url = keys.require("url", "it is the address to call").and_then(|url| read_url_template(&url));
    let method = keys.read("method", |it| it.choice(&METHODS.map(|method| (method, method))));
    let query = keys.read("query", read_query).unwrap_or_default();
    let headers = keys.read("headers", read_headers).unwrap_or_default();
    Some(ToolSource::Http { method: method.unwrap_or(DEFAULT_METHOD).into(), url: url?, query, headers })
}

fn read_mcp(keys: &mut Keys) -> Option<ToolSource> {
    match ["command", "env", "url", "headers"].map(|key| keys.take(key)) {
        [Some(command), env, None, None] => {
            let env = env.and_then(|env| read_env(&env)).unwrap_or_default();
            Some(ToolSource::McpCommand { command: read_command(&command)?, env })
        }
        [None, None, Some(url), headers] => {
            let headers = headers.and_then(|headers| read_headers(&headers)).unwrap_or_default();
            Some(ToolSource::McpUrl { url: read_url(&url)?, headers })
        }
        _ => {
            let message = "`mcp` needs either `command`, with any `env`, or `url`, with any `headers`";
            keys.reader.error(keys.line, message.into());
            None
        }
    }
}

fn read_a2a(keys: &mut Keys) -> Option<ToolSource> {
    let url = keys.require("url", "it is the agent's address, or that of its card").and_then(|url| read_url(&url));
    let (endpoint, headers) = (keys.read("endpoint", read_url), keys.read("headers", read_headers).unwrap_or_default());
    Some(ToolSource::A2a { url: url?, endpoint, headers })
}

fn read_command(field: &Field) -> Option<Vec<String>> {
    let program = field.node.list().and_then(|words| words.first()?.text());
    if program.is_none_or(|program| program.trim().is_empty()) {
        return field.refuse("must list a program and its arguments, as in [my-server, --stdio]; no shell runs it");
    }
    let words = field.items();
    if words.len() > ITEMS_MAX {
        return field.refuse(format_args!("has over {ITEMS_MAX} items"));
    }
    words.iter().map(read_argument).collect()
}

fn read_web(keys: &mut Keys) -> Option<ToolSource> {
    let field = keys.require("allow", "it lists the hosts that the tool may reach, as in [example.org]")?;
    if field.node.list().is_some_and(<[_]>::is_empty) {
        return field.refuse("must list at least one host, as in [example.org]");
    }
    Some(ToolSource::Web { allow: field.list_of(read_allowed_host) })
}

fn read_files(keys: &mut Keys) -> Option<ToolSource> {
    let write = keys.read("write", Field::flag).unwrap_or_default();
    let field = keys.require("folder", "it is the folder's absolute path on the node, such as /srv/docs")?;
    // The path is the node's, so the system that checks the file has no say in what is absolute.
    let folder = Some(field.word()?).filter(|folder| folder.starts_with('/') && !folder.contains('\0'));
    let folder = folder.or_else(|| field.refuse("must be an absolute path on the node, such as /srv/docs"))?;
    Some(ToolSource::Files { folder, write })
}

pub(super) fn read_approval(field: &Field) -> Option<Approval> {
    if field.node.list().is_some() {
        return field.refuse("must be true, false, or keys such as {by: [manager], expires: 48h}");
    }
    if field.node.entries().is_none() {
        return field.flag()?.then(Approval::default);
    }
    let mut keys = field.keys()?;
    // A blank audience must not be dropped, since that could let anyone approve.
    let by = keys.read("by", |by| Some(by.list_of(Field::word))).unwrap_or_default();
    let expires_ms = keys.read("expires", read_expiry_ms);
    keys.finish();
    Some(Approval { by, expires_ms })
}

fn check_template_names(field: &Field, tool: &ToolSettings) {
    let declared = tool.parameters.as_ref().and_then(|schema| schema["properties"].as_object());
    let (ToolSource::Http { url, query, .. }, Some(declared)) = (&tool.source, declared) else { return };
    let parts = [url].into_iter().chain(query.values()).flat_map(|text| template_parts(text).unwrap_or_default());
    let mut names = parts.filter_map(|part| if let TemplatePart::Argument(name) = part { Some(name) } else { None });
    if let Some(name) = names.find(|name| !declared.contains_key(*name)) {
        let hint = suggest(name, declared.keys().map(String::as_str));
        field.refuse::<()>(format_args!("uses {}, which is not under `parameters.properties`; {hint}", quote(name)));
    }
}

fn read_webhook(field: &Field) -> Option<Webhook> {
    let mut keys = field.keys()?;
    let url = keys.require("url", "it is the address that events are sent to").and_then(|url| read_url(&url));
    let secret = keys.require("secret", "it signs each delivery, as in `secret: {secret: HOOK_KEY}`");
    let secret = secret.and_then(|secret| read_secret_name(&secret));
    let families = event_types().filter_map(|it| Some(format!("{}.*", it.split_once('.')?.0)));
    let known: Vec<String> = event_types().map(String::from).chain(families).collect();
    let known: Vec<_> = known.iter().map(|it| (&**it, &**it)).collect();
    let read_event = |event: &Field| event.choice(&known).map(String::from);
    let events = keys.read("events", |events| Some(events.list_of(read_event))).unwrap_or_default();
    keys.finish();
    Some(Webhook { url: url?, secret: secret?, events })
}
