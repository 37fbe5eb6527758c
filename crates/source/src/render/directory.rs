//! Plain directories of YAML, JSON and Jsonnet.

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use wharf_manifest::yaml;

use super::{Workshop, fail_on, jsonnet, kustomize, sops};
use crate::tree::{self, Entry, Tree, composed, file_name};
use crate::{Directory, Document, Error, Problem, Size};

const EXTENSIONS: [&str; 4] = [".yaml", ".yml", ".json", ".jsonnet"];
const SKIP_MARKER: &str = "+argocd:skip-file-rendering";
/// Far more than are shown. Each takes more memory than the few bytes that can cause it.
const MAX_PROBLEMS: usize = 10_000;

/// Whether a plain directory reads a file of this name.
pub fn is_manifest_name(name: &str) -> bool {
    EXTENSIONS.iter().any(|extension| ends_with(name, extension))
}

fn ends_with(name: &str, extension: &str) -> bool {
    name.to_ascii_lowercase().ends_with(extension)
}

pub(super) async fn read(tree: &Arc<Tree>, folder: String, workshop: &Workshop<'_>) -> Result<Vec<Document>, Error> {
    let (files, start, options) = (Arc::clone(tree), folder.clone(), workshop.recipe.directory.clone());
    let (contents, mut problems) = workshop.compute(move || survey(&files, &start, &options)).await?;
    let (mut documents, mut size) = (Vec::new(), Size::default());
    for (path, content) in contents {
        let found = match content {
            Content::Plain(found) => Ok(found),
            Content::Jsonnet if workshop.recipe.jsonnet.disabled => continue,
            Content::Jsonnet => jsonnet::evaluate(tree, &folder, &path, workshop).await,
            Content::Encrypted(encrypted) => decrypt(path, encrypted, workshop).await,
        };
        match found {
            Ok(found) => {
                size = size.add(&found)?;
                documents.extend(found);
            }
            Err(Error::Files(found)) => problems.extend(found),
            Err(other) => return Err(other),
        }
    }
    fail_on(problems).map(|()| documents)
}

/// A file's objects, or which program they have to wait for.
enum Content {
    Plain(Vec<Document>),
    Encrypted(Vec<u8>),
    Jsonnet,
}

/// The selected files by their paths, and what is wrong with the others.
type Survey = (Vec<(String, Content)>, Vec<Problem>);

fn survey(tree: &Tree, folder: &str, options: &Directory) -> Result<Survey, Error> {
    let filter = Filter::new(options)?;
    let prefix = tree::join(folder, "");
    let (mut contents, mut problems, mut size) = (Vec::new(), Vec::new(), Size::default());
    let mut ahead = vec![(folder.to_owned(), Entry::Folder)];
    while let Some((path, entry)) = ahead.pop().filter(|_| problems.len() < MAX_PROBLEMS) {
        let relative = path.strip_prefix(&prefix).unwrap_or_default();
        match entry {
            Entry::Folder if options.recurse || path == folder => match tree.children(&path) {
                Ok(children) => ahead.extend(children.into_iter().rev()),
                Err(problem) => problems.push(problem),
            },
            Entry::Submodule if options.recurse && !filter.excludes_all_in(relative) => {
                problems.push(tree.submodule(&path));
            }
            Entry::File | Entry::Link if filter.selects(relative) => match read_file(tree, &path) {
                Ok(content) => {
                    size = match &content {
                        Content::Plain(found) => size.add(found)?,
                        Content::Encrypted(encrypted) => size.add_bytes(encrypted.len())?,
                        Content::Jsonnet => size,
                    };
                    contents.push((path, content));
                }
                Err(found) => problems.extend(found),
            },
            _ => {}
        }
    }
    Ok((contents, problems))
}

fn read_file(tree: &Tree, path: &str) -> Result<Content, Vec<Problem>> {
    if tree.follow(path).map_err(|problem| vec![problem])?.1 == Entry::Folder {
        return Ok(Content::Plain(Vec::new()));
    }
    let bytes = tree.read(path).map_err(|problem| vec![problem])?;
    let text = yaml::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
    Ok(match sops::Format::of(path, &bytes) {
        _ if text.contains(SKIP_MARKER) => Content::Plain(Vec::new()),
        _ if ends_with(path, ".jsonnet") => Content::Jsonnet,
        // The names of fields are not encrypted, so other data needs no key to be passed over.
        Some(format) if format == sops::Format::Binary || !is_no_manifest(path, &text) => Content::Encrypted(bytes),
        _ => Content::Plain(documents_of(path, &bytes)?),
    })
}

async fn decrypt(path: String, encrypted: Vec<u8>, workshop: &Workshop<'_>) -> Result<Vec<Document>, Error> {
    let plain = sops::open(&path, encrypted, workshop).await?;
    let documents = workshop.compute(move || documents_of(&path, &plain).map_err(Error::Files)).await?;
    Ok(documents.into_iter().map(|document| Document { line: None, ..document }).collect())
}

fn documents_of(path: &str, bytes: &[u8]) -> Result<Vec<Document>, Vec<Problem>> {
    let (objects, errors) = yaml::read_objects(bytes);
    if errors.is_empty() {
        let document =
            |found: yaml::Located| Document { object: found.object, file: path.to_owned(), line: Some(found.line) };
        return Ok(objects.into_iter().map(document).collect());
    }
    if let Some(name) = misspelt(path).filter(|_| objects.is_empty()) {
        let message =
            format!("this is read only under the name {name}; rename it, or leave it out with directory.exclude");
        return Err(vec![Problem::new(path, message)]);
    }
    if objects.is_empty()
        && is_no_manifest(path, &yaml::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes)))
    {
        return Ok(Vec::new());
    }
    let mut problems: Vec<_> = errors.into_iter().map(|error| Problem::in_yaml(path, error)).collect();
    if let Some(last) = problems.last_mut().filter(|_| objects.is_empty()) {
        last.message.push_str(Problem::LEAVE_OUT);
    }
    Err(problems)
}

/// Passed over as other data, a kustomization would leave its folder to be deployed without its patches.
fn misspelt(path: &str) -> Option<&'static str> {
    let name = file_name(path);
    kustomize::FILE_NAMES.into_iter().find(|right| name != *right && name.eq_ignore_ascii_case(right))
}

/// All three words anywhere suggest a manifest that slipped under another key. A chart has an `apiVersion` of its own.
fn is_no_manifest(path: &str, text: &str) -> bool {
    let has_all_words = ["apiVersion:", "kind:", "metadata:"].iter().all(|word| text.contains(word));
    !has_all_words && (file_name(path) == "Chart.yaml" || yaml::is_other_data(text.as_bytes()))
}

struct Filter {
    include: Option<GlobMatcher>,
    exclude: Option<GlobMatcher>,
}

impl Filter {
    fn new(options: &Directory) -> Result<Self, Error> {
        Ok(Self { include: glob("include", &options.include)?, exclude: glob("exclude", &options.exclude)? })
    }

    fn selects(&self, path: &str) -> bool {
        is_manifest_name(path) && self.include.as_ref().is_none_or(|glob| matches(glob, path)) && !self.excludes(path)
    }

    fn excludes(&self, path: &str) -> bool {
        self.exclude.as_ref().is_some_and(|glob| matches(glob, path))
    }

    /// Only a final `*` matches both nothing and a name that no pattern spells.
    fn excludes_all_in(&self, folder: &str) -> bool {
        self.excludes(&format!("{folder}/")) && self.excludes(&format!("{folder}/\u{1}/\u{1}"))
    }
}

/// `a.YAML` is read as `a.yaml` is, so the same globs hold for it.
fn matches(glob: &GlobMatcher, path: &str) -> bool {
    let path = composed(path);
    let lowered = path.rsplit_once('.').map(|(stem, ending)| format!("{stem}.{}", ending.to_ascii_lowercase()));
    glob.is_match(&*path) || lowered.is_some_and(|lowered| is_manifest_name(&path) && glob.is_match(lowered))
}

/// In Argo CD `*` also matches `/`, and `**` means no more than `*`: `**/a.yaml` does not match `a.yaml`.
pub(super) fn glob(name: &'static str, pattern: &str) -> Result<Option<GlobMatcher>, Error> {
    let invalid = |detail: String| Error::Glob { name, pattern: crate::error::shorten(pattern, 200), detail };
    if pattern.is_empty() {
        return Ok(None);
    }
    // Compiling a matcher panics on a pattern that is too large or too deep for the regex engine.
    if pattern.len() > 8192 || pattern.matches('{').count() > 50 {
        return Err(invalid("it is too long".to_owned()));
    }
    let (mut single, mut after_star, mut escaped) = (String::new(), false, false);
    for character in composed(pattern).chars() {
        let is_star = character == '*' && !escaped;
        if !(is_star && after_star) {
            single.push(character);
        }
        (after_star, escaped) = (is_star, character == '\\' && !escaped);
    }
    let glob = GlobBuilder::new(&single).literal_separator(false).backslash_escape(true).empty_alternates(true).build();
    glob.map(|glob| Some(glob.compile_matcher())).map_err(|error| invalid(error.kind().to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_as_in_argo_cd() {
        for (pattern, path, expected) in [
            ("*.yaml", "a/b/c.yaml", true),
            ("**/*.yaml", "c.yaml", false),
            ("**/*.yaml", "a/c.yaml", true),
            ("a/**/c.yaml", "a/c.yaml", false),
            ("c.yaml", "a/c.yaml", false),
            ("{a/*,{b,c}.y?ml}", "c.yaml", true),
            ("c{,-prod}.yaml", "c.yaml", true),
            ("[!a-c].yaml", "c.yaml", false),
            (r"\**.yaml", "*a.yaml", true),
        ] {
            assert_eq!(glob("include", pattern).unwrap().unwrap().is_match(path), expected, "{pattern} on {path}");
        }
        assert!(glob("include", "{a").is_err());
        assert!(glob("include", &"*a".repeat(4096)).is_ok());
        assert!(glob("include", &format!("{}{}", "{a,b".repeat(50), "}".repeat(50))).is_ok());
    }

    #[test]
    fn only_a_file_that_cannot_be_a_broken_manifest_is_passed_over() {
        for other in ["", "# soon", "replicas: 2\nservice: {kind: NodePort}", "- a\n- b", r#"{"name": "x"}"#] {
            assert_eq!(documents_of("a.yaml", other.as_bytes()), Ok(Vec::new()), "{other}");
        }
        assert_eq!(documents_of("c/Chart.yaml", b"apiVersion: v2\nname: c"), Ok(Vec::new()));
        for suspect in [
            "apiVersion: v1",
            "Kind: ConfigMap",
            "a: [",
            "apiVersion:v1 kind:Pod",
            "- {kind: Pod}",
            "oops:\n  apiVersion: v1\n  kind: Pod\n  metadata: {name: a}",
            "{apiVersion: v1, kind: Pod, metadata: {name: a}}\n---\nreplicas: 2",
        ] {
            assert!(documents_of("a.yaml", suspect.as_bytes()).is_err(), "{suspect}");
        }
    }
}
