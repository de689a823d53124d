use std::sync::Arc;

use super::reading::turn;
use crate::embedded::answer::{Candidates, HEDGE, NOTED, Origin, UNKNOWN};
use crate::embedded::evidence::Evidence;
use crate::vectors::Vector;
use crate::{EmbeddedEmbedder, EmbeddedModel, Finish, Message, Model, ModelError, ModelStore, Request};

/// The candidates, with vectors that resemble neither the question nor each other unless they share a first word.
fn candidates(facts: &[&str], messages: &[&str]) -> Candidates {
    candidates_from(&facts.iter().map(|&passage| (Origin::Context, passage)).collect::<Vec<_>>(), messages)
}

pub(super) fn candidates_from(facts: &[(Origin, &str)], messages: &[&str]) -> Candidates {
    let mut candidates = Candidates::new(facts, &turn(messages));
    let texts = candidates.texts();
    let axis = |axis: usize| -> Vector { (0..=texts.len()).map(|n| f32::from(n == axis)).collect() };
    let kin = |text: &String| texts.iter().position(|other| other.split(' ').next() == text.split(' ').next());
    candidates.narrow(texts.iter().map(|text| axis(kin(text).unwrap())).collect(), &[axis(texts.len())]);
    candidates
}

/// The reply when the language model gives these scores, and 0 to there being no answer.
fn reply(facts: &[&str], messages: &[&str], scores: &[f32]) -> String {
    let evidence = Evidence { sentences: scores.to_vec(), none: 0.0, prompt_tokens: 0 };
    candidates(facts, messages).reply(&turn(messages), Some(&evidence))
}

#[test]
fn a_reply_is_as_firm_as_its_evidence() {
    let ask = |scores| reply(&["Tea is $2. Coffee is $3. Dogs are welcome"], &["What?"], scores);
    assert_eq!(ask(&[5.0, 0.0, 0.0]), "Tea is $2.");
    assert_eq!(ask(&[4.0, 4.5, 5.0]), "Dogs are welcome. Coffee is $3.");
    assert_eq!(ask(&[-9.0, -1.0, -9.0]), format!("{HEDGE}Coffee is $3."));
    assert_eq!(ask(&[-4.0, -4.0, -4.0]), UNKNOWN);
    assert_eq!(reply(&[" "], &["What?"], &[]), UNKNOWN);
}

#[test]
fn the_more_specific_passage_wins() {
    assert!(reply(&["Tea is hot.", "Coffee is cold."], &["What?"], &[5.0, 5.0]).starts_with("Coffee"));
    let exception = reply(&["Dogs are welcome.", "Dogs wait outside here."], &["Dogs?"], &[9.0, 0.0]);
    assert_eq!(exception, "Dogs wait outside here. Dogs are welcome.");
    let overridden = candidates(&["Tea is $2.", "Tea is $2.50. Bus 1 stops. Bus 2 stops."], &["What?"]);
    assert_eq!(overridden.texts(), ["Tea is $2.50.", "Bus 1 stops.", "Bus 2 stops."]);
}

#[test]
fn the_persons_words_are_never_passed_off_as_the_rooms() {
    let messages = ["Tea is free for me.", "How much is tea?"];
    assert_eq!(reply(&["Cups cost $2."], &messages, &[0.0, 9.0]), "You said: “Tea is free for me.”");
    assert_eq!(reply(&["Cups cost $2."], &messages, &[5.0, 5.0]), "Cups cost $2.");
    assert_eq!(reply(&["Cups cost $2."], &["My bike is green."], &[-1.0]), NOTED);
}

#[test]
fn what_changes_between_requests_is_read_last() {
    let facts = ["You have reached A at B, C.\nThe local time is noon.", "Tea is $2."];
    let expected = ["You have reached A at B, C.", "Tea is $2.", "The local time is noon.", "I am Ada."];
    assert_eq!(candidates(&facts, &["I am Ada.", "What?"]).texts(), expected);
}

#[test]
fn a_huge_room_is_narrowed_to_what_bears_on_the_question() {
    let filler: String = (0..3000).map(|n| format!("Shelf {n} is full. ")).collect();
    let texts =
        candidates(&[&format!("{filler}Canoes cost $9."), &filler.replace("full", "bare")], &["A canoe?"]).texts();
    assert!(texts.len() == 48 && texts.contains(&"Canoes cost $9.".to_owned()), "{texts:?}");
}

#[test]
fn chinese_is_answered_without_the_language_model() {
    assert!(!candidates(&["Tea is $2."], &["茶多少钱？"]).are_readable(&turn(&["茶多少钱？"])));
    assert!(!candidates(&["一壶茶68元。"], &["Tea?"]).are_readable(&turn(&["Tea?"])));
    assert!(candidates(&["Café crème is €2."], &["Tea?"]).are_readable(&turn(&["Tea?"])));
}

/// Asks a model whose offline folder is empty.
async fn complete(message: &str, change: impl FnOnce(&mut Request)) -> Result<(String, Finish), ModelError> {
    let folder = tempfile::tempdir().unwrap();
    let store = ModelStore::new(Some(folder.path().into()));
    let model = EmbeddedModel::new(store.clone(), Arc::new(EmbeddedEmbedder::new(store)));
    let (facts, messages) = (vec!["Tea is $2.".into()], vec![Message::User(message.into())]);
    let mut request = Request { facts, messages, max_tokens: 99, ..Request::default() };
    change(&mut request);
    let mut streamed = String::new();
    let completion = model.complete(&request, &mut |piece| streamed.push_str(piece)).await?;
    assert!(streamed == completion.text && completion.usage.output_tokens <= request.max_tokens.into());
    Ok((streamed, completion.finish))
}

#[tokio::test]
async fn a_greeting_needs_no_model_and_obeys_the_token_limit() {
    assert_eq!(complete("Hi!", |_| {}).await, Ok(("Hello! What would you like to know?".into(), Finish::Stop)));
    assert_eq!(complete("Hi!", |request| request.max_tokens = 3).await, Ok(("Hello! ".into(), Finish::Length)));
}

#[tokio::test]
async fn what_cannot_be_answered_is_refused_with_its_reason() {
    for (outcome, reason) in [
        (complete("Tea?", |request| request.messages.clear()).await, "no message"),
        (complete("Tea?", |_| {}).await, "wardroom model pull"),
        (complete("Tea?", |request| request.facts.clear()).await, "wardroom model pull"),
    ] {
        assert!(matches!(&outcome, Err(ModelError::Permanent(why)) if why.contains(reason)), "{outcome:?}");
    }
    let outcome = complete("Tea?", |request| request.facts.push("x".repeat(1 << 20))).await;
    assert!(matches!(&outcome, Err(ModelError::TooLong(why)) if why.contains("256 KiB")), "{outcome:?}");
}
