//! YAML as kubectl reads it, and what becomes of input that it would not.
#![cfg(test)]

mod any_input;
mod errors;
mod kubectl;
