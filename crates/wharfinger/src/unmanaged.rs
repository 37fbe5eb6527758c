//! `wharf unmanaged`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::Serialize;
use wharf_engine::lineage::{Graph, Stray};
use wharf_manifest::ObjectKey;
use wharf_view::plan::words;

use crate::cluster_args::ObjectArgs;
use crate::output::{Report, Tone};
use crate::sight::{OutputArgs, Sight, one_line};

#[derive(clap::Args)]
pub struct Args {
    /// Also show what Kubernetes and Wharfinger make for themselves
    #[arg(long)]
    all: bool,
    /// Only objects in this namespace [default: all namespaces, and cluster-scoped objects]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,
    /// A registered cluster, by its name or server [default: the controller's own]
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    home: ObjectArgs,
}

#[derive(Serialize)]
struct Document {
    objects: Vec<Row>,
    hidden: usize,
    problems: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    #[serde(flatten)]
    key: ObjectKey,
    manager: String,
    created: Option<Timestamp>,
    descendants: usize,
    data: bool,
    built_in: bool,
    looks_like: Option<String>,
    left_behind_by: Option<String>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (api, home) = args.home.connect().await?;
    let Sight { map, problems, .. } = Sight::of_cluster(api, &home, args.cluster.as_deref()).await?;
    // A misspelt namespace must not pass for a tidy one.
    if let Some(key) = args.namespace.as_ref().map(|name| ObjectKey::new("", "Namespace", "", name))
        && map.shows(&key.group_kind())
        && map.graph.find(&key).is_none()
    {
        bail!("there is no namespace {}. Check --namespace and --context", key.name);
    }
    let rows = map.strays().into_iter().map(|stray| row(&map.graph, stray));
    let rows = rows.filter(|row| args.namespace.as_ref().is_none_or(|name| *name == row.key.namespace));
    let (objects, hidden): (Vec<Row>, Vec<Row>) = rows.partition(|row| args.all || !row.built_in || row.data);
    let document = Document { objects, hidden: hidden.len(), problems };
    args.output.show(&report(&document, Timestamp::now()), &document)?;
    Ok(ExitCode::SUCCESS)
}

fn row(graph: &Graph, stray: Stray) -> Row {
    let (node, Stray { descendants, data, looks_like, left_behind_by, .. }) = (graph.node(stray.id), stray);
    let (key, manager) = (node.key.clone(), node.manager.clone());
    Row { key, manager, created: node.created, descendants, data, built_in: node.built_in, looks_like, left_behind_by }
}

fn report(document: &Document, now: Timestamp) -> Report {
    let mut report = Report::default();
    let header = ["NAMESPACE", "KIND", "NAME", "MANAGER", "AGE", "DESCENDANTS", "NOTES"].map(str::to_owned);
    let lines =
        aligned(&[header].into_iter().chain(document.objects.iter().map(|row| cells(row, now))).collect::<Vec<_>>());
    match &lines[..] {
        [header, rows @ ..] if !rows.is_empty() => {
            report.heading(1, header);
            for (line, row) in rows.iter().zip(&document.objects) {
                let stands_out = row.left_behind_by.is_some() || row.looks_like.is_some();
                report.paragraph(if stands_out { Tone::Warning } else { Tone::Plain }, line);
            }
        }
        _ if !document.problems.is_empty() => {
            report.paragraph(Tone::Warning, "Nothing unmanaged was found, but see the warnings.");
        }
        _ => report.paragraph(Tone::Good, "Nothing unmanaged was found."),
    }
    let left = document.objects.iter().filter(|row| row.left_behind_by.is_some()).count();
    if !document.objects.is_empty() && left + document.hidden > 0 {
        report.paragraph(Tone::Plain, "");
    }
    if left > 0 {
        let warning = format!(
            "Left behind with data: {}. Look at `wharf why KIND/NAME` before deleting.",
            words::count(left, "object")
        );
        report.paragraph(Tone::Warning, warning);
    }
    if document.hidden > 0 {
        let hidden = words::count(document.hidden, "object");
        report
            .paragraph(Tone::Faint, format!("Hidden: {hidden} that Kubernetes or Wharfinger made for itself (--all)."));
    }
    report
}

fn cells(row: &Row, now: Timestamp) -> [String; 7] {
    let notes = [
        row.data.then(|| "[DATA]".to_owned()),
        row.left_behind_by.as_ref().map(|parent| format!("left behind by {parent}")),
        row.looks_like.as_ref().map(|app| format!("[look-alike] has the mark of the app {app}")),
    ];
    let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let age = row.created.map(|created| age(now.duration_since(created).as_secs())).unwrap_or_default();
    let cell = |text: &str| if text.is_empty() { "-".to_owned() } else { one_line(text) };
    let (key, descendants) = (&row.key, row.descendants.to_string());
    [
        cell(&key.namespace),
        cell(&key.kind),
        cell(&key.name),
        cell(&row.manager),
        cell(&age),
        descendants,
        one_line(&notes),
    ]
}

fn aligned<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default());
    let line = |row: &[String; N]| {
        let padded =
            row.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count()));
        padded.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// In the largest unit of which there are two.
fn age(seconds: i64) -> String {
    let units = [(365 * 86_400, 'y'), (86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", seconds.max(0) / size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_are_short_and_never_negative() {
        assert_eq!([-5, 119, 120, 7200, 200_000, 70_000_000].map(age), ["0s", "119s", "2m", "2h", "2d", "2y"]);
    }

    #[test]
    fn columns_line_up() {
        let rows = [["é", "b"], ["long", ""]].map(|row| row.map(str::to_owned));
        assert_eq!(aligned(&rows), ["é     b", "long"]);
    }
}
