//! YAML. What `toYaml` writes ends up inside an app's strings, so it has the very bytes that Go's library gives: other
//! YAML for the same value would rewrite the app, and could sync it.

mod scalar;
mod write;

use serde_json::Value as Json;

use super::json::allow_parsing;
use super::{Call, Func};
use crate::go::Budget;
use crate::go::params::from_json;
use crate::go::value::{Holds, Value};
use crate::{Error, Result, fail};

pub const FUNCS: &[Func] = &[
    Func("toYaml", "a", |it| it.text(write::write(it.any(0), it.budget)?)),
    Func("fromYaml", "s", |it| match read(it)? {
        Json::Null => it.budget.dict(Holds::Anything).map(Value::Dict),
        json @ Json::Object(_) => from_json(&json, it.budget, 0),
        _ => fail("the text is not a YAML map; for a list use `fromYamlArray`"),
    }),
    Func("fromYamlArray", "s", |it| match read(it)? {
        Json::Null => it.budget.list(Holds::Anything, []),
        json @ Json::Array(_) => from_json(&json, it.budget, 0),
        _ => fail("the text is not a YAML list; for a map use `fromYaml`"),
    }),
];

/// What Go's library writes once the keys are sorted by their bytes, without the last line feed.
pub fn to_sorted_yaml(json: &Json) -> Result<String> {
    let budget = Budget::default();
    write::write_in(str::cmp, &from_json(json, &budget, 0)?, &budget)
}

fn read(call: &Call) -> Result<Json> {
    allow_parsing(call.str(0), call.budget)?;
    wharf_manifest::yaml::parse(call.str(0)).map_err(|error| Error::new(format!("the text is not YAML: {error}")))
}
