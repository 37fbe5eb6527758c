//! Streams the logs of an app's Pods.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::timeout;
use wharf_argo::Application;
use wharf_cluster::{Error, LogOptions};
use wharf_manifest::ObjectKey;
use wharf_view::{Standing, Tree};

use super::find::find;
use crate::rpc::{Call, Replies};
use crate::wire::{ApiError, Code};

const MOST_PODS_SETTING: &str = "server.maxPodLogsToRender";
const MOST_PODS: usize = 10;
/// How often a stream checks that its user may still read it.
const RECHECK: Duration = Duration::from_secs(5);

struct Line {
    pod: String,
    time: Option<Timestamp>,
    text: String,
}

type Lines = BoxStream<'static, Result<Line, Error>>;

pub async fn start(call: Call) -> Result<Replies, ApiError> {
    let app = permitted(&call).await?;
    let until = match call.text("untilTime") {
        "" => Timestamp::MAX,
        time => time.parse().map_err(|_| Code::InvalidArgument.saying("untilTime must be a time as in RFC 3339"))?,
    };
    let site = call.view.site_of(&app).await?;
    let map = site.map().await?;
    let (mut pods, name) =
        (selected(&call, &call.view.lens(&call.user).await?.tree(&site, &map, &app)), call.view.name_of(&app));
    // Any app can declare what is another's.
    pods.retain(|pod| map.find(pod).is_some_and(|id| map.origins(id).contains(&name)));
    let around = call.view.surroundings().await?;
    let most = around.and_then(|it| it.settings.get(MOST_PODS_SETTING)?.trim().parse().ok()).unwrap_or(MOST_PODS);
    if pods.len() > most {
        let reason = format!(
            "{} Pods match, and the limit is {most}: name a kind or an object, or raise {MOST_PODS_SETTING} in argocd-cm",
            pods.len()
        );
        return Err(Code::InvalidArgument.saying(reason));
    }
    let positive = |field: &str| call.request[field].as_u64().filter(|number| *number > 0);
    let options = LogOptions {
        container: call.text("container").to_owned(),
        follow: call.flag("follow"),
        previous: call.flag("previous"),
        since_seconds: positive("sinceSeconds"),
        since_time: call.text("sinceTime").parse().ok(),
        tail_lines: positive("tailLines"),
    };
    let mut streams: Vec<Lines> = Vec::new();
    for pod in pods {
        site.check(&pod)?;
        let lines = match site.api().log_lines(&pod.namespace, &pod.name, &options).await {
            Ok(lines) => lines,
            // One Pod that has not started, or has gone, does not hide the others.
            Err(error) if matches!(error.code(), Some(400 | 404)) => stream::iter([Ok(error.to_string())]).boxed(),
            Err(error) => return Err(error.into()),
        };
        let lines = lines.map(move |line| line.map(|line| Line::read(&pod.name, line)));
        let is_wanted = move |line: &Result<Line, Error>| !line.as_ref().is_ok_and(|line| line.time > Some(until));
        streams.push(lines.take_while(move |line| std::future::ready(is_wanted(line))).boxed());
    }
    let lines = if options.follow { stream::select_all(streams).boxed() } else { by_time(streams) };
    Ok(replies(call, lines))
}

async fn permitted(call: &Call) -> Result<Application, ApiError> {
    let app = find(call, "get").await?;
    call.user.require_in("logs", "get", app.project(), app.object.namespace(), app.name())?;
    Ok(app)
}

/// The Pods at or under the objects that the request names. One that merely looks like the app's is not its own.
fn selected(call: &Call, tree: &Tree) -> Vec<ObjectKey> {
    let is_named = |key: &ObjectKey| {
        call.allows("namespace", &key.namespace)
            && match call.text("podName") {
                "" => {
                    call.allows("group", &key.group)
                        && call.allows("kind", &key.kind)
                        && call.allows("resourceName", &key.name)
                }
                name => key.is("", "Pod") && key.name == name,
            }
    };
    let ancestors = |start: usize| {
        let (mut seen, mut todo) = (BTreeSet::new(), vec![start]);
        while let Some(place) = todo.pop() {
            let node = tree
                .nodes
                .get(place)
                .filter(|node| matches!(node.standing, Standing::FromGit { .. } | Standing::Descendant));
            if let Some(node) = node.filter(|_| seen.insert(place)) {
                todo.extend(node.parents.iter().map(|(parent, _)| *parent));
            }
        }
        seen.into_iter().filter_map(|place| tree.nodes.get(place)).collect::<Vec<_>>()
    };
    let pods = tree.nodes.iter().enumerate().filter(|(_, node)| node.key.is("", "Pod") && node.live.is_some());
    let is_wanted = |place: usize| {
        let ancestors = ancestors(place);
        ancestors.iter().any(|it| is_named(&it.key))
            && ancestors.iter().any(|it| matches!(it.standing, Standing::FromGit { .. }))
    };
    pods.filter(|(place, _)| is_wanted(*place)).map(|(_, node)| node.key.clone()).collect()
}

/// Each stream is in order itself.
fn by_time(streams: Vec<Lines>) -> Lines {
    let heads: Vec<(Option<Line>, stream::Fuse<Lines>)> =
        streams.into_iter().map(|lines| (None, lines.fuse())).collect();
    stream::try_unfold(heads, async |mut heads| {
        for (head, rest) in heads.iter_mut().filter(|(head, _)| head.is_none()) {
            *head = rest.next().await.transpose()?;
        }
        let waiting = heads.iter_mut().map(|(head, _)| head).filter(|head| head.is_some());
        let earliest = waiting.min_by_key(|head| head.as_ref().map(|line| line.time)).and_then(Option::take);
        Ok(earliest.map(|line| (line, heads)))
    })
    .boxed()
}

fn replies(call: Call, lines: Lines) -> Replies {
    stream::try_unfold(Some((call, lines, Instant::now())), async |state| {
        let Some((mut call, mut lines, mut checked)) = state else { return Ok(None) };
        loop {
            if checked.elapsed() >= RECHECK {
                call.renew().await?;
                permitted(&call).await?;
                checked = Instant::now();
            }
            let Ok(line) = timeout(RECHECK.saturating_sub(checked.elapsed()), lines.next()).await else { continue };
            match line.transpose()? {
                None => return Ok(Some((Line::read("", String::new()).entry(true), None))),
                Some(line) if passes(&line.text, call.text("filter"), call.flag("matchCase")) => {
                    return Ok(Some((line.entry(false), Some((call, lines, checked)))));
                }
                Some(_) => {}
            }
        }
    })
    .boxed()
}

/// A leading `!` asks for the lines without the text.
fn passes(line: &str, filter: &str, match_case: bool) -> bool {
    let text = filter.strip_prefix('!').unwrap_or(filter);
    let has = if match_case { line.contains(text) } else { line.to_lowercase().contains(&text.to_lowercase()) };
    has != filter.starts_with('!')
}

impl Line {
    fn read(pod: &str, line: String) -> Self {
        let stamped = line.split_once(' ').and_then(|(time, text)| Some((Some(time.parse().ok()?), text.to_owned())));
        let (time, text) = stamped.unwrap_or((None, line));
        Self { pod: pod.to_owned(), time, text }
    }

    fn entry(self, is_last: bool) -> Value {
        let time = self.time.unwrap_or_else(Timestamp::now);
        json!({"content": self.text, "timeStamp": format!("{time:.0}"), "timeStampStr": time, "podName": self.pod, "last": is_last})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_keeps_or_drops_lines() {
        assert!(
            passes("An Error", "", false) && passes("An Error", "error", false) && !passes("An Error", "error", true)
        );
        assert!(!passes("An Error", "!error", false) && passes("fine", "!error", false));
    }
}
