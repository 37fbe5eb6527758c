//! Generators read with the controller's rights. These rules keep a caller from borrowing them.
//!
//! Whoever may edit the set's project could let it deploy anything, so most of them do not bind such a person.

use serde_json::{Value, json};
use wharf_appset::ApplicationSet;
use wharf_argo::SECRET_TYPE;
use wharf_argo::doctor::generators;
use wharf_controller::{Surroundings, projects, secrets};
use wharf_source::display_url;

use super::read::is_a_name;
use crate::rpc::Call;
use crate::wire::{ApiError, Code};

const TOKEN_TYPE: &str = "scm-creds";

/// A stored set could send any Secret beside it to a server of its author's.
pub async fn check_to_store(call: &Call, set: &ApplicationSet) -> Result<(), ApiError> {
    if is_unbound(call, set) {
        return Ok(());
    }
    for provider in providers(set).filter(|it| it["api"].as_str().is_some_and(|api| !api.is_empty()) || is_open(it)) {
        check_token(call, set, provider).await?;
    }
    Ok(())
}

/// What the generators read comes back in the answer.
pub async fn check_to_generate(call: &Call, set: &ApplicationSet) -> Result<(), ApiError> {
    for provider in providers(set) {
        check_token(call, set, provider).await?;
    }
    let all = generators(&set.object);
    if is_unbound(call, set) || all.iter().all(|(kind, _)| !matches!(*kind, "git" | "clusters")) {
        return Ok(());
    }
    let (api, home, name) = (call.view.api(), call.view.namespace(), set.project());
    let rules = Surroundings::load(api, home).await?.rules;
    let project = rules.projects.get(name).map_err(|reason| Code::InvalidArgument.saying(reason))?;
    let stored = api.get(&projects(), home, name).await?;
    let permits_all = stored.is_some_and(|it| *it.at(&["spec", "sourceRepos"]) == json!(["*"]));
    for (_, git) in all.iter().filter(|(kind, _)| *kind == "git" && !permits_all) {
        let url = git["repoURL"].as_str().unwrap_or_default();
        if is_templated(url) || !project.permits_source(url) {
            let url = display_url(url);
            return Err(denied(&format!(
                "the project {name} does not permit the repository {url}; add it to sourceRepos"
            )));
        }
    }
    let may_see = |project: &str, server: &str| {
        project == name || call.user.can("clusters", "get", format!("{project}/{server}").trim_start_matches('/'))
    };
    let mut told_of =
        rules.clusters.iter().filter(|it| !it.is_own() || !it.labels.is_empty() || !it.annotations.is_empty());
    if all.iter().any(|(kind, _)| *kind == "clusters") && !told_of.all(|it| may_see(&it.project, &it.server)) {
        return Err(denied("a clusters generator can show every cluster, so it takes the right to get them all"));
    }
    Ok(())
}

fn is_unbound(call: &Call, set: &ApplicationSet) -> bool {
    call.user.can("projects", "update", set.project())
}

/// What is under `github` or `gitlab`.
fn providers(set: &ApplicationSet) -> impl Iterator<Item = &Value> {
    let forges = generators(&set.object).into_iter().filter(|(kind, _)| matches!(*kind, "pullRequest" | "scmProvider"));
    forges.flat_map(|(_, body)| [&body["github"], &body["gitlab"]]).filter(|it| !it.is_null())
}

/// A Secret that is missing gets the same answer as one that is meant for something else.
async fn check_token(call: &Call, set: &ApplicationSet, provider: &Value) -> Result<(), ApiError> {
    let name = provider["tokenRef"]["secretName"].as_str().unwrap_or_default();
    if is_open(provider) || is_templated(name) {
        return Err(denied("the API takes no tokenRef that parameters decide; write its Secret's name out"));
    } else if name.is_empty() {
        return Ok(());
    }
    let secret =
        if is_a_name(name) { call.view.api().get(&secrets(), set.object.namespace(), name).await? } else { None };
    if secret.is_some_and(|it| it.label(SECRET_TYPE) == Some(TOKEN_TYPE)) {
        return Ok(());
    }
    Err(denied(&format!("the tokenRef {name} must name a Secret with the label {SECRET_TYPE}={TOKEN_TYPE}")))
}

/// Whether a matrix could fill in the very names of its options.
fn is_open(provider: &Value) -> bool {
    [provider, &provider["tokenRef"]].iter().filter_map(|it| it.as_object()).flatten().any(|(key, _)| is_templated(key))
}

fn is_templated(text: &str) -> bool {
    text.contains("{{")
}

fn denied(reason: &str) -> ApiError {
    Code::PermissionDenied.saying(format!("permission denied: {reason}"))
}
