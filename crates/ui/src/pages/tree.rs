//! An app's tree.

use std::collections::BTreeSet;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, Query};
use axum::response::Response;
use serde::Deserialize;
use wharf_view::plan::words::count;
use wharf_view::{Error, Standing, cluster_of};

use super::app::Head;
use crate::graph::{self, Drawing, Form};
use crate::live::{self, Follows};
use crate::page::{Page, Rendered, Visit};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Unfolded {
    /// The tokens of the open fans, joined by dots.
    open: String,
}

/// The app's status and its other pages need no word from its destination.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{{ head }}<p class="note bad" id="unseen">The tree cannot be shown: {{ reason }}</p>"#
)]
struct Unseen<'a> {
    head: Head<'a>,
    reason: Error,
}

#[derive(Template)]
#[template(path = "tree.html")]
struct TreePage<'a> {
    head: Head<'a>,
    /// The stylesheet shows the one that suits the screen.
    drawings: [Drawing; 2],
    from_git: usize,
    descendants: String,
    look_alikes: String,
    with_data: usize,
    problems: &'a [String],
}

pub async fn show(
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    Query(it): Query<Unfolded>,
) -> Response {
    live::serve(visit, Follows::AppsAndMap, (name, it), render).await
}

async fn render(visit: Visit, (name, unfolded): (String, Unfolded)) -> Rendered {
    let (observatory, lens) = (&visit.ui.observatory, visit.lens().await?);
    let app = visit.watched(&lens, &name).await?;
    let (head, name) = (Head::new(&visit, &app, ""), observatory.name_of(&app));
    let sight = async {
        let site = observatory.site_of(&app).await?;
        site.map().await.map(|map| (lens.tree(&site, &map, &app), site.problems(&map)))
    };
    let (tree, problems) = match sight.await {
        Ok(sight) => sight,
        Err(reason) => return Page::of(&name, &Unseen { head, reason }),
    };
    let open: BTreeSet<&str> = unfolded.open.split('.').filter(|token| !token.is_empty()).collect();
    let rows = graph::rows(&tree, &open);
    let those = |test: fn(&Standing) -> bool| tree.nodes.iter().filter(|node| test(&node.standing)).count();
    let page = TreePage {
        head,
        drawings: [Form::Wide, Form::Narrow]
            .map(|form| Drawing::new(&name, cluster_of(&app), &tree, &rows, &open, form)),
        from_git: those(|it| matches!(it, Standing::FromGit { .. })),
        descendants: count(those(|it| matches!(it, Standing::Descendant | Standing::OtherApp(_))), "descendant"),
        look_alikes: count(those(|it| *it == Standing::LookAlike), "look-alike"),
        with_data: tree.nodes.iter().filter(|node| node.data).count(),
        problems: &problems,
    };
    Page::of(&name, &page)
}
