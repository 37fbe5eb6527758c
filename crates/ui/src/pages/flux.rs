//! What the pages of a Kustomization or a HelmRelease have in place of syncs and history.

use axum::extract::Path;
use axum::response::Response;
use axum::{Extension, Form};
use wharf_argo::{Application, ConditionKind};
use wharf_flux::standing::{OBJECTS_HEALTHY, SYNCED, is_remark};
use wharf_flux::{Condition, READY, RECONCILING, STALLED, Truth, condition, is_requested};
use wharf_view::plan::words::Gravity;
use wharf_view::{FluxApp, FluxRequest};

use super::app::Return;
use crate::links;
use crate::page::Visit;
use crate::status::{Badge, Choice};

pub struct FluxHead<'a> {
    pub app: FluxApp<'a>,
    pub may_update: bool,
}

impl<'a> FluxHead<'a> {
    pub fn of(visit: &Visit, app: &'a Application) -> Option<Self> {
        Some(Self { app: FluxApp::of(app)?, may_update: visit.user.can_on(app, "update") })
    }

    /// They lead to the page of the object itself.
    pub fn tabs(&self) -> [Choice; 2] {
        let path = links::object_path(&self.app.object.key());
        [("Manifest", ""), ("Events", "events")].map(|(label, tab)| Choice {
            label: label.to_owned(),
            href: links::with_query(&path, &[("tab", tab)]),
            current: false,
        })
    }

    pub fn holds_deletes(&self) -> bool {
        condition(self.app.object, &ConditionKind::DeletionHeldWarning.to_string()).is_some()
    }

    pub fn policy(&self) -> String {
        let interval = self.app.object.text(&["spec", "interval"]);
        format!("Every {interval}{}", if self.app.prunes() { ", prunes" } else { "" })
    }
}

pub fn activity(it: FluxApp) -> Option<Badge> {
    let is_at_work = condition(it.object, READY).is_none_or(|ready| ready.status == Truth::Unknown);
    if it.is_suspended() {
        Some(Badge::of("Suspended"))
    } else {
        (is_at_work || is_requested(it.object)).then(|| Badge::of("Reconciling"))
    }
}

/// The gravest first. What the badges at the top or `Ready` say already is left out.
pub fn conditions(it: FluxApp) -> Vec<(Badge, String)> {
    let ready = condition(it.object, READY).unwrap_or_default();
    let is_news = |it: &Condition| match it.r#type.as_str() {
        READY => true,
        RECONCILING => false,
        SYNCED | OBJECTS_HEALTHY => false,
        _ => it.message != ready.message,
    };
    let mut notes: Vec<_> = it.conditions().filter(is_news).map(|it| (badge(&it), it.message)).collect();
    notes.sort_by_key(|(badge, _)| (badge.tone != "bad", !badge.is_trouble()));
    notes
}

fn badge(Condition { r#type: kind, status, reason, .. }: &Condition) -> Badge {
    if is_remark(kind) {
        return Badge::of_condition(kind);
    }
    match (kind.as_str(), status) {
        (STALLED, Truth::True) => Badge::graded(Gravity::Bad, format!("{kind}: {reason}")),
        (READY, Truth::False) if reason == "DependencyNotReady" => Badge::graded(Gravity::Plain, reason),
        ("Remediated" | "Drifted", Truth::True) => Badge::graded(Gravity::Warning, kind),
        ("Drifted", _) | (_, Truth::Unknown) => Badge::graded(Gravity::Plain, format!("{kind}: {reason}")),
        (_, Truth::True) => Badge::graded(Gravity::Good, kind),
        (_, Truth::False) => Badge::graded(Gravity::Bad, format!("Not {kind}: {reason}")),
    }
}

pub async fn reconcile(visit: Extension<Visit>, name: Path<String>, to: Form<Return>) -> Response {
    ask(&visit, &name, FluxRequest::Reconcile, "sync", &to).await
}

pub async fn suspend(visit: Extension<Visit>, name: Path<String>, to: Form<Return>) -> Response {
    ask(&visit, &name, FluxRequest::Suspend, "update", &to).await
}

pub async fn resume(visit: Extension<Visit>, name: Path<String>, to: Form<Return>) -> Response {
    ask(&visit, &name, FluxRequest::Resume, "update", &to).await
}

async fn ask(visit: &Visit, name: &str, request: FluxRequest, right: &str, to: &Return) -> Response {
    let next = async {
        let app = visit.app(name, right).await?;
        visit.ui.observatory.ask_flux(&app, request, &visit.user.name).await?;
        Ok(links::local(&to.next).to_owned())
    };
    visit.proceed(next.await)
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use wharf_manifest::Object;

    use super::*;

    #[test]
    fn a_failure_is_told_once_and_first() {
        let all = [
            ("FieldsKeptInfo", "True", "kept"),
            ("PausedWarning", "True", "paused"),
            ("Stalled", "True", "no chart"),
            ("Ready", "False", "no chart"),
            ("Synced", "True", "same"),
        ];
        let all =
            all.map(|(kind, status, text)| json!({"type": kind, "status": status, "reason": "R", "message": text}));
        let object = Object::new(json!({"status": {"conditions": all}}));
        let notes = conditions(FluxApp { kind: wharf_flux::Kind::HelmRelease, object: &object });
        let labels: Vec<_> = notes.iter().map(|(badge, _)| badge.label.as_str()).collect();
        assert_eq!(labels, ["Not Ready: R", "PausedWarning", "FieldsKeptInfo"]);
    }
}
