//! The frame around every page, and the page for a failure.

use askama::Template;
use axum::Extension;
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::{HeaderMap, StatusCode, header};
use wharf_api::User;

use crate::Ui;

pub const THEME_COOKIE: &str = "wharf.theme";
pub const THEMES: [&str; 3] = ["system", "light", "dark"];

/// One request of somebody who is signed in.
#[derive(Clone)]
pub struct Visit {
    pub ui: Ui,
    pub user: User,
    /// The path and the query.
    pub address: String,
    pub headers: HeaderMap,
}

pub struct Page {
    pub title: String,
    /// HTML from a template.
    pub content: String,
    /// A browser with no script is to load it again in a moment.
    pub in_motion: bool,
}

pub type Rendered = Result<Page, Failure>;

impl Page {
    pub fn of(title: impl Into<String>, content: &impl Template) -> Rendered {
        let content =
            content.render().map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        Ok(Self { title: title.into(), content, in_motion: false })
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
pub struct Failure {
    status: StatusCode,
    message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is no page at this address")
    }

    fn heading(&self) -> &'static str {
        match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            StatusCode::BAD_GATEWAY => "The cluster did not answer",
            _ => "That could not be done",
        }
    }

    pub fn page(&self) -> Page {
        Page { title: self.heading().to_owned(), content: self.render().unwrap_or_default(), in_motion: false }
    }
}

impl From<wharf_view::Error> for Failure {
    fn from(error: wharf_view::Error) -> Self {
        let status = match error {
            wharf_view::Error::NoSuchApp(_)
            | wharf_view::Error::NoSuchCluster(_)
            | wharf_view::Error::NoSuchEntry(_) => StatusCode::NOT_FOUND,
            wharf_view::Error::Cluster(_) | wharf_view::Error::Remote(_) => StatusCode::BAD_GATEWAY,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error.to_string())
    }
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    page: Page,
    visit: Option<&'a Visit>,
    theme: &'static str,
    live: bool,
}

impl Visit {
    pub fn frame(&self, rendered: Rendered, live: bool) -> Response {
        frame(rendered, &self.headers, Some(self), live)
    }

    /// The answer to a form: on to the next page, or why not.
    pub fn proceed(&self, next: Result<String, Failure>) -> Response {
        match next {
            Ok(next) => Redirect::to(&next).into_response(),
            Err(failure) => self.frame(Err(failure), false),
        }
    }

    /// Where a form in the frame comes back to. The answer to a POST has no address to return to.
    fn way_back(&self) -> &str {
        if self.headers.contains_key(header::CONTENT_TYPE) { "/" } else { &self.address }
    }
}

pub fn frame(rendered: Rendered, headers: &HeaderMap, visit: Option<&Visit>, live: bool) -> Response {
    let (status, page) = match rendered {
        Ok(page) => (StatusCode::OK, page),
        Err(failure) => (failure.status, failure.page()),
    };
    match (Frame { page, visit, theme: theme(headers), live }).render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn theme(headers: &HeaderMap) -> &'static str {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(|line| line.split(';')).filter_map(|cookie| cookie.trim().split_once('='));
    let chosen = cookies.find(|(name, _)| *name == THEME_COOKIE).map(|(_, value)| value);
    THEMES.into_iter().find(|theme| Some(*theme) == chosen).unwrap_or(THEMES[0])
}

pub async fn not_found(Extension(visit): Extension<Visit>) -> Response {
    visit.frame(Err(Failure::not_found()), false)
}
