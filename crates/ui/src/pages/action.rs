//! A resource action: its buttons, the page that asks before it runs, and the request itself.

use askama::Template;
use axum::extract::Path;
use axum::response::Response;
use axum::{Extension, Form};
use http::StatusCode;
use serde::Deserialize;
use wharf_manifest::ObjectKey;
use wharf_view::{Arguments, Error, Member, ResourceAction, cluster_of, right_to_run};

use crate::links;
use crate::page::{Failure, Page, Rendered, Visit};

pub struct Button {
    pub name: String,
    pub label: String,
    /// None if the action is disabled.
    pub href: Option<String>,
}

/// Of the actions that the visitor may run.
pub async fn buttons(visit: &Visit, member: &Member) -> Result<Vec<Button>, Error> {
    let (Member { app, key, .. }, observatory) = (member, &visit.ui.observatory);
    let mut actions = observatory.resource_actions(member).await?;
    actions.retain(|action| visit.user.can_on(app, &right_to_run(key, &action.name)));
    let button = |action: ResourceAction| Button {
        label: label(&action),
        href: (!action.disabled).then(|| links::action(&observatory.name_of(app), &action.name, key)),
        name: action.name,
    };
    Ok(actions.into_iter().map(button).collect())
}

fn label(action: &ResourceAction) -> String {
    if !action.display_name.is_empty() {
        return action.display_name.clone();
    }
    let mut letters = action.name.chars().map(|letter| if letter == '-' { ' ' } else { letter });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[derive(Deserialize)]
pub struct Address {
    name: String,
    action: String,
    kind: String,
    namespace: String,
    object: String,
}

impl Address {
    async fn member(&self, visit: &Visit) -> Result<Member, Failure> {
        let key = links::key_of(&self.kind, &self.namespace, &self.object).ok_or_else(Failure::not_found)?;
        let app = visit.app(&self.name, &right_to_run(&key, &self.action)).await?;
        let member = visit.lens().await?.member(&app, &key).await?;
        member.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, format!("{key} is not one of the app's objects")))
    }
}

#[derive(Template)]
#[template(path = "action.html")]
struct Confirmation<'a> {
    app: &'a str,
    key: &'a ObjectKey,
    action: &'a ResourceAction,
    label: String,
    back: String,
    heals_itself: bool,
}

pub async fn confirm(Extension(visit): Extension<Visit>, Path(address): Path<Address>) -> Response {
    visit.frame(render(&visit, &address).await, false)
}

async fn render(visit: &Visit, address: &Address) -> Rendered {
    let (member, observatory) = (address.member(visit).await?, &visit.ui.observatory);
    let actions = observatory.resource_actions(&member).await?;
    let Some(action) = actions.iter().find(|action| action.name == address.action && !action.disabled) else {
        let reason = format!("{}, as it now is, has no action called {}", member.key, address.action);
        return Err(Failure::new(StatusCode::NOT_FOUND, reason));
    };
    let page = Confirmation {
        app: &observatory.name_of(&member.app),
        key: &member.key,
        action,
        label: label(action),
        back: page_of(visit, &member),
        heals_itself: member.app.automated().is_some_and(|policy| policy.self_heal),
    };
    Page::of(format!("{} · {}", page.label, member.key), &page)
}

/// The form has the parameters, and nothing else.
pub async fn run(
    Extension(visit): Extension<Visit>,
    Path(address): Path<Address>,
    Form(arguments): Form<Arguments>,
) -> Response {
    let next = async {
        let member = address.member(&visit).await?;
        visit.ui.observatory.run_action(&member, &address.action, &arguments, &visit.user.name).await?;
        Ok(page_of(&visit, &member))
    };
    visit.proceed(next.await)
}

/// Only the app knows of an object that the map lacks.
fn page_of(visit: &Visit, member: &Member) -> String {
    let app = if member.uid.is_none() { visit.ui.observatory.name_of(&member.app) } else { String::new() };
    links::with_query(&links::object_path(&member.key), &[("cluster", cluster_of(&member.app)), ("app", &app)])
}
