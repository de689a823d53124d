//! MCP over standard input and output: each line goes to a node's `/mcp`, and what that answers comes back as lines.
//!
//! It knows no tool, so it serves whatever the node does. A node that is down costs a call an error and no more, since a
//! desktop client seldom starts its servers again.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Args;
use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::{AbortHandle, JoinSet};
use wardroom_models::SseDecoder;
use wardroom_space::Point;

use super::client::{Client, Lost};
use super::talk::point;

/// How long calls may go on once the input has ended.
const GRACE: Duration = Duration::from_secs(5);
/// A second apart. A client gives up on a server whose handshake fails, and the node may be starting beside it.
const HANDSHAKE_TRIES: u32 = 8;
const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;

#[derive(Args)]
#[command(
    after_help = "The client's model gets every right of the key, so set WARDROOM_KEY to a member's or a guest's."
)]
pub(super) struct Mcp {
    /// Where calls that give no place are from
    #[arg(long, value_name = "LON,LAT", allow_hyphen_values = true, value_parser = point)]
    at: Option<Point>,
}

struct Bridge {
    at: Option<String>,
    /// The revision that `initialize` settled on. Later revisions have no handshake, and say theirs in each request.
    revision: Mutex<Option<String>>,
    /// Made at the first call that finds a node.
    client: Mutex<Option<Arc<Client>>>,
}

/// A client that has closed its end is about to close the other too.
fn say(message: &Value) {
    drop(writeln!(std::io::stdout().lock(), "{message}"));
}

fn refuse(id: &Value, code: i32, message: &str) {
    say(&json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }));
}

impl Mcp {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let bridge = Arc::new(Bridge {
            at: self.at.map(|at| format!("{},{}", at.lon(), at.lat())),
            revision: Mutex::default(),
            client: Mutex::default(),
        });
        let (mut lines, mut calls) = (BufReader::new(tokio::io::stdin()).split(b'\n'), JoinSet::new());
        let mut open = HashMap::<String, AbortHandle>::new();
        while let Some(line) = lines.next_segment().await? {
            while calls.try_join_next().is_some() {}
            open.retain(|_, call| !call.is_finished());
            let message = match serde_json::from_slice::<Value>(&line) {
                _ if line.trim_ascii().is_empty() => continue,
                Ok(message) if message.is_object() => message,
                Ok(_) => {
                    refuse(&Value::Null, INVALID_REQUEST, "each line must be one JSON-RPC message");
                    continue;
                }
                Err(error) => {
                    refuse(&Value::Null, PARSE_ERROR, &format!("the line is not JSON: {error}"));
                    continue;
                }
            };
            match (message["method"].as_str(), message.get("id")) {
                (Some(_), Some(id)) => {
                    drop(open.insert(id.to_string(), calls.spawn(Arc::clone(&bridge).serve(message))))
                }
                // Over HTTP, hanging up is how a call is cancelled.
                (Some("notifications/cancelled"), None) => {
                    open.remove(&message["params"]["requestId"].to_string()).iter().for_each(AbortHandle::abort);
                }
                // The node keeps no session for any other notification to bear on, and asks nothing.
                _ => {}
            }
        }
        drop(tokio::time::timeout(GRACE, async { while calls.join_next().await.is_some() {} }).await);
        Ok(())
    }
}

impl Bridge {
    async fn serve(self: Arc<Self>, request: Value) {
        let is_handshake = request["method"] == "initialize" || request["method"] == "server/discover";
        for tries_left in (0..if is_handshake { HANDSHAKE_TRIES } else { 1 }).rev() {
            let Err(error) = self.forward(&request).await else { return };
            // A local node that starts again may have another address or key.
            *self.client.lock() = None;
            if tries_left == 0 || !error.is::<Lost>() {
                return refuse(&request["id"], INTERNAL_ERROR, &format!("{error:#}"));
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    fn client(&self) -> anyhow::Result<Arc<Client>> {
        let mut kept = self.client.lock();
        let client = kept.clone().map_or_else(|| Client::from_env().map(Arc::new), Ok)?;
        Ok(Arc::clone(kept.insert(client)))
    }

    async fn forward(&self, request: &Value) -> anyhow::Result<()> {
        let (client, params) = (self.client()?, &request["params"]);
        let settled = self.revision.lock().clone().filter(|_| request["method"] != "initialize");
        let mut post = client.mcp().header(ACCEPT, "application/json, text/event-stream").json(request);
        for (name, value) in [
            (
                "mcp-protocol-version",
                params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str().or(settled.as_deref()),
            ),
            ("mcp-method", request["method"].as_str()),
            ("mcp-name", params["name"].as_str().or(params["uri"].as_str())),
            ("traceparent", params["_meta"]["traceparent"].as_str()),
            ("wardroom-location", self.at.as_deref()),
        ] {
            if let Some(value) = value.filter(|value| value.bytes().all(|byte| byte.is_ascii_graphic())) {
                post = post.header(name, value);
            }
        }
        let response = client.reach(post).await?;
        let is_whole = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
        if is_whole {
            let mut reply: Value = response.json().await.context("the node's reply was cut off")?;
            if reply["jsonrpc"] != "2.0" {
                bail!("{} did not answer in MCP; is it a Wardroom node?", client.url);
            }
            if request["method"] == "initialize" {
                *self.revision.lock() = reply["result"]["protocolVersion"].as_str().map(str::to_owned);
            }
            reply["id"] = request["id"].clone();
            say(&reply);
            return Ok(());
        }
        let (mut response, mut decoder) = (client.accept(response).await?, SseDecoder::new());
        while let Ok(Some(bytes)) = response.chunk().await {
            for message in decoder.push(&bytes)?.iter().filter_map(|it| serde_json::from_str::<Value>(&it.data).ok()) {
                say(&message);
                if message.get("method").is_none() {
                    return Ok(());
                }
            }
        }
        bail!("the connection to the node was lost before it answered")
    }
}
