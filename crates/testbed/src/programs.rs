//! Where the real programs are found, and which builds stand in for those that are not installed.
//!
//! Fetching is left to `cargo xtask`, so that tests do not compile a downloader.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// What a [`ControlPlane`](crate::ControlPlane) runs.
pub const CONTROL_PLANE: &[&str] = &["etcd", "kube-apiserver", "kube-controller-manager"];

/// What the tests call besides.
pub const TOOLS: &[&str] = &["kubectl", "helm", "kustomize", "sops", "argocd", "flux"];

/// A conda-forge build whose programs are statically linked, so that it needs none of its declared dependencies.
#[derive(Clone, Copy, Debug)]
pub struct Package<'a> {
    /// The platform, in conda's words.
    pub platform: &'a str,
    pub file: &'a str,
    pub sha256: &'a str,
    /// Those under its `bin` that we use.
    pub programs: &'a [&'a str],
}

impl Package<'_> {
    /// The folder within `cache` that holds its programs. A changed pin gets a new one.
    pub fn folder(&self, cache: &Path) -> PathBuf {
        cache.join(self.platform).join(self.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2"))
    }
}

pub const LINUX_64: &[Package] = &[
    Package {
        platform: "linux-64",
        file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
        sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        programs: &["etcd"],
    },
    Package {
        platform: "linux-64",
        file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
        sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        programs: &["kube-apiserver", "kube-controller-manager"],
    },
    Package {
        platform: "linux-64",
        file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
        sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        programs: &["kubectl"],
    },
    Package {
        platform: "linux-64",
        file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
        sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
        programs: &["helm"],
    },
    Package {
        platform: "linux-64",
        file: "kustomize-5.8.1-ha8f183a_0.conda",
        sha256: "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856",
        programs: &["kustomize"],
    },
    Package {
        platform: "linux-64",
        file: "go-sops-3.13.1-hfc2019e_1.conda",
        sha256: "598feb84ead805c0e51c23eda80f109448a697752a54e98972ed2d0200d3e2a9",
        programs: &["sops"],
    },
    Package {
        platform: "linux-64",
        file: "argocd-cli-3.4.3-ha770c72_0.conda",
        sha256: "168a21319ac98dd1275f133484d08936e771acf57e2de4f2eea80fae611d4fe4",
        programs: &["argocd"],
    },
    Package {
        platform: "linux-64",
        file: "flux-2.8.8-hfc2019e_0.conda",
        sha256: "12cb961cfdf5d6b0db0c5472780fcb8c97df02be05c31da5e52c8fc766b88e5b",
        programs: &["flux"],
    },
];

/// The builds pinned for this platform, which may be none.
pub fn pinned() -> &'static [Package<'static>] {
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) { LINUX_64 } else { &[] }
}

/// Where fetched programs are kept, shared by all of the user's checkouts.
pub fn cache() -> Result<PathBuf> {
    let base = folder_from("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("neither XDG_CACHE_HOME nor HOME is set")?.join("wharfinger-testbed"))
}

/// A `PATH` under which a child finds the same programs as [`find`].
pub fn search_path() -> Result<OsString> {
    Ok(env::join_paths(folders())?)
}

/// Looks in `KUBEBUILDER_ASSETS`, then `PATH`, then the cache.
pub fn find(program: &str) -> Result<PathBuf> {
    find_in(folders(), program).with_context(|| {
        format!("{program} is not in KUBEBUILDER_ASSETS, PATH or the cache; run `cargo xtask test`, which fetches it")
    })
}

fn folders() -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(folder_from("KUBEBUILDER_ASSETS"));
    folders.extend(env::var_os("PATH").iter().flat_map(env::split_paths));
    if let Ok(cache) = cache() {
        folders.extend(pinned().iter().map(|package| package.folder(&cache)));
    }
    folders
}

/// Made absolute, because cargo runs each crate's tests in that crate's folder.
fn folder_from(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}

pub(crate) fn find_in(folders: Vec<PathBuf>, program: &str) -> Option<PathBuf> {
    let runs = |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0);
    folders.into_iter().map(|folder| folder.join(program)).find(runs)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};

    use super::*;

    #[test]
    fn the_first_executable_file_wins() {
        let root = tempfile::tempdir().unwrap();
        let folders = [("plain", 0o644), ("first", 0o755), ("second", 0o755)].map(|(name, mode)| {
            let folder = root.path().join(name);
            fs::create_dir(&folder).unwrap();
            fs::write(folder.join("etcd"), "").unwrap();
            fs::set_permissions(folder.join("etcd"), Permissions::from_mode(mode)).unwrap();
            folder
        });
        assert_eq!(find_in(folders.to_vec(), "etcd"), Some(root.path().join("first/etcd")));
        assert_eq!(find_in(folders.to_vec(), "helm"), None);
    }

    #[test]
    fn every_program_is_pinned_once() {
        let pins: Vec<_> = LINUX_64.iter().flat_map(|package| package.programs).copied().collect();
        assert_eq!(pins, [CONTROL_PLANE, TOOLS].concat());
    }
}
