//! What a chart's `lookup` may learn of a cluster. This crate only passes the questions on.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use serde_json::Value;

use crate::Error;
use crate::digest::fingerprint;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub api_version: String,
    pub kind: String,
    /// Empty for all.
    pub namespace: String,
    /// Empty for a list.
    pub name: String,
}

/// It may hold a Secret, and so has no `Debug`.
#[derive(Clone)]
pub enum Answer {
    /// One object, or the items of a list.
    Found(Vec<Value>),
    /// The chart finds nothing, for this reason.
    Forbidden(String),
}

/// An error fails the render, since the chart would take it for an absence.
pub type Pending = Pin<Box<dyn Future<Output = Result<Answer, String>> + Send>>;

#[derive(Clone)]
pub struct Lookup(Arc<dyn Fn(Question) -> Pending + Send + Sync>);

/// A question that went into a render, and enough of its answer to tell whether that has changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Looked {
    pub question: Question,
    pub found: bool,
    pub forbidden: Option<String>,
    digest: [u8; 32],
}

impl Lookup {
    pub fn new(answer: impl Fn(Question) -> Pending + Send + Sync + 'static) -> Self {
        Self(Arc::new(answer))
    }

    pub(crate) async fn ask(&self, question: &Question) -> Result<Answer, Error> {
        let Question { kind, namespace, name, .. } = question;
        let failure = |detail| Error::Program {
            command: "the chart's lookup",
            detail: format!("{kind} {namespace}/{name}: {detail}"),
        };
        (self.0)(question.clone()).await.map_err(failure)
    }

    pub(crate) async fn confirms(&self, earlier: &[Looked]) -> Result<bool, Error> {
        for looked in earlier {
            if Looked::of(&looked.question, &self.ask(&looked.question).await?) != *looked {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Answer {
    pub(crate) fn objects(&self) -> &[Value] {
        if let Self::Found(objects) = self { objects } else { &[] }
    }
}

impl Looked {
    pub(crate) fn of(question: &Question, answer: &Answer) -> Self {
        let versions = answer.objects().iter().map(|it| (&it["metadata"]["uid"], &it["metadata"]["resourceVersion"]));
        let forbidden = if let Answer::Forbidden(reason) = answer { Some(reason.clone()) } else { None };
        let digest = fingerprint(&versions.collect::<Vec<_>>());
        Self { question: question.clone(), found: !answer.objects().is_empty(), forbidden, digest }
    }
}

impl fmt::Debug for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lookup")
    }
}

impl PartialEq for Lookup {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
