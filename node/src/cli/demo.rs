//! `demo`: a real node in a temporary folder, driven through its own HTTP API.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow};
use clap::Args;
use reqwest::Method;
use reqwest::header::ACCEPT;
use serde_json::{Value, json};
use wardroom_models::{ModelStore, SseDecoder, Weights};
use wardroom_space::{CAPTAIN, Network, NoFiles};
use wardroom_state::Time;
use wardroom_tree::rfc3339;

use super::client::{Client, code};
use super::output::{each, indent, text};
use super::serve::ModelDir;
use super::task::{find, outcome, wait};
use super::{Output, console, network};
use crate::host::{self, Node, Signals, local, secret};
use crate::telemetry::{Plan, RECENT_SPANS, log};

const EXAMPLE: &str = include_str!("../../../examples/harbour/network.yaml");
const QUESTION: &str = "How much does it cost to fix a flat tyre?";
const PLACES: [(&str, f64, f64); 2] =
    [("Lower Manhattan", -74.005, 40.72), ("Williamsburg, Brooklyn", -73.955, 40.714)];
const SHOP: &str = "harbour/park/rentals";
const WISH: &str = "Find out what a tandem costs, and check how long the loop around the park is.";
const NEWS: &str = "Any news?";
/// How long the tour waits for one card. A slow model's cards go on behind it.
const CARD_PATIENCE: &str = "2m";
const KIOSK: (f64, f64) = (-74.007, 40.7035);
const GREETER_PATIENCE: Duration = Duration::from_secs(60);
/// What would send a command somewhere other than to the local node.
const REDIRECTS: [&str; 3] = ["WARDROOM_URL", "WARDROOM_KEY", "WARDROOM_KEY_FILE"];

#[derive(Args)]
pub(super) struct Demo {
    /// Stop after showing it, instead of serving on
    #[arg(long)]
    exit: bool,
    /// Use this OpenAI-compatible server in place of the embedded model; its key, if any, is WARDROOM_SECRET_LLM_KEY
    #[arg(long, value_name = "URL", requires = "model")]
    model_url: Option<String>,
    /// That server's name for the model
    #[arg(long, value_name = "NAME", requires = "model_url")]
    model: Option<String>,
    /// The address of the HTTP API [default: 127.0.0.1:7700, or a free port if that is taken]
    #[arg(long, env = "WARDROOM_LISTEN", value_name = "HOST:PORT")]
    listen: Option<String>,
    #[command(flatten)]
    models: ModelDir,
}

impl Demo {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        log::start("warn,wardroom_models::store=info", log::Format::Text);
        let (network, store) = (self.network()?, self.models.store());
        if self.model_url.is_none() {
            self.fetch_models(&store).await?;
        }
        let listener = match &self.listen {
            Some(address) => host::listen(address).await?,
            None => match host::listen(local::DEFAULT_ADDRESS).await {
                Ok(listener) => listener,
                Err(_) => host::listen("127.0.0.1:0").await?,
            },
        };
        // From here on a signal ends the demo in order, so that its folder is removed.
        let mut signals = Signals::catch()?;
        let data = tempfile::Builder::new().prefix("wardroom-demo-").tempdir().context("cannot make a data folder")?;
        let settings = wardroom_raft::Settings { name: Some("demo".into()), ..Default::default() };
        let (limits, gateway, telemetry) = (Default::default(), Default::default(), Plan::from_env(RECENT_SPANS)?);
        let options = host::Options { settings, store, limits, gateway, key_rate: None, telemetry };
        let node = Node::start(data.path(), listener, options).await?;
        let tour = async {
            if !self.exit {
                local::become_demo(data.path())?;
            }
            let client = Client::new(&node.url, node.root_key.secret.clone())?;
            let (mut replies, mut tasks) = (show_answers(&client, &network, out).await?, Vec::new());
            match show_captain(&client, out, &mut replies, &mut tasks).await {
                // Not every server takes tools, and the rest of the demo works without them.
                Err(error) if self.model_url.is_some() && code(&error).is_some() => {
                    out.line(indent("  ", &format!("The Captain could not go on with this model: {error:#}")));
                }
                shown => shown?,
            }
            let events = show_greeter(&client, out).await?;
            out.only_json(&json!({ "items": replies, "next": null, "tasks": tasks, "events": events }));
            if self.exit {
                out.line(next_steps("Run the demo without --exit, and try these in another terminal:", ""));
                return Ok(());
            }
            let heading = format!("The node is serving at {}. Try these in another terminal:", node.url);
            out.line(next_steps(&heading, &way_to(data.path())));
            out.line(format!("\nOpen the console (the link works once):\n\n  {}", console::link(&client).await?.1));
            out.line("\nCtrl-C stops the node and deletes its data.");
            Err(node.failed().await)
        };
        let result = tokio::select! {
            result = tour => result,
            () = signals.next() => Ok(()),
        };
        node.stop(&mut signals, host::GRACE).await;
        result
    }

    fn network(&self) -> anyhow::Result<Network> {
        let mut file = EXAMPLE.to_owned();
        if let (Some(url), Some(name)) = (&self.model_url, &self.model) {
            let mut model = json!({ "provider": "openai", "base_url": url, "model": name });
            if secret::from_env("WARDROOM_SECRET_LLM_KEY")?.is_some() {
                model["api_key"] = json!({ "secret": "LLM_KEY" });
            }
            // Topics match by keyword, so that nothing at all is downloaded.
            file += &format!("\nembeddings: none\nmodels: {}\n", json!({ "default": model }));
        }
        let loaded = wardroom_space::load(file.as_bytes(), &NoFiles).context("--model-url or --model is not valid")?;
        Ok(loaded.network)
    }

    async fn fetch_models(&self, store: &ModelStore) -> anyhow::Result<()> {
        let lacking = |_| anyhow!("this build has no embedded models; give `demo` a server's --model-url and --model");
        ModelStore::check_built().map_err(lacking)?;
        for weights in [Weights::Chat, Weights::Embedding] {
            let cause = match &self.models.model_dir {
                _ if store.has(weights) => continue,
                Some(folder) => format!("it is not in {}", folder.display()),
                None => match store.pull(weights).await {
                    Ok(_) => continue,
                    Err(error) => error.to_string(),
                },
            };
            return Err(anyhow!(
                "cannot get the embedded model {weights}: {cause}\n\nThere are two other ways:\n  \
                 - Use a server:  wardroom demo --model-url http://127.0.0.1:11434/v1 --model NAME\n  \
                 - Use a folder:  run `wardroom model pull --model-dir DIR` on a machine that is online, copy DIR \
                 here, and run `wardroom demo --model-dir DIR`"
            ));
        }
        Ok(())
    }
}

async fn show_answers(client: &Client, network: &Network, out: Output) -> anyhow::Result<Vec<Value>> {
    network::put(client, network, &[]).await?;
    let (shops, rooms) = network::size(network);
    out.line(format!("{} has {shops} shops and {rooms} rooms on a map of New York.", network.name));
    out.line(format!("Two people ask the same thing: \"{QUESTION}\""));
    let mut replies = Vec::new();
    for (place, lon, lat) in PLACES {
        out.line(format!("\nFrom {place} ({lon},{lat})"));
        let request = json!({ "message": QUESTION, "location": { "lon": lon, "lat": lat } });
        let reply = client.chat(request, |event, data| match event {
            "routed" => {
                out.piece(format!("  room    {}\n  why     {}\n  answer  ", text(data, "room"), text(data, "reason")))
            }
            "delta" => out.piece(text(data, "text")),
            _ => {}
        });
        let reply = reply.await;
        out.line("");
        replies.push(reply?);
    }
    Ok(replies)
}

/// Tells the Captain a wish, and shows what comes of it.
async fn show_captain(
    client: &Client,
    out: Output,
    replies: &mut Vec<Value>,
    tasks: &mut Vec<Value>,
) -> anyhow::Result<()> {
    let mut tell = async |request: Value| {
        out.line(indent("  you     ", text(&request, "message")));
        let reply = client.chat(request, |_, _| {}).await?;
        out.line(indent("  captain ", text(&reply, "reply")));
        replies.push(reply.clone());
        anyhow::Ok(reply)
    };
    out.line(format!("\nWork can also go on with nobody watching. Someone tells the Captain at {SHOP} a wish."));
    let turn = tell(json!({ "room": SHOP, "agent": CAPTAIN, "message": WISH })).await?;
    if each(&turn, "tasks").next().is_none() {
        out.line("This model made no cards. The Captain needs one that calls tools.");
        return Ok(());
    }
    out.line("\nThey leave, and the room's agent works through the cards.");
    for id in each(&turn, "tasks").filter_map(Value::as_str) {
        let task = client.json(client.request(Method::GET, &["tasks", id]).query(&[("wait", CARD_PATIENCE)])).await?;
        out.line(indent("  card    ", &format!("{}  {}", find::short(id), text(&task, "goal"))));
        out.line(indent(&format!("  {:7} ", text(&task, "state")), &(outcome(&task) + &wait::all(&task))));
        tasks.push(task);
    }
    out.line("\nThey come back.");
    tell(json!({ "conversation_id": turn["conversation_id"], "message": NEWS })).await.map(drop)
}

/// Sends the fixes of someone who has stood at the kiosk for a while, and shows what its live agent makes of that.
async fn show_greeter(client: &Client, out: Output) -> anyhow::Result<Vec<Value>> {
    out.line("\nRooms also act by themselves. A visitor's phone reports the last 90 seconds, all at the pier kiosk.");
    let (now, (lon, lat)) = (wardroom_raft::now().0, KIOSK);
    let fix =
        |ago: u64| json!({ "entity": "visitor-1", "lon": lon, "lat": lat, "time": rfc3339(Time(now - ago * 1000)) });
    let fixes: Vec<_> = (0..=90).rev().step_by(10).map(fix).collect();
    let (route, kiosk) = (["networks", "harbour", "events"], ("room", "harbour/downtown/pier"));
    let follow = client.request(Method::GET, &route).query(&[kiosk, ("type", "entity.*,agent.*,task.created")]);
    let mut feed = client.send(follow.header(ACCEPT, "text/event-stream")).await?;
    client.json(client.request(Method::POST, &["networks", "harbour", "positions"]).json(&fixes)).await?;
    let (mut decoder, mut events) = (SseDecoder::new(), Vec::<Value>::new());
    while events.last().is_none_or(|last| last["task_id"].is_null()) {
        let bytes = tokio::time::timeout(GREETER_PATIENCE, feed.chunk()).await.context("the greeter did not act")??;
        for sent in decoder.push(&bytes.context("the feed ended")?)? {
            let event: Value = serde_json::from_str(&sent.data)?;
            out.line(match text(&event, "task_id") {
                "" if event["text"].is_string() => indent("  greeter ", text(&event, "text")),
                "" => format!("  enters  {}", text(&event, "room")),
                id => {
                    let task = client.json(client.request(Method::GET, &["tasks", id])).await?;
                    indent("  card    ", &format!("{}  {}", find::short(id), text(&task, "goal")))
                }
            });
            events.push(event);
        }
    }
    Ok(events)
}

/// What must stand before a command for it to reach the demo in `data`, and not a real node.
fn way_to(data: &Path) -> String {
    let set = REDIRECTS.iter().filter(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()));
    let mut way: String = set.map(|name| format!("{name}= ")).collect();
    if !way.is_empty() || local::find().is_none_or(|found| found != data) {
        way += &format!("WARDROOM_DATA={} ", quoted(&data.to_string_lossy()));
    }
    way
}

/// A word as a shell must be given it.
fn quoted(word: &str) -> String {
    match word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn next_steps(heading: &str, way: &str) -> String {
    // The program as it was started, so that the lines work from a checkout too.
    let program = quoted(&std::env::args().next().unwrap_or_else(|| "wardroom".into()));
    let me = format!("{way}{program}");
    format!(
        "\n{heading}\n\n  \
         {me} ask --at -73.968,40.781 \"What time do you close?\"\n  \
         {me} route --at -74.007,40.7035\n  \
         {me} chat --room harbour/astoria/rentals\n  \
         {me} captain --room {SHOP}\n  \
         {me} task add --room harbour/astoria/rentals \"Find out what a monthly pass costs.\" --wait\n  \
         {me} board\n  \
         {me} console\n  \
         {me} simulate --walkers 20 --room harbour/downtown/pier\n  \
         {me} export harbour > harbour.yaml    # edit a price or a border, and then:\n  \
         {me} apply harbour.yaml\n  \
         {me} init                             # start a network of your own"
    )
}
