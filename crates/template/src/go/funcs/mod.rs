//! The functions: Go's own, Sprig's and Argo CD's.

mod builtin;
mod call;

use self::call::Call;
pub use self::call::{Argument, call};
use super::value::Value;
use crate::{Error, Result};

/// Its names, with spaces between; its parameters; and what it does.
///
/// A parameter is a letter: `a` anything, `b` bool, `d` dict, `f` float64, `i` int, `l` list, `s` string, `t` time or
/// `v` version. A `*` after the last stands for any number of it.
pub struct Func(&'static str, &'static str, fn(&Call) -> Result<Value>);

const TABLES: &[&[Func]] = &[builtin::FUNCS];

pub fn find(name: &str) -> Result<&'static Func> {
    TABLES.iter().find_map(|table| named(table, name)).ok_or_else(|| {
        Error::new(format!("the function {name:?} is not defined; a parameter needs a dot before it, as in `.{name}`"))
    })
}

/// A method takes its receiver first.
pub fn method(_receiver: &Value, _name: &str) -> Option<&'static Func> {
    None
}

fn named(table: &'static [Func], name: &str) -> Option<&'static Func> {
    table.iter().find(|func| func.0.contains(name) && func.0.split(' ').any(|known| known == name))
}
