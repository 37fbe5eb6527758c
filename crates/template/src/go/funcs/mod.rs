//! The functions: Go's own, Sprig's and Argo CD's.

mod builtin;
mod call;
mod cases;
mod dates;
mod dicts;
mod encodings;
mod json;
mod lists;
mod logic;
mod numbers;
mod paths;
mod refused;
mod regex;
mod strings;
mod url;
mod versions;
mod yaml;

use std::collections::HashMap;
use std::sync::LazyLock;

use self::call::Call;
pub use self::call::{Argument, call};
pub use self::versions::Version;
pub use self::yaml::to_sorted_yaml;
use super::value::Value;
use crate::{Error, Result};

/// Its names, with spaces between; its parameters; and what it does.
///
/// A parameter is a letter: `a` anything, `b` bool, `d` dict, `f` float64, `i` int, `l` list, `s` string, `t` time or
/// `v` version. A `*` after the last stands for any number of it.
pub struct Func(pub &'static str, pub &'static str, fn(&Call) -> Result<Value>);

pub const TABLES: &[&[Func]] = &[
    builtin::FUNCS,
    strings::FUNCS,
    logic::FUNCS,
    lists::FUNCS,
    dicts::FUNCS,
    cases::FUNCS,
    numbers::FUNCS,
    json::FUNCS,
    yaml::FUNCS,
    regex::FUNCS,
    paths::FUNCS,
    encodings::FUNCS,
    versions::FUNCS,
    url::FUNCS,
    dates::FUNCS,
    refused::FUNCS,
];

#[cfg(test)]
pub const METHODS: [&[Func]; 2] = [dates::METHODS, versions::METHODS];

pub fn find(name: &str) -> Result<&'static Func> {
    static BY_NAME: LazyLock<HashMap<&str, &Func>> = LazyLock::new(|| {
        TABLES.iter().copied().flatten().flat_map(|func| func.0.split(' ').map(move |name| (name, func))).collect()
    });
    BY_NAME.get(name).copied().ok_or_else(|| {
        Error::new(format!("the function {name:?} is not defined; a parameter needs a dot before it, as in `.{name}`"))
    })
}

/// A method takes its receiver first.
pub fn method(receiver: &Value, name: &str) -> Option<&'static Func> {
    match receiver {
        Value::Time(_) => named(dates::METHODS, name),
        Value::Version(_) => named(versions::METHODS, name),
        _ => None,
    }
}

fn named(table: &'static [Func], name: &str) -> Option<&'static Func> {
    table.iter().find(|func| func.0.contains(name) && func.0.split(' ').any(|known| known == name))
}
