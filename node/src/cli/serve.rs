//! `up` and `model`: running a node, and preparing the models that run inside it.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, anyhow};
use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;
use wardroom_models::{ModelStore, Weights};
use wardroom_tree::Limits;

use super::Output;
use super::edge::Edge;
use super::peers::Peers;
use crate::gateway;
use crate::host::{self, Node, Signals, local};
use crate::telemetry::{self, log};

#[derive(Args)]
pub(super) struct ModelDir {
    /// Keep the embedded models in this folder; a node then never downloads them [default: the Hugging Face cache]
    #[arg(long, env = "WARDROOM_MODEL_DIR", value_name = "DIR")]
    pub(super) model_dir: Option<PathBuf>,
}

impl ModelDir {
    pub(super) fn store(&self) -> ModelStore {
        ModelStore::new(self.model_dir.clone())
    }
}

#[derive(Args)]
pub(super) struct Up {
    /// The node's data folder [default: ~/.local/share/wardroom]
    #[arg(long, env = "WARDROOM_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// The address of the HTTP API
    #[arg(long, env = "WARDROOM_LISTEN", value_name = "HOST:PORT", default_value = local::DEFAULT_ADDRESS)]
    listen: String,
    /// The most tasks that the node runs at once
    #[arg(long, env = "WARDROOM_MAX_TASKS", value_name = "N", default_value_t = Limits::default().node_tasks, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_tasks: u32,
    /// The most requests that it has open at once, streams and waits included; more get 503
    #[arg(long, env = "WARDROOM_MAX_REQUESTS", value_name = "N", default_value_t = gateway::REQUESTS_MAX as u32, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    max_requests: u32,
    /// How long work under way may take to finish after SIGTERM [default: 20s]
    #[arg(long, env = "WARDROOM_GRACE", value_name = "TIME", value_parser = grace)]
    grace: Option<std::time::Duration>,
    /// The form of the log on standard error
    #[arg(long, env = "WARDROOM_LOG_FORMAT", value_name = "FORM", value_enum, default_value_t, ignore_case = true)]
    log_format: log::Format,
    /// How many of its latest spans it keeps for `wardroom trace`
    #[arg(long, env = "WARDROOM_RECENT_SPANS", value_name = "N", default_value_t = telemetry::RECENT_SPANS as u32, value_parser = clap::value_parser!(u32).range(0..=10_000_000))]
    recent_spans: u32,
    /// How many MiB of each network's live ticks it keeps for `wardroom replay`
    #[arg(long, env = "WARDROOM_RECORDING_MIB", value_name = "N", default_value_t = Limits::default().recording_bytes >> 20, value_parser = clap::value_parser!(u64).range(0..=1 << 20))]
    recording_mib: u64,
    #[command(flatten)]
    models: ModelDir,
    #[command(flatten)]
    edge: Edge,
    #[command(flatten)]
    peers: Peers,
}

fn grace(text: &str) -> Result<std::time::Duration, &'static str> {
    text.parse::<jiff::SignedDuration>().ok().and_then(|time| time.try_into().ok()).ok_or("give a time such as 60s")
}

/// Says so if it is the demo that holds the port of `address`.
fn blame_demo(address: &str, error: anyhow::Error) -> anyhow::Error {
    let port = |address: &str| address.rsplit_once(':').map(|(_, port)| port.to_owned());
    let in_use = error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::AddrInUse);
    match local::running_demo().filter(|demo| in_use && port(&local::url_of(demo)) == port(address)) {
        Some(_) => anyhow!(
            "cannot listen on {address}: `wardroom demo` is running there; stop it with Ctrl-C, or choose another \
             address with --listen HOST:PORT"
        ),
        None => error,
    }
}

impl Up {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        log::start("info", self.log_format);
        host::plant_bug();
        let mut signals = Signals::catch()?;
        let data = self.data.or_else(local::default_data).context("there is no home folder, so give --data DIR")?;
        let listener = host::listen(&self.listen).await.map_err(|error| blame_demo(&self.listen, error))?;
        let address = listener.local_addr()?;
        let options = host::Options {
            settings: self.peers.settings()?,
            store: self.models.store(),
            limits: Limits {
                node_tasks: self.max_tasks,
                recording_bytes: self.recording_mib << 20,
                ..Limits::default()
            },
            key_rate: self.edge.key_rate,
            gateway: self.edge.settings(self.max_requests as usize)?,
            telemetry: telemetry::Plan::from_env(self.recent_spans as usize)?,
        };
        let scheme = options.gateway.scheme();
        let node = Node::start(&data, listener, options).await?;
        if let Some(file) = &node.root_key.file {
            local::become_local(&data);
            tracing::info!("the operator's key is in {}", file.display());
        }
        let serve = async {
            tokio::select! {
                name = node.ready() => tracing::info!(node = name, data = %data.display(), "ready at {scheme}://{address}"),
                error = node.failed() => return error,
            }
            node.failed().await
        };
        tokio::select! {
            error = serve => {
                node.give_up().await;
                return Err(error);
            }
            () = signals.next() => tracing::info!("stopping"),
        }
        node.stop(&mut signals, self.grace.unwrap_or(host::GRACE)).await;
        Ok(())
    }
}

#[derive(Subcommand)]
pub(super) enum Model {
    /// Download and verify the embedded models, so that a node need not
    Pull {
        /// Only this one
        which: Option<Which>,
        #[command(flatten)]
        models: ModelDir,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Which {
    /// The language model that answers
    Chat,
    /// The model that matches topics, and finds the sentences to answer from
    Embedding,
}

impl Model {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        log::start("info", log::Format::Text);
        let Self::Pull { which, models } = self;
        let wanted: &[_] = match which {
            Some(Which::Chat) => &[Weights::Chat],
            Some(Which::Embedding) => &[Weights::Embedding],
            None => &[Weights::Chat, Weights::Embedding],
        };
        let (store, mut items, mut lines) = (models.store(), Vec::new(), Vec::new());
        for &weights in wanted {
            let folder = store.pull(weights).await?.display().to_string();
            lines.push(format!("{weights} is ready in {folder}"));
            items.push(json!({ "model": weights.to_string(), "folder": folder }));
        }
        out.show(&json!({ "items": items, "next": null }), || lines.join("\n"));
        Ok(())
    }
}
