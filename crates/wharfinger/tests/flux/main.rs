//! Flux's objects from outside, on a real control plane with Flux's own definitions.

mod first_days;
mod helm_guards;
mod helm_proxy;
mod kustomization;
mod moving;
mod ownership;
mod release;
mod release_paths;
mod sight;
mod sources;
mod stage;
