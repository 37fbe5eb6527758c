//! One object: why it is there, its manifest, diff, field owners, events and logs.

mod lineage;
mod reach;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use serde::Deserialize;
use wharf_argo::GROUP;
use wharf_manifest::{Object, ObjectKey};
use wharf_view::plan::block;
use wharf_view::plan::words::Gravity;
use wharf_view::{Error, EventLine, FieldOwner, FluxApp, Lens, Site, cluster_of, field_owners};

use self::lineage::Lineage;
use self::reach::{Reach, absent};
use super::action::{Button, buttons};
use super::listing::Listing;
use super::plan::Change;
use crate::links;
use crate::live::{self, Follows};
use crate::page::{Failure, Page, Rendered, Visit};
use crate::status::{Badge, Choice, Moment};

const LOG_LINES: usize = 500;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Wish {
    tab: String,
    /// Empty for the controller's own.
    cluster: String,
    /// For an object that Git declares and the cluster may lack. The cluster is then the app's destination.
    app: String,
    container: String,
}

impl Wish {
    fn link(&self, key: &ObjectKey, tab: &str, container: &str) -> String {
        let pairs = [("cluster", &*self.cluster), ("app", &self.app), ("tab", tab), ("container", container)];
        links::with_query(&links::object_path(key), &pairs)
    }
}

enum Panel {
    Manifest(Listing),
    Diff(Box<Change>),
    Owners(Vec<FieldOwner>),
    Events(Vec<EventLine>),
    Logs(Vec<Choice>, Result<String, String>),
    /// Why there is nothing to show.
    Note(String),
}

#[derive(Template)]
#[template(path = "object.html")]
struct ObjectPage<'a> {
    key: &'a ObjectKey,
    cluster: &'a str,
    live: Option<&'a Object>,
    is_missing: bool,
    lineage: Lineage,
    /// Or why they cannot be listed.
    buttons: Result<Vec<Button>, Error>,
    may_sync: bool,
    /// The app that the object is.
    itself: Option<String>,
    lists_cluster: bool,
    tabs: Vec<Choice>,
    panel: Panel,
}

impl ObjectPage<'_> {
    fn unmanaged(&self) -> String {
        links::with_query("/unmanaged", &[("cluster", self.cluster)])
    }

    fn created(live: &Object) -> Moment {
        Moment::parse(live.text(&["metadata", "creationTimestamp"]))
    }

    fn reason(event: &EventLine) -> Badge {
        Badge::graded(if event.warning { Gravity::Warning } else { Gravity::Plain }, &event.reason)
    }
}

pub async fn show(
    Extension(visit): Extension<Visit>,
    Path((kind, namespace, name)): Path<(String, String, String)>,
    Query(wish): Query<Wish>,
) -> Response {
    match links::key_of(&kind, &namespace, &name) {
        None => visit.frame(Err(Failure::not_found()), false),
        // A diff costs a render and dry runs, which is too much to repeat unasked.
        Some(key) if wish.tab == "diff" => visit.frame(render(visit.clone(), (key, wish)).await, false),
        Some(key) => live::serve(visit, Follows::Clock, (key, wish), render).await,
    }
}

async fn render(visit: Visit, (key, mut wish): (ObjectKey, Wish)) -> Rendered {
    let lens = visit.lens().await?;
    let app = if wish.app.is_empty() { None } else { Some(visit.watched(&lens, &wish.app).await?) };
    if let Some(app) = &app {
        (wish.app, wish.cluster) = (visit.ui.observatory.name_of(app), cluster_of(app).to_owned());
    }
    let reach = Reach::of(&visit, &lens, &key, &wish.cluster, app.as_ref()).await?;
    let (live, lineage) = (reach.read(&key).await?, Lineage::of(&reach, &lens, &wish));
    let is_missing = live.is_none() && reach.shut.is_none();
    if is_missing && !lineage.from_git {
        return Err(absent(&key));
    }
    let (site, has_logs) = (&reach.site, key.is("", "Pod") && reach.may_read_logs(&visit));
    let note = |text: &str| Ok(Panel::Note(text.to_owned()));
    let panel = match (reach.shut, wish.tab.as_str(), &live) {
        (Some(reason), ..) => note(reason),
        (_, "diff", _) => diff(&visit, &lens, site, &key, lineage.app.as_deref().filter(|_| lineage.from_git)).await,
        (.., None) => note("The cluster does not have this object. Its diff shows what a sync would create."),
        (_, "owners", Some(live)) => Ok(Panel::Owners(field_owners(live))),
        (_, "events", Some(live)) => events(&lens, site, live).await,
        (_, "logs", Some(live)) if has_logs => Ok(logs(site, live, &wish).await),
        (_, "logs", _) if key.is("", "Pod") => note("Reading its logs takes the right logs, get."),
        (.., Some(live)) => Ok(manifest(reach.shown(&lens, live.clone()))),
    };
    let tabs = [
        ("Manifest", "", true),
        ("Diff", "diff", lineage.from_git),
        ("Field owners", "owners", true),
        ("Events", "events", true),
        ("Logs", "logs", has_logs),
    ];
    let tab = |(label, tab, _): (&str, &str, bool)| Choice {
        label: label.to_owned(),
        href: wish.link(&key, tab, ""),
        current: tab == wish.tab,
    };
    let page = ObjectPage {
        key: &key,
        cluster: &wish.cluster,
        live: live.as_ref(),
        is_missing,
        buttons: match &reach.member {
            Some(member) if live.is_some() => buttons(&visit, member).await,
            _ => Ok(Vec::new()),
        },
        may_sync: lineage
            .app
            .as_ref()
            .and_then(|app| lens.app(app))
            .is_some_and(|app| FluxApp::of(app).is_none() && visit.user.can_on(app, "sync")),
        itself: reach.id.and_then(|id| reach.map.application(id)),
        lists_cluster: lens.may_list(&wish.cluster),
        lineage,
        tabs: tabs.into_iter().filter(|(.., applies)| *applies && reach.shut.is_none()).map(tab).collect(),
        panel: panel.unwrap_or_else(|error| Panel::Note(format!("This cannot be shown: {error}"))),
    };
    Page::of(key.to_string(), &page)
}

async fn events(lens: &Lens<'_>, site: &Site, live: &Object) -> Result<Panel, Error> {
    if live.is(GROUP, "ApplicationSet") && !lens.sees_every_app() {
        return Ok(Panel::Note("The events of a set name its apps, and you may not get every app.".to_owned()));
    }
    let mut events = site.events(live).await?;
    if live.is(GROUP, "Application") || FluxApp::of_object(live).is_some() {
        events.iter_mut().for_each(|event| event.message = lens.veil(&event.message));
    }
    Ok(Panel::Events(events))
}

/// The field owners have a tab of their own, in which they can be read.
fn manifest(mut live: Object) -> Panel {
    live.remove(&["metadata", "managedFields"]);
    Panel::Manifest(Listing::of_yaml(&block(live.json())))
}

async fn diff(visit: &Visit, lens: &Lens<'_>, site: &Site, key: &ObjectKey, app: Option<&str>) -> Result<Panel, Error> {
    let Some(name) = app else { return Ok(Panel::Note("Only what is from Git has a diff.".to_owned())) };
    let app = visit.ui.observatory.any_app(name).await?;
    if !site.hosts(&app) {
        return Ok(Panel::Note(format!("There is no diff here: {name} has another destination.")));
    }
    let mut object = visit.ui.observatory.plan_of_object(&app, key).await?;
    lens.veil_plan(&app, object.as_mut_slice()).await?;
    Ok(match object {
        Some(object) => Panel::Diff(Box::new(Change::new(name, cluster_of(&app), object, true))),
        None => Panel::Note("No difference: a sync would leave this object as it is.".to_owned()),
    })
}

async fn logs(site: &Site, pod: &Object, wish: &Wish) -> Panel {
    let lists = ["containers", "initContainers", "ephemeralContainers"].map(|list| pod.items(&["spec", list]));
    let names: Vec<&str> = lists.into_iter().flatten().filter_map(|container| container["name"].as_str()).collect();
    let chosen = names.iter().find(|name| **name == wish.container).or(names.first()).copied().unwrap_or_default();
    let log = site.logs(&pod.key(), chosen, LOG_LINES).await.map_err(|error| error.to_string());
    let choice = |name: &str| Choice {
        label: name.to_owned(),
        href: wish.link(&pod.key(), "logs", name),
        current: name == chosen,
    };
    Panel::Logs(names.into_iter().map(choice).collect(), log)
}
