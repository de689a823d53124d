//! Turns whose client keeps the transcript, and has tools of its own.
//!
//! Such a client is never shown the room's own calls, so a model that read only its transcript would make them again.
//! The id of each call that is handed back therefore names its turn, and that turn's journal is shown in its place.

use std::collections::HashSet;

use serde_json::{Map, Value};
use wardroom_models::{Message, ToolSpec};
use wardroom_raft::View;
use wardroom_space::{Provider, Schema};
use wardroom_state::{CallId, CallOutcome, ClientTool, Ending, Framing, Said, Speaker, Step, StoreError, Then};

use super::progress::Progress;
use super::scene::Scene;
use super::stop::Stop;
use super::window::{Past, render_calls, render_reply};
use super::worker::Worker;
use crate::parameters::{UNREADABLE, not_valid};
use crate::{TurnError, TurnEvent};

/// How many of a transcript's latest replies are looked up.
const RESTORED_MAX: usize = 32;
const HANDED_BACK: &str = "The person's application made this call, and its result is not kept.";
const ONE_AT_A_TIME: &str = "Error: only one call is made at a time. Make this one again, if it is still needed.";

/// A client's transcript, as a prompt takes it.
#[derive(Default)]
pub(super) struct Transcript {
    /// What came before the message, oldest first.
    pub(super) past: Vec<Past>,
    /// The calls made since, in groups that must stay together.
    pub(super) steps: Vec<Vec<Message>>,
}

/// Refuses a parameter that this model has no counterpart for.
///
/// The embedded model gives its likeliest answer, which is one that any temperature, `top_p` or seed may give.
pub(super) fn check(framing: &Framing, provider: &Provider) -> Result<(), TurnError> {
    if framing.must_call && *provider == Provider::Embedded {
        return Err(TurnError::Unsupported("tool_choice".into()));
    }
    let is_honoured = |name: &str, value: &Value| match provider {
        Provider::Embedded => matches!(name, "temperature" | "top_p" | "seed"),
        Provider::Anthropic { .. } if name == "temperature" => value.as_f64().is_some_and(|it| it <= 1.0),
        Provider::Anthropic { .. } => matches!(name, "top_p" | "stop"),
        Provider::Openai { .. } => true,
    };
    let refused = framing.sampling.iter().find(|(name, value)| !is_honoured(name, value));
    refused.map_or(Ok(()), |(name, _)| Err(TurnError::Unsupported(name.clone())))
}

/// Why a call to a client's tool cannot be handed back, if it cannot.
pub(super) fn fault_in(tool: &ClientTool, arguments: &Result<Value, String>) -> Option<String> {
    if !tool.is_offered {
        return Some("this tool may not be called now".into());
    }
    let Ok(arguments) = arguments else { return Some(UNREADABLE.into()) };
    let checked = tool.is_strict.then(|| Schema::new(&tool.parameters)?.check(arguments))?;
    checked.err().map(not_valid)
}

impl Worker<'_> {
    pub(super) fn framing(&self) -> Option<&Framing> {
        self.brief.framing.as_deref()
    }

    /// Whether the reply must call one of the client's tools.
    pub(super) fn must_call(&self) -> bool {
        self.ticket.is_some() && self.framing().is_some_and(|framing| framing.must_call)
    }

    /// Whether the client has said where a reply stops, and so takes one that is cut short, or empty.
    pub(super) fn is_cut_by_client(&self) -> bool {
        self.ticket.is_some()
            && self.framing().is_some_and(|it| it.max_tokens.is_some() || it.sampling.contains_key("stop"))
    }

    pub(super) fn client_tool(&self, name: &str) -> Option<&ClientTool> {
        self.framing()?.tools.iter().find(|tool| tool.name == name)
    }

    /// The room's `own` tools, with the client's for as long as that is there.
    pub(super) fn with_client_tools(&self, mut own: Vec<ToolSpec>) -> Vec<ToolSpec> {
        own.retain(|spec| !self.must_call() && self.client_tool(&spec.name).is_none());
        let theirs = self.framing().filter(|_| self.ticket.is_some()).into_iter().flat_map(|it| it.tools.clone());
        own.extend(
            theirs.filter(|tool| tool.is_offered).map(|ClientTool { name, description, parameters, .. }| ToolSpec {
                name,
                description,
                parameters,
            }),
        );
        own
    }

    /// Ends the turn, with these calls of its last reply left to the client.
    pub(super) async fn hand_back(&mut self, calls: Vec<CallId>) -> Result<(), Stop> {
        let (one_call, mut names) = (self.framing().is_some_and(|framing| framing.one_call), Vec::new());
        for call in calls {
            if one_call && !names.is_empty() {
                self.note(Step::Result { call, outcome: CallOutcome::Failed, content: ONE_AT_A_TIME.into() });
            } else {
                names.extend(self.progress.call(call).map(|(call, _)| call.name.clone()));
                self.note(Step::Result { call, outcome: CallOutcome::HandedBack, content: HANDED_BACK.into() });
            }
        }
        let said = self.progress.last_words().to_owned();
        let stored = format!("{said}\n[Asked the person's application to call: {}]", names.join(", "));
        let ending = Ending::Done { result: stored.trim_start().into() };
        self.commit(Vec::new(), Then::End { ending, reported: None }).await?;
        if !self.streamed {
            self.tell(TurnEvent::Text(said));
        }
        Ok(())
    }

    pub(super) fn transcript(&self, view: &View, scene: &Scene) -> Result<Transcript, StoreError> {
        let Some(Framing { before, after, .. }) = self.framing() else { return Ok(Transcript::default()) };
        let mut looked_up = HashSet::new();
        // Newest first, since those matter most.
        let mut steps_of = |said: &Said| {
            let turn = said.calls.first().and_then(|(call, _)| CallId::from_key(&call.id)).map(|(turn, _)| turn);
            let turn = turn.filter(|&turn| looked_up.len() < RESTORED_MAX && looked_up.insert(turn));
            let restored = turn.map(|turn| self.restore(view, scene, turn, said)).transpose()?.flatten();
            Ok::<_, StoreError>(restored.unwrap_or_else(|| {
                let (calls, results): (_, Vec<_>) = said.calls.iter().cloned().unzip();
                vec![render_reply(said.text.clone(), calls, Map::new(), results)]
            }))
        };
        let (mut steps, mut past) = (Vec::new(), Vec::<Past>::new());
        for said in after.iter().rev() {
            steps.splice(..0, steps_of(said)?);
        }
        let message = |speaker, text: &str| Past {
            steps: Vec::new(),
            is_whole: true,
            message: wardroom_state::Message::new(speaker, text.to_owned()),
        };
        for said in before.iter().rev() {
            if said.calls.is_empty() {
                past.push(message(said.speaker, &said.text));
                continue;
            }
            let answer = past.pop_if(|later| later.message.speaker == Speaker::Assistant);
            let mut answer = answer.unwrap_or_else(|| message(Speaker::Assistant, ""));
            answer.steps.splice(..0, steps_of(said)?.into_iter().flatten());
            past.push(answer);
        }
        past.reverse();
        Ok(Transcript { past, steps })
    }

    /// All the calls of the `turn` that ended in `said`, unless it is gone, or is not this person's.
    fn restore(
        &self,
        view: &View,
        scene: &Scene,
        turn: wardroom_state::RunId,
        said: &Said,
    ) -> Result<Option<Vec<Vec<Message>>>, StoreError> {
        let is_own = |run: &wardroom_state::Run| {
            run.owner == self.origin.owner && run.turn.as_ref().is_some_and(|turn| turn.hands_back) && scene.sees(run)
        };
        if !view.run(turn)?.is_some_and(|run| is_own(&run)) {
            return Ok(None);
        }
        let mut progress = Progress::of(view, turn)?;
        for (call, result) in &said.calls {
            match CallId::from_key(&call.id).filter(|&(run, call)| run == turn && progress.call(call).is_some()) {
                Some((_, call)) => {
                    progress.add(u32::MAX, Step::Result { call, outcome: CallOutcome::Ok, content: result.clone() });
                }
                None => return Ok(None),
            }
        }
        Ok(Some(render_calls(&progress.work)))
    }
}
