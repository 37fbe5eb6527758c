use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn git(selection: Value) -> Value {
    let mut body = selection;
    (body["repoURL"], body["revision"]) = (URL.into(), "main".into());
    json!({"git": body})
}

fn repository() -> World {
    let files = vec![
        ("apps/Cart_1/config.json", r#"{"team": {"name": "a", "id": 1234567, "on": true, "zones": ["x"]}}"#),
        ("apps/shop/deep/config.json", "- team: {name: b}\n- team: {name: c}"),
        ("apps/draft/all.yaml", "a: {b"),
        ("apps/.hidden/all.yaml", ""),
        ("apps/{x}/all.yaml", "text"),
        ("top.yaml", ""),
    ];
    World { files, ..World::default() }
}

#[test]
fn a_list_has_flat_values_and_may_come_as_yaml() {
    let world = World::default();
    let generator = json!({"list": {"elements": [{"a": "1", "values": {"b": "2"}}], "elementsYaml": "- {a: x}"}});
    assert_eq!(world.gives(generator.clone(), "{{a}} {{ values.b }}").unwrap(), ["1 2", "x {{ values.b }}"]);
    assert_eq!(world.gives(generator, "{{ .a }}").unwrap(), ["1", "x"]);
    assert!(world.gives(list(json!([{"a": 1}])), "{{a}}").unwrap_err().contains("quote it"));
}

#[test]
fn our_own_cluster_comes_unasked_only_with_no_selector_and_no_secret() {
    let world = World::default().with_cluster("Edge_1", "https://edge", "prod");
    let all = json!({"clusters": {"values": {"to": "{{server}}"}}});
    let told = world.gives(all.clone(), "{{nameNormalized}} {{values.to}} {{metadata.labels.stage}}").unwrap();
    assert_eq!(
        told,
        ["edge-1 https://edge prod", "in-cluster https://kubernetes.default.svc {{metadata.labels.stage}}"]
    );
    let remote = json!({"clusters": {"selector": {"matchLabels": {SECRET_TYPE: "cluster"}}}});
    assert_eq!(world.gives(remote, "{{ .name }} {{ .metadata.annotations }}").unwrap(), ["Edge_1 map[team:a]"]);
    let world = world.with_cluster("home", IN_CLUSTER_SERVER, "dev");
    assert_eq!(world.gives(all, "{{name}}").unwrap(), ["Edge_1", "home"]);
    let flat = json!({"clusters": {"flatList": true}});
    assert_eq!(world.gives(flat, "{{ .clusters | len }}").unwrap(), ["2"]);
}

#[test]
fn folders_match_one_level_for_each_star_and_never_hidden_ones() {
    let folders = |patterns: Value, text| repository().gives(git(json!({"directories": patterns})), text).unwrap();
    let patterns =
        json!([{"path": "apps/draft", "exclude": true}, {"path": "apps/**"}, {"path": "apps/{x}", "exclude": true}]);
    assert_eq!(
        folders(patterns, "{{path}} {{path.basenameNormalized}} {{path[1]}}"),
        ["apps/Cart_1 cart-1 Cart_1", "apps/shop shop shop"]
    );
    assert_eq!(
        folders(json!([{"path": "*/*/d?e[o-q]"}]), "{{ .path.path }} {{ .path.segments }}"),
        ["apps/shop/deep [apps shop deep]"]
    );
    assert!(folders(json!([{"path": "apps/{shop,draft}"}]), "{{path}}").is_empty());
}

#[test]
fn files_match_as_git_does_unless_the_new_globs_are_on() {
    let files = |path: &str| git(json!({"files": [{"path": path}], "pathParamPrefix": "at"}));
    let (mut world, text) = (repository(), "{{team.name}} {{at.path}}/{{at.path.filename}}");
    let all = ["a apps/Cart_1/config.json", "b apps/shop/deep/config.json", "c apps/shop/deep/config.json"];
    assert_eq!(world.gives(files("./apps/*/config.json"), text).unwrap(), all);
    assert_eq!(world.gives(files("apps/shop/"), text).unwrap(), all[1..]);
    assert_eq!(world.gives(files("top.yaml"), "{{ .at.path.path }} {{ .at.path.filename }}").unwrap(), [". top.yaml"]);
    assert_eq!(
        world.gives(files("apps/C*"), "{{team.id}} {{team.on}}{{team.zones.0}}").unwrap(),
        ["1.234567e+06 truex"]
    );
    world.settings = json!({"enable.new.git.file.globbing": "true"});
    assert_eq!(world.gives(files("apps/*/config.json"), text).unwrap(), all[..1]);
    assert_eq!(world.gives(files("**/config.{json,yaml}"), text).unwrap(), all);
}

#[test]
fn a_matrix_gives_its_second_generator_the_parameters_of_its_first() {
    let second = git(json!({"files": [{"path": "apps/{{app}}/*.json"}], "values": {"of": "{{team.name}}"}}));
    let matrix = json!({"matrix": {"generators": [list(json!([{"app": "shop"}, {"app": "Cart_1"}])), second]}});
    assert_eq!(repository().gives(matrix, "{{app}} {{values.of}}").unwrap(), ["shop b", "shop c", "Cart_1 a"]);

    let own = json!({"clusters": {"values": {"of": "{{app}} {{name}}"}}});
    let merge = json!({"merge": {"mergeKeys": ["name"], "generators": [own, list(json!([]))]}});
    for (second, told) in [(own, "{{app}} in-cluster"), (merge, "shop in-cluster")] {
        let matrix = json!({"matrix": {"generators": [list(json!([{"app": "shop"}])), second]}});
        assert_eq!(repository().gives(matrix, "{{values.of}}").unwrap(), [told]);
    }

    let clash =
        |a: Value, b: Value| json!({"matrix": {"generators": [list(json!([{"k": a}])), list(json!([{"k": b}]))]}});
    assert!(repository().gives(clash(json!("1"), json!("2")), "{{k}}").unwrap_err().contains("different values"));
    let nested = clash(json!({"a": "first"}), json!({"a": "second", "b": "kept"}));
    assert_eq!(repository().gives(nested, "{{ .k.a }} {{ .k.b }}").unwrap(), ["first kept"]);
}

#[test]
fn a_merge_overlays_by_key_and_is_whole_before_a_matrix_uses_it() {
    let world =
        World { clusters: World::default().with_cluster("edge", "https://edge", "prod").clusters, ..repository() };
    let base = list(json!([{"name": "edge", "server": "[broken"}, {"name": "other", "server": "shop"}]));
    let merge = json!({"merge": {"mergeKeys": ["name"], "generators": [base, {"clusters": {}}]}});
    assert_eq!(world.gives(merge.clone(), "{{name}} {{server}}").unwrap(), ["edge https://edge", "other shop"]);
    let second = git(json!({"directories": [{"path": "apps/{{server}}"}]}));
    let only = json!({"matchExpressions": [{"key": "path.basename", "operator": "NotIn", "values": ["cart"]}]});
    let matrix = json!({"matrix": {"generators": [merge, second]}, "selector": only});
    assert_eq!(world.gives(matrix, "{{name}} {{path}}").unwrap(), ["other apps/shop"]);
}

#[test]
fn whatever_is_unclear_is_an_error_and_not_an_absence() {
    let (one, nest) = (list(json!([{"a": "1"}])), |inner: &Value| json!({"matrix": {"generators": [inner, inner]}}));
    let many = list((0..150).map(|_| json!({"a": "1"})).collect());
    let forge = json!({"pullRequest": {"github": {"api": "https://user:llama@evil.example"}}});
    for (generator, words) in [
        (json!({}), "names no generator"),
        (json!({"clusters": null}), "names no generator"),
        (json!({"cluster": {}}), "cluster: there is no such generator"),
        (json!({"plugin": {}}), "plugin: this release does not support"),
        (json!({"merge": {"mergeKeys": ["a"], "generators": [one, {"clusterDecisionResource": {}}]}}), "not support"),
        (json!({"merge": {"mergeKeys": ["b"], "generators": [many, one]}}), "choose keys that differ"),
        (json!({"merge": {"generators": [one, one]}}), "mergeKeys"),
        (json!({"matrix": {"generators": [one]}}), "exactly two"),
        (nest(&nest(&nest(&one))), "nested only once"),
        (nest(&many), "more than 20000"),
        (json!({"list": {"element": []}}), "unknown field `element`"),
        (json!({"list": {"elementsYaml": "a: b"}}), "a list of maps"),
        (json!({"list": {}, "selector": {"matchExpressions": [{"key": "a", "operator": "in"}]}}), "must be In"),
        (json!({"clusters": {"selector": {"matchLabel": {}}}}), "unknown field `matchLabel`"),
        (git(json!({})), "needs directories or files"),
        (git(json!({"directories": [{"path": "apps/[a"}]})), "not a valid glob"),
        (git(json!({"directories": [{"path": "apps/*", "exlude": true}]})), "unknown field `exlude`"),
        (git(json!({"files": [{"path": "../*"}]})), "not a valid glob"),
        (git(json!({"files": [{"path": "apps/draft"}]})), "apps/draft/all.yaml: line"),
        (git(json!({"files": [{"path": "apps/{x}/*"}]})), "must hold a map"),
        (forge, "evil.example is not in"),
    ] {
        let world = World { settings: json!({"allowed.scm.providers": "https://good.example"}), ..repository() };
        let error = world.gives(generator.clone(), "{{a}}").unwrap_err();
        assert!(error.contains(words) && !error.contains("llama"), "{generator}: {error}");
    }
    assert!(World::default().apps(&set_of(json!({}))).unwrap_err().contains("generators is missing"));
    let strict = json!({
        "generators": [one], "goTemplate": true, "goTemplateOptions": ["missingkey=error"], "template": template("{{ .b }}"),
    });
    assert!(World::default().apps(&set_of(strict)).unwrap_err().starts_with("template.metadata.name: "));
}

#[test]
fn a_forge_gets_values_and_outside_our_namespace_needs_the_list_of_providers() {
    let generator = json!({"pullRequest": {"github": {}, "values": {"id": "pr-{{number}}"}}});
    assert_eq!(World::default().gives(generator.clone(), "{{values.id}}").unwrap(), ["pr-7"]);
    let mut set = set_of(json!({"generators": [generator]}));
    let off = World { settings: json!({"enable.scm.providers": "false"}), ..World::default() };
    assert!(off.apps(&set).unwrap_err().contains("turns this generator off"));
    set.object.set(&["metadata", "namespace"], "tenant");
    assert!(World::default().apps(&set).unwrap_err().contains("allowed.scm.providers"));
}

#[test]
fn a_generators_template_goes_first_and_a_patch_last_but_for_the_project() {
    let own = json!({"metadata": {"labels": {"{{name}}": "x"}}, "spec": {"project": "", "source": {"path": "own"}}});
    let patch = "metadata: {finalizers: [ours], namespace: other}\nspec:\n  project: admin\n  source: {helm: {skipCrds: false}}\n  \
                 destination: {$patch: replace, name: '{{name}}'}\n  syncPolicy: {automated: {}}";
    let spec =
        json!({"generators": [{"list": {"elements": [{"name": "a"}], "template": own}}], "templatePatch": patch});
    let app = World::default().apps(&set_of(spec)).unwrap().remove(0);
    let metadata = json!({"name": "a", "namespace": "cd", "labels": {"a": "x"}, "finalizers": ["ours", FINALIZER]});
    assert_eq!(app.at(&["metadata"]), &metadata);
    let spec = json!({
        "project": "default", "source": {"repoURL": URL, "path": "own"}, "destination": {"name": "a"},
        "syncPolicy": {"automated": {}},
    });
    assert_eq!(app.at(&["spec"]), &spec);
    let spec =
        json!({"generators": [list(json!([{"name": "a"}]))], "syncPolicy": {"preserveResourcesOnDeletion": true}});
    assert_eq!(World::default().apps(&set_of(spec)).unwrap()[0].finalizers().count(), 0);
}

#[test]
fn no_key_with_parameters_replaces_the_project() {
    for (key, own) in
        [("project", json!({"spec": {"{{name}}": "admin"}})), ("spec", json!({"{{name}}": {"project": "admin"}}))]
    {
        let set = set_of(json!({"generators": [{"list": {"elements": [{"name": key}], "template": own}}]}));
        assert!(World::default().apps(&set).unwrap_err().contains(&format!("two of its keys come to {key:?}")));
    }
}

#[test]
fn numbers_are_printed_as_go_prints_them() {
    let printed = json!([0, -3, 999999, 1000000, 1.5, 0.0001, 0.00001, 123456789012_u64, null]);
    assert_eq!(crate::params::printed(&printed), "[0 -3 999999 1e+06 1.5 0.0001 1e-05 1.23456789012e+11 <nil>]");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    /// A walk that stopped short of a match would delete its app.
    #[test]
    fn every_folder_above_a_match_is_entered(
        pattern in r"(a|b|\*|\*\*|\?|\[ab\]|a\*|\{a,b/a\})(/(a|b|\*|\*\*|\?|\[ab\]|a\*|\{a,b/a\})){0,3}",
        kind in 0..3_usize,
    ) {
        let set = set_of(json!({"generators": [git(json!({["directories", "files", "files"][kind]: [{"path": pattern}]}))]}));
        let settings = settings(json!({"enable.new.git.file.globbing": (kind == 2).to_string()}));
        let Ok(Generation::Needs(mut questions)) = generate(&set, &settings, &Answers::new()) else { panic!() };
        let Some(Question::Git(git)) = questions.pop_first() else { panic!() };
        let picker = git.selection.picker().unwrap();
        for number in 2..64_u32 {
            let path = (0..number.ilog2()).map(|bit| ["a", "b"][(number >> bit & 1) as usize]).collect::<Vec<_>>().join("/");
            let is_reached = path.match_indices('/').all(|(end, _)| picker.enters(&path[..end]));
            prop_assert!(is_reached || !picker.takes(&path, kind == 0), "{}", path);
        }
    }
}
