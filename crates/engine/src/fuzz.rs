//! What holds for any bytes, as a ledger's chunks, as lineage rules and as an object to judge.

use serde_json::json;
use wharf_manifest::Object;

use crate::health;
use crate::ledger::format::Chunk;
use crate::ledger::{arrange, assemble};
use crate::lineage::{Context, Node, Rules};

pub fn check(bytes: &[u8]) {
    if let Ok(chunks) = serde_json::from_slice::<Vec<Chunk>>(bytes) {
        let Ok(Some(ledger)) = assemble(&chunks, "here") else { return };
        let stored =
            serde_json::to_vec(&arrange(&ledger, &chunks)).and_then(|it| serde_json::from_slice::<Vec<_>>(&it));
        let again = stored.ok().and_then(|stored| assemble(&stored, "here").ok().flatten());
        assert_eq!(again.as_ref().map(|it| (it.entries(), it.wanted())), Some((ledger.entries(), ledger.wanted())));
    } else if let Ok(object) = serde_json::from_slice::<Object>(bytes) {
        health::assess(&object);
    } else if let Ok(text) = str::from_utf8(bytes) {
        let metadata = json!({"name": "data-web-0", "namespace": "shop", "labels": {"a.b/c": "é"}});
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"list": [{"name": "a"}, 1]}});
        let pod = Object::new(pod);
        assert_eq!(Node::of(&pod, &Rules::new(Context::default(), [("fuzzed", text)])).key, pod.key());
    }
}

#[cfg(test)]
#[path = "../../../fuzz/replay.rs"]
mod replay;
