//! The live objects that Argo CD has an interest in.

use std::collections::{BTreeMap, BTreeSet};

use wharf_manifest::{GroupKind, Object, ObjectKey};

use crate::admission::targets_this_cluster;
use crate::application::Application;
use crate::hooks::is_hook;
use crate::marks::app_named_by;
use crate::settings::Settings;
use crate::takeover::listed;

/// Tells what to keep while a cluster is listed, since most of it is of no interest.
pub struct Interest<'a> {
    settings: &'a Settings,
    listed: BTreeSet<ObjectKey>,
}

impl<'a> Interest<'a> {
    pub fn new(apps: &[Application], settings: &'a Settings) -> Self {
        Self { settings, listed: apps.iter().filter(|app| targets_this_cluster(app)).flat_map(listed).collect() }
    }

    /// For a listing of the app's own destination, wherever that is.
    pub fn of(app: &Application, settings: &'a Settings) -> Self {
        Self { settings, listed: listed(app) }
    }

    /// Its metadata is enough to tell.
    pub fn includes(&self, live: &Object) -> bool {
        live.is("apps", "StatefulSet")
            || self.listed.contains(&live.key())
            || (live.owners().is_empty() && app_named_by(live, self.settings).is_some())
    }

    /// Only the body of a custom resource shows its templates, and whether it stands for data.
    pub fn needs_bodies(kind: &GroupKind) -> bool {
        match (kind.group.as_str(), kind.kind.as_str()) {
            ("", "PersistentVolumeClaim") | ("apps", "StatefulSet") => true,
            (crate::GROUP, "Application" | "ApplicationSet" | "AppProject") => false,
            _ => kind.is_custom(),
        }
    }
}

#[derive(Debug, Default)]
pub struct Census {
    objects: BTreeMap<ObjectKey, Object>,
    /// By the app that their mark names.
    marked: BTreeMap<String, Vec<ObjectKey>>,
    /// By namespace: `<template>-<set>` for each claim template of a StatefulSet.
    claim_stems: BTreeMap<String, Vec<String>>,
}

impl Census {
    pub fn new(objects: impl IntoIterator<Item = Object>, settings: &Settings) -> Self {
        let mut census = Self::default();
        for live in objects.into_iter().filter(|live| !settings.excludes(&live.group_kind())) {
            if let Some(app) = app_named_by(&live, settings) {
                census.marked.entry(app.to_owned()).or_default().push(live.key());
            }
            if live.is("apps", "StatefulSet") {
                let templates = live.items(&["spec", "volumeClaimTemplates"]).iter();
                let names = templates.filter_map(|template| template["metadata"]["name"].as_str());
                let stems = census.claim_stems.entry(live.namespace().to_owned()).or_default();
                stems.extend(names.map(|template| format!("{template}-{}", live.name())));
            }
            census.objects.insert(live.key(), live);
        }
        census
    }

    pub fn get(&self, key: &ObjectKey) -> Option<&Object> {
        self.objects.get(key)
    }

    pub fn marked(&self, app: &str) -> impl Iterator<Item = &Object> {
        self.marked.get(app).into_iter().flatten().filter_map(|key| self.get(key))
    }

    /// Whether Argo CD would prune the object if it had the app's mark and Git did not declare it.
    pub fn is_prunable(&self, live: &Object, app: &Application) -> bool {
        live.owners().is_empty()
            && !self.has_inferred_parent(live)
            && !is_hook(live)
            && !live.is_terminating()
            && live.key() != app.object.key()
            && super::prune_option(live, app) != Some("false")
    }

    /// The four cases in which Argo CD makes up an owner reference.
    fn has_inferred_parent(&self, live: &Object) -> bool {
        let has = |key: &str| live.annotation(key).is_some_and(|value| !value.is_empty());
        match (live.group(), live.kind()) {
            ("", "Endpoints") => true,
            ("", "Secret") => has("kubernetes.io/service-account.name") && has("kubernetes.io/service-account.uid"),
            ("operators.coreos.com", "ClusterServiceVersion") => has("olm.operatorGroup"),
            ("", "PersistentVolumeClaim") => live.name().rsplit_once('-').is_some_and(|(front, ordinal)| {
                // Its pattern is anchored only at the end.
                let mut stems = self.claim_stems.get(live.namespace()).into_iter().flatten();
                !ordinal.is_empty()
                    && ordinal.bytes().all(|byte| byte.is_ascii_digit())
                    && stems.any(|stem| front.ends_with(stem))
            }),
            _ => false,
        }
    }
}
