//! Checks that need something from outside, so they run only when asked for by name.

use std::{env, fs};

use super::*;
use crate::Embedder;

#[test]
#[ignore = "needs WARDROOM_TEST_STREAMS, a folder of streams captured from llama.cpp's server"]
fn captured_streams_parse_the_same_at_every_split() {
    let folder = env::var_os("WARDROOM_TEST_STREAMS").expect("set WARDROOM_TEST_STREAMS to a folder of .sse files");
    let replies: std::collections::BTreeMap<_, _> = (fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "sse"))
        .map(|path| (path.file_name().unwrap().display().to_string(), read_at_every_split(&fs::read(&path).unwrap())))
        .collect();

    let plain = &replies["plain.sse"];
    let text = "I don't know the exact time, but I can tell you that Saturday is usually open from 10:00-14:00.";
    assert_eq!((plain.text.as_str(), plain.calls.len(), plain.finish), (text, 0, Finish::Stop));
    assert_eq!(plain.usage, Usage { input_tokens: 163, output_tokens: 33 });

    let called = &replies["tool_call.sse"];
    let call = ToolCall {
        id: "6PrOkYjr8LoNFGmf0RvcoA9rl6GasENA".to_owned(),
        name: "get_weather".to_owned(),
        arguments: Ok(json!({"city": "Paris"})),
        extra: <_>::default(),
    };
    assert_eq!((called.text.as_str(), called.calls.as_slice(), called.finish), ("", &[call][..], Finish::Stop));
    assert_eq!(called.usage, Usage { input_tokens: 462, output_tokens: 31 });
}

#[tokio::test]
#[ignore = "needs WARDROOM_TEST_MODEL_URL, the base URL of a running llama-server"]
async fn a_real_server_answers_streamed_and_not() {
    let url = env::var("WARDROOM_TEST_MODEL_URL").expect("set WARDROOM_TEST_MODEL_URL to the server's base URL");
    let model = OpenAiModel::new(settings(&url)).unwrap();
    for stream in [false, true] {
        let messages = vec![Message::User("What is the capital of France?".to_owned())];
        let request = Request { messages, temperature: Some(0.0), ..question(stream) };
        let (reply, pieces) = ask(&model, &request).await;
        let reply = reply.unwrap();
        println!("stream: {stream}, pieces: {}, {reply:?}", pieces.len());
        assert!(reply.text.contains("Paris") && reply.finish == Finish::Stop);
        assert_eq!((pieces.concat(), pieces.len() > 1), (reply.text, stream));

        let cut = ask(&model, &Request { max_tokens: 1, ..request }).await.0.unwrap();
        assert_eq!((cut.finish, cut.usage), (Finish::Length, Usage { output_tokens: 1, ..reply.usage }));
    }
}

#[tokio::test]
#[ignore = "needs WARDROOM_TEST_EMBEDDINGS_URL, the base URL of a llama-server that runs with --embeddings"]
async fn a_real_embedding_server_gives_each_text_its_own_vector() {
    let url = env::var("WARDROOM_TEST_EMBEDDINGS_URL").expect("set WARDROOM_TEST_EMBEDDINGS_URL to its base URL");
    let embedder = OpenAiEmbedder::new(settings(&url)).unwrap();
    let texts = ["A flat tyre", "", "九点开门"].map(String::from);
    let together = embedder.embed(&texts).await.unwrap();
    for (at, text) in texts.into_iter().enumerate() {
        let alone = embedder.embed(&[text]).await.unwrap().remove(0);
        let is_same = |other: &Vec<f32>| (alone.iter().zip(other).map(|(a, b)| a * b).sum::<f32>() - 1.0).abs() < 1e-3;
        assert_eq!(together.iter().position(is_same), Some(at));
    }
    let outcome = embedder.embed(&["word ".repeat(20_000)]).await;
    assert!(matches!(outcome, Err(ModelError::TooLong(_))), "{outcome:?}");
}
