//! Who is in the cluster, and who is alive: how a node gets in, the heartbeats between nodes, and the leader's care
//! of both.

mod enrolment;
mod formation;
mod pulse;
mod report;
mod steward;

pub(crate) use self::enrolment::ENROL;
pub(crate) use self::formation::KNOCK;
pub(crate) use self::pulse::{BEAT, Beat, Echo, Phase};
pub(crate) use self::report::REPORT;
pub use self::report::{NodeReport, Report};
