//! Post-rendering: patches, images, common metadata and marks, all by the real kustomize.
//!
//! The helm program sends hooks through a post-renderer too, where Flux does not. So its plugin only hands the render to
//! us in one file, and waits for another.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use serde_json::{Map, Value, json};
use wharf_manifest::yaml;

use super::{DEADLINE, as_yaml};
use crate::child::Child;
use crate::confine::Access;
use crate::{Error, blocking};

pub(super) const FLAG: &str = "--post-renderer=wharfinger";
pub(super) const PLUGINS: &str = "plugins";
/// Where Helm notes each object's template while it is away.
pub(super) const FILE_NOTE: &str = "postrenderer.helm.sh/postrender-filename";

const PLUGIN: &str = "\
apiVersion: v1
type: postrenderer/v1
name: wharfinger
version: 1.0.0
runtime: subprocess
runtimeConfig: {platformCommand: [{command: sh, args: [relay.sh]}]}
";
/// It gives up in the end, in case we have died.
const RELAY: &str = "\
cat > rendered.part && mv rendered.part rendered || exit
tries=6000
until [ -e finished ] || [ $((tries -= 1)) = 0 ]; do sleep 0.05; done
cat finished
";
/// Kustomize drops an object that has this annotation. Unless the release asks for kustomize, it gets another name meanwhile.
const LOCAL: &str = "config.kubernetes.io/local-config";
const LOCAL_ASIDE: &str = "config.kubernetes.io/local-config-aside";
const POLL: Duration = Duration::from_millis(20);
const MAX_MIB: u64 = 64;
const TARGET_FIELDS: [&str; 7] =
    ["group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector"];

/// In the order in which they are applied. None touches a hook.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PostRender {
    pub kustomize: Vec<Kustomize>,
    /// For each object's own metadata, and not for its Pods'.
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The labels that name the release's owner.
    pub marks: BTreeMap<String, String>,
}

/// As a kustomization writes them, but with every patch inline.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Kustomize {
    pub patches: Vec<Value>,
    pub images: Vec<Value>,
}

pub(super) struct Parts {
    pub manifest: String,
    hooks: String,
}

pub(super) fn install_plugin(home: &Path) -> io::Result<()> {
    let folder = home.join(PLUGINS).join("wharfinger");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("plugin.yaml"), PLUGIN)?;
    fs::write(home.join("relay.sh"), RELAY)
}

/// Waits until Helm has rendered.
pub(super) async fn receive(home: &Path) -> Result<Parts, Error> {
    let file = home.join("rendered");
    loop {
        match tokio::fs::metadata(&file).await {
            Ok(found) if found.len() > MAX_MIB << 20 => {
                return Err(Error::TooLarge { what: "the rendered chart".to_owned(), mib: MAX_MIB });
            }
            Ok(_) => return blocking(move || Ok(split(&fs::read_to_string(file).map_err(Error::cache)?))).await,
            Err(_) => tokio::time::sleep(POLL).await,
        }
    }
}

pub(super) async fn hand_back(home: &Path, Parts { manifest, hooks }: &Parts) -> Result<(), Error> {
    let (part, text) = (home.join("finished.part"), format!("{manifest}{hooks}"));
    // Helm takes no output for a failure.
    tokio::fs::write(&part, if text.is_empty() { "# nothing\n" } else { &text }).await.map_err(Error::cache)?;
    tokio::fs::rename(part, home.join("finished")).await.map_err(Error::cache)
}

/// Helm has written the documents anew, so a line of dashes can only part two of them.
fn split(rendered: &str) -> Parts {
    const HOOK: &str = "helm.sh/hook";
    let mut parts = Parts { manifest: String::new(), hooks: String::new() };
    for document in rendered.strip_suffix('\n').unwrap_or(rendered).split("\n---\n").filter(|it| !it.trim().is_empty())
    {
        let is_hook = document.contains(HOOK)
            && yaml::parse(document).is_ok_and(|json| json["metadata"]["annotations"].get(HOOK).is_some());
        let part = if is_hook { &mut parts.hooks } else { &mut parts.manifest };
        part.extend(["---\n", document, "\n"]);
    }
    parts
}

impl PostRender {
    pub(super) async fn apply(&self, Parts { manifest, hooks }: Parts, home: &Path) -> Result<Parts, Error> {
        if manifest.is_empty() {
            return Ok(Parts { manifest, hooks });
        }
        let disguise = if self.kustomize.is_empty() { LOCAL_ASIDE } else { LOCAL };
        let manifest = manifest.replace(LOCAL, disguise);
        let (root, layers) = (home.join("post"), self.layers());
        let (folder, top) = (root.clone(), (layers.len() - 1).to_string());
        let write = move || {
            for (at, layer) in layers.iter().enumerate() {
                fs::create_dir_all(folder.join(at.to_string()))?;
                fs::write(folder.join(format!("{at}/kustomization.yaml")), as_yaml(layer))?;
            }
            fs::write(folder.join("0/manifest.yaml"), manifest)
        };
        blocking(move || write().map_err(Error::cache)).await?;
        let output = Child::new("kustomize build", &root)
            .args([top])
            .confined(Access::default())
            .run(DEADLINE)
            .await
            .map_err(innermost)?;
        Ok(Parts { manifest: String::from_utf8_lossy(&output).replace(disguise, LOCAL), hooks })
    }

    /// Kustomizations, each of which builds on the one before.
    fn layers(&self) -> Vec<Value> {
        let transformer = |kind: &str, field: &str, pairs: Value| {
            let place = json!([{"path": format!("metadata/{field}"), "create": true}]);
            let config = json!({"apiVersion": "builtin", "kind": kind, "metadata": {"name": field}, field: pairs, "fieldSpecs": place});
            String::from_utf8_lossy(&as_yaml(&config)).into_owned()
        };
        let labels: BTreeMap<_, _> = self.labels.iter().chain(&self.marks).collect();
        let last = json!({
            "sortOptions": {"order": "fifo"},
            "transformers": [
                transformer("LabelTransformer", "labels", json!(labels)),
                transformer("AnnotationsTransformer", "annotations", json!(self.annotations)),
            ],
        });
        let mut layers: Vec<Value> = self.kustomize.iter().map(Kustomize::layer).chain([last]).collect();
        for (at, layer) in layers.iter_mut().enumerate() {
            layer["resources"] =
                json!([at.checked_sub(1).map_or("manifest.yaml".to_owned(), |below| format!("../{below}"))]);
        }
        layers
    }
}

/// Kustomize reports a layer's failure inside one for each layer above it.
fn innermost(error: Error) -> Error {
    let Error::Program { command, detail } = error else { return error };
    let inner = detail.rsplit_once("recursed accumulation of path '").and_then(|(_, rest)| rest.split_once("': "));
    let Some((path, cause)) = inner else { return Error::Program { command, detail } };
    let cause = if cause.starts_with("trouble configuring builtin PatchTransformer") {
        "a patch or its target is not valid; write a strategic merge patch, or a JSON patch with a target"
    } else {
        cause
    };
    let number = path.rsplit('/').next().and_then(|it| it.parse::<u32>().ok()).unwrap_or_default().saturating_add(1);
    Error::Program { command, detail: format!("Error: in post-renderer {number}, {cause}") }
}

impl Kustomize {
    fn layer(&self) -> Value {
        let only = |value: &Value, fields: &[&str]| -> Value {
            let known = fields.iter().filter_map(|name| Some(((*name).to_owned(), value.get(name)?.as_str()?.into())));
            known.collect::<Map<_, _>>().into()
        };
        let patch = |given: &Value| {
            let mut patch = only(given, &["patch"]);
            if given["target"].is_object() {
                patch["target"] = only(&given["target"], &TARGET_FIELDS);
            }
            patch
        };
        let image = |given| only(given, &["name", "newName", "newTag", "digest"]);
        json!({
            "patches": self.patches.iter().map(patch).collect::<Value>(),
            "images": self.images.iter().map(image).collect::<Value>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_annotation_makes_a_hook() {
        let hook = "metadata:\n  annotations:\n    helm.sh/hook: test";
        let plain = "data:\n  a: |\n    ---\n    helm.sh/hook: test";
        let parts = split(&format!("{plain}\n---\n{hook}\n---\n{plain}\n"));
        assert_eq!((parts.manifest, parts.hooks), (format!("---\n{plain}\n").repeat(2), format!("---\n{hook}\n")));
    }

    #[test]
    fn a_patch_cannot_name_a_file() {
        let patches = vec![json!({"patch": "a", "path": "../b", "target": {"kind": "C", "name": null}})];
        let layer = Kustomize { patches, images: Vec::new() }.layer();
        assert_eq!(layer["patches"], json!([{"patch": "a", "target": {"kind": "C"}}]));
    }
}
