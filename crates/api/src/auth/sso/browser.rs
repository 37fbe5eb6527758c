//! A browser's way to the provider and back, and out again.

use std::collections::HashMap;

use axum::Router;
use axum::extract::State;
use axum::http::header::{HOST, REFRESH, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::middleware::map_response;
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::config::is_web;
use super::{dex, seal, urls};
use crate::auth::headers::{self, is_same_origin};
use crate::auth::jwt::Jwt;
use crate::auth::{AuthError, Config, FRESHNESS, Origin, Sessions, random_text};
use crate::rpc::gate;

/// The verbs and paths of [`sign_in_router`]. All of them are open, for they are how one comes by a token or drops it.
pub const SIGN_IN_ROUTES: &[(&str, &str)] = &[
    ("GET", "/auth/login"),
    ("GET", "/auth/callback"),
    ("POST", "/auth/logout"),
    ("GET", "/api/dex/{*rest}"),
    ("POST", "/api/dex/{*rest}"),
];

const COOKIE: &str = "wharfinger.sign-in";
/// How long somebody may take at the provider.
const PATIENCE_SECONDS: i64 = 900;
/// It must fit into the cookie.
const LONGEST_RETURN: usize = 1500;

pub fn sign_in_router(sessions: Sessions) -> Router {
    Router::new()
        .route("/auth/login", get(async |State(it), headers, uri| answer(leave(it, headers, uri).await)))
        .route("/auth/callback", get(async |State(it), headers, uri| answer(come_back(it, headers, uri).await)))
        .route("/auth/logout", post(async |State(it), headers| answer(sign_out(it, headers).await)))
        .route_layer(map_response(gate::seal))
        .route("/api/dex/{*rest}", get(dex::pass_on).post(dex::pass_on))
        .with_state(sessions)
}

type Outcome = Result<Response, AuthError>;

fn answer(outcome: Outcome) -> Response {
    outcome.unwrap_or_else(|error| refusal(&error))
}

/// In plain text, for somebody who is looking at it.
pub fn refusal(error: &AuthError) -> Response {
    (error.status(), format!("{error}\n")).into_response()
}

fn not_set_up() -> Response {
    (StatusCode::NOT_FOUND, "single sign-on is not set up: add oidc.config to argocd-cm\n").into_response()
}

async fn leave(sessions: Sessions, headers: HeaderMap, uri: Uri) -> Outcome {
    let Some(provider) = sessions.provider().await? else { return Ok(not_set_up()) };
    let (config, published, oidc) = (sessions.config(FRESHNESS).await?, provider.published().await?, &provider.oidc);
    let site = site(&config, &headers)?;
    let (state, nonce, redirect) = (random_text::<24>()?, random_text::<24>()?, format!("{site}/auth/callback"));
    let verifier = (oidc.wants_pkce || published.offers_pkce()).then(random_text::<32>).transpose()?;
    let under_way = json!({
        "state": state,
        "nonce": nonce,
        "verifier": verifier,
        "redirect": redirect,
        "return": local(query(&uri).get("return_url").map_or("", String::as_str), &site),
        "exp": Timestamp::now().as_second() + PATIENCE_SECONDS,
    });
    let cookie = format!(
        "{COOKIE}={}; Path=/auth; Max-Age={PATIENCE_SECONDS}",
        seal::close(seal::UNDER_WAY, &under_way, &config)?
    );

    let mut asked = form_urlencoded::Serializer::new(String::new());
    asked.extend_pairs([("response_type", "code"), ("client_id", &oidc.client_id), ("scope", &oidc.scope())]);
    asked.extend_pairs([("redirect_uri", redirect), ("state", state), ("nonce", nonce)]);
    if let Some(verifier) = verifier {
        let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
        asked.extend_pairs([("code_challenge", &*challenge), ("code_challenge_method", "S256")]);
    }
    if !oidc.requested_claims.is_empty() {
        asked.append_pair("claims", &json!({"id_token": oidc.requested_claims}).to_string());
    }
    if !oidc.domain_hint.is_empty() {
        asked.append_pair("domain_hint", &oidc.domain_hint);
    }
    let url = published.endpoint("authorization_endpoint")?;
    let url = format!("{url}{}{}", if url.contains('?') { '&' } else { '?' }, asked.finish());
    Ok(redirect_with(&sessions, &site, [cookie], &url))
}

async fn come_back(sessions: Sessions, headers: HeaderMap, uri: Uri) -> Outcome {
    let Some(provider) = sessions.provider().await? else { return Ok(not_set_up()) };
    let (config, query, now) = (sessions.config(FRESHNESS).await?, query(&uri), Timestamp::now().as_second());
    let sent = |name: &str| query.get(name).map_or("", String::as_str);
    let is_ours =
        |it: &Jwt| seal::open(seal::UNDER_WAY, it, &config, now).is_some() && it.text("state") == sent("state");
    let under_way =
        headers::cookie(&headers, COOKIE).and_then(Jwt::parse).filter(is_ours).ok_or(AuthError::BadToken(
            "this browser did not begin that sign-in, or took too long: begin again, at the url in argocd-cm",
        ))?;
    if sent("code").is_empty() {
        let why: String = format!("{} {}", sent("error"), sent("error_description")).chars().take(300).collect();
        return Ok((StatusCode::UNAUTHORIZED, format!("the identity provider refused: {why}\n")).into_response());
    }

    let redirect = under_way.text("redirect");
    let mut fields = vec![("grant_type", "authorization_code"), ("code", sent("code")), ("redirect_uri", redirect)];
    fields.extend(under_way.claims["verifier"].as_str().map(|verifier| ("code_verifier", verifier)));
    let tokens = provider.redeem(&fields).await?;
    let fault = |what: &str| AuthError::Provider(what.to_owned());
    let mut session = tokens["id_token"].as_str().unwrap_or_default().to_owned();
    let id_token =
        Jwt::parse(&session).ok_or_else(|| fault("the provider gave no ID token: ask for the scope openid"))?;
    provider.verify(&id_token, now).await?;
    if id_token.text("nonce") != under_way.text("nonce") {
        return Err(AuthError::BadToken("the token is from another sign-in"));
    }
    if provider.oidc.enable_user_info_groups {
        let info = provider.user_info(tokens["access_token"].as_str().unwrap_or_default()).await?;
        if info["sub"] != id_token.text("sub") {
            return Err(fault("the provider's user info is about somebody else"));
        }
        let claims = json!({"idToken": session, "groups": info["groups"], "exp": id_token.time("exp")});
        session = seal::close(seal::USER_INFO, &claims, &config)?;
    }

    let user = sessions.verify(&session).await?;
    let too_long = || fault("the token is too long for cookies: have the provider put fewer groups into it");
    let cookies = headers::token_cookies(&session).ok_or_else(too_long)?.into_iter().map(|pair| pair + "; Path=/");
    tracing::info!(user = user.name, issuer = provider.oidc.issuer, "signed in");
    let cookies = cookies.chain([format!("{COOKIE}=; Path=/auth; Max-Age=0")]);
    Ok(redirect_with(&sessions, redirect, cookies, under_way.text("return")))
}

async fn sign_out(sessions: Sessions, headers: HeaderMap) -> Outcome {
    if !is_same_origin(&headers) {
        return Ok((StatusCode::FORBIDDEN, "the request comes from another site\n").into_response());
    }
    let onward = provider_logout(&sessions, &headers).await;
    let response = match (sessions.sign_out(&headers).await, onward) {
        (Err(error), _) => refusal(&error),
        // Our pages may send a form only to us, and browsers count a redirect as part of that.
        (Ok(()), Some(url)) => ([(REFRESH, format!("0; url={url}"))], "signed out\n").into_response(),
        (Ok(()), None) => Redirect::to("/login").into_response(),
    };
    let parts = headers::cookies(&headers).map(|(name, _)| name).filter(|name| name.starts_with("argocd.token-"));
    let parts = parts.filter(|name| name.bytes().all(|byte| byte.is_ascii_graphic()));
    let expired = parts.map(|name| format!("{name}=; Path=/; Max-Age=0")).chain([sessions.expired_cookie()]);
    Ok((AppendHeaders(expired.map(|cookie| (SET_COOKIE, cookie))), response).into_response())
}

/// Where the provider ends its own session, if this one is of its making.
async fn provider_logout(sessions: &Sessions, headers: &HeaderMap) -> Option<String> {
    let Origin::Provider { .. } = sessions.identify(headers).await.ok()?.pass.origin else { return None };
    let (provider, config) = (sessions.provider().await.ok()??, sessions.config(FRESHNESS).await.ok()?);
    let session = headers::token(headers)?;
    let token = Jwt::parse(&session)?;
    let id_token = seal::open(seal::USER_INFO, &token, &config, 0).map_or(&*session, |_| token.text("idToken"));
    let url = provider.oidc.logout_url.replace("{{token}}", id_token);
    Some(url.replace("{{logoutRedirectURL}}", &site(&config, headers).ok()?)).filter(|url| is_web(url))
}

fn query(uri: &Uri) -> HashMap<String, String> {
    form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

/// Behind a proxy that ends TLS, the site's address tells that the cookies need not travel without it.
fn redirect_with(sessions: &Sessions, site: &str, cookies: impl IntoIterator<Item = String>, url: &str) -> Response {
    let secure = if sessions.0.options.tls || site.starts_with("https:") { "; Secure" } else { "" };
    let cookies = cookies.into_iter().map(|cookie| (SET_COOKIE, format!("{cookie}; HttpOnly; SameSite=Lax{secure}")));
    (AppendHeaders(cookies), Redirect::to(url)).into_response()
}

/// Which of our addresses the request came to. `Host` only chooses among those that the settings give.
fn site(config: &Config, headers: &HeaderMap) -> Result<String, AuthError> {
    let (urls, host) = (urls(config), headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default());
    let named = urls.iter().find(|url| url.split('/').nth(2).is_some_and(|ours| ours.eq_ignore_ascii_case(host)));
    let lacking = || AuthError::Provider("set url in argocd-cm to the address at which people reach us".to_owned());
    named.or(urls.first()).cloned().ok_or_else(lacking)
}

/// A path on this site, whatever was asked for.
fn local<'a>(address: &'a str, site: &str) -> &'a str {
    let path = address.strip_prefix(site).unwrap_or(address);
    let is_plain = path.len() <= LONGEST_RETURN && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && path.starts_with('/') && !path.starts_with("//") { path } else { "/" }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::auth::config::tests::config;

    #[test]
    fn the_way_back_never_leaves_the_site() {
        let local = |address| local(address, "https://cd.example");
        assert_eq!([local("/apps/a?b=1"), local("https://cd.example/apps/a?b=1")], ["/apps/a?b=1"; 2]);
        for address in ["", "https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "/a\r\nb: c"] {
            assert_eq!(local(address), "/");
        }
        for address in ["https://cd.example.org/", "https://cd.example@a.example/", "https://cd.example//a.example"] {
            assert_eq!(local(address), "/");
        }
    }

    #[test]
    fn the_host_only_chooses_among_our_addresses() {
        let config = config(&[], json!({"url": "https://a.example/", "additionalUrls": "- https://b.example:8443"}));
        let at = |host: &str| site(&config, &[(HOST, host.parse().unwrap())].into_iter().collect()).unwrap();
        assert_eq!([at("b.example:8443"), at("c.example")], ["https://b.example:8443", "https://a.example"]);
    }
}
