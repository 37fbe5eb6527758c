//! `wharf plan`: what a sync would do, found with reads and dry runs alone.

mod dissent;
mod local;
mod show;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Context, Result};
use futures::StreamExt;
use tokio::sync::OnceCell;
use wharf_argo::Application;
use wharf_controller::{Inspector, Proposal};
use wharf_view::plan::{self, AppPlan, Document, Listing, Outcome};

use crate::cluster_args::{HomeArgs, SourceArgs};
use crate::named_app;
use crate::output::{Format, Progress};

/// Each preview makes its own requests side by side.
const APPS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The app: NAME, or NAMESPACE/NAME for one outside the controller's namespace
    #[arg(required_unless_present = "all")]
    app: Option<String>,
    /// Every app
    #[arg(long, conflicts_with_all = ["app", "local"])]
    all: bool,
    /// A branch, tag, commit or chart version, in place of the app's own. For several sources, that of the first from
    /// Git, or one for each with commas between them
    #[arg(long, value_name = "REV")]
    revision: Option<String>,
    /// A working copy: the repository's root, or the app's folder in it
    #[arg(long, value_name = "DIR", conflicts_with = "revision")]
    local: Option<PathBuf>,
    /// Markdown is cut to fit a pull request's comment; JSON is never cut
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    home: HomeArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let document = investigate(&args).await?;
    if let (Some(_), [AppPlan { name, error: Some(error), .. }]) = (&args.app, &document.apps[..])
        && args.output == Format::Text
    {
        anyhow::bail!("cannot plan {name}: {error}");
    }
    show::report(&document, args.output).show(args.output, &document)?;
    Ok(match document.apps.iter().map(|app| app.outcome).max() {
        None | Some(Outcome::Unchanged) => ExitCode::SUCCESS,
        Some(Outcome::Changes | Outcome::Fails) => ExitCode::FAILURE,
        Some(Outcome::Error) => ExitCode::from(crate::ERROR),
    })
}

async fn investigate(args: &Args) -> Result<Document> {
    let progress = Progress;
    progress.note("Reading the cluster");
    let (api, namespace) = args.home.connect().await?;
    let inspector = Inspector::open(&args.source.tools(api.clone())?, &namespace).await;
    let inspector = inspector.with_context(|| format!("cannot read the apps and settings in {namespace}"))?;
    crate::named_app::ensure_installation(&api, &namespace, inspector.apps()).await?;
    let apps: Vec<&Application> = match &args.app {
        Some(name) => vec![named_app::find(&inspector, name)?],
        None => inspector.apps().iter().collect(),
    };
    let root = args.local.as_ref().zip(apps.first()).map(|(folder, app)| local::root(folder, &local::app_path(app)?));
    let root = root.transpose()?;
    let proposal = match (&root, &args.revision) {
        (Some(root), _) => Proposal::Folder(root),
        (_, Some(revision)) => Proposal::Revision(revision),
        _ => Proposal::Current,
    };

    // One for each cluster in which anything would be deleted, by its server.
    let listings: RefCell<BTreeMap<String, Rc<OnceCell<Listing>>>> = RefCell::default();
    let plan = async |(index, app): (usize, &Application)| {
        let count = if args.all { format!(" ({} of {})", index + 1, apps.len()) } else { String::new() };
        let name = inspector.name_of(app);
        progress.note(format!("Planning {name}{count}"));
        let preview = match inspector.preview(app, proposal).await {
            Ok(preview) => preview,
            Err(condition) => return AppPlan::failed(&name, condition.message),
        };
        let (deletions, mut forecast) = (plan::deletions(&preview.plan), Default::default());
        if !deletions.is_empty() {
            let take = || {
                progress.note("Listing the cluster, for what the deletes would take along");
                Listing::take(&preview.destination)
            };
            let listing = listings.borrow_mut().entry(preview.destination.cluster.server.clone()).or_default().clone();
            forecast = listing.get_or_init(take).await.forecast(&deletions).await;
        }
        let mut plan = plan::describe(app, &preview, forecast);
        plan.warnings.extend(inspector.surroundings().pause_of(app).map(|pause| pause.message));
        if matches!(proposal, Proposal::Current) {
            dissent::add(&mut plan, app, &preview.plan);
        }
        plan.conclude()
    };
    let plans = futures::stream::iter(apps.iter().copied().enumerate()).map(plan).buffer_unordered(APPS_AT_ONCE);
    let mut plans: Vec<AppPlan> = plans.collect().await;
    plans.sort_by(|a, b| a.name.cmp(&b.name));
    let unlisted = listings.take().values().filter_map(|listing| listing.get()).flat_map(Listing::unlisted).collect();
    Ok(Document { version: plan::VERSION, apps: plans, unlisted })
}
