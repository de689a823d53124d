//! A campaign's messages on their way to the webhooks, which take them one at a time, long after it may be done.

use wardroom_raft::{View, now};
use wardroom_state::StoreError;
use wardroom_state::modules::campaigns::{Campaign, CampaignId, Channel, Phase, Progress};

use crate::Layout;
use crate::modules::Fields;

const MESSAGE: &str = "campaign.message";

fn webhooks(layout: &Layout) -> impl Iterator<Item = &String> {
    layout.network().webhooks.iter().filter(|(_, hook)| hook.takes(MESSAGE)).map(|(name, _)| name)
}

/// Whether messages on this channel would go nowhere.
pub fn lacks_webhook(layout: &Layout, channel: Channel) -> bool {
    channel == Channel::Webhook && webhooks(layout).next().is_none()
}

fn is_stopped(campaign: &Campaign, progress: &Progress) -> bool {
    progress.phase == Phase::Cancelled || campaign.until.is_some_and(|until| until <= now())
}

/// Whether a webhook is yet to be given some of a campaign's messages.
pub fn is_delivering(
    view: &View,
    layout: &Layout,
    campaign: &Campaign,
    progress: &Progress,
) -> Result<bool, StoreError> {
    let mut is_behind = false;
    for name in webhooks(layout).filter(|_| campaign.channel == Channel::Webhook && !is_stopped(campaign, progress)) {
        is_behind |= view.webhook_position(layout.id(), name)?.is_some_and(|sent| sent < progress.last_event);
    }
    Ok(is_behind)
}

pub(super) fn is_withdrawn(view: &View, kind: &str, fields: &Fields) -> Result<bool, StoreError> {
    let id = fields.get("campaign_id").filter(|_| kind == MESSAGE).and_then(|id| CampaignId::parse(id.as_str()?));
    let Some(campaign) = id.map(|id| view.campaign(id)).transpose()?.flatten() else { return Ok(false) };
    Ok(is_stopped(&campaign, &view.campaign_progress(campaign.id)?))
}
