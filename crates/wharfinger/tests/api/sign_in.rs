//! Who gets in.

use std::thread;

use anyhow::Result;
use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;
use wharf_testbed::objects::text;
use wharf_testbed::until;

use crate::server::{APPS, SESSION, Server, plane};

fn mint(key: &str, algorithm: &str, subject: &str, life: i64) -> Result<String> {
    let now = Timestamp::now().as_second();
    let claims = json!({"iss": "argocd", "sub": subject, "iat": now, "exp": now + life, "jti": "id"});
    signed(key, algorithm, &claims)
}

pub fn signed(key: &str, algorithm: &str, claims: &Value) -> Result<String> {
    let message = [&json!({"alg": algorithm}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let message = message.join(".");
    let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes())?.chain_update(&message).finalize().into_bytes();
    Ok(format!("{message}.{}", if algorithm == "none" { String::new() } else { BASE64_URL_SAFE_NO_PAD.encode(mac) }))
}

#[test]
fn nothing_but_health_version_and_sign_in_answers_without_a_good_token() -> Result<()> {
    let server = Server::new("closed")?;
    let key = server.stored("argocd-secret", "server.secretkey")?;
    assert!(server.accepts(&mint(&key, "HS256", "admin:login", 600)?)?);
    let bad = [
        mint("another key", "HS256", "admin:login", 600)?,
        mint(&key, "HS256", "admin:login", -1)?,
        mint(&key, "none", "admin:login", 600)?,
        mint(&key, "HS256", "alice:login", 600)?,
    ];
    for (method, path) in [
        ("DELETE", "session"),
        ("GET", "session/userinfo"),
        ("GET", "applications"),
        ("GET", "applications/a"),
        ("POST", "applications/a/sync"),
        ("DELETE", "applications/a/operation"),
        ("GET", "applications/a/resource-tree"),
        ("GET", "applications/a/managed-resources"),
        ("GET", "unknown"),
    ] {
        for headers in bad.iter().map(|token| vec![("token", token.as_str())]).chain([vec![]]) {
            let answer = server.send(method, &format!("/api/v1/{path}"), &headers, "")?;
            assert_eq!((answer.status, &answer.body["code"]), (401, &json!(16)), "{path} {headers:?}");
        }
    }
    assert!(text(&server.send("GET", "/api/version", &[], "")?.body["Version"]).starts_with('v'));
    let mistyped = server.send("POST", SESSION, &[], r#"{"password": 8675309}"#)?;
    assert!(mistyped.status == 400 && !mistyped.body.to_string().contains("8675309"), "{mistyped:?}");
    assert_eq!(server.send("POST", SESSION, &[], &" ".repeat((1 << 20) + 1))?.status, 413);
    Ok(())
}

#[test]
fn processes_agree_on_the_first_password_and_changes_need_no_restart() -> Result<()> {
    let rival = Server::install("first")?;
    let rival = thread::spawn(|| Server::start(rival));
    let (mut server, rival) = (Server::new("first")?, rival.join().unwrap()?);
    let (password, token) = (server.password()?, server.token()?);
    assert!(rival.accepts(&token)? && server.accepts(&rival.token()?)?);

    let (client, secret) = (plane()?.client(), server.secret("argocd-secret"));
    let complete = client.live(&secret)?;
    server.0.restart()?;
    assert!(server.accepts(&token)? && client.live(&secret)? == complete);

    server.0.configure(json!({"admin.enabled": "false"}))?;
    assert!(text(&server.sign_in("admin", &password)?.body["message"]).contains("disabled"));
    assert!(!server.accepts(&token)?);
    server.0.configure(json!({}))?;
    until("the token holds again", || server.accepts(&token))?;

    client.patch(&secret, json!({"data": {"admin.password": null}}))?;
    assert_eq!(server.sign_in("admin", &password)?.status, 401);
    assert!(!server.accepts(&token)? && server.accepts(&server.token()?)?);
    assert!(!server.0.log().contains(&password) && !server.0.log().contains(&token));
    Ok(())
}

#[test]
fn five_failures_lock_the_admin_out_even_if_they_come_at_once() -> Result<()> {
    let server = Server::new("limit")?;
    let password = server.password()?;
    for _ in 0..5 {
        assert_eq!(server.sign_in("alice", &password)?.status, 401);
    }
    let token = server.token()?;
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(server.sign_in("admin", "wrong").unwrap().status, 401));
        }
    });
    assert_eq!(server.sign_in("admin", &password)?.body, server.sign_in("admin", "wrong")?.body);
    assert!(server.accepts(&token)?);
    Ok(())
}

#[test]
fn the_cookie_changes_nothing_for_another_site() -> Result<()> {
    let server = Server::new("cookie")?;
    let answer = server.sign_in("admin", &server.password()?)?;
    let (cookie, attributes) = answer.headers["set-cookie"].to_str()?.split_once("; ").unwrap();
    assert_eq!(attributes, "Path=/; HttpOnly; SameSite=Lax");
    assert_eq!(server.send("GET", APPS, &[("cookie", cookie)], "")?.status, 200);
    let sign_out = |origin: &str, media: &str| {
        server.send("DELETE", SESSION, &[("cookie", cookie), ("origin", origin), ("content-type", media)], "")
    };
    assert_eq!(sign_out("https://other.example", "application/json")?.status, 403);
    assert_eq!(sign_out(&server.0.url(), "text/plain")?.status, 415);
    assert!(sign_out(&server.0.url(), "application/json")?.headers["set-cookie"].to_str()?.ends_with("Max-Age=0"));
    Ok(())
}

#[test]
fn sign_in_says_why_when_the_secret_is_not_ours_to_write_or_read() -> Result<()> {
    let alongside = Server::start(Server::install("beside")?.with_flags(&["--alongside"]))?;
    let forbidden = Server::start(Server::install("beside")?.unprivileged(plane()?)?)?;
    for (server, reason) in [(&alongside, "has no admin.password"), (&forbidden, "forbidden")] {
        let answer = server.sign_in("admin", "any")?;
        assert!(answer.status == 503 && text(&answer.body["message"]).contains(reason), "{answer:?}");
    }
    assert_eq!(plane()?.client().get(&alongside.secret("argocd-secret"))?, None);
    Ok(())
}
