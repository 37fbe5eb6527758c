//! The syncs that succeeded.

use askama::Template;
use axum::Extension;
use axum::extract::Path;
use axum::response::Response;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use wharf_argo::operation::Initiator;
use wharf_view::Observatory;

use super::app::{Head, watched};
use crate::live::{self, Follows};
use crate::page::{Page, Rendered, Visit};
use crate::status::Moment;
use crate::text;

#[derive(Template)]
#[template(path = "history.html")]
struct History<'a> {
    head: Head<'a>,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    id: i64,
    revision: &'a str,
    repository: String,
    by: String,
    deployed: Moment,
    took: String,
}

impl<'a> Entry<'a> {
    fn of(entry: &'a Value) -> Self {
        let time = |field: &str| entry[field].as_str()?.parse::<Timestamp>().ok();
        let span = time("deployStartedAt").zip(time("deployedAt"));
        Self {
            id: entry["id"].as_i64().unwrap_or_default(),
            revision: entry["revision"].as_str().unwrap_or_default(),
            repository: text::repository(entry["source"]["repoURL"].as_str().unwrap_or_default()),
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

async fn render(observatory: Observatory, name: String) -> Rendered {
    let app = watched(&observatory, &name).await?;
    let entries = app.object.items(&["status", "history"]).iter().rev().map(Entry::of).collect();
    Page::of(format!("History · {name}"), &History { head: Head::new(&app, "/history"), entries })
}
