//! Hooks, on a cluster where a Pod runs until the test ends it.

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, until};

use crate::stage::{Stage, annotated, cascading, condition, policy, waiting};

const FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";

fn pod_spec() -> Value {
    json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/task:1"}]})
}

fn pod(stage: &Stage, name: &str, phase: &str) -> Value {
    annotated(objects::object("v1", "Pod", stage.name, name, json!({"spec": pod_spec()})), "hook", phase)
}

fn with_policy(hook: Value, policy: &str) -> Value {
    annotated(hook, "hook-delete-policy", policy)
}

fn end(stage: &Stage, pod: &Value, phase: &str) -> Result<Value> {
    stage.client.patch_status(&stage.client.live(pod)?, json!({"phase": phase}))
}

fn unpinned(stage: &Stage, hook: &Value) -> Result<()> {
    until("the finalizer goes", || Ok(stage.client.live(hook)?["metadata"]["finalizers"].is_null()))
}

/// `PreSync migrate Succeeded`, for each hook.
fn results(state: &Value) -> Vec<String> {
    let hooks = items(&state["syncResult"]["resources"]).iter().filter(|row| row["hookType"].is_string());
    hooks.map(|row| ["hookType", "name", "hookPhase"].map(|field| text(&row[field])).join(" ")).collect()
}

fn terminate(stage: &Stage, app: &App) -> Result<()> {
    stage.client.patch(app.address(), json!({"status": {"operationState": {"phase": "Terminating"}}})).map(drop)
}

#[test]
fn a_charts_hooks_run_around_the_objects_in_a_namespace_made_for_them() -> Result<()> {
    let stage = Stage::new("charted")?;
    let helm =
        |hook, weight| json!({"metadata": {"annotations": {"helm.sh/hook": hook, "helm.sh/hook-weight": weight}}});
    let object = |kind, name, fields| objects::object("v1", kind, "charted-new", name, fields);
    let account = object("ServiceAccount", "runner", helm("pre-install,pre-upgrade", "-5"));
    let spec = merged(pod_spec(), json!({"serviceAccountName": "runner"}));
    let migrate = object("Pod", "migrate", merged(helm("pre-upgrade", "0"), json!({"spec": spec})));
    let (test, settings) = (object("ConfigMap", "test", helm("test", "0")), object("ConfigMap", "settings", json!({})));
    let mut report = object("ConfigMap", "", helm("post-install", "0"));
    report["metadata"]["generateName"] = "report-".into();
    stage.repo.commit([("report.yaml", &report)])?;
    let spec =
        json!({"destination": {"namespace": "charted-new"}, "syncPolicy": {"syncOptions": ["CreateNamespace=true"]}});
    let app = stage.app(&[&account, &migrate, &test, &settings], json!({"spec": spec}))?;
    assert_eq!(results(&app.sync(json!({"dryRun": true}))?).len(), 3);
    assert_eq!(stage.client.get(&objects::namespace("charted-new"))?, None);

    let ticket = app.start_sync(json!({"prune": true}))?;
    let state = &waiting(&app, "completion of hook Pod charted-new/migrate")?["status"]["operationState"];
    assert_eq!(results(state), ["PreSync runner Succeeded", "PreSync migrate Running"]);
    assert_eq!(stage.client.get(&settings)?, None);
    let live = end(&stage, &migrate, "Succeeded")?;
    assert_eq!(live["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"], "charted:/Pod:charted-new/migrate");
    let state = app.finish_sync(&ticket)?;
    let started: jiff::Timestamp = text(&state["startedAt"]).parse()?;
    let generated = format!("PostSync report-{}-postsync-{} Succeeded", &stage.repo.head()?[..7], started.as_second());
    assert_eq!(results(&state), ["PreSync runner Succeeded", "PreSync migrate Succeeded", &generated]);
    assert_eq!(stage.client.get(&test)?, None);
    unpinned(&stage, &migrate)?;

    let tree = stage.controller.command(&["tree", "charted", "--namespace", stage.controller.namespace()])?;
    assert!(String::from_utf8(tree.stdout)?.contains("migrate"));
    app.push([("migrate.yaml", wharf_testbed::Content::Removed)])?;
    app.sync(json!({"prune": true}))?;
    assert!(stage.client.get(&migrate)?.is_some(), "a hook is never pruned");
    app.synced().map(drop)
}

#[test]
fn a_job_that_removes_itself_while_the_controller_is_down_is_not_run_again() -> Result<()> {
    let mut stage = Stage::new("fleeting")?;
    let spec = json!({"ttlSecondsAfterFinished": 0, "template": {"spec": pod_spec()}});
    let job =
        annotated(objects::object("batch/v1", "Job", stage.name, "migrate", json!({"spec": spec})), "hook", "PreSync");
    let settings = stage.config_map("settings", "1");
    let app = stage.app(&[&job, &settings], App::automated())?;
    let pod = until("the Job has a Pod", || Ok(stage.client.list("v1", "Pod", stage.name)?.pop()))?;
    stage.controller.crash();
    assert!(app.read()?["operation"].is_object(), "the sync is on record");
    end(&stage, &pod, "Succeeded")?;
    until("the Job is deleted", || Ok(stage.client.live(&job)?["metadata"]["deletionTimestamp"].is_string()))?;
    stage.controller.start()?;
    let ended = app.until("the sync ends", |app| app["status"]["operationState"]["phase"] == "Succeeded")?;
    assert_eq!(results(&ended["status"]["operationState"]), ["PreSync migrate Succeeded"]);
    stage.client.live(&settings)?;
    stage.client.gone(&job)
}

#[test]
fn a_deleted_hook_fails_its_attempt_and_the_retry_runs_it_again() -> Result<()> {
    let stage = Stage::new("retrying")?;
    let (migrate, alarm) =
        (pod(&stage, "migrate", "Sync"), annotated(stage.config_map("alarm", "1"), "hook", "SyncFail"));
    let retry = json!({"automated": {}, "retry": {"limit": 1, "backoff": {"duration": "1s"}}});
    let app = stage.app(&[&migrate, &alarm, &stage.config_map("settings", "1")], policy(retry))?;
    let first = stage.client.live(&migrate)?;
    stage.client.delete(&migrate)?;
    stage.client.live(&alarm)?;
    until("it runs again", || Ok(stage.client.live(&migrate)?["metadata"]["uid"] != first["metadata"]["uid"]))?;
    end(&stage, &migrate, "Failed")?;
    let ended = app.until("the sync fails", |app| app["status"]["operationState"]["phase"] == "Failed")?;
    let state = &ended["status"]["operationState"];
    assert_eq!(results(state), ["Sync migrate Failed", "SyncFail alarm Succeeded"]);
    assert!(text(&state["message"]).contains("migrate.yaml: Pod retrying/migrate: the Sync hook failed"), "{state}");
    Ok(())
}

#[test]
fn no_finalizer_outlives_a_termination_a_pause_a_handback_or_the_app() -> Result<()> {
    let stage = Stage::new("unpinning")?;
    let migrate = pod(&stage, "migrate", "PreSync");
    let app = stage.app(&[&migrate], json!({}))?;
    let start = || {
        let ticket = app.start_sync(json!({}))?;
        waiting(&app, "completion of hook")?;
        assert_eq!(stage.client.live(&migrate)?["metadata"]["finalizers"], json!([FINALIZER]));
        anyhow::Ok(ticket)
    };
    let ticket = start()?;
    terminate(&stage, &app)?;
    assert_eq!(results(&app.finish_sync(&ticket)?), ["PreSync migrate Failed"]);
    stage.client.gone(&migrate)?;

    let wharf = |verb| stage.controller.command(&[verb, stage.name, "--namespace", stage.controller.namespace()]);
    let ticket = start()?;
    assert!(wharf("pause")?.status.success());
    waiting(&app, "resumed")?;
    end(&stage, &migrate, "Succeeded")?;
    unpinned(&stage, &migrate)?;
    assert!(wharf("resume")?.status.success());
    assert_eq!(app.finish_sync(&ticket)?["phase"], "Succeeded");

    start()?;
    let running = stage.client.live(&migrate)?;
    let give_to = |whom: Value| json!({"metadata": {"annotations": {"wharfinger.dev/controller": whom}}});
    stage.client.patch(app.address(), give_to("argocd".into()))?;
    unpinned(&stage, &migrate)?;
    until("the ledger is released", || Ok(stage.ledgers()?.is_empty()))?;
    // With the ledger gone, the status says how far the sync has come.
    stage.client.patch(app.address(), give_to(Value::Null))?;
    until("the ledger is back", || Ok(!stage.ledgers()?.is_empty()))?;
    assert_eq!(end(&stage, &migrate, "Succeeded")?["metadata"]["uid"], running["metadata"]["uid"]);

    start()?;
    stage.client.delete(app.address())?;
    unpinned(&stage, &migrate)
}

#[test]
fn only_a_commit_that_changes_a_running_hook_replaces_its_sync() -> Result<()> {
    let stage = Stage::new("overtaking")?;
    let (migrate, settings) = (pod(&stage, "migrate", "PreSync"), stage.config_map("settings", "1"));
    let app = stage.app(&[&migrate, &settings], App::automated())?;
    let first = stage.client.live(&migrate)?;
    app.push([("settings.yaml", &stage.config_map("settings", "2"))])?;
    app.refresh()?;
    stage.spares(&first)?;
    app.push([("migrate.yaml", &merged(migrate.clone(), json!({"metadata": {"labels": {"fixed": "yes"}}})))])?;
    until("the new hook runs", || Ok(stage.client.live(&migrate)?["metadata"]["labels"]["fixed"] == "yes"))?;
    end(&stage, &migrate, "Succeeded")?;
    assert_eq!(stage.value_of(&settings)?, "2");
    Ok(())
}

#[test]
fn heals_partial_syncs_and_rollbacks_run_no_hooks() -> Result<()> {
    let stage = Stage::new("hookless")?;
    let (hook, settings) =
        (annotated(stage.config_map("hook", "1"), "hook", "PreSync"), stage.config_map("settings", "1"));
    let app = stage.app(&[&hook, &settings], App::automated())?;
    let past = app.synced()?["status"]["history"][0].clone();
    stage.client.delete(&hook)?;
    stage.client.patch(&settings, json!({"data": {"key": "drifted"}}))?;
    until("the drift is healed", || Ok(stage.value_of(&settings)? == "1"))?;
    stage.client.patch(app.address(), policy(Value::Null))?;
    app.push([("settings.yaml", &stage.config_map("settings", "2"))])?;
    app.sync(json!({"resources": [{"kind": "ConfigMap", "name": "settings"}]}))?;
    assert_eq!(stage.value_of(&settings)?, "2");
    app.sync(json!({"revision": past["revision"], "source": past["source"], "syncStrategy": {"apply": {}}}))?;
    assert_eq!((stage.value_of(&settings)?.as_str(), stage.client.get(&hook)?), ("1", None));
    assert_eq!(app.read()?["status"]["history"][1]["revision"], past["revision"]);
    Ok(())
}

#[test]
fn leftovers_are_replaced_unless_that_would_destroy_something() -> Result<()> {
    let stage = Stage::new("inheriting")?;
    let hook = |object| annotated(object, "hook", "PreSync");
    let (space, claim) = (hook(objects::namespace(stage.name)), hook(objects::claim(stage.name, "data")));
    let old = hook(stage.config_map("old", "1"));
    let left = merged(old.clone(), json!({"metadata": {"finalizers": [FINALIZER]}}));
    let left = stage.client.create_as("argocd-controller", &left)?;
    let secret = hook(objects::secret(stage.name, "password", json!({"user": "a"})));
    let filled = stage.client.create_as("helm", &merged(secret.clone(), json!({"stringData": {"password": "b"}})))?;
    let data = stage.client.create_as("helm", &claim)?;
    let app = stage.app(&[&space, &old, &with_policy(secret, "BeforeHookCreation,HookSucceeded")], json!({}))?;
    let state = app.sync(json!({}))?;
    assert!(state.to_string().contains("applied in place: it would take along PersistentVolumeClaim"), "{state}");
    assert!(stage.client.is_intact(&filled)? && stage.client.is_intact(&data)? && !stage.client.is_intact(&left)?);
    unpinned(&stage, &space)
}

#[test]
fn a_hook_may_clear_the_way_for_a_change_that_is_refused() -> Result<()> {
    let stage = Stage::new("clearing")?;
    let frozen = |value| merged(stage.config_map("frozen", value), json!({"immutable": true}));
    let app = stage.app(&[&frozen("1")], json!({}))?;
    app.sync(json!({}))?;
    let clear = pod(&stage, "clear", "PreSync");
    app.push([("frozen.yaml", &frozen("2")), ("clear.yaml", &clear)])?;
    let ticket = app.start_sync(json!({}))?;
    stage.client.live(&clear)?;
    stage.client.delete(&frozen("1"))?;
    end(&stage, &clear, "Succeeded")?;
    assert_eq!(app.finish_sync(&ticket)?["phase"], "Succeeded");
    assert_eq!(stage.value_of(&frozen("2"))?, "2");
    Ok(())
}

#[test]
fn delete_hooks_run_before_and_after_the_cascade_which_takes_the_leftovers() -> Result<()> {
    let stage = Stage::new("parting")?;
    let (before, after) =
        (pod(&stage, "before", "PreDelete"), with_policy(pod(&stage, "after", "PostDelete"), "HookSucceeded"));
    let (leftover, settings) =
        (annotated(stage.config_map("left", "1"), "hook", "PreSync"), stage.config_map("settings", "1"));
    let app = stage.app(&[&before, &after, &leftover, &settings], cascading())?;
    let finalizers = app.synced()?["metadata"]["finalizers"].clone();
    assert_eq!(items(&finalizers).len(), 5, "{finalizers}");
    assert_eq!(stage.client.get(&before)?, None);

    stage.client.delete(app.address())?;
    let failed = end(&stage, &before, "Failed")?;
    condition(&app, "DeletionError", &["before", "pre-delete-finalizer.argocd.argoproj.io"])?;
    until("it runs again", || Ok(stage.client.live(&before)?["metadata"]["uid"] != failed["metadata"]["uid"]))?;
    assert!(stage.client.get(&settings)?.is_some());
    end(&stage, &before, "Succeeded")?;
    stage.client.live(&after)?;
    assert_eq!(stage.client.get(&settings)?, None);
    end(&stage, &after, "Succeeded")?;
    [app.address(), &before, &after, &leftover].into_iter().try_for_each(|object| stage.client.gone(object))
}
