//! A scrape: what the node has counted, and what it reads from its state and its machine at that moment.
//!
//! Figures named `wardroom_cluster_*` come from the replicated state, so every node gives the same. One that
//! may be behind gives none, since a counter that goes back is taken to have started again from zero.

use std::sync::{Arc, LazyLock};

use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};
use wardroom_raft::{Vitals, now};
use wardroom_state::{Health, Tally};
use wardroom_telemetry::metrics::METRICS;

use super::checkup::Disk;
use super::{Problem, Service, blocking};

/// The figures of one scrape.
#[derive(Default)]
struct Readings(Registry);

impl Readings {
    fn gauges(&self, name: &str, labels: &[&str], help: &str) -> prometheus::Result<GaugeVec> {
        let gauges = GaugeVec::new(Opts::new(name, help).namespace("wardroom"), labels)?;
        self.0.register(Box::new(gauges.clone())).map(|()| gauges)
    }

    fn gauge(&self, name: &str, value: f64, help: &str) -> prometheus::Result<()> {
        self.gauges(name, &[], help).map(|gauges| gauges.with_label_values::<&str>(&[]).set(value))
    }

    fn counters(&self, name: &str, labels: &[&str], help: &str) -> prometheus::Result<CounterVec> {
        let counters = CounterVec::new(Opts::new(name, help).namespace("wardroom"), labels)?;
        self.0.register(Box::new(counters.clone())).map(|()| counters)
    }
}

impl Service {
    /// The text that Prometheus reads.
    pub(crate) async fn metrics(self: Arc<Self>, secret: Option<&str>) -> Result<String, Problem> {
        if !self.is_metrics_key(secret) {
            self.admit_operator(secret, "reading the metrics, without the node's WARDROOM_METRICS_KEY,").await?;
        }
        let scrape = move || {
            LazyLock::force(&METRICS);
            let readings = Readings::default();
            let vitals = self.replica.vitals();
            self.read_node(&readings, &vitals)?;
            if vitals.has_quorum && vitals.has_caught_up {
                self.read_cluster(&readings)?;
            }
            anyhow::Ok(TextEncoder::new().encode_to_string(&[prometheus::gather(), readings.0.gather()].concat())?)
        };
        blocking(scrape).await?.map_err(Problem::internal)
    }

    fn read_node(&self, readings: &Readings, vitals: &Vitals) -> anyhow::Result<()> {
        let replica = &self.replica;
        let (info, role) = (readings.gauges("info", &["name", "role", "release"], "Who this node is.")?, vitals.role);
        info.with_label_values(&[replica.name(), &format!("{role:?}").to_lowercase(), env!("CARGO_PKG_VERSION")])
            .set(1.0);
        readings.gauge("raft_leader", vitals.leads.into(), "1 if this node leads.")?;
        readings.gauge("raft_quorum", vitals.has_quorum.into(), "1 if this node hears a leader that has a quorum.")?;
        readings.gauge("raft_term", vitals.term as f64, "The latest term that this node knows.")?;
        readings.gauge("raft_applied_index", replica.applied() as f64, "The last entry that this node has applied.")?;
        readings.gauge(
            "raft_lag_entries",
            vitals.lag as f64,
            "Entries that others have applied, and this node has not.",
        )?;
        let offset = vitals.clock_ahead_ms as f64 / 1000.0;
        readings.gauge("clock_offset_seconds", offset, "How far this node's clock is ahead of the members' median.")?;
        let rooms = replica.view().node(replica.id())?.map_or(0, |node| node.rooms);
        readings.gauge("rooms", rooms as f64, "Rooms placed on this node.")?;
        let expires = self.site.certificate.lock().as_ref().map_or(0, |served| served.expires.as_second());
        readings.gauge("tls_expiry_timestamp_seconds", expires as f64, "When its certificate expires; 0 with none.")?;
        if let Ok(Disk { free, size }) = Disk::of(&self.site.data) {
            readings.gauge("disk_free_bytes", free as f64, "Room left on the data folder's disk.")?;
            readings.gauge("disk_size_bytes", size as f64, "The size of the data folder's disk.")?;
        }
        Ok(())
    }

    fn read_cluster(&self, readings: &Readings) -> anyhow::Result<()> {
        let view = self.replica.view();
        let (members, nodes) =
            (view.nodes()?, readings.gauges("cluster_nodes", &["health"], "Members, as the leader finds them.")?);
        for (health, name) in [(Health::Up, "up"), (Health::Stopping, "stopping"), (Health::Down, "down")] {
            nodes.with_label_values(&[name]).set(members.iter().filter(|node| node.health == health).count() as f64);
        }
        let open = readings.gauges("cluster_tasks", &["network", "state"], "Tasks that have not ended.")?;
        let ended = readings.counters("cluster_tasks_ended_total", &["network", "outcome"], "Tasks' endings.")?;
        let retired = readings.counters("cluster_tasks_retired_total", &["network"], "Tasks deleted for their age.")?;
        let doubts = readings.counters(
            "cluster_unknown_outcomes_total",
            &["network"],
            "Calls that were put to a person, and not sent again, because their outcome is unknown.",
        )?;
        let age = readings.gauges(
            "cluster_queue_age_seconds",
            &["network"],
            "The longest that the next task of any room has been ready.",
        )?;
        for network in &view.networks()? {
            let (name, tally) = (&*network.name, view.tally(network.id)?);
            let Tally { queued, paused, blocked, running, waiting, done, failed, cancelled, .. } = tally;
            let states = [
                ("queued", queued),
                ("paused", paused),
                ("blocked", blocked),
                ("running", running),
                ("waiting", waiting),
            ];
            states.into_iter().for_each(|(state, count)| open.with_label_values(&[name, state]).set(count as f64));
            for (outcome, count) in [("done", done), ("failed", failed), ("cancelled", cancelled)] {
                ended.with_label_values(&[name, outcome]).inc_by(count as f64);
            }
            retired.with_label_values(&[name]).inc_by(tally.retired as f64);
            doubts.with_label_values(&[name]).inc_by(tally.unknown_outcomes as f64);
            let since = if queued > 0 { view.queued_since(network.id)? } else { None };
            age.with_label_values(&[name])
                .set(since.map_or(0, |since| now().0.saturating_sub(since.0)) as f64 / 1000.0);
        }
        Ok(())
    }
}
