//! Moves each open unit of a workflow on, as far as it can go without waiting.

use std::time::Duration;

use futures::FutureExt;
use wardroom_raft::now;
use wardroom_space::{Act, Effect};
use wardroom_state::{Ask, CallId, CallOutcome, Doing, Step, StoredCall, Time};
use wardroom_telemetry::metrics::{METRICS, denied, retried};
use wardroom_tools::ToolError;

use super::course::{RESULT_BYTES_MAX, Status, TOO_LARGE, UNDO, Unit};
use super::{COMMAND_BYTES_MAX, Runner};
use crate::agent::outside::{self, CUT_OFF, Clearance, DOUBT, FIRST_PAUSE};
use crate::agent::pause::back_off;
use crate::agent::scene::Scene;
use crate::agent::stop::Stop;
use crate::agent::window::cut;

const STOPPED: &str = "the workflow had stopped";

/// A call that has come back.
pub(super) struct Returned {
    call: CallId,
    outcome: Result<String, ToolError>,
    /// Present if it must not happen twice.
    once: Option<StoredCall>,
    retries: u32,
}

impl Unit {
    /// The time before which nothing can be done for it, if only that is in the way.
    pub(super) fn waits_until(&self) -> Option<Time> {
        let time = if let Doing::Sleep { until } = self.doing { until } else { self.not_before };
        (self.status == Status::Ready).then_some(time)
    }
}

impl Runner<'_> {
    /// Returns whether the course has changed, so that more may be possible.
    pub(super) async fn move_units(&mut self, scene: &Scene, now: Time) -> Result<bool, Stop> {
        let (noted, open) = (self.round.steps.len(), self.course.open.keys());
        let idle: Vec<_> = open.filter(|call| self.is_idle(call)).copied().collect();
        for call in idle {
            // A failure is taken in before anything else is begun.
            if self.round.steps.len() > noted || self.round.bytes >= COMMAND_BYTES_MAX {
                return Ok(true);
            }
            self.move_unit(scene, call, self.course.open[&call].clone(), now).await?;
        }
        Ok(self.round.steps.len() > noted)
    }

    async fn move_unit(&mut self, scene: &Scene, call: CallId, unit: Unit, now: Time) -> Result<(), Stop> {
        let is_stopped = self.course.halted.is_some() && call.0 < UNDO;
        let is_early = unit.waits_until().is_some_and(|time| time > now);
        // Only a call that may have arrived, and could then be undone, is worth sending after a stop.
        let is_needless = is_stopped && !unit.is_resent && (unit.is_unsent || self.declared(call).undo.is_none());
        let skips_sleep = scene.rehearsal.as_ref().is_some_and(|rehearsal| !rehearsal.live);
        if unit.status == Status::Ready {
            if let Some(task) = self.going_task(&unit)? {
                self.note(Step::Delegated { call, task });
                return Ok(());
            }
            if let Some(tool) = self.forbidden_undo(scene, call).filter(|_| !is_stopped) {
                self.finish(call, CallOutcome::Denied, format!("this task's key may not use `{tool}`, its `undo`"));
                return Ok(());
            }
        }
        match (unit.status.clone(), &unit.doing) {
            (Status::Settled(outcome, content), _) => self.finish(call, outcome, content),
            (Status::Asked(wait), _) if is_stopped => {
                self.round.moved.insert(call);
                self.round.withdrawals.push(wait);
            }
            (Status::Asked(_) | Status::BeingChecked, _) => {}
            (Status::InDoubt, Doing::Call { tool, arguments, .. }) => {
                self.ask(Ask::UnknownOutcome {
                    call: outside::stored(scene, call, tool, arguments),
                    reason: CUT_OFF.into(),
                });
            }
            (Status::Delegated(task), _) => self.hear_from(call, task, is_stopped).await?,
            _ if is_needless => self.finish(call, CallOutcome::Rejected, STOPPED.into()),
            (_, Doing::Call { .. }) if is_early => {}
            (_, Doing::Call { .. }) => self.try_call(scene, call, unit, is_stopped).await?,
            _ if is_stopped => self.finish(call, CallOutcome::Rejected, STOPPED.into()),
            (_, Doing::Sleep { .. }) if skips_sleep => self.finish(call, CallOutcome::Ok, "null".into()),
            _ if is_early => {}
            (_, Doing::Agent { agent, goal }) => self.delegate(scene, call, &unit, agent, goal).await?,
            (_, Doing::Approval { prompt }) => {
                let Act::Approval { rule, .. } = &self.declared(call).act else { return Ok(()) };
                let expires = rule.expires_ms.map(|ms| now.after(Duration::from_millis(ms)));
                self.ask(Ask::Consent {
                    call,
                    step: self.course.label(call),
                    prompt: prompt.clone(),
                    by: rule.by.clone(),
                    expires,
                });
            }
            (_, Doing::Sleep { .. } | Doing::Skip | Doing::Each { .. }) => {
                self.finish(call, CallOutcome::Ok, "null".into())
            }
        }
        Ok(())
    }

    /// The tool that would take a step back, if the key does not allow it. Such a step is not done at all.
    fn forbidden_undo(&self, scene: &Scene, call: CallId) -> Option<String> {
        let tool = &self.declared(call).undo.as_ref().filter(|_| call.0 < UNDO)?.tool;
        let ((entry, settings), viewer) = (scene.layout.network().tool(tool)?, scene.viewer.as_ref()?);
        (!viewer.grant.allows(&outside::capabilities(entry, settings, tool))).then(|| tool.clone())
    }

    pub(super) fn declared(&self, call: CallId) -> &wardroom_space::WorkflowStep {
        &self.course.workflow.steps[(call.0 % UNDO) as usize]
    }

    fn ask(&mut self, ask: Ask) {
        self.round.bytes += wardroom_state::encode(&ask).len();
        self.round.moved.extend(ask.call());
        self.round.asks.push(ask);
    }

    pub(super) fn finish(&mut self, call: CallId, outcome: CallOutcome, content: String) {
        let is_too_large = outcome == CallOutcome::Ok && content.len() > RESULT_BYTES_MAX;
        let content = if is_too_large { TOO_LARGE.into() } else { cut(&content, RESULT_BYTES_MAX) };
        if outcome == CallOutcome::Denied {
            denied("capability");
        }
        if call.0 >= UNDO {
            METRICS.undos.with_label_values(&[if outcome == CallOutcome::Ok { "ok" } else { "failed" }]).inc();
        }
        self.note(Step::Result { call, outcome, content });
    }

    /// Notes a try that failed, and when the next is due; or the unit's failure, if it has had all its tries.
    pub(super) fn retry(&mut self, call: CallId, retries: u32, reason: String, asked: Option<Duration>) {
        let faults = self.course.open.get(&call).map_or(0, |unit| unit.faults);
        if faults >= retries {
            return self.finish(call, CallOutcome::Failed, reason);
        }
        retried("tool");
        self.note(Step::ToolFault { call, reason });
        let pause = back_off(FIRST_PAUSE, faults + 1, asked);
        self.note(Step::Postponed { call, until: now().after(pause) });
    }

    async fn try_call(&mut self, scene: &Scene, call: CallId, unit: Unit, is_stopped: bool) -> Result<(), Stop> {
        let Doing::Call { tool: name, arguments, .. } = unit.doing else { return Ok(()) };
        let (context, own_retries) = (&self.agent.context, self.declared(call).retries.filter(|_| call.0 < UNDO));
        let tool = match outside::find(context, scene, &name).await {
            Ok(Some(tool)) => tool,
            Ok(None) => {
                self.finish(call, CallOutcome::Denied, outside::denial(scene, &name));
                return Ok(());
            }
            Err(error) => {
                let retries = own_retries.or(scene.layout.network().tool(&name).map(|(_, it)| it.retries)).unwrap_or(0);
                self.take_return(Returned { call, outcome: Err(error), once: None, retries });
                return Ok(());
            }
        };
        let is_once = tool.effect() == Effect::Once;
        match tool.clear(context, scene, self.run.id, call, &arguments, unit.approved)? {
            Clearance::Invalid(fault) => self.finish(call, CallOutcome::Failed, fault),
            // Any other call may have been sent before a crash, and must be seen through so that it can be undone.
            Clearance::Ask(Ask::Approval { .. }) if is_stopped => {
                self.finish(call, CallOutcome::Rejected, STOPPED.into())
            }
            Clearance::Send if is_stopped && is_once && !unit.is_resent => {
                self.finish(call, CallOutcome::Rejected, STOPPED.into())
            }
            Clearance::Ask(ask) => self.ask(ask),
            Clearance::Send => {
                let once = is_once.then(|| outside::stored(scene, call, &name, &arguments));
                let retries = own_retries.unwrap_or(tool.retries);
                let sending = tool.send(scene, &self.run, self.run.id, call, None, arguments);
                self.round.moved.insert(call);
                self.round.attempts.extend(is_once.then_some((call, Step::Started { call }, None)));
                self.round
                    .calls
                    .push((call, sending.map(move |outcome| Returned { call, outcome, once, retries }).boxed()));
            }
        }
        Ok(())
    }

    pub(super) fn take_return(&mut self, Returned { call, outcome, once, retries }: Returned) {
        self.in_flight.remove(&call);
        match (outcome, once) {
            (Ok(content), _) => self.finish(call, CallOutcome::Ok, content),
            (Err(ToolError::Failed(reason)), _) => self.finish(call, CallOutcome::Failed, reason),
            (Err(ToolError::Unknown { reason, .. }), Some(call)) => self.ask(Ask::UnknownOutcome { call, reason }),
            (Err(ToolError::Unknown { reason, retry_after }), None) => {
                self.retry(call, retries, format!("{reason}{DOUBT}"), retry_after);
            }
            (Err(ToolError::NotSent { reason, retry_after }), _) => self.retry(call, retries, reason, retry_after),
        }
    }
}
