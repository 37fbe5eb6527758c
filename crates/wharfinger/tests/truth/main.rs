//! Synced is true: the comparison and the sync, against a real API server.

mod admission;
mod choking;
mod ignoring;
mod marks;
mod property;
mod removals;
mod replacing;
mod support;
