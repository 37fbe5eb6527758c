//! Tries, stores and removes repositories and templates.

use serde_json::json;
use wharf_argo::registration::policy_object;
use wharf_argo::repositories::stored::{Record, Sort};
use wharf_argo::repositories::{Repositories, detours};
use wharf_manifest::Object;
use wharf_source::{display_url, same_repository};

use super::read::{find, reach};
use super::{records, trust};
use crate::rpc::{Call, Reply};
use crate::services::registry::{probe, store};
use crate::wire::{ApiError, Code};

pub async fn validate(call: Call) -> Reply {
    let mut fields = Object::new(call.request.clone());
    for (here, elsewhere) in [("enableOci", "enableOCI"), ("insecureOciForceHttp", "insecureOCIForceHttp")] {
        fields.set(&[elsewhere], call.flag(here));
    }
    let given = Record::new(Sort::Repository, fields.json(), call.view.namespace());
    require(&call, "create", &given)?;
    given.check().map_err(|fault| invalid(&given, &fault))?;
    let records = records(&call.view).await?;
    check_change(&records, stored_as(&records, &given), Some(&given))?;
    try_out(&call, &records, &given).await?;
    Ok(json!({}))
}

/// As in Argo CD, a project's repository is stored untried.
pub async fn create(call: Call) -> Reply {
    let given = given(&call, "create")?;
    let records = records(&call.view).await?;
    let stored = stored_as(&records, &given);
    match stored {
        Some(stored) if stored.agrees_with(&given) => return Ok(given.shown()),
        Some(_) if !call.flag("upsert") => return Err(store::differs(&given.title())),
        Some(stored) => [stored, &given].into_iter().try_for_each(|record| require(&call, "update", record))?,
        None => {}
    }
    check_change(&records, stored, Some(&given))?;
    if given.sort == Sort::Repository && given.project.is_empty() {
        try_out(&call, &records, &given).await?;
    }
    save(&call, stored, given).await
}

/// As in Argo CD, one that is missing is created.
pub async fn update(call: Call) -> Reply {
    let given = given(&call, "update")?;
    let records = records(&call.view).await?;
    let stored = stored_as(&records, &given);
    stored.map_or_else(|| require(&call, "create", &given), |stored| require(&call, "update", stored))?;
    check_change(&records, stored, Some(&given))?;
    save(&call, stored, given).await
}

pub async fn delete(call: Call) -> Reply {
    let records = records(&call.view).await?;
    remove(&call, &records, find(&call, &records)?).await
}

pub async fn delete_template(call: Call) -> Reply {
    let given = Record::new(Sort::Template, &call.request, call.view.namespace());
    require(&call, "delete", &given)?;
    let records = records(&call.view).await?;
    let missing = || Code::NotFound.saying(format!("{} does not exist: write it as the list has it", given.title()));
    let is_listed_so = |it: &&Record| it.sort == Sort::Template && display_url(&it.url) == given.url;
    remove(
        &call,
        &records,
        stored_as(&records, &given).or_else(|| records.iter().find(is_listed_so)).ok_or_else(missing)?,
    )
    .await
}

fn given(call: &Call, action: &str) -> Result<Record, ApiError> {
    let (sort, field) = if call.schema.has("creds") { (Sort::Template, "creds") } else { (Sort::Repository, "repo") };
    let given = Record::new(sort, &call.request[field], call.view.namespace());
    require(call, action, &given)?;
    given.check().map_err(|fault| invalid(&given, &fault))?;
    Ok(given)
}

/// The refusal does not quote the password that an address may hold.
fn require(call: &Call, action: &str, record: &Record) -> Result<(), ApiError> {
    call.user.require("repositories", action, &record.policy_object()).map_err(|_| {
        let object = policy_object(&record.project, &display_url(&record.url));
        Code::PermissionDenied.saying(format!("permission denied: repositories, {action}, {object}"))
    })
}

/// A template is a prefix, so there even a final slash counts.
fn stored_as<'a>(records: &'a [Record], given: &Record) -> Option<&'a Record> {
    records.iter().filter(|it| it.sort == given.sort && it.project == given.project).find(|it| match it.sort {
        Sort::Repository => same_repository(&it.url, &given.url),
        Sort::Template => it.url == given.url,
    })
}

fn check_change(records: &[Record], old: Option<&Record>, new: Option<&Record>) -> Result<(), ApiError> {
    let before: Vec<&Record> = records.iter().collect();
    let others = records.iter().filter(|it| old.is_none_or(|old| old.secret.name() != it.secret.name()));
    // Of two for one address the first by name counts, so the new one goes by the name that it will have.
    let new = new.map(|new| old.map_or_else(|| new.clone(), |old| new.replacing(old)));
    detours::check(&before, &others.chain(&new).collect::<Vec<_>>())
        .map_err(|fault| Code::FailedPrecondition.saying(fault))
}

/// With its own credentials or a template's, and never those of the repository that it would replace.
async fn try_out(call: &Call, records: &[Record], given: &Record) -> Result<(), ApiError> {
    let templates = records.iter().filter(|it| it.sort == Sort::Template);
    let repositories = Repositories::of(templates.chain([given]), &trust(&call.view).await?);
    let outcome = probe::in_time(reach(&call.view, given, &repositories)).await;
    outcome.map(drop).map_err(|fault| Code::InvalidArgument.saying(fault))
}

async fn save(call: &Call, stored: Option<&Record>, given: Record) -> Reply {
    let record = stored.map_or_else(|| given.clone(), |stored| given.replacing(stored));
    store::put_secret(call, record.secret, &given.title()).await?;
    Ok(given.shown())
}

async fn remove(call: &Call, records: &[Record], record: &Record) -> Reply {
    require(call, "delete", record)?;
    check_change(records, Some(record), None)?;
    store::remove_secret(call, &record.secret, &record.title()).await?;
    Ok(json!({}))
}

fn invalid(record: &Record, fault: &str) -> ApiError {
    Code::InvalidArgument.saying(format!("{} cannot be used: {fault}", record.title()))
}
