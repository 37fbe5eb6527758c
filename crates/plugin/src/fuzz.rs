//! What holds for any bytes as an archive. Few would be one, so they are also read as a list of entries to pack.

use std::path::Path;
use std::{fs, io};

use tar::{Builder, EntryType, Header};

pub fn check(bytes: &[u8]) {
    for archive in [bytes, &pack(bytes).unwrap_or_default()] {
        let Ok(folder) = tempfile::tempdir() else { return };
        let root = folder.path().join("outer/root");
        assert!(fs::create_dir_all(&root).is_ok());
        let outcome = crate::archive::unpack(archive, &root, false);
        assert!(outcome.as_ref().err().is_none_or(|error| error.raw_os_error().is_none()), "{outcome:?}");
        for above in root.ancestors().skip(1).take(2) {
            assert_eq!(fs::read_dir(above).map(Iterator::count).ok(), Some(1));
        }
        assert!(root.canonicalize().is_ok_and(|root| stays_in(&root, &root)));
    }
}

/// Each line is a letter for the type, a name and, after a space, a link's target.
fn pack(lines: &[u8]) -> io::Result<Vec<u8>> {
    let mut builder = Builder::new(Vec::new());
    for (kind, rest) in lines.split(|byte| *byte == b'\n').filter_map(<[u8]>::split_first) {
        let (mut header, words) = (Header::new_gnu(), rest.split(|byte| *byte == b' '));
        let old = header.as_old_mut();
        for (field, word) in [&mut old.name, &mut old.linkname].into_iter().zip(words) {
            // With no absolute path and little climbing, even a faulty unpacker stays in the temporary folder.
            if word.starts_with(b"/") || word.windows(2).filter(|pair| pair == b"..").count() > 2 {
                return Err(io::ErrorKind::InvalidInput.into());
            }
            field.iter_mut().zip(word).for_each(|(to, from)| *to = *from);
        }
        header.set_entry_type(EntryType::new(*kind));
        header.set_size(0);
        header.set_cksum();
        builder.append(&header, io::empty())?;
    }
    builder.into_inner()
}

fn stays_in(folder: &Path, root: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).all(|path| match path.is_symlink() {
        true => path.canonicalize().ok().is_none_or(|real| real.starts_with(root)),
        false => stays_in(&path, root),
    })
}

#[cfg(test)]
#[path = "../../../fuzz/replay.rs"]
mod replay;
