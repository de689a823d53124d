use std::fs;
use std::path::{Path, PathBuf};

use super::*;

const SHOP: [&str; 2] = ["A refund takes a week.", "The shop opens at nine."];

fn closed() -> TempDir {
    let (index, folder) = index_of(&SHOP);
    embed(&index, topics);
    folder
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn copy(from: &Path, to: &Path) {
    crate::remove(to).unwrap();
    for file in files(from) {
        let target = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(file, target).unwrap();
    }
}

#[test]
fn everything_survives_a_restart() {
    let folder = closed();
    let index = Index::open(folder.path()).unwrap();
    assert_eq!((index.revision(), embed(&index, topics).len(), found_by_both(&index, "hours")), (1, 0, vec![1]));
    assert!(Index::open(folder.path()).err().unwrap().to_string().ends_with("it is open already"));
}

#[test]
fn the_index_recovers_from_damage_to_any_file() {
    let (original, folder) = (closed(), TempDir::new().unwrap());
    type Damage = fn(Vec<u8>) -> Option<Vec<u8>>;
    let damages: [Damage; 4] = [
        |_| None,
        |_| Some(Vec::new()),
        |bytes| Some(bytes[..bytes.len() / 2].to_vec()),
        |bytes| Some(bytes.iter().enumerate().map(|(at, byte)| if at % 97 == 3 { !byte } else { *byte }).collect()),
    ];
    for file in files(original.path()) {
        for damage in damages {
            copy(original.path(), folder.path());
            let file = folder.path().join(file.strip_prefix(original.path()).unwrap());
            match damage(fs::read(&file).unwrap()) {
                Some(bytes) => fs::write(&file, bytes).unwrap(),
                None => fs::remove_file(&file).unwrap(),
            }
            let index = Index::open(folder.path()).unwrap();
            if index.revision() == 0 {
                assert!(!index.has_any(query("").shelves) && !file.starts_with(folder.path().join("vectors")));
                index.update(vec![put(0, SHOP[0]), put(1, SHOP[1])], 1).unwrap();
            }
            index.update(vec![put(2, "Bicycles for hire.")], 2).unwrap();
            embed(&index, topics);
            assert_eq!(["money back", "nine", "bike"].map(|it| found_by_both(&index, it)), [[0], [1], [2]], "{file:?}");
        }
    }
}

#[test]
fn another_format_is_built_again_with_the_same_vectors() {
    let folder = closed();
    let meta = folder.path().join("keywords/meta.json");
    fs::write(&meta, fs::read_to_string(&meta).unwrap().replace("\"1 1\"", "\"0 1\"")).unwrap();
    let index = Index::open(folder.path()).unwrap();
    assert_eq!((index.revision(), found(&index, "refund")), (0, vec![]));
    index.update(vec![put(0, SHOP[0])], 1).unwrap();
    assert_eq!((index.lag(), found_by_both(&index, "money back")), (0, vec![0]));
}

#[test]
fn either_half_may_be_behind_the_other() {
    for (behind, lacking, gone) in
        [("vectors", "Bicycles for hire.", SHOP[0]), ("keywords", SHOP[0], "Bicycles for hire.")]
    {
        let (folder, earlier) = (closed(), TempDir::new().unwrap());
        copy(&folder.path().join(behind), earlier.path());
        let index = Index::open(folder.path()).unwrap();
        index.update(vec![put(0, "Bicycles for hire.")], 2).unwrap();
        embed(&index, topics);
        drop(index);
        copy(earlier.path(), &folder.path().join(behind));

        let index = Index::open(folder.path()).unwrap();
        assert_eq!(embed(&index, topics), [lacking]);
        index.update(vec![put(7, gone)], 3).unwrap();
        assert_eq!(embed(&index, topics), [gone]);
    }
}

#[test]
fn a_commit_that_was_cut_short_can_be_made_again() {
    let many: Vec<String> = (0..20).map(|n| format!("Rule r{n}.")).collect();
    let (index, folder) = index_of(&many.iter().map(|it| &**it).collect::<Vec<_>>());
    let meta = folder.path().join("keywords/meta.json");
    let before = fs::read(&meta).unwrap();
    index.update(vec![put(0, "Changed.")], 2).unwrap();
    drop(index);
    fs::write(&meta, before).unwrap();

    let index = Index::open(folder.path()).unwrap();
    assert_eq!((index.revision(), found(&index, "changed")), (1, vec![]));
    index.update(vec![put(0, "Changed.")], 2).unwrap();
    assert_eq!(found(&index, "changed"), [0]);
}

#[test]
fn many_small_changes_lose_no_vector_and_leave_little_behind() {
    let (index, folder) = index_of(&[]);
    for n in 0..150 {
        index.update(vec![put(n % 40, &format!("Memory {n}."))], 2).unwrap();
        assert_eq!(embed(&index, topics).len(), 1);
    }
    drop(index);
    let index = Index::open(folder.path()).unwrap();
    assert!(embed(&index, topics).is_empty());
    let bytes: u64 = files(folder.path()).iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!(bytes < 8 << 20, "{bytes}");
}
