//! Who may talk to a node, and how much they may say.

use serde_bytes::ByteBuf;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::group::{SECRET, found, join, peering};
use crate::peer::{Hello, Link, Rejection};
use crate::{Peering, Role, Seeds, Settings};

fn link(secret: &str, other_secret: Option<&str>) -> Link {
    let peering = Peering { secret: secret.into(), other_secret: other_secret.map(Into::into), ..peering(Seeds::None) };
    let settings = Settings { peering: Some(peering), ..Settings::default() };
    Link::new(7, settings.member(None), &settings).unwrap()
}

async fn rejection(link: &Link, address: &str, hello: Hello) -> Option<Rejection> {
    link.dial_as(address, hello)
        .await
        .err()
        .map(|error| Rejection::of(&error).unwrap_or_else(|| panic!("{error}")).clone())
}

#[tokio::test]
async fn each_side_must_prove_the_secret() {
    let node = found().await;
    // The second trusts the node, so it is the node that turns it away.
    for stranger in [link("some-other-secret-entirely", None), link("some-other-secret-entirely", Some(SECRET))] {
        assert_eq!(rejection(&stranger, &node.address, stranger.hello(None)).await, Some(Rejection::Secret));
    }
    let fellow = link(SECRET, Some("some-other-secret-entirely"));
    assert_eq!(rejection(&fellow, &node.address, fellow.hello(None)).await, None);

    let (mut plain, mut heard) = (tokio::net::TcpStream::connect(&node.address).await.unwrap(), Vec::new());
    plain.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    drop(plain.read_to_end(&mut heard).await);
    assert!(heard.len() <= 7, "more than an alert was sent: {heard:?}");
}

#[tokio::test]
async fn a_caller_must_share_a_protocol_and_the_cluster_and_want_this_very_node() {
    let (node, caller) = (found().await, link(SECRET, None));
    let id = node.replica.id();
    let hello = |protocols, cluster, wanted| Hello { protocols, cluster, ..caller.hello(Some((wanted, "a".into()))) };
    for (hello, expected) in [
        (hello((1, 9), Some(id), id), None),
        (hello((2, 9), Some(id), id), Some(Rejection::Protocol(env!("CARGO_PKG_VERSION").into()))),
        (hello((1, 1), Some(id ^ 1), id), Some(Rejection::OtherCluster)),
        (hello((1, 1), None, id), Some(Rejection::OtherCluster)),
        (hello((1, 1), Some(id), id ^ 1), Some(Rejection::OtherNode("a".into()))),
    ] {
        assert_eq!(rejection(&caller, &node.address, hello).await, expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_has_a_limit_and_a_stream_that_nobody_reads_holds_up_no_other() {
    let a = found().await;
    let b = join("b", Role::Gateway, &a).await;
    let (sender, mut called) = tokio::sync::mpsc::unbounded_channel();
    a.replica.answer(move |_, channel| drop(sender.send(channel)));
    let mut unread = b.replica.call(a.replica.id(), "test").await.unwrap();
    let error = unread.send(&ByteBuf::from(vec![0; 17 << 20])).await.unwrap_err();
    assert!(error.to_string().contains("over the limit"), "{error}");

    let (large, mut reader) = (ByteBuf::from(vec![1; 8 << 20]), called.recv().await.unwrap());
    let mut stuck = std::pin::pin!(unread.send(&large));
    tokio::select! {
        biased;
        _ = &mut stuck => panic!("it was all sent with nobody reading"),
        written = b.replica.write(super::reserve(1)) => drop(written.unwrap()),
    }
    let (sent, received) = tokio::join!(stuck, reader.expect::<ByteBuf>());
    assert!(sent.is_ok() && received.unwrap() == large);
}
