//! Evaluates users' expressions within limits.
//!
//! An interpreter with no step budget cannot be stopped from inside its process, so whatever might not end runs in a
//! child copy of our own binary.

mod cel;
mod error;
mod jq;
pub mod jsonnet;
mod limits;
mod lua;
mod once;

pub use self::cel::{Cel, answer_cel_request};
pub use error::{Error, Fault};
#[cfg(fuzzing)]
pub use jq::fuzz;
pub use jq::{Jq, answer_jq_request, check_jq};
pub use lua::{Lua, LuaCall, LuaFault, answer_lua_requests};
