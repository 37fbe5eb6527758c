//! A plan in words, the same on a terminal and on a page.

use std::collections::BTreeMap;

use wharf_engine::guard::list;

use super::model::{AppPlan, ObjectPlan, Verb};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gravity {
    Plain,
    Good,
    Warning,
    Bad,
}

/// For one object, for a count of them, and how grave it is.
pub fn words(verb: Verb) -> (&'static str, &'static str, Gravity) {
    match verb {
        Verb::Unknown => ("cannot compare", "not compared", Gravity::Bad),
        Verb::Prune => ("prune", "to prune", Gravity::Bad),
        Verb::Recreate => ("recreate", "to recreate", Gravity::Bad),
        Verb::Hold => ("hold", "held", Gravity::Warning),
        Verb::Update => ("update", "to update", Gravity::Warning),
        Verb::Create => ("create", "to create", Gravity::Good),
        Verb::Skip => ("skip", "skipped", Gravity::Warning),
        Verb::None => ("leave", "unchanged", Gravity::Plain),
    }
}

pub fn summary(app: &AppPlan) -> String {
    let mut counts = BTreeMap::new();
    for object in app.objects.iter().filter(|object| object.action != Verb::None) {
        *counts.entry(object.action).or_insert(0) += 1;
    }
    if counts.is_empty() {
        return format!("nothing to do, {} unchanged", count(app.unchanged, "object"));
    }
    counts.extend((app.unchanged > 0).then_some((Verb::None, app.unchanged)));
    list(counts.into_iter().map(|(verb, objects)| format!("{objects} {}", words(verb).1)))
}

/// What must be said of an app even when its objects are left out.
pub fn verdicts(app: &AppPlan) -> Vec<(Gravity, String)> {
    let mut verdicts = Vec::new();
    let those = |test: fn(&ObjectPlan) -> bool| {
        Some(list(app.objects.iter().filter(|object| test(object)).map(|object| &object.key)))
            .filter(|keys| !keys.is_empty())
    };
    if let Some(keys) = those(|object| object.failure.is_some()) {
        verdicts.push((Gravity::Bad, format!("The sync would fail before its first write, because of {keys}.")));
    }
    if let lost @ 1.. = data_lost(app) {
        verdicts.push((
            Gravity::Bad,
            format!("Data would be lost: {} marked [DATA] would be deleted.", count(lost, "object")),
        ));
    }
    if let Some(keys) = those(|object| object.restarts && object.action != Verb::Hold) {
        verdicts.push((Gravity::Warning, format!("Pods would restart: {keys}.")));
    }
    if !app.auto_prune && app.objects.iter().any(|object| object.action == Verb::Prune) {
        let text = "The app's policy would not prune by itself: that takes a sync with pruning.";
        verdicts.push((Gravity::Plain, text.to_owned()));
    }
    verdicts
}

pub fn data_lost(app: &AppPlan) -> usize {
    app.objects.iter().filter(|object| object.action != Verb::Hold).map(ObjectPlan::data_at_stake).sum()
}

/// Revisions with commas between them, as in a plan's `commit`. Hashes are cut; names and versions stay whole.
pub fn short_revisions(label: &str) -> String {
    let short = |revision: &str| {
        let hash = revision.rsplit(':').next().unwrap_or(revision);
        let is_hash = hash.len() >= 40 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        revision[..revision.len() - if is_hash { hash.len() - 7 } else { 0 }].to_owned()
    };
    label.split(',').map(|revision| short(revision.trim())).collect::<Vec<_>>().join(", ")
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
