//! The list of ApplicationSets, and each set's page.

mod generators;
mod rollout;

use std::collections::HashMap;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use http::StatusCode;
use serde::Deserialize;
use wharf_appset::{ApplicationSet, Condition};
use wharf_engine::app_name;
use wharf_manifest::redact;
use wharf_view::plan::block;
use wharf_view::plan::words::Gravity;

use self::generators::{Generator, generators};
use self::rollout::{Step, steps};
use super::app::Summary;
use super::listing::Listing;
use crate::links;
use crate::live::{self, Follows};
use crate::page::{Failure, Page, Rendered, Visit};
use crate::status::{Badge, Moment, Pager, Prose};

/// What the list and the page both tell of a set.
struct SetSummary<'a> {
    set: &'a ApplicationSet,
    /// With its namespace, unless that is the controller's.
    name: String,
}

impl<'a> SetSummary<'a> {
    fn new(set: &'a ApplicationSet, home: &str) -> Self {
        Self { set, name: app_name::qualified(home, set.object.namespace(), set.name()) }
    }

    fn health(&self) -> Badge {
        match self.set.object.text(&["status", "health", "status"]) {
            _ if self.set.object.is_terminating() => Badge::of("Deleting"),
            _ if self.set.fault.is_some() || self.set.error().is_some() => Badge::of("Degraded"),
            health => Badge::of(health),
        }
    }

    fn kinds(&self) -> String {
        let mut kinds: Vec<String> = Vec::new();
        for generator in generators(self.set) {
            if !kinds.contains(&generator.kind) {
                kinds.push(generator.kind);
            }
        }
        kinds.join(", ")
    }

    fn created(&self) -> Moment {
        Moment::parse(self.set.object.text(&["metadata", "creationTimestamp"]))
    }
}

fn may_get(visit: &Visit, set: &ApplicationSet) -> bool {
    visit.user.can_in("applicationsets", "get", set.project(), set.object.namespace(), set.name())
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    q: String,
    page: String,
}

/// Of a set's apps, those that the visitor may get.
#[derive(Clone, Copy, Default)]
struct Tally {
    apps: usize,
    troubled: usize,
}

#[derive(Template)]
#[template(path = "sets.html")]
struct List<'a> {
    filter: &'a Filter,
    rows: Vec<(SetSummary<'a>, Tally)>,
    pager: Pager,
}

pub async fn list(Extension(visit): Extension<Visit>, Query(filter): Query<Filter>) -> Response {
    live::serve(visit, Follows::Clock, filter, render_list).await
}

async fn render_list(visit: Visit, filter: Filter) -> Rendered {
    let (sets, lens) = (visit.ui.observatory.sets().await?, visit.lens().await?);
    let home = visit.ui.observatory.namespace();
    let mut counts: HashMap<(&str, &str), Tally> = HashMap::new();
    for app in lens.apps() {
        let Some(owner) = ApplicationSet::owner_of(&app.object) else { continue };
        let Tally { apps, troubled } = counts.entry((app.object.namespace(), owner)).or_default();
        *apps += 1;
        *troubled += usize::from(Summary::new(app, home).needs_attention());
    }
    let finds = |it: &SetSummary| {
        let words = format!("{} {} {}", it.name, it.set.project(), it.kinds()).to_lowercase();
        filter.q.to_lowercase().split_whitespace().all(|word| words.contains(word))
    };
    let mut found: Vec<SetSummary> =
        sets.iter().filter(|set| may_get(&visit, set)).map(|set| SetSummary::new(set, home)).filter(finds).collect();
    let link = |page: &str| links::with_query("/sets", &[("q", &filter.q), ("page", page)]);
    let pager = Pager::new(found.len(), &filter.page, link);
    let rows = found.drain(pager.range.clone()).map(|it| {
        let count = counts.get(&(it.set.object.namespace(), it.set.object.uid())).copied().unwrap_or_default();
        (it, count)
    });
    Page::of("Sets", &List { filter: &filter, rows: rows.collect(), pager })
}

#[derive(Template)]
#[template(path = "set.html")]
struct SetPage<'a> {
    it: SetSummary<'a>,
    conditions: Vec<(Badge, Condition)>,
    generators: Vec<Generator>,
    steps: Vec<Step>,
    rows: Vec<Summary<'a>>,
    pager: Pager,
    spec: Listing,
}

pub async fn show(Extension(visit): Extension<Visit>, Path(name): Path<String>, Query(it): Query<Filter>) -> Response {
    live::serve(visit, Follows::Apps, (name, it.page), render).await
}

async fn render(visit: Visit, (name, page): (String, String)) -> Rendered {
    let (observatory, lens) = (&visit.ui.observatory, visit.lens().await?);
    let Some(set) = observatory.set(&name).await?.filter(|set| may_get(&visit, set)) else {
        let reason = format!("there is no ApplicationSet called {}", name.replace('_', "/"));
        return Err(Failure::new(StatusCode::NOT_FOUND, reason));
    };
    let set = ApplicationSet::new(lens.veil_object(redact::object(set.object)));
    let (it, home) = (SetSummary::new(&set, observatory.namespace()), observatory.namespace());
    let mut rows: Vec<Summary> = lens.apps().filter(|app| set.owns(app)).map(|app| Summary::new(app, home)).collect();
    let pager = Pager::new(rows.len(), &page, |page| links::with_query(&links::set(&it.name), &[("page", page)]));
    let page = SetPage {
        conditions: set.conditions().into_iter().map(|condition| (badge(&condition), condition)).collect(),
        generators: generators(&set),
        steps: steps(&set, home),
        rows: rows.drain(pager.range.clone()).collect(),
        pager,
        spec: Listing::of_yaml(&block(set.object.at(&["spec"]))),
        it,
    };
    Page::of(format!("Set · {}", page.it.name), &page)
}

/// Some conditions are well when they hold, and some when they do not.
fn badge(condition: &Condition) -> Badge {
    let label = format!("{}: {}", condition.r#type, condition.status);
    match (condition.r#type.as_str(), condition.is_true()) {
        ("ErrorOccurred", true) => Badge::graded(Gravity::Bad, label),
        ("RolloutProgressing", true) => Badge { label, ..Badge::of("Progressing") },
        ("ErrorOccurred" | "RolloutProgressing", false) | ("ParametersGenerated" | "ResourcesUpToDate", true) => {
            Badge::graded(Gravity::Good, label)
        }
        _ => Badge::graded(Gravity::Warning, label),
    }
}
