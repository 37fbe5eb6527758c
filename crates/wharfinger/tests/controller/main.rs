//! The controller from outside, on a real control plane.

mod deleting;
mod guards;
mod health;
mod ledger;
mod operations;
mod process;
mod stage;
mod status;
mod takeover;
