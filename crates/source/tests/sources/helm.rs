use std::sync::Arc;

use serde_json::json;
use wharf_source::{Error, Recipe, Release, Tool};

use crate::support::{LFS_POINTER, World, assert_has, at, config_map};

pub fn chart(name: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
}

pub fn depending_on(repository: &str) -> String {
    format!("{}dependencies: [{{name: lib, version: 1.0.0, repository: '{repository}'}}]\n", chart("app"))
}

fn release(path: &str, name: &str) -> Recipe {
    Recipe { release: Release { name: name.into(), ..Release::default() }, ..at(path) }
}

#[tokio::test]
async fn a_chart_is_told_its_release_and_cluster() {
    let data = "data: {ns: {{ .Release.Namespace }}, kube: {{ .Capabilities.KubeVersion }}, \
        api: '{{ .Capabilities.APIVersions.Has \"example.com/v1\" }}'}";
    let world = World::new(&[
        ("web/Chart.yaml", &chart("other-name")),
        ("web/crds/thing.yaml", &config_map("from-crds")),
        ("web/templates/a.yaml", "-> ../../shared.yaml"),
        ("shared.yaml", &(config_map("{{ .Release.Name }}") + data)),
    ]);
    let api_versions = vec!["example.com/v1".into()];
    let release =
        Release { name: "shop".into(), namespace: "prod".into(), kube_version: "1.31.2".into(), api_versions };
    let rendered = world.render(&Recipe { release, ..at("web") }).await.unwrap();
    let found: Vec<_> = rendered.documents.iter().map(|it| (it.file.as_str(), it.object.name())).collect();
    assert_eq!(rendered.tool, Tool::Helm);
    assert_eq!(found, [("web/crds/thing.yaml", "from-crds"), ("web/templates/a.yaml", "shop")]);
    assert_eq!(rendered.documents[1].object.at(&["data"]), &json!({"ns": "prod", "kube": "v1.31.2", "api": "true"}));
}

#[tokio::test]
async fn only_a_chart_is_cached_by_its_release() {
    let template = config_map("{{ .Release.Name }}");
    let world = World::new(&[
        ("Chart.yaml", &chart("c")),
        ("templates/a.yaml", &template),
        ("plain/kustomization.yaml", "resources: []"),
    ]);
    assert_eq!(world.names(&release("", "one")).await, ["one"]);
    assert_eq!(world.names(&release("", "two")).await, ["two"]);
    let one = world.render(&release("plain", "one")).await.unwrap();
    assert!(Arc::ptr_eq(&one, &world.render(&release("plain", "two")).await.unwrap()));
    assert!(matches!(world.render(&release("", "{{ env \"HOME\" }}")).await, Err(Error::ReleaseName(_))));
    assert_has(&world.error(&release("", "--help")).await, "invalid release name");
}

#[tokio::test]
async fn missing_dependencies_are_built_on_a_copy() {
    let world = World::new(&[
        ("app/Chart.yaml", &depending_on("file://../lib")),
        ("lib/Chart.yaml", &chart("lib")),
        ("lib/templates/a.yaml", &config_map("from-lib")),
    ]);
    assert_eq!(world.names(&at("app")).await, ["from-lib"]);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[tokio::test]
async fn a_chart_reads_nothing_outside_the_repository() {
    let world = World::new(&[
        ("link/Chart.yaml", &chart("c")),
        ("link/files/token", "-> ../../../outside"),
        ("dependency/Chart.yaml", &depending_on("file://../../outside")),
        ("endless/Chart.yaml", &chart("c")),
        ("endless/again", "-> ."),
        ("lfs/Chart.yaml", &chart("c")),
        ("lfs/files/logo.png", LFS_POINTER),
    ]);
    assert_has(&world.error(&at("link")).await, "link/files/token: this leads out of the repository");
    assert_has(&world.error(&at("dependency")).await, "leads out of the repository");
    assert_has(&world.error(&at("endless")).await, "endless/again: this symlink leads to a folder that holds it");
    assert_has(&world.error(&at("lfs")).await, "Git LFS");
}

#[tokio::test]
async fn failures_name_the_template_but_no_secret() {
    let world = World::new(&[("Chart.yaml", &chart("c")), ("values.yaml", "key: hunter2")]);
    for (template, cause) in [
        ("{{ nosuch }}", "templates/a.yaml:1): function \"nosuch\" not defined"),
        ("{{ required \"set a host\" .Values.host }}", "set a host"),
        ("kind: Secret\nstringData: {key: {{ .Values.key }}", "templates/a.yaml"),
        ("kind: Secret\nstringData: {{ printf \"{{%s: 1}: 1}\" .Values.key }}", "templates/a.yaml"),
        ("{{ mustToDate \"2006\" .Values.key }}", "mustToDate"),
        ("apiVersion: v1\nkind: Secret\nstringData: {key: hunter2}", "templates/a.yaml: once rendered, metadata.name"),
    ] {
        world.commit(&[("templates/a.yaml", template)]);
        let error = world.error(&at("")).await;
        assert_has(&error, cause);
        assert!(!error.contains("hunter2"), "{error}");
    }
}
