//! The apps that a set would make, with nothing stored.

use serde_json::{Value, json};
use wharf_appset::{Answers, ApplicationSet, Generation, generate};
use wharf_argo::{GROUP, VERSION};
use wharf_controller::{Proposal, preview_set};
use wharf_manifest::Object;

use super::reach;
use super::read::{settings, shown};
use super::write::admit;
use crate::rpc::{Call, Reply};
use crate::wire::{ApiError, Code};

pub async fn answer(call: Call) -> Reply {
    let apps = apps(&call, &admit(&call, "applicationSet").await?).await?;
    Ok(json!({"applications": apps.into_iter().map(shown).collect::<Vec<_>>()}))
}

/// The set, with its apps in its status.
pub async fn dry_run(call: &Call, mut set: ApplicationSet) -> Reply {
    let listed = |app: &Object| json!({"group": GROUP, "version": VERSION, "kind": "Application", "namespace": app.namespace(), "name": app.name()});
    let resources: Value = apps(call, &set).await?.iter().map(listed).collect();
    set.object.set(&["status", "resources"], resources);
    Ok(shown(set.object))
}

async fn apps(call: &Call, set: &ApplicationSet) -> Result<Vec<Object>, ApiError> {
    reach::check_to_generate(call, set).await?;
    let failed =
        |reason: &str| Code::InvalidArgument.saying(format!("cannot generate the apps of {}: {reason}", set.name()));
    // A set that has all its parameters in it needs no list of apps, clusters or Secrets.
    let (alone, settings) = (set.clone(), settings(call).await?);
    let generation = tokio::task::spawn_blocking(move || generate(&alone, &settings, &Answers::new())).await;
    if let Generation::Apps { apps, .. } =
        generation.map_err(|_| failed("it was interrupted"))?.map_err(|it| failed(&it.message))?
    {
        return Ok(apps);
    }
    let preview = preview_set(call.view.tools(), call.view.namespace(), set, Proposal::Current, None).await;
    let preview = preview.map_err(|failure| failed(&failure.message))?;
    // The other problems are about live apps, which the caller need not be allowed to see.
    match preview.problems.iter().find(|problem| problem.contains(" is not valid: ")) {
        Some(problem) => Err(failed(problem)),
        None => Ok(preview.apps.into_iter().map(|app| app.object).collect()),
    }
}
