//! A workflow that is killed anywhere comes to the same end, whether it finishes or is undone.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use serde_json::json;

use super::durability::see_through;
use super::*;

const FLOW: &str = "
workflows:
  flow:
    capabilities: [look, ship, pay, refund]
    steps:
      - {id: hold, tool: ship, args: {item: '{{ item }}'}, for_each: [1, 2], undo: {tool: ship}}
      - {id: glance, tool: look}
      - {id: nap, sleep: 20ms, after: hold}
      - {id: ok, approval: true, after: hold}
      - {id: pay, tool: pay, after: [ok, nap], undo: {tool: refund}}
      - {id: tell, agent: assistant, prompt: 'paid {{ steps.hold | length }}', after: [pay, glance]}
      - {id: last, tool: look, args: {x: '{{ input.x }}'}, after: tell}
";

/// Returns how many calls were in doubt; none if the `at`th moment never came.
async fn run_killed(at: usize, fails: bool) -> Option<usize> {
    let mut node = Node::with_file(&format!("{FILE}{FLOW}"), Limits::default()).await;
    let context = Arc::clone(&node.tree.context);
    context.fuse.at.store(at, Ordering::SeqCst);
    let brief = node.layout.brief("flow", if fails { json!({}) } else { json!({ "x": 1 }) }).unwrap();
    let task = NewTask::new(RunId::new(node.layout.id(), now(), random()), node.origin("west/desk", None), brief);
    let id = task.id;
    node.replica.write(Command::CreateTask { task, once: None }).await.unwrap();
    tokio::select! {
        biased;
        () = context.fuse.blown.notified() => {}
        _ = see_through(&node, id) => return None,
    }
    node.crash().await;
    let doubts = see_through(&node, id).await;

    let (view, calls) = (node.replica.view(), node.script.0.calls.lock().clone());
    match view.ending(&view.run(id).unwrap().unwrap()).unwrap().unwrap() {
        Ending::Done { result } if !fails => assert_eq!(result["tell"], "paid 2", "killed at {at}"),
        Ending::Failed { reason, .. } if fails => assert_eq!(reason, "its step `last` could not begin"),
        other => panic!("killed at {at}: {other:?}"),
    }
    let keys = |tool: &'static str| calls.iter().filter(move |(name, _)| name == tool).map(|(_, key)| key);
    let (once, undone) = (keys("pay").count() + keys("refund").count(), usize::from(fails));
    assert!(
        keys("pay").count() <= 1 && keys("refund").count() <= undone && once + doubts > undone,
        "killed at {at}: {calls:?}"
    );
    assert_eq!(keys("ship").collect::<BTreeSet<_>>().len(), 2 + 2 * undone, "killed at {at}: {calls:?}");
    let is_undo = |key: &String| key.contains("-100");
    let undoing: Vec<_> = calls.iter().skip_while(|(_, key)| !is_undo(key)).collect();
    assert!(
        undoing.iter().all(|(_, key)| is_undo(key)) && undoing.is_sorted_by_key(|(tool, _)| tool),
        "killed at {at}: {calls:?}"
    );
    assert_eq!(view.tasks(Among::Network(id.network()), None, None, Order::Ascending).count(), 2, "killed at {at}");
    Some(doubts)
}

#[tokio::test]
async fn a_workflow_killed_before_and_after_every_commit_ends_the_same() {
    for fails in [false, true] {
        let mut doubts = Vec::new();
        while let Some(in_doubt) = run_killed(doubts.len() + 1, fails).await {
            doubts.push(in_doubt);
        }
        let asked: usize = doubts.iter().sum();
        println!("with undo: {fails}; killed at {} moments, of which {asked} left a call in doubt", doubts.len());
        assert!(doubts.len() >= 16 && asked >= 1, "{doubts:?}");
    }
}
