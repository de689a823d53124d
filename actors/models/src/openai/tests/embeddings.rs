use super::*;
use crate::Embedder;

/// A list with these vectors, the last first.
fn vectors(vectors: &[Value]) -> Answer {
    let rows = vectors.iter().enumerate().rev().map(|(index, vector)| json!({"index": index, "embedding": vector}));
    Answer::ok(&json!({"object": "list", "data": rows.collect::<Value>()}).to_string())
}

fn alike(count: usize) -> Answer {
    vectors(&vec![json!([1, 0]); count])
}

async fn embed(script: impl Into<Vec<Answer>>, count: usize) -> (Result<Vec<Vec<f32>>, ModelError>, Vec<usize>) {
    let server = Server::start(script).await;
    let result = OpenAiEmbedder::new(server.settings()).unwrap().embed(&vec!["word".to_owned(); count]).await;
    (result, sizes(&server))
}

fn sizes(server: &Server) -> Vec<usize> {
    server.bodies().iter().map(|body| body["input"].as_array().unwrap().len()).collect()
}

#[tokio::test]
async fn vectors_come_in_the_order_of_their_texts_and_at_unit_length() {
    let server = Server::start([vectors(&[json!([3, 4]), json!([0.0, -1e-30])])]).await;
    let embedder = OpenAiEmbedder::new(ServerSettings { api_key: Some("sk-1".into()), ..server.settings() }).unwrap();
    assert_eq!(embedder.embed(&["茶".into(), " ".into()]).await.unwrap(), [[0.6, 0.8], [0.0, -1.0]]);
    assert_eq!(server.bodies(), [json!({"model": "small", "input": ["茶", "-"]})]);
    let head = &server.seen.borrow().heads[0];
    assert!(head.starts_with("POST /v1/embeddings ") && head.contains("authorization: Bearer sk-1"), "{head}");
}

#[tokio::test]
async fn texts_go_in_batches_and_a_blip_is_ridden_out() {
    let (result, sizes) = embed([alike(32), Answer::error(503, &[], "wait"), alike(32), alike(6)], 70).await;
    assert_eq!((result.unwrap().len(), sizes), (70, vec![32, 32, 32, 6]));
    assert_eq!(embed([alike(1)], 0).await, (Ok(vec![]), vec![]));
}

#[tokio::test]
async fn a_server_that_takes_fewer_is_sent_fewer_from_then_on() {
    let server =
        Server::start([Answer::error(413, &[], "batch size 20 > maximum allowed batch size 10"), alike(10)]).await;
    let embedder = OpenAiEmbedder::new(server.settings()).unwrap();
    for _ in 0..2 {
        assert_eq!(embedder.embed(&vec!["word".to_owned(); 20]).await.unwrap().len(), 20);
    }
    assert_eq!(sizes(&server), [20, 10, 10, 10, 10]);
}

#[tokio::test]
async fn only_a_text_that_fails_alone_is_too_long() {
    for answer in [
        Answer::error(400, &[], "This model's maximum context length is 8192 tokens."),
        Answer::error(500, &[], "input is too large to process. increase the physical batch size"),
        Answer::error(413, &[], "`inputs` must have less than 512 tokens"),
    ] {
        let (result, sizes) = embed([answer.clone()], 4).await;
        assert!(matches!(&result, Err(ModelError::TooLong(why)) if !why.contains("context_tokens")), "{result:?}");
        assert_eq!(sizes, [4, 2, 1]);
        assert_eq!(embed([answer, alike(2)], 4).await.0.unwrap().len(), 4);
    }
}

#[tokio::test]
async fn faults_are_sorted_and_no_doubtful_vector_is_given() {
    let twice = json!({"data": [{"index": 1, "embedding": [1]}, {"index": 1, "embedding": [1]}]});
    let cases = [
        (Answer::error(429, &["retry-after: 60"], "slow"), "Transient", "Some(60s)"),
        (Answer::ok("{\"data\": ["), "Transient", "in the middle"),
        (Answer::error(401, &[], "who?"), "Permanent", "`api_key`"),
        (Answer::error(501, &[], "start it with --embeddings"), "Permanent", "--embeddings"),
        (Answer::say("Nine."), "Permanent", "other than a list of vectors"),
        (alike(1), "Permanent", "1 vectors for 2 texts"),
        (Answer::ok(&twice.to_string()), "Permanent", "one for each text"),
        (vectors(&[json!([1]), json!([1, 2])]), "Permanent", "of 1 and 2 numbers"),
        (vectors(&[json!([1]), json!([0])]), "Permanent", "no direction"),
        (vectors(&[json!([1]), json!([null])]), "Permanent", "other than a list of vectors"),
    ];
    futures::future::join_all(cases.map(async |(answer, kind, words)| {
        let error = format!("{:?}", embed([answer], 2).await.0.unwrap_err());
        assert!(error.starts_with(kind) && error.contains(words) && error.contains("embedding server"), "{error}");
    }))
    .await;
}
