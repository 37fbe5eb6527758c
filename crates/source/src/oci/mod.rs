//! One repository of an OCI registry, which holds a chart or an archive of any files.

mod client;

use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;
use ureq::http::Method;

use self::client::Client;
use crate::answers::Answers;
use crate::archive::{self, Layout};
use crate::artifacts::Layer;
use crate::checkout::{Checkout, Shelf};
use crate::digest::{is_digest, of_content};
use crate::scratch::Area;
use crate::semver::{self, Range};
use crate::url::{Remote, join, origin};
use crate::web::{LARGE_MIB, SMALL_MIB};
use crate::{Address, Error, Keyring, display_url};

const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const MAX_TAG_PAGES: usize = 200;

pub(crate) struct Registry {
    client: Client,
    area: Arc<Area>,
    tags: Answers<Arc<Vec<String>>>,
    digests: Answers<String>,
    manifests: Answers<Arc<Value>>,
    pub shelf: Shelf,
}

/// The repository as an HTTP address: the registry, and the name with the chart's at its end.
pub(crate) fn remote(address: &Address, keyring: &Keyring) -> Result<Remote, Error> {
    let url = address.url.trim();
    let folder = url.split_once("://").map_or(url, |(_, rest)| rest).trim_end_matches('/');
    let place = format!("{folder}/{}", address.chart);
    let known_as = format!("oci://{}", place.trim_end_matches('/'));
    let is_plain =
        |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-".contains(&it));
    if !place.trim_end_matches('/').split_once('/').is_some_and(|(_, name)| name.split('/').all(is_plain)) {
        let reason = "write it as oci://registry/name, and give a tag or digest as targetRevision";
        return Err(Error::Url { url: display_url(url), reason });
    }
    let scheme = if keyring.login(&known_as).plain_http { "http" } else { "https" };
    keyring.remote(&format!("{scheme}://{place}"), &known_as)
}

impl Registry {
    pub fn new(remote: Remote, area: Arc<Area>) -> Self {
        let (tags, digests) = Default::default();
        Self {
            client: Client::new(remote),
            area,
            tags,
            digests,
            manifests: Answers::up_to(8),
            shelf: Shelf::keeping(8),
        }
    }

    /// A chart's version.
    pub async fn version(&self, wanted: &str, not_before: Instant) -> Result<String, Error> {
        if semver::is_exact(wanted) {
            return Ok(wanted.to_owned());
        }
        let tags = self.tags(not_before).await?;
        let version = semver::choose(wanted, tags.iter().map(String::as_str));
        version.map(str::to_owned).ok_or_else(|| self.unknown(wanted))
    }

    /// The digest of a tag, or of the highest tag in a range.
    pub async fn digest(&self, wanted: &str, not_before: Instant) -> Result<String, Error> {
        if is_digest(wanted) {
            return Ok(wanted.to_ascii_lowercase());
        }
        let mut tag = if wanted.is_empty() { "latest" } else { wanted }.to_owned();
        if let Some(range) = Range::of_revision(wanted) {
            let tags = self.tags(not_before).await?;
            let names = || tags.iter().map(String::as_str);
            let found = names().find(|name| *name == wanted).or_else(|| range.highest(names()));
            tag = found.ok_or_else(|| self.unknown(wanted))?.to_owned();
        }
        self.digest_of_tag(&tag, not_before).await
    }

    pub async fn digest_of_tag(&self, tag: &str, not_before: Instant) -> Result<String, Error> {
        self.digests.since(tag, not_before, Box::pin(self.look_up(tag))).await
    }

    pub async fn manifest(&self, digest: &str) -> Result<Arc<Value>, Error> {
        self.manifests
            .lasting(digest, |_| true, Box::pin(async { self.read_manifest(digest).await.map(Arc::new) }))
            .await
    }

    async fn read_manifest(&self, digest: &str) -> Result<Value, Error> {
        Ok(serde_json::from_slice(&self.download("manifests", digest, SMALL_MIB).await?).unwrap_or_default())
    }

    pub async fn layer(&self, Layer { manifest, media_type }: &Layer) -> Result<Vec<u8>, Error> {
        let manifest = self.manifest(&manifest.revision).await?;
        let mut layers = manifest["layers"].as_array().into_iter().flatten();
        let detail = match layers.find(|layer| media_type.is_empty() || layer["mediaType"] == **media_type) {
            Some(layer) => {
                return self.download("blobs", layer["digest"].as_str().unwrap_or_default(), LARGE_MIB).await;
            }
            None if media_type.is_empty() => "its manifest has no layers; push an artifact, not an index".to_owned(),
            None => format!("it has no layer of the type {media_type:?}; correct spec.layerSelector"),
        };
        Err(self.client.remote.failure(detail))
    }

    pub async fn unpacked(&self, layer: &Layer) -> Result<Arc<Checkout>, Error> {
        let unpack =
            async { archive::unpack(self.layer(layer).await?, Layout::AsItIs, &self.client.remote, &self.area).await };
        self.shelf.get(layer, Box::pin(unpack)).await
    }

    /// A chart's tag can move, so it is looked up each time.
    pub async fn checkout(&self, revision: &str) -> Result<Arc<Checkout>, Error> {
        let digest = self.digest(revision, Instant::now()).await?;
        self.shelf.get(&digest, Box::pin(self.pull(&digest))).await
    }

    async fn look_up(&self, tag: &str) -> Result<String, Error> {
        if !tag.bytes().all(|it| it.is_ascii_alphanumeric() || b"._-+".contains(&it)) || tag.starts_with('.') {
            return Err(self.unknown(tag));
        }
        // A tag cannot hold a plus, so Helm writes an underscore.
        let url = self.client.url(&format!("manifests/{}", tag.replace('+', "_")));
        // Registries ration pulls, and do not count a HEAD as one.
        let head = self.client.send(Method::HEAD, &url, SMALL_MIB).await?;
        match (head.status, head.header("docker-content-digest")) {
            (200, digest) if is_digest(digest) => Ok(digest.to_ascii_lowercase()),
            (404, _) => Err(self.unknown(tag)),
            _ => Ok(of_content(
                &self.client.send(Method::GET, &url, SMALL_MIB).await?.success(&self.client.remote)?.body,
            )),
        }
    }

    pub async fn tags(&self, not_before: Instant) -> Result<Arc<Vec<String>>, Error> {
        self.tags.since((), not_before, Box::pin(self.list_tags())).await
    }

    async fn list_tags(&self) -> Result<Arc<Vec<String>>, Error> {
        let (remote, mut url, mut tags) = (&self.client.remote, self.client.url("tags/list"), Vec::new());
        for _ in 0..MAX_TAG_PAGES {
            let page = self.client.send(Method::GET, &url, SMALL_MIB).await?;
            let link = page.header("link").split(',').find(|link| link.contains("next"));
            let next = link.and_then(|link| Some(join(&url, link.split_once('<')?.1.split_once('>')?.0)));
            let page = page.json(remote)?;
            tags.extend(
                page["tags"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                    .map(|tag| tag.replace('_', "+")),
            );
            match next {
                None => return Ok(Arc::new(tags)),
                Some(next) if origin(&next) == origin(&url) => url = next,
                Some(_) => return Err(remote.failure("its list of tags continues on another host")),
            }
        }
        Err(remote.failure(format!("it has over {MAX_TAG_PAGES} pages of tags; name one version")))
    }

    async fn pull(&self, digest: &str) -> Result<Arc<Checkout>, Error> {
        let remote = &self.client.remote;
        let manifest = self.read_manifest(digest).await?;
        let (layer, layout) = content_layer(&manifest).map_err(|detail| remote.failure(detail))?;
        archive::unpack(self.download("blobs", layer, LARGE_MIB).await?, layout, remote, &self.area).await
    }

    async fn download(&self, kind: &str, digest: &str, max_mib: u64) -> Result<Vec<u8>, Error> {
        let (remote, url) = (&self.client.remote, self.client.url(&format!("{kind}/{digest}")));
        if !is_digest(digest) {
            return Err(remote.failure("a digest must be sha256: and 64 hex digits"));
        }
        let bytes = self.client.send(Method::GET, &url, max_mib).await?.success(remote)?.body;
        if of_content(&bytes) != digest {
            return Err(remote.failure(format!("what it sent for {digest} has another digest")));
        }
        Ok(bytes)
    }

    fn unknown(&self, wanted: &str) -> Error {
        self.client.remote.failure(format!("it has no tag that matches {wanted:?}; check the name and the version"))
    }
}

/// The digest of the one layer that is an archive. Others, such as a chart's provenance, are passed over.
fn content_layer(manifest: &Value) -> Result<(&str, Layout), String> {
    let layers = manifest["layers"].as_array().into_iter().flatten();
    let layers = layers.filter_map(|layer| layer["mediaType"].as_str().zip(layer["digest"].as_str()));
    let is_archive = |kind: &str| ["tar", "tar+gzip", "tar.gzip"].iter().any(|end| kind.ends_with(end));
    match layers.filter(|(kind, _)| is_archive(kind)).collect::<Vec<_>>()[..] {
        [(_, digest)] if !is_digest(digest) => Err("its layer has no SHA-256 digest".to_owned()),
        [(kind, digest)] => Ok((digest, if kind == CHART_LAYER { Layout::Chart } else { Layout::AsItIs })),
        ref all => Err(format!("it has {} tar layers, and must have exactly one", all.len())),
    }
}
