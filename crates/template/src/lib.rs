//! The two styles of template that ApplicationSets have.
//!
//! The result depends on the text and the parameters alone: nothing here does I/O, reads a clock or draws lots.
//! Templates are untrusted, so time, depth and memory are bounded.

mod go;
mod names;
mod plain;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Map, Value};

pub use crate::go::to_sorted_yaml;
use crate::go::{Budget, MissingKey};
pub use crate::names::{normalize, slugify};

/// What all the renders of one `Templates` may take together: about 10,000 steps for each of 10,000 apps.
const MAX_STEPS_IN_ALL: usize = 100_000_000;
/// What they may give together. Unlike the values within a render, it stays in memory.
const MAX_BYTES_IN_ALL: usize = 256 << 20;
/// In characters. A message goes into the set's status.
const MAX_MESSAGE: usize = 1000;

/// Renders the texts of one ApplicationSet.
///
/// Make one each time that the set is generated: its renders, and those of its clones, share an allowance of work.
#[derive(Clone, Debug)]
pub struct Templates {
    /// `None` is the plain style.
    go: Option<MissingKey>,
    steps_taken: Arc<AtomicUsize>,
    bytes_given: Arc<AtomicUsize>,
}

impl Templates {
    /// `is_go` is the set's `goTemplate`, and `options` its `goTemplateOptions`, which the plain style has no use for.
    pub fn new(is_go: bool, options: &[String]) -> Result<Self, Error> {
        let last = || options.iter().try_fold(MissingKey::Invalid, |_, option| MissingKey::parse(option));
        Ok(Self { go: is_go.then(last).transpose()?, steps_taken: Arc::default(), bytes_given: Arc::default() })
    }

    pub fn scope<'a>(&'a self, params: &'a Map<String, Value>) -> Scope<'a> {
        Scope { templates: self, params, dot: None, budget: Budget::default() }
    }

    /// A text with a scope to itself.
    pub fn render(&self, text: &str, params: &Map<String, Value>) -> Result<String, Error> {
        self.scope(params).render(text)
    }

    /// Counts what is made of the results, such as an app, as the results themselves are counted.
    pub fn count(&self, bytes: usize) -> Result<(), Error> {
        if self.bytes_given.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_BYTES_IN_ALL {
            return fail(format!("this set makes more than {} MiB; shorten or split it", MAX_BYTES_IN_ALL >> 20));
        }
        Ok(())
    }
}

/// The texts of one app. They share their limits and their parameters, so a later text sees what `set` or `merge` did.
pub struct Scope<'a> {
    templates: &'a Templates,
    params: &'a Map<String, Value>,
    /// The parameters as Go holds them, once a text has needed them.
    dot: Option<go::Value>,
    budget: Budget,
}

impl Scope<'_> {
    pub fn render(&mut self, text: &str) -> Result<String, Error> {
        if !text.contains("{{") {
            return Ok(text.to_owned());
        }
        if self.templates.steps_taken.load(Ordering::Relaxed) > MAX_STEPS_IN_ALL {
            return fail("the templates of this set take too long together; simplify them or split the set");
        }
        let before = self.budget.steps_taken();
        let result = self.fill(text);
        self.templates.steps_taken.fetch_add(self.budget.steps_taken() - before, Ordering::Relaxed);
        result.and_then(|result| self.templates.count(result.len()).map(|()| result))
    }

    fn fill(&mut self, text: &str) -> Result<String> {
        let Some(missing_key) = self.templates.go else { return plain::render(text, self.params, &self.budget) };
        let dot = match &self.dot {
            Some(dot) => dot,
            None => self.dot.insert(go::convert(self.params, &self.budget)?),
        };
        go::render(text, dot.clone(), missing_key, &self.budget)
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
        Self { line: None, message: message.into().chars().take(MAX_MESSAGE).collect() }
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
