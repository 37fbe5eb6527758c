//! Go's `text/template`, with the functions that Argo CD gives it.

mod budget;
mod eval;
mod funcs;
mod lex;
mod literal;
mod params;
mod parse;
mod print;
mod printf;
mod time;
mod tree;
mod value;

pub use self::budget::Budget;
pub use self::funcs::to_sorted_yaml;
#[cfg(test)]
pub use self::funcs::{Func, METHODS, TABLES};
pub use self::params::convert;
pub use self::value::Value;
use crate::{Result, fail};

/// What `.key` gives when the map has no such key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MissingKey {
    Invalid,
    Zero,
    Error,
}

impl MissingKey {
    pub fn parse(option: &str) -> Result<Self> {
        match option {
            "missingkey=default" | "missingkey=invalid" => Ok(Self::Invalid),
            "missingkey=zero" => Ok(Self::Zero),
            "missingkey=error" => Ok(Self::Error),
            _ => fail(format!("there is no option {option:?}; use missingkey=error, =zero, =default or =invalid")),
        }
    }
}

pub fn render(text: &str, dot: Value, missing_key: MissingKey, budget: &Budget) -> Result<String> {
    let templates = parse::parse(lex::lex(text, budget)?, budget)?;
    eval::run(&templates, dot, missing_key, budget)
}
