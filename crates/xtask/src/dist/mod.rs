//! Builds the archive of a release, for this machine's platform.

mod licences;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{cargo, checksum};

/// Each shell's script, under the name by which that shell loads it.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "wharf.bash"), ("zsh", "_wharf"), ("fish", "wharf.fish")];
const PROGRAM: &str = "wharf";

/// By their paths within the archive's one folder.
type Files = Vec<(String, Vec<u8>)>;

pub fn run() -> Result<()> {
    let metadata = cargo::metadata()?;
    let folder_of =
        |key: &str| metadata[key].as_str().map(PathBuf::from).with_context(|| format!("cargo gave no {key}"));
    let program = cargo::build_release()?;

    let mut files = vec![(PROGRAM.to_owned(), fs::read(&program)?)];
    for (shell, file) in COMPLETIONS {
        let output = Command::new(&program).args(["completions", shell]).output()?;
        ensure!(output.status.success(), "`wharf completions {shell}` ended with {}", output.status);
        files.push((format!("completions/{file}"), output.stdout));
    }
    files.push(("THIRD-PARTY-LICENSES".to_owned(), licences::text(&metadata, &cargo::shipped_crates()?)?.into()));
    for path in ["LICENSE", "README.md", "CONTRIBUTING.md", "docs", "deploy"] {
        gather(&folder_of("workspace_root")?, path, &mut files)?;
    }

    let name = format!("wharfinger-{}-{}-{}", env!("CARGO_PKG_VERSION"), std::env::consts::OS, std::env::consts::ARCH);
    let (archive, file) = (pack(&name, files)?, format!("{name}.tar.gz"));
    let folder = folder_of("target_directory")?.join("dist");
    fs::create_dir_all(&folder)?;
    let sum = checksum::copy_and_hash(archive.as_slice(), &mut fs::File::create(folder.join(&file))?)?;
    fs::write(folder.join(format!("{file}.sha256")), format!("{sum}  {file}\n"))?;
    println!("{}", folder.join(file).display());
    Ok(())
}

fn gather(root: &Path, path: &str, files: &mut Files) -> Result<()> {
    let full = root.join(path);
    if !full.is_dir() {
        files.push((path.to_owned(), fs::read(full).with_context(|| format!("cannot read {path}"))?));
        return Ok(());
    }
    fs::read_dir(full)?.try_for_each(|entry| gather(root, &format!("{path}/{}", entry?.file_name().display()), files))
}

/// The same files give the same bytes: no time, owner or order of this machine goes in.
fn pack(folder: &str, mut files: Files) -> Result<Vec<u8>> {
    files.sort();
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(if path == PROGRAM { 0o755 } else { 0o644 });
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(tar::DETERMINISTIC_TIMESTAMP);
        tar.append_data(&mut header, format!("{folder}/{path}"), bytes.as_slice())?;
    }
    Ok(tar.into_inner()?.finish()?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use wharf_testbed::programs::LINUX_64;

    use super::*;

    #[test]
    fn the_archive_unpacks_to_one_folder_and_does_not_depend_on_order() {
        let files = vec![(PROGRAM.to_owned(), b"program".to_vec()), ("docs/a.md".to_owned(), b"page".to_vec())];
        let archive = pack("release", files.clone()).unwrap();
        assert_eq!(archive, pack("release", files.into_iter().rev().collect()).unwrap());

        let folder = tempfile::tempdir().unwrap();
        tar::Archive::new(flate2::read::GzDecoder::new(archive.as_slice())).unpack(&folder).unwrap();
        let runs = |path| folder.path().join(path).metadata().unwrap().permissions().mode() & 0o111 != 0;
        assert_eq!((runs("release/wharf"), runs("release/docs/a.md")), (true, false));
    }

    #[test]
    fn the_image_has_the_versions_that_the_tests_run() {
        let (dockerfile, sums) =
            (include_str!("../../../../Dockerfile"), include_str!("../../../../deploy/programs.sha256"));
        for program in ["helm", "kustomize", "sops"] {
            let package = LINUX_64.iter().find(|package| package.programs.contains(&program)).unwrap();
            let version = package.file.rsplit('-').nth(1).unwrap();
            assert!(dockerfile.contains(&format!("ARG {}_VERSION={version}\n", program.to_uppercase())), "{program}");
            assert_eq!(sums.lines().filter(|line| line.contains(program) && line.contains(version)).count(), 2);
        }
    }
}
