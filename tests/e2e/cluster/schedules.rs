//! Schedules, through failovers.

use super::*;

impl Api {
    /// The seconds that a schedule's tasks stand for, in the order that they were made.
    async fn firings(&self, schedule: &str) -> Vec<i64> {
        let tasks = self.get(&format!("/v1/tasks?schedule={schedule}&limit=1000")).await.ok();
        let second = |task: &Value| text(&task["scheduled_for"]).parse::<jiff::Timestamp>().unwrap().as_second();
        tasks["items"].as_array().unwrap().iter().map(second).collect()
    }

    async fn fires(&self, schedule: &str, more: usize) {
        let before = self.firings(schedule).await.len();
        until("it fires", async || (self.firings(schedule).await.len() >= before + more).then_some(())).await;
    }
}

#[tokio::test]
async fn a_schedule_of_every_second_has_no_gap_and_no_double_through_three_leader_changes() {
    let mut cluster = Cluster::three().await;
    cluster.join("door", "gateway", "a").await;
    let (mut file, api) = (cluster.file(), cluster.api("door"));
    file["schedules"] = json!({ "tick": { "cron": "* * * * * *", "room": "west/desk", "goal": "tick" } });
    api.apply(&file, "").await.ok();
    for signal in ["KILL", "STOP", "KILL"] {
        api.fires("tick", 1).await;
        let leader = api.leader().await;
        cluster.signal(&leader, signal).await;
        api.fires("tick", 3).await;
        assert_ne!(api.leader().await, leader);
        if signal == "STOP" {
            cluster.signal(&leader, "CONT").await;
        } else {
            cluster.exit_status(&leader).await;
            cluster.restart(&leader);
        }
        cluster.ready(&leader).await;
        // A file that leaves the schedule as it is must not disturb it either.
        file["name"] = format!("after {leader} at {}", jiff::Timestamp::now()).into();
        api.apply(&file, "").await.ok();
    }
    api.fires("tick", 2).await;
    api.apply(&cluster.file(), "").await.ok();
    let firings = api.firings("tick").await;
    println!("{} firings", firings.len());
    assert!(firings.windows(2).all(|pair| pair[1] == pair[0] + 1), "{firings:?}");
    let done =
        async || api.get("/v1/tasks?schedule=tick&state=done&limit=1000").await.ok()["items"].as_array().unwrap().len();
    until("all are done", async || (done().await == firings.len()).then_some(())).await;
}

#[tokio::test]
async fn a_schedule_can_skip_while_its_last_task_is_unfinished_and_needs_an_unbound_key() {
    let node = crate::node::Node::start().await;
    let schedule = json!({ "cron": "* * * * * *", "room": "desk", "goal": "hold on", "overlap": "skip" });
    let mut file = node.file();
    file["communities"][0]["timezone"] = "Asia/Tokyo".into();
    file["communities"][0]["schedules"] = json!({ "slow": schedule, "daily": { "cron": "0 9 * * *", "goal": "open" } });
    let capped = node.root.make_key(json!({ "role": "admin", "scope": "acme", "capabilities": [] })).await;
    assert!(capped.apply(&file, "").await.refused(403, "forbidden").contains("`schedules`"));
    let admin = node.root.make_key(json!({ "role": "admin", "scope": "acme" })).await;
    admin.apply(&file, "").await.ok();
    let listed = async || node.root.get("/v1/networks/acme/schedules").await.ok()["items"].take();
    until("it skips", async || (listed().await[1]["overlapped"].as_u64() >= Some(2)).then_some(())).await;
    assert_eq!(node.root.firings("slow").await.len(), 1);
    node.model.release();
    node.root.fires("slow", 1).await;
    let daily = listed().await[0].take();
    assert!(daily["room"] == "acme/west/lobby" && text(&daily["next_at"]).ends_with("T00:00:00.000Z"), "{daily}");
    assert!(node.cli(&["schedules"]).await.out.contains("Asia/Tokyo"));
}
