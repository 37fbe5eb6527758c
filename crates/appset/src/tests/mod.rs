mod drafts;
mod generators;
mod rollouts;
mod templates;
mod terms;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use wharf_argo::admission::Rules;
use wharf_argo::{IN_CLUSTER_SERVER, SECRET_TYPE};
use wharf_manifest::Object;

use crate::*;

const URL: &str = "https://example.com/shop.git";

/// A template in `spec` replaces the usual one.
fn set_of(mut spec: Value) -> ApplicationSet {
    if spec["template"].is_null() {
        spec["template"] = template("{{name}}");
    }
    let metadata = json!({"name": "fleet", "namespace": "cd", "uid": "set-1", "resourceVersion": "1"});
    ApplicationSet::new(json!({"metadata": metadata, "spec": spec}).into())
}

fn template(name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {
        "project": "default", "source": {"repoURL": URL, "path": "."}, "destination": {"server": IN_CLUSTER_SERVER},
    }})
}

fn list(elements: Value) -> Value {
    json!({"list": {"elements": elements}})
}

/// The keys are without their prefix.
fn settings(data: Value) -> Settings {
    let data = data.as_object().into_iter().flatten();
    let data: Value = data.map(|(key, value)| (format!("applicationsetcontroller.{key}"), value.clone())).collect();
    Settings::read("cd", Some(&json!({"data": data}).into()))
}

fn rules() -> Rules {
    Rules::read(&wharf_argo::Settings::read(None).at("cd"), &BTreeMap::new(), &BTreeMap::new(), &[])
}

fn terms(set: &ApplicationSet) -> Terms {
    Terms::of(set, &settings(json!({"enable.progressive.syncs": "true"})), &rules()).unwrap()
}

fn secret(labels: Value, data: Value) -> Object {
    let encode = |(key, value): (&String, &Value)| (key.clone(), BASE64_STANDARD.encode(value.as_str().unwrap()));
    let data: Value = data.as_object().unwrap().iter().map(encode).collect();
    json!({"metadata": {"name": "s", "labels": labels}, "data": data}).into()
}

/// Stands for all that generators ask about.
#[derive(Default)]
struct World {
    files: Vec<(&'static str, &'static str)>,
    clusters: Vec<Cluster>,
    settings: Value,
}

impl World {
    fn answer(&self, question: &Question) -> Result<Answer, String> {
        let git = match question {
            Question::Clusters => return Ok(Answer::Clusters(self.clusters.clone().into())),
            Question::Forge(_) => {
                let pull = json!({"number": "7", "labels": ["preview"]}).as_object().cloned();
                return Ok(Answer::Params(pull.into_iter().collect()));
            }
            Question::Git(git) => git,
        };
        let (picker, mut paths) = (git.selection.picker()?, BTreeMap::new());
        for (file, content) in &self.files {
            for (end, _) in file.match_indices('/').chain([(file.len(), "")]) {
                let (path, is_folder) = (&file[..end], end < file.len());
                if picker.takes(path, is_folder) {
                    paths.insert(path.to_owned(), if is_folder { Vec::new() } else { content.as_bytes().to_vec() });
                }
                if is_folder && !picker.enters(path) {
                    break;
                }
            }
        }
        Ok(Answer::Paths(paths.into_iter().collect()))
    }

    fn apps(&self, set: &ApplicationSet) -> Result<Vec<Object>, String> {
        let (mut answers, settings) = (Answers::new(), settings(self.settings.clone()));
        loop {
            let questions = match generate(set, &settings, &answers).map_err(|failure| failure.message)? {
                Generation::Apps { apps, .. } => return Ok(apps),
                Generation::Needs(questions) => questions,
            };
            assert!(!questions.is_empty());
            for question in questions {
                answers.insert(question.clone(), self.answer(&question)?);
            }
        }
    }

    /// What `text` comes to for each result. It is a Go template if it has a field with a leading dot.
    fn gives(&self, generator: Value, text: &str) -> Result<Vec<String>, String> {
        let spec = json!({"generators": [generator], "template": template(text), "goTemplate": text.contains("{{ .")});
        Ok(self.apps(&set_of(spec))?.iter().map(|app| app.name().to_owned()).collect())
    }

    fn with_cluster(mut self, name: &str, server: &str, stage: &str) -> Self {
        let mut secret =
            secret(json!({SECRET_TYPE: "cluster", "stage": stage}), json!({"name": name, "server": server}));
        secret.set(&["metadata", "annotations"], json!({wharf_manifest::LAST_APPLIED: "llama", "team": "a"}));
        self.clusters.push(Cluster::of(&secret));
        self
    }
}
