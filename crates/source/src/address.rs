//! Where files come from.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::artifacts::{Origin, Sifted};
use crate::display_url;

/// A Git repository, a chart in a chart repository, or an OCI artifact.
#[derive(Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    /// May hold a password, so show it only through [`display_url`].
    pub url: String,
    /// Empty unless `url` is a chart repository.
    pub chart: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Git,
    /// A chart behind an `index.yaml`.
    Chart,
    OciChart,
    OciArtifact,
}

impl Address {
    /// A Git repository, or an OCI artifact if it starts with `oci://`.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), chart: String::new() }
    }

    pub fn kind(&self) -> Kind {
        let scheme = self.url.trim().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
        match (scheme.as_deref(), self.chart.is_empty()) {
            (Some("oci"), true) => Kind::OciArtifact,
            (_, true) => Kind::Git,
            (Some("oci") | None, false) => Kind::OciChart,
            (_, false) => Kind::Chart,
        }
    }

    pub fn at(&self, revision: impl Into<String>) -> Pinned {
        Pinned { address: self.clone(), revision: revision.into() }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Address").field("url", &display_url(&self.url)).field("chart", &self.chart).finish()
    }
}

/// An address at what [`Sources::resolve`](crate::Sources::resolve) gave: a commit, a chart's version or a digest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pinned {
    pub address: Address,
    pub revision: String,
}

/// A cache key must come from `Hash`, since `Debug` leaves out the address's login.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Files {
    Pinned(Pinned),
    /// The root of a working copy. Nothing is cached from it, or written to it.
    Folder(PathBuf),
    /// What a source of Flux leaves of its files.
    Sifted(Arc<Sifted>),
}

impl Files {
    pub fn is_working_copy(&self) -> bool {
        match self {
            Self::Pinned(_) => false,
            Self::Folder(_) => true,
            Self::Sifted(sifted) => matches!(sifted.origin, Origin::Folder(_)),
        }
    }
}
