//! Asks one forge, a request at a time as GitHub wants it, and reads lists to their end.

use std::collections::BTreeSet;
use std::time::{Duration, Instant, SystemTime};

use ring::digest::{SHA256, digest};
use serde_json::Value;
use wharf_source::{Errand, Response};

use crate::forge::{Forge, Site, origin};
use crate::{Access, Error, limits};

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 500;
const MAX_READINGS: usize = 4;
/// For all that a list's items keep.
const MAX_MIB: usize = 32;
const DEADLINE: Duration = Duration::from_secs(20 * 60);

pub(crate) struct Client {
    pub forge: Forge,
    base: String,
    errand: Errand,
    caller: limits::Caller,
    started: Instant,
}

/// What is kept of an item of a list: the values at some JSON pointers, of which the first tells it from the others.
pub(crate) type Row<const N: usize> = [Value; N];

impl Client {
    pub fn new(site: &Site, api: &str, access: Access) -> Result<Self, Error> {
        let token = access.token.trim();
        if !token.chars().all(|it| it.is_ascii_graphic()) {
            return Err(Error::new("the token has a space or another sign that no token has; check its Secret"));
        }
        let authorization = (!token.is_empty()).then(|| format!("Bearer {token}"));
        let caller = digest(&SHA256, format!("{} {token}", origin(api)).as_bytes()).as_ref().to_vec();
        let errand =
            Errand { authorization, authorities: access.authorities, insecure: site.insecure, ..Errand::default() };
        Ok(Self { forge: site.forge, base: site.forge.base(api), errand, caller, started: Instant::now() })
    }

    /// Nothing for a 404.
    pub async fn get(&self, path: &str) -> Result<Option<Value>, Error> {
        let answer = self.send(&format!("{}/{path}", self.base), None).await?;
        answer.map(|it| self.json(path, &it)).transpose()
    }

    pub async fn post(&self, path: &str) -> Result<Value, Error> {
        let answer = self.send(&format!("{}/{path}", self.base), Some(String::new())).await?;
        self.json(path, &answer.ok_or_else(|| self.not_found(path))?)
    }

    /// Pages go by position, so when an item goes between two requests, another slips to a page already read. A list
    /// of several pages is therefore read until a reading has all that the one before it had.
    pub async fn list<const N: usize>(&self, path: &str, pointers: [&str; N]) -> Result<Vec<Row<N>>, Error> {
        let mut before: Option<BTreeSet<String>> = None;
        for _ in 0..MAX_READINGS {
            let reading = self.read(path, &pointers).await;
            let (values, seen, pages) = reading.map_err(|mut error| {
                error.is_not_found &= before.is_none();
                error
            })?;
            if pages == 1 || before.is_some_and(|before| before.is_subset(&seen)) {
                let mut values = values.into_iter();
                return Ok(seen.iter().map(|_| std::array::from_fn(|_| values.next().unwrap_or_default())).collect());
            }
            before = Some(seen);
        }
        Err(self.failure(path, "kept changing while its pages were read"))
    }

    /// The items' values one after another, what tells the items apart, and the count of pages.
    async fn read(&self, path: &str, pointers: &[&str]) -> Result<(Vec<Value>, BTreeSet<String>, usize), Error> {
        let first = format!("{}/{path}{}per_page={PAGE_SIZE}", self.base, if path.contains('?') { '&' } else { '?' });
        let (mut url, mut values, mut seen, mut size) = (first.clone(), Vec::new(), BTreeSet::new(), 0);
        let mut asked = BTreeSet::new();
        while asked.len() < MAX_PAGES {
            if !asked.insert(url.clone()) {
                return Err(self.failure(path, "has pages that lead in a circle"));
            }
            let Some(answer) = self.send(&url, None).await? else {
                let mut error = self.not_found(path);
                error.is_not_found = asked.len() == 1;
                return Err(error);
            };
            let Value::Array(items) = self.json(path, &answer)? else { return Err(self.odd(path)) };
            let (is_full, known) = (items.len() == PAGE_SIZE, seen.len());
            for item in items {
                let row: Vec<_> = pointers.iter().map(|at| item.pointer(at).cloned().unwrap_or_default()).collect();
                let id = row.first().filter(|id| !id.is_null()).ok_or_else(|| self.odd(path))?;
                if seen.insert(id.to_string()) {
                    size += row.iter().map(|it| size_of::<Value>() + it.to_string().len()).sum::<usize>();
                    values.extend(row);
                }
            }
            if size > MAX_MIB << 20 {
                return Err(self.failure(path, &format!("is larger than the limit of {MAX_MIB} MiB")));
            }
            let numbered = |page: &str| page.parse::<u32>().ok().map(|page| format!("{first}&page={page}"));
            url = match (answer.header("x-next-page").trim(), next_link(answer.header("link"))) {
                ("", None) if !is_full => return Ok((values, seen, asked.len())),
                ("", None) if seen.len() == known => return Err(self.failure(path, "gives the same page again")),
                // A proxy may drop the headers, so a full page is never taken for the last.
                ("", None) => format!("{first}&page={}", asked.len() + 1),
                ("", Some(link)) if origin(link) == origin(&self.base) => link.to_owned(),
                // A link holds the forge's public name, which need not be the one that it is reached by.
                ("", Some(link)) => (link.split(['?', '&']).find_map(|it| numbered(it.strip_prefix("page=")?)))
                    .ok_or_else(|| self.failure(path, &format!("goes on at another host; {OWN_NAME}")))?,
                (page, _) => numbered(page).ok_or_else(|| self.odd(path))?,
            };
        }
        Err(self.failure(path, &format!("has more than the limit of {MAX_PAGES} pages")))
    }

    async fn send(&self, url: &str, form: Option<String>) -> Result<Option<Response>, Error> {
        let server = origin(&self.base);
        let limited = |wait| {
            Error::new(format!("the rate limit of {server} is used up{}", self.if_anonymous("; a tokenRef raises it")))
                .after(wait)
        };
        if let Some(wait) = limits::pause_left(&self.caller) {
            return Err(limited(wait));
        } else if self.started.elapsed() > DEADLINE {
            return Err(Error::new(format!("reading {server} took too long; narrow it with repositoryMatch")));
        }
        let answer = Errand { url: url.to_owned(), form, ..self.errand.clone() }.send().await.map_err(unreachable)?;
        let path = url.strip_prefix(&self.base).unwrap_or_default().trim_start_matches('/');
        // The token did not go there, so the answer has only what is public.
        if origin(&answer.url) != server {
            return Err(self.failure(path, &format!("redirects to another host; {OWN_NAME}")));
        }
        let wait = limits::wait(answer.status, |name| answer.header(name), now());
        if let Some(wait) = wait {
            limits::pause(&self.caller, wait);
        }
        let refusal = |cure| self.failure(path, &format!("answered with status {}{cure}", answer.status));
        match (answer.status, wait) {
            _ if answer.header("x-github-sso").starts_with("partial-results") => {
                Err(self.failure(path, "answered in part; authorise the token for the organisation's single sign-on"))
            }
            (200 | 201, _) => Ok(Some(answer)),
            (404, _) => Ok(None),
            (403 | 429, Some(wait)) => Err(limited(wait)),
            (401, _) if self.errand.authorization.is_some() => Err(refusal("; the token is wrong or has expired")),
            (401, _) => Err(refusal("; it needs a tokenRef")),
            // One of GitHub's secondary limits may look just like this.
            (403, _) => Err(refusal("; check what the token may read").after(limits::USUAL_WAIT)),
            (_, Some(wait)) => Err(refusal("").after(wait)),
            _ => Err(refusal("")),
        }
    }

    fn json(&self, path: &str, answer: &Response) -> Result<Value, Error> {
        serde_json::from_slice(&answer.body).map_err(|_| self.odd(path))
    }

    pub fn not_found(&self, path: &str) -> Error {
        let hint = self.if_anonymous(" (there is no tokenRef)");
        self.failure(path, &format!("was not found; check the name, and that the token may read it{hint}"))
    }

    pub fn odd(&self, path: &str) -> Error {
        self.failure(path, &format!("did not answer as {:?} does; check api", self.forge))
    }

    pub fn failure(&self, path: &str, problem: &str) -> Error {
        Error::new(format!("{}/{} {problem}", self.base, path.split('?').next().unwrap_or_default()))
    }

    fn if_anonymous(&self, hint: &'static str) -> &'static str {
        if self.errand.authorization.is_none() { hint } else { "" }
    }
}

const OWN_NAME: &str = "set api to the address that the forge calls itself by";

pub(crate) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn unreachable(error: wharf_source::Error) -> Error {
    Error::new(match error {
        wharf_source::Error::Fetch { detail, .. } => detail,
        wharf_source::Error::Url { url, reason } => format!("cannot ask {url}: {reason}"),
        other => other.to_string(),
    })
}

/// From a `Link` header. An address may hold commas, so the brackets part the links.
fn next_link(header: &str) -> Option<&str> {
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    let is_next = |parameter: &str| {
        let (name, value) = parameter.split_once('=').unwrap_or_default();
        name.trim().eq_ignore_ascii_case("rel")
            && value.split(['"', ' ', ',']).any(|it| it.eq_ignore_ascii_case("next"))
    };
    links.find(|(_, parameters)| parameters.split(';').any(is_next)).map(|(url, _)| url)
}

/// The strings in a list, or the names of its maps.
pub(crate) fn names(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(|it| it.as_str().or(it["name"].as_str())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_link_is_found_among_the_others() {
        for (header, next) in [
            (
                r#"<a?page=1>; rel="prev", <a?labels=x,y&page=3>; rel="next", <z>; rel="last""#,
                Some("a?labels=x,y&page=3"),
            ),
            ("<a>;rel=next, <b>;rel=last", Some("a")),
            (r#"<a>; title="next"; rel="first", <b>; REL="last next""#, Some("b")),
            (r#"<next>; rel="prev""#, None),
            ("", None),
        ] {
            assert_eq!(next_link(header), next, "{header}");
        }
    }
}
