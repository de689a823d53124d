use super::*;
use crate::live::fix;

async fn with_rules(rules: Value) -> Node {
    with_modules(json!({ "campaigns": merged(json!({ "approval": false }), rules) }), json!({})).await
}

/// Hours that hold the present in UTC, wherever in the day that is.
fn about_now() -> String {
    let hour = jiff::Timestamp::now().as_second() / 3600;
    format!("{:02}:00-{:02}:00", (hour + 23) % 24, (hour + 2) % 24)
}

impl Api {
    async fn subscribe(&self, user: &str, place: Value) -> Reply {
        self.post("/v1/subscriptions", merged(json!({ "user": user }), place)).await
    }

    /// Writes a campaign to the network, and returns its route.
    async fn campaign(&self, title: &str, more: Value) -> String {
        let made =
            self.post("/v1/campaigns", merged(json!({ "room": "acme", "title": title, "text": "Words." }), more)).await;
        format!("/v1/campaigns/{}", text(&made.ok()["id"]))
    }

    /// Its counts that are not zero, once it is done.
    async fn outcome(&self, campaign: &str) -> Value {
        let done =
            until("it is done", async || Some(self.get(campaign).await.ok()).filter(|it| it["state"] == "done")).await;
        done["counts"].as_object().unwrap().clone().into_iter().filter(|(_, count)| *count != 0).collect()
    }

    async fn inbox(&self, user: &str) -> Vec<String> {
        self.column(&format!("/v1/inbox?user={user}"), "title").await
    }
}

#[tokio::test]
async fn a_campaign_reaches_its_rooms_or_its_area_once_each_and_nobody_who_opted_out_or_is_capped() {
    let node = with_rules(json!({ "cap": { "messages": 2, "per": "1d" } })).await;
    let (member, at) =
        (node.root.key_of("member").await, |lon: f64| json!({ "location": { "lon": lon, "lat": 50.5 } }));
    for (user, place) in
        [("ann", at(11.5)), ("ann", at(10.5)), ("bo", at(10.9)), ("cy", at(10.5)), ("di", json!({ "room": VAULT }))]
    {
        node.root.subscribe(user, place).await.ok();
    }
    member.post("/v1/opt-outs", json!({ "user": "cy" })).await.ok();
    member.subscribe("cy", at(10.5)).await.refused(409, "opted_out");
    let reach = member.post("/v1/campaign-previews", json!({ "room": "acme", "title": "a", "text": "b" })).await.ok();
    assert_eq!(reach, json!({ "recipients": 2, "quiet": 0, "capped": 0, "opted_out": 1 }));

    let all = member.campaign("all", json!({})).await;
    assert_eq!(member.outcome(&all).await, json!({ "sent": 2, "opted_out": 1 }));
    let area = json!({ "area": { "circle": { "lon": 10.5, "lat": 50.5, "radius_m": 500 } } });
    assert_eq!(member.outcome(&member.campaign("near", area).await).await, json!({ "sent": 1, "opted_out": 1 }));
    member.subscribe("cy", json!({ "room": FAR_DESK, "rejoin": true })).await.ok();
    let far = member.campaign("far", json!({ "room": "acme/western" })).await;
    assert_eq!(member.outcome(&far).await, json!({ "sent": 1, "capped": 1 }));
    for (user, titles) in [("ann", &["near", "all"][..]), ("bo", &["all"]), ("cy", &["far"]), ("di", &[])] {
        assert_eq!(node.root.inbox(user).await, titles, "{user}");
    }
    until("they are counted", async || node.root.metric("campaign_messages").await.filter(|&all| all == 7.0)).await;
    for (outcome, count) in [("sent", 4.0), ("opted_out", 2.0), ("capped", 1.0)] {
        assert_eq!(node.root.metric(&format!("campaign_messages_total{{outcome=\"{outcome}\"}}")).await, Some(count));
    }
    let read = format!("/v1/inbox/{}/read", member.column("/v1/inbox?user=bo", "id").await[0]);
    member.post(&read, json!({ "user": "ann" })).await.refused(404, "not_found");
    for _ in 0..2 {
        member.post(&read, json!({ "user": "bo" })).await.ok();
    }
    assert_eq!(member.outcome(&all).await["read"], 1);
    assert_eq!(member.get("/v1/subscriptions").await.ok()["items"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn nothing_goes_out_until_another_key_of_the_right_audience_approves() {
    let node = with_rules(json!({ "approval": { "by": ["manager"] } })).await;
    let manager = json!({ "role": "member", "scope": "acme", "audience": ["manager"] });
    let (author, guest) = (node.root.make_key(manager.clone()).await, node.root.key_of("guest").await);
    assert_eq!(guest.has_agent_call("campaigns__subscribe", json!({})).await, "Subscribed.");
    guest.post("/v1/campaigns", json!({ "room": DESK, "title": "a", "text": "b" })).await.refused(403, "forbidden");
    let (first, second) = (author.campaign("first", json!({})).await, author.campaign("second", json!({})).await);
    for key in [author.clone(), author.make_key(manager.clone()).await, node.root.key_of("member").await] {
        key.post(&format!("{first}/approve"), json!({})).await.refused(403, "forbidden");
    }
    guest.get(&first).await.refused(404, "not_found");
    let approver = node.root.make_key(manager).await;
    assert_eq!(approver.get(&format!("{first}/reach")).await.ok()["recipients"], 1);
    approver.post(&format!("{first}/cancel"), json!({})).await.ok();
    approver.post(&format!("{first}/approve"), json!({})).await.refused(409, "wrong_state");
    approver.post(&format!("{second}/approve"), json!({})).await.ok();
    assert_eq!(guest.hears(1, "inbox.*,campaign.*", &["type", "title"]).await, ["inbox.message second"]);
    guest.has_agent_call("campaigns__opt_out", json!({})).await;
    assert!(guest.get("/v1/subscriptions").await.ok()["items"][0]["opted_out_at"].is_string());
}

#[tokio::test]
async fn quiet_hours_and_local_times_go_by_each_subscribers_room() {
    let node = with_rules(json!({ "quiet_hours": about_now() })).await;
    node.edit(|file| file["communities"][1]["timezone"] = "Etc/GMT+9".into()).await;
    node.root.subscribe("asleep", json!({ "room": DESK })).await.ok();
    node.root.subscribe("awake", json!({ "room": FAR_DESK })).await.ok();
    let campaign = node.root.campaign("now", json!({})).await;
    assert_eq!(node.root.hears(1, "inbox.message", &["user"]).await, ["awake"]);
    let held = node.root.get(&campaign).await.ok();
    assert_eq!(json!([held["state"], held["counts"]["held"]]), json!(["active", 1]));
    assert_eq!(node.root.post(&format!("{campaign}/cancel"), json!({})).await.ok()["counts"]["quiet"], 1);

    // That hour has passed in the one community, and has hours to go in the other.
    node.edit(|file| file["modules"]["campaigns"] = json!({ "approval": false })).await;
    let hour = (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(1)).strftime("%FT%H:00").to_string();
    let local = node.root.campaign("local", json!({ "at": hour })).await;
    assert_eq!(node.root.hears(2, "inbox.message", &["user"]).await, ["awake", "asleep"]);
    let next: jiff::Timestamp = text(&node.root.get(&local).await.ok()["next_at"]).parse().unwrap();
    assert_eq!(next, format!("{hour}-09:00").parse().unwrap());
    let brief = json!({ "room": "acme", "title": "a", "text": "b", "at": hour, "until": "2h" });
    assert!(node.root.post("/v1/campaigns", brief).await.refused(422, "invalid_request").contains("Etc/GMT+9"));
    let late = json!({ "room": DESK, "title": "a", "text": "b", "at": hour });
    assert!(node.root.post("/v1/campaigns", late).await.refused(422, "invalid_request").contains("has passed"));
}

#[tokio::test]
async fn a_cron_line_sends_again_and_the_modules_switch_pauses_it() {
    let node = with_rules(json!({})).await;
    node.root.subscribe("ann", json!({ "room": DESK })).await.ok();
    node.root.campaign("tick", json!({ "cron": "* * * * * *" })).await;
    let later = node.root.campaign("later", json!({ "at": "1h", "room": DESK })).await;
    node.root.hears(2, "inbox.message", &["user"]).await;
    node.edit(|file| file["modules"]["campaigns"] = false.into()).await;
    node.root.get(&later).await.refused(404, "module_off");
    assert_eq!(node.root.inbox("ann").await, [""; 0]);
    node.root.post("/v1/opt-outs", json!({ "user": "ann", "room": "acme/west" })).await.ok();
    node.edit(|file| file["modules"]["campaigns"] = true.into()).await;
    let before = node.root.inbox("ann").await.len();
    node.root.subscribe("bo", json!({ "room": DESK })).await.ok();
    until("it goes on", async || node.root.inbox("bo").await.pop()).await;
    assert_eq!(node.root.inbox("ann").await, vec!["tick"; before]);
}

#[tokio::test]
async fn someone_who_enters_is_sent_a_signed_webhook_once() {
    let node = Node::launch(&[], &[("WARDROOM_SECRET_HOOK", "hush")]).await;
    node.equip(json!({ "modules": { "campaigns": { "approval": false } } }), json!({})).await;
    let wish =
        json!({ "room": FAR_DESK, "title": "Welcome", "text": "Words.", "on_entering": true, "channel": "webhook" });
    assert!(node.root.post("/v1/campaigns", wish.clone()).await.refused(422, "invalid_request").contains("no webhook"));
    let hook = json!({ "url": format!("{}/tools/flaky", node.model.url), "secret": { "secret": "HOOK" }, "events": ["campaign.message", "agent.*"] });
    node.edit(|file| file["webhooks"] = json!({ "push": hook })).await;
    let guest = node.root.key_of("guest").await;
    guest.post("/v1/subscriptions", json!({ "room": FAR_DESK, "entity": "a" })).await.refused(403, "forbidden");
    for (user, entity) in [("ann", "a"), ("bo", "b")] {
        node.root.subscribe(user, json!({ "room": FAR_DESK, "entity": entity })).await.ok();
    }
    let campaign = node.root.campaign("Welcome", wish).await;
    node.root
        .walk([fix("b", 10.5, 0), fix("x", 11.5, 0), fix("a", 11.5, 0), fix("a", 10.5, 1), fix("a", 11.5, 2)])
        .await;
    node.model.until(|seen| !seen.effects.is_empty()).await;
    assert_eq!(node.root.get(&campaign).await.ok()["delivering"], true);
    node.model.release();
    node.root.walk([fix("a", 10.5, 3), fix("a", 11.5, 4), fix("b", 11.5, 5)]).await;
    node.model.until(|seen| seen.effects.iter().any(|it| it.body.contains(r#""user":"bo""#))).await;
    let effects = node.model.seen().effects;
    let mut ids: Vec<_> = effects.iter().map(|it| it.header("webhook-id")).collect();
    ids.dedup();
    assert!(
        ids.len() == 2 && effects.len() > 2 && effects[0].header("webhook-signature").starts_with("v1,"),
        "{ids:?}"
    );
    let body: Value = serde_json::from_str(&effects[0].body).unwrap();
    assert_eq!([&body["user"], &body["title"], &body["text"]], ["ann", "Welcome", "Words."]);
    assert_eq!(node.root.inbox("ann").await, [""; 0]);
    node.edit(|file| file["webhooks"] = json!({})).await;
    assert_eq!(node.root.get(&campaign).await.ok()["paused"], true);
}

#[tokio::test]
async fn a_branch_has_only_its_own_part_of_a_subscriber_and_leaving_a_room_sticks() {
    let node = with_rules(json!({})).await;
    let backend = node.root.make_key(json!({ "role": "member", "scope": "acme/west", "audience": ["staff"] })).await;
    let far = node.root.make_key(json!({ "role": "member", "scope": FAR_DESK })).await;
    backend
        .subscribe("cy", json!({ "room": VAULT, "location": { "lon": 10.5, "lat": 50.5 }, "entity": "a" }))
        .await
        .ok();
    let seen = far.subscribe("cy", json!({ "room": FAR_DESK, "entity": "b" })).await.ok();
    assert_eq!(json!([seen["rooms"], seen["location"], seen["entity"]]), json!([[FAR_DESK], null, "b"]));
    assert_eq!(backend.column("/v1/subscriptions", "entity").await, ["a"]);
    far.post("/v1/opt-outs", json!({ "room": FAR_DESK, "user": "cy" })).await.ok();
    far.subscribe("cy", json!({ "room": FAR_DESK })).await.refused(409, "opted_out");

    node.root.delete(&format!("/v1/keys/{}", text(&backend.get("/v1/me").await.ok()["id"]))).await.ok();
    assert_eq!(node.root.outcome(&node.root.campaign("all", json!({})).await).await, json!({ "sent": 1 }));
    assert_eq!(far.outcome(&far.campaign("far", json!({ "room": FAR_DESK })).await).await, json!({ "opted_out": 1 }));
}

#[tokio::test]
async fn a_night_holds_one_message_of_a_campaign_which_ends_with_its_authors_key() {
    let node = with_rules(json!({ "quiet_hours": about_now() })).await;
    let author = node.root.key_of("member").await;
    author.subscribe("ann", json!({ "room": DESK })).await.ok();
    let campaign = author.campaign("tick", json!({ "cron": "* * * * * *" })).await;
    let shown = async || node.root.get(&campaign).await.ok();
    let twice = until("it has fired again", async || Some(shown().await).filter(|it| it["counts"]["quiet"] != 0)).await;
    assert_eq!(twice["counts"]["held"], 1);
    node.root.delete(&format!("/v1/keys/{}", text(&twice["created_by"]))).await.ok();
    until("it is cancelled", async || Some(shown().await).filter(|it| it["state"] == "cancelled")).await;
}

#[tokio::test]
async fn opting_out_of_a_place_holds_for_rooms_there_that_were_never_subscribed_to() {
    let node = with_rules(json!({})).await;
    for (user, place) in [("ann", DESK), ("bo", "acme/west"), ("cy", "acme")] {
        node.root.post("/v1/opt-outs", json!({ "user": user, "room": place })).await.ok();
        node.root.subscribe(user, json!({ "room": DESK })).await.refused(409, "opted_out");
        let left = &node.root.get(&format!("/v1/subscriptions?user={user}")).await.ok()["items"][0]["left"];
        assert_eq!(*left, json!(Vec::from_iter((place != "acme").then_some(place))));
        node.root.subscribe(user, json!({ "room": DESK, "rejoin": true })).await.ok();
        node.root.subscribe(user, json!({ "room": DESK })).await.ok();
    }
    for (user, room) in [("ann", VAULT), ("bo", FAR_DESK)] {
        node.root.subscribe(user, json!({ "room": room })).await.ok();
    }
    for (user, room) in [("bo", VAULT), ("cy", FAR_DESK)] {
        node.root.subscribe(user, json!({ "room": room })).await.refused(409, "opted_out");
    }
}

#[tokio::test]
async fn what_a_webhook_has_not_taken_is_dropped_by_cancelling_and_at_until() {
    let node = Node::launch(&[], &[("WARDROOM_SECRET_HOOK", "hush")]).await;
    let hook = json!({ "url": format!("{}/tools/flaky", node.model.url), "secret": { "secret": "HOOK" }, "events": ["campaign.message"] });
    node.equip(json!({ "modules": { "campaigns": { "approval": false } }, "webhooks": { "push": hook } }), json!({}))
        .await;
    for user in ["ann", "bo"] {
        node.root.subscribe(user, json!({ "room": DESK })).await.ok();
    }
    let send = async |title, more| {
        let campaign = node.root.campaign(title, merged(json!({ "channel": "webhook" }), more)).await;
        node.root.outcome(&campaign).await;
        campaign
    };
    let (wrong, brief, right) =
        (send("wrong", json!({})).await, send("brief", json!({ "until": "3s" })).await, send("right", json!({})).await);
    let cancel = async |campaign| node.root.post(&format!("{campaign}/cancel"), json!({})).await.ok()["state"].clone();
    let has_stopped = async |campaign| (node.root.get(campaign).await.ok()["delivering"] == false).then_some(());
    assert_eq!(cancel(&wrong).await, "cancelled");
    until("its time is up", async || has_stopped(&brief).await).await;
    node.model.until(|seen| seen.effects.last().is_some_and(|it| it.body.contains("right"))).await;
    node.model.release();
    until("the rest are delivered", async || has_stopped(&right).await).await;
    let effects = node.model.seen().effects;
    let mut ids: Vec<_> =
        effects.iter().filter(|it| !it.body.contains("right")).map(|it| it.header("webhook-id")).collect();
    ids.dedup();
    assert!(ids.len() <= 2, "only the first of each can have been tried, and refused: {ids:?}");
    assert_eq!(cancel(&right).await, "done");
}
