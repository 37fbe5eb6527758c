//! Lists, none of which changes once it is made.

use super::numbers::to_int;
use super::{Call, Func};
use crate::go::value::{Holds, Value};
use crate::{Result, fail};

pub const FUNCS: &[Func] = &[
    Func("list tuple", "a*", |it| list(it, &it.values)),
    Func("append push mustAppend mustPush", "la", |it| list(it, it.items(0).iter().chain(it.from(1)))),
    Func("prepend mustPrepend", "la", |it| list(it, it.from(1).iter().chain(it.items(0)))),
    Func("first mustFirst", "l", |it| Ok(it.items(0).first().cloned().unwrap_or(Value::Nil))),
    Func("last mustLast", "l", |it| Ok(it.items(0).last().cloned().unwrap_or(Value::Nil))),
    Func("rest mustRest", "l", |it| or_nil(it, it.items(0).split_first())),
    Func("initial mustInitial", "l", |it| or_nil(it, it.items(0).split_last())),
    Func("reverse mustReverse", "l", |it| list(it, it.items(0).iter().rev())),
    Func("compact mustCompact", "l", |it| keep(it, |item, _| Ok(item.is_true()))),
    Func("uniq mustUniq", "l", |it| keep(it, |item, kept| Ok(!has(it, kept, item)?))),
    Func("without mustWithout", "la*", |it| keep(it, |item, _| Ok(!has(it, it.from(1), item)?))),
    Func("has mustHas", "aa", |it| match it.any(1) {
        Value::List(_) | Value::Missing | Value::Nil => has(it, it.items(1), it.any(0)).map(Value::Bool),
        other => fail(format!("argument 2 must be a list and is of type {}", other.type_name())),
    }),
    Func("slice mustSlice", "la*", slice),
    Func("concat", "l*", |it| match list(it, (0..it.values.len()).flat_map(|at| it.items(at)))? {
        all if all.is_true() => Ok(all),
        _ => it.budget.nil_list(Holds::Anything),
    }),
    Func("chunk mustChunk", "il", |it| match usize::try_from(it.int(0)) {
        Ok(size @ 1..) => it.budget.try_list(Holds::Lists, it.items(1).chunks(size).map(|chunk| list(it, chunk))),
        _ => fail("the size must be at least 1"),
    }),
    Func("toStrings", "a", |it| it.budget.try_list(Holds::Texts, to_texts(it, it.any(0)).map(|text| it.text(text?)))),
    Func("sortAlpha", "a", |it| {
        let counted = |text: Result<String>| text.and_then(|text| it.budget.allocate(text.len() + 32).map(|()| text));
        let mut texts = match it.any(0) {
            Value::List(_) => to_texts(it, it.any(0)).map(counted).collect::<Result<Vec<_>>>()?,
            other => vec![it.show(other)?],
        };
        texts.sort_unstable();
        it.budget.texts(texts.iter().map(String::as_str))
    }),
];

fn list<'a>(call: &Call, items: impl IntoIterator<Item = &'a Value>) -> Result<Value> {
    call.budget.list(Holds::Anything, items.into_iter().cloned())
}

fn or_nil(call: &Call, split: Option<(&Value, &[Value])>) -> Result<Value> {
    split.map_or_else(|| call.budget.nil_list(Holds::Anything), |(_, others)| list(call, others))
}

fn keep(call: &Call, is_kept: impl Fn(&Value, &[Value]) -> Result<bool>) -> Result<Value> {
    call.budget.step(call.items(0).len())?;
    let mut kept = Vec::new();
    for item in call.items(0) {
        if is_kept(item, &kept)? {
            kept.push(item.clone());
        }
    }
    call.budget.list(Holds::Anything, kept)
}

fn has(call: &Call, items: &[Value], wanted: &Value) -> Result<bool> {
    items.iter().map(|item| item.deep_equal(wanted, call.budget, 0)).find(|it| *it != Ok(false)).unwrap_or(Ok(false))
}

fn slice(call: &Call) -> Result<Value> {
    let list = match call.any(0) {
        Value::List(list) if !list.items.is_empty() => list,
        _ => return Ok(Value::Nil),
    };
    let position = |at: usize, absent| call.values.get(at).map_or(absent, |value| to_int(value) as usize);
    match list.items.get(position(1, 0)..position(2, list.items.len())) {
        Some(items) => call.budget.list(list.holds, items.iter().cloned()),
        None => fail("the positions are out of range"),
    }
}

/// The items as they print, without the nils. What is no list counts as a list of one.
pub fn to_texts<'a>(call: &'a Call, value: &'a Value) -> impl Iterator<Item = Result<String>> {
    let items = if let Value::List(list) = value { &*list.items } else { std::slice::from_ref(value) };
    let shown = items.iter().filter(|item| !item.is_nil()).map(|item| call.show(item));
    call.budget.step(items.len()).err().map(Err).into_iter().chain(shown)
}
