//! What can go wrong with a call, in words that are safe to show.

use serde_json::Value;
use wharf_engine::request::{DEAD_CONVERSION, DEAD_WEBHOOK, NO_ANSWER, Refusal};

const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The server understood, and said no.
    #[error("{0}")]
    Refused(Refusal),
    /// The route does not exist. That says nothing about any object.
    #[error("the API server does not serve {0}")]
    Unserved(String),
    /// There was no verdict. A write may or may not have happened.
    #[error("{NO_ANSWER}: {0}")]
    Unreachable(String),
    #[error("this process does not hold the Lease")]
    NoLease,
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        if let Self::Refused(refusal) = self { Some(refusal.code) } else { None }
    }

    /// Reads a failure's `Status`. `resource` is the plural name of what was asked for.
    pub(crate) fn from_status(code: u16, status: &Value, resource: &str) -> Self {
        Self::from_status_of(code, status, resource, false)
    }

    pub(crate) fn from_status_of(code: u16, status: &Value, resource: &str, confidential: bool) -> Self {
        let names_an_object = status["details"]["name"].as_str().is_some_and(|name| !name.is_empty());
        let causes = status["details"]["causes"].as_array().map_or(&[][..], Vec::as_slice);
        let fields: Vec<String> = causes.iter().filter_map(|cause| Some(cause["field"].as_str()?.to_owned())).collect();
        let text = status["message"].as_str().map_or_else(|| format!("status {code}"), str::to_owned);
        let is_secret = confidential || resource == "secrets";
        let what = if resource == "secrets" { "the Secret" } else { "an object with secret values" };
        if let Some(gatekeeper) = gatekeeper(&text) {
            // It picks its own code, which must not pass for a conflict, an absence or an outage.
            let code = if matches!(code, 400 | 422 | 500) { code } else { 403 };
            // Its causes are its own words too.
            let (message, fields) = if is_secret {
                (withheld(&gatekeeper, what, code, &[]) + &breakdown(code, &text), Vec::new())
            } else {
                (shortened(&text), fields)
            };
            return Self::Refused(Refusal { code, message, fields });
        }
        let message = if is_secret { about_a_secret(what, code, &text, causes) } else { shortened(&text) };
        match code {
            404 if !names_an_object => Self::Unserved(resource.to_owned()),
            500 if is_breakdown(&text) || status["message"].is_null() => Self::Unreachable(message),
            401 | 429 | 502..=504 => Self::Unreachable(message),
            _ => Self::Refused(Refusal { code, message, fields }),
        }
    }
}

/// A 500 is also the server's verdict on a type error, or on an object that is too large to store.
fn is_breakdown(message: &str) -> bool {
    let message = message.trim_start_matches("Internal error occurred: ");
    let openings = [
        "etcdserver: ",
        "rpc error: code = ",
        "context ",
        "dial tcp ",
        "resource quota evaluation timed out",
        "error trying to reach service",
        "Internal Server Error",
    ];
    openings.iter().any(|opening| message.starts_with(opening)) && !message.contains(" large")
}

/// The webhook or policy that stopped the request. Only the server's own opening words are trusted to tell.
fn gatekeeper(message: &str) -> Option<String> {
    let webhook = ["admission webhook \"", "Internal error occurred: failed calling webhook \""]
        .iter()
        .find_map(|opening| message.strip_prefix(opening)?.split_once('"'))
        .map(|(name, _)| format!("the admission webhook \"{name}\""));
    webhook.or_else(|| {
        let (name, _) = reason(message)?.strip_prefix("ValidatingAdmissionPolicy '")?.split_once('\'')?;
        Some(format!("the ValidatingAdmissionPolicy {name}"))
    })
}

/// What follows `secrets "login" is forbidden: `, or its like.
fn reason(message: &str) -> Option<&str> {
    let (subject, reason) = message.split_once(": ")?;
    let reason = if subject.ends_with(" is invalid") { reason.trim_start_matches([':', ' ']) } else { reason };
    (subject.ends_with(" is forbidden") || subject.ends_with(" is invalid")).then_some(reason)
}

/// Type errors and admission quote what they refuse, in encodings that cannot all be searched for. So the server's
/// words are shown only where they are known to be about something else.
fn about_a_secret(what: &str, code: u16, message: &str, causes: &[Value]) -> String {
    let harmless = ["User ", "exceeded quota", "unable to create new content"];
    let is_harmless =
        code == 403 && reason(message).is_some_and(|it| harmless.iter().any(|words| it.starts_with(words)));
    if is_harmless || matches!(code, 401 | 404 | 409 | 410 | 429) {
        return shortened(message);
    }
    withheld("the API server", what, code, causes) + &breakdown(code, message)
}

/// What a withheld message must still say, so that a webhook that is away is not taken for a verdict.
fn breakdown(code: u16, message: &str) -> String {
    match message.trim_start_matches("Internal error occurred: ") {
        opening if code == 500 && opening.starts_with(DEAD_WEBHOOK) => format!(": {DEAD_WEBHOOK}"),
        opening if code == 500 && opening.starts_with(DEAD_CONVERSION) => {
            format!(", as the {DEAD_CONVERSION}it failed")
        }
        _ => String::new(),
    }
}

fn withheld(who: &str, what: &str, code: u16, causes: &[Value]) -> String {
    let blamed = causes.iter().filter_map(|cause| {
        let fault = cause["reason"].as_str()?.trim_start_matches("FieldValue").to_lowercase();
        Some(format!(", {} is {fault}", cause["field"].as_str().filter(|field| field.len() < 300)?))
    });
    let blamed: String = blamed.take(10).collect();
    format!("{who} refused {what} with status {code}{blamed} (its message may quote the values, and is withheld)")
}

fn shortened(message: &str) -> String {
    match message.char_indices().nth(LONGEST_MESSAGE) {
        // A refusal for an immutable field quotes the whole value first, and gives its reason last.
        Some(_) => {
            let front = message.floor_char_boundary(LONGEST_MESSAGE / 2);
            let back = message.ceil_char_boundary(message.len() - LONGEST_MESSAGE / 2);
            format!("{} … {}", &message[..front], &message[back..])
        }
        None => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_missing_route_is_not_a_missing_object() {
        assert_eq!(Error::from_status(404, &json!({"details": {}}), "widgets"), Error::Unserved("widgets".into()));
        assert_eq!(Error::from_status(404, &Value::Null, "widgets"), Error::Unserved("widgets".into()));
        assert_eq!(Error::from_status(404, &json!({"details": {"name": "a"}}), "widgets").code(), Some(404));
    }

    #[test]
    fn a_secrets_refusal_names_fields_but_quotes_nothing() {
        let causes = json!([{"reason": "FieldValueInvalid", "field": "data[a b]", "message": "llama"}]);
        for (code, message) in [(500, "got llama"), (403, "llama"), (503, "llama"), (422, "llama")] {
            let shown =
                Error::from_status(code, &json!({"message": message, "details": {"causes": causes}}), "secrets")
                    .to_string();
            assert!(shown.contains("data[a b] is invalid") && !shown.contains("llama"), "{shown}");
        }
        let denied = r#"secrets "a" is forbidden: User "b" cannot patch resource "secrets""#;
        assert_eq!(Error::from_status(403, &json!({"message": denied}), "secrets").to_string(), denied);
    }

    #[test]
    fn admission_is_named_whatever_its_code_and_never_quoted() {
        for message in [
            r#"admission webhook "gate" denied the request: llama"#,
            r#"Internal error occurred: failed calling webhook "gate": llama"#,
            r#"secrets "a" is forbidden: ValidatingAdmissionPolicy 'gate' with binding 'b' denied request: llama"#,
        ] {
            for code in [401, 404, 409, 422, 429, 503] {
                let status =
                    json!({"message": message, "details": {"causes": [{"reason": "llama", "field": "llama"}]}});
                let Error::Refused(refusal) = Error::from_status(code, &status, "secrets") else { panic!("{code}") };
                assert!(refusal.message.contains("gate") && !format!("{refusal:?}").contains("llama"), "{refusal:?}");
                assert!(refusal.is_circumstantial() && !refusal.is_stale());
            }
        }
    }

    #[test]
    fn a_withheld_message_still_tells_of_a_dead_webhook() {
        for words in [DEAD_WEBHOOK, DEAD_CONVERSION] {
            let status = json!({"message": format!("Internal error occurred: {words} \"gate\": llama")});
            let told = Error::from_status(500, &status, "secrets").to_string();
            assert!(told.contains(words) && !told.contains("llama"), "{told}");
        }
    }

    #[test]
    fn a_breakdown_is_no_verdict_on_the_request() {
        let is_verdict =
            |message: Value| Error::from_status(500, &json!({"message": message}), "pods").code().is_some();
        assert!(!is_verdict("etcdserver: request timed out".into()) && !is_verdict(Value::Null));
        assert!(!is_verdict("Internal error occurred: resource quota evaluation timed out".into()));
        assert!(is_verdict("etcdserver: request is too large".into()));
        assert!(is_verdict("rpc error: code = ResourceExhausted desc = trying to send message larger than max".into()));
        assert!(is_verdict("failed to create typed patch object: expected string, got etcdserver: ".into()));
    }

    #[test]
    fn a_long_message_keeps_both_ends() {
        let short = shortened(&format!("spec: {}: field is immutable", "é".repeat(5000)));
        assert!(short.starts_with("spec: ") && short.ends_with("immutable") && short.len() < 1100);
    }
}
