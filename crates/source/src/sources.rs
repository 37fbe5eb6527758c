//! The crate's entrance: shares repositories between all who ask.
//!
//! What is known of a repository is kept under its address and the whole login. So a cache gives an app only what its
//! own login has fetched, and a changed Secret starts from nothing.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;

use crate::answers::Answers;
use crate::artifacts::Store;
use crate::basis::{Part, commit};
use crate::charts::ChartRepository;
use crate::checkout::Checkout;
use crate::git::{Repository, Tokens, submodules};
use crate::oci::{self, Registry};
use crate::renders::Renderer;
use crate::scratch::Area;
use crate::trail::Trail;
use crate::tree::{Entry, Tree};
use crate::url::Transport;
use crate::{Address, Basis, Error, Files, Keyring, Kind, Pinned, blocking, display_url, lock};

const REPOSITORY_IDLE_TIME: Duration = Duration::from_secs(60 * 60);
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
const REMEMBERED_FILES: usize = 50_000;
const MAX_REMEMBERED_BYTES: usize = 4 << 10;
/// A chart's version can be published again.
const CHART_FILE_LIFE: Duration = Duration::from_secs(60 * 60);

/// Paths and their contents.
type Found = Vec<(String, Vec<u8>)>;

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
    tokens: Arc<Tokens>,
    servers: Mutex<Servers>,
    /// So that asking again for a small file of a chart or an artifact costs no download.
    files: Answers<(Instant, Found)>,
    renderer: Renderer,
    store: Store,
}

struct Servers {
    /// With the time of the last use.
    known: HashMap<(Kind, [u8; 32]), (Instant, Server)>,
    swept: Instant,
}

#[derive(Clone)]
enum Server {
    Git(Arc<Repository>),
    Charts(Arc<ChartRepository>),
    Registry(Arc<Registry>),
}

impl Sources {
    /// Makes the cache folder, and removes what dead processes left in it.
    pub fn new(config: Config) -> Result<Self, Error> {
        Ok(Self(Arc::new(Shared {
            allow_local: config.allow_local,
            area: Area::new(&config.cache)?,
            tokens: Arc::default(),
            servers: Mutex::new(Servers { known: HashMap::new(), swept: Instant::now() }),
            files: Answers::up_to(REMEMBERED_FILES),
            renderer: Renderer::new(),
            store: Store::new(),
        })))
    }

    /// What a revision stands for now: a commit's full SHA, a chart's version, or an OCI artifact's digest.
    ///
    /// The refs, index or tags are listed unless a listing that started at or after `not_before` is at hand. Callers
    /// share a listing, and its failure too. A full SHA, an exact version and a digest need none.
    pub fn resolve<'a>(
        &'a self,
        address: &'a Address,
        revision: &'a str,
        keyring: &'a Keyring,
        not_before: Instant,
    ) -> BoxFuture<'a, Result<String, Error>> {
        Box::pin(async move {
            let revision = revision.trim();
            match self.server(address, keyring)? {
                Server::Git(repository) => repository.resolve(revision, not_before).await,
                Server::Charts(charts) => charts.resolve(&address.chart, revision, not_before).await,
                Server::Registry(registry) if address.chart.is_empty() => registry.digest(revision, not_before).await,
                Server::Registry(registry) => registry.version(revision, not_before).await,
            }
        })
    }

    /// The 16-digit IDs, in upper case, of the key behind a commit's good signature and of its primary key.
    pub fn signer<'a>(&'a self, pinned: &'a Pinned, keyring: &'a Keyring) -> BoxFuture<'a, Result<Vec<String>, Error>> {
        Box::pin(async move { self.repository(&pinned.address, keyring)?.signer(&pinned.revision).await })
    }

    /// One file, by its path from the root. `None` if there is no such file.
    pub async fn read(&self, files: &Files, path: &str, keyring: &Keyring) -> Result<Option<Vec<u8>>, Error> {
        let (mut found, _) = self.read_all(files, &[path.to_owned()], keyring).await?;
        Ok(found.pop().map(|(_, content)| content))
    }

    /// Those of some files that exist, in order and with their paths, and what that answer rests on.
    pub fn read_all<'a>(
        &'a self,
        files: &'a Files,
        paths: &'a [String],
        keyring: &'a Keyring,
    ) -> BoxFuture<'a, Result<(Found, Basis), Error>> {
        Box::pin(async move {
            let read = async {
                match self.read_once(files, paths, keyring).await {
                    Err(Error::Cache(_)) => self.read_once(files, paths, keyring).await,
                    outcome => outcome,
                }
            };
            let pinned = match files {
                Files::Pinned(pinned) if commit(files).is_none() => pinned,
                _ => return read.await,
            };
            let question = (pinned, paths, keyring.fingerprint());
            let is_good = |(at, _): &(Instant, _)| pinned.address.chart.is_empty() || at.elapsed() < CHART_FILE_LIFE;
            let ask = async { Ok((Instant::now(), read.await?.0)) };
            let (_, found) = self.0.files.lasting(question, is_good, Box::pin(ask)).await?;
            if found.iter().any(|(_, content)| content.len() > MAX_REMEMBERED_BYTES) {
                self.0.files.forget(question);
            }
            Ok((found, Basis::of(vec![Part { reference: None, files: files.clone(), trail: None }], false)))
        })
    }

    async fn read_once(&self, files: &Files, paths: &[String], keyring: &Keyring) -> Result<(Found, Basis), Error> {
        let checkout = self.checkout(files, keyring).await?;
        let (tree, files, paths) = (checkout.tree.traced(), files.clone(), paths.to_vec());
        let is_self_contained = !checkout.is_assembled();
        let outcome = blocking(move || {
            let mut found = Found::new();
            for path in paths {
                if let Some((_, Entry::File)) = tree.resolve(&path)? {
                    found.push((path.clone(), tree.read(&path)?));
                }
            }
            Ok((found, Basis::of(vec![Part { reference: None, files, trail: Trail::of(&tree) }], is_self_contained)))
        });
        let outcome = outcome.await;
        if outcome.is_err() {
            checkout.check_intact().await?;
        }
        outcome
    }

    /// Each revision is fetched once for all callers with the same login. A chart is at the root of its tree.
    pub(crate) async fn checkout(&self, files: &Files, keyring: &Keyring) -> Result<Arc<Checkout>, Error> {
        let Pinned { address, revision } = match files {
            Files::Pinned(pinned) => pinned,
            Files::Sifted(sifted) => return self.sift(sifted, keyring).await,
            Files::Folder(root) => {
                let root = root.clone();
                return blocking(move || Ok(Arc::new(Checkout::new(Tree::of_working_copy(&root)?, None)))).await;
            }
        };
        match self.server(address, keyring)? {
            Server::Git(repository) => {
                let checkout = repository.checkout(revision).await?;
                if checkout.submodules.is_empty() {
                    return Ok(checkout);
                }
                let assemble = submodules::assemble(self, &address.url, checkout, keyring);
                repository.assembled.get((&address.url, revision, keyring.fingerprint()), Box::pin(assemble)).await
            }
            Server::Charts(charts) => charts.checkout(&address.chart, revision, keyring).await,
            Server::Registry(registry) => registry.checkout(revision).await,
        }
    }

    /// A commit without its submodules.
    pub(crate) async fn bare_checkout(
        &self,
        url: &str,
        commit: &str,
        keyring: &Keyring,
    ) -> Result<Arc<Checkout>, Error> {
        self.repository(&Address::new(url), keyring)?.checkout(commit).await
    }

    pub(crate) fn area(&self) -> &Arc<Area> {
        &self.0.area
    }

    pub(crate) fn renderer(&self) -> &Renderer {
        &self.0.renderer
    }

    pub(crate) fn store(&self) -> &Store {
        lock(&self.0.servers).sweep(Instant::now(), &self.0.store);
        &self.0.store
    }

    pub(crate) fn registry(&self, address: &Address, keyring: &Keyring) -> Result<Arc<Registry>, Error> {
        match self.server(address, keyring)? {
            Server::Registry(registry) => Ok(registry),
            _ => Err(Error::Url { url: display_url(&address.url), reason: "write it as oci://registry/name" }),
        }
    }

    pub(crate) fn chart_repository(&self, address: &Address, keyring: &Keyring) -> Result<Arc<ChartRepository>, Error> {
        match self.server(address, keyring)? {
            Server::Charts(charts) => Ok(charts),
            _ => Err(Error::Url { url: display_url(&address.url), reason: "an index comes from https:// or http://" }),
        }
    }

    pub(crate) fn repository(&self, address: &Address, keyring: &Keyring) -> Result<Arc<Repository>, Error> {
        match self.server(address, keyring)? {
            Server::Git(repository) => Ok(repository),
            _ => Err(Error::Url { url: display_url(&address.url), reason: "only a Git repository has commits" }),
        }
    }

    /// The one way to a server, and so the place where the project is asked.
    fn server(&self, address: &Address, keyring: &Keyring) -> Result<Server, Error> {
        let (url, kind) = (&address.url, address.kind());
        let refuse = |reason| Err(Error::Url { url: display_url(url), reason });
        if !keyring.permits(url) {
            return Err(Error::Forbidden { url: display_url(url) });
        }
        let remote = match kind {
            Kind::Git | Kind::Chart => keyring.remote(url, url)?,
            Kind::OciChart | Kind::OciArtifact => oci::remote(address, keyring)?,
        };
        if kind == Kind::Chart && remote.transport != Transport::Http {
            return refuse("a chart comes from https://, http:// or a registry; for one in Git, set path instead");
        }
        if remote.transport == Transport::Local && !self.0.allow_local {
            return refuse("it is a local path; use an https:// address, or start wharf with --allow-local-repos");
        }
        let (key, area, now) = ((kind, keyring.identify(&remote)), Arc::clone(&self.0.area), Instant::now());
        let new = || match kind {
            Kind::Git => Server::Git(Arc::new(Repository::new(remote, area, Arc::clone(&self.0.tokens)))),
            Kind::Chart => Server::Charts(Arc::new(ChartRepository::new(remote, area))),
            Kind::OciChart | Kind::OciArtifact => Server::Registry(Arc::new(Registry::new(remote, area))),
        };
        let mut servers = lock(&self.0.servers);
        servers.sweep(now, &self.0.store);
        let (used, server) = servers.known.entry(key).or_insert_with(|| (now, new()));
        *used = now;
        server.trim();
        Ok(server.clone())
    }
}

impl Servers {
    /// Lets go of what nobody has used for a while. It is done in passing, so that no task of our own is needed.
    fn sweep(&mut self, now: Instant, store: &Store) {
        if now - self.swept > SWEEP_INTERVAL {
            self.swept = now;
            self.known.retain(|_, (used, _)| now - *used < REPOSITORY_IDLE_TIME);
            self.known.values().for_each(|(_, server)| server.trim());
            store.trim();
        }
    }
}

impl Server {
    fn trim(&self) {
        match self {
            Self::Git(repository) => [&repository.shelf, &repository.assembled].iter().for_each(|shelf| shelf.trim()),
            Self::Charts(charts) => charts.shelf.trim(),
            Self::Registry(registry) => registry.shelf.trim(),
        }
    }
}
