//! `wharf plan`: what a sync would do, found with reads and dry runs alone.

mod dissent;
mod local;
mod planner;
mod removal;
mod set;
mod show;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use futures::StreamExt;
use serde::Serialize;
use wharf_argo::Application;
use wharf_controller::{Inspector, Proposal};
use wharf_view::FluxApp;
use wharf_view::plan::{self, AppPlan, Document, Outcome};

use self::planner::Planner;
use self::set::SetPlan;
use crate::cluster_args::{HomeArgs, SourceArgs};
use crate::named_app;
use crate::output::{Format, Progress};
use crate::sight::one_line;

/// Each preview makes its own requests side by side.
const APPS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The app: NAME, or NAMESPACE/NAME for one outside the controller's namespace. Flux's have their kind in front
    /// of NAME, as in flux-system/kustomization:apps. If there is no such app, the ApplicationSet of that name
    #[arg(required_unless_present_any = ["all", "set", "file"])]
    app: Option<String>,
    /// Every app
    #[arg(long, conflicts_with_all = ["app", "local"])]
    all: bool,
    /// An ApplicationSet: the apps that it would add, change and remove, and what would go with them
    #[arg(long, value_name = "NAME", conflicts_with_all = ["app", "all"])]
    set: Option<String>,
    /// The ApplicationSets in a file, in place of the stored ones. - is standard input
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["app", "all"])]
    file: Option<PathBuf>,
    /// A branch, tag, commit or chart version, in place of the app's own. For several sources, that of the first from
    /// Git, or one for each with commas between them. For a set, that of its git generator
    #[arg(long, value_name = "REV")]
    revision: Option<String>,
    /// A working copy: the repository's root, or the app's folder in it
    #[arg(long, value_name = "DIR", conflicts_with = "revision")]
    local: Option<PathBuf>,
    /// A forge's API that a proposed set may send its token to, though the stored set does not name it. Repeatable
    #[arg(long, value_name = "URL")]
    allow_forge: Vec<String>,
    /// Markdown is cut to fit a pull request's comment; JSON is never cut
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    home: HomeArgs,
    #[command(flatten)]
    source: SourceArgs,
}

/// Its JSON is a public format.
#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    document: Document,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sets: Vec<SetPlan>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let progress = Progress;
    progress.note("Reading the cluster");
    let (api, namespace) = args.home.connect().await?;
    let tools = args.source.tools(api.clone())?;
    let inspector = Inspector::open(&tools, &namespace).await;
    let inspector = inspector.with_context(|| format!("cannot read the apps and settings in {namespace}"))?;
    if inspector.flux_apps().is_empty() {
        named_app::ensure_installation(&api, &namespace, inspector.apps()).await?;
    }
    let planner = Planner::new(&inspector, progress);
    let sets = match (&args.file, &args.set, &args.app) {
        (Some(file), name, _) => set::in_file(file, name.as_deref(), &namespace)?,
        (_, Some(name), _) => vec![set::stored(&api, &namespace, name).await?],
        (_, _, Some(name)) if named_app::find_any(&inspector, name).is_err() => {
            set::stored(&api, &namespace, name).await.into_iter().collect()
        }
        _ => Vec::new(),
    };
    let (apps, sets) = if sets.is_empty() {
        (plan_apps(&args, &planner).await?, Vec::new())
    } else {
        Box::pin(set::plan_all(&args, &tools, &planner, &sets)).await?
    };
    let answer = Answer { document: Document { version: plan::VERSION, apps, unlisted: planner.finish() }, sets };
    let failure = match (&answer.sets[..], &answer.document.apps[..]) {
        ([only], _) => only.error.as_ref().map(|error| (&only.name, error)),
        ([], [only]) if args.app.is_some() => only.error.as_ref().map(|error| (&only.name, error)),
        _ => None,
    };
    if let Some((name, error)) = failure.filter(|_| args.output == Format::Text) {
        anyhow::bail!("cannot plan {name}: {error}");
    }
    show::report(&answer.document, &answer.sets, args.output).show(args.output, &answer)?;
    let outcomes = answer.document.apps.iter().map(|app| app.outcome).chain(answer.sets.iter().map(|set| set.outcome));
    Ok(match outcomes.max() {
        None | Some(Outcome::Unchanged) => ExitCode::SUCCESS,
        Some(Outcome::Changes | Outcome::Fails) => ExitCode::FAILURE,
        Some(Outcome::Error) => ExitCode::from(crate::ERROR),
    })
}

async fn plan_apps(args: &Args, planner: &Planner<'_>) -> Result<Vec<AppPlan>> {
    let inspector = planner.inspector;
    let apps: Vec<&Application> = match &args.app {
        Some(name) => vec![named_app::find_any(inspector, name)?],
        None => inspector.all_apps().collect(),
    };
    for problem in inspector.unlisted().iter().filter(|_| args.all) {
        writeln!(std::io::stderr(), "warning: {}", one_line(problem)).ok();
    }
    let root = args.local.as_ref().zip(apps.first()).map(|(folder, app)| local::root(folder, &local::app_path(app)?));
    let root = root.transpose()?;
    let proposal = args.proposal(root.as_deref());
    let plan = async |(index, app): (usize, &Application)| {
        let count = if args.all { format!(" ({} of {})", index + 1, apps.len()) } else { String::new() };
        let name = inspector.name_of(app);
        planner.progress.note(format!("Planning {name}{count}"));
        let preview = match inspector.preview(app, proposal).await {
            Ok(preview) => preview,
            Err(condition) => return AppPlan::failed(&name, condition.message),
        };
        let mut plan = planner.describe(app, &preview).await;
        if matches!(proposal, Proposal::Current) && FluxApp::of(app).is_none() {
            dissent::add(&mut plan, app, &preview.plan);
        }
        plan.conclude()
    };
    let plans = futures::stream::iter(apps.iter().copied().enumerate()).map(plan).buffer_unordered(APPS_AT_ONCE);
    let mut plans: Vec<AppPlan> = plans.collect().await;
    plans.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(plans)
}

impl Args {
    /// `root` is that of the working copy.
    fn proposal<'a>(&'a self, root: Option<&'a Path>) -> Proposal<'a> {
        match (root, &self.revision) {
            (Some(root), _) => Proposal::Folder(root),
            (_, Some(revision)) => Proposal::Revision(revision),
            _ => Proposal::Current,
        }
    }
}
