//! Passages of documents and memories among the facts, and the built-in tools that come with them.

use serde_json::json;

use super::answers::candidates_from;
use super::driving::{reply, run, shop, tool};
use super::reading::turn;
use crate::embedded::answer::Origin::{Context, Person, Search};
use crate::embedded::evidence::Evidence;
use crate::embedded::markdown::statements;
use crate::{Purpose, Request, ToolSpec};

#[test]
fn a_row_is_quoted_whole_and_with_its_columns() {
    let table = "## Prices\n\n| Boat | Price | Note |\n|---|--:|:-|\n| Canoe | $10 | Two seats. No dogs. |\n| Raft | $20 | |\n\nCash only.";
    let rows = ["Boat: Canoe; Price: $10; Note: Two seats. No dogs.", "Boat: Raft; Price: $20", "Cash only."];
    assert_eq!(statements(table), rows);
    assert_eq!(statements("| Canoe | a \\| b |\n| Raft | $20 |"), ["Canoe; a | b", "Raft; $20"]);
    for mark in ["; ", ", "] {
        let rows = [format!("sku: 1{mark}note: Old. Dented."), format!("sku: 2{mark}note: new")];
        assert_eq!(statements(&rows.join("\n")), rows);
    }
    let records = candidates_from(&[(Search, "sku: 1\nprice: $5\n\nsku: 2\nprice: $6")], &["What?"]);
    assert_eq!(records.texts(), ["sku: 1; price: $5", "sku: 2; price: $6"]);
    let unnamed = candidates_from(&[(Search, "Canoe\nhour: $5\nday: $9\n\noar | 3\nsail | 4")], &["What?"]);
    assert_eq!(unnamed.texts(), ["Canoe; hour: $5; day: $9", "oar | 3", "sail | 4"]);
}

#[test]
fn every_piece_of_a_wide_row_says_what_it_is_about() {
    let cells: Vec<String> = (0..90).map(|n| format!("column {n}: value {n}")).collect();
    let pieces = statements(&format!("name: Canoe; {}", cells.join("; ")));
    assert!(pieces.iter().all(|piece| piece.starts_with("name: Canoe; ") && piece.len() < 420), "{pieces:?}");
    assert!(cells.iter().all(|cell| pieces.iter().any(|piece| piece.contains(cell))));
    assert!(statements(&cells.join(", ")).concat().ends_with("value 89"));
}

#[test]
fn marks_are_not_quoted_and_nor_is_a_heading_alone() {
    let passage = "# Manual\n## Warranty\n\nIt lasts **two** years. See [the form](https://a.example/f).\n\n---\n\
                   ```sh\nRun `fix` first.\n```\n\n### Parts\n- Oars\n## Next";
    let expected =
        ["Warranty: It lasts two years.", "See the form (https://a.example/f).", "Run fix first.", "Parts: Oars"];
    assert_eq!(statements(passage), expected);
}

#[test]
fn a_passage_overrides_nothing_and_is_read_after_what_lasts() {
    let facts = [(Context, "Tea is $2."), (Search, "Tea is $1."), (Search, "Tea is $3."), (Context, "Hi all.")];
    assert_eq!(candidates_from(&facts, &["Tea?"]).texts(), ["Tea is $2.", "Hi all.", "Tea is $1.", "Tea is $3."]);
}

#[test]
fn a_memory_is_quoted_as_the_persons_own_words() {
    let (facts, asked) = ([(Person, "Tea is free for me."), (Context, "Cups cost $2.")], ["How much is tea?"]);
    let evidence = Evidence { sentences: vec![0.0, 9.0], none: 0.0, prompt_tokens: 0 };
    assert_eq!(
        candidates_from(&facts, &asked).reply(&turn(&asked), Some(&evidence)),
        "You said: “Tea is free for me.”"
    );
}

#[test]
fn many_passages_are_narrowed_to_what_the_model_can_read() {
    let chunks: Vec<String> = (0..200).map(|n| format!("sku: {n}; note: {}", "long words ".repeat(40))).collect();
    let facts: Vec<_> = chunks.iter().map(|chunk| (Search, chunk.as_str())).collect();
    let texts = candidates_from(&facts, &["Tell me of 137?"]).texts();
    assert!(texts.concat().len() <= 3600 && texts.iter().any(|text| text.starts_with("sku: 137;")), "{texts:?}");
}

fn with_memory(message: &str) -> Request {
    let built_in = |name, about, field: &str| ToolSpec {
        parameters: json!({"properties": {field: {"type": "string"}}}),
        ..tool(name, about)
    };
    let mut request = shop(message);
    request.tools.extend([
        built_in("remember", "Remember something about the person, such as their name.", "text"),
        built_in("forget", "Forget a memory.", "id"),
        built_in("search_knowledge", "Search the documents, for when the shop closes and the like.", "query"),
    ]);
    request
}

#[tokio::test]
async fn a_wish_to_remember_keeps_the_whole_statement() {
    for (message, text) in [
        ("Remember that my bike is green.", "My bike is green."),
        ("Please note: Ada, who pays, does not order online", "Ada, who pays, does not order online"),
        ("Could you remember that I’m vegan?", "I'm vegan"),
        ("Hi! My locker is 12. Please remember that.", "My locker is 12."),
        ("Don't forget I leave at six, if it is dry.", "I leave at six, if it is dry."),
        ("Remember this: the gate sticks.", "The gate sticks."),
        ("请记住我的车是绿色的。", "我的车是绿色的。"),
    ] {
        for purpose in [Purpose::Chat, Purpose::Task(message.into())] {
            let mut request = Request { purpose, ..with_memory(message) };
            assert_eq!(run(&mut request, "Saved").await, ("remember".into(), json!({"text": text})));
            assert!(reply(&mut request).await.ends_with(&format!("“{text}”")), "{message}");
        }
    }
}

#[tokio::test]
async fn the_rest_of_the_message_is_still_dealt_with_and_a_refusal_is_told() {
    let mut request = with_memory("Remember that I am Ada. Refund order A1.");
    run(&mut request, "Saved").await;
    assert_eq!(run(&mut request, "Paid").await.0, "refund_order");
    assert_eq!(reply(&mut request).await, "I will remember: “I am Ada.”\nResult of refund order: Paid.");

    let mut request = with_memory("Note that I am Ada. When does the shop close?");
    run(&mut request, "Error: full").await;
    assert_eq!(reply(&mut request).await, "That failed (remember): full.\nThe shop closes at six.");
}

#[tokio::test]
async fn nothing_else_calls_a_built_in_tool() {
    for message in
        ["Can you remember my name?", "Do you remember that I am Ada?", "Remember where I live", "Notebooks are dear."]
    {
        assert!(!reply(&mut with_memory(message)).await.contains("I will remember"), "{message}");
    }
    for message in ["Search the documents for when the shop closes.", "When does the shop close?"] {
        assert_eq!(reply(&mut with_memory(message)).await, "The shop closes at six.");
    }
    assert!(reply(&mut with_memory("Forget memory 7.")).await.starts_with("I cannot tell which memory"));
    assert!(!reply(&mut shop("Remember that I am Ada.")).await.contains("I will remember"));
}

#[tokio::test]
async fn what_is_personal_is_not_kept_where_the_whole_room_would_hear_it() {
    let for_room = |message| {
        let mut request = with_memory(message);
        request.tools.iter_mut().for_each(|tool| tool.description = crate::REMEMBER_FOR_ROOM.into());
        request
    };
    assert!(!reply(&mut for_room("Remember that my locker is 12.")).await.contains("I will remember"));
    assert_eq!(run(&mut for_room("Remember that the gate sticks."), "Saved").await.0, "remember");
}
