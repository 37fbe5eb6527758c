//! A path on this machine, as a folder of a repository.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;
use wharf_source::{Error, Problem};

use crate::input;

const COPY: &str = "input.yaml";

pub struct Place {
    pub root: PathBuf,
    /// From the root.
    pub folder: String,
    /// The name of the one file to read in the folder.
    pub file: Option<String>,
    /// What the user calls it.
    name: String,
    /// Holds what a folder would not offer: standard input, a pipe, or a file of another ending.
    copy: Option<TempDir>,
}

impl Place {
    pub fn find(path: &Path, root: Option<&Path>) -> Result<Self> {
        let (name, is_folder) = (input::name(path), path != "-" && path.is_dir());
        let file = path.file_name().and_then(|name| name.to_str()).filter(|_| !is_folder);
        ensure!(
            !file.is_some_and(wharf_source::steers_folder),
            "{name} is no manifest, but says how its folder is rendered: name the folder"
        );
        if !(is_folder || path.is_file() && !path.is_symlink() && file.is_some_and(wharf_source::is_manifest_name)) {
            let (bytes, copy) = (input::read(path)?, TempDir::new().context("cannot make a temporary folder")?);
            std::fs::write(copy.path().join(COPY), bytes).context("cannot write to a temporary folder")?;
            let (root, file) = (copy.path().to_owned(), Some(COPY.to_owned()));
            return Ok(Self { root, folder: String::new(), file, name, copy: Some(copy) });
        }
        let given = PathBuf::from(real(path)?);
        let folder = given.parent().filter(|_| !is_folder).unwrap_or(&given);
        let root = match root {
            Some(root) => real(root)?.into(),
            None => folder.ancestors().find(|top| top.join(".git").exists()).unwrap_or(Path::new("/")).to_owned(),
        };
        let folder =
            folder.strip_prefix(&root).map_err(|_| anyhow!("{name} is not inside --root {}", root.display()))?;
        Ok(Self { folder: folder.display().to_string(), root, file: file.map(str::to_owned), name, copy: None })
    }

    /// A path from the root, as it is reached from where the user stands.
    pub fn show(&self, path: &str) -> String {
        if self.copy.is_some() {
            return self.name.clone();
        }
        let on_disk = path.strip_prefix(&format!("${}", super::DISK)).unwrap_or(path);
        let (path, here) = (self.root.join(on_disk), std::env::current_dir().unwrap_or_default());
        let shown = path.strip_prefix(here).unwrap_or(&path).display().to_string();
        if shown.is_empty() { ".".to_owned() } else { shown }
    }

    pub fn explain(&self, error: Error) -> anyhow::Error {
        let shown = |Problem { file, line, message }| {
            // Who names one file has nothing to leave out.
            let message = message.strip_suffix(Problem::LEAVE_OUT).filter(|_| self.file.is_some()).unwrap_or(&message);
            Problem {
                file: if file == Problem::IN_SPEC { file } else { self.show(&file) },
                line,
                message: message.to_owned(),
            }
        };
        let text = match error {
            Error::Files(problems) => Error::Files(problems.into_iter().map(shown).collect()).to_string(),
            other => other.to_string().replace(&format!("${}/", super::DISK), "/"),
        };
        let flags = [
            ("directory.exclude", "--exclude"),
            ("sops-keys", "--sops-key"),
            ("spec.decryption.secretRef", "--sops-key"),
            ("buildOptions", "--build-options"),
        ];
        match flags.into_iter().find(|(setting, _)| text.contains(setting)) {
            Some((setting, flag)) => anyhow!("{text}\nFor this command, {flag} stands for {setting}."),
            None => anyhow!(text),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Absolute, and with no link in it.
pub fn real(path: &Path) -> Result<String> {
    let real = path.canonicalize().with_context(|| format!("cannot open {}", path.display()))?;
    real.into_os_string().into_string().map_err(|_| anyhow!("the path of {} is not UTF-8: rename it", path.display()))
}

/// The glob that matches one name.
pub fn only(name: &str) -> String {
    name.chars().flat_map(|c| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c])).collect()
}
