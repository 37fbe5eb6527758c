//! Adds, changes and removes clusters.

use serde_json::json;
use wharf_argo::clusters::stored::{FIELDS, Record};
use wharf_argo::registration::policy_object;
use wharf_argo::{IN_CLUSTER_NAME, IN_CLUSTER_SERVER};
use wharf_source::display_url;

use super::read::{Wanted, reach, shown};
use super::records;
use crate::rpc::{Call, Reply};
use crate::services::registry::{probe, store};
use crate::wire::{ApiError, Code};

pub async fn create(call: Call) -> Reply {
    let given = &call.request["cluster"];
    let [project, server] = ["project", "server"].map(|field| given[field].as_str().unwrap_or_default());
    call.user.require("clusters", "create", &policy_object(project, display_url(server).trim_end_matches('/')))?;
    let blank = Record::new(server, call.view.namespace()).map_err(invalid)?;
    let records = records(&call.view).await?;
    let known = records.iter().find(|it| it.cluster.server == blank.cluster.server);
    if blank.cluster.is_own() && known.is_none() {
        return Err(invalid("cluster.inClusterEnabled in argocd-cm forbids the controller's own cluster".to_owned()));
    }
    let Some(stored) = known.filter(|it| it.is_stored()) else {
        let new = blank.edited(given, &FIELDS).map_err(invalid)?;
        return save(&call, &records, &blank, new, "create").await;
    };
    // Only somebody who may change it, or who names its project, learns whether it is the same.
    if stored.cluster.project != project {
        call.user.can("clusters", "update", &stored.policy_object()).then_some(()).ok_or_else(store::denied)?;
    }
    let edited = stored.edited(given, &FIELDS).map_err(invalid)?;
    if edited.agrees_with(stored) {
        return shown(&call, &records, stored).await;
    } else if !call.flag("upsert") {
        return Err(store::differs(&blank.cluster.to_string()));
    }
    call.user.require("clusters", "update", &stored.policy_object())?;
    save(&call, &records, stored, edited, "update").await
}

pub async fn update(call: Call) -> Reply {
    let (given, records) = (&call.request["cluster"], records(&call.view).await?);
    let stored = Wanted::of(&call, given).find(&call, &records, "update")?;
    if !["", &stored.cluster.server].contains(&given["server"].as_str().unwrap_or_default().trim_end_matches('/')) {
        return Err(invalid("its server cannot change: add the new one, and remove the old".to_owned()));
    }
    let fields = Some(call.texts("updatedFields")).filter(|fields| !fields.is_empty()).unwrap_or(FIELDS.into());
    let edited = stored.edited(given, &fields).map_err(invalid)?;
    save(&call, &records, stored, edited, "update").await
}

pub async fn delete(call: Call) -> Reply {
    let records = records(&call.view).await?;
    let Record { secret, cluster, .. } = match Wanted::of(&call, &call.request).find(&call, &records, "delete")? {
        record if record.is_stored() => record,
        _ => {
            return Err(Code::InvalidArgument.saying(
                "the controller's own cluster cannot be removed: set cluster.inClusterEnabled in argocd-cm to false",
            ));
        }
    };
    store::remove_secret(&call, secret, &cluster.to_string()).await?;
    Ok(json!({}))
}

async fn save(call: &Call, records: &[Record], old: &Record, new: Record, action: &str) -> Reply {
    call.user.require("clusters", action, &new.policy_object())?;
    check_name(call, records, old, &new)?;
    if !old.is_stored() || old.fault.is_some() || old.cluster.login != new.cluster.login {
        // Otherwise the right to add a project's clusters would be the right to act as the controller, or to take over
        // the cluster that all other projects deploy to.
        if new.borrows_identity() || new.cluster.is_own() {
            call.user.require("clusters", action, &new.cluster.server)?;
        }
        let outcome = probe::in_time(reach(&call.view, &new)).await;
        outcome.map_err(|fault| Code::InvalidArgument.saying(format!("cannot connect to {}: {fault}", new.cluster)))?;
    }
    store::put_secret(call, new.secret.clone(), &new.cluster.to_string()).await?;
    let others = records.iter().filter(|it| it.cluster.server != new.cluster.server);
    shown(call, &others.chain([&new]).cloned().collect::<Vec<_>>(), &new).await
}

/// Apps find their cluster by its name, so a second of that name would stop them, or draw them to itself.
fn check_name(call: &Call, records: &[Record], old: &Record, new: &Record) -> Result<(), ApiError> {
    let (name, server) = (&new.cluster.name, &new.cluster.server);
    if old.cluster.name == *name {
        return Ok(());
    } else if records.iter().any(|it| it.is_stored() && it.cluster.name == *name && it.cluster.server != *server) {
        return Err(Code::AlreadyExists.saying(format!("another cluster has the name {name}: choose a new one")));
    } else if name == IN_CLUSTER_NAME && !new.cluster.is_own() {
        call.user.require("clusters", "update", IN_CLUSTER_SERVER)?;
    }
    Ok(())
}

fn invalid(fault: String) -> ApiError {
    Code::InvalidArgument.saying(format!("the cluster cannot be stored: {fault}"))
}
