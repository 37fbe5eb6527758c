//! Finds the root of the repository that `--local` points into.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use wharf_argo::Application;
use wharf_argo::source::Origins;
use wharf_flux::Kind;
use wharf_view::FluxApp;

/// The app's folder in the repository that a working copy stands for: that of its first source from Git.
pub fn app_path(app: &Application) -> Result<String> {
    if let Some(it) = FluxApp::of(app) {
        let is_from_git = it.source().is_some_and(|source| source.kind == Kind::GitRepository.name());
        let chart = if is_from_git { it.object.text(&["spec", "chart", "spec", "chart"]) } else { "" };
        return Ok([it.path(), chart].concat());
    }
    let origins = Origins::of(app)?;
    let main = origins.main().filter(|main| main.is_git());
    let main = main.context("--local stands for a Git repository, and the app has no source in one: use --revision")?;
    let mut paths =
        origins.iter().filter(|origin| origin.moves_with(main)).filter_map(|it| it.written["path"].as_str());
    Ok(paths.find(|path| !path.is_empty()).unwrap_or_default().to_owned())
}

/// `app_path` is the app's folder within its repository. The root is needed because an app may use files beside it.
pub fn root(folder: &Path, app_path: &str) -> Result<PathBuf> {
    let given = folder.canonicalize().with_context(|| format!("cannot open --local {}", folder.display()))?;
    let inner: PathBuf = Path::new(app_path).components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let depth = inner.components().count();
    let as_root = given.join(&inner).is_dir().then_some(given.as_path());
    let as_app_folder = given.ancestors().nth(depth).filter(|_| given.is_dir() && given.ends_with(&inner));
    let candidates = || as_root.into_iter().chain(as_app_folder);
    let found = match given.ancestors().find(|folder| folder.join(".git").exists()) {
        // Any folder could pass for the root of an app that has no path, and all else would look pruned.
        Some(top) => candidates().find(|root| *root == top).or(as_root.filter(|_| depth > 0)),
        None => candidates().next(),
    };
    match found {
        Some(root) => Ok(root.to_owned()),
        None if depth == 0 => bail!("the app deploys the root of its repository: give that folder to --local"),
        None => bail!(
            "{} neither holds nor is the app's folder {}: give --local the repository's root, or that folder",
            given.display(),
            inner.display()
        ),
    }
}

/// For a git generator, whose paths start at the root. In any other folder, all its apps would look removed.
pub fn whole_repository(folder: &Path) -> Result<PathBuf> {
    folder.canonicalize().with_context(|| format!("cannot open --local {}", folder.display()))?;
    root(folder, "").ok().context("a git generator reads from the root of its repository: give that folder to --local")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_and_the_apps_folder_both_lead_to_the_root() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for folder in [".git", "apps/shop/apps/shop", "apps/other"] {
            std::fs::create_dir_all(top.join(folder)).unwrap();
        }
        assert_eq!(root(&top, "./apps/shop/").unwrap(), top);
        assert_eq!(root(&top.join("apps/shop"), "apps/shop").unwrap(), top);
        assert_eq!(root(&top, ".").unwrap(), top);
        assert!(root(&top.join("apps/other"), "apps/shop").unwrap_err().to_string().contains("apps/shop"));
        assert!(root(&top.join("apps"), ".").is_err());
        assert!(root(&top.join("absent"), ".").is_err());
    }
}
