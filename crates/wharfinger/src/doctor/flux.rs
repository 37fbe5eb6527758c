//! The doctor's look at Flux.

use anyhow::{Context, Result};
use futures::StreamExt;
use wharf_argo::Application;
use wharf_argo::control::{Mode, SETTINGS_MAP};
use wharf_argo::doctor::{Check, Finding};
use wharf_cluster::{Api, Catalog, Lease, Query, Resource};
use wharf_controller::flux::{as_app, resource};
use wharf_controller::{Inspector, Preview, Proposal, config_maps};
use wharf_engine::guard::list;
use wharf_engine::plan::{Action, Item};
use wharf_flux::doctor::{Note, Setup, Topic, examine, other_kinds, review};
use wharf_flux::{Kind, Settings, is_suspended};
use wharf_manifest::{Object, ObjectKey};

use super::gather::Unread;
use crate::cluster_args::SourceArgs;
use crate::install::flux::controllers;
use crate::output::Progress;

/// How many apps are compared at once.
const WIDTH: usize = 4;
const SEE_PLAN: &str = "Run `wharf plan` on the app for the details, and suspend it if that is not to happen yet";

#[derive(Default)]
pub struct Examination {
    /// How many objects of the kinds that are run there are, and how many of them are apps.
    pub objects: usize,
    pub apps: usize,
    pub has_rendered: bool,
    pub findings: Vec<Finding>,
    pub unread: Vec<Unread>,
}

/// Where Flux's kinds are not defined, nothing is read.
pub async fn examine_flux(api: &Api, catalog: &Catalog, home: &str, plans: bool) -> Result<Examination> {
    let mut found = Examination::default();
    let mut setup = Setup { settings_key: config_maps().kind.named(home, SETTINGS_MAP), ..Setup::default() };
    for wanted in Kind::ALL.map(resource).iter().filter(|it| catalog.preferred(&it.kind).is_some()) {
        if catalog.in_version(&wanted.kind, &wanted.version).is_some() {
            setup.objects.extend(found.list(api, wanted, Query::whole("")).await);
            continue;
        }
        let definition = Resource::definitions().kind.named("", &format!("{}.{}", wanted.plural, wanted.kind.group));
        let problem = format!("it does not serve {}, so its objects are not run", wanted.version);
        found.findings.push(Check::Unsupported.finds(definition, problem, "Upgrade to Flux 2.6 or later first"));
    }
    found.objects = setup.objects.len();
    if setup.objects.is_empty() {
        return Ok(found);
    }
    Progress.note("Reading Flux's controllers and objects");
    let named = Query { fields: format!("metadata.name={SETTINGS_MAP}"), ..Query::whole(home) };
    setup.settings = Settings::read(found.list(api, &config_maps(), named).await.first());
    if setup.settings.is_off {
        return Ok(found);
    }
    match controllers(api).await {
        Ok(controllers) => setup.controllers = controllers,
        Err(error) => found.unread.push(Unread::new(&Resource::deployments(), &error)),
    }
    for resource in other_kinds().filter_map(|kind| catalog.preferred(&kind)) {
        setup.others.extend(found.list(api, resource, Query::metadata("")).await);
    }
    found.findings.extend(examine(&setup).into_iter().map(finding_of));
    found.findings.extend(other_installations(api, home).await);

    let is_app = |object: &&Object| Kind::of(&object.key()).is_some_and(|kind| Kind::APPS.contains(&kind));
    let apps: Vec<Application> = setup.objects.iter().filter(is_app).cloned().map(as_app).collect();
    found.apps = apps.len();
    if plans && !apps.is_empty() {
        let compared = Box::pin(found.compare(api, home, apps, &setup)).await;
        compared.context("cannot compare Flux's apps; pass --no-plan to do without")?;
    }
    Ok(found)
}

fn finding_of(Note { topic, object, problem, cure }: Note) -> Finding {
    let check = match topic {
        Topic::LimitWouldBeLost => Check::LimitWouldBeLost,
        Topic::Unsupported => Check::Unsupported,
        Topic::StopsTheMove => Check::FluxMustStop,
        Topic::StaysWithFlux => Check::StaysWithFlux,
        Topic::WorksDifferently => Check::WorksDifferently,
    };
    check.finds(object, problem, cure)
}

/// Each runs the objects of every namespace. This is only advice, so a failure finds none.
async fn other_installations(api: &Api, home: &str) -> Vec<Finding> {
    let mut findings = Vec::new();
    for other in Lease::namespaces(api).await.unwrap_or_default().iter().filter(|other| *other != home) {
        let mode = Lease::mode_in(api, other).await.ok().flatten().and_then(|name| Mode::named(&name));
        let is_held = matches!(Lease::holder_in(api, other).await, Ok(Some(_)));
        let settings = api.get(&config_maps(), other, SETTINGS_MAP).await.ok().flatten();
        if is_held && mode == Some(Mode::Alone) && !Settings::read(settings.as_ref()).is_off {
            let cure = format!("Put {}: \"false\" into {SETTINGS_MAP} of all installations but one", Settings::ENABLED);
            let namespace = ObjectKey::new("", "Namespace", "", other);
            findings.push(Check::Unsupported.finds(namespace, "the Wharfinger there runs Flux's objects too", cure));
        }
    }
    findings
}

impl Examination {
    async fn list(&mut self, api: &Api, resource: &Resource, query: Query) -> Vec<Object> {
        let listed = api.list(resource, &query).await;
        listed.inspect_err(|error| self.unread.push(Unread::new(resource, error))).unwrap_or_default()
    }

    /// Those that have no ledger yet.
    async fn compare(&mut self, api: &Api, home: &str, apps: Vec<Application>, setup: &Setup) -> Result<()> {
        let inspector = match Inspector::over(&SourceArgs::default().tools(api.clone())?, home, apps.clone()).await {
            Err(error) if error.code() == Some(403) => {
                self.unread.extend(apps.iter().map(Unread::uncompared));
                return Ok(());
            }
            opened => &opened?,
        };
        let is_due = |app: &&Application| {
            let object = app.real();
            matches!(inspector.ledger(app), Ok(None))
                && !(is_suspended(object) || object.is_terminating() || setup.stays_with_flux(object))
                && review(object).0.is_none()
        };
        let due: Vec<&Application> = apps.iter().filter(is_due).collect();
        self.has_rendered = !due.is_empty();
        self.has_rendered.then(|| Progress.note("Comparing Flux's apps with their sources"));
        let previews = due.into_iter().map(async |app| (app, inspector.preview(app, Proposal::Current).await));
        let mut previews = futures::stream::iter(previews).buffer_unordered(WIDTH);
        while let Some((app, preview)) = previews.next().await {
            let key = app.real().key();
            let found = match preview {
                Ok(preview) => first_sync(&key, &preview),
                Err(failure) => vec![would_fail(key, &failure.message)],
            };
            // The rights of whoever asks say nothing of the controller's.
            let (refused, found): (Vec<_>, Vec<_>) =
                found.into_iter().partition(|it| it.problem.contains("is forbidden: User"));
            self.unread.extend(refused.first().map(|_| Unread::uncompared(app)));
            self.findings.extend(found.into_iter().map(|it| Finding { apps: vec![inspector.name_of(app)], ..it }));
        }
        Ok(())
    }
}

fn would_fail(key: ObjectKey, reason: &str) -> Finding {
    let cure =
        "Cure that first, unless it fails under Flux too, or the cause is this machine. Nothing is pruned meanwhile";
    Check::FirstSyncFails.finds(key, reason, cure)
}

fn first_sync(app: &ObjectKey, preview: &Preview) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        preview.failures.iter().map(|(key, reason)| would_fail(key.clone(), reason)).collect();
    for Item { key, action, .. } in &preview.plan.items {
        findings.extend(match action {
            Action::Unknown(reason) => Some(would_fail(key.clone(), reason)),
            Action::Delete => Some(Check::FirstSyncDeletes.finds(key.clone(), "it would be deleted", SEE_PLAN)),
            Action::Shared(owner) => {
                let problem = format!("{owner} has it too, and only one will apply it");
                Some(Check::SharedObject.finds(key.clone(), problem, "Declare each in one app only"))
            }
            _ => None,
        });
    }
    let mut tell = |verb: &str, is_meant: fn(&Item) -> bool| {
        let keys = list(preview.plan.items.iter().filter(|item| is_meant(item)).map(|item| &item.key));
        let finding = || Check::FirstSyncChanges.finds(app.clone(), format!("it would {verb} {keys}"), SEE_PLAN);
        findings.extend((!keys.is_empty()).then(finding));
    };
    tell("create", |item| matches!(item.action, Action::Write(_)) && item.live.is_none());
    tell("change", |item| matches!(item.action, Action::Write(_)) && item.live.is_some());
    tell("hold back the deletion of", |item| !item.holds().is_empty() && !item.is_rival());
    findings
}
