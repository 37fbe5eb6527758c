//! `wharf tree`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use wharf_engine::health::Status;
use wharf_engine::lineage::Evidence;
use wharf_manifest::ObjectKey;
use wharf_view::{Standing, Tree, TreeNode};

use crate::cluster_args::HomeArgs;
use crate::named_app;
use crate::output::{Report, Tone};
use crate::sight::{OutputArgs, Reason, Sight, one_line};

#[derive(clap::Args)]
pub struct Args {
    /// The app: NAME, or NAMESPACE/NAME for one outside the controller's namespace. Flux's have their kind in front
    /// of NAME, as in flux-system/kustomization:apps or shop/helmrelease:web
    app: String,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    home: HomeArgs,
}

#[derive(Serialize)]
struct Document<'a> {
    app: &'a str,
    objects: Vec<Entry<'a>>,
    problems: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(flatten)]
    key: &'a ObjectKey,
    standing: &'static str,
    sync: Option<&'a str>,
    requires_pruning: bool,
    health: Option<&'static str>,
    data: bool,
    parents: Vec<Parent<'a>>,
}

#[derive(Serialize)]
struct Parent<'a> {
    #[serde(flatten)]
    key: &'a ObjectKey,
    #[serde(flatten)]
    reason: Reason,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (api, home) = args.home.connect().await?;
    let app = named_app::get(&api, &home, &args.app).await?;
    let sight = Sight::of_app(api, &home, &app).await?;
    let (tree, key, name) = (sight.site.tree(&sight.map, &app), app.key(), named_app::name_of(&home, &app));
    let mut report = Report::default();
    let status = ["sync", "health"].map(|part| app.object.text(&["status", part, "status"]));
    report.heading(1, one_line(format!("{name}  {}", status.join("  ")).trim_end()));
    draw(&tree).into_iter().for_each(|(tone, line)| report.paragraph(tone, line));
    if tree.nodes.is_empty() {
        report.paragraph(Tone::Faint, format!("It has no objects. `wharf plan {name}` shows what a sync would make."));
    }
    let objects = tree.nodes.iter().map(|node| entry(node, &tree, &key)).collect();
    args.output.show(&report, &Document { app: &name, objects, problems: &sight.problems })?;
    Ok(ExitCode::SUCCESS)
}

fn entry<'a>(node: &'a TreeNode, tree: &'a Tree, app: &'a ObjectKey) -> Entry<'a> {
    let (standing, sync, requires_pruning) = match &node.standing {
        Standing::FromGit { sync, requires_pruning } => ("fromGit", Some(sync.as_str()), *requires_pruning),
        Standing::Descendant => ("descendant", None, false),
        Standing::LookAlike => ("lookAlike", None, false),
        Standing::OtherApp(_) => ("otherApp", None, false),
    };
    let parents = node.parents.iter().map(|(place, evidence)| (&tree.nodes[*place].key, evidence));
    let parents = parents.chain(node.under_app.iter().map(|evidence| (app, evidence)));
    Entry {
        key: &node.key,
        standing,
        sync,
        requires_pruning,
        health: node.health.as_ref().map(|health| health.status.as_str()),
        data: node.data,
        parents: parents.map(|(key, evidence)| Parent { key, reason: evidence.into() }).collect(),
    }
}

/// A node's place in the tree's list, and what puts it under its parent.
type Branch<'a> = (usize, Option<&'a Evidence>);

/// Objects from Git are always drawn right under the app, and any other where it is first met. There is no recursion,
/// since a chain may be as long as somebody cares to make it.
fn draw(tree: &Tree) -> Vec<(Tone, String)> {
    let is_top = |node: &TreeNode| matches!(node.standing, Standing::FromGit { .. }) || node.under_app.is_some();
    let (mut tops, mut below): (Vec<Branch>, Vec<Vec<Branch>>) = (Vec::new(), vec![Vec::new(); tree.nodes.len()]);
    for (place, node) in tree.nodes.iter().enumerate() {
        tops.extend(is_top(node).then_some((place, node.under_app.as_ref())));
        node.parents.iter().for_each(|(parent, evidence)| below[*parent].push((place, Some(evidence))));
    }
    let (mut lines, mut drawn) = (Vec::new(), BTreeSet::new());
    let mut stack = vec![(String::new(), None, tops.iter())];
    while let Some((indent, parent, branches)) = stack.last_mut() {
        let Some(&(place, evidence)) = branches.next() else {
            stack.pop();
            continue;
        };
        let node = &tree.nodes[place];
        let (fork, trunk) = if branches.len() == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        let name = name_under(&node.key, *parent);
        if (parent.is_some() && is_top(node)) || !drawn.insert(place) {
            let side = if drawn.contains(&place) { "above" } else { "below" };
            lines.push((Tone::Faint, one_line(&format!("{indent}{fork}{name}  (see {side})"))));
            continue;
        }
        lines.push((tone(node), one_line(&format!("{indent}{fork}{name}{}", remarks(node)))));
        let indent = format!("{indent}{trunk}");
        if let Some(Evidence::Rule(_)) = evidence {
            let trunk = if below[place].is_empty() { " " } else { "│" };
            lines.extend(evidence.map(|evidence| (Tone::Faint, one_line(&format!("{indent}{trunk} ↑ {evidence}")))));
        }
        stack.push((indent, Some(&node.key), below[place].iter()));
    }
    lines
}

/// The namespace is given only where it changes.
fn name_under(key: &ObjectKey, parent: Option<&ObjectKey>) -> String {
    match parent {
        Some(parent) if parent.namespace == key.namespace => format!("{} {}", key.kind, key.name),
        _ => key.to_string(),
    }
}

fn remarks(node: &TreeNode) -> String {
    let (sync, mark) = match &node.standing {
        Standing::FromGit { sync, requires_pruning } => {
            (Some(sync.clone()), requires_pruning.then(|| "[no longer in Git]".to_owned()))
        }
        Standing::Descendant => (None, None),
        Standing::LookAlike => (None, Some("[look-alike]".to_owned())),
        Standing::OtherApp(app) => (None, Some(format!("[from the app {app}]"))),
    };
    let health = node.health.as_ref().map(|health| match health.status {
        status if status >= Status::Degraded && !health.message.is_empty() => format!("{status}: {}", health.message),
        status => status.to_string(),
    });
    let data = node.data.then(|| "[DATA]".to_owned());
    [sync, health, mark, data].into_iter().flatten().fold(String::new(), |all, remark| all + "  " + &remark)
}

fn tone(node: &TreeNode) -> Tone {
    match (&node.standing, node.health.as_ref().map(|health| health.status)) {
        (_, Some(Status::Degraded | Status::Missing)) => Tone::Bad,
        (Standing::FromGit { sync, .. }, _) if sync == "Synced" => Tone::Good,
        (Standing::FromGit { .. } | Standing::LookAlike, _) => Tone::Warning,
        _ => Tone::Plain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(name: &str, from_git: bool, parents: &[usize]) -> TreeNode {
        let synced = Standing::FromGit { sync: "Synced".into(), requires_pruning: false };
        TreeNode {
            key: ObjectKey::new("", "Pod", "shop", name),
            version: "v1".into(),
            live: None,
            standing: if from_git { synced } else { Standing::Descendant },
            health: None,
            data: false,
            parents: parents.iter().map(|place| (*place, Evidence::OwnerReference)).collect(),
            under_app: None,
        }
    }

    #[test]
    fn shared_children_and_cycles_are_drawn_once() {
        let nodes = vec![node("a", true, &[2]), node("b", true, &[2]), node("c\n\x1b", false, &[0, 1])];
        let lines: Vec<String> = draw(&Tree { nodes }).into_iter().map(|(_, line)| line).collect();
        let expected = [
            "├─ Pod shop/a  Synced",
            "│  └─ Pod c \\u{1b}",
            "│     ├─ Pod a  (see above)",
            "│     └─ Pod b  (see below)",
            "└─ Pod shop/b  Synced",
            "   └─ Pod c \\u{1b}  (see above)",
        ];
        assert_eq!(lines, expected);
    }
}
