//! What can go wrong with an expression. Nothing here may quote a document, which can be a Secret.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the {language} expression `{expression}` {fault}")]
pub struct Error {
    pub language: &'static str,
    /// Shortened, if it is long.
    pub expression: String,
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    #[error("does not compile: {0}")]
    Invalid(String),
    #[error("fails: {0}")]
    Failed(String),
    #[error("takes more than a second or too much memory: check that it ends")]
    Exhausted,
    #[error("selects too many fields")]
    TooMuchOutput,
    /// The expression may be sound, so another try may pass.
    #[error("could not be run: {0}")]
    Unavailable(String),
}

impl Error {
    pub(crate) fn new(expression: &str, fault: Fault) -> Self {
        Self { language: "jq", expression: shortened(expression.trim(), 200), fault }
    }

    pub(crate) fn in_cel(expression: &str, fault: Fault) -> Self {
        Self { language: "CEL", ..Self::new(expression, fault) }
    }
}

pub(crate) fn shortened(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}
