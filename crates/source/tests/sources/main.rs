//! Real git, helm, kustomize and sops on repositories made for each test. `cargo xtask test` puts them on `PATH`.
#![cfg(test)]

mod cache;
mod directory;
mod fetching;
mod helm;
mod helm_values;
mod http;
mod kustomize;
mod kustomize_options;
mod reuse;
mod revisions;
mod sops;
mod support;
