//! Lists and reads repositories and templates.

use std::sync::LazyLock;

use futures::future::join_all;
use serde_json::{Value, json};
use wharf_argo::repositories::Repositories;
use wharf_argo::repositories::stored::{Record, Sort};
use wharf_source::{Permits, display_url, same_repository};
use wharf_view::Observatory;

use super::{records, trust};
use crate::rpc::{Call, Reply};
use crate::services::registry::probe::{self, Outcome, Probes};
use crate::services::registry::store;
use crate::wire::{ApiError, Code};

static PROBES: LazyLock<Probes> = LazyLock::new(Probes::default);

pub async fn list(call: Call) -> Reply {
    let records = records(&call.view).await?;
    let wanted = visible(&call, &records, Sort::Repository, "repo").filter(|it| call.allows("appProject", &it.project));
    let mut wanted: Vec<&Record> = wanted.collect();
    wanted.sort_by_key(|it| (&it.project, &it.url));
    let repositories = Repositories::of(&records, &trust(&call.view).await?);
    let items = join_all(wanted.into_iter().map(|record| shown(&call, record, &repositories))).await;
    Ok(json!({"metadata": {}, "items": items}))
}

pub async fn get(call: Call) -> Reply {
    let records = records(&call.view).await?;
    let record = find(&call, &records)?;
    Ok(shown(&call, record, &Repositories::of(&records, &trust(&call.view).await?)).await)
}

pub async fn list_templates(call: Call) -> Reply {
    let records = records(&call.view).await?;
    let items: Vec<Value> = visible(&call, &records, Sort::Template, "url").map(Record::shown).collect();
    Ok(json!({"metadata": {}, "items": items}))
}

/// With the address in the request's `field`, if that is set.
fn visible<'a>(call: &Call, records: &'a [Record], sort: Sort, field: &str) -> impl Iterator<Item = &'a Record> {
    let url = call.text(field);
    records.iter().filter(move |it| {
        it.sort == sort
            && (url.is_empty() || same_repository(url, &it.url))
            && call.user.can("repositories", "get", &it.policy_object())
    })
}

/// The request's repository. Its project may be left out if only one has it.
pub fn find<'a>(call: &Call, records: &'a [Record]) -> Result<&'a Record, ApiError> {
    let (url, project) = (call.text("repo"), call.text("appProject"));
    let found: Vec<&Record> = visible(call, records, Sort::Repository, "repo").filter(|_| !url.is_empty()).collect();
    match (found.iter().find(|it| it.project == project), &found[..]) {
        (Some(record), _) => Ok(record),
        (None, []) => Err(store::denied()),
        (None, [record]) if project.is_empty() => Ok(record),
        (None, _) => {
            let projects: Vec<String> = found.iter().map(|it| format!("{:?}", it.project)).collect();
            Err(Code::NotFound.saying(format!(
                "the repository {} is not in the project {project:?}: name one of {}",
                display_url(url),
                projects.join(", ")
            )))
        }
    }
}

async fn shown(call: &Call, record: &Record, repositories: &Repositories) -> Value {
    let keyring = repositories.keyring_for(&record.project, Permits::default());
    let subject = (&record.url, record.kind(), keyring.login(&record.url));
    let finding = PROBES.find(subject, call.flag("forceRefresh"), reach(&call.view, record, repositories)).await;
    let mut shown = record.shown();
    shown["connectionState"] = probe::state(finding.as_ref(), "");
    if record.borrows_from(&keyring) {
        shown["inheritedCreds"] = true.into();
    }
    shown
}

/// As an app of the repository's project would.
pub fn reach(
    view: &Observatory,
    record: &Record,
    repositories: &Repositories,
) -> impl Future<Output = Outcome> + use<> {
    let keyring = repositories.keyring_for(&record.project, Permits::default());
    let (sources, url, kind) = (view.tools().sources.clone(), record.url.clone(), record.kind());
    async move { sources.check_access(&url, kind, &keyring).await.map(|()| String::new()).map_err(|it| it.to_string()) }
}
