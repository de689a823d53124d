//! Schedules, as a network file declares them, and the times at which they fire.
//!
//! A cron line is read on the local clock. One that names its times of day fires once a day for each, even when the
//! clocks change: at the end of an hour that is skipped, and in the first of one that is repeated. One with a `*` or a
//! step in its time fires whenever the clock shows a time that fits: in both of a repeated hour, and in no skipped one.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{LOBBY, Level, Network, RoomIx};

/// A firing that is no later than this is not missed. It is well above a failover or a restart.
const GRACE_MS: u64 = 60_000;
/// The most missed firings that are made up for.
const MISSED_MAX: usize = 1000;

/// A task that is made again and again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// When.
    pub cron: String,
    /// Where, below the level that declares it: `community/room` for a network, or `room` for a community.
    pub room: Option<String>,
    /// What.
    pub work: Work,
    /// The tasks' priority.
    pub priority: i32,
    /// What becomes of firings that were missed.
    pub missed: Missed,
    /// Whether a firing is skipped while the last one's task is unfinished.
    pub skips_overlap: bool,
}

/// What a schedule's tasks do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Work {
    /// An agent works to a goal.
    Goal { goal: String, agent: Option<String> },
    /// A workflow runs.
    Workflow { name: String, input: Value },
}

/// Which of the firings that fell in an outage are made up for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    /// None.
    Skip,
    /// The last.
    #[default]
    Latest,
    /// The last thousand.
    All,
}

impl Network {
    /// Every schedule, with its level and name.
    pub fn schedules(&self) -> impl Iterator<Item = (Level, &String, &Schedule)> {
        self.levels().flat_map(|(level, settings)| settings.schedules.iter().map(move |(name, it)| (level, name, it)))
    }

    /// The room that a schedule's tasks are made in. An error follows the schedule's name in a sentence.
    pub fn room_of(&self, level: Level, schedule: &Schedule) -> Result<RoomIx, String> {
        let find = |community: usize, id: &str| {
            let room = self.communities[community].rooms.iter().position(|room| room.id == id)?;
            Some(RoomIx { community, room })
        };
        let named = schedule.room.as_deref();
        let found = match (level, named.or(self.default_room.as_deref()), &self.communities[..]) {
            (Level::Room(room), ..) if named.is_none() => Some(room),
            (Level::Room(_), ..) => return Err("is in a room already, so it takes no `room`".into()),
            (Level::Community(community), ..) => find(community, named.unwrap_or(LOBBY)),
            (Level::Network, Some(path), _) => {
                let whole = path.strip_prefix(&self.id).and_then(|rest| rest.strip_prefix('/'));
                whole.filter(|rest| rest.contains('/')).unwrap_or(path).split_once('/').and_then(|(community, room)| {
                    find(self.communities.iter().position(|it| it.id == community)?, room)
                })
            }
            (Level::Network, None, [only]) if only.rooms.len() <= 2 => {
                find(0, only.rooms.iter().map(|room| &*room.id).find(|id| *id != LOBBY).unwrap_or(LOBBY))
            }
            (Level::Network, None, _) => None,
        };
        found.ok_or_else(|| {
            let form = if level == Level::Network { "`community/room`" } else { "the id of one of its rooms" };
            let wrong = named.map(|named| format!(", and `{named}` is not that")).unwrap_or_default();
            format!("needs a `room`, as {form}{wrong}")
        })
    }
}

/// A cron line in a time zone. Times are in milliseconds since 1970.
pub struct Timetable {
    cron: Cron,
    zone: TimeZone,
}

impl Timetable {
    /// Reads five fields, or six with the seconds first, or a word such as `@daily`.
    pub fn new(cron: &str, zone: &str) -> Result<Self, String> {
        let parser = CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        // The built-in rules are the same on every node of a release, so a new leader agrees with the last.
        let zone = TimeZoneDatabase::bundled().get(zone).unwrap_or(TimeZone::UTC);
        Ok(Self { cron: parser.parse(cron).map_err(|error| error.to_string())?, zone })
    }

    fn search(&self, from: u64, forward: bool) -> Option<u64> {
        let from = Timestamp::from_second((from / 1000).try_into().ok()?).ok()?.to_zoned_datetime(self.zone.clone());
        let found = match forward {
            true => self.cron.find_next_occurrence(&from, false),
            false => self.cron.find_previous_occurrence(&from, true),
        };
        found.ok()?.timestamp().as_millisecond().try_into().ok()
    }

    /// The first firing after a time.
    pub fn next(&self, after: u64) -> Option<u64> {
        self.search(after, true)
    }

    /// The firings to make now, oldest first, for a schedule that has been dealt with up to `through`.
    pub fn due(&self, through: u64, now: u64, missed: Missed) -> Vec<u64> {
        let (horizon, kept) = (
            now.saturating_sub(GRACE_MS),
            match missed {
                Missed::Skip => 0,
                Missed::Latest => 1,
                Missed::All => MISSED_MAX,
            },
        );
        let last_missed = (through < horizon).then(|| self.search(horizon, false)).flatten();
        let missed = std::iter::successors(last_missed, |&at| self.search(at.checked_sub(1)?, false));
        let mut due: Vec<_> = missed.take_while(|&at| at > through).take(kept).collect();
        due.reverse();
        due.extend(
            std::iter::successors(self.next(through.max(horizon)), |&at| self.next(at)).take_while(|&at| at <= now),
        );
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> u64 {
        time.parse::<Timestamp>().unwrap().as_millisecond().unsigned_abs()
    }

    #[test]
    fn firings_follow_the_local_clock_across_daylight_saving() {
        let york = "America/New_York";
        for (cron, zone, from, times) in [
            ("0 9 * * *", york, "2026-03-07T00:00Z", &["03-07T14:00", "03-08T13:00"][..]),
            // 02:30 does not exist on the 8th of March, and 01:30 comes twice on the 1st of November.
            ("30 2 * * *", york, "2026-03-07T00:00Z", &["03-07T07:30", "03-08T07:00", "03-09T06:30"]),
            ("30 1 * * *", york, "2026-11-01T00:00Z", &["11-01T05:30", "11-02T06:30"]),
            ("30 1,13 * * *", york, "2026-11-01T00:00Z", &["11-01T05:30", "11-01T18:30"]),
            ("30 * * * *", york, "2026-11-01T05:00Z", &["11-01T05:30", "11-01T06:30", "11-01T07:30"]),
            ("30 * * * *", york, "2026-03-08T06:00Z", &["03-08T06:30", "03-08T07:30"]),
            ("@daily", "America/Santiago", "2026-09-05T12:00Z", &["09-06T04:00", "09-07T03:00"]),
            ("15 2 * * *", "Australia/Lord_Howe", "2026-10-03T00:00Z", &["10-03T15:30", "10-04T15:15"]),
            ("0 8 * * mon-fri", "Asia/Kolkata", "2026-12-25T03:00Z", &["12-28T02:30"]),
        ] {
            let (table, expected) =
                (Timetable::new(cron, zone).unwrap(), times.iter().map(|it| at(&format!("2026-{it}Z"))));
            let (expected, from): (Vec<_>, _) = (expected.collect(), at(from));
            let ahead = std::iter::successors(table.next(from), |&at| table.next(at)).take(times.len());
            assert_eq!(ahead.collect::<Vec<_>>(), expected, "{cron} {zone}");
            // Catching up walks backwards, and must find the very same times.
            assert_eq!(
                table.due(from, expected[times.len() - 1] + 2 * GRACE_MS, Missed::All),
                expected,
                "{cron} {zone}"
            );
        }
    }

    /// A new leader or a new file starts the timers afresh, and so may ask from any moment.
    #[test]
    fn the_same_firings_are_found_from_every_moment_round_a_change_of_the_clocks() {
        const MINUTE: u64 = 60_000;
        for (zone, change) in [
            ("America/New_York", "2026-03-08T07:00Z"),
            ("America/New_York", "2026-11-01T06:00Z"),
            ("America/Santiago", "2026-04-05T03:00Z"),
            ("America/Havana", "2026-11-01T05:00Z"),
            ("Australia/Lord_Howe", "2026-04-04T15:00Z"),
            ("America/Nuuk", "2026-03-29T01:00Z"),
        ] {
            for cron in ["30 1 * * *", "0,30 0-3,23 * * *", "45 1,23 * * *", "@daily", "*/20 * * * *", "0 */2 * * *"] {
                let table = Timetable::new(cron, zone).unwrap();
                let (start, end) = (at(change) - 120 * MINUTE, at(change) + 120 * MINUTE);
                let all = std::iter::successors(table.next(start), |&at| table.next(at)).take_while(|&at| at <= end);
                let all: Vec<_> = all.collect();
                for moment in (start..=end).step_by(5 * MINUTE as usize).flat_map(|it| [it, it + MINUTE]) {
                    let moment = moment.min(end);
                    let mut found = table.due(start, moment, Missed::All);
                    found.extend(table.due(found.last().copied().unwrap_or(start), end, Missed::All));
                    assert_eq!(found, all, "{cron} {zone} {moment}");
                    let next = table.next(moment).filter(|&at| at <= end);
                    assert_eq!(next, all.iter().copied().find(|&at| at > moment), "{cron} {zone} {moment}");
                }
            }
        }
    }

    #[test]
    fn a_late_firing_is_always_made_and_a_missed_one_by_the_rule() {
        let (table, start) = (Timetable::new("* * * * * *", "UTC").unwrap(), at("2026-01-01T00:00Z"));
        let seconds = |through, now, missed| -> Vec<_> {
            table.due(start + through, start + now, missed).iter().map(|at| (at - start) / 1000).collect()
        };
        assert_eq!((seconds(1000, 1999, Missed::All), seconds(500, 3000, Missed::Skip)), (vec![], vec![1, 2, 3]));
        for (missed, first) in [(Missed::Skip, 9941), (Missed::Latest, 9940), (Missed::All, 8941)] {
            assert_eq!(seconds(0, 10_000_500, missed), Vec::from_iter(first..=10_000));
        }
    }
}
