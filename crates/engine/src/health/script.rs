//! Users' health scripts, and what their answers mean. Running them is not the engine's job.

use std::sync::Arc;

use serde_json::Value;
use wharf_manifest::Object;

use super::{Health, Status, text};

/// A message is kept for every object of the kind.
const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Script {
    pub source: Arc<str>,
    /// Whether it may use `string` and `math`.
    pub open_libraries: bool,
}

impl Script {
    /// Whether its verdict may change while the object does not.
    pub fn reads_the_clock(&self) -> bool {
        ["os.time", "os.date"].iter().any(|call| self.source.contains(call))
    }

    /// What the value that the script returned for `object` means. Nothing, or an empty table, is no health.
    pub fn verdict(&self, object: &Object, answer: &Value) -> Option<Health> {
        let fields = match answer {
            Value::Null => return None,
            Value::Object(fields) if fields.is_empty() => return None,
            Value::Object(_) => answer,
            _ => return Some(Status::Unknown.because("The health script must return a table with a status")),
        };
        let Some(status) = Status::ALL.into_iter().find(|status| fields["status"] == status.as_str()) else {
            let known = Status::ALL.map(Status::as_str).join(", ");
            return Some(Status::Unknown.because(format!("The health script's status must be one of {known}")));
        };
        let message = match &fields["message"] {
            Value::Number(number) => &number.to_string(),
            message => text(message),
        };
        // A value can be cut up or decoded, so only words that stand in the script itself are known to hold none.
        if is_confidential(object) && !self.source.contains(message) {
            return Some(status.because("The health script's message is not shown, as it may quote the Secret"));
        }
        Some(status.because(shortened(message)))
    }
}

/// The verdict when a script gives none. Only `detail` may quote the object.
pub fn script_failure(object: &Object, fault: &str, detail: Option<&str>) -> Health {
    Status::Unknown.because(shortened(&match detail.filter(|_| !is_confidential(object)) {
        Some(detail) => format!("The health script {fault}: {detail}"),
        None => format!("The health script {fault}"),
    }))
}

fn is_confidential(object: &Object) -> bool {
    object.is("", "Secret")
}

fn shortened(message: &str) -> String {
    message.chars().take(LONGEST_MESSAGE).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(kind: &str, answer: &Value) -> Option<Health> {
        let script = Script { source: "hs.message = 'not filled in'".into(), open_libraries: false };
        script.verdict(&json!({"apiVersion": "v1", "kind": kind}).into(), answer)
    }

    #[test]
    fn an_answer_is_a_verdict_nothing_or_unknown() {
        let health = verdict("Pod", &json!({"status": "Suspended", "message": 3}));
        assert_eq!(health, Some(Status::Suspended.because("3")));
        assert_eq!((verdict("Pod", &Value::Null), verdict("Pod", &json!({}))), (None, None));
        for answer in [json!("Healthy"), json!(["Healthy"]), json!({"status": "healthy"}), json!({"message": "x"})] {
            assert_eq!(verdict("Pod", &answer).unwrap().status, Status::Unknown, "{answer}");
        }
    }

    #[test]
    fn of_a_secret_only_the_scripts_own_words_are_told() {
        let told = |message: &str| verdict("Secret", &json!({"status": "Degraded", "message": message})).unwrap();
        assert_eq!(told("not filled in"), Status::Degraded.because("not filled in"));
        assert!(!told("it is hunter2").message.contains("hunter2"));
        let secret = json!({"apiVersion": "v1", "kind": "Secret"}).into();
        assert_eq!(script_failure(&secret, "fails", Some("hunter2")).message, "The health script fails");
    }
}
