//! Installing, upgrading and uninstalling, on a real control plane.

mod chart;
mod commands;
mod in_cluster;
mod rights;
mod rival;
mod support;
