//! The head that an app's pages share.

use std::sync::Arc;

use askama::Template;
use askama::filters::HtmlSafe;
use axum::extract::Path;
use axum::response::Response;
use axum::{Extension, Form};
use serde::Deserialize;
use serde_json::Value;
use wharf_argo::Application;
use wharf_view::{Error, Observatory, Refresh};

use crate::page::Visit;
use crate::status::{Badge, Choice, Moment, Prose};
use crate::{links, text};

/// What the list and the head both tell of an app.
pub struct Summary<'a> {
    pub app: &'a Application,
}

impl<'a> Summary<'a> {
    fn status(&self, path: [&str; 2]) -> &'a str {
        self.app.object.text(&["status", path[0], path[1]])
    }

    pub fn href(&self) -> String {
        links::app(self.app.name())
    }

    pub fn sync(&self) -> Badge {
        Badge::of(self.status(["sync", "status"]))
    }

    pub fn health(&self) -> Badge {
        Badge::of(self.status(["health", "status"]))
    }

    /// What is going on, or went wrong last.
    pub fn activity(&self) -> Option<Badge> {
        match self.status(["operationState", "phase"]) {
            _ if self.app.object.is_terminating() => Some(Badge::of("Deleting")),
            _ if self.app.operation().is_some() => Some(Badge::of("Syncing")),
            "Failed" | "Error" => Some(Badge { label: "Sync failed".to_owned(), ..Badge::of("Failed") }),
            _ => None,
        }
    }

    pub fn conditions(&self) -> Vec<(Badge, &'a str)> {
        let condition = |it: &'a Value| {
            (Badge::of_condition(it["type"].as_str().unwrap_or_default()), it["message"].as_str().unwrap_or_default())
        };
        self.app.object.items(&["status", "conditions"]).iter().map(condition).collect()
    }

    /// The controller lists the gravest first.
    pub fn worst_condition(&self) -> Option<Badge> {
        self.conditions().into_iter().map(|(badge, _)| badge).find(Badge::is_trouble)
    }

    pub fn needs_attention(&self) -> bool {
        let mut badges = [self.sync(), self.health()].into_iter().chain(self.activity()).chain(self.worst_condition());
        badges.any(|badge| badge.is_trouble() || badge.label == "Unknown")
    }

    pub fn commit(&self) -> &'a str {
        text::commit(self.status(["sync", "revision"]))
    }

    pub fn repository(&self) -> String {
        self.app.sources().first().map(|source| text::repository(&source.repo_url)).unwrap_or_default()
    }

    /// Empty for the repository's root.
    pub fn path(&self) -> &'a str {
        self.app.sources().first().map(|source| source.path.as_str()).filter(|path| *path != ".").unwrap_or_default()
    }

    pub fn target(&self) -> &'a str {
        let given = self.app.sources().first().map(|source| text::commit(&source.target_revision));
        given.filter(|revision| !revision.is_empty()).unwrap_or("HEAD")
    }

    pub fn last_sync(&self) -> Moment {
        let deployed = self.app.object.items(&["status", "history"]).last().and_then(|it| it["deployedAt"].as_str());
        let finished = Some(self.status(["operationState", "finishedAt"])).filter(|time| !time.is_empty());
        Moment::parse(finished.or(deployed).unwrap_or_default())
    }

    pub fn policy(&self) -> String {
        let Some(policy) = self.app.automated() else { return "Manual".to_owned() };
        let parts = [(true, "Automated"), (policy.prune, ", prunes"), (policy.self_heal, ", self-heals")];
        parts.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
    }
}

#[derive(Template)]
#[template(path = "head.html")]
pub struct Head<'a> {
    it: Summary<'a>,
    tabs: Vec<Choice>,
    /// What follows the app's address in the present page's.
    here: &'static str,
}

impl HtmlSafe for Head<'_> {}

impl<'a> Head<'a> {
    pub fn new(app: &'a Application, here: &'static str) -> Self {
        let it = Summary { app };
        let sync = if app.operation().is_some() { "Progress" } else { "Last sync" };
        let tabs = [("Tree", ""), ("Plan", "/plan"), (sync, "/sync"), ("History", "/history")];
        let tab =
            |(label, end): (&str, &str)| Choice { label: label.into(), href: it.href() + end, current: end == here };
        Self { tabs: tabs.map(tab).into(), it, here }
    }
}

/// From the watch, so that redrawing costs the cluster nothing. That may not have seen a new app yet.
pub async fn watched(observatory: &Observatory, name: &str) -> Result<Arc<Application>, Error> {
    match observatory.apps().await?.into_iter().find(|app| app.name() == name) {
        Some(app) => Ok(app),
        None => observatory.app(name).await.map(Arc::new),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Return {
    next: String,
}

pub async fn refresh(Extension(visit): Extension<Visit>, Path(name): Path<String>, Form(to): Form<Return>) -> Response {
    visit.proceed(visit.ui.observatory.refresh(&name, Refresh::Normal).await, links::local(&to.next))
}
