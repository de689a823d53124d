//! The commands' way to a node.

mod failure;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::{Value, json};
use wardroom_models::{SseDecoder, http_client, http_client_trusting};

use self::failure::error_in;
pub(super) use self::failure::{Lost, Reconnect, code, passing, refusal, status};
use super::output::{each, text};
use crate::gateway::certificate_in;
use crate::host::{local, secret};

/// The most items that the node gives in one page.
const PAGE_ITEMS_MAX: usize = 1000;
/// Longer than a node takes to say that it is not ready.
const PROBE_WITHIN: Duration = Duration::from_secs(4);

/// A query string. A parameter with no value is left out.
pub(super) type Query<'a> = [(&'a str, Option<&'a str>)];

/// Part of a list.
#[derive(Default)]
pub(super) struct Page {
    pub(super) items: Vec<Value>,
    /// Whether the list may go on.
    pub(super) more: bool,
    /// The cursor of what follows, unless several lists were merged.
    pub(super) next: Option<String>,
}

impl Page {
    pub(super) fn json(&self) -> Value {
        json!({ "items": self.items, "next": self.next })
    }
}

pub(super) struct Client {
    http: reqwest::Client,
    pub(super) url: Url,
    key: String,
    /// Whether the node is a demo, whose data is deleted when it stops.
    pub(super) is_demo: bool,
}

impl Client {
    /// The node that the environment names, else the local one.
    pub(super) fn from_env() -> anyhow::Result<Self> {
        Self::of(None)
    }

    /// The same, but the local node is the one in `data`, if that is given.
    pub(super) fn of(data: Option<PathBuf>) -> anyhow::Result<Self> {
        let data = data.or_else(local::find);
        let client = Self::keyless(data.clone())?;
        let key = match secret::from_env("WARDROOM_KEY")? {
            Some(key) => key,
            None => local_key(data.as_deref(), &client.url)?,
        };
        let mut demos = data.into_iter().filter(|data| local::is_demo(data)).chain(local::running_demo());
        let is_demo = demos.any(|data| parse_url(&local::url_of(&data)).is_ok_and(|url| url == client.url));
        Self { is_demo, ..client }.with_key(key)
    }

    /// The same, for the probes alone.
    pub(super) fn keyless(data: Option<PathBuf>) -> anyhow::Result<Self> {
        let data = data.or_else(local::find);
        let url = variable("WARDROOM_URL").map_or_else(|| local_url(data.as_deref()), |named| parse_url(&named))?;
        Self::trusting_own(url, data)
    }

    /// Another node than the one that the environment names. The local node's key is not sent there.
    pub(super) fn at(url: &str) -> anyhow::Result<Self> {
        let url =
            parse_url(url).ok().with_context(|| format!("it should look like http://{}", local::DEFAULT_ADDRESS))?;
        let key = secret::from_env("WARDROOM_KEY")?.context("set WARDROOM_KEY to a key for it")?;
        Self::trusting_own(url, None)?.with_key(key)
    }

    fn trusting_own(url: Url, data: Option<PathBuf>) -> anyhow::Result<Self> {
        if url.scheme() == "http" {
            return Self::through(http_client(), url);
        }
        let named = variable("WARDROOM_TLS_CERT").map(|file| certificate_in(Path::new(&file))).transpose()?;
        let local = data.as_deref().and_then(local::certificate_of).map(Into::into);
        Self::through(http_client_trusting(named.into_iter().chain(local).collect()), url)
    }

    pub(super) fn new(url: &str, key: String) -> anyhow::Result<Self> {
        Self::through(http_client(), parse_url(url)?)?.with_key(key)
    }

    fn through(http: reqwest::ClientBuilder, url: Url) -> anyhow::Result<Self> {
        let mut http = http.redirect(reqwest::redirect::Policy::none());
        if local::is_this_machine(&url) {
            http = http.no_proxy();
        }
        Ok(Self { http: http.build()?, url, key: String::new(), is_demo: false })
    }

    fn with_key(self, key: String) -> anyhow::Result<Self> {
        ensure!(key.bytes().all(|byte| byte.is_ascii_graphic()), "the key has a space or a character that no key has");
        Ok(Self { key, ..self })
    }

    /// Asks `healthz` or `readyz`.
    pub(super) async fn probe(&self, name: &str) -> anyhow::Result<Value> {
        self.json(self.http.get(self.url_of(name, &[])).timeout(PROBE_WITHIN)).await
    }

    fn url_of(&self, first: &str, rest: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().push(first).extend(rest);
        }
        url
    }

    /// Whether what answers at its address is a node.
    pub(super) async fn is_wardroom(&self) -> bool {
        self.probe("healthz")
            .await
            .map_or_else(|error| code(&error) == Some("tls_required"), |it| it["service"] == "wardroom")
    }

    /// A request to `/v1/` and then `segments`.
    pub(super) fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        self.http.request(method, self.url_of("v1", segments)).bearer_auth(&self.key)
    }

    /// A request to `/mcp`.
    pub(super) fn mcp(&self) -> RequestBuilder {
        self.http.post(self.url_of("mcp", &[])).bearer_auth(&self.key)
    }

    /// Sends a request, and turns a refusal into an error that gives its detail.
    pub(super) async fn send(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        self.accept(self.reach(request).await?).await
    }

    /// The first half of that: whatever the node answers.
    pub(super) async fn reach(&self, request: RequestBuilder) -> anyhow::Result<Response> {
        request.send().await.map_err(|error| {
            let (is_connect, cause) = (error.is_connect(), anyhow::Error::from(error).root_cause().to_string());
            let advice = match is_connect {
                true if cause.contains("UnknownIssuer") => "; name its authority in SSL_CERT_FILE",
                true if !cause.contains("certificate") => "; is it running? `wardroom up` starts one",
                _ => "",
            };
            Lost(format!("cannot reach the node at {}: {cause}{advice}", self.url)).into()
        })
    }

    /// The second half.
    pub(super) async fn accept(&self, response: Response) -> anyhow::Result<Response> {
        if response.status().is_success() { Ok(response) } else { Err(error_in(response, &self.url).await) }
    }

    pub(super) async fn json(&self, request: RequestBuilder) -> anyhow::Result<Value> {
        let reply = self.send(request).await?.bytes().await;
        let reply = reply.map_err(|_| Lost(format!("the reply of {} was cut off", self.url)))?;
        serde_json::from_slice(&reply)
            .with_context(|| format!("cannot read the reply of {}; is it a Wardroom node?", self.url))
    }

    /// One page of a list. It may be short, or empty, and still not be the last.
    pub(super) async fn page(
        &self,
        segments: &[&str],
        query: &Query<'_>,
        cursor: Option<&str>,
        limit: usize,
    ) -> anyhow::Result<Page> {
        let request = self.request(Method::GET, segments).query(query).query(&[("cursor", cursor)]);
        let page = self.json(request.query(&[("limit", limit.min(PAGE_ITEMS_MAX))])).await?;
        let next = page["next"].as_str().map(str::to_owned);
        Ok(Page { items: each(&page, "items").cloned().collect(), more: next.is_some(), next })
    }

    /// The first `limit` items of a list.
    pub(super) async fn first(&self, segments: &[&str], query: &Query<'_>, limit: usize) -> anyhow::Result<Page> {
        let mut all = self.page(segments, query, None, limit).await?;
        while all.more && all.items.len() < limit {
            let page = self.page(segments, query, all.next.as_deref(), limit - all.items.len()).await?;
            all.items.extend(page.items);
            (all.more, all.next) = (page.more, page.next);
        }
        Ok(all)
    }

    /// Every item of a list.
    pub(super) async fn items(&self, segments: &[&str]) -> anyhow::Result<Vec<Value>> {
        Ok(self.first(segments, &[], usize::MAX).await?.items)
    }

    /// The ids of the networks in reach that have a file.
    pub(super) async fn networks(&self) -> anyhow::Result<Vec<String>> {
        let networks = self.items(&["networks"]).await?;
        Ok(networks.iter().filter(|it| it["version"] != 0).map(|it| text(it, "id").to_owned()).collect())
    }

    /// The path that is given, or else that of every network in reach.
    pub(super) async fn paths(&self, given: Option<String>) -> anyhow::Result<Vec<String>> {
        match given {
            Some(path) => Ok(vec![path]),
            None => self.networks().await,
        }
    }

    /// The network that is named, else that of `path`, else the only one.
    pub(super) async fn network(&self, named: Option<String>, path: Option<&str>) -> anyhow::Result<String> {
        let of_path = || path?.split('/').find(|segment| !segment.is_empty()).map(str::to_owned);
        match &self.paths(named.or_else(of_path)).await?[..] {
            [only] => Ok(only.clone()),
            [] => bail!("there is no network yet; write one with `wardroom init`, then `wardroom apply` it"),
            several => bail!("there are several networks, so name one, as `--help` says: {}", several.join(", ")),
        }
    }

    /// Streams one turn of chat to `on_event`, and returns the whole reply.
    pub(super) async fn chat(&self, mut body: Value, mut on_event: impl FnMut(&str, &Value)) -> anyhow::Result<Value> {
        const CUT_OFF: &str = "the connection to the node was lost before the reply was complete";
        body["stream"] = true.into();
        let mut response = self.send(self.request(Method::POST, &["chat"]).json(&body)).await?;
        let mut decoder = SseDecoder::new();
        while let Some(bytes) = response.chunk().await.ok().context(CUT_OFF)? {
            for event in decoder.push(&bytes)? {
                let data = serde_json::from_str(&event.data)?;
                match event.event.as_str() {
                    "done" => return Ok(data),
                    "error" => return Err(refusal(&data).unwrap_or_else(|| anyhow!("the turn failed"))),
                    name => on_event(name, &data),
                }
            }
        }
        bail!(CUT_OFF)
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|it| !it.is_empty())
}

fn local_url(data: Option<&Path>) -> anyhow::Result<Url> {
    parse_url(&data.map_or(local::DEFAULT_ADDRESS.into(), local::url_of))
}

/// The local node's key, which is never sent anywhere else.
fn local_key(data: Option<&Path>, url: &Url) -> anyhow::Result<String> {
    ensure!(*url == local_url(data)?, "set WARDROOM_KEY to a key for the node at {url}");
    let key = match secret::from_env(secret::ROOT_KEY_VARIABLE)? {
        Some(key) => Some(key),
        None => data.map(secret::saved_root_key).transpose()?.flatten(),
    };
    key.context("found no local node; start one with `wardroom up`, or set WARDROOM_URL and WARDROOM_KEY")
}

fn parse_url(text: &str) -> anyhow::Result<Url> {
    let text = text.trim();
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") }).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .with_context(|| format!("WARDROOM_URL is `{text}`; it should look like http://{}", local::DEFAULT_ADDRESS))
}
