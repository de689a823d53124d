//! Which row of the matrix each distinct text has, and how many chunks share it.
//!
//! Only writers need this, so it is kept apart from what searches read, and a big update can count at leisure.

use std::collections::HashMap;

#[derive(Default)]
pub(crate) struct Ledger {
    rows: HashMap<u128, u32>,
    /// By row: the text's key, and the chunks that have it.
    uses: Vec<(u128, u32)>,
    free: Vec<u32>,
}

impl Ledger {
    pub(crate) fn row(&self, key: u128) -> Option<u32> {
        self.rows.get(&key).copied()
    }

    /// Counts one more chunk with this text. Also says whether it is the first.
    pub(crate) fn hold(&mut self, key: u128) -> (u32, bool) {
        let row = *self.rows.entry(key).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.uses.push((key, 0));
                self.uses.len() as u32 - 1
            })
        });
        let uses = &mut self.uses[row as usize];
        *uses = (key, uses.1 + 1);
        (row, uses.1 == 1)
    }

    /// Counts one chunk fewer. If it was the last, the row is free, and this returns its key.
    pub(crate) fn release(&mut self, row: u32) -> Option<u128> {
        let (key, chunks) = &mut self.uses[row as usize];
        *chunks -= 1;
        (*chunks == 0).then(|| {
            self.rows.remove(key);
            self.free.push(row);
            *key
        })
    }

    /// Each row, and the chunks that have it.
    pub(crate) fn counts(&self) -> impl Iterator<Item = (u32, usize)> {
        (0..).zip(self.uses.iter().map(|(_, chunks)| *chunks as usize))
    }
}
