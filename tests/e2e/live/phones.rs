//! Keys that are tied to an entity, and the WebSocket.

use futures::{SinkExt, StreamExt};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use super::*;
use crate::node::PATIENCE;

struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Socket {
    /// With its key among the protocols, as a browser must.
    async fn open(api: &Api, query: &str) -> Result<Self, u16> {
        let mut request =
            format!("{}/v1/networks/acme/socket{query}", api.url.replace("http", "ws")).into_client_request().unwrap();
        request.headers_mut().insert("sec-websocket-protocol", format!("wardroom, key.{}", api.key).parse().unwrap());
        match tokio_tungstenite::connect_async(request).await {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(Error::Http(response)) => Err(response.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    /// The next message, or the code that it closes with.
    async fn next(&mut self) -> Value {
        match tokio::time::timeout(PATIENCE, self.0.next()).await.unwrap().unwrap().unwrap() {
            Message::Close(frame) => u16::from(frame.unwrap().code).into(),
            message => serde_json::from_slice(&message.into_data()).unwrap(),
        }
    }

    async fn ask(&mut self, message: impl ToString) -> Value {
        self.0.send(Message::text(message.to_string())).await.unwrap();
        self.next().await
    }
}

async fn phone(node: &Node, entity: &str) -> Api {
    node.root.make_key(json!({ "role": "member", "scope": "acme", "entity": entity })).await
}

#[tokio::test]
async fn a_phone_sends_its_own_positions_and_hears_what_is_near_and_no_more() {
    let node = with_agents(json!({ "greeter": greeter() })).await;
    let phone = phone(&node, "me").await;
    let wait = |who: &str, lon| [fix(who, lon, 0), fix(who, lon, 90)];
    node.root.walk(wait("earlier", 10.5)).await;
    node.root.hears(1, "agent.said", &["text"]).await;
    phone.post(POSITIONS, json!([fix("me", 10.5, 0), fix("other", 10.5, 0)])).await.refused(403, "forbidden");
    assert_eq!(phone.post(POSITIONS, json!({ "lon": 10.5, "lat": 50.5 })).await.ok()["accepted"], 1);
    node.root.walk([wait("far", 11.5), wait("near", 10.5)].concat()).await;
    node.root.hears(3, "agent.said", &["text"]).await;
    assert_eq!(
        phone.heard("*", &["type", "entity", "text"]).await,
        ["entity.entered me null", "agent.said null Hello, near."]
    );

    for path in [ENTITIES, "/v1/tasks", "/v1/rooms", "/v1/keys", "/v1/networks/acme/map", "/v1/route?lon=10.5&lat=50.5"]
    {
        phone.get(path).await.refused(403, "forbidden");
    }
    phone.chat(json!({ "entity": "me", "message": "hi" })).await.refused(403, "forbidden");
    phone.post("/v1/keys", json!({ "role": "guest" })).await.refused(403, "forbidden");
    phone.delete(&format!("{ENTITIES}/near")).await.refused(404, "not_found");
    phone.delete(&format!("{ENTITIES}/me")).await.ok();
    assert_eq!(phone.heard("entity.*", &["reason"]).await, ["null", "removed"]);
}

#[tokio::test]
async fn a_socket_answers_each_message_and_sends_events_until_its_key_or_its_node_goes() {
    let node = with_agents(json!({ "greeter": greeter() })).await;
    let phone = phone(&node, "me").await;
    assert_eq!(Socket::open(&node.root.with_key("wrong"), "").await.err(), Some(401));
    phone.get("/v1/networks/acme/socket").await.refused(400, "malformed_request");
    let (mut sender, mut listener) =
        (Socket::open(&phone, "?type=none").await.unwrap(), Socket::open(&phone, "").await.unwrap());
    assert_eq!(sender.ask("{").await["code"], "malformed_request");
    assert_eq!(sender.ask(fix("other", 10.5, 0)).await["code"], "forbidden");
    let answer = sender.ask(json!([fix("me", 10.5, 0), fix("me", 10.5, 0), fix("me", 10.5, 90)])).await;
    assert_eq!(answer, json!({ "type": "accepted", "accepted": 2, "dropped": 1 }));
    let (entered, said) = (listener.next().await, listener.next().await);
    assert_eq!([&entered["type"], &said["text"]], ["entity.entered", "Hello, me."]);
    let mut resumed = Socket::open(&phone, &format!("?after={}", entered["id"])).await.unwrap();
    assert_eq!(resumed.next().await, said);
    assert_eq!(resumed.ask("x".repeat(65 << 10)).await, 1009);

    let mut backend = Socket::open(&node.root, "?type=none").await.unwrap();
    node.root.delete(&format!("/v1/keys/{}", text(&phone.get("/v1/me").await.ok()["id"]))).await.ok();
    assert_eq!(
        json!([sender.ask(fix("me", 10.5, 99)).await["code"], sender.next().await]),
        json!(["unauthorized", 1008])
    );
    node.terminate().await;
    assert_eq!(backend.next().await, 1001);
}

#[tokio::test]
async fn a_key_that_is_made_for_an_entity_reaches_no_further_than_its_maker() {
    let node = Node::start().await;
    let with_secret =
        |who: &str, lon: f64| json!({ "entity": who, "lon": lon, "lat": 50.5, "attributes": { "secret": 1 } });
    node.root.walk([with_secret("guard", 11.5), with_secret("away", 13.0)]).await;
    let desk = node.root.make_key(json!({ "role": "member", "scope": DESK })).await;
    let (guard, here) =
        (desk.make_key(json!({ "role": "guest", "entity": "guard" })).await, json!({ "lon": 10.5, "lat": 50.5 }));
    assert_eq!(guard.walk([here.clone()]).await["dropped"], 1);
    guard.delete(&format!("{ENTITIES}/guard")).await.refused(404, "not_found");
    desk.walk([json!({ "entity": "away", "lon": 10.5, "lat": 50.5 })]).await;
    assert_eq!(desk.get(&format!("{ENTITIES}/away")).await.ok()["attributes"], json!({}));
    assert!(
        guard.post(POSITIONS, vec![here; 101].into()).await.refused(422, "invalid_request").contains("at most 100")
    );
}
