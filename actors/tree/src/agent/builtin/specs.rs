//! Who has each built-in tool, and how a model is shown it.

use serde_json::{Value, json};
use wardroom_models::ToolSpec;

use super::recall::{OF_PERSON, OF_ROOM};
use crate::agent::scene::Scene;
use crate::parameters::{object, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::agent) enum BuiltIn {
    CreateTasks,
    ListTasks,
    ReadTask,
    UpdateTask,
    CancelTask,
    Delegate,
    AskPerson,
    AnswerQuestion,
    SaveArtifact,
    ReadArtifact,
    Remember,
    Forget,
    SearchKnowledge,
    Transfer,
    CallStaff,
    Verdict,
}

/// The circumstances of a call.
#[derive(Clone, Copy)]
pub(in crate::agent) struct Setting {
    pub(in crate::agent) reviewing: bool,
    /// Whether a person is present.
    pub(in crate::agent) attended: bool,
    /// Whether the run began as a turn of a conversation.
    pub(in crate::agent) conversing: bool,
    /// Whether a question waits for that person.
    pub(in crate::agent) has_question: bool,
}

/// The agents that this one may hand work to.
pub(super) fn colleagues(scene: &Scene) -> Vec<&str> {
    let mut names = scene.layout.atlas().agent_names(scene.room);
    names.retain(|name| scene.can(&format!("agent.{name}")));
    names
}

fn texts(description: &str) -> Value {
    json!({ "type": "array", "items": { "type": "string" }, "description": description })
}

impl BuiltIn {
    pub(in crate::agent) const ALL: [Self; 16] = [
        Self::CreateTasks,
        Self::ListTasks,
        Self::ReadTask,
        Self::UpdateTask,
        Self::CancelTask,
        Self::Delegate,
        Self::AskPerson,
        Self::AnswerQuestion,
        Self::SaveArtifact,
        Self::ReadArtifact,
        Self::Remember,
        Self::Forget,
        Self::SearchKnowledge,
        Self::Transfer,
        Self::CallStaff,
        Self::Verdict,
    ];

    pub(in crate::agent) fn name(self) -> &'static str {
        match self {
            Self::CreateTasks => "create_tasks",
            Self::ListTasks => "list_tasks",
            Self::ReadTask => "read_task",
            Self::UpdateTask => "update_task",
            Self::CancelTask => "cancel_task",
            Self::Delegate => "delegate",
            Self::AskPerson => "ask_person",
            Self::AnswerQuestion => "answer_question",
            Self::SaveArtifact => "save_artifact",
            Self::ReadArtifact => "read_artifact",
            Self::Remember => "remember",
            Self::Forget => "forget",
            Self::SearchKnowledge => "search_knowledge",
            Self::Transfer => "transfer",
            Self::CallStaff => "call_staff",
            Self::Verdict => "verdict",
        }
    }

    pub(in crate::agent) fn is_allowed(self, scene: &Scene, setting: Setting) -> bool {
        match self {
            Self::CreateTasks => scene.can("tasks.create"),
            Self::ListTasks | Self::ReadTask => scene.can("tasks.read"),
            Self::UpdateTask | Self::CancelTask => scene.can("tasks.manage"),
            Self::Delegate => !colleagues(scene).is_empty(),
            // A client that will not come back to its conversation would never hear what came of the answer.
            Self::AskPerson => (setting.conversing || !setting.attended) && scene.can("person.ask"),
            // Only where there is a person whose answer it could be.
            Self::AnswerQuestion => setting.attended && (scene.can("tasks.create") || scene.can("person.ask")),
            Self::SaveArtifact => scene.can("artifacts.write"),
            Self::ReadArtifact => scene.can("artifacts.read"),
            Self::Remember | Self::Forget => scene.can(OF_PERSON) || scene.can(OF_ROOM),
            Self::SearchKnowledge => scene.can("knowledge.search"),
            Self::Transfer => setting.conversing && scene.can("conversation.transfer"),
            Self::CallStaff => setting.conversing && scene.can("conversation.staff"),
            Self::Verdict => setting.reviewing,
        }
    }

    pub(in crate::agent) fn is_useful(self, setting: Setting) -> bool {
        self != Self::AnswerQuestion || setting.has_question
    }

    pub(in crate::agent) fn spec(self, scene: &Scene) -> ToolSpec {
        let (task, priority) =
            (text("The task's id."), json!({ "type": "integer", "description": "Higher runs first. Usually 0." }));
        let (goal, acceptance) = (
            text("What to achieve, with every detail: its worker sees nothing else."),
            texts("What the result must meet."),
        );
        let offset = json!({ "type": "integer", "minimum": 0, "description": "The byte to start at." });
        let agent = || {
            let about = |name: &&str| {
                Some(format!("{name}: {}", scene.layout.atlas().agent(scene.room, name)?.description.as_ref()?))
            };
            let names = colleagues(scene);
            json!({ "type": "string", "enum": names, "description": names.iter().filter_map(about).collect::<Vec<_>>().join("; ") })
        };
        let (description, parameters) = match self {
            Self::CreateTasks => {
                let mut card = json!({
                    "key": text("A short name, for other cards of this call to depend on."),
                    "goal": goal, "acceptance": acceptance, "priority": priority,
                    "depends_on": texts("The keys or ids of the tasks that must be done first. It is given their results."),
                });
                if !colleagues(scene).is_empty() {
                    card["agent"] = agent();
                }
                let tasks = json!({ "type": "array", "minItems": 1, "items": object(&["key", "goal"], card) });
                (
                    "Make task cards, all or none. Others work on them in the background.",
                    object(&["tasks"], json!({ "tasks": tasks })),
                )
            }
            Self::ListTasks => {
                let state = json!({ "type": "string", "enum": ["queued", "blocked", "running", "waiting", "done", "failed", "cancelled"] });
                (
                    "List this person's latest tasks, with their states and results.",
                    object(&[], json!({ "state": state })),
                )
            }
            Self::ReadTask => (
                "Read the whole result of one of this person's tasks, a part at a time.",
                object(&["id"], json!({ "id": task, "offset": offset })),
            ),
            Self::UpdateTask => {
                let fields = json!({ "id": task, "goal": goal, "acceptance": acceptance, "priority": priority, "depends_on": texts("Task ids.") });
                (
                    "Change one of this person's tasks. Once it has begun, only its priority can change.",
                    object(&["id"], fields),
                )
            }
            Self::CancelTask => ("Cancel one of this person's tasks.", object(&["id"], json!({ "id": task }))),
            Self::Delegate => (
                "Have another agent do something, and get its result.",
                object(&["agent", "goal"], json!({ "agent": agent(), "goal": goal })),
            ),
            Self::AskPerson => (
                "Ask a person something that you need, and wait for the answer.",
                object(&["question"], json!({ "question": { "type": "string" } })),
            ),
            Self::AnswerQuestion => {
                let fields = json!({ "task": task, "question": { "type": "integer", "description": "Its number." }, "text": text("What the person said.") });
                (
                    "Pass on the answer that the person has just given to a waiting task's question.",
                    object(&["task", "question", "text"], fields),
                )
            }
            Self::SaveArtifact => {
                let fields = json!({ "name": text("Such as report.md."), "content": { "type": "string" } });
                (
                    "Keep a text beside your result. Saving under the same name replaces it.",
                    object(&["name", "content"], fields),
                )
            }
            Self::ReadArtifact => {
                let fields = json!({ "name": { "type": "string" }, "task": text("Its task's id, if not your own."), "offset": offset });
                ("Read an artifact, a part at a time.", object(&["name"], fields))
            }
            Self::Remember => {
                let mut fields = json!({ "text": text("One fact, in a sentence that stands alone.") });
                let description = match (scene.can(OF_PERSON), scene.can(OF_ROOM)) {
                    (true, false) => "Keep a lasting fact about this person, for their later conversations.",
                    (false, _) => wardroom_models::REMEMBER_FOR_ROOM,
                    (true, true) => {
                        let description =
                            "Everyone who comes here may be told a fact about the room. The default is person.";
                        fields["about"] =
                            json!({ "type": "string", "enum": ["person", "room"], "description": description });
                        "Keep a lasting fact, for later conversations."
                    }
                };
                (description, object(&["text"], fields))
            }
            Self::Forget => (
                "Delete a memory that is wrong, out of date or unwanted.",
                object(&["id"], json!({ "id": text("The memory's id.") })),
            ),
            Self::SearchKnowledge => (
                "Search this organisation's documents, if the passages that you were given are not enough.",
                object(&["query"], json!({ "query": text("A question, or the words to look for.") })),
            ),
            Self::Transfer => {
                let room = text(&format!("A room's path, or one of these: {}", super::handover::neighbours(scene)));
                (
                    "Move this conversation to the room that can help, if this one cannot.",
                    object(&["room", "reason"], json!({ "room": room, "reason": text("What the person needs.") })),
                )
            }
            Self::CallStaff => (
                "Have a member of staff take over, if the person asks for one or you cannot help.",
                object(&["reason"], json!({ "reason": text("What the person needs.") })),
            ),
            Self::Verdict => {
                let fields = json!({ "accepted": { "type": "boolean" }, "reason": text("Why, and what must change.") });
                ("Accept the result, or send it back.", object(&["accepted", "reason"], fields))
            }
        };
        ToolSpec { name: self.name().to_owned(), description: description.to_owned(), parameters }
    }
}
