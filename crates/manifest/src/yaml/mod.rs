//! YAML and JSON, read as kubectl reads them.
//!
//! kubectl cuts a file at `---` lines, reads each part as YAML 1.1 and turns it into JSON. So `0644` is 420, `no` is
//! false, the key `on` is `"true"`, a date stays text, and the last of two equal keys wins.
//!
//! Where kubectl would drop a part of a file without a word, this reports an error instead, because an object that
//! goes missing gets pruned. No error quotes a value: the file may hold a Secret.

mod node;
mod objects;
mod repair;
mod scalar;
mod stream;
mod syntax;
mod tree;
mod write;

use serde_json::Value;

pub use self::stream::decode;
pub use self::write::write;
use crate::Object;

/// In one file, and in one app.
pub const MAX_OBJECTS: usize = 50_000;
/// An error takes far more memory than the few bytes that can cause it.
const MAX_ERRORS: usize = 1000;

/// An object, and the line on which it starts, counted from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Located {
    pub object: Object,
    pub line: usize,
}

/// What is wrong with a document, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    pub line: usize,
    pub message: String,
}

impl Error {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

/// Reads one document of any shape, such as a setting. Text with no document in it gives null.
pub fn parse(text: &str) -> Result<Value, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let document = tree::read(text, 1, &mut tree::Budget::for_input(text))?;
    Ok(document.to_json())
}

/// Reads the objects of a file, with Lists flattened and empty documents skipped.
///
/// A bad document hides no other, so the result has every good object and every error, until either passes its limit.
pub fn read_objects(bytes: &[u8]) -> (Vec<Located>, Vec<Error>) {
    let mut found = objects::Found::default();
    stream::each_document(bytes, syntax::refuse_json_comment, |document| {
        match document {
            Ok(document) => found.add_document(&document),
            Err(error) => found.errors.push(error),
        }
        !found.is_full()
    });
    found.errors.truncate(MAX_ERRORS);
    (found.objects, found.errors)
}

/// Whether a file is plainly some other data, such as a chart's values, rather than a manifest with a mistake in it.
///
/// A file that does not parse could be either, so it does not count.
pub fn is_other_data(bytes: &[u8]) -> bool {
    let mut other = true;
    stream::each_document(
        bytes,
        |_, _| Ok(()),
        |document| {
            other = document.is_ok_and(|node| !objects::resembles_manifest(&node));
            other
        },
    );
    other
}
