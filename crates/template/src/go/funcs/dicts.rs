//! Dicts. `set`, `unset` and the merges change one in place, for all who hold it.

use std::rc::Rc;

use super::{Call, Func};
use crate::go::Budget;
use crate::go::value::{Dict, Holds, Value};
use crate::{Result, fail};

pub const FUNCS: &[Func] = &[
    Func("dict", "a*", |it| {
        let dict = it.budget.dict(Holds::Anything)?;
        for pair in it.values.chunks(2) {
            it.budget.insert(
                &dict,
                &it.show(&pair[0])?,
                pair.get(1).map_or_else(|| it.text(""), |it| Ok(it.clone()))?,
            )?;
        }
        Ok(Value::Dict(dict))
    }),
    Func("get", "ds", |it| it.dict(0)?.get(it.str(1)).map_or_else(|| it.text(""), Ok)),
    Func("hasKey", "ds", |it| Ok(Value::Bool(it.dict(0)?.get(it.str(1)).is_some()))),
    Func("set", "dsa", |it| match it.dict(0)? {
        dict if dict.is_nil.get() => fail("there is no dict to set the key in"),
        dict => it.budget.insert(dict, it.str(1), it.any(2).clone()).map(|()| it.any(0).clone()),
    }),
    Func("unset", "ds", |it| {
        it.dict(0)?.entries.borrow_mut().remove(it.str(1));
        Ok(it.any(0).clone())
    }),
    Func("dig", "aaaa*", dig),
    Func("pluck", "sd*", |it| {
        it.budget.read(it.str(0).len().saturating_mul(it.values.len()))?;
        it.budget.list(Holds::Anything, dicts(it).filter_map(|dict| dict.get(it.str(0))))
    }),
    // In Go the order of these two is random. Here it is that of the keys.
    Func("keys", "d*", |it| {
        let keys = |dict: &Rc<Dict>| dict.entries.borrow().keys().cloned().map(Value::Text).collect::<Vec<_>>();
        it.budget.list(Holds::Texts, dicts(it).flat_map(keys))
    }),
    Func("values", "d", |it| it.budget.list(Holds::Anything, it.dict(0)?.entries.borrow().values().cloned())),
    Func("pick", "ds*", |it| {
        let picked = it.budget.dict(Holds::Anything)?;
        for key in (1..it.values.len()).map(|at| it.str(at)) {
            it.dict(0)?.get(key).map_or(Ok(()), |value| it.budget.insert(&picked, key, value))?;
        }
        Ok(Value::Dict(picked))
    }),
    Func("omit", "ds*", |it| {
        let kept = it.budget.dict(Holds::Anything)?;
        merge(&kept, it.dict(0)?, true, it.budget, 0)?;
        (1..it.values.len()).for_each(|at| drop(kept.entries.borrow_mut().remove(it.str(at))));
        Ok(Value::Dict(kept))
    }),
    Func("merge mustMerge", "dd*", |it| merge_all(it, false)),
    Func("mergeOverwrite mustMergeOverwrite", "dd*", |it| merge_all(it, true)),
    Func("deepCopy mustDeepCopy", "a", |it| match it.any(0) {
        value if value.is_nil() => fail("there is no value to copy"),
        value => copy(value, it.budget, 0),
    }),
];

fn dicts<'a>(call: &'a Call) -> impl Iterator<Item = &'a Rc<Dict>> {
    call.values.iter().filter_map(|value| if let Value::Dict(dict) = value { Some(dict) } else { None })
}

/// Keys, then a default, then the dict.
fn dig(call: &Call) -> Result<Value> {
    let (keys, last) = call.values.split_at(call.values.len() - 2);
    if !keys.iter().all(|key| matches!(key, Value::Text(_))) {
        return fail("the keys must be strings");
    }
    let mut value = last[1].clone();
    for at in 0..keys.len() {
        let Value::Dict(dict) = &value else {
            return fail(format!("key {} is looked for in a value of type {}", at + 1, value.type_name()));
        };
        let Some(found) = dict.get(call.str(at)) else { return Ok(last[0].clone()) };
        value = found;
    }
    Ok(value)
}

fn merge_all(call: &Call, overwrites: bool) -> Result<Value> {
    let into = call.dict(0)?;
    dicts(call).skip(1).try_for_each(|from| merge(into, from, overwrites, call.budget, 0))?;
    Ok(call.any(0).clone())
}

/// Even without `overwrites`, an empty value gives way: `false`, `0` and `""` too.
fn merge(into: &Dict, from: &Dict, overwrites: bool, budget: &Budget, depth: usize) -> Result<()> {
    let depth = budget.descend(depth)?;
    for (key, new) in from.snapshot(budget)? {
        budget.read(key.len())?;
        let old = into.get(&key).unwrap_or(Value::Missing);
        if let (Value::Dict(inner_into), Value::Dict(inner_from)) = (&old, &new) {
            merge(inner_into, inner_from, overwrites, budget, depth)?;
            if old.is_true() {
                continue;
            }
        }
        if overwrites || !(new.is_nil() || old.is_true()) {
            budget.insert(into, &key, new)?;
        }
    }
    Ok(())
}

fn copy(value: &Value, budget: &Budget, depth: usize) -> Result<Value> {
    let depth = budget.descend(depth)?;
    match value {
        Value::List(list) if !list.is_nil => {
            budget.try_list(list.holds, list.items.iter().map(|item| copy(item, budget, depth)))
        }
        Value::Dict(dict) => {
            let new = budget.dict(dict.holds)?;
            for (key, item) in dict.entries.borrow().iter() {
                budget.insert(&new, key, copy(item, budget, depth)?)?;
            }
            Ok(Value::Dict(new))
        }
        _ => Ok(value.clone()),
    }
}
