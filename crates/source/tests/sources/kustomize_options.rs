use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use wharf_source::{Cache, Keyring, Kustomize, Recipe};

use crate::helm::chart;
use crate::http::serve;
use crate::support::{World, assert_has, at, config_map, job, names, only};

const WEB: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {
  selector: {matchLabels: {app: web}}, template: {spec: {containers: [{name: web, image: 'web:1'}]}}}}";
const COMPONENT: &str = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [a.yaml]";

fn with(kustomize: Kustomize) -> Recipe {
    Recipe { kustomize, ..at("app") }
}

fn built_with(build_options: &str) -> Recipe {
    with(Kustomize { build_options: build_options.into(), ..Kustomize::default() })
}

#[tokio::test]
async fn options_edit_a_copy_of_the_kustomization() {
    let world = World::new(&[
        ("app/kustomization.yaml", "namePrefix: old-\nresources: [web.yaml]\ncommonAnnotations: {note: old}"),
        ("app/web.yaml", WEB),
        ("app/patch.yaml", "- {op: add, path: /spec/paused, value: true}"),
        ("parts/one/kustomization.yaml", COMPONENT),
        ("parts/one/a.yaml", &config_map("part")),
    ]);
    let options = Kustomize {
        name_prefix: "new-".into(),
        name_suffix: "-x".into(),
        namespace: "prod".into(),
        images: vec!["web=example.com/fork:2".into()],
        replicas: vec![("web".into(), 3)],
        labels: [("team".into(), "a".into())].into(),
        annotations: [("note".into(), "see: a, b".into())].into(),
        force_annotations: true,
        patches: vec![json!({"path": "patch.yaml", "target": {"kind": "Deployment"}})],
        components: vec!["../parts/one".into(), "../parts/gone".into()],
        ignore_missing_components: true,
        ..Kustomize::default()
    };
    let rendered = world.render(&with(options.clone())).await.unwrap();
    assert_eq!(names(&rendered), ["new-part-x", "new-web-x"]);
    let web = rendered.documents[1].object.json();
    let fields = ["/metadata/namespace", "/metadata/annotations/note", "/spec/replicas", "/spec/paused"];
    let fields =
        fields.into_iter().chain(["/spec/selector/matchLabels/team", "/spec/template/spec/containers/0/image"]);
    let found = json!(fields.map(|field| web.pointer(field)).collect::<Vec<_>>());
    assert_eq!(found, json!(["prod", "see: a, b", 3, true, "a", "example.com/fork:2"]));
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    let loose = Kustomize { labels_without_selector: true, labels_include_templates: true, ..options.clone() };
    let rendered = world.render(&with(loose)).await.unwrap();
    let spec = rendered.documents[1].object.at(&["spec"]);
    assert_eq!(
        json!([spec["selector"]["matchLabels"], spec["template"]["metadata"]["labels"]]),
        json!([{"app": "web"}, {"team": "a"}])
    );
    assert_has(&world.error(&with(Kustomize { force_annotations: false, ..options.clone() })).await, "note");
    assert_has(&world.error(&with(Kustomize { ignore_missing_components: false, ..options })).await, "parts/gone");
}

#[tokio::test]
async fn the_files_of_built_in_plugins_and_links_are_found() {
    let generator = "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: made}, files: [key=data]}";
    let world = World::new(&[
        ("app/kustomization.yaml", "resources: [link]\ngenerators: [../generators]"),
        ("app/data", "text"),
        ("app/link", "-> ../deep/er"),
        ("deep/er/kustomization.yaml", "resources: [../base]"),
        ("deep/base/kustomization.yaml", "resources: [a.yaml]"),
        ("deep/base/a.yaml", &config_map("a")),
        ("generators/kustomization.yaml", "resources: [a.yaml]"),
        ("generators/a.yaml", generator),
    ]);
    let rendered = world.render(&at("app")).await.unwrap();
    assert_eq!((names(&rendered)[0].as_str(), rendered.documents[1].object.text(&["data", "key"])), ("a", "text"));
}

#[tokio::test]
async fn without_the_load_restrictor_the_repository_is_still_the_limit() {
    let world = World::new(&[("app/kustomization.yaml", "resources: [../a.yaml]"), ("a.yaml", &config_map("a"))]);
    let free = built_with("--load-restrictor LoadRestrictionsNone");
    assert_has(&world.error(&at("app")).await, "is not in or below");
    assert_eq!(world.names(&free).await, ["a"]);
    let outside = world.folder.path().join("outside");
    std::fs::write(&outside, "private").unwrap();
    world.commit(&[("app/kustomization.yaml", &format!("configMapGenerator: [{{name: a, files: [{outside:?}]}}]"))]);
    let error = world.sources.render(&job(&world.url, &world.head(), &free), Cache::Use).await.unwrap_err();
    assert_has(&error.to_string(), "permission denied");
}

#[tokio::test]
async fn plugins_never_run_and_stop_only_the_apps_that_need_them() {
    let world = World::new(&[("app/kustomization.yaml", "resources: [a.yaml]"), ("app/a.yaml", &config_map("a"))]);
    let recipe = built_with("--enable-alpha-plugins --enable-exec");
    assert_eq!(world.names(&recipe).await, ["a"]);
    let plugin = "apiVersion: example.com/v1\nkind: Make\nmetadata:\n  name: a\n  annotations:
    config.kubernetes.io/function: 'exec: {path: ./make}'";
    world.commit(&[("app/kustomization.yaml", "generators: [a.yaml]"), ("app/a.yaml", plugin)]);
    assert_has(&world.error(&recipe).await, "in a sidecar");
    let absent = with(Kustomize { program: "/absent/kustomize".into(), ..Kustomize::default() });
    assert_has(&world.error(&absent).await, "cannot start /absent/kustomize");
}

#[tokio::test]
async fn charts_are_inflated_from_the_repository_or_from_their_own() {
    let template = config_map("{{ .Chart.Name }}-{{ .Values.size }}-{{ .Capabilities.KubeVersion.Minor }}");
    let world = World::new(&[
        ("app/charts/near/Chart.yaml", &chart("near")),
        ("app/charts/near/values.yaml", "size: s"),
        ("app/charts/near/templates/a.yaml", &template),
        ("app/far.yaml", "size: l"),
        ("far/Chart.yaml", &chart("far")),
        ("far/values.yaml", "size: m"),
        ("far/templates/a.yaml", &template),
    ]);
    let (address, _) = serve(&world.repo, "").await;
    for args in [&["package", "repo/far", "--destination=repo"], &["repo", "index", "repo"]] {
        world.run("helm", args);
    }
    let far = json!({"name": "far", "version": "1.0.0", "repo": format!("http://{address}"), "valuesFile": "far.yaml"});
    world.commit(&[("app/kustomization.yaml", &json!({"helmCharts": [{"name": "near"}, far]}).to_string())]);
    assert_has(&world.error(&at("app")).await, "--enable-helm");
    let mut recipe = built_with("--enable-helm");
    for minor in [30, 31] {
        recipe.release.kube_version = format!("v1.{minor}.0");
        assert_eq!(world.names(&recipe).await, [format!("far-l-{minor}"), format!("near-s-{minor}")]);
    }
}

#[tokio::test]
async fn remote_bases_use_their_login_pass_the_project_and_are_followed() {
    let remote = World::new(&[
        ("overlay/kustomization.yaml", "resources: [../base]"),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("first")),
        ("file.yaml", &config_map("file")),
    ]);
    remote.git(&["update-server-info"]);
    // me:hunter2
    let (address, _) = serve(&remote.repo, "Basic bWU6aHVudGVyMg==").await;
    let resources = [".git//overlay?ref=main", "file.yaml"].map(|path| format!("http://me:hunter2@{address}/{path}"));
    let world = World::new(&[("app/kustomization.yaml", &json!({"resources": resources}).to_string())]);
    let (first, basis) =
        world.sources.render_with_basis(&job(&world.url, &world.head(), &at("app")), Cache::Use).await.unwrap();
    assert_eq!(names(&first), ["file", "first"]);
    assert!(Arc::ptr_eq(&first, &world.render(&at("app")).await.unwrap()));

    remote.commit(&[("base/a.yaml", &config_map("second"))]);
    remote.git(&["update-server-info"]);
    assert_eq!(world.sources.is_fresh(&basis, &Keyring::default(), None, Instant::now()).await, Ok(false));
    assert_eq!(world.names(&at("app")).await, ["file", "second"]);

    let job = only(&world.url, job(&world.url, &world.head(), &at("app")));
    let error = world.sources.render(&job, Cache::Use).await.unwrap_err().to_string();
    assert!(error.starts_with("app/kustomization.yaml: ") && error.contains("sourceRepos"), "{error}");
    assert!(!error.contains("hunter2"), "{error}");
}
