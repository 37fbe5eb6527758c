//! Creates, replaces and deletes projects.

use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_argo::project::check::check;
use wharf_argo::project::stored::{normalise, restore, same_spec, shown, touched};
use wharf_argo::project::tokens::Tokens;
use wharf_argo::project::{DEFAULT, Projects};
use wharf_argo::{Application, GROUP, VERSION};
use wharf_cluster::{Permit, Query};
use wharf_controller::{Surroundings, applications, projects};
use wharf_manifest::Object;

use super::read::{all, find, lookup};
use crate::rpc::{Call, Reply};
use crate::services::registry::store;
use crate::wire::{ApiError, Code};

/// It holds a project until its apps have gone.
const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
const MOST_NAMED: usize = 5;

pub async fn create(call: Call) -> Reply {
    let mut given = given(&call, "create")?;
    let Some(stored) = lookup(&call.view, given.name()).await? else {
        for field in ["uid", "resourceVersion", "creationTimestamp", "managedFields"] {
            given.remove(&["metadata", field]);
        }
        validate(&given, &Tokens::default())?;
        Tokens::default().write(&mut given);
        return save(&call, given).await;
    };
    let tokens = Tokens::of(&stored);
    carry_over(&call, &stored, &mut given);
    validate(&given, &tokens)?;
    let is_same = same_spec(&stored, &given);
    if !call.flag("upsert") {
        return if is_same { Ok(shown(stored)) } else { Err(store::differs(&title(&stored))) };
    }
    call.user.require("projects", "update", stored.name())?;
    let mut edited = stored.clone();
    edited.set(&["spec"], given.at(&["spec"]).clone());
    for field in ["labels", "annotations"] {
        for (key, value) in given.at(&["metadata", field]).as_object().into_iter().flatten() {
            edited.set(&["metadata", field, key], value.clone());
        }
    }
    tokens.write(&mut edited);
    save(&call, edited).await
}

pub async fn update(call: Call) -> Reply {
    let mut edited = given(&call, "update")?;
    let stored = find(&call.view, edited.name()).await?;
    match edited.resource_version() {
        version if version == stored.resource_version() => {}
        "" => return Err(invalid(&edited, "metadata.resourceVersion must be that of the version that was edited")),
        _ => {
            return Err(Code::Aborted.saying(format!(
                "{} has been modified since it was read: read it again, and repeat the edit",
                title(&stored)
            )));
        }
    }
    carry_over(&call, &stored, &mut edited);
    touched(&stored, &edited)
        .iter()
        .try_for_each(|(resource, address)| call.user.require(resource, "update", address))?;
    validate(&edited, &Tokens::of(&stored))?;
    let tokens = Tokens::of(&edited);
    if let Some(status) = stored.json().get("status") {
        edited.set(&["status"], status.clone());
    }
    tokens.write(&mut edited);
    check_strands_none(&call, &stored, &edited).await?;
    save(&call, edited).await
}

pub async fn delete(call: Call) -> Reply {
    let name = call.text("name");
    call.user.require("projects", "delete", name)?;
    if name == DEFAULT {
        return Err(
            Code::InvalidArgument.saying("the project default is reserved and cannot be deleted: empty its lists")
        );
    }
    let project = find(&call.view, name).await?;
    let around = Surroundings::load(call.view.api(), call.view.namespace()).await?;
    if let Some(apps) = apps_in(&call, &around, name, |_| true).await? {
        return Err(Code::InvalidArgument.saying(format!(
            "the project {name} is referenced by {apps}: delete them, or move them to another project"
        )));
    }
    store::delete(&call, &projects(), &project, &title(&project)).await?;
    if project.finalizers().any(|finalizer| finalizer == FINALIZER) {
        let permit = Permit::for_command();
        call.view.api().remove_finalizer(&permit, &projects(), project, FINALIZER).await.map_err(ApiError::of_write)?;
    }
    Ok(json!({}))
}

/// The request's project, if the user may do that with it.
fn given(call: &Call, action: &str) -> Result<Object, ApiError> {
    let mut project = Object::new(call.request["project"].clone());
    call.user.require("projects", action, project.name())?;
    let home = call.view.namespace();
    if project.name().is_empty() {
        return Err(Code::InvalidArgument.saying("the request needs a project, with a metadata.name"));
    } else if !["", home].contains(&project.namespace()) {
        return Err(invalid(&project, &format!("projects live in the namespace {home}, so leave its namespace out")));
    }
    project.set(&["apiVersion"], format!("{GROUP}/{VERSION}"));
    project.set(&["kind"], "AppProject");
    project.set(&["metadata", "namespace"], home);
    normalise(&mut project);
    if project.at(&["spec"]).is_null() {
        project.set(&["spec"], json!({}));
    }
    Ok(project)
}

/// What the client cannot have seen.
fn carry_over(call: &Call, stored: &Object, edited: &mut Object) {
    restore(stored, edited);
    if call.is_grpc {
        let mut request = json!({"project": edited.json()});
        call.schema.keep_unknown(&json!({"project": stored.json()}), &mut request);
        *edited = Object::new(request.get_mut("project").map(Value::take).unwrap_or_default());
    }
}

fn validate(project: &Object, known: &Tokens) -> Result<(), ApiError> {
    check(project, wharf_rbac::check_project_policy, Timestamp::now())
        .and_then(|()| Tokens::of(project).check_among(known))
        .map_err(|fault| invalid(project, &fault))
}

async fn save(call: &Call, project: Object) -> Reply {
    let title = title(&project);
    store::put(call, &projects(), project, &title).await.map(shown)
}

/// An edit must not take from an app the source or the destination that it has.
async fn check_strands_none(call: &Call, stored: &Object, edited: &Object) -> Result<(), ApiError> {
    let limits = [
        ["spec", "sourceRepos"],
        ["spec", "destinations"],
        ["spec", "permitOnlyProjectScopedClusters"],
        ["metadata", "labels"],
    ];
    if limits.iter().all(|path| stored.at(path) == edited.at(path)) {
        return Ok(());
    }
    let (name, around) = (stored.name(), Surroundings::load(call.view.api(), call.view.namespace()).await?);
    let mut objects = all(&call.view).await?;
    objects.insert(name.to_owned(), edited.clone());
    let projects = Projects::read(&objects, around.settings.get("globalProjects"))
        .with_repositories(around.rules.repositories.scoped_urls());
    let (Ok(old), Ok(new)) = (around.rules.projects.get(name), projects.get(name)) else { return Ok(()) };
    let is_stranded = |app: &Application| {
        let destination = &app.spec.destination;
        let loses_place = around.rules.clusters.resolve(destination).is_ok_and(|cluster| {
            let [was, is] = [&old, &new].map(|it| it.check_destination(&cluster, &destination.namespace).is_ok());
            was && !is
        });
        loses_place
            || app.sources().iter().any(|it| old.permits_source(&it.repo_url) && !new.permits_source(&it.repo_url))
    };
    let Some(apps) = apps_in(call, &around, name, is_stranded).await? else { return Ok(()) };
    Err(invalid(
        edited,
        &format!("the source or the destination of {apps} would become invalid: change or delete them first"),
    ))
}

/// Counts the project's apps that `picks`, and names some that the user may see. None if there are none.
async fn apps_in(
    call: &Call,
    around: &Surroundings,
    project: &str,
    picks: impl Fn(&Application) -> bool,
) -> Result<Option<String>, ApiError> {
    let (namespaces, mut count, mut names) = (&around.rules.namespaces, 0, Vec::new());
    let visit = |object| {
        let app = Application::new(object);
        if app.project() == project && namespaces.contains(app.object.namespace()) && picks(&app) {
            count += 1;
            names.extend((names.len() < MOST_NAMED && call.user.can_on(&app, "get")).then(|| call.view.name_of(&app)));
        }
    };
    call.view.api().scan(&applications(), &Query::whole(namespaces.scope()), visit).await?;
    let more = if names.len() < count { ", ..." } else { "" };
    let names = if names.is_empty() { String::new() } else { format!(" ({}{more})", names.join(", ")) };
    Ok((count > 0).then(|| format!("{count} application{}{names}", if count == 1 { "" } else { "s" })))
}

fn title(project: &Object) -> String {
    format!("the project {}", project.name())
}

fn invalid(project: &Object, fault: &str) -> ApiError {
    Code::InvalidArgument.saying(format!("{} cannot be stored: {fault}", title(project)))
}
