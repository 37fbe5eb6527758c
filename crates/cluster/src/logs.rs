//! A container's log, line by line and only as fast as it is read.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http_body_util::BodyExt;
use jiff::Timestamp;

use crate::api::{Api, unreachable};
use crate::call::Call;
use crate::error::Error;
use crate::resource::{Resource, encode};

/// A longer line comes in pieces.
const LONGEST_LINE: usize = 64 << 10;

#[derive(Clone, Debug, Default)]
pub struct LogOptions {
    /// May be empty if the Pod has only one.
    pub container: String,
    pub follow: bool,
    pub previous: bool,
    pub since_seconds: Option<u64>,
    pub since_time: Option<Timestamp>,
    pub tail_lines: Option<u64>,
}

impl Api {
    /// Each line starts with its time and a blank.
    pub async fn log_lines(
        &self,
        namespace: &str,
        pod: &str,
        options: &LogOptions,
    ) -> Result<BoxStream<'static, Result<String, Error>>, Error> {
        let LogOptions { container, follow, previous, since_seconds, since_time, tail_lines } = options;
        let pod = Resource::core("Pod", "pods").item(namespace, pod)?;
        let mut path =
            format!("{pod}/log?timestamps=true&container={}&follow={follow}&previous={previous}", encode(container));
        path.extend(since_seconds.map(|seconds| format!("&sinceSeconds={seconds}")));
        path.extend(since_time.map(|time| format!("&sinceTime={time:.0}")));
        path.extend(tail_lines.map(|lines| format!("&tailLines={lines}")));
        let body = self.open_stream(Call { accept: "*/*", ..Call::get(path, "pods") }).await?;
        let lines = stream::try_unfold((Some(body), VecDeque::<u8>::new()), async |(mut body, mut pending)| {
            loop {
                let end = pending.iter().take(LONGEST_LINE).position(|byte| *byte == b'\n').map(|at| at + 1);
                if let (None, Some(open), true) = (end, &mut body, pending.len() < LONGEST_LINE) {
                    match open.frame().await.transpose().map_err(unreachable)? {
                        Some(frame) => pending.extend(frame.into_data().unwrap_or_default()),
                        None => body = None,
                    }
                    continue;
                }
                let line: Vec<u8> = pending.drain(..end.unwrap_or(pending.len().min(LONGEST_LINE))).collect();
                let text = String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r']).to_owned();
                return Ok((!line.is_empty()).then_some((text, (body, pending))));
            }
        });
        Ok(lines.boxed())
    }
}
