//! Signing in and out, and the choice of a theme.

use askama::Template;
use axum::Form;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::HeaderMap;
use http::header::SET_COOKIE;
use serde::Deserialize;
use wharf_api::AuthError;

use crate::page::{self, Page, THEME_COOKIE, THEMES};
use crate::{Ui, links};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    username: String,
    password: String,
    token: String,
    theme: String,
    next: String,
}

#[derive(Template)]
#[template(path = "login.html")]
struct Login<'a> {
    username: &'a str,
    next: &'a str,
    error: Option<String>,
    /// The name of the identity provider, if there is one.
    provider: Option<String>,
}

impl Login<'_> {
    fn way_to_provider(&self) -> String {
        links::with_query("/auth/login", &[("return_url", self.next)])
    }
}

pub async fn form(State(ui): State<Ui>, headers: HeaderMap, Query(fields): Query<Fields>) -> Response {
    if fields.token.is_empty() {
        return ask(&ui, &headers, &fields, None).await;
    }
    match ui.sessions.verify(&fields.token).await {
        Ok(_) => admit(&ui, &fields.token, &fields.next),
        Err(error) => ask(&ui, &headers, &fields, Some(&error)).await,
    }
}

pub async fn sign_in(State(ui): State<Ui>, headers: HeaderMap, Form(fields): Form<Fields>) -> Response {
    match ui.sessions.sign_in(&fields.username, &fields.password).await {
        Ok(token) => admit(&ui, &token, &fields.next),
        Err(error) => ask(&ui, &headers, &fields, Some(&error)).await,
    }
}

/// Pages sign out at `/auth/logout`, which ends the session at the identity provider too.
pub async fn sign_out(State(ui): State<Ui>, headers: HeaderMap) -> Response {
    let cookie = [(SET_COOKIE, ui.sessions.expired_cookie())];
    match ui.sessions.sign_out(&headers).await {
        Ok(()) => (cookie, Redirect::to("/login")).into_response(),
        Err(error) => (cookie, ask(&ui, &headers, &Fields::default(), Some(&error)).await).into_response(),
    }
}

pub async fn choose_theme(Form(fields): Form<Fields>) -> Response {
    let theme = THEMES.into_iter().find(|theme| *theme == fields.theme).unwrap_or(THEMES[0]);
    let cookie = format!("{THEME_COOKIE}={theme}; Path=/; Max-Age=31536000; SameSite=Lax; HttpOnly");
    ([(SET_COOKIE, cookie)], Redirect::to(links::local(&fields.next))).into_response()
}

/// For a token that cannot be checked just now. If the provider is at fault, a local account still works.
pub async fn explain(ui: &Ui, headers: &HeaderMap, next: &str, error: &AuthError) -> Response {
    ask(ui, headers, &Fields { next: next.to_owned(), ..Fields::default() }, Some(error)).await
}

fn admit(ui: &Ui, token: &str, next: &str) -> Response {
    ([(SET_COOKIE, ui.sessions.cookie(token))], Redirect::to(links::local(next))).into_response()
}

async fn ask(ui: &Ui, headers: &HeaderMap, fields: &Fields, error: Option<&AuthError>) -> Response {
    let login = Login {
        username: &fields.username,
        next: links::local(&fields.next),
        error: error.map(ToString::to_string),
        provider: ui.sessions.single_sign_on().await,
    };
    let mut response = page::frame(Page::of("Sign in", &login), headers, None, false);
    if let Some(error) = error {
        *response.status_mut() = error.status();
    }
    response
}
