//! The plan for people, cut to what they and a pull request's comment can take.

mod sets;

use std::cmp::Reverse;

use wharf_engine::guard::list;
use wharf_view::plan::words::{Gravity, count, data_lost, short_revisions, summary, verdicts, words};
use wharf_view::plan::{AppPlan, Document, ObjectPlan, Outcome, Verb, clip};

use super::set::SetPlan;
use crate::output::{Format, Report, Tone};

/// In bytes, which are never fewer than characters.
const LONGEST_COMMENT: usize = 65_000;
const LONGEST_MESSAGE: usize = 1500;

#[derive(Clone, Copy)]
struct Limits {
    /// Of one object's diff.
    lines: usize,
    /// Of each list of an app or an object, other than its objects.
    details: usize,
    /// Of one app.
    objects: usize,
    apps: usize,
}

impl Limits {
    /// Gives up what matters least.
    fn tighter(self) -> Option<Self> {
        Some(match self {
            Self { lines: 13.., .. } => Self { lines: self.lines / 2, ..self },
            Self { details: 6.., .. } => Self { details: self.details / 2, ..self },
            Self { lines: 1.., .. } => Self { lines: 0, ..self },
            Self { objects: 1.., .. } => Self { objects: self.objects * 3 / 4, ..self },
            Self { apps: 1.., .. } => Self { apps: self.apps * 3 / 4, ..self },
            _ => return None,
        })
    }
}

pub fn report(document: &Document, sets: &[SetPlan], format: Format) -> Report {
    let objects = document.apps.iter().map(|app| app.objects.len()).max().unwrap_or_default();
    let apps = sets.iter().map(SetPlan::count).fold(document.apps.len(), usize::max);
    let mut limits = Limits { lines: 200, details: 40, objects, apps };
    loop {
        let report = Page { report: Report::default(), limits, is_cut: false }.of(document, sets);
        match limits.tighter() {
            Some(tighter) if format == Format::Markdown && report.to_markdown().len() > LONGEST_COMMENT => {
                limits = tighter
            }
            _ => return report,
        }
    }
}

struct Page {
    report: Report,
    limits: Limits,
    is_cut: bool,
}

impl Page {
    fn of(mut self, document: &Document, sets: &[SetPlan]) -> Report {
        if sets.is_empty() {
            self.apps(document);
        } else {
            self.sets(sets, &document.apps);
        }
        if let Some(first) = document.unlisted.first() {
            let kinds = list(document.unlisted.iter().map(|unlisted| &unlisted.kind));
            let text = format!("Deletes may take along more, as {kinds} could not be listed: {}", first.error);
            self.report.paragraph(Tone::Warning, clip(&text, LONGEST_MESSAGE));
        }
        if self.is_cut {
            self.report.paragraph(Tone::Faint, "This plan was shortened. With -o json it is complete.");
        }
        self.report
    }

    fn apps(&mut self, document: &Document) {
        let is_alone = document.apps.len() == 1;
        let has_news =
            |app: &&AppPlan| app.outcome != Outcome::Unchanged || !app.objects.is_empty() || !app.warnings.is_empty();
        let mut apps: Vec<&AppPlan> = document.apps.iter().filter(|app| is_alone || has_news(app)).collect();
        apps.sort_by_key(|app| Reverse((app.outcome, data_lost(app) > 0)));
        apps.iter().take(self.limits.apps).for_each(|app| self.app(app));
        if !is_alone {
            self.totals(document);
        }
        if let Some(more) = self.beyond(apps.len(), self.limits.apps) {
            self.report.paragraph(Tone::Faint, format!("Left out: {}.", count(more, "app")));
        }
    }

    fn totals(&mut self, document: &Document) {
        let outcomes = [
            (Outcome::Error, "could not be planned"),
            (Outcome::Fails, "would fail to sync"),
            (Outcome::Changes, "with findings"),
            (Outcome::Unchanged, "unchanged"),
        ];
        let tally = outcomes.into_iter().filter_map(|(outcome, words)| {
            let apps = document.apps.iter().filter(|app| app.outcome == outcome).count();
            (apps > 0).then(|| format!("{apps} {words}"))
        });
        let text = match document.apps.len() {
            0 => "There are no apps. Check --namespace and --context.".to_owned(),
            apps => format!("{apps} apps: {}", list(tally)),
        };
        self.report.heading(1, text);
    }

    fn app(&mut self, app: &AppPlan) {
        let name = &app.name;
        if let Some(error) = &app.error {
            self.report.heading(1, format!("{name} could not be planned"));
            return self.report.paragraph(Tone::Bad, clip(error, LONGEST_MESSAGE));
        }
        let source = app
            .commit
            .as_ref()
            .map_or("from the working copy".to_owned(), |commit| format!("at {}", short_revisions(commit)));
        self.report.heading(1, format!("{name} {source}: {}", summary(app)));
        for (gravity, text) in verdicts(app) {
            self.report.paragraph(tone_of(gravity), clip(&text, LONGEST_MESSAGE));
        }
        self.contents(app, |verb| words(verb).0);
    }

    fn contents(&mut self, app: &AppPlan, word: fn(Verb) -> &'static str) {
        app.objects.iter().take(self.limits.objects).for_each(|object| self.object(object, word(object.action)));
        if let Some(more) = self.beyond(app.objects.len(), self.limits.objects) {
            self.report.item(0, Tone::Faint, format!("left out: {}", count(more, "object")));
        }
        if !app.disagreements.is_empty() {
            self.report.paragraph(Tone::Plain, "Argo CD's status disagrees:");
            self.details(0, app.disagreements.iter().map(|it| (Tone::Warning, format!("{}: {}", it.key, it.reason))));
        }
        if !app.warnings.is_empty() {
            self.report.paragraph(Tone::Plain, "Warnings:");
            self.details(0, app.warnings.iter().map(|warning| (Tone::Warning, warning.clone())));
        }
    }

    fn object(&mut self, object: &ObjectPlan, verb: &str) {
        let gravity = words(object.action).2;
        let marks = [(object.data, " [DATA]"), (object.restarts, " [restarts Pods]")];
        let marks: String = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
        self.report.item(0, tone_of(gravity), clip(&format!("{verb} {}{marks}", object.key), LONGEST_MESSAGE));

        let place = object.file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
        let failure = object.failure.iter().map(|failure| (Tone::Bad, format!("fails{place}: {failure}")));
        let reason = object.reason.iter().map(|reason| (Tone::Plain, reason.clone()));
        let kept = object.kept.iter().map(|kept| (Tone::Plain, kept.clone()));
        let ignored =
            object.ignored.iter().map(|path| format!("{path} differs from Git, but an ignore rule swallows that"));
        self.details(1, failure.chain(reason).chain(kept).chain(ignored.map(|text| (Tone::Warning, text))));

        let takes = if object.action == Verb::Hold { "would take along" } else { "takes along" };
        let losses = object.takes_along.iter().map(|loss| {
            let (tone, mark) = if loss.data { (Tone::Bad, " [DATA]") } else { (Tone::Faint, "") };
            (tone, format!("{takes} {}{mark} ({})", loss.key, loss.reason))
        });
        self.details(1, losses);

        let mut lines: Vec<String> = object.diff.iter().take(self.limits.lines).cloned().collect();
        let more = self.beyond(object.diff.len(), self.limits.lines);
        match more.map(|more| format!("left out: {} of diff", count(more, "line"))) {
            Some(note) if lines.is_empty() => self.report.item(1, Tone::Faint, note),
            note => lines.extend(note.map(|note| format!("  … {note}"))),
        }
        if !lines.is_empty() {
            self.report.diff(lines);
        }
    }

    fn details(&mut self, depth: usize, mut details: impl Iterator<Item = (Tone, String)>) {
        for (tone, text) in details.by_ref().take(self.limits.details) {
            self.report.item(depth, tone, clip(&text, LONGEST_MESSAGE));
        }
        if let Some(more) = self.beyond(details.count(), 0) {
            self.report.item(depth, Tone::Faint, format!("left out: {more} more"));
        }
    }

    /// How many do not fit, if any.
    fn beyond(&mut self, all: usize, limit: usize) -> Option<usize> {
        self.is_cut |= all > limit;
        (all > limit).then(|| all - limit)
    }
}

fn tone_of(gravity: Gravity) -> Tone {
    match gravity {
        Gravity::Plain => Tone::Plain,
        Gravity::Good => Tone::Good,
        Gravity::Warning => Tone::Warning,
        Gravity::Bad => Tone::Bad,
    }
}

#[cfg(test)]
mod tests {
    use wharf_manifest::ObjectKey;

    use super::*;

    fn markdown(apps: usize, objects: usize, lines: usize) -> String {
        let object = |index: usize| ObjectPlan {
            key: ObjectKey::new("", "ConfigMap", "shop", &format!("settings-{index}")),
            action: if index == 0 { Verb::Prune } else { Verb::Update },
            data: index == 0,
            diff: vec![format!("+ {}", "é".repeat(100)); lines],
            ..ObjectPlan::default()
        };
        let app = |index| AppPlan {
            name: format!("app-{index}"),
            objects: (0..objects).map(object).collect(),
            ..AppPlan::default()
        };
        let document = Document { apps: (0..apps).map(app).map(AppPlan::conclude).collect(), ..Document::default() };
        report(&document, &[], Format::Markdown).to_markdown()
    }

    #[test]
    fn markdown_fits_a_comment_and_says_what_it_left_out() {
        assert!(!markdown(2, 3, 10).contains("shortened"));
        for (apps, objects, lines, note) in
            [(1, 9, 150, "lines of diff"), (1, 3000, 1, "objects"), (900, 1, 0, "apps.")]
        {
            let text = markdown(apps, objects, lines);
            assert!((10_000..=LONGEST_COMMENT).contains(&text.len()), "{} bytes", text.len());
            assert!(text.contains(note) && text.contains("shortened") && text.contains("Data would be lost"));
        }
    }
}
