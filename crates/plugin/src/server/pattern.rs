//! The discovery rules that look for files.

use std::path::{Path, PathBuf};
use std::{fs, io};

use globset::{GlobBuilder, GlobMatcher};

use crate::archive::inside;

#[derive(Debug)]
pub(crate) struct Pattern {
    /// The part before the first wildcard, from the app's folder.
    start: PathBuf,
    rest: GlobMatcher,
    /// How many levels `rest` spans. `None` for any number.
    depth: Option<usize>,
}

impl Pattern {
    /// For `fileName`, where `**` is no more than `*`, and braces are themselves.
    pub fn shallow(pattern: &str) -> Result<Self, globset::Error> {
        let mut plain = String::new();
        for character in pattern.chars() {
            match character {
                '*' if plain.ends_with('*') => {}
                '{' | '}' if !plain.ends_with('\\') => plain.extend(['\\', character]),
                _ => plain.push(character),
            }
        }
        Self::deep(&plain)
    }

    /// For `find.glob`.
    pub fn deep(pattern: &str) -> Result<Self, globset::Error> {
        let parts: Vec<_> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let plain = parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).count();
        let (start, rest) = parts.split_at(plain);
        Ok(Self {
            start: start.iter().collect(),
            rest: GlobBuilder::new(&rest.join("/")).literal_separator(true).build()?.compile_matcher(),
            depth: (!pattern.contains("**")).then_some(rest.len()),
        })
    }

    /// Whether anything matches, seen from `folder` of the repository at `root`. It blocks.
    pub fn finds(&self, root: &Path, folder: &Path) -> io::Result<bool> {
        let Some(start) = inside(&folder.join(&self.start)).map(|start| root.join(start)) else { return Ok(false) };
        if self.depth == Some(0) {
            return Ok(start.symlink_metadata().is_ok());
        }
        let mut ahead = Vec::from_iter(start.is_dir().then(|| (PathBuf::new(), 1)));
        while let Some((below, level)) = ahead.pop() {
            for entry in fs::read_dir(start.join(&below))? {
                let entry = entry?;
                let path = below.join(entry.file_name());
                if self.rest.is_match(&path) {
                    return Ok(true);
                }
                // With no limit to the depth, following links might never end.
                let descends = match self.depth {
                    Some(depth) => level < depth && entry.path().is_dir(),
                    None => entry.file_type()?.is_dir(),
                };
                ahead.extend(descends.then_some((path, level + 1)));
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_glob_reaches_any_depth() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("app/a/b")).unwrap();
        for file in ["top.json", "app/main.cue", "app/a/b/Chart.yaml"] {
            fs::write(root.path().join(file), "").unwrap();
        }
        std::os::unix::fs::symlink(".", root.path().join("app/loop")).unwrap();
        for (pattern, expected) in [
            ("./main.cue", (true, true)),
            ("*.cue", (true, true)),
            ("*.yaml", (false, false)),
            ("./a/*/C*.yaml", (true, true)),
            ("**/Chart.yaml", (false, true)),
            ("**/absent", (false, false)),
            ("*.{cue,json}", (false, true)),
            ("../top.json", (true, true)),
            ("../../*", (false, false)),
        ] {
            let finds = |it: Result<Pattern, _>| it.unwrap().finds(root.path(), Path::new("app")).unwrap();
            assert_eq!((finds(Pattern::shallow(pattern)), finds(Pattern::deep(pattern))), expected, "{pattern}");
        }
    }
}
