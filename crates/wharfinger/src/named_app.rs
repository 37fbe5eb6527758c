//! Finds the app that a command line names, and reads what its status says.

use anyhow::{Context, Result, anyhow};
use wharf_argo::settings::CONFIG_MAP;
use wharf_argo::{Application, ConditionKind};
use wharf_cluster::{Api, Query};
use wharf_controller::{applications, config_maps};

pub async fn get(api: &Api, namespace: &str, name: &str) -> Result<Application> {
    let found = api.get(&applications(), namespace, name).await;
    if let Some(object) = found.with_context(|| format!("cannot read the app {name}"))? {
        return Ok(Application::new(object));
    }
    let others = api.list(&applications(), &Query::metadata(namespace)).await.unwrap_or_default();
    Err(unknown(name, namespace, others.iter().map(|app| app.name())))
}

pub fn unknown<'a>(name: &str, namespace: &str, known: impl Iterator<Item = &'a str>) -> anyhow::Error {
    let cure = match known.min_by_key(|other| (!other.contains(name), strsim::damerau_levenshtein(name, other))) {
        Some(nearest) => format!("The nearest name is {nearest}"),
        None => "Check --namespace and --context".to_owned(),
    };
    anyhow!("there is no app {name} in the namespace {namespace}. {cure}")
}

/// A misspelt namespace must not pass for one in which all is well.
pub async fn ensure_installation(api: &Api, namespace: &str, apps: &[Application]) -> Result<()> {
    if apps.is_empty() && api.get(&config_maps(), namespace, CONFIG_MAP).await?.is_none() {
        anyhow::bail!("{namespace} has no Applications and no {CONFIG_MAP}. Check --namespace and --context");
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
