//! A run that is killed anywhere comes to the same end.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::*;

/// Every kind of step: calls of each effect, an approval, a long result, built-in tools and a delegate.
fn errand() -> String {
    let child = json!({ "tasks": [{ "key": "a", "goal": "child" }] });
    json!([
        [["look", {}], ["pay", {}], ["ship", {}]],
        [["refund", {}], ["look", { "words": 5000 }]],
        [["create_tasks", child], ["delegate", { "agent": "helper", "goal": "help" }], ["save_artifact", { "name": "a", "content": "b" }]],
    ])
    .to_string()
}

/// Plays the people: approves, and says that a call in doubt went through. Returns how many were in doubt.
pub(super) async fn see_through(node: &Node, id: RunId) -> usize {
    let mut doubts = 0;
    while node.settled(id).await == RunState::Waiting {
        let view = node.replica.view();
        let Some((wait, ask)) = view.waits(&view.run(id).unwrap().unwrap()).unwrap().pop() else { continue };
        let action = match ask {
            Ask::Approval { .. } | Ask::Consent { .. } => Action::Approve,
            Ask::UnknownOutcome { .. } => Action::Answer,
            other => panic!("nothing else should need a person: {other:?}"),
        };
        doubts += usize::from(action == Action::Answer);
        let decision = Decision {
            wait,
            action,
            text: Some("it did".into()),
            by: Decider { key: KeyId::ROOT, user: None, agent: None },
        };
        // A decision that was sent just before the kill may land first.
        let decided = node.replica.write(Command::Decide { id, decision, once: None }).await;
        assert!(decided.is_ok() || decided == Err(Refusal::Decided.into()), "{decided:?}");
    }
    doubts
}

/// Runs the errand, killing the tree at the `at`th moment. Returns how many calls were in doubt; none if it never came.
async fn run_killed(at: usize, as_turn: bool) -> Option<usize> {
    let mut node = Node::start(Limits::default()).await;
    let context = Arc::clone(&node.tree.context);
    context.fuse.at.store(at, Ordering::SeqCst);
    let sent = match as_turn {
        true => Some(node.send("west/office", None, &errand()).begun().await),
        false => None,
    };
    let id = match &sent {
        Some(sent) => sent.turn.run,
        None => node.add("west/office", &errand()).await,
    };
    let tasks = |node: &Node| -> Vec<_> {
        node.replica
            .view()
            .tasks(Among::Network(id.network()), None, None, Order::Ascending)
            .map(|task| task.unwrap().state)
            .collect()
    };
    let finish = async |node: &Node| {
        let doubts = see_through(node, id).await;
        until("the children finish", || tasks(node).iter().all(|state| !state.is_open())).await;
        doubts
    };
    tokio::select! {
        biased;
        () = context.fuse.blown.notified() => {}
        _ = finish(&node) => return None,
    }
    node.crash().await;
    if let Some(sent) = sent {
        node.submit(sent.turn).unwrap().end().await;
    }
    let doubts = finish(&node).await;

    let (view, calls) = (node.replica.view(), node.script.0.calls.lock().clone());
    let ending = view.ending(&view.run(id).unwrap().unwrap()).unwrap();
    assert_eq!(ending, Some(Ending::Done { result: "8 results".into() }), "killed at {at}");
    assert_eq!(tasks(&node), [RunState::Done; 3], "killed at {at}");
    let keys = |tool: &str| calls.iter().filter(|(name, _)| name == tool).map(|(_, key)| key).collect::<Vec<_>>();
    let once = [keys("pay").len(), keys("refund").len()];
    assert!(once == [1, 1] || (doubts == 1 && once.iter().sum::<usize>() == 1), "killed at {at}: {calls:?}");
    assert!(
        doubts <= 1 && keys("ship").iter().all(|key| *key == keys("ship")[0]) && calls.len() <= 6,
        "killed at {at}: {calls:?}"
    );
    // The worker's four replies, and at most one that was lost before it was recorded.
    assert!(node.script.0.asked.lock().iter().filter(|said| **said == errand()).count() <= 5, "killed at {at}");

    let budget = view.spending(&place_meters(&node.layout, room(&node.layout, "west/office"), now())[0]).unwrap();
    let booked = view.usage(id.network(), &[]).map(|row| row.unwrap().1.usage.total()).sum();
    assert_eq!(budget, Spending { spent: booked, reserved: 0 }, "killed at {at}");
    Some(doubts)
}

async fn kill_everywhere(as_turn: bool) {
    let mut doubts = Vec::new();
    while let Some(in_doubt) = run_killed(doubts.len() + 1, as_turn).await {
        doubts.push(in_doubt);
    }
    println!("killed at {} moments, of which {} left a call in doubt", doubts.len(), doubts.iter().sum::<usize>());
    // Each of the two `once` calls is in doubt just after its start is committed, and just before its result is.
    assert!(doubts.len() > 40 && doubts.iter().sum::<usize>() == 4, "{doubts:?}");
}

#[tokio::test]
async fn a_task_killed_before_and_after_every_commit_ends_the_same() {
    kill_everywhere(false).await;
}

#[tokio::test]
async fn a_turn_killed_before_and_after_every_commit_ends_the_same() {
    kill_everywhere(true).await;
}

#[tokio::test]
async fn a_tasks_stored_bytes_grow_in_step_with_its_steps() {
    let node = Node::start(Limits::default()).await;
    let stored = || {
        let snapshot = node.replica.view().into_store();
        snapshot
            .range(&[], &[u8::MAX], Order::Ascending)
            .map(|pair| pair.map(|(key, value)| key.len() + value.len()).unwrap())
            .sum::<usize>()
    };
    let mut per_step = Vec::new();
    for steps in [25, 50, 100] {
        let (goal, before): (Value, _) =
            ((0..steps).map(|n| json!([["pay", { "n": n, "words": 100 }]])).collect(), stored());
        let id = node.add("west/desk", &goal.to_string()).await;
        assert_eq!(node.settled(id).await, RunState::Done);
        per_step.push((stored() - before) / steps);
    }
    println!("bytes stored for each step, at 25, 50 and 100 steps: {per_step:?}");
    assert!(per_step[2] <= per_step[1] && per_step[1] <= per_step[0] && per_step[2] < 1000, "{per_step:?}");
}
