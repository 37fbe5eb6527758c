//! Objects that came from no app, and that look as if they did.

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use wharf_testbed::Client;
use wharf_testbed::objects::{self, merged, text};

use super::story::{Story, name_of};

#[derive(Default)]
pub struct Strangers {
    /// As they were created.
    pub all: Vec<Value>,
}

impl Strangers {
    /// Makes one, if the cluster offers the chance, and describes it. No app is still at a commit before `seen`.
    pub fn arrive(
        &mut self,
        client: &Client,
        home: &str,
        story: &Story,
        seen: usize,
        dice: &mut Rng,
    ) -> Result<Option<String>> {
        let name = format!("stranger-{}", self.all.len());
        let declared =
            |kind: &str| story.declared.values().filter(|(_, object)| object["kind"] == kind).collect::<Vec<_>>();
        let (stranger, manager, what) = match dice.u8(..3) {
            0 => {
                let Some((app, _)) = dice.choice(declared("ConfigMap")) else { return Ok(None) };
                (
                    marked(objects::config_map(&story.namespace, &name, json!({})), app),
                    "argocd-controller",
                    "a look-alike",
                )
            }
            1 => {
                let Some((app, namespace)) = dice.choice(declared("Namespace")) else { return Ok(None) };
                (marked(objects::config_map(name_of(namespace), &name, json!({})), app), "operator", "in a Namespace")
            }
            _ => {
                // An app that is still at an earlier commit declares the name, and would be right to adopt it.
                let is_free = |(commit, object): &&(usize, Value)| {
                    *commit <= seen
                        && matches!(text(&object["kind"]), "ConfigMap" | "Secret")
                        && !self.all.iter().any(|other| name_of(other) == name_of(object))
                };
                let Some((_, old)) = story.dropped.iter().rfind(is_free) else { return Ok(None) };
                // It may get ahead of a prune, but must not clear away an object that the controller has lost.
                if let Some(live) = client.get(old)? {
                    let ledgers = Value::from(client.list("wharfinger.dev/v1", "Ledger", home)?);
                    if !ledgers.to_string().contains(text(&live["metadata"]["uid"])) {
                        return Ok(None);
                    }
                    client.delete(old)?;
                }
                (
                    marked(merged(old.clone(), json!({"metadata": {"labels": null}})), "app-00"),
                    "operator",
                    "a dropped name",
                )
            }
        };
        // Its Namespace may not be there yet, or a finalizer may still keep the name taken.
        let Ok(created) = client.create_as(manager, &stranger) else { return Ok(None) };
        let said = format!("stranger {}/{}, {what}", text(&created["metadata"]["namespace"]), name_of(&created));
        self.all.push(created);
        Ok(Some(said))
    }
}

fn marked(object: Value, app: &str) -> Value {
    let id =
        format!("{app}:/{}:{}/{}", text(&object["kind"]), text(&object["metadata"]["namespace"]), name_of(&object));
    let metadata = json!({
        "labels": {"app.kubernetes.io/instance": app}, "annotations": {"argocd.argoproj.io/tracking-id": id},
    });
    merged(object, json!({"metadata": metadata}))
}
