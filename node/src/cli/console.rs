//! `console`: a link that signs a browser in once.

use reqwest::Method;
use serde_json::Value;

use super::Output;
use super::client::Client;
use super::output::text;

pub(super) async fn run(out: Output) -> anyhow::Result<()> {
    let (link, url) = link(&Client::from_env()?).await?;
    eprintln!("Open this in a browser. It works once, within 15 minutes, and signs in with this key's rights.");
    out.show(&link, || url.clone());
    Ok(())
}

/// A new link, and its whole address.
pub(super) async fn link(client: &Client) -> anyhow::Result<(Value, String)> {
    let link = client.json(client.request(Method::POST, &["sign-in-links"])).await?;
    let url = format!("{}{}", client.url.as_str().trim_end_matches('/'), text(&link, "path"));
    Ok((link, url))
}
