//! What to render, and what comes of it.

use wharf_manifest::Object;

/// How to turn a folder of a repository into objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Recipe {
    /// The folder, from the repository's root. Empty is the root itself.
    pub path: String,
    /// `None` picks the tool by the files in the folder.
    pub tool: Option<Tool>,
    pub directory: Directory,
    pub release: Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Directory,
    Kustomize,
    Helm,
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

/// What Helm is told about the release and the cluster. An empty field keeps Helm's default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub kube_version: String,
    pub api_versions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    pub tool: Tool,
    pub documents: Vec<Document>,
}

/// An object, and where to look for it in the repository.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub object: Object,
    /// From the repository's root. For Helm it is the template, and for Kustomize the kustomization.
    pub file: String,
    /// Known only where the file is read as it stands.
    pub line: Option<usize>,
}
