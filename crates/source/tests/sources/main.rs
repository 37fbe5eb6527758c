//! Real git, helm, kustomize, sops and flux on repositories made for each test. `cargo xtask test` puts them on `PATH`.
#![cfg(test)]

mod artifacts;
mod cache;
mod directory;
mod fetching;
mod flux;
mod flux_sops;
mod helm;
mod helm_values;
mod http;
mod kustomize;
mod kustomize_options;
mod reuse;
mod revisions;
mod sops;
mod support;
