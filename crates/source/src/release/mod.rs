//! Real Helm releases, made by the real helm.
//!
//! Helm is confined to a folder of its own and to the port of the server that it is given. It reads the values from a
//! pipe and the server's address, which is a secret, from its environment.

mod complaint;
mod options;
mod package;
mod post;
mod stored;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::Semaphore;
use wharf_manifest::Object;

use self::options::Action;
pub use self::options::{Cascade, Filter, Options, Wait};
pub use self::package::metadata;
pub use self::post::{Kustomize, PostRender};
pub use self::stored::{Hook, Release};
use crate::child::Child;
use crate::confine::Access;
use crate::{Error, Secrets, Sources, blocking};

const PACKAGE: &str = "./chart.tgz";
/// For work that waits for nothing in the cluster.
const DEADLINE: Duration = Duration::from_secs(90);

/// Each helm takes some tens of MiB for as long as it waits.
static RUNNING: Semaphore = Semaphore::const_new(16);

/// One release, and the way to its cluster. Dropping a future ends its helm, which may leave the release pending.
#[derive(Clone)]
pub struct Helm {
    pub sources: Sources,
    pub name: String,
    pub namespace: String,
    /// An address on loopback, such as `http://127.0.0.1:1234/secret`.
    pub server: String,
    /// What no error may show.
    pub secrets: Secrets,
}

/// What a revision is made from.
#[derive(Clone, Default)]
pub struct Chart {
    /// As `helm package` makes it.
    pub archive: Arc<[u8]>,
    /// In place of the chart's own.
    pub version: Option<String>,
    pub values: Value,
    pub post: PostRender,
}

impl Helm {
    /// Like all actions, it leaves the chart's `crds/` to the caller.
    pub fn install<'a>(&'a self, chart: &'a Chart, options: &'a Options) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move { self.release(Action::Install, chart, options, false).await.map(drop) })
    }

    pub fn upgrade<'a>(&'a self, chart: &'a Chart, options: &'a Options) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move { self.release(Action::Upgrade, chart, options, false).await.map(drop) })
    }

    pub fn rollback<'a>(&'a self, version: u64, options: &'a Options) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(self.act(Action::Rollback, Some(version), options))
    }

    pub fn uninstall<'a>(&'a self, options: &'a Options) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(self.act(Action::Uninstall, None, options))
    }

    pub fn test<'a>(&'a self, options: &'a Options) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(self.act(Action::Test, None, options))
    }

    /// What [`Release::objects`] would give after an install or an upgrade. Nothing is written, and nothing is checked
    /// against the cluster.
    pub fn render<'a>(
        &'a self,
        chart: &'a Chart,
        options: &'a Options,
        is_upgrade: bool,
    ) -> BoxFuture<'a, Result<Vec<Object>, Error>> {
        Box::pin(async move {
            let action = if is_upgrade { Action::Upgrade } else { Action::Install };
            let manifest = self.release(action, chart, options, true).await?;
            let (name, namespace) = (self.name.clone(), self.namespace.clone());
            let objects = blocking(move || stored::objects_of(&manifest, &name, &namespace)).await;
            objects.map_err(|error| self.explain(error, Path::new(PACKAGE), false))
        })
    }

    /// The definitions in `crds/` of the chart and of the subcharts that its values enable, with the marks.
    pub fn definitions<'a>(&'a self, chart: &'a Chart) -> BoxFuture<'a, Result<Vec<Object>, Error>> {
        Box::pin(async move {
            let archive = Arc::clone(&chart.archive);
            let Some(bare) = blocking(move || package::only_definitions(&archive)).await? else {
                return Ok(Vec::new());
            };
            let _turn = RUNNING.acquire().await;
            let scratch = self.sources.area().scratch().await?;
            let home = scratch.path();
            tokio::fs::write(home.join(PACKAGE), bare).await.map_err(Error::cache)?;
            // The server is there for the chart's `kubeVersion`.
            let flags =
                ["--include-crds", "--dry-run=server", "--take-ownership", "--skip-schema-validation", "--values=-"];
            let helm = self.command("helm template", home, flags.map(str::to_owned).into())?.args([PACKAGE]);
            let output = helm.input(as_yaml(&chart.values)).run(DEADLINE).await;
            let output = output.map_err(|error| self.explain(error, home, false))?;
            let mut objects = blocking(move || stored::read(&output, "the chart's crds/")).await?;
            objects.retain(|object| object.key().is_definition());
            for object in &mut objects {
                chart
                    .post
                    .marks
                    .iter()
                    .for_each(|(key, value)| object.set(&["metadata", "labels", key], value.as_str()));
            }
            Ok(objects)
        })
    }

    async fn act(&self, action: Action, version: Option<u64>, options: &Options) -> Result<(), Error> {
        let _turn = RUNNING.acquire().await;
        let scratch = self.sources.area().scratch().await?;
        let helm = self.command(action.command(), scratch.path(), options.flags(action))?;
        let outcome = helm.args(version.map(|it| it.to_string())).run(options.deadline()).await;
        outcome.map(drop).map_err(|error| self.explain(error, scratch.path(), true))
    }

    /// Returns the manifest. A dry run is stopped as soon as that is known.
    async fn release(&self, action: Action, chart: &Chart, options: &Options, is_dry: bool) -> Result<String, Error> {
        let _turn = RUNNING.acquire().await;
        let scratch = self.sources.area().scratch().await?;
        let home = scratch.path();
        let (archive, version, folder) = (Arc::clone(&chart.archive), chart.version.clone(), home.to_owned());
        let prepare = move || {
            let renamed = version.map(|version| package::with_version(&archive, &version)).transpose()?;
            std::fs::write(folder.join(PACKAGE), renamed.as_deref().unwrap_or(&archive)).map_err(Error::cache)?;
            post::install_plugin(&folder).map_err(Error::cache)
        };
        blocking(prepare).await?;

        let mut flags = options.flags(action);
        flags.extend(["--values=-", "--skip-crds", "--hide-notes", post::FLAG].map(str::to_owned));
        flags.extend(is_dry.then(|| "--dry-run=server".to_owned()));
        let helm = self.command(action.command(), home, flags)?.args([PACKAGE]).input(as_yaml(&chart.values));
        let mut helm = Box::pin(helm.run(if is_dry { DEADLINE } else { options.deadline() }));
        let rendered = tokio::select! {
            rendered = post::receive(home) => rendered?,
            outcome = &mut helm => {
                let early = Error::Program { command: action.command(), detail: "it rendered nothing".to_owned() };
                return Err(self.explain(outcome.err().unwrap_or(early), home, false));
            }
        };
        let finished = chart.post.apply(rendered, home).await.map_err(|error| self.explain(error, home, false))?;
        if !is_dry {
            post::hand_back(home, &finished).await?;
            helm.await.map_err(|error| self.explain(error, home, true))?;
        }
        Ok(finished.manifest)
    }

    /// Ends with the release's name, after which no argument can pass for a flag.
    fn command(&self, command: &'static str, home: &Path, flags: Vec<String>) -> Result<Child, Error> {
        if self.name.is_empty() || !self.name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.')) {
            return Err(Error::ReleaseName(self.name.clone()));
        }
        let port = self.server.split('/').nth(2).and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
        let helm =
            Child::new(command, home).args(flags).args([&format!("--namespace={}", self.namespace), "--", &self.name]);
        let helm = helm.env("HELM_KUBEAPISERVER", &self.server).env("HELM_PLUGINS", home.join(post::PLUGINS));
        // The server's own queue sets the pace.
        let helm = helm.env("HELM_BURST_LIMIT", "10000").env("HELM_QPS", "10000");
        Ok(helm.confined(Access { ports: port.into_iter().collect(), ..Access::default() }))
    }

    /// `is_rendered` says that the templates are behind it.
    fn explain(&self, error: Error, home: &Path, is_rendered: bool) -> Error {
        let Error::Program { command, detail } = error else { return error };
        let detail = self.secrets.scrub(&detail.replace(&self.server, ""));
        Error::Program { command, detail: complaint::fit_to_show(&detail, &home.to_string_lossy(), is_rendered) }
    }
}

/// JSON is YAML, but for some characters that YAML forbids or takes for line breaks. They can only stand in strings.
fn as_yaml(value: &Value) -> Vec<u8> {
    let text = if value.is_null() { "{}".to_owned() } else { value.to_string() };
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                escaped += &format!("\\u{:04x}", u32::from(character));
            }
            _ => escaped.push(character),
        }
    }
    escaped.into_bytes()
}
