//! The plan of an ApplicationSet: the apps that it would add, change and remove, and what would go with them.

mod find;
mod model;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, stream};
use wharf_appset::{ApplicationSet, Feed};
use wharf_argo::Application;
use wharf_argo::source::Origins;
use wharf_controller::{Proposal, SetPreview, Tools, preview_set};
use wharf_engine::app_name;
use wharf_source::same_repository;
use wharf_view::plan::{AppPlan, Outcome, Verb};

pub use self::find::{in_file, stored};
pub use self::model::{AppChange, Fate, SetPlan};
use super::planner::Planner;
use super::removal::{self, Heir, may_inherit};
use super::{APPS_AT_ONCE, Args, local};

/// With the plans of the apps that would be removed, or pointed at something else.
pub async fn plan_all(
    args: &Args,
    tools: &Tools,
    planner: &Planner<'_>,
    sets: &[ApplicationSet],
) -> Result<(Vec<AppPlan>, Vec<SetPlan>)> {
    let home = &planner.inspector.surroundings().settings.namespace;
    let root = args.local.as_deref().map(local::whole_repository).transpose()?;
    let proposal = args.proposal(root.as_deref());
    ensure!(
        matches!(proposal, Proposal::Current) || sets.iter().any(|set| repositories(set).next().is_some()),
        "--revision and --local stand for the repository of a git generator, and there is none: to try an edit of the \
         set itself, use --file"
    );
    let is_proposed = args.file.is_some() || !matches!(proposal, Proposal::Current);
    let vouched = is_proposed.then_some(&args.allow_forge[..]);
    let (mut apps, mut plans) = (Vec::new(), Vec::new());
    for set in sets {
        let name = app_name::qualified(home, set.object.namespace(), set.name());
        planner.progress.note(format!("Generating the apps of {name}"));
        match preview_set(tools, home, set, proposal, vouched).await {
            Err(failure) => plans.push(SetPlan::failed(name, failure.message)),
            Ok(preview) => {
                let (mut plan, of_apps) = (
                    SetPlan::of(name, &preview, planner.inspector),
                    consequences(planner, set, &preview, proposal).await?,
                );
                plan.outcome = of_apps.iter().map(|app| app.outcome).fold(plan.outcome, Outcome::max);
                apps.extend(of_apps);
                plans.push(plan);
            }
        }
    }
    apps.sort_by(|a, b| a.name.cmp(&b.name));
    Ok((apps, plans))
}

async fn consequences(
    planner: &Planner<'_>,
    set: &ApplicationSet,
    preview: &SetPreview,
    proposal: Proposal<'_>,
) -> Result<Vec<AppPlan>> {
    let inspector = planner.inspector;
    let is_a_candidate = |app: &Application| preview.remove.iter().any(|gone| may_inherit(app, gone));
    let is_moved = |patch: &serde_json::Value| {
        ["source", "sources", "destination"].iter().any(|it| patch["spec"].get(it).is_some())
    };
    let moved = preview.change.iter().filter(|it| is_moved(&it.patch)).map(|it| (&it.after, true));
    let added = preview.add.iter().filter(|app| is_a_candidate(app)).map(|app| (app, false));
    let gone: Vec<String> = preview.remove.iter().map(|app| inspector.name_of(app)).collect();
    let look = async |(app, is_shown): (_, bool)| {
        let name = inspector.name_of(app);
        planner.progress.note(format!("Planning {name}"));
        match inspector.preview(app, if follows(app, set) { proposal } else { Proposal::Current }).await {
            Err(condition) => (is_shown.then(|| AppPlan::failed(&name, condition.message)), None),
            Ok(mut preview) => {
                removal::forget(&mut preview, &gone);
                let plan = if is_shown { Some(planner.describe(app, &preview).await.conclude()) } else { None };
                (plan, is_a_candidate(app).then_some(Heir { app, preview }))
            }
        }
    };
    let (plans, heirs): (Vec<_>, Vec<_>) =
        stream::iter(moved.chain(added)).map(look).buffered(APPS_AT_ONCE).unzip().await;
    let (mut plans, heirs): (Vec<_>, Vec<_>) =
        (plans.into_iter().flatten().collect(), heirs.into_iter().flatten().collect());

    let nothing = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut round: Vec<&Application> = preview.remove.iter().collect();
    let mut seen: BTreeSet<_> = round.iter().map(|app| app.object.key()).collect();
    while !round.is_empty() {
        let remove = async |app: &Application| {
            planner.progress.note(format!("Planning the deletion of {}", inspector.name_of(app)));
            let mut plan = removal::plan(planner, app, &heirs, nothing.path()).await;
            if plan.error.is_none() {
                plan = plan.conclude();
            }
            AppPlan { outcome: plan.outcome.max(Outcome::Changes), ..plan }
        };
        let removed: Vec<AppPlan> = stream::iter(round).map(remove).buffered(APPS_AT_ONCE).collect().await;
        // An app of apps takes its children with it, and they their objects.
        let deleted = removed.iter().flat_map(|app| &app.objects).filter(|object| object.action == Verb::Prune);
        let keys: BTreeSet<_> =
            deleted.flat_map(|it| it.takes_along.iter().map(|loss| &loss.key).chain([&it.key])).collect();
        round = inspector
            .apps()
            .iter()
            .filter(|app| keys.contains(&app.object.key()) && seen.insert(app.object.key()))
            .collect();
        plans.extend(removed);
    }
    Ok(plans)
}

/// Those of its git generators, each with its revision.
fn repositories(set: &ApplicationSet) -> impl Iterator<Item = (String, String)> {
    set.feeds()
        .into_iter()
        .filter_map(|feed| if let Feed::Git { url, revision } = feed { Some((url, revision)) } else { None })
}

/// Whether what is proposed for the generator would reach the app as well.
fn follows(app: &Application, set: &ApplicationSet) -> bool {
    let branch = |revision: &str| if revision.is_empty() { "HEAD" } else { revision }.to_owned();
    let Ok(origins) = Origins::of(app) else { return false };
    origins.main().is_some_and(|main| {
        repositories(set)
            .any(|(url, revision)| same_repository(&url, &main.url) && branch(&revision) == branch(&main.revision))
    })
}
