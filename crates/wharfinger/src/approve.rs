//! `wharf approve`: shows the deletes that an app holds back, and lets them go ahead.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use wharf_view::{Approval, Error};

use crate::cluster_args::HomeArgs;
use crate::named_app;
use crate::output::{Format, Report, Tone, print};

#[derive(clap::Args)]
pub struct Args {
    /// The app: NAME, or NAMESPACE/NAME for one outside the controller's namespace. Flux's have their kind in front
    /// of NAME, as in flux-system/kustomization:apps or shop/helmrelease:web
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
    let approval = match Approval::of(&api, &namespace, &app).await {
        Err(Error::Cluster(error)) => return Err(error).context("cannot read the app's ledger"),
        approval => approval?,
    };
    let (name, is_waiting) = (&approval.name, !approval.waiting().is_empty());
    if approval.reasons().is_empty() && !is_waiting {
        say(Tone::Good, format!("{name} holds no delete back, so there is nothing to approve."))?;
        return Ok(ExitCode::SUCCESS);
    }
    overview(&approval).show(Format::Text, &())?;
    print("\n")?;
    if !is_waiting {
        let (verdict, code) = match approval.standstill() {
            Ok(verdict) => (verdict, ExitCode::SUCCESS),
            Err(verdict) => (verdict, ExitCode::FAILURE),
        };
        return say(Tone::Warning, format!("{verdict}. Nothing was written.")).map(|()| code);
    }
    if !args.yes && !crate::output::agrees("Approve?")? {
        say(Tone::Warning, "Nothing was approved.")?;
        return Ok(ExitCode::FAILURE);
    }
    match approval.grant(&api).await {
        Err(Error::Refused(reason)) => bail!("{reason}. Run `wharf approve {name}` again"),
        written => written.with_context(|| format!("cannot annotate the app {name}"))?,
    };
    say(Tone::Good, "Approved. Anything that comes to be at stake later needs a new approval.")?;
    Ok(ExitCode::SUCCESS)
}

fn overview(approval: &Approval) -> Report {
    let (mut report, app) = (Report::default(), &approval.name);
    let (reasons, waiting) = (approval.reasons(), approval.waiting());
    if !reasons.is_empty() {
        report.heading(1, format!("{app} holds back:"));
        reasons.iter().for_each(|reason| report.item(0, Tone::Warning, reason));
    }
    if !waiting.is_empty() {
        report.heading(1, approval.effect());
        waiting.iter().for_each(|key| report.item(0, Tone::Bad, key));
        if approval.is_abridged() {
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
