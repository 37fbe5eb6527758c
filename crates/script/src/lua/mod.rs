//! Runs users' Lua: JSON in as globals, and the returned value out as JSON.
//!
//! Scripts are written for gopher-lua, which is Lua 5.1 with `goto`. The nearest C Lua is 5.2, whose numbers are still
//! all floats; `dialect` and `prelude.lua` give back what it took away.

mod child;
mod convert;
mod dialect;
mod parent;
mod sandbox;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::child::answer_lua_requests;
pub use self::parent::Lua;

/// One run of a script, in a state of its own.
#[derive(Serialize, Deserialize)]
pub struct LuaCall<'a> {
    pub source: Cow<'a, str>,
    /// Whether it gets `string` and `math`.
    pub open_libraries: bool,
    pub globals: BTreeMap<Cow<'a, str>, Cow<'a, Value>>,
}

/// Reads on from "the script". As text it quotes nothing of the globals, which can hold a Secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum LuaFault {
    #[error("does not compile: {0}")]
    Invalid(String),
    #[error("fails{}", line.map(|line| format!(" on line {line}")).unwrap_or_default())]
    Failed { line: Option<u32>, detail: Detail },
    #[error("returns {0}")]
    Unfit(String),
    #[error("takes more than a second or too much memory: check that it ends")]
    Exhausted,
    /// The script may be sound, so another try may pass.
    #[error("could not be run: {0}")]
    Unavailable(String),
}

/// Lua's own words, or the script's. They may quote the globals, so `Debug` leaves them out.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detail(String);

impl std::fmt::Debug for Detail {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

impl LuaFault {
    /// What went wrong, in words that may quote the globals.
    pub fn detail(&self) -> Option<&str> {
        match self {
            Self::Failed { detail, .. } => Some(&detail.0),
            _ => None,
        }
    }
}

/// What a child writes, as one line, for each line that it reads.
type Answer = Result<Value, LuaFault>;

/// Above the size of any object in etcd.
const MOST_OUTPUT: usize = 4 << 20;
