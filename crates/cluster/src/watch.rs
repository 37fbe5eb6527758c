//! Lists a kind and follows it, for as long as the future lives.

use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use wharf_manifest::Object;

use crate::api::{Api, Call, unreachable};
use crate::error::Error;
use crate::read::{Query, typed};
use crate::resource::{Resource, encode};

/// The server is asked to end each watch after about this long, so a connection that outlasts it is dead.
const LIFETIME: Duration = Duration::from_secs(300);
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

#[derive(Debug)]
pub enum Event {
    /// A new list begins. What it lacks by `Listed` is gone.
    Listing,
    Seen(Object),
    Listed,
    Gone(Object),
    /// Changes go unseen from now until the next `Listed`.
    Failed(Error),
}

pub async fn watch(api: Api, resource: Resource, query: Query, mut on: impl FnMut(Event)) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let began = Instant::now();
        let Err(error) = list_and_follow(&api, &resource, &query, &mut on).await;
        // What is forbidden or not served will stay so for a while; a server that is down may be back at once.
        let longest = Duration::from_secs(if matches!(error, Error::Unreachable(_)) { 5 } else { 30 });
        pause = if began.elapsed() > LIFETIME { SHORTEST_PAUSE } else { (pause * 2).min(longest) };
        if error.code() != Some(410) {
            tracing::debug!(resource = resource.plural, %error, "the watch failed");
            on(Event::Failed(error));
        }
        sleep(jittered(pause)).await;
    }
}

async fn list_and_follow(
    api: &Api,
    resource: &Resource,
    query: &Query,
    on: &mut impl FnMut(Event),
) -> Result<std::convert::Infallible, Error> {
    on(Event::Listing);
    let mut version = api.scan(resource, query, |object| on(Event::Seen(object))).await?;
    on(Event::Listed);
    let mut failures = 0;
    loop {
        let (began, lifetime) = (Instant::now(), jittered(LIFETIME));
        let following = follow(api, resource, query, &mut version, lifetime, on);
        match timeout(lifetime + Duration::from_secs(15), following).await {
            // A broken connection loses no event, so a list is needed only if the server stays away.
            Ok(Err(Error::Unreachable(_))) if failures < 3 => failures += 1,
            Ok(Err(error)) => return Err(error),
            Ok(Ok(())) | Err(_) => failures = 0,
        }
        sleep(Duration::from_secs(1).saturating_sub(began.elapsed())).await;
    }
}

async fn follow(
    api: &Api,
    resource: &Resource,
    query: &Query,
    version: &mut String,
    lifetime: Duration,
    on: &mut impl FnMut(Event),
) -> Result<(), Error> {
    let (path, seconds) = (query.path(resource)?, lifetime.as_secs());
    let path = format!(
        "{path}&watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
        encode(version)
    );
    let call = Call { accept: query.detail.accept_one(), ..Call::get(path, &resource.plural) };
    let mut body = api.open(&call).await?.into_body();
    let mut line: Vec<u8> = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(unreachable)?.into_data() else { continue };
        for piece in data.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                let mut count = |event| {
                    api.traffic().saw_event(&resource.kind);
                    on(event);
                };
                dispatch(&std::mem::take(&mut line), resource, version, &mut count)?;
            }
        }
    }
    Ok(())
}

fn dispatch(line: &[u8], resource: &Resource, version: &mut String, on: &mut impl FnMut(Event)) -> Result<(), Error> {
    let mut event: Object =
        serde_json::from_slice(line).map_err(|_| Error::Unreachable("an event is not JSON".to_owned()))?;
    let json: Value = event.remove(&["object"]).unwrap_or_default();
    if event.text(&["type"]) == "ERROR" {
        let code = json["code"].as_u64().and_then(|code| u16::try_from(code).ok()).unwrap_or(500);
        return Err(Error::from_status(code, &json, &resource.plural));
    }
    let object = typed(json, resource);
    object.resource_version().clone_into(version);
    match event.text(&["type"]) {
        "ADDED" | "MODIFIED" => on(Event::Seen(object)),
        "DELETED" => on(Event::Gone(object)),
        _ => {}
    }
    Ok(())
}

/// Between half of `duration` and all of it, so that many watches do not come back in step.
fn jittered(duration: Duration) -> Duration {
    duration.mul_f64(0.5 + f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX) / 2.0)
}
