//! The decisions: ledger rules, plan, guards, order and health.
//!
//! Nothing here does I/O, reads a clock, or knows the formats of the tools that we replace. One pass over an app is:
//!
//! ```text
//! Declaration + Observed ──► Ledger::observe ──► plan ──► sync::next ──► a Step for the controller
//!                  ▲                                                              │
//!                  └──────────────────── what the step did ◄──────────────────────┘
//! ```

pub mod app_name;
pub mod compare;
pub mod desired;
pub mod digest;
pub mod fallout;
pub mod fights;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod guard;
pub mod health;
pub mod hook;
pub mod ledger;
pub mod lineage;
pub mod login;
pub mod observed;
pub mod order;
pub mod plan;
pub mod prepare;
pub mod request;
pub mod share;
pub mod sync;

/// Kubernetes stores times in whole seconds.
pub fn whole_seconds(time: jiff::Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::from_second(time.as_second()).unwrap_or(time)
}
