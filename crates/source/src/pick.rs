//! Picks paths out of a repository, for those who need no render.

use futures::future::BoxFuture;

use crate::tree::{Entry, Tree, file_name, join};
use crate::{Error, Files, Keyring, MAX_FILE_MIB, Problem, Sources, blocking};

/// Links to folders can make a small repository endless.
const MAX_ENTRIES: usize = 2_000_000;

/// Paths are from the root.
pub trait Picker: Send + Sync {
    fn takes(&self, path: &str, is_folder: bool) -> bool;
    /// Whether it could take anything in this folder.
    fn enters(&self, folder: &str) -> bool;
    /// If not, a submodule is an empty folder.
    fn enters_submodules(&self) -> bool;
    /// If not, a link to a folder is passed over.
    fn enters_links(&self) -> bool;
}

/// Paths in their order, with the content of those that are files.
type Picked = Vec<(String, Vec<u8>)>;

impl Sources {
    /// All that the picker takes, or an error: a file that cannot be read, or a submodule that cannot be fetched,
    /// never counts as absent.
    pub fn pick<'a>(
        &'a self,
        files: &'a Files,
        keyring: &'a Keyring,
        picker: Box<dyn Picker>,
    ) -> BoxFuture<'a, Result<Picked, Error>> {
        Box::pin(async move {
            let checkout = match files {
                Files::Pinned(pinned) if !picker.enters_submodules() => {
                    self.bare_checkout(&pinned.address.url, &pinned.revision, keyring).await?
                }
                _ => self.checkout(files, keyring).await?,
            };
            let tree = checkout.tree.clone();
            let picked = blocking(move || walk(&tree, &*picker)).await;
            if picked.is_err() {
                checkout.check_intact().await?;
            }
            picked
        })
    }
}

fn walk(tree: &Tree, picker: &dyn Picker) -> Result<Picked, Error> {
    // Each folder as the picker sees it, and the real folders that lead to it.
    let mut ahead = vec![(String::new(), vec![String::new()])];
    let (mut picked, mut count, mut bytes) = (Picked::new(), 0, 0);
    while let Some((folder, holders)) = ahead.pop() {
        for (child, entry) in tree.children(holders.last().map_or("", String::as_str))? {
            count += 1;
            let path = join(&folder, file_name(&child));
            let target = match entry {
                Entry::Link if picker.takes(&path, false) => tree.follow(&child)?,
                Entry::Link if picker.enters_links() && picker.enters(&path) => match tree.resolve(&child) {
                    Ok(Some(target)) => target,
                    Err(problem) if tree.was_found_wanting() => return Err(problem.into()),
                    _ => continue,
                },
                Entry::Link => continue,
                _ => (child.clone(), entry),
            };
            match target {
                (_, Entry::File) if picker.takes(&path, false) => {
                    let content = tree.read(&child)?;
                    bytes += content.len() as u64;
                    picked.push((path, content));
                }
                (_, Entry::File | Entry::Link) => {}
                (_, Entry::Folder) if entry == Entry::Link && !picker.enters_links() => {}
                (real, kind) => {
                    picked.extend(picker.takes(&path, true).then(|| (path.clone(), Vec::new())));
                    match kind {
                        _ if !picker.enters(&path) || holders.contains(&real) => {}
                        Entry::Submodule if picker.enters_submodules() => return Err(tree.submodule(&real).into()),
                        Entry::Submodule => {}
                        _ => ahead.push((path, [&holders[..], &[real]].concat())),
                    }
                }
            }
            if bytes > MAX_FILE_MIB << 20 {
                return Err(Error::TooLarge { what: "what the paths select".to_owned(), mib: MAX_FILE_MIB });
            }
        }
        if count > MAX_ENTRIES {
            return Err(Problem::new(&folder, format!("the paths cover over {MAX_ENTRIES} files; narrow them")).into());
        }
    }
    picked.sort();
    Ok(picked)
}
