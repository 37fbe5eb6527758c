//! What an installation is to be: the flags, over what was chosen before.

use serde_json::{Value, json};
use wharf_manifest::Object;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// On the Deployment: the release whose manifests these are.
pub const INSTALLED_VERSION: &str = "wharfinger.dev/version";
pub const CONTAINER: &str = "wharf";
pub const PORT: u16 = 8080;
pub const METRICS_PORT: u16 = 8082;
pub const ARTIFACT_PORT: u16 = 9090;

#[derive(Default, clap::Args)]
pub struct Flags {
    /// The image that you built from the Dockerfile [default: as before, or wharfinger:VERSION]
    #[arg(long, value_name = "NAME:TAG", value_parser = image)]
    image: Option<String>,
    /// How many processes share the apps [default: as before, or 1]
    #[arg(long, value_name = "COUNT")]
    replicas: Option<u16>,
    /// Serve plain HTTP, as behind a proxy that ends TLS [default: as before, or as Argo CD's server]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure: Option<bool>,
    /// Serve the artifacts of Flux's sources to Pods here and in flux-system [default: as before, or false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    artifacts: Option<bool>,
    /// Run beside Argo CD, and write only to the apps that `wharf takeover` has handed over. It lasts until --alone
    #[arg(long)]
    alongside: bool,
    /// Leave --alongside, and run every app. Argo CD's application controller must be stopped
    #[arg(long, conflicts_with = "alongside")]
    alone: bool,
}

fn image(text: &str) -> Result<String, &'static str> {
    let is_sound = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    is_sound.then(|| text.to_owned()).ok_or("give an image such as registry.example.com/wharfinger:1")
}

#[derive(Clone, Debug, PartialEq)]
pub struct Choices {
    pub namespace: String,
    pub image: String,
    pub replicas: u64,
    pub insecure: bool,
    pub artifacts: bool,
    pub alongside: bool,
    /// Flags of `serve` that somebody added to the Deployment.
    pub extra_args: Vec<String>,
    pub resources: Value,
    /// An apply replaces this map as a whole.
    pub node_selector: Value,
}

fn default_image(version: &str) -> String {
    format!("wharfinger:{version}")
}

impl Choices {
    pub fn new(namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            image: default_image(VERSION),
            replicas: 1,
            insecure: false,
            artifacts: false,
            alongside: false,
            extra_args: Vec::new(),
            resources: json!({"requests": {"cpu": "100m", "memory": "256Mi"}}),
            node_selector: json!({"kubernetes.io/os": "linux"}),
        }
    }

    /// Those that a live Deployment shows. A default image moves on to this release.
    pub fn of(deployment: &Object) -> Self {
        let fresh = Self::new(deployment.namespace());
        let pod = deployment.at(&["spec", "template", "spec"]);
        let containers = deployment.items(&["spec", "template", "spec", "containers"]);
        let container = containers.iter().find(|container| container["name"] == CONTAINER).unwrap_or(&Value::Null);
        let args: Vec<&str> = container["args"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let was_default = default_image(deployment.annotation(INSTALLED_VERSION).unwrap_or_default());
        let standard = Self { insecure: true, artifacts: true, alongside: true, ..fresh.clone() }.args();
        Self {
            image: container["image"].as_str().filter(|image| *image != was_default).map_or(fresh.image, str::to_owned),
            replicas: deployment.at(&["spec", "replicas"]).as_u64().unwrap_or(fresh.replicas),
            insecure: args.contains(&"--insecure"),
            artifacts: container["ports"].as_array().into_iter().flatten().any(|port| port["name"] == "artifacts"),
            alongside: args.contains(&"--alongside"),
            extra_args: args.iter().map(ToString::to_string).filter(|arg| !standard.contains(arg)).collect(),
            resources: container.get("resources").cloned().unwrap_or(fresh.resources),
            node_selector: pod.get("nodeSelector").cloned().unwrap_or(fresh.node_selector),
            namespace: fresh.namespace,
        }
    }

    pub fn with(self, flags: &Flags) -> Self {
        Self {
            image: flags.image.clone().unwrap_or(self.image),
            replicas: flags.replicas.map_or(self.replicas, u64::from),
            insecure: flags.insecure.unwrap_or(self.insecure),
            artifacts: flags.artifacts.unwrap_or(self.artifacts),
            alongside: flags.alongside || (self.alongside && !flags.alone),
            ..self
        }
    }

    pub fn has_default_image(&self) -> bool {
        self.image == default_image(VERSION)
    }

    /// The container's arguments.
    pub fn args(&self) -> Vec<String> {
        let mut args = vec![
            "serve".to_owned(),
            format!("--namespace={}", self.namespace),
            format!("--listen=0.0.0.0:{PORT}"),
            format!("--metrics-listen=0.0.0.0:{METRICS_PORT}"),
        ];
        args.extend(self.artifacts.then(|| format!("--artifact-listen=0.0.0.0:{ARTIFACT_PORT}")));
        args.extend(self.insecure.then(|| "--insecure".to_owned()));
        args.extend(self.alongside.then(|| "--alongside".to_owned()));
        // `serve` refuses a flag that is given twice, so one that was edited takes the place of ours.
        let is_edited = |flag: &str| self.extra_args.iter().any(|extra| extra.split('=').next() == Some(flag));
        args.retain(|ours| !ours.split_once('=').is_some_and(|(flag, _)| is_edited(flag)));
        args.extend(self.extra_args.iter().cloned());
        args
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::install::manifests::deployment;

    fn chosen() -> Choices {
        let extra_args = ["--listen=[::]:8080", "--plugins", "cue"].map(str::to_owned).to_vec();
        let resources = json!({"limits": {"memory": "1Gi"}});
        let image = "example.com/wharfinger:1".to_owned();
        Choices {
            image,
            replicas: 2,
            insecure: true,
            artifacts: true,
            alongside: true,
            extra_args,
            resources,
            node_selector: json!({"pool": "system"}),
            ..Choices::new("gitops")
        }
    }

    #[test]
    fn every_choice_lasts_until_a_flag_changes_it() {
        let again = |flags: Flags| Choices::of(&deployment(&chosen())).with(&flags);
        assert_eq!(again(Flags::default()), chosen());
        assert_eq!(again(Flags { alone: true, ..Flags::default() }), Choices { alongside: false, ..chosen() });
        assert_eq!(again(Flags { insecure: Some(false), ..Flags::default() }), Choices { insecure: false, ..chosen() });
        assert_eq!(chosen().args().iter().filter(|arg| arg.starts_with("--listen")).count(), 1);
    }

    #[test]
    fn only_a_default_image_moves_on_with_the_release() {
        let upgraded = |image: &str| {
            let mut old = deployment(&Choices { image: image.to_owned(), ..chosen() });
            old.set(&["metadata", "annotations", INSTALLED_VERSION], "0.0.1");
            Choices::of(&old).image
        };
        assert_eq!(upgraded("wharfinger:0.0.1"), default_image(VERSION));
        assert_eq!(upgraded("wharfinger:dev"), "wharfinger:dev");
    }
}
