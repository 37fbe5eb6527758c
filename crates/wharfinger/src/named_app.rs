//! Finds the app that a command line names, and reads what its status says.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use wharf_argo::admission::{AppNamespaces, Rules};
use wharf_argo::settings::{CONFIG_MAP, PARAMETERS_MAP};
use wharf_argo::{Application, ConditionKind, Settings};
use wharf_cluster::{Api, Query};
use wharf_controller::{Inspector, applications, config_maps};
use wharf_engine::app_name;

/// What people call the app. Here and below, `home` is the controller's namespace.
pub fn name_of(home: &str, app: &Application) -> String {
    app_name::qualified(home, app.object.namespace(), app.name())
}

/// The one spelling of what a user has typed.
pub fn normalized(home: &str, name: &str) -> String {
    app_name::split(home, name).map_or(name.to_owned(), |(namespace, name)| app_name::qualified(home, namespace, name))
}

pub async fn get(api: &Api, home: &str, name: &str) -> Result<Application> {
    if let Some((namespace, short)) = app_name::split(home, name) {
        if namespace != home && !namespaces(api, home).await?.contains(namespace) {
            bail!(
                "apps in the namespace {namespace} are not run: add it to application.namespaces in {PARAMETERS_MAP}"
            );
        }
        let found = api.get(&applications(), namespace, short).await;
        if let Some(object) = found.with_context(|| format!("cannot read the app {name}"))? {
            return Ok(Application::new(object));
        }
    }
    Err(unknown_among(name, home, &all(api, home, Query::metadata("")).await.unwrap_or_default()))
}

pub fn find<'a>(inspector: &'a Inspector, name: &str) -> Result<&'a Application> {
    let (apps, home) = (inspector.apps(), &inspector.surroundings().settings.namespace);
    let place = app_name::split(home, name);
    apps.iter()
        .find(|app| Some((app.object.namespace(), app.name())) == place)
        .ok_or_else(|| unknown_among(name, home, apps))
}

/// Those that the query selects, in every namespace whose apps are run.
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

fn unknown_among(name: &str, home: &str, apps: &[Application]) -> anyhow::Error {
    let known: Vec<String> = apps.iter().map(|app| name_of(home, app)).collect();
    let (namespace, short) = app_name::split(home, name).unwrap_or((home, name));
    unknown(short, namespace, known.iter().map(String::as_str))
}

fn unknown<'a>(name: &str, namespace: &str, known: impl Iterator<Item = &'a str>) -> anyhow::Error {
    let cure = match known.min_by_key(|other| (!other.contains(name), strsim::damerau_levenshtein(name, other))) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_app_names_the_nearest() {
        let message = |name, known: &[&str]| unknown(name, "argocd", known.iter().copied()).to_string();
        assert!(message("shpo", &["billing", "shop"]).ends_with("The nearest name is shop"));
        assert!(message("kafka", &["web", "kafka-production"]).ends_with("kafka-production"));
        assert!(message("shop", &[]).ends_with("Check --namespace and --context"));
    }
}
