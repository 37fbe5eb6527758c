//! A push, announced to a process that only stands by.

use anyhow::Result;
use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;
use wharf_testbed::objects::{config_map, merged, object};
use wharf_testbed::{App, GitServer, until};

use crate::server::{Server, plane};

#[test]
fn a_signed_push_refreshes_the_apps_that_follow_it() -> Result<()> {
    let (client, git) = (plane()?.client(), GitServer::start()?);
    let first = Server::install("webhook")?;
    first.configure(json!({"timeout.reconciliation": "0s", "webhook.maxPayloadSizeMB": "1"}))?;
    let first = Server::start(first)?;
    let repo = git.repo("shop")?;
    repo.commit([("a.yaml", config_map("", "a", json!({})))])?;
    let app = App::create(&first.0, "pushed", &repo, json!({}))?;
    app.until("it is compared", |app| app["status"]["sync"]["revision"].is_string())?;
    let skipped = json!({"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": "true"}}});
    let skipped = App::create(&first.0, "skipped", &repo, skipped)?;
    let parameters = json!({"application.namespaces": "webhook-tenant"});
    client.create(&config_map("webhook", "argocd-cmd-params-cm", parameters))?;
    client.ensure_namespace("webhook-tenant")?;
    let spec =
        json!({"sourceRepos": ["*"], "sourceNamespaces": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    client.create(&object("argoproj.io/v1alpha1", "AppProject", "webhook", "tenants", json!({"spec": spec})))?;
    let spec = merged(app.read()?["spec"].clone(), json!({"project": "tenants"}));
    let tenant = client.create(&object(
        "argoproj.io/v1alpha1",
        "Application",
        "webhook-tenant",
        "pushed",
        json!({"spec": spec}),
    ))?;
    let tenant_sees = |commit: &str| {
        until("the tenant sees it", || Ok(client.live(&tenant)?["status"]["sync"]["revision"] == commit))
    };
    tenant_sees(&repo.head()?)?;
    let second = Server::new("webhook")?;
    // A replica that takes an app over asks Git, with no push.
    until("they share", || Ok(first.0.log().contains("sharing the apps")))?;
    app.refresh()?;

    let commit = repo.commit([("b.yaml", config_map("", "b", json!({})))])?;
    let body = json!({"ref": "refs/heads/main", "repository": {"html_url": repo.url()}}).to_string();
    let deliver = |secret: &str, body: &str| {
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes())?.chain_update(body).finalize().into_bytes();
        let signature = format!("sha256={}", mac.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        let headers = [("X-GitHub-Event", "push"), ("X-Hub-Signature-256", &signature)];
        anyhow::Ok(second.send("POST", "/api/webhook", &headers, body)?.status)
    };
    let data = |key: &str, value: &str| json!({"data": {key: BASE64_STANDARD.encode(value)}});
    client.patch(&first.secret("argocd-secret"), data("webhook.github.secret", "$hooks:github"))?;
    assert_eq!(deliver("$hooks:github", &body)?, 503);
    let label = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
    client.create(&merged(merged(first.secret("hooks"), label), data("github", "llama")))?;
    until("a wrong signature is refused", || Ok(deliver("wrong", &body)? == 401))?;
    assert_eq!(deliver("llama", "{")?, 400);
    assert_eq!(deliver("llama", &" ".repeat((1 << 20) + 1))?, 413);
    assert_eq!(second.send("POST", "/api/webhook", &[], &body)?.status, 400);
    assert_ne!(app.read()?["status"]["sync"]["revision"], commit);

    assert_eq!(deliver("llama", &body)?, 200);
    app.until("it sees the commit", |app| app["status"]["sync"]["revision"] == commit)?;
    tenant_sees(&commit)?;
    assert!(skipped.read()?["metadata"]["annotations"]["argocd.argoproj.io/refresh"].is_null());
    assert!(!second.0.log().contains("llama"));
    Ok(())
}
