//! Argo CD's build variables. They are expanded here, so a recipe depends on the commit only where it names it.

use std::cell::Cell;

use serde_json::Value;
use wharf_source::display_url;

use super::Context;

#[derive(Clone)]
pub(super) struct Variables {
    pub known: Vec<(&'static str, String)>,
    /// Whether the revision has gone into any text.
    pub gave_revision: Cell<bool>,
}

impl Variables {
    pub fn new(source: &Value, context: &Context) -> Self {
        let Context { app, revision, .. } = *context;
        let field = |name: &str| source[name].as_str().unwrap_or_default().to_owned();
        let known = vec![
            ("ARGOCD_APP_NAME", context.settings.instance_name(app)),
            ("ARGOCD_APP_NAMESPACE", app.spec.destination.namespace.clone()),
            ("ARGOCD_APP_PROJECT_NAME", app.project().to_owned()),
            ("ARGOCD_APP_REVISION", revision.to_owned()),
            ("ARGOCD_APP_REVISION_SHORT", revision.chars().take(7).collect()),
            ("ARGOCD_APP_REVISION_SHORT_8", revision.chars().take(8).collect()),
            ("ARGOCD_APP_SOURCE_PATH", field("path")),
            ("ARGOCD_APP_SOURCE_REPO_URL", display_url(&field("repoURL"))),
            ("ARGOCD_APP_SOURCE_TARGET_REVISION", field("targetRevision")),
        ];
        Self { known, gave_revision: Cell::new(false) }
    }

    /// As Go's `os.Expand` does it: an unknown name becomes nothing, and `$$` a dollar.
    pub fn expand(&self, text: &str) -> String {
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            let (name, remainder) = split_name(after);
            expanded.extend([before, self.value(name)]);
            rest = remainder;
        }
        expanded + rest
    }

    fn value(&self, name: &str) -> &str {
        self.gave_revision.update(|gave| gave || name.starts_with("ARGOCD_APP_REVISION"));
        let found = self.known.iter().find(|(known, _)| *known == name);
        if name == "$" { "$" } else { found.map_or("", |(_, value)| value) }
    }
}

/// The name that follows a dollar, and the text after that. A dollar that starts no name stands for itself.
fn split_name(text: &str) -> (&str, &str) {
    if let Some(braced) = text.strip_prefix('{') {
        return braced.split_once('}').unwrap_or(("", braced));
    }
    if text.starts_with(|first: char| first.is_ascii_digit() || "*#$@!?-".contains(first)) {
        return text.split_at(1);
    }
    match text.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(text.len()) {
        0 => ("$", text),
        end => text.split_at(end),
    }
}
