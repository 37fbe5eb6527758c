//! Signing in at a real provider, in a browser and with the real `argocd` program.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use anyhow::{Context, Result};
use base64::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wharf_testbed::objects::{self, text};
use wharf_testbed::{Argocd, Browser, IdentityProvider, until};

use super::visitor::Visitor;
use super::{listed, set_policy, two_projects};
use crate::server::{Server, plane};

const SECRET: &str = "hush: +/%&";

fn clients(server: &Server, provider: &IdentityProvider, [ui, cli]: [&str; 2], secret: &str) -> Value {
    let to_program = format!("http://localhost:{}/auth/callback", provider.callback_port());
    json!([
        {"client_id": ui, "client_secret": secret, "redirect_uris": [format!("{}/auth/callback", server.0.url())]},
        {"client_id": cli, "token_endpoint_auth_method": "none", "redirect_uris": [to_program]},
    ])
}

/// It would wait for ever for a sign-in that has failed.
struct Killed(Child);

impl Drop for Killed {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// `argocd login --sso`, and the program as it is afterwards.
fn log_in(server: &Server, provider: &IdentityProvider, user: &str) -> Result<Argocd> {
    let (argocd, port) = (Argocd::new(&["--plaintext"])?, provider.callback_port());
    let mut command = argocd.command(&["login", &server.0.url().replace("http://", ""), "--skip-test-tls", "--sso"])?;
    command.args(["--sso-launch-browser=false", &format!("--sso-port={port}")]);
    let mut login = Killed(command.env("SSL_CERT_FILE", provider.authority_file()).stdout(Stdio::piped()).spawn()?);
    let mut lines = BufReader::new(login.0.stdout.take().context("it has no output")?).lines().map_while(Result::ok);
    let url =
        lines.find_map(|line| Some(line.split_once("flow login: ")?.1.to_owned())).context("it shows no address")?;
    let callback = Visitor::default().follow(&url, user)?;
    until("it listens", || Ok(TcpStream::connect(("localhost", port)).is_ok()))?;
    assert_eq!(Visitor::default().send("GET", &callback)?.status, 200);
    assert!(lines.any(|line| line.contains("logged in successfully")) && login.0.wait()?.success());
    Ok(argocd)
}

#[test]
fn people_sign_in_at_a_provider_and_have_the_rights_of_their_groups() -> Result<()> {
    let Some(mut provider) = IdentityProvider::install_or_skip()? else { return Ok(()) };
    let (server, replica) = (Server::new("oidc")?, Server::new("oidc")?);
    let many: Vec<String> =
        (0..300).map(|number| format!("department-number-{number}")).chain(["shoppers".into()]).collect();
    let users = json!({
        "ann": {"email": "ann@example.com", "groups": many},
        "bob": {"email": "bob@example.com", "groups": ["auditors"]},
        "admin": {"groups": ["admin", "role:admin", "proj:shop:dev"], "userinfo": {"groups": ["auditors"]}},
    });
    let (issuer, clients) = (provider.url(), clients(&server, &provider, ["ui", "cli"], SECRET));
    provider.start(&issuer, &clients, &users)?;
    two_projects(&server)?;
    set_policy(&server, json!({"policy.csv": "g, auditors, role:readonly"}))?;
    let oidc = json!({
        "name": "Testbed", "issuer": issuer, "clientID": "ui", "cliClientID": "cli", "clientSecret": "$client:secret",
        "rootCA": provider.authority(), "logoutURL": format!("{issuer}/end?hint={{{{token}}}}"),
    });
    let configure = |more| {
        server
            .0
            .configure(json!({"url": server.0.url(), "oidc.config": objects::merged(oidc.clone(), more).to_string()}))
    };
    configure(json!({}))?;
    let start = |back: &str| format!("{}/auth/login?return_url={back}", server.0.url());
    let status = || Ok::<_, anyhow::Error>(Visitor::default().send("GET", &start(""))?.status);
    until("a dangling reference is a fault", || Ok(status()? == 502))?;
    let labels = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
    plane()?.client().apply(&objects::merged(objects::secret("oidc", "client", json!({"secret": SECRET})), labels))?;
    until("it is set up", || Ok(status()? == 303))?;
    let settings = server.send("GET", "/api/v1/settings", &[], "")?.body;
    assert!(settings["oidcConfig"]["cliClientID"] == "cli" && settings["resourceOverrides"].is_null(), "{settings}");
    assert!(!settings.to_string().contains("hush"));

    // It begins at one replica and ends at another, and only in the browser that began it.
    let (mut ann, mut other) = (Visitor::default(), Visitor::default());
    let callback = ann.follow(&start("/apps/shop"), "ann")?.replace(&server.0.url(), &replica.0.url());
    assert_eq!(other.send("GET", &callback)?.status, 401);
    let refused = other.follow(&start(""), "stranger")?;
    assert_eq!([other.send("GET", &callback)?.status, other.send("GET", &refused)?.status], [401, 401]);
    assert_eq!(ann.send("GET", &callback)?.headers["location"], "/apps/shop");
    assert!(ann.cookies.contains_key("argocd.token-2"));
    let sees = |visitor: &Visitor, apps: &str| {
        until(apps, || Ok(listed(&server, ("cookie", &visitor.cookie_line()))? == apps))
    };
    sees(&ann, "shop")?;

    let sign_in = |user| -> Result<Visitor> {
        let mut visitor = Visitor::default();
        let callback = visitor.follow(&start("https://other.example/"), user)?;
        assert_eq!(visitor.send("GET", &callback)?.headers["location"], "/");
        Ok(visitor)
    };
    let mut namesake = sign_in("admin")?;
    sees(&namesake, "")?;
    assert_eq!(
        namesake.send("GET", &format!("{}/api/v1/session/userinfo", server.0.url()))?.body["username"],
        "sso:admin"
    );
    assert_eq!(namesake.send("GET", &format!("{}/api/v1/account/admin", server.0.url()))?.status, 403);

    let argocd = log_in(&server, &provider, "bob")?;
    let bob: Value = serde_json::from_str(&argocd.run(&["account", "get-user-info", "-o", "json"])?)?;
    assert_eq!((text(&bob["username"]), &bob["groups"]), ("bob@example.com", &json!(["auditors"])));
    assert_eq!(argocd.run(&["app", "list", "-o", "name"])?.lines().count(), 2);

    if let Some(browser) = Browser::start_or_skip()? {
        // The provider is another origin, to which the pages' policy lets no form lead.
        browser.accept_any_certificate()?;
        browser.go(&format!("{}/apps/bank/history", server.0.url()))?;
        browser.click("#single-sign-on")?;
        browser.click("#bob")?;
        browser.wait_for_text_in(".bar", "bob@example.com")?;
        assert_eq!(browser.url()?, format!("{}/apps/bank/history", server.0.url()));
        browser.click(".bar .quiet")?;
        until("it signs out at the provider", || Ok(browser.url()?.starts_with(&format!("{issuer}/end?hint=ey"))))?;
        browser.go(&server.0.url())?;
        browser.wait_for(".login")?;
        let errors = browser.console_errors()?;
        assert!(errors.iter().all(|error| !error.contains("Content Security Policy")), "{errors:?}");
    }

    let copy = Visitor { cookies: ann.cookies.clone() };
    let gone = ann.send("POST", &format!("{}/auth/logout", replica.0.url()))?;
    assert!(gone.headers["refresh"].to_str()?.starts_with(&format!("0; url={issuer}/end?hint=ey")));
    assert!(ann.cookies.keys().all(|name| !name.starts_with("argocd.token")));
    sees(&copy, "401")?;

    // Bad signatures do not turn into requests to the provider, and yet a new key is picked up.
    let fetches = |provider: &IdentityProvider| provider.log().matches("GET /jwks").count();
    let (before, damaged) = (fetches(&provider), format!("{}AAAA", namesake.cookies["argocd.token"]));
    for _ in 0..20 {
        assert_eq!(listed(&server, ("token", &damaged))?, "401");
    }
    assert!(fetches(&provider) - before <= 2);
    provider.start(&issuer, &clients, &users)?;
    let attempt = |user| -> Result<String> {
        let mut visitor = Visitor::default();
        let callback = visitor.follow(&start(""), user)?;
        visitor.send("GET", &callback)?;
        listed(&server, ("cookie", &visitor.cookie_line()))
    };
    until("the new key counts", || Ok(attempt("bob")? == "bank shop"))?;
    sees(&namesake, "401")?;

    configure(json!({"enableUserInfoGroups": true}))?;
    until("the groups come from the user info", || Ok(attempt("admin")? == "bank shop"))?;

    // A fault in the settings is told to those who are signed in, and is no sign-out.
    let cookie = sign_in("bob")?.cookie_line();
    let front = || Ok::<_, anyhow::Error>(server.send("GET", "/", &[("cookie", &cookie)], "")?.status);
    configure(json!({"clientSecret": "$absent"}))?;
    until("the page says why", || Ok(front()? == 502))?;
    configure(json!({}))?;
    until("the session goes on", || Ok(front()? == 200))?;
    assert!(!server.0.log().contains("hush") && !server.0.log().contains("eyJ"));
    Ok(())
}

/// The provider stands where Dex would, with Dex's issuer, clients and claim.
#[test]
fn dex_is_reached_through_us_by_browsers_and_by_the_program() -> Result<()> {
    let Some(mut provider) = IdentityProvider::install_or_skip()? else { return Ok(()) };
    let server = Server::new("dex")?;
    let secret = BASE64_URL_SAFE.encode(Sha256::digest(server.stored("argocd-secret", "server.secretkey")?));
    let clients = clients(&server, &provider, ["argo-cd", "argo-cd-cli"], &secret[..40]);
    let users = json!({"CgNhbm4": {"email": "ann@example.com", "federated_claims": {"user_id": "ann"}}});
    provider.start(&format!("{}/api/dex", server.0.url()), &clients, &users)?;
    two_projects(&server)?;
    set_policy(&server, json!({"policy.csv": "p, ann, applications, get, bank/*, allow"}))?;
    let discovery =
        || Ok::<_, anyhow::Error>(server.send("GET", "/api/dex/.well-known/openid-configuration", &[], "")?.status);
    assert_eq!(discovery()?, 404);

    let (client, address) = (plane()?.client(), provider.url().replace("https://", ""));
    let parameters = |strict: &str| {
        let data = json!({"server.dex.server": address, "server.dex.server.strict.tls": strict});
        client.apply(&objects::config_map("dex", "argocd-cmd-params-cm", data))
    };
    let trust = |pem: &str| client.apply(&objects::secret("dex", "argocd-dex-server-tls", json!({"ca.crt": pem})));
    parameters("true")?;
    trust(&rcgen::generate_simple_self_signed(["localhost".to_owned()])?.cert.pem())?;
    let connectors = "connectors:\n- {type: ldap, id: ldap, name: Directory, config: {bindPW: hush}}";
    server.0.configure(json!({"url": server.0.url(), "dex.config": connectors}))?;
    until("another authority's Dex is not believed", || Ok(discovery()? == 502))?;
    trust(&provider.authority())?;
    until("its own is", || Ok(discovery()? == 200))?;
    parameters("false")?;
    let settings = server.send("GET", "/api/v1/settings", &[], "")?.body;
    assert_eq!(settings["dexConfig"], json!({"connectors": [{"name": "Directory", "type": "ldap"}]}));

    assert_eq!(log_in(&server, &provider, "CgNhbm4")?.run(&["app", "list", "-o", "name"])?.trim(), "dex/bank");
    let Some(browser) = Browser::start_or_skip()? else { return Ok(()) };
    browser.go(&format!("{}/apps/bank", server.0.url()))?;
    browser.wait_for_text_in("#single-sign-on", "Sign in with Directory")?;
    browser.click("#single-sign-on")?;
    browser.click("#CgNhbm4")?;
    browser.wait_for_text("ann@example.com")?;
    assert_eq!(browser.url()?, format!("{}/apps/bank", server.0.url()));
    Ok(())
}
