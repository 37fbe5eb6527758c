//! `wharf takeover`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use wharf_argo::Application;
use wharf_argo::handover::{TAKEN, busy, is_taken, patch_to_take};
use wharf_argo::status::why_held;
use wharf_cluster::{Api, Lease, Query};
use wharf_controller::{Inspector, Preview, Proposal};
use wharf_engine::guard::{Purpose, list};
use wharf_engine::plan::{Action, Item};
use wharf_view::plan::words;

use crate::cluster_args::{HomeArgs, SourceArgs};
use crate::output::{Format, Progress, Report, Tone, print};
use crate::{handover, named_app};

#[derive(clap::Args)]
pub struct Args {
    /// The apps to take over: NAME, or NAMESPACE/NAME for one outside the controller's namespace
    #[arg(value_name = "APP", required_unless_present = "selector", conflicts_with = "selector")]
    apps: Vec<String>,
    /// Take over the apps with these labels, as in team=shop
    #[arg(short = 'l', long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Show what would change, and hand nothing over
    #[arg(long)]
    dry_run: bool,
    /// Do not ask. Without a terminal, nothing is asked anyway
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    home: HomeArgs,
    #[command(flatten)]
    source: SourceArgs,
}

enum Verdict {
    Done,
    Refused(String),
    Ready(Box<Preview>),
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let (api, namespace) = args.home.connect().await?;
    let inspector = Inspector::open(&args.source.tools(api.clone())?, &namespace).await?;
    let (mut report, mut ready, mut refused) = (Report::default(), Vec::new(), 0);
    for app in chosen(&args, &api, &inspector, &namespace).await? {
        report.heading(1, inspector.name_of(app));
        match judge(&api, &inspector, app).await? {
            Verdict::Done => report.item(0, Tone::Good, "Taken over already."),
            Verdict::Refused(reason) => {
                report.item(0, Tone::Bad, format!("Refused: {reason}."));
                refused += 1;
            }
            Verdict::Ready(preview) => {
                summarize(&mut report, app, &preview, &inspector);
                ready.push(app);
            }
        }
    }
    if Lease::holder_in(&api, &namespace).await?.is_none() {
        let warning = "an app that is taken over is synced by nobody until you start `wharf serve --alongside`";
        report.paragraph(Tone::Warning, format!("No Wharfinger controller is running in {namespace}: {warning}."));
    }
    report.show(Format::Text, &())?;

    let count = words::count(ready.len(), "app");
    if args.dry_run {
        print(&format!("\nThis was a dry run: {count} would be taken over.\n"))?;
    } else if !ready.is_empty() {
        if !args.yes && !crate::output::agrees(&format!("Take over {count}?"))? {
            print("Nothing was taken over.\n")?;
            return Ok(ExitCode::FAILURE);
        }
        print("\n")?;
        for app in ready {
            take(&api, app).await?;
            print(&format!(
                "{0} is Wharfinger's now, and Argo CD skips it. To undo: wharf handback {0}\n",
                inspector.name_of(app)
            ))?;
        }
    }
    Ok(ExitCode::from(u8::from(refused > 0)))
}

async fn chosen<'a>(args: &Args, api: &Api, inspector: &'a Inspector, namespace: &str) -> Result<Vec<&'a Application>> {
    let mut names: Vec<String> = args.apps.iter().map(|name| named_app::normalized(namespace, name)).collect();
    if let Some(selector) = &args.selector {
        let matching =
            named_app::all(api, namespace, Query { labels: selector.clone(), ..Query::metadata("") }).await?;
        if matching.is_empty() {
            bail!(
                "no app in {namespace} matches {selector}: see `kubectl get applications -n {namespace} --show-labels`"
            );
        }
        names.extend(matching.iter().map(|app| inspector.name_of(app)));
    }
    names.sort();
    names.dedup();
    names.iter().map(|name| named_app::find(inspector, name)).collect()
}

async fn judge(api: &Api, inspector: &Inspector, app: &Application) -> Result<Verdict> {
    if is_taken(app) {
        return Ok(Verdict::Done);
    }
    if let Some(reason) = busy(app).map(str::to_owned).or(handover::reversion(api, inspector, app, &TAKEN).await?) {
        return Ok(Verdict::Refused(reason));
    }
    let progress = Progress;
    progress.note(format!("Comparing {} with Git", inspector.name_of(app)));
    Ok(match inspector.preview(app, Proposal::Current).await {
        Ok(preview) => obstacle(&preview).map_or_else(|| Verdict::Ready(Box::new(preview)), Verdict::Refused),
        Err(refusal) => Verdict::Refused(refusal.message),
    })
}

/// Why the app could not be synced once it is ours.
fn obstacle(preview: &Preview) -> Option<String> {
    let (key, reason) = preview.failures.first()?;
    Some(format!("its sync would fail on {key}: {reason}. Correct that first; `wharf plan {}` shows all", preview.name))
}

fn summarize(report: &mut Report, app: &Application, preview: &Preview, inspector: &Inspector) {
    let items = &preview.plan.items;
    let mut changes = 0;
    for (verb, tone) in [
        ("create", Tone::Good),
        ("change", Tone::Warning),
        ("recreate", Tone::Bad),
        ("prune", Tone::Bad),
        ("hold", Tone::Warning),
        ("leave to another app", Tone::Warning),
        ("look again at", Tone::Warning),
    ] {
        let keys: Vec<_> = items.iter().filter(|item| verb_for(item) == Some(verb)).map(|item| &item.key).collect();
        changes += keys.len();
        if !keys.is_empty() {
            report.item(0, tone, format!("A sync would {verb} {}", list(keys)));
        }
    }
    let unchanged = words::count(items.len() - changes, "object");
    if changes == 0 {
        report.item(0, Tone::Good, format!("Nothing would change in its {unchanged}."));
    } else {
        let when = match app.automated() {
            _ if inspector.surroundings().pause_of(app).is_some() => "is paused, so all this waits",
            Some(policy) if policy.prune => "syncs and prunes by itself, so this may happen at once",
            Some(_) => "syncs by itself, so all but prunes may happen at once",
            None => "is synced by hand, so all this waits for that",
        };
        report.item(0, Tone::Plain, format!("The app {when}."));
        report.item(0, Tone::Faint, format!("{unchanged} unchanged. For the diff: wharf plan {}", preview.name));
    }
    for reason in items.iter().filter(|item| item.is_rival()).filter_map(|item| why_held("", item, Purpose::Prune)) {
        report.item(0, Tone::Warning, format!("Note: {reason}"));
    }
    let is_at_home = preview.destination.cluster.is_own();
    let is_child = |other: &&Application| is_at_home && items.iter().any(|item| item.key == other.object.key());
    let children = inspector
        .apps()
        .iter()
        .filter(is_child)
        .filter(|child| child.object.uid() != app.object.uid() && !is_taken(child));
    let children = list(children.map(|child| inspector.name_of(child)));
    if !children.is_empty() {
        report.item(0, Tone::Plain, format!("The apps that it declares do not move with it: {children}"));
    }
    for condition in preview.declared.conditions.iter().chain(&inspector.surroundings().conditions_for(app)) {
        report.item(0, Tone::Warning, format!("Note: {condition}"));
    }
}

fn verb_for(item: &Item) -> Option<&'static str> {
    Some(match &item.action {
        Action::Nothing | Action::Vanishing => return None,
        Action::Write(_) | Action::Refused(_) | Action::Unserved if item.live.is_none() => "create",
        Action::Write(_) | Action::Refused(_) | Action::Unserved => "change",
        Action::Delete if item.is_declared() => "recreate",
        Action::Delete => "prune",
        Action::Held(_) => "hold",
        Action::Shared(_) => "leave to another app",
        Action::Unknown(_) => "look again at",
    })
}

async fn take(api: &Api, app: &Application) -> Result<()> {
    handover::patch(api, app, |live| {
        handover::ensure_same_spec(app, live)?;
        match busy(live) {
            _ if is_taken(live) => Ok(None),
            Some(reason) => bail!("{} was not taken over: {reason}, and run the command again", live.name()),
            None => Ok(Some(patch_to_take(live))),
        }
    })
    .await
}
