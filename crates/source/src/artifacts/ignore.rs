//! Rules in the notation of `.gitignore`, as Flux reads them.
//!
//! The last rule that matches a path or one of its folders decides. So, unlike in Git, a file can be taken back from a
//! folder that is left out.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::Problem;
use crate::tree::{Tree, join};

const MAX_RULES: usize = 5000;

#[derive(Default)]
pub(super) struct Rules {
    /// Neighbours that all leave out or all take back, each with the folder that they are for.
    runs: Vec<(String, Gitignore)>,
    count: usize,
}

impl Rules {
    /// They win over those before them. `file` is for the error.
    pub fn add(&mut self, folder: &str, text: &str, file: &str) -> Result<(), Problem> {
        let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty()).collect();
        self.count += lines.len();
        if self.count > MAX_RULES {
            return Err(Problem::new(file, format!("there are over {MAX_RULES} rules to ignore files; use fewer")));
        }
        for run in lines.chunk_by(|a, b| a.starts_with('!') == b.starts_with('!')) {
            let mut builder = GitignoreBuilder::new(".");
            for line in run {
                // To Flux and Helm a brace is a letter, and a malformed rule matches nothing.
                builder.add_line(None, &line.replace('{', r"\{").replace('}', r"\}")).ok();
            }
            let globs = builder.build().map_err(|_| Problem::new(file, "these rules are too long; shorten them"))?;
            self.runs.push((join(folder, ""), globs));
        }
        Ok(())
    }

    pub fn add_file(&mut self, tree: &Tree, file: &str) -> Result<(), Problem> {
        let bytes = tree.read(file)?;
        let text = wharf_manifest::yaml::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes));
        self.add(file.rsplit_once('/').map_or("", |(folder, _)| folder), text.trim_start_matches('\u{feff}'), file)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn leave_out(&self, path: &str, is_folder: bool) -> bool {
        let verdict = |(folder, globs): &(String, Gitignore)| {
            let rest = path.strip_prefix(folder).filter(|rest| !rest.starts_with('/'))?;
            let found = globs.matched_path_or_any_parents(rest, is_folder);
            (!found.is_none()).then(|| found.is_ignore())
        };
        self.runs.iter().rev().find_map(verdict).unwrap_or(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_rule_for_a_path_or_its_folders_decides() {
        for (text, left_out, kept) in [
            ("/*\n!/deploy/prod\n/deploy/**/*.md", "a b/c deploy/dev/a deploy/prod/a/b.md", "deploy/prod/a/b.yaml"),
            ("*\r\n\r\n# all but\r\n!*.yaml  \r\n", "a b/c.yml", "a.yaml b/c/d.yaml"),
            ("!docs/keep\ndocs/", "docs/keep a/docs/b", "docs a/docs"),
            ("*.{md,txt}\n[\n\\#a", "a.{md,txt} #a", "a.md a.txt"),
        ] {
            let mut rules = Rules::default();
            rules.add("", text, "").unwrap();
            left_out.split(' ').for_each(|path| assert!(rules.leave_out(path, false), "{text:?} keeps {path}"));
            kept.split(' ').for_each(|path| assert!(!rules.leave_out(path, false), "{text:?} leaves out {path}"));
        }
    }

    #[test]
    fn a_folders_rules_are_for_that_folder_alone() {
        let mut rules = Rules::default();
        rules.add("app", "/a\nb", "").unwrap();
        let paths = ["app/a", "app/x/b", "app/x/a", "a", "b", "apps/b"];
        assert_eq!(paths.map(|path| rules.leave_out(path, false)), [true, true, false, false, false, false]);
        assert!(rules.add("", &"a\n".repeat(MAX_RULES), "big").is_err());
    }
}
