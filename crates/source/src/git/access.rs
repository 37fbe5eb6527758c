//! Whether a repository can be read, before any app names a revision or a chart in it.

use std::time::Instant;

use crate::charts::index::Index;
use crate::url::{Remote, Transport, origin};
use crate::web::{LARGE_MIB, Request, SMALL_MIB, is_downgrade};
use crate::{Address, Error, Keyring, Kind, Sources, blocking, display_url};

impl Sources {
    /// Lists a Git repository's refs, reads a chart repository's index, or signs in to a registry.
    pub async fn check_access(&self, url: &str, kind: Kind, keyring: &Keyring) -> Result<(), Error> {
        if !keyring.permits(url) {
            return Err(Error::Forbidden { url: display_url(url) });
        }
        match kind {
            Kind::Git => match self.resolve(&Address::new(url), "HEAD", keyring, Instant::now()).await {
                // One that has no commit yet has answered all the same.
                Ok(_) | Err(Error::Revision { .. }) => Ok(()),
                Err(error) => Err(error),
            },
            Kind::Chart => read_index(keyring.remote(url, url)?).await,
            Kind::OciChart | Kind::OciArtifact => sign_in(&registry(url, keyring)?).await,
        }
    }
}

async fn read_index(remote: Remote) -> Result<(), Error> {
    if remote.transport != Transport::Http {
        return Err(Error::Url { url: remote.url, reason: "a chart comes from https://, http:// or a registry" });
    }
    let url = format!("{}/index.yaml", remote.url);
    let request =
        Request { may_compress: true, ..Request::get(url, remote.login.credentials.authorization(), LARGE_MIB) };
    let bytes = request.send(&remote).await?.success(&remote)?.body;
    blocking(move || Index::parse(&bytes).map(drop).map_err(|why| remote.failure(format!("its index.yaml {why}"))))
        .await
}

/// The address may be a whole registry, or a folder in it.
fn registry(url: &str, keyring: &Keyring) -> Result<Remote, Error> {
    let place = url.trim().trim_start_matches("oci://").trim_end_matches('/');
    if place.contains("://") {
        return Err(Error::Url {
            url: display_url(url),
            reason: "write a registry as host/folder or oci://host/folder",
        });
    }
    let known_as = format!("oci://{place}");
    let scheme = if keyring.login(&known_as).plain_http { "http" } else { "https" };
    keyring.remote(&format!("{scheme}://{place}"), &known_as)
}

/// With no credentials it is enough that a registry answers, since what may be pulled depends on the name.
async fn sign_in(remote: &Remote) -> Result<(), Error> {
    let host = origin(&remote.url);
    let url = format!("{}/v2/", if host == "https://docker.io" { "https://registry-1.docker.io" } else { &host });
    let greeting = Request::get(&url, None, SMALL_MIB).send(remote).await?;
    // A host that we were redirected to has no say in where the password goes.
    if greeting.status != 401 || origin(&greeting.url) != origin(&url) {
        return greeting.success(remote).map(drop);
    }
    let Some(login) = remote.login.credentials.authorization() else { return Ok(()) };
    let challenge = greeting.header("www-authenticate");
    let ask = async |url: String| Request::get(url, Some(login.clone()), SMALL_MIB).send(remote).await?.success(remote);
    if !challenge.to_ascii_lowercase().starts_with("bearer ") || login.starts_with("Bearer ") {
        return ask(url).await.map(drop);
    }
    let parameter = |name: &str| challenge.split_once(&format!("{name}=\""))?.1.split('"').next();
    let realm = parameter("realm").filter(|realm| !is_downgrade(&url, realm));
    let realm = realm.ok_or_else(|| remote.failure("it names no HTTPS address to get a token from"))?;
    let token_url = |scope: Option<&str>| {
        let pairs = [("service", parameter("service")), ("scope", scope)];
        let pairs = pairs.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        format!("{realm}{}{query}", if realm.contains('?') { '&' } else { '?' })
    };
    // Some registries give no token without a name, and others none for a name that is only a folder.
    match (ask(token_url(None)).await, remote.url.splitn(4, '/').nth(3)) {
        (Err(_), Some(name)) => ask(token_url(Some(&format!("repository:{name}:pull")))).await.map(drop),
        (outcome, _) => outcome.map(drop),
    }
}
