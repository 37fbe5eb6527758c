//! `status.history`. Flux counts every interval in it; here it changes only with the outcome, so rest writes nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use wharf_engine::desired::Declaration;

use crate::Report;

const LENGTH: usize = 5;

/// One outcome of one set of manifests.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Snapshot {
    digest: String,
    first_reconciled: String,
    last_reconciled: String,
    last_reconciled_duration: String,
    last_reconciled_status: String,
    total_reconciliations: i64,
    metadata: BTreeMap<String, String>,
}

/// It is made from keyed digests, and so gives away no Secret.
pub fn digest_of(declaration: &Declaration) -> String {
    let mut sum = Sha256::new();
    declaration.objects.values().for_each(|desired| sum.update(desired.digest.to_string()));
    format!("sha256:{}", sum.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

pub fn record(report: &mut Report, digest: &str, outcome: &str, revision: &str, took: Duration) {
    let mut history = Vec::<Snapshot>::deserialize(report.field("history")).unwrap_or_default();
    let is_same = |it: &Snapshot| it.digest == digest && it.last_reconciled_status == outcome;
    let metadata = BTreeMap::from([("revision".to_owned(), revision.to_owned())]);
    if history.first().is_some_and(|last| is_same(last) && last.metadata == metadata) {
        return;
    }
    let (earlier, now) = (history.iter().position(is_same).map(|at| history.remove(at)), report.now().to_string());
    let snapshot = Snapshot {
        digest: digest.to_owned(),
        total_reconciliations: earlier.as_ref().map_or(1, |it| it.total_reconciliations.saturating_add(1)),
        first_reconciled: earlier.map_or_else(|| now.clone(), |it| it.first_reconciled),
        last_reconciled: now,
        last_reconciled_duration: format!("{}ms", took.as_millis()),
        last_reconciled_status: outcome.to_owned(),
        metadata,
    };
    history.insert(0, snapshot);
    history.truncate(LENGTH);
    report.set_field("history", json!(history));
}
