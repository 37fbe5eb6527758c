use wharf_manifest::yaml::{parse, read_objects};

const HEAD: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n";

#[test]
fn each_mistake_is_told_with_its_line_and_without_its_value() {
    let secret = |rest: &str| format!("{HEAD}{rest}");
    for (document, line, cure) in [
        ("kind: Secret\nmetadata: {name: a}".to_owned(), 1, "apiVersion is missing"),
        ("apiVersion: v1\nmetadata: {name: a}".to_owned(), 1, "kind is missing"),
        ("apiVersion: v1\nkind: Secret\nmetadata: {}".to_owned(), 3, "give the object a name"),
        ("hunter2".to_owned(), 1, "this is text, not an object"),
        (HEAD.replace("v1", "a/b/hunter2"), 1, "as in apps/v1"),
        (secret("  namespace: 2026"), 5, "metadata.namespace is a number"),
        (secret("  labels:\n    a: b\n    version: 1.10"), 7, "metadata.labels[version] is a number"),
        (secret("  annotations: {enabled: yes}"), 5, "is a boolean, but must be text; put it in quotes"),
        (secret("  labels: [hunter2]"), 5, "metadata.labels is a list"),
        (secret("items: []"), 5, "only a List has items"),
        (secret("v: *hunter2"), 5, "starts with * in quotes"),
        (secret("v: &hunter2$"), 5, "starts with & in quotes"),
        (secret("v: @hunter2"), 5, "put it in quotes"),
        (secret("v: !!int hunter2"), 5, "remove the tag"),
        (secret("v: !!binary hunter2"), 5, "base64"),
        (secret("v: {{ hunter2 }}"), 5, "template"),
        (secret("v:\u{a0}hunter2\nw: 1"), 5, "no-break space"),
        (secret("v: hunter2: x"), 5, "in quotes"),
        (secret("v: \"\\hunter2\""), 5, "backslash"),
        (secret("v:\n\tkey: hunter2"), 6, "indent with spaces"),
        (secret("v: hunter2\u{1b}"), 5, "control character"),
        (secret("v: \"a \u{2028} hunter2\""), 5, "separator"),
        (secret("...\nv: hunter2"), 6, "would be lost"),
    ] {
        let (objects, errors) = read_objects(format!("{HEAD}---\n{document}\n---\n{HEAD}").as_bytes());
        let [error] = &errors[..] else { panic!("{document}: {errors:?}") };
        assert_eq!((objects.len(), error.line), (2, line + 5), "{document}");
        assert!(error.message.contains(cure) && !error.message.contains("hunter2"), "{document}: {error}");
    }
}

#[test]
fn every_bad_document_is_reported() {
    let (objects, errors) = read_objects(format!("a: b: c\n---\n{HEAD}--- oops\n[]\n").as_bytes());
    assert_eq!((objects.len(), errors.iter().map(|error| error.line).collect::<Vec<_>>()), (1, vec![1, 7, 8]));
}

#[test]
fn other_encodings_are_refused() {
    for bytes in [&b"a: 1\nb: caf\xe9"[..], b"\xff\xfe\n\0a", b"\xff\xfe\n\0\0\xd8a\0"] {
        assert_eq!(
            read_objects(bytes).1[0].to_string(),
            "line 2: the text is neither UTF-8 nor UTF-16; save the file as UTF-8"
        );
    }
}

fn bomb(seed: &str, levels: usize) -> String {
    let level = |n: usize| format!("l{0}: &l{0} [{1}]\n", n + 1, vec![format!("*l{n}"); 10].join(", "));
    format!("{HEAD}l0: &l0 {seed}\n{}", (0..levels).map(level).collect::<String>())
}

#[test]
fn aliases_cannot_explode() {
    let many_small = vec![bomb("x", 5); 100].join("---\n");
    for text in [bomb("x", 9), bomb("[]", 30), bomb(&"x".repeat(100_000), 3), many_small] {
        let (objects, errors) = read_objects(text.as_bytes());
        assert!(objects.len() < 5 && errors[0].message.contains("aliases"), "{errors:?}");
    }
    assert_eq!(read_objects(bomb("{a: b}", 3).as_bytes()).1, []);
}

#[test]
fn nesting_cannot_overflow_the_stack() {
    let chain = (0..5000).map(|n| format!("l{0}: &l{0} [*l{n}]\n", n + 1)).collect::<String>();
    let json = format!("{}1{}", "{\"a\":".repeat(100_000), "}".repeat(100_000));
    for text in ["[".repeat(100_000), "- ".repeat(100_000), format!("l0: &l0 x\n{chain}"), json] {
        let errors = read_objects(text.as_bytes()).1;
        assert!(errors[0].message.contains("nested"), "{errors:?}");
    }
    assert!(parse(&format!("{}x", "- ".repeat(100))).is_ok());
}

#[test]
fn a_big_bundle_is_no_bomb() {
    let fields = (0..100).map(|n| format!("  f{n}: {{type: string}}\n")).collect::<String>();
    let (objects, errors) = read_objects(format!("---\n{HEAD}spec:\n{fields}").repeat(1100).as_bytes());
    assert_eq!((objects.len(), errors), (1100, Vec::new()));
}
