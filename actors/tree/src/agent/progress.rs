//! What a journal adds up to, and what comes next. It is a pure function of the steps, which is why a run can stop
//! anywhere and go on elsewhere.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;
use wardroom_raft::View;
use wardroom_space::Schema;
use wardroom_state::{Action, Ask, Call, CallId, CallOutcome, Decision, Reply, RunId, Step, StoreError};

/// How often a reply in the wrong form is sent back, before the run gives up.
const REPAIRS_MAX: u32 = 3;
/// How many refusals by the reviewer bring in a person.
const REFUSALS_MAX: u32 = 3;
/// How many rounds in a row may do nothing but repeat earlier calls and get the same results.
const STALE_ROUNDS_MAX: u32 = 2;

const NO_VERDICT: &str = "the reviewer gave no verdict";

/// Where a call stands.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Status {
    /// It may be tried.
    #[default]
    Ready,
    /// It must not happen twice, it was begun, and nothing is known of its end.
    InDoubt,
    /// It waits for a person's approval or answer.
    Asked,
    /// It waits for a person to say what became of it.
    BeingChecked,
    Delegated(RunId),
    /// A person, or the lack of one, has settled it. Its result is still to be recorded.
    Settled(CallOutcome, String),
    Done(String),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Attempts {
    pub(super) status: Status,
    pub(super) approved: bool,
    pub(super) faults: u32,
}

/// A reply, and what became of its calls.
pub(super) struct Round {
    number: u32,
    pub(super) reply: Reply,
    pub(super) calls: Vec<Attempts>,
}

pub(super) enum Item {
    Round(Round),
    /// Something that the model was told after its reply.
    Note(String),
}

/// Where the result stands with its reviewer.
#[derive(Default, PartialEq)]
enum Review {
    #[default]
    Open,
    Accepted,
    WithPerson,
    Rejected,
}

/// What the rules in force ask of a run.
pub(super) struct Rules<'a> {
    pub(super) schema: Option<&'a Schema>,
    pub(super) reviewed: bool,
    pub(super) max_steps: u32,
    /// Whether a person is reading, who would rather have a reply that was cut short than wait for another.
    pub(super) attended: bool,
    /// Whether only a call to one of the client's tools will do.
    pub(super) must_call: bool,
    /// Whether a reply that was cut short, or is empty, is what the client asked for.
    pub(super) takes_any_length: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Next {
    AskWorker,
    /// About this result.
    AskReviewer(String),
    /// The last reply has calls with no result.
    Calls,
    Repair(String),
    /// Waits for a person, putting this to them unless it has been already.
    Wait(Option<Ask>),
    Finish(Value),
    Fail(String),
}

#[derive(Default)]
pub(super) struct Progress {
    /// The worker's exchange.
    pub(super) work: Vec<Item>,
    /// The exchange of the review under way. Each starts afresh.
    pub(super) review: Vec<Item>,
    /// Model calls that failed since the last reply.
    pub(super) faults: u32,
    rounds: u32,
    steps: u32,
    repairs: u32,
    refusals: u32,
    /// The worker's last answer, and the reviewer's last reason for refusing one.
    draft: String,
    objection: String,
    standing: Review,
    waits: HashMap<u32, Ask>,
    seen: HashSet<u64>,
    /// Rounds in a row whose calls have brought nothing new, counting the last until one of its calls does.
    stale: u32,
}

impl Progress {
    /// What an earlier run's journal adds up to.
    pub(super) fn of(view: &View, run: RunId) -> Result<Self, StoreError> {
        let mut progress = Self::default();
        view.journal(run, 0).try_for_each(|entry| entry.map(|entry| progress.add(entry.index, entry.step)))?;
        Ok(progress)
    }

    /// Takes in the journal's entry at `index`.
    pub(super) fn add(&mut self, index: u32, step: Step) {
        match step {
            Step::Reply(reply) => self.replied(reply),
            Step::Started { call } => self.set(call, Status::InDoubt),
            Step::Delegated { call, task } => self.set(call, Status::Delegated(task)),
            Step::Result { call, content, .. } => self.resolved(call, content),
            Step::ModelFault { .. } => self.faults += 1,
            Step::ToolFault { call, .. } => {
                self.set(call, Status::Ready);
                self.attempts(call).into_iter().for_each(|attempts| attempts.faults += 1);
            }
            Step::Repair { reason } => {
                self.repairs += 1;
                self.exchange_mut().push(Item::Note(reason));
            }
            Step::Verdict { accepted, reason } => self.judged(accepted, reason),
            Step::Asked(ask) => {
                let status =
                    if matches!(ask, Ask::UnknownOutcome { .. }) { Status::BeingChecked } else { Status::Asked };
                ask.call().into_iter().for_each(|call| self.set(call, status.clone()));
                if matches!(ask, Ask::Review { .. }) {
                    self.standing = Review::WithPerson;
                }
                self.waits.insert(index, ask);
            }
            Step::Decided(decision) => self.decided(decision),
            Step::Lapsed { wait, reason } => {
                if let Some(call) = self.waits.remove(&wait).and_then(|ask| ask.call()) {
                    self.set(call, Status::Settled(CallOutcome::Rejected, reason));
                }
            }
            Step::Entered { .. } | Step::Postponed { .. } | Step::Halted(_) | Step::Ended(_) => {}
            Step::Reopened { .. } => self.reopened(),
        }
    }

    fn replied(&mut self, reply: Reply) {
        self.stale = if reply.calls.is_empty() { 0 } else { self.stale + 1 };
        if reply.reviewer.is_none() {
            self.review.clear();
            if reply.calls.is_empty() {
                self.draft.clone_from(&reply.text);
            }
        }
        let exchange = if reply.reviewer.is_some() { &mut self.review } else { &mut self.work };
        let calls = vec![Attempts::default(); reply.calls.len()];
        exchange.push(Item::Round(Round { number: self.rounds, reply, calls }));
        (self.rounds, self.steps, self.faults) = (self.rounds + 1, self.steps + 1, 0);
    }

    fn resolved(&mut self, id: CallId, content: String) {
        if let Some((call, _)) = self.call(id) {
            let mut hasher = DefaultHasher::new();
            (&call.name, &call.arguments, &content).hash(&mut hasher);
            if self.seen.insert(hasher.finish()) {
                self.stale = 0;
            }
        }
        self.set(id, Status::Done(content));
    }

    fn judged(&mut self, accepted: bool, reason: String) {
        self.review.clear();
        (self.repairs, self.stale) = (0, 0);
        if accepted {
            self.standing = Review::Accepted;
        } else {
            self.refusals += 1;
            self.work.push(Item::Note(format!(
                "A reviewer did not accept that: {reason}\nGive the whole result again, mended."
            )));
            self.objection = reason;
        }
    }

    fn decided(&mut self, Decision { wait, action, text, .. }: Decision) {
        let Some(ask) = self.waits.remove(&wait) else { return };
        let said = text.as_ref().map(|text| format!(" They said: {text}")).unwrap_or_default();
        match (ask.call(), action) {
            (Some(call), Action::Approve | Action::Retry) => {
                self.attempts(call).into_iter().for_each(|it| *it = Attempts { approved: true, ..Attempts::default() });
            }
            (Some(call), Action::Answer) => self.set(call, Status::Settled(CallOutcome::Ok, text.unwrap_or_default())),
            (Some(call), Action::Reject) => {
                let why = match ask {
                    Ask::UnknownOutcome { .. } => {
                        "nobody knows whether this call took effect, and a person chose not to send it again"
                    }
                    _ => "a person rejected this call",
                };
                self.set(call, Status::Settled(CallOutcome::Rejected, format!("{why}.{said}")));
            }
            (None, _) if !matches!(ask, Ask::Review { .. }) => {}
            (None, Action::Approve) => self.standing = Review::Accepted,
            (None, Action::Reject) => self.standing = Review::Rejected,
            (None, Action::Retry | Action::Answer) => {
                (self.standing, self.refusals, self.repairs, self.steps, self.stale) = (Review::Open, 0, 0, 0, 0);
                self.review.clear();
                self.work.extend(text.map(|text| Item::Note(format!("A person adds: {text}"))));
            }
        }
    }

    /// Limits start afresh, and what was undecided when the run ended is asked again.
    fn reopened(&mut self) {
        for (_, ask) in std::mem::take(&mut self.waits) {
            let status = if matches!(ask, Ask::UnknownOutcome { .. }) { Status::InDoubt } else { Status::Ready };
            ask.call().into_iter().for_each(|call| self.set(call, status.clone()));
        }
        if self.standing != Review::Accepted {
            self.standing = Review::Open;
        }
        (self.steps, self.faults, self.repairs, self.refusals, self.stale) = (0, 0, 0, 0, 0);
    }

    fn exchange(&self) -> &[Item] {
        if self.review.is_empty() { &self.work } else { &self.review }
    }

    fn exchange_mut(&mut self) -> &mut Vec<Item> {
        if self.review.is_empty() { &mut self.work } else { &mut self.review }
    }

    /// The last reply, unless the model has been told something since.
    fn round(&self) -> Option<&Round> {
        if let Some(Item::Round(round)) = self.exchange().last() { Some(round) } else { None }
    }

    /// A call of the last reply.
    pub(super) fn call(&self, CallId(round, index): CallId) -> Option<(&Call, &Attempts)> {
        let round = self.round().filter(|last| last.number == round)?;
        round.reply.calls.get(index as usize).zip(round.calls.get(index as usize))
    }

    fn attempts(&mut self, CallId(number, index): CallId) -> Option<&mut Attempts> {
        match self.exchange_mut().last_mut() {
            Some(Item::Round(round)) if round.number == number => round.calls.get_mut(index as usize),
            _ => None,
        }
    }

    fn set(&mut self, call: CallId, status: Status) {
        self.attempts(call).into_iter().for_each(|attempts| attempts.status = status.clone());
    }

    /// The last reply's calls that have no result, in order.
    pub(super) fn open_calls(&self) -> Vec<CallId> {
        let calls = self
            .round()
            .into_iter()
            .flat_map(|round| (0..).zip(&round.calls).map(|(index, it)| (CallId(round.number, index), it)));
        calls.filter(|(_, attempts)| !matches!(attempts.status, Status::Done(_))).map(|(id, _)| id).collect()
    }

    /// The words of the last reply.
    pub(super) fn last_words(&self) -> &str {
        self.round().map_or("", |round| &round.reply.text)
    }

    /// The reviewer that made the last reply, if one did.
    pub(super) fn reviewer(&self) -> Option<&str> {
        self.round()?.reply.reviewer.as_deref()
    }

    pub(super) fn next(&self, rules: &Rules<'_>) -> Next {
        let next = self.next_unlimited(rules);
        match next {
            Next::AskWorker | Next::AskReviewer(_) if self.steps >= rules.max_steps => {
                Next::Fail(format!("it reached its limit of {} model calls (the agent's `max_steps`)", rules.max_steps))
            }
            Next::AskReviewer(result) if self.stale >= STALE_ROUNDS_MAX => {
                Next::Wait(Some(Ask::Review { result, reason: NO_VERDICT.into() }))
            }
            Next::AskWorker if self.stale >= STALE_ROUNDS_MAX => {
                Next::Fail("it kept repeating the same call with the same result, and made no progress".into())
            }
            next => next,
        }
    }

    fn next_unlimited(&self, rules: &Rules<'_>) -> Next {
        let result = || parse_result(&self.draft, rules.schema);
        let ask_person =
            |reason: &str| Next::Wait(Some(Ask::Review { result: self.draft.clone(), reason: reason.into() }));
        match self.standing {
            Review::Accepted => return Next::Finish(result().unwrap_or_else(|_| self.draft.clone().into())),
            Review::Rejected => return Next::Fail("a person rejected its result".into()),
            Review::WithPerson => return Next::Wait(None),
            Review::Open if self.refusals >= REFUSALS_MAX => return ask_person(&self.objection),
            Review::Open if !self.open_calls().is_empty() => return Next::Calls,
            Review::Open => {}
        }
        let answer = match self.work.last() {
            Some(Item::Round(round)) if round.calls.is_empty() => &round.reply,
            _ => return Next::AskWorker,
        };
        let fault = match result() {
            _ if rules.takes_any_length && (answer.truncated || answer.text.trim().is_empty()) => {
                return Next::Finish(answer.text.clone().into());
            }
            _ if answer.truncated && (answer.text.trim().is_empty() || !rules.attended) => {
                "it was cut off by the model's `max_tokens` or its content filter".into()
            }
            _ if answer.text.trim().is_empty() => "it was empty".into(),
            _ if rules.must_call => "it must call one of the tools".into(),
            Err(fault) => fault,
            Ok(result) if !rules.reviewed => return Next::Finish(result),
            Ok(_) if self.review.is_empty() || self.round().is_none_or(|round| !round.calls.is_empty()) => {
                return Next::AskReviewer(self.draft.clone());
            }
            Ok(_) if self.repairs >= REPAIRS_MAX => return ask_person(NO_VERDICT),
            Ok(_) => return Next::Repair("Give your judgement by calling the tool `verdict`.".into()),
        };
        match self.repairs {
            REPAIRS_MAX.. => Next::Fail(format!("its answer could not be used: {fault}")),
            _ => Next::Repair(format!("That answer cannot be used: {fault}. Give the whole answer again, mended.")),
        }
    }
}

/// An answer as a result: the text itself or, under a schema, the JSON in it.
fn parse_result(text: &str, schema: Option<&Schema>) -> Result<Value, String> {
    let Some(schema) = schema else { return Ok(text.into()) };
    // Models like to put JSON in a Markdown fence.
    let fenced = text
        .split_once("```")
        .and_then(|(_, rest)| rest.rsplit_once("```"))
        .map(|(json, _)| json.trim_start_matches("json"));
    let value = serde_json::from_str(text).or_else(|error| fenced.map_or(Err(error), serde_json::from_str));
    let value = value.map_err(|error| format!("it is not JSON ({error})"))?;
    schema.check(&value).map_err(|fault| format!("it does not fit the schema ({fault})"))?;
    Ok(value)
}
