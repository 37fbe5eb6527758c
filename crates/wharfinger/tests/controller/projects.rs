//! What projects forbid, and who an app acts as.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged, text};
use wharf_testbed::{App, until};

use crate::stage::{Stage, annotated, condition, waiting};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The project `team`, which allows everything but what `limits` says.
pub fn set_project(stage: &Stage, limits: Value) -> Result<()> {
    let open = json!({
        "sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    });
    let (home, spec) = (stage.controller.namespace(), json!({"spec": merged(open, limits)}));
    stage.client.apply(&objects::object("argoproj.io/v1alpha1", "AppProject", home, "team", spec)).map(drop)
}

pub fn in_team(overrides: Value) -> Value {
    merged(overrides, json!({"spec": {"project": "team"}}))
}

#[test]
fn what_the_project_forbids_is_not_read_written_or_pruned() -> Result<()> {
    let stage = Stage::new("limited")?;
    set_project(&stage, json!({}))?;
    let (settings, login) =
        (stage.config_map("settings", "1"), objects::secret(stage.name, "login", json!({"a": "b"})));
    let app = stage.app(&[&settings, &login], in_team(json!({})))?;
    app.sync(json!({}))?;
    let login = stage.client.live(&login)?;

    set_project(&stage, json!({"namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]}))?;
    condition(&app, "ComparisonError", &["login", "team"])?;
    let mark = stage.controller.audit_mark()?;
    app.push([("settings.yaml", &stage.config_map("settings", "2"))])?;
    assert_eq!(app.try_sync(json!({}))?["phase"], "Failed");
    assert_eq!(stage.value_of(&settings)?, "1");
    stage.repo.git(&["rm", "-q", "login.yaml"])?;
    app.push([("settings.yaml", &stage.config_map("settings", "3"))])?;
    app.try_sync(json!({"prune": true}))?;
    assert!(stage.client.is_intact(&login)?);
    let requests = format!("{:?}", stage.controller.requests_since(mark)?);
    assert!(requests.contains("settings") && !requests.contains("login"), "{requests}");
    Ok(())
}

#[test]
fn a_sync_cannot_name_a_source_that_the_project_forbids() -> Result<()> {
    let stage = Stage::new("smuggling")?;
    set_project(&stage, json!({"sourceRepos": [stage.repo.url()]}))?;
    let other = wharf_testbed::GitServer::start()?.repo("other")?;
    other.commit([("all.yaml", &stage.config_map("smuggled", "1"))])?;
    let app = stage.app(&[&stage.config_map("settings", "1")], in_team(json!({})))?;
    app.sync(json!({}))?;
    let state = app.try_sync(json!({"source": {"repoURL": other.url(), "path": "."}}))?;
    assert!(text(&state["message"]).contains("not permitted"), "{state}");
    assert_eq!(other.traffic(), Default::default());
    Ok(())
}

#[test]
fn a_window_holds_a_sync_until_it_allows_those_by_hand() -> Result<()> {
    let stage = Stage::new("windowed")?;
    let window = |by_hand| json!({"syncWindows": [{"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"], "manualSync": by_hand}]});
    set_project(&stage, window(false))?;
    let settings = stage.config_map("settings", "1");
    let app = stage.app(&[&settings], in_team(App::automated()))?;
    condition(&app, "SyncWindowInfo", &["window"])?;
    let ticket = app.start_sync(json!({}))?;
    waiting(&app, "window")?;
    assert_eq!(stage.client.get(&settings)?, None);
    set_project(&stage, window(true))?;
    assert_eq!(app.finish_sync(&ticket)?["phase"], "Succeeded");
    Ok(())
}

#[test]
fn an_app_can_do_only_what_its_service_account_can() -> Result<()> {
    let mut stage = Stage::stopped("posing", &[])?;
    let account = json!({"server": "*", "namespace": stage.name, "defaultServiceAccount": "deployer"});
    set_project(&stage, json!({"destinationServiceAccounts": [account]}))?;
    stage.controller.configure(json!({"application.sync.impersonation.enabled": "true"}))?;
    stage.controller.start()?;
    let (settings, theirs) =
        (stage.config_map("settings", "1"), stage.client.create(&stage.config_map("theirs", "1"))?);
    let app = stage.app(
        &[&settings, &stage.config_map("theirs", "1")],
        in_team(json!({"spec": {"syncPolicy": {"automated": {}, "retry": {"limit": 0}}}})),
    )?;
    condition(&app, "SyncError", &["system:serviceaccount:posing:deployer"])?;
    assert!(stage.client.get(&settings)?.is_none() && stage.entries()?.is_empty() && stage.client.is_intact(&theirs)?);

    // An automated retry would replace the record of a sync before the test has read it.
    stage.client.patch(app.address(), json!({"spec": {"syncPolicy": null}}))?;
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "create", "update", "patch"]});
    stage.client.create(&objects::object(RBAC, "Role", stage.name, "deployer", json!({"rules": [rule]})))?;
    let binding = json!({
        "subjects": [{"kind": "ServiceAccount", "name": "deployer", "namespace": stage.name}],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "deployer"},
    });
    stage.client.create(&objects::object(RBAC, "RoleBinding", stage.name, "deployer", binding))?;
    until("the role is in force", || Ok(app.try_sync(json!({}))?["phase"] == "Succeeded"))?;
    stage.repo.git(&["rm", "-q", "settings.yaml"])?;
    app.push([("notes.txt", "")])?;
    let state = app.try_sync(json!({"prune": true}))?;
    assert!(text(&state["message"]).contains("cannot delete") && stage.client.get(&settings)?.is_some(), "{state}");
    Ok(())
}

#[test]
fn an_app_in_another_namespace_needs_the_setting_and_the_project() -> Result<()> {
    let stage = Stage::new("tenant")?;
    set_project(&stage, json!({}))?;
    let settings = stage.config_map("settings", "1");
    stage.repo.commit([("all.yaml", &settings)])?;
    let spec = json!({"spec": {
        "source": {"repoURL": stage.repo.url()}, "destination": {"name": "in-cluster", "namespace": stage.name},
    }});
    let app = objects::object(
        "argoproj.io/v1alpha1",
        "Application",
        stage.name,
        "shop",
        in_team(merged(App::automated(), spec)),
    );
    stage.client.create(&app)?;
    let parameters = json!({"application.namespaces": "ten*"});
    stage.client.create(&objects::config_map(stage.controller.namespace(), "argocd-cmd-params-cm", parameters))?;
    until("the app is refused", || Ok(stage.client.live(&app)?["status"].to_string().contains("sourceNamespaces")))?;
    set_project(&stage, json!({"sourceNamespaces": [stage.name]}))?;
    let id = stage.client.live(&settings)?["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"].clone();
    assert_eq!(id, "tenant_shop:/ConfigMap:tenant/settings");
    until("the app is Synced", || Ok(stage.client.live(&app)?["status"]["sync"]["status"] == "Synced"))?;
    assert_eq!(stage.client.live(&app)?["status"]["controllerNamespace"], stage.controller.namespace());
    Ok(())
}

#[test]
fn a_forbidden_hook_or_an_unsigned_commit_stops_the_sync_before_its_first_write() -> Result<()> {
    let stage = Stage::new("vetted")?;
    set_project(&stage, json!({"namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}]}))?;
    let settings = stage.config_map("settings", "1");
    let hook = annotated(objects::secret(stage.name, "after", json!({})), "hook", "PostSync");
    let app = stage.app(&[&settings, &hook], in_team(json!({})))?;
    let state = app.try_sync(json!({}))?;
    assert!(state["phase"] == "Failed" && text(&state["message"]).contains("after"), "{state}");

    set_project(&stage, json!({"signatureKeys": [{"keyID": "0123456789ABCDEF"}]}))?;
    condition(&app, "ComparisonError", &["signature"])?;
    assert_eq!((&app.try_sync(json!({}))?["phase"], stage.client.get(&settings)?), (&json!("Error"), None));
    Ok(())
}
