//! The generators against stand-ins on loopback, which page and limit as GitHub's and GitLab's documentation says.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod faults;
mod options;
mod pulls;
mod repositories;

use serde_json::{Value, json};
use wharf_forge::{Access, Error, Request};
use wharf_testbed::remotes::{Asked, Response, WebServer};

const TOKEN: &str = "s3cret-token";
const SHA: &str = "0123456789abcdef0123456789abcdef01234567";

/// Like a private repository, it is not there for those without the token.
fn forge(answer: impl Fn(&Asked) -> Response + Send + Sync + 'static) -> WebServer {
    let guarded = move |asked: &Asked| {
        if asked.authorization == format!("Bearer {TOKEN}") { answer(asked) } else { Response::status(404) }
    };
    WebServer::plain(guarded).unwrap()
}

fn parameter<'a>(asked: &'a Asked, name: &str) -> Option<&'a str> {
    asked.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

fn page_number(asked: &Asked) -> usize {
    parameter(asked, "page").map_or(1, |it| it.parse().unwrap())
}

/// GitLab's links name another host, as they do behind a proxy, and it gives no totals, as for a long list.
fn page(asked: &Asked, items: &[Value]) -> Response {
    let (number, size) = (page_number(asked), parameter(asked, "per_page").map_or(20, |it| it.parse().unwrap()));
    let header = (number * size < items.len()).then(|| {
        let link = format!("{}?per_page={size}&page={}>; rel=\"next\"", asked.path, number + 1);
        if asked.path.starts_with("/api/v4/") {
            format!("X-Next-Page: {}\r\nLink: <http://gitlab.invalid{link}", number + 1)
        } else {
            format!("Link: <http://{}/first>; rel=\"first\", <http://{}{link}", asked.host, asked.host)
        }
    });
    let items = items.chunks(size).nth(number - 1).unwrap_or_default();
    Response { header, ..Response::ok(json!(items).to_string()) }
}

fn pull(number: usize) -> Value {
    json!({
        "number": number, "title": format!("Change {number}"), "user": {"login": "ada"}, "labels": [],
        "head": {"ref": format!("Fix/No_{number}"), "sha": SHA}, "base": {"ref": "main"},
    })
}

fn github_pulls(server: &WebServer) -> Value {
    json!({"github": {"owner": "acme", "repo": "shop", "api": server.url, "tokenRef": {"secretName": "s", "key": "k"}}})
}

async fn run(request: Result<Request, Error>) -> Result<Vec<Value>, Error> {
    let answer = request?.run(Access { token: format!("{TOKEN}\n"), ..Access::default() }).await;
    Ok(answer?.into_iter().map(Value::Object).collect())
}

fn column(rows: &[Value], key: &str) -> Vec<String> {
    rows.iter().map(|row| row[key].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, words: &str) -> Error {
    let error = result.err().unwrap();
    assert!(error.to_string().contains(words) && !format!("{error:?}").contains(TOKEN), "{error}");
    error
}
