//! One connection to an MCP server, from its handshake to its end: it lists tools, hears of changes, and sends calls.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{CallToolRequestParams, MetaObject, PaginatedRequestParams, RequestMetaObject, SubscriptionFilter};
use rmcp::service::{ClientCacheConfig, Subscription};
use rmcp::{Peer, RoleClient};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use wardroom_models::ToolSpec;
use wardroom_space::Effect;

use super::child::Child;
use super::endpoint::{Endpoint, Session};
use super::outcome;
use crate::guard::{not_sent, timed_out};
use crate::secret::Revealed;
use crate::text::RESULT_BYTES_MAX;
use crate::{Call, ToolError};

/// Far more than any model can choose among. They stop a server whose list never ends.
const TOOLS_MAX: usize = 1000;
const PAGES_MAX: usize = 1000;
/// A server that does not confirm a subscription promptly is used without one.
const LISTEN_TIMEOUT: Duration = Duration::from_secs(2);
const LISTEN_PAUSE: Duration = Duration::from_secs(5);

/// What a server last said that it offers, under its own names. It outlives connections.
#[derive(Default)]
pub(super) struct Listing {
    tools: Mutex<Option<Arc<[ToolSpec]>>>,
    changed: AtomicBool,
}

impl Listing {
    pub(super) fn tools(&self) -> Option<Arc<[ToolSpec]>> {
        self.tools.lock().clone()
    }

    pub(super) fn mark_changed(&self) {
        self.changed.store(true, Ordering::Relaxed);
    }

    pub(super) fn take_changed(&self) -> bool {
        self.changed.swap(false, Ordering::Relaxed)
    }
}

pub(super) struct Connection {
    session: Session,
    given: Revealed,
    spent: AtomicBool,
    answered: AtomicBool,
    /// Held while listing, so that an older list never lands on a newer one.
    listing: tokio::sync::Mutex<()>,
}

impl Connection {
    /// Always lists the tools: the server may be a new version, and rmcp learns from the list which arguments the
    /// current revision repeats in headers.
    pub(super) async fn open(
        entry: &str,
        endpoint: &Endpoint,
        given: Revealed,
        listing: Arc<Listing>,
    ) -> Result<Self, String> {
        let session = endpoint.connect(entry, &given, &listing).await?;
        let peer = session.service.peer().clone();
        peer.set_response_cache_config(ClientCacheConfig::disabled()).await;
        if let Some(subscription) = listen(&peer).await {
            tokio::spawn(follow(peer, subscription, listing.clone()));
        }
        let connection =
            Self { session, given, spent: false.into(), answered: false.into(), listing: Default::default() };
        connection.list(&listing).await.map_err(|error| error.to_string())?;
        Ok(connection)
    }

    pub(super) fn is_open(&self) -> bool {
        !self.spent.load(Ordering::Relaxed)
            && !self.session.service.is_transport_closed()
            && self.session.child.as_ref().is_none_or(Child::is_running)
    }

    pub(super) fn has_answered(&self) -> bool {
        self.answered.load(Ordering::Relaxed)
    }

    pub(super) async fn list(&self, listing: &Listing) -> Result<(), ToolError> {
        let _only_one = self.listing.lock().await;
        let failed = |cause: &str| not_sent(format!("its tools cannot be listed: {cause}"));
        let (mut tools, mut names, mut cursor, mut bytes) = (Vec::new(), HashSet::new(), None, 0);
        for _ in 0..PAGES_MAX {
            let asked = self.session.service.list_tools(Some(PaginatedRequestParams::default().with_cursor(cursor)));
            let page = asked.await.map_err(|error| match self.settle(&error, Effect::Read) {
                Ok(_) => failed("the list is too large"),
                Err(error) => failed(&error.to_string()),
            })?;
            for tool in page.tools.into_iter().filter(|tool| names.insert(tool.name.clone())) {
                let mut parameters = Value::Object(Arc::unwrap_or_clone(tool.input_schema));
                self.given.strike_json(&mut parameters);
                let description =
                    self.given.strike(tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(""));
                bytes += tool.name.len() + description.len() + parameters.to_string().len();
                tools.push(ToolSpec { name: tool.name.into_owned(), description, parameters });
            }
            if tools.len() > TOOLS_MAX || bytes > RESULT_BYTES_MAX {
                return Err(failed(&format!("they are over {TOOLS_MAX}, or over {} MiB", RESULT_BYTES_MAX >> 20)));
            }
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() {
                *listing.tools.lock() = Some(tools.into());
                return Ok(());
            }
        }
        Err(failed(&format!("the list has over {PAGES_MAX} pages")))
    }

    /// If this is dropped or times out, rmcp tells the server to cancel.
    pub(super) async fn call(
        &self,
        name: &str,
        call: Call<'_>,
        effect: Effect,
        deadline: Instant,
    ) -> Result<String, ToolError> {
        let meta = [
            ("traceparent", Some(call.traceparent)),
            ("tracestate", call.tracestate),
            ("wardroom/idempotency-key", Some(call.idempotency_key)),
            ("wardroom/room", Some(call.room)),
            ("wardroom/user", call.user),
        ];
        let meta = meta.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into()))).collect();
        let mut request = CallToolRequestParams::new(name.to_owned())
            .with_arguments(call.arguments.as_object().cloned().unwrap_or_default());
        request.meta = Some(RequestMetaObject(MetaObject(meta)));
        // `call_tool` would send the call again by itself if the server asked for input.
        match timeout_at(deadline, self.session.service.call_tool_once(request)).await.map_err(|_| timed_out())? {
            Ok(response) => {
                self.answered.store(true, Ordering::Relaxed);
                outcome::of_response(response, &self.given)
            }
            Err(error) => self.settle(&error, effect),
        }
    }

    fn settle(&self, error: &rmcp::ServiceError, effect: Effect) -> Result<String, ToolError> {
        if outcome::needs_new_connection(error) {
            self.spent.store(true, Ordering::Relaxed);
        }
        outcome::of_error(error, effect, &self.given)
    }
}

/// In the current revision a server announces changes only to a client that subscribes. Earlier ones just send them.
async fn listen(peer: &Peer<RoleClient>) -> Option<Subscription> {
    let server = peer.peer_info()?;
    if server.protocol_version.has_initialize() || !server.capabilities.tools.as_ref()?.list_changed? {
        return None;
    }
    timeout(LISTEN_TIMEOUT, peer.listen(SubscriptionFilter::builder().tools_list_changed().build())).await.ok()?.ok()
}

/// Ends with the connection, or when the server will not take a new subscription.
async fn follow(peer: Peer<RoleClient>, mut subscription: Subscription, listing: Arc<Listing>) {
    loop {
        while let Ok(Some(_)) = subscription.next().await {
            listing.mark_changed();
        }
        sleep(LISTEN_PAUSE).await;
        let Some(renewed) = listen(&peer).await else { return };
        subscription = renewed;
        // A change during the pause went unheard.
        listing.mark_changed();
    }
}
