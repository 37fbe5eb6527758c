//! Ignored fields take their live value, in the sync as in the diff.

use std::collections::BTreeSet;

use wharf_manifest::{FieldSet, Object, Path, diff, managers, project};

use crate::desired::IgnoreRules;

/// A place in one document: field names, and list indices as digits.
pub type Segments = Vec<String>;

/// What some rules select in each of the two documents.
#[derive(Debug, Default)]
pub struct Matches {
    pub declared: Vec<Segments>,
    pub live: Vec<Segments>,
}

pub struct Ignored {
    /// The ignored fields of the live object.
    pub fields: FieldSet,
    /// Declared values that had to give way.
    pub swallowed: Vec<Path>,
}

/// Gives `body` the live value of each ignored field that it declares.
///
/// It takes on no field that Git does not declare, since owning one would get in its real owner's way.
pub fn follow_live(body: &mut Object, live: &Object, shape: &FieldSet, rules: &IgnoreRules, jq: &Matches) -> Ignored {
    let pointers: Vec<Segments> = rules.pointers.iter().filter_map(|pointer| segments(pointer, live)).collect();
    let named = managers(live).filter(|entry| rules.managers.iter().any(|name| name == entry.name()));
    let owned = named.map(|entry| entry.fields()).collect::<FieldSet>().leaves();
    let select = |object: &Object, by_jq: &[Segments]| -> BTreeSet<Path> {
        let located = pointers.iter().chain(by_jq).filter_map(|segments| shape.locate(object.json(), segments));
        topmost(located.chain(owned.iter().filter(|path| path.get(object.json()).is_some()).cloned()).collect())
    };
    let (in_body, in_live) = (select(body, &jq.declared), select(live, &jq.live));
    let mut fields = FieldSet::default();
    if in_body.is_empty() && in_live.is_empty() && rules.generated.is_empty() {
        return Ignored { fields, swallowed: Vec::new() };
    }

    let declared = body.clone();
    for pointer in &rules.generated {
        let path = segments(pointer, live).and_then(|segments| shape.locate(body.json(), &segments));
        if let Some((path, value)) = path.and_then(|path| path.get(live.json()).cloned().map(|value| (path, value))) {
            path.set(body.json_mut(), value);
        }
    }
    // From the back, so that removing an item does not move the next one.
    for path in in_body.iter().rev() {
        match shape.leaf_above(path) {
            Some(_) => path.remove(body.json_mut()),
            None => take_live_value(body, live, shape, path),
        }
    }
    for path in &in_live {
        fields.insert(path);
        match (shape.leaf_above(path), path.get(live.json())) {
            // What is only ever replaced whole must be sent with everything that is to stay in it.
            (Some(whole), Some(value)) if whole.get(body.json()).is_some() => {
                path.insert(body.json_mut(), value.clone())
            }
            (Some(_), _) => {}
            (None, _) => take_live_value(body, live, shape, path),
        }
    }
    let changed = diff(declared.json(), body.json(), shape).into_iter();
    Ignored { fields, swallowed: changed.filter(|change| change.before.is_some()).map(|change| change.path).collect() }
}

fn take_live_value(body: &mut Object, live: &Object, shape: &FieldSet, path: &Path) {
    match (path.get(body.json()), path.get(live.json())) {
        (Some(pattern), Some(value)) => {
            let value = project(value, pattern, shape.at(path));
            path.set(body.json_mut(), value);
        }
        (Some(_), None) => path.remove(body.json_mut()),
        (None, _) => {}
    }
}

fn topmost(paths: BTreeSet<Path>) -> BTreeSet<Path> {
    let mut kept = BTreeSet::new();
    for path in paths {
        if !kept.last().is_some_and(|above| path.starts_with(above)) {
            kept.insert(path);
        }
    }
    kept
}

/// Reads an RFC 6901 pointer. A Secret's `stringData` has been folded into `data` by now.
fn segments(pointer: &str, object: &Object) -> Option<Segments> {
    let unescape = |segment: &str| segment.replace("~1", "/").replace("~0", "~");
    let mut segments: Segments = pointer.strip_prefix('/')?.split('/').map(unescape).collect();
    if let Some(first) = segments.first_mut().filter(|first| *first == "stringData" && object.is("", "Secret")) {
        "data".clone_into(first);
    }
    Some(segments)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn followed(body: Value, live: Value, pointers: &[&str], jq: &Matches) -> (Value, Vec<String>) {
        let item = json!({".": {}, "f:image": {}});
        let shape = json!({"f:rules": {}, "f:containers": {"k:{\"name\":\"a\"}": item, "k:{\"name\":\"b\"}": item}});
        let rules =
            IgnoreRules { pointers: pointers.iter().map(|&pointer| pointer.into()).collect(), ..Default::default() };
        let mut body = Object::new(body);
        let ignored = follow_live(&mut body, &live.into(), &FieldSet::from_json(&shape), &rules, jq);
        (body.into_json(), ignored.swallowed.iter().map(Path::to_string).collect())
    }

    #[test]
    fn declared_fields_follow_and_no_others_are_taken_on() {
        let (body, live) = (
            json!({"spec": {"a/b": 1, "absent": 1}, "other": 1}),
            json!({"spec": {"a/b": 2, "theirs": 2}, "other": 2}),
        );
        let (after, swallowed) = followed(body.clone(), live.clone(), &["/spec"], &Matches::default());
        assert_eq!(after, json!({"spec": {"a/b": 2}, "other": 1}));
        assert_eq!(swallowed, ["spec[\"a/b\"]", "spec.absent"]);
        assert_eq!(
            followed(body, live, &["/spec/a~1b"], &Matches::default()).0["spec"],
            json!({"a/b": 2, "absent": 1})
        );
    }

    #[test]
    fn items_are_matched_by_key_not_by_index() {
        let live = json!({"containers": [{"name": "b", "image": "injected"}, {"name": "a", "image": "new"}]});
        let body = json!({"containers": [{"name": "a", "image": "old"}]});
        let (after, _) = followed(body, live, &["/containers/0/image"], &Matches::default());
        assert_eq!(after, json!({"containers": [{"name": "a", "image": "new"}]}));
    }

    #[test]
    fn a_list_without_keys_is_sent_with_the_ignored_items_in_it() {
        let live = json!({"rules": [{"name": "autogen"}, {"name": "old", "ca": "x"}]});
        let at = |text: &str| text.split('/').map(str::to_owned).collect();
        let jq = Matches { declared: Vec::new(), live: vec![at("rules/0"), at("rules/1/ca")] };
        let (after, _) = followed(json!({"rules": [{"name": "new"}]}), live, &[], &jq);
        assert_eq!(after, json!({"rules": [{"name": "autogen"}, {"name": "new", "ca": "x"}]}));
    }
}
