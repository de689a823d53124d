//! The example chain, from a customer's hello to the news of their refund.

use std::path::Path;

use serde_json::{Value, json};

use crate::model::script;
use crate::node::{Node, text};

/// The nearest of the example's branches to a point, and how many of their zones cover it.
fn nearest(branches: &Path, lon: f64, lat: f64) -> (String, usize) {
    let distance_m = |row: &csv::StringRecord| {
        let (east, north) = (row[4].parse::<f64>().unwrap() - lon, row[5].parse::<f64>().unwrap() - lat);
        (east * lat.to_radians().cos()).hypot(north) * 111_195.0
    };
    let mut rows: Vec<_> = csv::Reader::from_path(branches).unwrap().into_records().map(Result::unwrap).collect();
    rows.sort_by(|a, b| distance_m(a).total_cmp(&distance_m(b)));
    (rows[0][0].to_owned(), rows.iter().filter(|row| distance_m(row) < 3000.0).count())
}

#[tokio::test]
async fn a_customer_reaches_the_nearest_branch_and_hears_of_a_refund_that_only_its_manager_approves() {
    let mut node = Node::bare().await;
    let (example, home) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/pharmacy"), node.home.path());
    let file = std::fs::read_to_string(example.join("network.yaml")).unwrap();
    let world = format!("embeddings: none\nmodels: {{default: {{base_url: '{}', model: scripted}}}}\n", node.model.url);
    let file = file.replace("http://127.0.0.1:9000", &format!("{}/tools", node.model.url)) + &world;
    std::fs::write(home.join("network.yaml"), file).unwrap();
    std::fs::copy(example.join("branches.csv"), home.join("branches.csv")).unwrap();
    let applied = node.cli(&["apply", "network.yaml"]).await;
    assert!(applied.status == 0 && !applied.err.contains("warning"), "{applied:?}");

    let (lon, lat) = (-1.8785, 52.4890);
    let (branch, covering) = nearest(&example.join("branches.csv"), lon, lat);
    assert!(covering > 1 && branch != "001");
    let key = async |scope: &str, audience: Value| {
        node.root.make_key(json!({ "role": "member", "scope": scope, "audience": audience })).await.key
    };
    let own = format!("pharmacy/{branch}");
    let (backend, manager) = (key("pharmacy", json!([])).await, key(&own, json!(["manager"])).await);
    let (clerk, other_manager) = (key(&own, json!([])).await, key("pharmacy/001", json!(["manager"])).await);

    let hello = json!({ "user": "customer-7", "location": { "lon": lon, "lat": lat }, "message": "Hello" });
    let hello = node.root.with_key(&backend).chat(hello).await.ok();
    let conversation = text(&hello["conversation_id"]);
    let wish =
        format!("I want a refund. {}", script(json!([[["refund", { "order": "A-17" }]], "Your money is on its way."])));
    let turn = json!({ "user": "customer-7", "conversation_id": conversation, "message": wish });
    let turn = node.root.with_key(&backend).chat(turn).await.ok();
    assert_eq!([text(&hello["room"]), text(&turn["room"])], [format!("{own}/lobby"), format!("{own}/refunds")]);

    node.crash().await;
    let (id, as_key) = (text(&turn["tasks"][0]), |key| node.root.with_key(key));
    let task = node.root.reaches(id, "waiting").await;
    for (key, status) in [(&backend, 403), (&clerk, 403), (&other_manager, 404)] {
        assert_eq!(as_key(key).decide(&task, "approve", None).await.status, status);
    }
    assert!(node.model.ran().is_empty());
    let manager = as_key(&manager);
    let (first, second) = tokio::join!(manager.decide(&task, "approve", None), manager.decide(&task, "approve", None));
    assert_eq!(first.status + second.status, 200 + 409);
    node.root.reaches(id, "done").await;

    let [refund] = &node.model.seen().effects[..] else { panic!("{:?}", node.model.ran()) };
    assert_eq!((&*refund.body, refund.header("wardroom-user")), (r#"{"order":"A-17"}"#, "customer-7"));
    let feed = as_key(&backend).get("/v1/networks/pharmacy/events?type=message.created&user=customer-7").await.ok();
    let told = feed["items"].as_array().unwrap().last().unwrap();
    assert_eq!([&told["conversation_id"], &told["message"]["task_id"]], [conversation, id]);
    assert_eq!([&told["message"]["content"], &told["message"]["outcome"]], ["Your money is on its way.", "done"]);
    let to_pass_on = feed["items"].as_array().unwrap().iter().filter(|it| !it["message"]["outcome"].is_null());
    assert_eq!(to_pass_on.count(), 1);
    assert_eq!(as_key(&backend).said(conversation).await.last().unwrap(), "Your money is on its way.");
}
