//! `wharf uninstall`: stops the controller, and then removes the finalizers that would wait for it.

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use wharf_argo::Application;
use wharf_argo::control::{Mode, Runner, is_skipped, runner};
use wharf_argo::handover::{is_ours, is_taken};
use wharf_argo::hooks::is_hook_finalizer;
use wharf_cluster::{Api, Error, Lease, Permit, Query, Resource};
use wharf_controller::{Inspector, applications};
use wharf_engine::guard::list;
use wharf_manifest::Object;

use super::choices::Choices;
use super::manifests::{self, LABEL, NAME, Part};
use super::site::{Site, SiteArgs, helm_release};
use super::{PATIENCE, POLL, flux};
use crate::cluster_args::SourceArgs;
use crate::output::{Format, Progress, Report, Tone, agrees, print};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    site: SiteArgs,
    /// Print the YAML of what would be deleted, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask. Without a terminal, nothing is asked anyway
    #[arg(short, long)]
    yes: bool,
}

/// Tells the apps that nobody will finalize from those that Argo CD will.
#[derive(Clone, Copy)]
struct Custody {
    /// None if no trace of the controller is left.
    mode: Option<Mode>,
    argo_cd_runs: bool,
}

impl Custody {
    fn has(self, app: &Application) -> bool {
        let is_run_by_us = self.mode.map_or_else(|| is_ours(app), |mode| runner(app, mode) == Runner::Us);
        is_run_by_us && (is_skipped(app) || !self.argo_cd_runs)
    }

    fn hanging_finalizers(self, app: &Application) -> Vec<&str> {
        let is_ours = |name: &&str| Application::is_cascade_finalizer(name) || is_hook_finalizer(name);
        app.object.finalizers().filter(is_ours).filter(|_| self.has(app)).collect()
    }
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let api = args.site.cluster.connect().await?;
    let site = Site::read(&api, args.site.namespace.as_deref()).await?;
    let namespace = site.namespace.as_str();
    let mode = match &site.deployment {
        Some(deployment) => Some(if Choices::of(deployment).alongside { Mode::Alongside } else { Mode::Alone }),
        None => Lease::mode_in(&api, namespace).await?.and_then(|name| Mode::named(&name)),
    };
    let custody = Custody { mode, argo_cd_runs: site.running_argo_cd().is_some() };
    check(&api, &site, custody).await?;
    let choices = site.deployment.as_ref().map_or_else(|| Choices::new(namespace), Choices::of);
    let installed = installed(&api, &choices).await?;
    if args.dry_run {
        let mut notes = forecast(inspect(&api, namespace).await?.as_ref(), custody, installed.len());
        let hanging = flux::hanging(&api, namespace, mode).await?;
        notes.extend(hanging.iter().map(|it| format!("{} would lose {}.", it.key(), wharf_flux::FINALIZER)));
        print(&manifests::to_yaml(&notes, installed.iter().map(|(part, _)| &part.body))?)?;
        return Ok(ExitCode::SUCCESS);
    }
    if !args.yes && !agrees(&format!("Stop Wharfinger in {namespace}, and remove its apps' finalizers?"))? {
        print("Nothing was removed.\n")?;
        return Ok(ExitCode::FAILURE);
    }

    let unfinished = "the uninstall is not finished; run it again";
    stop(&api, &choices).await.context(unfinished)?;
    let mut report = Report::default();
    installed.iter().for_each(|(_, live)| report.item(0, Tone::Plain, format!("{} deleted", live.key())));
    // Only now are the apps and the ledgers as the controller left them.
    let mut is_complete = true;
    if let Some(inspector) = inspect(&api, namespace).await.context(unfinished)? {
        is_complete = release(&api, &inspector, custody, &mut report).await;
        tell_the_way_back(&inspector, &mut report);
    }
    is_complete &=
        flux::release(&api, flux::hanging(&api, namespace, mode).await.context(unfinished)?, &mut report).await;
    if let Some(release) = site.deployment.as_ref().and_then(helm_release) {
        report.paragraph(Tone::Warning, format!("Helm still lists it: run `helm uninstall -n {namespace} {release}`."));
    }
    if is_complete {
        Lease::discard(&api, namespace).await.context(unfinished)?;
        let state = if installed.is_empty() { "was not installed in" } else { "is gone from" };
        report.paragraph(Tone::Good, format!("Wharfinger {state} {namespace}."));
        report.paragraph(Tone::Plain, "What the apps deployed stays, as do the ledgers, settings and definitions.");
    }
    report.show(Format::Text, &())?;
    if !is_complete {
        bail!("some finalizers are left; run this again once that is cured");
    }
    Ok(ExitCode::SUCCESS)
}

/// Nothing may be left that would put back what is removed.
async fn check(api: &Api, site: &Site, custody: Custody) -> Result<()> {
    let is_our_pod = |holder: &String| holder.starts_with(&format!("{NAME}-"));
    if let Some(holder) = Lease::holder_in(api, &site.namespace).await?.filter(|holder| !is_our_pod(holder)) {
        bail!("a controller that is not part of the installation runs as {holder}: stop it first");
    }
    let Some(deployment) = &site.deployment else { return Ok(()) };
    if deployment.label(LABEL) != Some(NAME) {
        bail!("{} was not made by `wharf install`: delete it yourself, and run this again", deployment.key());
    }
    if let Some(app) = site.app_that_deploys(deployment).filter(|app| custody.argo_cd_runs && !is_skipped(app)) {
        bail!("Argo CD deploys Wharfinger through the app {}: delete that app, and run this again", app.name());
    }
    Ok(())
}

/// The binding comes first: without its rights, a controller that deploys itself cannot heal the rest back.
async fn installed(api: &Api, choices: &Choices) -> Result<Vec<(Part, Object)>> {
    let mut parts = manifests::parts(choices);
    parts.sort_by_key(|part| part.body.kind() != "ClusterRoleBinding");
    let mut found = Vec::new();
    for mut part in parts {
        let live = api.get(&part.resource, part.body.namespace(), part.body.name()).await;
        let live = live.with_context(|| format!("cannot read {}", part.body.key()))?;
        let Some(live) = live.filter(|live| live.label(LABEL) == Some(NAME)) else { continue };
        // Only what names it is printed.
        if let Some(fields) = part.body.json_mut().as_object_mut() {
            fields.retain(|field, _| matches!(field.as_str(), "apiVersion" | "kind" | "metadata"));
        }
        part.body.remove(&["metadata", "annotations"]);
        found.push((part, live));
    }
    Ok(found)
}

/// A Pod on a dead node is not awaited for ever. It has lost its rights.
async fn stop(api: &Api, choices: &Choices) -> Result<()> {
    let (began, progress) = (Instant::now(), Progress);
    let ours = Query { labels: manifests::selector(), ..Query::metadata(&choices.namespace) };
    progress.note("Stopping the controller");
    loop {
        let mut left = installed(api, choices).await?;
        left.retain(|(_, live)| !live.is_terminating());
        for (part, live) in &left {
            let deleted = api.delete_named(&Permit::for_command(), &part.resource, live).await;
            deleted.with_context(|| format!("cannot delete {}", live.key()))?;
        }
        let has_pods = !api.list(&Resource::core("Pod", "pods"), &ours).await?.is_empty();
        match (left.first(), began.elapsed() > PATIENCE) {
            (Some((_, live)), true) => bail!("something keeps making {} again", live.key()),
            (None, is_late) if is_late || !has_pods => return Ok(()),
            _ => tokio::time::sleep(POLL).await,
        }
    }
}

/// None in a cluster that has no Applications.
async fn inspect(api: &Api, namespace: &str) -> Result<Option<Inspector>> {
    match Inspector::open(&SourceArgs::default().tools(api.clone())?, namespace).await {
        Err(Error::Unserved(_)) => Ok(None),
        opened => Ok(Some(opened.context("cannot read the apps")?)),
    }
}

fn forecast(inspector: Option<&Inspector>, custody: Custody, count: usize) -> Vec<String> {
    let objects = if count == 0 { "No object would be deleted." } else { "These objects would be deleted." };
    let mut notes = vec![objects.to_owned()];
    let Some(inspector) = inspector else { return notes };
    for app in inspector.apps() {
        let finalizers = Some(list(custody.hanging_finalizers(app))).filter(|names| !names.is_empty());
        notes.extend(finalizers.map(|names| format!("The app {} would lose {names}.", inspector.name_of(app))));
    }
    notes.extend(inspector.pinned_hooks().iter().map(|key| format!("The hook {key} would lose its finalizer.")));
    notes.extend(
        handed_over(inspector).map(|apps| format!("Argo CD would go on skipping {apps}: see `wharf handback`.")),
    );
    notes
}

/// Whether every finalizer went. One failure does not keep the others.
async fn release(api: &Api, inspector: &Inspector, custody: Custody, report: &mut Report) -> bool {
    let mut outcomes = Vec::new();
    for (key, outcome) in inspector.unpin_hooks().await {
        outcomes.push((format!("The hook {key}"), "its finalizer".to_owned(), outcome));
    }
    for app in inspector.apps() {
        for finalizer in custody.hanging_finalizers(app) {
            let (permit, state) =
                (Permit::for_command(), if app.object.is_terminating() { ", which was being deleted," } else { "" });
            let outcome = async {
                let live = api.get(&applications(), app.object.namespace(), app.name()).await?;
                let Some(live) = live.filter(|live| live.uid() == app.object.uid()) else { return Ok(()) };
                api.remove_finalizer(&permit, &applications(), live, finalizer).await
            };
            let outcome = outcome.await.map_err(|error| error.to_string());
            outcomes.push((format!("The app {}{state}", inspector.name_of(app)), finalizer.to_owned(), outcome));
        }
    }
    for (subject, finalizer, outcome) in &outcomes {
        match outcome {
            Ok(()) => report.item(0, Tone::Warning, format!("{subject} lost {finalizer}")),
            Err(error) => report.item(0, Tone::Bad, format!("{subject} keeps {finalizer}: {error}")),
        }
    }
    if outcomes.iter().any(|(_, finalizer, _)| Application::is_cascade_finalizer(finalizer)) {
        report
            .paragraph(Tone::Plain, "Deleting those apps now leaves their objects, until you add the finalizer again.");
    }
    outcomes.iter().all(|(.., outcome)| outcome.is_ok())
}

fn handed_over(inspector: &Inspector) -> Option<String> {
    let apps = inspector.apps().iter().filter(|app| is_taken(app) && !app.object.is_terminating());
    Some(list(apps.map(|app| inspector.name_of(app)))).filter(|names| !names.is_empty())
}

fn tell_the_way_back(inspector: &Inspector, report: &mut Report) {
    if let Some(apps) = handed_over(inspector) {
        report.paragraph(Tone::Warning, format!("Nobody syncs these apps now, as Argo CD still skips them: {apps}."));
    }
    if inspector.apps().iter().any(|app| is_ours(app) && !app.object.is_terminating()) {
        report.paragraph(
            Tone::Plain,
            "Before Argo CD gets an app that Wharfinger ran, run `wharf handback APP`, which needs no controller. \
             Otherwise `wharf install` goes on from the ledgers.",
        );
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use wharf_argo::control::{CONTROLLER, SKIP_RECONCILE};

    use super::*;

    #[test]
    fn an_app_keeps_the_finalizers_that_somebody_else_will_see_to() {
        let ours =
            ["resources-finalizer.argocd.argoproj.io/background", "post-delete-finalizer.argocd.argoproj.io/cleanup"];
        let loses = |annotations: &Value, mode, argo_cd_runs| {
            let finalizers = [ours[0], "example.com/backup", ours[1]];
            let app =
                Application::new(json!({"metadata": {"annotations": annotations, "finalizers": finalizers}}).into());
            let hanging = Custody { mode, argo_cd_runs }.hanging_finalizers(&app);
            assert!(hanging.is_empty() || hanging == ours);
            !hanging.is_empty()
        };
        let (plain, taken) = (json!({}), json!({CONTROLLER: "wharfinger", SKIP_RECONCILE: "true"}));
        assert!(loses(&plain, Some(Mode::Alone), false) && !loses(&plain, Some(Mode::Alone), true));
        assert!(!loses(&plain, Some(Mode::Alongside), false) && !loses(&plain, None, false));
        assert!(loses(&taken, Some(Mode::Alongside), true) && loses(&taken, None, true));
        assert!(!loses(&json!({CONTROLLER: "argocd"}), Some(Mode::Alone), false));
    }
}
