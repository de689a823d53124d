//! What a model is told, and what is left out when that is too much.

use serde_json::json;
use wardroom_models::{Message, Request, ToolCall};
use wardroom_state::{Speaker, Time};

use super::prompt::{self, Part};
use super::window::{Past, Window};
use crate::TurnError;
use crate::tests::{FILE, draft, room};

fn round(number: usize, result: &str) -> Vec<Message> {
    let call =
        ToolCall { id: number.to_string(), name: "look".into(), arguments: Ok(json!({})), extra: Default::default() };
    let reply = Message::Assistant { text: String::new(), calls: vec![call], extra: Default::default() };
    vec![reply, Message::Tool { call_id: number.to_string(), content: result.into() }]
}

fn fit(opening: &str, steps: Vec<Vec<Message>>, past: Vec<Past>) -> Result<Vec<Message>, TurnError> {
    let window = Window::new(Request { max_tokens: 100, ..Request::default() }, opening.into(), steps, 1000)?;
    let (request, tokens) = window.with_history(None, past.into_iter().map(Ok))?;
    assert!(tokens <= 900 && matches!(request.messages[0], Message::User(_)));
    let calls =
        request.messages.iter().filter(|it| matches!(it, Message::Assistant { calls, .. } if !calls.is_empty()));
    assert_eq!(calls.count(), results(&request.messages).len(), "a call was parted from its result");
    Ok(request.messages)
}

fn results(messages: &[Message]) -> Vec<&str> {
    messages
        .iter()
        .filter_map(|it| if let Message::Tool { content, .. } = it { Some(content.as_str()) } else { None })
        .collect()
}

#[test]
fn the_agent_is_told_its_place_its_contexts_and_the_local_time() {
    let layout = draft(FILE, None).layout;
    let (atlas, ix) = (layout.atlas(), room(&layout, "west/desk"));
    let (system, _) =
        prompt::system(atlas, ix, atlas.agent(ix, "assistant").unwrap(), Part::Host, "", Time(1_798_189_200_000));
    for part in
        ["acme/west/desk", "West End", "NETWORK-FACT", "WEST-FACT", "Friday 25 December 2026, 18:00 (Asia/Tokyo)"]
    {
        assert!(system.contains(part), "{part} is not in {system}");
    }
}

#[test]
fn history_is_cut_to_the_latest_whole_exchanges_that_fit() {
    let past = (0..100).rev().map(|at| {
        let (speaker, steps) =
            if at % 2 == 0 { (Speaker::User, vec![]) } else { (Speaker::Assistant, round(at, "seen")) };
        Past { steps, message: wardroom_state::Message::new(speaker, format!("message number {at}")), is_whole: false }
    });
    let messages = fit("now", vec![], past.collect()).unwrap();
    assert!((20..100).contains(&messages.len()) && !results(&messages).is_empty());
    assert!(matches!(&messages[messages.len() - 2], Message::Assistant { text, .. } if text.ends_with("99")));
    assert!(matches!(fit(&"word ".repeat(1000), vec![], vec![]), Err(TurnError::TooLong { .. })));
}

#[test]
fn a_long_run_loses_old_results_before_old_calls_and_never_its_goal() {
    let long = "word ".repeat(200);
    let rounds = |count| (0..count).map(|number| round(number, &long)).collect();
    let messages = fit("GOAL", rounds(10), vec![]).unwrap();
    assert_eq!((results(&messages).len(), results(&messages)[0], results(&messages)[9]), (10, "[left out]", &*long));

    let messages = fit("GOAL", rounds(100), vec![]).unwrap();
    assert!(
        matches!(&messages[0], Message::User(text) if text.starts_with("GOAL") && text.contains("no longer shown"))
    );
    assert_eq!(messages.last(), round(99, &long).last());

    let messages = fit("GOAL", vec![round(0, &long.repeat(10))], vec![]).unwrap();
    assert!(results(&messages)[0].ends_with("[cut short]"));

    let mut wordy = round(0, "saved");
    let Message::Assistant { calls, .. } = &mut wordy[0] else { unreachable!() };
    calls[0].arguments = Ok(json!({ "name": "a.txt", "content": long.repeat(10) }));
    let Message::Assistant { calls, .. } = &fit("GOAL", vec![wordy], vec![]).unwrap()[1] else { unreachable!() };
    assert_eq!(calls[0].arguments, Ok(json!({ "name": "a.txt", "content": "[left out]" })));
}
