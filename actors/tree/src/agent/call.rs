//! An agent's tool calls. A reply's calls run in order. One that waits for approval does not hold up the rest; one in
//! doubt does.

use std::time::Duration;

use serde_json::Value;
use wardroom_space::{BUILT_IN_TOOLS, Effect};
use wardroom_state::{Artifact, Ask, CallId, CallOutcome, Change, Ending, Event, RunId, RunState, Step};
use wardroom_telemetry::Trace;
use wardroom_telemetry::metrics::{denied, retried};
use wardroom_tools::ToolError;

use super::framed;
use super::kit::{self, Found};
use super::observed::ToolUse;
use super::outside::{self, CUT_OFF, Clearance, DOUBT, FIRST_PAUSE, Outside, stored};
use super::pause::back_off;
use super::progress::{Attempts, Status};
use super::scene::Scene;
use super::stop::Stop;
use super::window::cut;
use super::worker::Worker;
use crate::TurnEvent;
use crate::parameters::UNREADABLE;

/// A person in a chat is not kept waiting for a longer pause than this.
const ATTENDED_PAUSE_MAX: Duration = Duration::from_secs(3);
/// Nor longer than this for a delegate; the turn then becomes a task.
const ATTENDED_WAIT_MAX: Duration = Duration::from_secs(60);
const SHOWN_BYTES_MAX: usize = 16 * 1024;

/// What became of an attempt to move one call on.
pub(super) enum Moved {
    /// The journal has a new step.
    On,
    /// It needs a person.
    Ask(Ask),
}

/// How many bytes of a result a model is shown: about a third of a small window.
pub(super) fn shown_bytes(scene: &Scene) -> usize {
    scene.model().map_or(SHOWN_BYTES_MAX, |model| SHOWN_BYTES_MAX.min(model.context_tokens as usize))
}

impl Worker<'_> {
    /// Moves the first call on that can be, or else parks the run for whatever they all wait for.
    pub(super) async fn make_calls(&mut self, scene: &Scene) -> Result<(), Stop> {
        let (mut asks, mut awaits, mut for_client) = (Vec::new(), Vec::new(), Vec::new());
        for id in self.progress.open_calls() {
            let Some((call, attempts)) = self.progress.call(id).map(|(call, it)| (call.clone(), it.clone())) else {
                continue;
            };
            match attempts.status.clone() {
                Status::Asked | Status::Done(_) => {}
                Status::BeingChecked => break,
                Status::Settled(outcome, content) => return self.finish_call(scene, id, outcome, content).await,
                Status::Delegated(task) => match self.ending_of(task)? {
                    Some(done @ Ending::Done { .. }) => {
                        return self.finish_call(scene, id, CallOutcome::Ok, done.text()).await;
                    }
                    Some(other) => {
                        let reason = format!("the delegate did not finish, because {}", other.text());
                        return self.finish_call(scene, id, CallOutcome::Failed, reason).await;
                    }
                    None => awaits.push(task),
                },
                Status::InDoubt => {
                    let call = stored(scene, id, &call.name, &call.arguments.unwrap_or_default());
                    asks.push(Ask::UnknownOutcome { call, reason: CUT_OFF.into() });
                    break;
                }
                Status::Ready if let Some(tool) = self.client_tool(&call.name) => {
                    let gone = self.ticket.is_none().then(|| "the person's application is no longer there".into());
                    match gone.or_else(|| framed::fault_in(tool, &call.arguments)) {
                        Some(fault) => return self.finish_call(scene, id, CallOutcome::Failed, fault).await,
                        None => for_client.push(id),
                    }
                }
                Status::Ready if self.must_call() => {
                    return self.finish_call(scene, id, CallOutcome::Denied, outside::denial(scene, &call.name)).await;
                }
                Status::Ready => match self.try_call(scene, id, &call.name, call.arguments, &attempts).await? {
                    Moved::On => return Ok(()),
                    Moved::Ask(ask) => {
                        let in_doubt = matches!(ask, Ask::UnknownOutcome { .. });
                        asks.push(ask);
                        // What follows may rest on this call, so it waits until somebody knows.
                        if in_doubt {
                            break;
                        }
                    }
                },
            }
        }
        if let ([], [first, ..], Some(_)) = (&asks[..], &awaits[..], self.ticket)
            && self.stay_for(*first).await?
        {
            return Ok(());
        }
        if asks.is_empty() && awaits.is_empty() && !for_client.is_empty() {
            return self.hand_back(for_client).await;
        }
        self.park(asks, awaits).await
    }

    fn ending_of(&self, task: RunId) -> Result<Option<Ending>, Stop> {
        let view = self.context.replica.view();
        Ok(view.run(task)?.map_or(Ok(Some(Ending::failed("it no longer exists"))), |run| view.ending(&run))?)
    }

    /// Keeps the person company while a delegate works. Returns whether it ended in time, and without needing anyone.
    async fn stay_for(&mut self, task: RunId) -> Result<bool, Stop> {
        self.flush().await?;
        let replica = &self.context.replica;
        let ended = async {
            let mut watch = replica.watch(Event::Run(task));
            loop {
                let state = replica.view().run(task).ok().flatten().map(|run| run.state);
                match state {
                    Some(RunState::Waiting) => return false,
                    Some(state) if state.is_open() => watch.changed().await,
                    _ => return true,
                }
            }
        };
        Ok(self.unless_stopped(tokio::time::timeout(ATTENDED_WAIT_MAX, ended), true).await?.unwrap_or(false))
    }

    async fn try_call(
        &mut self,
        scene: &Scene,
        id: CallId,
        name: &str,
        arguments: Result<Value, String>,
        attempts: &Attempts,
    ) -> Result<Moved, Stop> {
        let found = kit::find(self.context, scene, self.setting(self.progress.reviewer().is_some()), name);
        let (outcome, content) = match (self.unless_stopped(found, true).await?, arguments) {
            (Err(error), _) => {
                let retries = scene.layout.network().tool(name).map_or(0, |(_, settings)| settings.retries);
                return self.after_fault(scene, id, error, attempts.faults < retries).await;
            }
            (Ok(None), _) => (CallOutcome::Denied, outside::denial(scene, name)),
            (Ok(Some(_)), Err(_)) => (CallOutcome::Failed, UNREADABLE.into()),
            (Ok(Some(Found::BuiltIn(tool))), Ok(arguments)) => {
                return self.call_built_in(scene, id, tool, arguments).await;
            }
            (Ok(Some(Found::Module(tool))), Ok(arguments)) => {
                return self.call_module(scene, id, tool, arguments).await;
            }
            (Ok(Some(Found::Workflow(workflow))), Ok(input)) => {
                return self.call_workflow(scene, id, workflow, input).await;
            }
            (Ok(Some(Found::Outside(tool))), Ok(arguments)) => {
                match tool.clear(self.context, scene, self.id, id, &arguments, attempts.approved)? {
                    Clearance::Invalid(fault) => (CallOutcome::Failed, fault),
                    Clearance::Ask(ask) => return Ok(Moved::Ask(ask)),
                    Clearance::Send => return self.send(scene, id, name, tool, arguments, attempts).await,
                }
            }
        };
        let is_declared = BUILT_IN_TOOLS.contains(&name) || scene.layout.network().tools.contains_key(name);
        self.start_use(scene, id, if is_declared { name } else { "_unknown" }, &Value::Null).ended(outcome, &content);
        self.finish_call(scene, id, outcome, content).await.map(|()| Moved::On)
    }

    /// The model's id for a call.
    fn asked_as(&self, id: CallId) -> String {
        self.progress.call(id).map_or_else(|| id.key(self.id), |(call, _)| call.id.clone())
    }

    /// Begins to observe a call that goes no further than this node.
    pub(super) fn start_use(&self, scene: &Scene, id: CallId, name: &str, arguments: &Value) -> ToolUse {
        ToolUse::start(&Trace::current(), &scene.layout.network().id, name, &self.asked_as(id), arguments)
    }

    async fn send(
        &mut self,
        scene: &Scene,
        id: CallId,
        name: &str,
        tool: Outside,
        arguments: Value,
        attempts: &Attempts,
    ) -> Result<Moved, Stop> {
        let (effect, may_retry) = (tool.effect(), attempts.faults < tool.retries);
        let once = effect == Effect::Once;
        if !once {
            self.flush().await?;
        } else if let Err(refusal) = self.attempt(Step::Started { call: id }, Vec::new()).await? {
            return self.finish_call(scene, id, CallOutcome::Denied, refusal.to_string()).await.map(|()| Moved::On);
        }
        self.announce(id, None);
        let sending = tool.send(scene, &self.origin, self.id, id, Some(self.asked_as(id)), arguments.clone());
        // A call with effects is seen through even if its person leaves, so that its outcome is known.
        match self.unless_stopped(sending, effect == Effect::Read && self.ticket.is_some()).await? {
            Ok(content) => self.finish_call(scene, id, CallOutcome::Ok, content).await.map(|()| Moved::On),
            Err(ToolError::Unknown { reason, .. }) if once => {
                Ok(Moved::Ask(Ask::UnknownOutcome { call: stored(scene, id, name, &arguments), reason }))
            }
            Err(error) => self.after_fault(scene, id, error, may_retry).await,
        }
    }

    async fn after_fault(
        &mut self,
        scene: &Scene,
        id: CallId,
        error: ToolError,
        may_retry: bool,
    ) -> Result<Moved, Stop> {
        if let ToolError::NotSent { retry_after, .. } | ToolError::Unknown { retry_after, .. } = &error {
            let faults = self.progress.call(id).map_or(0, |(_, attempts)| attempts.faults) + 1;
            let pause = back_off(FIRST_PAUSE, faults, *retry_after);
            if may_retry && (self.ticket.is_none() || pause <= ATTENDED_PAUSE_MAX) {
                retried("tool");
                self.note(Step::ToolFault { call: id, reason: error.to_string() });
                return self.pause(pause).await.map(|()| Moved::On);
            }
        }
        let doubt = if matches!(error, ToolError::Unknown { .. }) { DOUBT } else { "" };
        self.finish_call(scene, id, CallOutcome::Failed, format!("{error}{doubt}")).await.map(|()| Moved::On)
    }

    /// Records a call's result. One that is too long to show is kept whole as an artifact.
    pub(super) async fn finish_call(
        &mut self,
        scene: &Scene,
        id: CallId,
        outcome: CallOutcome,
        content: String,
    ) -> Result<(), Stop> {
        let content = match outcome {
            CallOutcome::Ok | CallOutcome::HandedBack => content,
            CallOutcome::Failed => format!("Error: {content}"),
            CallOutcome::Denied | CallOutcome::Rejected => format!("Refused: {content}"),
        };
        if outcome == CallOutcome::Denied {
            denied("capability");
            tracing::warn!(run = %self.id, room = scene.path(), agent = scene.agent_name, "denied a tool call: {content}");
        }
        self.announce(id, Some(outcome));
        if content.len() <= shown_bytes(scene) {
            self.note(Step::Result { call: id, outcome, content });
            return self.flush().await;
        }
        let (name, bytes) = (format!("result-{}-{}", id.0, id.1), content.len() as u64);
        let more = if scene.can("artifacts.read") { ", which read_artifact can read" } else { "" };
        let shown = format!(
            "{}\nAll {bytes} bytes are kept as the artifact `{name}`{more}.",
            cut(&content, shown_bytes(scene))
        );
        let blob = self.context.replica.upload(self.id.network(), content.as_bytes()).await?;
        let save = Change::Save(Artifact { name, bytes, is_tool_result: true, blob });
        Ok(self.attempt(Step::Result { call: id, outcome, content: shown }, vec![save]).await??)
    }

    pub(super) fn announce(&self, id: CallId, outcome: Option<CallOutcome>) {
        if let Some((call, _)) = self.progress.call(id) {
            self.tell(TurnEvent::Tool { id: call.id.clone(), name: call.name.clone(), outcome });
        }
    }
}
