//! What a request's headers say about its sender.

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, HOST, ORIGIN};

pub const COOKIE_NAME: &str = "argocd.token";

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// A token that no browser adds by itself.
pub fn explicit_token(headers: &HeaderMap) -> Option<&str> {
    text(headers, "token").or_else(|| {
        let (scheme, token) = text(headers, AUTHORIZATION.as_str())?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
    })
}

/// Other sites' cookies in the same header need not be text.
pub fn cookie_token(headers: &HeaderMap) -> Option<&str> {
    let pairs = headers.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs
        .filter_map(|pair| str::from_utf8(pair).ok())
        .find_map(|pair| pair.trim().strip_prefix(COOKIE_NAME)?.strip_prefix('=').filter(|token| !token.is_empty()))
}

/// A client that names no origin is not a browser. The browser's own verdict counts first: a proxy may change `Host`.
pub fn is_same_origin(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site == "same-origin";
    }
    let authority = text(headers, ORIGIN.as_str()).and_then(|origin| origin.split_once("://"));
    !headers.contains_key(ORIGIN)
        || authority.zip(text(headers, HOST.as_str())).is_some_and(|((_, ours), host)| ours.eq_ignore_ascii_case(host))
}

pub fn is_json(headers: &HeaderMap) -> bool {
    let media = text(headers, CONTENT_TYPE.as_str()).and_then(|value| value.split(';').next());
    media.is_some_and(|media| media.trim().eq_ignore_ascii_case("application/json"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.as_bytes().try_into().unwrap())).collect()
    }

    #[test]
    fn tokens_are_found_by_their_whole_name() {
        let sent = headers(&[("cookie", "é=1; argocd.token-1=no; argocd.token=yes"), ("authorization", "Basic no")]);
        assert_eq!((explicit_token(&sent), cookie_token(&sent)), (None, Some("yes")));
        assert_eq!(explicit_token(&headers(&[("authorization", "bearer yes")])), Some("yes"));
    }

    #[test]
    fn a_sibling_site_is_another_origin() {
        let is_ours = |name, value| is_same_origin(&headers(&[("host", "cd.example.com"), (name, value)]));
        assert!(is_ours("origin", "https://cd.example.com") && is_ours("sec-fetch-site", "same-origin"));
        assert!(!is_ours("origin", "https://cd.example.com:444") && !is_ours("origin", "null"));
        assert!(!is_ours("sec-fetch-site", "same-site") && !is_ours("sec-fetch-site", "cross-site"));
    }
}
