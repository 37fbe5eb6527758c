//! Finds the fields that `jqPathExpressions` select.

mod child;
mod compile;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod parent;
mod places;
mod plain;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::Semaphore;

pub use self::child::answer_jq_request;
use self::plain::Plain;
use crate::{Error, Fault};

/// Bounds the memory that all children can take together.
const MOST_CHILDREN: usize = 4;

/// Places in one document: field names, and list indices as digits.
type Places = BTreeSet<Vec<String>>;

/// What a child writes: the places in each document.
type Answer = Result<Vec<Places>, Fault>;

#[derive(Clone, Debug)]
pub struct Jq {
    program: PathBuf,
    children: Arc<Semaphore>,
}

impl Jq {
    /// `program` is our own binary; it is run as `<program> jq-paths`, which must call [`answer_jq_request`].
    pub fn new(program: PathBuf) -> Self {
        Self { program, children: Arc::new(Semaphore::new(MOST_CHILDREN)) }
    }

    /// For each document, the existing places that Argo CD's `del(<expression>)` would delete, over all expressions:
    /// field names, and list indices as digits. Each is listed once, and `.` gives the empty place.
    ///
    /// As in Argo CD, an expression that fails on a document selects nothing in it. Unlike there, each expression
    /// sees the whole document rather than what the earlier ones left.
    pub async fn paths(&self, expressions: &[String], documents: &[&Value]) -> Result<Vec<Vec<Vec<String>>>, Error> {
        let mut all = vec![Places::new(); documents.len()];
        for expression in expressions {
            let found = self.places(expression, documents).await.map_err(|fault| Error::new(expression, fault))?;
            all.iter_mut().zip(found).for_each(|(all, found)| all.extend(found));
        }
        Ok(all.into_iter().map(Vec::from_iter).collect())
    }

    async fn places(&self, expression: &str, documents: &[&Value]) -> Answer {
        compile::check_size(expression)?;
        if let Some(plain) = Plain::parse(expression) {
            return Ok(documents.iter().map(|document| plain.places(document).unwrap_or_default()).collect());
        }
        let _turn = self.children.acquire().await;
        parent::ask(&self.program, expression, documents).await
    }
}

/// Compiles `expression` and runs nothing, so it is safe on any text.
pub fn check_jq(expression: &str) -> Result<(), Error> {
    let check = || match Plain::parse(expression) {
        Some(_) => Ok(()),
        None => compile::on_deep_stack(|| compile::compile(expression).map(drop)),
    };
    compile::check_size(expression).and_then(|()| check()).map_err(|fault| Error::new(expression, fault))
}
