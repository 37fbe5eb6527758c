//! Finished renders, by all that they depend on, in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::digest::fingerprint;
use crate::{Document, Job, Recipe, Rendered, Tool};

/// A digest, because a cluster's list of APIs would outweigh a small render.
pub(crate) type Key = [u8; 32];

/// The two keys that a render may be under. Which one is not known before the checkout has shown the tool.
#[derive(Clone, Copy)]
pub(crate) struct Keys {
    pub with_release: Key,
    without_release: Key,
}

impl Keys {
    /// The keyring is part of them, so that an app cannot read what only another app could have fetched.
    pub fn new(job: &Job) -> Self {
        let Recipe { path, tool, directory, release, .. } = &job.recipe;
        let common = Sha256::new_with_prefix(fingerprint(&(&job.files, &job.refs, job.keyring.fingerprint())))
            .chain_update(format!("{:?}", (path, tool, directory)));
        let with_release = common.clone().chain_update(format!("{release:?}")).finalize().into();
        Self { with_release, without_release: common.finalize().into() }
    }
}

/// Forgets the render that was used longest ago.
pub(crate) struct Renders {
    capacity: usize,
    bytes: usize,
    clock: u64,
    entries: HashMap<Key, Stored>,
    by_last_use: BTreeMap<u64, Key>,
}

struct Stored {
    rendered: Arc<Rendered>,
    bytes: usize,
    last_use: u64,
}

impl Renders {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, bytes: 0, clock: 0, entries: HashMap::new(), by_last_use: BTreeMap::new() }
    }

    pub fn get(&mut self, keys: Keys) -> Option<Arc<Rendered>> {
        let (key, Stored { rendered, bytes, .. }) =
            [keys.without_release, keys.with_release].into_iter().find_map(|key| Some((key, self.remove(&key)?)))?;
        self.store(key, Arc::clone(&rendered), bytes);
        Some(rendered)
    }

    pub fn forget(&mut self, keys: Keys) {
        self.remove(&keys.without_release);
        self.remove(&keys.with_release);
    }

    pub fn insert(&mut self, keys: Keys, rendered: Arc<Rendered>, bytes: usize) {
        self.forget(keys);
        if bytes > self.capacity {
            return;
        }
        self.store(if rendered.tool == Tool::Helm { keys.with_release } else { keys.without_release }, rendered, bytes);
        while self.bytes > self.capacity
            && let Some((_, oldest)) = self.by_last_use.pop_first()
        {
            self.remove(&oldest);
        }
    }

    fn store(&mut self, key: Key, rendered: Arc<Rendered>, bytes: usize) {
        self.clock += 1;
        self.bytes += bytes;
        self.by_last_use.insert(self.clock, key);
        self.entries.insert(key, Stored { rendered, bytes, last_use: self.clock });
    }

    fn remove(&mut self, key: &Key) -> Option<Stored> {
        let stored = self.entries.remove(key)?;
        self.by_last_use.remove(&stored.last_use);
        self.bytes -= stored.bytes;
        Some(stored)
    }
}

/// About how many bytes of memory these documents take. Never zero, so that empty renders cannot pile up.
pub(crate) fn weight(documents: &[Document]) -> usize {
    256 + documents.iter().map(|document| document.file.len() + json_weight(document.object.json())).sum::<usize>()
}

fn json_weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(json_weight).sum(),
            // A B-tree takes room for eleven entries at a time.
            Value::Object(map) => {
                map.len().div_ceil(11) * 640 + map.iter().map(|(key, it)| key.len() + json_weight(it)).sum::<usize>()
            }
            _ => 0,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_render_used_longest_ago_makes_room() {
        let files = |commit| crate::Files::Pinned(crate::Address::new("https://example.com/a").at(commit));
        let [a, b, c, huge] = ["a", "b", "c", "d"].map(|commit| Keys::new(&Job::new(files(commit), Recipe::default())));
        let rendered = Arc::new(Rendered::new(Tool::Directory, Vec::new()));
        let mut renders = Renders::new(100);
        renders.insert(a, rendered.clone(), 50);
        renders.insert(b, rendered.clone(), 50);
        renders.get(a);
        renders.insert(c, rendered.clone(), 50);
        renders.insert(huge, rendered, 101);
        assert_eq!([a, b, c, huge].map(|keys| renders.get(keys).is_some()), [true, false, true, false]);
    }
}
