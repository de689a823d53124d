//! One room's backlog starves neither another room nor a chat.

use super::*;

/// Fills the west desk, then lets model calls end one at a time. Returns how many began before the east desk's did.
async fn calls_before_the_other_room(node: &Node, backlog: usize, running: usize) -> usize {
    let asked = || node.script.0.asked.lock().clone();
    for _ in 0..backlog / 500 {
        futures::future::join_all((0..500).map(|_| node.add("west/desk", "paced west"))).await;
    }
    until("the backlog takes all that it may", || asked().len() == running).await;
    assert_eq!(node.send("west/desk", None, "hi").end().await, Some(Ok("hi".into())));

    node.add("east/desk", "paced east").await;
    let east = node.layout.room_id(room(&node.layout, "east/desk"));
    until("the other room starts", || node.replica.view().placement(east).unwrap().is_some()).await;
    // A turn goes through the room's mailbox, so by its end the room has asked for its place.
    node.send("east/desk", None, "hi").end().await.unwrap().unwrap();
    let before = asked().len();
    while !asked().contains(&"paced east".to_owned()) {
        let seen = asked().len();
        node.script.0.pace.add_permits(1);
        until("the next call begins", || asked().len() > seen).await;
    }
    asked().len() - before
}

#[tokio::test]
async fn ten_thousand_cards_take_turns_with_another_room_for_the_nodes_slots() {
    let node = Node::start(Limits { node_tasks: 2, ..Limits::default() }).await;
    assert!(calls_before_the_other_room(&node, 10_000, 2).await <= 3);
}

#[tokio::test]
async fn rooms_take_turns_at_a_busy_model() {
    let node = Node::with_file(&FILE.replace("model: m,", "model: m, concurrency: 2,"), Limits::default()).await;
    assert!(calls_before_the_other_room(&node, 500, 1).await <= 3);
}
