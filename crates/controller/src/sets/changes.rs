//! What a set would change in its live apps, and which of them it would delete. The preview reads the same.

use std::collections::BTreeMap;

use serde_json::Value;
use wharf_appset::{ApplicationSet, Draft, Ignored, Member, Terms};
use wharf_manifest::Object;
use wharf_script::Jq;

use crate::surroundings::Surroundings;

/// A merge patch for each app that differs from what is wanted of it, by name.
pub async fn patches(
    jq: &Jq,
    set: &ApplicationSet,
    terms: &Terms,
    pairs: &[(&Object, &Member)],
) -> Result<BTreeMap<String, Value>, String> {
    let drafts: Vec<Draft> = pairs.iter().filter_map(|(app, live)| Draft::new(app, &live.object(), terms)).collect();
    let mut drafts: Vec<(Draft, Vec<Ignored>)> = drafts.into_iter().map(|draft| (draft, Vec::new())).collect();
    for rule in &set.spec.ignore_application_differences {
        let mut covered: Vec<_> = drafts.iter_mut().filter(|(draft, _)| rule.covers(draft.name())).collect();
        if covered.is_empty() {
            continue;
        }
        for (draft, ignored) in &mut covered {
            ignored.extend(rule.json_pointers.iter().map(|pointer| draft.pointed_at(pointer)));
        }
        for expression in &rule.jq_path_expressions {
            let documents: Vec<&Value> = covered.iter().flat_map(|(draft, _)| [&draft.live, &draft.wanted]).collect();
            let places = jq.paths(std::slice::from_ref(expression), &documents).await;
            let mut places =
                places.map_err(|error| format!("ignoreApplicationDifferences fails: {error}"))?.into_iter();
            for (_, ignored) in &mut covered {
                ignored.extend(places.next().zip(places.next()).map(|(live, wanted)| Ignored { live, wanted }));
            }
        }
    }
    Ok(drafts.iter().filter_map(|(draft, ignored)| Some((draft.name().to_owned(), draft.patch(ignored)?))).collect())
}

/// Why an app that the set no longer generates is not deleted, though its policy would allow that.
pub fn hold(member: &Member, around: &Surroundings) -> Option<String> {
    let pause = around.pause_of(&member.app());
    pause.map(|_| format!("the app {} is paused, and is not deleted until it is resumed", member.name()))
}
