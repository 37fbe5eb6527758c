//! A chart repository's `index.yaml`. It can be huge, so it is read as a stream and only what a download needs is kept.

use std::collections::HashMap;

use granit_parser::{Event, Parser};

use crate::semver;

pub(crate) struct Index(HashMap<String, Vec<Release>>);

#[derive(Clone, Default)]
pub(crate) struct Release {
    pub version: String,
    /// May be relative to the index.
    pub url: String,
    /// SHA-256 in hex, if the index has it.
    pub digest: String,
}

/// A collection that the parser is in.
enum Level {
    List,
    /// With the key whose value comes next, if one does.
    Map(Option<String>),
}

impl Index {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        use Level::{List, Map};
        let text = String::from_utf8_lossy(bytes);
        let options = granit_parser::options! { emit_comments: false };
        let (mut charts, mut levels, mut release) = (HashMap::<_, Vec<_>>::new(), Vec::new(), Release::default());
        let mut has_entries = false;
        for event in Parser::new_from_str_with_options(text.trim_start_matches('\u{feff}'), options) {
            let (event, _) = event.map_err(|error| format!("is not valid YAML at line {}", error.marker().line()))?;
            let mut scalar = String::new();
            match event {
                Event::MappingStart { .. } => {
                    levels.push(Map(None));
                    continue;
                }
                Event::SequenceStart { .. } => {
                    levels.push(List);
                    continue;
                }
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    levels.pop();
                    if let [Map(Some(top)), Map(Some(chart)), List] = &levels[..]
                        && top == "entries"
                    {
                        charts.entry(chart.clone()).or_default().push(std::mem::take(&mut release));
                    }
                }
                Event::Scalar { value, .. } => match &levels[..] {
                    [Map(Some(top)), Map(Some(_)), List, Map(Some(field)), rest @ ..] if top == "entries" => {
                        match (field.as_str(), rest) {
                            ("version", []) => release.version = value.to_string(),
                            ("digest", []) if !matches!(&*value, "null" | "~") => release.digest = value.to_string(),
                            ("urls", [List]) if release.url.is_empty() => release.url = value.to_string(),
                            _ => {}
                        }
                    }
                    _ => scalar = value.to_string(),
                },
                Event::Alias { .. } => {}
                _ => continue,
            }
            has_entries |= levels.len() == 1 && scalar == "entries";
            if let Some(Map(key)) = levels.last_mut() {
                *key = key.is_none().then_some(scalar);
            }
        }
        if has_entries { Ok(Self(charts)) } else { Err("has no entries, so this is no chart repository".to_owned()) }
    }

    /// The error says what the index lacks.
    pub fn find(&self, chart: &str, wanted: &str) -> Result<Release, String> {
        let releases = self.0.get(chart).ok_or_else(|| format!("it has no chart {chart:?}; check the name"))?;
        let releases = releases.iter().filter(|release| !release.url.is_empty());
        let version = semver::choose(wanted, releases.clone().map(|release| release.version.as_str()));
        let found = releases.clone().find(|release| Some(release.version.as_str()) == version);
        found.cloned().ok_or_else(|| format!("it has no version {wanted:?} of the chart {chart:?}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_told_from_its_dependencies_in_yaml_and_json() {
        let yaml = "apiVersion: v1\nentries:\n  web:\n  - dependencies: [{name: db, version: 9.0.0}]\n    digest: ab\n    \
            urls: [web.tgz, mirror.tgz]\n    version: 1.10\n  - {version: 1.9.0, urls: [old.tgz], home: }\n  - version: 2.0.0\n";
        let json = r#"{"entries":{"web":[{"version":"1.10","digest":"ab","urls":["web.tgz"]}]}}"#;
        for text in [yaml, json, &format!("\u{feff}{}", yaml.replace('\n', "\r\n"))] {
            let index = Index::parse(text.as_bytes()).unwrap();
            let Release { version, url, digest } = index.find("web", "*").unwrap();
            assert_eq!([version, url, digest], ["1.10", "web.tgz", "ab"]);
            assert!(index.find("web", "9.0.0").is_err() && index.find("db", "*").is_err());
        }
        assert!(Index::parse(b"<html>Sign in</html>").is_err() && Index::parse(b"entries: [").is_err());
    }
}
