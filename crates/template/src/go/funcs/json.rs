//! JSON, in the bytes that Go writes.

use serde_json::Value as Json;

use super::{Call, Func};
use crate::go::Budget;
use crate::go::params::from_json;
use crate::go::time::{RFC_3339, Time};
use crate::go::value::Value;
use crate::{Result, fail};

pub const FUNCS: &[Func] = &[
    Func("toJson mustToJson", "a", |it| write(it, false, true)),
    Func("toPrettyJson mustToPrettyJson", "a", |it| write(it, true, true)),
    Func("toRawJson mustToRawJson", "a", |it| write(it, false, false)),
    Func("fromJson", "s", |it| read(it)?.map_or(Ok(Value::Nil), |json| from_json(&json, it.budget, 0))),
    Func("mustFromJson", "s", |it| match read(it)? {
        Ok(json) => from_json(&json, it.budget, 0),
        Err(error) => fail(format!("the text is not JSON: {error}")),
    }),
];

fn read(call: &Call) -> Result<serde_json::Result<Json>> {
    allow_parsing(call.str(0), call.budget)?;
    Ok(serde_json::from_str(call.str(0)))
}

/// A parser's tree is far larger than its text, and is there before it can be counted.
pub fn allow_parsing(text: &str, budget: &Budget) -> Result<()> {
    let weight = |byte| match byte {
        b'{' | b':' | b'?' => 128,
        b'[' | b',' | b'-' => 64,
        _ => 2,
    };
    budget.allocate(text.bytes().map(weight).sum())
}

fn write(call: &Call, is_pretty: bool, escapes_html: bool) -> Result<Value> {
    let mut writer = Writer { budget: call.budget, is_pretty, escapes_html, out: String::new() };
    writer.value(call.any(0), 0)?;
    call.text(writer.out)
}

/// What a value is to JSON, and so to YAML, which Go writes by way of JSON. `None` is a list or a dict.
pub fn scalar(value: &Value, budget: &Budget) -> Result<Option<Json>> {
    Ok(Some(match value {
        Value::Missing | Value::Nil => Json::Null,
        Value::List(list) if list.is_nil => Json::Null,
        Value::Dict(dict) if dict.is_nil.get() => Json::Null,
        Value::List(_) | Value::Dict(_) => return Ok(None),
        Value::Bool(value) => (*value).into(),
        Value::Int(number, _) => (*number).into(),
        Value::Float(number) if !number.is_finite() => return fail("a number is not finite"),
        Value::Float(number) => (*number).into(),
        Value::Text(text) => (**text).into(),
        Value::Time(time) => budget.step(Time::STEPS).map(|()| time.format(RFC_3339))?.into(),
        Value::Version(version) => version.to_string().into(),
    }))
}

struct Writer<'a> {
    budget: &'a Budget,
    is_pretty: bool,
    escapes_html: bool,
    out: String,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        self.budget.descend(depth)?;
        match (scalar(value, self.budget)?, value) {
            (None, Value::List(list)) => self.items(["[", "]"], list.items.iter().map(|item| (None, item)), depth),
            (None, Value::Dict(dict)) => {
                self.items(["{", "}"], dict.entries.borrow().iter().map(|(key, item)| (Some(&**key), item)), depth)
            }
            (json, _) => self.scalar(&json.unwrap_or_default()),
        }
    }

    fn scalar(&mut self, json: &Json) -> Result<()> {
        let text = if self.escapes_html || !json.is_string() {
            wharf_manifest::to_canonical_json(json)
        } else {
            json.to_string().replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
        };
        self.push(&text)
    }

    fn items<'v>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl Iterator<Item = (Option<&'v str>, &'v Value)>,
        depth: usize,
    ) -> Result<()> {
        self.push(open)?;
        let mut is_first = true;
        for (key, item) in items {
            if !std::mem::take(&mut is_first) {
                self.push(",")?;
            }
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.scalar(&key.into())?;
                self.push(if self.is_pretty { ": " } else { ":" })?;
            }
            self.value(item, depth + 1)?;
        }
        if !is_first {
            self.new_line(depth)?;
        }
        self.push(close)
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        if self.is_pretty { self.push(&format!("\n{}", "  ".repeat(depth))) } else { Ok(()) }
    }

    fn push(&mut self, text: &str) -> Result<()> {
        self.budget.push(&mut self.out, text)
    }
}
