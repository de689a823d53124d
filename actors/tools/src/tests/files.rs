use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::json;
use wardroom_space::{Effect, ToolSource};

use super::{Rig, assert_starts, told};
use crate::text::RESULT_BYTES_MAX;

fn rig(folder: &Path, write: bool) -> Rig {
    Rig::new(ToolSource::Files { folder: folder.to_str().unwrap().into(), write })
}

#[tokio::test]
async fn files_are_written_listed_and_read() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(rig(folder.path(), false).names().await, ["shop__list", "shop__read"]);
    let rig = rig(folder.path(), true);
    let effects: Vec<_> = rig.tools().await.unwrap().iter().map(|tool| tool.effect()).collect();
    assert_eq!(effects, [Effect::Read, Effect::Read, Effect::Idempotent]);
    assert_eq!(rig.call("shop__list", json!({})).await.unwrap(), "[The folder is empty.]");
    for path in ["z.txt", "a/b/é.txt"] {
        assert_eq!(rig.call("shop__write", json!({"path": path, "content": "né"})).await.unwrap(), "Wrote 3 bytes.");
    }
    assert_eq!(rig.call("shop__list", json!({})).await.unwrap(), "a/\nz.txt (3 bytes)");
    assert_eq!(rig.call("shop__list", json!({"path": "a/b/"})).await.unwrap(), "é.txt (3 bytes)");
    assert_eq!(rig.call("shop__read", json!({"path": "./a/b/é.txt"})).await.unwrap(), "né");
    assert_starts(&told(rig.call("shop__read", json!({"path": "no"})).await), "failed: `no` cannot be read: No such");
}

#[tokio::test]
async fn a_write_replaces_the_file_whole_and_respects_its_permissions() {
    let folder = tempfile::tempdir().unwrap();
    let (rig, file) = (rig(folder.path(), true), folder.path().join("a"));
    fs::write(&file, "old text").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    let reader = fs::File::open(&file).unwrap();
    rig.call("shop__write", json!({"path": "a", "content": "new"})).await.unwrap();
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old text");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o400)).unwrap();
    assert!(told(rig.call("shop__write", json!({"path": "a", "content": ""})).await).ends_with("it is read-only"));
    assert_eq!(rig.call("shop__list", json!({})).await.unwrap(), "a (3 bytes)");
}

#[tokio::test]
async fn no_path_or_link_leads_out_of_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let (folder, private) = (root.path().join("shared"), root.path().join("private"));
    fs::create_dir(&folder).unwrap();
    fs::write(&private, "private").unwrap();
    fs::write(folder.join("open"), "open").unwrap();
    for (link, target) in [("up", Path::new("..")), ("out", &private), ("in", Path::new("open"))] {
        symlink(target, folder.join(link)).unwrap();
    }
    let rig = rig(&folder, true);
    for path in ["../private", "a/../../private", private.to_str().unwrap(), "", ".", "a/", "a\0"] {
        assert_starts(&rig.tool("shop__read").await.check(&json!({"path": path})).unwrap_err(), "`path` must");
    }
    for path in ["out", "up/private", "up/new/file"] {
        assert_starts(&told(rig.call("shop__read", json!({"path": path})).await), "failed");
        assert_starts(&told(rig.call("shop__write", json!({"path": path, "content": "x"})).await), "failed");
    }
    assert_starts(&told(rig.call("shop__list", json!({"path": "up"})).await), "failed");
    assert_eq!(rig.call("shop__read", json!({"path": "in"})).await.unwrap(), "open");
    assert_eq!((fs::read_to_string(private).unwrap(), fs::read_dir(&root).unwrap().count()), ("private".into(), 2));
}

#[tokio::test]
async fn only_ordinary_text_files_are_read() {
    let folder = tempfile::tempdir().unwrap();
    assert!(std::process::Command::new("mkfifo").arg(folder.path().join("pipe")).status().unwrap().success());
    fs::create_dir(folder.path().join("sub")).unwrap();
    fs::write(folder.path().join("binary"), [1, 0, 2]).unwrap();
    let rig = rig(folder.path(), true);
    for (path, cause) in [("pipe", "not an ordinary file"), ("sub", "a folder"), ("binary", "UTF-16 text")] {
        assert!(told(rig.call("shop__read", json!({"path": path})).await).ends_with(cause));
    }
    assert!(told(rig.call("shop__write", json!({"path": "pipe", "content": ""})).await).ends_with("an ordinary file"));
}

#[tokio::test]
async fn large_files_and_folders_are_bounded() {
    let folder = tempfile::tempdir().unwrap();
    let (rig, large) = (rig(folder.path(), true), "x".repeat(RESULT_BYTES_MAX + 1));
    fs::write(folder.path().join("large"), &large).unwrap();
    (0..1000).for_each(|number| fs::write(folder.path().join(format!("{number:03}")), "").unwrap());
    let read = rig.call("shop__read", json!({"path": "large"})).await.unwrap();
    assert!(read == format!("[Only the first 8 MiB were read.]\n{}", &large[1..]));
    let listed = rig.call("shop__list", json!({})).await.unwrap();
    assert!(
        listed.starts_with("[These are the first 1000 of 1001 entries.]\n000") && listed.ends_with("999 (0 bytes)")
    );
    assert!(rig.tool("shop__write").await.check(&json!({"path": "a", "content": large})).is_err());
}

#[tokio::test]
async fn a_folder_may_appear_later() {
    let root = tempfile::tempdir().unwrap();
    let rig = rig(&root.path().join("later"), false);
    assert_starts(&told(rig.call("shop__list", json!({})).await), "not sent: the tool's `folder` cannot be opened");
    fs::create_dir(root.path().join("later")).unwrap();
    assert!(rig.call("shop__list", json!({})).await.is_ok());
}
