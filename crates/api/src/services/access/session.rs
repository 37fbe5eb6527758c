//! Signing in and out.

use serde_json::json;

use crate::auth::{ISSUER, Origin};
use crate::rpc::{Call, Method, Reply};
use crate::wire::without_blanks;

pub fn methods() -> Vec<Method> {
    vec![
        Method::unary("session.SessionService/Create", create).rest("POST /api/v1/session *").open().lenient(),
        Method::unary("session.SessionService/Delete", delete).rest("DELETE /api/v1/session"),
        Method::unary("session.SessionService/GetUserInfo", user_info).rest("GET /api/v1/session/userinfo"),
    ]
}

async fn create(call: Call) -> Reply {
    let token = call.sessions.sign_in(call.text("username"), call.text("password")).await?;
    call.cookie.get_or_init(|| call.sessions.cookie(&token));
    Ok(json!({"token": token}))
}

async fn delete(call: Call) -> Reply {
    call.sessions.sign_out(&call.headers).await?;
    call.cookie.get_or_init(|| call.sessions.expired_cookie());
    Ok(json!({}))
}

async fn user_info(call: Call) -> Reply {
    let (issuer, groups) = match &call.user.pass.origin {
        Origin::Provider { issuer, groups, .. } => (issuer.as_str(), groups.as_slice()),
        _ => (ISSUER, &[][..]),
    };
    Ok(without_blanks(json!({"loggedIn": true, "username": call.user.name, "iss": issuer, "groups": groups})))
}
