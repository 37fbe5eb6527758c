//! The files that Flux would put into a source's artifact. They stay where they are, and only the listing is narrowed.

use std::path::PathBuf;
use std::sync::Arc;

use super::ignore::Rules;
use super::{Download, Layer};
use crate::answers::Ask;
use crate::archive::{self, Layout};
use crate::checkout::Checkout;
use crate::tree::{Entry, Index, Tree, file_name, normalise};
use crate::{Error, Files, Keyring, Pinned, Problem, Sources, blocking};

const FILE: &str = ".sourceignore";
const ALWAYS: &str = ".git/ .gitignore .gitmodules .gitattributes";
/// For a source that has no rule of its own.
const OTHERWISE: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml \
    .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml \
    .sops.yaml .flux.yaml";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sifted {
    pub origin: Origin,
    pub sieve: Sieve,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Commit(Pinned),
    Layer(Layer),
    /// Whoever stored it has sifted it.
    Download(Download),
    /// The root of a working copy.
    Folder(PathBuf),
}

/// Links never pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sieve {
    /// Rules that win over those of the `.sourceignore` files.
    pub ignore: String,
    /// If there are any, only what is in them passes.
    pub folders: Vec<String>,
    pub with_submodules: bool,
}

impl Sieve {
    pub fn over(self, origin: Origin) -> Files {
        Files::Sifted(Arc::new(Sifted { origin, sieve: self }))
    }

    fn apply(&self, tree: &Tree) -> Result<Tree, Error> {
        let all = self.candidates(tree)?;
        let mut rules = Rules::default();
        rules.add("", &ALWAYS.replace(' ', "\n"), "")?;
        let built_in = rules.count();
        let is_rules = |(path, entry): &(&String, &Entry)| **entry == Entry::File && file_name(path) == FILE;
        let mut files: Vec<&String> = all.iter().filter(is_rules).map(|(path, _)| path).collect();
        files.sort_by_key(|path| path.len());
        files.into_iter().try_for_each(|file| rules.add_file(tree, file))?;
        rules.add("", &self.ignore, "spec.ignore")?;
        if rules.count() == built_in {
            rules.add("", &OTHERWISE.replace(' ', "\n"), "")?;
        }
        let mut index = Index::new();
        for (path, entry) in all.into_iter().filter(|(path, entry)| !rules.leave_out(path, *entry != Entry::File)) {
            let folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
            let missing: Vec<_> = folders.take_while(|folder| !index.contains_key(*folder)).collect();
            index.extend(missing.into_iter().map(|folder| (folder.to_owned(), Entry::Folder)));
            index.insert(path, entry);
        }
        Ok(tree.narrowed(index))
    }

    fn candidates(&self, tree: &Tree) -> Result<Index, Problem> {
        let (mut all, mut ahead) = (Index::new(), Vec::new());
        for written in &self.folders {
            let folder = match normalise(written) {
                Some(path) => tree.resolve(&path)?.filter(|(real, entry)| *real == path && *entry == Entry::Folder),
                None => None,
            };
            let missing = || Problem::new(written, "this is no folder of the repository; correct spec.sparseCheckout");
            ahead.push(folder.ok_or_else(missing)?.0);
        }
        ahead.extend(self.folders.is_empty().then(String::new));
        while let Some(folder) = ahead.pop() {
            for (path, entry) in tree.children(&folder)? {
                if entry == Entry::Link || (entry == Entry::Submodule && !self.with_submodules) {
                    continue;
                }
                if all.insert(path.clone(), entry).is_none() && entry == Entry::Folder {
                    ahead.push(path);
                }
            }
        }
        Ok(all)
    }
}

impl Sources {
    pub(crate) fn sift<'a>(&'a self, sifted: &'a Sifted, keyring: &'a Keyring) -> Ask<'a, Arc<Checkout>> {
        Box::pin(self.fetch_and_sift(sifted, keyring))
    }

    async fn fetch_and_sift(&self, sifted: &Sifted, keyring: &Keyring) -> Result<Arc<Checkout>, Error> {
        let Sifted { origin, sieve } = sifted;
        let whole = match origin {
            Origin::Commit(at) if sieve.with_submodules => self.checkout(&Files::Pinned(at.clone()), keyring).await?,
            Origin::Commit(at) => self.bare_checkout(&at.address.url, &at.revision, keyring).await?,
            Origin::Layer(layer) => self.registry(&layer.manifest.address, keyring)?.unpacked(layer).await?,
            Origin::Folder(root) => self.checkout(&Files::Folder(root.clone()), keyring).await?,
            Origin::Download(download) => {
                let unpack = async {
                    let (remote, bytes) = download.fetch().await?;
                    archive::unpack(bytes, Layout::AsItIs, &remote, self.area()).await
                };
                return self.store().downloads.get(download, Box::pin(unpack)).await;
            }
        };
        let (tree, copy) = (Arc::clone(&whole.tree), sieve.clone());
        let apply = blocking(move || copy.apply(&tree).map(Arc::new));
        match whole.sifted.lasting(sieve, |_| true, Box::pin(apply)).await {
            Ok(tree) => Ok(Arc::new(Checkout::part_of(whole, tree, sieve.with_submodules))),
            Err(error) => whole.check_intact().await.and(Err(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Each file is a path, with its content after a `=`.
    fn passed(sieve: &Sieve, files: &[&str]) -> Result<String, Error> {
        let root = tempfile::tempdir().unwrap();
        for (path, content) in files.iter().map(|file| file.split_once('=').unwrap_or((file, ""))) {
            fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            fs::write(root.path().join(path), content).unwrap();
        }
        std::os::unix::fs::symlink("a.yaml", root.path().join("link.yaml")).unwrap();
        let tree = sieve.apply(&Tree::of_working_copy(root.path())?)?;
        Ok(tree.listed().map(|(path, _)| path.as_str()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn any_rule_of_the_source_replaces_the_default_list() {
        let files = ["a.yaml", "b/.sops.yaml", "b/c.png", ".github/ci.yaml", ".gitignore"];
        assert_eq!(passed(&Sieve::default(), &files).unwrap(), "a.yaml b");
        let sieve = Sieve { ignore: ".github".into(), ..Sieve::default() };
        assert_eq!(passed(&sieve, &files).unwrap(), "a.yaml b b/.sops.yaml b/c.png");
    }

    #[test]
    fn the_spec_wins_over_a_folders_file_and_that_over_the_roots() {
        let files = [".sourceignore=\u{feff}/*", "a/b/.sourceignore=!*.yaml", "a/b/c.yaml", "a/b/d.yaml", "a/e.yaml"];
        let sieve = Sieve { ignore: "d.yaml".into(), ..Sieve::default() };
        assert_eq!(passed(&sieve, &files).unwrap(), "a a/b a/b/c.yaml");
    }

    #[test]
    fn a_sparse_checkout_has_only_its_folders_and_they_must_exist() {
        let only = |folder: &str| Sieve { folders: vec![folder.into()], ..Sieve::default() };
        let files = ["a.yaml", "b/c/d.yaml", "b/cd/e.yaml"];
        assert_eq!(passed(&only("./b/c/"), &files).unwrap(), "b b/c b/c/d.yaml");
        ["x", "../b", "a.yaml"].iter().for_each(|folder| assert!(passed(&only(folder), &files).is_err()));
    }
}
