//! The two styles of template that ApplicationSets have.
//!
//! The result depends on the text and the parameters alone: nothing here does I/O, reads a clock or draws lots.
//! Templates are untrusted, so time, depth and memory are bounded.

mod go;
mod names;
mod plain;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Map, Value};

use crate::go::{Budget, MissingKey};
pub use crate::names::{normalize, slugify};

/// What all the renders of one `Templates` may take together: about 10,000 steps for each of 10,000 apps.
const MAX_STEPS_IN_ALL: usize = 100_000_000;

/// Renders the texts of one ApplicationSet.
///
/// Make one each time that the set is generated: its renders, and those of its clones, share an allowance of work.
#[derive(Clone, Debug)]
pub struct Templates {
    /// `None` is the plain style.
    go: Option<MissingKey>,
    steps_taken: Arc<AtomicUsize>,
}

impl Templates {
    /// `is_go` is the set's `goTemplate`, and `options` its `goTemplateOptions`, which the plain style has no use for.
    pub fn new(is_go: bool, options: &[String]) -> Result<Self, Error> {
        let last = || options.iter().try_fold(MissingKey::Invalid, |_, option| MissingKey::parse(option));
        Ok(Self { go: is_go.then(last).transpose()?, steps_taken: Arc::default() })
    }

    pub fn render(&self, text: &str, params: &Map<String, Value>) -> Result<String, Error> {
        if !text.contains("{{") {
            return Ok(text.to_owned());
        }
        if self.steps_taken.load(Ordering::Relaxed) > MAX_STEPS_IN_ALL {
            return Err(Error::new("the templates of this set take too long together; simplify them or split the set"));
        }
        let budget = Budget::default();
        let result = match self.go {
            Some(missing_key) => go::render(text, params, missing_key, &budget),
            None => plain::render(text, params, &budget),
        };
        self.steps_taken.fetch_add(budget.steps_taken(), Ordering::Relaxed);
        result
    }
}

/// Why a template has no result. It quotes no parameter's value, unless the template passes one to `fail`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Error {
    line: Option<usize>,
    message: String,
}

impl Error {
    fn new(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }

    /// The innermost line that is known stays.
    fn on_line(self, line: usize) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(out, "line {line} of the template: {}", self.message),
            None => out.write_str(&self.message),
        }
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::new(message))
}
