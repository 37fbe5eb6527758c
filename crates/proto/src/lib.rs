//! The messages of Argo CD's API, between protobuf and JSON.
//!
//! Each is defined once, in `proto/`. The server works on the JSON, which is what Kubernetes stores and what REST
//! carries, so no message has code of its own. The files are proto3, which has the same encoding as Argo CD's proto2,
//! and follow these rules:
//!
//! | In the file | In JSON |
//! | --- | --- |
//! | A field's name | Its key, letter for letter |
//! | No label | Left out if it is zero or empty. Go's clients send every such field, set or not |
//! | `optional` | There whenever it was sent. For what is a pointer in Go, or must be there even if empty |
//! | A name that starts with `inline_` | Its fields stand in the message around it |
//! | `reserved` | Passed over. Any other unknown field that is not zero is refused, since it would not be honoured |
//! | A type of the package `known` | A time as RFC 3339, any JSON, or a number or string |
//! | A message of the package `stored` | May have keys that we do not know, which an edit keeps |

mod decode;
mod encode;
mod json;
mod patch;
mod schema;
#[cfg(test)]
mod tests;
mod unknown;

pub use patch::patched;
pub use schema::{Message, SIGNATURES, Signature};

/// It names fields, and quotes no value, for that may be a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the message is not valid protobuf")]
    Malformed,
    #[error("{message} sets the field with the number {number}, which this release does not support")]
    Unsupported { message: &'static str, number: u32 },
    #[error("{} takes no other fields than {}", .message, .known.join(", "))]
    Unknown { message: &'static str, known: Vec<&'static str> },
    #[error("{field} must be {expected}")]
    Mistyped { field: &'static str, expected: &'static str },
    #[error("{0} is given twice, and differs")]
    Conflicting(&'static str),
}
