//! Several replicas in one process, over real connections.

use std::net::TcpListener;

use futures::future::join_all;
use wardroom_state::{BlobId, Health, Proposal};

use super::*;
use crate::group::{Beat, Phase};
use crate::{Peering, Role, Seeds};

pub(super) const SECRET: &str = "a-secret-for-tests-only";

pub(super) struct Node {
    pub(super) replica: Replica,
    pub(super) address: String,
    _folder: TempDir,
}

pub(super) fn peering(seeds: Seeds) -> Peering {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    Peering {
        advertise: listener.local_addr().unwrap().to_string(),
        listener,
        secret: SECRET.into(),
        other_secret: None,
        seeds,
    }
}

pub(super) async fn start(name: &str, role: Role, peering: Peering) -> Node {
    let (folder, address) = (TempDir::new().unwrap(), peering.advertise.clone());
    let settings =
        Settings { name: Some(name.into()), role: Some(role), peering: Some(peering), ..Settings::default() };
    let replica = Replica::start(Folder::open(folder.path()).unwrap(), settings).await.unwrap().patient();
    tokio::time::timeout(std::time::Duration::from_secs(60), replica.ready()).await.unwrap();
    Node { replica, address, _folder: folder }
}

pub(super) async fn found() -> Node {
    start("a", Role::Voter, peering(Seeds::None)).await
}

pub(super) async fn join(name: &str, role: Role, seed: &Node) -> Node {
    start(name, role, peering(Seeds::Join(vec![seed.address.clone()]))).await
}

/// A command that shows how often it was applied, in the epoch of the one room.
fn claim(replica: &Replica) -> Command {
    Command::ClaimRoom { room: ROOM, node: replica.view().placement(ROOM).unwrap().unwrap().node }
}

const ROOM: wardroom_state::RoomId =
    wardroom_state::RoomId { network: NetworkId(1), number: wardroom_state::PlaceNumber(0) };

async fn make_room(replica: &Replica) {
    let change = wardroom_state::NetworkChange {
        id: ROOM.network,
        name: "acme".into(),
        base_version: 0,
        layout: replica.upload(ROOM.network, b"").await.unwrap(),
        next_place: wardroom_state::PlaceNumber(1),
        removed: Vec::new(),
        cancel: false,
        webhooks: Vec::new(),
        budgets_changed: false,
        has_schedules: false,
        host: None,
        retention: Default::default(),
        by: wardroom_state::KeyId::ROOT,
        note: Default::default(),
        once: None,
    };
    replica.write(Command::ApplyNetwork(change)).await.unwrap();
    replica.write(Command::PlaceRoom { room: ROOM }).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn every_write_applies_once_while_the_leadership_goes_round() {
    let a = found().await;
    let (b, c) = (join("b", Role::Voter, &a).await, join("c", Role::Voter, &a).await);
    let nodes = [&a.replica, &b.replica, &c.replica];
    make_room(nodes[0]).await;
    let (turns_over, command) = (tokio_util::sync::CancellationToken::new(), claim(nodes[0]));
    let write = async |replica: &Replica| {
        let mut claims = Vec::new();
        while !turns_over.is_cancelled() {
            claims.extend(match replica.write(command.clone()).await.unwrap() {
                wardroom_state::Outcome::Claimed(epoch) => Some(epoch),
                _ => None,
            });
        }
        claims
    };
    let hand_round = async {
        for heir in nodes.iter().cycle().skip(1).take(9) {
            while heir.leader() != Some(heir.id()) {
                for node in nodes {
                    node.core.raft.trigger().transfer_leader(heir.id()).await.unwrap();
                }
                heir.core.pause(1).await;
            }
        }
        turns_over.cancel();
    };
    let (claims, ()) = tokio::join!(join_all(nodes.into_iter().cycle().take(24).map(write)), hand_round);
    let (epoch, mut claims) = (nodes[0].read().await.unwrap().placement(ROOM).unwrap().unwrap().epoch, claims.concat());
    claims.sort_unstable();
    // Only if a starved machine had the room moved would other epochs have gone by, and then no later claim counts.
    assert!(claims.len() > 24 && claims.iter().copied().eq(1..=claims.len() as u64), "a write was lost or doubled");
    assert!(
        epoch == claims.len() as u64
            || !matches!(claim(nodes[0]), Command::ClaimRoom { node, .. } if node == a.replica.id())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proposal_that_is_offered_twice_enters_the_log_once() {
    let a = found().await;
    let b = join("b", Role::Gateway, &a).await;
    make_room(&b.replica).await;
    let bytes = wardroom_state::encode(&Proposal { at: crate::now(), command: claim(&b.replica) }).into();
    let (core, proposal) = (&b.replica.core, Encoded { id: [1; 16], bytes });
    let at = core.machine.applied.borrow().unwrap();
    join_all([(); 3].map(|()| core.offer(at.leader_id, at.index, &proposal))).await;
    assert!(!core.offer(at.leader_id, at.index, &proposal).await);
    assert_eq!(b.replica.read().await.unwrap().placement(ROOM).unwrap().unwrap().epoch, 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_that_joins_after_a_purge_is_sent_the_whole_state() {
    let a = found().await;
    let bytes: Vec<u8> = (0..6u32 << 20).map(|at| (at % 251) as u8).collect();
    let blob = a.replica.upload(NetworkId(1), &bytes).await.unwrap();
    until("the log is purged", || purged(&a.replica) > 0).await;
    let b = join("b", Role::Worker, &a).await;
    assert!(b.replica.read().await.unwrap().blob(blob).unwrap() == bytes);

    let differ = async || {
        let digests = b.replica.digests().await.unwrap().nodes;
        digests[0].1.as_ref().unwrap() != digests[1].1.as_ref().unwrap()
    };
    assert!(!differ().await);
    let blob = BlobId::new(NetworkId(1), crate::now(), [0; 10]);
    let stray = Proposal { at: crate::now(), command: Command::PutChunk { blob, index: 0, bytes: vec![1].into() } };
    let disk = &b.replica.core.machine.disk;
    let before = disk.snapshot();
    let mut overlay = wardroom_state::Overlay::new(&before);
    wardroom_state::apply(&mut overlay, stray, &mut Vec::new()).unwrap().unwrap();
    disk.commit(overlay.into_writes(), []);
    assert!(differ().await);
}

#[tokio::test]
async fn a_new_leader_does_not_take_a_stopping_node_for_up_on_its_earlier_heartbeat() {
    let a = found().await;
    let others = [join("b", Role::Voter, &a).await, join("c", Role::Voter, &a).await];
    let id = a.replica.id();
    let heard = others[0].replica.core.link.book.page(id).beat.unwrap().0;
    let earlier = Beat { phase: Phase::Serving, applied: a.replica.core.machine.applied_index(), ..heard };
    let repeat = async {
        loop {
            others.iter().for_each(|it| it.replica.core.link.book.heard_beat(id, earlier.clone()));
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    };
    let watch = async {
        a.replica.hand_over().await;
        for _ in 0..10 {
            assert_ne!(others[0].replica.read().await.unwrap().node(id).unwrap().unwrap().health, Health::Up);
            a.replica.core.pause(1).await;
        }
    };
    tokio::select! {
        () = repeat => {}
        () = watch => assert_ne!(a.replica.leader(), Some(id)),
    }
}
