//! Finished renders, by all that they depend on, in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::Value;

use crate::digest::fingerprint;
use crate::{Document, Job, Recipe, Rendered, Tool};

/// A digest, because a cluster's list of APIs would outweigh a small render.
pub(crate) type Key = [u8; 32];

/// The keys that a render may be under, one for each tool: that is not known before the checkout has shown it.
#[derive(Clone, Copy)]
pub(crate) struct Keys {
    directory: Key,
    kustomize: Key,
    helm: Key,
    plugin: Key,
}

impl Keys {
    /// The keyring is part of them, so that an app cannot read what only another app could have fetched.
    pub fn new(job: &Job, plugins: Option<Key>) -> Self {
        let Recipe { path, tool, disabled, directory, jsonnet, release, helm, kustomize, age_keys, plugin: _ } =
            &job.recipe;
        let common = fingerprint(&(&job.files, job.keyring.fingerprint(), path, tool, disabled, age_keys, plugins));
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
                job.used_refs().collect::<Vec<_>>(),
                &job.audience,
                job.lookup.is_some(),
            )),
        }
    }

    /// Equal only for jobs that are equal to every tool.
    pub fn whole(self) -> Key {
        fingerprint(&self.all())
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
            keys.all().into_iter().find_map(|key| Some((key, self.remove(&key)?)))?;
        self.store(key, Arc::clone(&rendered), bytes);
        Some(rendered)
    }

    pub fn forget(&mut self, keys: Keys) {
        for key in keys.all() {
            self.remove(&key);
        }
    }

    pub fn insert(&mut self, keys: Keys, rendered: Arc<Rendered>, bytes: usize) {
        self.forget(keys);
        if bytes > self.capacity {
            return;
        }
        self.store(keys.of(rendered.tool), rendered, bytes);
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
        let [a, b, c, huge] =
            ["a", "b", "c", "d"].map(|commit| Keys::new(&Job::new(files(commit), Recipe::default()), None));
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
