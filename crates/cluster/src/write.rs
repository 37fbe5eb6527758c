//! Dry runs, writes and deletes.

use http::Method;
use serde_json::{Value, json};
use wharf_engine::compare::Change;
use wharf_engine::guard::Propagation;
use wharf_engine::ledger::Warrant;
use wharf_engine::request::{Request, Validation, Verb};
use wharf_manifest::{OWN_MANAGER, Object, managers};

use crate::api::Api;
use crate::call::{Call, JSON};
use crate::error::Error;
use crate::lease::Permit;
use crate::resource::Resource;

const MERGE_PATCH: &str = "application/merge-patch+json";
const MOST_CONFLICTS: u32 = 8;

enum Mode<'a> {
    DryRun,
    Real(&'a Permit),
}

impl Api {
    pub async fn dry_run(&self, resource: &Resource, request: &Request) -> Result<Object, Error> {
        self.send_request(resource, request, Mode::DryRun).await
    }

    pub async fn write(&self, permit: &Permit, resource: &Resource, request: &Request) -> Result<Object, Error> {
        self.send_request(resource, request, Mode::Real(permit)).await
    }

    /// Carries out a planned change, and returns the object as it then is.
    pub async fn change(&self, permit: &Permit, resource: &Resource, change: &Change) -> Result<Object, Error> {
        let written = self.write(permit, resource, &change.request).await?;
        let Some(mut apply) = change.then_apply.clone() else { return Ok(written) };
        // The change is made. What follows only tidies who owns its fields, so a failure leaves nothing wrong.
        if !apply.body.resource_version().is_empty() {
            apply.body.set(&["metadata", "resourceVersion"], written.resource_version());
        }
        let Ok(applied) = self.write(permit, resource, &apply).await else { return Ok(written) };
        Ok(self.drop_update_entry(permit, resource, &applied, apply.manager).await.unwrap_or(applied))
    }

    /// While an Update entry co-owns our fields, nobody's apply can remove them.
    async fn drop_update_entry(
        &self,
        permit: &Permit,
        resource: &Resource,
        live: &Object,
        manager: &str,
    ) -> Result<Object, Error> {
        let mut steps = Vec::new();
        for (index, entry) in managers(live).enumerate().filter(|(_, entry)| entry.is(manager) && !entry.applied()) {
            let path = format!("/metadata/managedFields/{index}");
            let pair =
                [json!({"op": "test", "path": path, "value": entry.json()}), json!({"op": "remove", "path": path})];
            steps.splice(0..0, pair);
        }
        if steps.is_empty() {
            return Ok(live.clone());
        }
        let path = format!("{}?fieldManager={OWN_MANAGER}", resource.item(live.namespace(), live.name())?);
        self.mutate(permit, Method::PATCH, path, resource, ("application/json-patch+json", &steps.into())).await
    }

    /// Removes one finalizer from this very object. It is no error if that is gone already.
    pub async fn remove_finalizer(
        &self,
        permit: &Permit,
        resource: &Resource,
        mut live: Object,
        finalizer: &str,
    ) -> Result<(), Error> {
        let mut conflicts = 0;
        while live.finalizers().any(|name| name == finalizer) {
            let rest: Vec<&str> = live.finalizers().filter(|name| *name != finalizer).collect();
            let patch = json!({"metadata": {"resourceVersion": live.resource_version(), "finalizers": rest}});
            match self.patch(permit, resource, live.namespace(), live.name(), &patch).await {
                Err(error) if error.code() == Some(409) && conflicts < MOST_CONFLICTS => conflicts += 1,
                Err(error) if error.code() != Some(404) => return Err(error),
                _ => break,
            }
            match self.get(resource, live.namespace(), live.name()).await? {
                Some(newer) if newer.uid() == live.uid() => live = newer,
                _ => break,
            }
        }
        Ok(())
    }

    /// Deletes the one object that the warrant names. It is no error if that one is gone already.
    pub async fn delete(
        &self,
        permit: &Permit,
        resource: &Resource,
        warrant: &Warrant,
        propagation: Propagation,
    ) -> Result<(), Error> {
        let options = json!({"preconditions": {"uid": warrant.uid()}, "propagationPolicy": format!("{propagation:?}")});
        match self.remove(permit, resource, &warrant.key().namespace, &warrant.key().name, &options).await {
            Err(error) if error.code() == Some(409) => Ok(()),
            other => other,
        }
    }

    /// Deletes this very object, and in the background what it owns. It is for the installation, and for Argo CD's own
    /// objects when a person or a set says so; never for what an app manages.
    pub async fn delete_named(&self, permit: &Permit, resource: &Resource, live: &Object) -> Result<(), Error> {
        let options = json!({"preconditions": {"uid": live.uid()}, "propagationPolicy": "Background"});
        self.remove(permit, resource, live.namespace(), live.name(), &options).await
    }

    pub(crate) async fn remove(
        &self,
        permit: &Permit,
        resource: &Resource,
        namespace: &str,
        name: &str,
        options: &Value,
    ) -> Result<(), Error> {
        match self.mutate(permit, Method::DELETE, resource.item(namespace, name)?, resource, (JSON, options)).await {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// Creates an object of our own or, if it has a `resourceVersion`, replaces that version.
    pub async fn put(&self, permit: &Permit, resource: &Resource, body: Object) -> Result<Object, Error> {
        let verb = if body.resource_version().is_empty() { Verb::Create } else { Verb::Update };
        self.write(
            permit,
            resource,
            &Request { verb, body, manager: OWN_MANAGER, validation: Validation::Strict, confidential: false },
        )
        .await
    }

    /// A JSON merge patch, which leaves alone the fields that we do not know.
    pub async fn patch(
        &self,
        permit: &Permit,
        resource: &Resource,
        namespace: &str,
        name: &str,
        patch: &Value,
    ) -> Result<Object, Error> {
        // Otherwise the server parses the whole object again, for warnings that nobody would read.
        let path = format!("{}?fieldManager={OWN_MANAGER}&fieldValidation=Ignore", resource.item(namespace, name)?);
        self.mutate(permit, Method::PATCH, path, resource, (MERGE_PATCH, patch)).await
    }

    /// The same, for a kind whose status is a subresource.
    pub async fn patch_status(
        &self,
        permit: &Permit,
        resource: &Resource,
        namespace: &str,
        name: &str,
        patch: &Value,
    ) -> Result<Object, Error> {
        let item = resource.item(namespace, name)?;
        let path = format!("{item}/status?fieldManager={OWN_MANAGER}&fieldValidation=Ignore");
        self.mutate(permit, Method::PATCH, path, resource, (MERGE_PATCH, patch)).await
    }

    /// Who the server takes us for.
    pub async fn username(&self) -> Result<String, Error> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews".to_owned();
        let call = Call { method: Method::POST, body: Some((JSON, &review)), ..Call::get(path, "selfsubjectreviews") };
        Ok(Object::new(self.call(call).await?).text(&["status", "userInfo", "username"]).to_owned())
    }

    async fn mutate(
        &self,
        permit: &Permit,
        method: Method,
        path: String,
        resource: &Resource,
        body: (&'static str, &Value),
    ) -> Result<Object, Error> {
        let call = Call { method, body: Some(body), permit: Some(permit), ..Call::get(path, &resource.plural) };
        self.call(call).await.map(Object::new)
    }

    async fn send_request(&self, resource: &Resource, request: &Request, mode: Mode<'_>) -> Result<Object, Error> {
        let Request { verb, body, manager, validation, confidential } = request;
        let item = resource.item(body.namespace(), body.name())?;
        let (method, path, content_type, force) = match verb {
            Verb::Apply => (Method::PATCH, item, "application/apply-patch+yaml", "&force=true"),
            Verb::Update => (Method::PUT, item, JSON, ""),
            Verb::Create => (Method::POST, resource.collection(body.namespace())?, JSON, ""),
        };
        let validation = if *validation == Validation::Strict { "Strict" } else { "Ignore" };
        let (dry_run, permit) = match mode {
            Mode::DryRun => ("&dryRun=All", None),
            Mode::Real(permit) => ("", Some(permit)),
        };
        let path = format!("{path}?fieldManager={manager}&fieldValidation={validation}{force}{dry_run}");
        let call = Call {
            method,
            body: Some((content_type, body.json())),
            permit,
            confidential: *confidential,
            ..Call::get(path, &resource.plural)
        };
        self.call(call).await.map(Object::new)
    }
}
