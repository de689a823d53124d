use super::*;

async fn shop(calendar: Value) -> Node {
    let calendar = merged(json!({ "resources": ["bench", "stand"], "slot": "1h" }), calendar);
    with_modules(json!({ "calendar": calendar }), json!({ "timezone": "America/New_York", "hours": "00:00-12:00" }))
        .await
}

/// A date so many days ahead.
fn day(ahead: i64) -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * ahead)).strftime("%F").to_string()
}

impl Api {
    async fn book(&self, start: &str, more: Value) -> Reply {
        self.post("/v1/bookings", merged(json!({ "room": DESK, "resource": "stand", "start": start }), more)).await
    }
}

#[tokio::test]
async fn a_time_is_held_until_its_booking_is_moved_or_cancelled() {
    let node = shop(json!({ "shared": false })).await;
    let first = node.root.book("2040-05-01T09:30", json!({ "end": "2040-05-01T15:00:00Z" })).await.ok();
    assert_eq!([&first["start"], &first["timezone"]], ["2040-05-01T13:30:00.000Z", "America/New_York"]);
    node.root.book("2040-05-01T10:59", json!({})).await.refused(409, "slot_taken");
    let second = node.root.book("2040-05-01T11:00", json!({})).await.ok();
    node.root.book("2040-05-01T10:00", json!({ "room": VAULT })).await.ok();
    let slots = format!("/v1/slots?room={DESK}&from=2040-05-01T08:00&to=2040-05-02");
    assert_eq!(node.root.column(&slots, "resource").await, ["bench", "stand", "bench", "bench", "bench"]);

    let [first, second] = [first, second].map(|it| format!("/v1/bookings/{}", text(&it["id"])));
    node.root.patch(&first, json!({ "start": "2040-05-01T10:00" })).await.refused(409, "slot_taken");
    assert_eq!(
        node.root.patch(&first, json!({ "start": "2040-05-01T09:00" })).await.ok()["end"],
        "2040-05-01T14:30:00.000Z"
    );
    node.root.delete(&second).await.ok();
    node.root.patch(&second, json!({ "resource": "bench" })).await.refused(409, "wrong_state");
    let free = node.root.column(&format!("{slots}&resource=STAND"), "start").await;
    assert_eq!(free, ["2040-05-01T12:00:00.000Z", "2040-05-01T15:00:00.000Z"]);
    assert_eq!(node.root.column("/v1/bookings", "room").await, [DESK, VAULT]);
    assert_eq!(node.root.column("/v1/bookings?cancelled", "state").await, ["cancelled"]);
    assert_eq!(node.root.heard("booking.moved,booking.cancelled", &["resource"]).await, ["stand"; 2]);

    // Sharing takes in the bookings that were made before it.
    node.edit(|file| file["modules"]["calendar"]["shared"] = true.into()).await;
    node.root.book("2040-05-01T10:30", json!({ "room": "acme/west/lobby" })).await.refused(409, "slot_taken");
    node.root.book("2040-05-01T10:30", json!({ "room": FAR_DESK })).await.ok();
}

#[tokio::test]
async fn a_booking_that_cannot_be_is_refused_with_the_cause_and_a_repeat_is_not() {
    let node = shop(json!({})).await;
    for (start, more, cause) in [
        ("2040-03-11T02:30", json!({}), "skip or repeat"),
        ("2040-11-04T01:30", json!({}), "skip or repeat"),
        ("tomorrow", json!({}), "must be a time such as"),
        ("2040-05-01", json!({}), "must be a time such as"),
        ("2040-05-01T10:00[Europe/Paris]", json!({}), "must be a time such as"),
        ("2040-05-01T11:30", json!({}), "closed"),
        ("2020-05-01T10:00", json!({}), "has passed"),
        ("2040-05-01T10:00", json!({ "end": "2040-05-01T10:00" }), "after `start`"),
        ("2040-05-01T10:00", json!({ "resource": "stnd" }), "bench, stand"),
        ("2040-05-01T10:00", json!({ "room": "acme/west" }), "a room's path"),
    ] {
        assert!(node.root.book(start, more).await.refused(422, "invalid_request").contains(cause), "{start} {cause}");
    }
    let body = json!({ "room": DESK, "resource": "stand", "start": "2040-11-04T01:30:00-05:00" });
    let again = async || {
        send(node.root.request(Method::POST, "/v1/bookings").header("idempotency-key", "a").json(&body)).await.ok()
    };
    assert_eq!(again().await, again().await);
}

#[tokio::test]
async fn a_guest_takes_whole_slots_within_limits_and_sees_only_its_own() {
    let node = shop(json!({ "per_guest": 1, "notice": "48h", "horizon": "10d" })).await;
    let (guest, other) = (node.root.key_of("guest").await, node.root.key_of("guest").await);
    for start in [format!("{}T09:00", day(1)), format!("{}T09:00", day(12)), format!("{}T09:30", day(5))] {
        guest.book(&start, json!({})).await.refused(422, "invalid_request");
    }
    guest.book(&format!("{}T09:00", day(5)), json!({ "room": VAULT })).await.refused(404, "not_found");
    let booking = guest.book(&format!("{}T09:00", day(5)), json!({ "name": "Ann" })).await.ok();
    guest.book(&format!("{}T10:00", day(5)), json!({})).await.refused(409, "too_many_bookings");
    let path = format!("/v1/bookings/{}", text(&booking["id"]));
    other.delete(&path).await.refused(404, "not_found");
    assert_eq!(other.column(&format!("/v1/bookings?room={DESK}"), "id").await, [""; 0]);
    assert_eq!(other.heard("booking.*", &["type"]).await, [""; 0]);
    guest.post("/v1/calendar-feeds", json!({ "room": DESK })).await.refused(403, "forbidden");
    assert_eq!(guest.column("/v1/bookings", "name").await, ["Ann"]);
}

#[tokio::test]
async fn an_agent_books_moves_and_cancels_for_its_person_alone() {
    let node = shop(json!({})).await;
    let (guest, other, date) = (node.root.key_of("guest").await, node.root.key_of("guest").await, day(5));
    let slots =
        guest.has_agent_call("calendar__slots", json!({ "resource": "stand", "from": format!("{date}T11:00") })).await;
    assert!(slots.lines().next().unwrap().contains(&format!("{date}T11:00-0")), "{slots}");
    let wish = json!({ "resource": "stand", "start": format!("{date}T11:00"), "note": "brakes" });
    assert!(guest.has_agent_call("calendar__book", wish.clone()).await.starts_with("Booked: stand"));
    assert!(other.has_agent_call("calendar__book", wish.clone()).await.contains("is booked for some of that time"));
    let id = guest.column("/v1/bookings", "id").await.remove(0);
    assert!(guest.has_agent_call("calendar__list", json!({})).await.contains(&id));
    assert_eq!(other.has_agent_call("calendar__list", json!({})).await, "There are none.");
    assert!(other.has_agent_call("calendar__cancel", json!({ "id": id })).await.contains("there is no booking"));
    assert!(
        guest
            .has_agent_call("calendar__move", json!({ "id": id, "start": format!("{date}T08:00") }))
            .await
            .starts_with("Moved")
    );
    assert_eq!(guest.has_agent_call("calendar__cancel", json!({ "id": id })).await, "Cancelled.");

    node.root
        .chat(json!({ "room": DESK, "message": script(json!([[["calendar__book", wish]]])), "rehearsal": {} }))
        .await
        .ok();
    assert_eq!(node.root.column("/v1/bookings", "id").await, [""; 0]);
}

#[tokio::test]
async fn a_feed_shows_what_its_maker_may_see_until_that_key_is_revoked() {
    let node = shop(json!({ "shared": false })).await;
    node.root.book("2040-05-01T09:00", json!({ "name": "Ann" })).await.ok();
    node.root.book("2040-05-01T09:00", json!({ "name": "Spy", "room": VAULT })).await.ok();
    let member = node.root.key_of("member").await;
    let feed = member.post("/v1/calendar-feeds", json!({ "room": "acme" })).await.ok();
    let stranger = node.root.with_key("none");
    let lines = stranger.request(Method::GET, text(&feed["path"])).send().await.unwrap().text().await.unwrap();
    assert!(
        lines.contains("DTSTART:20400501T130000Z\r\n") && lines.contains("stand: Ann") && !lines.contains("Spy"),
        "{lines}"
    );
    stranger.get(&format!("/calendars/{}_0.ics", text(&feed["id"]))).await.refused(404, "not_found");
    assert_eq!(member.get("/v1/calendar-feeds").await.ok()["items"][0].get("path"), None);
    node.root.delete(&format!("/v1/keys/{}", text(&feed["made_by"]))).await.ok();
    stranger.get(text(&feed["path"])).await.refused(404, "not_found");
}

#[tokio::test]
async fn a_branchs_one_stand_is_booked_once_through_any_of_its_rooms_and_under_any_spelling() {
    let (node, lobby) = (shop(json!({})).await, json!({ "room": "acme/west/lobby" }));
    node.root.book("2040-05-01T09:00", lobby.clone()).await.ok();
    node.root.book("2040-05-01T09:00", json!({})).await.refused(409, "slot_taken");
    assert_eq!(node.root.column(&format!("/v1/bookings?room={DESK}"), "room").await, ["acme/west/lobby"]);
    node.edit(|file| file["communities"][0]["rooms"][0]["modules"] = json!({ "calendar": { "resources": ["Stand"] } }))
        .await;
    node.root.book("2040-05-01T09:00", json!({})).await.refused(409, "slot_taken");
    node.root.book("2040-05-01T10:00", json!({})).await.ok();
    node.root.book("2040-05-01T10:00", lobby).await.refused(409, "slot_taken");

    let mut file = node.root.get("/v1/networks/acme").await.ok();
    file["modules"]["calendar"]["resources"] = json!(["rack"]);
    let warnings = node.root.apply(&file, "?dry_run").await.ok()["warnings"].to_string();
    assert!(warnings.contains("`stand` of acme/west/lobby goes") && !warnings.contains(DESK), "{warnings}");
    let mut file = node.root.get("/v1/networks/acme").await.ok();
    node.root.book("2040-05-03T09:00", json!({ "room": VAULT })).await.ok();
    file["communities"][0]["rooms"].as_array_mut().unwrap().retain(|room| room["id"] != "vault");
    let warnings = node.root.apply(&file, "?dry_run").await.ok()["warnings"].to_string();
    assert!(warnings.contains("still hold the shared `stand`"), "{warnings}");
    let area = json!({ "circle": { "lon": 10.5, "lat": 50.5, "radius_m": 9 } });
    node.root.post("/v1/rooms", json!({ "path": "acme/west/fair", "ttl": "1h", "area": area })).await.ok();
    let late = node.root.book("2040-05-02T09:00", json!({ "room": "acme/west/fair" })).await;
    assert!(late.refused(422, "invalid_request").contains("only until"));
    assert_eq!(node.root.column("/v1/slots?room=acme/west/fair", "end").await, [""; 0]);
}

#[tokio::test]
async fn in_a_guests_conversation_a_members_turn_has_the_guests_bookings_and_no_others() {
    let node = shop(json!({})).await;
    node.root.book(&format!("{}T09:00", day(5)), json!({ "name": "Ann" })).await.ok();
    let (guest, member) = (node.root.key_of("guest").await, node.root.key_of("member").await);
    let conversation = guest.chat(json!({ "room": DESK, "message": "hi" })).await.ok()["conversation_id"].clone();
    let call = async |tool: &str, arguments: Value| {
        let message = script(json!([[[tool, arguments]]]));
        member.chat(json!({ "conversation_id": conversation, "message": message })).await.ok()["reply"].to_string()
    };
    assert!(call("calendar__list", json!({})).await.contains("There are none."));
    call("calendar__book", json!({ "resource": "stand", "start": format!("{}T10:00", day(5)), "name": "Bo" })).await;
    assert_eq!(guest.column("/v1/bookings", "name").await, ["Bo"]);
}
