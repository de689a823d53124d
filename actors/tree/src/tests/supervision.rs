//! What a failure costs, and what is refused before it is sent.

use super::*;
use crate::supervisor::back_off;

#[tokio::test]
async fn a_panic_in_a_run_costs_only_that_turn() {
    let node = Node::start(Limits::default()).await;
    let bystander = node.send("west/desk", None, "hang").begun().await;
    let doomed = node.send("west/desk", None, "panic").begun().await;
    let (turn, next) = (doomed.turn.clone(), node.send("west/desk", Some(&doomed.turn), "next"));
    assert_eq!((doomed.end().await, next.end().await), (None, Some(Ok("next".into()))));
    assert_eq!((node.state(turn.run), node.state(bystander.turn.run)), (RunState::Interrupted, RunState::Running));
    assert_eq!(node.epoch("west/desk"), 1);
}

#[tokio::test]
async fn a_panic_restarts_what_lies_below_it_and_nothing_else() {
    for (level, hit) in
        [(Level::Room, [true, false, false]), (Level::Community, [true, true, false]), (Level::Network, [true; 3])]
    {
        let node = Node::start(Limits::default()).await;
        let paths = ["west/desk", "west/yard", "east/desk"];
        let mut turns = Vec::new();
        for path in paths {
            turns.push(node.send(path, None, "hang").begun().await);
        }
        node.panic(level, "west/desk");
        let interrupted = || turns.iter().map(|sent| node.state(sent.turn.run) == RunState::Interrupted).eq(hit);
        until("the restarted rooms end their turns", interrupted).await;
        assert_eq!(paths.map(|path| node.epoch(path) == 2), hit, "{level:?}");
        let lost = turns.remove(0);
        let next = node.send("west/desk", Some(&lost.turn), "again");
        assert_eq!((lost.end().await, next.end().await), (None, Some(Ok("again".into()))));
    }
}

#[tokio::test]
async fn a_room_that_keeps_failing_keeps_coming_back() {
    let node = Node::start(Limits::default()).await;
    node.send("west/desk", None, "hi").end().await.unwrap().unwrap();
    for epoch in 2..=4 {
        node.panic(Level::Room, "west/desk");
        until("the room restarts", || node.epoch("west/desk") == epoch).await;
    }
    assert_eq!(node.send("west/desk", None, "hi").end().await, Some(Ok("hi".into())));
}

#[test]
fn the_pause_before_a_restart_doubles_up_to_a_limit() {
    assert_eq!([1, 2, 3, 7, u32::MAX].map(|failures| back_off(failures).as_millis()), [100, 200, 400, 5000, 5000]);
}

#[tokio::test]
async fn a_caller_that_leaves_frees_the_conversation() {
    let node = Node::start(Limits::default()).await;
    let Sent { turn, events } = node.send("west/desk", None, "hang").begun().await;
    let next = node.send("west/desk", Some(&turn), "next");
    drop(events);
    assert_eq!((next.end().await, node.state(turn.run)), (Some(Ok("next".into())), RunState::Interrupted));
}

#[tokio::test]
async fn a_new_tree_settles_the_turns_that_the_last_one_left() {
    let mut node = Node::start(Limits::default()).await;
    let left = node.send("west/desk", None, "hang").begun().await;
    node.crash().await;
    until("the turn is ended", || node.state(left.turn.run) == RunState::Interrupted).await;
}

#[tokio::test]
async fn idle_actors_stop_and_no_turn_is_lost_to_that() {
    let node = Node::start(Limits { room_idle: Duration::ZERO, ..Limits::default() }).await;
    for pause in 0..40 {
        assert_eq!(node.send("west/desk", None, "hi").end().await, Some(Ok("hi".into())));
        tokio::time::sleep(Duration::from_micros(pause * 100)).await;
    }
    until("the tree is bare", || node.tree.root.get_children().is_empty()).await;
}

#[tokio::test]
async fn turns_beyond_each_limit_are_refused_at_once() {
    let node = Node::start(Limits { node_turns: 4, room_turns: 3, conversation_turns: 1, ..Limits::default() }).await;
    let first = node.send("west/desk", None, "hang").begun().await;
    let _queued = node.send("west/desk", Some(&first.turn), "hi");
    assert_eq!(node.send("west/desk", Some(&first.turn), "hi").end().await, Some(Err(TurnError::ConversationBusy)));
    let _third = node.send("west/desk", None, "hang").begun().await;
    assert_eq!(node.send("west/desk", None, "hi").end().await, Some(Err(TurnError::Overloaded("room"))));
    let _fourth = node.send("west/yard", None, "hang").begun().await;
    assert_eq!(node.try_send("east/desk", None, "hi").err(), Some(TurnError::Overloaded("node")));
}

#[tokio::test]
async fn a_task_whose_agent_panics_once_is_tried_again() {
    let node = Node::start(Limits::default()).await;
    let id = node.add("west/desk", "panic once").await;
    assert_eq!(node.settled(id).await, RunState::Done);
    assert_eq!(node.epoch("west/desk"), 1);
}

#[tokio::test]
async fn a_reply_too_large_to_store_ends_its_run() {
    let node = Node::start(Limits::default()).await;
    assert_eq!(node.settled(node.add("west/desk", "flood").await).await, RunState::Failed);
    let flooded = node.send("west/desk", None, "flood");
    let next = node.send("west/desk", Some(&flooded.turn), "next");
    assert!(matches!(flooded.end().await, Some(Err(TurnError::Replica(_)))));
    assert_eq!(next.end().await, Some(Ok("next".into())));
}
