//! One model call: choose the model, wait for a fair turn, build the prompt, reserve the worst case, ask, and note the
//! reply.

use std::time::Duration;

use wardroom_models::{Completion, Finish, ModelError};
use wardroom_raft::{ReplicaError, now};
use wardroom_space::ModelSettings;
use wardroom_state::{Call, Change, Refusal, Reply, Reservation, Step, StoreError, Then, Usage};
use wardroom_telemetry::Span;
use wardroom_telemetry::metrics::{denied, retried};

use super::observed;
use super::pause::back_off;
use super::report::Report;
use super::request::{Aim, Prompt};
use super::scene::Scene;
use super::stop::Stop;
use super::worker::Worker;
use crate::meters::{reservation, task_meters};
use crate::{TurnError, TurnEvent, key_meters};

/// With pauses that double from half a second to five minutes, a task rides out an outage of about an hour.
const FAULTS_MAX: u32 = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(500);

impl Worker<'_> {
    /// Asks the worker's model for its next reply or, given a `result`, the reviewer's for its judgement of that.
    ///
    /// It may instead do something that has to come first, and is then called again.
    pub(super) async fn think(&mut self, own: &Scene, result: Option<&str>) -> Result<(), Stop> {
        let Some(scene) = &self.lineup.next(own) else { return Box::pin(self.await_rate()).await };
        let (context, settings, name) = (self.context, scene.model()?, scene.model_name());
        let failed = |error| TurnError::Model { name: name.to_owned(), error };
        if result.is_none() && !std::mem::replace(&mut self.has_named_provider, true) {
            Span::note("gen_ai.provider.name", observed::provider(settings));
        }
        let model = match context.models.model(scene.layout.id(), name, settings) {
            Ok(model) => model,
            Err(error) => return self.fall_back(own, name, failed(error)).await,
        };
        if self.ticket.is_some() && self.report.is_none() {
            self.report = Some(Report::gather(&context.replica.view(), scene)?);
        }

        let mut _turn = None;
        if self.ticket.is_none() {
            self.flush().await?;
            let gate = context.gates.enter(&self.agent.turnstiles, scene.layout.id(), name, settings.concurrency);
            _turn = self.unless_stopped(gate, true).await?;
        }
        let kit = super::kit::offer(context, scene, self.setting(result.is_some()));
        let (tools, unreachable) = self.unless_stopped(kit, true).await?;
        // A task can afford to wait for its tools, where a person would rather have an answer without them.
        if let Some((_, error)) = unreachable.first().filter(|_| self.ticket.is_none()) {
            self.note(Step::ModelFault { reason: error.to_string(), cut_off: false });
            return self.try_later(1, None, TurnError::GaveUp("its tools could not be reached".into())).await;
        }
        if result.is_none() {
            Box::pin(self.recall(scene)).await?;
        }

        let missing: Vec<_> = unreachable.iter().map(|(entry, _)| entry.as_str()).collect();
        let Prompt { request, tokens, aim } = match self.prompt(scene, result, self.with_client_tools(tools), &missing)
        {
            Err(error @ TurnError::TooLong { message, context, reply, .. }) => {
                return match self.lineup.too_long.get(name).cloned() {
                    // The server's window was guessed too small, and the barest prompt has yet to be tried.
                    Some((refused, _)) if message + context < refused => {
                        self.narrow(name, message + context, reply);
                        Ok(())
                    }
                    Some((_, said)) => self.fall_back(own, name, failed(said)).await,
                    None => self.fall_back(own, name, error).await,
                };
            }
            prompt => prompt?,
        };
        let worst = Usage { input_tokens: tokens, output_tokens: request.max_tokens.into() };
        if !self.reserve(self.reservation(scene, settings, worst)?).await? {
            return Ok(());
        }

        // Words from an earlier reply of this turn are set apart from these.
        let (ticket, mut gap, mut spoke) = (self.ticket.filter(|_| request.stream), self.streamed, false);
        let mut on_text = |text: &str| {
            spoke = true;
            let text = if std::mem::take(&mut gap) { format!("\n\n{text}") } else { text.to_owned() };
            ticket.into_iter().for_each(|ticket| ticket.tell(TurnEvent::Text(text.clone())));
        };
        let asker = scene.asker();
        let asking = observed::complete(&asker, settings, self.origin.conversation, &*model, &request, &mut on_text);
        let completion = self.unless_stopped(asking, self.ticket.is_some()).await?;
        let heard = spoke && request.stream;
        self.streamed |= heard;
        let (error, aim) = match (completion, aim) {
            (Err(error), aim) => (error, aim),
            (Ok(Completion { text, usage, finish, .. }), Aim::Summary(due)) => {
                self.summarised = true;
                // A refusal is no summary, and must not take the old one's place.
                let text = if finish == Finish::Filtered { "" } else { &text };
                let summarise = Change::Summarise { summary: due.written(text), usage: spent(usage) };
                return self.commit(vec![summarise], Then::Continue).await;
            }
            (Ok(completion), Aim::Reply(sources)) => {
                let silence = silence(&completion).filter(|_| self.ticket.is_some() && !self.is_cut_by_client());
                self.note(Step::Reply(reply(completion, result.map(|_| scene.agent_name.clone()))));
                self.cite(sources);
                // A person is told at once, where a task's model is asked again.
                let Some(cause) = silence else { return Ok(()) };
                self.note(Step::Repair { reason: "You said nothing. Answer now.".into() });
                return Err(failed(ModelError::Permanent(cause.into())).into());
            }
        };
        let cut_off = heard || matches!(error, ModelError::CutOff(_));
        self.note(Step::ModelFault { reason: error.to_string(), cut_off });
        let has_extras = request.messages.len() > 1 || !request.memories.is_empty() || !request.passages.is_empty();
        match (&error, aim) {
            _ if heard => Err(failed(error).into()),
            (ModelError::Permanent(said), _)
                if let Some(refused) = request.sampling.keys().find(|it| said.contains(*it)) =>
            {
                self.fall_back(own, name, TurnError::Unsupported(refused.clone())).await
            }
            (ModelError::TooLong(_), aim) if has_extras || aim.can_shrink() => {
                tracing::warn!(model = name, %error, "the server's window is smaller than `context_tokens`");
                self.narrow(name, tokens * 2 / 3, request.max_tokens);
                self.lineup.too_long.insert(name.to_owned(), (tokens, error));
                Ok(())
            }
            // The turn can do without, on as much history as fits. The next one tries again.
            (_, Aim::Summary(_)) if matches!(error, ModelError::Permanent(_)) || !self.lineup.has_spare(own, name) => {
                self.summarised = true;
                Ok(())
            }
            _ => self.fall_back(own, name, failed(error)).await,
        }
    }

    /// Fits the model's later prompts to this many tokens.
    fn narrow(&mut self, model: &str, prompt: u64, reply: u32) {
        self.windows.insert(model.to_owned(), u32::try_from(prompt + u64::from(reply)).unwrap_or(u32::MAX));
    }

    /// Returns whether the call may be made now.
    async fn reserve(&mut self, call: Reservation) -> Result<bool, Stop> {
        // Looking first saves a command that would only be refused.
        let (view, network) = (self.context.replica.view(), self.id.network());
        let is_held = call.pace.is_some() && view.held_until(network, &call, now().max(view.time()?))?.is_some();
        drop(view);
        if !is_held {
            match self.commit(Vec::new(), Then::Reserve(call.clone())).await {
                Err(Stop::Failed(TurnError::Replica(ReplicaError::Refused(Refusal::RateLimited { .. })))) => {}
                reserved => {
                    self.lineup.let_through();
                    let is_parked = reserved.is_ok() && self.is_released();
                    if is_parked || matches!(&reserved, Err(Stop::Failed(error)) if is_over_budget(error)) {
                        denied("budget");
                    }
                    return reserved.map(|()| !self.is_released());
                }
            }
        }
        denied("model_rate");
        self.lineup.hold(call);
        // A step that has ended must not stay unrecorded through the wait.
        self.flush_any().await.map(|()| false)
    }

    /// After the model `name` has failed: goes on to the next, or waits for a better time, or gives up.
    async fn fall_back(&mut self, own: &Scene, name: &str, error: TurnError) -> Result<(), Stop> {
        let (is_transient, asked) = match &error {
            TurnError::Model { error: ModelError::Transient { retry_after, .. }, .. } => (true, *retry_after),
            TurnError::Model { error: ModelError::CutOff(_), .. } => (true, None),
            _ => (false, None),
        };
        if self.lineup.fail(own, name, is_transient) {
            retried("model");
            tracing::warn!("asking its fallback, since {error}");
            return self.flush_any().await;
        }
        if self.ticket.is_some() || !self.lineup.may_recover(own) {
            return Err(error.into());
        }
        let models = own.chain().count();
        self.try_later(models as u32, asked.filter(|_| models == 1), error).await
    }

    /// Each round of tries leaves a fault in the journal for each of `models`.
    async fn try_later(&mut self, models: u32, asked: Option<Duration>, giving_up: TurnError) -> Result<(), Stop> {
        match self.progress.faults.div_ceil(models) {
            FAULTS_MAX.. => Err(giving_up.into()),
            rounds => {
                retried("model");
                self.pause(back_off(FIRST_PAUSE, rounds, asked)).await
            }
        }
    }

    fn reservation(&self, scene: &Scene, model: &ModelSettings, worst: Usage) -> Result<Reservation, StoreError> {
        let (view, now) = (self.context.replica.view(), now());
        let mut call = reservation(&scene.layout, scene.room, &scene.asker(), model, worst, self.ticket.is_some());
        call.meters.extend(key_meters(&view, &scene.layout, self.origin.key, now)?);
        call.meters.extend(task_meters(&view, self.id)?);
        Ok(call)
    }
}

fn is_over_budget(error: &TurnError) -> bool {
    matches!(error, TurnError::Replica(ReplicaError::Refused(Refusal::OverBudget(_))))
}

/// Why a reply holds nothing, if it does.
fn silence(completion: &Completion) -> Option<&'static str> {
    (completion.text.trim().is_empty() && completion.calls.is_empty()).then_some(match completion.finish {
        Finish::Length => "it used all of `max_tokens` before it said anything; raise that setting",
        Finish::Filtered => "its content filter withheld the reply",
        Finish::Stop => "its reply was empty",
    })
}

fn reply(completion: Completion, reviewer: Option<String>) -> Reply {
    let Completion { text, calls, extra, finish, usage } = completion;
    let calls = calls.into_iter().map(|call| Call {
        id: call.id,
        name: call.name,
        arguments: call.arguments,
        extra: call.extra,
    });
    Reply { reviewer, text, calls: calls.collect(), extra, truncated: finish != Finish::Stop, usage: spent(usage) }
}

pub(crate) fn spent(usage: wardroom_models::Usage) -> Usage {
    Usage { input_tokens: usage.input_tokens, output_tokens: usage.output_tokens }
}
