//! The namespaces in which Applications may live.

use super::pattern;

/// Globs, and regular expressions between slashes.
#[derive(Clone, Debug, Default)]
pub struct NamespacePatterns(Vec<(String, Option<fancy_regex::Regex>)>);

/// Reads `application.namespaces`, a list with commas. The controller's own namespace is not implied.
pub fn application_namespaces(patterns: &str) -> NamespacePatterns {
    // Argo CD cuts at every comma. One inside braces or an expression would leave two patterns that match nothing.
    let mut list: Vec<String> = Vec::new();
    let is_open = |text: &str| text.matches('{').count() > text.matches('}').count();
    for piece in patterns.split(',').map(|piece| piece.trim().trim_matches('"')) {
        match list.last_mut() {
            Some(last) if is_open(last) => *last = format!("{last},{piece}"),
            _ if piece.is_empty() => {}
            _ => list.push(piece.to_owned()),
        }
    }
    NamespacePatterns::new(&list)
}

impl NamespacePatterns {
    pub(super) fn new(patterns: &[String]) -> Self {
        let compile = |text: &str| fancy_regex::Regex::new(expression(text)?).ok();
        Self(patterns.iter().map(|text| (text.clone(), compile(text))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, namespace: &str) -> bool {
        self.0.iter().any(|(text, regex)| match regex {
            Some(regex) => regex.is_match(namespace).unwrap_or(false),
            None => pattern::matches(text, namespace),
        })
    }

    /// The patterns that cannot be read, and so match nothing.
    pub fn malformed(&self) -> impl Iterator<Item = &str> {
        let plain = self.0.iter().filter(|(_, regex)| regex.is_none()).map(|(text, _)| text.as_str());
        plain.filter(|text| expression(text).is_some() || !pattern::is_valid(text))
    }
}

impl PartialEq for NamespacePatterns {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().map(|(text, _)| text).eq(other.0.iter().map(|(text, _)| text))
    }
}

fn expression(text: &str) -> Option<&str> {
    text.strip_prefix('/')?.strip_suffix('/')
}
