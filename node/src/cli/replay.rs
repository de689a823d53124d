//! `replay`: runs live agents' recorded ticks again, with no model, and shows where they would go another way.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};
use wardroom_live::{Act, Difference, Entry, Replay, Totals};
use wardroom_space::{Atlas, lies_under};
use wardroom_state::Time;
use wardroom_tree::rfc3339;

use super::client::Client;
use super::output::{clip, count, exact, note, printable, warn};
use super::{Output, network};

/// Far above the longest that a node writes, which is an agent's memory of a large crowd.
const LINE_BYTES_MAX: u64 = 256 << 20;
const ACT_WIDTH: usize = 160;

#[derive(Args)]
pub(super) struct Command {
    /// A recording that was saved [default: what the cluster has recorded]
    file: Option<PathBuf>,
    /// Decide by this network file's live agents, in place of the recorded ones
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The network's id [default: the only one]
    #[arg(long, value_name = "ID", conflicts_with = "file")]
    network: Option<String>,
    /// Only under this room or community
    #[arg(long, value_name = "PATH")]
    room: Option<String>,
    /// Only this live agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Keep the cluster's recording in this new file
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    save: Option<PathBuf>,
    /// The most differences to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
}

impl Command {
    pub(super) async fn run(self, out: Output) -> anyhow::Result<()> {
        let policy = self.policy.as_deref().map(network::load).transpose()?.map(|loaded| loaded.network);
        let file = match &self.file {
            Some(path) => std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
            None => self.download(policy.as_ref().map(|network| network.id.clone())).await?,
        };
        let (mut replay, mut shown) = (Replay::new(policy.map(|network| Atlas::new(network.into()))), Vec::new());
        self.play(file, &mut replay, &mut |difference| shown.extend((shown.len() < self.limit).then_some(difference)))?;
        replay.warnings().for_each(|warning| warn(&warning));
        let totals = replay.totals();
        ensure!(totals.ticks > 0, "no tick is recorded there; a live agent ticks only while someone is in its room");

        let [from, to] = totals.span.unwrap_or_default().map(|at| rfc3339(Time(at)));
        let mut json = json!({ "from": from, "to": to, "totals": totals, "items": shown });
        let items = json["items"].as_array_mut().into_iter().flatten();
        items.zip(&shown).for_each(|(item, difference)| item["at"] = rfc3339(Time(difference.at)).into());
        out.show(&json, || report(&shown, totals, [&from, &to]));
        ensure!(totals.differences == 0 || self.policy.is_some(), "the recording does not replay to the same actions");
        Ok(())
    }

    async fn download(&self, of_policy: Option<String>) -> anyhow::Result<std::fs::File> {
        let client = Client::from_env()?;
        let network = client.network(self.network.clone().or(of_policy), self.room.as_deref()).await?;
        let folder = self
            .save
            .as_deref()
            .map(|path| path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new(".")));
        let draft = tempfile::NamedTempFile::new_in(folder.map_or_else(std::env::temp_dir, Path::to_owned));
        let mut draft = draft.context("cannot write the recording")?;
        let request = client.request(Method::GET, &["networks", &network, "recording"]);
        let mut response = client.send(request.query(&[("room", &self.room), ("agent", &self.agent)])).await?;
        if response.headers().get("wardroom-nodes-down").is_some_and(|down| down != "0") {
            warn("a node is down, and what it recorded is left out");
        }
        while let Some(bytes) = response.chunk().await.context("the recording was cut off; try again")? {
            draft.write_all(&bytes).context("cannot write the recording")?;
        }
        draft.rewind()?;
        let Some(path) = &self.save else { return Ok(draft.into_file()) };
        let saved =
            draft.persist_noclobber(path).map_err(|it| anyhow!("cannot write {}: {}", path.display(), it.error))?;
        note(format!("Saved the recording as {}.", path.display()));
        Ok(saved)
    }

    fn play(&self, file: std::fs::File, replay: &mut Replay, differ: &mut dyn FnMut(Difference)) -> anyhow::Result<()> {
        let under = self.room.as_deref().map(|path| path.trim_matches('/'));
        let is_wanted = |room: &str, agent: &str| {
            under.is_none_or(|under| lies_under(room, under))
                && self.agent.as_deref().is_none_or(|wanted| wanted == agent)
        };
        let (mut lines, mut line) = (BufReader::new(file), Vec::new());
        for number in 1_u64.. {
            line.clear();
            if lines.by_ref().take(LINE_BYTES_MAX).read_until(b'\n', &mut line).context("cannot read the recording")?
                == 0
            {
                break;
            }
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            let entry = match serde_json::from_slice(text) {
                _ if text.is_empty() => continue,
                Ok(entry @ Entry::Recording(_)) => entry,
                _ if number == 1 => {
                    anyhow::bail!("this is not a recording; make one with `wardroom replay --save FILE`")
                }
                entry => entry.with_context(|| format!("line {number} of the recording cannot be read"))?,
            };
            match &entry {
                Entry::Start(start) if !is_wanted(&start.room, &start.agent) => {}
                _ => replay.feed(entry, differ).map_err(anyhow::Error::msg)?,
            }
        }
        Ok(())
    }
}

fn told(act: Option<&Act>) -> String {
    let Some(Act { choice, actions }) = act else { return "nothing".into() };
    let whom = choice.entity.as_ref().map(|entity| format!(" {entity}")).unwrap_or_default();
    clip(
        &format!("{}{whom}: {}", choice.intent, exact(&Value::from_iter(actions.iter().map(|it| json!(it))))),
        ACT_WIDTH,
    )
}

fn report(shown: &[Difference], totals: Totals, [from, to]: [&str; 2]) -> String {
    let mut lines = Vec::new();
    for Difference { room, agent, at, recorded, replayed } in shown {
        lines.push(format!("{}  {room}  {agent}", rfc3339(Time(*at))));
        lines.push(format!("  was  {}\n  now  {}", told(recorded.as_ref()), told(replayed.as_ref())));
    }
    let Totals { ticks, recorded, replayed, differences, .. } = totals;
    lines.push(format!("Replayed {} from {from} to {to}.", count(ticks as usize, "tick", "ticks")));
    lines.push(match differences {
        0 => format!("The actions are the same: {} acted.", count(recorded as usize, "tick", "ticks")),
        _ => format!(
            "{} otherwise: {recorded} acted then, and {replayed} would now.",
            count(differences as usize, "goes", "go")
        ),
    });
    printable(&lines.join("\n"))
}
