//! Finds, lists and shows sets. They are few, so each is read live.

use serde_json::{Value, json};
use wharf_appset::{ApplicationSet, KIND, Settings};
use wharf_argo::settings::PARAMETERS_MAP;
use wharf_argo::{GROUP, VERSION};
use wharf_cluster::{Error, Query};
use wharf_controller::{application_sets, config_maps, projects};
use wharf_manifest::{Object, redact};

use crate::rpc::{Call, Reply};
use crate::wire::{ApiError, Code, without_blanks};

pub const RESOURCE: &str = "applicationsets";

pub async fn list(call: Call) -> Reply {
    let (settings, namespace) = (settings(&call).await?, call.text("appsetNamespace"));
    check_namespace(&call, &settings, namespace)?;
    let listed = match call.view.api().list(&application_sets(), &query(&call, &settings, namespace)).await {
        Err(Error::Unserved(_)) => Vec::new(),
        listed => listed.map_err(of_list)?,
    };
    let mut sets: Vec<_> = listed.into_iter().filter(|set| is_asked_for(&call, &settings, set)).collect();
    sets.sort_by(|a, b| a.name().cmp(b.name()));
    let lens = call.view.lens(&call.user).await?;
    let items: Vec<Value> = sets.into_iter().map(|set| shown(lens.veil_object(set))).collect();
    Ok(json!({"metadata": {}, "items": items}))
}

pub async fn get(call: Call) -> Reply {
    // `argocd appset create` asks first, and goes on only if it hears that there is no such set.
    answer(&call, find(&call, &["get", "create"]).await?.object).await
}

/// Its apps, as its status lists them.
pub async fn tree(call: Call) -> Reply {
    let set = find(&call, &["get"]).await?.object;
    let set = call.view.lens(&call.user).await?.veil_object(set);
    let parent = json!({
        "group": GROUP, "version": VERSION, "kind": KIND,
        "namespace": set.namespace(), "name": set.name(), "uid": set.uid(),
    });
    let node = |app: &Value| {
        without_blanks(json!({
            "group": app["group"], "version": app["version"], "kind": app["kind"],
            "namespace": set.namespace(), "name": app["name"], "health": app["health"], "parentRefs": [parent],
        }))
    };
    Ok(json!({"nodes": set.items(&["status", "resources"]).iter().map(node).collect::<Vec<_>>()}))
}

/// The set that the request names, for a user who may do the first of `actions` to it. That there is none is told to
/// those who may do any of them to a set of that name, in some project.
pub async fn find(call: &Call, actions: &[&str]) -> Result<ApplicationSet, ApiError> {
    let (name, namespace) = (call.text("name"), or_home(call, call.text("appsetNamespace")));
    let is_served = settings(call).await?.covers(namespace);
    let found = if is_served { stored(call, namespace, name).await? } else { None };
    let denied = || Code::PermissionDenied.saying("permission denied");
    if let Some(set) = found {
        let is_allowed = actions.first().is_some_and(|action| can(call, action, &set.object));
        return if is_allowed { Ok(set) } else { Err(denied()) };
    }
    let known = call.view.api().list(&projects(), &Query::metadata(call.view.namespace())).await?;
    let may_in = |project| actions.iter().any(|action| call.user.can_in(RESOURCE, action, project, namespace, name));
    match known.iter().map(Object::name).chain(["default"]).any(may_in) {
        false => Err(denied()),
        true if is_served => Err(Code::NotFound.saying(format!("applicationsets.argoproj.io {name:?} not found"))),
        true => Err(unserved(namespace)),
    }
}

pub async fn stored(call: &Call, namespace: &str, name: &str) -> Result<Option<ApplicationSet>, ApiError> {
    if !is_a_name(name) || !is_a_name(namespace) {
        return Ok(None);
    }
    match call.view.api().get(&application_sets(), namespace, name).await {
        Err(Error::Unserved(_)) => Ok(None),
        found => Ok(found?.map(ApplicationSet::new)),
    }
}

/// As in Argo CD, a set goes by its template's project as that is written.
pub fn can(call: &Call, action: &str, set: &Object) -> bool {
    call.user.can_in(RESOURCE, action, project(set), set.namespace(), set.name())
}

/// By the user's rights, and by every filter but the selector and the namespace.
pub fn is_asked_for(call: &Call, settings: &Settings, set: &Object) -> bool {
    let projects = call.texts("projects");
    settings.covers(set.namespace())
        && call.allows("name", set.name())
        && (projects.is_empty() || projects.contains(&project(set)))
        && can(call, "get", set)
}

fn project(set: &Object) -> &str {
    set.text(&["spec", "template", "spec", "project"])
}

pub fn query(call: &Call, settings: &Settings, namespace: &str) -> Query {
    let scope = if namespace.is_empty() { settings.scope() } else { namespace };
    Query { labels: call.text("selector").to_owned(), ..Query::whole(scope) }
}

/// The API server is the judge of what a selector means.
pub fn of_list(error: Error) -> ApiError {
    if error.code() == Some(400) {
        Code::InvalidArgument.saying(format!("bad selector: {error}"))
    } else {
        error.into()
    }
}

pub async fn settings(call: &Call) -> Result<Settings, ApiError> {
    let home = call.view.namespace();
    Ok(Settings::read(home, call.view.api().get(&config_maps(), home, PARAMETERS_MAP).await?.as_ref()))
}

pub fn check_namespace(call: &Call, settings: &Settings, namespace: &str) -> Result<(), ApiError> {
    let namespace = or_home(call, namespace);
    if is_a_name(namespace) && settings.covers(namespace) { Ok(()) } else { Err(unserved(namespace)) }
}

fn unserved(namespace: &str) -> ApiError {
    Code::InvalidArgument.saying(format!(
        "the sets in the namespace {namespace} are not served: add it to applicationsetcontroller.namespaces in {PARAMETERS_MAP}"
    ))
}

pub fn or_home<'a>(call: &'a Call, namespace: &'a str) -> &'a str {
    if namespace.is_empty() { call.view.namespace() } else { namespace }
}

pub fn is_a_name(name: &str) -> bool {
    name.starts_with(|it: char| it.is_ascii_alphanumeric())
        && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

/// A stored set, whose status leaves out the apps that the user may not get.
pub async fn answer(call: &Call, set: Object) -> Reply {
    Ok(shown(call.view.lens(&call.user).await?.veil_object(set)))
}

/// Without the credentials in its addresses.
pub fn shown(mut object: Object) -> Value {
    object.remove(&["metadata", "managedFields"]);
    redact::object(object).into_json()
}
