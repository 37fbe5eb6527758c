//! Kubernetes objects as data: identity, YAML, field sets and redaction.
//!
//! Nothing here does I/O.

mod canonical;
mod diff;
mod fields;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod key;
mod merge;
mod object;
mod packed;
mod path;
pub mod redact;
mod resting;
pub mod yaml;

pub use canonical::to_canonical_json;
pub use diff::{Difference, diff};
pub use fields::{FieldSet, Manager, managers};
pub use key::{GroupKind, ObjectKey, split_api_version};
pub use merge::{merge, project};
pub use object::{Object, Owner};
pub use path::{Atom, Path, Step};

/// The annotation in which a client-side apply keeps what it applied.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The field manager for our own objects, and for the objects of the tools that we replace.
pub const OWN_MANAGER: &str = "wharfinger";

/// The field manager of `wharf install`. An app that later deploys the same objects may remove what it wrote.
pub const INSTALL_MANAGER: &str = "wharf-install";

/// To Go, a key with nothing after it is a key that is absent.
pub fn drop_nulls(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        serde_json::Value::Object(map) => {
            map.retain(|_, field| !field.is_null());
            map.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// A field's name as one step of a JSON pointer, with its slash in front.
pub fn pointer_step(name: &str) -> String {
    format!("/{}", name.replace('~', "~0").replace('/', "~1"))
}
