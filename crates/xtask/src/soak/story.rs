//! What Git declares, and the random changes to it. The same seed gives the same commits.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged, object, text};

/// In every Secret's value. Its length is a multiple of three, so that it also shows in base64.
pub const PASSWORD: &str = "soak-llama-password--";
/// The label on all that Git declares. Its value is the seed's namespace.
pub const FROM_GIT: &str = "soak.example.com/git";
/// The annotation that tells what a hook is to run for: the number of a commit, or the deletion of its app.
pub const OCCASION: &str = "soak.example.com/occasion";

const MOST_APPS: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Tool {
    Directory,
    Kustomize,
    Helm,
}

struct Folder {
    tool: Tool,
    has_hooks: bool,
    is_deleted: bool,
}

pub enum Change {
    Commit,
    /// To this app, in one commit.
    Move(String),
    /// A commit, and then the app.
    CreateApp(String),
    DeleteApp(String),
}

pub struct Story {
    pub namespace: String,
    pub group: String,
    /// By name, which no two objects share, with the app that declares each.
    pub declared: BTreeMap<String, (String, Value)>,
    /// What is no longer declared, with the number of the first commit without it.
    pub dropped: Vec<(usize, Value)>,
    /// Every name that was dropped at some time.
    pub ever_dropped: Vec<String>,
    /// The number of the next commit.
    pub commit: usize,
    folders: BTreeMap<String, Folder>,
    count: usize,
    dice: Rng,
}

pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

impl Story {
    /// Starts with an app for each tool. The first has the Namespaces, whose prune may be held, and is never deleted.
    pub fn new(namespace: &str, dice: Rng) -> Self {
        let (declared, dropped, ever_dropped, folders) = Default::default();
        let (namespace, group) = (namespace.to_owned(), format!("{namespace}.example.com"));
        let mut story = Self { namespace, group, declared, dropped, ever_dropped, commit: 0, folders, count: 0, dice };
        for tool in [Tool::Directory, Tool::Kustomize, Tool::Helm] {
            story.add_app(tool);
        }
        story.add_namespace();
        story.add_namespace();
        story
    }

    pub fn apps(&self) -> Vec<String> {
        self.folders.iter().filter(|(_, folder)| !folder.is_deleted).map(|(name, _)| name.clone()).collect()
    }

    /// Makes one change, and describes it.
    pub fn next(&mut self) -> (Change, String) {
        let apps = self.apps();
        let app = apps[self.dice.usize(..apps.len())].clone();
        // An app that declares nothing is not pruned, so each keeps its anchor.
        let names: Vec<String> = self.declared.keys().filter(|name| !name.starts_with("anchor")).cloned().collect();
        let chosen = self.dice.choice(names).and_then(|name| self.declared.get(&name)).cloned();
        match (self.dice.u8(..20), chosen) {
            (0 | 1, _) if apps.len() < MOST_APPS => {
                let tool = [Tool::Directory, Tool::Kustomize, Tool::Helm][self.dice.usize(..3)];
                let name = self.add_app(tool);
                (Change::CreateApp(name.clone()), format!("create {name} ({tool:?})"))
            }
            (0..=2, _) if apps.len() > 2 && app != apps[0] => {
                let names = self.declared.iter().filter(|(_, (its, _))| *its == app).map(|(name, _)| name.clone());
                names.collect::<Vec<_>>().iter().for_each(|name| self.remove(name));
                self.folders.entry(app.clone()).and_modify(|folder| folder.is_deleted = true);
                (Change::DeleteApp(app.clone()), format!("delete {app}"))
            }
            (3..=6, Some((from, object))) if from != app && object["kind"] != "Namespace" => {
                let said = format!("move {} from {from} to {app}", name_of(&object));
                self.declare(&app, object);
                (Change::Move(app), said)
            }
            (7..=10, Some((from, object))) => {
                self.remove(name_of(&object));
                (Change::Commit, format!("remove {} from {from}", name_of(&object)))
            }
            (11..=14, Some((app, object))) if object["kind"] != "Namespace" => {
                let changed = self.object(text(&object["kind"]), name_of(&object));
                (Change::Commit, format!("change {} in {app}", self.declare(&app, changed)))
            }
            // Strangers take the names of other kinds, and would then be adopted.
            (15, _) if let Some(at) = self.dropped.iter().rposition(|(_, it)| is_kept_from_strangers(it)) => {
                let (_, object) = self.dropped.remove(at);
                (Change::Commit, format!("add {} to {app} again", self.declare(&app, object)))
            }
            (16, _) => (Change::Commit, format!("add {}", self.add_namespace())),
            _ => (Change::Commit, format!("add {} to {app}", self.add_object(&app))),
        }
    }

    /// The whole work tree. A deleted app keeps its folder, for its delete hooks.
    pub fn files(&self) -> BTreeMap<String, Value> {
        let mut files = BTreeMap::new();
        for (app, folder) in &self.folders {
            let own = self.declared.values().filter(|(its, _)| its == app).map(|(_, object)| object.clone());
            let hooks = if folder.has_hooks { self.hooks(app) } else { Vec::new() };
            let anchor =
                folder.is_deleted.then(|| objects::config_map(&self.namespace, &format!("anchor-{app}"), json!({})));
            let named = |object: Value| (format!("{}.yaml", name_of(&object)), object);
            let mut objects: BTreeMap<String, Value> = own.chain(hooks).chain(anchor).map(named).collect();
            match folder.tool {
                Tool::Directory => {}
                Tool::Kustomize => {
                    let resources: Vec<String> = objects.keys().cloned().collect();
                    objects.insert("kustomization.yaml".to_owned(), json!({"resources": resources}));
                }
                Tool::Helm => {
                    objects = objects.into_iter().map(|(file, it)| (format!("templates/{file}"), it)).collect();
                    objects
                        .insert("Chart.yaml".to_owned(), json!({"apiVersion": "v2", "name": app, "version": "1.0.0"}));
                }
            }
            files.extend(objects.into_iter().map(|(file, object)| (format!("{app}/{file}"), object)));
        }
        files
    }

    /// Jobs that need no completion, which Kubernetes finishes without a node.
    fn hooks(&self, app: &str) -> Vec<Value> {
        let hook = |phase: &str, policy: &str, occasion: String| {
            let annotations = json!({
                "argocd.argoproj.io/hook": phase, "argocd.argoproj.io/hook-delete-policy": policy, OCCASION: occasion,
            });
            let pod =
                json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "example.com/hook:1"}]});
            let fields = json!({
                "metadata": {"annotations": annotations, "labels": {FROM_GIT: self.namespace}},
                "spec": {"completions": 0, "template": {"spec": pod}},
            });
            object("batch/v1", "Job", &self.namespace, &format!("{app}-{}", phase.to_lowercase()), fields)
        };
        let commit = || format!("commit {}", self.commit);
        vec![
            hook("PreSync", "BeforeHookCreation", commit()),
            hook("PostSync", "BeforeHookCreation,HookSucceeded", commit()),
            hook("PostDelete", "HookSucceeded", "the deletion".to_owned()),
        ]
    }

    fn add_app(&mut self, tool: Tool) -> String {
        let number = self.folders.len();
        let app = format!("app-{number:02}");
        self.folders
            .insert(app.clone(), Folder { tool, has_hooks: number == 1 || self.dice.bool(), is_deleted: false });
        let anchor = self.object("ConfigMap", &format!("anchor-{app}"));
        self.declare(&app, anchor);
        for _ in 0..3 {
            self.add_object(&app);
        }
        app
    }

    fn add_namespace(&mut self) -> String {
        self.count += 1;
        self.declare("app-00", objects::namespace(&format!("{}-box-{}", self.namespace, self.count)))
    }

    fn add_object(&mut self, app: &str) -> String {
        let kind = ["ConfigMap", "ConfigMap", "Secret", "Deployment", "Widget"][self.dice.usize(..5)];
        self.count += 1;
        let object = self.object(kind, &format!("{}-{}", kind.to_lowercase(), self.count));
        self.declare(app, object)
    }

    /// With a new value, under one of two keys so that fields are dropped too, and in any wave.
    fn object(&mut self, kind: &str, name: &str) -> Value {
        let (key, value) = (["left", "right"][self.dice.usize(..2)], format!("v{}", self.dice.u32(..)));
        let namespace = &self.namespace;
        let object = match kind {
            "Secret" => {
                let data = json!({"data": {key: BASE64_STANDARD.encode(format!("{PASSWORD}{value}"))}});
                object("v1", kind, namespace, name, data)
            }
            "Deployment" => {
                let spec = json!({"replicas": 0, "template": {"metadata": {"annotations": {key: value}}}});
                merged(objects::deployment(namespace, name), json!({"spec": spec}))
            }
            "Widget" => object(&format!("{}/v2", self.group), kind, namespace, name, json!({"spec": {key: value}})),
            _ => objects::config_map(namespace, name, json!({key: value})),
        };
        let wave = self.dice.i8(-1..=1).to_string();
        merged(object, json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-wave": wave}}}))
    }

    fn declare(&mut self, app: &str, object: Value) -> String {
        let name = name_of(&object).to_owned();
        let object = merged(object, json!({"metadata": {"labels": {FROM_GIT: self.namespace}}}));
        self.declared.insert(name.clone(), (app.to_owned(), object));
        name
    }

    fn remove(&mut self, name: &str) {
        self.dropped.extend(self.declared.remove(name).map(|(_, object)| (self.commit, object)));
        self.ever_dropped.push(name.to_owned());
    }
}

fn is_kept_from_strangers(object: &Value) -> bool {
    matches!(text(&object["kind"]), "Deployment" | "Widget")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_always_tells_the_same_story() {
        let tell = |seed| {
            let mut story = Story::new("shop", Rng::with_seed(seed));
            ((0..200).map(|_| story.next().1).collect::<Vec<_>>(), story.files())
        };
        assert_eq!(tell(1), tell(1));
        assert_ne!(tell(1), tell(2));
    }
}
