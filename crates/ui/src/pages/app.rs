//! The head that an app's pages share.

use askama::Template;
use askama::filters::HtmlSafe;
use axum::extract::Path;
use axum::response::Response;
use axum::{Extension, Form};
use serde::Deserialize;
use serde_json::Value;
use wharf_appset::ApplicationSet;
use wharf_argo::Application;
use wharf_argo::spec::Source;
use wharf_engine::app_name;
use wharf_view::{FluxApp, Refresh, cluster_of};

use super::flux::{self, FluxHead};
use crate::page::Visit;
use crate::rights::application;
use crate::status::{Badge, Choice, Moment, Prose};
use crate::{links, text};

/// What the list and the head both tell of an app.
pub struct Summary<'a> {
    pub app: &'a Application,
    /// With its namespace, unless that is the controller's.
    pub name: String,
}

/// One of an app's sources.
pub struct SourceLine<'a> {
    pub repository: String,
    /// The chart, the path, or the name by which it lends its files. Empty for a repository's root.
    pub part: String,
    pub target: String,
    /// What the target was when the app was last compared.
    revision: &'a str,
}

impl<'a> SourceLine<'a> {
    fn of_flux(it: FluxApp<'a>) -> Self {
        let repository = it.source().map(|key| key.to_string()).unwrap_or_default();
        let target = it.object.text(&["spec", "chart", "spec", "version"]).trim_start_matches('*').to_owned();
        Self { repository, part: [it.path(), it.chart()].concat(), target, revision: it.revision() }
    }

    fn of(source: &Source, revision: &'a str) -> Self {
        let part = match source.path.as_str() {
            _ if !source.chart.is_empty() => source.chart.clone(),
            "" if !source.reference.is_empty() => format!("${}", source.reference),
            "." => String::new(),
            path => path.to_owned(),
        };
        let target = text::commit(if source.target_revision.is_empty() { "HEAD" } else { &source.target_revision });
        Self { repository: text::repository(&source.repo_url), part, target, revision }
    }
}

impl<'a> Summary<'a> {
    /// `home` is the controller's namespace.
    pub fn new(app: &'a Application, home: &str) -> Self {
        Self { app, name: app_name::qualified(home, app.object.namespace(), app.name()) }
    }

    fn status(&self, path: [&str; 2]) -> &'a str {
        self.app.object.text(&["status", path[0], path[1]])
    }

    fn flux(&self) -> Option<FluxApp<'a>> {
        FluxApp::of(self.app)
    }

    pub fn href(&self) -> String {
        links::app(&self.name)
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
            _ if let Some(it) = self.flux() => flux::activity(it),
            _ if self.app.operation().is_some() => Some(Badge::of("Syncing")),
            "Failed" | "Error" => Some(Badge { label: "Sync failed".to_owned(), ..Badge::of("Failed") }),
            _ => None,
        }
    }

    pub fn conditions(&self) -> Vec<(Badge, String)> {
        if let Some(it) = self.flux() {
            return flux::conditions(it);
        }
        let condition = |it: &Value| {
            let text = |field| it[field].as_str().unwrap_or_default();
            (Badge::of_condition(text("type")), text("message").to_owned())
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

    pub fn commit(&self) -> String {
        text::commit(&self.flux().map_or_else(|| self.app.compared().label(), |it| it.revision().to_owned()))
    }

    pub fn sources(&self) -> Vec<SourceLine<'a>> {
        if let Some(it) = self.flux() {
            return vec![SourceLine::of_flux(it)];
        }
        let revision = |position: usize| match self.app.object.items(&["status", "sync", "revisions"]) {
            [] if position == 0 => self.status(["sync", "revision"]),
            revisions => revisions.get(position).and_then(Value::as_str).unwrap_or_default(),
        };
        self.app.sources().iter().enumerate().map(|(position, it)| SourceLine::of(it, revision(position))).collect()
    }

    /// Empty for the controller's own.
    pub fn cluster(&self) -> String {
        if self.flux().is_some_and(FluxApp::is_remote) {
            return "by kubeConfig".to_owned();
        }
        Some(cluster_of(self.app))
            .filter(|name| *name != wharf_argo::IN_CLUSTER_NAME)
            .map(text::repository)
            .unwrap_or_default()
    }

    /// The cluster and the namespace, as far as there is anything to say.
    pub fn destination(&self) -> String {
        let parts = [self.cluster(), self.app.spec.destination.namespace.clone()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
    }

    pub fn last_sync(&self) -> Moment {
        if let Some(it) = self.flux() {
            return Moment::parse(it.applied_at());
        }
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
    may_sync: bool,
    /// The ApplicationSet that made it, if the visitor may get that.
    set: Option<String>,
    flux: Option<FluxHead<'a>>,
}

impl HtmlSafe for Head<'_> {}

impl<'a> Head<'a> {
    pub fn new(visit: &Visit, app: &'a Application, here: &'static str) -> Self {
        let it = Summary::new(app, visit.ui.observatory.namespace());
        let sync = if app.operation().is_some() { "Progress" } else { "Last sync" };
        let tabs = [("Tree", ""), ("Plan", "/plan"), (sync, "/sync"), ("History", "/history")];
        let tab =
            |(label, end): (&str, &str)| Choice { label: label.into(), href: it.href() + end, current: end == here };
        let (mut tabs, flux): (Vec<Choice>, _) = (tabs.map(tab).into(), FluxHead::of(visit, app));
        if let Some(flux) = &flux {
            tabs.splice(2.., flux.tabs());
        }
        let set = set_of(visit, app).filter(|_| flux.is_none());
        Self { tabs, it, here, may_sync: visit.user.can_on(app, "sync"), set, flux }
    }
}

/// The set is not read: it is taken to be in the project of its app.
fn set_of(visit: &Visit, app: &Application) -> Option<String> {
    let (uid, namespace) = (ApplicationSet::owner_of(&app.object)?, app.object.namespace());
    let name = app.object.owners().into_iter().find(|owner| owner.uid == uid)?.name;
    let may_get = visit.user.can_in("applicationsets", "get", app.project(), namespace, &name);
    may_get.then(|| app_name::qualified(visit.ui.observatory.namespace(), namespace, &name))
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Return {
    pub next: String,
}

/// As in Argo CD, whoever may see an app may refresh it.
pub async fn refresh(Extension(visit): Extension<Visit>, Path(name): Path<String>, Form(to): Form<Return>) -> Response {
    let next = async {
        application(visit.app(&name, "get").await?)?;
        visit.ui.observatory.refresh_for(&name, Refresh::Normal, &visit.user.name).await?;
        Ok(links::local(&to.next).to_owned())
    };
    visit.proceed(next.await)
}
