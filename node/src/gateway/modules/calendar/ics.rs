//! Bookings as iCalendar (RFC 5545). Times are in UTC, which needs no table of zones and which every reader converts.

use wardroom_space::Level;
use wardroom_space::modules::calendar::Calendar;
use wardroom_state::Time;
use wardroom_state::modules::calendar::Booking;
use wardroom_tree::Layout;

use crate::service::timestamp;

const LINE_BYTES_MAX: usize = 75;

fn escaped(text: &str) -> String {
    let one = |it: char| match it {
        '\\' | ';' | ',' => format!("\\{it}"),
        '\n' => "\\n".into(),
        _ if it.is_control() && it != '\t' => String::new(),
        _ => it.into(),
    };
    text.chars().map(one).collect()
}

fn utc(time: Time) -> String {
    timestamp(time).split('.').next().unwrap_or_default().replace(['-', ':'], "") + "Z"
}

/// Adds a line, folded between characters.
fn line(out: &mut String, name: &str, value: &str) {
    let mut used = 0;
    for it in name.chars().chain([':']).chain(value.chars()) {
        if used + it.len_utf8() > LINE_BYTES_MAX {
            out.push_str("\r\n ");
            used = 1;
        }
        out.push(it);
        used += it.len_utf8();
    }
    out.push_str("\r\n");
}

fn place_name(layout: &Layout, level: Level) -> String {
    let atlas = layout.atlas();
    match level {
        Level::Network => layout.network().name.clone(),
        Level::Community(community) => atlas.community(community).name.clone(),
        Level::Room(room) => format!("{}, {}", atlas.room(room).name, atlas.community(room.community).name),
    }
}

pub(super) fn write(layout: &Layout, level: Level, bookings: &[Booking]) -> String {
    let (mut out, name) = (String::new(), escaped(&place_name(layout, level)));
    let head =
        [("BEGIN", "VCALENDAR"), ("VERSION", "2.0"), ("PRODID", "-//Wardroom//Calendar//EN"), ("X-WR-CALNAME", &name)];
    head.into_iter().for_each(|(name, value)| line(&mut out, name, value));
    for Booking { id, stamp, hold, name, note, changes, updated, .. } in bookings {
        let room = layout.find_room(stamp.room.number).map(Level::Room);
        let resource = room.and_then(|room| layout.atlas().module::<Calendar>(room)?.resources.get(&hold.resource));
        let resource = resource.and_then(|it| it.name.as_ref()).unwrap_or(&hold.resource);
        let who = name.as_deref().or(stamp.owner.user()).map(|who| format!(": {who}")).unwrap_or_default();
        let fields = [
            ("BEGIN", "VEVENT".into()),
            ("UID", id.to_string()),
            ("DTSTAMP", utc(*updated)),
            ("DTSTART", utc(hold.time[0])),
            ("DTEND", utc(hold.time[1])),
            ("SEQUENCE", changes.to_string()),
            ("SUMMARY", escaped(&format!("{resource}{who}"))),
            ("LOCATION", escaped(&room.map_or_else(|| stamp.path.clone(), |room| place_name(layout, room)))),
            ("DESCRIPTION", escaped(note.as_deref().unwrap_or_default())),
            ("END", "VEVENT".into()),
        ];
        fields.iter().filter(|(_, value)| !value.is_empty()).for_each(|(name, value)| line(&mut out, name, value));
    }
    line(&mut out, "END", "VCALENDAR");
    out
}
