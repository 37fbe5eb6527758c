//! Writes a commit out. Given the folder of another commit, it writes only the files that differ.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::command::git;
use super::index;
use crate::scratch::Scratch;
use crate::seal::Sum;
use crate::tree::{Entry, Index, Tree};
use crate::{Error, blocking};

const DEADLINE: Duration = Duration::from_secs(180);
const FILES: &str = "files";
/// Git's record of what it wrote.
const RECORD: &str = "index";

/// What must be known of a checkout before another commit is written over it.
pub(crate) struct Imprint {
    attributes: [u8; 32],
    record: Sum,
    /// The files that attributes changed on their way to the disk.
    converted: Vec<String>,
}

/// A checkout that nobody reads any more.
pub(crate) struct Spare {
    pub tree: Arc<Tree>,
    pub folder: Scratch,
    pub imprint: Imprint,
}

/// A commit that is in the store at `home`, and its listing.
#[derive(Clone, Copy)]
pub(super) struct Commit<'a> {
    pub home: &'a Path,
    pub id: &'a str,
    pub listing: &'a Arc<[u8]>,
    pub index: &'a Arc<Index>,
}

pub(super) struct Written {
    pub tree: Tree,
    pub folder: Scratch,
    pub imprint: Imprint,
}

impl Commit<'_> {
    pub async fn write_into(self, folder: Scratch) -> Result<Written, Error> {
        tokio::fs::create_dir(folder.path().join(FILES)).await.map_err(Error::cache)?;
        self.write(folder).await
    }

    /// After an error the folder is gone, and a new one will do.
    pub async fn write_over(self, Spare { tree: old, folder, imprint }: Spare) -> Result<Written, Error> {
        let unfit = || Error::Cache("the last checkout cannot be brought up to date".to_owned());
        let (listing, record, root) = (Arc::clone(self.listing), folder.path().join(RECORD), old.root().to_owned());
        let prepare = move || {
            // Git would not convert again a file whose content is the same.
            if index::attributes(&listing) != imprint.attributes || Sum::on_disk(&record).ok() != Some(imprint.record) {
                return Err(unfit());
            }
            // Git reads again every file that is as new as its record. The seal does not rely on that.
            let ahead = SystemTime::now() + Duration::from_secs(2);
            fs::File::open(&record).and_then(|record| record.set_modified(ahead)).map_err(Error::cache)?;
            // These are sealed as they are found, so they must be new.
            imprint.converted.iter().try_for_each(|path| fs::remove_file(root.join(path))).map_err(Error::cache)
        };
        blocking(prepare).await?;
        let (written, index) = (self.write(folder).await?, Arc::clone(self.index));
        blocking(move || {
            // Git only warns of a file that it cannot remove, and Jsonnet would find it.
            let is_left = |path: &String| {
                let holder = || path.rsplit_once('/').map_or(Some(&Entry::Folder), |(folder, _)| index.get(folder));
                !index.contains_key(path)
                    && matches!(holder(), Some(Entry::Folder | Entry::Submodule))
                    && old.root().join(path).symlink_metadata().is_ok()
            };
            if old.listed().any(|(path, _)| is_left(path)) { Err(unfit()) } else { Ok(written) }
        })
        .await
    }

    async fn write(self, folder: Scratch) -> Result<Written, Error> {
        let (root, record) = (folder.path().join(FILES), folder.path().join(RECORD));
        let at_root =
            |name| git(name, self.home).in_folder(&root).env("GIT_WORK_TREE", &root).env("GIT_INDEX_FILE", &record);
        at_root("git read-tree").args(["--reset", "-u", self.id]).run(DEADLINE).await?;
        let mut unconverted = None;
        if index::has_attributes(self.index) {
            let list = at_root("git ls-files").args(["-z", "--"]).args(index::UNCONVERTED);
            unconverted = Some(list.run(DEADLINE).await?);
        }
        let (listing, index) = (Arc::clone(self.listing), Arc::clone(self.index));
        blocking(move || {
            let (seal, converted) = index::seal(&listing, unconverted.as_deref(), &root).map_err(Error::cache)?;
            let record = Sum::on_disk(&record).map_err(Error::cache)?;
            let imprint = Imprint { attributes: index::attributes(&listing), record, converted };
            Ok(Written { tree: Tree::of_commit(root, index).with_seal(seal), folder, imprint })
        })
        .await
    }
}
