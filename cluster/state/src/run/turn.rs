//! Turns of chat, and what each leaves in its conversation.
//!
//! A message and its reply join the conversation together, so a turn that fails before it has done anything leaves no
//! trace. One that has used tools is never forgotten: it is taken up again, closed with a note, or made a task.
//!
//! The notes below are written by every replica, so changing their wording is a change of rules.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Framing, Part, part, whole};
use crate::chore::{BATCH, Chore};
use crate::machine::{Fault, Tx};
use crate::receipt::RECEIPT_LIFETIME;
use crate::table::{Slot, Table, tail};
use crate::{Answerer, Arrival, Reservation, Resource, RoomId, Run, RunId, RunState, Speaker, TurnRecord};
use crate::{Brief, Card, Conversation, ConversationId, Ending, Message, Once, Order, Origin, Outcome, Refusal, Reply};

const CUT_OFF: &str = "it was cut off";
pub(super) const OUT_OF_BUDGET: &str = "I have run out of budget. I will go on when there is more, and answer here.";
pub(super) const CUT_OFF_IN_A_CALL: &str =
    "I was cut off in the middle of an action. A person will check whether it went through, and I will answer here.";

/// A turn that someone asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    /// The run that will answer it.
    pub run: RunId,
    /// Where, for whom, and in which conversation.
    pub origin: Origin,
    /// Whether it starts that conversation.
    pub starts: bool,
    /// For one that does, how it came to a lobby that it may leave.
    pub arrival: Option<Arrival>,
    /// What the person said.
    pub message: String,
    /// What their client sent with it, if that keeps its own transcript.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub framing: Option<Arc<Framing>>,
}

impl Turn {
    /// What its run is asked.
    pub fn brief(&self) -> Brief {
        Brief { goal: self.message.clone(), framing: self.framing.clone(), ..Brief::default() }
    }
}

impl Run {
    /// Whether this turn was cut off before it did anything, and its conversation has since gone to another `room`.
    /// A repeat of its request is then a new turn there.
    pub fn is_left_behind(&self, room: RoomId) -> bool {
        self.state == RunState::Interrupted && !acted(self) && self.room != room
    }

    /// Whether a new turn from `origin` takes this one's place under its idempotency key.
    pub fn gives_way_to(&self, origin: &Origin) -> bool {
        self.conversation == origin.conversation && self.is_left_behind(origin.room)
    }
}

fn turns_of(conversation: ConversationId) -> Slot {
    Slot::of(conversation.network(), Table::ConversationRuns).and(conversation.0)
}

impl Tx<'_> {
    pub(crate) fn begin_turn(
        &mut self,
        turn: Turn,
        epoch: u64,
        reservation: Option<Reservation>,
        once: Option<Once>,
    ) -> Result<Outcome, Fault> {
        let brief = turn.brief();
        let Turn { run: id, origin, starts, arrival, .. } = turn;
        let placement = self.check_epoch(origin.room, epoch)?;
        let conversation = origin.conversation.filter(|it| [id.network(), it.network()] == [origin.room.network; 2]);
        let conversation = conversation.ok_or(Refusal::Invalid("the turn's ids belong to another network"))?;
        let gives_way = |run: Run| run.gives_way_to(&origin);
        match self.first_time(once, Resource::Run(id))?.filter(|&earlier| earlier != Resource::Run(id)) {
            Some(Resource::Run(earlier)) if self.run(earlier)?.is_some_and(gives_way) => {
                once.into_iter().for_each(|once| self.give_receipt(once, Resource::Run(id)));
            }
            Some(earlier) => return Ok(Outcome::Repeated(earlier)),
            None => {}
        }
        self.standing(origin.key)?.ok_or(Refusal::KeyRevoked)?;
        let (mut run, starts) = match self.run(id)? {
            None => (Run::new(id, origin, self.now), starts),
            // The first attempt made the conversation, and one deleted since must stay deleted.
            Some(mut run) if run.state == RunState::Interrupted && run.origin.room == origin.room => {
                run.origin.path = origin.path;
                (run, false)
            }
            Some(_) => return Ok(Outcome::Repeated(Resource::Run(id))),
        };
        let mut conversation = match (self.conversation(run.conversation.unwrap_or(conversation))?, starts) {
            (Some(_), true) => return Err(Refusal::Taken("conversation").into()),
            // A turn that has used tools is seen through where it began, wherever its conversation has gone.
            (Some(it), false) if !acted(&run) && (it.answerer == Answerer::Human || it.room != run.room) => {
                return Err(Refusal::HandedOver.into());
            }
            (Some(it), false) if it.turn.or(it.unfinished).is_some_and(|other| other != id) => {
                return Err(Refusal::TurnUnderWay.into());
            }
            (Some(it), false) if it.is_rehearsal != run.rehearsal.is_some() => {
                return Err(
                    Refusal::Invalid("either every turn of a conversation has a `rehearsal`, or none has").into()
                );
            }
            (Some(it), false) => it,
            (None, false) => return Err(Refusal::Missing("conversation").into()),
            (None, true) => self.open_conversation(conversation, &run.origin, arrival),
        };
        (conversation.turn, conversation.unfinished) = (Some(id), None);
        if conversation.room == run.room {
            (conversation.path, conversation.agent) = (run.path.clone(), run.agent.clone());
        }
        self.save_conversation(&conversation);

        if run.turn.is_some() {
            self.spare(run.created.after(RECEIPT_LIFETIME), whole(id));
            self.delete(turns_of(conversation.id).and(id.0));
        }
        let record = run.turn.get_or_insert_with(TurnRecord::default);
        (record.history, record.handovers) = (conversation.messages, conversation.briefed..conversation.handovers);
        run.take(placement);
        self.put(part(id, Part::Brief), &brief);
        if let Some(shortfall) = reservation.map(|it| self.reserve(&mut run, it)).transpose()?.flatten() {
            return Err(Refusal::OverBudget(shortfall).into());
        }
        let fence = run.fence;
        self.save(run)?;
        Ok(Outcome::Begun(fence))
    }

    /// The conversation that hears of a run's end: a turn's, or that of the turn which made this task.
    fn conversation_of(&self, run: &Run) -> Result<Option<Conversation>, Fault> {
        let is_a_turns = run.card.as_ref().is_some_and(|card| card.ancestors.len() == 1 && !card.delegated);
        Ok(run
            .conversation
            .filter(|_| run.turn.is_some() || is_a_turns)
            .map(|id| self.conversation(id))
            .transpose()?
            .flatten())
    }

    /// Frees the conversation for its next turn, and adds this one's message and `answer` if there is one.
    fn hand_back(&mut self, run: &mut Run, answer: Option<Message>) -> Result<(), Fault> {
        let Some(mut conversation) = self.conversation_of(run)? else { return Ok(()) };
        conversation.turn.take_if(|turn| *turn == run.id);
        conversation.unfinished.take_if(|turn| *turn == run.id);
        if let (Some(answer), Some(turn)) = (answer, &mut run.turn) {
            let author = (run.origin.owner != conversation.owner).then_some(run.origin.key);
            let Brief { goal, framing, .. } = self.brief(run.id)?;
            // A client that comes back with its tools' results sends the same message again.
            if conversation.messages == 0 || framing.is_none_or(|framing| framing.after.is_empty()) {
                self.append(&mut conversation, Message { author, ..Message::new(Speaker::User, goal) })?;
            }
            turn.reply = Some(self.append(&mut conversation, answer)?);
            conversation.briefed = conversation.briefed.max(turn.handovers.end);
        } else if run.state == RunState::Interrupted && acted(run) {
            conversation.unfinished = Some(run.id);
        }
        for id in std::mem::take(&mut conversation.early) {
            if let Some(task) = self.run(id)?
                && let Some(ending) = self.ending(&task)?
            {
                let message = self.last_words(&task, &ending)?;
                self.append(&mut conversation, message)?;
            }
        }
        self.save_conversation(&conversation);
        Ok(())
    }

    /// Decides how long a turn's record stays: while a receipt could name it, or as long as its conversation.
    fn shelve(&mut self, run: &Run) -> Result<(), Fault> {
        if !acted(run) {
            self.expire(run.created.after(RECEIPT_LIFETIME), whole(run.id));
        }
        if run.state == RunState::Done && run.entries == 0 {
            self.delete(part(run.id, Part::Brief));
        } else if let Some(conversation) = run.conversation {
            self.mark(turns_of(conversation).and(run.id.0));
            // Each turn brings the whole transcript, so keeping them all would grow with its square.
            if let brief @ Brief { framing: Some(_), .. } = self.brief(run.id)? {
                self.put(part(run.id, Part::Brief), &Brief { framing: None, ..brief });
            }
        }
        Ok(())
    }

    pub(super) fn interrupt_turn(&mut self, mut run: Run) -> Result<(), Fault> {
        // No model may take it up again, and the staff need its message to know why they were called.
        if acted(&run) && self.conversation_of(&run)?.is_some_and(|it| it.answerer == Answerer::Human) {
            return self.end(run, Ending::failed(CUT_OFF));
        }
        run.state = RunState::Interrupted;
        self.hand_back(&mut run, None)?;
        self.shelve(&run)?;
        self.save(run)
    }

    pub(crate) fn close_turn(&mut self, id: RunId) -> Result<Outcome, Fault> {
        if let Some(run) = self.run(id)?.filter(|run| run.state == RunState::Interrupted) {
            self.end(run, Ending::failed(CUT_OFF))?;
        }
        Ok(Outcome::Done)
    }

    /// Makes a turn a task, and tells its person `note`. A run that is already a task stays as it is.
    pub(super) fn outlive_turn(&mut self, run: &mut Run, note: &str) -> Result<(), Fault> {
        if run.card.is_none() {
            self.give_card(run, Card { started: true, ..Card::default() })?;
            self.hand_back(
                run,
                Some(Message { task: Some(run.id), ..Message::new(Speaker::Assistant, note.to_owned()) }),
            )?;
            run.turn.iter_mut().for_each(|turn| turn.tasks.push(run.id));
            self.await_answer(run)?;
        }
        Ok(())
    }

    /// Notes that a task has an answer to give, if it came of a conversation.
    pub(super) fn await_answer(&mut self, run: &Run) -> Result<(), Fault> {
        if let Some(conversation) = self.conversation_of(run)? {
            self.save_conversation(&Conversation { awaited: conversation.awaited + 1, ..conversation });
        }
        Ok(())
    }

    /// Gives the end of a run to the conversation that it came of.
    pub(super) fn tell_conversation(
        &mut self,
        run: &mut Run,
        ending: &Ending,
        reply: Option<Reply>,
    ) -> Result<(), Fault> {
        let Reply { extra, truncated, .. } = reply.filter(|_| run.state == RunState::Done).unwrap_or_default();
        let message = Message { extra, ..self.last_words(run, ending)? };
        if run.card.is_none() {
            run.turn.iter_mut().for_each(|turn| turn.truncated = truncated);
            let answer = Message { after_steps_of: acted(run).then_some(run.id), ..message };
            self.hand_back(run, (run.state == RunState::Done || acted(run)).then_some(answer))?;
            self.shelve(run)?;
        } else if let Some(mut conversation) = self.conversation_of(run)? {
            conversation.awaited = conversation.awaited.saturating_sub(1);
            if run.card.as_ref().zip(conversation.turn).is_some_and(|(card, turn)| card.ancestors == [turn]) {
                conversation.early.retain(|&earlier| earlier != run.id);
                conversation.early.push(run.id);
            } else {
                self.append(&mut conversation, message)?;
            }
            self.save_conversation(&conversation);
        }
        Ok(())
    }

    /// What a run that has ended says in its conversation.
    fn last_words(&self, run: &Run, ending: &Ending) -> Result<Message, Fault> {
        let text = match ending {
            Ending::Done { .. } => ending.text(),
            _ => format!("I could not finish this, because {}.", ending.text()),
        };
        let message = Message { sources: self.sources(run.id)?.items, ..Message::new(Speaker::Assistant, text) };
        Ok(match run.card {
            Some(_) => {
                Message { task: Some(run.id), outcome: Some(run.state), is_aside: run.turn.is_none(), ..message }
            }
            None => message,
        })
    }

    /// Deletes some of the turns that a deleted conversation left.
    pub(crate) fn forget_turns(&mut self, conversation: ConversationId) -> Result<(), Fault> {
        let turns =
            self.scan(&turns_of(conversation), None, Order::Ascending).take(BATCH).collect::<Result<Vec<_>, _>>()?;
        self.chores.extend((turns.len() == BATCH).then_some(Chore::ForgetTurns(conversation)));
        for (key, _) in turns {
            let id = RunId(tail(&key)?);
            self.artifacts(id)?.into_iter().for_each(|artifact| self.discard_blob(artifact.blob));
            self.discard(whole(id));
            self.delete(Slot(key));
            self.effort += 1;
        }
        Ok(())
    }
}

fn acted(run: &Run) -> bool {
    run.turn.as_ref().is_some_and(|turn| turn.acted)
}
