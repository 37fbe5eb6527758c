//! The syncs that succeeded.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use axum::response::Response;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use wharf_argo::Edition;
use wharf_argo::operation::Initiator;

use super::app::Head;
use crate::live::{self, Follows};
use crate::page::{Page, Rendered, Visit};
use crate::rights::application;
use crate::status::Moment;
use crate::{links, text};

#[derive(Template)]
#[template(path = "history.html")]
struct History<'a> {
    head: Head<'a>,
    href: String,
    entries: Vec<Entry>,
    is_automated: bool,
    may_sync: bool,
}

struct Entry {
    id: i64,
    revision: String,
    repositories: Vec<String>,
    by: String,
    deployed: Moment,
    took: String,
}

impl Entry {
    fn of(entry: &Value) -> Self {
        let edition = Edition::read(entry);
        let repository = |source: &Value| text::repository(source["repoURL"].as_str().unwrap_or_default());
        let time = |field: &str| entry[field].as_str()?.parse::<Timestamp>().ok();
        let span = time("deployStartedAt").zip(time("deployedAt"));
        Self {
            id: entry["id"].as_i64().unwrap_or_default(),
            revision: edition.label(),
            repositories: edition.all_sources().iter().map(repository).collect(),
            by: initiator(&Initiator::deserialize(&entry["initiatedBy"]).unwrap_or_default()),
            deployed: Moment::at(time("deployedAt")),
            took: span.map(|(start, end)| text::duration(end.duration_since(start).as_secs())).unwrap_or_default(),
        }
    }
}

pub fn initiator(by: &Initiator) -> String {
    match by.username.as_str() {
        _ if by.automated => "the sync policy",
        "" => "unknown",
        name => name,
    }
    .to_owned()
}

pub async fn show(Extension(visit): Extension<Visit>, Path(name): Path<String>) -> Response {
    live::serve(visit, Follows::Apps, name, render).await
}

async fn render(visit: Visit, name: String) -> Rendered {
    let app = application(visit.watched(&visit.lens().await?, &name).await?)?;
    let entries = app.object.items(&["status", "history"]).iter().rev().map(Entry::of).collect();
    let (head, name) = (Head::new(&visit, &app, "/history"), visit.ui.observatory.name_of(&app));
    let (is_automated, may_sync) = (app.automated().is_some(), visit.user.can_on(&app, "sync"));
    let history = History { head, href: links::app(&name), entries, is_automated, may_sync };
    Page::of(format!("History · {name}"), &history)
}
