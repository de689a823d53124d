//! `wardroom knowledge`, and the documents that a network file lists.

use serde_json::{Value, json};

use crate::node::{DESK, Node, run, text, wardroom};

fn write(node: &Node, path: &str, content: impl AsRef<[u8]>) {
    let path = node.home.path().join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

/// Writes `net/acme.json`, with `change` made to it.
fn write_network(node: &Node, change: impl FnOnce(&mut Value)) {
    let mut file = node.file();
    change(&mut file);
    write(node, "net/acme.json", file.to_string());
}

/// Each document's scope and title, and its audience if it has one.
async fn shelved(node: &Node) -> Vec<String> {
    let list = node.cli(&["knowledge", "list", "--json"]).await.json();
    let line = |it: &Value| format!("{} {} {}", text(&it["scope"]), text(&it["title"]), it["audience"]);
    list["items"].as_array().unwrap().iter().map(|it| line(it).replace(" []", "")).collect()
}

#[tokio::test]
async fn a_bad_file_is_named_while_the_rest_are_added_and_found() {
    let node = Node::start().await;
    write(&node, "docs/hours.HTML", "<nav>MENU</nav><h1>Opening</h1><p>The workshop opens at eight.");
    write(&node, "docs/price/list.csv", b"Item;Price\r\nCaf\xe9 cr\xe8me;3\r\n");
    write(&node, "docs/broken.pdf", "%PDF-1.7\n");
    for passed_over in ["docs/.notes.md", "docs/~$lock.docx", "docs/logo.png"] {
        write(&node, passed_over, "x");
    }
    let added = node.cli(&["knowledge", "add", "docs", "gone.md", "--scope", "acme/*/desk"]).await;
    let causes = ["broken.pdf: it is damaged", "gone.md: it cannot be read", "logo.png", "2 of 4 files could not"];
    assert!(added.says(1, &causes).out.contains("acme/*/desk: 2 added, 0 replaced"));
    assert_eq!(shelved(&node).await, ["acme/*/desk docs/hours.HTML", "acme/*/desk docs/price/list.csv"]);

    let found = node.cli(&["knowledge", "search", "--room", "acme/western/desk", "workshop"]).await;
    assert!(!found.says(0, &["docs/hours.HTML > Opening (acme/*/desk)", "opens at eight"]).out.contains("MENU"));
    let found = node.cli(&["knowledge", "search", "--at", "10.5,50.5", "café", "--json"]).await.json();
    assert!(text(&found["items"][0]["text"]).contains("Item: Café crème\nPrice: 3"), "{found}");
    node.cli(&["knowledge", "search", "--room", "acme/west/lobby", "workshop"]).await.says(0, &["Nothing was found"]);
    node.cli(&["knowledge", "add", "docs", "--scope", "acme/north"]).await.says(1, &["not_found"]);
    node.cli(&["knowledge", "add", "docs", "--title", "All"]).await.says(1, &["--title names one file"]);
}

#[tokio::test]
async fn adding_again_replaces_from_any_folder_and_never_widens_the_audience() {
    let node = Node::start().await;
    write(&node, "docs/pay/rates.md", "Ten an hour.");
    node.cli(&["knowledge", "add", "docs/", "--audience", "staff"]).await.says(0, &["1 added"]);
    let inside = async |folder: &str, path: &str| {
        let mut command = wardroom(node.home.path());
        run(command.current_dir(node.home.path().join(folder)).args(["knowledge", "add", path])).await
    };
    inside("docs", ".").await.says(0, &["1 unchanged"]);
    inside("docs/pay", "..").await.says(0, &["1 unchanged"]);
    write(&node, "docs/pay/rates.md", "Twelve an hour.");
    inside("docs/pay", "rates.md").await.says(0, &["1 replaced", "only for staff"]);
    assert_eq!(shelved(&node).await, [r#"acme docs/pay/rates.md ["staff"]"#]);
    node.cli(&["knowledge", "add", "docs", "--audience", ""]).await.says(1, &["blank name"]);
    node.cli(&["knowledge", "add", "docs", "--audience"]).await.says(0, &["1 replaced"]);
    assert_eq!(shelved(&node).await, ["acme docs/pay/rates.md"]);
}

#[tokio::test]
async fn files_of_one_name_stay_apart_and_are_removed_by_title_or_id() {
    let node = Node::start().await;
    write(&node, "a/faq.md", "First.");
    write(&node, "b/faq.md", "Second.");
    node.cli(&["knowledge", "add", "a/faq.md", "b/faq.md", "a/../a/faq.md"]).await.says(0, &["2 added, 0 replaced"]);
    node.cli(&["knowledge", "add", "b/faq.md"]).await.says(0, &["1 unchanged"]);
    let added = node.cli(&["knowledge", "add", "b/faq.md", "--title", "a/faq.md", "--scope", DESK, "--json"]).await;
    let id = text(&added.json()["items"][0]["id"]).to_owned();

    node.cli(&["knowledge", "remove", "a/faq.md"]).await.says(1, &["2 documents are titled", &id]);
    node.cli(&["knowledge", "remove", "b/faq.md", "c/faq.md"]).await.says(1, &["no document has the title `c/faq.md`"]);
    node.cli(&["knowledge", "remove", "a/faq.md", "--scope", "acme"]).await.says(0, &["Removed `a/faq.md` from acme."]);
    node.cli(&["knowledge", "remove", &id]).await.says(0, &[DESK]);
    assert_eq!(shelved(&node).await, ["acme b/faq.md"]);
}

#[tokio::test]
async fn apply_makes_the_listed_documents_match_the_file_and_leaves_the_others() {
    let node = Node::start().await;
    node.root.post("/v1/knowledge", json!({ "scope": "acme", "title": "own", "text": "Added by hand." })).await.ok();
    write(&node, "net/docs/hours.md", "# Hours\n\nFrom eight.\n");
    write(&node, "net/docs/old.md", "Going.");
    write(&node, "net/pay.txt", "Ten.");
    write_network(&node, |file| {
        file["knowledge"] = json!(["docs", { "file": "pay.txt", "room": "desk", "audience": ["staff"] }]);
        file["communities"][0]["rooms"][0]["knowledge"] = json!([{ "title": "Note", "text": "Ring the bell." }]);
    });
    node.cli(&["check", "net/acme.json"]).await.says(0, &["It lists 4 documents."]);
    node.cli(&["apply", "net/acme.json"]).await.says(0, &["+ acme document `docs/hours.md`", "version 2: 4 added"]);
    node.cli(&["apply", "net/acme.json"]).await.says(0, &["already matches"]);
    node.cli(&["knowledge", "search", "--room", DESK, "bell"]).await.says(0, &["Ring the bell."]);
    node.cli(&["knowledge", "remove", "Note"]).await.says(1, &["the network's file lists `Note`"]);

    let export = node.cli(&["export", "acme"]).await.says(0, &["From eight.", "room: desk"]).out;
    assert!(!export.contains("Added by hand"));
    write(&node, "export.yaml", export);
    node.cli(&["apply", "export.yaml"]).await.says(0, &["already matches"]);

    write(&node, "net/docs/hours.md", "# Hours\n\nFrom nine.\n");
    std::fs::remove_file(node.home.path().join("net/docs/old.md")).unwrap();
    let (before, diff) = (shelved(&node).await, ["text: + From nine.", "- acme document `docs/old.md`"]);
    node.cli(&["apply", "net/acme.json", "--dry-run"]).await.says(0, &diff);
    assert_eq!(shelved(&node).await, before);
    node.cli(&["apply", "net/acme.json"]).await.says(0, &["version 3: 0 added, 1 changed, 1 removed"]);
    let after = ["acme docs/hours.md", "acme own", r#"acme/*/desk pay.txt ["staff"]"#, "acme/west/desk Note"];
    assert_eq!(shelved(&node).await, after);

    node.root.apply(&node.file(), "").await.ok();
    assert_eq!(shelved(&node).await, ["acme own"]);
}

#[tokio::test]
async fn a_file_that_cannot_be_met_in_full_changes_nothing() {
    let node = Node::start().await;
    node.root.post("/v1/knowledge", json!({ "scope": "acme", "title": "own", "text": "Added by hand." })).await.ok();
    let listing = |entry: Value| {
        let mut file = node.file();
        file["knowledge"] = json!([{ "title": "fine", "text": "Fine." }, entry]);
        file
    };
    let taken = listing(json!({ "title": "own", "text": "Listed." }));
    assert!(node.root.apply(&taken, "").await.refused(409, "title_taken").contains("knowledge remove doc_"));
    write(&node, "net/empty.md", "\n");
    let path = listing("net/empty.md".into());
    assert!(node.root.apply(&path, "").await.refused(422, "invalid_network").contains("never opens files"));
    write(&node, "acme.json", path.to_string());
    for command in ["check", "apply"] {
        node.cli(&[command, "acme.json"]).await.says(1, &["`net/empty.md`: it has no text"]);
    }
    assert_eq!(shelved(&node).await, ["acme own"]);
}

#[tokio::test]
async fn applying_again_mends_an_apply_that_a_crash_cut_off() {
    const DOCUMENTS: usize = 300;
    let mut node = Node::start().await;
    let mut file = node.file();
    file["knowledge"] = (0..DOCUMENTS).map(|n| json!({ "title": format!("t{n}"), "text": "Words." })).collect();
    let request = node.root.request(reqwest::Method::PUT, "/v1/networks/acme").json(&file);
    let cut_off = tokio::spawn(request.send());
    while node.root.get("/v1/knowledge?limit=1").await.ok()["items"] == json!([]) && !cut_off.is_finished() {}
    node.crash().await;

    let kept = shelved(&node).await.len();
    let changes = node.root.apply(&file, "").await.ok()["changes"].as_array().unwrap().len();
    assert_eq!((kept + changes, shelved(&node).await.len()), (DOCUMENTS, DOCUMENTS));
}
