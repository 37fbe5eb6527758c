//! Lists a kind and follows it, for as long as the future lives.

use std::time::{Duration, Instant};

use memchr::memchr;
use tokio::time::{sleep, timeout};
use wharf_manifest::Object;

use crate::api::Api;
use crate::call::Call;
use crate::error::Error;
use crate::pushback::jittered;
use crate::read::{Detail, Query};
use crate::resource::{Resource, encode};
use crate::skim::Reader;

/// The server is asked to end each watch after about this long, so a connection that outlasts it is dead.
const LIFETIME: Duration = Duration::from_secs(200);
const SHORTEST_PAUSE: Duration = Duration::from_millis(150);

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
    watch_with(&api, Reader { resource: &resource, wanted: None }, &query, |event, _| on(event)).await;
}

/// Each event comes with how much of its object `reader` has read.
pub(crate) async fn watch_with(api: &Api, reader: Reader<'_>, query: &Query, mut on: impl FnMut(Event, Detail)) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let began = Instant::now();
        let Err(error) = list_and_follow(api, reader, query, &mut on).await;
        // What is forbidden or not served will stay so for a while; a server that is down may be back at once.
        let longest = Duration::from_secs(if matches!(error, Error::Unreachable(_)) { 3 } else { 20 });
        pause = if began.elapsed() > LIFETIME { SHORTEST_PAUSE } else { (pause * 2).min(longest) };
        if error.code() != Some(410) {
            tracing::debug!(resource = reader.resource.plural, %error, "the watch failed");
            on(Event::Failed(error), Detail::Whole);
        }
        sleep(jittered(pause)).await;
    }
}

async fn list_and_follow(
    api: &Api,
    reader: Reader<'_>,
    query: &Query,
    on: &mut impl FnMut(Event, Detail),
) -> Result<std::convert::Infallible, Error> {
    let turn = api.turn_to_list().await;
    on(Event::Listing, Detail::Whole);
    let mut version = api.scan_with(reader, query, |object, detail| on(Event::Seen(object), detail)).await?;
    drop(turn);
    on(Event::Listed, Detail::Whole);
    let mut failures = 0;
    loop {
        let (began, lifetime) = (Instant::now(), jittered(LIFETIME));
        let following = follow(api, reader, query, &mut version, lifetime, on);
        match timeout(lifetime + Duration::from_secs(15), following).await {
            // A broken connection loses no event, so a list is needed only if the server stays away.
            Ok(Err(Error::Unreachable(_))) if failures < 3 => failures += 1,
            Ok(Err(error)) => return Err(error),
            Ok(Ok(())) | Err(_) => failures = 0,
        }
        sleep(jittered(Duration::from_secs(1)).saturating_sub(began.elapsed())).await;
    }
}

async fn follow(
    api: &Api,
    reader: Reader<'_>,
    query: &Query,
    version: &mut String,
    lifetime: Duration,
    on: &mut impl FnMut(Event, Detail),
) -> Result<(), Error> {
    let resource = reader.resource;
    let (path, seconds) = (query.path(resource)?, lifetime.as_secs());
    let path = format!(
        "{path}&watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
        encode(version)
    );
    let call = Call { accept: query.detail.accept_one(), ..Call::get(path, &resource.plural) };
    let mut line: Vec<u8> = Vec::new();
    let read = |mut piece: &[u8]| {
        while let Some(end) = memchr(b'\n', piece) {
            line.extend_from_slice(&piece[..end]);
            piece = &piece[end + 1..];
            let (sort, object, detail) = reader.event(&std::mem::take(&mut line))?;
            object.resource_version().clone_into(version);
            let event = match sort.as_str() {
                "ADDED" | "MODIFIED" => Event::Seen(object),
                "DELETED" => Event::Gone(object),
                _ => continue,
            };
            api.traffic().saw_event(&resource.kind);
            on(event, detail);
        }
        line.extend_from_slice(piece);
        Ok(())
    };
    api.stream(call, read).await
}
