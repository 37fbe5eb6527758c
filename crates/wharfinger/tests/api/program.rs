//! What the real `argocd` program makes of our answers about apps.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, merged, text};
use wharf_testbed::{App, Argocd, GitServer, until};

use crate::server::{APPS, Server, plane};

const HERE: &str = "https://kubernetes.default.svc";

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

#[test]
fn an_app_lives_and_dies_over_tls_and_each_change_names_its_user() -> Result<()> {
    let (client, server) = (plane()?.client(), Server::start(Server::install("life-home")?.with_tls())?);
    client.ensure_namespace("life")?;
    let repo = GitServer::start()?.repo("life")?;
    let settings = objects::config_map("life", "settings", json!({}));
    repo.commit([("a/all.yaml", &settings), ("b/all.yaml", &settings)])?;
    let (argocd, address) = (Argocd::new(&["--insecure"])?, server.0.url().replace("http://", ""));
    argocd.run(&["login", &address, "--username", "admin", "--password", &server.password()?])?;
    let create = format!("app create life --repo {} --dest-server {HERE} --dest-namespace life --path", repo.url());
    assert!(argocd.refused(&words(&format!("{create} missing")))?.contains("InvalidArgument"));
    argocd.run(&words(&format!("{create} a")))?;
    assert!(argocd.run(&words(&format!("{create} a --project default --upsert")))?.contains("unchanged"));

    let app = objects::object("argoproj.io/v1alpha1", "Application", "life-home", "life", json!({}));
    let login = repo.url().replace("://", "://user:llama@");
    let novel = json!({"novel": 1, "info": [], "source": {"novel": 2, "repoURL": login}});
    client.patch(&app, json!({"spec": novel}))?;
    argocd.run(&words("app set life --path b --validate=false"))?;
    let spec = client.live(&app)?["spec"].take();
    assert_eq!(spec, merged(merged(spec.clone(), novel), json!({"source": {"path": "b"}})));

    // No source with an unknown field is rendered.
    client.patch(&app, json!({"spec": {"source": {"novel": null}}}))?;
    assert!(argocd.run(&words("app sync life --timeout 60"))?.contains("Succeeded"));
    client.live(&settings)?;
    assert!(argocd.refused(&words("gpg list"))?.contains("Wharfinger does not serve gpgkey.GPGKeyService/List"));
    argocd.with_flag("--grpc-web").run(&words("app delete life --yes --wait"))?;
    assert_eq!((client.get(&app)?, client.get(&settings)?), (None, None));
    let events = client.list("v1", "Event", "life-home")?;
    for deed in ["created application", "updated application spec", "initiated sync", "deleted application"] {
        assert!(events.iter().any(|event| text(&event["message"]).starts_with(&format!("admin {deed}"))), "{deed}");
    }
    Ok(())
}

#[test]
fn the_diff_is_the_plans() -> Result<()> {
    let server = Server::new("differ-home")?;
    plane()?.client().ensure_namespace("differ")?;
    let repo = GitServer::start()?.repo("differ")?;
    // The server rewrites this quantity, and the program does not know that it is the same.
    let quota = objects::object("v1", "ResourceQuota", "differ", "quota", json!({"spec": {"hard": {"pods": 1000}}}));
    let by_server = json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "ServerSideApply=true"}}});
    // For a server-side diff the program sends it back several times over.
    let bulk = merged(objects::config_map("differ", "bulk", json!({"text": "x".repeat(300_000)})), by_server.clone());
    let files = |data: Value| {
        let map = |name| objects::config_map("differ", name, data.clone());
        let applied = merged(map("applied"), by_server.clone());
        // The program gives it defaults, which are no change.
        let web =
            merged(objects::deployment("differ", "web"), json!({"spec": {"template": {"metadata": {"labels": data}}}}));
        let others = [("quota.yaml", quota.clone()), ("bulk.yaml", bulk.clone()), ("web.yaml", web)];
        [&others[..], &[("a.yaml", map("plain")), ("b.yaml", applied)]].concat()
    };
    let first = repo.commit(files(json!({"kept": "1", "dropped": "2"})).iter().map(|(file, it)| (file, it)))?;
    let app = App::create(&server.0, "differ", &repo, json!({}))?;
    app.sync(json!({}))?;
    app.synced()?;
    let argocd = Argocd::bearing(&server.0, &server.token()?)?;
    let diff = |flags: &str| -> Result<(Option<i32>, String)> {
        let output = argocd.output(&words(format!("app diff differ {flags}").trim()))?;
        assert!(output.status.code() < Some(2), "{flags}: {}", String::from_utf8_lossy(&output.stderr));
        Ok((output.status.code(), String::from_utf8(output.stdout)?))
    };
    assert_eq!(diff("")?, (Some(0), String::new()));

    repo.commit(files(json!({"kept": "1"})).iter().map(|(file, it)| (file, it)))?;
    let local = tempfile::tempdir()?;
    files(json!({"kept": "1"}))
        .iter()
        .try_for_each(|(file, it)| std::fs::write(local.path().join(file), it.to_string()))?;
    for flags in ["", "--server-side-diff", &format!("--server-side-generate --local {}", local.path().display())] {
        let (code, text) = diff(flags)?;
        let changes: Vec<&str> = text.lines().filter(|line| line.starts_with(['<', '>'])).collect();
        assert!(code == Some(1) && changes.len() == 3, "{flags}: {text}");
        assert!(changes.iter().all(|line| line.starts_with('<') && line.contains("dropped:")), "{flags}: {text}");
    }
    assert!(argocd.run(&words(&format!("app manifests differ --revision {first}")))?.contains("dropped"));
    let upload = format!("app diff differ --grpc-web --server-side-generate --local {}", local.path().display());
    assert!(argocd.refused(&words(&upload))?.contains("leave out --grpc-web"));
    // A chart is rendered with these for `--local`.
    assert!(argocd.run(&words("cluster get in-cluster"))?.contains("apps/v1/Deployment"));
    Ok(())
}

#[test]
fn secret_values_are_in_no_diff_not_even_in_that_of_an_app_that_only_declares_their_object() -> Result<()> {
    let (server, client) = (Server::new("veiled")?, plane()?.client());
    let allowed = json!({"metadata": {"annotations": {"wharfinger.dev/projects": "*"}}});
    client.create(&merged(objects::secret("veiled", "values", json!({"values.yaml": "word: llama-herd"})), allowed))?;
    let web = |word: &str| {
        let spec = json!({"replicas": 0, "template": {"metadata": {"annotations": {"word": word}}}});
        merged(objects::deployment("veiled", "web"), json!({"spec": spec})).to_string()
    };
    let repo = GitServer::start()?.repo("veiled")?;
    let commit = repo.commit([
        ("owner/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}".to_owned()),
        ("owner/templates/web.yaml", web("{{ .Values.word }}")),
        ("rival/web.yaml", web("none")),
    ])?;
    let at = |path: &str| json!({"spec": {"source": {"path": path}, "destination": {"namespace": "veiled"}}});
    let values = json!({"metadata": {"annotations": {"wharfinger.dev/helm-values-from": "secret/values"}}});
    App::create(&server.0, "owner", &repo, merged(at("owner"), values))?.sync(json!({}))?;
    App::create(&server.0, "rival", &repo, at("rival"))?.refresh()?;

    let token = server.token()?;
    for app in ["owner", "rival"] {
        let answer = server.0.get(&token, &format!("{APPS}/{app}/managed-resources"))?;
        assert!(text(&answer["items"][0]["liveState"]).contains("++++") && !answer.to_string().contains("llama"));
    }
    let argocd = Argocd::bearing(&server.0, &token)?;
    assert_eq!(argocd.run(&words(&format!("app diff owner --revision {commit}")))?, "");
    assert!(!argocd.run(&words("app actions list rival"))?.contains("restart"));
    Ok(())
}

#[test]
fn a_change_takes_every_right_that_argo_cd_asks_for() -> Result<()> {
    let (controller, client) = (Server::install("rights")?, plane()?.client());
    controller.configure(json!({"accounts.tenant": "apiKey"}))?;
    let rights = ["*, default/open", "create, other/open", "sync, */blind", "update, */blind", "delete, */blind"];
    let policy = rights.map(|right| format!("p, tenant, applications, {right}, allow\n")).concat();
    client.create(&objects::config_map("rights", "argocd-rbac-cm", json!({"policy.csv": policy})))?;
    let parameters = json!({"server.sync.replace.allowed": "false"});
    client.create(&objects::config_map("rights", "argocd-cmd-params-cm", parameters))?;
    let (server, repo) = (Server::start(controller)?, GitServer::start()?.repo("rights")?);
    let open = App::create(&server.0, "open", &repo, json!({}))?;
    App::create(&server.0, "blind", &repo, json!({}))?;
    let issued = server.send("POST", "/api/v1/account/tenant/token", &[("token", &server.token()?)], "{}")?;
    let headers = [("token", text(&issued.body["token"]))];
    let call =
        |method, path: &str, body: &Value| server.send(method, &format!("{APPS}{path}"), &headers, &body.to_string());
    until("the token is good", || Ok(call("GET", "/open", &Value::Null)?.status == 200))?;

    let moved = |project: &str| merged(open.read().unwrap_or_default(), json!({"spec": {"project": project}}));
    for (method, path, body, words) in [
        ("POST", "/blind/sync", json!({}), "permission denied"),
        ("PATCH", "/blind", json!({"patch": "[]"}), "permission denied"),
        ("DELETE", "/blind", Value::Null, "permission denied"),
        ("PUT", "/open/spec", moved("third")["spec"].take(), "applications, create, third/open"),
        ("PUT", "/open", moved("other"), "applications, update, other/open"),
        ("POST", "?upsert=true", moved("other"), "applications, update, other/open"),
        ("POST", "/open/sync", json!({"syncOptions": {"items": ["Replace=true"]}}), "forbids Replace=true"),
    ] {
        let answer = call(method, path, &body)?;
        assert!(text(&answer.body["message"]).contains(words), "{method} {path}: {answer:?}");
    }
    Ok(())
}

#[test]
fn rest_edits_apps_and_streams_the_changes_of_those_selected() -> Result<()> {
    let server = Server::new("stream")?;
    let token = server.token()?;
    let call = |method, path: &str, body: Value| {
        server.send(method, &format!("{APPS}{path}"), &[("token", &token)], &body.to_string())
    };
    let spec = json!({"project": "default", "source": {"repoURL": "file:///none"}, "destination": {"server": HERE}});
    let app = |name: &str| json!({"metadata": {"name": name, "labels": {"team": name}}, "spec": spec});
    assert_eq!(call("POST", "", app("a"))?.status, 400);
    assert_eq!(call("POST", "?validate=false", app("a"))?.status, 200);

    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let url = format!("{}/api/v1/stream/applications?selector=team%3Da", server.0.url());
    let mut lines = BufReader::new(agent.get(url).header("token", &token).call()?.into_body().into_reader()).lines();
    let mut next = || -> Result<String> {
        loop {
            let change = serde_json::from_str::<Value>(&lines.next().unwrap()?)?["result"].take();
            if change["type"] != "MODIFIED" {
                return Ok(format!("{} {}", text(&change["type"]), text(&change["application"]["metadata"]["name"])));
            }
        }
    };
    assert_eq!(next()?, "ADDED a");
    assert_eq!(call("POST", "?validate=false", app("b"))?.status, 200);
    assert_eq!(call("DELETE", "/a?cascade=false", Value::Null)?.status, 200);
    assert_eq!(next()?, "DELETED a");
    let patch = json!({"metadata": {"labels": {"team": "a"}}, "operation": {"sync": {}}}).to_string();
    let patched = call("PATCH", "/b", json!({"patchType": "merge", "patch": patch}))?.body;
    assert!(patched["metadata"]["labels"]["team"] == "a" && patched["operation"].is_null(), "{patched}");
    assert_eq!(next()?, "ADDED b");
    // Its body is not passed over, or a deletion would cascade in spite of it.
    let delete = agent.delete(format!("{}{APPS}/b", server.0.url())).header("token", &token).force_send_body();
    let refusal = delete.send(json!({"cascade": false, "propagationPolicy": "background"}).to_string());
    assert!(matches!(refusal, Err(ureq::Error::StatusCode(400))), "{refusal:?}");
    assert_eq!(call("PUT", "/b/spec?validate=false", merged(spec.clone(), json!({"project": "none"})))?.status, 400);
    Ok(())
}

/// Answers for a node's containers. A Pod called `pod-N` has a line at second N, and one ten seconds later.
fn start_kubelet() -> Result<u16> {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).map_err(anyhow::Error::msg)?;
    #[allow(deprecated, reason = "ring is the only provider in the build")]
    let tls = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let tls = Arc::new(
        tls.with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key)?,
    );
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    let answer = move |stream| -> Result<()> {
        let mut stream = StreamOwned::new(ServerConnection::new(tls.clone())?, stream);
        let head: Vec<String> =
            BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let pod = &head[0].split("pod-").nth(1).context("no Pod is named")?[..1];
        let log = format!("2026-01-01T00:00:0{pod}.5Z early {pod}\n2026-01-01T00:00:1{pod}Z Late {pod}");
        write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{log}", log.len())?;
        Ok(stream.flush()?)
    };
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(answer(stream))));
    Ok(port)
}

#[test]
fn logs_come_in_order_from_the_apps_own_pods() -> Result<()> {
    let (server, client) = (Server::new("logs-home")?, plane()?.client());
    client.ensure_namespace("logs")?;
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": start_kubelet()?}},
    });
    client.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "logs"}, "status": status}))?;
    let spec = json!({"spec": {"nodeName": "logs", "containers": [{"name": "main", "image": "none"}]}});
    let pod = |number: u8| objects::object("v1", "Pod", "logs", &format!("pod-{number}"), spec.clone());
    let repo = GitServer::start()?.repo("logs")?;
    repo.commit([("1.yaml", &pod(1)), ("2.yaml", &pod(2))])?;
    let mark = json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": "logs:/Pod:logs/pod-3"}}});
    until("a look-alike is made", || Ok(client.create(&merged(pod(3), mark.clone())).is_ok()))?;
    App::create(&server.0, "logs", &repo, json!({}))?.sync(json!({}))?;
    let token = server.token()?;
    until("the tree has all three", || {
        let tree = server.0.get(&token, &format!("{APPS}/logs/resource-tree"))?;
        Ok(items(&tree["nodes"]).iter().filter(|node| node["uid"].is_string()).count() == 3)
    })?;
    let argocd = Argocd::bearing(&server.0, &token)?;
    for (flags, expected) in [
        ("--kind Pod", "early 1\nearly 2\nLate 1\nLate 2\n"),
        ("--name pod-2 --follow --filter !late --grpc-web", "early 2\n"),
        ("--until-time 2026-01-01T00:00:02Z", "early 1\n"),
    ] {
        assert_eq!(argocd.run(&words(&format!("app logs logs {flags}")))?, expected);
    }
    server.0.configure(json!({"server.maxPodLogsToRender": "1"}))?;
    until("the limit is lower", || {
        Ok(server.send("GET", &format!("{APPS}/logs/logs"), &[("token", &token)], "")?.status == 400)
    })?;
    Ok(())
}
