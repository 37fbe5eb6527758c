//! Limits and refusals. Results are compared with Argo CD's in the tests of `wharf-appset`.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::Templates;
use crate::go::{Func, METHODS, TABLES};

fn params() -> Map<String, Value> {
    let params = json!({"name": "größe", "count": 3, "nothing": null, "tags": ["a", 1, null], "app": {"a": {"b": ""}}});
    params.as_object().unwrap().clone()
}

fn fault(text: &str) -> String {
    Templates::new(true, &[]).unwrap().render(text, &params()).map(|it| it.len()).unwrap_err().to_string()
}

fn names(func: &Func) -> impl Iterator<Item = &'static str> {
    func.0.split(' ')
}

#[test]
fn each_function_is_documented_and_compared_or_refused() {
    let words = |text: &'static str| text.split(|it: char| !it.is_alphanumeric() && it != '_').collect::<Vec<_>>();
    let page = words(include_str!("../../../docs/templates.md"));
    let table = words(include_str!("../../appset/src/tests/templates/texts.yaml"));
    for (at, funcs) in TABLES.iter().chain(&METHODS).enumerate() {
        for name in funcs.iter().flat_map(names) {
            let plain = name.trim_start_matches("must").trim_start_matches('_');
            assert!(page.iter().any(|word| word.eq_ignore_ascii_case(plain)), "{name} is not in the docs");
            if at + 1 == TABLES.len() {
                let fault = fault(&format!("{{{{ {name} }}}}"));
                assert!(fault.contains("each pass") || fault.contains("use a Secret"), "{fault}");
            } else {
                assert!(table.contains(&name), "{name} is not in the table");
            }
        }
    }
}

#[test]
fn an_error_gives_the_line_and_the_cure_and_no_value() {
    for (text, words) in [
        ("a\n{{ name }}", "line 2 of the template: the function \"name\" is not defined; a parameter needs a dot"),
        ("\n\n{{ .app-name }}", "line 3 of the template: a name cannot hold '-'; for such a key write `index"),
        ("{{ eq .count 3 }}", "write `3.0`"),
        ("{{ repeat .count .name }}", "repeat: argument 1 must be an int and is of type float64; convert it"),
        ("{{ date `2006` .name }}", "convert it with `toDate`"),
        ("{{ semver .name }}", "not a semantic version"),
        ("{{ b64dec .name }}", "not in this encoding"),
        ("{{ mustFromJson .name }}", "not JSON"),
        ("{{ print `a: [` .name | fromYaml }}", "not YAML"),
        ("{{ print `:` .name | urlParse }}", "not a URL"),
    ] {
        let fault = fault(text);
        assert!(fault.contains(words) && !fault.contains("größe"), "{fault}");
    }
    assert!(fault(&format!("{{{{ {} }}}}", "a".repeat(100_000))).len() < 1100);
}

#[test]
fn time_memory_and_depth_are_bounded() {
    let long = |body: &str| format!("{{{{ $s := repeat 2000000 `a` }}}}{{{{ range 100000 }}}}{body}{{{{ end }}}}");
    let cycle = |use_it: &str| format!("{{{{ $d := dict }}}}{{{{ $_ := set $d `a` $d }}}}{{{{ {use_it} }}}}");
    let variables: String = (0..999).map(|at| format!("{{{{ $v{at:099} := 1 }}}}")).collect();
    let mut cases = vec![
        ("{{ range 9000000000000000000 }}{{ end }}".to_owned(), "steps"),
        ("{{ until 9000000000 }}".to_owned(), "MiB of values"),
        ("{{ repeat 9000000000000000000 `ab` }}".to_owned(), "a text of more"),
        ("{{ printf `%9999999d` 1 }}".to_owned(), "a text of more"),
        ("{{ $s := `a` }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}".to_owned(), "a text of more"),
        ("{{ $l := list }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}{{ deepEqual $l $l }}".to_owned(), "steps"),
        ("{{ $l := list }}{{ range 999999 }}{{ $l = list $l }}{{ end }}".to_owned(), "more than"),
        ("{{ define `t` }}{{ template `t` }}{{ end }}{{ template `t` }}".to_owned(), "nested more than 100"),
        (format!("{{{{ {}1 }}}}", "(".repeat(10_000)), "nested more than 50"),
        ("{{ if 1 }}".repeat(10_000), "nested more than 50"),
        ("{{ regexMatch `((a{999}){999}){999}` `a` }}".to_owned(), "cannot be used"),
        ("{{ regexMatch `(a|b){99}c` (repeat 999999 `a`) }}".to_owned(), "steps"),
        (format!("{variables}{{{{ if 0 }}}}{}{{{{ end }}}}", format!("{{{{ $v{:099} }}}}", 998).repeat(999)), "steps"),
        ("{{ $t := toDate `` `` }}{{ range 30000 }}{{ printf `%.0s` $t }}{{ end }}".to_owned(), "steps"),
        (long("{{ $_ := contains `b` $s }}"), "steps"),
        (
            "{{ $u := dict `opaque` `a` `path` (repeat 2000000 `a`) }}{{ range 100 }}{{ urlJoin $u }}{{ end }}".into(),
            "steps",
        ),
    ];
    let walks = ["$d", "toJson $d", "toYaml $d", "deepCopy $d", "deepEqual $d $d", "merge $d $d"];
    cases.extend(walks.map(|walk| (cycle(walk), "holds itself")));
    for (text, words) in cases {
        let fault = fault(&text);
        assert!(fault.contains(words), "{text:.200}: {fault}");
    }
}

#[test]
fn limits_hold_for_an_app_and_for_a_set() {
    let (templates, params) = (Templates::new(true, &[]).unwrap(), params());
    let large = "{{ repeat 4000000 `a` }}";
    let mut scope = templates.scope(&params);
    let fault = (0..10).find_map(|_| scope.render(large).err()).unwrap();
    assert!(fault.to_string().contains("more than"), "{fault}");
    let fault = (0..70).find_map(|_| templates.render(large, &params).err()).unwrap();
    assert!(fault.to_string().contains("this set makes more than 256 MiB"), "{fault}");

    let templates = Templates::new(true, &[]).unwrap();
    let slow = "{{ $s := repeat 4000000 `a` }}{{ range 13 }}{{ $_ := len $s }}{{ end }}";
    let fault = (0..70).find_map(|_| templates.render(slow, &params).err()).unwrap();
    assert!(fault.to_string().contains("too long together"), "{fault}");
}

const INTS: &str = "0 1 -1 2 3 5 7 64 -9 1000 9223372036854775807 -9223372036854775808 253402300800 -62135596801";
const FLOATS: &str = "0.0 -0.0 0.1 2.5 1e308 -1e308 5e-324 .count";
/// Parts of texts, which between them are formats, patterns, layouts, versions, addresses and documents.
const PARTS: &str = r#"a Z é 中 😀 ß 0 1 9 . .. - _ / // : , ; = @ # % %d %v %q %x %e %g %U %* %.* %[1] %[ %+ %# %0 .9 $ $1 ${ \ \Q
    \E \d \b ( ) (?i) (?P<a> [ ] [^ [:alpha:] { } {2} * + ? | ^ ~ > < ! & ' " \n \t \x20 \x00 \xff 2006 01 02 _2 002
    15 04 05 .000 .999 Jan Monday MST PM -07:00 Z07 9999 +25 1.2.3 v1 -rc.1 1h 1.5s http:// %2 == &a *a <<: --- !!"#;
const SYNTAX: &str = "{{ }} {{- -}} /* */ ( ) | , := = $ $a . .a \" ` ' \\ if else end range with define template block break \
    continue nil 0x 1e 1_ - é \n";

fn pick(rng: &mut Rng, words: &'static str) -> &'static str {
    rng.choice(words.split_ascii_whitespace().collect::<Vec<_>>()).unwrap()
}

fn call(rng: &mut Rng, name: &str, takes: &str, depth: usize) -> String {
    let mut letters = takes.trim_end_matches('*').as_bytes().to_vec();
    if takes.ends_with('*') {
        let more = letters.pop().unwrap();
        letters.extend(vec![more; rng.usize(..4)]);
    }
    letters.into_iter().fold(format!("({name}"), |call, letter| call + " " + &operand(rng, letter, depth)) + ")"
}

/// Mostly of the type that the letter asks for, so that calls get past their checks.
fn operand(rng: &mut Rng, letter: u8, depth: usize) -> String {
    let letter = if letter == b'a' || rng.u8(..20) == 0 { rng.choice(*b"bdfilsstv***.").unwrap() } else { letter };
    match (letter, depth.checked_sub(1)) {
        (b'b', _) => rng.bool().to_string(),
        (b'i', _) => pick(rng, INTS).to_owned(),
        (b'f', _) => pick(rng, FLOATS).to_owned(),
        (b's', _) => format!("\"{}\"", (0..rng.usize(..6)).map(|_| pick(rng, PARTS)).collect::<String>()),
        (b't', _) => pick(rng, "$t $z").to_owned(),
        (b'v', _) => "$v".to_owned(),
        (b'd', None) => pick(rng, ". .app .unknown").to_owned(),
        (b'l', None) => ".tags".to_owned(),
        (b'd', Some(depth)) => call(rng, "dict", "sasa", depth),
        (b'l', Some(depth)) => call(rng, "list", "a*", depth),
        (b'*', Some(depth)) => any_call(rng, depth),
        _ => pick(rng, ". .name .nothing .unknown .tags .app nil").to_owned(),
    }
}

fn any_call(rng: &mut Rng, depth: usize) -> String {
    let funcs: Vec<&Func> = TABLES.iter().chain(&METHODS).copied().flatten().collect();
    let func = rng.choice(funcs).unwrap();
    let name = rng.choice(names(func).collect::<Vec<_>>()).unwrap();
    match func.1.split_at_checked(1) {
        Some((receiver, takes)) if name.starts_with(char::is_uppercase) => {
            call(rng, &format!("${receiver}.{name}"), takes, depth)
        }
        _ => call(rng, name, func.1, depth),
    }
}

fn any_template(rng: &mut Rng) -> String {
    let (one, other) = (any_call(rng, 2), any_call(rng, 1));
    let mut text = match rng.u8(..8) {
        0 => format!("{{{{ range $i, $a := {one} }}}}{{{{ $a }}}}{{{{ else }}}}{{{{ {other} }}}}{{{{ end }}}}"),
        1 => format!("{{{{ with {one} -}}}} {{{{ block `b` . }}}}{{{{ toYaml . }}}}{{{{ end }}}}{{{{ end }}}}"),
        2 => format!("{{{{ printf {} {one} {other} }}}}", operand(rng, b's', 0)),
        _ => format!("{{{{ {one} }}}}"),
    };
    for _ in 0..rng.usize(..12).saturating_sub(8) {
        let at = text.floor_char_boundary(rng.usize(..=text.len()));
        let end = text.floor_char_boundary(at + rng.usize(..4));
        text.replace_range(at..end, pick(rng, SYNTAX));
    }
    "{{ $t := toDate `2006 -07` `9999 +14` }}{{ $z := toDate `` `` }}{{ $v := semver `1.2.3-a` }}".to_owned() + &text
}

#[test]
fn no_template_panics_and_each_gives_one_result() {
    const COUNT: u64 = 5000;
    let (params, mut rendered) = (params(), 0);
    for seed in 0..COUNT {
        let mut rng = Rng::with_seed(seed);
        let (text, is_go) = (any_template(&mut rng), rng.u8(..20) > 0);
        let option = [format!("missingkey={}", pick(&mut rng, "default default zero error"))];
        let render = || Templates::new(is_go, &option).unwrap().render(&text, &params);
        let result = std::panic::catch_unwind(render);
        assert!(result.as_ref().is_ok_and(|result| *result == render()), "seed {seed}: {text}");
        rendered += u64::from(result.is_ok_and(|result| result.is_ok()));
    }
    assert!(rendered > COUNT / 3, "only {rendered} got past their checks");
}
