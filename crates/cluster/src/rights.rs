//! Asks the server what somebody may do, in every namespace. Nothing is stored.

use http::Method;
use serde_json::{Value, json};
use wharf_manifest::Object;

use crate::api::Api;
use crate::call::{Call, JSON};
use crate::error::Error;
use crate::resource::Resource;

impl Api {
    /// Everybody may ask this of themselves.
    pub async fn may(&self, verb: &str, resource: &Resource) -> Result<bool, Error> {
        self.review("SelfSubjectAccessReview", json!({}), verb, resource).await
    }

    /// Whether its group and version are known not to be served. Everybody may ask, while a list of a kind that does
    /// not exist is refused to whoever lacks the right.
    pub async fn lacks_group_of(&self, resource: &Resource) -> bool {
        let path = format!("/apis/{}", resource.api_version());
        matches!(self.call(Call::get(path, "discovery")).await, Err(Error::Unserved(_)))
    }

    pub async fn account_may(
        &self,
        namespace: &str,
        name: &str,
        verb: &str,
        resource: &Resource,
    ) -> Result<bool, Error> {
        let subject = json!({
            "user": format!("system:serviceaccount:{namespace}:{name}"),
            "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
        });
        self.review("SubjectAccessReview", subject, verb, resource).await
    }

    async fn review(&self, kind: &str, mut spec: Value, verb: &str, resource: &Resource) -> Result<bool, Error> {
        spec["resourceAttributes"] = json!({"verb": verb, "group": resource.kind.group, "resource": resource.plural});
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": kind, "spec": spec});
        let plural = format!("{}s", kind.to_lowercase());
        let path = format!("/apis/authorization.k8s.io/v1/{plural}");
        let call = Call { method: Method::POST, body: Some((JSON, &review)), ..Call::get(path, &plural) };
        Ok(Object::new(self.call(call).await?).at(&["status", "allowed"]) == true)
    }
}
