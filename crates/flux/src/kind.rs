//! The kinds of Flux that are run.

use wharf_manifest::{GroupKind, ObjectKey};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Kustomization,
    HelmRelease,
    GitRepository,
    OciRepository,
    HelmRepository,
    HelmChart,
}

impl Kind {
    pub const SOURCE_GROUP: &str = "source.toolkit.fluxcd.io";
    /// Those that deploy objects, and so have a ledger.
    pub const APPS: [Self; 2] = [Self::Kustomization, Self::HelmRelease];
    pub const ALL: [Self; 6] = [
        Self::Kustomization,
        Self::HelmRelease,
        Self::GitRepository,
        Self::OciRepository,
        Self::HelmRepository,
        Self::HelmChart,
    ];

    pub fn of(key: &ObjectKey) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| key.is(kind.group(), kind.name()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Kustomization => "Kustomization",
            Self::HelmRelease => "HelmRelease",
            Self::GitRepository => "GitRepository",
            Self::OciRepository => "OCIRepository",
            Self::HelmRepository => "HelmRepository",
            Self::HelmChart => "HelmChart",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Kustomization => "kustomizations",
            Self::HelmRelease => "helmreleases",
            Self::GitRepository => "gitrepositories",
            Self::OciRepository => "ocirepositories",
            Self::HelmRepository => "helmrepositories",
            Self::HelmChart => "helmcharts",
        }
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Kustomization => "kustomize.toolkit.fluxcd.io",
            Self::HelmRelease => "helm.toolkit.fluxcd.io",
            _ => Self::SOURCE_GROUP,
        }
    }

    pub fn version(self) -> &'static str {
        if self == Self::HelmRelease { "v2" } else { "v1" }
    }

    /// The name of its CustomResourceDefinition.
    pub fn definition(self) -> String {
        format!("{}.{}", self.plural(), self.group())
    }

    pub fn named(self, namespace: &str, name: &str) -> ObjectKey {
        GroupKind::new(self.group(), self.name()).named(namespace, name)
    }

    /// What people and ledgers call the app, such as `kustomization:apps`. No Application can have such a name.
    pub fn app_name(self, name: &str) -> String {
        format!("{}:{name}", self.name().to_lowercase())
    }

    /// The kind and the object's own name.
    pub fn of_app(app_name: &str) -> Option<(Self, &str)> {
        let (kind, name) = app_name.split_once(':')?;
        Some((Self::APPS.into_iter().find(|known| known.name().eq_ignore_ascii_case(kind))?, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_app_name_leads_back_to_its_object() {
        for kind in Kind::APPS {
            assert_eq!(Kind::of_app(&kind.app_name("a.b")), Some((kind, "a.b")));
        }
        assert_eq!(["shop", "gitrepository:shop", ":shop"].map(Kind::of_app), [None; 3]);
    }
}
