//! The crate's entrance: shares repositories between all who ask.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::checkout::Checkout;
use crate::git::Repository;
use crate::renders::Renderer;
use crate::scratch::Area;
use crate::tree::{Entry, Tree};
use crate::url::Remote;
use crate::{Address, Error, Files, Keyring, Kind, blocking, display_url, lock};

#[derive(Clone, Debug)]
pub struct Config {
    /// A folder for checkouts. Other processes may share it, and it may be emptied at any time.
    pub cache: PathBuf,
    /// Whether a repository may be a path or a `file://` address, which lets an app read any repository on this host.
    pub allow_local: bool,
}

/// A handle; its clones share everything.
#[derive(Clone)]
pub struct Sources(Arc<Shared>);

struct Shared {
    allow_local: bool,
    area: Arc<Area>,
    repositories: Mutex<HashMap<Remote, Arc<Repository>>>,
    renderer: Renderer,
}

impl Sources {
    /// Makes the cache folder, and removes what dead processes left in it.
    pub fn new(config: Config) -> Result<Self, Error> {
        Ok(Self(Arc::new(Shared {
            allow_local: config.allow_local,
            area: Area::new(&config.cache)?,
            repositories: Mutex::default(),
            renderer: Renderer::new(),
        })))
    }

    /// The full SHA of a branch, a tag, a full ref, a full or short SHA, or of `HEAD`, for which empty also stands.
    ///
    /// The repository's refs are listed unless a listing that started at or after `not_before` is at hand. Callers
    /// share a listing, and its failure too. A full SHA needs none.
    pub async fn resolve(
        &self,
        address: &Address,
        revision: &str,
        keyring: &Keyring,
        not_before: Instant,
    ) -> Result<String, Error> {
        self.repository(address, keyring)?.resolve(revision.trim(), not_before).await
    }

    /// One file, by its path from the root. `None` if there is no such file.
    pub async fn read(&self, files: &Files, path: &str, keyring: &Keyring) -> Result<Option<Vec<u8>>, Error> {
        let read = async || {
            let checkout = self.checkout(files, keyring).await?;
            let (tree, path) = (Arc::clone(&checkout.tree), path.to_owned());
            let content = blocking(move || match tree.resolve(&path)? {
                Some((_, Entry::File)) => Ok(Some(tree.read(&path)?)),
                _ => Ok(None),
            });
            let content = content.await;
            if content.is_err() {
                checkout.check_intact().await?;
            }
            content
        };
        match read().await {
            Err(Error::Cache(_)) => read().await,
            content => content,
        }
    }

    /// Each revision is fetched once for all callers with the same login. A chart is at the root of its tree.
    pub(crate) async fn checkout(&self, files: &Files, keyring: &Keyring) -> Result<Arc<Checkout>, Error> {
        match files {
            Files::Pinned(pinned) => {
                self.repository(&pinned.address, keyring)?.checkout(&pinned.revision, Instant::now()).await
            }
            Files::Folder(root) => {
                let root = root.clone();
                blocking(move || Ok(Arc::new(Checkout::new(Tree::of_working_copy(&root)?, None)))).await
            }
        }
    }

    pub(crate) fn area(&self) -> &Arc<Area> {
        &self.0.area
    }

    pub(crate) fn renderer(&self) -> &Renderer {
        &self.0.renderer
    }

    /// Also the moment to let go of what nobody has used for a while, so that no task of our own is needed.
    fn repository(&self, address: &Address, keyring: &Keyring) -> Result<Arc<Repository>, Error> {
        let url = &address.url;
        if !keyring.permits(url) {
            return Err(Error::Forbidden { url: display_url(url) });
        }
        if address.kind() != Kind::Git {
            return Err(Error::Url { url: display_url(url), reason: "only Git repositories are supported" });
        }
        let remote = Remote::parse(url)?;
        if remote.is_local && !self.0.allow_local {
            let reason = "it is a local path; use an https:// address, or start wharf with --allow-local-repos";
            return Err(Error::Url { url: display_url(url), reason });
        }
        let mut repositories = lock(&self.0.repositories);
        let now = Instant::now();
        repositories.retain(|_, repository| {
            repository.remove_old_checkouts(now);
            Arc::strong_count(repository) > 1 || !repository.is_forgotten(now)
        });
        let new = |remote: &Remote| Arc::new(Repository::new(remote.clone(), Arc::clone(&self.0.area)));
        let repository = repositories.entry(remote).or_insert_with_key(new);
        repository.touch(now);
        Ok(Arc::clone(repository))
    }
}
