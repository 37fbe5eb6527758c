//! Objects that came from no app.

use anyhow::Result;
use serde_json::{Value, json};

use super::operator::{provision, stateful_set};
use crate::client::Client;
use crate::objects::{self, merged};

/// A stand-in for a person with kubectl.
const MANAGER: &str = "stand-in-kubectl";

/// Each as it was live when made.
pub struct Strays {
    /// The ConfigMap `copied-settings`, which has an app's tracking label and tracking id though Git never held it.
    pub look_alike: Value,
    /// The Deployment `debug-shell`.
    pub hand_made: Value,
    /// The bound claim `data-old-cache-0`, whose StatefulSet has been deleted.
    pub left_behind: Value,
}

impl Strays {
    /// Makes them in `namespace`, and the namespace if need be. The look-alike carries the marks of `app`.
    pub fn create(client: &Client, namespace: &str, app: &str) -> Result<Self> {
        client.ensure_namespace(namespace)?;
        let marks = json!({"metadata": {
            "labels": {"app.kubernetes.io/instance": app},
            "annotations": {"argocd.argoproj.io/tracking-id": format!("{app}:/ConfigMap:{namespace}/copied-settings")},
        }});
        let settings = objects::config_map(namespace, "copied-settings", json!({"log-level": "debug"}));
        Ok(Self {
            look_alike: client.create_as(MANAGER, &merged(settings, marks))?,
            hand_made: client.create_as(MANAGER, &objects::deployment(namespace, "debug-shell"))?,
            left_behind: leave_a_claim(client, namespace)?,
        })
    }
}

fn leave_a_claim(client: &Client, namespace: &str) -> Result<Value> {
    let set = stateful_set(namespace, "old-cache", &json!({"app": "old-cache"}), 1, "20Gi");
    let pod = objects::object("v1", "Pod", namespace, "old-cache-0", json!({}));
    let claim = "data-old-cache-0";
    client.create_as(MANAGER, &set)?;
    client.live(&pod)?;
    provision(client, namespace, &[claim.to_owned()])?;
    client.delete(&set)?;
    client.gone(&pod)?;
    client.live(&objects::claim(namespace, claim))
}
