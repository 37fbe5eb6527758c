//! Finds the app that a command line names, and reads what its status says.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use wharf_argo::admission::{AppNamespaces, Rules};
use wharf_argo::settings::{CONFIG_MAP, PARAMETERS_MAP};
use wharf_argo::{Application, ConditionKind, Settings};
use wharf_cluster::{Api, Query};
use wharf_controller::{Inspector, applications, config_maps, list_flux_apps};
use wharf_engine::app_name;
use wharf_flux::Kind;
use wharf_manifest::OWN_MANAGER;
use wharf_view::{FluxApp, read_app};

/// What people call the app. Here and below, `home` is the controller's namespace.
pub fn name_of(home: &str, app: &Application) -> String {
    app_name::qualified(home, app.object.namespace(), app.name())
}

/// The one spelling of what a user has typed.
pub fn normalized(home: &str, name: &str) -> String {
    let Some((namespace, short)) = app_name::split_any(home, name) else { return name.to_owned() };
    let short = Kind::of_app(short).map_or(short.to_owned(), |(kind, name)| kind.app_name(name));
    app_name::qualified(home, namespace, &short)
}

/// Of any kind.
pub async fn get(api: &Api, home: &str, name: &str) -> Result<Application> {
    let flux_apps = async || list_flux_apps(api, &Query::metadata("")).await.0;
    if let Some((namespace, short)) = app_name::split_any(home, name) {
        if !short.contains(':') && namespace != home && !namespaces(api, home).await?.contains(namespace) {
            let is_meant = |app: &Application| app.object.namespace() == namespace && app.key().name == short;
            let meant = flux_apps().await.into_iter().find(is_meant).map(|app| name_of(home, &app));
            let cure = meant.map_or(format!("add it to application.namespaces in {PARAMETERS_MAP}"), |meant| {
                format!("the nearest name is {meant}")
            });
            bail!("apps in the namespace {namespace} are not run: {cure}");
        }
        let found = read_app(api, namespace, short).await;
        if let Some(app) = found.with_context(|| format!("cannot read the app {name}"))? {
            return Ok(app);
        }
    }
    let apps = all(api, home, Query::metadata("")).await.unwrap_or_default();
    Err(unknown_among(name, home, apps.iter().chain(&flux_apps().await)))
}

/// Of any kind.
pub fn find_any<'a>(inspector: &'a Inspector, name: &str) -> Result<&'a Application> {
    let home = &inspector.surroundings().settings.namespace;
    let name = normalized(home, name);
    inspector.all_apps().find(|app| name_of(home, app) == name).ok_or_else(|| match inspector.unlisted() {
        [problem, ..] if name.contains(':') => anyhow!("{name} cannot be looked up: {problem}"),
        _ => unknown_among(&name, home, inspector.all_apps()),
    })
}

/// An Application.
pub fn find<'a>(inspector: &'a Inspector, name: &str) -> Result<&'a Application> {
    let (apps, home) = (inspector.apps(), &inspector.surroundings().settings.namespace);
    let place = app_name::split(home, name);
    if name.contains(':') {
        bail!("{name} is no Application. Flux's objects move all together, when its controllers stop or start");
    }
    apps.iter()
        .find(|app| Some((app.object.namespace(), app.name())) == place)
        .ok_or_else(|| unknown_among(name, home, apps.iter()))
}

/// The Applications that the query selects, in every namespace whose apps are run.
pub async fn all(api: &Api, home: &str, query: Query) -> Result<Vec<Application>> {
    let namespaces = namespaces(api, home).await?;
    let query = Query { namespace: namespaces.scope().to_owned(), ..query };
    let apps = api.list(&applications(), &query).await.context("cannot list the apps")?;
    Ok(apps.into_iter().filter(|app| namespaces.contains(app.namespace())).map(Application::new).collect())
}

/// Somebody who may not read the setting gets only the controller's namespace.
async fn namespaces(api: &Api, home: &str) -> Result<AppNamespaces> {
    let parameters = match api.get(&config_maps(), home, PARAMETERS_MAP).await {
        Err(error) if error.code() == Some(403) => None,
        read => read.with_context(|| format!("cannot read the ConfigMap {home}/{PARAMETERS_MAP}"))?,
    };
    let maps = parameters.into_iter().map(|map| (PARAMETERS_MAP.to_owned(), map)).collect();
    Ok(Rules::read(&Settings::read(None).at(home), &maps, &BTreeMap::new(), &[]).namespaces)
}

fn unknown_among<'a>(name: &str, home: &str, apps: impl Iterator<Item = &'a Application>) -> anyhow::Error {
    let known: Vec<String> = apps.map(|app| name_of(home, app)).collect();
    let (namespace, short) = app_name::split_any(home, name).unwrap_or((home, name));
    unknown(short, namespace, known.iter().map(String::as_str))
}

fn unknown<'a>(name: &str, namespace: &str, known: impl Iterator<Item = &'a str>) -> anyhow::Error {
    // A namespace or a kind that was left out must not make a name look far away.
    let bare = |name: &str| name.rsplit(['/', ':']).next().unwrap_or_default().to_owned();
    let distance = |other: &&str| {
        let (ours, theirs, between) = (bare(name), bare(other), strsim::damerau_levenshtein);
        (!theirs.contains(&ours), between(&ours, &theirs), between(&format!("{namespace}/{name}"), other))
    };
    let cure = match known.min_by_key(distance) {
        Some(nearest) => format!("The nearest name is {nearest}"),
        None => "Check --namespace and --context".to_owned(),
    };
    anyhow!("there is no app {name} in the namespace {namespace}. {cure}")
}

/// A misspelt namespace must not pass for one in which all is well.
pub async fn ensure_installation(api: &Api, namespace: &str, apps: &[Application]) -> Result<()> {
    if apps.is_empty() && api.get(&config_maps(), namespace, CONFIG_MAP).await?.is_none() {
        bail!("{namespace} has no Applications and no {CONFIG_MAP}. Check --namespace and --context");
    }
    Ok(())
}

/// The messages of the app's conditions of one kind.
pub fn conditions(app: &Application, kind: ConditionKind) -> impl Iterator<Item = &str> {
    let (all, kind) = (app.object.items(&["status", "conditions"]), kind.to_string());
    all.iter().filter(move |condition| condition["type"] == kind).filter_map(|condition| condition["message"].as_str())
}

/// The field manager of the controller that last reported on the app.
pub fn reporter(app: &Application) -> Option<&str> {
    app.writer_of(&["status", "reconciledAt"]).or_else(|| app.writer_of(&["status", "conditions"]))
}

/// Whether it is a Kustomization or a HelmRelease that Flux's own controller reported on last.
pub fn is_run_by_flux(app: &Application) -> bool {
    FluxApp::of(app).is_some() && reporter(app).is_some_and(|manager| manager != OWN_MANAGER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_app_names_the_nearest() {
        let message = |name, known: &[&str]| unknown(name, "argocd", known.iter().copied()).to_string();
        assert!(message("shpo", &["billing", "shop"]).ends_with("The nearest name is shop"));
        assert!(message("kafka", &["web", "kafka-production"]).ends_with("kafka-production"));
        let known = ["api", "flux-system/helmrelease:apps", "flux-system/kustomization:apps"];
        assert!(message("kustomisation:apps", &known).ends_with("flux-system/kustomization:apps"));
        assert!(message("aps", &known[..2]).ends_with("api") && message("apps", &known[..2]).ends_with(":apps"));
        assert!(message("shop", &[]).ends_with("Check --namespace and --context"));
    }
}
