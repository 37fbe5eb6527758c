//! The functions of Go's `text/template`. Sprig's `slice` takes the place of Go's.

use std::cmp::Ordering;

use super::{Call, Func};
use crate::go::print::{self, is_printable};
use crate::go::printf::printf;
use crate::go::value::{IntType, Value};
use crate::{Result, fail};

pub const FUNCS: &[Func] = &[
    // With arguments these never get here, as they must not evaluate them all.
    Func("and or", "", |_| fail("it takes at least one argument")),
    Func("not", "a", |it| Ok(Value::Bool(!it.any(0).is_true()))),
    Func("eq", "aaa*", any_equal),
    Func("ne", "aa", |it| Ok(Value::Bool(!equal(it.any(0), it.any(1))?))),
    Func("lt", "aa", |it| Ok(Value::Bool(order(it)?.is_some_and(Ordering::is_lt)))),
    Func("le", "aa", |it| Ok(Value::Bool(order(it)?.is_some_and(Ordering::is_le)))),
    Func("gt", "aa", |it| Ok(Value::Bool(order(it)?.is_none_or(Ordering::is_gt)))),
    Func("ge", "aa", |it| Ok(Value::Bool(order(it)?.is_none_or(Ordering::is_ge)))),
    Func("len", "a", len),
    Func("index", "aa*", |it| match it.any(0) {
        whole if whole.is_nil() => fail("there is no value to look in"),
        whole => it.from(1).iter().try_fold(whole.clone(), index),
    }),
    Func("call", "aa*", |_| fail("no value is a function")),
    Func("print", "a*", |it| it.text(print_all(it, &it.values)?)),
    Func("println", "a*", |it| {
        let line = it.join(it.values.iter().map(|value| it.show(value)), " ")?;
        it.text(it.show(&line)? + "\n")
    }),
    Func("printf", "sa*", |it| it.text(printf(it.str(0), it.from(1), it.budget)?)),
    Func("html", "a*", |it| it.escape(&to_escape(it)?, html)),
    Func("js", "a*", |it| it.escape(&to_escape(it)?, js)),
    Func("urlquery", "a*", |it| it.escape(&to_escape(it)?, query)),
];

fn any_equal(call: &Call) -> Result<Value> {
    for other in call.from(1) {
        if equal(call.any(0), other)? {
            return Ok(Value::Bool(true));
        }
    }
    Ok(Value::Bool(false))
}

fn equal(left: &Value, right: &Value) -> Result<bool> {
    let is_nil = |value: &Value| value.is_nil() || matches!(value, Value::List(list) if list.is_nil);
    match (left, right) {
        _ if left.is_nil() || right.is_nil() => Ok(is_nil(left) == is_nil(right)),
        (Value::Bool(left), Value::Bool(right)) => Ok(left == right),
        (Value::Time(left), Value::Time(right)) => Ok(left == right),
        (Value::Version(left), Value::Version(right)) => Ok(std::rc::Rc::ptr_eq(left, right)),
        _ => Ok(compare(left, right)?.is_some_and(Ordering::is_eq)),
    }
}

fn order(call: &Call) -> Result<Option<Ordering>> {
    compare(call.any(0), call.any(1))
}

fn compare(left: &Value, right: &Value) -> Result<Option<Ordering>> {
    match (left, right) {
        (Value::Int(left, _), Value::Int(right, _)) => Ok(left.partial_cmp(right)),
        (Value::Float(left), Value::Float(right)) => Ok(left.partial_cmp(right)),
        (Value::Text(left), Value::Text(right)) => Ok(left.partial_cmp(right)),
        (Value::Int(..), Value::Float(_)) | (Value::Float(_), Value::Int(..)) => {
            fail("an int and a float64 cannot be compared; parameters are float64, so write `3.0` or use `int`")
        }
        _ => fail(format!("values of type {} and {} cannot be compared", left.type_name(), right.type_name())),
    }
}

fn len(call: &Call) -> Result<Value> {
    let length = match call.any(0) {
        Value::Text(text) => text.len(),
        Value::List(list) => list.items.len(),
        Value::Dict(dict) => dict.entries.borrow().len(),
        other => return fail(format!("a value of type {} has no length", other.type_name())),
    };
    Ok(Value::int(length as i64))
}

fn index(whole: Value, key: &Value) -> Result<Value> {
    let position = |at: &i64| usize::try_from(*at).unwrap_or(usize::MAX);
    let item = match (&whole, key) {
        (Value::Dict(dict), Value::Text(key)) => Some(dict.get(key).unwrap_or_else(|| dict.zero())),
        (Value::List(list), Value::Int(at, _)) => list.items.get(position(at)).cloned(),
        (Value::Text(text), Value::Int(at, _)) => {
            text.as_bytes().get(position(at)).map(|byte| Value::Int((*byte).into(), IntType::Uint8))
        }
        _ => return fail(format!("a value of type {} has no index of type {}", whole.type_name(), key.type_name())),
    };
    item.map_or_else(|| fail("the index is out of range"), Ok)
}

/// With a space between two values if neither is a text.
fn print_all(call: &Call, values: &[Value]) -> Result<String> {
    let (mut out, mut was_text) = (String::new(), true);
    for value in values {
        let is_text = matches!(value, Value::Text(_));
        out += if is_text || was_text { "" } else { " " };
        print::plain(value, call.budget, &mut out)?;
        was_text = is_text;
    }
    Ok(out)
}

fn to_escape(call: &Call) -> Result<String> {
    let shown = |value: &Value| if value.is_nil() { Value::Text("<no value>".into()) } else { value.clone() };
    print_all(call, &call.values.iter().map(shown).collect::<Vec<_>>())
}

fn html(character: char) -> Option<String> {
    match character {
        '\0' => Some(char::REPLACEMENT_CHARACTER.into()),
        '"' | '\'' => Some(format!("&#{};", u32::from(character))),
        '&' => Some("&amp;".into()),
        '<' => Some("&lt;".into()),
        '>' => Some("&gt;".into()),
        _ => None,
    }
}

fn js(character: char) -> Option<String> {
    match character {
        '\\' | '\'' | '"' => Some(format!("\\{character}")),
        _ if "<>&=".contains(character) || (character != '\u{7f}' && !is_printable(character)) => {
            Some(format!("\\u{:04X}", u32::from(character)))
        }
        _ => None,
    }
}

fn query(character: char) -> Option<String> {
    match character {
        ' ' => Some("+".into()),
        _ if character.is_ascii_alphanumeric() || "-_.~".contains(character) => None,
        _ => Some(character.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect()),
    }
}
