//! One object: why it is there, its manifest, diff, field owners, events and logs.

use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use http::StatusCode;
use serde::Deserialize;
use wharf_manifest::{Object, ObjectKey};
use wharf_view::plan::block;
use wharf_view::plan::words::Gravity;
use wharf_view::{Error, EventLine, FieldOwner, Map, Observatory, Site, cluster_of, field_owners};

use super::app::watched;
use super::listing::Listing;
use super::plan::Change;
use crate::links;
use crate::live::{self, Follows};
use crate::page::{Failure, Page, Rendered, Visit};
use crate::status::{Badge, Choice, Moment};

const LOG_LINES: usize = 500;
const MOST_RELATIVES: usize = 20;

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

/// The object's place in the cluster.
#[derive(Default)]
struct Lineage {
    /// The app that it is from, or descends from.
    app: Option<String>,
    from_git: bool,
    standing: &'static str,
    file: String,
    health: Option<(Badge, String)>,
    data: bool,
    /// Its own parents, each with its address and the evidence.
    parents: Vec<(ObjectKey, String, String)>,
    /// The way on from its parent to the top.
    ancestors: Vec<(ObjectKey, String, String)>,
    children: Vec<ObjectKey>,
    more_children: usize,
}

impl Lineage {
    fn of(map: &Map, key: &ObjectKey, wish: &Wish) -> Self {
        let graph = &map.graph;
        let Some(id) = map.find(key) else {
            let app = Some(wish.app.clone()).filter(|app| !app.is_empty());
            return Self { from_git: app.is_some(), app, ..Self::default() };
        };
        let (chain, ownership) = (graph.chain(id), map.ownership(id));
        let mark = chain.iter().find(|edge| edge.evidence.is_look_alike());
        let top = chain.last().map_or(id, |edge| edge.parent);
        let app = mark.map(|edge| graph.app_name(edge.parent)).or(graph.app_of(top).map(str::to_owned));
        let step = |edge: &wharf_engine::lineage::Edge| {
            let (key, cluster) =
                (&graph.node(edge.parent).key, if map.is_guest(edge.parent) { "" } else { &wish.cluster });
            (key.clone(), links::object(key, cluster), edge.evidence.to_string())
        };
        Self {
            app: app.clone(),
            from_git: ownership.is_some(),
            standing: match (ownership, mark, app) {
                (Some(ownership), ..) if ownership.adopted => {
                    "From Git, and adopted: it was there before the app took it on."
                }
                (Some(_), ..) => "From Git. The app compares it, syncs it, and may prune it once Git drops it.",
                (_, Some(_), _) => "A look-alike. Only a copied mark ties it to the app, which never prunes it.",
                (.., Some(_)) => {
                    "A descendant. It is not in Git, so it has no diff and is never pruned, though it may go with its parent."
                }
                _ => "From no app. No sync changes or prunes it.",
            },
            file: ownership.map(|ownership| ownership.file.clone()).unwrap_or_default(),
            health: graph.node(id).health.as_ref().map(|it| (Badge::of(it.status.as_str()), it.message.clone())),
            data: graph.holds_data(id),
            parents: graph.parents(id).iter().map(step).collect(),
            ancestors: chain.iter().copied().skip(1).map(step).collect(),
            children: graph.children(id).iter().take(MOST_RELATIVES).map(|id| graph.node(*id).key.clone()).collect(),
            more_children: graph.children(id).len().saturating_sub(MOST_RELATIVES),
        }
    }
}

#[derive(Template)]
#[template(path = "object.html")]
struct ObjectPage<'a> {
    key: &'a ObjectKey,
    cluster: &'a str,
    live: Option<&'a Object>,
    lineage: Lineage,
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
        Some(key) if wish.tab == "diff" => visit.frame(render(visit.ui.observatory.clone(), (key, wish)).await, false),
        Some(key) => live::serve(visit, Follows::Clock, (key, wish), render).await,
    }
}

async fn render(observatory: Observatory, (key, mut wish): (ObjectKey, Wish)) -> Rendered {
    let site = if wish.app.is_empty() {
        observatory.site(&wish.cluster).await?
    } else {
        let app = watched(&observatory, &wish.app).await?;
        (wish.app, wish.cluster) = (observatory.name_of(&app), cluster_of(&app).to_owned());
        observatory.site_of(&app).await?
    };
    let (live, map) = tokio::try_join!(site.object(&key, None), site.map())?;
    let lineage = Lineage::of(&map, &key, &wish);
    if live.is_none() && !lineage.from_git {
        return Err(Failure::new(StatusCode::NOT_FOUND, format!("the cluster has no {key}")));
    }
    let is_pod = key.is("", "Pod");
    let panel = match (wish.tab.as_str(), &live) {
        ("diff", _) => diff(&observatory, &site, &key, lineage.app.as_deref().filter(|_| lineage.from_git)).await,
        (_, None) => {
            Ok(Panel::Note("The cluster does not have this object. Its diff shows what a sync would create.".into()))
        }
        ("owners", Some(live)) => Ok(Panel::Owners(field_owners(live))),
        ("events", Some(live)) => site.events(live).await.map(Panel::Events),
        ("logs", Some(live)) if is_pod => Ok(logs(&site, live, &wish).await),
        (_, Some(live)) if map.is_confidential(&key) => {
            Ok(manifest(wharf_manifest::redact::confidential(live.clone())))
        }
        (_, Some(live)) => Ok(manifest(live.clone())),
    };
    let tabs = [
        ("Manifest", "", true),
        ("Diff", "diff", lineage.from_git),
        ("Field owners", "owners", true),
        ("Events", "events", true),
        ("Logs", "logs", is_pod),
    ];
    let tab = |(label, tab, _): (&str, &str, bool)| Choice {
        label: label.to_owned(),
        href: wish.link(&key, tab, ""),
        current: tab == wish.tab,
    };
    let tabs = tabs.into_iter().filter(|(.., applies)| *applies).map(tab).collect();
    let panel = panel.unwrap_or_else(|error| Panel::Note(format!("This cannot be shown: {error}")));
    Page::of(
        key.to_string(),
        &ObjectPage { key: &key, cluster: &wish.cluster, live: live.as_ref(), lineage, tabs, panel },
    )
}

/// The field owners have a tab of their own, in which they can be read.
fn manifest(mut live: Object) -> Panel {
    live.remove(&["metadata", "managedFields"]);
    Panel::Manifest(Listing::of_yaml(&block(live.json())))
}

async fn diff(observatory: &Observatory, site: &Site, key: &ObjectKey, app: Option<&str>) -> Result<Panel, Error> {
    let Some(name) = app else { return Ok(Panel::Note("Only what is from Git has a diff.".to_owned())) };
    let app = observatory.app(name).await?;
    if !site.hosts(&app) {
        return Ok(Panel::Note(format!("There is no diff here: {name} has another destination.")));
    }
    Ok(match observatory.plan_of_object(&app, key).await? {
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
