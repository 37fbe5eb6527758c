//! Local accounts: their passwords and tokens, and what the caller may do.

use std::cmp::Reverse;
use std::time::Duration;

use jiff::Timestamp;
use regex_lite::Regex;
use serde_json::{Value, json};
use wharf_cluster::Permit;
use wharf_manifest::Object;
use wharf_rbac::{ACTIONS, RESOURCES};
use wharf_view::Deed;

use crate::auth::account::{self, API_KEY, Account, ApiToken};
use crate::auth::{AuthError, Config, FRESHNESS, MOST_ROUNDS, Origin, password, random_text, token};
use crate::rpc::{Call, Method, Reply};
use crate::secrets::{self, ARGOCD_SECRET};
use crate::wire::{ApiError, Code, without_blanks};

/// All accounts share one Secret, which none of them may fill.
const MOST_TOKENS: usize = 500;
const LONGEST_ID: usize = 128;
/// Somebody who has no password to show must have signed in this recently to set one.
const RECENT_SECONDS: i64 = 300;

pub fn methods() -> Vec<Method> {
    vec![
        Method::unary("account.AccountService/CanI", can_i)
            .rest("GET /api/v1/account/can-i/{resource}/{action}/{subresource}")
            .rest("GET /api/v1/account/can-i/{resource}/{action}/{subresource}/{second}")
            .rest("GET /api/v1/account/can-i/{resource}/{action}/{subresource}/{second}/{third}"),
        Method::unary("account.AccountService/ListAccounts", list).rest("GET /api/v1/account"),
        Method::unary("account.AccountService/GetAccount", get).rest("GET /api/v1/account/{name}"),
        Method::unary("account.AccountService/UpdatePassword", update_password).rest("PUT /api/v1/account/password *"),
        Method::unary("account.AccountService/CreateToken", create_token).rest("POST /api/v1/account/{name}/token *"),
        Method::unary("account.AccountService/DeleteToken", delete_token)
            .rest("DELETE /api/v1/account/{name}/token/{id}"),
    ]
}

async fn can_i(call: Call) -> Reply {
    let (resource, action) = (call.text("resource"), call.text("action"));
    let verb = action.split('/').next().unwrap_or_default();
    for (field, word, known) in [("resource", resource, &RESOURCES[..]), ("action", verb, &ACTIONS[..])] {
        if !known.contains(&word) {
            return Err(Code::InvalidArgument.saying(format!("the {field} must be one of {}", known.join(", "))));
        }
    }
    let object = ["subresource", "second", "third"].map(|part| call.texts(part)).concat().join("/");
    Ok(json!({"value": if call.user.can(resource, action, &object) { "yes" } else { "no" }}))
}

async fn list(call: Call) -> Reply {
    let config = call.sessions.config(FRESHNESS).await?;
    let visible = config.accounts.values().filter(|account| require(&call, "get", &account.name).is_ok());
    Ok(json!({"items": visible.map(shown).collect::<Vec<_>>()}))
}

async fn get(call: Call) -> Reply {
    require(&call, "get", call.text("name"))?;
    Ok(shown(find(&*call.sessions.config(FRESHNESS).await?, call.text("name"))?))
}

async fn update_password(call: Call) -> Reply {
    let name = call.texts("name").pop().or(call.user.account()).unwrap_or_default();
    require(&call, "update", name)?;
    let refusal = |message| Err(Code::PermissionDenied.saying(format!("permission denied: {message}")));
    match (&call.user.pass.origin, call.user.account()) {
        (_, Some(caller)) => match call.sessions.check_password(caller, call.text("currentPassword")).await {
            Err(AuthError::WrongPassword) => return refusal("the current password does not match"),
            checked => drop(checked?),
        },
        (Origin::Provider { issued_at, .. }, _) if *issued_at >= Timestamp::now().as_second() - RECENT_SECONDS => {}
        (Origin::Provider { .. }, _) => return refusal("sign in again, as with `argocd relogin`, to set a password"),
        _ => return refusal("a project's role cannot set a password"),
    }
    let (config, new) = (call.sessions.config(FRESHNESS).await?, call.text("newPassword"));
    let pattern = Regex::new(config.password_pattern())
        .map_err(|_| Code::FailedPrecondition.saying("passwordPattern in argocd-cm is not a regular expression"))?;
    if new.is_empty() || new.len() > password::LONGEST || !pattern.is_match(new) {
        let cure = format!("the new password must match {pattern}, and have 1 to {} bytes", password::LONGEST);
        return Err(Code::InvalidArgument.saying(cure));
    }
    let hash = password::hash(new.to_owned()).await?;
    edit(&call, name, "changed the password", |_, _, secret| {
        account::set_password(secret, name, &hash);
        Ok(json!({}))
    })
    .await
}

async fn create_token(call: Call) -> Reply {
    let name = call.text("name");
    require(&call, "update", name)?;
    // An ID is given on command lines, where a leading dash would pass for a flag.
    let id = call
        .texts("id")
        .pop()
        .map_or_else(|| random_text::<15>().map(|id| id.replace('-', "x")), |id| Ok(id.to_owned()))?;
    let life = call.request["expiresIn"].as_i64().unwrap_or_default();
    if id.len() > LONGEST_ID || id.contains(char::is_control) || life < 0 {
        let cure = format!("a token's ID is one line of at most {LONGEST_ID} bytes, and expiresIn is not negative");
        return Err(Code::InvalidArgument.saying(cure));
    }
    edit(&call, name, &format!("created the token {id}"), |config, account, secret| {
        if !account.may(API_KEY) {
            let cure = format!("the account {name} cannot have tokens: add {API_KEY} to accounts.{name} in argocd-cm");
            return Err(Code::FailedPrecondition.saying(cure));
        } else if account.tokens.iter().any(|token| token.id == id) {
            return Err(Code::AlreadyExists.saying(format!("the account {name} already has a token with the ID {id}")));
        } else if account.tokens.len() >= MOST_TOKENS {
            return Err(
                Code::ResourceExhausted.saying(format!("the account {name} has {MOST_TOKENS} tokens: delete some"))
            );
        }
        let iat = Timestamp::now().as_second();
        let entry = ApiToken { id: id.clone(), iat, exp: (life > 0).then(|| iat.saturating_add(life)) };
        let token = token::issue(config, &format!("{name}:{API_KEY}"), &id, iat, entry.exp)?;
        account::set_tokens(secret, name, &[&account.tokens[..], &[entry]].concat());
        Ok(json!({"token": token}))
    })
    .await
}

async fn delete_token(call: Call) -> Reply {
    let (name, id) = (call.text("name"), call.text("id"));
    require(&call, "update", name)?;
    edit(&call, name, &format!("deleted the token {id}"), |_, account, secret| {
        let rest: Vec<ApiToken> = account.tokens.iter().filter(|token| token.id != id).cloned().collect();
        if rest.len() == account.tokens.len() {
            return Err(Code::NotFound.saying(format!("the account {name} has no token with the ID {id}")));
        }
        account::set_tokens(secret, name, &rest);
        Ok(json!({}))
    })
    .await
}

/// An account needs no rule to look after itself.
fn require(call: &Call, action: &str, name: &str) -> Result<(), ApiError> {
    if call.user.account() == Some(name) { Ok(()) } else { Ok(call.user.require("accounts", action, name)?) }
}

fn find<'a>(config: &'a Config, name: &str) -> Result<&'a Account, ApiError> {
    let cure = || format!("there is no account called {name:?}: an account is a key accounts.NAME of argocd-cm");
    config.accounts.get(name).ok_or_else(|| Code::NotFound.saying(cure()))
}

/// Changes `argocd-secret`, afresh for as long as others do so too.
async fn edit(call: &Call, name: &str, what: &str, change: impl Fn(&Config, &Account, &mut Object) -> Reply) -> Reply {
    for _ in 0..MOST_ROUNDS {
        let config = call.sessions.config(Duration::ZERO).await?;
        let mut secret = config.stored.secret.clone();
        let reply = change(&config, find(&config, name)?, &mut secret)?;
        match call.view.api().put(&Permit::for_command(), &secrets::resource(), secret).await {
            Err(error) if error.code() == Some(409) => {}
            Err(error) => return Err(ApiError::of_write(error)),
            Ok(secret) => {
                let what = format!("{what} of the account {name}");
                call.view.record(&secret, &call.user.name, Deed::ResourceUpdated, &what).await;
                // So that it holds for the very next request. If this fails, so will that.
                call.sessions.config(Duration::ZERO).await.ok();
                return Ok(reply);
            }
        }
    }
    Err(Code::Aborted.saying(format!("{ARGOCD_SECRET} keeps changing: try again")))
}

fn shown(account: &Account) -> Value {
    let mut tokens: Vec<&ApiToken> = account.tokens.iter().collect();
    tokens.sort_by_key(|token| Reverse(token.iat));
    let token = |it: &ApiToken| without_blanks(json!({"id": it.id, "issuedAt": it.iat, "expiresAt": it.exp}));
    without_blanks(json!({
        "name": account.name,
        "enabled": account.enabled,
        "capabilities": account.capabilities,
        "tokens": tokens.into_iter().map(token).collect::<Vec<_>>(),
    }))
}
