//! Globs over a repository's paths, as a shell has them: `*` stops at `/`, and `**` does not.

use globset::{GlobBuilder, GlobSetBuilder};

use crate::Problem;
use crate::tree::{Entry, Tree, composed, file_name, join};

/// Links to folders can make a small repository endless.
const MAX_ENTRIES: usize = 200_000;

pub(super) fn is_glob(path: &str) -> bool {
    path.contains(['*', '?', '['])
}

/// The paths that match, and what each really is. They are sorted by name, a folder's own before its subfolders'.
pub(super) fn matches(tree: &Tree, pattern: &str) -> Result<Vec<(String, Entry)>, Problem> {
    let invalid = |why: String| Problem::new(pattern, format!("this is not a valid glob: {why}"));
    if pattern.matches('{').count() > 50 {
        return Err(invalid("it is too long".to_owned()));
    }
    let glob = GlobBuilder::new(&composed(pattern)).literal_separator(true).empty_alternates(true).build();
    let glob =
        glob.and_then(|glob| GlobSetBuilder::new().add(glob).build()).map_err(|it| invalid(it.kind().to_string()))?;
    let plain = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
    let start = plain.rsplit_once('/').map_or("", |(folder, _)| folder);
    let may_descend = |path: &str| pattern.contains("**") || path.matches('/').count() < pattern.matches('/').count();

    let Some((real, Entry::Folder)) = tree.resolve(start)? else { return Ok(Vec::new()) };
    // Each folder as the pattern sees it, and the real folders that lead to it.
    let (mut ahead, mut found, mut count) = (vec![(start.to_owned(), vec![real])], Vec::new(), 0);
    while let Some((folder, holders)) = ahead.pop() {
        let mut below = Vec::new();
        for (child, entry) in tree.children(holders.last().map_or("", String::as_str))? {
            count += 1;
            let path = join(&folder, file_name(&child));
            if glob.is_match(&*composed(&path)) {
                found.push((path.clone(), tree.follow(&child)?.1));
            }
            // A link may lead nowhere. A submodule that could not be fetched may hold matches.
            if may_descend(&path) && entry == Entry::Submodule {
                tree.resolve(&child)?;
            }
            if may_descend(&path)
                && let Ok(Some((real, Entry::Folder))) = tree.resolve(&child)
                && !holders.contains(&real)
            {
                below.push((path, [&holders[..], &[real]].concat()));
            }
        }
        if count > MAX_ENTRIES {
            return Err(Problem::new(pattern, format!("this glob covers over {MAX_ENTRIES} files; narrow it")));
        }
        ahead.extend(below.into_iter().rev());
    }
    Ok(found)
}
