//! Where an MCP server is, and the handshake with it in whichever revision it speaks.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::Client;
use rmcp::model::{ClientConfig, Implementation, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService,
};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ClientHandler, RoleClient};
use wardroom_space::{Effect, Setting, ToolSettings};

use super::child::Child;
use super::connection::Listing;
use super::{outcome, remote};
use crate::net;
use crate::secret::Revealed;
use crate::text::{RESULT_BYTES_MAX, excerpt};

pub(crate) enum Endpoint {
    Command { program: String, arguments: Vec<String>, env: BTreeMap<String, Setting> },
    Url { client: Client, url: String, headers: BTreeMap<String, Setting> },
}

/// Dropping it closes the transport and stops the process.
pub(super) struct Session {
    pub(super) service: RunningService<RoleClient, Handler>,
    pub(super) child: Option<Child>,
}

/// The node's side of the protocol. It offers a server nothing: no sampling, roots or elicitation.
pub(super) struct Handler(Arc<Listing>);

enum Fault {
    /// No other handshake would go better.
    Unreachable(String),
    Handshake(String),
}

impl Endpoint {
    pub(crate) fn command(command: &[String], env: &BTreeMap<String, Setting>) -> Result<Self, String> {
        let (program, arguments) = command.split_first().ok_or("`command` must name a program")?;
        Ok(Self::Command { program: program.clone(), arguments: arguments.to_vec(), env: env.clone() })
    }

    pub(crate) fn url(url: &str, headers: &BTreeMap<String, Setting>, settings: &ToolSettings) -> Result<Self, String> {
        let client = net::client(settings, settings.effect.unwrap_or(Effect::Once));
        let client = client.build().map_err(|error| error.to_string())?;
        Ok(Self::Url { client, url: url.to_owned(), headers: headers.clone() })
    }

    /// The variables or the headers.
    pub(super) fn settings(&self) -> &BTreeMap<String, Setting> {
        match self {
            Self::Command { env: settings, .. } | Self::Url { headers: settings, .. } => settings,
        }
    }

    pub(super) async fn connect(
        &self,
        entry: &str,
        given: &Revealed,
        listing: &Arc<Listing>,
    ) -> Result<Session, String> {
        let current =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
        match self.handshake(entry, given, listing, current).await {
            Ok(session) => Ok(session),
            Err(Fault::Unreachable(cause)) => Err(cause),
            // rmcp falls back if the server refuses or ignores `server/discover`, but some earlier servers die of it.
            Err(Fault::Handshake(cause)) => {
                self.handshake(entry, given, listing, ClientLifecycleMode::Initialize).await.map_err(|_| cause)
            }
        }
    }

    async fn handshake(
        &self,
        entry: &str,
        given: &Revealed,
        listing: &Arc<Listing>,
        mode: ClientLifecycleMode,
    ) -> Result<Session, Fault> {
        let handler = Handler(listing.clone());
        let (service, child) = match self {
            Self::Command { program, arguments, .. } => {
                let started = Child::start(entry, program, arguments, given).await;
                let (child, output, input) = started.map_err(Fault::Unreachable)?;
                let transport = AsyncRwTransport::new_client(output, input).with_max_line_length(RESULT_BYTES_MAX);
                (handler.serve_with_lifecycle(transport, mode).await, Some(child))
            }
            Self::Url { client, url, .. } => {
                let headers = given.headers().map_err(|error| Fault::Unreachable(error.to_string()))?;
                (handler.serve_with_lifecycle(remote::transport(client, url, &headers), mode).await, None)
            }
        };
        Ok(Session { service: service.map_err(|error| self.fault(error, given))?, child })
    }

    fn fault(&self, error: ClientInitializeError, given: &Revealed) -> Fault {
        use ClientInitializeError::{ConnectionClosed, LegacyFallbackFailed, TransportError};
        match (error, self) {
            (LegacyFallbackFailed { fallback, .. }, _) => self.fault(*fallback, given),
            (ConnectionClosed(_) | TransportError { .. }, Self::Command { .. }) => {
                Fault::Handshake("its process ended as it started; the node's log has what it printed".into())
            }
            (TransportError { error, .. }, Self::Url { .. }) => {
                match outcome::of_transport(&error, Effect::Read, given) {
                    Err(crate::ToolError::NotSent { reason, .. }) => Fault::Unreachable(reason),
                    Err(error) => Fault::Handshake(error.to_string()),
                    Ok(_) => Fault::Handshake("its answer is too large".into()),
                }
            }
            (error, _) => Fault::Handshake(excerpt(&given.strike(&error.to_string()))),
        }
    }
}

impl ClientHandler for Handler {
    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.mark_changed();
    }

    /// The version here is the one that `initialize` asks for.
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(Default::default(), Implementation::new("wardroom", env!("CARGO_PKG_VERSION")))
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}
