//! What a task puts to a person, and what comes of the answer.
//!
//! A wait is an entry in the journal, and so is its decision. The call that an approval shows is the one in the
//! journal, and only that one can run. Who may decide depends on the layout, so the proposer checks that; this module
//! checks that the action fits, that it comes once, and that a model gives nothing but answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::chore::Chore;
use crate::machine::{Fault, Tx};
use crate::{
    CallId, Ending, Happening, KeyId, Read, Refusal, Run, RunId, RunState, Shortfall, State, Step, StoreError, Time,
};

/// A tool call, as it is shown to the person who decides on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredCall {
    /// Which call.
    pub id: CallId,
    /// The tool.
    pub tool: String,
    /// Its arguments.
    pub arguments: Value,
    /// The decider's key must allow one of these.
    pub capabilities: Vec<String>,
    /// If not empty, the decider must be in one of these audiences, and must not be the one who asked.
    pub by: Vec<String>,
}

/// Something that needs a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Ask {
    /// A call may not run until it is approved.
    Approval { call: StoredCall, expires: Option<Time> },
    /// A workflow may not go on until a person agrees. If `by` is not empty, it binds them as it does for a call.
    Consent { call: CallId, step: String, prompt: String, by: Vec<String>, expires: Option<Time> },
    /// The agent has a question.
    Question { call: CallId, question: String },
    /// A call that must not happen twice was started, and its result was never recorded.
    UnknownOutcome { call: StoredCall, reason: String },
    /// A budget is spent.
    Budget(Shortfall),
    /// A dependency failed or was cancelled.
    Dependency { task: RunId, state: RunState },
    /// The reviewer has refused the result too many times.
    Review { result: String, reason: String },
}

impl Ask {
    /// Its name in the API.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Approval { .. } | Self::Consent { .. } => "approval",
            Self::Question { .. } => "question",
            Self::UnknownOutcome { .. } => "unknown_outcome",
            Self::Budget(_) => "budget",
            Self::Dependency { .. } => "dependency",
            Self::Review { .. } => "review",
        }
    }

    /// What a person may do about it.
    pub fn actions(&self) -> &'static [Action] {
        match self {
            Self::Approval { .. } | Self::Consent { .. } | Self::Dependency { .. } => {
                &[Action::Approve, Action::Reject]
            }
            Self::Question { .. } => &[Action::Answer],
            Self::UnknownOutcome { .. } => &[Action::Retry, Action::Answer, Action::Reject],
            Self::Budget(_) => &[Action::Retry],
            Self::Review { .. } => &[Action::Approve, Action::Retry, Action::Reject],
        }
    }

    fn expires(&self) -> Option<Time> {
        if let Self::Approval { expires, .. } | Self::Consent { expires, .. } = self { *expires } else { None }
    }

    /// The call that it is about, if any.
    pub fn call(&self) -> Option<CallId> {
        match self {
            Self::Approval { call, .. } | Self::UnknownOutcome { call, .. } => Some(call.id),
            Self::Question { call, .. } | Self::Consent { call, .. } => Some(*call),
            Self::Budget(_) | Self::Dependency { .. } | Self::Review { .. } => None,
        }
    }
}

/// What a person does about a wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Let it go ahead.
    Approve,
    /// Refuse it.
    Reject,
    /// Give the text that is needed.
    Answer,
    /// Try again.
    Retry,
}

/// Who decided.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decider {
    /// Their key.
    pub key: KeyId,
    /// The end user that it acted for.
    pub user: Option<String>,
    /// The agent that passed the answer on.
    pub agent: Option<String>,
}

/// A person's decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// The index of the entry that asked.
    pub wait: u32,
    /// What they chose.
    pub action: Action,
    /// The answer, or a reason.
    pub text: Option<String>,
    /// Who.
    pub by: Decider,
}

impl<S: Read> State<S> {
    /// What the entry `wait` asked, whether or not it has been decided.
    pub fn asked(&self, id: RunId, wait: u32) -> Result<Option<Ask>, StoreError> {
        Ok(if let Some(Step::Asked(ask)) = self.step(id, wait)? { Some(ask) } else { None })
    }

    /// What a run waits for, oldest first, each with its id.
    pub fn waits(&self, run: &Run) -> Result<Vec<(u32, Ask)>, StoreError> {
        run.waiting
            .iter()
            .filter_map(|&wait| self.asked(run.id, wait).map(|ask| Some((wait, ask?))).transpose())
            .collect()
    }
}

impl Tx<'_> {
    /// Opens waits. The caller sets the run's state and saves it.
    pub(crate) fn ask(&mut self, run: &mut Run, asks: Vec<Ask>) -> Result<(), Fault> {
        if !asks.is_empty() {
            self.announce(run, Happening::TaskWaiting(run.id))?;
        }
        for ask in asks {
            if let Some(expires) = ask.expires() {
                self.schedule(expires, &Chore::Clock(run.id));
            }
            if matches!(ask, Ask::UnknownOutcome { .. }) {
                self.add_to_tally(run.id.network(), |tally| tally.unknown_outcomes += 1)?;
            }
            run.in_doubt.retain(|call| ask.call() != Some(*call));
            let wait = self.record(run, Step::Asked(ask));
            run.waiting.push(wait);
        }
        Ok(())
    }

    /// Closes a wait that nobody decided.
    pub(crate) fn lapse(&mut self, run: &mut Run, wait: u32, reason: &str) {
        run.waiting.retain(|&open| open != wait);
        self.record(run, Step::Lapsed { wait, reason: reason.to_owned() });
    }

    /// Saves a run that has news for its agent. One that an agent holds will find it in the journal.
    pub(crate) fn resume(&mut self, mut run: Run) -> Result<(), Fault> {
        if matches!(run.state, RunState::Waiting | RunState::Blocked) {
            run.state = RunState::Queued;
            run.card.iter_mut().for_each(|card| (card.awaits, card.wakes) = (Vec::new(), None));
        }
        self.save(run)
    }

    pub(crate) fn decide(&mut self, id: RunId, decision: Decision) -> Result<(), Fault> {
        let mut run = self.task(id)?.ok_or(Refusal::Missing("task"))?;
        let (wait, action) = (decision.wait, decision.action);
        let ask = self.asked(id, wait)?.ok_or(Refusal::Missing("wait"))?;
        let expired = ask.expires().is_some_and(|expires| expires <= self.now);
        if expired || !run.waiting.contains(&wait) {
            return Err(Refusal::Decided.into());
        }
        if decision.by.agent.is_some() && !matches!(ask, Ask::Question { .. }) {
            return Err(Refusal::WrongAction("only a person can decide that, and not through an agent".into()).into());
        }
        if !ask.actions().contains(&action) {
            let actions = format!("{:?}", ask.actions()).to_lowercase();
            return Err(
                Refusal::WrongAction(format!("a wait of the kind `{}` takes one of {actions}", ask.kind())).into()
            );
        }
        if action == Action::Answer && decision.text.as_ref().is_none_or(|text| text.trim().is_empty()) {
            return Err(Refusal::WrongAction("an answer needs `text`".into()).into());
        }
        if action == Action::Approve && matches!(ask, Ask::Approval { .. }) && self.standing(run.key)?.is_none() {
            let why = "the key that asked has been revoked, so the call would be denied; reject it, and ask again";
            return Err(Refusal::WrongAction(why.into()).into());
        }
        run.waiting.retain(|&open| open != wait);
        self.record(&mut run, Step::Decided(decision));
        match (ask, &mut run.card) {
            (Ask::Dependency { task, .. }, _) if action == Action::Reject => {
                self.end(run, Ending::failed(format!("its dependency {task} did not finish")))
            }
            (Ask::Dependency { task, .. }, Some(card)) => {
                card.waived.push(task);
                self.check_dependencies(run)
            }
            (Ask::UnknownOutcome { call, .. }, _) if action == Action::Retry => {
                run.released.push(call.id);
                self.resume(run)
            }
            (Ask::Budget(_), Some(card)) => {
                card.starved = None;
                self.resume(run)
            }
            _ => self.resume(run),
        }
    }

    /// Acts on whichever of a task's times have passed.
    pub(crate) fn check_clock(&mut self, id: RunId) -> Result<(), Fault> {
        let Some(mut run) = self.task(id)?.filter(|run| run.state.is_open()) else { return Ok(()) };
        let (now, mut is_late, mut wakes) = (self.now, false, false);
        if let Some(card) = &mut run.card {
            // One that is already seeing its steps out is left to do so.
            is_late = card.deadline.is_some_and(|deadline| deadline <= now) && card.undoing <= super::Undoing::Ready;
            wakes = card.wakes.take_if(|time| *time <= now).is_some();
            card.paused_until.take_if(|until| *until <= now);
        }
        if is_late {
            return self.halt(run, Ending::failed("its deadline passed"));
        }
        let entries = run.entries;
        for (wait, ask) in self.waits(&run)? {
            if ask.expires().is_some_and(|expires| expires <= now) {
                self.lapse(&mut run, wait, "nobody approved it in time");
            }
        }
        let starved = run.card.as_ref().is_some_and(|card| card.starved.is_some());
        if (wakes || run.entries > entries) && !starved { self.resume(run) } else { self.save(run) }
    }
}
