//! Drives the engine through its public interface, as the controller does.
#![allow(clippy::unwrap_used, clippy::panic)]

mod format;
mod history;
mod hooks;
mod support;
mod sync;
