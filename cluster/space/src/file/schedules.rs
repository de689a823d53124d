//! Reads `schedules`, and checks each against the finished network: that it has a room, and that its work is there.

use super::Reader;
use super::fields::Field;
use super::problems::{quote, suggest};
use super::values::read_value;
use crate::{Atlas, Missed, Network, Schedule, Timetable, Work};

const MISSED: [(&str, Missed); 3] = [("skip", Missed::Skip), ("latest", Missed::Latest), ("all", Missed::All)];
const PRIORITY_MAX: f64 = 1e6;
const GOAL_BYTES_MAX: usize = 256 << 10;
/// The start of 2024. A line that fires at all does so in the 28 years of a calendar's cycle after it.
const SOME_TIME: u64 = 1_704_067_200_000;

pub(super) fn read_schedule(field: &Field) -> Option<Schedule> {
    let mut keys = field.keys()?;
    let cron = keys.require("cron", "it says when, as in `cron: '30 9 * * mon-fri'`").and_then(|cron| read_cron(&cron));
    let name = |field: &Field| field.name();
    let (room, goal, workflow) = (keys.read("room", name), keys.take("goal"), keys.take("workflow"));
    let work = match (goal, workflow) {
        (Some(goal), None) => {
            let (text, agent) = (goal.text().filter(|text| text.len() <= GOAL_BYTES_MAX), keys.read("agent", name));
            let text = text.or_else(|| goal.refuse(format_args!("must be 1 to {GOAL_BYTES_MAX} bytes of text")));
            text.map(|goal| Work::Goal { goal, agent })
        }
        (None, Some(workflow)) => {
            let input = keys.read("input", read_value).unwrap_or_else(|| serde_json::json!({}));
            name(&workflow).map(|name| Work::Workflow { name, input })
        }
        _ => field.refuse("must have either a `goal` or a `workflow`"),
    };
    let priority = keys.read("priority", read_priority);
    let missed = keys.read("missed", |it| it.choice(&MISSED)).unwrap_or_default();
    let skips_overlap = keys.read("overlap", |it| it.choice(&[("allow", false), ("skip", true)])).unwrap_or_default();
    keys.finish();
    Some(Schedule { cron: cron?, room, work: work?, priority: priority.unwrap_or(0), missed, skips_overlap })
}

pub(super) fn read_priority(field: &Field) -> Option<i32> {
    match field.number_in(-PRIORITY_MAX..=PRIORITY_MAX)? {
        priority if priority.fract() == 0.0 => Some(priority as i32),
        _ => field.refuse("must be a whole number"),
    }
}

fn read_cron(field: &Field) -> Option<String> {
    let cron = field.word()?.split_whitespace().collect::<Vec<_>>().join(" ");
    // A step starts afresh in each minute, hour or day, so `*/90` would fire every hour.
    let times = cron.rsplit(' ').skip(3).zip([("hours", 24), ("minutes", 60), ("seconds", 60)]);
    for (part, (unit, most)) in times {
        let mut steps = part.split(',').filter_map(|item| item.split_once('/')?.1.parse::<u32>().ok());
        if let Some(step) = steps.find(|&step| step > most) {
            return field
                .refuse(format_args!("cannot step by {step} {unit}, since it counts only up to {most} of them"));
        }
    }
    match Timetable::new(&cron, "UTC") {
        Ok(table) if table.next(SOME_TIME).is_some() => Some(cron),
        Ok(_) => field.refuse("names a day that never comes"),
        Err(fault) => field.refuse(format_args!(
            "must be `MINUTE HOUR DAY MONTH WEEKDAY`, with `SECOND` before those if needed ({})",
            fault.trim_end_matches('.')
        )),
    }
}

pub(super) fn review_schedules(network: &Network, reader: &Reader) {
    let mut atlas = None;
    for (level, name, schedule) in network.schedules().take_while(|_| !reader.should_stop()) {
        let refuse =
            |fault: String| reader.error(None, format!("the schedule `{name}` of {} {fault}", network.path_of(level)));
        let room = match network.room_of(level, schedule) {
            Ok(room) => room,
            Err(fault) => {
                refuse(fault);
                continue;
            }
        };
        match &schedule.work {
            Work::Goal { agent: None, .. } => {}
            Work::Goal { agent: Some(agent), .. } => {
                let atlas = atlas.get_or_insert_with(|| Atlas::new(network.clone().into()));
                if atlas.agent(room, agent).is_none() {
                    let hint = suggest(agent, atlas.agent_names(room));
                    refuse(format!("has the `agent` {}, which {} lacks; {hint}", quote(agent), atlas.path(room)));
                }
            }
            Work::Workflow { name, input } => match network.workflows.get(name).map(|it| it.check_input(input)) {
                Some(Ok(())) => {}
                Some(Err(fault)) => refuse(format!("has an `input` that `{name}` does not take: {fault}")),
                None => {
                    let hint = suggest(name, network.workflows.keys().map(String::as_str));
                    refuse(format!("has the `workflow` {}, which is not under `workflows`; {hint}", quote(name)));
                }
            },
        }
    }
}
