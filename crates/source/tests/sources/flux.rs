//! A Flux Kustomization's render, against the real `flux build`.

use std::sync::Arc;

use serde_json::{Value, json};
use wharf_manifest::{Object, yaml};
use wharf_source::artifacts::{Origin, Sieve};
use wharf_source::{Address, Confidential, Job, Overlay, Recipe};
use wharf_testbed::remotes::{Response, WebServer};

use crate::support::{World, assert_has, at, config_map};

const DEPLOYMENT: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {team: shop}}
spec:
  replicas: ${replicas}
  template:
    spec:
      containers: [{name: web, image: web:1}, {name: side, image: side:1}]
";

const VARIABLE_DATA: &str = r#"
data:
  number: "${replicas}"
  text: ${quote}${replicas}${quote}
  absent: a${absent}b $plain $${escaped} pa$$word
  folded: "a line that is long enough for kustomize to fold it, which it does ${absent:=in the midst of a default}"
  script: |
    echo ${lines}
    ---
    ${lines:0:3}
"#;

pub fn flux(path: &str, overlay: Overlay) -> Recipe {
    Recipe { flux: Some(overlay), ..at(path) }
}

pub fn with_variables(variables: &[(&str, &str)]) -> Overlay {
    let variables = variables.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
    Overlay { variables: Confidential(variables), ..Overlay::default() }
}

impl World {
    /// Gives each object's name and file.
    async fn agrees_with_flux(&self, path: &str, overlay: Overlay) -> Vec<String> {
        let mut spec = json!({
            "targetNamespace": overlay.target_namespace, "namePrefix": overlay.name_prefix,
            "nameSuffix": overlay.name_suffix, "patches": overlay.patches, "images": overlay.images,
            "components": overlay.components, "ignoreMissingComponents": overlay.ignore_missing_components,
            "postBuild": {"substitute": overlay.variables.0},
        });
        spec.as_object_mut().unwrap().retain(|_, value| value != "");
        let kustomization = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
            "metadata": {"name": "a", "namespace": "flux-system"}, "spec": spec,
        });
        std::fs::write(self.folder.path().join("a.json"), kustomization.to_string()).unwrap();
        let folder = format!("--path=repo/{path}");
        let printed = self.run("flux", &["build", "ks", "a", "--dry-run", "--kustomization-file=a.json", &folder]);
        let unmarked = |mut object: Object| {
            let mut labels = object.remove(&["metadata", "labels"]).unwrap().as_object().unwrap().clone();
            labels.retain(|key, _| !key.ends_with("fluxcd.io/name") && !key.ends_with("fluxcd.io/namespace"));
            if !labels.is_empty() {
                object.set(&["metadata", "labels"], labels);
            }
            object.into_json()
        };
        let mut theirs: Vec<_> =
            yaml::read_objects(printed.as_bytes()).0.into_iter().map(|it| unmarked(it.object)).collect();
        let rendered = self.render(&flux(path, overlay)).await.unwrap();
        let mut ours: Vec<_> = rendered.documents.iter().map(|it| it.object.json().clone()).collect();
        [&mut ours, &mut theirs].into_iter().for_each(|objects| objects.sort_by_key(Value::to_string));
        assert_eq!(ours, theirs, "{path}");
        rendered.documents.iter().map(|it| format!("{} {}", it.object.name(), it.file)).collect()
    }
}

#[tokio::test]
async fn a_generated_kustomization_takes_the_whole_tree_and_the_overlay() {
    let off = "  labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}\ndata: {a: '${broken'}";
    let world = World::new(&[
        ("app/web.yaml", DEPLOYMENT),
        ("app/.hidden/deep/values.yml", &format!("{}{VARIABLE_DATA}", config_map("values"))),
        ("app/off.yaml", &format!("{}{off}", config_map("off-"))),
        ("app/empty.yaml", "# Nothing yet\n"),
        ("app/unread.json", &config_map("json")),
        ("app/own/kustomization.yaml", "resources: [../../shared/a.yaml]"),
        ("app/own/unlisted.yaml", &config_map("unlisted")),
        ("shared/a.yaml", &config_map("a")),
        (
            "part/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [b.yaml]}",
        ),
        ("part/b.yaml", &config_map("b")),
        ("none/README.md", "Text"),
    ]);
    let overlay = Overlay {
        target_namespace: "shop".into(),
        name_prefix: "x-".into(),
        name_suffix: "-y".into(),
        patches: vec![
            json!({"patch": "- {op: add, path: /spec/paused, value: true}", "target": {"kind": "Deployment"}}),
            json!({"patch": format!("{}data: {{added: '${{absent:=here}}'}}", config_map("a"))}),
        ],
        images: vec![json!({"name": "web", "newTag": "2"})],
        components: vec!["../part".into(), "absent".into()],
        ignore_missing_components: true,
        ..with_variables(&[("replicas", "3"), ("quote", "\""), ("lines", "one\ntwo\n")])
    };
    let expected = [
        "x-values-y app/.hidden/deep/values.yml",
        "x-off--y app/off.yaml",
        "x-a-y shared/a.yaml",
        "x-web-y app/web.yaml",
        "x-b-y part/b.yaml",
    ];
    assert_eq!(world.agrees_with_flux("./app/", overlay).await, expected);
    // With no variable at all, even defaults and escapes stay.
    assert_eq!(world.agrees_with_flux("/app/.hidden", Overlay::default()).await.len(), 1);
    assert!(world.agrees_with_flux("none", Overlay::default()).await.is_empty());
}

#[tokio::test]
async fn a_folders_own_kustomization_is_extended() {
    let own = "
        namespace: own
        resources: [../web.yaml, other.yaml]
        images: [{name: web, newName: mine}, {name: side, newTag: 2}]
        replacements:
        - source: {kind: Deployment, fieldPath: metadata.annotations}
          targets: [{select: {kind: Deployment}, fieldPaths: [spec.template.metadata.annotations], options: {create: true}}]";
    let world = World::new(&[
        ("web.yaml", DEPLOYMENT),
        ("a.txt", "text"),
        ("own/Kustomization", own),
        ("own/other.yaml", "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, metadata: {name: k}}"),
        ("made/kustomization.yml", "configMapGenerator: [{name: made, files: [../a.txt]}]"),
        ("empty/kustomization.yaml", ""),
    ]);
    let images = vec![json!({"name": "web", "newTag": "3"})];
    let overlay = Overlay { target_namespace: "shop".into(), images, ..Overlay::default() };
    assert_eq!(world.agrees_with_flux("own", overlay).await, ["web web.yaml"]);
    assert!(world.agrees_with_flux("made", Overlay::default()).await[0].ends_with(" made/kustomization.yml"));
    assert!(world.names(&flux("empty", Overlay::default())).await.is_empty());
}

#[tokio::test]
async fn what_cannot_be_built_is_named_with_its_cure() {
    let world = World::new(&[
        ("values/a.yaml", "replicas: 2"),
        ("tab/deep/a.yaml", &config_map("a").replace("  ", "\t")),
        ("returns/a.yaml", &format!("{}---\n{}", config_map("a"), config_map("b")).replace('\n', "\r")),
        ("comma/a.yaml", &config_map("a,b")),
        ("comma/kustomization.yaml", "{namePrefix: x, resources: [a.yaml]}"),
        ("twice/kustomization.yaml", "{}"),
        ("twice/Kustomization", "{}"),
        ("absolute/kustomization.yaml", "configMapGenerator: [{name: a, files: [/a.txt]}]"),
        ("above/kustomization.yaml", "patches: [{path: ../../a.yaml}]"),
        ("linked/a.yaml", "-> ../../a.yaml"),
        ("chart/kustomization.yaml", "helmCharts: [{name: a}]"),
        ("misspelt/kustomization.yaml", "resorces: [a.yaml]"),
        ("shell/a.yaml", &format!("{}data: {{a: '${{names[0]}}'}}", config_map("a"))),
        ("label/a.yaml", &format!("{}  labels: {{a: '${{number}}'}}", config_map("a"))),
    ]);
    for (path, cause) in [
        ("../absent", "absent: kustomization path not found"),
        ("values/a.yaml", "this is a file"),
        ("values", "values/a.yaml:1: apiVersion is missing"),
        ("values", "list it in .sourceignore"),
        ("tab", "tab/deep/a.yaml:4: YAML allows no tab here"),
        ("returns", "returns/a.yaml: lines end in a bare carriage return"),
        ("comma", "a comma in a name"),
        ("twice", "several kustomization files"),
        ("absolute", "\"/a.txt\" leads out of the repository"),
        ("above", "\"../../a.yaml\" leads out of the repository"),
        ("linked", "leads out of the repository"),
        ("chart", "use a HelmRelease"),
        ("misspelt", "unknown field \"resorces\""),
        ("shell", "shell/a.yaml: in the ConfigMap a, ${names...} cannot be substituted"),
        ("label", "metadata.labels[a] is a number, but must be text; put the quotes into the variable's value"),
    ] {
        assert_has(&world.error(&flux(path, with_variables(&[("number", "1")]))).await, cause);
    }
    assert_has(&world.error(&flux("label", with_variables(&[("a-b", "")]))).await, "\"a-b\" is no name for a variable");
    let with_component = |path: &str| flux("label", Overlay { components: vec![path.into()], ..Overlay::default() });
    assert_has(&world.error(&with_component("../..")).await, "stays inside the source");
    assert_has(&world.error(&with_component("absent")).await, "label/absent: no such file or folder");
}

#[tokio::test]
async fn remote_bases_can_be_forbidden() {
    let server = WebServer::plain(|_| Response::ok(config_map("far"))).unwrap();
    let world = World::new(&[("app/own/kustomization.yaml", &format!("resources: ['{}/a.yaml']", server.url))]);
    let closed = flux("app", Overlay { no_remote_bases: true, ..Overlay::default() });
    assert_has(&world.error(&closed).await, "app/own/kustomization.yaml: this names a remote base or file");
    assert!(server.log().is_empty());
    assert_eq!(world.names(&flux("app", Overlay::default())).await, ["far"]);
}

#[tokio::test]
async fn only_the_secret_variables_that_are_used_are_masked() {
    let world = World::new(&[("a.yaml", &format!("{}data: {{a: '${{word}}', b: '${{open}}'}}", config_map("a")))]);
    let overlay = |word| Overlay {
        secret_variables: ["word".into(), "unused".into()].into(),
        ..with_variables(&[("word", word), ("open", "visible"), ("unused", "hunter3")])
    };
    let rendered = world.render(&flux("", overlay("'hunter2'"))).await.unwrap();
    assert_eq!(rendered.documents[0].object.at(&["data"]), &json!({"a": "hunter2", "b": "visible"}));
    assert_eq!(["hunter2", "hunter3", "visible"].map(|it| rendered.secrets.are_in(it)), [true, false, false]);
    let error = world.error(&flux("", overlay("*hunter2"))).await;
    assert!(error.contains("once variables are substituted") && !error.contains("hunter"), "{error}");
}

#[tokio::test]
async fn a_render_rests_on_the_names_below_its_folder_and_on_what_it_read() {
    let [a, b] = ["a", "b"].map(config_map);
    let world = World::new(&[
        ("app/deep/README.md", "Text"),
        ("app/own/kustomization.yaml", "resources: [../../shared/a.yaml]"),
        ("shared/a.yaml", &a),
    ]);
    let overlay = Overlay { components: vec!["../part".into()], ignore_missing_components: true, ..Overlay::default() };
    let changes = [
        ("app/deep/b.yaml", b.as_str(), true),
        ("app/kustomization.yaml", "{}", true),
        ("shared/a.yaml", &b, true),
        ("part/kustomization.yaml", "{}", true),
        (".sourceignore", "/shared/", true),
        ("app/deep/README.md", "Other text", false),
        ("app/deep/ignored.png", "", false),
        ("app/own/b.yaml", &b, false),
        ("shared/b.yaml", &b, false),
    ];
    let job = |commit: &str| {
        let files = Sieve::default().over(Origin::Commit(Address::new(&world.url).at(commit)));
        Job::new(files, flux("app", overlay.clone()))
    };
    let first = world.head();
    let basis = world.basis(&job(&first)).await;
    for (path, content, touches) in changes {
        let now = job(&world.change(path, content));
        assert_eq!(!world.holds(&basis, &now).await, touches, "{path}");
        assert!(touches || Arc::ptr_eq(&world.basis(&now).await, &basis), "{path} starts a build");
        world.git(&["reset", "--quiet", "--hard", &first]);
    }
}
