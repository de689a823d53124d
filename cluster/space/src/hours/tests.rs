use jiff::Timestamp;

use super::*;
use crate::testing::*;
use crate::{Atlas, RoomIx};

fn atlas(rest: &str) -> Atlas {
    Atlas::new(accepted(&format!("network: n\ntimezone: Europe/Berlin\n{rest}")).network.into())
}

fn ms(time: &str) -> u64 {
    time.parse::<Timestamp>().unwrap().as_millisecond() as u64
}

/// Checks whether a community is open at each time, and until when.
#[track_caller]
fn check(atlas: &Atlas, community: usize, cases: &[(&str, bool, &str)]) {
    let diary = atlas.community_diary(community).unwrap();
    for &(time, is_open, until) in cases {
        let until_ms = (!until.is_empty()).then(|| ms(until));
        assert_eq!(diary.opening(ms(time)), Opening { is_open, until_ms }, "{time}");
        assert_eq!(diary.is_open(ms(time)), is_open, "{time}");
    }
}

#[test]
fn a_day_is_read_as_people_write_it() {
    for (forms, plain) in [
        (&["8-20", "08:00 – 20:00", "8am to 8pm", "8.00-20.00", "8h-20h", "0800-2000"][..], "08:00-20:00"),
        (&["8:00:00 AM-8:00:00 PM", "８：００～２０：００", "8 a.m. - 8 p.m."], "08:00-20:00"),
        (&["9-5:30pm", "9h-17h30"], "09:00-17:30"),
        (&["1-5pm"], "13:00-17:00"),
        (
            &["8-12, 14-18", "8-12 14-18", "8-12\n14-18", "8am-noon and 2pm-6pm", "8-12/14-18"],
            "08:00-12:00, 14:00-18:00",
        ),
        (&["22-2", "10pm-2am"], "22:00-02:00"),
        (&["18-24", "18:00-00:00", "6pm-midnight"], "18:00-24:00"),
        (&["24h", "24/7", "0-24", "Open 24 hours"], "24h"),
        (&["Closed", "closed.", "–"], "closed"),
    ] {
        for form in forms {
            assert_eq!(parse_spans(form).map(|spans| spans_text(&spans)).as_deref(), Ok(plain), "{form}");
        }
    }
}

#[test]
fn every_span_reads_back_as_it_is_printed() {
    for opens in (0..1440).step_by(30) {
        for closes in (opens + 30..=opens + 1440).step_by(30) {
            let spans = vec![Span { opens, closes }];
            assert_eq!(parse_spans(&spans_text(&spans)), Ok(spans));
        }
    }
}

#[test]
fn what_could_be_misread_is_refused() {
    for (rest, cause) in [
        ("hours: 9-5", "could be 09:00-17:00 or 09:00-05:00"),
        ("hours: 9:00-5:30", "could be 09:00-17:30 or"),
        ("hours: 8-8", "could be 08:00-20:00 or"),
        ("hours: 9-12, 2-6", "could be 14:00-18:00 or 02:00-06:00"),
        ("hours: 8-9pm", "could be 08:00-21:00 or 20:00-21:00"),
        ("hours: 00:00-00:00", "write 24h or closed"),
        ("hours: 8-14, 12-18", "overlap"),
        ("hours: 8-25", "is not a day's hours"),
        ("hours: 8.5-17", "is not a day's hours"),
        ("hours: {mon: Aug-20}", "took for a date"),
        ("hours: {mon: 8/20/2026}", "took for a date"),
        ("hours: Mon-Fri", "is not a day's hours"),
        ("hours: Mon-Fri 8-20 except in summer", "is not a day's hours"),
        ("hours: {mnday: 8-20}", "`mnday` is not a day"),
        ("hours: {mon: }", "`mon` has no value"),
        ("hours: {}", "names no day"),
        ("hours: {mon-wed: 8-20, wed-sun: 9-20}", "gives Wednesday two"),
        ("hours: {holidays: [Dec 25]}", "goes beside `hours`"),
        ("holidays: [01/05]", "is not a date"),
        ("holidays: [01-05]", "is not a date"),
        ("holidays: [Dec 30-2]", "is not a date"),
        ("holidays: [Dec 26 to Dec 24]", "ends before"),
        ("holidays: [Feb 30]", "not in the calendar"),
        ("holidays: [2027-02-29]", "not in the calendar"),
        ("holidays: [2027-02-02 to 2027-02-01]", "ends before"),
        ("holidays: [Dec 25, 25 December]", "given twice"),
    ] {
        assert_says(&refused(&format!("network: n\n{rest}")), cause);
    }
}

#[test]
fn a_week_may_be_keys_or_one_text() {
    let hours = |hours: &str| atlas(&format!("hours: {hours}")).network().to_json()["hours"].to_string();
    for form in [
        "{Monday to Friday: [8-12, 14-18], sat: 9-13}",
        "{daily: '8-12, 14-18', weekends: 9-13, Sundays: closed}",
        "'Mo-Fr 08:00-12:00,14:00-18:00; Sa 09:00-13:00; Su off'",
        "'Mon, Tues & Wed - Fri: 8-12, 14-18, Sat. 9am-1pm'",
        "[weekdays 8-12 14-18, Saturday 9-13]",
    ] {
        assert_eq!(hours(form), r#"{"mon-fri":"08:00-12:00, 14:00-18:00","sat":"09:00-13:00","sun":"closed"}"#);
    }
    assert_eq!(hours("{sat-mon: 24h}"), r#"{"mon":"24h","tue-fri":"closed","sat-sun":"24h"}"#);
}

#[test]
fn dates_are_read_as_people_write_them() {
    for (forms, plain) in [
        (&["Dec 25", "25th of December", "25. dec"][..], "Dec 25"),
        (&["2027-03-26", "26 March 2027", "March 26, 2027", "2027/3/26"], "2027-03-26"),
        (&["Dec 24-26", "24–26 Dec", "Dec 24..Dec 26"], "Dec 24 to Dec 26"),
        (&["2027-08-01 - 2027-08-14", "1-14 Aug 2027", "Aug 1-14, 2027"], "2027-08-01 to 2027-08-14"),
    ] {
        for form in forms {
            assert_eq!(parse_dates(form).map(|dates| dates.to_string()).as_deref(), Ok(plain), "{form}");
        }
    }
}

#[test]
fn holidays_reach_branches_with_their_own_week_and_the_nearest_level_decides() {
    let atlas = atlas(
        "holidays: {Dec 25 to Jan 1: closed, Dec 31: 10-14, 2027-12-31: closed}
communities:
  - {id: bar, hours: 20-2}
  - {id: duty, hours: 24h, holidays: {Dec 25 to Jan 1: usual}}
  - {id: shop, hours: 24h}
  - {id: unknown}",
    );
    let bar = [
        ("2026-12-24T19:59:59+01", false, "2026-12-24T20:00+01"),
        ("2026-12-24T20:00+01", true, "2026-12-25T02:00+01"),
        ("2026-12-25T01:59+01", true, "2026-12-25T02:00+01"),
        ("2026-12-25T02:00+01", false, "2026-12-31T10:00+01"),
        ("2026-12-31T14:00+01", false, "2027-01-02T20:00+01"),
        ("2027-12-26T00:00+01", false, "2028-01-02T20:00+01"),
    ];
    check(&atlas, 0, &bar);
    check(&atlas, 1, &[("2026-12-25T12:00+01", true, "")]);
    check(&atlas, 2, &[("2026-02-01T12:00+01", true, "2026-12-25T00:00+01")]);
    assert!(atlas.community_diary(3).is_none());
}

#[test]
fn hours_follow_the_clock_when_it_changes() {
    let atlas = atlas(
        "communities:
  - {id: a, hours: 8-20}
  - {id: b, hours: 22:00-02:30}
  - {id: c, hours: 02:10-02:40}
  - {id: d, hours: {sun: 24h}, timezone: America/Santiago}",
    );
    check(&atlas, 0, &[("2027-03-27T20:00+01", false, "2027-03-28T08:00+02")]);
    check(&atlas, 0, &[("2027-10-31T07:30+01", false, "2027-10-31T08:00+01")]);
    check(&atlas, 1, &[("2027-03-28T01:59+01", true, "2027-03-28T03:00+02")]);
    check(&atlas, 1, &[("2027-10-31T02:15+02", true, "2027-10-31T02:30+02")]);
    check(&atlas, 1, &[("2027-10-31T02:15+01", false, "2027-10-31T22:00+01")]);
    check(&atlas, 2, &[("2027-03-28T01:00+01", false, "2027-03-29T02:10+02")]);
    // That Sunday had no midnight.
    check(&atlas, 3, &[("2024-09-07T23:59-04", false, "2024-09-08T01:00-03")]);
}

#[test]
fn hours_are_told_in_whole_sentences() {
    let atlas = atlas(
        "hours: closed
holidays: {Dec 24: 8-12, Dec 25-26: closed}
rooms: [{id: desk, hours: {mon-fri: '8-12, 14-24', sat: 20-2}}]",
    );
    let [desk, lobby] = [0, 1].map(|room| atlas.diary(RoomIx { community: 0, room }).unwrap());
    assert_eq!(
        desk.tell_week(ms("2026-12-01T12:00Z")),
        "From Monday to Friday we are open from 08:00 to 12:00 and from 14:00 to 24:00.\n\
         On Saturdays we are open from 20:00 to 02:00 the next day.\n\
         On Sundays we are closed.\n\
         On Thursday 24 December 2026, as an exception, we are open from 08:00 to 12:00.\n\
         From Friday 25 December 2026 to Saturday 26 December 2026, as an exception, we are closed."
    );
    for (time, told) in [
        ("2026-12-01T12:30+01", "We are closed now, and next open at 14:00 today."),
        ("2026-12-01T15:00+01", "We are open now, until midnight tonight."),
        ("2026-12-05T21:00+01", "We are open now, until 02:00 tomorrow, Sunday 6 December 2026."),
        ("2026-12-24T12:00+01", "We are closed now, and next open at 08:00 on Monday 28 December 2026."),
    ] {
        assert_eq!(desk.tell_now(ms(time)), told);
    }
    assert_says(&lobby.tell_week(0), "Every day we are closed.");
}

#[test]
fn hours_that_cannot_work_as_meant_are_warned_of() {
    for (rest, warning) in [
        ("hours: 8-20", "no `timezone`"),
        ("holidays: [Dec 25]", "`holidays` has no effect"),
        ("holidays: [Dec 25]\nmodules: {campaigns: {quiet_hours: 21-23}}", "`holidays` has no effect"),
        ("prefer_open: true", "`prefer_open` has no effect"),
    ] {
        assert_says(&accepted(&format!("network: n\n{rest}")).warnings.concat(), warning);
    }
}
