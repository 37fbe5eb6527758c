//! The pullRequest and scmProvider generators. What they ask is read by whoever answers.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{Results, Run, fields, interval, mismatch};
use crate::params::Params;
use crate::question::{Answer, Forge, Question};

const DEFAULT_SECONDS: i64 = 30 * 60;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Generator {
    values: BTreeMap<String, String>,
    requeue_after_seconds: Option<i64>,
    #[serde(flatten)]
    request: Params,
}

impl Run<'_> {
    pub(super) fn forge(&mut self, is_for_pull_requests: bool, body: &Value) -> Results {
        let Generator { values, requeue_after_seconds, request } = fields(body)?;
        let request = Value::Object(request);
        self.settings.check_forge(self.set.object.namespace(), &request)?;
        let interval = interval(requeue_after_seconds.unwrap_or(DEFAULT_SECONDS));
        let question = Question::Forge(Forge { is_for_pull_requests, text: request.to_string(), interval });
        let Answer::Params(found) = self.ask(question)? else { return Err(mismatch()) };
        let results = found.iter().cloned().map(|mut params| {
            // A plain template has no use for a pull request's list of labels.
            params.retain(|_, value| self.filler.is_go || !value.is_array());
            self.filler.with_values(params, &values)
        });
        Ok(results.collect::<Result<_, _>>()?)
    }
}
