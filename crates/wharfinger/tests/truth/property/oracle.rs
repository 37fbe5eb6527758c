//! Judges a sync from the objects alone. It shares no code with the controller, and knows its lists' keys by heart.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use wharf_testbed::objects::{items, text};

/// The field managers in these histories that are no deployers.
const STRANGERS: [&str; 4] = ["kubectl-edit", "operator", "scaler", "kubectl-rollout"];
const KEYED_LISTS: [&str; 5] = ["containers", "env", "ports", "volumes", "parts"];
const KEYS: [&str; 3] = ["containerPort", "port", "name"];

/// Values by place. Each place ends with a slash, so that a prefix is an ancestor.
type Leaves = BTreeMap<String, Value>;

/// One object, across a successful sync.
pub struct Passage<'a> {
    /// What Git declared at the sync before, if this is still the object that it was synced to.
    pub earlier: &'a Value,
    pub declared: &'a Value,
    pub before: &'a Value,
    pub after: &'a Value,
    /// What the app says about the kept fields of this object.
    pub kept: &'a str,
}

#[derive(Debug, Default)]
pub struct Checked {
    pub declared: usize,
    pub removed: usize,
    pub kept: usize,
    pub strangers: usize,
}

pub fn judge(passage: &Passage, checked: &mut Checked) -> Result<()> {
    let [earlier, declared, before, after] =
        [passage.earlier, passage.declared, passage.before, passage.after].map(leaves);
    let theirs = strangers_places(passage.before);
    for (place, value) in &declared {
        ensure!(after.get(place) == Some(value), "{place} is declared as {value}, but is {:?}", after.get(place));
        checked.declared += 1;
    }
    for place in earlier.keys().filter(|place| !declared.contains_key(*place)) {
        match after.get(place) {
            None => checked.removed += 1,
            Some(value) if is_default(place, value) || owns(&theirs, place) => {}
            Some(value) => {
                ensure!(is_reported(passage.kept, place), "{place} was dropped, but is still {value}");
                checked.kept += 1;
            }
        }
    }
    for (place, value) in before.iter().filter(|(place, _)| owns(&theirs, place) && !declared.contains_key(*place)) {
        if after.get(place) == Some(value) {
            checked.strangers += 1;
        } else {
            ensure!(contradicts(place, &declared) || lost_its_item(place, &theirs, &after), "{place} was a stranger's");
        }
    }
    Ok(())
}

/// What the server puts back when it is removed.
fn is_default(place: &str, value: &Value) -> bool {
    match place {
        "spec/replicas/" | "spec/size/" => value == 1,
        "spec/strategy/type/" => value == "RollingUpdate",
        "spec/strategy/rollingUpdate/maxSurge/" => value == "25%",
        "spec/type/" => value == "ClusterIP",
        "spec/sessionAffinity/" => value == "None",
        "spec/volumeMode/" => value == "Filesystem",
        _ => place == format!("spec/ports/={value}/targetPort/"),
    }
}

fn is_reported(kept: &str, place: &str) -> bool {
    let last = |path: &str| path.rsplit(['.', '=']).next().unwrap_or_default().trim_end_matches(']').to_owned();
    let mut paths = kept.split(" is kept").filter_map(|part| part.rsplit(' ').next());
    paths.any(|path| place.split('/').any(|step| !step.is_empty() && step.trim_start_matches('=') == last(path)))
}

/// Whether Git declares something that cannot stand beside it: a map that is replaced whole, or an alternative.
fn contradicts(place: &str, declared: &Leaves) -> bool {
    let declares = |prefix: &str| declared.keys().any(|other| other.starts_with(prefix));
    let shares = |mark: &str| place.find(mark).is_some_and(|at| declares(&place[..at + mark.len()]));
    ["spec/selector/", "/nodeSelector/", "/env/=A/", "/volumes/=scratch/"].into_iter().any(shares)
        || (place.contains("/rollingUpdate/") && declared.get("spec/strategy/type/").is_some_and(|it| it == "Recreate"))
        // The server itself clears these along with the setting that they serve.
        || place.contains("/sessionAffinityConfig/")
        || place == "spec/externalTrafficPolicy/"
}

/// A field goes with its list item, unless a stranger owns the item itself.
fn lost_its_item(place: &str, theirs: &BTreeSet<String>, after: &Leaves) -> bool {
    let mut ancestors = place.match_indices('/').map(|(at, _)| &place[..=at]);
    ancestors.any(|item| {
        item.rsplit('/').nth(1).is_some_and(|step| step.starts_with('='))
            && !theirs.contains(&format!("{item}./"))
            && !after.keys().any(|other| other.starts_with(item))
    })
}

fn owns(theirs: &BTreeSet<String>, place: &str) -> bool {
    let is_whole = |it: &str| ["/selector/", "/nodeSelector/", "/configMapKeyRef/"].iter().any(|end| it.ends_with(end));
    theirs.iter().any(|it| it == place || (is_whole(it) && place.starts_with(it)))
}

fn leaves(object: &Value) -> Leaves {
    fn walk(place: String, value: &Value, found: &mut Leaves) {
        match value {
            Value::Null => {}
            Value::Object(map) => map.iter().for_each(|(name, field)| walk(format!("{place}{name}/"), field, found)),
            Value::Array(list) if KEYED_LISTS.iter().any(|name| place.ends_with(&format!("/{name}/"))) => {
                list.iter().for_each(|item| walk(format!("{place}{}/", key_of(item)), item, found));
            }
            _ => drop(found.insert(place, value.clone())),
        }
    }
    let mut object = object.clone();
    let plain = object.as_object_mut().and_then(|map| map.remove("stringData")).unwrap_or_default();
    for (key, value) in plain.as_object().into_iter().flatten() {
        object["data"][key] = BASE64_STANDARD.encode(text(value)).into();
    }
    let mut found = Leaves::new();
    walk(String::new(), &object, &mut found);
    found
}

fn key_of(item: &Value) -> String {
    let key = KEYS.iter().find_map(|key| item.get(key)).unwrap_or(&Value::Null);
    format!("={}", key.to_string().trim_matches('"'))
}

fn strangers_places(live: &Value) -> BTreeSet<String> {
    fn walk(place: String, fields: &Value, found: &mut BTreeSet<String>) {
        let children = fields.as_object().filter(|map| !map.is_empty());
        for (step, child) in children.into_iter().flatten() {
            let step = match step.strip_prefix("k:") {
                Some(key) => key_of(&serde_json::from_str(key).unwrap_or_default()),
                None => step.trim_start_matches("f:").to_owned(),
            };
            walk(format!("{place}{step}/"), child, found);
        }
        found.extend(children.is_none().then_some(place));
    }
    let mut found = BTreeSet::new();
    for entry in items(&live["metadata"]["managedFields"]).iter().filter(|it| STRANGERS.contains(&text(&it["manager"])))
    {
        walk(String::new(), &entry["fieldsV1"], &mut found);
    }
    found
}
