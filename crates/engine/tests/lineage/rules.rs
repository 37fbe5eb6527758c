use super::*;

pub const FIXTURES: &str = include_str!("fixtures.yaml");

#[test]
fn each_fixture_gives_its_edges_and_no_others() {
    for case in list(FIXTURES) {
        let with_rule = |edge: &Value| format!("{}: {}", case["rule"].as_str().unwrap(), edge.as_str().unwrap());
        let mut expected: Vec<String> = case["edges"].as_array().unwrap().iter().map(with_rule).collect();
        expected.sort();
        assert_eq!(edges(&graph_of(case["objects"].as_array().unwrap(), rules(""))), expected);
    }
}

#[test]
fn every_built_in_rule_is_sound_and_has_a_fixture() {
    let (rules, cases) = (rules(""), list(FIXTURES));
    assert_eq!(rules.problems, [""; 0]);
    for rule in rules.all() {
        let is_shown = |case: &Value| case["rule"] == rule.name && case["edges"][0].is_string();
        assert!(cases.iter().any(is_shown), "add a case for {} to fixtures.yaml", rule.name);
    }
}

#[test]
fn a_bad_rule_is_reported_and_the_others_are_kept() {
    let good = r#"{name: good, child: {kind: A, when: {"{label:b}": true}}, parents: [{kind: B, name: "{name}"}]}"#;
    let objects = list(r#"[{is: v1 A n/x, labels: {b: "true"}}, {is: v1 B n/x}]"#);
    for (fields, cure) in [
        ("child: {kind: A}, parents: []", "no parents"),
        ("child: {kind: null}, parents: []", "missing field `kind`"),
        ("child: {kind: A, when: {'{name}': null}}, parents: []", "each value under when"),
        ("child: {kind: A}, parent: []", "unknown field `parent`"),
        ("child: {kind: A}, parents: [{kind: B}]", "needs a name"),
        ("child: {kind: A}, parents: [{kind: '*', name: b}]", "cannot be *"),
        ("child: {kind: A}, parents: [{kind: B, name: {name}}]", "put quotes"),
        ("child: {kind: A}, parents: [{kind: B, name: '{name'}]", "not closed"),
        ("child: {kind: A}, parents: [{kind: B, name: '{$x}'}]", "not set by any pattern"),
        ("child: {kind: A, when: {'label:a': b}}, parents: [{kind: B, name: b}]", "write \"{label:a}\""),
        ("child: {kind: A, parse: {'{name}': '('}}, parents: [{kind: B, name: b}]", "not a regular expression"),
        ("child: {kind: Secret}, parents: [{kind: B, name: '{data.key}'}]", "only the metadata of a Secret"),
    ] {
        let rules = rules(&format!("[{{name: bad, {fields}}}, {good}]"));
        let [problem] = &rules.problems[..] else { panic!("{fields}: {:?}", rules.problems) };
        assert!(problem.starts_with("the rule bad in mine is skipped") && problem.contains(cure), "{problem}");
        assert_eq!(edges(&graph_of(&objects, rules)), ["good: x < B x"]);
    }
}

#[test]
fn text_that_is_no_list_leaves_the_built_in_rules() {
    for text in ["name: x", "- [", "words"] {
        assert_eq!((rules(text).problems.len(), rules(text).all().len()), (1, rules("").all().len()), "{text}");
    }
}

#[test]
fn a_rule_replaces_the_built_in_one_of_its_name_unless_it_is_bad() {
    let objects = list("[{is: bitnami.com/v1 SealedSecret n/a}, {is: v1 Secret n/a}, {is: v1 ConfigMap n/a}]");
    let with = |parents| rules(&format!("[{{name: sealed-secret, child: {{kind: Secret}}, parents: {parents}}}]"));
    assert_eq!(edges(&graph_of(&objects, with("[{kind: ConfigMap, name: a}]"))), ["sealed-secret: a < ConfigMap a"]);
    assert_eq!(edges(&graph_of(&objects, with("[]"))), ["sealed-secret: a < SealedSecret a"]);
}

#[test]
fn only_a_users_rule_is_doubted_for_a_kind_that_is_not_served() {
    let rules = rules("[{name: mine, child: {kind: Secret}, parents: [{group: a.io, kind: Vualt, name: b}]}]");
    let doubts = rules.doubts(|kind| kind.group.is_empty());
    assert_eq!(doubts, ["the rule mine names Vualt.a.io, which the cluster does not serve: check its group and kind"]);
    assert!(rules.doubts(|_| true).is_empty());
}
