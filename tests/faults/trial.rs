//! One trial: form a cluster, load it, break it by a schedule, heal it, read it, and check the history.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use fastrand::Rng;
use reqwest::Method;
use tokio::time::{sleep, timeout};

use crate::api::{Api, PATIENCE, Request, eventually};
use crate::audit::{audit, await_rest};
use crate::check::{Rule, Violation, check};
use crate::clients::{Clients, Load};
use crate::cluster::Cluster;
use crate::faults::{Fault, Round};
use crate::history::{History, Recorder};
use crate::world::{WORK_ROOMS, World, work_room};

/// A planted bug may leave tasks stuck for good, and that is not what has to be shown of it.
const PLANTED_REST: Duration = Duration::from_secs(3);
/// The longest that a second fault comes after the first, so that it lands within a join, a drain or an election.
const SECOND_FAULT_MS: u64 = 1200;

#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub(crate) seed: u64,
    /// Whether each node has a tmpfs.
    pub(crate) mounts: bool,
    pub(crate) verbose: bool,
    /// With a planted bug, the only clients are those that an aimed fault brings.
    pub(crate) plant: Option<&'static str>,
}

pub(crate) struct Verdict {
    pub(crate) history: History,
    pub(crate) faults: Vec<Fault>,
    pub(crate) violations: Vec<Violation>,
    /// Where the history, the logs and the data are, if anything went wrong.
    pub(crate) kept: Option<PathBuf>,
}

pub(crate) struct Trial {
    pub(crate) cluster: Cluster,
    pub(crate) world: World,
    pub(crate) clients: Clients,
    load: Load,
    faults: Vec<Fault>,
}

pub(crate) async fn run(setting: Setting, schedule: &[Round]) -> anyhow::Result<Verdict> {
    let folder = tempfile::Builder::new().prefix(&format!("wardroom-faults-{}-", setting.seed)).tempdir()?;
    let recorder = Arc::new(Recorder::new(setting.verbose));
    recorder.note(format_args!("seed {}", setting.seed));
    let (api, world) = (Api::new(recorder.clone())?, World::start(recorder.clone()).await?);
    let cluster = Cluster::form(api.clone(), folder.path(), setting.mounts, setting.plant).await?;
    let clients = Clients::new(api.clone());
    let mut trial = Trial { cluster, world, load: Load::idle(&clients), clients, faults: Vec::new() };

    let mut stalls = Vec::from_iter(trial.play(schedule, setting.plant.is_none()).await.err());
    if stalls.is_empty() {
        // What is still unfinished after this is in the audit, where the checks name it.
        let _ = timeout(if setting.plant.is_some() { PLANTED_REST } else { PATIENCE }, await_rest(&api)).await;
        recorder.note("audit");
        match audit(&trial.clients).await {
            Ok(audit) => recorder.history.lock().audit = Some(audit),
            Err(error) => stalls.push(error),
        }
    }

    let Trial { mut cluster, faults, load, .. } = trial;
    drop(load);
    let mut violations = cluster.stop()?;
    let history = recorder.history.lock().clone();
    violations.extend(stalls.iter().map(|stall| Violation::new(Rule::Progress, format!("{stall:#}"))));
    violations.extend(check(&history));
    if violations.is_empty() {
        return Ok(Verdict { history, faults, violations, kept: None });
    }
    let kept = folder.keep();
    let lines: String = violations.iter().map(|it| format!("{:?}: {}\n", it.rule, it.detail)).collect();
    std::fs::write(kept.join("violations.txt"), lines)?;
    std::fs::write(kept.join("schedule.txt"), history.notes.join("\n") + "\n")?;
    std::fs::write(kept.join("history.json"), serde_json::to_vec(&history)?)?;
    cluster.save_data()?;
    Ok(Verdict { history, faults, violations, kept: Some(kept) })
}

impl Trial {
    async fn play(&mut self, schedule: &[Round], loaded: bool) -> anyhow::Result<()> {
        self.cluster.settle().await?;
        let file = self.world.network_file(schedule.len());
        self.cluster.api.ok(&Request::new(Method::PUT, "/v1/networks/acme", Some(file))).await?;
        if loaded {
            self.load.start();
        }
        self.prove_progress(self.cluster.api.clone()).await?;
        let mut settled = true;
        for (number, round) in schedule.iter().enumerate() {
            if !settled && round.faults[0].needs_health() {
                self.recover().await?;
            }
            if loaded {
                self.load.spree(number);
            }
            self.strike(round).await.with_context(|| format!("in round {number}, {:?}", round.faults))?;
            settled = round.settles || number + 1 == schedule.len();
            if settled {
                self.recover().await.with_context(|| format!("after round {number}, {:?}", round.faults))?;
            }
        }
        // A job that never ends is a stall, but the audit can still say which task it waits for.
        if let Err(stall) = eventually("the clients finish", self.load.finish()).await {
            let audit = audit(&self.clients).await.ok();
            self.cluster.api.recorder.history.lock().audit = audit;
            return Err(stall);
        }
        Ok(())
    }

    async fn strike(&mut self, round: &Round) -> anyhow::Result<()> {
        let mut rng = Rng::with_seed(round.seed);
        let targets = self.targets(&mut rng).await;
        self.cluster.by_peers = rng.bool();
        for (index, &fault) in round.faults.iter().enumerate() {
            if index > 0 {
                sleep(Duration::from_millis(rng.u64(..SECOND_FAULT_MS))).await;
            }
            self.cluster.note(format_args!("== {fault:?}, with {} leading", targets.leader));
            self.faults.push(fault);
            self.inject(fault, &targets, &mut rng).await?;
        }
        sleep(round.hold).await;
        self.cluster.heal().await
    }

    async fn recover(&mut self) -> anyhow::Result<()> {
        self.cluster.settle().await?;
        self.prove_progress(self.cluster.api.clone()).await
    }

    /// A new task must finish.
    pub(crate) async fn prove_progress(&self, api: Api) -> anyhow::Result<()> {
        let (mut clients, room) = (self.clients.clone(), work_room(fastrand::usize(..WORK_ROOMS)));
        clients.api = api;
        let finished = async {
            let id = clients.submit(&room, &clients.label("probe")).await.context("a task was refused")?;
            clients.await_end(&id).await;
            Ok(())
        };
        eventually(&format!("a new task in {room} finishes"), finished).await?
    }
}
