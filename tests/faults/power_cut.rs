//! Power cuts: what a node has acknowledged must be on the disk, and not only in the kernel's memory.
//!
//! The node's data is on an ext4 image behind a loop device. The image holds what the file system has written out, and
//! nothing of its page cache, so a copy of it is what a power cut would leave. A control file shows that for each cut.
//! This does not model a drive that loses its own cache or tears a sector.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use fastrand::Rng;
use parking_lot::Mutex;
use rustix::process::Signal;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::aimed::{GOAL_BYTES_MAX, anchor, blocked_task, noise};
use crate::api::{Api, Door, POLL, Request, eventually};
use crate::disk::{Mount, run};
use crate::history::{Recorder, text};
use crate::net::fresh_address;
use crate::process::Process;

const CUTS: usize = 10;
/// Memtables are flushed every 4 MiB and the log is first purged at 64 MiB, so the cuts fall on both sides of those.
const BYTES_PER_CUT: std::ops::Range<usize> = 10 << 20..16 << 20;
const WRITERS: usize = 4;
const IMAGE_BYTES: u64 = 2 << 30;
const CONTROL: &[u8] = &[b'x'; 8192];

/// The goal of each acknowledged task, by its id.
type Acknowledged = Arc<Mutex<BTreeMap<String, Arc<str>>>>;

pub(crate) async fn test(seed: u64) -> anyhow::Result<()> {
    let folder = tempfile::Builder::new().prefix("wardroom-power-cut-").tempdir()?;
    let result = cut_repeatedly(folder.path(), &mut Rng::with_seed(seed)).await;
    result.with_context(move || format!("with seed {seed}; the images and logs are in {}", folder.keep().display()))
}

/// Starts a node on a disk, and returns once it is ready.
async fn start(disk: &Mount, log: &Path) -> anyhow::Result<(Process, Api)> {
    let door = Door { name: "solo".into(), address: fresh_address().to_string() };
    let mut process = Process::start(&door, &disk.0.join("data"), &[], log, None)?;
    let (api, ready) = (Api::new(Arc::new(Recorder::new(false)))?.through(&door), Request::get("/readyz"));
    let exited = async {
        while process.exit()?.is_none() {
            sleep(POLL).await;
        }
        bail!("the node exited; see {}", log.display())
    };
    tokio::select! {
        ready = api.ok(&ready) => ready?,
        error = exited => return error,
    };
    Ok((process, api))
}

async fn write(api: Api, anchor: String, acknowledged: Acknowledged, mut rng: Rng) -> anyhow::Result<()> {
    loop {
        // Most are small, so that a cut often falls where the last write fills only part of a buffer.
        let bytes = if rng.u8(..4) == 0 { rng.usize(1..=GOAL_BYTES_MAX) } else { rng.usize(1..2000) };
        let goal = noise(&mut rng, bytes);
        let task = api.ok(&blocked_task(&anchor, &goal, &noise(&mut rng, 20))).await?;
        acknowledged.lock().insert(text(&task["id"]).to_owned(), goal.into());
    }
}

async fn cut_repeatedly(folder: &Path, rng: &mut Rng) -> anyhow::Result<()> {
    let (image, copy) = (folder.join("disk.img"), folder.join("copy.img"));
    File::create(&image)?.set_len(IMAGE_BYTES)?;
    run("mkfs.ext4", &[&"-q", &"-E", &"lazy_itable_init=0,lazy_journal_init=0", &image])?;
    let disk = Mount::image(&image, &folder.join("disk"))?;
    let (node, api) = start(&disk, &folder.join("node.log")).await?;
    let (anchor, acknowledged, mut writers) = (anchor(&api).await?, Acknowledged::default(), JoinSet::new());
    let written = || acknowledged.lock().values().map(|goal| goal.len()).sum::<usize>();
    let grown_by = async |bytes: usize| {
        let goal = written() + bytes;
        while written() < goal {
            sleep(POLL / 10).await;
        }
    };

    let mut controls_lost = 0;
    for cut in 1..=CUTS {
        for _ in 0..WRITERS {
            writers.spawn(write(api.clone(), anchor.clone(), acknowledged.clone(), rng.fork()));
        }
        eventually("writes are acknowledged", grown_by(rng.usize(BYTES_PER_CUT))).await?;
        let (synced, unsynced) = (format!("synced-{cut}"), format!("unsynced-{cut}"));
        let mut file = File::create(disk.0.join(&synced))?;
        file.write_all(CONTROL).and_then(|()| file.sync_all())?;
        drop(file);
        fs::write(disk.0.join(&unsynced), CONTROL)?;
        // The node syncs again after this, which shows that its syncs do not carry other files' data with them.
        eventually("writes are acknowledged", grown_by(GOAL_BYTES_MAX)).await?;

        node.signal(Signal::STOP)?;
        while !node.is_frozen()? {
            sleep(POLL / 10).await;
        }
        while let Some(ended) = writers.try_join_next() {
            ended??;
        }
        writers.shutdown().await;
        let promised = acknowledged.lock().clone();
        copy_at_one_moment(&disk, &image, &copy)?;
        node.signal(Signal::CONT)?;

        let left = Mount::image(&copy, &folder.join("copy"))?;
        let survived = |name: &str| fs::read(left.0.join(name)).is_ok_and(|bytes| bytes == CONTROL);
        ensure!(survived(&synced), "cut {cut} lost a file that was synced, so the method is at fault");
        let control = if survived(&unsynced) { "written out by the kernel" } else { "lost" };
        controls_lost += usize::from(!survived(&unsynced));
        recovers(&left, &folder.join(format!("cut-{cut}.log")), &anchor, &promised).await?;
        let (count, megabytes) = (promised.len(), written() as f64 / 1e6);
        println!(
            "cut {cut}: all {count} acknowledged writes ({megabytes:.0} MB) are there; the unsynced file was {control}"
        );
    }
    // The kernel may write a file out early when memory is short, but a method that mostly keeps them shows nothing.
    ensure!(controls_lost > CUTS / 2, "only {controls_lost} of {CUTS} cuts lost the file that was not synced");
    println!("{CUTS} power cuts lost no acknowledged write, and {controls_lost} of them lost the unsynced file");
    Ok(())
}

/// Copies the image again if the kernel wrote to it meanwhile, since no disk was ever in such a mixed state.
fn copy_at_one_moment(disk: &Mount, image: &Path, copy: &Path) -> anyhow::Result<()> {
    let device = rustix::fs::stat(&disk.0)?.st_dev;
    let counters = format!("/sys/dev/block/{}:{}/stat", rustix::fs::major(device), rustix::fs::minor(device));
    for _ in 0..20 {
        let before = fs::read_to_string(&counters)?;
        run("cp", &[&"--sparse=always", &image, &copy])?;
        if fs::read_to_string(&counters)? == before {
            return Ok(());
        }
    }
    bail!("the disk never stood still for long enough to be copied")
}

/// A node on what the cut left must have every promised task, whole, and take a new one.
async fn recovers(disk: &Mount, log: &Path, anchor: &str, promised: &BTreeMap<String, Arc<str>>) -> anyhow::Result<()> {
    let (_node, api) = start(disk, log).await?;
    let tasks = api.items("/v1/tasks?network=ballast&limit=50").await?;
    let found: BTreeMap<_, _> = tasks.iter().map(|task| (text(&task["id"]), text(&task["goal"]))).collect();
    let lost: Vec<_> = promised.iter().filter(|(id, goal)| found.get(id.as_str()) != Some(&&***goal)).collect();
    if let Some((id, _)) = lost.first() {
        bail!("{} of {} acknowledged tasks are missing or changed, such as {id}", lost.len(), promised.len());
    }
    api.ok(&blocked_task(anchor, "Come after the cut.", "after")).await.map(drop)
}
