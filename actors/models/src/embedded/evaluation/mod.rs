//! Measures the real models on the sets in this folder. These tests download the models if they are not present.

mod tools;

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::answer::{HEDGE, NOTED, UNKNOWN};
use super::engine::Stop;
use super::language::Language;
use super::llama::Context;
use crate::vectors::similarity;
use crate::{EmbeddedEmbedder, EmbeddedModel, Embedder, Message, Model, ModelStore, Request, TopicMatcher, Weights};

/// Each block's lines that start with ">", and its pairs of a text and what is expected.
fn blocks(set: &str) -> impl Iterator<Item = (Vec<&str>, Vec<(&str, &str)>)> {
    set.split("\n\n").skip(1).map(|block| {
        let given = block.lines().filter_map(|line| line.strip_prefix("> "));
        (given.collect(), block.lines().filter_map(|line| line.split_once(" => ")).collect())
    })
}

fn embedder() -> Arc<EmbeddedEmbedder> {
    Arc::new(EmbeddedEmbedder::new(ModelStore::new(None)))
}

fn memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let lines = status.lines().filter(|line| line.starts_with("VmRSS") || line.starts_with("VmHWM"));
    lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// Prints a set's figures and misses, and returns the shares of right answers and of doubted unanswerable questions.
async fn measure(name: &str, set: &str) -> (f64, f64) {
    let model = EmbeddedModel::new(ModelStore::new(None), embedder());
    // By whether the room can answer and whether the reply was right: how many were plain, hedged and refused.
    let (mut right, mut wrong, mut unanswerable) = ([0_u32; 3], [0_u32; 3], [0_u32; 3]);
    let (mut firsts, mut others) = (Vec::new(), Vec::new());
    for (facts, questions) in blocks(set) {
        for (index, (question, expected)) in questions.into_iter().enumerate() {
            let request = Request {
                facts: facts.iter().map(|&passage| passage.to_owned()).collect(),
                messages: question.split(" // ").map(|text| Message::User(text.to_owned())).collect(),
                max_tokens: 256,
                ..Request::default()
            };
            let started = Instant::now();
            let reply = model.complete(&request, &mut |_| {}).await.unwrap().text;
            if index == 0 { &mut firsts } else { &mut others }.push(started.elapsed());
            let refused = reply == UNKNOWN || reply == NOTED || reply.starts_with("抱歉");
            let tone =
                if refused { 2 } else { usize::from(reply.starts_with(HEDGE) || reply.starts_with("我不太确定")) };
            let (tally, miss) = match expected {
                "-" => (&mut unanswerable, tone == 0),
                _ if expected.split('|').any(|words| reply.contains(words)) => (&mut right, false),
                _ => (&mut wrong, true),
            };
            tally[tone] += 1;
            if miss {
                println!("  MISS {question} => {reply}");
            }
        }
    }
    let median = |times: &mut [Duration]| *times.select_nth_unstable(times.len() / 2).1;
    println!("{name} [plain, hedged, refused]: right {right:?}, wrong {wrong:?}, unanswerable {unanswerable:?}");
    println!(
        "  first {:.2?}, new room {:.2?}, known room {:.2?}",
        { firsts[0] },
        median(&mut firsts[1..]),
        median(&mut others)
    );
    println!("  {}", memory());
    let count = |tally: &[u32]| f64::from(tally.iter().sum::<u32>());
    (count(&right) / (count(&right) + count(&wrong)), count(&unanswerable[1..]) / count(&unanswerable))
}

#[tokio::test]
#[ignore = "needs the real models"]
async fn the_development_questions_are_mostly_answered() {
    let (right, doubted) = measure("questions", include_str!("questions.txt")).await;
    assert!(right >= 0.88 && doubted >= 0.65, "{right} right, {doubted} doubted");
}

#[tokio::test]
#[ignore = "needs the real models"]
async fn unseen_questions_are_mostly_answered() {
    let (right, doubted) = measure("unseen", include_str!("unseen.txt")).await;
    assert!(right >= 0.85 && doubted >= 0.65, "{right} right, {doubted} doubted");
}

#[tokio::test]
#[ignore = "needs the real models"]
async fn conversations_and_chinese_are_mostly_followed() {
    let (right, doubted) = measure("conversations", include_str!("conversations.txt")).await;
    assert!(right >= 0.85 && doubted >= 0.65, "{right} right, {doubted} doubted");
}

#[tokio::test]
#[ignore = "needs the real models"]
async fn topics_rarely_move_a_text_wrongly() {
    let matcher = TopicMatcher::new(embedder());
    let (mut moved, mut missed, mut wrong, mut left) = (0, 0, 0, 0);
    for (rooms, texts) in blocks(include_str!("topics.txt")) {
        let rooms: Vec<Vec<String>> = rooms.iter().map(|room| room.split(", ").map(String::from).collect()).collect();
        let rooms: Vec<&[String]> = rooms.iter().map(Vec::as_slice).collect();
        for (text, expected) in texts {
            let found = matcher.best(text, &rooms).await.unwrap().map(|(room, ..)| room + 1);
            match found {
                _ if found == expected.parse().ok() => *if found.is_some() { &mut moved } else { &mut left } += 1,
                _ => {
                    *if found.is_some() { &mut wrong } else { &mut missed } += 1;
                    println!("  MISS {text} => {found:?}");
                }
            }
        }
    }
    println!("topics: {moved} moved rightly, {missed} missed, {left} rightly left, {wrong} moved wrongly");
    assert!(wrong <= 2 && moved >= 2 * missed);
}

/// The expected numbers are from a separate forward pass in NumPy, on the unquantised weights.
#[tokio::test]
#[ignore = "needs the real models"]
async fn the_embedder_agrees_with_a_reference() {
    let embedder = embedder();
    let texts = ["My bicycle is broken.", "我的自行车坏了", "The soup is cold."].map(String::from);
    let started = Instant::now();
    let vectors = embedder.embed(&texts).await.unwrap();
    let (loaded, started) = (started.elapsed(), Instant::now());
    embedder.embed(&vec![texts[0].clone(); 100]).await.unwrap();
    println!("embedder: loaded in {loaded:.2?}, {:.1?} a text, {}", started.elapsed() / 100, memory());
    let found =
        [vectors[0][0], vectors[0][1], similarity(&vectors[0], &vectors[1]), similarity(&vectors[0], &vectors[2])];
    for (found, expected) in found.into_iter().zip([0.0165, 0.0701, 0.9557, 0.0186]) {
        assert!((found - expected).abs() < 0.005, "{found} is not {expected}");
    }
}

/// The expected numbers are from a separate forward pass in NumPy, on the unquantised weights.
#[tokio::test]
#[ignore = "needs the real models"]
async fn the_language_model_agrees_with_a_reference() {
    let language = Language::load(&ModelStore::new(None).pull(Weights::Chat).await.unwrap()).unwrap();
    let read = |tokens: &[u32]| language.llama.read(&mut Context::default(), tokens, &[], &Stop(&|| false)).unwrap();
    let logits = language.llama.logits(&read(&language.tokens("The capital of France is", 99).unwrap())).unwrap();
    for (token, expected) in [(7042, 23.07), (3807, 19.76), (253, 18.28)] {
        assert!((logits[token] - expected).abs() < 0.3, "token {token}: {} is not {expected}", logits[token]);
    }
    let started = Instant::now();
    read(&language.tokens(include_str!("unseen.txt"), 512).unwrap());
    println!("prompt: {:.0} tokens a second", 512.0 / started.elapsed().as_secs_f64());
}

#[tokio::test]
#[ignore = "needs the real models"]
async fn free_text_is_streamed_and_remembers_the_conversation() {
    let model = EmbeddedModel::new(ModelStore::new(None), embedder());
    let system = "Help the person who is writing, briefly and in their language.".to_owned();
    let mut request = Request { system, max_tokens: 100, temperature: Some(0.0), ..Request::default() };
    let mut replies = Vec::new();
    for message in ["My bike is green.", "What colour is my bike?", "Describe a harbour at dawn."] {
        request.messages.push(Message::User(message.into()));
        let mut times = Vec::new();
        let reply = model.complete(&request, &mut |_| times.push(Instant::now())).await.unwrap();
        let rate = (times.len() - 1) as f64 / (times[times.len() - 1] - times[0]).as_secs_f64();
        println!("{message} => {} ({rate:.0} tokens a second, {})", reply.text, memory());
        replies.push(reply.text.clone());
        request.messages.push(Message::Assistant { text: reply.text, calls: Vec::new(), extra: reply.extra });
    }
    assert!(replies[1].to_lowercase().contains("green"), "{replies:?}");
}
