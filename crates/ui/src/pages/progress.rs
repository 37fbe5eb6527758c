//! The sync that is under way, or the last one.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use axum::response::Response;
use wharf_argo::operation::{OperationState, Phase, ResourceResult};
use wharf_manifest::ObjectKey;
use wharf_view::{Deed, cluster_of};

use super::app::Head;
use super::history::initiator;
use crate::live::{self, Follows};
use crate::page::{Page, Rendered, Visit};
use crate::rights::application;
use crate::status::{Badge, Moment};
use crate::{links, text};

#[derive(Template)]
#[template(path = "progress.html")]
struct Progress<'a> {
    head: Head<'a>,
    href: String,
    cluster: &'a str,
    /// A sync has been asked for, and has not ended.
    busy: bool,
    may_sync: bool,
    run: Option<Run>,
}

struct Run {
    phase: Badge,
    can_stop: bool,
    message: String,
    commit: String,
    by: String,
    started: Moment,
    took: Option<String>,
    retries: i64,
    results: Vec<(Badge, ObjectKey, String)>,
}

impl Run {
    fn of(state: OperationState) -> Self {
        let by = initiator(&state.parsed().initiated_by);
        let result = state.sync_result.unwrap_or_default();
        let row = |it: ResourceResult| {
            (Badge::of(&it.status), ObjectKey::new(&it.group, &it.kind, &it.namespace, &it.name), it.message)
        };
        Self {
            phase: Badge::of(&format!("{:?}", state.phase)),
            can_stop: state.phase == Phase::Running,
            message: state.message,
            commit: text::commit(&result.edition.label()),
            by,
            started: Moment::at(Some(state.started_at)),
            took: state.finished_at.map(|end| text::duration(end.duration_since(state.started_at).as_secs())),
            retries: state.retry_count,
            results: result.resources.into_iter().map(row).collect(),
        }
    }
}

pub async fn show(Extension(visit): Extension<Visit>, Path(name): Path<String>) -> Response {
    live::serve(visit, Follows::Apps, name, render).await
}

async fn render(visit: Visit, name: String) -> Rendered {
    // The watch signals changes, but may not have seen a request that was made a moment ago.
    let app = application(visit.app(&name, "get").await?)?;
    let (busy, may_sync) = (app.operation().is_some(), visit.user.can_on(&app, "sync"));
    let run = app.operation_state().filter(|state| !(busy && state.phase.is_final())).map(Run::of);
    let (head, name) = (Head::new(&visit, &app, "/sync"), visit.ui.observatory.name_of(&app));
    let progress = Progress { head, href: links::app(&name), cluster: cluster_of(&app), busy, may_sync, run };
    Ok(Page { in_motion: busy, ..Page::of(format!("Sync · {name}"), &progress)? })
}

pub async fn terminate(Extension(visit): Extension<Visit>, Path(name): Path<String>) -> Response {
    let next = async {
        application(visit.app(&name, "sync").await?)?;
        let app = visit.ui.observatory.terminate(&name).await?;
        let what = "terminated running operation";
        visit.ui.observatory.record(&app.object, &visit.user.name, Deed::ResourceUpdated, what).await;
        Ok(links::app(&name) + "/sync")
    };
    visit.proceed(next.await)
}
