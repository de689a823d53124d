//! Whether a node has what the networks' files ask of it: their secrets, their models' servers, the embedded weights.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use wardroom_models::{Listing, ModelStore, ServerSettings, Weights};
use wardroom_space::{Embeddings, Network, Provider, Setting, ToolSource};

use super::Finding;
use crate::service::{Problem, Service};

#[derive(Clone, Copy)]
enum Protocol {
    Openai,
    Anthropic,
    Embeddings,
}

struct Server<'a> {
    /// What the file calls it.
    title: String,
    protocol: Protocol,
    base_url: &'a str,
    model: &'a str,
    secret: Option<&'a str>,
}

fn servers(network: &Network) -> Vec<Server<'_>> {
    let models = network.models.iter().filter_map(|(name, settings)| {
        let (protocol, base_url, model, secret) = match &settings.provider {
            Provider::Embedded => return None,
            Provider::Openai { base_url, model, api_key_secret } => (Protocol::Openai, base_url, model, api_key_secret),
            Provider::Anthropic { base_url, model, api_key_secret } => {
                (Protocol::Anthropic, base_url, model, api_key_secret)
            }
        };
        Some(Server {
            title: format!("{}'s model `{name}`", network.id),
            protocol,
            base_url,
            model,
            secret: secret.as_deref(),
        })
    });
    let embeddings = match &network.embeddings {
        Embeddings::Openai { base_url, model, api_key_secret, .. } => {
            let (title, secret) = (format!("{}'s `embeddings`", network.id), api_key_secret.as_deref());
            Some(Server { title, protocol: Protocol::Embeddings, base_url, model, secret })
        }
        Embeddings::Embedded | Embeddings::None => None,
    };
    models.chain(embeddings).collect()
}

/// Those of its tools and webhooks.
fn secrets(network: &Network) -> BTreeSet<&str> {
    let settings = network.tools.values().filter_map(|tool| match &tool.source {
        ToolSource::Http { headers, .. } | ToolSource::McpUrl { headers, .. } | ToolSource::A2a { headers, .. } => {
            Some(headers)
        }
        ToolSource::McpCommand { env, .. } => Some(env),
        ToolSource::Web { .. } | ToolSource::Files { .. } => None,
    });
    let of_tools = settings
        .flatten()
        .filter_map(|(_, it)| if let Setting::Secret { name, .. } = it { Some(&**name) } else { None });
    of_tools.chain(network.webhooks.values().map(|webhook| &*webhook.secret)).collect()
}

impl Service {
    /// A node that `hosts` no rooms needs only the model that routes by topic.
    pub(super) async fn examine_needs(&self, hosts: bool) -> Vec<Finding> {
        let read = async {
            let (records, mut layouts) = (self.replica.view().networks()?, Vec::new());
            for record in records {
                layouts.extend(self.tree.catalog().layout(record.id).await?);
            }
            Ok::<_, Problem>(layouts)
        };
        let layouts = match read.await {
            Ok(layouts) => layouts,
            Err(problem) => return vec![Finding::fault("networks", problem.detail, "read the node's log")],
        };
        let networks = || layouts.iter().map(|layout| layout.network());
        let hosted = || networks().filter(|_| hosts);
        let mut findings =
            join_all(hosted().flat_map(servers).map(|server| self.probe(server)).collect::<Vec<_>>()).await;
        for name in hosted().flat_map(secrets).collect::<BTreeSet<_>>() {
            findings.push(
                self.secret(name).map_or_else(|missing| missing, |_| Finding::ok("secrets", format!("{name} is set"))),
            );
        }
        let chats =
            hosted().flat_map(|network| network.models.values()).any(|model| model.provider == Provider::Embedded);
        let embeds = networks().any(|network| network.embeddings == Embeddings::Embedded);
        findings.extend(
            [(chats, Weights::Chat), (embeds, Weights::Embedding)].iter().filter(|it| it.0).map(|it| self.weigh(it.1)),
        );
        findings
    }

    fn secret(&self, name: &str) -> Result<String, Finding> {
        let missing =
            |remedy| Finding::fault("secrets", format!("a network file names {name}, which cannot be read"), remedy);
        self.site.secrets.get(name).map_err(missing)
    }

    fn weigh(&self, weights: Weights) -> Finding {
        const PULL: &str =
            "run `wardroom model pull` there with the node's --model-dir, or copy in what it makes elsewhere";
        if let Err(cause) = ModelStore::check_built() {
            return Finding::fault("models", format!("a network needs {weights}"), cause.to_string());
        }
        let store = &self.site.store;
        match (store.has(weights), store.downloads_unasked()) {
            (true, _) => Finding::ok("models", format!("{weights} is on disk")),
            (false, true) => {
                Finding::warning("models", format!("{weights} will be downloaded when it is first needed"), PULL)
            }
            (false, false) => {
                Finding::fault("models", format!("{weights} is missing, and may not be downloaded"), PULL)
            }
        }
    }

    async fn probe(&self, Server { title, protocol, base_url, model, secret }: Server<'_>) -> Finding {
        let api_key = match secret.map(|name| self.secret(name)).transpose() {
            Ok(key) => key,
            Err(missing) => return missing,
        };
        let (base_url, timeout) = (base_url.to_owned(), Duration::from_secs(5));
        let settings = ServerSettings { base_url, model: model.to_owned(), api_key, timeout, concurrency: 1 };
        let listing = match protocol {
            Protocol::Openai => settings.probe_openai().await,
            Protocol::Anthropic => settings.probe_anthropic().await,
            Protocol::Embeddings => settings.probe_embeddings().await,
        };
        let unsure = |what: String| {
            Finding::warning(
                "models",
                format!("the server of {title} {what}"),
                "if `wardroom ask` fails, check `base_url` and `model`",
            )
        };
        match listing {
            Ok(Listing::Listed) => Finding::ok("models", format!("the server of {title} lists {model}")),
            Ok(Listing::Unlisted) => unsure(format!("does not list {model}")),
            Ok(Listing::NoList) => unsure("answers, but gives no list of models".into()),
            Err(error) => {
                let key = secret.map_or(String::new(), |name| format!(", and WARDROOM_SECRET_{name} on the node"));
                Finding::fault(
                    "models",
                    format!("{title}: {error}"),
                    format!("check the server and its entry in the network file{key}"),
                )
            }
        }
    }
}
