//! Signing in to the real API server in each way that a cluster Secret can ask for.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use wharf_argo::clusters::Clusters;
use wharf_cluster::{Api, Resource};
use wharf_testbed::objects::{object, text};

use crate::server::plane;

/// The server's address, and a `tlsClientConfig` with the user's certificate.
fn access(user: &str) -> Result<(String, Value)> {
    let file: Value = serde_json::from_slice(&fs::read(plane()?.admin_kubeconfig(user)?)?)?;
    let (cluster, user) = (&file["clusters"][0]["cluster"], &file["users"][0]["user"]);
    let tls = json!({
        "caData": cluster["certificate-authority-data"],
        "certData": user["client-certificate-data"], "keyData": user["client-key-data"],
    });
    Ok((text(&cluster["server"]).to_owned(), tls))
}

/// With no `tlsClientConfig`, the server's authority is trusted.
async fn connect(mut config: Value) -> Result<Api> {
    let (server, tls) = access("unused")?;
    if config["tlsClientConfig"].is_null() {
        config["tlsClientConfig"] = json!({"caData": tls["caData"]});
    }
    let data = json!({"server": BASE64_STANDARD.encode(server), "config": BASE64_STANDARD.encode(config.to_string())});
    let secret = json!({"metadata": {"labels": {"argocd.argoproj.io/secret-type": "cluster"}}, "data": data}).into();
    let login = Clusters::read(&[&secret], false).iter().find_map(|cluster| cluster.login.clone());
    Ok(Api::connect(&login.ok_or_else(|| anyhow::anyhow!("the Secret is refused"))?).await?)
}

async fn who(config: Value) -> Result<String> {
    Ok(connect(config).await?.username().await?)
}

fn token(account: &str) -> Result<String> {
    let client = plane()?.client();
    client.create(&object("v1", "ServiceAccount", "default", account, json!({})))?;
    Ok(client.kubectl(&["create", "token", account, "--namespace=default"])?.trim().to_owned())
}

/// A plugin that prints the file `answer`, and adds what it was told to the file `runs`.
struct Plugin(PathBuf);

impl Plugin {
    fn new(name: &str) -> Result<Self> {
        let folder = plane()?.folder().join(name);
        fs::create_dir(&folder)?;
        Ok(Self(folder))
    }

    fn config(&self) -> Value {
        let script = r#"cd "$FOLDER"; echo "$KUBERNETES_EXEC_INFO" >> runs; cat answer"#;
        let exec =
            json!({"command": "sh", "args": ["-c", script], "env": {"FOLDER": self.0}, "provideClusterInfo": true});
        json!({"execProviderConfig": exec})
    }

    fn answers(&self, status: Value) -> Result<()> {
        Ok(fs::write(self.0.join("answer"), json!({"kind": "ExecCredential", "status": status}).to_string())?)
    }

    fn runs(&self) -> Result<Vec<Value>> {
        fs::read_to_string(self.0.join("runs"))?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }
}

#[tokio::test]
async fn tokens_and_certificates_sign_in_and_tls_is_checked() -> Result<()> {
    let (token, (_, tls)) = (token("bearer")?, access("alice")?);
    let with_tls = |tls: Value| who(json!({"bearerToken": token, "disableCompression": true, "tlsClientConfig": tls}));
    assert_eq!(who(json!({"tlsClientConfig": tls})).await?, "alice");
    assert_eq!(with_tls(json!({"insecure": true})).await?, "system:serviceaccount:default:bearer");
    assert!(with_tls(json!({"caData": tls["caData"], "serverName": "localhost"})).await.is_ok());
    let error = with_tls(json!({"caData": tls["caData"], "serverName": "other.test"})).await.unwrap_err();
    assert!(error.to_string().contains("certificate"), "{error}");
    assert!(with_tls(json!({})).await.is_err());
    assert!(with_tls(json!({"caData": "bGxhbWE="})).await.unwrap_err().to_string().contains("caData"));
    Ok(())
}

#[tokio::test]
async fn a_proxy_carries_the_connection() -> Result<()> {
    let ((server, tls), listener) = (access("bob")?, TcpListener::bind("127.0.0.1:0").await?);
    let proxy = format!("http://me:word@{}", listener.local_addr()?);
    let (sender, greeting) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let (mut near, mut head) = (BufReader::new(listener.accept().await?.0), String::new());
        while near.read_line(&mut head).await? > 2 {}
        sender.send(head).ok();
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        copy_bidirectional(&mut near, &mut TcpStream::connect(server.trim_start_matches("https://")).await?).await
    });
    assert_eq!(who(json!({"proxyUrl": proxy, "tlsClientConfig": tls})).await?, "bob");
    let greeting = greeting.await?;
    assert!(greeting.starts_with("CONNECT 127.0.0.1:") && greeting.contains("Basic bWU6d29yZA=="), "{greeting}");
    Ok(())
}

#[tokio::test]
async fn a_plugin_runs_once_for_all_until_its_credential_expires() -> Result<()> {
    let plugin = Plugin::new("expiring")?;
    let api = connect(plugin.config()).await?;
    for (user, expires) in [("carol", "2020-01-01T00:00:00Z"), ("dave", "2999-01-01T00:00:00Z")] {
        let (_, tls) = access(user)?;
        let pem = |key: &str| anyhow::Ok(String::from_utf8(BASE64_STANDARD.decode(text(&tls[key]))?)?);
        plugin.answers(json!({
            "clientCertificateData": pem("certData")?, "clientKeyData": pem("keyData")?, "expirationTimestamp": expires,
        }))?;
        assert_eq!(api.username().await?, user);
    }
    tokio::try_join!(api.username(), api.username(), api.username())?;
    let runs = plugin.runs()?;
    assert_eq!((runs.len(), &runs[0]["spec"]["cluster"]["server"]), (2, &json!(access("unused")?.0)));
    Ok(())
}

#[tokio::test]
async fn a_refused_token_is_replaced() -> Result<()> {
    let plugin = Plugin::new("revoked")?;
    let mut config = plugin.config();
    let script = &mut config["execProviderConfig"]["args"][1];
    *script =
        format!(r#"test -e "$FOLDER/ran" || exec sh -c 'touch "$FOLDER/ran"; echo "$STALE"'; {}"#, text(script)).into();
    config["execProviderConfig"]["env"]["STALE"] = json!({"status": {"token": "stale"}}).to_string().into();
    plugin.answers(json!({"token": token("renewed")?}))?;
    assert_eq!(who(config).await?, "system:serviceaccount:default:renewed");
    Ok(())
}

#[tokio::test]
async fn what_a_plugin_prints_is_never_shown() -> Result<()> {
    for (command, script, cause) in [
        ("sh", "echo llama; echo llama >&2; exit 3", "exit status: 3"),
        ("sh", "echo llama", "printed no ExecCredential"),
        ("sh", "yes llama", "more than a megabyte"),
        ("/absent/argocd-k8s-auth", "", "only its aws command is built in"),
    ] {
        let error = who(json!({"execProviderConfig": {"command": command, "args": ["-c", script]}})).await.unwrap_err();
        assert!(error.to_string().contains(cause) && !format!("{error:?}").contains("llama"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn impersonation_has_only_that_users_rights() -> Result<()> {
    let api = connect(json!({"tlsClientConfig": access("erin")?.1})).await?;
    let (user, secrets) = ("system:serviceaccount:shop:deployer", Resource::core("Secret", "secrets"));
    assert_eq!(api.impersonating(user).for_reports().username().await?, user);
    for user in [user, ""] {
        assert_eq!(api.impersonating(user).get(&secrets, "default", "absent").await.unwrap_err().code(), Some(403));
    }
    assert_eq!(api.get(&secrets, "default", "absent").await?, None);
    Ok(())
}
