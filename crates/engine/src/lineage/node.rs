//! All that lineage keeps of one object.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::Value;
use wharf_manifest::{Object, ObjectKey, Owner, managers};

use super::rule::{Parent, Side};
use super::rules::Rules;
use super::stray::{CONTROLLER_MANAGER, is_built_in};
use super::template::{Template, Variables, combinations};
use crate::guard::holds_data;
use crate::health::{self, Health, Status};

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub key: ObjectKey,
    pub version: String,
    pub uid: String,
    pub created: Option<Timestamp>,
    /// The field manager that made it, as far as the object tells.
    pub manager: String,
    pub health: Option<Health>,
    /// By its kind or shape. A rule may add to this: see [`super::Graph::holds_data`].
    pub(super) data: bool,
    /// Kubernetes, or we, made it unasked.
    pub built_in: bool,
    pub(super) owners: Vec<Owner>,
    /// In the order of the rules, and of their parents.
    pub(super) seeks: Vec<Seek>,
    pub(super) offers: Vec<Join>,
}

/// One way in which one rule looks for this object's parent.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Seek {
    pub rule: usize,
    pub parent: usize,
    pub clue: Clue,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Clue {
    Key(Box<ObjectKey>),
    Join(Join),
}

/// A child and a parent belong together if they give the same digest, and their labels fit.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Join {
    pub digest: u64,
    pub labels: Vec<u64>,
}

impl Node {
    pub fn of(object: &Object, rules: &Rules) -> Self {
        let (mut seeks, mut offers) = (Vec::new(), Vec::new());
        for (rule_index, rule) in rules.list.iter().enumerate() {
            let variables = rule.child.bind(object, &rules.context);
            for (parent_index, parent) in rule.parents.iter().enumerate() {
                let place = (rule_index, parent_index);
                let clues = variables.iter().flat_map(|variables| clues(object, parent, place, variables));
                seeks.extend(clues.map(|clue| Seek { rule: rule_index, parent: parent_index, clue }));
                if !parent.is_direct() && parent.is_of(object.group(), object.kind()) {
                    offers.extend(offers_of(object, parent, place));
                }
            }
        }
        let manager = creator(object);
        Self {
            key: object.key(),
            version: object.version().to_owned(),
            uid: object.uid().to_owned(),
            created: object.text(&["metadata", "creationTimestamp"]).parse().ok(),
            health: health::assess(object).or_else(|| readiness(object)),
            data: holds_data(object),
            built_in: is_built_in(object, &manager),
            owners: object.owners(),
            manager,
            seeks,
            offers,
        }
    }
}

fn clues(child: &Object, parent: &Parent, place: (usize, usize), variables: &Variables) -> Vec<Clue> {
    let fill = |template: &Template| template.texts(child, variables);
    let namespaces = parent.namespace.as_ref().map_or_else(|| vec![child.namespace().to_owned()], fill);
    let names = parent.name.as_ref().map(fill);
    if parent.is_direct() {
        let keys = combinations([fill(&parent.group), fill(&parent.kind), namespaces].into_iter().chain(names));
        let key = |parts: Vec<String>| {
            <[String; 4]>::try_from(parts).ok().map(|[group, kind, namespace, name]| ObjectKey {
                group,
                kind,
                namespace,
                name,
            })
        };
        return keys.into_iter().filter_map(key).map(|key| Clue::Key(Box::new(key))).collect();
    }
    let sides = [namespaces].into_iter().chain(names).chain(parent.r#match.values().map(fill));
    joins(child, parent, Side::Child, place, sides).map(Clue::Join).collect()
}

fn offers_of(object: &Object, parent: &Parent, place: (usize, usize)) -> Vec<Join> {
    let none = Variables::new();
    if !parent.when.hold(object, &none) {
        return Vec::new();
    }
    let namespace = if parent.is_anywhere() { super::rule::ANY } else { object.namespace() };
    let identity =
        [namespace].into_iter().chain(parent.name.as_ref().map(|_| object.name())).map(|text| vec![text.to_owned()]);
    let sides = identity.chain(parent.r#match.keys().map(|template| template.texts(object, &none)));
    joins(object, parent, Side::Parent, place, sides).collect()
}

fn joins(
    object: &Object,
    parent: &Parent,
    side: Side,
    place: (usize, usize),
    sides: impl Iterator<Item = Vec<String>>,
) -> impl Iterator<Item = Join> {
    let entries = |map: &Value| map.as_object().cloned().unwrap_or_default();
    let labels: Vec<u64> = match &parent.selector {
        None => Vec::new(),
        Some(selector) if selector.r#in == side => (selector.at.values(object).into_iter().flat_map(entries))
            .filter_map(|(key, value)| Some((key.strip_prefix(&selector.prefix)?.to_owned(), value)))
            .filter(|(key, _)| !selector.except.iter().any(|prefix| key.starts_with(prefix)))
            .map(|(key, value)| digest(&(key, value.as_str())))
            .collect(),
        Some(_) => entries(object.at(&["metadata", "labels"]))
            .into_iter()
            .map(|(key, value)| digest(&(key, value.as_str())))
            .collect(),
    };
    combinations(sides).into_iter().map(move |texts| Join { digest: digest(&(place, texts)), labels: labels.clone() })
}

fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// An entry's time is that of its last write, so this is the best guess there is. Within one second,
/// Kubernetes is taken to have reacted to somebody else.
fn creator(object: &Object) -> String {
    let entries = managers(object).filter(|entry| entry.subresource().is_empty());
    let has_content =
        |fields: &Value| fields.as_object().is_some_and(|fields| fields.keys().any(|name| name != "f:metadata"));
    let first = entries.min_by_key(|entry| {
        (!has_content(entry.raw_fields()), entry.json()["time"].as_str(), entry.name() == CONTROLLER_MANAGER)
    });
    first.map(|entry| entry.name().to_owned()).unwrap_or_default()
}

/// For a kind that has no check of its own. Operators turn `Ready` false while they work, as well as when they fail.
fn readiness(object: &Object) -> Option<Health> {
    let ready = object.items(&["status", "conditions"]).iter().find(|condition| condition["type"] == "Ready")?;
    let [reason, message] = ["reason", "message"].map(|field| ready[field].as_str().unwrap_or_default());
    let ends_with = |endings: [&str; 2]| endings.iter().any(|ending| reason.ends_with(ending));
    let is_at_work = ends_with(["ing", "NotReady"]) && !ends_with(["Failing", "Missing"]);
    let status = match ready["status"].as_str() {
        Some("True") => Status::Healthy,
        Some("False") if !is_at_work => Status::Degraded,
        _ => Status::Progressing,
    };
    let message = if message.is_empty() { reason } else { message };
    Some(Health {
        status,
        message: if status == Status::Healthy { String::new() } else { message.chars().take(300).collect() },
    })
}
