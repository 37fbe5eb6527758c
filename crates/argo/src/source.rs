//! Where an app's objects come from.

use serde::Deserialize;
use serde_json::Value;
use wharf_source::{Address, Tool, display_url, same_repository};

use crate::application::Application;
use crate::condition::{Condition, Kind};
use crate::edition::{Edition, as_stored, echo};
use crate::recipe::{Context, recipe};
use crate::settings::Settings;
use crate::spec::Source;

/// An app's sources, or those that a sync names in their place.
#[derive(Clone, Debug, PartialEq)]
pub struct Origins {
    /// Never empty.
    list: Vec<Origin>,
    /// They are written as `sources`, even if there is only one.
    is_plural: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub url: String,
    /// Empty unless the repository is one of charts.
    pub chart: String,
    pub revision: String,
    /// The name by which other sources read its files.
    pub reference: String,

    pub written: Value,
}

impl Origins {
    pub fn of(app: &Application) -> Result<Self, Condition> {
        match app.object.items(&["spec", "sources"]) {
            [] => Self::read(std::slice::from_ref(app.object.at(&["spec", "source"])), false),
            sources => Self::read(sources, true),
        }
    }

    /// What can be said against the app's sources without fetching them.
    pub fn check(app: &Application, settings: &Settings) -> Result<(), Condition> {
        let context = Context { app, settings, revision: "", overrides: &[], kube_version: "", api_versions: &[] };
        Self::of(app)?.iter().try_for_each(|origin| recipe(&origin.written, &context).map(drop))
    }

    /// The sources that an operation or its record names, or else the app's.
    pub fn named_by(edition: &Edition, app: &Application) -> Result<Self, Condition> {
        let own = app.object.items(&["spec", "sources"]).iter().chain([app.object.at(&["spec", "source"])]);
        // A source that was read back from the status has lost the credentials in its URL, and maybe its nulls.
        let restore = |named: &Value| {
            let mut source = own.clone().find(|own| as_stored(own) == *named).unwrap_or(named).clone();
            let urls = app.sources().iter().map(|own| &own.repo_url);
            if let Some(url) = urls.into_iter().find(|own| source["repoURL"] == display_url(own)) {
                source["repoURL"] = url.as_str().into();
            }
            source
        };
        match edition.all_sources() {
            [] => Self::of(app),
            named => Self::read(&named.iter().map(restore).collect::<Vec<_>>(), !edition.sources.is_empty()),
        }
    }

    fn read(written: &[Value], is_plural: bool) -> Result<Self, Condition> {
        let mut list: Vec<Origin> = Vec::new();
        for (position, source) in written.iter().enumerate() {
            let field = if is_plural { format!("spec.sources[{position}]") } else { "spec.source".to_owned() };
            let origin = Origin::read(source, &field)?;
            let name = &origin.reference;
            let fault = match name.is_empty() {
                true => None,
                _ if !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) => {
                    Some("may have only letters, digits, - and _")
                }
                _ if list.iter().any(|other| other.reference == *name) => Some("is taken by an earlier source"),
                _ if !origin.chart.is_empty() => Some("cannot be given to a chart: put the files in a Git repository"),
                _ => None,
            };
            if let Some(fault) = fault {
                return Err(Kind::InvalidSpecError.saying(format!("{field}.ref {name:?} {fault}")));
            }
            list.push(origin);
        }
        Ok(Self { list, is_plural })
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Origin> {
        self.list.iter()
    }

    /// What the status says of these sources at these revisions.
    pub fn edition(&self, revisions: &[String]) -> Edition {
        let sources = self.list.iter().map(|origin| &origin.written);
        if self.is_plural {
            return Edition {
                revisions: revisions.to_vec(),
                sources: sources.map(echo).collect(),
                ..Edition::default()
            };
        }
        Edition {
            revision: revisions.concat(),
            source: sources.map(as_stored).next().unwrap_or_default(),
            ..Edition::default()
        }
    }

    /// The source that one revision or one working copy stands for: the first from Git, if there is any.
    pub fn main(&self) -> Option<&Origin> {
        self.list.iter().find(|origin| origin.is_git()).or(self.list.first())
    }

    /// The revision to resolve for each source. A single one goes to the sources that move with the main one.
    pub fn revisions_for<'a>(&'a self, asked: &'a [String]) -> Result<Vec<&'a str>, Condition> {
        let pick = |(position, origin): (usize, &'a Origin)| {
            let asked = match asked {
                [_] if self.list.len() > 1 => {
                    asked.first().filter(|_| self.main().is_some_and(|main| origin.moves_with(main)))
                }
                _ => asked.get(position),
            };
            asked.filter(|asked| !asked.is_empty()).unwrap_or(&origin.revision).as_str()
        };
        if asked.len() > 1 && asked.len() != self.list.len() {
            let (asked, sources) = (asked.len(), self.list.len());
            return Err(Kind::InvalidSpecError
                .saying(format!("{asked} revisions do not suit {sources} sources: give one for each")));
        }
        Ok(self.list.iter().enumerate().map(pick).collect())
    }

    /// The reverse of [`Edition::label`]. A single revision may be a range, which may have commas.
    pub fn split(&self, label: &str) -> Vec<String> {
        let parts: Vec<String> = label.split(',').map(str::to_owned).collect();
        if parts.len() == self.list.len() { parts } else { vec![label.to_owned()] }
    }

    /// A source among several that only lends its files declares nothing.
    pub fn renders(&self, origin: &Origin) -> bool {
        let has_path = origin.written["path"].as_str().is_some_and(|path| !path.is_empty());
        !self.is_plural || has_path || !origin.chart.is_empty() || origin.reference.is_empty()
    }
}

impl Origin {
    fn read(written: &Value, field: &str) -> Result<Self, Condition> {
        let source = Source::deserialize(written).ok().filter(|source| !source.repo_url.is_empty());
        let source = source
            .ok_or_else(|| Kind::InvalidSpecError.saying(format!("{field}.repoURL is missing: name a repository")))?;
        let Source { repo_url: url, chart, target_revision: revision, reference, .. } = source;
        Ok(Self { url, chart, revision, reference, written: written.clone() })
    }

    pub fn is_git(&self) -> bool {
        self.address().kind() == wharf_source::Kind::Git
    }

    pub fn address(&self) -> Address {
        Address { url: self.url.clone(), chart: self.chart.clone() }
    }

    /// Whether the two always resolve to the same.
    pub fn moves_with(&self, other: &Self) -> bool {
        same_repository(&self.url, &other.url) && self.chart == other.chart && self.revision == other.revision
    }
}

pub fn source_type(tool: Tool) -> &'static str {
    match tool {
        Tool::Directory => "Directory",
        Tool::Kustomize => "Kustomize",
        Tool::Helm => "Helm",
        Tool::Plugin => "Plugin",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_the_status_leaves_out_is_restored_from_the_spec() {
        let source = json!({"repoURL": "https://ada:llama@example.com/repo", "directory": {"include": "*"}, "helm": {"valuesObject": null}});
        let app = Application::new(json!({"spec": {"source": source}}).into());
        let origins = Origins::of(&app).unwrap();
        let edition = origins.edition(&["abc".into()]);
        assert_eq!(
            edition.source,
            json!({"repoURL": "https://example.com/repo", "directory": {"include": "*"}, "helm": {}})
        );
        assert_eq!(Origins::named_by(&edition, &app), Ok(origins));
    }

    fn several(sources: Value) -> Result<Origins, String> {
        Origins::of(&Application::new(json!({"spec": {"sources": sources}}).into())).map_err(|refusal| refusal.message)
    }

    #[test]
    fn one_revision_goes_to_the_sources_that_move_together() {
        let origins = several(json!([
            {"repoURL": "oci://example.com/a", "targetRevision": "1"},
            {"repoURL": "https://example.com/b", "targetRevision": "main", "ref": "values"},
            {"repoURL": "https://example.com/b.git", "targetRevision": "main", "path": "x"},
        ]))
        .unwrap();
        assert_eq!(origins.revisions_for(&origins.split("fix")).unwrap(), ["1", "fix", "fix"]);
        assert_eq!(origins.revisions_for(&origins.split("2,,fix")).unwrap(), ["2", "main", "fix"]);
        assert!(origins.revisions_for(&["a".into(), "b".into()]).is_err());
        assert_eq!(origins.iter().map(|origin| origins.renders(origin)).collect::<Vec<_>>(), [true, false, true]);
    }

    #[test]
    fn a_ref_is_one_plain_word_that_names_one_source() {
        let named = |name| json!({"repoURL": "https://example.com/a", "ref": name});
        assert!(several(json!([named("a"), named("a")])).unwrap_err().contains("spec.sources[1].ref"));
        assert!(several(json!([named("a/b")])).unwrap_err().contains("only letters"));
    }
}
