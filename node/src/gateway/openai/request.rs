//! Reads a request. A parameter that would change the answer is honoured, or else refused by name.

use std::ops::RangeInclusive;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use wardroom_space::Schema;
use wardroom_state::{ClientTool, Framing};

use super::error::invalid;
use super::messages::{self, Message};
use crate::service::{ChatRequest, Location, Problem};

/// OpenAI's own limits.
pub(super) const TOOLS_MAX: usize = 128;
const NAME_BYTES_MAX: usize = 64;
const STOPS_MAX: usize = 4;
/// These bear on OpenAI's billing, storage or speed, and not on the answer.
const OF_NO_EFFECT: [&str; 8] = [
    "metadata",
    "prediction",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "service_tier",
    "store",
];

#[derive(Deserialize, JsonSchema)]
pub(in crate::gateway) struct CompletionRequest {
    /// The path of a room, or of a community or a network to find one in.
    model: String,
    messages: Vec<Message>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    /// The end user that a member's key acts for.
    user: Option<String>,
    tools: Option<Vec<Tool>>,
    /// `auto`, `none`, `required`, one function, or `allowed_tools`.
    tool_choice: Option<Value>,
    parallel_tool_calls: Option<bool>,
    response_format: Option<Format>,
    max_tokens: Option<u32>,
    max_completion_tokens: Option<u32>,
    temperature: Option<f64>,
    top_p: Option<f64>,
    frequency_penalty: Option<f64>,
    presence_penalty: Option<f64>,
    seed: Option<i64>,
    /// One text, or up to four.
    stop: Option<Value>,
    location: Option<Location>,
    /// Which of the room's agents answers.
    agent: Option<String>,
    /// Files the turn in that conversation; empty starts one. Only with this can it be handed over.
    conversation_id: Option<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    others: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Tool {
    /// `function`.
    r#type: String,
    function: Option<Function>,
}

#[derive(Deserialize, JsonSchema)]
struct Function {
    name: String,
    description: Option<String>,
    parameters: Option<Map<String, Value>>,
    strict: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Format {
    Text,
    JsonObject,
    JsonSchema { json_schema: Shape },
}

#[derive(Deserialize, JsonSchema)]
struct Shape {
    description: Option<String>,
    schema: Option<Map<String, Value>>,
}

/// Refuses any that asks for something. Front ends send some with the value that asks for nothing.
fn check_others(others: &Map<String, Value>) -> Result<(), Problem> {
    let asks_nothing = |name: &str, value: &Value| match name {
        "n" => *value == 1,
        "logprobs" => *value == false,
        "top_logprobs" => *value == 0,
        "logit_bias" => *value == json!({}),
        "modalities" => *value == json!(["text"]),
        "functions" => *value == json!([]),
        "function_call" => *value == "none",
        _ => OF_NO_EFFECT.contains(&name),
    };
    let Some((name, _)) = others.iter().find(|(name, value)| !value.is_null() && !asks_nothing(name, value)) else {
        return Ok(());
    };
    let advice = if matches!(name.as_str(), "functions" | "function_call") { "use `tools`" } else { "leave it out" };
    Err(Problem::unsupported(name, format!("`{name}` cannot be honoured; {advice}")))
}

fn read_tools(tools: Vec<Tool>) -> Result<Vec<ClientTool>, Problem> {
    if tools.len() > TOOLS_MAX {
        return Err(invalid("tools", format_args!("may list at most {TOOLS_MAX}")));
    }
    let mut read = Vec::<ClientTool>::new();
    for (index, Tool { r#type, function }) in tools.into_iter().enumerate() {
        let field = |name: &str| format!("tools[{index}].{name}");
        if r#type != "function" {
            return Err(Problem::unsupported(&field("type"), format!("`{}` can only be `function`", field("type"))));
        }
        let Function { name, description, parameters, strict } =
            function.ok_or_else(|| invalid(&field("function"), "is missing"))?;
        if !(1..=NAME_BYTES_MAX).contains(&name.len()) || read.iter().any(|other| other.name == name) {
            let fault = format!("must be 1 to {NAME_BYTES_MAX} bytes, and unlike the others");
            return Err(invalid(&field("function.name"), fault));
        }
        let (parameters, is_strict) =
            (parameters.map_or(json!({ "type": "object" }), Value::Object), strict == Some(true));
        if is_strict && let Err(fault) = Schema::new(&parameters) {
            return Err(invalid(&field("function.parameters"), format_args!("cannot be used: {fault}")));
        }
        read.push(ClientTool {
            name,
            description: description.unwrap_or_default(),
            parameters,
            is_strict,
            is_offered: true,
        });
    }
    Ok(read)
}

/// Marks the tools that may be called, and returns whether one must be.
fn choose(tools: &mut [ClientTool], choice: &Value) -> Result<bool, Problem> {
    let allowed = &choice["allowed_tools"];
    let (mode, named) = match choice["type"].as_str() {
        Some("function") => (Some("required"), Some(std::slice::from_ref(choice))),
        Some("allowed_tools") => (allowed["mode"].as_str(), allowed["tools"].as_array().map(Vec::as_slice)),
        _ if choice.is_null() => (Some("auto"), None),
        _ => (choice.as_str(), None),
    };
    if let Some(named) = named {
        let names = |it: &Value, tool: &ClientTool| it["function"]["name"] == *tool.name;
        if !named.iter().all(|it| tools.iter().any(|tool| names(it, tool))) {
            return Err(invalid("tool_choice", "names a function that is not among `tools`"));
        }
        tools.iter_mut().for_each(|tool| tool.is_offered = named.iter().any(|it| names(it, tool)));
    }
    match mode {
        Some("auto") => {}
        Some("none") => tools.iter_mut().for_each(|tool| tool.is_offered = false),
        Some("required") if !tools.iter().any(|tool| tool.is_offered) => {
            return Err(invalid("tool_choice", "needs `tools`"));
        }
        Some("required") => return Ok(true),
        _ => return Err(invalid("tool_choice", "must be auto, none, required, a function or allowed_tools")),
    }
    Ok(false)
}

fn read_format(format: Option<Format>) -> Result<Option<Value>, Problem> {
    let schema = match format {
        None | Some(Format::Text) => return Ok(None),
        Some(Format::JsonObject) => json!({ "type": "object" }),
        Some(Format::JsonSchema { json_schema: Shape { description, schema } }) => {
            let mut schema = schema.unwrap_or_default();
            description.into_iter().for_each(|about| _ = schema.entry("description").or_insert(about.into()));
            schema.into()
        }
    };
    Schema::new(&schema).map_err(|fault| invalid("response_format", format_args!("cannot be used: {fault}")))?;
    Ok(Some(schema))
}

impl CompletionRequest {
    pub(super) fn wants_usage(&self) -> bool {
        self.stream_options.as_ref().is_some_and(|options| options.include_usage == Some(true))
    }

    /// Values that ask for nothing are left out, so that no model has to know them.
    fn sampling(&self) -> Result<Map<String, Value>, Problem> {
        let numbers: [(_, _, RangeInclusive<f64>, _); 4] = [
            ("temperature", self.temperature, 0.0..=2.0, None),
            ("top_p", self.top_p, 0.0..=1.0, Some(1.0)),
            ("frequency_penalty", self.frequency_penalty, -2.0..=2.0, Some(0.0)),
            ("presence_penalty", self.presence_penalty, -2.0..=2.0, Some(0.0)),
        ];
        let mut sampling = Map::from_iter(self.seed.map(|seed| ("seed".into(), seed.into())));
        for (name, value, range, neutral) in numbers {
            if value.is_some_and(|value| !range.contains(&value)) {
                return Err(invalid(name, format_args!("must be from {} to {}", range.start(), range.end())));
            }
            sampling.extend(value.filter(|_| value != neutral).map(|value| (name.into(), value.into())));
        }
        let mut stops =
            self.stop.clone().map(|stop| stop.as_array().cloned().unwrap_or(vec![stop])).unwrap_or_default();
        if stops.len() > STOPS_MAX || !stops.iter().all(Value::is_string) {
            return Err(invalid("stop", format_args!("must be a text, or a list of at most {STOPS_MAX}")));
        }
        stops.retain(|stop| stop != "");
        sampling.extend((!stops.is_empty()).then(|| ("stop".into(), stops.into())));
        Ok(sampling)
    }

    pub(super) fn into_chat(self) -> Result<ChatRequest, Problem> {
        check_others(&self.others)?;
        let limits = [("max_completion_tokens", self.max_completion_tokens), ("max_tokens", self.max_tokens)];
        if let Some((name, _)) = limits.iter().find(|(_, limit)| *limit == Some(0)) {
            return Err(invalid(name, "must be at least 1"));
        }
        let (sampling, mut tools) = (self.sampling()?, read_tools(self.tools.unwrap_or_default())?);
        let mut framing = Framing {
            must_call: choose(&mut tools, &self.tool_choice.unwrap_or_default())?,
            tools,
            one_call: self.parallel_tool_calls == Some(false),
            output_schema: read_format(self.response_format)?,
            max_tokens: self.max_completion_tokens.or(self.max_tokens),
            sampling,
            is_followed: self.conversation_id.is_some(),
            ..Framing::default()
        };
        Ok(ChatRequest {
            message: messages::read(self.messages, &mut framing)?,
            room: Some(self.model),
            location: self.location,
            conversation_id: self.conversation_id,
            user: self.user.filter(|user| !user.is_empty()),
            agent: self.agent,
            stream: self.stream,
            framing: Some(Arc::new(framing)),
            ..ChatRequest::default()
        })
    }
}
