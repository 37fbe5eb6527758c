//! Runs expressions through a real child: this very program, when it is called as `jq-paths`.
#![allow(clippy::unwrap_used)]

use std::process::ExitCode;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use wharf_script::{Error, Fault, Jq, answer_jq_request, check_jq};

macro_rules! named {
    ($($test:ident),* $(,)?) => { [$((stringify!($test), $test as fn())),*] };
}

fn main() -> ExitCode {
    if std::env::args().nth(1).as_deref() == Some("jq-paths") {
        return answer_jq_request();
    }
    let tests = named![
        plain_paths_need_no_child_and_agree_with_one,
        common_expressions_select_what_del_would_delete,
        a_failure_costs_only_that_expression_in_that_document,
        what_does_not_compile_is_named,
        endless_expressions_are_stopped_and_named,
        the_output_is_capped,
        a_missing_program_is_an_error,
        any_text_can_be_checked,
    ];
    for (name, test) in tests {
        test();
        println!("test {name} ... ok");
    }
    ExitCode::SUCCESS
}

fn deployment() -> Value {
    json!({
        "metadata": {"annotations": {"a.io/x": "1", "a.io/y": "2", "q\"]": "3"}, "labels": null},
        "spec": {
            "replicas": 2,
            "password": "hunter2",
            "containers": [
                {"name": "web", "image": "web:1", "env": [{"name": "A"}, {"name": "OTEL_B"}, {"name": "OTEL_C"}]},
                {"name": "istio-proxy", "image": "proxy:1"},
            ],
            "list": [0, 1, 2, 3],
        },
    })
}

fn run(jq: &Jq, expressions: &[&str], documents: &[&Value]) -> Result<Vec<String>, Error> {
    let expressions: Vec<String> = expressions.iter().map(|&expression| expression.to_owned()).collect();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let shown = |places: Vec<Vec<String>>| places.iter().map(|place| place.join(">")).collect::<Vec<_>>().join(" ");
    Ok(runtime.block_on(jq.paths(&expressions, documents))?.into_iter().map(shown).collect())
}

fn real() -> Jq {
    Jq::new(std::env::current_exe().unwrap())
}

fn childless() -> Jq {
    Jq::new("/nonexistent/wharf".into())
}

fn selected(jq: &Jq, expression: &str) -> String {
    assert_eq!(check_jq(expression), Ok(()));
    run(jq, &[expression], &[&deployment()]).unwrap().concat()
}

fn plain_paths_need_no_child_and_agree_with_one() {
    for (expression, expected) in [
        (" .spec.replicas\n", "spec>replicas"),
        (r#".metadata.annotations."a.io/x""#, "metadata>annotations>a.io/x"),
        (r#".["metadata"].annotations["q\"]"]"#, "metadata>annotations>q\"]"),
        (r#".metadata.annotations.["a.io/y"]"#, "metadata>annotations>a.io/y"),
        (".metadata[]", "metadata>annotations metadata>labels"),
        (".spec.containers[].image", "spec>containers>0>image spec>containers>1>image"),
        (".spec.containers[]?.env[]?.value", ""),
        (".spec.containers[].env[0]", "spec>containers>0>env>0"),
        (".spec.containers[].env[]?", "spec>containers>0>env>0 spec>containers>0>env>1 spec>containers>0>env>2"),
        // The second container has no `env`, which fails the whole expression.
        (".spec.containers[].env[]", ""),
        (".spec[][0]?", "spec>containers>0 spec>list>0"),
        (".spec[][0]", ""),
        (".spec.list[-1]", "spec>list>3"),
        (".spec.list[-5]", ""),
        (".spec.list[4]", ""),
        (".spec.missing.deeper[0]", ""),
        (".metadata.labels", "metadata>labels"),
        (".metadata.labels.team", ""),
    ] {
        assert_eq!(selected(&childless(), expression), expected, "{expression}");
        assert_eq!(selected(&real(), &format!("({expression})")), expected, "{expression} in a child");
    }
}

fn common_expressions_select_what_del_would_delete() {
    let (otel, images) =
        ("spec>containers>0>env>1 spec>containers>0>env>2", "spec>containers>0>image spec>containers>1>image");
    for (expression, expected) in [
        (r#".spec.containers[] | select(.name == "istio-proxy")"#, "spec>containers>1"),
        (r#".spec.containers[] | select(.name != "web").image"#, "spec>containers>1>image"),
        (r#".spec.containers[].env[]? | select(.name | test("^otel_"; "i"))"#, otel),
        (r#".spec.containers[].env[]? | select(.name | startswith("OTEL"))"#, otel),
        (r#".spec.containers[].env[]? | select(.name | IN("OTEL_B", "OTEL_C"))"#, otel),
        (r#".spec.containers[] | select(has("env")) | .env[] | select(.name | contains("_"))"#, otel),
        (r#".spec.containers[] | (.env // empty)[] | select(.name | endswith("A") | not)"#, otel),
        (".. | .image?", images),
        (".. | objects | select(.image) | .image", images),
        (".spec.containers | .[] | debug | .image # a comment", images),
        ("if .spec.replicas > 1 then .spec.replicas else .spec.list end", "spec>replicas"),
        ("if .spec.paused then .spec.replicas else empty end", ""),
        (r#"select(.spec.replicas == 2) | .spec.replicas, .spec.missing, .spec.replicas"#, "spec>replicas"),
        (
            r#".metadata.annotations | .[keys[] | select(startswith("a.io/"))]"#,
            "metadata>annotations>a.io/x metadata>annotations>a.io/y",
        ),
        (r#".spec.replicas as $n | .spec.list[$n]"#, "spec>list>2"),
        (r#"getpath(["spec", "replicas"])"#, "spec>replicas"),
        ("try .spec.missing[], first(.spec.list[])", "spec>list>0"),
        (".spec.list[0, 2, -1, 9]", "spec>list>0 spec>list>2 spec>list>3"),
        (".spec.list[1:3]", "spec>list>1 spec>list>2"),
        (".spec.list[-1:], .spec.list[:-3], .spec.list[3:1], .spec.list[7:]", "spec>list>0 spec>list>3"),
        (".spec.list[1:][1:99][0], .spec.list[:2][-1], .spec.list[:1][1]", "spec>list>1 spec>list>2"),
        (".spec.password[1:]", ""),
        // These give values rather than paths, or stop.
        (".spec.replicas, (.metadata.annotations | keys)", ""),
        (".spec.replicas, error(.spec.password)", ""),
        (".spec.replicas, halt_error", ""),
    ] {
        assert_eq!(selected(&real(), expression), expected, "{expression}");
    }
}

fn a_failure_costs_only_that_expression_in_that_document() {
    let documents = [&json!({"a": 1, "b": 1, "c": [1]}), &json!({"a": 1, "b": 1}), &Value::Null];
    assert_eq!(run(&real(), &[".a, .c[]", ".b"], &documents).unwrap(), ["a b c>0", "b", ""]);
}

fn what_does_not_compile_is_named() {
    for (expression, reason) in [
        (".spec[", "expected closing bracket at its end"),
        (".a | selct(.b)", "there is no function selct/1"),
        (".[env.HOME]", "there is no function env/0"),
        (".[$ENV.HOME]", "there is no variable $ENV"),
        ("input", "there is no function input/0"),
        (r#"include "a"; .a"#, "it may not read files"),
        (r#"import "a" as $a; .a"#, "it may not read files"),
        ("", "expected term at its end"),
    ] {
        let error = run(&real(), &[".a", expression], &[&deployment()]).unwrap_err();
        assert_eq!(error.to_string(), format!("the jq expression `{expression}` does not compile: {reason}"));
        assert_eq!(check_jq(expression), Err(error));
    }
}

fn endless_expressions_are_stopped_and_named() {
    for expression in [
        "repeat(.spec.password)",
        "def f: f; f",
        "def f: 1 + f; .[f]",
        "select([range(1e12)])",
        "select(.spec.password * 100000000)",
    ] {
        let error = run(&real(), &[".a, .b", expression, ".c, .d"], &[&deployment()]).unwrap_err();
        assert_eq!(error, Error { language: "jq", expression: expression.to_owned(), fault: Fault::Exhausted });
    }
}

fn the_output_is_capped() {
    let document = json!({"k".repeat(10_000): vec![0; 500]});
    assert_eq!(run(&real(), &[".[] | .[]"], &[&document]).unwrap_err().fault, Fault::TooMuchOutput);
}

fn a_missing_program_is_an_error() {
    let error = run(&childless(), &[".a, .b"], &[&deployment()]).unwrap_err();
    assert!(matches!(error.fault, Fault::Unavailable(_)), "{error}");
}

fn any_text_can_be_checked() {
    let check = |text: String| {
        let start = Instant::now();
        let verdict = check_jq(&text);
        assert!(start.elapsed() < Duration::from_secs(5), "{text}");
        assert!(verdict.as_ref().err().is_none_or(|error| error.to_string().len() < 1_000), "{text}");
        verdict.is_ok()
    };
    for unit in ["-", "try ", "if ", ".|", ".,", ".//", "1+", "def f:", ". as $x|", "label $x|", "(", "\"\\(", "é", "?"]
    {
        check(format!("{}.", unit.repeat(4_095 / unit.len())));
        assert!(!check(unit.repeat(100_000)));
    }
    // A closing bracket in a string hides one level from the count.
    check("(\")\"|".repeat(800));
    for (open, close) in
        [("(", ")"), (".[", "]"), ("{a:", "}"), ("{\"\\(", ")\"}"), ("@json \"\\(", ")\""), ("map(", ")")]
    {
        let nested = |depth: usize| format!("{}.{}", open.repeat(depth), close.repeat(depth));
        assert!(check(nested(16)) && !check(nested(33)), "{open}");
    }
    assert!(check(format!("{}.{}", "{\"))\\(".repeat(300), ")\"}".repeat(300))));
}
