use serde_json::json;
use wharf_source::{Confidential, Location};

use super::*;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

fn app() -> Application {
    let spec = json!({"project": "retail", "destination": {"namespace": "prod"}});
    Application::new(json!({"metadata": {"name": "shop"}, "spec": spec}).into())
}

fn translated(mut source: Value, data: Value, files: &[&str]) -> Result<Recipe, Condition> {
    source["repoURL"] = "https://ada:llama@example.com/repo".into();
    source["path"] = "web".into();
    let config_map = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}, "data": data});
    let (app, settings) = (app(), Settings::read(Some(&config_map.into())));
    let overrides: Vec<_> =
        override_files(&app, &settings, &source).into_iter().zip(files.iter().map(|it| (*it).into())).collect();
    let (kube_version, api_versions) = ("v1.34.3-eks-1", &["v1".to_owned()]);
    let context =
        Context { app: &app, settings: &settings, revision: COMMIT, overrides: &overrides, kube_version, api_versions };
    recipe(&source, &context)
}

fn of(source: Value) -> Recipe {
    translated(source, json!({}), &[]).unwrap()
}

#[test]
fn a_block_with_anything_in_it_decides_the_tool() {
    assert_eq!(of(json!({"directory": {"recurse": false, "jsonnet": {}}, "helm": {"valueFiles": null}})).tool, None);
    assert_eq!(of(json!({"directory": {"jsonnet": {"libs": ["vendor"]}}})).tool, Some(Tool::Directory));
    assert_eq!(of(json!({"helm": {"valuesObject": {"on": false}}})).tool, Some(Tool::Helm));
    assert_eq!(translated(json!({}), json!({"helm.enable": "false"}), &[]).unwrap().disabled, [Tool::Helm]);
}

#[test]
fn a_recipe_says_whether_the_revision_went_into_it() {
    let parameter = |value: &str| json!({"helm": {"parameters": [{"name": "a", "value": value}]}});
    assert!(of(parameter("${ARGOCD_APP_REVISION_SHORT}")).names_revision);
    assert!(of(json!({"kustomize": {"images": ["a:$ARGOCD_APP_REVISION"]}})).names_revision);
    let escaped = r#"helm: {valueFiles: ["$ARGOCD_APP_\x52EVISION.yaml"]}"#;
    assert!(translated(json!({}), json!({}), &[escaped]).unwrap().names_revision);
    assert!(!of(parameter("$ARGOCD_APP_NAME $$ARGOCD_APP_REVISION")).names_revision && !of(json!({})).names_revision);
}

#[test]
fn variables_expand_as_in_go() {
    for (written, expected) in [
        ("$ARGOCD_APP_NAME.${ARGOCD_APP_NAMESPACE}_$ARGOCD_APP_PROJECT_NAME", "shop.prod_retail"),
        ("$ARGOCD_APP_REVISION_SHORT $ARGOCD_APP_REVISION_SHORT_8", "0123456 01234567"),
        ("$ARGOCD_APP_SOURCE_REPO_URL/$ARGOCD_APP_SOURCE_PATH", "https://example.com/repo/web"),
        ("a$HOME-b$ARGOCD_APP_NAME_x", "a-b"),
        ("$$ARGOCD_APP_NAME ${$}", "$ARGOCD_APP_NAME $"),
        ("$2a$10$x", "a0"),
        ("5$ $é $(A) $", "5$ $é $(A) $"),
        ("a${}b${c", "abc"),
    ] {
        let recipe = of(json!({"helm": {"parameters": [{"name": "$a", "value": written}]}}));
        assert_eq!((&*recipe.helm.parameters[0].name, &*recipe.helm.parameters[0].value), ("$a", expected));
    }
}

#[test]
fn helm_options_beat_the_app_and_the_cluster() {
    let release = |name: &str, namespace: &str, version: &str, api: &str| Release {
        name: name.into(),
        namespace: namespace.into(),
        kube_version: version.into(),
        api_versions: vec![api.into()],
    };
    assert_eq!(of(json!({})).release, release("shop", "prod", "v1.34.3", "v1"));
    let recipe = of(json!({"helm": {
        "releaseName": "r", "namespace": "n", "kubeVersion": "1.30.0+k3s", "apiVersions": ["a/v1"],
        "values": "a: $ARGOCD_APP_NAME", "valuesObject": {"b": null},
        "valueFiles": ["$ARGOCD_APP_NAME.yaml", "$values/$ARGOCD_APP_NAME.yaml", "https://example.com/v?token=llama"],
    }}));
    assert_eq!((&recipe.release, &*recipe.helm.values), (&release("r", "n", "1.30.0", "a/v1"), r#"{"b":null}"#));
    let files = [
        Location::Path("shop.yaml".into()),
        Location::Ref { name: "values".into(), path: "shop.yaml".into(), otherwise: "/shop.yaml".into() },
        Location::Url(Confidential("https://example.com/v?token=llama".into())),
    ];
    assert_eq!(recipe.helm.value_files, files);
    assert!(!format!("{recipe:?}").contains("llama"));
}

#[test]
fn kustomize_expands_annotations_only_when_asked_and_finds_its_version() {
    let marks = json!({"a": "$ARGOCD_APP_NAME"});
    let mut source = json!({"kustomize": {
        "commonLabels": marks, "commonAnnotations": marks, "images": ["a:$ARGOCD_APP_REVISION"],
        "replicas": [{"name": "a", "count": "3"}],
    }});
    let settings = json!({
        "kustomize.buildOptions": "--enable-helm", "kustomize.path.v4": "/bin/k4", "kustomize.buildOptions.v4": "--x",
    });
    let first = translated(source.clone(), settings.clone(), &[]).unwrap().kustomize;
    assert_eq!([&first.labels["a"], &first.annotations["a"]], ["shop", "$ARGOCD_APP_NAME"]);
    assert_eq!((first.images, first.replicas), (vec![format!("a:{COMMIT}")], vec![("a".into(), 3)]));
    assert_eq!([first.program, first.build_options], ["", "--enable-helm"]);
    source["kustomize"]["commonAnnotationsEnvsubst"] = true.into();
    source["kustomize"]["version"] = "v4".into();
    let second = translated(source, settings, &[]).unwrap().kustomize;
    assert_eq!([&second.annotations["a"], &second.program, &second.build_options], ["shop", "/bin/k4", "--x"]);
}

#[test]
fn override_files_are_merged_in_order_and_cannot_move_the_app() {
    let source = json!({"helm": {"releaseName": "spec", "skipCrds": true, "valueFiles": ["a"], "namespace": "n"}});
    let files = [
        "path: elsewhere\nhelm: {releaseName: all, valueFiles: [b], skipCrds: null}",
        "\u{feff}helm:\r\n  releaseName: own\r\n",
    ];
    let Recipe { path, release, helm, .. } = translated(source, json!({}), &files).unwrap();
    assert_eq!([path, release.name, release.namespace], ["web", "own", "n"]);
    assert_eq!((helm.value_files, helm.skip_crds), (vec![Location::Path("b".into())], false));
    assert_eq!(
        override_files(&app(), &Settings::default(), &json!({"path": "."})),
        [".argocd-source.yaml", ".argocd-source-shop.yaml"]
    );
    for (file, cause) in [("helm: [", "web/.argocd-source.yaml:"), ("- a", "a map"), ("helms: {a: 1}", "source.helms")]
    {
        let condition = translated(json!({}), json!({}), &[file]).unwrap_err();
        assert!(condition.kind == Kind::ComparisonError && condition.message.contains(cause), "{condition}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    for (source, cause) in [
        (json!({"tagPrefix": "a"}), "source.tagPrefix"),
        (json!({"helm": {"valuesFiles": ["a"]}}), "source.helm.valuesFiles"),
        (json!({"helm": {"parameters": [{"name": "a", "forcestring": true, "forceText": true}]}}), "forceText"),
        (json!({"helm": {"version": "v2"}}), "source.helm.version"),
        (json!({"helm": {"valueFiles": ["http://ada:llama@example.com/a"]}}), "http://example.com/a has the scheme"),
        (json!({"helm": {"valueFiles": ["secrets://a.yaml"]}}), "needs a Helm plugin"),
        (json!({"kustomize": {"version": "v4"}}), "kustomize.path.v4"),
        (json!({"kustomize": {"replicas": [{"name": "a", "count": "x"}]}}), "whole number"),
        (json!({"directory": {"jsonnet": {"lib": ["a"]}}}), "source.directory.jsonnet.lib"),
        (json!({"directory": {"recurse": true}, "helm": {"skipCrds": true}}), "both directory and helm"),
    ] {
        let condition = translated(source, json!({"helm.valuesFileSchemes": "https, secrets"}), &[]).unwrap_err();
        assert!(condition.kind == Kind::InvalidSpecError && condition.message.contains(cause), "{condition}");
    }
}
