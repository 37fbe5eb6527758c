//! Resource actions.
