//! No objects and no text of rules make lineage panic, hang or lose an object.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

const BUILT_IN: &str = include_str!("../../src/lineage/rules.yaml");
const PIECES: [&str; 12] = ["{", "}", "[]", "*", "$", "\"", "é", "\n", ": ", "{name}", "(a*)*", "{spec}"];

/// Puts `junk` in place of a value, as deep as `path` leads.
fn spoil(value: &mut Value, path: &[Index], junk: Value) {
    let mut inner: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.iter_mut().filter(|(name, _)| *name != "is").map(|(_, field)| field).collect(),
        _ => Vec::new(),
    };
    match path {
        [step] if !inner.is_empty() => **step.get_mut(&mut inner) = junk,
        [step, rest @ ..] if !inner.is_empty() => spoil(step.get_mut::<&mut Value>(&mut inner), rest, junk),
        _ => {}
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn every_object_is_from_git_or_under_a_stray(
        edits in prop::collection::vec(any::<(Index, Index)>(), 0..8),
        owners in prop::collection::vec(any::<[Index; 3]>(), 0..120),
        spoilt in prop::collection::vec((any::<[Index; 2]>(), prop::collection::vec(any::<Index>(), 1..4)), 0..60),
    ) {
        let mut text = BUILT_IN.to_owned();
        for (place, piece) in edits {
            text.insert_str(text.floor_char_boundary(place.index(text.len())), piece.get::<&str>(&PIECES));
        }
        let cases = list(super::rules::FIXTURES);
        let mut objects: Vec<Value> = cases.iter().flat_map(|case| case["objects"].as_array().unwrap().clone()).collect();
        for [child, first, second] in owners {
            let uids = [first, second].map(|owner| object(owner.get::<Value>(&objects)).uid().to_owned());
            child.get_mut(&mut objects)["owners"] = json!(uids);
        }
        let junk = [json!(null), json!(""), json!(-1.5), json!({"": []}), json!(vec![json!({"name": "é"}); 200])];
        for ([victim, kind], path) in spoilt {
            spoil(victim.get_mut(&mut objects), &path, kind.get(&junk).clone());
        }

        let graph = graph_of(&objects, rules(&text));
        let strays = graph.strays().into_iter().map(|stray| stray.id);
        let tops = graph.ids().filter(|id| graph.app_of(*id).is_some()).chain(strays);
        prop_assert_eq!(graph.below(tops, |_| true).len(), objects.len());
        prop_assert!(graph.ids().all(|id| graph.chain(id).len() < objects.len()));
    }
}
