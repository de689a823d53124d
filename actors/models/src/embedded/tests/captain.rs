use serde_json::{Value, json};

use super::driving::{reply, run, step, tool};
use crate::embedded::agent::Move;
use crate::{Message, Purpose, Request};

const BOARD: &str = r#"{"tasks": [
    {"id": "task_a", "state": "queued", "goal": "Find out the price of tea.", "outcome": null},
    {"id": "task_b", "state": "running", "goal": "Order ten chairs.", "outcome": null},
    {"id": "task_c", "state": "done", "goal": "Count the cups.", "outcome": "There are 9."}]}"#;

fn captain(message: &str) -> Request {
    let tools = ["create_tasks", "list_tasks", "update_task", "cancel_task"].map(|name| tool(name, "")).into();
    let (facts, messages) = (vec!["Tea is $2.".into()], vec![Message::User(message.into())]);
    Request { tools, facts, messages, ..Request::default() }
}

/// The goals of the cards, with " | " between them, and "+" before one that waits for those before it.
async fn goals(request: &mut Request) -> String {
    let (name, arguments) = run(request, "{}").await;
    assert_eq!(name, "create_tasks");
    let goal =
        |card: &Value| format!("{}{}", card.get("depends_on").map_or("", |_| "+"), card["goal"].as_str().unwrap());
    arguments["tasks"].as_array().unwrap().iter().map(goal).collect::<Vec<_>>().join(" | ")
}

#[tokio::test]
async fn a_wish_becomes_cards_that_stand_alone() {
    for (wish, cards) in [
        (
            "Find out what tea costs, and check how long cake keeps",
            "Find out what tea costs. | Check how long cake keeps.",
        ),
        (
            "Could you find out when we open and who bakes the bread?",
            "Find out when we open. | Find out who bakes the bread.",
        ),
        ("Hi! I'd like to know the price of tea, please.", "Find out the price of tea."),
        ("Order salt and pepper; polish the spoons", "Order salt and pepper. | Polish the spoons."),
        ("Find out when we open and close on Sundays.", "Find out when we open and close on Sundays."),
        ("Find out when and where the van stops.", "Find out when and where the van stops."),
        ("Check the oven and tell me what it needs.", "Check the oven. Tell me what it needs."),
        (
            "Count the cups, count the plates, then write a summary.",
            "Count the cups. | Count the plates. | +Write a summary.",
        ),
        (
            "My party is on Friday. Book a band and order a cake.",
            "Book a band. My party is on Friday. | Order a cake. My party is on Friday.",
        ),
        ("If the oven is cold, call the fitter.", "If the oven is cold, call the fitter."),
        ("How much is tea?", "How much is tea?"),
        ("Cancel the milk delivery.", "Cancel the milk delivery."),
        ("查一下茶多少钱", "查一下茶多少钱."),
    ] {
        assert_eq!(goals(&mut captain(wish)).await, cards);
    }
}

#[tokio::test]
async fn a_vague_wish_gets_a_question_and_no_card() {
    for wish in
        ["do something", "help", "Can you help me?", "Sort things out please", "Fix it", "I need help", "", "Hi"]
    {
        assert!(reply(&mut captain(wish)).await.starts_with("What would you like done?"), "{wish}");
    }
    let mut request = captain("The oven is cold.");
    assert_eq!(reply(&mut request).await, "What would you like done about that?");
    request.messages.push(Message::User("Fix it".into()));
    assert_eq!(goals(&mut request).await, "Fix it. The oven is cold.");
}

#[tokio::test]
async fn cards_are_confirmed_only_if_they_were_made() {
    let mut request = captain("Count the cups.");
    let mut made = request.clone();
    run(&mut made, BOARD).await;
    assert!(reply(&mut made).await.starts_with("I made 3 cards:\n- Find out the price of tea. (task_a)\n"));
    run(&mut request, "Refused: no budget").await;
    assert_eq!(reply(&mut request).await, "That was refused, so it was not done (create tasks): no budget.");
}

#[tokio::test]
async fn a_card_is_found_on_the_board_before_it_is_changed() {
    for (message, name, arguments) in [
        ("Cancel the chairs task", "cancel_task", json!({"id": "task_b"})),
        ("Please stop task_a.", "cancel_task", json!({"id": "task_a"})),
        ("Make the tea card urgent", "update_task", json!({"id": "task_a", "priority": 1})),
    ] {
        let mut request = captain(message);
        assert_eq!(run(&mut request, BOARD).await.0, "list_tasks");
        assert_eq!(run(&mut request, "ok").await, (name.into(), arguments));
        assert!(reply(&mut request).await.contains("(task_"));
    }
    for (message, said) in [
        ("Cancel that", "Which card"),
        ("Cancel the cups task", "no open card"),
        ("Any news?", "\n- done: Count the cups. (task_c) → There are 9."),
        ("How are my tasks going?", "Your cards:"),
    ] {
        let mut request = captain(message);
        run(&mut request, BOARD).await;
        assert!(reply(&mut request).await.contains(said), "{message}");
    }
}

#[tokio::test]
async fn an_answer_is_passed_on_and_an_approval_never_is() {
    let waiting = |message| {
        let mut request = captain(message);
        request.tools.push(tool("answer_question", ""));
        request.purpose =
            Purpose::Report(vec!["Waiting for you: Order chairs. → Which colour? (task_b, question 3)".into()]);
        request
    };
    for answer in ["Dark green", "yes", "It should be red."] {
        let mut request = waiting(answer);
        let passed = ("answer_question".into(), json!({"task": "task_b", "question": 3, "text": answer}));
        assert_eq!(run(&mut request, "ok").await, passed);
        assert_eq!(reply(&mut request).await, "I passed your answer on.");
    }
    assert_eq!(goals(&mut waiting("Count the cups.")).await, "Count the cups.");
    assert_eq!(step(&waiting("Any news?")).await, Move::Say(String::new()));
    assert!(reply(&mut waiting("Approve it")).await.starts_with("I cannot approve"));
}

#[tokio::test]
async fn odd_text_never_panics() {
    let marks = ["and", "then", ",", "İ", "know", "Find", "。", "’", "?", "please", "task_", "é", "\n", ";", "first"];
    for seed in 0..3000_usize {
        let pick = |at: usize| marks[(seed / marks.len().pow(at as u32 % 3) + at * seed / 7) % marks.len()];
        let text = (0..5).map(pick).collect::<Vec<_>>().join(if seed % 2 == 0 { " " } else { "" });
        assert_ne!(step(&captain(&text)).await, Move::Write, "{text}");
    }
}
