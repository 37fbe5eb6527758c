//! The parent's side: runs one expression in a child, so that each has the limits to itself.

use std::path::Path;

use serde_json::Value;

use super::Answer;
use crate::once;

pub async fn ask(program: &Path, expression: &str, documents: &[&Value]) -> Answer {
    let mut request = Value::from(expression).to_string();
    request.extend(documents.iter().map(|document| format!("\n{document}")));
    let (output, status) = once::ask(program, "jq-paths", request).await?;
    let is_whole = |answer: &Answer| answer.as_ref().map_or(true, |places| places.len() == documents.len());
    let answer = serde_json::from_slice(&output).ok().filter(|answer| status.success() && is_whole(answer));
    answer.unwrap_or_else(|| Err(once::fault(status)))
}
