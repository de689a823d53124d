//! Live rooms: positions, who is where, signals and recordings.

mod entities;
mod host;
mod news;
mod positions;
mod recording;
mod signals;

pub(crate) use self::entities::{EntityFilter, EntityInfo};
pub(super) use self::host::SERVICE;
pub(super) use self::news::{LiveInfo, hears, type_of};
pub(crate) use self::positions::{AcceptedInfo, FixRequest};
pub(super) use self::recording::SERVICE as RECORDING_SERVICE;
pub(crate) use self::signals::{SignalsInfo, SignalsRequest};
