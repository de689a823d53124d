//! What a client that keeps its own transcript sends with each turn.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Call, Speaker};

/// All that surrounds a turn's message. It takes the place of the conversation's history, and is dropped with the turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Framing {
    /// The client's own instructions.
    pub instructions: String,
    /// What was said before the message.
    pub before: Vec<Said>,
    /// The calls that have been made for it since.
    pub after: Vec<Said>,
    /// The tools that the client runs itself.
    pub tools: Vec<ClientTool>,
    /// Whether the reply must call one of those.
    pub must_call: bool,
    /// Whether the client takes only one call at a time.
    pub one_call: bool,
    /// A JSON Schema for the reply, in place of the agent's.
    pub output_schema: Option<Value>,
    /// The most tokens in a reply, if the model's own limit is no lower.
    pub max_tokens: Option<u32>,
    /// How the model chooses its words, by OpenAI's names for the parameters.
    pub sampling: Map<String, Value>,
    /// Whether the client will come back to this conversation, without which handing it over is of no use.
    pub is_followed: bool,
}

/// One message of a client's transcript.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Said {
    /// Who said it.
    pub speaker: Speaker,
    /// The words.
    pub text: String,
    /// The client's tools that it called, each with its result.
    pub calls: Vec<(Call, String)>,
}

/// A tool whose calls end the turn, and are handed back to the client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientTool {
    /// Its name. It hides any of the room's that has the same.
    pub name: String,
    /// When to use it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
    /// Whether a call that does not fit that goes back to the model.
    pub is_strict: bool,
    /// Whether it may be called in this turn. It hides the room's either way.
    pub is_offered: bool,
}
