//! Delivers one batch of a campaign.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use wardroom_space::modules::campaigns::{CAP_MAX, Cap};

use super::campaign::part;
use super::{Campaign, CampaignId, Channel, Cursor, LetterId, Part, Phase, Progress, Stamp, When};
use crate::machine::{Fault, Tx};
use crate::table::Slot;
use crate::{Order, Owner, Read, Refusal, State, StoreError, Time};

/// Every zone's round of one occasion is over well within this.
const OCCASION_KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Someone whom a campaign has come to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recipient {
    /// The id of their message.
    pub letter: LetterId,
    /// Who, and the subscription by which they are reached.
    pub stamp: Stamp,
    /// That room's cap.
    pub cap: Option<Cap>,
    /// When its quiet hours end, if it is within them.
    pub quiet_until: Option<Time>,
}

/// The next step of a campaign.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Batch {
    /// Which.
    pub id: CampaignId,
    /// How many batches it had when this was worked out.
    pub step: u64,
    /// The occasion that `new` are reached on.
    pub occasion: u64,
    /// Those that it has just come to.
    pub new: Vec<Recipient>,
    /// Those whose messages are held no longer, each with the time that it was held until.
    pub released: Vec<(Time, Owner)>,
    /// Those of them that it still reaches, under the rules as they now are.
    pub again: Vec<Recipient>,
    /// Where the next begins; none if there is nothing more to do.
    pub cursor: Option<Cursor>,
}

fn held(id: CampaignId, until: Time, owner: &Owner) -> Slot {
    owner.slot(part(id, Part::Held).and(until.0.to_be_bytes()))
}

impl<S: Read> State<S> {
    /// Those whose messages wait for the quiet hours to end, the soonest first.
    pub fn held(&self, id: CampaignId) -> impl Iterator<Item = Result<Recipient, StoreError>> + use<'_, S> {
        self.records(&part(id, Part::Held), None, Order::Ascending)
    }
}

impl Tx<'_> {
    pub(super) fn send_batch(&mut self, batch: Batch) -> Result<(), Fault> {
        let Batch { id, step, occasion, new, released, again, cursor } = batch;
        let mut progress = self.campaign_progress(id)?;
        let campaign = self.campaign(id)?.filter(|_| (progress.phase, progress.step) == (Phase::Active, step));
        let campaign = campaign.ok_or(Refusal::Fenced)?;
        released.iter().for_each(|(until, owner)| self.delete(held(id, *until, owner)));
        progress.counts.held = progress.counts.held.saturating_sub(released.len() as u64);
        progress.counts.unreachable += released.len().saturating_sub(again.len()) as u64;
        for recipient in again {
            self.deliver(&campaign, &mut progress, &recipient)?;
        }
        let reached = part(id, Part::Reached).and(occasion.to_be_bytes());
        if matches!(campaign.when, When::Cron(_)) && !new.is_empty() && !self.has_any(&reached)? {
            self.expire(self.now.after(OCCASION_KEPT), reached.clone());
        }
        for recipient in new {
            let own = recipient.stamp.owner.slot(reached.clone());
            // Someone who is passed over as they enter may be sent it when they next do.
            if !self.is_marked(own.clone())?
                && (self.deliver(&campaign, &mut progress, &recipient)? || !campaign.on_entering)
            {
                self.mark(own);
            }
        }
        progress.step += 1;
        match cursor {
            Some(cursor) => self.keep_progress(id, &Progress { cursor, ..progress }),
            None => self.enter_phase(id, progress, Phase::Done)?,
        }
        Ok(())
    }

    /// Sends one message, holds it or passes over it, and counts which. Returns whether it was sent.
    fn deliver(&mut self, campaign: &Campaign, progress: &mut Progress, to: &Recipient) -> Result<bool, Fault> {
        let (Stamp { room, owner, .. }, counts) = (&to.stamp, &mut progress.counts);
        let subscriber = self.subscriber(room.network, owner)?;
        let wants = subscriber.filter(|it| it.wants(room.number));
        let count = match (wants, to.quiet_until) {
            (None, _) => &mut counts.opted_out,
            // A welcome is of no use the next morning.
            (Some(_), Some(_)) if campaign.on_entering => &mut counts.quiet,
            // Nor are the same words, once for each time that they fell due in the night.
            (Some(_), Some(until)) if self.is_marked(held(campaign.id, until, owner))? => &mut counts.quiet,
            (Some(_), Some(until)) => {
                self.put(held(campaign.id, until, owner), to);
                &mut counts.held
            }
            (Some(subscriber), None) if subscriber.is_capped(to.cap, self.now) => &mut counts.capped,
            (Some(mut subscriber), None) => {
                subscriber.sent.push(self.now);
                subscriber.sent.drain(..subscriber.sent.len().saturating_sub(CAP_MAX as usize));
                self.keep_subscriber(room.network, &subscriber);
                let kind = match campaign.channel {
                    Channel::Webhook => "campaign.message",
                    Channel::Inbox => {
                        self.post_letter(campaign.id, to);
                        "inbox.message"
                    }
                };
                let fields = json!({ "campaign_id": campaign.id.to_string(), "message_id": to.letter.to_string() });
                progress.last_event = self.report_event(&to.stamp, kind, fields)?;
                counts.sent += 1;
                return Ok(true);
            }
        };
        *count += 1;
        Ok(false)
    }
}
