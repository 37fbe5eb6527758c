//! Repository addresses: which are allowed, which are equal, and how their credentials are kept out of sight.

use std::sync::Arc;

pub use wharf_manifest::redact::url as display_url;

use crate::error::shorten;
use crate::{Error, Login, Trust};

/// An address that is safe to use, and all that is needed to reach it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Remote {
    /// Without credentials.
    pub url: String,
    pub transport: Transport,
    pub login: Login,
    pub trust: Arc<Trust>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Transport {
    Http,
    Ssh,
    Local,
}

impl Remote {
    /// Its login is what the address itself holds.
    pub fn parse(url: &str) -> Result<Self, Error> {
        let url = url.trim();
        let local = |url| Ok(Self::new(url, Transport::Local));
        let parsed = match url.split_once("://").map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest)) {
            _ if url.is_empty() || url.contains(char::is_control) => {
                Err("the address is empty or has a control character in it")
            }
            Some((scheme, rest)) if scheme == "http" || scheme == "https" => Self::parse_http(&scheme, rest),
            Some((scheme, rest)) if scheme == "ssh" => {
                let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
                Self::parse_ssh(format!("ssh://{rest}"), authority, path)
            }
            Some((scheme, rest)) if scheme == "file" => local(format!("file://{rest}")),
            Some(_) => Err(UNKNOWN_TRANSPORT),
            // To git, a colon before the first slash means SSH or a transport helper.
            None => match url.split_once(':').filter(|(first, _)| !first.contains('/')) {
                Some((authority, path)) if authority.contains('@') => Self::parse_ssh(url.to_owned(), authority, path),
                Some(_) => Err(UNKNOWN_TRANSPORT),
                None => local(std::path::absolute(url).map_or_else(|_| url.to_owned(), |it| it.display().to_string())),
            },
        };
        parsed.map_err(|reason| Error::Url { url: display_url(url), reason })
    }

    fn new(url: String, transport: Transport) -> Self {
        Self { url, transport, login: Login::default(), trust: Arc::default() }
    }

    fn parse_http(scheme: &str, rest: &str) -> Result<Self, &'static str> {
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if path.contains(['?', '#', '@']) {
            return Err("write each ?, # and @ after the host, and each / in a password, with a percent escape");
        }
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        check_host_and_path(host, path)?;
        let (username, password) = user.split_once(':').unwrap_or((user, ""));
        let mut remote = Self::new(format!("{scheme}://{host}{}", path.trim_end_matches('/')), Transport::Http);
        let credentials = &mut remote.login.credentials;
        (credentials.username, credentials.password) = (unescape(username), unescape(password));
        if [&credentials.username, &credentials.password].iter().any(|it| it.contains(char::is_control)) {
            return Err("the credentials have a control character in them");
        }
        Ok(remote)
    }

    fn parse_ssh(url: String, authority: &str, path: &str) -> Result<Self, &'static str> {
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        // Git looks for a host in brackets anywhere in the address.
        if !is_plain(user, "._-+@")
            || path.is_empty()
            || path.starts_with(['-', ':'])
            || unescape(path).contains(['@', '['])
        {
            return Err("write it as ssh://user@host/path or user@host:path, with no password");
        }
        check_host_and_path(host, path)?;
        Ok(Self::new(url, Transport::Ssh))
    }

    pub fn failure(&self, detail: impl AsRef<str>) -> Error {
        Error::Fetch { url: self.url.clone(), detail: shorten(detail.as_ref(), 700) }
    }
}

const UNKNOWN_TRANSPORT: &str = "use an https://, http://, ssh:// or user@host:path address";

/// Projects and logins go by the start of an address, so the rest must not lead elsewhere.
fn check_host_and_path(host: &str, path: &str) -> Result<(), &'static str> {
    if host.is_empty() || !is_plain(host, "._-:[]") {
        return Err("the address has no valid host");
    }
    if climbs(path) { Err("the address has .. in its path") } else { Ok(()) }
}

pub(crate) fn climbs(path: &str) -> bool {
    unescape(path).split(['/', '\\']).any(|part| part == "..")
}

fn is_plain(text: &str, signs: &str) -> bool {
    !text.starts_with('-') && text.chars().all(|it| it.is_ascii_alphanumeric() || signs.contains(it))
}

/// The scheme, host and port, in lower case and without a port that goes without saying.
pub(crate) fn origin(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let origin = format!("{scheme}://{}", authority.rsplit('@').next().unwrap_or_default()).to_ascii_lowercase();
    origin.strip_suffix(if origin.starts_with("https:") { ":443" } else { ":80" }).unwrap_or(&origin).to_owned()
}

pub(crate) fn host(url: &str) -> String {
    let origin = origin(url);
    let authority = origin.split_once("://").unwrap_or_default().1;
    let host = authority.strip_prefix('[').map_or(authority.split(':').next(), |address| address.split(']').next());
    host.unwrap_or_default().to_owned()
}

/// Where a link on the page at `base` leads.
pub(crate) fn join(base: &str, link: &str) -> String {
    let (link_path, query) = link.split_at(link.find('?').unwrap_or(link.len()));
    let (scheme, rest) = base.split_once("://").unwrap_or_default();
    if link_path.contains("://") {
        return link.to_owned();
    } else if link.starts_with("//") {
        return format!("{scheme}:{link}");
    } else if link.starts_with('/') {
        return origin(base) + link;
    }
    let mut parts: Vec<_> = rest.split('?').next().unwrap_or_default().split('/').skip(1).collect();
    if !link_path.is_empty() {
        parts.pop();
    }
    for part in link_path.split('/').filter(|_| !link_path.is_empty()) {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    format!("{}/{}{query}", origin(base), parts.join("/"))
}

fn unescape(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.split_at_checked(2).and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend(b"%".iter().copied().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether two addresses name one repository. Letter case, credentials, a final `.git` or `/`, and the two spellings
/// of SSH make no difference.
pub fn same_repository(a: &str, b: &str) -> bool {
    !a.is_empty() && (a == b || normalise(a) == normalise(b))
}

/// One spelling for all those of a repository.
pub(crate) fn normalise(url: &str) -> String {
    let url = display_url(url).to_lowercase();
    let url = url.trim_end_matches('/');
    let url = url.strip_suffix(".git").unwrap_or(url);
    match url.split_once(':') {
        Some((host, path)) if !path.starts_with("//") && !host.contains('/') => {
            format!("ssh://{host}/{}", path.trim_start_matches('/'))
        }
        None if url.contains('@') && !url.contains('/') => format!("ssh://{url}"),
        _ => url.to_owned(),
    }
}

/// Whether an address starts with a prefix, both normalised. A host counts only as a whole.
pub(crate) fn is_within(url: &str, prefix: &str) -> bool {
    let Some((rest, (_, named))) = url.strip_prefix(prefix).zip(prefix.split_once("://")) else { return false };
    !named.is_empty() && (named.contains('/') || rest.is_empty() || rest.starts_with(['/', ':']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_never_shown() {
        for (url, shown) in [
            ("https://me:pw@example.com/a.git", "https://example.com/a.git"),
            ("HTTPS://token@example.com/a", "HTTPS://example.com/a"),
            ("https://me:p/w@x?y@example.com/a", "https://example.com/a"),
            ("https://example.com/a?token=pw", "https://example.com/a"),
            ("me:pw@example.com/a", "example.com/a"),
            ("ssh://me:pw@example.com/a", "ssh://example.com/a"),
            ("git@example.com:a/b.git", "git@example.com:a/b.git"),
            ("/srv/a@b", "/srv/a@b"),
        ] {
            assert_eq!(display_url(url), shown);
        }
    }

    #[test]
    fn spellings_of_one_repository_are_equal() {
        assert!(same_repository("https://Example.com/A/b.git", " https://me:pw@example.com/a/b/"));
        assert!(same_repository("git@example.com:a/b.git", "ssh://git@example.com/a/b"));
        assert!(!same_repository("https://example.com/a/b", "https://example.com/a/bc"));
        assert!(!same_repository("https://example.com/a/b", "git@example.com:a/b"));
        assert!(!same_repository("", ""));
        for ending in [".git", "/", ".git/"] {
            for url in ["https://example.com/a", "git@example.com:a"] {
                assert!(same_repository(url, &format!("{url}{ending}")), "{url}{ending}");
            }
        }
    }

    #[test]
    fn the_login_is_parted_from_the_address() {
        let remote = Remote::parse("https://me:p%40s%s@example.com:8443/a/").unwrap();
        let login = remote.login.credentials;
        assert_eq!(remote.url, "https://example.com:8443/a");
        assert_eq!([login.username, login.password], ["me", "p@s%s"]);
    }

    #[test]
    fn links_lead_where_a_browser_would_go() {
        for (link, url) in [
            ("c.tgz", "https://example.com/a/b/c.tgz"),
            ("./../c?x=../y", "https://example.com/a/c?x=../y"),
            ("/c", "https://example.com/c"),
            ("?page=2", "https://example.com/a/b/list?page=2"),
            ("//example.org/c", "https://example.org/c"),
            ("http://example.org/c", "http://example.org/c"),
        ] {
            assert_eq!(join("https://Example.com:443/a/b/list?page=1", link), url);
        }
    }

    #[test]
    fn other_transports_and_ambiguous_addresses_are_refused() {
        let urls = ["", "ext::true", "example.com:a", "git://example.com/a", "https:///a", "https://a:b/c@example.com"];
        let ssh = ["ssh://-o/a", "-o@example.com:a", "ssh://me:pw@example.com/a", "git@example.com:a/../b", "a@b::c"];
        for url in
            urls.into_iter().chain(["https://a:b%0Ac@example.com/a", "https://example.com/a/%2e%2e/b"]).chain(ssh)
        {
            assert!(matches!(Remote::parse(url), Err(Error::Url { .. })), "{url}");
        }
    }
}
