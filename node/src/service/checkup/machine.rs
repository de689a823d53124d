//! A node's disk and its clock.

use std::io;
use std::path::Path;

use indicatif::HumanBytes;

use super::Finding;

/// Deadlines and schedules are wrong by as much as the clocks are. Any time service keeps well within this.
pub(crate) const CLOCK_SKEW_MAX_MS: u64 = 2000;
pub(crate) const KEEP_TIME: &str = "have every machine keep time by NTP (`timedatectl set-ntp true`)";

/// The disk that a folder is on, in bytes.
pub(crate) struct Disk {
    pub(in crate::service) free: u64,
    pub(in crate::service) size: u64,
}

impl Disk {
    pub(in crate::service) fn of(folder: &Path) -> io::Result<Self> {
        let disk = rustix::fs::statvfs(folder)?;
        Ok(Self {
            free: disk.f_bavail.saturating_mul(disk.f_frsize),
            size: disk.f_blocks.saturating_mul(disk.f_frsize),
        })
    }

    pub(crate) fn examine(folder: &Path) -> Finding {
        let unknown = |error| {
            Finding::warning("disk", format!("cannot tell the room in {}: {error}", folder.display()), "look with `df`")
        };
        Self::of(folder).map_or_else(unknown, |disk| disk.finding())
    }

    /// A small share of a large disk is still plenty, and the store's journal alone can want the least here.
    fn finding(&self) -> Finding {
        const REMEDY: &str = "give the data folder more room, or set `retention` in the network files. A node whose disk \
                              is full exits, and loses nothing";
        let detail = format!("{} of {} is free", HumanBytes(self.free), HumanBytes(self.size));
        match self.free {
            free if free < (self.size / 20).clamp(256 << 20, 5 << 30) => {
                Finding::fault("disk", format!("only {detail}"), REMEDY)
            }
            free if free < (self.size / 7).min(20 << 30) => Finding::warning("disk", format!("only {detail}"), REMEDY),
            _ => Finding::ok("disk", detail),
        }
    }
}

/// `ahead_ms` is against the other members. `log_ahead_ms` is what the fastest clock so far has left in the log.
pub(super) fn clock(ahead_ms: i64, log_ahead_ms: u64) -> Finding {
    let seconds = |ms: u64| format!("{:.0} s", ms as f64 / 1000.0);
    if ahead_ms.unsigned_abs() > CLOCK_SKEW_MAX_MS {
        let way = if ahead_ms > 0 { "ahead of" } else { "behind" };
        return Finding::fault(
            "clock",
            format!("its clock is {} {way} the other members'", seconds(ahead_ms.unsigned_abs())),
            KEEP_TIME,
        );
    }
    if log_ahead_ms > CLOCK_SKEW_MAX_MS {
        let detail =
            format!("the log's time is {} ahead, because some member's clock is or was", seconds(log_ahead_ms));
        return Finding::warning(
            "clock",
            detail,
            format!("{KEEP_TIME}. Deadlines come early until the clocks reach the log's time"),
        );
    }
    Finding::ok("clock", format!("its clock is within {} of the members' median", seconds(CLOCK_SKEW_MAX_MS)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::Verdict::*;

    #[test]
    fn a_disk_is_nearly_full_by_its_share_and_by_its_bytes() {
        let verdict =
            |free_mib: u64, size_gib: u64| Disk { free: free_mib << 20, size: size_gib << 30 }.finding().status;
        assert_eq!([verdict(200, 1), verdict(400, 10), verdict(4000, 4000)], [Fault; 3]);
        assert_eq!([verdict(1000, 10), verdict(10_000, 4000)], [Warning; 2]);
        assert_eq!([verdict(900, 1), verdict(2000, 10), verdict(100_000, 4000)], [Ok; 3]);
    }

    #[test]
    fn a_clock_is_blamed_only_if_it_is_the_odd_one() {
        assert_eq!([clock(30, 0).status, clock(0, 60_000).status, clock(60_000, 0).status], [Ok, Warning, Fault]);
        assert_eq!(clock(-90_400, 90_000).detail, "its clock is 90 s behind the other members'");
    }
}
