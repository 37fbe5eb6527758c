//! `wharf pause` and `wharf resume`.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::json;
use wharf_argo::control::{Mode, PAUSES_MAP, Pause, Pauses, Runner, runner};
use wharf_argo::{Application, ConditionKind};
use wharf_cluster::{Api, Error, Lease, Permit, Query};
use wharf_controller::{config_maps, list_flux_apps};
use wharf_engine::guard::list;
use wharf_manifest::OWN_MANAGER;
use wharf_view::FluxApp;

use crate::cluster_args::HomeArgs;
use crate::named_app::{self, conditions, is_run_by_flux, name_of, reporter};
use crate::output::{Format, Progress, Report, Tone};

#[derive(clap::Args)]
pub struct Scope {
    /// The app: NAME, or NAMESPACE/NAME for one outside the controller's namespace. Flux's have their kind in front
    /// of NAME, as in flux-system/kustomization:apps or shop/helmrelease:web
    #[arg(required_unless_present = "all")]
    app: Option<String>,
    /// The pause of all apps, future ones included, which is apart from each app's own
    #[arg(long, conflicts_with = "app")]
    all: bool,
    #[command(flatten)]
    home: HomeArgs,
}

#[derive(clap::Args)]
pub struct Args {
    /// Why, for the app's status
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long to wait for the controller to confirm
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = crate::serve::duration)]
    timeout: Duration,
    #[command(flatten)]
    scope: Scope,
}

impl Scope {
    fn name(&self, home: &str) -> Option<String> {
        self.app.as_deref().map(|name| named_app::normalized(home, name))
    }

    fn key(&self, home: &str) -> String {
        self.name(home).map_or(Pauses::ALL.to_owned(), |name| Pauses::key_of(&name))
    }

    async fn apps(&self, api: &Api, namespace: &str) -> Result<Vec<Application>> {
        if let Some(name) = &self.app {
            return Ok(vec![named_app::get(api, namespace, name).await?]);
        }
        let mut apps = named_app::all(api, namespace, Query::whole("")).await?;
        apps.extend(list_flux_apps(api, &Query::whole("")).await.0);
        Ok(apps)
    }
}

pub async fn pause(args: Args) -> Result<ExitCode> {
    let scope = &args.scope;
    let (api, namespace) = scope.home.connect().await?;
    let mut apps = scope.apps(&api, &namespace).await?;
    let (mut pauses, mut report) = (load(&api, &namespace).await?, Report::default());
    // Pausing twice must not erase who paused first, and why.
    if let Some(earlier) = pauses.get(&scope.key(&namespace)).filter(|_| args.reason.is_none()) {
        report.paragraph(Tone::Plain, format!("The earlier pause{} stays as it is.", details(earlier)));
    } else {
        // Milliseconds tell the condition of this pause from that of one just lifted.
        let at = Timestamp::from_millisecond(Timestamp::now().as_millisecond()).ok();
        let pause = Pause { by: who(&api).await, reason: args.reason.clone().unwrap_or_default(), at };
        pauses = store(&api, &namespace, &scope.key(&namespace), Some(serde_json::to_string(&pause)?)).await?;
    }
    let holder = Lease::holder_in(&api, &namespace).await;
    match holder.context("the pause is recorded, but the controller's Lease cannot be read to confirm it")? {
        Some(holder) => apps = confirmed(&args, &api, &namespace, &pauses, &holder).await?,
        None => report.paragraph(Tone::Warning, "Wharfinger is not running. It will heed the pause when it starts."),
    }
    let foreign = those(Standing::Foreign, &apps, &namespace, &pauses);
    let (fluxs, argo_cds): (Vec<_>, Vec<_>) = foreign.iter().partition(|name| name.contains(':'));
    let rivals = [
        (argo_cds, "Argo CD", "Turn off automated sync there, or use `wharf takeover`"),
        (fluxs, "Flux", "Use `flux suspend`"),
    ];
    for (apps, rival, cure) in rivals.into_iter().filter(|(apps, ..)| !apps.is_empty()) {
        let warning = format!(
            "Warning: Wharfinger does not run {}, and {rival} does not see this pause, so it may go on syncing. {cure}.",
            list(&apps)
        );
        report.paragraph(Tone::Warning, warning);
    }
    let done = match (scope.name(&namespace), foreign.is_empty()) {
        (Some(app), true) => format!("{app} is paused. Nothing is synced or deleted until `wharf resume {app}`."),
        (Some(app), false) => format!("The pause is recorded. `wharf resume {app}` lifts it."),
        (None, true) => "All apps are paused. Nothing is synced or deleted until `wharf resume --all`.".to_owned(),
        (None, false) => "All other apps are paused until `wharf resume --all`.".to_owned(),
    };
    report.paragraph(Tone::Good, done);
    report.show(Format::Text, &()).map(|()| ExitCode::SUCCESS)
}

pub async fn resume(scope: Scope) -> Result<ExitCode> {
    let (api, namespace) = scope.home.connect().await?;
    let mut pauses = load(&api, &namespace).await?;
    let was_paused = pauses.get(&scope.key(&namespace)).is_some();
    if was_paused {
        pauses = store(&api, &namespace, &scope.key(&namespace), None).await?;
    } else if let Some(name) = &scope.app {
        named_app::get(&api, &namespace, name).await?;
    }
    resumption(scope.name(&namespace).as_deref(), was_paused, &pauses)
        .show(Format::Text, &())
        .map(|()| ExitCode::SUCCESS)
}

fn resumption(app: Option<&str>, was_paused: bool, left: &Pauses) -> Report {
    let mut report = Report::default();
    let done = match (app, was_paused) {
        (Some(app), true) => format!("The pause of {app} is lifted."),
        (Some(app), false) => format!("{app} has no pause of its own."),
        (None, true) => "The pause of all apps is lifted.".to_owned(),
        (None, false) => "There is no pause of all apps.".to_owned(),
    };
    report.paragraph(if was_paused { Tone::Good } else { Tone::Plain }, done);
    let mut stays = |app: &str, under: &str, pause: &Pause, argument: &str| {
        let text = format!("{app} stays paused under {under}{}. `wharf resume {argument}` lifts that.", details(pause));
        report.paragraph(Tone::Warning, text);
    };
    match app {
        Some(app) => {
            left.get(Pauses::ALL).into_iter().for_each(|all| stays(app, "the pause of all apps", all, "--all"))
        }
        None => left.of_apps().for_each(|(app, own)| stays(&app, "its own pause", own, &app)),
    }
    report
}

/// ` (by ada: restoring a volume)`.
fn details(pause: &Pause) -> String {
    match (pause.by.as_str(), pause.reason.as_str()) {
        ("", "") => String::new(),
        ("", reason) => format!(" ({reason})"),
        (by, "") => format!(" (by {by})"),
        (by, reason) => format!(" (by {by}: {reason})"),
    }
}

#[derive(Debug, PartialEq, Eq)]
enum Standing {
    Paused,
    Awaited,
    /// Another controller runs it, or none.
    Foreign,
}

fn those(wanted: Standing, apps: &[Application], home: &str, pauses: &Pauses) -> Vec<String> {
    apps.iter().filter(|app| standing(app, home, pauses) == wanted).map(|app| name_of(home, app)).collect()
}

/// A command cannot see whether the controller runs `--alongside`. For an app that names no controller, who wrote its
/// status tells.
fn standing(app: &Application, home: &str, pauses: &Pauses) -> Standing {
    let expected = pauses.condition_for(&name_of(home, app).replace('/', "_")).map(|condition| condition.message);
    let is_shown = conditions(app, ConditionKind::PausedWarning).any(|shown| Some(shown) == expected.as_deref());
    let is_handed_over = runner(app, Mode::Alongside) == Runner::Us;
    let has_rival = conditions(app, ConditionKind::RivalControllerError).next().is_some();
    if FluxApp::of(app).is_some_and(FluxApp::is_suspended) {
        Standing::Paused
    } else if runner(app, Mode::Alone) != Runner::Us || has_rival || is_run_by_flux(app) {
        Standing::Foreign
    } else if is_shown {
        Standing::Paused
    } else if is_handed_over || reporter(app).is_none_or(|manager| manager == OWN_MANAGER) {
        Standing::Awaited
    } else {
        Standing::Foreign
    }
}

/// Gives the apps once each of ours shows the pause: until then, a sync could still undo what the user does next.
async fn confirmed(args: &Args, api: &Api, namespace: &str, pauses: &Pauses, holder: &str) -> Result<Vec<Application>> {
    let (began, progress, mut interval) = (Instant::now(), Progress, Duration::from_millis(50));
    progress.note("Waiting for the controller to confirm the pause");
    loop {
        tokio::time::sleep(interval).await;
        let apps = args.scope.apps(api, namespace).await.context("the pause is recorded, but not confirmed")?;
        let awaited = list(those(Standing::Awaited, &apps, namespace, pauses));
        if awaited.is_empty() {
            return Ok(apps);
        }
        if began.elapsed() >= args.timeout {
            bail!(
                "the pause is recorded, but after {:?} the controller has not confirmed it for {awaited}, so a sync \
                 may still be running. Delete nothing yet: see the log of {holder}, and run this again",
                args.timeout
            );
        }
        interval = (interval * 2).min(Duration::from_secs(2));
    }
}

async fn who(api: &Api) -> String {
    let names = [api.username().await.ok(), std::env::var("USER").ok()];
    names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or_else(|| "an unknown user".to_owned())
}

async fn load(api: &Api, namespace: &str) -> Result<Pauses> {
    let map = api.get(&config_maps(), namespace, PAUSES_MAP).await;
    Ok(Pauses::read(map.with_context(|| format!("cannot read the ConfigMap {namespace}/{PAUSES_MAP}"))?.as_ref()))
}

/// Sets or removes one key, so that what others pause meanwhile survives.
async fn store(api: &Api, namespace: &str, key: &str, value: Option<String>) -> Result<Pauses> {
    let (permit, resource, patch) = (Permit::for_command(), config_maps(), json!({"data": {key: value}}));
    let write = async || api.patch(&permit, &resource, namespace, PAUSES_MAP, &patch).await;
    let written = async {
        match write().await {
            Err(error) if error.code() == Some(404) => {}
            written => return written,
        }
        let metadata = json!({"namespace": namespace, "name": PAUSES_MAP});
        let empty = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        match api.put(&permit, &resource, empty.into()).await {
            Err(error) if error.code() != Some(409) => Err::<_, Error>(error),
            _ => write().await,
        }
    };
    let map = written.await.with_context(|| format!("cannot write the ConfigMap {namespace}/{PAUSES_MAP}"))?;
    Ok(Pauses::read(Some(&map)))
}

#[cfg(test)]
mod tests {
    use wharf_argo::control::CONTROLLER;

    use super::*;

    #[test]
    fn only_this_very_pause_confirms_and_only_our_apps_are_awaited() {
        let pauses = Pauses::read(Some(&json!({"data": {"all": "upgrade"}}).into()));
        let standing = |controller: Option<&str>, manager: &str, message: &str| {
            let fields = json!([{"manager": manager, "fieldsV1": {"f:status": {"f:reconciledAt": {}}}}]);
            let metadata = json!({"name": "shop", "annotations": {CONTROLLER: controller}, "managedFields": fields});
            let status = json!({"conditions": [{"type": "PausedWarning", "message": message}]});
            standing(&Application::new(json!({"metadata": metadata, "status": status}).into()), "", &pauses)
        };
        let shown = pauses.condition_for("shop").unwrap().message;
        assert_eq!(standing(None, OWN_MANAGER, &shown), Standing::Paused);
        assert_eq!(standing(None, OWN_MANAGER, "an earlier pause"), Standing::Awaited);
        assert_eq!(standing(Some("wharfinger"), "argocd-application-controller", ""), Standing::Awaited);
        assert_eq!(standing(None, "argocd-application-controller", ""), Standing::Foreign);
        assert_eq!(standing(Some("argocd"), OWN_MANAGER, &shown), Standing::Foreign);
    }
}
