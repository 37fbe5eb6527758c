//! Rules in the notation of `.gitignore`, as Flux reads them.
//!
//! The last rule that matches a path or one of its folders decides. So, unlike in Git, a file can be taken back from a
//! folder that is left out. Git's globs would also leave out files that Flux keeps, whose objects would then be pruned.

use crate::Problem;
use crate::pattern::Pattern;
use crate::tree::{Tree, join};

const MAX_RULES: usize = 5000;
const MAX_RULE_BYTES: usize = 1000;

#[derive(Default)]
pub(super) struct Rules {
    rules: Vec<Rule>,
    /// With those that match nothing.
    count: usize,
}

struct Rule {
    /// What it is for, with a slash at its end.
    folder: String,
    /// One for each name, and whether other names may come before that.
    steps: Vec<(bool, Pattern)>,
    is_for_folders: bool,
    takes_back: bool,
}

impl Rule {
    /// `None` if it can match nothing.
    fn parse(folder: &str, line: &str) -> Option<Self> {
        let text = line.strip_prefix('!').unwrap_or(line);
        let text = if text.ends_with("\\ ") { text } else { text.trim_end_matches(' ') };
        let names = text.strip_suffix('/').unwrap_or(text);
        let (mut steps, mut may_skip) = (Vec::new(), false);
        for name in names.split('/') {
            match name {
                _ if !names.contains('/') => steps.push((true, Pattern::parse(name)?)),
                "" | "**" => may_skip = !name.is_empty(),
                _ if name.contains("**") => return None,
                _ => steps.push((std::mem::take(&mut may_skip), Pattern::parse(name)?)),
            }
        }
        let (is_for_folders, takes_back) = (text.ends_with('/'), line.starts_with('!'));
        (!steps.is_empty()).then(|| Self { folder: join(folder, ""), steps, is_for_folders, takes_back })
    }

    /// A step that may skip takes the first name that fits, and never a later one.
    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let Some(mut names) = path.strip_prefix(&self.folder).map(|rest| rest.split('/')) else { return false };
        let fits = |(may_skip, pattern): &(bool, Pattern)| {
            names.by_ref().take(if *may_skip { usize::MAX } else { 1 }).any(|name| pattern.matches(name))
        };
        self.steps.iter().all(fits) && (is_folder || !self.is_for_folders || names.next().is_some())
    }
}

impl Rules {
    /// They win over those before them. `file` is for the error.
    pub fn add(&mut self, folder: &str, text: &str, file: &str) -> Result<(), Problem> {
        for line in text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty()) {
            self.count += 1;
            if self.count > MAX_RULES || line.len() > MAX_RULE_BYTES {
                let message = format!("use at most {MAX_RULES} rules to ignore files, each of {MAX_RULE_BYTES} bytes");
                return Err(Problem::new(file, message));
            }
            self.rules.extend(Rule::parse(folder, line));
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
        self.rules.iter().rfind(|rule| rule.matches(path, is_folder)).is_some_and(|rule| !rule.takes_back)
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
            ("/**\n/apps/**.yaml\n[!a]", "a !", "b apps/b.yaml"),
            ("**/test/*.yaml\nlib/**", "test/a.yaml x/test/a.yaml lib/a/b", "test/x/test/a.yaml x/lib/a"),
            ("*.{md,txt}\n[\n\\#a", "a.{md,txt} #a", "a.md a.txt"),
        ] {
            let mut rules = Rules::default();
            rules.add("", text, "").unwrap();
            left_out.split(' ').for_each(|path| assert!(rules.leave_out(path, false), "{text:?} keeps {path}"));
            kept.split(' ').for_each(|path| assert!(!rules.leave_out(path, false), "{text:?} leaves out {path}"));
        }
    }

    #[test]
    fn a_pattern_matches_a_name_that_is_its_longest_prefix() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..20_000 {
            let mut word =
                |parts: &[&str]| (0..random.usize(1..6)).map(|_| parts[random.usize(..parts.len())]).collect();
            let [pattern, name]: [String; 2] = [word(&["a", "é", "*", "?", "[^a]"]), word(&["a", "b", "é"])];
            let parsed = Pattern::parse(&pattern).unwrap();
            assert_eq!(parsed.matches(&name), parsed.prefixes(&name).last() == Some(&name.len()), "{pattern} {name}");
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
