//! The chain from an object up to its app, file and commit.

use serde::Serialize;
use wharf_argo::source::Origins;
use wharf_argo::takeover::key_of;
use wharf_argo::{Application, Edition, GROUP};
use wharf_engine::lineage::{Edge, Graph, NodeId};
use wharf_flux::{Kind, is_ready};
use wharf_manifest::{ObjectKey, redact};
use wharf_view::FluxApp;

use crate::sight::Reason;

#[derive(Serialize)]
pub struct Step {
    #[serde(flatten)]
    pub parent: ObjectKey,
    #[serde(flatten)]
    pub reason: Reason,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    FromGit,
    Descendant,
    LookAlike,
    Unmanaged,
}

#[derive(Default, Serialize)]
pub struct Source {
    pub name: String,
    /// None if it could be any of several.
    pub repo: Option<String>,
    /// Only for a chart, and for an app with several sources.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<Part>,
    pub file: Option<String>,
    /// The one that the object from Git was found to match.
    pub commit: Option<String>,
    /// Why there is no such commit.
    #[serde(skip)]
    pub doubt: String,
}

#[derive(Serialize)]
pub struct Part {
    pub repo: String,
    pub chart: Option<String>,
    /// As of the app's last comparison.
    pub revision: Option<String>,
}

/// It ends at an app: where that came from is another question.
pub fn chain(graph: &Graph, id: NodeId) -> Vec<&Edge> {
    let mut chain = graph.chain(id);
    if let Some(place) = chain.iter().position(|edge| is_app(&graph.node(edge.parent).key)) {
        chain.truncate(place + 1);
    }
    chain
}

pub fn is_app(key: &ObjectKey) -> bool {
    key.is(GROUP, "Application") || Kind::of(key).is_some_and(|kind| Kind::APPS.contains(&kind))
}

/// For an object that `app` owns. The app's last sync may have skipped it, so only a comparison vouches for a commit.
pub fn source(name: &str, app: &Application, key: &ObjectKey, file: &str) -> Source {
    let sync = app.object.at(&["status", "sync"]);
    let edition = app.compared();
    let revision = edition.label();
    let listed = app.object.items(&["status", "resources"]).iter().find(|resource| key_of(resource) == *key);
    let doubt = match listed.unwrap_or(sync)["status"].as_str() {
        _ if listed.is_some_and(|resource| resource["requiresPruning"] == true) => {
            "Git no longer declares it".to_owned()
        }
        Some("Synced") if !revision.is_empty() => String::new(),
        Some("OutOfSync") if listed.is_some() && !revision.is_empty() => format!("it differs from {revision}"),
        _ => "the app's status does not tell".to_owned(),
    };
    let origins = Origins::named_by(&Edition::read(&sync["comparedTo"]), app).or_else(|_| Origins::of(app));
    let origins = origins.iter().flat_map(|origins| origins.iter().map(move |it| (it, origins.renders(it))));
    let (mut sources, mut rendered) = (Vec::new(), Vec::new());
    for (position, (origin, renders)) in origins.enumerate() {
        let (repo, chart) = (without_login(&origin.url), Some(origin.chart.clone()).filter(|chart| !chart.is_empty()));
        rendered.extend(renders.then(|| repo.clone()));
        sources.push(Part { repo, chart, revision: edition.all_revisions().get(position).cloned() });
    }
    rendered.dedup();
    if matches!(sources[..], [Part { chart: None, .. }]) {
        sources.clear();
    }
    Source {
        name: name.to_owned(),
        repo: rendered.pop().filter(|_| rendered.is_empty()),
        sources,
        file: (!file.is_empty()).then(|| file.to_owned()),
        commit: doubt.is_empty().then_some(revision),
        doubt,
    }
}

/// `url` is that of its source, if that could be read. Its status tells only of the app as a whole.
pub fn flux_source(name: &str, app: &Application, it: FluxApp, url: Option<&str>, file: &str) -> Source {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let repo = url.map(redact::url).or_else(|| it.source().map(|key| key.to_string()));
    let chart = repo.clone().filter(|_| it.kind == Kind::HelmRelease);
    let chart = chart.map(|repo| Part { repo, chart: given(it.chart()), revision: given(it.revision()) });
    let is_current = is_ready(it.object) && app.object.text(&["status", "sync", "status"]) != "OutOfSync";
    let commit = given(it.revision()).filter(|_| is_current);
    Source {
        name: name.to_owned(),
        repo,
        sources: chart.into_iter().collect(),
        file: given(file),
        doubt: if commit.is_some() { "" } else { "the app is not Ready and Synced" }.to_owned(),
        commit,
    }
}

/// People paste this output into tickets.
fn without_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http")) else {
        return url.to_owned();
    };
    let host = rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_comparison_vouches_for_a_commit() {
        let resources = json!([
            {"kind": "Pod", "name": "same", "status": "Synced"},
            {"kind": "Pod", "name": "drifted", "status": "OutOfSync"},
            {"kind": "Pod", "name": "dropped", "status": "Synced", "requiresPruning": true},
        ]);
        let status = json!({"sync": {"status": "OutOfSync", "revision": "abc"}, "resources": resources});
        let spec = json!({"source": {"repoURL": "https://me:secret@git.example.com/a@b"}});
        let app = Application::new(json!({"spec": spec, "status": status}).into());
        let of = |name| source("shop", &app, &ObjectKey::new("", "Pod", "", name), "");
        assert_eq!(
            ["same", "drifted", "dropped", "other"].map(|name| of(name).commit),
            [Some("abc".into()), None, None, None]
        );
        assert_eq!(of("same").repo.unwrap(), "https://git.example.com/a@b");
    }
}
