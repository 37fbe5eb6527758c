//! Defaults, tests of emptiness, and questions about types.

use super::Func;
use crate::fail;
use crate::go::value::Value;

pub const FUNCS: &[Func] = &[
    Func("default", "aa*", |it| Ok(it.any(usize::from(it.any(1).is_true())).clone())),
    Func("empty", "a", |it| Ok(Value::Bool(!it.any(0).is_true()))),
    Func("coalesce", "a*", |it| Ok(it.values.iter().find(|value| value.is_true()).cloned().unwrap_or(Value::Nil))),
    Func("all", "a*", |it| Ok(Value::Bool(it.values.iter().all(Value::is_true)))),
    Func("any", "a*", |it| Ok(Value::Bool(it.values.iter().any(Value::is_true)))),
    Func("ternary", "aab", |it| Ok(it.any(usize::from(!it.any(2).is_true())).clone())),
    Func("fail", "s", |it| fail(it.str(0))),
    Func("typeOf", "a", |it| it.text(it.any(0).type_name())),
    Func("typeIs", "sa", |it| Ok(Value::Bool(it.any(1).type_name() == it.str(0)))),
    Func("typeIsLike", "sa", |it| {
        let name = it.any(1).type_name();
        Ok(Value::Bool(name == it.str(0) || name.strip_prefix('*') == Some(it.str(0))))
    }),
    Func("kindOf", "a", |it| it.text(it.any(0).kind_name())),
    Func("kindIs", "sa", |it| Ok(Value::Bool(it.any(1).kind_name() == it.str(0)))),
    Func("deepEqual", "aa", |it| it.any(0).deep_equal(it.any(1), it.budget, 0).map(Value::Bool)),
];
