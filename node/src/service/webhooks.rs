//! Sends each network's events to its webhooks, signed, in order and at least once.
//!
//! The leader sends them. A webhook's place in the feed is in the replicated state, and moves only after a 2xx. So a
//! delivery that fails is tried until it works, and a crash repeats a few at most, under the same ids. Signatures
//! follow Standard Webhooks.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use data_encoding::BASE64;
use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use tokio_util::task::AbortOnDropHandle;
use wardroom_raft::Channel;
use wardroom_space::Webhook;
use wardroom_state::{Command, Event, FeedEvent, Happening, NetworkId, StoreError};
use wardroom_telemetry::metrics::METRICS;
use wardroom_telemetry::{Span, Trace};
use wardroom_tools::Secrets;
use wardroom_tree::modules::is_withdrawn;

use super::events::{describe_event, read_feed, type_of};
use super::{Caller, Page, Paging, Problem, Service};

pub(super) const SERVICE: &str = "webhook-faults";
const TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const PAUSE_MAX: Duration = Duration::from_secs(60);
/// How many events are read at a time, and so the most that a crash repeats.
const BATCH: usize = 32;
/// Events that a webhook does not want are passed over in memory, until there are this many.
const UNRECORDED_MAX: u64 = 1000;

type Hook = (NetworkId, String);
/// Why each failing webhook's last delivery failed.
pub(super) type Faults = Mutex<HashMap<Hook, String>>;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Webhook")]
pub(crate) struct WebhookInfo {
    name: String,
    /// The id of the last event that was delivered.
    sent_through: Option<u64>,
    /// The id of the network's last event.
    latest: u64,
    error: Option<String>,
}

impl Service {
    /// Keeps one sender going for each webhook whenever this node leads, until it stops.
    pub(crate) async fn send_webhooks(self: Arc<Self>) {
        self.replica.while_leading(|| Arc::clone(&self).keep_senders()).await;
    }

    async fn keep_senders(self: Arc<Self>) {
        self.webhook_faults.lock().clear();
        let (mut changes, mut senders) = (self.replica.watch(Event::Networks), HashMap::new());
        loop {
            match self.all_webhooks().await {
                Ok(wanted) => {
                    senders.retain(|hook, (settings, _)| wanted.get(hook) == Some(settings));
                    self.webhook_faults.lock().retain(|hook, _| senders.contains_key(hook));
                    for (hook, settings) in wanted {
                        let sender = Arc::clone(&self).keep_sending(hook.clone(), settings.clone());
                        senders.entry(hook).or_insert_with(|| (settings, AbortOnDropHandle::new(tokio::spawn(sender))));
                    }
                }
                Err(error) => tracing::error!("cannot read the networks' webhooks: {error:#}"),
            }
            if self.stopping.run_until_cancelled(changes.changed()).await.is_none() {
                return;
            }
        }
    }

    async fn all_webhooks(&self) -> anyhow::Result<HashMap<Hook, Webhook>> {
        let (networks, mut all) = (self.replica.view().networks()?, HashMap::new());
        for network in networks {
            if self.replica.view().has_webhooks(network.id)?
                && let Some(layout) = self.tree.catalog().layout(network.id).await?
            {
                all.extend(
                    layout.network().webhooks.iter().map(|(name, hook)| ((network.id, name.clone()), hook.clone())),
                );
            }
        }
        Ok(all)
    }

    async fn keep_sending(self: Arc<Self>, hook: Hook, settings: Webhook) {
        let http = wardroom_models::http_client().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build();
        let (mut sent, mut pause) = (0, FIRST_PAUSE);
        loop {
            let before = sent;
            let outcome = match &http {
                Ok(http) => {
                    self.send_batch(
                        &hook,
                        &Sender { http, settings: &settings, secrets: &*self.site.secrets },
                        &mut sent,
                    )
                    .await
                }
                Err(error) => Err(anyhow!("{error}")),
            };
            if outcome.is_ok() || sent > before {
                self.webhook_faults.lock().remove(&hook);
                pause = FIRST_PAUSE;
            }
            if let Err(error) = outcome {
                tracing::warn!(
                    webhook = hook.1,
                    ?pause,
                    "a webhook delivery failed, and will be tried again: {error:#}"
                );
                self.webhook_faults.lock().insert(hook.clone(), format!("{error:#}"));
                tokio::time::sleep(pause).await;
                pause = PAUSE_MAX.min(pause * 2);
            }
        }
    }

    async fn send_batch(&self, (network, name): &Hook, sender: &Sender<'_>, sent: &mut u64) -> anyhow::Result<()> {
        let recorded = self.replica.view().webhook_position(*network, name)?.context("the webhook has been removed")?;
        *sent = recorded.max(*sent);
        self.await_event(*network, *sent).await?;
        let layout = self.tree.catalog().layout(*network).await?.context("the network has been removed")?;
        let (events, reached) = read_feed(&self.replica.view(), *network, *sent, BATCH)?;
        let (mut delivered, mut outcome) = (false, Ok(()));
        for event in events {
            if sender.settings.takes(type_of(&event)) && !is_withdrawn(&self.replica.view(), &event.what)? {
                let mut body = serde_json::json!(describe_event(&self.replica.view(), &layout, &event, true)?);
                body["network"] = layout.network().id.clone().into();
                let span = Span::under(&self.trace_of(&event)?, format!("webhook {name}"));
                span.set("wardroom.event", type_of(&event));
                outcome = sender
                    .deliver(&format!("evt_{:08x}_{}", network.0, event.id), body.to_string(), span.trace())
                    .await;
                METRICS.webhooks.with_label_values(&[if outcome.is_ok() { "ok" } else { "failed" }]).inc();
                if let Err(error) = &outcome {
                    span.fail("undelivered", error);
                    break;
                }
                delivered = true;
            }
            *sent = event.id;
        }
        if outcome.is_ok() {
            *sent = reached;
        }
        if delivered || *sent - recorded >= UNRECORDED_MAX {
            self.replica.write(Command::AckWebhook { network: *network, name: name.clone(), through: *sent }).await?;
        }
        outcome
    }

    /// An event about a task belongs to that task's trace.
    fn trace_of(&self, event: &FeedEvent) -> Result<Trace, StoreError> {
        use Happening::{TaskCancelled, TaskCreated, TaskDone, TaskFailed, TaskWaiting};
        let (TaskCreated(task) | TaskWaiting(task) | TaskDone(task) | TaskFailed(task) | TaskCancelled(task)) =
            event.what
        else {
            return Ok(Trace::none());
        };
        Ok(self
            .replica
            .view()
            .run(task)?
            .map_or_else(Trace::none, |run| Trace::parse(&run.traceparent, &run.tracestate)))
    }

    fn faults_of(&self, network: NetworkId) -> HashMap<String, String> {
        let faults = self.webhook_faults.lock();
        faults
            .iter()
            .filter(|(hook, _)| hook.0 == network)
            .map(|(hook, fault)| (hook.1.clone(), fault.clone()))
            .collect()
    }

    async fn leaders_faults(&self, network: NetworkId) -> Result<HashMap<String, String>, Problem> {
        let Some(leader) = self.replica.leader().filter(|&leader| leader != self.replica.id()) else {
            return Ok(self.faults_of(network));
        };
        let ask = async {
            let mut channel = self.replica.call(leader, SERVICE).await?;
            channel.send(&network).await?;
            channel.expect().await
        };
        ask.await.map_err(|error| Problem::unavailable("no_quorum", format!("the leader did not answer: {error}")))
    }

    pub(super) async fn tell_webhook_faults(self: Arc<Self>, mut channel: Channel) -> std::io::Result<()> {
        let faults = self.faults_of(channel.expect().await?);
        channel.send(&faults).await
    }

    /// How far each of a network's webhooks has come.
    pub(crate) async fn webhooks(
        &self,
        caller: &Caller,
        network: &str,
        paging: &Paging,
    ) -> Result<Page<WebhookInfo>, Problem> {
        self.managed(caller, network, "listing webhooks")?;
        let layout = self.layout_named(caller, Some(network)).await?;
        let (faults, view) = (self.leaders_faults(layout.id()).await?, self.replica.view());
        let names = layout.network().webhooks.keys().filter(|name| paging.is_ahead(name));
        paging.collect(names.map(|name| {
            let (sent, latest) = (view.webhook_position(layout.id(), name)?, view.last_event(layout.id())?);
            let error = faults.get(name);
            Ok((name, Some(WebhookInfo { name: name.clone(), sent_through: sent, latest, error: error.cloned() })))
        }))
    }
}

struct Sender<'a> {
    http: &'a reqwest::Client,
    settings: &'a Webhook,
    secrets: &'a dyn Secrets,
}

impl Sender<'_> {
    async fn deliver(&self, id: &str, body: String, trace: Trace) -> anyhow::Result<()> {
        let secret = self.secrets.get(&self.settings.secret).map_err(anyhow::Error::msg)?;
        let time = wardroom_raft::now().0 / 1000;
        let request = self.http.post(&self.settings.url).header("content-type", "application/json");
        let request = request.header("webhook-id", id).header("webhook-timestamp", time);
        let request = request.header("webhook-signature", sign(&secret, id, time, &body)?);
        let request = trace.headers().fold(request, |request, (name, value)| request.header(name, value));
        // A webhook's URL often holds a token, so errors leave it out.
        let status = request.body(body).send().await.map_err(reqwest::Error::without_url)?.status();
        ensure!(status.is_success(), "the receiver answered {status}");
        Ok(())
    }
}

fn sign(secret: &str, id: &str, time: u64, body: &str) -> anyhow::Result<String> {
    let key = match secret.strip_prefix("whsec_") {
        Some(encoded) => {
            BASE64.decode(encoded.as_bytes()).ok().context("the secret starts with whsec_ but is not Base64")?
        }
        None => secret.as_bytes().to_vec(),
    };
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&key)?.chain_update(format!("{id}.{time}.")).chain_update(body);
    Ok(format!("v1,{}", BASE64.encode(&mac.finalize().into_bytes())))
}
