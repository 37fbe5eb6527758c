//! Finds imports, within the repository only.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jrsonnet_evaluator::error::ErrorKind::RuntimeError;
use jrsonnet_evaluator::{AsPathLike, Error, ImportResolver, Result, SourcePath};
use jrsonnet_gcmodule::Acyclic;
use jrsonnet_ir::{SourceFifo, SourceFile};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

#[derive(Acyclic)]
pub struct Imports {
    pub root: PathBuf,
    pub libraries: Vec<PathBuf>,
    /// Where imports have been looked for.
    pub sought: Rc<RefCell<BTreeSet<OsString>>>,
}

impl Imports {
    fn holds(&self, real: &Path) -> bool {
        real.strip_prefix(&self.root).is_ok_and(|inside| inside.iter().all(|part| part != ".git"))
    }
}

impl ImportResolver for Imports {
    /// A file outside gets the same answer as none, so that nobody learns what the host has.
    fn resolve_from(&self, from: &SourcePath, path: &dyn AsPathLike) -> Result<SourcePath> {
        let path = path.as_path();
        let path: &Path = path.as_ref();
        let folders = from.path().and_then(Path::parent).into_iter().chain(self.libraries.iter().map(PathBuf::as_path));
        let places = folders.map(|folder| folder.join(path));
        let places = places.inspect(|place| self.sought.borrow_mut().extend([place.into()]));
        let mut found = places.filter_map(|place| place.canonicalize().ok());
        let file = found.find(|real| path.is_relative() && self.holds(real) && real.is_file());
        let missing = || failure(format!("the import {} is not in the repository; check it and libs", path.display()));
        Ok(SourcePath::new(SourceFile::new(file.ok_or_else(missing)?)))
    }

    fn load_file_contents(&self, resolved: &SourcePath) -> Result<Vec<u8>> {
        if let Some(code) = resolved.downcast_ref::<SourceFifo>() {
            return Ok(code.1.to_vec());
        }
        let path = resolved.path().filter(|path| self.holds(path)).ok_or_else(|| failure("no such file".to_owned()))?;
        let bytes = fs::read(path).map_err(|error| failure(format!("{} cannot be read: {error}", path.display())))?;
        if bytes.starts_with(LFS_POINTER) {
            return Err(failure(format!("{} is in Git LFS; commit it as a plain file", path.display())));
        }
        let is_code = path.extension().is_some_and(|ending| ending == "jsonnet" || ending == "libsonnet");
        Ok(bytes.strip_prefix("\u{feff}".as_bytes()).filter(|_| is_code).unwrap_or(&bytes).to_vec())
    }
}

fn failure(message: String) -> Error {
    RuntimeError(message.into()).into()
}
