//! Fetches the programs that are not installed.

mod archive;
mod cache;
mod download;

use anyhow::{Context, Result, ensure};
use wharf_testbed::programs::{self, Package};

/// Makes sure that the testbed will find each of the programs.
pub fn provide(wanted: &[&str]) -> Result<()> {
    let missing: Vec<&str> = wanted.iter().copied().filter(|program| programs::find(program).is_err()).collect();
    for package in packages_for(&missing, programs::pinned())? {
        cache::install(package, &programs::cache()?, || download::open(package)).with_context(|| {
            format!("cannot fetch {} (to do without it, put {} on PATH)", package.file, package.programs.join(" and "))
        })?;
    }
    Ok(())
}

fn packages_for<'a>(missing: &[&str], pinned: &'a [Package<'a>]) -> Result<Vec<&'a Package<'a>>> {
    let is_pinned = |program: &str| pinned.iter().any(|package| package.programs.contains(&program));
    let unpinned: Vec<_> = missing.iter().copied().filter(|program| !is_pinned(program)).collect();
    ensure!(
        unpinned.is_empty(),
        "no builds are pinned for this platform. Install {} on PATH, or in a folder named by KUBEBUILDER_ASSETS; \
         docs/development.md lists versions that are known to work",
        unpinned.join(", "),
    );
    Ok(pinned.iter().filter(|package| package.programs.iter().any(|program| missing.contains(program))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_packages_with_a_missing_program_are_fetched() {
        let package = |file, programs| Package { platform: "linux-64", file, sha256: "", programs };
        let pinned = [package("server", &["api", "manager"]), package("etcd", &["etcd"])];
        let chosen = packages_for(&["api", "manager"], &pinned).unwrap();
        assert_eq!(chosen.iter().map(|package| package.file).collect::<Vec<_>>(), ["server"]);
    }

    #[test]
    fn a_platform_without_pins_is_told_what_to_install() {
        assert!(packages_for(&["etcd", "helm"], &[]).unwrap_err().to_string().contains("Install etcd, helm on PATH"));
        assert!(packages_for(&[], &[]).unwrap().is_empty());
    }
}
