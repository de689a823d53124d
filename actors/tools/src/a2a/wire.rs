//! A2A's messages in versions 1.0 and 0.3, which differ mostly in spelling. They are read leniently, as either.

use serde_json::{Value, json};

/// A card's words go into every prompt of the agents that have the tool.
const DESCRIPTION_BYTES_MAX: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Version {
    Current,
    Legacy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Method {
    Send,
    Get,
    Cancel,
}

impl Version {
    fn of(number: &Value) -> Option<Self> {
        match number.as_str()?.split('.').take(2).collect::<Vec<_>>()[..] {
            ["1", ..] => Some(Self::Current),
            ["0", "2" | "3"] => Some(Self::Legacy),
            _ => None,
        }
    }

    pub(super) fn number(self) -> &'static str {
        if self == Self::Current { "1.0" } else { "0.3" }
    }

    pub(super) fn name_of(self, method: Method) -> &'static str {
        let names = match method {
            Method::Send => ["SendMessage", "message/send"],
            Method::Get => ["GetTask", "tasks/get"],
            Method::Cancel => ["CancelTask", "tasks/cancel"],
        };
        names[self as usize]
    }

    /// The parameters that send a call's arguments, and ask for a new task's id at once.
    ///
    /// An answer waits, since a task that is shown at once may still be asking the same question.
    pub(super) fn message(self, id: &str, arguments: &Value) -> Value {
        let (text, is_answer) = (&arguments["message"], word(&arguments["task_id"]).is_some());
        let mut params = match self {
            Self::Current => json!({
                "message": { "messageId": id, "role": "ROLE_USER", "parts": [{ "text": text }] },
                "configuration": { "returnImmediately": !is_answer },
            }),
            Self::Legacy => json!({
                "message": { "kind": "message", "messageId": id, "role": "user", "parts": [{ "kind": "text", "text": text }] },
                "configuration": { "blocking": is_answer },
            }),
        };
        for (ours, theirs) in [("task_id", "taskId"), ("context_id", "contextId")] {
            word(&arguments[ours]).into_iter().for_each(|id| params["message"][theirs] = id.into());
        }
        params
    }
}

pub(super) fn word(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Card {
    pub(super) description: String,
    pub(super) url: String,
    pub(super) version: Version,
    pub(super) tenant: Option<String>,
}

impl Card {
    pub(super) fn read(card: &Value) -> Result<Self, String> {
        let is_rpc = |binding: &Value| binding.as_str().is_some_and(|it| it.eq_ignore_ascii_case("jsonrpc"));
        let listed = items(&card["supportedInterfaces"]).filter(|it| is_rpc(&it["protocolBinding"]));
        let listed = listed.filter_map(|it| Some((Version::of(&it["protocolVersion"])?, it)));
        let main = Some(card).filter(|it| it["preferredTransport"].is_null() || is_rpc(&it["preferredTransport"]));
        let legacy = main.into_iter().chain(items(&card["additionalInterfaces"]).filter(|it| is_rpc(&it["transport"])));
        let usable = listed.chain(legacy.map(|it| (Version::Legacy, it)));
        let best = usable.filter_map(|(version, it)| Some((version, word(&it["url"])?, word(&it["tenant"]))));
        let (version, url, tenant) =
            best.min_by_key(|it| it.0).ok_or("the agent's card offers no JSON-RPC interface in A2A 1.0 or 0.3")?;
        let told = |it: &Value| ["name", "description"].map(|key| it[key].as_str().unwrap_or_default()).join(": ");
        let skills: String = items(&card["skills"]).map(|skill| format!("\n- {}", told(skill))).collect();
        let mut description = format!("Gives a task to an outside agent. {}{skills}", told(card));
        description.truncate(description.floor_char_boundary(DESCRIPTION_BYTES_MAX));
        Ok(Self { description, url, version, tenant })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Working,
    InputRequired,
    AuthRequired,
    Completed,
    Failed,
    Rejected,
    Canceled,
}

/// How a task stands, or a message that needed none.
#[derive(Debug, PartialEq)]
pub(super) struct Report {
    pub(super) state: State,
    pub(super) task_id: Option<String>,
    pub(super) context_id: Option<String>,
    /// Its result, its question or its reason.
    pub(super) text: String,
    pub(super) data: Vec<Value>,
}

impl Report {
    pub(super) fn read(result: &Value) -> Option<Self> {
        let it = ["task", "message"].iter().find_map(|key| result.get(key)).unwrap_or(result);
        let (state, task_id, parts): (_, _, Vec<_>) = if it["parts"].is_array() {
            (State::Completed, word(&it["taskId"]), items(&it["parts"]).collect())
        } else {
            let name = it["status"]["state"].as_str()?.to_ascii_lowercase().replace('-', "_");
            let state = match name.trim_start_matches("task_state_") {
                "input_required" => State::InputRequired,
                "auth_required" => State::AuthRequired,
                "completed" => State::Completed,
                "failed" => State::Failed,
                "rejected" => State::Rejected,
                "canceled" | "cancelled" => State::Canceled,
                _ => State::Working,
            };
            let made: Vec<_> = items(&it["artifacts"]).flat_map(|artifact| items(&artifact["parts"])).collect();
            let said: Vec<_> = items(&it["status"]["message"]["parts"]).collect();
            let is_result = (state == State::Completed && !made.is_empty()) || said.is_empty();
            (state, word(&it["id"]), if is_result { made } else { said })
        };
        let text = parts.iter().filter(|part| part.get("data").is_none()).map(|part| match part["text"].as_str() {
            Some(text) => text.to_owned(),
            None => {
                let file = &part["file"];
                let name = [&part["url"], &file["uri"], &part["filename"], &file["name"]].into_iter().find_map(word);
                format!("[A file, which was not read: {}]", name.as_deref().unwrap_or("unnamed"))
            }
        });
        let (text, context_id) = (text.collect::<Vec<_>>().join("\n"), word(&it["contextId"]));
        let data = parts.iter().filter_map(|part| part.get("data").cloned()).collect();
        Some(Self { state, task_id, context_id, text, data })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_json_rpc_interface_is_chosen() {
        let offer =
            |url, binding, version| json!({ "url": url, "protocolBinding": binding, "protocolVersion": version });
        let offers = [offer("/a", "GRPC", "1.0"), offer("/b", "JSONRPC", "0.3"), offer("/c", "JSONRPC", "1.0")];
        let read = |card| Card::read(&card).map(|card| (card.version, card.url)).ok();
        assert_eq!(read(json!({ "supportedInterfaces": offers })), Some((Version::Current, "/c".into())));
        assert_eq!(read(json!({ "url": "/old" })), Some((Version::Legacy, "/old".into())));
        assert_eq!(read(json!({ "url": "/old", "preferredTransport": "GRPC" })), None);
        assert_eq!(read(json!({ "supportedInterfaces": [offer("/d", "JSONRPC", "2.0")] })), None);
    }

    #[test]
    fn both_versions_give_the_same_report() {
        let current = json!({ "task": { "id": "t", "contextId": "c", "status": { "state": "TASK_STATE_COMPLETED" },
            "artifacts": [{ "parts": [{ "text": "Ready." }, { "data": { "n": 1 } }, { "url": "u" }] }] } });
        let legacy = json!({ "kind": "task", "id": "t", "contextId": "c", "status": { "state": "completed" },
            "artifacts": [{ "parts": [{ "text": "Ready." }, { "data": { "n": 1 } }, { "file": { "uri": "u" } }] }] });
        let report = Report::read(&current).unwrap();
        assert_eq!(
            (&*report.text, &report.data),
            ("Ready.\n[A file, which was not read: u]", &vec![json!({ "n": 1 })])
        );
        assert_eq!(Report::read(&legacy), Some(report));
        assert_eq!(Report::read(&json!({ "task": 3 })), None);
    }
}
