//! URLs, taken apart and put together as Go does it. No error quotes one, as it may hold a password.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Call, Func};
use crate::go::literal::lossy;
use crate::go::value::{Holds, Value};
use crate::{Result, fail};

pub const FUNCS: &[Func] = &[
    Func("urlParse", "s", |it| {
        let Some(url) = parse(it.str(0)) else { return fail("the text is not a URL") };
        let port = url.host.rsplit_once(':').filter(|(_, port)| is_port(port));
        let hostname = port.map_or(&*url.host, |(name, _)| name);
        let hostname = hostname.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(hostname);
        let dict = it.budget.dict(Holds::Anything)?;
        let parts = [&*url.scheme, url.opaque, &url.user, &url.host, &url.path, url.query, &url.fragment, hostname];
        for (name, part) in NAMES.into_iter().chain(["hostname"]).zip(parts) {
            it.budget.insert(&dict, name, it.text(part)?)?;
        }
        Ok(Value::Dict(dict))
    }),
    Func("urlJoin", "d", join),
];

const NAMES: [&str; 7] = ["scheme", "opaque", "userinfo", "host", "path", "query", "fragment"];

// What is escaped in each part.
const USER: &AsciiSet = &but(NON_ALPHANUMERIC, b"-_.~$&+,;=");
const HOST: &AsciiSet = &but(USER, b"!'()*:[]<>\"");
const PATH: &AsciiSet = &but(USER, b"/:@");
const FRAGMENT: &AsciiSet = &but(PATH, b"?!()*");

const fn but(set: &AsciiSet, kept: &[u8]) -> AsciiSet {
    match kept {
        [last] => set.remove(*last),
        [first, rest @ ..] => but(&set.remove(*first), rest),
        [] => set.union(AsciiSet::EMPTY),
    }
}

#[derive(Default)]
struct Url<'a> {
    scheme: String,
    opaque: &'a str,
    user: String,
    host: String,
    path: String,
    query: &'a str,
    fragment: String,
}

fn parse(text: &str) -> Option<Url<'_>> {
    let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
    let (mut rest, query) = text.split_once('?').unwrap_or((text, ""));
    if text.contains(|it: char| it.is_ascii_control()) {
        return None;
    }
    let mut url = Url { query, fragment: decode(fragment)?, ..Url::default() };
    // A colon before any slash must end a scheme.
    if let Some((scheme, after)) = rest.split_once(':').filter(|(scheme, _)| !scheme.contains('/')) {
        let is_scheme = scheme.starts_with(|it: char| it.is_ascii_alphabetic()) && is_made_of(scheme, "+-.");
        (url.scheme, rest) = (is_scheme.then(|| scheme.to_ascii_lowercase())?, after);
        if !rest.starts_with('/') {
            return Some(Url { opaque: rest, ..url });
        }
    }
    if let Some(after) = rest.strip_prefix("//").filter(|after| !url.scheme.is_empty() || !after.starts_with('/')) {
        let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let name_end = if host.starts_with('[') { host.rfind(']')? + 1 } else { host.rfind(':').unwrap_or(host.len()) };
        let has_good_port = host[name_end..].strip_prefix(':').map_or(name_end == host.len(), is_port);
        let hides_ascii = host.split('%').skip(1).any(|code| code < "8" && !code.starts_with("25"));
        if !has_good_port
            || hides_ascii
            || !is_made_of(&host.replace(|it: char| !it.is_ascii(), ""), "-_.~$&+,;=!'()*:[]<>\"%")
        {
            return None;
        }
        (url.user, url.host, rest) = (user_info(user)?, decode(host)?, path);
    }
    Some(Url { path: decode(rest)?, ..url })
}

fn is_made_of(text: &str, marks: &str) -> bool {
    text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
}

fn is_port(text: &str) -> bool {
    text.bytes().all(|it| it.is_ascii_digit())
}

fn decode(text: &str) -> Option<String> {
    let is_code = |after: &str| after.as_bytes().get(..2).is_some_and(|code| code.iter().all(u8::is_ascii_hexdigit));
    text.split('%').skip(1).all(is_code).then(|| lossy(&percent_decode_str(text).collect::<Vec<_>>()))
}

/// The name and the password, each escaped afresh.
fn user_info(text: &str) -> Option<String> {
    let parts = text.splitn(2, ':').map(|part| Some(utf8_percent_encode(&decode(part)?, USER).to_string()));
    Some(parts.collect::<Option<Vec<_>>>().filter(|_| is_made_of(text, "-._:~!$&'()*+,;=%@"))?.join(":"))
}

fn join(call: &Call) -> Result<Value> {
    let mut parts: [std::rc::Rc<str>; 7] = Default::default();
    for (part, name) in parts.iter_mut().zip(NAMES) {
        match call.dict(0)?.get(name) {
            Some(Value::Text(text)) => *part = call.budget.read(text.len()).map(|()| text)?,
            Some(_) => return fail(format!("{name} must be a string")),
            None => {}
        }
    }
    let [scheme, opaque, user, host, path, query, fragment] = parts.each_ref().map(|part| &**part);
    let Some(user) = user_info(user) else { return fail("userinfo has a character that must be escaped") };
    let around = |before: &str, part: &str, after: &str| match part {
        "" => String::new(),
        _ => [before, part, after].concat(),
    };
    let encode = |part, set| utf8_percent_encode(part, set).to_string();
    let authority = around("", &user, "@") + &encode(host, HOST);
    let path = if path == "*" { path.to_owned() } else { encode(path, PATH) };
    let mut url = around("", scheme, ":");
    if !opaque.is_empty() {
        url += opaque;
    } else if !authority.is_empty() || (!scheme.is_empty() && !path.is_empty()) {
        let needs_slash = !host.is_empty() && !path.starts_with('/');
        url += &format!("//{authority}{}", around(if needs_slash { "/" } else { "" }, &path, ""));
    } else {
        let seems_scheme = path.split('/').next().is_some_and(|first| first.contains(':'));
        url += &around(if seems_scheme { "./" } else { "" }, &path, "");
    }
    call.text(url + &around("?", query, "") + &around("#", &encode(fragment, FRAGMENT), ""))
}
