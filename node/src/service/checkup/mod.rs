//! Every node looks for the usual faults where it stands, and says how to mend each. It changes nothing.

mod certificate;
mod machine;
mod needs;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wardroom_raft::{Channel, Role, now};

pub(crate) use self::certificate::Served;
pub(crate) use self::machine::{CLOCK_SKEW_MAX_MS, Disk, KEEP_TIME};
use super::{Problem, Service, timestamp};

pub(super) const SERVICE: &str = "checkup";
/// Longer than a node waits for its models' servers.
const PATIENCE: Duration = Duration::from_secs(8);
/// A member that is this many entries behind is not merely busy.
const LAG_MAX: u64 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Ok,
    /// It works, but may not for long, or could not be told for sure.
    Warning,
    Fault,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Finding {
    pub(crate) check: String,
    pub(crate) status: Verdict,
    /// None if it was found from outside.
    pub(crate) node: Option<String>,
    pub(crate) detail: String,
    pub(crate) remedy: Option<String>,
}

impl Finding {
    pub(crate) fn ok(check: &str, detail: impl Display) -> Self {
        Self { check: check.into(), status: Verdict::Ok, node: None, detail: detail.to_string(), remedy: None }
    }

    pub(crate) fn warning(check: &str, detail: impl Display, remedy: impl Display) -> Self {
        Self { status: Verdict::Warning, remedy: Some(remedy.to_string()), ..Self::ok(check, detail) }
    }

    pub(crate) fn fault(check: &str, detail: impl Display, remedy: impl Display) -> Self {
        Self { status: Verdict::Fault, ..Self::warning(check, detail, remedy) }
    }

    /// `why` names the voters that are missing.
    pub(crate) fn no_quorum(why: impl Display) -> Self {
        Self::fault(
            "quorum",
            why,
            "start the voters that are down, and check that they reach each other's peer addresses. If most have lost \
             their data, stop one that has not, save it with `wardroom backup FILE --data DIR`, and restore that",
        )
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Checkup {
    /// By the clock of the node that was asked.
    pub(crate) time: String,
    pub(crate) findings: Vec<Finding>,
}

impl Service {
    pub(crate) async fn checkup(&self, secret: Option<&str>) -> Result<Checkup, Problem> {
        self.admit_operator(secret, "a check-up").await?;
        let mut findings = Vec::new();
        for (node, found) in self.ask_everyone(SERVICE, &(), PATIENCE, self.examine()).await {
            let mut remedy = "start it, or let this node reach its peer address".to_owned();
            if self.replica.vitals().has_quorum {
                remedy += &format!(". If it is gone for good, `wardroom cluster remove {node}`");
            }
            let found = found.unwrap_or_else(|| vec![Finding::fault("members", "it does not answer", remedy)]);
            findings.extend(found.into_iter().map(|finding| Finding { node: Some(node.clone()), ..finding }));
        }
        Ok(Checkup { time: timestamp(now()), findings })
    }

    pub(super) async fn tell_checkup(self: Arc<Self>, mut channel: Channel) -> std::io::Result<()> {
        channel.expect::<()>().await?;
        channel.send(&self.examine().await).await
    }

    async fn examine(&self) -> Vec<Finding> {
        let vitals = self.replica.vitals();
        let quorum = match (vitals.has_quorum, vitals.lag) {
            (false, _) => Finding::no_quorum(self.replica.unready_because()),
            (true, lag @ LAG_MAX..) => Finding::warning(
                "quorum",
                format!("it is {lag} entries behind"),
                "if that lasts, check its disk and its link",
            ),
            (true, _) => Finding::ok("quorum", "there is a leader with a quorum"),
        };
        let log_ahead_ms = self.replica.view().time().map_or(0, |time| time.0.saturating_sub(now().0));
        let mut findings =
            vec![quorum, machine::clock(vitals.clock_ahead_ms, log_ahead_ms), Disk::examine(&self.site.data)];
        findings.extend(self.site.telemetry.delivery.as_ref().map(|delivery| match delivery.fault() {
            None => Finding::ok("collector", "no spans are being dropped"),
            Some(cause) => Finding::warning(
                "collector",
                format!("spans are being dropped: {cause}"),
                "check the collector and OTEL_EXPORTER_OTLP_*; the usual ports are 4318 for HTTP, and 4317 for grpc",
            ),
        }));
        findings.extend(self.site.certificate.lock().as_ref().map(|served| served.finding(jiff::Timestamp::now())));
        findings.extend(self.examine_needs(vitals.role != Role::Gateway).await);
        findings
    }
}
