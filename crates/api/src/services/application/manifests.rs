//! What an app renders to, and its live objects, with secret values masked.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wharf_controller::{Preview, Proposal};
use wharf_engine::desired::Desired;
use wharf_manifest::{ObjectKey, redact};
use wharf_plugin::unpack::{Rules, unpack};

use super::client_diff::outline;
use super::find::{find, find_named};
use super::sync::revisions_asked;
use crate::rpc::{Call, Reply};
use crate::wire::Code;

const UPLOADS: Rules = Rules {
    max_mib: 128,
    max_entries: 50_000,
    strip_top: false,
    mode: |_| 0o644,
    link: |path, _| Err(io::Error::other(format!("{} is a link", path.display()))),
};

/// Refs are always looked up anew, and a render is kept by all that it rests on, so `noCache` has nothing to do.
pub async fn of_revision(mut call: Call) -> Reply {
    let app = find(&call, "get").await?;
    if !call.texts("revisions").is_empty() {
        call.request["revision"] = Value::Null;
    }
    let asked = revisions_asked(&call, app.sources().len())?;
    let label = asked.join(",");
    let proposal = if asked.iter().all(String::is_empty) { Proposal::Current } else { Proposal::Revision(&label) };
    Ok(rendered(&call, &call.view.preview(&app, proposal).await?))
}

/// The files are rendered with the app's logins and lookups, as if they were in Git. That takes the right `override`.
pub async fn of_files(mut call: Call) -> Reply {
    let mut pieces = call.request.take();
    call.request = pieces.get_mut(0).and_then(|first| first.get_mut("query")).map(Value::take).unwrap_or_default();
    let app = find_named(&call, call.text("name"), call.text("appNamespace"), "override").await?;
    if pieces[1].is_null() {
        return Err(Code::InvalidArgument.saying("no files came, and over gRPC-Web none can: leave out --grpc-web"));
    }
    let checksum = call.text("checksum").to_owned();
    let unpacked = tokio::task::spawn_blocking(move || {
        let mut archive = Vec::new();
        for piece in pieces.as_array().into_iter().flatten().filter_map(|piece| piece["chunk"]["chunk"].as_str()) {
            BASE64_STANDARD.decode_vec(piece, &mut archive).map_err(io::Error::other)?;
        }
        if Sha256::digest(&archive).iter().map(|byte| format!("{byte:02x}")).collect::<String>() != checksum {
            return Err(io::Error::other("its checksum is wrong"));
        }
        let folder = tempfile::tempdir()?;
        unpack(&archive[..], folder.path(), UPLOADS).map(|_| folder)
    });
    let folder = unpacked.await.map_err(io::Error::other).flatten();
    let folder = folder.map_err(|error| Code::InvalidArgument.saying(format!("the upload cannot be used: {error}")))?;
    Ok(rendered(&call, &call.view.preview(&app, Proposal::Folder(folder.path())).await?))
}

fn rendered(call: &Call, Preview { declared, commit, .. }: &Preview) -> Value {
    let hooks = declared.declaration.hooks.iter().map(|hook| &hook.desired);
    let shown = |desired: &std::sync::Arc<Desired>| {
        let shown = match desired.body.clone() {
            body if !desired.handling.confidential => redact::object(body),
            body if call.is_grpc && !body.key().is_secret() => outline(&body),
            body => redact::confidential(body),
        };
        shown.json().to_string()
    };
    json!({"manifests": declared.declaration.tracked().chain(hooks).map(shown).collect::<Vec<_>>(), "revision": commit})
}

pub async fn of_object(call: Call) -> Reply {
    let (app, lens) = (find(&call, "get").await?, call.view.lens(&call.user).await?);
    let [group, kind, namespace, name] =
        ["group", "kind", "namespace", "resourceName"].map(|it| call.text(it).to_owned());
    let key = ObjectKey { group, kind, namespace, name };
    let absent = || Code::InvalidArgument.saying(format!("{key} not found as part of application {}", app.name()));
    let mut member = lens.member(&app, &key).await?.ok_or_else(absent)?;
    if !call.text("version").is_empty() {
        call.text("version").clone_into(&mut member.version);
    }
    Ok(json!({"manifest": lens.read(&member).await?.ok_or_else(absent)?.json().to_string()}))
}
