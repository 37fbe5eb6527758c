//! Charts that read the cluster, invent values, or are given secret ones.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::{App, until};

use crate::stage::{Stage, condition};

const CHART: (&str, &str) = ("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
const LOGIN: &str = r#"
{{- $old := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}
"#;
const ONLY_ONCE: &str = r#"
{{- if not (lookup "v1" "Secret" .Release.Namespace "once") }}
{apiVersion: v1, kind: Secret, metadata: {name: once}, stringData: {token: {{ randAlpha 9 }}}}
{{- end }}
"#;
const CARELESS: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: careless}
stringData:
  {{- range .Values.keys }}
  {{ . }}: {{ randAlpha 9 }}
  {{- end }}
"#;
const WEB: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum: "{{ include "shop/templates/login.yaml" . | sha256sum }}", at: "{{ now | unixEpoch }}"}
    spec: {containers: [{name: main, image: example.com/web}]}
"#;
const CURIOUS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: seen}
data:
  own: "{{ (lookup "v1" "ConfigMap" .Release.Namespace "facts").data | toJson | b64enc }}"
  namespace: "{{ (lookup "v1" "Namespace" "" .Release.Namespace).kind }}"
  listed: "{{ range (lookup "v1" "ConfigMap" .Release.Namespace "").items }}{{ if eq .metadata.name "facts" }}yes{{ end }}{{ end }}"
  key: "{{ lookup "v1" "Secret" "curious-home" "wharfinger-digest-key" | len }}"
  unserved: "{{ lookup "absent.example.com/v1" "Thing" "a" "b" | len }} {{ (lookup "absent.example.com/v1" "Thing" "" "").items | default list | len }}"
  capabilities: "{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions | uniq | sortAlpha | join " " | sha256sum }}"
  script: |
    echo
---
{apiVersion: absent.example.com/v1, kind: Thing, metadata: {name: skipped, annotations: {argocd.argoproj.io/hook: Skip}}}
"#;

fn annotations(annotations: Value) -> Value {
    merged(App::automated(), json!({"metadata": {"annotations": annotations}}))
}

#[test]
fn generated_values_stay_and_restart_nothing() -> Result<()> {
    let mut stage = Stage::new("generating")?;
    let templates = [("login", LOGIN), ("once", ONLY_ONCE), ("careless", CARELESS), ("web", WEB)];
    stage.repo.commit(templates.map(|(name, text)| (format!("templates/{name}.yaml"), text)))?;
    let definition = |kind| objects::definition("charts.example.com", kind).to_string();
    stage.repo.commit([
        CHART,
        ("values.yaml", "keys: [first]"),
        ("crds/a.yaml", &definition("Outer")),
        ("charts/inner/Chart.yaml", "{apiVersion: v2, name: inner, version: 1.0.0}"),
        ("charts/inner/crds/a.yaml", &definition("Inner")),
    ])?;
    let app = App::create(&stage.controller, stage.name, &stage.repo, App::automated())?;
    app.synced()?;
    let careless = stage.client.live(&objects::secret(stage.name, "careless", json!({})))?;

    let mark = stage.controller.audit_mark()?;
    app.push([("README.md", "Notes")])?;
    app.sync(json!({"prune": true}))?;
    stage.controller.restart()?;
    app.sync(json!({"prune": true}))?;
    let writes = stage.controller.writes_since(mark)?;
    assert!(writes.iter().all(|write| write.namespace == stage.controller.namespace()), "{writes:?}");

    app.push([("values.yaml", "keys: [first, second]")])?;
    app.synced()?;
    let data = stage.client.live(&careless)?["data"].clone();
    assert!(data["first"] == careless["data"]["first"] && data["second"].is_string());
    Ok(())
}

#[test]
fn a_lookup_sees_what_the_app_may_and_follows_it() -> Result<()> {
    let stage = Stage::new("curious")?;
    stage.repo.commit([CHART, ("templates/seen.yaml", CURIOUS)])?;
    let app = App::create(
        &stage.controller,
        stage.name,
        &stage.repo,
        annotations(json!({"wharfinger.dev/helm-lookup": "false"})),
    )?;
    app.synced()?;
    let seen = || stage.client.live(&stage.config_map("seen", "")).map(|live| live["data"].clone());
    let blind = seen()?;
    assert_eq!(blind["namespace"], "");

    stage.client.patch(app.address(), annotations(json!({"wharfinger.dev/helm-lookup": "true"})))?;
    condition(&app, "NotHonouredWarning", &["wharfinger-digest-key"])?;
    stage.client.create(&stage.config_map("facts", "1"))?;
    app.refresh()?;
    let found = json!({"own": "eyJrZXkiOiIxIn0=", "namespace": "Namespace", "listed": "yes"});
    until("the new object is seen", || Ok(seen()?["listed"] == "yes"))?;
    assert_eq!(seen()?, merged(blind, found));
    Ok(())
}

#[test]
fn values_from_a_secret_are_applied_and_never_shown() -> Result<()> {
    let stage = Stage::new("confiding")?;
    let template = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {key: '{{ .Values.token }}'}, immutable: {{ .Values.frozen }}}";
    stage.repo.commit([CHART, ("templates/all.yaml", template), ("values.yaml", "{token: plain, frozen: false}")])?;
    let values = |token: &str| {
        objects::secret(stage.controller.namespace(), "values", json!({"values.yaml": format!("token: {token}")}))
    };
    stage.client.create(&values("llama-one"))?;
    let overrides = json!({"metadata": {"annotations": {"wharfinger.dev/helm-values-from": "secret/values"}}});
    let app = App::create(&stage.controller, stage.name, &stage.repo, overrides)?;
    condition(&app, "ComparisonError", &["wharfinger.dev/projects: default"])?;
    stage.client.patch(&values(""), json!({"metadata": {"annotations": {"wharfinger.dev/projects": "default"}}}))?;
    let plan = || -> Result<String> {
        let output = stage.controller.command(&[
            "plan",
            stage.name,
            "--namespace",
            stage.controller.namespace(),
            "-o",
            "json",
        ])?;
        Ok(String::from_utf8(output.stdout)?)
    };
    let mut shown = vec![plan()?];
    app.sync(json!({}))?;
    assert_eq!(stage.value_of(&stage.config_map("settings", ""))?, "llama-one");

    stage.client.patch(&values(""), values("llama-two"))?;
    shown.push(plan()?);
    app.push([("values.yaml", "{token: plain, frozen: llama}")])?;
    shown.push(app.try_sync(json!({}))?.to_string());
    // The live object still holds the value when the app no longer asks for it.
    stage.client.patch(app.address(), json!({"metadata": {"annotations": {"wharfinger.dev/helm-values-from": ""}}}))?;
    app.push([("values.yaml", "{token: plain, frozen: false}")])?;
    shown.push(plan()?);
    assert!(shown.iter().all(|text| text.contains("settings") && !text.contains("llama")), "{shown:#?}");
    assert!(!stage.controller.log().contains("llama"));
    Ok(())
}

#[test]
fn a_hook_with_a_random_name_runs_once_across_a_crash() -> Result<()> {
    let mut stage = Stage::new("nameless")?;
    let hook = "{apiVersion: v1, kind: Pod, spec: {restartPolicy: Never, containers: [{name: a, image: a}]}, metadata: \
        {name: 'migrate-{{ randAlpha 8 | lower }}', annotations: {helm.sh/hook: pre-install}}}";
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
    stage.repo.commit([CHART, ("templates/hook.yaml", hook), ("templates/settings.yaml", settings)])?;
    let app = App::create(&stage.controller, stage.name, &stage.repo, json!({}))?;
    let ticket = app.start_sync(json!({}))?;
    let pod = until("the hook runs", || Ok(stage.client.list("v1", "Pod", stage.name)?.pop()))?;
    stage.controller.crash();
    stage.controller.start()?;
    stage
        .client
        .patch_status(&merged(pod, json!({"apiVersion": "v1", "kind": "Pod"})), json!({"phase": "Succeeded"}))?;
    assert_eq!(app.finish_sync(&ticket)?["phase"], "Succeeded");
    assert_eq!(stage.client.list("v1", "Pod", stage.name)?.len(), 1);
    Ok(())
}

#[test]
fn an_encrypted_manifest_needs_the_key_that_the_app_names() -> Result<()> {
    // The key whose bits are all zero, and its recipient.
    let key = "AGE-SECRET-KEY-1QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ8H00W3";
    let recipient = "--age=age19ljhmg68e43yx9fgm2k9lwefquc0la5y4lzvlshdjzv47kxt8d6qr9vf4p";
    let stage = Stage::new("sealed")?;
    let (settings, file) = (stage.config_map("settings", "llama-three"), stage.repo.folder().join("all.json"));
    std::fs::write(&file, settings.to_string())?;
    let mut sops = std::process::Command::new(wharf_testbed::programs::find("sops")?);
    assert!(sops.args(["encrypt", "--in-place", "--encrypted-regex=^data$", recipient]).arg(file).status()?.success());
    let app = stage.app(&[], json!({}))?;
    condition(&app, "ComparisonError", &["all.json", "wharfinger.dev/sops-keys"])?;

    let shared = json!({"metadata": {"annotations": {"wharfinger.dev/projects": "*"}}});
    let home = stage.controller.namespace();
    stage.client.create(&merged(objects::secret(home, "age", json!({"keys.txt": key})), shared))?;
    stage.client.patch(app.address(), json!({"metadata": {"annotations": {"wharfinger.dev/sops-keys": "age"}}}))?;
    let plan = String::from_utf8(stage.controller.command(&["plan", stage.name, "--namespace", home])?.stdout)?;
    assert!(plan.contains("++++") && !plan.contains("llama"), "{plan}");
    app.sync(json!({}))?;
    assert_eq!(stage.value_of(&settings)?, "llama-three");
    Ok(())
}
