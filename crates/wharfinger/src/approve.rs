//! `wharf approve`: shows the deletes that an app holds back, and lets them go ahead.

use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use wharf_argo::status::approval_advice;
use wharf_argo::{Application, ConditionKind};
use wharf_cluster::{Api, Error, Ledgers, Permit};
use wharf_controller::applications;
use wharf_engine::guard;
use wharf_engine::ledger::Ledger;
use wharf_manifest::ObjectKey;

use crate::cluster_args::HomeArgs;
use crate::named_app;
use crate::output::{Format, Report, Tone, print};

#[derive(clap::Args)]
pub struct Args {
    /// The app: NAME, or NAMESPACE/NAME for one outside the controller's namespace
    app: String,
    /// Do not ask. Without a terminal nothing is asked either
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    home: HomeArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (api, namespace) = args.home.connect().await?;
    let app = named_app::get(&api, &namespace, &args.app).await?;
    let (name, mut reports) = (&named_app::name_of(&namespace, &app), reports(&api, &namespace, &app).await?);
    let reasons: Vec<&str> = named_app::conditions(&app, ConditionKind::DeletionHeldWarning).collect();
    reports.retain(|(key, report)| report.is_approved_by(app.approval()) || is_held(key, &reasons));
    let waiting = reports.iter().filter(|(_, report)| !report.is_approved_by(app.approval()));
    let waiting: Vec<&ObjectKey> = waiting.map(|(key, _)| key).collect();
    if reasons.is_empty() && waiting.is_empty() {
        say(Tone::Good, format!("{name} holds no delete back, so there is nothing to approve."))?;
        return Ok(ExitCode::SUCCESS);
    }
    overview(name, &reasons, &waiting).show(Format::Text, &())?;
    print("\n")?;
    if waiting.is_empty() {
        let (verdict, code) = if reports.iter().any(|(key, _)| is_held(key, &reasons)) {
            ("This is approved already", ExitCode::SUCCESS)
        } else if reasons.iter().any(|reason| reason.ends_with(&approval_advice(name))) {
            ("The ledger has no record of this yet: start a sync, and approve then", ExitCode::FAILURE)
        } else {
            ("No approval releases this", ExitCode::FAILURE)
        };
        return say(Tone::Warning, format!("{verdict}. Nothing was written.")).map(|()| code);
    }
    if !args.yes && !crate::output::agrees("Approve?")? {
        say(Tone::Warning, "Nothing was approved.")?;
        return Ok(ExitCode::FAILURE);
    }
    let time = approval_time(reports.iter().map(|(_, report)| report), app.approval())
        .context("the app's ledger has a report with an impossible date: check the controller's clock")?;
    let metadata =
        json!({"resourceVersion": app.object.resource_version(), "annotations": {Application::APPROVAL: time}});
    match api
        .patch(
            &Permit::for_command(),
            &applications(),
            app.object.namespace(),
            app.name(),
            &json!({"metadata": metadata}),
        )
        .await
    {
        Err(error) if error.code() == Some(409) => {
            bail!("{name} has changed since this was shown, so nothing was approved. Run `wharf approve {name}` again")
        }
        written => written.with_context(|| format!("cannot annotate the app {name}"))?,
    };
    say(Tone::Good, "Approved. Anything that comes to be at stake later needs a new approval.")?;
    Ok(ExitCode::SUCCESS)
}

/// In whichever cluster: one that the app has left may hold deletes too.
async fn reports(api: &Api, home: &str, app: &Application) -> Result<Vec<(ObjectKey, guard::Report)>> {
    let ledgers = Ledgers::new(api.clone(), home, &api.cluster_id().await?);
    let shelf = match ledgers.load(app.object.uid()).await {
        Err(Error::Unserved(_)) => return Ok(Vec::new()),
        shelf => shelf.context("cannot read the app's ledger")?,
    };
    let ledger = shelf.ledger().map_err(|damage| anyhow!("the app's ledger cannot be had: {damage}"))?;
    let Some(mut ledger) = ledger.map(|ledger| Ledger::clone(ledger)) else { return Ok(Vec::new()) };
    let clusters: Vec<String> =
        ledger.other_clusters().into_iter().chain([ledger.cluster()]).map(str::to_owned).collect();
    let mut reports = Vec::new();
    for cluster in &clusters {
        ledger.face(cluster);
        reports.extend(ledger.entries().iter().filter_map(|(key, entry)| Some((key.clone(), entry.report.clone()?))));
    }
    Ok(reports)
}

const OUT_OF_REACH: &str = ": not pruned, being in a cluster";

/// A report outlives its hold. The status tells which still count, except for objects beyond its room.
fn is_held(key: &ObjectKey, reasons: &[&str]) -> bool {
    let is_out_of_reach = |reason: &str| {
        let keys = reason.split_once(OUT_OF_REACH).map_or("", |(keys, _)| keys);
        keys.contains(&key.to_string()) || keys.ends_with(" more")
    };
    reasons
        .iter()
        .any(|it| it.starts_with(&format!("{key} is ")) || it.ends_with("more like these") || is_out_of_reach(it))
}

/// The status has room for only so many reasons. The ledger names every object.
fn overview(app: &str, reasons: &[&str], waiting: &[&ObjectKey]) -> Report {
    let (mut report, advice) = (Report::default(), approval_advice(app));
    if !reasons.is_empty() {
        report.heading(1, format!("{app} holds back:"));
        reasons.iter().for_each(|reason| report.item(0, Tone::Warning, reason.trim_end_matches(&advice)));
    }
    if !waiting.is_empty() {
        let forgets = reasons.iter().any(|reason| reason.contains(OUT_OF_REACH));
        report.heading(
            1,
            if forgets {
                "An approval allows deleting, or forgetting if it is out of reach:"
            } else {
                "An approval allows deleting:"
            },
        );
        waiting.iter().for_each(|key| report.item(0, Tone::Bad, key));
        if reasons.iter().any(|reason| reason.contains(" more") || reason.ends_with('…')) {
            let note =
                format!("It also covers what is only counted above. `wharf plan {app} -o json` names all of it.");
            report.paragraph(Tone::Warning, note);
        }
    }
    report
}

fn say(tone: Tone, text: impl ToString) -> Result<()> {
    let mut report = Report::default();
    report.paragraph(tone, text);
    report.show(Format::Text, &())
}

/// The earliest time that covers every report. This machine's clock plays no part: if it ran ahead, or the question
/// stood for long, its time would cover reports that nobody was shown.
fn approval_time<'a>(
    reports: impl Iterator<Item = &'a guard::Report> + Clone,
    current: Option<Timestamp>,
) -> Option<Timestamp> {
    let newest = reports.clone().map(|report| report.since).max();
    std::iter::successors(newest, |time| time.checked_add(SignedDuration::from_secs(1)).ok())
        .find(|time| Some(*time) != current && reports.clone().all(|report| report.is_approved_by(Some(*time))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time_for(reports: &[(i64, Option<i64>)], current: Option<i64>) -> Option<i64> {
        let at = |second| Timestamp::from_second(second).unwrap();
        let report = |&(since, earlier): &(i64, Option<i64>)| guard::Report {
            since: at(since),
            earlier_approval: earlier.map(at),
            stakes: Default::default(),
        };
        let reports: Vec<_> = reports.iter().map(report).collect();
        approval_time(reports.iter(), current.map(at)).map(Timestamp::as_second)
    }

    #[test]
    fn a_report_counts_only_while_the_status_asks_for_an_approval() {
        let key = ObjectKey::new("", "Namespace", "", "old");
        let held = format!("Namespace old is not pruned: it would take along Pod old/a{}", approval_advice("shop"));
        assert!(is_held(&key, &[&held]));
        assert!(is_held(&key, &["and 3 more like these"]));
        assert!(!is_held(&key, &["Namespace other is not pruned: it is marked to be kept"]));
        assert!(!is_held(&key, &[]));
    }

    #[test]
    fn the_time_covers_every_report_and_repeats_no_approval() {
        assert_eq!(time_for(&[(10, None), (20, None)], None), Some(20));
        assert_eq!(time_for(&[(10, Some(20)), (20, Some(21))], Some(22)), Some(23));
        assert_eq!(time_for(&[(10, Some(9999))], Some(9999)), Some(10));
        assert_eq!(time_for(&[], None), None);
    }
}
