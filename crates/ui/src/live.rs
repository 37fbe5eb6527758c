//! Keeps a page current. Its own address, asked for as an event stream, sends its content whenever that differs.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use http::header::ACCEPT;
use http::{HeaderMap, StatusCode};
use tokio::sync::watch::Receiver;
use tokio::time::{Instant, sleep_until, timeout};

use crate::page::{Rendered, Visit};

const SHORTEST_PAUSE: Duration = Duration::from_millis(400);
/// Ages move on, tokens expire and rights change with no signal. Events and logs have no watch either.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A page that is costly to draw rests this many times as long as that took.
const REST: u32 = 4;

/// What, beside the clock, makes a page worth drawing again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follows {
    Clock,
    Apps,
    AppsAndMap,
}

pub fn is_asked_for(headers: &HeaderMap) -> bool {
    headers.get(ACCEPT).is_some_and(|accept| accept == "text/event-stream")
}

/// Answers with the page or with its stream, whichever was asked for.
pub async fn serve<A, F>(visit: Visit, follows: Follows, about: A, render: fn(Visit, A) -> F) -> Response
where
    A: Clone + Send + 'static,
    F: Future<Output = Rendered> + Send + 'static,
{
    if !is_asked_for(&visit.headers) {
        return visit.frame(render(visit.clone(), about).await, true);
    }
    let (apps, map) = (visit.ui.observatory.app_changes(), visit.ui.observatory.map_changes());
    let feed = Feed { visit, follows, apps, map, sent: None, not_before: Instant::now() };
    let events = futures::stream::unfold(Some((feed, about)), move |state| async move {
        let (mut feed, about) = state?;
        loop {
            feed.await_news().await;
            // Each drawing goes by the rights of that moment.
            feed.visit.user = match feed.visit.ui.sessions.identify(&feed.visit.headers).await {
                Ok(user) => user,
                // The token may still be good, so the page tries again.
                Err(error) if error.status() != StatusCode::UNAUTHORIZED => return None,
                Err(_) => return Some((Ok::<_, Infallible>(Event::default().event("signed-out").data("true")), None)),
            };
            let began = Instant::now();
            let page = render(feed.visit.clone(), about.clone()).await;
            let content = page.unwrap_or_else(|failure| failure.page()).content;
            feed.not_before = Instant::now() + (began.elapsed() * REST).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            if feed.sent.as_ref() != Some(&content) {
                // As JSON, so that line ends in the cluster's text are not taken for the stream's.
                let event = Event::default().data(serde_json::Value::from(content.as_str()).to_string());
                feed.sent = Some(content);
                return Some((Ok(event), Some((feed, about))));
            }
        }
    });
    // The header keeps nginx from holding events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}

struct Feed {
    visit: Visit,
    follows: Follows,
    apps: Receiver<()>,
    map: Receiver<()>,
    sent: Option<String>,
    not_before: Instant,
}

impl Feed {
    /// The first drawing is due at once, as things may have changed since the page was loaded.
    async fn await_news(&mut self) {
        if self.sent.is_none() {
            return;
        }
        let news = async {
            tokio::select! {
                Ok(()) = self.apps.changed(), if self.follows != Follows::Clock => {}
                Ok(()) = self.map.changed(), if self.follows == Follows::AppsAndMap => {}
                else => std::future::pending().await,
            }
        };
        timeout(LONGEST_PAUSE, news).await.ok();
        sleep_until(self.not_before).await;
        self.apps.mark_unchanged();
        self.map.mark_unchanged();
    }
}
