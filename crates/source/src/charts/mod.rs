//! A chart repository: an `index.yaml`, and the archives that it names.

pub(crate) mod index;

use std::sync::Arc;
use std::time::{Duration, Instant};

use self::index::{Index, Release};
use crate::answers::Answers;
use crate::archive::{self, Layout};
use crate::checkout::{Checkout, Shelf};
use crate::scratch::Area;
use crate::url::{Remote, climbs, join, origin};
use crate::web::{LARGE_MIB, Request};
use crate::{Error, Keyring, blocking, digest, semver};

/// How old an index may be that tells where a version is.
const INDEX_LIFE: Duration = Duration::from_secs(60);

pub(crate) struct ChartRepository {
    remote: Remote,
    area: Arc<Area>,
    index: Answers<Arc<Index>>,
    pub shelf: Shelf,
}

impl ChartRepository {
    pub fn new(remote: Remote, area: Arc<Area>) -> Self {
        Self { remote, area, index: Answers::default(), shelf: Shelf::keeping(64) }
    }

    pub async fn resolve(&self, chart: &str, wanted: &str, not_before: Instant) -> Result<String, Error> {
        if semver::is_exact(wanted) {
            return Ok(wanted.to_owned());
        }
        Ok(self.find(chart, wanted, not_before).await?.version)
    }

    pub async fn checkout(&self, chart: &str, version: &str, keyring: &Keyring) -> Result<Arc<Checkout>, Error> {
        let asked = Instant::now();
        let release = match self.find(chart, version, asked.checked_sub(INDEX_LIFE).unwrap_or(asked)).await {
            Ok(release) => release,
            Err(_) => self.find(chart, version, asked).await?,
        };
        let url = join(&format!("{}/", self.remote.url), &release.url.replace(' ', "%20"));
        let host = self.host_of(&url, keyring)?;
        let download = async {
            let request = Request::get(&url, host.login.credentials.authorization(), LARGE_MIB);
            let bytes = request.send(&host).await?.success(&host)?.body;
            let promised = release.digest.trim_start_matches("sha256:").to_ascii_lowercase();
            if !promised.is_empty() && digest::of_content(&bytes) != format!("sha256:{promised}") {
                let detail =
                    format!("the archive of {chart} {version} does not match the digest in index.yaml; index it again");
                return Err(self.remote.failure(detail));
            }
            archive::unpack(bytes, Layout::Chart, &self.remote, &self.area).await
        };
        self.shelf.get((&url, &release.digest, &host), Box::pin(download)).await
    }

    /// An index may name any host, so it must not be able to borrow a login that the project has no right to.
    fn host_of(&self, url: &str, keyring: &Keyring) -> Result<Remote, Error> {
        if !["http://", "https://"].iter().any(|scheme| origin(url).starts_with(scheme)) {
            return Err(self
                .remote
                .failure(format!("its index points to {}; make that the app's repository", origin(url))));
        }
        let mut host = self.remote.clone();
        if origin(url) != origin(&host.url) {
            host.url = origin(url);
            if !keyring.passes_credentials() {
                let own = (keyring.permits(url) && !climbs(url)).then(|| keyring.login(url).credentials);
                host.login.credentials = own.unwrap_or_default();
            }
        }
        Ok(host)
    }

    async fn find(&self, chart: &str, wanted: &str, not_before: Instant) -> Result<Release, Error> {
        let index = self.index.since((), not_before, Box::pin(self.fetch_index())).await?;
        index.find(chart, wanted).map_err(|detail| self.remote.failure(detail))
    }

    async fn fetch_index(&self) -> Result<Arc<Index>, Error> {
        self.parse_index(Arc::new(self.index_file().await?)).await
    }

    pub async fn index_file(&self) -> Result<Vec<u8>, Error> {
        let remote = &self.remote;
        let request =
            Request::get(format!("{}/index.yaml", remote.url), remote.login.credentials.authorization(), LARGE_MIB);
        Ok(Request { may_compress: true, ..request }.send(remote).await?.success(remote)?.body)
    }

    /// For a file that has just been downloaded, so that the charts that it names need no second download of it.
    pub async fn take_index(&self, bytes: Arc<Vec<u8>>) -> Result<Arc<Index>, Error> {
        let index = self.parse_index(bytes).await?;
        self.index.since((), Instant::now(), Box::pin(async { Ok(Arc::clone(&index)) })).await.ok();
        Ok(index)
    }

    async fn parse_index(&self, bytes: Arc<Vec<u8>>) -> Result<Arc<Index>, Error> {
        let remote = self.remote.clone();
        blocking(move || {
            Index::parse(&bytes).map(Arc::new).map_err(|why| remote.failure(format!("its index.yaml {why}")))
        })
        .await
    }
}
