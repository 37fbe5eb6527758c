//! From a request to its answer.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;
use std::rc::Rc;

use jrsonnet_evaluator::error::ErrorKind;
use jrsonnet_evaluator::manifest::JsonFormat;
use jrsonnet_evaluator::stack::limit_stack_depth;
use jrsonnet_evaluator::tla::TlaArg;
use jrsonnet_evaluator::trace::PathResolver;
use jrsonnet_evaluator::{Error, IStr, SourcePath, Span, State, Val, apply_tla};
use jrsonnet_ir::SourceFile;
use jrsonnet_stdlib::ContextInitializer;

use super::imports::Imports;
use super::{Argument, Failure, Reply, Request};

/// Go's evaluator allows 500 calls, and this one counts more frames for each.
const DEEPEST: usize = 2000;

pub fn evaluate(request: &Request) -> Reply {
    let Request { root, libraries, .. } = request;
    let standard = ContextInitializer::new(PathResolver::Relative(root.clone()));
    standard.settings_mut().ext_vars = arguments(&request.external);
    let mut state = State::builder();
    let libraries = libraries.iter().map(|library| root.join(library)).collect();
    let imports = Imports { root: root.clone(), libraries, sought: Rc::default() };
    let sought = Rc::clone(&imports.sought);
    state.context_initializer(standard).import_resolver(imports);
    let state = state.build();
    let (_entered, _depth) = (state.enter(), limit_stack_depth(DEEPEST));
    let documents = || {
        let file = SourcePath::new(SourceFile::new(root.join(&request.file)));
        let json = |value: Val| value.manifest(JsonFormat::minify());
        match apply_tla(&arguments(&request.top_level), state.import_resolved(file)?)? {
            Val::Arr(items) => items.iter().map(|item| json(item?)).collect(),
            value => Ok(vec![json(value)?]),
        }
    };
    let answer = documents().map_err(|error| explain(&error, request));
    let from_root = |place: &OsString| Some(Path::new(place).strip_prefix(root).ok()?.to_str()?.to_owned());
    Reply { answer, sought: sought.take().iter().map(from_root).collect() }
}

#[expect(clippy::mutable_key_type, reason = "only the count of references to a name changes")]
fn arguments(arguments: &[Argument]) -> HashMap<IStr, TlaArg> {
    let argument = |Argument { name, value, is_code }: &Argument| {
        let value = if *is_code { TlaArg::InlineCode(value.clone()) } else { TlaArg::String(value.as_str().into()) };
        (name.as_str().into(), value)
    };
    arguments.iter().map(argument).collect()
}

/// Blames the innermost place that lies in a file.
fn explain(error: &Error, request: &Request) -> Failure {
    let place = |span: &Span| {
        let file = span.0.source_path().path()?.strip_prefix(&request.root).ok()?;
        let before = span.0.code().bytes().take(span.1 as usize);
        Some((file.display().to_string(), Some(before.filter(|byte| *byte == b'\n').count() + 1)))
    };
    let syntax =
        if let ErrorKind::ImportSyntaxError { error, .. } = error.error() { Some(&error.location) } else { None };
    let mut spans = syntax.into_iter().chain(error.trace().0.iter().filter_map(|frame| frame.location.as_ref()));
    let (file, line) = spans.find_map(place).unwrap_or((request.file.clone(), None));
    Failure { file, line, message: error.error().to_string() }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn answer(code: &str) -> super::super::Answer {
        reply(code).answer
    }

    fn reply(code: &str) -> Reply {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap().join("repo");
        for (path, content) in [
            ("app/main.jsonnet", code),
            ("app/near.libsonnet", "'near'"),
            ("first/near.libsonnet", "'shadowed'"),
            ("first/lib.libsonnet", "'first'"),
            ("second/lib.libsonnet", "'second'"),
            ("second/bad.libsonnet", "{\n  a: error 'stop',\n}"),
            (".git/config", "private"),
            ("../outside", "private"),
        ] {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), content).unwrap();
        }
        std::os::unix::fs::symlink("../../outside", root.join("app/link")).unwrap();
        let argument = |name: &str, is_code| Argument { name: name.into(), value: "1 + 1".into(), is_code };
        let arguments = vec![argument("text", false), argument("code", true)];
        let (file, libraries) = ("app/main.jsonnet".into(), vec!["first".into(), "second".into()]);
        evaluate(&Request { root, file, libraries, external: arguments.clone(), top_level: arguments })
    }

    #[test]
    fn variables_are_text_or_code_and_the_nearest_import_wins() {
        let variables = answer("function(text, code) [text, code, std.extVar('text'), { a: std.extVar('code') }]");
        assert_eq!(variables.unwrap(), [r#""1 + 1""#, "2", r#""1 + 1""#, r#"{"a":2}"#]);
        let imports = answer("\u{feff}(import 'near.libsonnet') +\r\n(import 'lib.libsonnet') + std.thisFile");
        assert_eq!(imports.unwrap(), [r#""nearfirstapp/main.jsonnet""#]);
    }

    #[test]
    fn every_place_where_an_import_was_sought_is_told() {
        let sought = reply("[import 'near.libsonnet', importstr 'lib.libsonnet']").sought.unwrap();
        assert_eq!(sought, ["app/lib.libsonnet", "app/near.libsonnet", "first/lib.libsonnet"]);
    }

    #[test]
    fn no_import_leaves_the_repository() {
        for path in ["../../outside", "link", "../.git/config", "absent"] {
            let failure = answer(&format!("importstr '{path}'")).unwrap_err();
            assert!(failure.message.contains("is not in the repository"), "{failure:?}");
        }
    }

    #[test]
    fn a_failure_names_its_file_and_line() {
        for (code, file, line) in [
            ("import 'bad.libsonnet'", "second/bad.libsonnet", 2),
            ("{\n\n  a b }", "app/main.jsonnet", 3),
            ("local f(n) = 1 + f(n + 1); f(0)", "app/main.jsonnet", 1),
        ] {
            let failure = answer(code).unwrap_err();
            assert_eq!((failure.file.as_str(), failure.line), (file, Some(line)), "{failure:?}");
        }
    }
}
