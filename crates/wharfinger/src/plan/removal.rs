//! What deleting an app would do to its objects.
//!
//! That is a sync to an empty declaration, through the same guards. It differs from a prune in which protection counts:
//! `Delete=false`, and not `Prune=false`.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use wharf_argo::Application;
use wharf_argo::hooks::is_hook_finalizer;
use wharf_argo::status::why_held;
use wharf_cluster::Catalog;
use wharf_controller::{Preview, Proposal};
use wharf_engine::guard::{Hold, Protection, Purpose, Stake};
use wharf_engine::plan::{Action, Item};
use wharf_manifest::ObjectKey;
use wharf_source::same_repository;
use wharf_view::plan::{AppPlan, ObjectPlan, Verb};

use super::planner::Planner;

/// An app that is about to be made or changed, and that may declare what a deleted one has.
pub struct Heir<'a> {
    pub app: &'a Application,
    pub preview: Preview,
}

/// Only such an app is waited for, before the other's objects go.
pub fn may_inherit(heir: &Application, app: &Application) -> bool {
    let ours = app.sources().iter().filter(|source| source.chart.is_empty());
    ours.flat_map(|ours| heir.sources().iter().map(move |its| (ours, its))).any(|(ours, its)| {
        same_repository(&ours.repo_url, &its.repo_url) && ours.target_revision == its.target_revision
    })
}

/// `nothing` is an empty folder.
pub async fn plan(planner: &Planner<'_>, app: &Application, heirs: &[Heir<'_>], nothing: &Path) -> AppPlan {
    let (name, husk) = (planner.inspector.name_of(app), emptied(app));
    let mut preview = match planner.inspector.preview(&husk, Proposal::Folder(nothing)).await {
        Ok(preview) => preview,
        Err(condition) => {
            return AppPlan::failed(&name, format!("what goes with it is not known: {}", condition.message));
        }
    };
    let Preview { plan, ledger, destination, declared, .. } = &mut preview;
    declared.conditions.clear();
    plan.items.retain(|item| !item.is_declared() && item.key != app.object.key());
    let Some(propagation) = app.cascade() else {
        let left = |item: &Item| ObjectPlan { key: item.key.clone(), ..ObjectPlan::default() };
        let objects: Vec<_> = plan.items.iter().map(left).collect();
        return AppPlan { name, unchanged: objects.len(), objects, warnings: hooks(app), ..AppPlan::default() };
    };
    let heirs = heirs.iter().filter(|it| it.preview.destination.cluster.server == destination.cluster.server);
    let heirs: Vec<_> = heirs.filter(|heir| may_inherit(heir.app, app)).map(|heir| &heir.preview).collect();
    for item in &mut plan.items {
        let in_git = ledger.get(&item.key).map(|entry| entry.protections.delete).unwrap_or_default();
        let heir = heirs.iter().find(|heir| heir.declared.declaration.objects.contains_key(&item.key));
        rejudge(item, in_git, heir.map(|heir| heir.name.as_str()));
        (item.disposal.propagation, item.disposal.tolerated) = (propagation, false);
    }
    rejudge_containers(&mut plan.items, &destination.catalog);

    let mut described = planner.describe(app, &preview).await;
    let items: BTreeMap<_, _> = preview.plan.items.iter().map(|item| (&item.key, item)).collect();
    for object in described.objects.iter_mut().filter(|object| object.action == Verb::Hold) {
        let Some(item) = items.get(&object.key) else { continue };
        if let Some(hold) = item.holds().iter().find(|hold| hold.is_for_keeps()) {
            let reason = if *hold == Hold::Protected {
                "it is protected from its app's deletion".into()
            } else {
                hold.to_string()
            };
            (object.action, object.reason) = (Verb::None, Some(reason));
            described.unchanged += 1;
        } else {
            let why = why_held(&name, item, Purpose::AppDeletion);
            object.reason = why.map(|why| why.trim_start_matches(&format!("{} is ", item.key)).to_owned());
            if item.holds().iter().any(|hold| matches!(hold, Hold::Unverified(_))) {
                object.action = Verb::Unknown;
            }
        }
    }
    described.objects.sort_by_key(|object| object.action);
    described.warnings.extend(hooks(app));
    AppPlan { auto_prune: true, ..described }
}

/// A prune waits for an app that cannot render the commit, but not once that app is gone.
pub fn forget(preview: &mut Preview, gone: &[String]) {
    for item in &mut preview.plan.items {
        revise(item, |_, holds| {
            holds.retain_mut(|hold| {
                let Hold::BrokenApps(apps) = hold else { return true };
                *apps = apps.iter().filter(|app| !gone.contains(app)).cloned().collect();
                !apps.is_empty()
            });
        });
    }
}

fn hooks(app: &Application) -> Vec<String> {
    let has_hooks = app.object.finalizers().any(is_hook_finalizer);
    has_hooks.then(|| "Its deletion also runs its PreDelete and PostDelete hooks".to_owned()).into_iter().collect()
}

/// The app with one source that is a plain folder, on a branch that no other app can follow.
fn emptied(app: &Application) -> Application {
    let url = app.sources().first().map_or("", |source| &source.repo_url);
    let mut object = app.object.clone();
    object.set(
        &["spec", "source"],
        json!({"repoURL": url, "path": ".", "targetRevision": "deleted.lock", "directory": {}}),
    );
    object.remove(&["spec", "sources"]);
    object.remove(&["spec", "syncPolicy", "managedNamespaceMetadata"]);
    object.remove(&["metadata", "annotations"]);
    Application::new(object)
}

/// The guards are independent of each other, so those that differ for a deletion can be exchanged.
fn rejudge(item: &mut Item, in_git: Protection, heir: Option<&str>) {
    revise(item, |item, holds| {
        holds.retain(|it| {
            let may_have_moved = matches!(it, Hold::AwaitingApps(_) | Hold::BrokenApps(_) | Hold::UnreadyReleases(_));
            !may_have_moved && !matches!(it, Hold::Protected | Hold::Unconfirmed)
        });
        holds.extend(match in_git.max(item.disposal.protections.delete) {
            Protection::None => None,
            Protection::Confirm => Some(Hold::Unconfirmed),
            Protection::Never => Some(Hold::Protected),
        });
        holds.extend(heir.map(|heir| Hold::DeclaredBy(heir.to_owned())));
    });
}

/// A Namespace or a definition stays for the sake of what stays in it.
fn rejudge_containers(items: &mut [Item], catalog: &Catalog) {
    let stake = |item: &Item| Some(Stake { key: item.key.clone(), uid: item.live.as_ref()?.uid.clone() });
    let held = items.iter().filter(|item| !item.holds().is_empty());
    let held: Vec<_> = held.filter_map(|it| Some((stake(it)?, it.holds().iter().any(Hold::is_for_keeps)))).collect();
    let ours: Vec<ObjectKey> = items.iter().map(|item| item.key.clone()).collect();
    let contains = |container: &ObjectKey, key: &ObjectKey| {
        if container.is_definition() {
            let resource = catalog.preferred(&key.group_kind());
            resource.is_some_and(|it| container.name == format!("{}.{}", it.plural, key.group))
        } else {
            container.name == key.namespace
        }
    };
    let is_container = |key: &ObjectKey| key.is_definition() || (key.group.is_empty() && key.kind == "Namespace");
    for item in items.iter_mut().filter(|item| is_container(&item.key)) {
        revise(item, |item, holds| {
            let inside = held.iter().filter(|(stake, _)| contains(&item.key, &stake.key));
            let kept: Vec<Stake> = inside.clone().filter(|it| it.1).map(|it| it.0.clone()).collect();
            let before = holds.extract_if(.., |hold| matches!(hold, Hold::Shelters(_) | Hold::Contains(_)));
            let mut staying: Vec<Stake> = before.flat_map(|hold| hold.stakes().to_vec()).collect();
            staying.retain(|stake| !ours.contains(&stake.key));
            staying.extend(inside.map(|it| it.0.clone()));
            if !kept.is_empty() {
                holds.push(Hold::Shelters(kept));
            } else if !staying.is_empty() {
                holds.push(Hold::Contains(staying));
            }
        });
    }
}

fn revise(item: &mut Item, edit: impl FnOnce(&Item, &mut Vec<Hold>)) {
    if matches!(item.action, Action::Delete | Action::Held(_)) {
        let mut holds = item.holds().to_vec();
        edit(item, &mut holds);
        item.action = if holds.is_empty() { Action::Delete } else { Action::Held(holds) };
    }
}
