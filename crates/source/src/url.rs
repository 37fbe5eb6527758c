//! Repository addresses: which are allowed, which are equal, and how their credentials are kept out of sight.

use crate::Error;
pub use wharf_manifest::redact::url as display_url;

/// An address that git may be given.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Remote {
    /// Without credentials.
    pub url: String,
    pub login: Option<Login>,
    pub is_local: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Login {
    /// The scheme, host and port that may be told the rest.
    pub origin: String,
    pub username: String,
    pub password: String,
}

impl Remote {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let url = url.trim();
        let refuse = |reason| Err(Error::Url { url: display_url(url), reason });
        let local = |url| Ok(Self { url, login: None, is_local: true });
        if url.is_empty() || url.contains(char::is_control) {
            return refuse("the address is empty or has a control character in it");
        }
        match url.split_once("://").map(|(scheme, rest)| (scheme.to_ascii_lowercase(), rest)) {
            Some((scheme, rest)) if scheme == "http" || scheme == "https" => {
                Self::parse_http(&scheme, rest).or_else(refuse)
            }
            Some((scheme, rest)) if scheme == "file" => local(format!("file://{rest}")),
            // To git, a colon before the first slash means SSH or a transport helper.
            None if !url.split('/').next().is_some_and(|first| first.contains(':')) => {
                local(std::path::absolute(url).map_or_else(|_| url.to_owned(), |path| path.display().to_string()))
            }
            _ => refuse("only http:// and https:// are supported; use the repository's HTTPS address"),
        }
    }

    fn parse_http(scheme: &str, rest: &str) -> Result<Self, &'static str> {
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        if path.contains(['?', '#', '@']) {
            return Err("write each ?, # and @ after the host, and each / in a password, with a percent escape");
        }
        let (user, host) = authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));
        if host.is_empty() {
            return Err("the address has no host");
        }
        let origin = format!("{scheme}://{host}");
        let login = user.map(|user| {
            let (username, password) = user.split_once(':').unwrap_or((user, ""));
            Login { origin: origin.clone(), username: unescape(username), password: unescape(password) }
        });
        if login.iter().flat_map(|login| [&login.username, &login.password]).any(|it| it.contains(char::is_control)) {
            return Err("the credentials have a control character in them");
        }
        Ok(Self { url: format!("{origin}{}", path.trim_end_matches('/')), login, is_local: false })
    }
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
    let a = normalise(a);
    !a.is_empty() && a == normalise(b)
}

fn normalise(url: &str) -> String {
    let url = display_url(url).to_lowercase();
    let url = url.trim_end_matches('/');
    let url = url.strip_suffix(".git").unwrap_or(url);
    match url.split_once(':') {
        Some((host, path)) if !path.starts_with("//") && !host.contains('/') => {
            format!("ssh://{host}/{}", path.trim_start_matches('/'))
        }
        _ => url.to_owned(),
    }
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
    }

    #[test]
    fn the_login_is_parted_from_the_address() {
        let remote = Remote::parse("https://me:p%40s%s@example.com:8443/a/").unwrap();
        let login = remote.login.unwrap();
        assert_eq!(remote.url, "https://example.com:8443/a");
        assert_eq!([login.origin, login.username, login.password], ["https://example.com:8443", "me", "p@s%s"]);
    }

    #[test]
    fn other_transports_and_ambiguous_addresses_are_refused() {
        let urls =
            ["", "ext::true", "git@example.com:a", "git://example.com/a", "https:///a", "https://a:b/c@example.com"];
        for url in urls.into_iter().chain(["https://a:b%0Ac@example.com/a"]) {
            assert!(matches!(Remote::parse(url), Err(Error::Url { .. })), "{url}");
        }
    }
}
