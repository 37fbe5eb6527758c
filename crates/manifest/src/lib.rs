//! Kubernetes objects as data: identity, YAML, field sets and redaction.
//!
//! Nothing here does I/O.

mod key;
mod object;
pub mod yaml;

pub use key::{GroupKind, ObjectKey, split_api_version};
pub use object::{Object, Owner};
