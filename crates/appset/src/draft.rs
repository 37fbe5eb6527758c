//! What must change in a live app for it to be as its set wants it.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde_json::{Value, json};
use wharf_argo::control::{CONTROLLER, SKIP_RECONCILE};
use wharf_argo::hooks::is_hook_finalizer;
use wharf_manifest::Object;

use crate::shape::{carry_unknown, essence, is_zero, tidy};
use crate::terms::Terms;
use crate::{merge_patch, texts};

/// Field names, and list indices as digits.
pub type Place = Vec<String>;

/// What one pointer or expression of `ignoreApplicationDifferences` selects in each of a draft's documents.
#[derive(Clone, Debug, Default)]
pub struct Ignored {
    pub live: Vec<Place>,
    pub wanted: Vec<Place>,
}

/// The parts of an app that its set writes, as they are and as they should be.
pub struct Draft {
    pub live: Value,
    pub wanted: Value,
}

impl Draft {
    /// None if the app is right already.
    pub fn new(wanted: &Object, live: &Object, terms: &Terms) -> Option<Self> {
        let mut wanted = wanted.clone();
        // A takeover or a handback lasts, unless the template itself says who runs the app.
        let is_assigned = live.annotation(CONTROLLER).is_some() && wanted.annotation(CONTROLLER).is_none();
        let assignment = [CONTROLLER, SKIP_RECONCILE].into_iter().filter(|_| is_assigned);
        let annotations = terms.preserved_annotations.iter().map(String::as_str).chain(assignment);
        let labels = terms.preserved_labels.iter().map(|key| ("labels", key.as_str()));
        for (field, key) in annotations.map(|key| ("annotations", key)).chain(labels) {
            if let Some(value) = live.at(&["metadata", field, key]).as_str() {
                wanted.set(&["metadata", field, key], value);
            }
        }
        let is_added = |name: &&str| is_hook_finalizer(name) && !wanted.finalizers().any(|it| it == *name);
        let finalizers: Value = wanted.finalizers().chain(live.finalizers().filter(is_added)).collect();
        wanted.set(&["metadata", "finalizers"], finalizers);
        let mut draft = Self { live: document(live.json()), wanted: document(wanted.json()) };
        carry_unknown(&draft.live["spec"], &mut draft.wanted["spec"]);
        (!agree(&draft.live, &draft.wanted)).then_some(draft)
    }

    pub fn name(&self) -> &str {
        self.wanted["metadata"]["name"].as_str().unwrap_or_default()
    }

    pub fn pointed_at(&self, pointer: &str) -> Ignored {
        let place = || pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
        let find = |document: &Value| {
            document.pointer(pointer).filter(|_| !pointer.is_empty()).map(|_| place()).into_iter().collect()
        };
        Ignored { live: find(&self.live), wanted: find(&self.wanted) }
    }

    /// The merge patch, by which ignored places keep their live value. None if only they differ.
    pub fn patch(&self, ignored: &[Ignored]) -> Option<Value> {
        let bare_live = without(&self.live, ignored.iter().flat_map(|it| &it.live));
        if agree(&bare_live, &without(&self.wanted, ignored.iter().flat_map(|it| &it.wanted))) {
            return None;
        }
        let (mut result, mut extra, mut missing) = (self.wanted.clone(), Vec::new(), Vec::new());
        for Ignored { live, wanted } in ignored {
            let (live, wanted) = (in_order(live), in_order(wanted));
            // An item may have another place in its list.
            if live.len() == wanted.len() && live.iter().zip(&wanted).all(|(a, b)| differ_by_index(a, b)) {
                for (from, to) in live.into_iter().zip(wanted) {
                    if let Some((value, slot)) = self.live.pointer(&pointer(from)).zip(result.pointer_mut(&pointer(to)))
                    {
                        slot.clone_from(value);
                    }
                }
            } else {
                extra.extend(wanted);
                missing.extend(live);
            }
        }
        let mut result = without(&result, extra);
        for place in in_order(missing) {
            restore(&self.live, &mut result, place);
        }
        result["metadata"]["name"] = self.live["metadata"]["name"].clone();
        result["metadata"]["namespace"] = self.live["metadata"]["namespace"].clone();
        let mut result = document(&result);
        result["spec"] = tidy(&result["spec"]);
        (!agree(&self.live, &result)).then(|| merge_patch(&self.live, &result))
    }
}

fn document(app: &Value) -> Value {
    let fields = ["name", "namespace", "labels", "annotations", "finalizers"].map(|it| (it, &app["metadata"][it]));
    let metadata: Value = fields.into_iter().filter(|(_, it)| !is_zero(it)).map(|(k, v)| (k, v.clone())).collect();
    json!({"metadata": metadata, "spec": app["spec"]})
}

fn agree(one: &Value, other: &Value) -> bool {
    let meaning = |app: &Value| {
        let maps = ["labels", "annotations"].map(|field| Some(&app["metadata"][field]).filter(|map| !is_zero(map)));
        let finalizers: BTreeSet<&str> = texts(&app["metadata"]["finalizers"]).collect();
        json!([maps, finalizers, essence(&app["spec"])])
    };
    meaning(one) == meaning(other)
}

fn pointer(place: &[String]) -> String {
    place.iter().map(|step| wharf_manifest::pointer_step(step)).collect()
}

fn index(step: &str) -> Option<usize> {
    step.parse().ok()
}

fn differ_by_index(one: &Place, other: &Place) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(a, b)| a == b || index(a).and(index(b)).is_some())
}

/// Each once, as they stand in a document.
fn in_order<'a>(places: impl IntoIterator<Item = &'a Place>) -> Vec<&'a Place> {
    let compare = |a: &&Place, b: &&Place| -> Ordering {
        a.iter().map(|step| (index(step), step)).cmp(b.iter().map(|step| (index(step), step)))
    };
    let mut places: Vec<_> = places.into_iter().collect();
    places.sort_by(compare);
    places.dedup();
    places
}

fn without<'a>(document: &Value, places: impl IntoIterator<Item = &'a Place>) -> Value {
    let mut document = document.clone();
    for place in in_order(places).into_iter().rev() {
        let Some((last, parent)) = place.split_last() else { return Value::Null };
        match (document.pointer_mut(&pointer(parent)), index(last)) {
            (Some(Value::Object(map)), _) => drop(map.remove(last)),
            (Some(Value::Array(items)), Some(at)) if at < items.len() => drop(items.remove(at)),
            _ => {}
        }
    }
    document
}

/// Copies one place. The maps and the list that lead to it are made, unless making one would say something.
fn restore(live: &Value, result: &mut Value, place: &[String]) {
    let Some((step, rest)) = place.split_first() else { return result.clone_from(live) };
    match (live, result) {
        (Value::Object(live), Value::Object(result)) => {
            let Some(value) = live.get(step) else { return };
            if rest.is_empty() || step != "automated" || result.contains_key(step) {
                let blank = if value.is_array() { json!([]) } else { json!({}) };
                restore(value, result.entry(step).or_insert(blank), rest);
            }
        }
        (Value::Array(live), Value::Array(result)) => {
            let Some((at, value)) = index(step).and_then(|at| Some((at, live.get(at)?))) else { return };
            match result.get_mut(at) {
                Some(item) if !rest.is_empty() => restore(value, item, rest),
                _ if rest.is_empty() => result.insert(at.min(result.len()), value.clone()),
                _ => {}
            }
        }
        _ => {}
    }
}
