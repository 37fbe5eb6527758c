//! The deletes that a Kustomization or a HelmRelease holds back, and the approval of exactly those.
//!
//! The page is not live: what somebody reads must be what their button does.

use askama::Template;
use axum::extract::Path;
use axum::response::Response;
use axum::{Extension, Form};
use serde::Deserialize;
use wharf_argo::Application;
use wharf_view::{Approval, Deed, Error, FluxApp};

use super::app::Head;
use crate::links;
use crate::page::{Failure, Page, Rendered, Visit};

#[derive(Template)]
#[template(path = "approve.html")]
struct ApprovePage<'a> {
    head: Head<'a>,
    href: String,
    approval: Approval<'a>,
}

impl ApprovePage<'_> {
    fn standstill(&self) -> &str {
        self.approval.standstill().unwrap_or_else(|verdict| verdict)
    }
}

async fn app(visit: &Visit, name: &str) -> Result<Application, Failure> {
    Some(visit.app(name, "update").await?).filter(|app| FluxApp::of(app).is_some()).ok_or_else(Failure::not_found)
}

pub async fn show(Extension(visit): Extension<Visit>, Path(name): Path<String>) -> Response {
    visit.frame(render(&visit, &name).await, false)
}

async fn render(visit: &Visit, name: &str) -> Rendered {
    let (observatory, app) = (&visit.ui.observatory, app(visit, name).await?);
    let approval = Approval::of(observatory.api(), observatory.namespace(), &app).await?;
    let page = ApprovePage { head: Head::new(visit, &app, "/approve"), href: links::app(&approval.name), approval };
    Page::of(format!("Approve · {}", page.approval.name), &page)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Consent {
    /// Those of the page that was shown.
    stakes: String,
}

pub async fn grant(Extension(visit): Extension<Visit>, Path(name): Path<String>, Form(to): Form<Consent>) -> Response {
    let next = async {
        let (observatory, app) = (&visit.ui.observatory, app(&visit, &name).await?);
        let approval = Approval::of(observatory.api(), observatory.namespace(), &app).await?;
        if approval.stakes() != to.stakes || approval.waiting().is_empty() {
            return Err(Error::Refused("what is held back has changed: open the page again".to_owned()).into());
        }
        let approved = approval.grant(observatory.api()).await?;
        observatory.record(&approved, &visit.user.name, Deed::ResourceUpdated, "approved the held deletes").await;
        Ok(links::app(&approval.name))
    };
    visit.proceed(next.await)
}
