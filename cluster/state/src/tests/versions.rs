//! A network's history, and the texts that its versions share.

use wardroom_space::Retention;

use super::*;

const FOR_AN_HOUR: Retention =
    Retention { tasks_ms: None, conversations_ms: None, events_ms: None, versions_ms: Some(3_600_000) };

impl World {
    fn history(&self) -> Vec<u64> {
        self.state().network_versions(NET, None).map(|version| version.unwrap().number).collect()
    }

    /// Makes a version that keeps old ones for an hour, with these texts ready for it.
    fn version_with(&mut self, texts: &[u8]) {
        for &text in texts {
            let (hash, text) = (TextHash([text; 32]), Some(self.upload(&[&[text]])));
            self.run(Command::KeepText { network: NET, hash, text }).unwrap();
        }
        let note = VersionNote { details: Some(self.upload(&[b"details"])), ..VersionNote::default() };
        let change = NetworkChange { retention: FOR_AN_HOUR, note, ..self.draft(&[], false) };
        self.run(Command::ApplyNetwork(change)).unwrap();
    }

    fn list(&mut self, title: &str, text: u8) -> Document {
        let document = Document {
            id: DocumentId::new(NET, self.now, self.unique()),
            shelf: Shelf::Network,
            title: title.into(),
            audience: Vec::new(),
            text: self.upload(&[&[text]]),
            bytes: 1,
            digest: [text; 32],
            listed: true,
            added_by: KeyId::ROOT,
            added_at: self.now,
            revision: 0,
        };
        self.run(Command::PutDocument { document, once: None }).unwrap();
        self.state().document_titled(NET, &Shelf::Network, title).unwrap().unwrap()
    }

    fn has_blob(&self, blob: Blob) -> bool {
        self.state().blob(blob).is_ok()
    }
}

#[test]
fn a_request_makes_one_version_however_often_it_comes_and_none_after_it_found_nothing_to_do() {
    let mut world = World::new();
    let attempt = |world: &mut World, key| {
        let change = NetworkChange { once: once(key, "back"), ..world.draft(&[], false) };
        world.run(Command::ApplyNetwork(change)).unwrap()
    };
    assert_eq!(attempt(&mut world, "a"), Outcome::Done);
    assert_eq!(attempt(&mut world, "a"), Outcome::Repeated(Resource::Version { number: 2, is_new: true }));
    world.run(Command::LeaveNetwork { version: 2, once: once("b", "back").unwrap() }).unwrap();
    assert_eq!(attempt(&mut world, "b"), Outcome::Repeated(Resource::Version { number: 2, is_new: false }));
    assert_eq!(world.history(), [2, 1]);
}

#[test]
fn a_retention_counts_from_when_a_version_was_replaced_and_spares_the_current_one() {
    let mut world = World::new();
    world.wait(100 * HOUR);
    world.version_with(&[]);
    world.wait(HOUR / 2);
    world.version_with(&[]);
    let second = world.state().network_version(NET, 2).unwrap().unwrap();
    assert_eq!(world.history(), [3, 2, 1]);
    world.wait(HOUR * 3 / 4);
    assert_eq!(world.history(), [3, 2]);
    world.wait(100 * HOUR);
    assert_eq!(world.history(), [3]);
    assert!(!world.has_blob(second.layout) && !world.has_blob(second.note.details.unwrap()));
}

#[test]
fn a_listed_text_is_kept_once_and_for_as_long_as_a_document_or_a_version_needs_it() {
    let mut world = World::new();
    world.version_with(b"abc");
    let [first, twin, other] =
        [("first", b'a'), ("twin", b'a'), ("other", b'b')].map(|(title, it)| world.list(title, it));
    assert_eq!(first.text, twin.text);
    // The apply was cut off before it stored the document with this text.
    let unused = world.state().kept_text(NET, TextHash([b'c'; 32])).unwrap().unwrap().text;
    let kept = |world: &mut World, time| {
        world.wait(time);
        world.wait(HOUR / 5);
        [first.text, other.text, unused].map(|blob| world.has_blob(blob))
    };
    assert_eq!(kept(&mut world, 100 * HOUR), [true; 3]);

    world.version_with(&[]);
    for id in [first.id, other.id] {
        world.run(Command::RemoveDocument { id }).unwrap();
    }
    assert_eq!(kept(&mut world, HOUR / 2), [true; 3]);
    assert_eq!(kept(&mut world, HOUR), [true, false, false]);
    let gone = Command::KeepText { network: NET, hash: TextHash([b'b'; 32]), text: None };
    assert_eq!(world.run(gone), Err(Refusal::Outdated { current: 3 }));
}
