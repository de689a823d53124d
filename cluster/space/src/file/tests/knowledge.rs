//! `knowledge` and `recall`.

use serde_json::json;

use crate::testing::{accepted, accepted_with, assert_says, collection, rectangle, refused, refused_with};
use crate::{Loaded, Recall};

const FILES: [(&str, &str); 5] = [
    ("faq.md", "Ask us."),
    ("docs/hours.md", "8 to 20"),
    ("docs/staff/codes.md", "1234"),
    ("docs/staff/pay.md", "monthly"),
    ("scans/blank.pdf", ""),
];

fn listed(loaded: &Loaded) -> Vec<String> {
    loaded.documents.iter().map(|it| format!("{} {} {:?} {}", it.scope, it.title, it.audience, it.text)).collect()
}

#[test]
fn each_level_lists_files_folders_and_text() {
    let file = "
network: n
knowledge: [./faq.md, {file: faq.md, title: Desk, room: desk}]
communities:
  - id: east
    knowledge: docs/staff/
    rooms:
      - {id: desk, knowledge: {title: Note, text: '{{ as written }}', audience: [b, a]}}
      - {id: lobby, knowledge: [faq.md]}
";
    assert_eq!(
        listed(&accepted_with(file, &FILES)),
        [
            "n faq.md [] Ask us.",
            "n/*/desk Desk [] Ask us.",
            "n/east docs/staff/codes.md [] 1234",
            "n/east docs/staff/pay.md [] monthly",
            "n/east/desk Note [\"a\", \"b\"] {{ as written }}",
            "n/east/lobby faq.md [] Ask us.",
        ]
    );
    // The export keeps a community and a room that only their documents set apart from the default ones.
    let loaded = accepted_with("network: n\nrooms: [{id: lobby, knowledge: faq.md}]", &FILES);
    assert_eq!(listed(&loaded), ["n/home/lobby faq.md [] Ask us."]);
}

#[test]
fn the_closest_entry_decides_who_may_see_a_file() {
    let file = "
network: n
knowledge:
  - {file: docs/staff/pay.md, title: Pay, audience: boss}
  - docs
  - {file: docs/staff, audience: staff}
";
    assert_eq!(
        listed(&accepted_with(file, &FILES)),
        ["n Pay [\"boss\"] monthly", "n docs/hours.md [] 8 to 20", "n docs/staff/codes.md [\"staff\"] 1234"]
    );
}

#[test]
fn each_fills_a_path_from_its_feature_and_skips_a_gap() {
    let shops = collection(&[
        (json!({"name": "a", "guide": "faq.md"}), rectangle(0.0, 0.0, 1.0, 1.0)),
        (json!({"name": "b", "guide": null}), rectangle(2.0, 0.0, 3.0, 1.0)),
    ]);
    let file = "network: n\ncommunities: [{each: {file: shops.json}, knowledge: ['{{ guide }}']}]";
    let loaded = accepted_with(file, &[("shops.json", &*shops), FILES[0]]);
    assert_eq!(listed(&loaded), ["n/a faq.md [] Ask us."]);
    assert_says(&loaded.warnings[0], "skipped a document: `knowledge` is blank for");
}

#[test]
fn a_document_may_be_longer_than_a_context() {
    let text = "A line.\n".repeat(200_000);
    let loaded = accepted(&json!({"network": "n", "knowledge": [{"title": "t", "text": text}]}).to_string());
    assert_eq!(*loaded.documents[0].text, text);
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (rest, cause) in [
        ("knowledge:", "`knowledge` has no value"),
        ("knowledge: [fqa.md]", "line 2: `knowledge` names `fqa.md`: no such file"),
        ("knowledge: [scans]", "names `scans/blank.pdf`: it has no text"),
        ("knowledge: [faq.md, {title: faq.md, text: x}]", "the title `faq.md` is used twice"),
        ("knowledge: [{file: docs, title: All}]", "cannot share one `title`"),
        ("knowledge: [{text: x}]", "needs either `file`, or `title` and `text`"),
        ("knowledge: [{file: faq.md, title: t, text: x}]", "needs either"),
        ("knowledge: [{title: t, text: ' '}]", "`text` is blank"),
        ("knowledge: [{title: \"a\\nb\", text: x}]", "must be one line"),
        ("knowledge: [{file: faq.md, audience: }]", "`audience` has no value"),
        ("knowledge: [{file: faq.md, audiance: staff}]", "did you mean `audience`?"),
        ("knowledge: [{file: faq.md, room: loby}]", "no community has; did you mean `lobby`?"),
        ("rooms: [{id: a, knowledge: [{file: faq.md, room: a}]}]", "belongs only in the network's"),
        ("knowledge: [[faq.md]]", "must list paths"),
        ("recall: {threshold: 20}", "`threshold` must be from 0 to 1"),
        ("recall: {passages: 1.5}", "must be a whole number"),
        ("tools: {search_knowledge: {web: {allow: [example.org]}}}", "built-in tool"),
    ] {
        assert_says(&refused_with(&format!("network: n\n{rest}"), &FILES), cause);
    }
    assert_says(&refused("network: n\nknowledge: [faq.md]"), "a node never opens files");
}

#[test]
fn recall_stands_at_any_level_and_its_capabilities_are_known() {
    let loaded = accepted(
        "
network: n
recall: {passages: 0, threshold: 0.5}
rooms: [{id: a, recall: {}}]
agents: {assistant: {capabilities: [memory.write, memory.room, knowledge.search]}}
",
    );
    assert_eq!(loaded.network.settings.recall, Some(Recall { passages: 0, threshold: 0.5, ..Recall::default() }));
    assert_eq!(loaded.network.communities[0].rooms[0].settings.recall, Some(Recall::default()));
    assert_eq!(loaded.warnings, [""; 0]);
}
