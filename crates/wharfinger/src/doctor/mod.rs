//! `wharf doctor`.

mod flux;
pub mod gather;

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use wharf_argo::doctor::{Finding, Severity, examine, in_order};
use wharf_cluster::Discovery;
use wharf_controller::applications;
use wharf_flux::Kind;
use wharf_view::plan::words;

use self::gather::Unread;
use crate::cluster_args::HomeArgs;
use crate::named_app;
use crate::output::{Format, Progress, Report, Tone};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    home: HomeArgs,
    /// Do not fetch and render Flux's apps to tell what their first sync would do
    #[arg(long)]
    no_plan: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

/// Its JSON is a public format.
#[derive(Serialize)]
struct Diagnosis {
    namespace: String,
    /// How many were examined.
    apps: usize,
    findings: Vec<Finding>,
    unread: Vec<Unread>,
    #[serde(skip)]
    has_rendered: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (api, namespace) = args.home.connect().await?;
    let catalog = Discovery::start(api.clone()).await?.catalog();
    let of_flux = Box::pin(flux::examine_flux(&api, &catalog, &namespace, !args.no_plan)).await?;
    let flux::Examination { objects, mut apps, has_rendered, mut findings, mut unread } = of_flux;
    let has_flux = objects > 0 || !findings.is_empty();
    if !has_flux || catalog.preferred(&applications().kind).is_some() {
        let (setup, unlisted) = gather::setup(&api, &catalog, &namespace, &Progress).await?;
        if !has_flux {
            named_app::ensure_installation(&api, &namespace, &setup.apps).await?;
        }
        apps += setup.apps.len();
        findings.extend(examine(&setup));
        unread.extend(unlisted);
    }
    unread.sort();
    unread.dedup();
    let diagnosis = Diagnosis { namespace, apps, findings: in_order(findings), unread, has_rendered };
    report(&diagnosis).show(args.output, &diagnosis)?;
    Ok(ExitCode::from(u8::from(!diagnosis.findings.is_empty())))
}

fn report(Diagnosis { namespace, apps, findings, unread, has_rendered }: &Diagnosis) -> Report {
    let mut report = Report::default();
    for of_check in findings.chunk_by(|a, b| a.check == b.check) {
        report.heading(1, format!("{} ({})", of_check[0].check.title(), of_check.len()));
        for alike in of_check.chunk_by(|a, b| a.cure == b.cure) {
            alike.iter().for_each(|finding| report.item(0, tone(finding.severity), line(finding)));
            let scope = if alike.len() == 1 { String::new() } else { format!(" for these {}", alike.len()) };
            report.item(1, Tone::Plain, format!("Cure{scope}: {}.", alike[0].cure));
        }
    }
    if !unread.is_empty() {
        report.heading(1, "Not examined");
        Unread::summary(unread).into_iter().for_each(|line| report.item(0, Tone::Faint, line));
    }
    let scope = format!("{} of the installation in {namespace}", words::count(*apps, "app"));
    match findings.len() {
        0 if !unread.is_empty() => {
            report.paragraph(Tone::Warning, format!("Nothing found in what could be read of {scope}."))
        }
        0 => report.paragraph(Tone::Good, format!("Nothing found in {scope}.")),
        count => report.paragraph(Tone::Plain, format!("{} in {scope}.", words::count(count, "finding"))),
    }
    let rendered = if *has_rendered { "Only Flux's apps were rendered." } else { "Nothing was rendered." };
    report.paragraph(Tone::Faint, format!("{rendered} `wharf plan --all` compares every app with Git."));
    report
}

fn line(finding: &Finding) -> String {
    let Finding { object, problem, .. } = finding;
    let is_itself = |app: &str| match Kind::of(object) {
        Some(kind) => app.ends_with(&kind.app_name(&object.name)),
        None => object.kind == "Application" && object.name == app,
    };
    let app = match finding.apps.as_slice() {
        [app] if !is_itself(app) => format!(" (app {app})"),
        _ => String::new(),
    };
    let data = if finding.holds_data { " [holds data]" } else { "" };
    let restart = if finding.restarts_pods { " [removing it restarts Pods]" } else { "" };
    format!("{object}{app}{data}{restart}: {problem}")
}

fn tone(severity: Severity) -> Tone {
    match severity {
        Severity::Danger => Tone::Bad,
        Severity::Warning => Tone::Warning,
        Severity::Note => Tone::Plain,
    }
}
