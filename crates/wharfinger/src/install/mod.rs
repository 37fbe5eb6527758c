//! `wharf install`.

mod choices;
pub mod flux;
mod manifests;
mod site;
mod steps;
pub mod uninstall;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use wharf_cluster::{Api, Permit};
use wharf_engine::request::{Request, Validation, Verb};
use wharf_manifest::{INSTALL_MANAGER, Object};

use self::choices::{Choices, Flags, INSTALLED_VERSION, VERSION};
use self::manifests::{LABEL, NAME, Part};
use self::site::{Site, SiteArgs, helm_release};
use crate::cluster_args::DEFAULT_NAMESPACE;
use crate::output::{Format, Progress, Report, Tone, print, printable};

/// Longer than the 30 seconds that a Pod gets to stop.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    site: SiteArgs,
    #[command(flatten)]
    flags: Flags,
    /// Print the YAML, and write nothing. It works without a kubeconfig too
    #[arg(long)]
    dry_run: bool,
}

/// A part, and what the cluster has in its place.
struct Entry {
    part: Part,
    live: Option<Object>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let api = match args.site.cluster.connect().await {
        // For a cluster that is only out of reach, that YAML would lose its choices and overwrite Argo CD's definitions.
        Err(_) if args.dry_run && args.site.cluster.names_none() => return print_without_cluster(&args),
        connected => connected?,
    };
    let site = Site::read(&api, args.site.namespace.as_deref()).await?;
    let first = || Choices { insecure: site.is_insecure, ..Choices::new(&site.namespace) };
    let choices = site.deployment.as_ref().map_or_else(first, Choices::of).with(&args.flags);
    check(&site, &choices)?;

    let mut entries = Vec::new();
    for part in manifests::foundations(&site.namespace).into_iter().chain(manifests::parts(&choices)) {
        let live = api.get(&part.resource, part.body.namespace(), part.body.name()).await;
        entries.push(Entry { live: live.with_context(|| format!("cannot read {}", part.body.key()))?, part });
    }
    let (foreign, entries): (Vec<Entry>, Vec<Entry>) = entries.into_iter().partition(Entry::is_foreign);
    let mut notes = steps::notes(&choices, &site);
    notes.extend(foreign.iter().map(|it| format!("{} is not Wharfinger's, and stays as it is.", it.part.body.key())));
    if site.deployment.is_none() && site.argo_cds_controllers().next().is_none() {
        let advice = |home: &String| {
            format!("The Argo CD in {home} keeps its apps. To take them over, install with --namespace {home} instead.")
        };
        notes.extend(site::homes_of_argo_cd(&api).await.iter().map(advice));
    }
    if args.dry_run {
        return print_yaml(&notes, entries.iter().map(|entry| &entry.part.body));
    }

    if !choices.alongside && site.stopping_argo_cd().is_some() {
        await_argo_cds_end(&api, &site.namespace).await?;
    }
    let mut report = Report::default();
    write(&api, &entries, &mut report).await?;
    if !choices.artifacts && site.deployment.as_ref().is_some_and(|earlier| Choices::of(earlier).artifacts) {
        withdraw_artifacts(&api, &site.namespace, &mut report).await?;
    }
    let mode = if choices.alongside { "only the apps that are handed to it" } else { "every app" };
    report.paragraph(Tone::Good, format!("Wharfinger {VERSION} is installed in {}, to run {mode}.", site.namespace));
    notes.iter().for_each(|note| report.paragraph(Tone::Warning, note));
    steps::tell(&mut report, &choices, &site);
    steps::tell_of_flux(&mut report, &choices, &flux::controllers(&api).await.unwrap_or_default());
    report.show(Format::Text, &())?;
    Ok(ExitCode::SUCCESS)
}

fn print_without_cluster(args: &Args) -> Result<ExitCode> {
    let namespace = args.site.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE);
    let choices = Choices::new(namespace).with(&args.flags);
    let mut parts = manifests::foundations(namespace);
    let assumed = if choices.alongside {
        parts.retain(|part| part.body.key().is_definition() && part.body.text(&["spec", "group"]) != wharf_argo::GROUP);
        "Argo CD's namespace and definitions exist, so they are left out."
    } else {
        "there is no Argo CD, whose definitions it would overwrite. If there is, pass --alongside."
    };
    parts.extend(manifests::parts(&choices));
    let mut notes = vec![format!("No cluster was read, so no earlier choice is kept. This assumes that {assumed}")];
    notes.extend(steps::notes(&choices, &Site::default()));
    print_yaml(&notes, parts.iter().map(|part| &part.body))
}

/// The notes go to standard error as well, as the YAML mostly goes to a file.
fn print_yaml<'a>(notes: &[String], objects: impl IntoIterator<Item = &'a Object>) -> Result<ExitCode> {
    notes.iter().for_each(|note| eprintln!("note: {}", printable(note)));
    print(&manifests::to_yaml(notes, objects)?)?;
    Ok(ExitCode::SUCCESS)
}

fn check(site: &Site, choices: &Choices) -> Result<()> {
    if let Some(deployment) = &site.deployment {
        if let Some(release) = helm_release(deployment) {
            bail!("{} belongs to the Helm release {release}: use `helm upgrade`", deployment.key());
        }
        if deployment.annotation(INSTALLED_VERSION).is_none() {
            bail!(
                "{} was not made by `wharf install`, which cannot tell its choices: delete it first",
                deployment.key()
            );
        }
    }
    if let Some(rival) = site.running_argo_cd().filter(|_| !choices.alongside) {
        let stop = match site.app_that_deploys(rival) {
            Some(app) => format!("set its replicas to 0 in the Git of the app {}", app.name()),
            None => {
                let (kind, name) = (rival.kind().to_lowercase(), rival.name());
                format!("run `kubectl -n {} scale {kind}/{name} --replicas=0`", site.namespace)
            }
        };
        bail!(
            "Argo CD's application controller, {}, is running, and the two would fight over every app. Pass \
             --alongside to take over one app at a time, or first {stop}",
            rival.key()
        );
    }
    Ok(())
}

async fn await_argo_cds_end(api: &Api, namespace: &str) -> Result<()> {
    let (began, progress) = (Instant::now(), Progress);
    progress.note("Waiting for Argo CD's application controller to stop");
    loop {
        let site = Site::read(api, Some(namespace)).await?;
        match site.running_argo_cd().or(site.stopping_argo_cd()) {
            None => return Ok(()),
            Some(rival) if began.elapsed() > PATIENCE => {
                bail!("{} still has Pods: run this again when they are gone", rival.key())
            }
            Some(_) => tokio::time::sleep(POLL).await,
        }
    }
}

/// Everything is checked before anything is written.
async fn write(api: &Api, entries: &[Entry], report: &mut Report) -> Result<()> {
    let lacks_namespace = entries.iter().any(|entry| entry.part.body.key().is_namespace() && entry.live.is_none());
    let mut changes = Vec::new();
    for entry in entries {
        let mut answer = None;
        if !(lacks_namespace && entry.part.resource.namespaced) {
            let checked = api.dry_run(&entry.part.resource, &entry.request()).await;
            let key = entry.part.body.key();
            answer = Some(checked.with_context(|| format!("nothing was written, as {key} would be refused"))?);
        }
        changes.push(entry.live.as_ref().zip(answer).is_none_or(|(live, after)| substance(live) != substance(&after)));
    }
    for (entry, changes) in entries.iter().zip(changes) {
        let key = entry.part.body.key();
        if !changes {
            report.item(0, Tone::Faint, format!("{key} unchanged"));
            continue;
        }
        let written = api.write(&Permit::for_command(), &entry.part.resource, &entry.request()).await;
        written.with_context(|| format!("cannot write {key}; run this again once that is cured"))?;
        report.item(0, Tone::Good, format!("{key} {}", if entry.live.is_some() { "updated" } else { "created" }));
    }
    Ok(())
}

async fn withdraw_artifacts(api: &Api, namespace: &str, report: &mut Report) -> Result<()> {
    for Part { resource, body } in manifests::artifact_parts(namespace) {
        let live = api.get(&resource, namespace, body.name()).await?;
        if let Some(live) = live.filter(|live| live.label(LABEL) == Some(NAME)) {
            let deleted = api.delete_named(&Permit::for_command(), &resource, &live).await;
            deleted.with_context(|| format!("cannot delete {}; delete it yourself", live.key()))?;
            report.item(0, Tone::Good, format!("{} deleted", live.key()));
        }
    }
    Ok(())
}

fn substance(object: &Object) -> Object {
    let mut object = object.clone();
    for path in [&["status"][..], &["metadata", "managedFields"], &["metadata", "resourceVersion"]] {
        object.remove(path);
    }
    object
}

impl Entry {
    /// A definition or namespace that somebody else made.
    fn is_foreign(&self) -> bool {
        self.live.as_ref().is_some_and(|live| match live.key() {
            key if key.is_definition() => !crate::crds::is_ours(live),
            key => key.is_namespace() && live.label(LABEL) != Some(NAME),
        })
    }

    fn request(&self) -> Request {
        let mut body = self.part.body.clone();
        // The write then conflicts with a definition that somebody has made or replaced since we looked.
        if body.key().is_definition() {
            body.set(&["metadata", "resourceVersion"], self.live.as_ref().map_or("1", Object::resource_version));
        }
        Request {
            verb: Verb::Apply,
            body,
            manager: INSTALL_MANAGER,
            validation: Validation::Strict,
            confidential: false,
        }
    }
}
