use super::brand::Brand;
use super::calendar::Calendar;
use super::campaigns::Campaigns;
use super::*;
use crate::RoomIx;
use crate::testing::{accepted, accepted_with, assert_says, refused};

const LOBBY: RoomIx = RoomIx { community: 0, room: 0 };

fn at(time: &str) -> u64 {
    time.parse::<jiff::Timestamp>().unwrap().as_millisecond().unsigned_abs()
}

fn atlas(keys: &str) -> Atlas {
    Atlas::new(accepted(&format!("network: a\n{keys}")).network.into())
}

#[test]
fn the_nearest_level_decides_and_every_setting_is_exported() {
    let file = "
network: a
modules:
  brand:
    {name: A, greeting: Hi, logo: a.svg, colors: {primary: '#0A5', background: ffffff}, host: Chat.Café.example,
     origins: ['https://Shop.example:443/'], visitors: {budget: {tokens: 5, per: total}, lasts: 2h, capabilities: }}
  social: {guests: post, review: true, wake: assistant}
  campaigns: {quiet_hours: 21:00-08:00, cap: {messages: 2, per: 7d}, approval: {by: boss}}
  calendar: {resources: [a, b], shared: yes, notice: 2h, horizon: 30d, per_guest: 0}
communities:
  - id: east
    modules: {social: off, campaigns: {approval: false}}
    rooms: [{id: desk, modules: {social: true, calendar: {resources: {c: {name: C, slot: 1h, hours: mon 9-12}, d: {}}}}}]
";
    let atlas = Atlas::new(accepted_with(file, &[("a.svg", "<svg/>")]).network.into());
    let (desk, lobby) = (atlas.find_room("east", "desk").unwrap(), atlas.find_room("east", "lobby").unwrap());
    assert_eq!(Vec::from_iter(atlas.modules(Level::Room(desk))), NAMES);
    assert_eq!(Vec::from_iter(atlas.modules(Level::Room(lobby))), ["brand", "calendar", "campaigns"]);
    assert_eq!(atlas.module::<Campaigns>(Level::Room(desk)).unwrap().cap, None);
    let brand = atlas.module::<Brand>(Level::Network).unwrap();
    assert_eq!(
        [&brand.primary, &brand.host].map(Option::as_deref),
        [Some("#00aa55"), Some("chat.xn--caf-dma.example")]
    );
    assert_eq!(
        (&brand.origins[..], &brand.visitors.capabilities),
        (&["https://shop.example".into()][..], &Some(vec![]))
    );
    assert_eq!(atlas.network().operator_changes_from(None), ["modules.brand.host"]);
}

#[test]
fn a_fault_is_named() {
    for (keys, cause) in [
        ("modules: [social]", "must hold keys and values"),
        ("modules: {calendar: true}", "`resources` is missing"),
        ("modules: {calendar: {resources: []}}", "names nothing"),
        ("modules: {calendar: {resources: [a], slot: 90s}}", "whole minutes"),
        ("modules: {social: {wake: asistant}}", "did you mean `assistant`"),
        ("agents: {host: {}}\nmodules: {social: {guests: post, wake: host}}", "`public: true`"),
        ("modules: {campaigns: {quiet_hours: 24h}}", "no time at which to send"),
        ("modules:\n  brand:\n    colours:\n      primary: #123456", "put quotes round a colour"),
        ("modules: {brand: {host: 'https://a.example'}}", "host name alone"),
        ("modules: {brand: {origins: ['https://*.example']}}", "no path or wildcard"),
        ("modules: {brand: {origins: ['https://a;b.example']}}", "no path or wildcard"),
        ("modules: {brand: {logo: 'https://a.example/a.png'}}", "must be a file"),
        ("modules: {brand: {logo: 'data:image/png;base64,AAAA'}}", "must be a PNG"),
        ("rooms: [{id: r, modules: {brand: false}}]", "for a whole network"),
        ("modules: {social: true}\ntools: {social: {http: {url: 'http://h'}}}", "another name"),
    ] {
        assert_says(&refused(&format!("network: a\n{keys}")), cause);
    }
}

#[test]
fn slots_follow_the_local_clock_holidays_and_a_resources_own_hours() {
    for (keys, resource, day, starts) in [
        // The clocks go forward at 02:00 on the 8th of March, and back at 02:00 on the 1st of November.
        ("hours: 00:00-04:00", "{}", "03-08", &["05:00", "06:00", "07:00"][..]),
        ("hours: 00:00-03:00", "{}", "11-01", &["04:00", "05:00", "06:00", "07:00"]),
        ("hours: 09:00-11:30", "{}", "03-07", &["14:00", "15:00"]),
        ("hours: 09:00-11:30", "{}", "03-09", &["13:00", "14:00"]),
        ("hours: 09:00-17:00\nholidays: {2026-03-09: 09:00-12:00}", "{hours: mon 10:30-15:00}", "03-09", &["14:30"]),
        ("hours: 09:00-17:00\nholidays: {2026-03-10: 09:00-12:00}", "{hours: mon 10:30-15:00}", "03-10", &[]),
        ("holidays: [Mar 9]", "{hours: 09:00-10:00}", "03-09", &[]),
        ("holidays: [Mar 9]", "{hours: 09:00-10:00}", "03-10", &["13:00"]),
        ("", "{slot: 24h}", "03-08", &["05:00"]),
    ] {
        let calendar = format!("modules: {{calendar: {{slot: 1h, resources: {{r: {resource}}}}}}}");
        let atlas = atlas(&format!("timezone: America/New_York\n{keys}\n{calendar}"));
        let calendar = atlas.module::<Calendar>(Level::Network).unwrap();
        let open = calendar.availability(&atlas, LOBBY, &calendar.resources["r"]);
        let slots: Vec<_> = open.slots(["00:00", "23:59"].map(|it| at(&format!("2026-{day}T{it}Z")))).collect();
        let expected: Vec<_> = starts.iter().map(|it| at(&format!("2026-{day}T{it}Z"))).collect();
        assert_eq!(Vec::from_iter(slots.iter().map(|slot| slot[0])), expected, "{keys} {day}");
        assert!(slots.into_iter().all(|slot| open.covers(slot)), "{keys} {day}");
    }
}

#[test]
fn a_booking_may_run_over_midnight_and_not_over_a_closing() {
    let atlas = atlas("hours: {fri: 18:00-24:00, sat: 00:00-02:00}\nmodules: {calendar: {resources: [r]}}");
    let calendar = atlas.module::<Calendar>(Level::Network).unwrap();
    let open = calendar.availability(&atlas, LOBBY, &calendar.resources["r"]);
    for (from, to, fits) in
        [("01T23:00", "02T02:00", true), ("01T23:00", "02T02:01", false), ("01T17:59", "01T19:00", false)]
    {
        assert_eq!(open.covers([from, to].map(|it| at(&format!("2027-01-{it}Z")))), fits, "{from} {to}");
    }
}

#[test]
fn quiet_hours_end_by_the_local_clock() {
    let atlas = atlas("modules: {campaigns: {quiet_hours: 21:00-08:00}}");
    let until = |zone, now| atlas.module::<Campaigns>(Level::Network).unwrap().quiet_until(zone, at(now));
    assert_eq!(until("America/New_York", "2026-03-08T03:00Z"), Some(at("2026-03-08T12:00Z")));
    assert_eq!(until("Asia/Tokyo", "2026-03-08T03:00Z"), None);
}

#[test]
fn a_modules_hours_with_no_time_zone_draw_a_warning() {
    for module in ["campaigns: {quiet_hours: 21:00-08:00}", "calendar: {resources: {r: {hours: 09:00-17:00}}}"] {
        assert_says(&accepted(&format!("network: a\nmodules: {{{module}}}")).warnings.concat(), "taken as UTC");
    }
}
