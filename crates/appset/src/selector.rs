//! Kubernetes' label selectors, over labels or parameters.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::spec::Expression;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Selector {
    match_labels: BTreeMap<String, String>,
    match_expressions: Vec<Expression>,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    pub fn check(&self) -> Result<(), String> {
        self.match_expressions.iter().try_for_each(Expression::check).map_err(|fault| format!("selector: {fault}"))
    }

    pub fn matches<'a>(&self, value_of: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.match_labels.iter().all(|(key, value)| value_of(key) == Some(value))
            && self.match_expressions.iter().all(|expression| expression.matches(value_of(&expression.key)))
    }
}

impl Expression {
    pub(crate) fn check(&self) -> Result<(), String> {
        let Self { key, operator, values } = self;
        match (operator.as_str(), values.is_empty()) {
            ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => Ok(()),
            ("In" | "NotIn", true) => Err(format!("{key} {operator} needs values")),
            ("Exists" | "DoesNotExist", false) => Err(format!("{key} {operator} takes no values")),
            _ => Err(format!("the operator {operator:?} must be In, NotIn, Exists or DoesNotExist")),
        }
    }

    pub(crate) fn matches(&self, value: Option<&str>) -> bool {
        let is_listed = value.is_some_and(|value| self.values.iter().any(|it| it == value));
        match self.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            _ => value.is_none(),
        }
    }
}
