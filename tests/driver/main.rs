//! The compiled parts of `tests/checks/bench.py`, where Python would be what is measured. Each prints its figures as JSON.

mod chat;
mod embedded;
mod etcd;
mod routes;

use std::time::Duration;

use clap::Parser;
use serde_json::{Value, json};

/// Run `python3 tests/checks/bench.py`, which calls this.
#[derive(Parser)]
enum Part {
    /// Put values into etcd
    Etcd(etcd::Puts),
    /// Serve a model that answers at once, and print its URL
    Model,
    /// Time the first token of chats, from a node and from its model in turn
    Chat(chat::Chats),
    /// Route points on one thread
    Routes(routes::Routes),
    /// Have the embedded model read and write
    Embedded(embedded::Prompts),
}

fn spread_ms(mut times: Vec<Duration>) -> Value {
    times.sort_unstable();
    let at = |share: f64| times[((times.len() - 1) as f64 * share).ceil() as usize].as_secs_f64() * 1000.0;
    json!({ "p50": at(0.5), "p99": at(0.99), "count": times.len() })
}

fn http() -> reqwest::ClientBuilder {
    wardroom_models::http_client().no_proxy()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let figures = match Part::parse() {
        Part::Etcd(puts) => puts.run().await?,
        Part::Model => return chat::serve_model().await,
        Part::Chat(chats) => chats.run().await?,
        Part::Routes(routes) => routes.run()?,
        Part::Embedded(prompts) => prompts.run().await?,
    };
    println!("{figures}");
    Ok(())
}
