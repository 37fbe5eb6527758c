//! The plan that comes before a sync, and the request for exactly that sync.
//!
//! The page is not live: what somebody reads must be what their button does.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::extract::{Path, Query};
use axum::response::Response;
use axum::{Extension, Form};
use http::StatusCode;
use serde::Deserialize;
use wharf_argo::Application;
use wharf_argo::operation::SyncRequest;
use wharf_argo::source::Origins;
use wharf_controller::Proposal;
use wharf_view::plan::words::{Gravity, count, data_lost, summary, verdicts, words};
use wharf_view::plan::{AppPlan, ObjectPlan, Outcome, Verb};
use wharf_view::{Error, FluxApp, cluster_of, rollback_to};

use super::app::Head;
use super::listing::Listing;
use crate::page::{Failure, Page, Rendered, Visit};
use crate::rights::application;
use crate::status::{Badge, Prose};
use crate::{links, text};

/// The gravest come first, so what is left out matters least.
const MOST_OBJECTS: usize = 300;
const MOST_LINES: usize = 200;
const MOST_LOSSES: usize = 50;
const OVERRIDE_SETTING: &str = "application.sync.requireOverridePrivilegeForRevisionSync";

/// What a sync would do to one object.
#[derive(Template)]
#[template(path = "change.html")]
pub struct Change {
    object: ObjectPlan,
    verb: Badge,
    href: String,
    cluster: String,
    diff: Listing,
    more_losses: usize,
    /// It has the page to itself, so nothing of its diff is cut or closed.
    alone: bool,
}

impl HtmlSafe for Change {}

impl Change {
    pub fn new(app: &str, cluster: &str, mut object: ObjectPlan, alone: bool) -> Self {
        let (label, _, gravity) = words(object.action);
        let verb = Badge::graded(gravity, label);
        let icon = match object.action {
            Verb::Create => "plus",
            Verb::Update => "differs",
            Verb::Prune => "minus",
            Verb::Hold => "pause",
            _ => verb.icon,
        };
        let more_losses = object.takes_along.len().saturating_sub(MOST_LOSSES);
        object.takes_along.truncate(MOST_LOSSES);
        Self {
            verb: Badge { icon, ..verb },
            href: links::with_query(&links::object_path(&object.key), &[("app", app), ("tab", "diff")]),
            cluster: cluster.to_owned(),
            diff: Listing::of_diff(&object.diff, if alone { usize::MAX } else { MOST_LINES }),
            more_losses,
            alone,
            object,
        }
    }
}

/// What the form offers.
#[derive(Debug, PartialEq, Eq)]
struct Offer {
    commit: String,
    deletes: String,
    /// How many objects Git dropped, held or not.
    prunes: usize,
    prunes_data: bool,
    prune_by_default: bool,
    fails: bool,
}

impl Offer {
    /// Pruning is ticked only where the app would prune by itself, and no data would go.
    fn of(plan: &AppPlan) -> Option<Self> {
        Some(Self {
            commit: plan.commit.clone()?,
            deletes: plan.deletes(),
            prunes: plan.objects.iter().filter(|object| matches!(object.action, Verb::Prune | Verb::Hold)).count(),
            prunes_data: plan.objects.iter().any(|object| object.action == Verb::Prune && object.data_at_stake() > 0),
            prune_by_default: plan.auto_prune && data_lost(plan) == 0,
            fails: plan.outcome >= Outcome::Fails,
        })
    }
}

#[derive(Template)]
#[template(path = "plan.html")]
struct PlanPage<'a> {
    head: Head<'a>,
    href: String,
    summary: String,
    notes: Vec<Badge>,
    changes: Vec<Change>,
    left_out: usize,
    offer: Option<Offer>,
    busy: bool,
    rollback: Option<i64>,
}

#[derive(Deserialize)]
pub struct Wish {
    /// An entry of the history, in place of the app's own revision.
    rollback: Option<i64>,
}

pub async fn show(Extension(visit): Extension<Visit>, Path(name): Path<String>, Query(wish): Query<Wish>) -> Response {
    visit.frame(render(&visit, &name, wish.rollback).await, false)
}

async fn render(visit: &Visit, name: &str, rollback: Option<i64>) -> Rendered {
    let (observatory, app) = (&visit.ui.observatory, visit.app(name, "get").await?);
    let name = &observatory.name_of(&app);
    let earlier = rollback.map(|id| rollback_to(&app, id)).transpose()?.map(|request| request.edition());
    let (mut plan, unlisted) =
        match observatory.plan(&app, earlier.as_ref().map_or(Proposal::Current, Proposal::Rollback)).await {
            Err(Error::Comparison(condition)) => (AppPlan::failed(name, condition.message), Vec::new()),
            other => other?,
        };
    visit.lens().await?.veil_plan(&app, &mut plan.objects).await?;
    let unlisted =
        unlisted.iter().map(|it| format!("Deletes may take along more: {} could not be listed: {}", it.kind, it.error));
    let errors = plan.error.iter().map(|error| (Gravity::Bad, error.clone()));
    let warnings = plan.warnings.iter().cloned().chain(unlisted).map(|warning| (Gravity::Warning, warning));
    let page = PlanPage {
        head: Head::new(visit, &app, "/plan"),
        href: links::app(name),
        summary: if plan.error.is_some() { "there is no plan".to_owned() } else { summary(&plan) },
        notes: errors
            .chain(verdicts(&plan))
            .chain(warnings)
            .map(|(gravity, it)| Badge::graded(gravity, it.replace("[DATA]", "“data”")))
            .collect(),
        offer: Offer::of(&plan).filter(|_| FluxApp::of(&app).is_none() && visit.user.can_on(&app, "sync")),
        busy: app.operation().is_some(),
        rollback,
        left_out: plan.objects.len().saturating_sub(MOST_OBJECTS),
        changes: plan
            .objects
            .into_iter()
            .take(MOST_OBJECTS)
            .map(|it| Change::new(name, cluster_of(&app), it, false))
            .collect(),
    };
    Page::of(format!("Plan · {name}"), &page)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Order {
    revision: String,
    prune: Option<String>,
    /// What the plan that was shown would delete.
    deletes: String,
    rollback: Option<i64>,
}

pub async fn sync(Extension(visit): Extension<Visit>, Path(name): Path<String>, Form(order): Form<Order>) -> Response {
    visit.proceed(start(&visit, &name, order).await.map(|_| links::app(&name) + "/sync"))
}

/// A later sync may have made objects that the plan's commit lacks. Nobody has agreed to prune those.
async fn start(visit: &Visit, name: &str, order: Order) -> Result<Application, Failure> {
    let (observatory, prune) = (&visit.ui.observatory, order.prune.is_some());
    let app = application(visit.app(name, "sync").await?)?;
    if order.revision.is_empty() {
        return Err(Failure::new(StatusCode::BAD_REQUEST, "a sync needs the commit of a plan: open the plan first"));
    }
    let earlier = order.rollback.map(|id| rollback_to(&app, id)).transpose()?.map(|request| request.edition());
    if earlier.is_none() {
        check_revision(visit, &app, &order.revision).await?;
    }
    let proposal = earlier.as_ref().map_or(Proposal::Revision(&order.revision), Proposal::Rollback);
    if prune && observatory.deletes_at(&app, proposal).await? != order.deletes {
        return Err(Error::Refused("what this sync would delete has changed: open the plan again".to_owned()).into());
    }
    let revisions = Origins::of(&app).map_err(Error::from)?.split(&order.revision);
    let request = SyncRequest { prune, ..SyncRequest::at(&app, revisions) };
    Ok(match order.rollback {
        Some(id) => observatory.rollback(name, id, &request, &visit.user.name).await?,
        None => observatory.sync(name, &request, &visit.user.name).await?,
    })
}

/// The form can name any commit. Where another than the app's own takes `override`, it must still be the plan's.
async fn check_revision(visit: &Visit, app: &Application, revision: &str) -> Result<(), Failure> {
    let (observatory, around) = (&visit.ui.observatory, visit.ui.observatory.surroundings().await?);
    let setting = around.as_ref().and_then(|around| around.settings.get(OVERRIDE_SETTING));
    let is_free = setting.is_none_or(|word| matches!(word.trim().to_lowercase().as_str(), "false" | "f" | "0"));
    if is_free
        || visit.user.can_on(app, "override")
        || observatory.preview(app, Proposal::Current).await?.commit.as_deref() == Some(revision)
    {
        return Ok(());
    }
    let reason = "this is no longer the app's own revision, and another takes the right override: open the plan again";
    Err(Failure::new(StatusCode::FORBIDDEN, reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prune_that_loses_data_is_never_ticked_for_you() {
        let ticked = |auto_prune, data| {
            let objects = vec![ObjectPlan { action: Verb::Prune, data, ..ObjectPlan::default() }];
            let plan = AppPlan { commit: Some("abc".into()), auto_prune, objects, ..AppPlan::default() };
            Offer::of(&plan).unwrap().prune_by_default
        };
        assert_eq!([ticked(true, false), ticked(true, true), ticked(false, false)], [true, false, false]);
        assert_eq!(Offer::of(&AppPlan::failed("shop", "no".into())), None);
    }
}
