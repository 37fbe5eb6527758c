//! Which paths of a repository a git generator takes. Argo CD has three dialects of glob for that.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::Deserialize;
use wharf_source::Picker;

use crate::settings::Settings;

const LONGEST_PATTERN: usize = 1000;
const SPECIAL: [char; 5] = ['*', '?', '[', '{', '\\'];

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pattern {
    path: String,
    exclude: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Dialect {
    /// Go's: `*` stops at a slash, and `**` is no more than that.
    Folders,
    /// Git's: `*` passes slashes, and a folder stands for all that is in it.
    Pathspec,
    /// A shell's, with `**` and braces.
    Shell,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selection {
    dialect: Dialect,
    patterns: Vec<Pattern>,
    sees_hidden: bool,
    enters_submodules: bool,
}

struct Globs {
    selection: Selection,
    included: GlobSet,
    excluded: GlobSet,
}

impl Selection {
    pub(super) fn of_folders(patterns: Vec<Pattern>, settings: &Settings) -> Self {
        let (sees_hidden, enters_submodules) = (settings.sees_hidden_folders, settings.enters_submodules);
        Self { dialect: Dialect::Folders, patterns, sees_hidden, enters_submodules }
    }

    pub(super) fn of_files(mut patterns: Vec<Pattern>, settings: &Settings) -> Self {
        for pattern in &mut patterns {
            let parts = pattern.path.split('/').filter(|part| !matches!(*part, "" | "."));
            pattern.path = parts.collect::<Vec<_>>().join("/");
        }
        let dialect = if settings.has_new_globs { Dialect::Shell } else { Dialect::Pathspec };
        let enters_submodules = settings.enters_submodules && settings.has_new_globs;
        Self { dialect, patterns, sees_hidden: true, enters_submodules }
    }

    pub fn picker(&self) -> Result<Box<dyn Picker>, String> {
        Ok(Box::new(Globs { selection: self.clone(), included: self.globs(false)?, excluded: self.globs(true)? }))
    }

    fn globs(&self, exclude: bool) -> Result<GlobSet, String> {
        let mut set = GlobSetBuilder::new();
        for Pattern { path, .. } in self.patterns.iter().filter(|pattern| pattern.exclude == exclude) {
            let invalid = |why: &str| format!("the path {path:?} is not a valid glob: {why}");
            if path.len() > LONGEST_PATTERN || path.matches('{').count() > 50 {
                return Err(invalid("it is too long"));
            }
            if self.dialect != Dialect::Folders && (path.starts_with(':') || path.split('/').any(|it| it == "..")) {
                return Err(invalid("write it from the repository's root, with no .. and no leading colon"));
            }
            let mut forms = vec![if self.dialect == Dialect::Shell { path.clone() } else { plain(path) }];
            if self.dialect == Dialect::Pathspec {
                let literal = globset::escape(&path.replace('\\', "\\\\"));
                forms.push(if path.is_empty() { "*".to_owned() } else { format!("{literal}/*") });
                forms.push(literal);
            }
            for form in forms {
                let mut glob = GlobBuilder::new(&form);
                glob.literal_separator(self.dialect != Dialect::Pathspec).backslash_escape(true).empty_alternates(true);
                set.add(glob.build().map_err(|error| invalid(&error.kind().to_string()))?);
            }
        }
        set.build().map_err(|error| error.kind().to_string())
    }
}

/// The same pattern, for a matcher to which `**` and braces would mean more.
fn plain(pattern: &str) -> String {
    let (mut plain, mut is_escaped, mut follows_star) = (String::new(), false, false);
    for c in pattern.chars() {
        match c {
            '*' if follows_star => {}
            '{' | '}' if !is_escaped => plain.extend(['\\', c]),
            _ => plain.push(c),
        }
        (follows_star, is_escaped) = (c == '*' && !is_escaped, c == '\\' && !is_escaped);
    }
    plain
}

impl Globs {
    fn is_hidden(&self, path: &str) -> bool {
        !self.selection.sees_hidden && path.split('/').any(|part| part.starts_with('.'))
    }
}

impl Picker for Globs {
    fn takes(&self, path: &str, is_folder: bool) -> bool {
        is_folder == (self.selection.dialect == Dialect::Folders)
            && !self.is_hidden(path)
            && self.included.is_match(path)
            && !self.excluded.is_match(path)
    }

    fn enters(&self, folder: &str) -> bool {
        let (dialect, inside) = (self.selection.dialect, format!("{folder}/"));
        let reaches = |Pattern { path, .. }: &Pattern| {
            let fixed = path.split(SPECIAL).next().unwrap_or_default();
            let is_boundless = dialect == Dialect::Pathspec || (dialect == Dialect::Shell && path.contains("**"));
            (fixed.starts_with(&inside) || inside.starts_with(fixed))
                && (is_boundless || folder.matches('/').count() < path.matches('/').count())
        };
        !self.is_hidden(folder) && self.selection.patterns.iter().filter(|pattern| !pattern.exclude).any(reaches)
    }

    fn enters_submodules(&self) -> bool {
        self.selection.enters_submodules
    }

    fn enters_links(&self) -> bool {
        self.selection.dialect == Dialect::Shell
    }
}
