//! The plan of a set, for people.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use wharf_engine::guard::list;
use wharf_view::plan::words::{count, data_lost, words};
use wharf_view::plan::{AppPlan, Outcome, Verb, clip};

use super::{LONGEST_MESSAGE, Page};
use crate::output::Tone;
use crate::plan::set::{AppChange, Fate, SetPlan};

/// In characters.
const LONGEST_LINE: usize = 240;

impl Page {
    /// Of `apps`, those that no set changes are being deleted.
    pub(super) fn sets(&mut self, sets: &[SetPlan], apps: &[AppPlan]) {
        sets.iter().for_each(|set| self.set(set));
        let is_changed =
            |name: &str| sets.iter().flat_map(|set| &set.apps).any(|it| it.action == Fate::Change && it.name == name);
        if let lost @ 1.. = apps.iter().map(data_lost).sum() {
            let those = list(apps.iter().filter(|app| data_lost(app) > 0).map(|app| &app.name));
            let text =
                format!("Data would be lost: {} marked [DATA] would be deleted, of {those}.", count(lost, "object"));
            self.report.paragraph(Tone::Bad, clip(&text, LONGEST_MESSAGE));
        }
        let mut apps: Vec<&AppPlan> = apps.iter().filter(|app| app.outcome != Outcome::Unchanged).collect();
        apps.sort_by_key(|app| Reverse((data_lost(app) > 0, app.outcome)));
        for app in apps.iter().take(self.limits.apps) {
            if app.error.is_some() || is_changed(&app.name) { self.app(app) } else { self.removal(app) }
        }
        if let Some(more) = self.beyond(apps.len(), self.limits.apps) {
            self.report.paragraph(Tone::Faint, format!("Left out: the objects of {}.", count(more, "app")));
        }
    }

    fn set(&mut self, set: &SetPlan) {
        if let Some(error) = &set.error {
            self.report.heading(1, format!("ApplicationSet {} could not be planned", set.name));
            return self.report.paragraph(Tone::Bad, clip(error, LONGEST_MESSAGE));
        }
        let mut counts = tally(set.apps.iter().map(|app| app.action), |fate| fate_words(fate).1);
        counts.extend(
            (set.unchanged > 0 || counts.is_empty()).then(|| format!("{} unchanged", count(set.unchanged, "app"))),
        );
        let idle = if set.outcome == Outcome::Unchanged { "nothing to do, " } else { "" };
        self.report.heading(1, format!("ApplicationSet {}: {idle}{}", set.name, counts.join(", ")));
        self.details(0, set.problems.iter().map(|problem| (Tone::Bad, format!("fails: {problem}"))));
        set.apps.iter().take(self.limits.apps).for_each(|app| self.member(app));
        if let Some(more) = self.beyond(set.apps.len(), self.limits.apps) {
            self.report.item(0, Tone::Faint, format!("left out: {}", count(more, "app")));
        }
        if !set.warnings.is_empty() {
            self.report.paragraph(Tone::Plain, "Warnings:");
            self.details(0, set.warnings.iter().map(|warning| (Tone::Warning, warning.clone())));
        }
    }

    fn member(&mut self, app: &AppChange) {
        let (verb, _, tone) = fate_words(app.action);
        self.report.item(0, tone, format!("{verb} {}", app.name));
        self.details(1, app.reason.iter().map(|reason| (Tone::Plain, reason.clone())));
        let sides = app.changes.iter().flat_map(|it| [('-', &it.path, &it.before), ('+', &it.path, &it.after)]);
        let line = |(sign, path, value): (_, _, &Option<_>)| {
            Some(clip(&format!("{sign} {path}: {}", value.as_ref()?), LONGEST_LINE))
        };
        let mut lines: Vec<String> = sides.filter_map(line).collect();
        self.beyond(lines.len(), self.limits.lines);
        lines.truncate(self.limits.lines);
        if !lines.is_empty() {
            self.report.diff(lines);
        }
    }

    fn removal(&mut self, app: &AppPlan) {
        let counts = tally(app.objects.iter().map(|object| object.action), |verb| removal_words(verb).1);
        let summary = if counts.is_empty() { "it has no objects".to_owned() } else { counts.join(", ") };
        self.report.heading(1, format!("Deleting {}: {summary}", app.name));
        if !app.auto_prune && !app.objects.is_empty() {
            let text = "Its objects stay, as it has no cascading finalizer. A set gives none under preserveResourcesOnDeletion.";
            self.report.paragraph(Tone::Plain, text);
        }
        self.contents(app, |verb| removal_words(verb).0);
    }
}

fn tally<T: Ord>(all: impl Iterator<Item = T>, word: fn(T) -> &'static str) -> Vec<String> {
    let mut counts = BTreeMap::new();
    all.for_each(|it| *counts.entry(it).or_insert(0) += 1);
    counts.into_iter().map(|(it, count)| format!("{count} {}", word(it))).collect()
}

/// For one app, and for a count of them.
fn fate_words(fate: Fate) -> (&'static str, &'static str, Tone) {
    match fate {
        Fate::Remove => ("remove", "to remove", Tone::Bad),
        Fate::Keep => ("keep", "kept", Tone::Plain),
        Fate::Change => ("change", "to change", Tone::Warning),
        Fate::Add => ("add", "to add", Tone::Good),
    }
}

fn removal_words(verb: Verb) -> (&'static str, &'static str) {
    match verb {
        Verb::Prune => ("delete", "to delete"),
        Verb::None => ("leave", "left behind"),
        _ => (words(verb).0, words(verb).1),
    }
}
