//! The controller from outside, on a real control plane.

mod charts;
mod clusters;
mod commits;
mod deleting;
mod depending;
mod faults;
mod foreign;
mod guards;
mod health;
mod hooks;
mod jsonnet;
mod large;
mod ledger;
mod metrics;
mod notifications;
mod operations;
mod plugins;
mod process;
mod projects;
mod replicas;
mod sets;
mod sight;
mod stage;
mod status;
mod takeover;
mod traffic;
