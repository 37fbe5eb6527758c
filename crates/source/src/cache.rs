//! Finished renders, packed, in bounded memory.
//!
//! A key holds all that a render depends on except its commits. Whether it suits a commit is for its basis to say.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};

use serde_json::Value;

use crate::basis::commit;
use crate::digest::fingerprint;
use crate::{Basis, Document, Files, Job, Recipe, Rendered, Tool};

/// For one key, as apps on several branches may share a recipe.
const VERSIONS: usize = 4;

/// A digest, because a cluster's list of APIs would outweigh a small render.
pub(crate) type Key = [u8; 32];

/// The keys that a render may be under, one for each tool: that is not known before the checkout has shown it.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Keys {
    directory: Key,
    kustomize: Key,
    helm: Key,
    plugin: Key,
}

impl Keys {
    /// The keyring is part of them, so that an app cannot read what only another app could have fetched.
    pub fn new(job: &Job, plugins: Option<Key>) -> Self {
        let Recipe {
            path,
            tool,
            disabled,
            directory,
            jsonnet,
            release,
            helm,
            kustomize,
            age_keys,
            flux,
            plugin: _,
            names_revision: _,
        } = &job.recipe;
        let place = |files: &Files| commit(files).map_or_else(|| fingerprint(files), |it| fingerprint(&it.address));
        let common =
            fingerprint(&(place(&job.files), job.keyring.fingerprint(), path, tool, disabled, age_keys, flux, plugins));
        let capabilities = job.recipe.uses_capabilities(Tool::Kustomize).then_some((
            &release.kube_version,
            &release.api_versions,
            &job.audience,
        ));
        Self {
            directory: fingerprint(&(common, Tool::Directory, directory, jsonnet)),
            kustomize: fingerprint(&(common, Tool::Kustomize, kustomize, capabilities)),
            plugin: fingerprint(&(common, Tool::Plugin)),
            helm: fingerprint(&(
                common,
                Tool::Helm,
                helm,
                release,
                job.used_refs().map(|(name, files)| (name, place(files))).collect::<Vec<_>>(),
                &job.audience,
                job.lookup.is_some(),
            )),
        }
    }

    fn all(self) -> [Key; 4] {
        [self.directory, self.kustomize, self.helm, self.plugin]
    }

    fn of(self, tool: Tool) -> Key {
        match tool {
            Tool::Directory => self.directory,
            Tool::Kustomize => self.kustomize,
            Tool::Helm => self.helm,
            Tool::Plugin => self.plugin,
        }
    }
}

/// A render at rest. Parsed, its objects would take ten times the room.
pub(crate) struct Kept {
    pub basis: Arc<Basis>,
    /// Spares unpacking while somebody still has it.
    first: Weak<Rendered>,
    resting: Rendered,
    /// About how much memory it takes.
    bytes: usize,
}

impl Kept {
    pub fn pack(rendered: &Arc<Rendered>, basis: Arc<Basis>) -> Self {
        let Rendered { tool, documents, secrets, looked, generated } = &**rendered;
        let (secrets, looked, generated) = (secrets.clone(), looked.clone(), generated.clone());
        let sizes = documents.iter().map(|it| 160 + it.file.len() + packed_size(it.object.json()));
        let bytes = 512 + basis.weight() + sizes.chain(secrets.iter().map(str::len)).sum::<usize>();
        let pack = |document: &Document| {
            let mut copy = document.clone();
            copy.object.rest();
            copy
        };
        let documents = documents.iter().map(pack).collect();
        let resting = Rendered { tool: *tool, documents, secrets, looked, generated };
        Self { basis, first: Arc::downgrade(rendered), resting, bytes }
    }

    /// Its readers wake only their own copy.
    pub fn rendered(&self) -> Arc<Rendered> {
        self.first.upgrade().unwrap_or_else(|| Arc::new(self.resting.clone()))
    }
}

fn packed_size(value: &Value) -> usize {
    3 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(packed_size).sum(),
        Value::Object(map) => map.iter().map(|(key, it)| 1 + key.len() + packed_size(it)).sum(),
        _ => 0,
    }
}

/// Forgets the key that was used longest ago.
pub(crate) struct Renders {
    capacity: usize,
    bytes: usize,
    clock: u64,
    entries: HashMap<Key, Stored>,
    by_last_use: BTreeMap<u64, Key>,
}

struct Stored {
    /// The newest first.
    versions: Vec<Arc<Kept>>,
    bytes: usize,
    last_use: u64,
}

impl Renders {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, bytes: 0, clock: 0, entries: HashMap::new(), by_last_use: BTreeMap::new() }
    }

    /// Those that would do, if their basis holds.
    pub fn get(&mut self, keys: Keys) -> Vec<Arc<Kept>> {
        let mut found = Vec::new();
        for key in keys.all() {
            if let Some(Stored { versions, bytes, .. }) = self.remove(&key) {
                found.extend_from_slice(&versions);
                self.store(key, versions, bytes);
            }
        }
        found
    }

    pub fn forget(&mut self, keys: Keys) {
        for key in keys.all() {
            self.remove(&key);
        }
    }

    pub fn insert(&mut self, keys: Keys, kept: Kept) {
        let key = keys.of(kept.resting.tool);
        let older = self.remove(&key).into_iter().flat_map(|stored| stored.versions);
        let (mut versions, mut bytes) = (Vec::new(), 0);
        for kept in std::iter::once(Arc::new(kept)).chain(older).take(VERSIONS) {
            let with_it = bytes + kept.bytes;
            if with_it <= self.capacity {
                versions.push(kept);
                bytes = with_it;
            }
        }
        if !versions.is_empty() {
            self.store(key, versions, bytes);
        }
        while self.bytes > self.capacity
            && let Some((_, oldest)) = self.by_last_use.pop_first()
        {
            self.remove(&oldest);
        }
    }

    fn store(&mut self, key: Key, versions: Vec<Arc<Kept>>, bytes: usize) {
        self.clock += 1;
        self.bytes += bytes;
        self.by_last_use.insert(self.clock, key);
        self.entries.insert(key, Stored { versions, bytes, last_use: self.clock });
    }

    fn remove(&mut self, key: &Key) -> Option<Stored> {
        let stored = self.entries.remove(key)?;
        self.by_last_use.remove(&stored.last_use);
        self.bytes -= stored.bytes;
        Some(stored)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn keys(repository: &str) -> Keys {
        let files = Files::Pinned(crate::Address::new(format!("https://example.com/{repository}")).at("1"));
        Keys::new(&Job::new(files, Recipe::default()), None)
    }

    fn rendered(value: Value) -> Arc<Rendered> {
        let document = Document { object: json!({"value": value}).into(), file: "a.yaml".to_owned(), line: Some(3) };
        Arc::new(Rendered::new(Tool::Directory, vec![document]))
    }

    fn kept(value: Value) -> Kept {
        Kept::pack(&rendered(value), Arc::new(Basis::of(Vec::new(), true)))
    }

    #[test]
    fn the_render_used_longest_ago_makes_room() {
        let [a, b, c, huge] = ["a", "b", "c", "d"].map(keys);
        let mut renders = Renders::new(2 * kept(Value::Null).bytes);
        renders.insert(a, kept(Value::Null));
        renders.insert(b, kept(Value::Null));
        renders.get(a);
        renders.insert(c, kept(Value::Null));
        renders.insert(huge, kept("x".repeat(10_000).into()));
        assert_eq!([a, b, c, huge].map(|keys| renders.get(keys).len()), [1, 0, 1, 0]);
    }

    #[test]
    fn a_key_keeps_its_newest_versions_exactly() {
        let (mut renders, value) = (Renders::new(1 << 20), |n: u8| json!([n, f64::from(n) / 7.0, u64::MAX, "é\0"]));
        (0..9).for_each(|n| renders.insert(keys("a"), kept(value(n))));
        let found: Vec<_> = renders.get(keys("a")).iter().map(|kept| kept.rendered()).collect();
        assert_eq!(found, [8, 7, 6, 5].map(|n| rendered(value(n))));
        found.iter().for_each(|it| assert!(it.documents[0].object.json().is_object()));
        assert!(renders.get(keys("a")).iter().all(|kept| kept.resting.documents[0].object.is_resting()));
    }
}
