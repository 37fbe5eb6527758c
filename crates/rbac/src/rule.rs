//! What one `p` line allows or denies.

use std::collections::HashMap;
use std::sync::Arc;

use crate::pattern::{Mode, Pattern};

pub type Rules = Arc<[Rule]>;
pub type BySubject = HashMap<String, Rules>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub resource: Pattern,
    pub action: Pattern,
    pub object: Pattern,
    pub allows: bool,
    /// An AppProject wrote it, not the administrators.
    pub is_of_project: bool,
}

impl Rule {
    pub fn allowing(resource: &str, action: &str, object: &str) -> Self {
        let [resource, action, object] = [resource, action, object].map(Pattern::of_stars);
        Self { resource, action, object, allows: true, is_of_project: false }
    }

    /// The rule, if it has any effect, and what is wrong with it. No mistake allows more than was meant.
    pub fn read(patterns: &[String; 3], effect: &str, mode: Mode) -> (Option<Self>, Option<&'static str>) {
        let (allows, mut fault) = match effect {
            "allow" => (true, None),
            "deny" => (false, None),
            _ if effect.to_lowercase().starts_with("deny") => (false, Some("has an effect that is taken for deny")),
            _ => return (None, Some("ends in neither allow nor deny, and is passed over")),
        };
        let mut compiled = patterns.each_ref().map(|text| Pattern::new(text, mode));
        let malformed = compiled.iter().position(Option::is_none);
        match (malformed, mode) {
            (None, _) => {}
            (Some(_), Mode::Glob) if allows => return (None, Some("has a malformed pattern, and allows nothing")),
            (Some(_), Mode::Glob) => fault = Some("has a malformed pattern, in whose place it denies everything"),
            // Argo CD's check ends in an error when it gets that far.
            (Some(place), Mode::Regex) => {
                compiled.iter_mut().skip(place).for_each(|pattern| *pattern = None);
                fault = Some("has a malformed regular expression, from which on it denies everything");
            }
        }
        let [resource, action, object] = compiled.map(|pattern| pattern.unwrap_or_else(|| Pattern::of_stars("*")));
        (Some(Self { resource, action, object, allows: allows && malformed.is_none(), is_of_project: false }), fault)
    }

    pub fn concerns(&self, resource: &str, action: &str) -> bool {
        // A role that could edit its project could give it any destination.
        let is_out_of_reach = self.is_of_project && resource == "projects" && action != "get";
        !is_out_of_reach && self.resource.matches(resource) && self.action.matches(action)
    }
}

pub fn by_subject(rules: impl IntoIterator<Item = (String, Rule)>) -> BySubject {
    let mut grouped: HashMap<String, Vec<Rule>> = HashMap::new();
    for (subject, rule) in rules {
        grouped.entry(subject).or_default().push(rule);
    }
    grouped.into_iter().map(|(subject, rules)| (subject, rules.into())).collect()
}
