//! Rules that find the parent of an object that names none. They are data: see `rules.yaml`.

use std::collections::BTreeMap;

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;
use wharf_manifest::{GroupKind, Object, ObjectKey};

use super::template::{Field, Template, Variables, scalar};

pub(super) const ANY: &str = "*";

/// What rules may refer to besides the object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// `{$home}`: the namespace of the apps.
    pub home: String,
    /// The label whose value is `{$mark}`, if apps are tracked by one.
    pub mark_label: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    /// The evidence, as people are to read it.
    #[serde(default)]
    pub because: String,
    pub(super) child: Child,
    /// The first that finds a live object holds.
    pub(super) parents: Vec<Parent>,
    /// The child holds data.
    #[serde(default)]
    pub data: bool,
    /// Only for an object that is in no ledger, and that nothing before this rule has placed.
    #[serde(default)]
    pub fallback: bool,
    /// The child only looks like the parent's.
    #[serde(default)]
    pub look_alike: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Child {
    #[serde(default)]
    pub group: String,
    pub kind: String,
    #[serde(default)]
    pub when: Conditions,
    #[serde(default)]
    pub parse: BTreeMap<Template, Pattern>,
}

/// Each template must give this text or, for `*`, anything or, for the empty text, nothing.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "BTreeMap<Template, Value>")]
pub(super) struct Conditions(BTreeMap<Template, String>);

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(Regex);

/// `group`, `kind`, `namespace` and `name` are filled from the child.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Parent {
    #[serde(default)]
    pub group: Template,
    pub kind: Template,
    /// The child's by default; `*` for any.
    pub namespace: Option<Template>,
    pub name: Option<Template>,
    /// Templates on the parent, and the templates on the child that they must equal.
    #[serde(default)]
    pub r#match: BTreeMap<Template, Template>,
    #[serde(default)]
    pub when: Conditions,
    pub selector: Option<Selector>,
    /// The parent is not the object that is found but its owner, if it has one.
    #[serde(default)]
    pub its_owner: bool,
}

/// A map in one of the two objects, all of whose entries must be among the other's labels.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Selector {
    pub r#in: Side,
    pub at: Field,
    /// Only keys with this prefix count, without it.
    #[serde(default)]
    pub prefix: String,
    /// Nor do keys that then start with one of these.
    #[serde(default)]
    pub except: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Side {
    Child,
    Parent,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text).map(Self).map_err(|error| format!("{text:?} is not a regular expression: {error}"))
    }
}

/// People write `true` and `1` without quotes.
impl TryFrom<BTreeMap<Template, Value>> for Conditions {
    type Error = &'static str;

    fn try_from(values: BTreeMap<Template, Value>) -> Result<Self, Self::Error> {
        let texts: Option<_> = values.into_iter().map(|(key, value)| Some((key, scalar(&value)?))).collect();
        texts.map(Self).ok_or(r#"each value under when must be a text, "*" for any or "" for none"#)
    }
}

impl Conditions {
    pub fn hold(&self, object: &Object, variables: &Variables) -> bool {
        self.0.iter().all(|(template, wanted)| match wanted.as_str() {
            ANY => template.is_present(object, variables),
            "" => !template.is_present(object, variables),
            _ => template.texts(object, variables).contains(wanted),
        })
    }
}

impl Child {
    pub fn is_of(&self, group: &str, kind: &str) -> bool {
        (self.group == ANY || self.group == group) && (self.kind == ANY || self.kind == kind)
    }

    /// The variables for the object, if it is such a child. A pattern that does not match sets none of its own.
    pub fn bind(&self, object: &Object, context: &Context) -> Option<Variables> {
        if !self.is_of(object.group(), object.kind()) {
            return None;
        }
        let mark = context.mark_label.as_ref().and_then(|key| Some(("mark".to_owned(), object.label(key)?.to_owned())));
        let mut variables: Variables = mark.into_iter().chain([("home".to_owned(), context.home.clone())]).collect();
        for (template, Pattern(pattern)) in &self.parse {
            let texts = template.texts(object, &variables);
            let Some(found) = texts.iter().find_map(|text| pattern.captures(text)) else { continue };
            let group = |name: &str| (name.to_owned(), found.name(name).map_or("", |part| part.as_str()).to_owned());
            variables.extend(pattern.capture_names().flatten().map(group));
        }
        self.when.hold(object, &variables).then_some(variables)
    }
}

impl Parent {
    /// Whether the child alone spells out the parent's key.
    pub fn is_direct(&self) -> bool {
        self.name.is_some()
            && self.r#match.is_empty()
            && self.when.0.is_empty()
            && self.selector.is_none()
            && !self.is_anywhere()
    }

    pub fn is_anywhere(&self) -> bool {
        self.namespace.as_ref().and_then(Template::literal) == Some(ANY)
    }

    pub fn is_of(&self, group: &str, kind: &str) -> bool {
        self.group.literal() == Some(group) && self.kind.literal() == Some(kind)
    }

    fn on_child(&self) -> impl Iterator<Item = &Template> {
        [&self.group, &self.kind].into_iter().chain(&self.namespace).chain(&self.name).chain(self.r#match.values())
    }

    fn on_parent(&self) -> impl Iterator<Item = &Template> {
        self.r#match.keys().chain(self.when.0.keys())
    }

    fn selects_in(&self, side: Side) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.r#in == side && selector.at.needs_body())
    }
}

impl Rule {
    pub(super) fn read(value: &Value) -> Result<Self, String> {
        let rule = Self::deserialize(value).map_err(|error| match error.to_string() {
            fault if fault.contains("map, expected a string") => format!("{fault}; put quotes around a {{template}}"),
            fault => fault,
        })?;
        let captured: Vec<&str> =
            rule.child.parse.values().flat_map(|pattern| pattern.0.capture_names().flatten()).collect();
        let used = rule
            .on_child()
            .flat_map(Template::variables)
            .find(|name| !matches!(*name, "home" | "mark") && !captured.contains(name));
        let is_literal = |parent: &Parent| parent.group.literal().and(parent.kind.literal()).is_some();
        let is_wild = |parent: &Parent| [&parent.group, &parent.kind].iter().any(|part| part.literal() == Some(ANY));
        let keys = rule.child.when.0.keys().chain(rule.child.parse.keys());
        let bare = keys.chain(rule.parents.iter().flat_map(Parent::on_parent)).find_map(Template::literal);
        if let Some(key) = bare {
            return Err(format!("the key {key:?} reads nothing from the object: write \"{{{key}}}\""));
        }
        let fault = match used {
            Some(name) => format!("{{${name}}} is not set by any pattern under child.parse"),
            None if rule.parents.iter().any(is_wild) => "a parent's group and kind cannot be *".to_owned(),
            None if rule.parents.is_empty() => "it has no parents".to_owned(),
            None if rule
                .parents
                .iter()
                .any(|parent| parent.name.is_none() && parent.r#match.is_empty() && parent.selector.is_none()) =>
            {
                "each parent needs a name, a match or a selector".to_owned()
            }
            None if rule.parents.iter().any(|parent| !parent.is_direct() && !is_literal(parent)) => {
                "a parent that is searched for needs a plain group and kind".to_owned()
            }
            None if rule
                .parents
                .iter()
                .flat_map(Parent::on_parent)
                .any(|template| template.variables().next().is_some()) =>
            {
                "variables come from the child, and cannot be used on the parent's side".to_owned()
            }
            // The evidence is shown to people, and what is looked for is kept in memory.
            None if rule.reads_body_of(&GroupKind::new("", "Secret")) => {
                "a rule may read only the metadata of a Secret".to_owned()
            }
            None => return Ok(rule),
        };
        Err(fault)
    }

    /// The kinds that it spells out.
    pub(super) fn named_kinds(&self) -> impl Iterator<Item = GroupKind> {
        let parents = self.parents.iter().filter_map(|parent| parent.group.literal().zip(parent.kind.literal()));
        let kinds = [(self.child.group.as_str(), self.child.kind.as_str())].into_iter().chain(parents);
        kinds.filter(|(group, kind)| *group != ANY && *kind != ANY).map(|(group, kind)| GroupKind::new(group, kind))
    }

    /// Whether an object of this kind could be the parent.
    pub(super) fn names_kind(&self, key: &ObjectKey) -> bool {
        self.parents.iter().any(|parent| parent.is_of(&key.group, &key.kind))
    }

    fn on_child(&self) -> impl Iterator<Item = &Template> {
        self.child.when.0.keys().chain(self.child.parse.keys()).chain(self.parents.iter().flat_map(Parent::on_child))
    }

    /// A rule for any kind gets only the metadata of Kubernetes' own.
    pub(super) fn reads_body_of(&self, kind: &GroupKind) -> bool {
        let as_child = self.on_child().any(Template::needs_body)
            || self.parents.iter().any(|parent| parent.selects_in(Side::Child));
        let as_parent =
            |parent: &Parent| parent.on_parent().any(Template::needs_body) || parent.selects_in(Side::Parent);
        (self.child.kind != ANY && self.child.is_of(&kind.group, &kind.kind) && as_child)
            || self.parents.iter().any(|parent| parent.is_of(&kind.group, &kind.kind) && as_parent(parent))
    }
}
