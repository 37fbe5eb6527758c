//! Creates and changes apps.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;
use wharf_argo::Application;
use wharf_argo::control::{Mode, Runner, runner};
use wharf_cluster::Permit;
use wharf_controller::{Proposal, Surroundings, applications};
use wharf_manifest::Object;
use wharf_view::{Deed, Error};

use super::apps::answer;
use super::edit;
use super::find::{check_namespace, find, find_named};
use crate::rpc::{Call, Reply};
use crate::wire::{ApiError, Code};

/// The controller writes the same object, so a conditional write can lose a few times.
pub const MOST_CONFLICTS: usize = 10;
const LONGEST_LAG: Duration = Duration::from_secs(2);

pub async fn create(call: Call) -> Reply {
    let sent = Object::new(call.request["application"].clone());
    let namespace = if sent.namespace().is_empty() { call.view.namespace() } else { sent.namespace() };
    let new = Application::new(edit::created(&sent, namespace));
    call.user.require_on(&new, "create")?;
    check_namespace(&call.view, namespace).await?;
    if new.name().is_empty() || !new.name().bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.')) {
        return Err(Code::InvalidArgument.saying("give the app a name of lower-case letters, digits, - and ."));
    }
    let upserted = |stored: &Object| Ok(edit::upserted(stored, &with_unseen(&call, stored, sent.clone())));
    match call.view.app(&call.view.name_of(&new)).await {
        Err(Error::NoSuchApp(_)) => {}
        Err(error) => return Err(error.into()),
        Ok(old) if old.object.is_terminating() => {
            return Err(Code::FailedPrecondition.saying("an app of that name is still being deleted"));
        }
        Ok(old) if call.user.can_on(&old, "get") && upserted(&old.object)? == old.object => {
            return answer(&call, &old).await;
        }
        Ok(_) if call.flag("upsert") => {
            call.user.require_on(&new, "update")?;
            return answer(&call, &change(&call, new.name(), namespace, upserted).await?).await;
        }
        Ok(_) => {
            return Err(
                Code::InvalidArgument.saying("existing application spec is different, use upsert flag to force update")
            );
        }
    }
    check_runner(&call, &new)?;
    validate(&call, &new).await?;
    let created = call.view.api().put(&Permit::for_command(), &applications(), new.object).await;
    let created = created.map_err(ApiError::of_write)?;
    call.view.record(&created, &call.user.name, Deed::ResourceCreated, "created application").await;
    answer(&call, &listed(&call, created).await).await
}

pub async fn update(call: Call) -> Reply {
    let sent = Object::new(call.request["application"].clone());
    call.user.require_on(&Application::new(sent.clone()), "update")?;
    let replaced = |stored: &Object| Ok(edit::replaced(stored, &with_unseen(&call, stored, sent.clone())));
    answer(&call, &change(&call, sent.name(), sent.namespace(), replaced).await?).await
}

pub async fn update_spec(call: Call) -> Reply {
    let replaced = |stored: &Object| {
        let mut sent = stored.clone();
        sent.set(&["spec"], call.request["spec"].clone());
        Ok(edit::replaced(stored, &with_unseen(&call, stored, sent)))
    };
    let app = change(&call, call.text("name"), call.text("appNamespace"), replaced).await?;
    Ok(answer(&call, &app).await?["spec"].take())
}

pub async fn patch(call: Call) -> Reply {
    find(&call, "get").await?;
    // A patch can test and copy, so it sees only what its sender may.
    let patched = |stored: &Object| {
        let seen = wharf_manifest::redact::object(stored.clone()).into_json();
        Ok(edit::replaced(stored, &wharf_proto::patched(seen, call.text("patchType"), call.text("patch"))?.into()))
    };
    answer(&call, &change(&call, call.text("name"), call.text("appNamespace"), patched).await?).await
}

fn with_unseen(call: &Call, stored: &Object, mut sent: Object) -> Object {
    let of_spec = call.schema.within("application").unwrap_or(call.schema).within("spec");
    if let Some((schema, spec)) = of_spec.filter(|_| call.is_grpc).zip(sent.json_mut().get_mut("spec")) {
        schema.keep_unknown(stored.at(&["spec"]), spec);
    }
    sent
}

/// Each attempt starts from the app as it is stored, and checks the user's rights on that.
async fn change(
    call: &Call,
    name: &str,
    namespace: &str,
    edit: impl Fn(&Object) -> Result<Object, ApiError>,
) -> Result<Application, ApiError> {
    let (mut valid, mut conflicts): (Option<Value>, _) = (None, 0);
    loop {
        let old = find_named(call, name, namespace, "update").await?;
        let new = Application::new(edit(&old.object)?);
        if new.project() != old.project() {
            call.user.require_on(&new, "create")?;
        }
        if new.object == old.object {
            return Ok(old);
        }
        check_runner(call, &old)?;
        let spec = new.object.at(&["spec"]);
        if spec != old.object.at(&["spec"]) && valid.as_ref() != Some(spec) {
            validate(call, &new).await?;
            valid = Some(spec.clone());
        }
        match call.view.api().put(&Permit::for_command(), &applications(), new.object).await {
            Err(error) if error.code() == Some(409) && conflicts < MOST_CONFLICTS => conflicts += 1,
            stored => {
                let stored = stored.map_err(ApiError::of_write)?;
                call.view.record(&stored, &call.user.name, Deed::ResourceUpdated, "updated application spec").await;
                return Ok(listed(call, stored).await);
            }
        }
    }
}

/// Lists come from a watch, and the caller's next request may be one, as in `argocd app sync --selector`.
async fn listed(call: &Call, written: Object) -> Application {
    let (app, mut changes) = (Application::new(written), call.view.app_changes());
    let is_current = |other: &Arc<Application>| other.object.uid() == app.object.uid() && !app.is_newer_than(other);
    let caught_up = async {
        while call.view.apps().await.is_ok_and(|apps| !apps.iter().any(is_current)) && changes.changed().await.is_ok() {
        }
    };
    timeout(LONGEST_LAG, caught_up).await.ok();
    app
}

/// Argo CD would act on the change, by its own rules and without our guards.
pub fn check_runner(call: &Call, app: &Application) -> Result<(), ApiError> {
    match (runner(app, call.view.mode()), call.view.mode()) {
        (Runner::Us, _) | (Runner::Other, Mode::Alone) => Ok(()),
        _ => {
            let name = call.view.name_of(app);
            let reason = format!("Wharfinger does not run {name}: ask Argo CD, or run `wharf takeover {name}`");
            Err(Code::FailedPrecondition.saying(reason))
        }
    }
}

/// The project is read live, for the command before this one may have changed it.
async fn validate(call: &Call, app: &Application) -> Result<(), ApiError> {
    let invalid = |reason: &dyn std::fmt::Display| {
        Code::InvalidArgument.saying(format!("application spec for {} is invalid: {reason}", app.name()))
    };
    let mut names = app.object.items(&["spec", "sources"]).iter().filter_map(|source| source["name"].as_str());
    let mut seen = HashSet::new();
    if let Some(name) = names.find(|name| !name.is_empty() && !seen.insert(*name)) {
        return Err(invalid(&format!("two sources are called {name}")));
    }
    Surroundings::load(call.view.api(), call.view.namespace()).await?.admit(app).map_err(|it| invalid(&it))?;
    if call.request["validate"] == false {
        return Ok(());
    }
    match call.view.preview(app, Proposal::Current).await {
        Err(Error::Comparison(fault)) => Err(invalid(&fault)),
        previewed => Ok(previewed.map(drop)?),
    }
}
