//! Talks to Kubernetes: discovery, watches, writes, ledger storage and Leases.
//!
//! Every write takes a [`Permit`], and every delete of a managed object a warrant from a stored ledger.

mod api;
mod call;
mod catalog;
mod digest_key;
mod discovery;
mod error;
mod index;
mod items;
mod judge;
mod judged_watch;
mod lease;
mod ledgers;
mod login;
mod logs;
pub mod proxy;
mod pushback;
mod queue;
mod read;
mod resource;
mod rights;
mod skim;
mod traffic;
mod urgency;
mod watch;
mod write;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use api::{Api, ConnectError, Connection, Target};
pub use catalog::Catalog;
pub use digest_key::{KEY_SECRET, load_digester, throwaway_digester};
pub use discovery::Discovery;
pub use error::Error;
pub use index::{Census, Changed, Index, KindWatch, Marker};
pub use judge::{Judge, Ruling};
pub use judged_watch::judged_watch;
pub use lease::{Lease, Permit, Roster, Tenure};
pub use ledgers::{Ledgers, Mirror, News, Shelf};
pub use logs::LogOptions;
pub use proxy::Proxy;
pub use read::{Detail, Page, Query};
pub use resource::Resource;
pub use skim::Wanted;
pub use traffic::{Sort, Tally, Traffic};
pub use urgency::Urgency;
pub use watch::{Event, watch};

/// Nothing that these mutexes guard is left half-changed by a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
