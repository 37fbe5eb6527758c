//! From rendered manifests to a declaration.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};
use wharf_engine::desired::{Declaration, Desired, Force, Handling, IgnoreRules, MarkRole, Slot, Tracking};
use wharf_engine::digest::Digester;
use wharf_engine::hook::Hook;
use wharf_engine::prepare::defined_kind;
use wharf_engine::request::Validation;
use wharf_manifest::{GroupKind, Object, ObjectKey};
use wharf_source::{Document, Rendered};

use crate::application::Application;
use crate::condition::{Condition, Kind};
use crate::hooks::{Annotations, is_hook};
use crate::marks::marks_for;
use crate::options::{Options, wave_of};
use crate::settings::Settings;
use crate::{MANAGER, glob, provenance};

pub struct Context<'a> {
    pub app: &'a Application,
    pub settings: &'a Settings,
    /// The app's, or the operation's.
    pub options: &'a Options,
    pub earlier_marks: &'a BTreeSet<Slot>,
    pub digester: &'a Digester,
    /// Whether a kind is namespaced, if the server serves it.
    pub is_namespaced: &'a dyn Fn(&GroupKind) -> Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct Declared {
    pub declaration: Declaration,
    pub conditions: Vec<Condition>,
    pub images: BTreeSet<String>,
}

impl Declared {
    /// See [`Declaration::rest`].
    pub fn rest(&mut self) {
        self.declaration.rest();
    }
}

pub fn declare(rendered: &Rendered, context: &Context) -> Result<Declared, Condition> {
    let defined: BTreeMap<GroupKind, bool> = (rendered.documents.iter().map(|document| &document.object))
        .filter_map(|object| Some((defined_kind(object)?, object.text(&["spec", "scope"]) != "Cluster")))
        .collect();
    let mut builder =
        Builder { context, rendered, declared: Declared::default(), faults: Vec::new(), notes: Vec::new() };
    for document in &rendered.documents {
        let kind = document.object.group_kind();
        builder.add(document, (context.is_namespaced)(&kind).or(defined.get(&kind).copied()));
    }
    builder.add_destination_namespace();
    builder.declared.declaration.spared.extend(provenance::found(&rendered.looked, context.is_namespaced));
    builder.notes.extend(provenance::refused(&rendered.looked).map(|note| (Kind::NotHonouredWarning, note)));
    builder.finish()
}

struct Builder<'a> {
    context: &'a Context<'a>,
    rendered: &'a Rendered,
    declared: Declared,
    faults: Vec<String>,
    notes: Vec<(Kind, String)>,
}

impl Builder<'_> {
    fn add(&mut self, document: &Document, namespaced: Option<bool>) {
        let Context { app, settings, digester, .. } = self.context;
        let mut manifest = document.object.clone();
        let destination = &app.spec.destination.namespace;
        if namespaced == Some(false) {
            manifest.remove(&["metadata", "namespace"]);
        } else if manifest.namespace().is_empty() && !destination.is_empty() {
            manifest.set(&["metadata", "namespace"], destination.as_str());
        }
        let key = manifest.key();
        let place = document.line.map_or_else(|| document.file.clone(), |line| format!("{}:{line}", document.file));
        if let Some(fault) = fault(&manifest, namespaced) {
            self.faults.push(format!("{place}: {key} {fault}"));
        } else if settings.excludes(&key.group_kind()) {
            self.notes.push((
                Kind::ExcludedResourceWarning,
                format!("{key} is not applied, because the settings exclude its kind"),
            ));
        } else if is_hook(&manifest) {
            self.add_hook(manifest, &document.file, &place);
        } else {
            let mut handling = self.handling(&manifest, &place);
            handling
                .ignore
                .generated
                .extend(self.rendered.generated.get(&document.object.key()).into_iter().flatten().cloned());
            if !handling.confidential {
                collect_images(manifest.json(), &mut self.declared.images);
            }
            let desired = Arc::new(Desired::new(manifest, handling, document.file.clone(), digester));
            if let Some(earlier) = self.declared.declaration.objects.insert(key.clone(), desired) {
                let note = format!("{key} is declared in {} and again in {place}, which wins", earlier.file);
                self.notes.push((Kind::RepeatedResourceWarning, note));
            }
        }
    }

    fn add_hook(&mut self, manifest: Object, file: &str, place: &str) {
        let (key, Annotations { phases, policy, notes }) = (manifest.key(), Annotations::of(&manifest));
        self.notes.extend(notes.iter().map(|note| (Kind::NotHonouredWarning, format!("{place}: {key}: {note}"))));
        self.declared.declaration.spared.insert(key);
        if !phases.is_empty() {
            let handling = self.handling(&manifest, place);
            let desired = Arc::new(Desired::new(manifest, handling, file.to_owned(), self.context.digester));
            self.declared.declaration.hooks.push(Hook { desired, phases, policy });
        }
    }

    fn handling(&mut self, manifest: &Object, place: &str) -> Handling {
        let Context { app, settings, options, earlier_marks, .. } = self.context;
        let (key, own) = (manifest.key(), Options::of_object(manifest));
        let wave = wave_of(manifest)
            .map_err(|text| format!("the sync-wave {text:?} is not a whole number, so it is in wave 0"));
        let notes = own.notes.iter().chain(wave.as_ref().err());
        self.notes.extend(notes.map(|note| (Kind::SyncOptionWarning, format!("{place}: {key}: {note}"))));
        Handling {
            manager: MANAGER,
            tracking: Tracking::Ledger,
            wave: wave.unwrap_or_default(),
            replace: own.replace.or(options.replace) == Some(true),
            force: match (own.force, options.force) {
                (Some(true), _) => Force::Object,
                (None, Some(true)) => Force::App,
                _ => Force::Nobody,
            },
            validation: if own.validate.or(options.validate) == Some(false) {
                Validation::Lax
            } else {
                Validation::Strict
            },
            kind_may_come: own.skip_dry_run.or(options.skip_dry_run) == Some(true),
            protections: own.protections(),
            marks: marks_for(&key, app, settings, earlier_marks),
            ignore: ignore_rules(&key, app, settings),
            restraint: Default::default(),
            confidential: wharf_source::is_confidential(manifest, &self.rendered.secrets),
        }
    }

    /// `CreateNamespace=true`. A Namespace that Git declares is an object like any other.
    fn add_destination_namespace(&mut self) {
        let Context { app, settings, options, earlier_marks, digester, .. } = self.context;
        let name = &app.spec.destination.namespace;
        if options.create_namespace != Some(true) || name.is_empty() {
            return;
        }
        let extra = app.spec.sync_policy.managed_namespace_metadata.as_ref();
        let mut namespace = Object::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": extra}));
        namespace.set(&["metadata", "name"], name.as_str());
        let tracking = if extra.is_some() { Tracking::Unowned } else { Tracking::Ensured };
        let mut marks = marks_for(&namespace.key(), app, settings, earlier_marks);
        marks.iter_mut().for_each(|mark| mark.role = MarkRole::Preserved);
        let ignore = ignore_rules(&namespace.key(), app, settings);
        let handling = Handling { manager: MANAGER, tracking, marks, ignore, ..Handling::default() };
        let desired = Desired::new(namespace, handling, "spec.destination".to_owned(), digester);
        self.declared.declaration.objects.entry(desired.key.clone()).or_insert(Arc::new(desired));
    }

    fn finish(mut self) -> Result<Declared, Condition> {
        if !self.faults.is_empty() {
            return Err(Kind::ComparisonError.saying(self.faults.join("\n")));
        }
        let Declaration { objects, spared, .. } = &mut self.declared.declaration;
        spared.retain(|key| !objects.contains_key(key));
        self.notes.sort_by_key(|(kind, _)| *kind);
        for notes in self.notes.chunk_by(|a, b| a.0 == b.0) {
            self.declared.conditions.extend(notes[0].0.each(notes.iter().map(|(_, note)| note.clone())));
        }
        Ok(self.declared)
    }
}

fn fault(manifest: &Object, namespaced: Option<bool>) -> Option<&'static str> {
    if manifest.is("wharfinger.dev", "Ledger") {
        Some("is a ledger, which only the controller may write: remove it")
    } else if is_hook(manifest) && Annotations::of(manifest).phases.is_empty() {
        None
    } else if is_hook(manifest) && manifest.name().is_empty() && manifest.text(&["metadata", "generateName"]).is_empty()
    {
        Some("is a hook without a name: set metadata.name or metadata.generateName")
    } else if manifest.name().is_empty() && !is_hook(manifest) {
        Some("has no name, which only a hook may do without: set metadata.name")
    } else if namespaced == Some(true) && manifest.namespace().is_empty() {
        Some("has no namespace: set metadata.namespace, or the app's spec.destination.namespace")
    } else {
        None
    }
}

/// The rules of the app and of the settings that select the object.
pub fn ignore_rules(key: &ObjectKey, app: &Application, settings: &Settings) -> IgnoreRules {
    let mut rules = IgnoreRules::default();
    for rule in app.spec.ignore_differences.iter().chain(&settings.ignore_differences) {
        let is = |wanted: &String, actual: &String| wanted.is_empty() || wanted == actual;
        if glob::matches(&rule.kind, &key.kind)
            && glob::matches(&rule.group, &key.group)
            && is(&rule.name, &key.name)
            && is(&rule.namespace, &key.namespace)
        {
            rules.pointers.extend_from_slice(&rule.json_pointers);
            rules.jq.extend_from_slice(&rule.jq_path_expressions);
            rules.managers.extend_from_slice(&rule.managed_fields_managers);
        }
    }
    rules
}

fn collect_images(value: &Value, images: &mut BTreeSet<String>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        match (name.as_str(), field) {
            ("containers" | "initContainers", Value::Array(containers)) => {
                images.extend(containers.iter().filter_map(|container| Some(container["image"].as_str()?.to_owned())));
            }
            ("spec" | "template" | "jobTemplate", _) => collect_images(field, images),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use wharf_engine::guard::list;

    use super::*;

    fn declared(spec: Value, manifests: &[Value]) -> Result<Declared, String> {
        let document =
            |manifest: &Value| Document { object: manifest.clone().into(), file: "all.yaml".into(), line: Some(7) };
        let app = Application::new(json!({"metadata": {"name": "shop"}, "spec": spec}).into());
        let context = Context {
            app: &app,
            settings: &Settings::default(),
            options: &app.options(),
            earlier_marks: &BTreeSet::new(),
            digester: &Digester::new([0; 64]),
            is_namespaced: &|kind| {
                (!kind.group.contains("example"))
                    .then_some(!matches!(kind.kind.as_str(), "Namespace" | "CustomResourceDefinition"))
            },
        };
        let rendered = Rendered::new(wharf_source::Tool::Directory, manifests.iter().map(document).collect());
        declare(&rendered, &context).map_err(|condition| condition.message)
    }

    fn manifest(api_version: &str, kind: &str, metadata: Value) -> Value {
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    }

    fn keys(declared: &Declared) -> Vec<String> {
        declared.declaration.objects.keys().map(ToString::to_string).collect()
    }

    #[test]
    fn the_destination_fills_in_for_namespaced_kinds_only() {
        let mut definition =
            manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", json!({"name": "d", "namespace": "x"}));
        definition["spec"] = json!({"group": "example.com", "names": {"kind": "Wide"}, "scope": "Cluster"});
        let manifests = [
            manifest("v1", "ConfigMap", json!({"name": "a"})),
            manifest("example.com/v1", "Wide", json!({"name": "b"})),
            definition,
        ];
        let spec =
            json!({"destination": {"namespace": "prod"}, "syncPolicy": {"syncOptions": ["createnamespace=true"]}});
        let declared = declared(spec, &manifests).unwrap();
        assert_eq!(keys(&declared), ["ConfigMap prod/a", "Namespace prod", "CustomResourceDefinition d", "Wide b"]);
        assert_eq!(declared.declaration.tracked().count(), 3);
    }

    #[test]
    fn hooks_and_excluded_kinds_are_not_declared() {
        let hook =
            |name, key: &str, phase| manifest("batch/v1", "Job", json!({"name": name, "annotations": {key: phase}}));
        let manifests = [
            hook("migrate", "helm.sh/hook", "pre-install,pre-upgrade"),
            hook("skipped", "argocd.argoproj.io/hook", "Skip"),
            hook("ordinary", "helm.sh/hook", "crd-install"),
            manifest("coordination.k8s.io/v1", "Lease", json!({"name": "lock"})),
        ];
        let declared = declared(json!({"destination": {"namespace": "prod"}}), &manifests).unwrap();
        assert_eq!(keys(&declared), ["Job prod/ordinary"]);
        assert_eq!(
            (list(declared.declaration.hooks.iter().map(Hook::key)).as_str(), declared.declaration.spared.len()),
            ("Job prod/migrate", 2)
        );
        assert_eq!(declared.conditions[0].kind, Kind::ExcludedResourceWarning);
    }

    #[test]
    fn bodies_rest_until_their_trees_are_read() {
        let workload = manifest("apps/v1", "Deployment", json!({"name": "web"}));
        let hook = manifest("batch/v1", "Job", json!({"name": "a", "annotations": {"helm.sh/hook": "pre-install"}}));
        let mut declared = declared(json!({"destination": {"namespace": "prod"}}), &[workload, hook]).unwrap();
        fn bodies(Declared { declaration, .. }: &Declared) -> impl Iterator<Item = &Object> {
            declaration.objects.values().chain(declaration.hooks.iter().map(|it| &it.desired)).map(|it| &it.body)
        }
        assert_eq!(crate::workload::rivals(&declared.declaration, "prod").count(), 0);
        assert!(bodies(&declared).all(|body| body.version() == "v1" && body.is_resting()));
        assert!(bodies(&declared).all(|body| body.json().is_object() && !body.is_resting()));
        declared.rest();
        assert_eq!(bodies(&declared).filter(|body| body.is_resting()).count(), 2);
    }

    #[test]
    fn every_fault_is_reported_with_its_place() {
        let manifests = [
            manifest("v1", "ConfigMap", json!({"name": "a"})),
            manifest("wharfinger.dev/v1", "Ledger", json!({"name": "b"})),
        ];
        let message = declared(json!({}), &manifests).unwrap_err();
        assert!(
            message.starts_with("all.yaml:7: ConfigMap a has no namespace")
                && message.contains("\nall.yaml:7: Ledger b is a ledger")
        );
    }
}
