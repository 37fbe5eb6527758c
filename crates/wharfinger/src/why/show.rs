//! The answer of `wharf why`, for people.

use super::Answer;
use super::fate::Prune;
use super::origin::Standing;
use crate::output::{Report, Tone};
use crate::sight::one_line;

pub(super) fn report(answer: &Answer) -> Report {
    let mut report = Report::default();
    report.heading(1, one_line(&format!("{}{}", answer.object, if answer.data { "  [DATA]" } else { "" })));
    for step in &answer.chain {
        report.paragraph(Tone::Faint, one_line(&format!("  │ {} ({})", step.reason.evidence, step.reason.rule)));
        report.paragraph(Tone::Plain, one_line(&step.parent.to_string()));
    }
    origin(answer, &mut report);
    fate(answer, &mut report);
    report
}

fn origin(answer: &Answer, report: &mut Report) {
    let mut say = |tone, text: String| report.paragraph(tone, one_line(&text));
    match &answer.app {
        None => {
            let maker = if answer.maker.is_empty() { "an unknown writer" } else { &answer.maker };
            say(Tone::Warning, format!("  └ comes from no app; it was made by {maker}"));
        }
        Some(app) if answer.standing == Standing::LookAlike => {
            say(
                Tone::Warning,
                format!("  └ a look-alike: nothing in Git for the app {} is known to cause it", app.name),
            );
        }
        // The chain ends at the app itself.
        Some(app) if app.commit.is_none() && app.doubt.is_empty() => {}
        Some(app) => {
            say(Tone::Good, format!("  └ comes from the app {}", app.name));
            app.repo.iter().for_each(|repo| say(Tone::Plain, format!("      repository  {repo}")));
            for part in &app.sources {
                let chart = part.chart.as_ref().map(|chart| format!(", chart {chart}")).unwrap_or_default();
                let at = part.revision.as_ref().map(|revision| format!(" at {revision}")).unwrap_or_default();
                say(Tone::Plain, format!("      source      {}{chart}{at}", part.repo));
            }
            app.file.iter().for_each(|file| say(Tone::Plain, format!("      file        {file}")));
            match &app.commit {
                Some(commit) => say(Tone::Plain, format!("      commit      {commit}")),
                None => say(Tone::Warning, format!("      commit      none is known to match: {}", app.doubt)),
            }
        }
    }
}

fn fate(Answer { fate, .. }: &Answer, report: &mut Report) {
    report.heading(2, "Could anything prune it?");
    let mut say = |depth, tone, text: String| report.item(depth, tone, one_line(&text));
    let is_exposed = fate.goes_with.iter().any(|carrier| carrier.prune.is_some());
    match &fate.prune {
        Some(prune) => say(0, tone(prune), format!("Yes. {}", sentence(prune))),
        None if is_exposed => {
            say(0, Tone::Warning, "Not directly, but a prune of another object could take it along.".into())
        }
        None if fate.protections.is_empty() => {
            say(0, Tone::Good, "No. Wharfinger prunes only what an app's ledger lists.".into());
        }
        None => say(0, Tone::Good, "No.".into()),
    }
    fate.protections.iter().for_each(|protection| say(0, Tone::Plain, format!("Protection: {protection}.")));
    for carrier in &fate.goes_with {
        say(0, Tone::Plain, format!("It goes if {} is deleted, {}.", carrier.key, carrier.how));
        carrier.prune.iter().for_each(|prune| say(1, tone(prune), sentence(prune)));
        carrier.protections.iter().for_each(|protection| say(1, Tone::Plain, format!("Its protection: {protection}.")));
    }
}

fn tone(prune: &Prune) -> Tone {
    if prune.due { Tone::Bad } else { Tone::Plain }
}

fn sentence(Prune { by, app, due, automated }: &Prune) -> String {
    let sync = if *automated { "an automated sync" } else { "a sync with pruning" };
    let runner = if *by == "flux" { ", which Flux runs," } else { "" };
    match (*by == "argocd", due) {
        (true, true) => format!(
            "Argo CD runs the app {app}, and would prune it in {sync}: it has the app's mark and is not in Git. \
             `wharf doctor` tells what to do."
        ),
        (true, false) => format!("Argo CD runs the app {app}, and would prune it in {sync} if Git dropped it."),
        (false, true) => format!("Git has dropped it, so the app {app} prunes it in {sync}, unless a guard holds it."),
        (false, false) => format!("If Git drops it, the app {app}{runner} prunes it in {sync}."),
    }
}
