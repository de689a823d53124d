//! The built-in tools. They reach nothing outside: each returns a change, which is committed together with its result.
//! So none of them can happen twice, or half.

mod artifacts;
mod handover;
mod recall;
mod specs;
mod tasks;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use wardroom_state::{Ask, CallId, CallOutcome, Change, Refusal, Step, StoreError};

pub(super) use self::specs::{BuiltIn, Setting};
use super::call::{Moved, shown_bytes};
use super::observed::ToolUse;
use super::scene::Scene;
use super::stop::Stop;
use super::window::cut;
use super::worker::Worker;
use crate::Viewer;
use crate::modules::{self, ModuleError, Party};
use crate::parameters::not_valid;

/// What a built-in tool does.
enum Act {
    /// It makes these changes, and tells the model this.
    Commit(Vec<Change>, String),
    /// It records this step in place of a result.
    Record(Vec<Change>, Step),
    Ask(Ask),
}

/// Why it does not.
enum Fault {
    Invalid(String),
    Denied(String),
    Stop(Stop),
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Stop(error.into())
    }
}

fn parse<T: DeserializeOwned>(arguments: Value) -> Result<T, Fault> {
    serde_json::from_value(arguments).map_err(|error| Fault::Invalid(not_valid(error)))
}

/// A rehearsal leaves memories and modules' records as they are.
fn unless_rehearsing(scene: &Scene, change: Change, said: &str) -> Act {
    let is_real = scene.rehearsal.as_ref().is_none_or(|rehearsal| rehearsal.live);
    Act::Commit(is_real.then_some(change).into_iter().collect(), said.to_owned())
}

/// As much of a long text as a model is shown at once, from the byte `offset`.
fn page(scene: &Scene, text: &str, offset: Option<usize>) -> Act {
    let start = text.floor_char_boundary(offset.unwrap_or(0));
    let end = text.floor_char_boundary(start + shown_bytes(scene));
    let more =
        if end < text.len() { format!("\n[Of {} bytes. Go on with offset {end}.]", text.len()) } else { String::new() };
    Act::Commit(Vec::new(), format!("{}{more}", &text[start..end]))
}

#[derive(Deserialize)]
struct Question {
    question: String,
}

#[derive(Deserialize)]
struct Verdict {
    accepted: bool,
    #[serde(default)]
    reason: String,
}

impl Worker<'_> {
    pub(super) fn setting(&self, reviewing: bool) -> Setting {
        let has_question = self.report.as_ref().is_some_and(|report| report.has_question);
        let conversing = self.history.is_some() && self.framing().is_none_or(|framing| framing.is_followed);
        Setting { reviewing, attended: self.ticket.is_some(), conversing, has_question }
    }

    pub(super) async fn call_built_in(
        &mut self,
        scene: &Scene,
        call: CallId,
        tool: BuiltIn,
        arguments: Value,
    ) -> Result<Moved, Stop> {
        let used = self.start_use(scene, call, tool.name(), &arguments);
        let act = used.span.run(self.act(scene, call, tool, arguments)).await;
        used.span.run(self.carry_out(scene, call, &used, act)).await
    }

    pub(super) async fn call_workflow(
        &mut self,
        scene: &Scene,
        call: CallId,
        name: &str,
        input: Value,
    ) -> Result<Moved, Stop> {
        let used = self.start_use(scene, call, name, &input);
        let act = used.span.enter(|| self.run_workflow(scene, call, name, input));
        used.span.run(self.carry_out(scene, call, &used, act)).await
    }

    pub(super) async fn call_module(
        &mut self,
        scene: &Scene,
        call: CallId,
        tool: &modules::Tool,
        arguments: Value,
    ) -> Result<Moved, Stop> {
        let used = self.start_use(scene, call, tool.name, &arguments);
        let act = used.span.enter(|| {
            let viewer = scene.viewer.as_ref().ok_or_else(|| Fault::Denied(Refusal::KeyRevoked.to_string()))?;
            let view = self.context.replica.view();
            // The customer reads the answer, and is the one for whom anything is made.
            let customer = self.visited()?.map(|it| viewer.as_owner_of(&view, &it)).transpose()?.flatten();
            let owner = customer.as_ref().map_or_else(|| self.origin.owner.clone(), Viewer::owner);
            let party = Party::new(view, &scene.layout, customer.as_ref().unwrap_or(viewer));
            let party = Party { owner, agent: Some(&scene.agent_name), ..party };
            match (tool.call)(&party, scene.room, arguments) {
                Ok((Some(change), said)) => Ok(unless_rehearsing(scene, Change::Module(change), &said)),
                Ok((None, said)) => Ok(Act::Commit(Vec::new(), cut(&said, shown_bytes(scene)))),
                Err(ModuleError::Store(error)) => Err(error.into()),
                Err(denial @ ModuleError::Forbidden(_)) => Err(Fault::Denied(denial.to_string())),
                Err(fault) => Err(Fault::Invalid(fault.to_string())),
            }
        });
        used.span.run(self.carry_out(scene, call, &used, act)).await
    }

    async fn carry_out(
        &mut self,
        scene: &Scene,
        call: CallId,
        used: &ToolUse,
        act: Result<Act, Fault>,
    ) -> Result<Moved, Stop> {
        let (outcome, content) = match act {
            Ok(Act::Ask(ask)) => {
                used.ended(CallOutcome::Ok, "");
                return Ok(Moved::Ask(ask));
            }
            Ok(Act::Commit(changes, content)) => {
                let result = Step::Result { call, outcome: CallOutcome::Ok, content: content.clone() };
                match self.attempt(result, changes).await? {
                    Ok(()) => {
                        used.ended(CallOutcome::Ok, &content);
                        self.announce(call, Some(CallOutcome::Ok));
                        return Ok(Moved::On);
                    }
                    Err(refusal) => refused(&refusal),
                }
            }
            Ok(Act::Record(changes, step)) => match self.attempt(step, changes).await? {
                Ok(()) => {
                    used.ended(CallOutcome::Ok, "");
                    return Ok(Moved::On);
                }
                Err(refusal) => refused(&refusal),
            },
            Err(Fault::Invalid(reason)) => (CallOutcome::Failed, reason),
            Err(Fault::Denied(reason)) => (CallOutcome::Denied, reason),
            Err(Fault::Stop(stop)) => return Err(stop),
        };
        used.ended(outcome, &content);
        self.finish_call(scene, call, outcome, content).await.map(|()| Moved::On)
    }

    async fn act(&self, scene: &Scene, call: CallId, tool: BuiltIn, arguments: Value) -> Result<Act, Fault> {
        match tool {
            BuiltIn::CreateTasks => self.create_tasks(scene, parse(arguments)?),
            BuiltIn::Delegate => self.delegate(scene, call, parse(arguments)?),
            BuiltIn::ListTasks => self.list_tasks(scene, parse(arguments)?),
            BuiltIn::ReadTask => self.read_task(scene, parse(arguments)?),
            BuiltIn::UpdateTask => self.update_task(scene, parse(arguments)?),
            BuiltIn::CancelTask => self.cancel_task(scene, parse(arguments)?),
            BuiltIn::AnswerQuestion => self.answer_question(scene, parse(arguments)?),
            BuiltIn::SaveArtifact => self.save_artifact(parse(arguments)?).await,
            BuiltIn::ReadArtifact => self.read_artifact(scene, parse(arguments)?),
            BuiltIn::Remember => self.remember(scene, parse(arguments)?),
            BuiltIn::Forget => self.forget(scene, parse(arguments)?),
            BuiltIn::SearchKnowledge => self.search_knowledge(scene, parse(arguments)?).await,
            BuiltIn::Transfer => self.transfer(scene, parse(arguments)?),
            BuiltIn::CallStaff => Ok(self.call_staff(scene, parse(arguments)?)),
            BuiltIn::AskPerson => match parse(arguments)? {
                Question { question } if question.trim().is_empty() => {
                    Err(Fault::Invalid("`question` is empty".into()))
                }
                Question { question } => Ok(Act::Ask(Ask::Question { call, question })),
            },
            BuiltIn::Verdict => {
                let Verdict { accepted, reason } = parse(arguments)?;
                Ok(Act::Record(Vec::new(), Step::Verdict { accepted, reason }))
            }
        }
    }
}

fn refused(refusal: &Refusal) -> (CallOutcome, String) {
    let denied = matches!(refusal, Refusal::KeyRevoked | Refusal::TooMany { .. });
    (if denied { CallOutcome::Denied } else { CallOutcome::Failed }, format!("{refusal}. Nothing was changed."))
}
