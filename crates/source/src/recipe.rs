//! What to render, and what comes of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;
use wharf_manifest::yaml::MAX_OBJECTS;
use wharf_manifest::{Object, ObjectKey};

use crate::{Error, Looked, Pinned, Secrets};

/// Of objects in memory. Each file has a budget of its own, but an app may have any number of files.
const MAX_RENDER_MIB: usize = 512;

/// How to turn a folder of a repository into objects. Each tool reads only its own part.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Recipe {
    /// The folder, from the repository's root. Empty is the root itself.
    pub path: String,
    /// `None` picks the tool by the files in the folder.
    pub tool: Option<Tool>,
    /// The tools that are switched off. Their folders are read as plain directories.
    pub disabled: Vec<Tool>,
    pub directory: Directory,
    pub jsonnet: Jsonnet,
    pub release: Release,
    pub helm: Helm,
    pub kustomize: Kustomize,
    pub plugin: crate::Plugin,
    /// With one, the folder is rendered as by a Flux Kustomization, and no other field but `path` counts.
    pub flux: Option<crate::Overlay>,
    /// What opens SOPS-encrypted files: each is the text of a file of age identities.
    pub age_keys: Vec<Confidential<String>>,
    /// The revision was written into one of the options, so another revision has another recipe.
    pub names_revision: bool,
}

impl Recipe {
    /// Whether the cluster's version and APIs can change what this tool renders.
    pub fn uses_capabilities(&self, tool: Tool) -> bool {
        matches!(tool, Tool::Helm | Tool::Plugin)
            || (tool == Tool::Kustomize && self.kustomize.build_options.contains("--enable-helm"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Directory,
    Kustomize,
    Helm,
    Plugin,
}

/// A value that `Debug` does not show.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Confidential<T>(pub T);

impl<T> fmt::Debug for Confidential<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

/// Which files of a plain directory are read. Each glob is matched against the path from that directory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Directory {
    pub recurse: bool,
    /// Empty includes everything.
    pub include: String,
    /// Wins over `include`.
    pub exclude: String,
}

/// How the `.jsonnet` files of a plain directory are evaluated.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Jsonnet {
    /// Passes over those files.
    pub disabled: bool,
    pub external: Vec<Variable>,
    pub top_level: Vec<Variable>,
    /// Folders to import from, from the repository's root. The last is searched first.
    pub libraries: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variable {
    pub name: String,
    pub value: String,
    pub is_code: bool,
}

/// What a chart is told about the release and the cluster. An empty field keeps Helm's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub kube_version: String,
    pub api_versions: Vec<String>,
}

/// A chart's values, in rising precedence, and Helm's switches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Helm {
    /// Paths may be globs.
    pub value_files: Vec<Location>,
    pub secret_values: Vec<SecretValues>,
    /// YAML.
    pub values: String,
    pub parameters: Vec<Parameter>,
    /// Each parameter's name, and the file that holds its value.
    pub file_parameters: Vec<(String, Location)>,
    pub ignore_missing_value_files: bool,
    /// Lets a chart repository's login go to the other hosts that its index names.
    pub pass_credentials: bool,
    pub skip_crds: bool,
    pub skip_tests: bool,
    pub skip_schema_validation: bool,
}

impl Helm {
    /// The names of the other sources that files are read from.
    pub fn refs(&self) -> impl Iterator<Item = &str> {
        let files = self.value_files.iter().chain(self.file_parameters.iter().map(|(_, file)| file));
        files.filter_map(|file| if let Location::Ref { name, .. } = file { Some(name.as_str()) } else { None })
    }
}

/// Where a file of values is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// From the chart's folder or, after a `/`, from the repository's root.
    Path(String),
    /// `path` from the root of the source called `name`. If there is no such source, `otherwise` as a [`Self::Path`].
    Ref {
        name: String,
        path: String,
        otherwise: String,
    },
    Url(Confidential<String>),
}

/// A layer of values that must never be shown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SecretValues {
    /// What an error calls it, such as `the key values.yaml of the Secret shop`.
    pub name: String,
    pub yaml: Confidential<Vec<u8>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub name: String,
    pub value: String,
    pub force_string: bool,
}

/// Changes to a kustomization, and how to build it. An empty field changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kustomize {
    pub name_prefix: String,
    pub name_suffix: String,
    pub namespace: String,
    /// As `kustomize edit set image` takes them.
    pub images: Vec<String>,
    pub replicas: Vec<(String, i64)>,
    pub labels: BTreeMap<String, String>,
    pub force_labels: bool,
    pub labels_without_selector: bool,
    pub labels_include_templates: bool,
    pub annotations: BTreeMap<String, String>,
    pub force_annotations: bool,
    /// Items for the kustomization's `patches`.
    pub patches: Vec<Value>,
    pub components: Vec<String>,
    pub ignore_missing_components: bool,
    /// The path of another build of kustomize. Only an administrator may choose it.
    pub program: String,
    /// Flags for `kustomize build`. Only an administrator may choose them.
    pub build_options: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    pub tool: Tool,
    pub documents: Vec<Document>,
    /// What went in from secret values and encrypted files, and must be masked wherever the documents are shown.
    pub secrets: Secrets,
    /// What a chart looked up.
    pub looked: Vec<Looked>,
    pub generated: Generated,
}

/// JSON pointers to the fields that every render invents anew, for each object as it is rendered.
pub type Generated = BTreeMap<ObjectKey, BTreeSet<String>>;

/// A revision as a file names it, and what it stood for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Followed {
    pub revision: String,
    pub pinned: Pinned,
}

impl Rendered {
    pub fn new(tool: Tool, documents: Vec<Document>) -> Self {
        Self { tool, documents, secrets: Secrets::default(), looked: Vec::new(), generated: Generated::new() }
    }

    /// Adds a later source's, which wins where both have an object.
    pub fn append(&mut self, other: &Self) -> Result<(), Error> {
        Size::default().add(&self.documents)?.add(&other.documents)?;
        other.documents.iter().for_each(|document| drop(self.generated.remove(&document.object.key())));
        self.generated.extend(other.generated.clone());
        self.documents.extend_from_slice(&other.documents);
        self.secrets.extend(&other.secrets);
        self.looked.extend_from_slice(&other.looked);
        Ok(())
    }
}

/// How much an app has declared so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    objects: usize,
    bytes: usize,
}

impl Size {
    pub fn add(self, documents: &[Document]) -> Result<Self, Error> {
        Self { objects: self.objects + documents.len(), ..self }.add_bytes(weight(documents))
    }

    pub fn add_bytes(self, bytes: usize) -> Result<Self, Error> {
        match self.bytes + bytes {
            _ if self.objects > MAX_OBJECTS => Err(Error::TooManyObjects),
            bytes if bytes > MAX_RENDER_MIB << 20 => {
                Err(Error::TooLarge { what: "what the app declares".to_owned(), mib: MAX_RENDER_MIB as u64 })
            }
            bytes => Ok(Self { bytes, ..self }),
        }
    }
}

/// About how many bytes of memory these documents take.
fn weight(documents: &[Document]) -> usize {
    documents.iter().map(|document| document.file.len() + json_weight(document.object.json())).sum()
}

fn json_weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(json_weight).sum(),
            // A B-tree takes room for eleven entries at a time.
            Value::Object(map) => {
                map.len().div_ceil(11) * 640 + map.iter().map(|(key, it)| key.len() + json_weight(it)).sum::<usize>()
            }
            _ => 0,
        }
}

/// An object, and where to look for it in the repository.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub object: Object,
    /// From the repository's root. For Helm it is the template, and for an Application's Kustomize the kustomization.
    pub file: String,
    /// Known only where the file is read as it stands.
    pub line: Option<usize>,
}
