use crate::Message;
use crate::embedded::dialogue::{Turn, courtesy};
use crate::embedded::text::sentences;

pub(super) fn turn(messages: &[&str]) -> Turn {
    Turn::new(&messages.iter().map(|&text| Message::User(text.into())).collect::<Vec<_>>()).unwrap()
}

/// The sentences are given with " | " between them, and must come back apart.
#[track_caller]
fn splits(marked: &str) {
    assert_eq!(sentences(&marked.replace(" | ", " ")).join(" | "), marked);
}

#[test]
fn prices_and_abbreviations_do_not_end_a_sentence() {
    splits("A loaf is £4.50. | Ask Dr. Patel, e.g. Tuesdays. | Write to a@b.example. | Really? | Yes!");
    splits("We open at 9 a.m. on weekdays and close at 5 p.m. | We are at No. 4 Elm St. | Parking is free.");
    splits("We are near St. Mary's. | Take gate B. | The sign says \"Push.\" | 20 people fit.");
}

#[test]
fn chinese_is_split_at_its_own_marks() {
    assert_eq!(sentences("九点开门。一壶6.5元！\n欢迎\n光临。"), ["九点开门。", "一壶6.5元！", "欢迎光临。"]);
}

#[test]
fn list_items_carry_their_heading() {
    let passage = "We hire boats. Prices:\n- Canoe $10\n- Raft $20,\n  with oars\n\nCash only.\n## Rules\n1. No dogs.";
    let expected =
        ["We hire boats.", "Prices: Canoe $10", "Prices: Raft $20, with oars", "Cash only.", "Rules: No dogs."];
    assert_eq!(sentences(passage), expected);
}

#[test]
fn wrapped_lines_are_joined_and_short_ones_are_not() {
    let wrapped = "The shop by the harbour is open from early in the morning on every\nMonday and costs\n$5.";
    assert_eq!(sentences(wrapped), [wrapped.replace('\n', " ")]);
    assert_eq!(sentences("Phone: 555 0100\nHours: 9 to 5"), ["Phone: 555 0100", "Hours: 9 to 5"]);
}

#[test]
fn endless_text_is_cut_and_loses_nothing() {
    for text in ["word ".repeat(500), "字".repeat(500), "é".repeat(999)] {
        let found = sentences(&text);
        assert!(found.iter().all(|sentence| sentence.len() <= 400));
        assert_eq!(found.concat().replace(' ', ""), text.replace(' ', ""));
    }
    assert!(sentences(" \n...\n- \n---").is_empty());
}

#[test]
fn only_pure_courtesies_get_a_stock_reply() {
    for text in ["Hi!", "good morning", "Hello, how are you?", "Thanks so much, bye", "你好！", "ok", "👍"] {
        assert!(courtesy(text).is_some(), "{text}");
    }
    for text in ["Hi, when do you open?", "Hi, how much is it?", "Can you help me fix a tyre?", "你好，几点开门？"]
    {
        assert_eq!(courtesy(text), None, "{text}");
    }
}

#[test]
fn a_follow_up_leans_on_the_last_whole_question() {
    let lead = |messages| turn(messages).lead;
    assert_eq!(lead(&["When do you open?", "Thanks", "And Saturdays?", "And Sundays?"]).unwrap(), "When do you open?");
    assert_eq!(lead(&["Do you hire canoes?", "How much is that?"]).unwrap(), "Do you hire canoes?");
    assert_eq!(lead(&["Do you hire canoes?", "Where can I park?"]), None);
    assert_eq!(lead(&["And Sundays?"]), None);
}

#[test]
fn statements_are_remembered_and_questions_are_not() {
    let turn = turn(&["Hello!", "My bike is green. Can you fix it?", "where are you", "I am Ada.", "Who am I?"]);
    assert_eq!(turn.said, ["My bike is green.", "I am Ada."]);
}

#[test]
fn a_long_message_keeps_both_its_ends_on_one_line() {
    let question = turn(&[&format!("Dear shop,\n{}\nwhen do you open?", "é ".repeat(9999))]).question;
    assert!(question.len() < 500 && question.starts_with("Dear shop, é") && question.ends_with("é when do you open?"));
}
