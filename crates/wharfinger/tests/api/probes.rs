//! `/readyz`, and who may read `/metrics`.

use anyhow::Result;
use serde_json::json;
use ureq::tls::TlsConfig;
use wharf_testbed::until;

use crate::server::{Server, plane, send};

#[test]
fn metrics_need_a_token_behind_a_proxy_except_on_their_own_port() -> Result<()> {
    let server = Server::start(Server::install("scraped")?.with_flags(&["--metrics-listen", "127.0.0.1:0"]))?;
    let (proxied, token) = (("x-forwarded-for", "192.0.2.1"), server.token()?);
    assert_eq!(server.send("GET", "/metrics", &[], "")?.status, 200);
    assert_eq!(server.send("GET", "/metrics", &[proxied], "")?.status, 401);
    assert_eq!(server.send("GET", "/metrics", &[proxied, ("token", "wrong")], "")?.status, 401);
    assert_eq!(server.send("GET", "/metrics", &[proxied, ("token", &token)], "")?.status, 200);

    let log = server.0.log();
    let line = log.lines().find(|line| line.contains("serving metrics")).unwrap_or_default();
    let address = serde_json::from_str::<serde_json::Value>(line)?["address"].take();
    let status = |path: &str| {
        let url = format!("http://{}{path}", address.as_str().unwrap_or_default());
        send(TlsConfig::default(), "GET", &url, &[proxied], "").map(|answer| answer.status)
    };
    until("it is ready", || Ok(status("/readyz")? == 200))?;
    assert_eq!([status("/metrics")?, status("/healthz")?, status("/api/version")?, status("/")?], [200, 200, 404, 404]);
    Ok(())
}

#[test]
fn a_process_without_rights_is_alive_and_says_why_it_is_not_ready() -> Result<()> {
    let server = Server::start(Server::install("unready")?.with_tls().unprivileged(plane()?)?)?;
    let told = until("the API server has answered", || {
        Ok(Some(server.0.text("/readyz")?).filter(|told| told.contains("[+]api-server ok")))
    })?;
    assert!(told.contains("[-]definitions failed") && told.contains("[-]settings failed"), "{told}");
    assert!(told.contains("[-]lease failed"), "{told}");
    let status = |path| server.send("GET", path, &[], "").map(|answer| answer.status);
    assert_eq!([status("/readyz")?, status("/healthz")?, status("/metrics")?], [503, 200, 307]);

    let group = "rbac.authorization.k8s.io";
    plane()?.client().create(&json!({
        "apiVersion": format!("{group}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": "unready"},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"apiGroup": group, "kind": "User", "name": server.0.user()}],
    }))?;
    until("it is ready", || Ok(status("/readyz")? == 200))
}
