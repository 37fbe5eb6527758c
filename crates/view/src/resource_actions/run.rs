//! Lists an object's actions, and carries one out with the rights of its app.

use std::borrow::Cow;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_argo::Application;
use wharf_argo::admission::Mandate;
use wharf_cluster::{Api, Ledgers, Permit, Resource};
use wharf_controller::flux;
use wharf_engine::request::{Request, Validation, Verb};
use wharf_manifest::{Object, redact};
use wharf_script::LuaCall;

use super::custom::{Scripts, discovered};
use super::effect::Effects;
use super::{Arguments, ResourceAction, builtin};
use crate::{Deed, Error, FluxApp, Member, Observatory, Tree};

/// Of what an action creates. Patches are `wharfinger`'s. Neither is a deployer, so a sync leaves their fields alone.
const MANAGER: &str = "wharf-action";
/// A controller may write the object's status all the time.
const MOST_CONFLICTS: usize = 8;

impl Observatory {
    /// The Application may have actions too, though it is not among its own objects.
    pub async fn itself(&self, app: &Application) -> Result<Member, Error> {
        let (object, site, tree) = (&app.object, self.site("").await?, Tree::default());
        let (key, version, uid) = (object.key(), object.version().to_owned(), Some(object.uid().to_owned()));
        Ok(Member { app: app.clone(), key, version, uid, confidential: false, site, tree })
    }

    /// By name. Empty if the cluster lacks the object.
    pub async fn resource_actions(&self, member: &Member) -> Result<Vec<ResourceAction>, Error> {
        let Some(live) = member.site.object(&member.key, Some(&member.version)).await? else { return Ok(Vec::new()) };
        let mut actions = builtin::offered(&live);
        if let Some(scripts) = self.scripts(member).await? {
            let own = self.discover(member, &scripts, &live).await?;
            actions.retain(|action| scripts.keeps_builtin && own.iter().all(|it| it.name != action.name));
            actions.extend(own);
        }
        // Whatever was read from such an object could be one of its secret values.
        for action in actions.iter_mut().filter(|_| member.confidential) {
            (action.display_name, action.icon_class) = Default::default();
            action.parameters.iter_mut().for_each(|parameter| parameter.suggestion.clear());
        }
        actions.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(actions)
    }

    /// The caller has checked [the user's right](super::right_to_run).
    pub async fn run_action(
        &self,
        member: &Member,
        name: &str,
        arguments: &Arguments,
        user: &str,
    ) -> Result<(), Error> {
        let Member { app, key, site, .. } = member;
        self.require_ours(app)?;
        let mandate = self.mandate_over(member).await?;
        let identity = mandate.as_ref().and_then(|mandate| mandate.identity.as_ref());
        let api = identity.map_or_else(|| site.api().clone(), |user| site.api().impersonating(user));
        let mut run = Run { member, name, mandate, api, has_written: false };
        let resource = run.resource(&key.group_kind(), &member.version).await?;
        let (scripts, mut conflicts) = (self.scripts(member).await?, 0);
        let outcome = loop {
            let live = run.read(&resource).await?;
            let effects = self.effects(&run, scripts.as_ref(), &live, arguments).await?;
            let creates = run.check(effects.creates).await?;
            match run.patch(&resource, &live, effects.patch.into()).await {
                Err(error) if error.code() == Some(409) && !run.has_written && conflicts < MOST_CONFLICTS => {
                    conflicts += 1;
                }
                Err(error) => break Err(run.failure(error)),
                Ok(()) => break run.create(creates).await,
            }
        };
        if outcome.is_ok() || run.has_written {
            let how = if outcome.is_ok() { "ran" } else { "ran part of" };
            let what = format!("{how} action {name} on resource {}/{}/{}", key.group, key.kind, key.name);
            self.record(app.real(), user, Deed::ResourceActionRan, &what).await;
        }
        outcome
    }

    /// None for the app itself. The site shows the objects of an app that is no longer admitted, too, which may not write.
    async fn mandate_over(&self, Member { app, key, uid, .. }: &Member) -> Result<Option<Mandate>, Error> {
        if uid.as_deref() == Some(app.object.uid()) {
            return Ok(None);
        }
        let around = self.surroundings().await?;
        let around = around.ok_or_else(|| Error::Refused("the projects cannot be read".to_owned()))?;
        let mandate = match FluxApp::of(app) {
            Some(_) => {
                flux::admit(self.api(), &around, app).await.map_err(|failure| Error::Refused(failure.message))?
            }
            None => around.admit(app)?,
        };
        mandate.check_object(key).map_err(Error::Refused)?;
        Ok(Some(mandate))
    }

    async fn effects(
        &self,
        run: &Run<'_>,
        scripts: Option<&Scripts>,
        live: &Object,
        arguments: &Arguments,
    ) -> Result<Effects, Error> {
        let Run { member, name, .. } = *run;
        let Some((scripts, source)) = scripts.and_then(|scripts| Some((scripts, scripts.source_of(name)?))) else {
            let unknown = || Err("does not exist: `argocd app actions list` names those that do".to_owned());
            let effects = builtin::effects(live, name, arguments, Timestamp::now()).unwrap_or_else(unknown);
            return effects.map_err(|reason| run.refusal(&reason));
        };
        let offered = self.discover(member, scripts, &redact::object(live.clone())).await?;
        if offered.iter().any(|action| action.name == name && action.disabled) {
            return Err(run.refusal("is disabled by its discovery.lua, as the object now is"));
        }
        let answer = self.evaluate(member, source, live, arguments).await;
        answer.and_then(|answer| Effects::of_script(live, answer)).map_err(|reason| run.refusal(&reason))
    }

    async fn scripts(&self, member: &Member) -> Result<Option<Scripts>, Error> {
        let Some(around) = self.surroundings().await? else { return Ok(None) };
        Scripts::of(&around.settings, &member.key.group_kind()).map_err(Error::Refused)
    }

    /// What it returns is shown, so a Secret must come to it masked.
    async fn discover(&self, member: &Member, scripts: &Scripts, live: &Object) -> Result<Vec<ResourceAction>, Error> {
        if scripts.discovery.trim().is_empty() {
            return Ok(Vec::new());
        }
        let answer = self.evaluate(member, &scripts.discovery, live, &Arguments::new()).await;
        answer.and_then(|answer| discovered(&answer)).map_err(|reason| {
            Error::Refused(format!("the discovery.lua for {} in argocd-cm {reason}", member.key.group_kind()))
        })
    }

    async fn evaluate(&self, member: &Member, source: &str, live: &Object, given: &Arguments) -> Result<Value, String> {
        let globals = [("obj".into(), Cow::Borrowed(live.json())), ("actionParams".into(), Cow::Owned(json!(given)))];
        let call = LuaCall { source: source.into(), open_libraries: true, globals: globals.into() };
        self.tools().lua.run(&call).await.map_err(|fault| match fault.detail() {
            Some(detail) if !member.holds_secrets() => format!("{fault}: {detail}"),
            _ => fault.to_string(),
        })
    }
}

impl Member {
    /// An app's addresses may have credentials in them.
    fn holds_secrets(&self) -> bool {
        self.confidential || self.key.is_secret() || self.key.is(wharf_argo::GROUP, "Application")
    }
}

struct Run<'a> {
    member: &'a Member,
    name: &'a str,
    mandate: Option<Mandate>,
    /// It acts as the app does.
    api: Api,
    has_written: bool,
}

impl Run<'_> {
    async fn resource(&self, kind: &wharf_manifest::GroupKind, version: &str) -> Result<Arc<Resource>, Error> {
        if *kind == Ledgers::resource().kind {
            return Err(self.refusal("would write a Ledger, which only the controller may do"));
        }
        let resource = self.member.site.catalog_with(kind).await?.in_version(kind, version).cloned();
        resource.ok_or_else(|| self.refusal(&format!("needs {kind} in the version {version}, which is not served")))
    }

    /// The very object that the tree has.
    async fn read(&self, resource: &Resource) -> Result<Object, Error> {
        let Member { key, uid, .. } = self.member;
        let live = self.api.get(resource, &key.namespace, &key.name).await.map_err(|error| self.failure(error))?;
        live.filter(|live| uid.as_ref().is_none_or(|uid| uid == live.uid()))
            .ok_or_else(|| self.refusal("found the object gone or replaced: look at it again"))
    }

    /// Each must pass the project and a dry run before anything is written.
    async fn check(&self, bodies: Vec<Object>) -> Result<Vec<(Arc<Resource>, Request)>, Error> {
        let mut creates = Vec::new();
        for mut body in bodies {
            let mandate = self.mandate.as_ref();
            let mandate =
                mandate.ok_or_else(|| self.refusal("creates an object, and may only patch the app itself"))?;
            let resource = self.resource(&body.group_kind(), body.version()).await?;
            // The project tells a kind's scope by the namespace, which the server would pass over.
            if !resource.namespaced {
                body.remove(&["metadata", "namespace"]);
            } else if body.namespace().is_empty() {
                let near = [&self.member.key.namespace, &self.member.app.spec.destination.namespace];
                let namespace = near.into_iter().find(|namespace| !namespace.is_empty());
                let namespace = namespace.ok_or_else(|| self.refusal("creates an object that needs a namespace"))?;
                body.set(&["metadata", "namespace"], namespace.as_str());
            }
            // And it may limit names, so the name must be known now.
            if body.name().is_empty() {
                let stem = body.text(&["metadata", "generateName"]);
                let suffix = Timestamp::now().as_nanosecond() & 0xf_ffff;
                let name = format!("{}{suffix:05x}", &stem[..stem.floor_char_boundary(58)]);
                body.set(&["metadata", "name"], name);
            }
            mandate.check_object(&body.key()).map_err(|reason| self.refusal(&format!("is refused: {reason}")))?;
            let confidential = self.member.holds_secrets();
            let request =
                Request { verb: Verb::Create, body, manager: MANAGER, validation: Validation::Strict, confidential };
            self.api.dry_run(&resource, &request).await.map_err(|error| self.failure(error))?;
            creates.push((resource, request));
        }
        Ok(creates)
    }

    async fn create(&mut self, creates: Vec<(Arc<Resource>, Request)>) -> Result<(), Error> {
        for (resource, request) in creates {
            self.api.write(&Permit::for_command(), &resource, &request).await.map_err(|error| self.failure(error))?;
            self.has_written = true;
        }
        Ok(())
    }

    /// It applies only to the version that it was worked out for. A status goes first, if it has a route of its own.
    async fn patch(&mut self, resource: &Resource, live: &Object, patch: Value) -> Result<(), wharf_cluster::Error> {
        let (mut patch, mut base) = (Object::new(patch), live.clone());
        if let Some(route) = status_route(resource, live).filter(|_| patch.json().get("status").is_some()) {
            let status = Object::new(json!({"status": patch.at(&["status"])}));
            match self.send(&route, "status", &base, status).await {
                Err(wharf_cluster::Error::Unserved(_)) => {}
                Err(error) if error.code() == Some(404) => {}
                written => {
                    base = written?;
                    patch.remove(&["status"]);
                }
            }
        }
        let mut conflicts = 0;
        while patch.json().as_object().is_some_and(|fields| !fields.is_empty()) {
            match self.send(resource, live.name(), &base, patch.clone()).await {
                // The script must not run twice, and the object's controller is quick to answer a new status.
                Err(error) if error.code() == Some(409) && self.has_written && conflicts < MOST_CONFLICTS => {
                    let newer = self.api.get(resource, live.namespace(), live.name()).await?;
                    base = newer.filter(|newer| differs_only_in_status(live, newer)).ok_or(error)?;
                    conflicts += 1;
                }
                written => return written.map(drop),
            }
        }
        Ok(())
    }

    async fn send(
        &mut self,
        route: &Resource,
        name: &str,
        base: &Object,
        mut patch: Object,
    ) -> Result<Object, wharf_cluster::Error> {
        patch.set(&["metadata", "resourceVersion"], base.resource_version());
        let written = self.api.patch(&Permit::for_command(), route, base.namespace(), name, patch.json()).await?;
        self.has_written = true;
        Ok(written)
    }

    fn refusal(&self, reason: &str) -> Error {
        Error::Refused(format!("the action {} on {} {reason}", self.name, self.member.key))
    }

    fn failure(&self, error: wharf_cluster::Error) -> Error {
        let part = if self.has_written { "was carried out only in part, and the rest " } else { "" };
        match error.code() {
            // The server's own words may quote the object.
            Some(code) if self.member.holds_secrets() && !self.member.key.is_secret() => self
                .refusal(&format!("{part}was refused with the status {code}, in words that may quote secret values")),
            Some(_) => self.refusal(&format!("{part}was refused: {error}")),
            None => self.member.site.failure(error),
        }
    }
}

/// The object as a collection, of which `status` is an item. The kinds that allow other names have no status.
fn status_route(resource: &Resource, live: &Object) -> Option<Resource> {
    let is_plain = live.name().bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.'));
    let plural = format!("{}/{}", resource.plural, live.name());
    (is_plain && !live.key().is_secret()).then(|| Resource { plural, ..resource.clone() })
}

fn differs_only_in_status(live: &Object, newer: &Object) -> bool {
    newer.uid() == live.uid() && Effects::towards(live, newer.json()).patch.keys().all(|field| field == "status")
}
