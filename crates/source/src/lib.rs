//! Fetches repositories and renders them into objects.
//!
//! [`Sources::resolve`] turns a revision into a commit, version or digest, and [`Sources::render`] a folder of that into objects.
//! A render is whole or it is an error, because whatever is absent from it gets pruned.

mod address;
mod answers;
mod archive;
pub mod artifacts;
mod basis;
mod cache;
mod charts;
mod checkout;
mod child;
mod confine;
mod dependencies;
mod digest;
mod errand;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod git;
mod keyring;
mod login;
mod lookup;
mod oci;
mod pattern;
mod pick;
mod recipe;
pub mod release;
mod render;
mod renders;
mod scratch;
mod seal;
mod secrets;
mod sources;
mod trail;
mod tree;
mod url;
mod web;

pub use address::{Address, Files, Kind, Pinned};
pub use basis::{Basis, Offer};
pub use errand::Errand;
pub use error::{Error, Problem};
pub use git::Timings;
pub use keyring::{Keyring, Permits, Trust};
pub use login::{Credentials, GitHubApp, Login};
pub use lookup::{Answer, Looked, Lookup, Question};
pub use pick::Picker;
pub use recipe::*;
pub use render::{Decryption, Overlay, Plugin, is_manifest_name, steers_folder};
pub use renders::{Cache, Job};
pub use secrets::{Secrets, is_confidential};
pub use sources::{Config, Sources};
pub use tree::MAX_FILE_MIB;
pub use url::{display_url, same_repository};
pub use web::Response;
pub use wharf_plugin::Roster;
pub use wharf_semver::{self as semver, Range};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Every mutex here guards a cache, which a panic elsewhere leaves usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs disk or parsing work away from the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.unwrap_or(Err(Error::Interrupted))
}
