//! What a render may use, and what it notes on the way.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::sync::Semaphore;

use super::stderr;
use crate::basis::Part;
use crate::checkout::Checkout;
use crate::scratch::Area;
use crate::trail::Trail;
use crate::tree::Tree;
use crate::url::{Remote, climbs};
use crate::web::Request;
use crate::{
    Address, Basis, Error, Files, Followed, Generated, Keyring, Looked, Lookup, Problem, Recipe, Secrets, Sources,
    blocking, lock,
};

const MAX_DOWNLOAD_MIB: u64 = 64;

pub(crate) struct Workshop<'a> {
    pub area: &'a Arc<Area>,
    /// Shared by all repositories, and so never held while waiting for the network.
    pub cores: &'a Arc<Semaphore>,
    /// The same for other programs. They queue apart, so that a render which needs none does not wait for them.
    pub programs: &'a Semaphore,
    pub downloads: &'a Semaphore,
    /// For other repositories that the files name.
    pub sources: &'a Sources,
    pub keyring: &'a Keyring,
    pub recipe: &'a Recipe,
    pub refs: &'a BTreeMap<String, Files>,
    pub lookup: Option<&'a Lookup>,
    pub notes: Mutex<Notes>,
}

#[derive(Default)]
pub(crate) struct Notes {
    pub secrets: Secrets,
    pub followed: Vec<Followed>,
    pub looked: Vec<Looked>,
    pub generated: Generated,
    /// Another program has read the checkout itself, so no file was checked as it was read.
    pub read_in_place: bool,
    /// Kept until the render ends.
    pub checkouts: Vec<Arc<Checkout>>,
    /// The app's other sources that were read, by their `ref`.
    lent: BTreeMap<String, (Files, Arc<Tree>)>,
    /// It rests on more than can be checked, so each commit renders it again.
    pub is_untraceable: bool,
    pub has_downloads: bool,
    /// A chart's dependency came from a server.
    pub has_dependencies: bool,
}

impl Notes {
    /// `tree` is the traced one of `files`.
    pub fn into_basis(self, files: &Files, tree: &Tree) -> Basis {
        let part = |reference, files: &Files, tree| Part {
            reference,
            files: files.clone(),
            trail: if self.is_untraceable { None } else { Trail::of(tree) },
        };
        let lent = self.lent.iter().map(|(name, (files, tree))| part(Some(name.clone()), files, tree));
        let parts = std::iter::once(part(None, files, tree)).chain(lent).collect();
        let goes_further = self.is_untraceable
            || self.has_dependencies
            || !self.followed.is_empty()
            || self.checkouts.iter().any(|checkout| checkout.is_assembled());
        Basis {
            parts,
            followed: self.followed,
            looked: self.looked,
            is_self_contained: !goes_further,
            has_downloads: self.has_downloads,
        }
    }
}

impl Workshop<'_> {
    /// The work keeps its permit even if its caller gives up, as it cannot be stopped.
    pub(super) async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let permit = Arc::clone(self.cores).acquire_owned().await.map_err(|_| Error::Interrupted)?;
        blocking(move || {
            let _permit = permit;
            work()
        })
        .await
    }

    /// The files of the app's source that has this `ref`.
    pub(super) async fn borrow(&self, name: &str, files: &Files) -> Result<Arc<Tree>, Error> {
        if let Some((_, tree)) = lock(&self.notes).lent.get(name) {
            return Ok(Arc::clone(tree));
        }
        let tree = self.checkout(files).await?.traced();
        lock(&self.notes).lent.insert(name.to_owned(), (files.clone(), Arc::clone(&tree)));
        Ok(tree)
    }

    async fn checkout(&self, files: &Files) -> Result<Arc<Tree>, Error> {
        let checkout = self.sources.checkout(files, self.keyring).await?;
        lock(&self.notes).checkouts.push(Arc::clone(&checkout));
        Ok(Arc::clone(&checkout.tree))
    }

    /// The files of a revision that the repository names, and that may move without a commit to it.
    pub(super) async fn follow(&self, address: &Address, revision: &str) -> Result<Arc<Tree>, Error> {
        let is_same = |it: &&Followed| it.pinned.address == *address && it.revision == revision;
        let known = lock(&self.notes).followed.iter().find(is_same).map(|it| it.pinned.clone());
        let pinned = match known {
            Some(pinned) => pinned,
            None => {
                let pinned = address.at(self.sources.resolve(address, revision, self.keyring, Instant::now()).await?);
                lock(&self.notes).followed.push(Followed { revision: revision.to_owned(), pinned: pinned.clone() });
                pinned
            }
        };
        self.checkout(&Files::Pinned(pinned)).await
    }

    /// One file from an HTTP address, which the project must permit as it does a repository.
    pub(super) async fn download(&self, url: &str) -> Result<Vec<u8>, Error> {
        lock(&self.notes).is_untraceable = true;
        lock(&self.notes).has_downloads = true;
        let host_starts = url.find("://").map_or(0, |at| at + "://".len());
        let (server, rest) =
            url.split_at(url[host_starts..].find(['/', '?', '#']).map_or(url.len(), |at| host_starts + at));
        let (origin, path) = (Remote::parse(server)?.url, rest.split(['?', '#']).next().unwrap_or_default());
        let plain = format!("{origin}{path}");
        if climbs(path) {
            return Err(Error::Url { url: plain, reason: "write its path without . or .." });
        }
        if !self.keyring.permits(&plain) {
            return Err(Error::Forbidden { url: plain });
        }
        let remote = self.keyring.remote(server, &plain)?;
        let request =
            Request::get(format!("{origin}{rest}"), remote.login.credentials.authorization(), MAX_DOWNLOAD_MIB);
        Ok(within(self.downloads, request.send(&remote)).await?.success(&remote)?.body)
    }

    /// Makes a program's failure fit to show. Secrets go first, while they are still spelt as they were.
    pub(super) fn explain(&self, error: Error, root: &Path) -> Error {
        stderr::explain(self.scrub(error), root)
    }

    pub(super) fn scrub(&self, error: Error) -> Error {
        let secrets = &lock(&self.notes).secrets;
        let scrub = |problem: Problem| Problem { message: secrets.scrub(&problem.message), ..problem };
        match error {
            Error::Program { command, detail } => Error::Program { command, detail: secrets.scrub(&detail) },
            Error::Files(problems) => Error::Files(problems.into_iter().map(scrub).collect()),
            other => other,
        }
    }
}

pub(super) async fn within<T>(permits: &Semaphore, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let _permit = permits.acquire().await.map_err(|_| Error::Interrupted)?;
    work.await
}
