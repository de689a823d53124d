//! The state reads the same whether its changes are in memory, on their way to the disk, or there.

use std::collections::BTreeMap;

use tempfile::TempDir;
use wardroom_state::{Order, Read, Record};

use crate::Snapshot;
use crate::disk::Disk;

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

fn assert_same(snapshot: &Snapshot, model: &Model, chance: &mut fastrand::Rng) {
    let (from, to) = (vec![chance.u8(..20)], vec![chance.u8(20..=60)]);
    let mut expected: Vec<_> = model.range(from.clone()..to.clone()).map(|(k, v)| (k.clone(), v.clone())).collect();
    for order in [Order::Ascending, Order::Descending] {
        assert_eq!(snapshot.range(&from, &to, order).collect::<Result<Vec<_>, _>>().unwrap(), expected);
        expected.reverse();
    }
    for key in [from, to] {
        assert_eq!(snapshot.get(&key).unwrap().as_ref().map(Record::bytes), model.get(&key).map(Vec::as_slice));
    }
}

#[test]
fn every_snapshot_keeps_its_moment_while_changes_are_made_and_stored() {
    let (folder, mut chance) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(1));
    let (disk, mut model, mut held) = (Disk::open(folder.path()).unwrap(), Model::new(), Vec::new());
    std::thread::scope(|scope| {
        let changes = scope.spawn(|| {
            for change in 0..600_u32 {
                let mut write = |_| (vec![chance.u8(..60)], chance.bool().then(|| change.to_be_bytes().to_vec()));
                let writes: BTreeMap<_, _> = (0..change % 9).map(&mut write).collect();
                for (key, value) in writes.clone() {
                    drop(if let Some(value) = value { model.insert(key, value) } else { model.remove(&key) });
                }
                disk.commit(writes.into_iter().map(|(key, value)| (key, value.map(Record::from))), []);
                held.push((disk.snapshot(), model.clone()));
                for (snapshot, model) in [&held[change as usize], &held[chance.usize(..held.len())]] {
                    assert_same(snapshot, model, &mut chance);
                }
            }
        });
        while !changes.is_finished() {
            disk.store().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    });
    disk.store().unwrap();
    drop((held, disk));
    assert_same(&Disk::open(folder.path()).unwrap().snapshot(), &model, &mut chance);
}
