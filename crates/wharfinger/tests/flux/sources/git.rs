use anyhow::Result;
use serde_json::json;
use wharf_testbed::objects::{self, merged, text};
use wharf_testbed::remotes::{Response, SshServer, WebServer, program_or_skip};
use wharf_testbed::until;

use super::revision;
use crate::stage::*;

#[test]
fn the_flux_command_drives_a_git_repository() -> Result<()> {
    let stage = Stage::new("source-git")?;
    let (repo, source) = (&stage.repo, stage.git_repository());
    let first = repo.commit([("a.txt", "1")])?;
    stage.flux(&["create", "source", "git", "main", "--url", &repo.url(), "--branch", "main", "--interval", "1h"])?;
    let live = stage.ready(&source)?;
    assert_eq!(revision(&live), format!("main@sha1:{first}"));
    assert_eq!(live["metadata"]["finalizers"], json!(["finalizers.fluxcd.io"]));
    assert_eq!(stage.reconcile(&source)?["status"]["artifact"], live["status"]["artifact"]);

    stage.flux(&["suspend", "source", "git", "main"])?;
    repo.git(&["tag", "--annotate", "--message=One", "v1.0.0"])?;
    let second = repo.commit([("a.txt", "2")])?;
    assert!(stage.flux(&["resume", "source", "git", "main"])?.contains(&second));

    stage.client.patch(&source, json!({"spec": {"ref": {"semver": "1.x"}, "interval": "1s"}}))?;
    assert_eq!(revision(&stage.ready(&source)?), format!("v1.0.0@sha1:{first}"));
    repo.git(&["tag", "v1.1.0"])?;
    stage.until(&source, "has polled", |live| revision(live) == format!("v1.1.0@sha1:{second}"))?;
    let (mark, before) = (stage.controller().audit_mark()?, repo.traffic());
    until("it has polled again", || Ok((repo.traffic() != before).then_some(())))?;
    assert!(stage.writes_since(mark)?.iter().all(|write| write.resource == "events"));

    stage.client.patch(&source, json!({"spec": {"ref": {"semver": null, "branch": null}}}))?;
    assert!(stage.failed(&source, "GitOperationFailed")?.contains(r#"no branch "master""#));
    assert!(revision(&stage.says(&source, "FetchFailed", &[])?).starts_with("v1.1.0@"));
    stage.client.patch(&source, json!({"spec": {"ref": {"commit": first[..8]}}}))?;
    let live = stage.ready(&source)?;
    assert!(revision(&live) == format!("sha1:{first}") && condition(&live, "FetchFailed").is_null());

    stage.client.create(&objects::secret(stage.name, "signers", json!({})))?;
    stage.client.patch(&source, json!({"spec": {"verify": {"secretRef": {"name": "signers"}}}}))?;
    if program_or_skip("gpg", "gnupg")?.is_some() {
        stage.says(&source, "SourceVerified", &["has no GnuPG signature"])?;
    }

    // A server that says nothing holds up neither the status nor the next change.
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/a.git", silent.local_addr()?);
    stage.client.patch(&source, json!({"spec": {"url": url, "verify": null, "timeout": "10m"}}))?;
    stage.says(&source, "Reconciling", &["building artifact"])?;
    stage.client.patch(&source, json!({"spec": {"timeout": "100ms"}}))?;
    stage.says(&source, "Ready", &["spec.timeout"])?;

    stage.client.patch(&source, json!({"spec": {"include": [{"repository": {"name": "other"}}]}}))?;
    stage.says(&source, "Stalled", &["spec.include"])?;
    let events = stage.flux(&["events", "--for", "GitRepository/main"])?;
    assert!(events.contains("NewArtifact") && events.contains("GitOperationFailed"), "{events}");
    stage.client.delete(&source)?;
    stage.client.gone(&source)
}

#[test]
fn a_git_repository_gets_in_only_with_its_own_secret() -> Result<()> {
    let stage = Stage::new("source-login")?;
    stage.repo.commit([("a.txt", "1")])?;
    stage.repo.git(&["update-server-info"])?;
    let folder = stage.repo.folder().to_owned();
    let server = WebServer::with_tls(move |asked| match asked.authorization.as_str() {
        "Basic bWU6aHVudGVyMg==" => Response::file(&folder, &asked.path),
        _ => Response::status(401),
    })?;
    let url = format!("{}/.git", server.url);
    let of_argo = objects::secret(HOME, stage.name, json!({"url": url, "username": "me", "password": "hunter2"}));
    let label = json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "repository"}}});
    stage.client.create(&merged(of_argo, label))?;

    let source = merged(stage.git_repository(), json!({"spec": {"url": url, "secretRef": {"name": "login"}}}));
    assert!(stage.refused(&source, "AuthenticationFailed")?.contains("login does not exist"));
    let secret = objects::secret(stage.name, "login", json!({"ca.crt": server.authority}));
    stage
        .client
        .create(&merged(secret.clone(), json!({"metadata": {"labels": {"reconcile.fluxcd.io/watch": "Enabled"}}})))?;
    stage.says(&source, "Ready", &["needs credentials"])?;
    stage.client.patch(&secret, json!({"stringData": {"username": "me", "password": "hunter2\n"}}))?;
    stage.ready(&source)?;
    stage.client.patch(&secret, json!({"stringData": {"password": "hunter3"}}))?;
    let live = stage.says(&source, "Ready", &["Authentication failed"])?;
    assert!(!format!("{live} {}", stage.controller().log()).contains("hunter"));

    let Some(server) = SshServer::start_or_skip()? else { return Ok(()) };
    let keys = json!({"identity": server.key, "known_hosts": server.known_host});
    stage.client.create(&objects::secret(stage.name, "keys", keys))?;
    let spec = json!({"url": server.url(stage.repo.folder()), "secretRef": {"name": "keys"}});
    stage.client.patch(&source, json!({"spec": spec}))?;
    assert!(text(&condition(&stage.ready(&source)?, "Ready")["message"]).contains(&stage.repo.head()?));
    Ok(())
}
