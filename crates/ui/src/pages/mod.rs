//! One module for each page: what it reads, and what its template gets.

pub mod action;
pub mod app;
pub mod approve;
pub mod apps;
pub mod flux;
pub mod history;
mod listing;
pub mod object;
pub mod plan;
pub mod progress;
pub mod session;
pub mod sets;
pub mod tree;
pub mod unmanaged;
