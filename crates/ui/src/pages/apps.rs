//! The list of apps.

use std::collections::BTreeSet;
use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::Query;
use axum::response::Response;
use serde::Deserialize;
use wharf_argo::Application;
use wharf_view::plan::words::Gravity;

use super::app::Summary;
use crate::links;
use crate::live::{self, Follows};
use crate::page::{Page, Rendered, Visit};
use crate::status::{Badge, Pager};

const SYNCS: [&str; 3] = ["Synced", "OutOfSync", "Unknown"];
const HEALTHS: [&str; 6] = ["Healthy", "Progressing", "Degraded", "Missing", "Suspended", "Unknown"];

/// An empty field asks for nothing.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Filter {
    q: String,
    sync: String,
    health: String,
    project: String,
    attention: String,
    page: String,
}

impl Filter {
    fn link(&self, page: &str) -> String {
        let Self { q, sync, health, project, attention, .. } = self;
        let pairs = [("q", q), ("sync", sync), ("health", health), ("project", project), ("attention", attention)];
        links::with_query("/", &[&pairs.map(|(name, value)| (name, value.as_str()))[..], &[("page", page)]].concat())
    }

    /// Every word of the search must be in the name, the project, the destination or a source.
    fn finds(&self, it: &Summary) -> bool {
        let has = |word: &str| {
            let sources = it.sources().into_iter().flat_map(|source| [source.repository, source.part]);
            let mut places =
                [it.name.clone(), it.app.project().to_owned(), it.destination()].into_iter().chain(sources);
            places.any(|place| place.to_lowercase().contains(&word.to_lowercase()))
        };
        (self.project.is_empty() || self.project == it.app.project()) && self.q.split_whitespace().all(has)
    }

    fn admits_status(&self, it: &Summary) -> bool {
        (self.sync.is_empty() || self.sync == it.sync().label)
            && (self.health.is_empty() || self.health == it.health().label)
            && (self.attention.is_empty() || it.needs_attention())
    }
}

/// A count among the apps that the search finds, which leads to those apps.
struct Tile {
    badge: Badge,
    count: usize,
    href: String,
    current: bool,
}

struct Select<'a> {
    name: &'static str,
    chosen: &'a str,
    options: Vec<&'a str>,
}

#[derive(Template)]
#[template(path = "apps.html")]
struct List<'a> {
    filter: &'a Filter,
    is_empty: bool,
    tiles: Vec<Tile>,
    selects: [Select<'a>; 3],
    rows: Vec<Summary<'a>>,
    pager: Pager,
    problems: &'a [String],
}

impl<'a> List<'a> {
    fn new(apps: &'a [Arc<Application>], home: &str, filter: &'a Filter) -> Self {
        let mut rows: Vec<Summary> =
            apps.iter().map(|app| Summary::new(app, home)).filter(|it| filter.finds(it)).collect();
        let tiles = tiles(&rows, filter);
        rows.retain(|it| filter.admits_status(it));
        let pager = Pager::new(rows.len(), &filter.page, |page| filter.link(page));
        let projects: BTreeSet<&str> = apps.iter().map(|app| app.project()).collect();
        let selects = [
            Select { name: "sync", chosen: &filter.sync, options: SYNCS.into() },
            Select { name: "health", chosen: &filter.health, options: HEALTHS.into() },
            Select { name: "project", chosen: &filter.project, options: projects.into_iter().collect() },
        ];
        let rows = rows.drain(pager.range.clone()).collect();
        Self { filter, is_empty: apps.is_empty(), tiles, selects, rows, pager, problems: &[] }
    }
}

fn tiles(found: &[Summary], filter: &Filter) -> Vec<Tile> {
    let all = Filter { q: filter.q.clone(), project: filter.project.clone(), ..Filter::default() };
    let by_sync = |status: &str| (Badge::of(status), Filter { sync: status.to_owned(), ..all.clone() });
    let by_health = |status: &str| (Badge::of(status), Filter { health: status.to_owned(), ..all.clone() });
    let tile = |(badge, only): (Badge, Filter)| Tile {
        badge,
        count: found.iter().filter(|it| only.admits_status(it)).count(),
        href: only.link(""),
        current: only.link("") == filter.link(""),
    };
    let tiles = [
        (Badge { label: "All apps".to_owned(), tone: "plain", icon: "branch" }, all.clone()),
        (Badge::graded(Gravity::Warning, "Need attention"), Filter { attention: "on".to_owned(), ..all.clone() }),
        by_sync("OutOfSync"),
        by_health("Degraded"),
        by_health("Progressing"),
        by_health("Healthy"),
    ];
    tiles.map(tile).into()
}

pub async fn show(Extension(visit): Extension<Visit>, Query(filter): Query<Filter>) -> Response {
    live::serve(visit, Follows::Apps, filter, render).await
}

async fn render(visit: Visit, filter: Filter) -> Rendered {
    let lens = visit.lens().await?;
    let apps: Vec<_> = lens.all_apps().cloned().collect();
    Page::of("Apps", &List { problems: &lens.problems, ..List::new(&apps, visit.ui.observatory.namespace(), &filter) })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fleet() -> Vec<Arc<Application>> {
        let app = |index: usize| {
            let sync = if index.is_multiple_of(100) { "OutOfSync" } else { "Synced" };
            let status = json!({"sync": {"status": sync}, "health": {"status": "Healthy"}});
            let spec = json!({"project": format!("team-{}", index % 2)});
            let app = json!({"metadata": {"name": format!("shop-{index:04}")}, "spec": spec, "status": status});
            Arc::new(Application::new(app.into()))
        };
        (0..5000).map(app).collect()
    }

    #[test]
    fn five_thousand_apps_are_all_counted_on_a_small_page() {
        let (apps, filter) = (fleet(), Filter::default());
        let list = List::new(&apps, "", &filter);
        assert_eq!(list.tiles.iter().map(|tile| tile.count).collect::<Vec<_>>(), [5000, 50, 50, 0, 0, 5000]);
        assert!(list.rows.len() == 50 && list.to_string().len() < 60_000);
    }

    #[test]
    fn the_search_and_the_filters_narrow_together() {
        let apps = fleet();
        let names = |filter: Filter| -> Vec<String> {
            List::new(&apps, "", &filter).rows.iter().map(|it| it.app.name().to_owned()).collect()
        };
        let filter = Filter { q: "SHOP-49 team".into(), attention: "on".into(), ..Filter::default() };
        assert_eq!(names(filter.clone()), ["shop-4900"]);
        assert!(names(Filter { project: "team-1".into(), ..filter }).is_empty());
    }
}
