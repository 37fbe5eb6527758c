//! Calls every method and route with no token, with one that may only read, and with one that may do nothing.
//!
//! The lists of what is served are those that the routers are built from. Whatever is not classed here fails the test.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use ureq::http::{Request, Response};
use ureq::{Agent, Body};
use wharf_api::{Method, Route, SIGN_IN_ROUTES};
use wharf_proto::{SIGNATURES, Signature};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::{App, GitServer};

use crate::server::{Server, plane};

/// The app, its ConfigMap, and a project, a set, a repository, a cluster and an account all have this in their names.
const NAME: &str = "quarry";
const DENIED: u64 = 7;
const UNAUTHENTICATED: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Class {
    Open,
    /// For anybody with a token, about themselves.
    Own,
    Read,
    Change,
}

const METHODS: &[(&str, Class, &str)] = &[
    ("Version", Class::Open, "Version"),
    ("Settings", Class::Open, "Get"),
    ("Session", Class::Open, "Create"),
    ("Session", Class::Own, "GetUserInfo Delete"),
    ("Account", Class::Own, "CanI"),
    ("Account", Class::Read, "ListAccounts GetAccount"),
    ("Account", Class::Change, "UpdatePassword CreateToken DeleteToken"),
    ("Application", Class::Read, "List Get Watch ResourceTree ManagedResources ServerSideDiff GetManifests"),
    ("Application", Class::Read, "GetResource ListResourceActions PodLogs"),
    ("Application", Class::Change, "Create Update UpdateSpec Patch Delete Sync Rollback TerminateOperation"),
    ("Application", Class::Change, "GetManifestsWithFiles RunResourceAction RunResourceActionV2"),
    ("ApplicationSet", Class::Read, "List Get Watch ResourceTree"),
    ("ApplicationSet", Class::Change, "Create Delete Generate"),
    ("Project", Class::Read, "List Get GetDetailedProject GetGlobalProjects GetSyncWindowsState"),
    ("Project", Class::Change, "Create Update Delete CreateToken DeleteToken"),
    ("Repository", Class::Read, "ListRepositories Get"),
    ("Repository", Class::Change, "ValidateAccess CreateRepository UpdateRepository DeleteRepository"),
    ("RepoCreds", Class::Read, "ListRepositoryCredentials"),
    ("RepoCreds", Class::Change, "CreateRepositoryCredentials UpdateRepositoryCredentials DeleteRepositoryCredentials"),
    ("Cluster", Class::Read, "List Get"),
    ("Cluster", Class::Change, "Create Update Delete"),
];

const PAGES: &[(&str, Class, &str)] = &[
    ("GET", Class::Open, "/login /static/{file} /auth/login /auth/callback /api/dex/{*rest} /healthz /readyz"),
    ("POST", Class::Open, "/login /auth/logout /api/dex/{*rest} /api/webhook"),
    ("POST", Class::Own, "/theme /logout"),
    ("GET", Class::Read, "/ /apps/{name} /apps/{name}/plan /apps/{name}/sync /apps/{name}/history /unmanaged"),
    ("GET", Class::Read, "/objects/{kind}/{namespace}/{name} /sets /sets/{name} /metrics"),
    // As in Argo CD, whoever may get an app may have it compared again.
    ("POST", Class::Read, "/apps/{name}/refresh"),
    ("POST", Class::Change, "/apps/{name}/sync /apps/{name}/terminate"),
    ("POST", Class::Change, "/apps/{name}/reconcile /apps/{name}/suspend /apps/{name}/resume /apps/{name}/approve"),
    ("GET", Class::Change, "/apps/{name}/approve"),
    ("GET", Class::Change, "/apps/{name}/actions/{action}/{kind}/{namespace}/{object}"),
    ("POST", Class::Change, "/apps/{name}/actions/{action}/{kind}/{namespace}/{object}"),
];

const OTHER_ROUTES: &[(&str, &str)] =
    &[("GET", "/healthz"), ("GET", "/readyz"), ("GET", "/metrics"), ("POST", "/api/webhook")];

fn class_in(table: &[(&str, Class, &str)], group: &str, name: &str) -> Result<Class> {
    let row = table.iter().find(|(theirs, _, names)| *theirs == group && names.split(' ').any(|it| it == name));
    Ok(row.with_context(|| format!("{group} {name} is not covered: add it to this test's table"))?.1)
}

/// Whatever of it fits the method's request, so that each call is about something that exists.
fn request(signature: &Signature) -> Result<Value> {
    let spec = json!({"project": NAME, "source": {"repoURL": "https://localhost:1/quarry"}});
    let (stored, url) = (json!({"metadata": {"name": NAME}, "spec": spec}), "https://localhost:1/quarry");
    let set = json!({"metadata": {"name": NAME}, "spec": {"template": stored}});
    let words = json!({
        "name": NAME, "applicationName": NAME, "appName": NAME, "project": NAME, "role": NAME, "id": 0,
        "kind": "ConfigMap", "version": "v1", "namespace": NAME, "resourceName": NAME, "action": "restart",
        "resource": "applications", "subresource": "*", "repo": url, "url": url, "server": url,
        "application": stored, "spec": spec, "applicationset": set, "applicationSet": set, "query": {"name": NAME},
    });
    let messages = json!({
        "project": {"metadata": {"name": NAME}}, "repo": {"repo": url}, "creds": {"url": url},
        "cluster": {"server": url}, "id": {"value": url},
    });
    let fitted = |json: &Value| signature.request.decode(&signature.request.encode(json));
    Ok(merged(fitted(&words)?, fitted(&messages)?))
}

struct Caller<'a> {
    server: &'a Server,
    token: Option<String>,
}

/// gRPC's code, and the beginning of what was answered.
type Outcome = (u64, String);

impl Caller<'_> {
    fn send(&self, verb: &str, path: &str, media: &str, body: Vec<u8>) -> Result<Response<Body>> {
        let config = Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let agent = config.allow_non_standard_methods(true).build().new_agent();
        // On loopback the metrics are open to all but a proxy.
        let request =
            Request::builder().method(verb).uri(format!("{}{path}", self.server.0.url())).header("via", "test");
        let request =
            self.token.iter().fold(request.header("content-type", media), |it, token| it.header("token", token));
        Ok(if body.is_empty() && verb != "POST" {
            agent.run(request.body(())?)
        } else {
            agent.run(request.body(body)?)
        }?)
    }

    fn grpc(&self, signature: &Signature) -> Result<Outcome> {
        let message = signature.request.encode(&request(signature)?);
        let frame = [&[0][..], &u32::try_from(message.len())?.to_be_bytes(), &message].concat();
        let (head, body) =
            self.send("POST", &format!("/{}", signature.name), "application/grpc-web+proto", frame)?.into_parts();
        if let Some(code) = head.headers.get("grpc-status") {
            return Ok((code.to_str()?.parse()?, head.headers["grpc-message"].to_str()?.to_owned()));
        }
        let mut bytes = Vec::new();
        if !signature.gives_stream {
            body.into_reader().read_to_end(&mut bytes)?;
        }
        Ok((0, String::from_utf8_lossy(&bytes).into_owned()))
    }

    fn rest(&self, signature: &Signature, route: &Route) -> Result<Outcome> {
        let request = request(signature)?;
        let escaped = |text: &str| text.replace('/', "%2F");
        let filled = |part: &str| match part.strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
            Some(field) => match request.pointer(&format!("/{}", field.replace('.', "/"))) {
                Some(Value::String(text)) => escaped(text),
                _ => "1".to_owned(),
            },
            None => part.to_owned(),
        };
        let path = route.path.split('/').map(filled).collect::<Vec<_>>().join("/");
        let is_spare = |key: &str| route.body != "*" && key != route.body && !route.path.contains(&format!("{{{key}"));
        let spare = request.as_object().into_iter().flatten().filter(|(key, _)| is_spare(key));
        let query: String =
            spare.filter_map(|(key, value)| Some(format!("{key}={}&", escaped(value.as_str()?)))).collect();
        let body = match route.body {
            "" => String::new(),
            "*" => request.to_string(),
            field => request[field].to_string(),
        };
        let (head, body) =
            self.send(route.verb, &format!("{path}?{query}"), "application/json", body.into())?.into_parts();
        let mut line = String::new();
        if !signature.gives_stream || !head.status.is_success() {
            BufReader::new(body.into_reader()).read_line(&mut line)?;
        }
        let code = serde_json::from_str::<Value>(&line).unwrap_or_default()["code"].as_u64();
        Ok((if head.status.is_success() { 0 } else { code.context(line.clone())? }, line))
    }

    fn page(&self, verb: &str, pattern: &str) -> Result<Outcome> {
        let path = pattern.replace("{kind}", "ConfigMap").replace("{action}", "restart").replace("{file}", "wharf.js");
        let path =
            ["{name}", "{namespace}", "{object}", "{*rest}"].iter().fold(path, |path, part| path.replace(part, NAME));
        let (head, mut body) = self.send(verb, &path, "application/x-www-form-urlencoded", Vec::new())?.into_parts();
        let wants_sign_in = head.headers.get("location").is_some_and(|to| to.as_bytes().starts_with(b"/login"));
        let code = match head.status.as_u16() {
            401 => UNAUTHENTICATED,
            300..=399 if wants_sign_in && self.token.is_none() => UNAUTHENTICATED,
            403 => DENIED,
            ..=399 => 0,
            other => other.into(),
        };
        Ok((code, body.read_to_string()?))
    }
}

enum Door {
    Grpc(&'static Signature),
    Rest(&'static Signature, Route),
    Page(&'static str, &'static str),
}

fn doors() -> Result<Vec<(String, Class, Door)>> {
    let mut doors = Vec::new();
    for Method { name, routes, .. } in wharf_api::methods() {
        let signature = SIGNATURES.iter().find(|signature| signature.name == name).context(name)?;
        let (service, method) = name.split_once('.').and_then(|(_, rest)| rest.split_once("Service/")).context(name)?;
        let class = class_in(METHODS, service, method)?;
        doors.push((name.to_owned(), class, Door::Grpc(signature)));
        doors.extend(routes.iter().map(|it| (format!("{} {}", it.verb, it.path), class, Door::Rest(signature, *it))));
    }
    for (verb, path) in [wharf_ui::ROUTES, SIGN_IN_ROUTES, OTHER_ROUTES].concat() {
        doors.push((format!("{verb} {path}"), class_in(PAGES, verb, path)?, Door::Page(verb, path)));
    }
    Ok(doors)
}

/// A route that was added to a router by hand would be in none of the lists.
#[test]
fn every_route_is_in_a_list() -> Result<()> {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let (mut paths, mut found) =
        (vec![crates.join("api/src"), crates.join("ui/src"), crates.join("wharfinger/src")], 0);
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
            continue;
        }
        for call in fs::read_to_string(&path)?.split(".route(").skip(1) {
            let Some(route) = call.trim_start().strip_prefix('"').and_then(|rest| rest.split('"').next()) else {
                continue;
            };
            let is_listed = PAGES.iter().any(|(_, _, routes)| routes.split(' ').any(|it| it == route));
            assert!(is_listed || route == "/api/{*rest}", "{route} in {} is not covered", path.display());
            found += 1;
        }
    }
    assert!(found > 0);
    Ok(())
}

#[test]
fn no_door_is_open_to_somebody_without_the_right() -> Result<()> {
    let (server, client) = (Server::new("walk")?, plane()?.client());
    client.ensure_namespace(NAME)?;
    let repo = GitServer::start()?.repo(NAME)?;
    repo.commit([("a.yaml", &objects::config_map(NAME, NAME, json!({"key": "treasure"})))])?;
    let anywhere =
        json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}], "roles": [{"name": NAME}]});
    let argo = |kind, spec| objects::object("argoproj.io/v1alpha1", kind, "walk", NAME, json!({"spec": spec}));
    client.create(&argo("AppProject", anywhere))?;
    client.create(&argo(
        "ApplicationSet",
        json!({"generators": [], "template": {"metadata": {}, "spec": {"project": NAME, "destination": {}}}}),
    ))?;
    for (kind, key) in [("repository", "url"), ("repo-creds", "url"), ("cluster", "server")] {
        let secret = objects::secret("walk", kind, json!({key: "https://localhost:1/quarry", "config": "{}"}));
        client.create(&merged(secret, json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": kind}}})))?;
    }
    let app = App::create(&server.0, NAME, &repo, json!({"spec": {"project": NAME}}))?;
    app.sync(json!({}))?;
    app.synced()?;
    server.0.account(NAME, "")?;
    let callers =
        [None, Some(server.0.account("reader", "g, reader, role:readonly")?), Some(server.0.account("stranger", "")?)];
    let [nobody, reader, stranger] = callers.map(|token| Caller { server: &server, token });

    let (mut faults, mark, mut doors) = (BTreeSet::new(), server.0.audit_mark()?, doors()?);
    // Signing out may end a token.
    doors.sort_by_key(|(_, class, _)| *class == Class::Own);
    for (name, class, door) in &doors {
        let call = |caller: &Caller| match door {
            Door::Grpc(signature) => caller.grpc(signature),
            Door::Rest(signature, route) => caller.rest(signature, route),
            Door::Page(verb, path) => caller.page(verb, path),
        };
        let mut expect = |who: &str, caller: &Caller, is_right: &dyn Fn(u64, &str) -> bool| {
            let (code, text) = call(caller).with_context(|| format!("{name} for {who}"))?;
            let start = &text[..text.floor_char_boundary(200)];
            faults.extend((!is_right(code, &text)).then(|| format!("{name} answers {who} with {code}: {start}")));
            anyhow::Ok(())
        };
        let tells_nothing = |code, text: &str| !text.contains("treasure") && (code != 0 || !text.contains(NAME));
        match class {
            Class::Open => expect("nobody", &nobody, &tells_nothing)?,
            _ => expect("nobody", &nobody, &|code, _| code == UNAUTHENTICATED)?,
        }
        match class {
            Class::Open | Class::Own => {}
            Class::Read => expect("a reader", &reader, &|code, _| ![DENIED, UNAUTHENTICATED, 404].contains(&code))?,
            Class::Change => expect("a reader", &reader, &|code, _| code == DENIED)?,
        }
        match class {
            Class::Change => expect("a stranger", &stranger, &|code, _| [DENIED, 404].contains(&code))?,
            _ => expect("a stranger", &stranger, &tells_nothing)?,
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    // The refresh is a patch of the app, and so is the status that it leads to.
    let mut writes = server.0.writes_since(mark)?;
    writes.retain(|write| !(write.verb == "patch" && write.resource == "applications") && write.resource != "events");
    assert!(writes.is_empty() && app.read()?["operation"].is_null(), "{writes:?}");
    println!("{} methods and routes", doors.len());
    Ok(())
}
