//! Webhooks and policies that change or refuse what we write.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, config_map, items, merged, secret, text};
use wharf_testbed::{Admission, Webhook, until};

use crate::support::{Case, containers, web};

/// Under a webhook that patches Deployments, a create, a change and a removal each arrive and come to rest.
fn converge(name: &str, patch: impl Fn(&Value) -> Vec<Value> + Send + Sync + 'static) -> Result<Value> {
    let case = Case::new(name, json!({}))?;
    let _webhook = Webhook::start(case.client, name, move |object| {
        Admission::Patch(if object["kind"] == "Deployment" { patch(object) } else { Vec::new() })
    })?;
    for seconds in [json!(1), json!(2), Value::Null] {
        let declared = merged(web(name, json!({})), json!({"spec": {"minReadySeconds": seconds}}));
        case.deploy(&[&declared])?;
        assert_eq!(case.live(&declared)?["spec"]["minReadySeconds"], seconds);
    }
    case.live(&web(name, json!({})))
}

#[test]
fn a_webhook_may_override_a_declared_field() -> Result<()> {
    let step = json!({"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror/app:1"});
    assert_eq!(containers(&converge("overrides", move |_| vec![step.clone()])?)[0]["image"], "mirror/app:1");
    Ok(())
}

#[test]
fn a_webhook_may_inject_a_sidecar() -> Result<()> {
    let live = converge("injects", |object| {
        let step =
            json!({"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "proxy", "image": "p"}});
        if items(containers(object)).iter().any(|it| it["name"] == "proxy") { Vec::new() } else { vec![step] }
    })?;
    assert_eq!(items(containers(&live)).iter().map(|it| &it["name"]).collect::<Vec<_>>(), ["proxy", "main"]);
    Ok(())
}

#[test]
fn a_webhook_may_stamp_each_write() -> Result<()> {
    let count = AtomicUsize::new(0);
    let live = converge("stamps", move |_| {
        let stamp = count.fetch_add(1, Ordering::Relaxed).to_string();
        vec![json!({"op": "add", "path": "/metadata/labels", "value": {"stamp": stamp}})]
    })?;
    assert!(live["metadata"]["labels"]["stamp"].is_string());
    Ok(())
}

#[test]
fn a_webhooks_refusal_is_reported_whatever_status_it_picks() -> Result<()> {
    let case = Case::new("denies", json!({}))?;
    let _webhook =
        Webhook::start(case.client, case.ns(), |object| match text(&object["data"]["code"]).parse::<u16>() {
            Ok(code) => Admission::Deny(json!({"code": code, "message": "not on a Friday"})),
            Err(_) => Admission::Patch(Vec::new()),
        })?;
    let settings = |code: &str| config_map(case.ns(), "settings", json!({"code": code}));
    case.deploy(&[&settings("none")])?;
    for code in ["401", "404", "409", "503"] {
        let reason = case.refused(&[&settings(code)])?;
        assert!(reason.contains("not on a Friday"), "{code}: {reason}");
    }
    Ok(())
}

/// Neither the app's status, nor an Event, nor the log has `value`, plain or encoded.
fn is_kept_secret(case: &Case, value: &str) -> Result<()> {
    let events = Value::from(case.client.list("v1", "Event", "")?);
    let shown = format!("{}\n{events}\n{}", case.app.read()?, case.controller.log());
    for form in [value.to_owned(), BASE64_STANDARD.encode(value)] {
        assert!(!shown.to_lowercase().contains(&form.to_lowercase()), "{form} is shown\n{}", case.app.diagnosis());
    }
    Ok(())
}

#[test]
fn a_secret_that_a_webhook_quotes_is_not_shown() -> Result<()> {
    let case = Case::new("webhook-quotes", json!({}))?;
    let _webhook = Webhook::start(case.client, case.ns(), |object| {
        let quote = object["data"].to_string();
        let details = json!({"name": "login", "causes": [{"reason": quote, "field": quote, "message": quote}]});
        match text(&object["metadata"]["labels"]["code"]).parse::<u16>() {
            Ok(code) => Admission::Deny(json!({"code": code, "message": quote, "details": details})),
            Err(_) => Admission::Patch(Vec::new()),
        }
    })?;
    for code in ["400", "409", "422", "500"] {
        let login = secret(case.ns(), "login", json!({"password": "vicuna-pass-1"}));
        let reason = case.refused(&[&merged(login, json!({"metadata": {"labels": {"code": code}}}))])?;
        assert!(reason.contains("judge.example.com"), "{code}: {reason}");
        is_kept_secret(&case, "vicuna-pass-1")?;
    }
    Ok(())
}

#[test]
fn a_secret_that_the_server_quotes_is_not_shown() -> Result<()> {
    let case = Case::new("server-quotes", json!({}))?;
    let login = secret(case.ns(), "login", json!({"password": "guanaco-pass-2"}));
    case.refused(&[&merged(login.clone(), json!({"immutable": "guanaco-pass-2"}))])?;
    is_kept_secret(&case, "guanaco-pass-2")?;

    let policy =
        |kind, spec| objects::object("admissionregistration.k8s.io/v1", kind, "", case.ns(), json!({"spec": spec}));
    let constraints = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": case.ns()}},
        "resourceRules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]}],
    });
    let check = json!({"expression": "false", "reason": "Forbidden", "messageExpression": "'is forbidden: User ' + object.data.password"});
    case.client.create(&policy(
        "ValidatingAdmissionPolicy",
        json!({"matchConstraints": constraints, "validations": [check]}),
    ))?;
    let binding = json!({"policyName": case.ns(), "validationActions": ["Deny"]});
    case.client.create(&policy("ValidatingAdmissionPolicyBinding", binding))?;
    let path = format!("/api/v1/namespaces/{}/secrets?dryRun=All", case.ns());
    until("the policy quotes the value", || {
        let reply = case.client.request("POST", &path, Some(("application/json", &login)))?;
        Ok(reply.status == 403 && reply.body.contains(&BASE64_STANDARD.encode("guanaco-pass-2")))
    })?;
    let reason = case.refused(&[&login])?;
    assert!(reason.contains("ValidatingAdmissionPolicy server-quotes"), "{reason}");
    is_kept_secret(&case, "guanaco-pass-2")
}
