//! One run of one case, as a user that nobody has been before, so that no run sees another's tasks or memories.

use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use serde::Serialize;
use serde_json::{Map, Value, json};
use wardroom_space::cases::{Case, Check, Setup, Turn};

use super::Eval;
use super::calls::{self, Trail};
use super::checks::{self, Finding, Patterns, Seen, Verdict};
use super::session::{Session, fresh_id, has_ended, tokens_of};
use crate::cli::client::code;
use crate::cli::output::{each, text};
use crate::cli::task::wait;

/// The refusals that come of the agent or the map, and so fail a case. Any other says that it could not be run.
const VERDICTS: [&str; 3] = ["agent_gave_up", "outside_network", "too_large"];
/// The node answers as soon as a task ends or waits, but says nothing when only its delegate waits.
const POLL: &str = "2s";
/// A node that has stopped answering must not hold up the report.
const CLEARING_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default, Serialize)]
pub(super) struct Attempt {
    pub(super) user: String,
    pub(super) conversation_id: Option<String>,
    /// The case's task, or the one that its latest turn became.
    pub(super) task_id: Option<String>,
    /// The turns that were answered or refused.
    pub(super) turns: Vec<Played>,
    /// Why it could not be finished.
    pub(super) error: Option<String>,
    /// Why its conversation or tasks could not be cleared up.
    #[serde(skip)]
    pub(super) left_behind: Option<String>,
    pub(super) tokens: u64,
    pub(super) seconds: f64,
}

#[derive(Serialize)]
pub(super) struct Played {
    pub(super) asked: String,
    #[serde(flatten)]
    pub(super) seen: Seen,
    pub(super) checks: Vec<Finding>,
}

impl Attempt {
    /// The checks with this verdict, each with its turn's index.
    pub(super) fn findings(&self, verdict: Verdict) -> impl Iterator<Item = (usize, &Finding)> {
        let all = self.turns.iter().enumerate().flat_map(|(at, turn)| turn.checks.iter().map(move |it| (at, it)));
        all.filter(move |(_, finding)| finding.verdict == verdict)
    }

    pub(super) fn has(&self, verdict: Verdict) -> bool {
        self.findings(verdict).next().is_some()
    }
}

pub(super) struct Player<'a> {
    pub(super) session: &'a Session,
    pub(super) flags: &'a Eval,
    pub(super) defaults: &'a Setup,
    pub(super) patterns: &'a Patterns,
}

impl Player<'_> {
    pub(super) async fn play(&self, case: &Case) -> Attempt {
        let (mut attempt, started, mut began) =
            (Attempt { user: fresh_id(), ..Attempt::default() }, Instant::now(), false);
        let turns = async {
            began = true;
            for turn in &case.turns {
                match tokio::time::timeout(self.flags.timeout, self.take_turn(case, turn, &mut attempt)).await {
                    Ok(Ok(true)) => {}
                    Ok(taken) => return taken.map(drop),
                    Err(_) => return Err(self.overdue(&attempt).await),
                }
            }
            Ok(())
        };
        let error = self.session.unless_halted(turns).await.err();
        (attempt.error, attempt.seconds) = (error.map(|error| format!("{error:#}")), started.elapsed().as_secs_f64());
        if began && !self.flags.keep {
            let cleared = tokio::time::timeout(CLEARING_PATIENCE, self.session.clear_up(&attempt.user)).await;
            let cleared = cleared.unwrap_or_else(|_| Err(anyhow!("the node did not answer in time")));
            // A run that the node never answered has its own error, and most likely left nothing.
            let was_answered = !attempt.turns.is_empty() || attempt.task_id.is_some();
            attempt.left_behind = cleared.err().filter(|_| was_answered).map(|error| format!("{error:#}"));
        }
        attempt
    }

    /// Returns whether the case can go on.
    async fn take_turn(&self, case: &Case, turn: &Turn, attempt: &mut Attempt) -> anyhow::Result<bool> {
        let is_chat = turn.request.contains_key("message");
        let asked = turn.request.values().find_map(Value::as_str).unwrap_or_default().to_owned();
        let reply = self.session.post(&[if is_chat { "chat" } else { "tasks" }], &self.body(case, turn, attempt)).await;
        let expected_refusal =
            turn.checks.iter().find_map(|it| if let Check::Refused(code) = it { Some(code) } else { None });
        let is_verdict = |code: &&str| {
            VERDICTS.contains(code)
                || expected_refusal.is_some_and(|expected| expected == code)
                || (*code == "invalid_request" && asked.trim().is_empty())
        };
        if let Err(error) = &reply
            && let Some(code) = code(error).filter(is_verdict)
        {
            let finding = checks::refusal(expected_refusal.map(String::as_str), code, format!("a refusal: {error}"));
            let goes_on = finding.verdict == Verdict::Passed;
            attempt.turns.push(Played { asked, seen: Seen::default(), checks: vec![finding] });
            return Ok(goes_on);
        }
        let reply = self.flags.place.explain(&self.session.client, reply).await?;
        let seen = if is_chat {
            self.observe_turn(&reply, attempt).await?
        } else {
            self.observe_task(text(&reply, "id"), attempt).await?
        };

        // A task is meant to get done, unless its case says otherwise.
        let states_it = turn.checks.iter().any(|check| matches!(check, Check::State(_) | Check::Refused(_)));
        let implied = (!is_chat && !states_it).then(|| Check::State("done".into()));
        let checks =
            implied.iter().chain(&turn.checks).filter_map(|it| checks::check(it, &seen, self.patterns)).collect();
        attempt.turns.push(Played { asked, seen, checks });
        for check in &turn.checks {
            if let Check::Judge { condition, expected } = check {
                self.judge(condition, expected.as_deref(), attempt).await?;
            }
        }
        Ok(true)
    }

    /// A case's own word comes first, then the flags, then the file's defaults.
    fn body(&self, case: &Case, turn: &Turn, attempt: &Attempt) -> Value {
        let (own, defaults) = (&case.setup, self.defaults);
        let mut body = Value::Object(turn.request.clone());
        if let Some(id) = &attempt.conversation_id {
            body["conversation_id"] = json!(id);
        } else {
            self.flags.place.add_to(&mut body);
            let has_place = |setup: &&Setup| setup.room.is_some() || setup.location.is_some();
            let is_flagged = !body["room"].is_null() || !body["location"].is_null();
            if let Some(setup) = Some(own).filter(has_place).or((!is_flagged).then_some(defaults)) {
                (body["room"], body["location"]) = (json!(setup.room), json!(setup.location));
            }
            // A path names its network, which need not be the default one.
            let fallback = body["network"].as_str().or(defaults.network.as_deref()).filter(|_| body["room"].is_null());
            body["network"] = json!(own.network.as_deref().or(fallback));
            body["agent"] = json!(own.agent.as_ref().or(self.flags.agent.as_ref()).or(defaults.agent.as_ref()));
        }
        let stubs: Map<_, _> = [&defaults.stubs, &own.stubs, &turn.stubs].into_iter().flat_map(Map::clone).collect();
        let live = own.live.unwrap_or(self.flags.live || defaults.live == Some(true));
        (body["user"], body["rehearsal"]) = (json!(attempt.user), json!({ "stubs": stubs, "live": live }));
        body
    }

    async fn observe_turn(&self, reply: &Value, attempt: &mut Attempt) -> anyhow::Result<Seen> {
        let id = text(reply, "turn_id");
        (attempt.conversation_id, attempt.task_id) = (Some(text(reply, "conversation_id").to_owned()), None);
        if each(reply, "tasks").any(|task| task == id) {
            // The turn became a task. While that waits, the person has only the reply that says so.
            let seen = self.observe_task(id, attempt).await?;
            return Ok(if seen.state == "done" { seen } else { Seen { answer: reply["reply"].clone(), ..seen } });
        }
        let Trail { calls, tokens } = calls::read(self.session, id).await?;
        // A turn that called no tools has an empty journal.
        attempt.tokens += tokens.max(tokens_of(reply));
        let room = text(reply, "room").to_owned();
        Ok(Seen { room, state: "done".into(), why: None, answer: reply["reply"].clone(), calls })
    }

    /// Follows a task until it has ended, or cannot go on without a person.
    async fn observe_task(&self, id: &str, attempt: &mut Attempt) -> anyhow::Result<Seen> {
        attempt.task_id = Some(id.to_owned());
        let (task, waits) = loop {
            let task = self.session.get(&["tasks", id], &[("wait", POLL)]).await?;
            let waits = self.waits(&task).await?;
            if has_ended(&task) || !waits.is_empty() {
                break (task, waits);
            }
        };
        let Trail { calls, tokens } = calls::read(self.session, id).await?;
        attempt.tokens += tokens;
        let (state, error) = (if has_ended(&task) { text(&task, "state") } else { "waiting" }, text(&task, "error"));
        if let Some(spent) = waits.iter().find(|wait| wait["kind"] == "budget") {
            bail!("{}", wait::describe(spent));
        }
        // A task's error has no code, so a model's failure is known by its words.
        if state == "cancelled" || error.split_once("the model `").is_some_and(|it| it.1.contains("` failed")) {
            bail!("the task ended as {state}: {error}");
        }
        let why = waits.iter().map(wait::describe).collect::<Vec<_>>().join("; ") + error;
        let (room, why) = (text(&task, "room").to_owned(), Some(why).filter(|why| !why.is_empty()));
        Ok(Seen { room, state: state.to_owned(), why, answer: task["result"].clone(), calls })
    }

    /// What holds a task up: its own waits, or its delegates' if every one of them is held up.
    async fn waits(&self, task: &Value) -> anyhow::Result<Vec<Value>> {
        let mut waits = Vec::new();
        match text(task, "state") {
            "waiting" => waits.extend(each(task, "waiting").cloned()),
            "blocked" => {
                for id in each(task, "delegates").filter_map(Value::as_str) {
                    match Box::pin(self.waits(&self.session.get(&["tasks", id], &[]).await?)).await? {
                        theirs if theirs.is_empty() => return Ok(theirs),
                        theirs => waits.extend(theirs),
                    }
                }
            }
            _ => {}
        }
        Ok(waits)
    }

    async fn overdue(&self, attempt: &Attempt) -> anyhow::Error {
        let late = format!("no answer came within the --timeout of {:?}", self.flags.timeout);
        let Some(id) = &attempt.task_id else { return anyhow!(late) };
        let task = tokio::time::timeout(CLEARING_PATIENCE, self.session.get(&["tasks", id], &[])).await;
        match task.ok().and_then(Result::ok) {
            Some(task) if task["fault"].is_string() => anyhow!("{late}; the last fault was: {}", text(&task, "fault")),
            Some(task) => anyhow!("{late}; the task was {}", text(&task, "state")),
            None => anyhow!(late),
        }
    }

    /// Asks a model about the latest turn, and adds what it finds to that turn.
    async fn judge(&self, condition: &str, expected: Option<&str>, attempt: &mut Attempt) -> anyhow::Result<()> {
        let (latest, earlier) = attempt.turns.split_last_mut().context("there is no turn to judge")?;
        let answer = latest.seen.text();
        let body = json!({
            "condition": condition, "expected": expected, "text": answer, "question": question(earlier, latest),
            "model": self.flags.judge_model,
        });
        let (verdict, came, judgement) = if answer.trim().is_empty() {
            (Verdict::Failed, "no answer to judge".to_owned(), Value::Null)
        } else {
            match self.session.post(&["networks", latest.seen.network(), "judgements"], &body).await {
                Ok(judgement) => {
                    let verdict = if judgement["holds"] == true { Verdict::Passed } else { Verdict::Failed };
                    (verdict, format!("{answer}\nThe judge: {}", text(&judgement, "reason")), judgement)
                }
                Err(error) if code(&error) == Some("no_judge") => (Verdict::NotJudged, error.to_string(), Value::Null),
                Err(error) => return Err(error.context("the judge could not be asked")),
            }
        };
        latest.checks.push(Finding { expected: format!("judged: {condition}"), came, verdict });
        attempt.tokens += tokens_of(&judgement);
        Ok(())
    }
}

/// What the judge is told was asked. A condition may speak of earlier turns or of tools, so it is told of those too.
fn question(earlier: &[Played], latest: &Played) -> String {
    let mut lines = Vec::new();
    for turn in earlier {
        lines.push(format!("(Earlier, the person said: {})", turn.asked));
        lines.push(format!("(The agent replied: {})", turn.seen.text()));
    }
    lines.push(latest.asked.clone());
    lines.extend(latest.seen.calls.iter().map(|call| format!("(To answer, the agent called {})", call.with_result())));
    lines.join("\n")
}
