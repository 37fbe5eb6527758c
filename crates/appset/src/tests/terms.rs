use jiff::Timestamp;

use super::*;
use crate::status::Report;

fn terms_under(spec: Value, data: Value) -> Result<Terms, String> {
    Terms::of(&set_of(spec), &settings(data), &rules())
}

#[test]
fn the_controllers_policy_wins_unless_it_allows_otherwise() {
    let policy = |data| {
        let terms = terms_under(json!({"syncPolicy": {"applicationsSync": "create-delete"}}), data).unwrap();
        (terms.policy.name, terms.notes.len())
    };
    assert_eq!(policy(json!({})), ("create-delete", 0));
    assert_eq!(policy(json!({"policy": "create-only"})), ("create-only", 1));
    assert_eq!(policy(json!({"policy": "create-only", "enable.policy.override": "true"})), ("create-delete", 0));
    assert_eq!(policy(json!({"enable.policy.override": "false"})), ("sync", 1));
}

#[test]
fn what_may_be_a_misspelt_protection_stops_the_set() {
    let step = |step| json!({"strategy": {"type": "RollingSync", "rollingSync": {"steps": [step]}}});
    for (spec, data, words) in [
        (json!({"syncPolicy": {"preserveResourceOnDeletion": true}}), json!({}), "unknown field"),
        (json!({"syncPolicy": {"applicationsSync": "create_only"}}), json!({}), "applicationsSync must be"),
        (json!({}), json!({"policy": "createonly"}), "applicationsetcontroller.policy in"),
        (json!({}), json!({"enable.tokenref.strict.mode": "yes"}), "true or false"),
        (json!({"strategy": {"type": "Rolling"}}), json!({}), "strategy.type"),
        (step(json!({"maxUpdate": "ten"})), json!({"enable.progressive.syncs": "true"}), "step 1: maxUpdate"),
    ] {
        assert!(terms_under(spec, data).unwrap_err().contains(words), "{words}");
    }
    let mut tenant = set_of(json!({}));
    tenant.object.set(&["metadata", "namespace"], "tenant");
    let refusal = |data| Terms::of(&tenant, &settings(data), &rules()).unwrap_err();
    assert!(refusal(json!({})).contains("applicationsetcontroller.namespaces"));
    assert!(refusal(json!({"namespaces": "ten*"})).contains("to application.namespaces"));
}

#[test]
fn what_has_no_effect_is_told() {
    let notes = |spec| terms_under(spec, json!({})).unwrap().notes.join("; ");
    let blank = json!({"list": {"template": {"metadata": {}, "spec": {"project": "", "destination": {}}}}});
    assert_eq!(notes(json!({"generators": [{"matrix": {"generators": [blank]}}]})), "");
    assert!(
        notes(json!({"strategy": {"type": "RollingSync", "rollingSync": {"steps": [{}]}}})).contains("progressive")
    );
    let metadata = json!({"name": "a", "namespace": "other", "generateName": "b"});
    let told = notes(json!({"template": {"metadata": metadata}}));
    assert_eq!(told, "template.metadata.generateName has no effect; template.metadata.namespace has no effect");
}

#[test]
fn a_token_is_never_empty_and_in_strict_mode_is_labelled() {
    let (plain, strict) = (settings(json!({})), settings(json!({"enable.tokenref.strict.mode": "true"})));
    let (any, labelled) = (json!({}), json!({SECRET_TYPE: "scm-creds"}));
    let token =
        |labels: &Value, key, settings| credentials::token(&secret(labels.clone(), json!({"k": "t\n"})), key, settings);
    assert_eq!([token(&any, "k", &plain), token(&labelled, "k", &strict)], [Ok("t".into()), Ok("t".into())]);
    assert!(token(&any, "k", &strict).is_err() && token(&any, "other", &plain).is_err());
    let data = json!({"githubAppID": "1", "githubAppPrivateKey": "llama", "project": "other"});
    let scoped = credentials::github_app(&secret(json!({SECRET_TYPE: "repo-creds"}), data), &set_of(json!({})));
    assert!(scoped.err().unwrap().contains("another project"));
}

#[test]
fn a_name_that_is_bad_or_comes_twice_is_not_written_and_not_forgotten() {
    let set = set_of(json!({"generators": [list(["a", "b", "a", "C", "a"].map(|name| json!({"name": name})).into())]}));
    let mut apps = World::default().apps(&set).unwrap();
    apps.push(apps[1].clone());
    apps[5].set(&["metadata", "name"], "d");
    apps[5].set(&["spec", "project"], "absent");
    let wanted = Wanted::of(apps, &terms(&set), &rules());
    assert!(wanted.apps.keys().eq(["b"]) && wanted.faults.keys().eq(["C", "a", "d"]) && wanted.names("a"));
}

#[test]
fn what_a_patch_sets_to_no_effect_is_reported_once() {
    let notes = |patch: &str| {
        let elements = list(json!([{"name": "a"}, {"name": "b"}]));
        let set = set_of(json!({"generators": [elements], "templatePatch": patch}));
        match generate(&set, &settings(json!({})), &Answers::new()) {
            Ok(Generation::Apps { notes, .. }) => notes,
            _ => panic!("{patch} gives no apps"),
        }
    };
    assert_eq!(
        notes("syncPolicy: {automated: {}}\nmetadata: {namespace: other}\nspec: {project: other}"),
        ["metadata.namespace", "spec.project", "syncPolicy"].map(|it| format!("{it} in templatePatch has no effect"))
    );
    assert!(notes("kind: Application\nmetadata: {labels: {a: b}}\nspec: {project: default}").is_empty());
}

#[test]
fn a_set_owns_only_what_it_controls_by_uid_in_its_namespace() {
    let set = set_of(json!({}));
    let app = Wanted::owned(&json!({"metadata": {"namespace": "cd"}}).into(), &set);
    let owns = |pointer: &str, value: Value| {
        let mut app = app.clone();
        *app.json_mut().pointer_mut(pointer).unwrap() = value;
        set.owns(&wharf_argo::Application::new(app))
    };
    assert!(owns("/metadata/ownerReferences/0/name", json!("fleet")));
    assert!(!owns("/metadata/ownerReferences/0/uid", json!("set-0")) && !owns("/metadata/namespace", json!("x")));
    assert!(!owns("/metadata/ownerReferences/0/controller", json!(false)));
}

#[test]
fn a_status_is_written_once_and_a_failure_keeps_the_rollout() {
    let (mut set, settings) = (set_of(json!({})), settings(json!({"status.max.resources.count": "1"})));
    let members = ["a", "b"].map(|name| Member::of(&json!({"metadata": {"name": name}}).into()));
    let report = Report { members: &members.each_ref(), ..Report::default() };
    let status = status::patch(&set, &report, &settings, Timestamp::UNIX_EPOCH).unwrap()["status"].clone();
    assert_eq!((&status["resourcesCount"], items(&status["resources"]).len()), (&json!(2), 1));
    set.object.set(&["status"], status);
    assert_eq!((status::patch(&set, &report, &settings, Timestamp::MAX), set.error()), (None, None));

    set.object.set(&["status", "applicationStatus"], json!([{"application": "a"}]));
    let failed = Report { failures: &[Reason::Generator.saying("down")], ..report };
    let status = status::patch(&set, &failed, &settings, Timestamp::UNIX_EPOCH).unwrap()["status"].clone();
    assert!(status["health"]["status"] == "Degraded" && status.get("applicationStatus").is_none());
    assert!(items(&status["conditions"]).iter().map(|it| &it["status"]).eq(["True", "False", "False"]));
}

#[test]
fn what_only_argo_cds_deployment_says_stops_a_set_until_it_is_a_setting() {
    let objection = |args: &str, env: Value, data: Value, provider: Value| {
        let container = json!({"args": ["/usr/local/bin/argocd-applicationset-controller", args], "env": env});
        let deployment = json!({"spec": {"replicas": 0, "template": {"spec": {"containers": [container]}}}}).into();
        assert!(!rival::runs_in(&deployment));
        let set = set_of(json!({"generators": [{"matrix": {"generators": [{"scmProvider": {"github": provider}}]}}]}));
        rival::Overrides::of(&deployment).unwrap().objection(&set, &settings(data)).unwrap_or_default()
    };
    let policy = json!([{"name": "ARGOCD_APPLICATIONSET_CONTROLLER_POLICY", "value": "create-only"}]);
    for (args, env, key, value) in [
        ("--policy create-update --debug", policy.clone(), "policy", "create-update"),
        ("--dry-run=false", policy, "policy", "create-only"),
        ("--enable-progressive-syncs --loglevel info", json!([]), "enable.progressive.syncs", "true"),
        ("--preserved-labels=a --preserved-labels b", json!([]), "global.preserved.labels", "a,b"),
    ] {
        assert!(objection(args, env.clone(), json!({}), json!({})).contains(&format!("{key}: {value:?} in")), "{args}");
        assert_eq!(objection(args, env, json!({key: value}), json!({})), "");
    }
    let token = json!([{"name": "GITHUB_TOKEN", "value": "llama"}]);
    let told = objection("", token.clone(), json!({}), json!({"organization": "a"}));
    assert!(told.contains("give the github generator a tokenRef") && !told.contains("llama"));
    assert_eq!(objection("", token, json!({}), json!({"appSecretName": "app"})), "");
}

#[test]
fn only_a_free_app_that_deploys_the_same_to_the_same_place_is_adopted() {
    let set = set_of(json!({"generators": [list(json!([{"name": "a"}]))]}));
    let app = World::default().apps(&set).unwrap().remove(0);
    let adopts = |path: &str, value: Value| {
        let mut other = app.clone();
        other.set(&path.split('.').collect::<Vec<_>>(), value);
        Wanted::may_adopt(&app, &other, &rules())
    };
    assert!(adopts("spec.source.targetRevision", json!("v1")));
    assert!(adopts("spec.destination", json!({"name": "in-cluster"})));
    for (path, value) in [
        ("spec.project", json!("other")),
        ("spec.source.path", json!("other")),
        ("spec.source.repoURL", json!("https://example.com/other.git")),
        ("spec.destination.namespace", json!("other")),
        ("spec.destination.server", json!("https://other")),
        ("metadata.deletionTimestamp", json!("2000-01-01T00:00:00Z")),
        ("metadata.ownerReferences", json!([set.owner_reference()])),
    ] {
        assert!(!adopts(path, value), "{path}");
    }
}
