//! The decisions: ledger rules, plan, guards, order and health.
pub mod health;
