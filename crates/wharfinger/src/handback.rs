//! `wharf handback`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use wharf_argo::Application;
use wharf_argo::control::{CONTROLLER, Mode, Runner, SKIP_RECONCILE, is_skipped, runner};
use wharf_argo::doctor::Interest;
use wharf_argo::handback::{Casualty, Handback, patch_to_finish, patch_to_stop};
use wharf_argo::handover::is_ours;
use wharf_cluster::{Api, Error, Lease, Permit};
use wharf_controller::{Destination, Inspector, Proposal};
use wharf_view::plan::words;

use crate::cluster_args::{HomeArgs, SourceArgs};
use crate::doctor::gather::{self, Unread};
use crate::output::{Format, Progress, Report, Tone, print};
use crate::{handover, named_app};

/// Long enough for the Lease of a controller that has just died to count as lapsed.
const PATIENCE: Duration = Duration::from_secs(50);
const POLL: Duration = Duration::from_millis(200);
const CURE: &str = "Cure: annotate each with argocd.argoproj.io/sync-options=Prune=false,Delete=false (through its \
    operator's template, if that would remove it), or delete it. A held prune may also yield to `wharf approve`.";

#[derive(clap::Args)]
pub struct Args {
    /// The app to give to Argo CD: NAME, or NAMESPACE/NAME for one outside the controller's namespace
    app: String,
    /// Check and report, and hand nothing back
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    home: HomeArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (api, namespace) = args.home.connect().await?;
    let inspector = Inspector::open(&args.source.tools(api.clone())?, &namespace).await?;
    let app = named_app::find(&inspector, &args.app)?;
    let (name, has_ledger) = (inspector.name_of(app), !matches!(inspector.ledger(app), Ok(None)));
    let is_halfway = is_handed_back(app) && patch_to_finish(app).is_some();
    if !is_ours(app) && !has_ledger && !is_halfway {
        print(&format!("{name} is not run by Wharfinger, so there is nothing to hand back.\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    // Once Argo CD has the app, refusing would protect nothing, and only the tidying is left.
    let is_with_argo_cd = is_handed_back(app) && !is_skipped(app);
    if !is_with_argo_cd && !review(&api, &inspector, app, has_ledger).await? {
        return Ok(ExitCode::FAILURE);
    }
    if args.dry_run {
        print(&format!("This was a dry run: {name} can be handed back.\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    handover::patch(&api, app, |live| {
        handover::ensure_same_spec(app, live)?;
        Ok((!is_handed_back(live)).then(|| patch_to_stop(live)))
    })
    .await?;
    let finished = finish(&api, &inspector, app).await;
    finished.with_context(|| format!("the handback is not finished; run `wharf handback {name}` again"))?;
    print(&format!("{name} is Argo CD's now, and its ledger is released. To undo: wharf takeover {name}\n"))?;
    print("Nothing syncs it unless Argo CD's application controller is running.\n")?;
    Ok(ExitCode::SUCCESS)
}

fn is_handed_back(app: &Application) -> bool {
    runner(app, Mode::Alone) == Runner::HandedBack
}

/// Prints what speaks against the handback, and tells whether it may go ahead.
async fn review(api: &Api, inspector: &Inspector, app: &Application, has_ledger: bool) -> Result<bool> {
    let (around, name, progress) = (inspector.surroundings(), inspector.name_of(app), Progress);
    progress.note(format!("Comparing {name} with Git"));
    let preview = inspector.preview(app, Proposal::Current).await;
    let destination = inspector.destination(app).await;
    let Destination { cluster, api: there, catalog, .. } =
        destination.context("cannot tell what Argo CD would prune")?;
    let interest = Interest::of(app, &around.settings);
    let (census, unread) = gather::census(&there, &catalog, &cluster, &interest, &around.settings, &progress).await;
    drop(progress);
    if !unread.is_empty() {
        let kinds = Unread::summary(&unread).join("; ");
        bail!("cannot tell what Argo CD would prune ({kinds}). Run this as somebody who can list every kind");
    }
    let plan = preview.as_ref().ok().map(|preview| &preview.plan);
    let handback = Handback { app, instance: &around.settings.instance_name(app), census: &census, plan, has_ledger };
    let (casualties, losses) = (handback.casualties(), handback.losses(&around.pauses, &around.own));
    let obstacle = obstacle(api, inspector, app).await?;

    let mut report = Report::default();
    if let Err(failure) = &preview {
        report.paragraph(Tone::Warning, format!("{name} cannot be compared, so its last status is used: {failure}"));
    }
    if !casualties.is_empty() {
        report.heading(
            1,
            format!("Argo CD would prune {} that Wharfinger keeps", words::count(casualties.len(), "object")),
        );
        for Casualty { key, holds_data, reason } in &casualties {
            report.item(0, Tone::Bad, format!("{key}{}: {reason}", if *holds_data { " [holds data]" } else { "" }));
        }
        report.item(1, Tone::Plain, CURE);
    }
    if !losses.is_empty() {
        report.heading(1, "Features in use that Argo CD lacks");
        losses.iter().for_each(|loss| report.item(0, Tone::Warning, format!("{loss}.")));
    }
    let is_safe = casualties.is_empty() && obstacle.is_none();
    if !is_safe {
        let reason = obstacle.map(|reason| format!(": {reason}")).unwrap_or_default();
        report.paragraph(Tone::Bad, format!("{name} was not handed back{reason}."));
    } else if !losses.is_empty() {
        report.paragraph(Tone::Plain, "Argo CD would prune nothing that Wharfinger keeps.");
    }
    report.show(Format::Text, &())?;
    Ok(is_safe)
}

async fn obstacle(api: &Api, inspector: &Inspector, app: &Application) -> Result<Option<String>> {
    if app.object.is_terminating() {
        let reason =
            "it is being deleted, which Argo CD would finish without the guards. Its conditions say what it waits for";
        return Ok(Some(reason.to_owned()));
    }
    // With no controller of ours to take the app again, it does not matter if our annotation is reverted.
    let is_running = Lease::holder_in(api, &inspector.surroundings().settings.namespace).await?.is_some();
    let wanted = [(SKIP_RECONCILE, None), (CONTROLLER, Some("argocd"))];
    handover::reversion(api, inspector, app, if is_running { &wanted } else { &wanted[..1] }).await
}

async fn finish(api: &Api, inspector: &Inspector, app: &Application) -> Result<()> {
    release(api, inspector, app).await?;
    handover::patch(api, app, |live| {
        if !is_handed_back(live) {
            bail!("something has changed the annotation {CONTROLLER} meanwhile");
        }
        Ok(patch_to_finish(live))
    })
    .await
}

/// A running controller releases the ledger when it has stopped writing, so that is the sign to wait for.
async fn release(api: &Api, inspector: &Inspector, app: &Application) -> Result<()> {
    let (ledgers, uid, began, progress) = (inspector.ledgers(), app.object.uid(), Instant::now(), Progress);
    progress.note("Releasing the ledger");
    loop {
        match ledgers.load(uid).await {
            Ok(shelf) if !shelf.is_empty() => {}
            Ok(_) | Err(Error::Unserved(_)) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
        match Lease::holder_in(api, &inspector.surroundings().settings.namespace).await? {
            None => return Ok(ledgers.release(&Permit::for_command(), uid).await?),
            Some(holder) if began.elapsed() > PATIENCE => {
                bail!("the controller {holder} has not released the ledger: see its log, or stop it")
            }
            Some(_) => tokio::time::sleep(POLL).await,
        }
    }
}
