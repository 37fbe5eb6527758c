//! Local accounts, their policies and their tokens, and the tokens of project roles.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_testbed::objects::{items, text};
use wharf_testbed::{Argocd, until};

use super::{call, listed, set_policy, two_projects};
use crate::server::{Server, plane};
use crate::sign_in::signed;

#[test]
fn an_account_has_what_the_policy_gives_it_until_its_token_is_revoked() -> Result<()> {
    let (server, replica) = (Server::new("accounts")?, Server::new("accounts")?);
    two_projects(&server)?;
    let (admin, none) = (server.token()?, Value::Null);
    let sees = |token: &str, apps: &str| until(apps, || Ok(listed(&replica, ("token", token))? == apps));
    sees(&admin, "bank shop")?;
    let ci = server.0.account("ci", "p, ci, applications, get, shop/*, allow")?;
    assert_eq!(listed(&replica, ("token", &ci))?, "shop");
    let can = |question: &str| {
        Ok::<_, anyhow::Error>(call(&server, &ci, "GET", &format!("account/can-i/{question}"), &none)?.body)
    };
    assert_eq!(can("applications/get/shop/team/web")?["value"], "yes");
    assert_eq!(can("applications/sync/shop%2Fshop")?["value"], "no");
    assert_eq!(can("applications/eat/x")?["code"], 3);

    // It sees and looks after itself, and no other.
    let own = call(&server, &ci, "GET", "account", &none)?.body;
    assert_eq!((items(&own["items"]).len(), &own["items"][0]["capabilities"]), (1, &json!(["apiKey"])));
    for (method, path) in [
        ("GET", "account/admin"),
        ("GET", "account/absent"),
        ("POST", "account/admin/token"),
        ("PUT", "account/password"),
    ] {
        assert_eq!(call(&server, &ci, method, path, &json!({}))?.status, 403, "{path}");
    }
    assert_eq!(call(&server, &admin, "POST", "account/admin/token", &json!({}))?.body["code"], 9);
    let scrape =
        || Ok::<_, anyhow::Error>(server.send("GET", "/metrics", &[("token", &ci), ("via", "proxy")], "")?.status);
    assert_eq!(scrape()?, 403);

    set_policy(&server, json!({"policy.default": "role:readonly"}))?;
    until("a reader of everything may scrape", || Ok(scrape()? == 200))?;
    set_policy(&server, json!({"policy.default": "role:readonly", "policy.csv": "p, ci, deny"}))?;
    sees(&ci, "")?;
    assert!(listed(&replica, ("token", &admin))? == "bank shop" && replica.0.log().contains("line 1 of policy.csv"));
    set_policy(&server, json!({}))?;

    let argocd = Argocd::bearing(&server.0, &admin)?;
    let second =
        argocd.run(&["account", "generate-token", "--account", "ci", "--id", "second", "--expires-in", "1h"])?;
    sees(second.trim(), "shop")?;
    assert_eq!(call(&server, &admin, "POST", "account/ci/token", &json!({"id": "second"}))?.body["code"], 6);
    assert!(argocd.run(&["account", "get", "--account", "ci"])?.contains("second"));
    argocd.run(&["account", "delete-token", "--account", "ci", "second"])?;
    assert_eq!(listed(&server, ("token", second.trim()))?, "401");
    sees(second.trim(), "401")?;
    assert_eq!(listed(&replica, ("token", &ci))?, "shop");
    let events = plane()?.client().list("v1", "Event", "accounts")?;
    assert!(events.iter().any(|event| event["message"] == "admin deleted the token second of the account ci"));

    // A password, and a session that ends on every replica.
    server.0.configure(json!({"accounts.ann": "login"}))?;
    let change = |token, name, current: &str, new| {
        let body = json!({"name": name, "currentPassword": current, "newPassword": new});
        Ok::<_, anyhow::Error>(call(&server, token, "PUT", "account/password", &body)?.status)
    };
    assert_eq!(change(&admin, "ann", "not the admin's", "ann-s own secret")?, 403);
    assert_eq!(change(&admin, "ann", &server.password()?, "short")?, 400);
    assert_eq!(change(&admin, "ann", &server.password()?, "ann-s own secret")?, 200);
    let ann = text(&replica.sign_in("ann", "ann-s own secret")?.body["token"]).to_owned();
    assert_eq!(change(&ann, "admin", "ann-s own secret", "taken over")?, 403);
    let cookie = format!("argocd.token={ann}");
    assert_eq!(
        server.send("POST", "/auth/logout", &[("cookie", &cookie), ("origin", "https://other.example")], "")?.status,
        403
    );
    sees(&ann, "")?;
    assert_eq!(server.send("POST", "/auth/logout", &[("cookie", &cookie)], "")?.status, 303);
    sees(&ann, "401")?;
    for _ in 0..5 {
        assert_eq!(server.sign_in("ann", "a guess")?.status, 401);
    }
    assert_eq!(server.sign_in("ann", "ann-s own secret")?.status, 401);
    assert!(server.accepts(&server.token()?)?);
    assert!([&ci, &ann, "ann-s own secret"].iter().all(|secret| !server.0.log().contains(secret)));
    Ok(())
}

#[test]
fn an_open_stream_follows_the_policy_and_ends_with_its_token() -> Result<()> {
    let server = Server::new("streams")?;
    two_projects(&server)?;
    let reader_of = |project| server.0.account("ci", &format!("p, ci, applications, get, {project}/*, allow"));
    let token = reader_of("shop")?;
    let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_mins(2)));
    let request = config.build().new_agent().get(format!("{}/api/v1/stream/applications", server.0.url()));
    let mut lines = BufReader::new(request.header("token", &token).call()?.into_body().into_reader()).lines();
    let mut next = || -> Result<String> {
        loop {
            let line: Value = serde_json::from_str(&lines.next().context("the stream has ended")??)?;
            match (text(&line["result"]["type"]), &line["result"]["application"]) {
                ("MODIFIED", _) => {}
                ("", _) => return Ok(text(&line["error"]["message"]).to_owned()),
                (change, app) => return Ok(format!("{change} {}", text(&app["metadata"]["name"]))),
            }
        }
    };
    assert_eq!(next()?, "ADDED shop");
    reader_of("bank")?;
    assert_eq!([next()?, next()?], ["DELETED shop", "ADDED bank"]);

    for listed in items(&call(&server, &token, "GET", "account/ci", &Value::Null)?.body["tokens"]) {
        call(&server, &server.token()?, "DELETE", &format!("account/ci/token/{}", text(&listed["id"])), &Value::Null)?;
    }
    assert_eq!(next()?, "invalid session: the token has been revoked");
    assert!(lines.next().is_none());
    Ok(())
}

#[test]
fn a_roles_token_holds_in_its_project_while_the_project_lists_it() -> Result<()> {
    let server = Server::new("roles")?;
    let (shop, client, now) = (two_projects(&server)?, plane()?.client(), Timestamp::now().as_second());
    let claims = json!({"iss": "argocd", "sub": "proj:shop:dev", "iat": now, "nbf": now, "jti": "one"});
    let token = signed(&server.stored("argocd-secret", "server.secretkey")?, "HS256", &claims)?;
    let list = |tokens: Value| client.patch(&shop, json!({"status": {"jwtTokensByRole": {"dev": {"items": tokens}}}}));
    assert_eq!(listed(&server, ("token", &token))?, "401");
    list(json!([{"id": "one", "iat": now}]))?;
    until("it sees its own app", || Ok(listed(&server, ("token", &token))? == "shop"))?;
    let can = |question| call(&server, &token, "GET", &format!("account/can-i/{question}"), &Value::Null);
    assert_eq!(can("projects/get/shop")?.body["value"], "yes");
    for question in ["projects/update/shop", "applications/get/bank/bank", "accounts/update/admin", "clusters/create/x"]
    {
        assert_eq!(can(question)?.body["value"], "no", "{question}");
    }
    list(json!([{"id": "two", "iat": now}]))?;
    until("it is revoked", || Ok(listed(&server, ("token", &token))? == "401"))
}
