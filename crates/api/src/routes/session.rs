//! `/api/v1/session`.

use axum::Extension;
use axum::extract::State;
use axum::http::header::SET_COOKIE;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::json;

use crate::auth::ISSUER;
use crate::wire::{ApiError, Json};
use crate::{Sessions, User};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Credentials {
    username: String,
    password: String,
}

pub async fn create(
    State(sessions): State<Sessions>,
    Json(given): Json<Credentials>,
) -> Result<impl IntoResponse, ApiError> {
    let token = sessions.sign_in(&given.username, &given.password).await?;
    Ok(([(SET_COOKIE, sessions.cookie(&token))], Json(json!({"token": token}))))
}

pub async fn delete(State(sessions): State<Sessions>) -> impl IntoResponse {
    ([(SET_COOKIE, sessions.expired_cookie())], Json(json!({})))
}

pub async fn user_info(Extension(user): Extension<User>) -> Json {
    Json(json!({"loggedIn": true, "username": user.name, "iss": ISSUER}))
}
