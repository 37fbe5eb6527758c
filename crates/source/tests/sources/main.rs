//! Real git, helm and kustomize on repositories made for each test. `cargo xtask test` puts them on `PATH`.
#![cfg(test)]

mod cache;
mod directory;
mod fetching;
mod helm;
mod http;
mod kustomize;
mod revisions;
mod support;
