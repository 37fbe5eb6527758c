//! Creates, replaces and deletes sets.

use serde_json::json;
use wharf_appset::ApplicationSet;
use wharf_argo::control::Mode;
use wharf_argo::doctor::unsupported_generators;
use wharf_cluster::{Error, Permit};
use wharf_controller::application_sets;
use wharf_manifest::Object;
use wharf_view::Deed;

use super::read::{RESOURCE, answer, can, check_namespace, find, is_a_name, or_home, settings, stored};
use super::{edit, generate, reach};
use crate::rpc::{Call, Reply};
use crate::services::registry::lookup_project;
use crate::wire::{ApiError, Code};

/// The controller writes the same object, so a conditional write can lose a few times.
const MOST_CONFLICTS: usize = 10;

pub async fn create(call: Call) -> Reply {
    let new = admit(&call, "applicationset").await?;
    if !is_a_name(new.name()) {
        return Err(Code::InvalidArgument.saying("give the set a name of lower-case letters, digits, - and ."));
    } else if call.flag("dryRun") {
        return generate::dry_run(&call, new).await;
    }
    let mut conflicts = 0;
    loop {
        let (body, deed, what) = match stored(&call, new.object.namespace(), new.name()).await? {
            None => (new.object.clone(), Deed::ResourceCreated, "created ApplicationSet"),
            Some(old) => match upsert(&call, &old)? {
                Some(body) => (body, Deed::ResourceUpdated, "updated ApplicationSet spec"),
                None => return answer(&call, old.object).await,
            },
        };
        check_runner(&call)?;
        reach::check_to_store(&call, &new).await?;
        match call.view.api().put(&Permit::for_command(), &application_sets(), body).await {
            Err(error) if error.code() == Some(409) && conflicts < MOST_CONFLICTS => conflicts += 1,
            Err(Error::Unserved(_)) => {
                let reason = "the cluster has no definition of ApplicationSet: apply what `wharf crds` prints";
                return Err(Code::FailedPrecondition.saying(reason));
            }
            stored => {
                let stored = stored.map_err(ApiError::of_write)?;
                call.view.record(&stored, &call.user.name, deed, what).await;
                return answer(&call, stored).await;
            }
        }
    }
}

/// None if nothing would change.
fn upsert(call: &Call, old: &ApplicationSet) -> Result<Option<Object>, ApiError> {
    if old.object.is_terminating() {
        return Err(Code::FailedPrecondition.saying("a set of that name is still being deleted"));
    }
    let mut sent = Object::new(call.request["applicationset"].clone());
    let unchanged = edit::upserted(&old.object, &json!({"spec": old.object.at(&["spec"])}).into());
    if let Some(schema) = call.schema.within("applicationset").and_then(|it| it.within("spec")).filter(|_| call.is_grpc)
    {
        // Protobuf cannot tell `false` or an empty list from none.
        let seen = |spec| schema.decode(&schema.encode(spec)).ok();
        let spec = edit::upserted(&old.object, &sent).at(&["spec"]).clone();
        let mut spec =
            if seen(&spec) == seen(unchanged.at(&["spec"])) { unchanged.at(&["spec"]).clone() } else { spec };
        schema.keep_unknown(unchanged.at(&["spec"]), &mut spec);
        sent.set(&["spec"], spec);
    }
    let new = edit::upserted(&old.object, &sent);
    if new == unchanged && can(call, "get", &old.object) {
        return Ok(None);
    } else if !call.flag("upsert") {
        let reason = "existing ApplicationSet spec is different, use upsert flag to force update";
        return Err(Code::InvalidArgument.saying(reason));
    } else if !can(call, "get", &old.object) && !can(call, "update", &old.object) {
        return Err(Code::PermissionDenied.saying("permission denied"));
    }
    require(call, "update", old)?;
    require(call, "update", &ApplicationSet::new(new.clone()))?;
    Ok(Some(new))
}

pub async fn delete(call: Call) -> Reply {
    let set = find(&call, &["delete"]).await?;
    require(&call, "delete", &set)?;
    check_runner(&call)?;
    let deleted = call.view.api().delete_named(&Permit::for_command(), &application_sets(), &set.object).await;
    deleted.map_err(ApiError::of_write)?;
    call.view.record(&set.object, &call.user.name, Deed::ResourceDeleted, "deleted ApplicationSet").await;
    Ok(json!({}))
}

/// The set in that field of the request, if the user may create it.
pub async fn admit(call: &Call, field: &str) -> Result<ApplicationSet, ApiError> {
    let sent = Object::new(call.request[field].clone());
    let set = ApplicationSet::new(edit::created(&sent, or_home(call, sent.namespace())));
    require(call, "create", &set)?;
    check_namespace(call, &settings(call).await?, set.object.namespace())?;
    let invalid = |reason: &str| Code::InvalidArgument.saying(format!("the set {} is invalid: {reason}", set.name()));
    if let Some(fault) = &set.fault {
        return Err(invalid(fault));
    }
    for project in set.projects() {
        if project.contains("{{") {
            return Err(invalid(
                "rights cannot be checked for a templated project, so the API takes none; use kubectl or `wharf plan`",
            ));
        } else if project.is_empty() {
            return Err(invalid("its template names no project"));
        } else if !is_a_name(project) || lookup_project(&call.view, project).await?.is_none() {
            return Err(invalid(&format!("it references project {project} which does not exist")));
        }
    }
    match unsupported_generators(&set.object).first() {
        Some(reason) => Err(invalid(reason)),
        None => Ok(set),
    }
}

/// In every project that its apps may get.
fn require(call: &Call, action: &str, set: &ApplicationSet) -> Result<(), ApiError> {
    let require = |project| call.user.require_in(RESOURCE, action, project, set.object.namespace(), set.name());
    Ok(set.projects().into_iter().try_for_each(require)?)
}

/// Argo CD would act on the change, by its own rules and without our guards.
fn check_runner(call: &Call) -> Result<(), ApiError> {
    if call.view.mode() == Mode::Alone {
        return Ok(());
    }
    Err(Code::FailedPrecondition.saying("under --alongside Wharfinger runs no ApplicationSet: ask Argo CD"))
}
