//! An app's `managed-resources`: the plan, told as states before and after.

use futures::future::try_join_all;
use serde_json::{Value, json};
use wharf_controller::{Destination, Preview, Proposal};
use wharf_engine::compare::{Change, Verdict};
use wharf_engine::ledger::Entry;
use wharf_engine::plan::{Action, Item, SyncStatus};
use wharf_manifest::{LAST_APPLIED, Object, redact};
use wharf_view::{Error, Lens, Site};

use super::client_diff::{StandIn, outline};
use super::find::find_named;
use crate::rpc::{Call, Reply};
use crate::wire::without_blanks;

const AT_ONCE: usize = 16;
/// The plan does not count these as differences.
const INCIDENTAL: [&[&str]; 3] = [&["metadata", "resourceVersion"], &["metadata", "generation"], &["status"]];

/// `version` filters nothing, as in Argo CD.
pub async fn get(call: Call) -> Reply {
    let app = find_named(&call, call.text("applicationName"), call.text("appNamespace"), "get").await?;
    let (view, lens) = (&call.view, call.view.lens(&call.user).await?);
    let (site, Preview { plan, destination, ledger, .. }) =
        (view.site_of(&app).await?, view.preview(&app, Proposal::Current).await?);
    let is_wanted = |item: &&Item| {
        let key = &item.key;
        let fields = [("group", &key.group), ("kind", &key.kind), ("namespace", &key.namespace), ("name", &key.name)];
        fields.iter().all(|(name, value)| call.allows(name, value))
            && item.desired.as_ref().is_none_or(|desired| desired.is_tracked())
            // The program would count it as a difference, and the plan does not.
            && !(call.is_grpc && item.desired.is_none() && item.disposal.tolerated)
    };
    let (wanted, mut items): (Vec<&Item>, _) = (plan.items.iter().filter(is_wanted).collect(), Vec::new());
    for batch in wanted.chunks(AT_ONCE) {
        items.extend(
            try_join_all(
                batch
                    .iter()
                    .map(|item| describe(&lens, &site, &destination, item, ledger.get(&item.key), call.is_grpc)),
            )
            .await?,
        );
    }
    Ok(json!({"items": items}))
}

async fn describe(
    lens: &Lens<'_>,
    site: &Site,
    destination: &Destination,
    item: &Item,
    entry: Option<&Entry>,
    for_program: bool,
) -> Result<Value, Error> {
    let confidential = entry.is_some_and(|entry| entry.confidential)
        || item.desired.as_ref().is_some_and(|it| it.handling.confidential)
        // Only its owner's ledger knows what was rendered into it.
        || (matches!(item.action, Action::Shared(_)) && site.map().await?.is_confidential(&item.key));
    let hide = |object: Object| if confidential { redact::confidential(object) } else { redact::object(object) };
    let (key, body) = (&item.key, item.desired.as_ref().map(|desired| &desired.body));
    let live = match item.live {
        // Any app can declare what is another's.
        _ if matches!(&item.action, Action::Shared(owner) if !lens.sees(owner)) => None,
        Some(_) if site.check(key).is_ok() => {
            site.object(key, body.map(Object::version)).await?.map(|live| lens.veil_object(hide(live)))
        }
        _ => None,
    };
    let change = match item.comparison.as_ref().map(|comparison| &comparison.verdict) {
        Some(Verdict::Change(change)) => Some(change.as_ref()),
        _ => None,
    };
    let mut target = body.map(|body| masked(hide(body.clone()), change));
    let predicted = match (&item.action, change) {
        (Action::Nothing | Action::Shared(_) | Action::Unknown(_), _) => live.clone(),
        (_, Some(change)) => Some(masked(hide(outcome(destination, change).await?), Some(change))),
        (_, None) => target.clone(),
    };
    let state = |object: Option<&Object>| object.map_or(&Value::Null, Object::json).to_string();
    let normal_state = |object: Option<Object>| state(object.map(|it| normalized(it, live.as_ref())).as_ref());
    let (mut compared, mut as_declared) = (normal_state(live.clone()), String::new());
    if let Some((target, desired)) = target.as_mut().zip(item.desired.as_ref()).filter(|_| for_program) {
        target.remove(&["metadata", "annotations", LAST_APPLIED]);
        let mut differences = change.map_or(&[][..], |change| &change.differences);
        if confidential && !key.is_secret() {
            *target = outline(target);
            differences = &[];
        }
        if live.is_some() || matches!(item.action, Action::Unknown(_) | Action::Shared(_)) {
            let real = live.as_ref().filter(|_| !confidential);
            let stand_in = StandIn::new(target, real, differences, reason(&item.action), &desired.handling.marks);
            (compared, as_declared) = (state(Some(&stand_in.live)), state(Some(&stand_in.declared)));
        }
    }
    Ok(without_blanks(json!({
        "group": key.group, "kind": key.kind, "namespace": key.namespace, "name": key.name,
        "resourceVersion": live.as_ref().map(Object::resource_version),
        "targetState": state(target.as_ref()),
        "liveState": state(live.as_ref()),
        "normalizedLiveState": compared,
        "diff": as_declared,
        "predictedLiveState": normal_state(predicted),
        "modified": item.status() == SyncStatus::OutOfSync,
    })))
}

/// It names no other app, which the user may have no right to see.
fn reason(action: &Action) -> Option<&'static str> {
    match action {
        Action::Nothing => None,
        Action::Write(_) | Action::Delete => Some("a sync would change it"),
        Action::Refused(_) | Action::Unserved => Some("the API server refuses it"),
        Action::Shared(_) => Some("another app owns it"),
        Action::Unknown(_) => Some("it cannot be compared"),
        Action::Held(_) => Some("a guard holds its recreation"),
        Action::Vanishing => Some("it is being deleted"),
    }
}

/// The server's answer to the plan's own request; or the request, if it depends on an earlier step of the sync.
async fn outcome(destination: &Destination, change: &Change) -> Result<Object, Error> {
    let (catalog, body) = (&destination.catalog, &change.request.body);
    let Some(resource) = catalog.in_version(&body.group_kind(), body.version()) else { return Ok(body.clone()) };
    match destination.writer.dry_run(resource, &change.request).await {
        Err(wharf_cluster::Error::Refused(_) | wharf_cluster::Error::Unserved(_)) => Ok(body.clone()),
        answer => Ok(answer?),
    }
}

/// A Secret's value that changes gets another mask than the live one, so that a client's diff shows it.
fn masked(mut object: Object, change: Option<&Change>) -> Object {
    for difference in change.iter().flat_map(|change| &change.differences) {
        let is_masked = difference.path.get(object.json()).is_some_and(|value| value == redact::MASK);
        if let Some(after) = difference.after.clone().filter(|_| is_masked) {
            difference.path.set(object.json_mut(), after);
        }
    }
    object
}

pub fn normalized(mut object: Object, live: Option<&Object>) -> Object {
    object.remove(&["metadata", "managedFields"]);
    for path in INCIDENTAL {
        match live.map(|live| live.at(path)).filter(|value| !value.is_null()) {
            Some(value) => object.set(path, value.clone()),
            None => drop(object.remove(path)),
        }
    }
    object
}
