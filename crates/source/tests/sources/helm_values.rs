use std::sync::Arc;

use serde_json::{Value, json};
use wharf_source::{Cache, Confidential, Helm, Location, Parameter, Recipe, SecretValues};

use crate::helm::chart;
use crate::http::serve;
use crate::support::{World, assert_has, at, config_map, find, job, only};

/// A chart in `web`, whose one object holds its values.
pub fn printing_chart() -> World {
    let template = config_map("values") + "values: {{ toJson .Values }}";
    World::new(&[("web/Chart.yaml", &chart("web")), ("web/templates/a.yaml", &template)])
}

fn with(helm: Helm) -> Recipe {
    Recipe { helm, ..at("web") }
}

pub fn with_files(paths: &[&str]) -> Recipe {
    with(Helm { value_files: paths.iter().map(|path| Location::Path((*path).into())).collect(), ..Helm::default() })
}

pub async fn values(world: &World, recipe: &Recipe) -> Value {
    world.render(recipe).await.unwrap().documents[0].object.at(&["values"]).clone()
}

fn secret(yaml: &str) -> Vec<SecretValues> {
    vec![SecretValues { name: "the Secret login".into(), yaml: Confidential(yaml.into()) }]
}

#[tokio::test]
async fn each_layer_beats_the_one_below() {
    let layer = |name: &str, keys: &str| keys.chars().map(|key| format!("{key}: {name}\n")).collect::<String>();
    let world = printing_chart();
    world.commit(&[
        ("web/values.yaml", &layer("chart", "abcdefg")),
        ("web/one,two.yaml", &layer("near", "bcdefg")),
        ("stages/prod.yaml", &layer("root", "cdefg")),
        ("web/text", "file"),
    ]);
    let parameter =
        |name: &str, value: &str, force_string| Parameter { name: name.into(), value: value.into(), force_string };
    let helm = Helm {
        secret_values: secret(&layer("secret", "defg")),
        values: layer("inline", "efg"),
        parameters: vec![
            parameter("f", r"x,y\,z", false),
            parameter("g", "parameter", false),
            parameter("list", "{1,b}", false),
            parameter("text", "1", true),
        ],
        file_parameters: vec![("g".into(), Location::Path("text".into()))],
        ..with_files(&["one,two.yaml", "/stages/prod.yaml"]).helm
    };
    let expected = json!({
        "a": "chart", "b": "near", "c": "root", "d": "secret", "e": "inline", "f": "x,y,z", "g": "file",
        "list": [1, "b"], "text": "1",
    });
    assert_eq!(values(&world, &with(helm)).await, expected);
}

#[tokio::test]
async fn a_glob_gives_its_files_in_order_but_for_those_that_are_named() {
    let world = printing_chart();
    world.commit(&[("v/a.yaml", "last: a"), ("v/z.yaml", "last: z"), ("v/m/deep.yaml", "last: deep")]);
    for (paths, last) in [
        (&["../v/*.yaml"][..], "z"),
        (&["../v/**/*.yaml"], "deep"),
        (&["/v/z.yaml", "../v/*.yaml"], "a"),
        (&["/*/?/{deep,other}.yaml"], "deep"),
    ] {
        assert_eq!(values(&world, &with_files(paths)).await, json!({"last": last}), "{paths:?}");
    }
}

#[tokio::test]
async fn a_glob_misses_nothing_behind_a_link_that_has_left_the_cache() {
    let world = printing_chart();
    world.commit(&[("v/a/values.yaml", "last: a"), ("v/prod", "-> ../real"), ("real/values.yaml", "last: prod")]);
    assert_eq!(values(&world, &with_files(&["/v/a/values.yaml"])).await, json!({"last": "a"}));
    let links = find(&world.cache, "prod");
    assert!(!links.is_empty());
    links.iter().for_each(|link| std::fs::remove_file(link).unwrap());
    assert_eq!(values(&world, &with_files(&["/v/*/values.yaml"])).await, json!({"last": "prod"}));
}

#[tokio::test]
async fn a_missing_file_may_be_ignored_but_none_may_leave_the_repository() {
    let world = printing_chart();
    std::fs::write(world.folder.path().join("outside.yaml"), "key: private").unwrap();
    world.commit(&[("v/link.yaml", "-> ../../outside.yaml"), ("bad.yaml", "a: [")]);
    let lenient = |path| with(Helm { ignore_missing_value_files: true, ..with_files(&[path]).helm });
    for path in ["gone.yaml", "gone-*.yaml"] {
        assert_has(&world.error(&with_files(&[path])).await, &format!("web/{path}: there is no such file"));
        assert_eq!(values(&world, &lenient(path)).await, json!({}));
    }
    for path in ["../../outside.yaml", "/../outside.yaml", "/v/link.yaml", "/v/*.yaml"] {
        assert_has(&world.error(&lenient(path)).await, "leads out of the repository");
    }
    assert_has(&world.error(&lenient("/bad.yaml")).await, "bad.yaml");
    let smuggler = vec![("a=other,b".into(), Location::Path("/bad.yaml".into()))];
    assert_has(&world.error(&with(Helm { file_parameters: smuggler, ..Helm::default() })).await, "in its name");
}

#[tokio::test]
async fn values_come_from_other_sources_and_only_those_used_are_in_the_key() {
    let (world, other) = (printing_chart(), World::new(&[("prod.yaml", "colour: blue")]));
    let file = Location::Ref { name: "values".into(), path: "prod.yaml".into(), otherwise: "/prod.yaml".into() };
    let recipe = with(Helm { value_files: vec![file], ..Helm::default() });
    assert_has(&world.error(&recipe).await, "no source of the app has the ref values");
    let mut chart = job(&world.url, &world.head(), &recipe);
    let mut render = async |name: &str, commit: &str| {
        chart.refs.insert(name.into(), job(&other.url, commit, &recipe).files);
        world.sources.render(&chart, Cache::Use).await.unwrap()
    };
    let blue = render("values", &other.head()).await;
    let commit = other.commit(&[("prod.yaml", "colour: green")]);
    assert!(Arc::ptr_eq(&blue, &render("unused", &commit).await));
    let green = render("values", &commit).await;
    assert_eq!(
        [blue, green].map(|it| it.documents[0].object.text(&["values", "colour"]).to_owned()),
        ["blue", "green"]
    );
}

#[tokio::test]
async fn values_and_schemas_come_from_addresses_that_the_project_permits() {
    let world = printing_chart();
    let (address, _) = serve(&world.repo, "").await;
    let schema = json!({"$ref": format!("http://{address}/schema.json")}).to_string();
    world.commit(&[("v.yaml", "a: 1"), ("schema.json", r#"{"required": ["a"]}"#), ("web/values.schema.json", &schema)]);
    let url = Location::Url(Confidential(format!("http://{address}/v.yaml?token=hunter2")));
    let recipe = with(Helm { value_files: vec![url], ..Helm::default() });
    assert_eq!(values(&world, &recipe).await, json!({"a": 1}));
    assert_has(&world.error(&at("web")).await, "missing property");
    for recipe in [recipe, at("web")] {
        let job = only(&world.url, job(&world.url, &world.head(), &recipe));
        let error = world.sources.render(&job, Cache::Use).await.unwrap_err().to_string();
        assert!(error.contains("sourceRepos") && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_schema_reads_no_file_of_the_host() {
    let world = printing_chart();
    let outside = world.folder.path().join("outside.json");
    std::fs::write(&outside, "{}").unwrap();
    world.commit(&[("web/values.schema.json", &json!({"$ref": format!("file://{}", outside.display())}).to_string())]);
    assert_has(&world.error(&at("web")).await, "permission denied");
    assert_eq!(values(&world, &with(Helm { skip_schema_validation: true, ..Helm::default() })).await, json!({}));
}

#[tokio::test]
async fn definitions_and_tests_can_be_skipped() {
    let world = printing_chart();
    let test = config_map("test") + "  annotations: {helm.sh/hook: test}";
    world.commit(&[("web/crds/a.yaml", &config_map("crd")), ("web/templates/test.yaml", &test)]);
    assert_eq!(world.names(&with(Helm { skip_crds: true, ..Helm::default() })).await, ["values", "test"]);
    assert_eq!(world.names(&with(Helm { skip_tests: true, ..Helm::default() })).await, ["crd", "values"]);
}

#[tokio::test]
async fn secret_values_are_marked_and_never_shown() {
    let world = printing_chart();
    let recipe = |yaml| with(Helm { secret_values: secret(yaml), ..Helm::default() });
    let rendered = world.render(&recipe("db: {key: hunter2}")).await.unwrap();
    assert!(rendered.secrets.are_in("postgres://me:hunter2@db") && !rendered.secrets.are_in("key"));
    assert_eq!(values(&world, &recipe("key: hunter3")).await, json!({"key": "hunter3"}));
    world.commit(&[("web/templates/b.yaml", "{{ fail (print \"bad \" .Values.key \" \" (b64enc .Values.key)) }}")]);
    for (yaml, cause) in [("key: hunter2", "bad ++++++++ ++++++++"), ("key: 'hunter2", "the Secret login: ")] {
        let shown = format!("{} {:?}", world.error(&recipe(yaml)).await, recipe(yaml));
        assert!(shown.contains(cause) && !shown.contains("hunter2"), "{shown}");
    }
}
