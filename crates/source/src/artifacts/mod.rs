//! The files of Flux's sources, and the archives in which other controllers get them.
//!
//! An [`Order`] names all that goes into an artifact, and equal orders give equal bytes. So what is stored is only a
//! cache, which any process can fill again.

mod chart;
mod ignore;
mod package;
mod server;
mod sift;
mod store;
mod tarball;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;

pub use self::chart::{ChartOrigin, Outline, Packing};
pub use self::package::ChartFacts;
pub use self::server::{Finder, serve};
pub use self::sift::{Origin, Sieve, Sifted};
pub(crate) use self::store::Store;
pub use self::store::Stored;
use crate::answers::Ask;
use crate::charts::index::Index;
pub use crate::git::refs::Refs;
use crate::url::{Remote, Transport};
use crate::web::{LARGE_MIB, Request};
use crate::{Address, Error, Files, Keyring, Pinned, Sources, blocking, digest, display_url};

#[derive(Clone, Debug, Hash)]
pub struct Order {
    pub ware: Ware,
    pub keyring: Keyring,
}

#[derive(Clone, Debug, Hash)]
pub enum Ware {
    Tarball(Files),
    /// As it is.
    Layer(Layer),
    /// As it is.
    Download(Download),
    /// A server has only its newest index, so one that is made again may have another digest than this.
    Index {
        repository: Address,
        digest: String,
    },
    Chart(Box<Packing>),
}

/// Of an OCI artifact.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layer {
    pub manifest: Pinned,
    /// The first layer of this type is taken. Empty for any.
    pub media_type: String,
}

/// What another controller has stored.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Download {
    pub url: String,
    pub digest: String,
}

impl Sources {
    /// Makes it, unless it is at hand. It stays at hand for as long as somebody holds it.
    pub fn artifact<'a>(&'a self, order: &'a Order) -> BoxFuture<'a, Result<Arc<Stored>, Error>> {
        Box::pin(async move {
            // Each attempt finds one damaged checkout.
            let checkouts = if let Ware::Chart(packing) = &order.ware { 1 + packing.dependencies.len() } else { 1 };
            let make = despite_damage(checkouts, || Box::pin(self.make(order)));
            self.store().get(order, Box::pin(make)).await
        })
    }

    /// Its file, which has been checked against its digest.
    pub async fn open_artifact(&self, order: &Order) -> Result<(Arc<Stored>, std::fs::File), Error> {
        let open = || -> Ask<'_, _> {
            Box::pin(async {
                let stored = self.artifact(order).await?;
                blocking(move || stored.open().map(|file| (stored, file))).await
            })
        };
        despite_damage(1, open).await
    }

    /// Frees the disk of an artifact that is outdated, unless another holds it.
    pub fn release_artifact(&self, stored: Arc<Stored>) {
        self.store().release(stored);
    }

    /// The branches and tags of a Git repository. `not_before` is as for [`Self::resolve`].
    pub async fn refs(&self, address: &Address, keyring: &Keyring, not_before: Instant) -> Result<Arc<Refs>, Error> {
        self.repository(address, keyring)?.refs(not_before).await
    }

    /// The tags of an OCI repository, with `+` in the place of `_`.
    pub async fn tags(&self, at: &Address, keyring: &Keyring, not_before: Instant) -> Result<Arc<Vec<String>>, Error> {
        self.registry(at, keyring)?.tags(not_before).await
    }

    /// Of the very tag, even if its name could be read as a range.
    pub async fn digest_of(&self, at: &Address, tag: &str, keyring: &Keyring, since: Instant) -> Result<String, Error> {
        self.registry(at, keyring)?.digest_of_tag(tag, since).await
    }

    pub async fn annotations(&self, manifest: &Pinned, keyring: &Keyring) -> Result<BTreeMap<String, String>, Error> {
        let manifest = self.registry(&manifest.address, keyring)?.manifest(&manifest.revision).await?;
        let all = manifest["annotations"].as_object().into_iter().flatten();
        Ok(all.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect())
    }

    /// Downloads a chart repository's index, and stores it under its digest.
    pub async fn newest_index(&self, repository: &Address, keyring: &Keyring) -> Result<Arc<Stored>, Error> {
        let bytes = self.chart_repository(repository, keyring)?.index_file().await?;
        let (digest, bytes) = blocking(move || Ok((digest::of_content(&bytes), bytes))).await?;
        let order = Order { ware: Ware::Index { repository: repository.clone(), digest }, keyring: keyring.clone() };
        self.store().get(&order, Box::pin(self.store_index(repository, keyring, bytes))).await
    }

    async fn store_index(&self, at: &Address, keyring: &Keyring, bytes: Vec<u8>) -> Result<Stored, Error> {
        let bytes = Arc::new(bytes);
        let index: Arc<Index> = self.chart_repository(at, keyring)?.take_index(Arc::clone(&bytes)).await?;
        let stored = self.store().write(self.area(), move |file| file.write_all(&bytes).map_err(Error::cache));
        Ok(stored.await?.0.with_index(index))
    }

    async fn make(&self, Order { ware, keyring }: &Order) -> Result<Stored, Error> {
        let bytes = match ware {
            Ware::Tarball(files) => return self.store_tarball(files, keyring).await,
            Ware::Chart(packing) => return self.store_chart(packing, keyring).await,
            Ware::Index { repository, .. } => {
                let bytes = self.chart_repository(repository, keyring)?.index_file().await?;
                return self.store_index(repository, keyring, bytes).await;
            }
            Ware::Layer(layer) => self.registry(&layer.manifest.address, keyring)?.layer(layer).await?,
            Ware::Download(download) => download.fetch().await?.1,
        };
        Ok(self.store().write(self.area(), move |file| file.write_all(&bytes).map_err(Error::cache)).await?.0)
    }
}

async fn despite_damage<'a, T>(retries: usize, attempt: impl Fn() -> Ask<'a, T>) -> Result<T, Error> {
    for _ in 0..=retries {
        match attempt().await {
            Err(Error::Cache(_)) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}

impl Download {
    async fn fetch(&self) -> Result<(Remote, Vec<u8>), Error> {
        let remote = Remote::parse(self.url.split('?').next().unwrap_or_default())?;
        if remote.transport != Transport::Http {
            return Err(Error::Url {
                url: display_url(&self.url),
                reason: "an artifact comes from http:// or https://",
            });
        }
        if !digest::is_digest(&self.digest) {
            return Err(remote.failure("its digest is no SHA-256; have the controller that stores it use sha256"));
        }
        let bytes = Request::get(&self.url, None, LARGE_MIB).send(&remote).await?.success(&remote)?.body;
        let promised = self.digest.to_ascii_lowercase();
        blocking(move || match digest::of_content(&bytes) == promised {
            true => Ok((remote, bytes)),
            false => Err(remote.failure("the file does not match status.artifact.digest")),
        })
        .await
    }
}
