//! Writes as values, and what the API server says to them.

use std::fmt;
use std::time::Duration;

use wharf_manifest::Object;

/// How the message for a request that got no verdict begins.
pub const NO_ANSWER: &str = "the API server did not answer";

/// The server's words for an admission webhook, and for a conversion webhook, that it could not ask.
pub const DEAD_WEBHOOK: &str = "failed calling webhook";
pub const DEAD_CONVERSION: &str = "conversion webhook for ";

/// How long a write that got no answer may still take effect. The API server cancels a request when its connection
/// closes, and etcd gives up on what it has been handed after seven seconds.
pub const LANDING_TIME: Duration = Duration::from_secs(10);

/// Whether an error says that a part of the API is away, and so nothing about any object. Errors reach the plan and the
/// status as text.
pub fn is_outage(message: &str) -> bool {
    [NO_ANSWER, " is not answering", DEAD_CONVERSION].iter().any(|words| message.contains(words))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// A forced server-side apply.
    Apply,
    Create,
    Update,
}

/// What the server does with a field that it does not know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Validation {
    #[default]
    Strict,
    Lax,
}

/// One write. Its dry run and the write itself differ in `dryRun` alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub verb: Verb,
    pub body: Object,
    pub manager: &'static str,
    pub validation: Validation,
    /// A refusal must not quote it.
    pub confidential: bool,
}

pub type Answer = Result<Object, Refusal>;

/// The API server's "no". For a Secret, the message holds none of the server's text that could quote a value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
    /// The fields that the server blames, in its own notation.
    pub fields: Vec<String>,
}

/// The server gives no reason codes for these distinctions, so this is the one place that reads its wording.
impl Refusal {
    /// A fault of the manifest that needs no server to be seen.
    pub fn invalid(message: String) -> Self {
        Self { code: 400, message, fields: Vec::new() }
    }

    /// The object is not, or no longer, the one that the request was made for.
    pub fn is_stale(&self) -> bool {
        self.code == 409 || self.fields.iter().any(|field| field == "metadata.uid")
    }

    /// Whether the cause may lie in the cluster rather than in the manifest, so that other changes may cure it.
    pub fn is_circumstantial(&self) -> bool {
        // The bare word would not do: a refusal quotes names and values, and many an object is called "webhook".
        let admission = ["admission webhook", "calling webhook", "conversion webhook", "ValidatingAdmissionPolicy "];
        matches!(self.code, 403 | 404) || self.is_collision() || self.says(&admission)
    }

    /// Another object has the port, address or host that this one asks for.
    pub fn is_collision(&self) -> bool {
        self.says(&["already allocated", "already defined", "already in use"])
    }

    /// The manifest may be sound, but the live object cannot be changed into it.
    pub fn is_immutable(&self) -> bool {
        self.code == 422 && self.says(&["immutable", "updates to", "may not change", "cannot change"])
    }

    /// Whether it complains that the object called `name` does not exist.
    pub fn misses(&self, name: &str) -> bool {
        let mut words = self.message.split(|c: char| c.is_whitespace() || matches!(c, '"' | '/'));
        self.says(&["not found", "was found"]) && words.any(|word| word == name)
    }

    /// A webhook failed, or we lack the right to the verb. Neither says anything about the change itself.
    pub fn is_no_verdict(&self) -> bool {
        (self.code >= 500 && self.is_circumstantial()) || (self.code == 403 && self.says(&["is forbidden: User "]))
    }

    pub fn is_unknown_field(&self) -> bool {
        self.says(&["field not declared in schema", "unknown field"])
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.message.contains(phrase))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(code: u16, message: &str) -> Refusal {
        Refusal { code, message: message.into(), fields: Vec::new() }
    }

    #[test]
    fn the_servers_wording_is_understood() {
        let port = refusal(422, "spec.ports[0].nodePort: Invalid value: 30080: provided port is already allocated");
        assert!(port.is_collision() && port.is_circumstantial());
        assert!(!refusal(422, "spec.selector: Invalid value: {}: field is immutable").is_circumstantial());
        assert!(!refusal(422, r#"Deployment.apps "cert-webhook" is invalid: field is immutable"#).is_circumstantial());
        let account = refusal(403, r#"error looking up service account shop/web: serviceaccount "web" not found"#);
        let denied = refusal(403, r#"pods "a" is forbidden: User "b" cannot update resource "pods""#);
        assert!(denied.is_no_verdict() && !account.is_no_verdict());
        assert!(account.misses("web") && !account.misses("we"));
        assert!(refusal(403, "no PriorityClass with name urgent was found").misses("urgent"));
        assert!(refusal(500, ".spec.replica: field not declared in schema").is_unknown_field());
    }
}
