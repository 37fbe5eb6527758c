//! Paths with slashes, as text. Argo CD runs on Linux, so the `os` functions are the same.

use super::Func;
use crate::go::value::Value;

pub const FUNCS: &[Func] = &[
    Func("base osBase", "s", |it| match it.str(0).rsplit('/').find(|part| !part.is_empty()) {
        None => it.text(if it.str(0).is_empty() { "." } else { "/" }),
        Some(last) => it.text(last),
    }),
    Func("dir osDir", "s", |it| it.text(clean(it.str(0).trim_end_matches(|it| it != '/')))),
    Func("clean osClean", "s", |it| it.text(clean(it.str(0)))),
    Func("ext osExt", "s", |it| {
        let end = it.str(0).rfind(['.', '/']).map(|at| &it.str(0)[at..]);
        it.text(end.filter(|end| end.starts_with('.')).unwrap_or_default())
    }),
    Func("isAbs osIsAbs", "s", |it| Ok(Value::Bool(it.str(0).starts_with('/')))),
];

fn clean(path: &str) -> String {
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut out = String::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && !out.is_empty() && !out.ends_with("/..") {
            out.truncate(out.rfind('/').unwrap_or(0));
        } else if part != ".." || root.is_empty() {
            out.extend(["/", part]);
        }
    }
    match out.strip_prefix('/') {
        None if root.is_empty() => ".".to_owned(),
        rest => format!("{root}{}", rest.unwrap_or_default()),
    }
}
