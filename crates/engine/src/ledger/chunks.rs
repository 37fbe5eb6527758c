//! Splits a ledger over objects that etcd accepts, and puts it together again.
//!
//! Kubernetes cannot write two objects at once, so every mix of old and new chunks must be a sound ledger. An entry
//! therefore stays in its chunk, and if that overflows it moves only to a new one. New chunks are written first, in
//! order, so that there is never a gap, and then the others from the last to the first: a crash then leaves an entry
//! twice rather than not at all, and the later copy is the newer.

use std::collections::BTreeMap;

use super::Ledger;
use super::format::{Chunk, FORMAT, Row};

/// New entries go into a chunk up to this size. The rest is room for the entries to grow.
const FILL: usize = 200 * 1024;
const LIMIT: usize = 900 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Damage {
    #[error("chunk {0} is missing")]
    Missing(usize),
    #[error("it has format {0}, which only a newer release can read")]
    Newer(u64),
    #[error("it cannot be read: {0}")]
    Unreadable(String),
}

/// The chunks for `ledger`, differing from those that are `stored` as little as possible.
pub fn arrange(ledger: &Ledger, stored: &[Chunk]) -> Vec<Chunk> {
    let owned = ledger.entries.iter().map(|(key, entry)| Row::of(&ledger.cluster, key, entry));
    let elsewhere = ledger.elsewhere.iter().map(|((cluster, key), entry)| Row::of(cluster, key, entry));
    let wanted = ledger.wanted.iter().map(|key| Row::wanted(&ledger.cluster, key));
    let mut rows: BTreeMap<_, Row> = wanted.chain(owned).chain(elsewhere).map(|row| (row.address(), row)).collect();

    let mut chunks: Vec<(Chunk, usize)> =
        (0..stored.len().max(1)).map(|index| (Chunk::empty(&ledger.app, index), 0)).collect();
    let mut overflow = Vec::new();
    for (old, (chunk, size)) in stored.iter().zip(&mut chunks).rev() {
        for row in old.entries.iter().filter_map(|row| rows.remove(&row.address())) {
            if *size > 0 && *size + row.size() > LIMIT {
                overflow.push((stored.len(), row));
            } else {
                *size += row.size();
                chunk.entries.push(row);
            }
        }
    }
    for (first, row) in rows.into_values().map(|row| (0, row)).chain(overflow) {
        match chunks.iter_mut().skip(first).find(|(_, size)| *size == 0 || *size + row.size() <= FILL) {
            Some((chunk, size)) => {
                *size += row.size();
                chunk.entries.push(row);
            }
            None => {
                let size = row.size();
                chunks.push((Chunk { entries: vec![row], ..Chunk::empty(&ledger.app, chunks.len()) }, size));
            }
        }
    }

    let mut chunks: Vec<Chunk> = chunks.into_iter().map(|(chunk, _)| chunk).collect();
    // They are kept for as long as the app is.
    chunks.shrink_to_fit();
    chunks.iter_mut().for_each(|chunk| chunk.entries.shrink_to_fit());
    let count = chunks.len();
    if let Some(head) = chunks.first_mut() {
        head.chunks = count;
        let journals = ledger.journals_elsewhere.iter().chain([&ledger.journal]);
        head.hooks = journals.filter(|journal| !journal.is_empty()).cloned().collect();
        head.hooks.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        ledger.marks.iter().for_each(|slot| head.add_mark(slot));
    }
    chunks
}

/// The ledger in `chunks`, as seen from `cluster`. None if it was never finished, or is being released.
pub fn assemble(chunks: &[Chunk], cluster: &str) -> Result<Option<Ledger>, Damage> {
    if let Some(chunk) = chunks.iter().find(|chunk| chunk.format > FORMAT) {
        return Err(Damage::Newer(chunk.format.into()));
    }
    let by_index: BTreeMap<usize, &Chunk> = chunks.iter().map(|chunk| (chunk.index, chunk)).collect();
    let head = match by_index.get(&0) {
        Some(head) if head.chunks > 0 => head,
        None if !chunks.is_empty() => return Err(Damage::Missing(0)),
        _ => return Ok(None),
    };
    if let Some(missing) = (0..head.chunks).find(|index| !by_index.contains_key(index)) {
        return Err(Damage::Missing(missing));
    }
    let rows: BTreeMap<_, &Row> =
        by_index.values().flat_map(|chunk| &chunk.entries).map(|row| (row.address(), row)).collect();
    let mut ledger = Ledger { marks: head.marks(), ..Ledger::new(head.app_id(), cluster) };
    for journal in head.hooks.iter().cloned() {
        if journal.cluster == cluster { ledger.journal = journal } else { ledger.journals_elsewhere.push(journal) }
    }
    for ((place, key), row) in rows {
        match (row.entry(), place == cluster) {
            (Some(entry), true) => drop(ledger.entries.insert(key, entry)),
            (Some(entry), false) => drop(ledger.elsewhere.insert((place, key), entry)),
            (None, true) => drop(ledger.wanted.insert(key)),
            (None, false) => {}
        }
    }
    Ok(Some(ledger))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;
    use wharf_manifest::{FieldSet, ObjectKey};

    use super::*;
    use crate::ledger::AppId;

    fn key(number: usize) -> ObjectKey {
        ObjectKey::new("", "ConfigMap", "shop", &format!("item-{number}"))
    }

    fn ledger(count: usize) -> Ledger {
        let mut ledger = Ledger::new(AppId::default(), "here");
        (0..count).for_each(|number| ledger.created(&key(number), &format!("uid-{number}")));
        ledger
    }

    #[test]
    fn ten_thousand_entries_fit_and_one_change_writes_one_chunk() {
        let mut ledger = ledger(10_000);
        let stored = arrange(&ledger, &[]);
        assert!(stored.iter().all(|chunk| serde_json::to_vec(chunk).unwrap().len() <= FILL));
        assert_eq!(assemble(&stored, "here"), Ok(Some(ledger.clone())));
        ledger.condemn(&key(5_000));
        assert_eq!(arrange(&ledger, &stored).iter().zip(&stored).filter(|(new, old)| new != old).count(), 1);
    }

    #[test]
    fn a_missing_chunk_is_an_error() {
        let stored = arrange(&ledger(1_000), &[]);
        for missing in 0..stored.len() {
            let rest: Vec<Chunk> = stored.iter().filter(|chunk| chunk.index != missing).cloned().collect();
            assert_eq!(assemble(&rest, "here"), Err(Damage::Missing(missing)));
        }
    }

    #[test]
    fn no_entry_is_lost_by_a_crash_while_entries_move() {
        let mut ledger = ledger(600);
        let old = arrange(&ledger, &[]);
        let many: serde_json::Value = (0..200).map(|number| (format!("f:key-{number}"), json!({}))).collect();
        ledger.entries.values_mut().for_each(|entry| entry.fields = Arc::new(FieldSet::from_json(&many)));
        let new = arrange(&ledger, &old);
        assert!(new.len() > old.len() && new.iter().all(|chunk| serde_json::to_vec(chunk).unwrap().len() <= LIMIT));
        for unwritten in 0..=new.len() {
            let mix: Vec<Chunk> = old.iter().take(unwritten).chain(&new[unwritten..]).cloned().collect();
            assert_eq!(assemble(&mix, "here").unwrap().unwrap().entries.len(), 600);
        }
    }

    #[test]
    fn entries_in_another_cluster_are_kept_but_give_no_warrant() {
        let mut ledger = ledger(1);
        ledger.condemn(&key(0));
        let stored = arrange(&ledger, &[]);
        let moved = assemble(&stored, "there").unwrap().unwrap();
        assert!(moved.warrant(&key(0)).is_none() && ledger.warrant(&key(0)).is_some());
        assert_eq!(arrange(&moved, &stored), stored);
    }
}
