//! Renders a chart so that `lookup` works.
//!
//! Once Helm has a server, it also checks the rendered objects against it as an install would, and fails for kinds that
//! are not served yet and for objects that exist. So it is stopped before that, by a template that is not YAML, which
//! makes it print all templates as they came out. A second, trivial chart has Helm split and sort those as usual.

use std::path::Path;

use serde_json::{Value, json};
use tokio::fs;

use super::facade::Facade;
use super::{DEADLINE, Helm, arguments, within};
use crate::child::Child;
use crate::confine::Access;
use crate::{Error, Lookup};

const STOP: &str = "wharfinger-stop.yaml";
const SOURCE: &str = "\n---\n# Source: ";

impl Helm<'_> {
    pub async fn open_facade(&self, lookup: &Lookup) -> Result<Facade, Error> {
        let probe = "apis: {{ toJson .Capabilities.APIVersions }}\n\
            {{ with .Capabilities.KubeVersion }}version: {{ list .Version .Major .Minor | toJson }}{{ end }}";
        let output = self.run_own_chart(&[probe.to_owned()], &json!({})).await?;
        let text = String::from_utf8_lossy(&output);
        let field = |name: &str| {
            text.lines()
                .find_map(|line| serde_json::from_str::<Value>(line.strip_prefix(name)?).ok())
                .unwrap_or_default()
        };
        Facade::open(&field("apis: "), &field("version: "), lookup.clone()).await
    }

    /// Without the files in `crds/`, which Helm prints only if it gets to the end.
    pub async fn run_online(&self, facade: &Facade) -> Result<Vec<u8>, Error> {
        let stop = self.chart.join("templates").join(STOP);
        write(&stop, "stop: [").await?;
        let helm = self.command([&self.ports[..], &[facade.port]].concat()).args([
            "--dry-run=server",
            "--debug",
            "--include-crds=false",
        ]);
        let helm =
            helm.env("HELM_KUBEAPISERVER", facade.url()).env("HELM_BURST_LIMIT", "10000").env("HELM_QPS", "10000");
        let outcome = within(self.workshop.programs, facade.serve(helm.run_to_end(DEADLINE))).await;
        fs::remove_file(stop).await.map_err(Error::cache)?;
        facade.answers()?;
        let (output, failure) = outcome?;
        let text = format!("\n{}\n", String::from_utf8_lossy(&output).trim());
        let mut files: Vec<(&str, &str)> =
            text.split(SOURCE).skip(1).map(|file| file.split_once('\n').unwrap_or((file, ""))).collect();
        if files.extract_if(.., |(name, _)| name.ends_with(STOP)).count() == 0 {
            let detail = failure.unwrap_or_else(|| format!("the chart's .helmignore must not match templates/{STOP}"));
            return Err(Error::Program { command: "helm template", detail: facade.hide(&detail) });
        }
        files.sort_by_key(|(name, _)| *name);
        self.finish(&files).await
    }

    async fn finish(&self, files: &[(&str, &str)]) -> Result<Vec<u8>, Error> {
        let templates: Vec<String> = (0..files.len()).map(|at| format!("{{{{ index .Values.files {at} }}}}")).collect();
        let values = json!({"files": files.iter().map(|(_, text)| text).collect::<Vec<_>>()});
        let rename = |text: &str| {
            let mut pieces = text.split("wharfinger-own/templates/");
            let first = pieces.next().unwrap_or_default().to_owned();
            let named = |piece: &str| {
                let (number, rest) = piece.split_once(".yaml")?;
                Some(format!("{}{rest}", files.get(number.parse::<usize>().ok()?)?.0))
            };
            pieces.fold(first, |text, piece| text + &named(piece).unwrap_or_else(|| piece.to_owned()))
        };
        match self.run_own_chart(&templates, &values).await {
            Ok(output) => Ok(rename(&String::from_utf8_lossy(&output)).into_bytes()),
            Err(Error::Program { command, detail }) => Err(Error::Program { command, detail: rename(&detail) }),
            Err(error) => Err(error),
        }
    }

    async fn run_own_chart(&self, templates: &[String], values: &Value) -> Result<Vec<u8>, Error> {
        let scratch = self.workshop.area.scratch().await?;
        let (chart, values_file) = (scratch.path().join("chart"), scratch.path().join("values.json"));
        write(&chart.join("Chart.yaml"), "{apiVersion: v2, name: wharfinger-own, version: 1.0.0}").await?;
        write(&values_file, &values.to_string()).await?;
        for (at, template) in templates.iter().enumerate() {
            write(&chart.join(format!("templates/{at:06}.yaml")), template).await?;
        }
        let helm = Child::new("helm template", scratch.path()).args([&chart]).args(arguments(self.workshop.recipe)?);
        let helm = helm.args(["--values=values.json"]).confined(Access::default());
        within(self.workshop.programs, helm.run(DEADLINE)).await
    }
}

async fn write(file: &Path, text: &str) -> Result<(), Error> {
    fs::create_dir_all(file.parent().unwrap_or(file)).await.and(fs::write(file, text).await).map_err(Error::cache)
}
