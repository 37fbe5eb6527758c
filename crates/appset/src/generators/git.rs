//! The git generator, for folders and for files.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use wharf_manifest::yaml;
use wharf_template::normalize;

use super::list::maps;
use super::selection::{Pattern, Selection};
use super::{Results, Run, check_count, fields, interval, mismatch};
use crate::params::{Params, flatten};
use crate::question::{self, Answer, Question};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Git {
    #[serde(rename = "repoURL")]
    repo_url: String,
    revision: String,
    directories: Vec<Pattern>,
    files: Vec<Pattern>,
    path_param_prefix: String,
    values: BTreeMap<String, String>,
    requeue_after_seconds: Option<i64>,
}

impl Run<'_> {
    pub(super) fn git(&mut self, body: &Value) -> Results {
        let git: Git = fields(body)?;
        let (is_for_files, is_go) = (git.directories.is_empty(), self.filler.is_go);
        let selection = match is_for_files {
            true if git.files.is_empty() => return Err("it needs directories or files".to_owned().into()),
            true => Selection::of_files(git.files, self.settings),
            false => Selection::of_folders(git.directories, self.settings),
        };
        let interval = git.requeue_after_seconds.map(interval);
        let question = question::Git { url: git.repo_url, revision: git.revision, selection, interval };
        let Answer::Paths(paths) = self.ask(Question::Git(question))? else { return Err(mismatch()) };
        let mut results = Vec::new();
        for (path, content) in paths {
            let (folder, file, found) = match is_for_files {
                true => {
                    let (folder, file) = path.rsplit_once('/').unwrap_or((".", path));
                    (folder, Some(file), parse(content).map_err(|fault| format!("{path}: {fault}"))?)
                }
                false => (path.as_str(), None, vec![Params::new()]),
            };
            for params in found {
                let mut params = if is_go { params } else { flatten(&params) };
                params.extend(about(folder, file, &git.path_param_prefix, is_go));
                results.push(self.filler.with_values(params, &git.values).map_err(|it| format!("{path}: {it}"))?);
            }
            check_count(results.len())?;
        }
        Ok(results)
    }
}

fn parse(content: &[u8]) -> Result<Vec<Params>, String> {
    match yaml::decode(content).and_then(|text| yaml::parse(&text)).map_err(|error| error.to_string())? {
        Value::Null => Ok(vec![Params::new()]),
        Value::Object(params) => Ok(vec![params]),
        other => maps(other).ok_or_else(|| "it must hold a map, or a list of maps".to_owned()),
    }
}

/// The parameters that say where a result comes from.
fn about(folder: &str, file: Option<&str>, prefix: &str, is_go: bool) -> Params {
    let segments: Vec<&str> = folder.split('/').collect();
    let mut parts = Params::new();
    for (key, name) in [("basename", segments.last().copied()), ("filename", file)] {
        let Some(name) = name else { continue };
        parts.extend([(key.to_owned(), json!(name)), (format!("{key}Normalized"), json!(normalize(name)))]);
    }
    if is_go {
        parts.extend([("path".to_owned(), json!(folder)), ("segments".to_owned(), json!(segments))]);
        let (key, value) = if prefix.is_empty() { ("path", json!(parts)) } else { (prefix, json!({"path": parts})) };
        return [(key.to_owned(), value)].into_iter().collect();
    }
    let stem = if prefix.is_empty() { "path".to_owned() } else { format!("{prefix}.path") };
    let named = parts.into_iter().map(|(key, value)| (format!("{stem}.{key}"), value));
    let numbered = segments.iter().enumerate().map(|(at, segment)| (format!("{stem}[{at}]"), json!(segment)));
    named.chain(numbered).chain([(stem.clone(), json!(folder))]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_be_utf16_and_is_never_read_in_part() {
        let utf16: Vec<u8> = "\u{feff}name: Zoë\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(json!(parse(&utf16).unwrap()), json!([{"name": "Zoë"}]));
        assert_eq!(json!(parse(b"---\nname: a\n---\n").unwrap()), json!([{"name": "a"}]));
        assert!(parse(b"name: a\n---\nname: b\n").is_err() && parse(b"name: Zo\xeb").is_err());
    }
}
