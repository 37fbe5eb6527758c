//! A label selector in the text form of a flag, such as `tier in (a,b),!canary`.

use wharf_manifest::Object;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Requirement {
    key: String,
    /// None for any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Selector {
    pub fn parse(text: &str) -> Option<Self> {
        let mut is_in_set = false;
        let ends_one = |c: char| {
            is_in_set = (is_in_set || c == '(') && c != ')';
            c == ',' && !is_in_set
        };
        text.split(ends_one).map(|part| Requirement::parse(part.trim())).collect::<Option<_>>().map(Self)
    }

    pub fn matches(&self, object: &Object) -> bool {
        self.admits(|key| object.label(key))
    }

    pub fn admits<'a>(&self, value_of: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|it| it.matches(value_of(&it.key)))
    }

    /// Whether it selects only objects that somebody has labelled for it.
    pub fn needs_a_label(&self) -> bool {
        self.0.iter().any(|it| !it.matches(None))
    }
}

impl Requirement {
    fn parse(text: &str) -> Option<Self> {
        let (key, values, is_negated) = if let Some((head, set)) = text.split_once('(') {
            let (key, operator) = head.trim().split_once(char::is_whitespace)?;
            let is_negated = ["in", "notin"].iter().position(|known| *known == operator.trim())? == 1;
            (key, Some(set.strip_suffix(')')?.split(',').collect()), is_negated)
        } else if let Some((key, value)) = text.split_once("!=") {
            (key, Some(vec![value]), true)
        } else if let Some((key, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
            (key, Some(vec![value]), false)
        } else {
            (text.strip_prefix('!').unwrap_or(text), None, text.starts_with('!'))
        };
        let word = |text: &str| {
            let is_sound = text.trim().chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
            is_sound.then(|| text.trim().to_owned())
        };
        let values = match values {
            Some(values) => Some(values.into_iter().map(word).collect::<Option<_>>()?),
            None => None,
        };
        Some(Self { key: word(key).filter(|key| !key.is_empty())?, values, is_negated })
    }

    fn matches(&self, value: Option<&str>) -> bool {
        let is_listed = |value| self.values.as_ref().is_none_or(|values| values.iter().any(|it| it == value));
        value.is_some_and(is_listed) != self.is_negated
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn it_selects_as_kubernetes_does() {
        let object = Object::new(json!({"metadata": {"labels": {"x.io/key": "a", "tier": ""}}}));
        let matches = |text| Selector::parse(text).map(|selector| selector.matches(&object));
        for text in ["x.io/key", "x.io/key == a", "x.io/key in (b, a),!gone", "gone!=a,tier=", "gone notin(a)"] {
            assert_eq!(matches(text), Some(true), "{text}");
        }
        for text in ["!x.io/key", "x.io/key=b", "x.io/key notin (a,b)", "tier,gone", "gone in (a)"] {
            assert_eq!(matches(text), Some(false), "{text}");
        }
        for text in ["", "a,", "$(SHARD)", "a=$(SHARD)", "a in (b", "a within (b)", "a>1", "!a=b"] {
            assert_eq!(matches(text), None, "{text}");
        }
    }
}
