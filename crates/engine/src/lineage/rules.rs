//! The rules in force: the built-in ones, and those that users add.

use std::sync::Arc;

use serde_json::Value;
use wharf_manifest::{GroupKind, yaml};

use super::rule::{Context, Rule};

const BUILT_IN: &str = include_str!("rules.yaml");
const BUILT_IN_SOURCE: &str = "the built-in rules";

#[derive(Debug, Default)]
pub struct Rules {
    pub(super) list: Vec<Arc<Rule>>,
    pub(super) context: Context,
    /// Rules that were skipped, and why.
    pub problems: Vec<String>,
    /// The names of those that users wrote.
    added: Vec<String>,
}

impl Rules {
    /// The built-in rules, and those in the named texts. A rule replaces an earlier one of its name.
    pub fn new<'a>(context: Context, extra: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut rules = Self { context, ..Self::default() };
        for (source, text) in [(BUILT_IN_SOURCE, BUILT_IN)].into_iter().chain(extra) {
            match yaml::parse(text) {
                Ok(Value::Array(items)) => {
                    items.iter().enumerate().for_each(|(index, item)| rules.add(source, index, item))
                }
                Ok(Value::Null) => {}
                Ok(_) => rules
                    .problems
                    .push(format!("{source} is skipped: it must be a list of rules, each starting with \"- name:\"")),
                Err(error) => rules.problems.push(format!("{source} is skipped: {error}")),
            }
        }
        // A guess never goes before real evidence.
        rules.list.sort_by_key(|rule| (rule.fallback, rule.look_alike));
        rules
    }

    pub fn all(&self) -> &[Arc<Rule>] {
        &self.list
    }

    /// Whether a rule reads more than the metadata of this kind.
    pub fn needs_body_of(&self, kind: &GroupKind) -> bool {
        self.list.iter().any(|rule| rule.reads_body_of(kind))
    }

    /// Users' rules that name a kind which the cluster lacks. They stay in force, since the kind may yet come.
    pub fn doubts(&self, is_served: impl Fn(&GroupKind) -> bool) -> Vec<String> {
        let doubt = |rule: &Arc<Rule>| {
            let kind = rule.named_kinds().find(|kind| !is_served(kind))?;
            Some(format!(
                "the rule {} names {kind}, which the cluster does not serve: check its group and kind",
                rule.name
            ))
        };
        self.list.iter().filter(|rule| self.added.contains(&rule.name)).filter_map(doubt).collect()
    }

    fn add(&mut self, source: &str, index: usize, item: &Value) {
        match Rule::read(&without_blanks(item)) {
            Ok(rule) => {
                self.added.extend((source != BUILT_IN_SOURCE).then(|| rule.name.clone()));
                match self.list.iter_mut().find(|known| known.name == rule.name) {
                    Some(known) => *known = Arc::new(rule),
                    None => self.list.push(Arc::new(rule)),
                }
            }
            Err(fault) => {
                let name = item["name"].as_str().map_or_else(|| format!("number {}", index + 1), str::to_owned);
                self.problems.push(format!("the rule {name} in {source} is skipped: {fault}"));
            }
        }
    }
}

/// A field left blank is absent, as in Kubernetes. Not so a condition: without it, a rule would match too much.
fn without_blanks(value: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| {
        let holds_conditions = matches!(name.as_str(), "when" | "match" | "parse");
        (name.clone(), if holds_conditions { value.clone() } else { without_blanks(value) })
    };
    match value {
        Value::Object(fields) => fields.iter().filter(|(_, value)| !value.is_null()).map(field).collect(),
        Value::Array(items) => items.iter().map(without_blanks).collect(),
        other => other.clone(),
    }
}
