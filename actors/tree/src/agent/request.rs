//! Puts one prompt together.
//!
//! What stays the same from turn to turn comes first: the system prompt, the summary and the history. What changes is
//! added to the latest message as notes. So a server can reuse its work on nearly all of a long conversation.

use wardroom_models::{Purpose, Request, ToolSpec};
use wardroom_raft::View;
use wardroom_space::Provider;
use wardroom_state::{Framing, Handover, Order, Passing, Role, Sources, StoreError, Summary};

use super::builtin::BuiltIn;
use super::framed::{self, Transcript};
use super::progress::Progress;
use super::prompt::{self, Part};
use super::recalled::{Shown, fenced};
use super::report::Report;
use super::scene::Scene;
use super::summary::{self, Due};
use super::window::{self, Past, Window, render, render_calls};
use super::worker::Worker;
use crate::TurnError;

/// Passages and memories may take one part in this many of the room that the system prompt and the tools leave.
const RECALLED_SHARE: u64 = 4;
/// How many of the latest hand-overs a turn is told the reasons of.
const HANDOVERS_TOLD_MAX: usize = 6;

/// A call that is ready to be made.
pub(super) struct Prompt {
    pub(super) request: Request,
    /// An estimate of the prompt's tokens.
    pub(super) tokens: u64,
    pub(super) aim: Aim,
}

pub(super) enum Aim {
    /// The run's next reply, which draws on these.
    Reply(Sources),
    Summary(Box<Due>),
}

impl Aim {
    /// Whether a prompt of one message holds anything that a smaller window would leave out.
    pub(super) fn can_shrink(&self) -> bool {
        match self {
            Self::Reply(sources) => !sources.items.is_empty(),
            Self::Summary(_) => true,
        }
    }
}

impl Worker<'_> {
    /// The next call to make: for the worker's reply or, given a `result`, for the reviewer's judgement of that.
    pub(super) fn prompt(
        &self,
        scene: &Scene,
        result: Option<&str>,
        tools: Vec<ToolSpec>,
        missing: &[&str],
    ) -> Result<Prompt, TurnError> {
        let (view, settings) = (self.context.replica.view(), scene.model()?);
        let window = self.windows.get(scene.model_name()).copied().unwrap_or(settings.context_tokens);
        let lines = self.report.as_ref().map(|report| report.lines.clone()).unwrap_or_default();
        let output_schema = self.output_schema(scene).filter(|_| result.is_none()).cloned();
        let part = match (result, self.history) {
            (Some(_), _) => Part::Reviewer,
            (None, Some(_)) => Part::Host,
            (None, None) => Part::Worker,
        };
        // The embedded model takes a message as the person's words alone, and is given the rest as facts.
        let takes_notes = settings.provider != Provider::Embedded;
        let conversation = self.origin.conversation.filter(|_| self.history.is_some() && takes_notes);
        let told_time = conversation.map_or(self.began, |conversation| conversation.made());
        let (atlas, sections) =
            (scene.layout.atlas(), prompt::sections(output_schema.as_ref(), missing).collect::<String>());
        let (mut system, mut facts) = match self.brief.judge {
            Some(_) => (format!("{}{sections}", prompt::JUDGE), Vec::new()),
            None => prompt::system(atlas, scene.room, &scene.agent, part, &sections, told_time),
        };
        // It tells the agent what to do, so it stands here, and it changes only when the person's tasks do.
        system.extend(self.report.as_ref().map(Report::section));
        let unframed = Framing::default();
        let framing @ Framing { instructions, sampling, max_tokens, .. } = self.framing().unwrap_or(&unframed);
        framed::check(framing, &settings.provider)?;
        // A guest's client has no more say than the guest.
        let is_trusted = scene.viewer.as_ref().is_some_and(|viewer| viewer.grant.role > Role::Guest);
        let preface = match instructions.as_str() {
            text if text.is_empty() || !takes_notes => String::new(),
            text if is_trusted => {
                system += &format!("\n# From the application that the person is using\n{text}\n");
                String::new()
            }
            text => format!("{text}\n\n"),
        };
        let Transcript { past: earlier, steps } = self.transcript(&view, scene)?;
        let (opening, exchange, purpose) = match result {
            Some(result) => (prompt::review(&self.brief, result), &self.progress.review, Purpose::Review),
            None if part == Part::Worker => {
                let inputs = prompt::inputs(&view, &self.brief, window)?;
                facts.extend(inputs.iter().filter_map(|input| input.result.clone()));
                (prompt::card(&self.brief, &inputs), &self.progress.work, Purpose::Task(self.brief.goal.clone()))
            }
            None => {
                let purpose = if lines.is_empty() { Purpose::Chat } else { Purpose::Report(lines) };
                (preface + &self.brief.goal, &self.progress.work, purpose)
            }
        };
        let request = Request {
            system,
            facts,
            tools,
            purpose,
            max_tokens: max_tokens.map_or(settings.max_tokens, |asked| asked.min(settings.max_tokens)),
            // Some servers refuse `temperature` beside `top_p`, and would be taken to refuse it always.
            temperature: settings
                .temperature
                .filter(|_| !["temperature", "top_p"].iter().any(|it| sampling.contains_key(*it))),
            sampling: sampling.clone(),
            must_call: self.must_call(),
            // A draft that is not in the form that was asked for must not reach the person.
            stream: self.ticket.is_some_and(|ticket| ticket.stream) && output_schema.is_none() && !self.must_call(),
            output_schema,
            ..Request::default()
        };
        let room = window::room(&request, window);

        let notes = prompt::later_time(atlas, scene.room, told_time, self.began) + &self.handover_note(&view)?;
        let fit = |Shown { section, personal, general, sources }: Shown| {
            let mut request = request.clone();
            let mut add = |facts: Vec<String>| {
                let first = request.facts.len();
                request.facts.extend(facts);
                first..request.facts.len()
            };
            (request.passages, request.memories) = (add(general), add(personal));
            let opening =
                prompt::with_notes(&opening, &if takes_notes { format!("{notes}{section}") } else { String::new() });
            let steps = steps.iter().cloned().chain(render(exchange)).collect();
            Window::new(request, opening, steps, window).map(|window| (window, sources))
        };
        let recalled = self.recalled.as_ref().filter(|_| result.is_none());
        let may_forget = BuiltIn::Forget.is_allowed(scene, self.setting(result.is_some()));
        let shown = |tokens| recalled.map(|recalled| recalled.show(tokens, may_forget)).unwrap_or_default();
        // A message that fits by itself is not refused for what was found for it.
        let (fitted, sources) = fit(shown(room / RECALLED_SHARE)).or_else(|_| fit(shown(0)))?;

        if let Some(mut due) = self.summary_due(settings, window, room)? {
            let request = std::mem::take(&mut due.request);
            return Ok(Prompt { tokens: window::request_tokens(&request), request, aim: Aim::Summary(Box::new(due)) });
        }
        let (request, tokens) = if self.framing().is_some() {
            fitted.with_history(None, earlier.into_iter().rev().map(Ok))?
        } else {
            let summary = self.summary(&view)?.filter(|_| takes_notes);
            let past = self.past(&view, summary.as_ref().map_or(0, |summary| summary.covers));
            fitted.with_history(summary.as_ref().map(summary::shown), past)?
        };
        Ok(Prompt { request, tokens, aim: Aim::Reply(sources) })
    }

    /// What the staff said when they passed the conversation on, for the first turn after that.
    fn handover_note(&self, view: &View) -> Result<String, StoreError> {
        let Some(conversation) = self.origin.conversation else { return Ok(String::new()) };
        let mut note = String::new();
        for handover in view.handovers_before(conversation, self.id)?.take(HANDOVERS_TOLD_MAX) {
            if let Handover {
                passing: Passing::Transfer { .. } | Passing::Answerer(_),
                reason: Some(reason),
                agent: None,
                ..
            } = handover?
            {
                note.insert_str(
                    0,
                    &format!("\nThe staff passed this conversation on, and said: {}\n", fenced(&reason)),
                );
            }
        }
        Ok(note)
    }

    /// The conversation's summary, unless it runs past this run's own message, as it may for a turn that became a task.
    pub(super) fn summary(&self, view: &View) -> Result<Option<Summary>, StoreError> {
        let Some((id, history)) = self.origin.conversation.zip(self.history) else { return Ok(None) };
        Ok(view.summary(id)?.filter(|summary| summary.covers <= history))
    }

    /// The conversation before this run, newest first, back to the position `from`.
    pub(super) fn past<'v>(
        &self,
        view: &'v View,
        from: u64,
    ) -> impl Iterator<Item = Result<Past, StoreError>> + use<'v> {
        let messages = self
            .origin
            .conversation
            .zip(self.history)
            .map(|(id, count)| view.messages(id, Some(count), Order::Descending));
        let messages =
            messages.into_iter().flatten().take_while(move |it| it.as_ref().map_or(true, |it| it.position >= from));
        let (owner, skips_asides) = (self.origin.owner.clone(), self.report.as_ref().is_some_and(|it| it.has_endings));
        messages.filter(move |it| !(skips_asides && it.as_ref().is_ok_and(|it| it.is_aside))).map(move |message| {
            let message = message?;
            // What tools told a member who wrote in this conversation is not for its owner's turns, nor the reverse.
            let own =
                message.after_steps_of.map(|run| view.run(run)).transpose()?.flatten().filter(|run| run.owner == owner);
            let steps = own.map(|run| Progress::of(view, run.id)).transpose()?.unwrap_or_default();
            Ok(Past { steps: render_calls(&steps.work).into_iter().flatten().collect(), message, is_whole: false })
        })
    }
}
