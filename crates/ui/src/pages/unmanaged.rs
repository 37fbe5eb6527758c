//! What came from no app.

use askama::Template;
use axum::Extension;
use axum::extract::Query;
use axum::response::Response;
use http::StatusCode;
use serde::Deserialize;
use wharf_engine::lineage::{Node, Stray};
use wharf_view::Error;

use crate::links;
use crate::live::{self, Follows};
use crate::page::{Failure, Page, Rendered, Visit};
use crate::status::{Badge, Moment, Pager};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Empty for the controller's own.
    cluster: String,
    q: String,
    builtin: String,
    page: String,
}

impl Filter {
    fn finds(&self, node: &Node) -> bool {
        let words = format!("{} {}", node.key, node.manager).to_lowercase();
        self.q.to_lowercase().split_whitespace().all(|word| words.contains(word))
    }
}

#[derive(Template)]
#[template(path = "unmanaged.html")]
struct Unmanaged<'a> {
    filter: &'a Filter,
    clusters: Vec<String>,
    /// Why the chosen cluster cannot be shown. Another can still be chosen.
    failure: Option<String>,
    rows: Vec<(&'a Node, Stray)>,
    left_behind: usize,
    built_in: usize,
    pager: Pager,
    problems: &'a [String],
}

pub async fn show(Extension(visit): Extension<Visit>, Query(filter): Query<Filter>) -> Response {
    live::serve(visit, Follows::AppsAndMap, filter, render).await
}

async fn render(visit: Visit, filter: Filter) -> Rendered {
    let (observatory, lens) = (&visit.ui.observatory, visit.lens().await?);
    if !lens.may_list(&filter.cluster) {
        let reason = "this view is of a whole cluster, so it takes the rights clusters, get on that and applications, \
                      get on */*";
        return Err(Failure::new(StatusCode::FORBIDDEN, reason));
    }
    let mut clusters = observatory.other_clusters().await?;
    clusters.retain(|cluster| lens.may_list(cluster));
    let (map, failure) = match async { observatory.site(&filter.cluster).await?.map().await }.await {
        Err(Error::Remote(failure)) => (None, Some(failure)),
        map => (Some(map?), None),
    };
    let strays =
        map.iter().flat_map(|map| lens.strays(map).into_iter().map(|stray| (&**map.graph.node(stray.id), stray)));
    let mut rows: Vec<(&Node, Stray)> = strays.filter(|(node, _)| filter.finds(node)).collect();
    let built_in = rows.iter().filter(|(node, _)| node.built_in).count();
    rows.retain(|(node, _)| !node.built_in || !filter.builtin.is_empty());
    // Within each, the order is the graph's: what most needs a look comes first.
    rows.sort_by_key(|(node, stray)| (stray.left_behind_by.is_none(), node.built_in));
    let left_behind = rows.iter().filter(|(_, stray)| stray.left_behind_by.is_some()).count();
    let link = |page: &str| {
        links::with_query(
            "/unmanaged",
            &[("cluster", &filter.cluster), ("q", &filter.q), ("builtin", &filter.builtin), ("page", page)],
        )
    };
    let pager = Pager::new(rows.len(), &filter.page, link);
    let rows = rows.drain(pager.range.clone()).collect();
    let problems = map.as_ref().map_or(&[][..], |map| &map.problems);
    Page::of(
        "Unmanaged",
        &Unmanaged { filter: &filter, clusters, failure, rows, left_behind, built_in, pager, problems },
    )
}
