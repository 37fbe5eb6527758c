//! Kustomizations and HelmReleases in the commands, the UI and the metrics.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, Browser, Content, GitServer, until};

use crate::stage::*;

fn labelled(object: Value, stage: &Stage, app: &str) -> Value {
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": app, "kustomize.toolkit.fluxcd.io/namespace": stage.name});
    merged(object, json!({"metadata": {"labels": labels}}))
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

/// The status and the page. With a form, it is a POST.
fn visit(stage: &Stage, token: &str, path: &str, form: Option<&str>) -> Result<(u16, String)> {
    let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0).build();
    let (agent, url) = (agent.new_agent(), stage.controller().url() + path);
    let mut answer = match form {
        None => agent.get(url).header("token", token).call()?,
        Some(form) => {
            agent.post(url).header("token", token).content_type("application/x-www-form-urlencoded").send(form)?
        }
    };
    Ok((answer.status().as_u16(), answer.body_mut().read_to_string()?))
}

#[test]
fn the_commands_plan_trace_pause_and_approve_a_kustomization() -> Result<()> {
    let (stage, name) = (Stage::new("seen")?, "seen/kustomization:apps");
    let (settings, moving) = (stage.config_map("settings", "1"), stage.config_map("moving", "1"));
    let (claim, other) = (objects::claim("seen", "data"), stage.config_map("other", "1"));
    let adopted = stage.client.create(&claim)?;
    let files =
        [("apps/a.yaml", &settings), ("apps/b.yaml", &claim), ("apps/c.yaml", &moving), ("more/a.yaml", &other)];
    let first = stage.push(files)?;
    let [apps, more] = ["apps", "more"].map(|name| stage.kustomization(name, json!({})));
    for app in [&apps, &more] {
        stage.applied(&stage.client.create(app)?, &first)?;
    }
    stage.client.create(&labelled(stage.config_map("copy", "1"), &stage, "apps"))?;

    has(&stage.wharf(&["tree", "seen/more"], 2)?, &["nearest name is seen/kustomization:more"]);
    has(&stage.wharf(&["tree", name], 0)?, &["ConfigMap seen/settings  Synced", "seen/copy  [look-alike]"]);
    has(&stage.wharf(&["unmanaged", "-n", "seen"], 0)?, &["has the mark of the app seen/kustomization:apps"]);
    has(&stage.wharf(&["why", "cm/settings", "-n", "seen"], 0)?, &[name, &stage.repo.url(), &first, "prunes it"]);
    has(&stage.wharf(&["plan", name], 0)?, &["nothing to do"]);

    has(&stage.wharf(&["pause", name], 0)?, &["is paused"]);
    let copy = tempfile::tempdir()?;
    for (file, object) in [("apps/a.yaml", &stage.config_map("settings", "local")), ("more/a.yaml", &other)] {
        std::fs::create_dir(copy.path().join(&file[..4]))?;
        std::fs::write(copy.path().join(file), object.to_string())?;
    }
    has(&stage.wharf(&["plan", name, "--local", &copy.path().to_string_lossy()], 1)?, &["local", "1 to prune"]);

    // The source stays at the first commit, so only the plan can know that an object moves to a sibling.
    let changed = stage.config_map("settings", "2");
    let second = stage.repo.commit([
        ("apps/a.yaml", Content::from(&changed)),
        ("apps/b.yaml", Content::Removed),
        ("apps/c.yaml", Content::Removed),
        ("more/c.yaml", Content::from(&moving)),
    ])?;
    let plan = stage.wharf(&["plan", name, "--revision", &second], 1)?;
    has(&plan, &["1 to update", "2 held", "kustomization:more declares it"]);
    stage.reconcile(&stage.git_repository())?;
    stage.says(&apps, "Synced", &["seen_settings"])?;
    assert_eq!(stage.client.live(&settings)?["data"]["key"], "1");

    stage.wharf(&["resume", name], 0)?;
    stage.applied(&apps, &format!("main@sha1:{second}"))?;
    stage.says(&apps, "DeletionHeldWarning", &["PersistentVolumeClaim", "wharf approve seen/kustomization:apps"])?;
    let held = r#"wharfinger_app_held_prunes{namespace="seen",name="kustomization:apps",project="Flux""#;
    let page =
        until("the hold is counted", || Ok(Some(stage.controller().text("/metrics")?).filter(|it| it.contains(held))))?;
    let ready =
        r#"gotk_reconcile_condition{kind="GitRepository",name="main",namespace="seen",type="Ready",status="True"} 1"#;
    has(&page, &[ready, r#"gotk_reconcile_duration_seconds_count{kind="Kustomization",name="apps",namespace="seen"}"#]);
    has(&page, &[r#"wharfinger_app_look_alikes{namespace="seen",name="kustomization:apps",project="Flux"} 1"#]);
    assert!(!page.lines().any(|line| line.starts_with("argocd_app_info") && line.contains("Flux")));
    stage.client.live(&moving)?;
    until("the object has moved", || {
        Ok(!text(&condition(&stage.client.live(&apps)?, "Synced")["message"]).contains("moving"))
    })?;
    has(&stage.wharf(&["approve", name], 0)?, &["Approved"]);
    until("the claim is deleted", || Ok(!stage.client.is_intact(&adopted)?))
}

#[test]
fn under_flux_an_inventory_counts_where_the_object_agrees() -> Result<()> {
    let stage = Stage::alone("theirs", &[])?;
    let remote = json!({"kubeConfig": {"secretRef": {"name": "far"}}});
    let entries = ["applied", "forged"].map(|name| json!({"id": format!("theirs_{name}__ConfigMap"), "v": "v1"}));
    let ready = json!({"type": "Ready", "status": "True", "reason": "Fine", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    for app in [stage.kustomization("apps", json!({})), stage.kustomization("far", remote)] {
        let status = json!({"inventory": {"entries": entries}, "conditions": [ready]});
        stage.client.patch_status_as("gotk-kustomize-controller", &stage.client.create(&app)?, status)?;
    }
    stage.client.apply_as("kustomize-controller", &labelled(stage.config_map("applied", "1"), &stage, "apps"))?;
    stage.client.create(&stage.config_map("forged", "1"))?;

    let why = |name: &str| -> Result<Value> {
        Ok(serde_json::from_str(&stage.wharf(&["why", "cm", name, "-n", "theirs", "-o", "json"], 0)?)?)
    };
    assert_eq!(why("applied")?["prune"], json!({"by": "flux", "app": "theirs/kustomization:apps", "due": false}));
    assert_eq!(why("forged")?["standing"], "unmanaged");
    has(&stage.wharf(&["tree", "theirs/kustomization:far"], 0)?, &["theirs/applied  Unknown", "its kubeConfig"]);
    has(&stage.wharf(&["pause", "theirs/kustomization:apps"], 0)?, &["Flux does not see this pause"]);
    Ok(())
}

#[test]
fn a_visitor_sees_and_asks_only_what_the_policy_and_the_apps_identity_allow() -> Result<()> {
    let stage = Stage::new("guarded")?;
    stage.client.create(&stage.config_map("private", "treasure"))?;
    let first = stage
        .push([("apps/a.yaml", &stage.config_map("a", "1")), ("weak/a.yaml", &stage.config_map("private", "x"))])?;
    let apps = stage.applied(&stage.client.create(&stage.kustomization("apps", json!({})))?, &first)?;
    stage.client.create(&stage.kustomization("weak", json!({"serviceAccountName": "default"})))?;
    let policy = "p, ann, applications, get, Flux/guarded/kustomization:weak, allow";
    let (ann, admin) = (stage.controller().account("ann", policy)?, stage.controller().token()?);
    let [strong, weak] = ["apps", "weak"].map(|name| format!("/apps/guarded_kustomization:{name}"));

    let list = until("it is listed", || Ok(Some(visit(&stage, &ann, "/", None)?.1).filter(|it| it.contains(":weak"))))?;
    assert!(!list.contains(":apps"));
    for path in [&strong, "/objects/ConfigMap/guarded/a", "/objects/ConfigMap/guarded/private"] {
        assert_eq!(visit(&stage, &ann, path, None)?.0, 404, "{path}");
    }
    let (_, plan) = visit(&stage, &ann, &format!("{weak}/plan"), None)?;
    assert!(plan.contains("cannot get resource") && !plan.contains("treasure"), "{plan}");
    for deed in ["reconcile", "suspend", "resume", "approve"] {
        assert_eq!(visit(&stage, &ann, &format!("{weak}/{deed}"), Some(""))?.0, 403, "{deed}");
    }
    for deed in ["sync", "refresh", "terminate"] {
        assert_eq!(visit(&stage, &admin, &format!("{strong}/{deed}"), Some("revision=main"))?.0, 404, "{deed}");
    }
    let listed = stage.controller().get(&admin, "/api/v1/applications")?;
    assert!(items(&listed["items"]).iter().all(|app| app["spec"]["project"] != "Flux"));
    assert!(stage.controller().get(&admin, "/api/v1/applications/guarded_kustomization:apps").is_err());
    assert_eq!(stage.client.live(&apps)?["metadata"]["annotations"], apps["metadata"]["annotations"]);

    // An Application that declares one keeps it as its object. A status that a tenant wrote opens nothing.
    let (idle, repo) = (stage.kustomization("idle", json!({"suspend": true})), GitServer::start()?.repo("parent")?);
    repo.commit([("a.yaml", &idle)])?;
    App::create(stage.controller(), "guarded", &repo, json!({}))?.sync(json!({}))?;
    let entries = ["x_guarded__Namespace", "guarded_private__ConfigMap"].map(|id| json!({"id": id, "v": "v1"}));
    stage.client.patch_status(&idle, json!({"inventory": {"entries": entries}}))?;
    let bob = stage.controller().account("bob", "p, bob, applications, get, default/guarded, allow")?;
    let path = "/objects/Kustomization.kustomize.toolkit.fluxcd.io/guarded/idle";
    until("it is shown whole", || Ok(visit(&stage, &bob, path, None)?.1.contains("x_guarded")))?;
    let cat = stage.controller().account("cat", "p, cat, applications, get, Flux/guarded/kustomization:idle, allow")?;
    for object in ["Namespace/x/guarded", "ConfigMap/guarded/private"] {
        let (status, page) = visit(&stage, &cat, &format!("/objects/{object}?app=guarded_kustomization:idle"), None)?;
        assert!(status == 200 && !page.contains("resourceVersion"), "{page}");
    }
    Ok(())
}

#[test]
fn the_ui_suspends_resumes_reconciles_and_approves() -> Result<()> {
    let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };
    let stage = Stage::new("shown")?;
    let claim = stage.client.create(&objects::claim("shown", "data"))?;
    let first = stage
        .push([("apps/a.yaml", &stage.config_map("a", "1")), ("apps/b.yaml", &objects::claim("shown", "data"))])?;
    let apps = stage.applied(&stage.client.create(&stage.kustomization("apps", json!({})))?, &first)?;

    browser.go(&stage.controller().sign_in_link()?)?;
    browser.click("[id='app-shown/kustomization:apps'] .name")?;
    browser.wait_for_text_in(".facts", "GitRepository shown/main")?;
    browser.click("#suspend")?;
    browser.wait_for_text_in("#states", "Suspended")?;
    stage.push([("apps/b.yaml", Content::Removed)])?;
    browser.click("#resume")?;
    browser.click("#reconcile")?;
    stage.until(&apps, "has answered", |live| !text(&live["status"]["lastHandledReconcileAt"]).is_empty())?;
    browser.click("#open-approval")?;
    browser.wait_for_text_in("#waiting", "PersistentVolumeClaim shown/data")?;
    assert!(stage.client.is_intact(&claim)?);
    browser.click("#approve")?;
    until("the claim is deleted", || Ok(!stage.client.is_intact(&claim)?))?;
    browser.click("#tabs a:last-child")?;
    browser.wait_for_text("admin suspended it")?;
    assert_eq!(browser.console_errors()?, Vec::<String>::new());
    Ok(())
}

#[test]
fn a_release_is_a_child_app_with_its_records_and_a_plan_that_masks_its_secrets() -> Result<()> {
    let (stage, name) = (Stage::new("charted")?, "charted/helmrelease:web");
    let template = |name: &str, value: &str| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{key: '{value}'}}}}")
    };
    stage.client.create(&objects::secret("charted", "values", json!({"WORD": "llamas-in-pyjamas"})))?;
    let release = stage.helm_release("web", json!({"values": {"word": "${WORD}"}}));
    stage.push([
        ("apps/web.yaml", release.to_string()),
        ("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}".to_owned()),
        ("web/templates/a.yaml", template("web", "{{ .Values.word }}")),
    ])?;
    let variables = json!({"postBuild": {"substituteFrom": [{"kind": "Secret", "name": "values"}]}});
    stage.client.create(&stage.kustomization("apps", variables))?;
    stage.ready(&release)?;

    let tree = stage.wharf(&["tree", name], 0)?;
    has(
        &tree,
        &["ConfigMap charted/web  Synced", "Secret charted/sh.helm.release.v1.web.v1", "HelmChart charted/charted-web"],
    );
    let parent = stage.wharf(&["tree", "charted/kustomization:apps"], 0)?;
    assert!(parent.contains("HelmRelease charted/web") && !parent.contains("ConfigMap"), "{parent}");
    has(&stage.wharf(&["why", "cm/web", "-n", "charted"], 0)?, &[name, "chart web at 1.0.0"]);
    has(&stage.wharf(&["plan", name], 0)?, &["nothing to do"]);

    let commit = stage.repo.commit([
        ("web/templates/a.yaml", template("web", "{{ .Values.word }}!")),
        ("web/templates/b.yaml", template("new", "{{ .Values.word }}")),
    ])?;
    let plan = stage.wharf(&["plan", name, "--revision", &commit], 1)?;
    has(&plan, &["1 to update", "1 to create", "version is still 1.0.0"]);
    let (status, page) = visit(&stage, &stage.controller().token()?, "/objects/ConfigMap/charted/web", None)?;
    assert!(status == 200 && !(plan + &page).contains("llamas"));

    let copy = tempfile::tempdir()?;
    std::fs::create_dir(copy.path().join("web"))?;
    std::fs::write(copy.path().join("web/Chart.yaml"), "{apiVersion: v2, name: web, version: 2.0.0}")?;
    has(&stage.wharf(&["plan", name, "--local", &copy.path().to_string_lossy()], 1)?, &["1 to prune"]);
    Ok(())
}
