//! Archives whose bytes follow from their files' names and contents alone.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

use super::Stored;
use crate::tree::{Entry, Tree};
use crate::{Error, Files, Keyring, Sources};

pub(super) struct Tarball<'a>(Builder<GzEncoder<&'a mut dyn Write>>);

impl<'a> Tarball<'a> {
    pub fn new(file: &'a mut dyn Write) -> Self {
        // Every app of the source waits for this at every commit.
        Self(Builder::new(GzEncoder::new(file, Compression::fast())))
    }

    pub fn add_bytes(&mut self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.add(path, EntryType::Regular, 0o644, bytes.len() as u64, &mut &*bytes)
    }

    fn add(&mut self, path: &str, kind: EntryType, mode: u32, size: u64, content: &mut dyn Read) -> io::Result<()> {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_mtime(0);
        header.set_uid(0);
        header.set_gid(0);
        self.0.append_data(&mut header, path, content)
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.into_inner()?.finish().map(drop)
    }
}

impl Sources {
    pub(super) async fn store_tarball(&self, files: &Files, keyring: &Keyring) -> Result<Stored, Error> {
        let checkout = self.checkout(files, keyring).await?;
        let tree = Arc::clone(&checkout.tree);
        let stored = self.store().write(self.area(), move |file| pack(&tree, file)).await;
        checkout.check_intact().await?;
        Ok(stored?.0)
    }
}

/// The files are read past the tree, as one that no render would take may be in an artifact. The caller checks the seal.
fn pack(tree: &Tree, file: &mut dyn Write) -> Result<(), Error> {
    let mut tarball = Tarball::new(file);
    for (path, entry) in tree.listed() {
        let added = match entry {
            Entry::Submodule => return Err(tree.submodule(path).into()),
            Entry::Link => continue,
            Entry::Folder => tarball.add(path, EntryType::Directory, 0o755, 0, &mut io::empty()),
            Entry::File => File::open(tree.root().join(path)).and_then(|file| {
                let facts = file.metadata()?;
                let mode = if facts.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
                tarball.add(path, EntryType::Regular, mode, facts.len(), &mut file.take(facts.len()))
            }),
        };
        added.map_err(Error::cache)?;
    }
    tarball.finish().map_err(Error::cache)
}
