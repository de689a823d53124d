//! The moves of a turn, with the models replaced by shared words.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::embedded::agent::{CANNOT, Move, NEED, Skills, next, shape};
use crate::embedded::answer::UNKNOWN;
use crate::embedded::dialogue::Turn;
use crate::embedded::form::{Filled, Form};
use crate::embedded::text::{sentences, terms};
use crate::{
    EmbeddedEmbedder, EmbeddedModel, Message, Model, ModelError, ModelStore, Purpose, Request, ToolCall, ToolSpec,
};

/// Texts are as near as the words they share, and a form's one field takes the first word with a digit.
struct Plain;

impl Skills for Plain {
    async fn similarities(&self, text: &str, others: &[String]) -> Result<Vec<f32>, ModelError> {
        Ok(others.iter().map(|other| 0.3 * (&terms(text) & &terms(other)).len() as f32).collect())
    }

    async fn quote(&self, facts: &[String], turn: Turn) -> Result<String, ModelError> {
        let shared = |sentence: &String| (&terms(sentence) & &terms(&turn.whole())).len();
        let best = facts.iter().flat_map(|fact| sentences(fact)).max_by_key(shared);
        Ok(best.filter(|best| shared(best) > 0).unwrap_or(UNKNOWN.into()))
    }

    async fn fill(&self, form: Form) -> Result<Filled, ModelError> {
        Ok(match form.text.split([' ', '.']).find(|word| word.contains(|c: char| c.is_ascii_digit())) {
            Some(word) => Filled::Whole(json!({"id": word})),
            None => Filled::Lacking(vec![("id".into(), json!({}))]),
        })
    }
}

pub(super) fn tool(name: &str, description: &str) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters: json!({}) }
}

pub(super) fn shop(message: &str) -> Request {
    Request {
        facts: vec!["The shop closes at six. Any refund for an order takes a week.".into()],
        tools: vec![tool("refund_order", "Refund an order."), tool("track_parcel", "Look up where a parcel is.")],
        messages: vec![Message::User(message.into())],
        max_tokens: 200,
        ..Request::default()
    }
}

fn task(goal: &str) -> Request {
    Request { purpose: Purpose::Task(goal.into()), ..shop(goal) }
}

pub(super) async fn step(request: &Request) -> Move {
    next(&Plain, request, Turn::new(&request.messages).unwrap()).await.unwrap()
}

/// Expects one call, gives it this result, and returns its name and arguments.
pub(super) async fn run(request: &mut Request, result: &str) -> (String, Value) {
    let next = step(request).await;
    let Move::Call(calls) = &next else { panic!("no call but {next:?}") };
    let [(name, arguments)] = &calls[..] else { panic!("{calls:?}") };
    let call = ToolCall { id: "a".into(), name: name.clone(), arguments: Ok(arguments.clone()), extra: Map::new() };
    request.messages.push(Message::Assistant { text: String::new(), calls: vec![call], extra: Map::new() });
    request.messages.push(Message::Tool { call_id: "a".into(), content: result.into() });
    calls[0].clone()
}

/// Expects words, and adds them to the exchange.
pub(super) async fn reply(request: &mut Request) -> String {
    let next = step(request).await;
    let Move::Say(text) = next else { panic!("no words but {next:?}") };
    request.messages.push(Message::Assistant { text: text.clone(), calls: Vec::new(), extra: Map::new() });
    text
}

#[tokio::test]
async fn a_call_is_made_once_and_its_outcome_told_truthfully() {
    for (result, told) in [
        (r#"{"amountDue": 12, "sent": true}"#, "Result of refund order: amount due: 12; sent: yes."),
        ("", "I ran refund order, and it returned nothing."),
        ("Refused: not allowed", "That was refused, so it was not done (refund order): not allowed."),
        ("Error: timed out", "That failed (refund order): timed out."),
    ] {
        let mut request = shop("Please refund order A1.");
        assert_eq!(run(&mut request, result).await, ("refund_order".into(), json!({"id": "A1"})));
        assert_eq!(reply(&mut request).await, told);
    }
}

#[tokio::test]
async fn what_does_not_ask_for_an_action_causes_none() {
    for message in [
        "How do I refund order A1?",
        "Can I refund an order, or does it take a week?",
        "I had a refund for order A1.",
        "Don't refund order A1.",
        "Cancel order A1.",
        "I need help with order A1.",
        "Refund order A1 if it is late.",
        "Hello!",
    ] {
        assert!(!reply(&mut shop(message)).await.starts_with(NEED), "{message}");
    }
}

#[tokio::test]
async fn each_clause_gets_its_own_call_or_answer() {
    let calls = [("track_parcel".into(), json!({"id": "P7"})), ("refund_order".into(), json!({"id": "A1"}))];
    assert_eq!(step(&shop("Track parcel P7 and refund order A1.")).await, Move::Call(calls.into()));
    let mut request = shop("Where is parcel P7, and when does the shop close?");
    run(&mut request, "In Leeds").await;
    assert_eq!(reply(&mut request).await, "Result of track parcel: In Leeds.\nThe shop closes at six.");
}

#[tokio::test]
async fn a_missing_value_is_asked_for_and_the_answer_completes_the_call() {
    let mut request = shop("Refund my order.");
    assert_eq!(reply(&mut request).await, format!("{NEED}the id."));
    let mut changed = request.clone();
    request.messages.push(Message::User("A1".into()));
    assert_eq!(run(&mut request, "ok").await.1, json!({"id": "A1"}));
    changed.messages.push(Message::User("Does the shop close at 6?".into()));
    assert_eq!(reply(&mut changed).await, "The shop closes at six.");
}

#[tokio::test]
async fn a_task_is_answered_or_says_that_it_cannot_be() {
    let both = reply(&mut task("Find out when the shop closes and how many weeks it takes to wait.")).await;
    assert_eq!(both, "The shop closes at six. Any refund for an order takes a week.");
    for goal in ["Find out who owns us.", "Paint the shop.", "Hello", "My bike is green.", "Refund my order."] {
        assert!(reply(&mut task(goal)).await.starts_with(CANNOT), "{goal}");
    }
    assert_eq!(step(&Request { facts: Vec::new(), ..task("Name a bird.") }).await, Move::Write);
}

#[tokio::test]
async fn a_task_asks_a_person_once_and_never_repeats_its_call_or_makes_cards() {
    let mut request = task("Refund the order.");
    request.tools.extend([tool("ask_person", "Ask."), tool("create_tasks", "Refund the order.")]);
    assert_eq!(run(&mut request, "A1").await.0, "ask_person");
    assert_eq!(run(&mut request, "Paid").await, ("refund_order".into(), json!({"id": "A1"})));
    reply(&mut request).await;
    request.messages.push(Message::User("The reviewer says: refund order A2.".into()));
    assert_eq!(reply(&mut request).await, "Result of refund order: Paid.");
}

#[tokio::test]
async fn a_summary_quotes_what_the_earlier_tasks_found() {
    let mut request = task("Summarise the results.");
    request.messages = vec![Message::User("Summarise the results.\n\n# Results\nTea is $2.\n\nCake is $3.".into())];
    request.facts.extend(["Tea is $2.".into(), "Cake is $3.".into()]);
    assert_eq!(reply(&mut request).await, "Tea is $2. Cake is $3.");
}

#[tokio::test]
async fn a_review_refuses_only_plain_failures() {
    let gave_up = format!("{CANNOT}: “Find the price of tea.”");
    for (result, accepted) in
        [("Tea is $2.", true), ("", false), (&gave_up, false), ("Tea is hot.", false), ("Bus 9.", false)]
    {
        let message = format!("# Goal\nFind the price of tea.\n\n# The result to judge\n{result}");
        let mut request = Request { purpose: Purpose::Review, tools: vec![tool("verdict", "")], ..shop(&message) };
        let (name, verdict) = run(&mut request, "Noted").await;
        assert_eq!((&*name, &verdict["accepted"]), ("verdict", &json!(accepted)), "{result}");
        assert_eq!(reply(&mut request).await, verdict["reason"]);
    }
}

#[tokio::test]
async fn a_failure_is_never_shaped_into_a_result() {
    let (request, schema) = (task("Track parcel P7."), json!({}));
    assert_eq!(shape(&Plain, &request, &schema, Some("In bay 4.".into())).await.unwrap().0, r#"{"id":"4"}"#);
    for found in ["That failed (track parcel): 503.".to_owned(), format!("{CANNOT}: “P7”"), "In Leeds.".to_owned()]
    {
        let error = shape(&Plain, &request, &schema, Some(found)).await.unwrap_err();
        assert!(error.to_string().contains("`output_schema`"), "{error}");
    }
}

#[tokio::test]
async fn a_report_is_said_first_and_only_in_the_final_reply() {
    let folder = tempfile::tempdir().unwrap();
    let store = ModelStore::new(Some(folder.path().into()));
    let model = EmbeddedModel::new(store.clone(), Arc::new(EmbeddedEmbedder::new(store)));
    let purpose = Purpose::Report(vec!["Done: Tea → $2.".into(), "1 still under way.".into()]);
    let captain =
        |message| Request { purpose: purpose.clone(), tools: vec![tool("create_tasks", "")], ..shop(message) };
    let complete = async |request: &Request| model.complete(request, &mut |_| {}).await.unwrap();
    assert_eq!(complete(&captain("Any news?")).await.text, "Done: Tea → $2.\n1 still under way.");

    let mut request = captain("Find out when the shop closes.");
    let first = complete(&request).await;
    assert_eq!((&*first.text, &*first.calls[0].name), ("", "create_tasks"));
    run(&mut request, r#"{"tasks": [{"key": "card1", "id": "task_1", "goal": "Find out when the shop closes."}]}"#)
        .await;
    let said = "Done: Tea → $2.\n1 still under way.\nI made a card: Find out when the shop closes. (task_1)\n";
    assert!(complete(&request).await.text.starts_with(said));
}
