use serde_json::json;

use crate::testing::*;
use crate::*;

const EACH: &str = "each: {file: s.csv, id: code, name: shop, radius_m: 3000}";
const HEAD: &str = "Code,Shop,Lon,Lat\n";

fn file(entry: &str) -> String {
    format!("network: n\ntimezone: UTC\ncommunities:\n  - {entry}")
}

#[track_caller]
fn read(entry: &str, table: &str) -> Loaded {
    accepted_with(&file(entry), &[("s.csv", table)])
}

#[test]
fn a_sheet_is_read_as_it_was_saved() {
    let table = "\u{feff}Our shops\r\n\r\nCODE;Shop;Longitude;LAT;Reach;Phone (Day);Old code\r\n\
                 007;Café Süd;10,5;50,25;1 500;0171;A 7\r\n;;;;;;\r\n12E3;Nord;10,6;50,3;800;;\r\nTotal;;;;2300;;\r\n";
    let loaded = read(
        "each: {file: s.csv, id: code, name: SHOP, radius_m: reach}
    was: '{{ old_code }}'
    context: '{{ Shop }} {{ phone_day or \"none\" }} {{ row[\"phone (day)\"] }}.'
  - {id: 12E3, name: North}",
        table,
    );
    assert_eq!(
        loaded.network.to_json()["communities"],
        json!([
            {"id": "007", "was": "a-7", "name": "Café Süd", "context": "Café Süd 0171 0171.", "area": circle(10.5, 50.25, 1500.)},
            {"id": "12E3", "name": "North", "context": "Nord none .", "area": circle(10.6, 50.3, 800.)},
        ])
    );
    assert_eq!(loaded.warnings.len(), 2, "{:?}", loaded.warnings);
    assert_says(&loaded.warnings[1], "line 7 looks like a row of totals");
}

#[test]
fn a_row_that_cannot_be_trusted_is_refused_with_its_line() {
    for (rows, cause) in [
        ("a,A,1,2\nb,B,1,2\na,C,1,2", "`a` is on 2 rows: line 2 (`A`) of s.csv, line 4 (`C`) of s.csv"),
        ("a,A,1,2\n,B,1,2", "line 3 (`B`) of s.csv: it has no id"),
        ("1.2E+11,A,1,2", "line 2 (`A`) of s.csv: its id `1.2E+11` looks like a long number"),
        ("\"1,2E+11\",A,1,2", "looks like a long number"),
        ("#N/A,A,1,2", "sign of an error"),
        ("a,A,,2", "line 2 (`A`) of s.csv: its `lon` is empty"),
        ("a,A,35.6,139.7", "line 2 (`A`) of s.csv: latitude 139.7 is outside -90 to 90; the two look swapped"),
        ("a,A,1,2\nb,B,1,5,2,5\nc,C,1,2", "line 3 of s.csv: it has 6 cells"),
        ("", "has no rows"),
    ] {
        assert_says(&refused_with(&file(EACH), &[("s.csv", &*format!("{HEAD}{rows}\n"))]), cause);
    }
}

#[test]
fn a_row_that_alone_lacks_a_cell_is_warned_of() {
    let warnings = |rows: &str| read(EACH, &format!("Code,Shop,Lon,Lat,Phone,Hours\n{rows}")).warnings;
    let slipped = warnings("a,A,1,2,55,8-20\nb,B,1.1,2,8-20\nc,C,1.2,2,55,\n");
    assert_says(&slipped.join("\n"), "line 3 has fewer cells than the header");
    assert_eq!(warnings("a,A,1,2,55\nb,B,1.1,2\nc,C,1.2,2,55,8-20\n"), [""; 0]);
}

#[test]
fn a_slip_in_the_entry_is_refused_with_its_cause() {
    let table = "Code,Shop,Lon,Lat,Phone No,Tel,TEL,Reach,Open\na,A,1.5,2,1,2,3,\"3,000\",Aug-20\n";
    let chain = format!("{EACH}\n    context: '{{{{ shop{} }}}}'", "+shop".repeat(100_000));
    for (entry, cause) in [
        ("each: {file: s.csv, id: code}", "needs `radius_m`"),
        ("each: {file: s.csv, id: cod, radius_m: 5}", "`cod` is not a column of s.csv; did you mean `code`?"),
        ("each: {file: s.csv, id: code, lon: lat, radius_m: 5}", "one column as both"),
        ("each: {file: s.csv, id: code, radius_m: reach}", "`3,000` could be 3000"),
        ("{id: a, area: {file: s.csv}}", "is a table"),
        (&format!("{EACH}\n    context: '{{{{ phone_n }}}}'"), "did you mean `phone_no`?"),
        (&format!("{EACH}\n    context: '{{{{ row[\"Phone N\"] }}}}'"), "is not a column"),
        (&format!("{EACH}\n    context: '{{{{ tel }}}}'"), "could be column 6 (`Tel`) or 7 (`TEL`)"),
        (&format!("{EACH}\n    hours: '{{{{ open }}}}'"), "`Aug-20` for line 2 (`A`) of s.csv"),
        (&chain, "over 400 names and signs"),
    ] {
        assert_says(&refused_with(&file(entry), &[("s.csv", table)]), cause);
    }
}

#[test]
fn odd_rows_are_named_in_one_warning_for_each_kind() {
    let city: String = (0..40).map(|at| format!("c{at},C,13.{},52.5\n", 30 + at)).collect();
    let warnings = |rows: &str| read(EACH, &format!("{HEAD}{rows}{city}")).warnings;
    assert_eq!(warnings("p,Potsdam,13.06,52.4\nm,Munich,11.58,48.14\nn,Munich,11.6,48.1\n"), [""; 0]);
    let found = warnings("x,X,52.5,13.4\ny,Y,52.4,13.3\nz,Z,0,0\nh,Hamburg,10,53.55\nw,W,-13.4,52.5\n");
    assert_eq!(found.len(), 3, "{found:?}");
    assert_says(&found[0], "line 4 (`Z`) of s.csv: the place is 0,0");
    assert_says(&found[1], "line 2 (`X`) of s.csv, line 3 (`Y`) of s.csv: longitude and latitude look swapped");
    assert_says(&found[2], "line 5 (`Hamburg`) of s.csv, line 6 (`W`) of s.csv: the place is far");

    for spread in
        ["a,A,10,53.5\nb,B,11.6,48.1\nc,C,13.4,52.5\nd,D,7,51\n", "a,A,179.9,-17\nb,B,-179.9,-17\nc,C,179.8,-17\n"]
    {
        assert_eq!(read(EACH, &format!("{HEAD}{spread}")).warnings, [""; 0]);
    }
    assert_says(&read(EACH, &format!("{HEAD}a,A,13.4,52.5\nb,B,52.5,13.5\n")).warnings.concat(), "look swapped");
}

#[test]
fn doubtful_cells_are_warned_of() {
    let table = "Name,Lon,Lat,Reach,Phone\nA,1,2,3,4.47701E+11\n";
    let warnings = read("{each: {file: s.csv, radius_m: reach}, context: '{{ phone }}'}", table).warnings.concat();
    for part in ["made from names", "not in kilometres", "its `phone` is `4.47701E+11`"] {
        assert_says(&warnings, part);
    }
}

#[test]
fn hours_come_from_cells_and_a_row_with_none_inherits() {
    let table = "id,week,from,until,shut\na,8-20,9,13,Dec 25; Jan 1\nb,closed,,,\nc,,,,\n";
    let entry = "each: {file: s.csv}
    hours: {mon-fri: '{{ week }}', sat: '{{ row.from }}-{{ until }}'}
    holidays: '{{ shut }}'";
    assert_eq!(
        read(entry, table).network.to_json()["communities"],
        json!([
            {"id": "a", "hours": {"mon-fri": "08:00-20:00", "sat": "09:00-13:00", "sun": "closed"},
             "holidays": {"Jan 1": "closed", "Dec 25": "closed"}},
            {"id": "b", "hours": {"mon-sun": "closed"}},
            {"id": "c"},
        ])
    );
}

#[test]
fn rooms_come_from_tables_with_or_without_places() {
    let files = [
        ("s.csv", "Code,Shop,Lon,Lat,State\na,A,1,2,Open\nb,B,2,2,open\nc,C,,,planned\n"),
        ("desks.csv", "Id,Topic\nbills,invoice\n"),
        ("lockers.csv", "Id,Lon,Lat,Reach\nlocker,1,2,\nlocker,2,2,80\n"),
    ];
    let entry = "each: {file: s.csv, id: code, radius_m: 3000, where: {state: open}}
    rooms: [{each: {file: desks.csv}, topics: '{{ topic }}'}]
rooms: [each: {file: lockers.csv, radius_m: '{{ reach or 60 }}'}]";
    let communities = accepted_with(&file(entry), &files).network.to_json()["communities"].take();
    assert_eq!(communities.as_array().unwrap().len(), 2);
    for (at, locker) in [circle(1., 2., 60.), circle(2., 2., 80.)].into_iter().enumerate() {
        let rooms = json!([{"id": "bills", "topics": ["invoice"]}, {"id": "locker", "area": locker}]);
        assert_eq!(communities[at]["rooms"], rooms);
    }
}

#[test]
fn one_place_may_take_over_an_old_id() {
    let network =
        accepted("network: n\ncommunities: [{id: a, was: b, rooms: [{id: x, was: y}]}, {id: b, was: b}]").network;
    let [a, b] = &network.communities[..] else { panic!("{network:?}") };
    assert_eq!((a.was.as_deref(), a.rooms[1].was.as_deref(), b.was.as_deref()), (Some("b"), Some("y"), None));
    for (rest, cause) in [
        ("communities: [{id: a, was: c}, {id: b, was: c}]", "`a` and `b` both have `was: c`"),
        ("rooms: [{id: a, was: c}, {id: b, was: c}]", "`home/a` and `home/b` both"),
        ("rooms: [{id: a, was: lobby}]", "cannot rename a lobby"),
        ("rooms: [{id: lobby, was: a}]", "cannot rename a lobby"),
        ("rooms: [{id: a, was: b/c}]", "try `b-c`"),
        ("was: m", "a network keeps its id"),
    ] {
        assert_says(&refused(&format!("network: n\n{rest}")), cause);
    }
}

#[test]
fn what_is_read_otherwise_than_it_was_probably_meant_draws_a_warning() {
    let warnings = |entry: &str, table: &str| read(entry, table).warnings.join("\n");
    for header in ["Longtitude,Latitude", "Longitude (E),Latitude (N)", "lon,Lattitude"] {
        assert_says(&warnings("each: {file: s.csv}", &format!("id,{header}\na,10,50")), "makes no areas");
    }
    assert_eq!(warnings("each: {file: s.csv}", "id,Long name\na,Pier"), "");
    assert_says(&warnings(&EACH.replace("3000", "3.000"), &format!("{HEAD}a,A,10,50")), "write 3000");
    assert_says(&warnings("{id: a, area: {circle: {lon: 1, lat: 1, radius_m: 2.500}}}", ""), "is 2.5 m");
    assert_says(&warnings("{id: a, rooms: [{id: r, topics: [退款，退货]}]}", ""), "is one item");
    assert_eq!(warnings("{id: a, rooms: [{id: r, topics: ['退款，退货']}]}", ""), "");
}
