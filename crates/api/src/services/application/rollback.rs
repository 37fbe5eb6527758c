//! Syncs an app to an entry of its history.

use wharf_argo::operation::SyncRequest;

use super::apps::answer;
use super::find::find;
use crate::rpc::{Call, Reply};
use crate::wire::Code;

pub async fn start(call: Call) -> Reply {
    let app = find(&call, "sync").await?;
    // Taking a missing ID for 0 would deploy the oldest entry.
    let id = call.request["id"].as_i64();
    let id = id.ok_or_else(|| Code::InvalidArgument.saying("give the id of an entry of status.history"))?;
    let how = SyncRequest { prune: call.flag("prune"), dry_run: call.flag("dryRun"), ..SyncRequest::default() };
    answer(&call, &call.view.rollback(&call.view.name_of(&app), id, &how, &call.user.name).await?).await
}
