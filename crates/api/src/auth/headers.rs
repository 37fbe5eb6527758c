//! What a request's headers say about its sender.

use std::borrow::Cow;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, COOKIE, HOST, ORIGIN};

pub const COOKIE_NAME: &str = "argocd.token";
/// Browsers keep 4,096 bytes, the name included.
const LONGEST_COOKIE: usize = 4000;
const MOST_COOKIES: usize = 20;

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
pub fn cookies(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    let pairs = headers.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='))
}

pub fn cookie<'a>(headers: &'a HeaderMap, wanted: &str) -> Option<&'a str> {
    cookies(headers).find(|(name, value)| *name == wanted && !value.is_empty()).map(|(_, value)| value)
}

/// By the header `token`, a bearer token or the cookie, whichever comes first.
pub fn token(headers: &HeaderMap) -> Option<Cow<'_, str>> {
    explicit_token(headers).map(Cow::Borrowed).or_else(|| cookie_token(headers))
}

fn cookie_token(headers: &HeaderMap) -> Option<Cow<'_, str>> {
    let first = cookie(headers, COOKIE_NAME)?;
    let Some((count, start)) = first.split_once(':') else { return Some(first.into()) };
    let count = count.parse().ok().filter(|count| *count <= MOST_COOKIES)?;
    let rest = (1..count).map(|index| cookie(headers, &format!("{COOKIE_NAME}-{index}")));
    [Some(start)].into_iter().chain(rest).collect::<Option<String>>().map(Cow::Owned)
}

/// Each `name=value`. A token with many groups is cut into several, the first of which counts them, as in Argo CD.
/// None if it is too long even for that.
pub fn token_cookies(token: &str) -> Option<Vec<String>> {
    let parts: Vec<_> = token.as_bytes().chunks(LONGEST_COOKIE).map(String::from_utf8_lossy).collect();
    let pair = |(index, part)| match (index, parts.len()) {
        (0, 1) => format!("{COOKIE_NAME}={part}"),
        (0, count) => format!("{COOKIE_NAME}={count}:{part}"),
        _ => format!("{COOKIE_NAME}-{index}={part}"),
    };
    (parts.len() <= MOST_COOKIES).then(|| parts.iter().enumerate().map(pair).collect())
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
        assert_eq!((explicit_token(&sent), cookie_token(&sent)), (None, Some("yes".into())));
        assert_eq!(explicit_token(&headers(&[("authorization", "bearer yes")])), Some("yes"));
    }

    #[test]
    fn a_long_token_is_cut_and_joined_again() {
        for (length, count) in [(1, 1), (4000, 1), (4001, 2), (80_000, 20)] {
            let long: String = ('a'..='w').cycle().take(length).collect();
            let mut pairs = token_cookies(&long).unwrap();
            assert!(pairs.len() == count && pairs.iter().all(|pair| pair.len() < 4096));
            pairs.reverse();
            assert_eq!(token(&headers(&[("cookie", &pairs.join("; "))])).unwrap(), long);
            assert_eq!(token(&headers(&[("cookie", &pairs[1..].join("; "))])), None);
        }
        assert_eq!(token_cookies(&"a".repeat(80_001)), None);
    }

    #[test]
    fn a_sibling_site_is_another_origin() {
        let is_ours = |name, value| is_same_origin(&headers(&[("host", "cd.example.com"), (name, value)]));
        assert!(is_ours("origin", "https://cd.example.com") && is_ours("sec-fetch-site", "same-origin"));
        assert!(!is_ours("origin", "https://cd.example.com:444") && !is_ours("origin", "null"));
        assert!(!is_ours("sec-fetch-site", "same-site") && !is_ours("sec-fetch-site", "cross-site"));
    }
}
