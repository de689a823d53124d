//! A campaign: what it says, which never changes, and how far it has come.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::{Value, json};

use super::{Part, STARTED, Stamp, table};
use crate::id::record_id;
use crate::machine::{Fault, Tx};
use crate::table::{Slot, tail};
use crate::{Grant, KeyId, NetworkId, Order, Read, Refusal, Scope, State, StoreError, Time};

/// The leader keeps a timer for each.
const ACTIVE_MAX: usize = 1000;

record_id!(
    /// A campaign's identity.
    CampaignId, "camp_"
);

/// Where a campaign's messages go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    /// To each person's inbox, once.
    #[default]
    Inbox,
    /// To the network's webhooks that take `campaign.message`, at least once.
    Webhook,
}

/// When a campaign goes out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum When {
    /// As soon as it is approved.
    Now,
    /// At this moment.
    At(Time),
    /// When each subscriber's room's clock shows this date and time.
    Local(String),
    /// Whenever that clock fits this cron line.
    Cron(String),
}

/// A message, and whom it is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Campaign {
    /// Its id.
    pub id: CampaignId,
    /// Who wrote it, and the room that its own events count as in.
    pub stamp: Stamp,
    /// What its author could do. It reaches only rooms that they could enter.
    pub grant: Grant,
    /// It is for the subscribers of the rooms in this place.
    pub under: Scope,
    /// Only those whose location lies in this area, as a network file would have it.
    pub area: Option<Value>,
    /// Whether each is sent it on entering such a room, and not all together.
    pub on_entering: bool,
    /// Its heading.
    pub title: String,
    /// Its words.
    pub text: String,
    /// Where it goes.
    pub channel: Channel,
    /// When, or from when.
    pub when: When,
    /// Nothing is sent from then on.
    pub until: Option<Time>,
}

/// Where a campaign stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CampaignState")]
pub enum Phase {
    /// It waits for approval.
    #[default]
    Waiting,
    /// It is going out, or waits for its time.
    Active,
    /// It has gone out.
    Done,
    /// It was stopped.
    Cancelled,
}

/// What became of a campaign's messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "CampaignCounts")]
pub struct Counts {
    /// Put into an inbox, or handed to the webhooks.
    pub sent: u64,
    /// Marked as read in an inbox.
    pub read: u64,
    /// Waiting for the quiet hours to end.
    pub held: u64,
    /// Not sent, because of the quiet hours.
    pub quiet: u64,
    /// Not sent, because of the cap.
    pub capped: u64,
    /// Not sent, because the person had opted out.
    pub opted_out: u64,
    /// Held, and then not sent, because the person or their room was no longer one that it reaches.
    pub unreachable: u64,
}

/// One pass over the subscribers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    /// It is for those whose room keeps this time; with none, for all.
    pub zone: Option<String>,
    /// The same for every zone's round of one local time. A person is dealt with once on each.
    pub occasion: u64,
    /// The last subscriber that it has looked at.
    pub after: Option<ByteBuf>,
}

/// Where the leader goes on from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// The round that is under way.
    pub round: Option<Round>,
    /// The time of the last round that was begun in each zone. An empty name stands for all zones.
    pub begun: BTreeMap<String, Time>,
    /// The last event that was looked at for entries.
    pub event: u64,
}

/// How far a campaign has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Where it stands.
    pub phase: Phase,
    /// Who approved it.
    pub approved_by: Option<KeyId>,
    /// When it became active.
    pub started: Time,
    /// How many batches it has had.
    pub step: u64,
    /// Where the next begins.
    pub cursor: Cursor,
    /// What became of its messages.
    pub counts: Counts,
    /// The event of the last that was sent.
    pub last_event: u64,
}

pub(super) fn part(id: CampaignId, part: Part) -> Slot {
    table(id.network(), part).and(id.0)
}

impl<S: Read> State<S> {
    /// A campaign by its id.
    pub fn campaign(&self, id: CampaignId) -> Result<Option<Campaign>, StoreError> {
        self.get(part(id, Part::Campaigns))
    }

    /// How far it has come.
    pub fn campaign_progress(&self, id: CampaignId) -> Result<Progress, StoreError> {
        Ok(self.get(part(id, Part::Progress))?.unwrap_or_default())
    }

    /// A network's campaigns, newest first.
    pub fn campaigns(
        &self,
        network: NetworkId,
        after: Option<CampaignId>,
    ) -> impl Iterator<Item = Result<Campaign, StoreError>> + use<'_, S> {
        self.records(&table(network, Part::Campaigns), after.as_ref().map(|id| &id.0[..]), Order::Descending)
    }

    /// Those that are approved, and have not ended.
    pub fn active_campaigns(&self, network: NetworkId) -> Result<Vec<CampaignId>, StoreError> {
        self.scan(&table(network, Part::Active), None, Order::Ascending)
            .map(|it| Ok(CampaignId(tail(&it?.0)?)))
            .collect()
    }
}

impl Tx<'_> {
    pub(super) fn keep_progress(&mut self, id: CampaignId, progress: &Progress) {
        self.put(part(id, Part::Progress), progress);
    }

    pub(super) fn enter_phase(&mut self, id: CampaignId, mut progress: Progress, phase: Phase) -> Result<(), Fault> {
        let campaign = self.campaign(id)?.ok_or(Refusal::Missing("campaign"))?;
        match phase {
            Phase::Waiting => {}
            Phase::Active if self.active_campaigns(id.network())?.len() >= ACTIVE_MAX => {
                return Err(Refusal::TooMany { what: "active campaigns in a network", limit: ACTIVE_MAX }.into());
            }
            Phase::Active => {
                (progress.started, progress.cursor.event) = (self.now, self.last_event(id.network())?);
                self.mark(part(id, Part::Active));
            }
            Phase::Done | Phase::Cancelled => {
                progress.counts.quiet += std::mem::take(&mut progress.counts.held);
                self.delete(part(id, Part::Active));
                [Part::Reached, Part::Held].into_iter().for_each(|it| self.discard(part(id, it)));
            }
        }
        self.keep_progress(id, &Progress { phase, ..progress });
        self.events.push(STARTED);
        self.report_event(
            &campaign.stamp,
            "campaign.changed",
            json!({ "campaign_id": id.to_string(), "state": phase }),
        )?;
        Ok(())
    }

    pub(super) fn draft_campaign(&mut self, campaign: &Campaign, needs_approval: bool) -> Result<(), Fault> {
        if self.campaign(campaign.id)?.is_some() {
            return Err(Refusal::Taken("campaign").into());
        }
        self.put(part(campaign.id, Part::Campaigns), campaign);
        self.enter_phase(campaign.id, Progress::default(), if needs_approval { Phase::Waiting } else { Phase::Active })
    }

    pub(super) fn approve_campaign(&mut self, id: CampaignId, by: KeyId) -> Result<(), Fault> {
        match self.campaign_progress(id)? {
            progress if progress.phase == Phase::Waiting => {
                self.enter_phase(id, Progress { approved_by: Some(by), ..progress }, Phase::Active)
            }
            _ => Err(Refusal::WrongState("the campaign does not wait for approval").into()),
        }
    }

    pub(super) fn cancel_campaign(&mut self, id: CampaignId) -> Result<(), Fault> {
        let is_in_inboxes = self.campaign(id)?.is_some_and(|campaign| campaign.channel == Channel::Inbox);
        match self.campaign_progress(id)? {
            Progress { phase: Phase::Cancelled, .. } => Ok(()),
            Progress { phase: Phase::Done, .. } if is_in_inboxes => Ok(()),
            progress => self.enter_phase(id, progress, Phase::Cancelled),
        }
    }
}
