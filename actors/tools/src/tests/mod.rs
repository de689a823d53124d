//! Tools, driven through the toolbox against servers and folders that each test sets up.

mod breaker;
#[cfg(unix)]
mod files;
mod http;
mod mcp_http;
#[cfg(unix)]
mod mcp_stdio;
mod mock;
#[cfg(unix)]
mod python;
mod web;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use wardroom_space::{Setting, ToolSettings, ToolSource};

use crate::{Call, Secrets, Tool, ToolError, Toolbox, Tools};

const SECRET: &str = "hunter2/open\"sesame";
const TRACEPARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
/// Only a broken test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Vault(Mutex<Option<String>>);

impl Secrets for Vault {
    fn get(&self, name: &str) -> Result<String, String> {
        self.0.lock().clone().ok_or(format!("the secret {name} is not set"))
    }
}

/// A toolbox with one entry, named `shop`.
struct Rig {
    toolbox: Toolbox,
    vault: Arc<Vault>,
    settings: ToolSettings,
}

impl Rig {
    fn new(source: ToolSource) -> Self {
        let vault = Arc::new(Vault(Mutex::new(Some(SECRET.into()))));
        let settings = ToolSettings {
            source,
            description: None,
            parameters: None,
            capability: "shop".into(),
            effect: None,
            approval: None,
            timeout_ms: 60_000,
            retries: 4,
        };
        Self { toolbox: Toolbox::new(vault.clone()), vault, settings }
    }

    fn with(mut self, change: impl FnOnce(&mut ToolSettings)) -> Self {
        change(&mut self.settings);
        self
    }

    async fn tools(&self) -> Result<Vec<Arc<dyn Tool>>, ToolError> {
        self.toolbox.tools(1, "shop", &self.settings).await
    }

    async fn names(&self) -> Vec<String> {
        self.tools().await.unwrap().iter().map(|tool| tool.spec().name.clone()).collect()
    }

    async fn tool(&self, name: &str) -> Arc<dyn Tool> {
        self.tools().await.unwrap().into_iter().find(|tool| tool.spec().name == name).expect(name)
    }

    async fn call(&self, name: &str, arguments: Value) -> Result<String, ToolError> {
        call(&*self.tool(name).await, arguments).await
    }

    /// Sends a call again for as long as it provably did not leave, as a run does.
    async fn insist(&self, name: &str, arguments: Value) -> Result<String, ToolError> {
        for _ in 0..10 {
            match self.call(name, arguments.clone()).await {
                Err(ToolError::NotSent { retry_after, .. }) => {
                    tokio::time::sleep(retry_after.unwrap_or_default()).await
                }
                outcome => return outcome,
            }
        }
        panic!("{name} was never sent");
    }
}

async fn call(tool: &dyn Tool, arguments: Value) -> Result<String, ToolError> {
    tool.check(&arguments).unwrap();
    let (room, user) = ("harbour/café/desk", Some("ann lee/1"));
    tool.call(Call {
        arguments: &arguments,
        idempotency_key: "key-1",
        traceparent: TRACEPARENT,
        tracestate: None,
        room,
        user,
    })
    .await
}

fn secret(key: &str, prefix: &str) -> BTreeMap<String, Setting> {
    [(key.into(), Setting::Secret { name: "SHOP".into(), prefix: prefix.into() })].into()
}

/// The outcome as one line, such as `failed: the server answered 404 Not Found`.
fn told<T: std::fmt::Debug>(outcome: Result<T, ToolError>) -> String {
    match outcome {
        Ok(result) => format!("ok: {result:?}"),
        Err(ToolError::Failed(reason)) => format!("failed: {reason}"),
        Err(ToolError::NotSent { reason, .. }) => format!("not sent: {reason}"),
        Err(ToolError::Unknown { reason, .. }) => format!("unknown: {reason}"),
    }
}

#[track_caller]
fn assert_starts(text: &str, start: &str) {
    assert!(text.starts_with(start), "{text:?} does not start with {start:?}");
}

async fn until(mut happened: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("it never happened");
}
